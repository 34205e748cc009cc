"""Telling a stop from a fault, where training saw no stop or has few channels to see it in."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.situations.fans import NOISE, Watch, changed, fan, train

OPAQUE = {name: f"tag_{number}" for number, name in enumerate(NOISE)}
STOPPED = {"rpm": 0, "airflow": 0, "amps": 0, "vibration": 0, "bearing": lambda x: x - 35}


def always_on(seed):
    table = fan(seed).drop(columns="running")
    return table[table.index % 288 < 276]


@pytest.fixture(scope="module")
def never_stopped():
    return train([always_on(seed) for seed in range(2)])


@pytest.mark.parametrize("fault", [{"airflow": 0, "vibration": 0}, {"rpm": 0, "airflow": 0}])
def test_a_collapse_is_no_stop_while_the_drive_runs(never_stopped, fault):
    assert Watch(never_stopped).show(changed(always_on(9), 400, **fault)).first("critical") < 403


def test_a_first_stop_opens_nothing_unless_the_machine_heats_up(never_stopped):
    stopped = changed(always_on(9), 400, **STOPPED)
    assert Watch(never_stopped).show(stopped).alerts == []
    heating = changed(stopped, 450, bearing=lambda x: x + x.index - 450)
    assert 500 < Watch(never_stopped).show(heating).first("critical") < 600


def test_without_telling_names_a_doubtful_stop_gets_a_case():
    bundle = train([always_on(seed).rename(columns=OPAQUE) for seed in range(2)])
    assert (
        not Watch(bundle).show(changed(always_on(9), 400, **STOPPED).rename(columns=OPAQUE)).alerts
    )
    partial = changed(always_on(9), 400, airflow=0, amps=0).rename(columns=OPAQUE)
    (case,) = Watch(bundle).show(partial).cases()
    assert case.kind == "sensor" and case.opened < 440
    assert "seems to have stopped" in case.alerts[0].summary


@pytest.mark.parametrize("channels", [["vibration"], ["vibration", "bearing"]])
def test_stops_that_show_in_one_channel_neither_blind_it_nor_close_its_case(channels):
    def shifts(seed):
        table = fan(seed, duties=[0.8])
        off = table.index % 288 >= 200
        table.loc[off, "vibration"] = np.random.default_rng(seed).uniform(0, 0.05, off.sum())
        table.loc[off, "bearing"] = 8 + 0.7 * table.ambient
        return table[[*channels, "hours"]].assign(hours=np.nan)

    bundle = train([shifts(0)])
    assert Watch(bundle).show(shifts(0)).alerts == []
    (case,) = Watch(bundle).show(changed(shifts(0), 400, vibration=lambda x: 1.4 * x)).cases()
    assert case.opened < 410 and case.closed == np.inf
    dead = shifts(0).assign(vibration=lambda table: table.vibration * (table.index < 400))
    assert Watch(bundle).show(dead).first("warning", kinds=["sensor"]) < 700


def motor(seed, stops=()):
    """Return a simulated motor, whose temperature takes an hour to follow its stops."""
    random, on = np.random.default_rng(seed), np.ones(1500)
    for start, end in stops:
        on[start:end] = 0
    columns = {
        "speed": random.normal(1480, 3, len(on)) * on,
        "amps": random.normal(42, 0.4, len(on)) * on,
        "bearing_temp": random.normal(22, 0.5, len(on)) + 40 * pd.Series(on).ewm(4).mean(),
    }
    return pd.DataFrame(columns).assign(hours=np.cumsum(on) / 4)


@cache
def motor_bundle(*channels):
    return train([motor(0)[[*channels, "hours"]]])


STOPS = [(300, 350), (600, 606), (900, 1100)]
FEW = "amps", "bearing_temp"


def test_warming_up_after_a_first_stop_is_no_fault_and_hides_no_heat():
    bundle, table = motor_bundle("speed", *FEW), motor(1, STOPS)
    assert Watch(bundle).show(table).alerts == []
    hot = table.assign(bearing_temp=table.bearing_temp + 30 * (table.index >= 355))
    assert Watch(bundle).show(hot).first("warning") < 362


def test_a_stop_that_one_channel_shows_is_a_warning_that_says_so():
    cases = Watch(motor_bundle(*FEW)).show(motor(1, STOPS)).cases()
    assert [(case.kind, case.opened) for case in cases] == [("sensor", at + 2) for at, _ in STOPS]
    assert cases[0].reached("critical") == np.inf
    assert "seems to have stopped" in cases[0].alerts[0].summary


@pytest.mark.parametrize("told", [305, 360])
def test_one_answer_teaches_that_stop_until_it_is_taken_back(told):
    table = motor(1, STOPS)
    watch = Watch(motor_bundle(*FEW)).show(table[:500], [(told, "normal")]).restart()
    (case,) = watch.show(table[500:]).cases()
    assert (case.closed, case.alerts[-1].resolution) == (told, "normal")
    undone = Watch(motor_bundle(*FEW)).show(table, [(told, "normal"), (800, "undo_normal")])
    assert [case.opened for case in undone.cases()] == [302, 902]


def test_a_taught_stop_hides_neither_a_dead_sensor_nor_a_seizure():
    table, told = motor(1, STOPS[:1]), [(305, "normal")]
    dead = table.assign(amps=table.amps * (table.index < 700))
    assert Watch(motor_bundle(*FEW)).show(dead, told).first("warning", 700, ["sensor"]) < 735
    seized = dead.assign(bearing_temp=dead.bearing_temp + 70 * (table.index >= 700))
    assert Watch(motor_bundle(*FEW)).show(seized, told).first("critical") < 703


def test_an_answer_about_a_stop_does_not_accept_the_wear_before_it():
    table = motor(1, STOPS[:1])
    table.loc[200:, "amps"] *= 1.15
    for told in [(305, "normal"), (305, "normal", "sensor"), (600, "normal", "sensor")]:
        (wear,) = Watch(motor_bundle(*FEW)).show(table, [told]).cases("wear")
        assert wear.opened < 300 and wear.closed == np.inf


def test_a_machine_that_is_off_from_the_start_can_be_answered_too():
    table = motor(1, [(0, 700)])
    (case,) = Watch(motor_bundle("speed", *FEW)).show(table, [(250, "normal")]).cases()
    assert "ever since it first reported" in case.alerts[0].summary
    assert (case.closed, case.alerts[-1].resolution) == (250, "normal")
