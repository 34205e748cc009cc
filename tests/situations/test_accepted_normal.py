"""A person says that what an asset does now is healthy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.situations.fans import NOISE, Watch, changed, fan, train, worn

FAN = fan(51, 2000)
RECALIBRATED = changed(FAN, 100, airflow=lambda x: x + 1800)
# From step 100 to 700, and again from 1000, it runs faster than any fan did in training.
FASTER = (FAN.index >= 100) & ((FAN.index < 700) | (FAN.index >= 1000))
NEW_DUTY = pd.concat([FAN[~FASTER], fan(51, 2000, duties=[1.25])[FASTER]]).sort_index()
NOISIER = changed(
    FAN, 100, amps=lambda x: x + np.random.default_rng(0).normal(0, 9 * NOISE["amps"], len(x))
)
GAIN = changed(FAN, 100, airflow=lambda x: x * 1.8)
CHANGES = {"recalibrated": RECALIBRATED, "gain": GAIN, "new duty": NEW_DUTY, "noisier": NOISIER}
TOLD = [(200, "normal")]


@pytest.mark.parametrize("change", CHANGES)
def test_it_is_taught_at_once_and_for_good(change):
    watch = Watch().show(CHANGES[change][:300], TOLD).restart().show(CHANGES[change][300.5:])
    (case,) = watch.cases()
    assert (case.closed, case.alerts[-1].resolution) == (200, "normal")


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("channel", ["vibration", "airflow"])
def test_later_wear_is_seen_as_soon_as_before(change, channel):
    pace = 0.09 if (change, channel) == ("gain", "airflow") else 0.05  # as that sensor reads it
    watch = Watch().show(worn(CHANGES[change], 1200, channel, pace=pace), TOLD)
    assert 1200 < watch.first("warning", since=201) < 1340


def test_a_new_duty_is_taught_though_the_asset_has_just_left_it():
    assert len(Watch().show(NEW_DUTY, [(712, "normal")]).cases()) == 1


@pytest.mark.parametrize("channel", ["rpm", "airflow", "amps"])
def test_a_fault_at_an_old_duty_does_not_pass_for_the_new_one(channel):
    table = changed(NEW_DUTY, 800, 1000, **{channel: lambda x: x + 12 * NOISE[channel]})
    case = Watch().show(table, TOLD).cases()[1]
    assert case.opened < 808 and case.closed > 1000
    assert case.alerts[0].evidence.sensors[0].channel == channel


def test_an_answer_within_a_few_readings_is_enough():
    assert len(Watch().show(RECALIBRATED, [(106, "normal")]).cases()) == 1


def test_a_fall_to_a_sensors_old_level_is_a_fault_until_that_is_accepted_too():
    flipping = changed(
        changed(RECALIBRATED, 400, 700, airflow=FAN.airflow), 900, airflow=FAN.airflow
    )
    watch = Watch().show(flipping, [*TOLD, (450, "normal")])
    assert [case.opened < 410 for case in watch.cases()] == [True, True]


def test_expected_values_are_the_assets_own():
    table = changed(RECALIBRATED, 400, airflow=lambda x: x + 3000)
    sensor = Watch().show(table, TOLD).cases()[1].alerts[0].evidence.sensors[0]
    assert sensor.value - sensor.expected == pytest.approx(3000, abs=600)


@pytest.mark.parametrize("gain", [0.6, 1.8])
@pytest.mark.parametrize("channel", ["vibration", "amps"])
@pytest.mark.parametrize("told", [115, 200, 260])
def test_a_sensors_new_gain_holds_at_every_duty(gain, channel, told):
    table = changed(FAN, 100, **{channel: lambda x: x * gain})
    assert len(Watch().show(table, [(told, "normal")]).cases()) == 1


def test_a_gain_is_settled_alike_however_the_readings_come():
    table, single = changed(GAIN, 380, airflow=lambda x: x + 5000)[:400], Watch()
    for step in range(len(table)):
        single.show(table.iloc[step : step + 1], TOLD * (step == 200))
    assert single.alerts == Watch().show(table, TOLD).alerts
    sensor = single.cases()[1].alerts[0].evidence.sensors[0]
    assert sensor.value - sensor.expected == pytest.approx(5000, abs=900)


def test_it_can_be_taken_back():
    watch = Watch().show(RECALIBRATED, [*TOLD, (400, "undo_normal")])
    assert 400 < watch.cases()[1].opened < 410


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("learned", [False, True])
def test_it_holds_under_a_new_bundle_whether_or_not_that_has_learned_it(change, learned):
    table = CHANGES[change]
    bundle = train([table[100:1400]] if learned else [fan(seed) for seed in range(10, 15)])
    watch = Watch().show(table[:1400], TOLD).restart(replace(bundle, id="new")).show(table[1400.5:])
    assert len(watch.cases()) == 1
