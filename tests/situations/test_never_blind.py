"""Under default settings, no failing machine reads as normal, and no sound one as failing."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from models.life import fit as life
from tests.situations.fans import Watch, changed, fan, train, worn

FAN = fan(50, 2000)
GROSS = {
    "shaking": {"vibration": lambda x: x * 10},
    "pegged": {"vibration": 25, "bearing": 150},
    "locked": {"rpm": 0, "airflow": 0, "vibration": 0, "amps": 190, "bearing": 130},
}


@pytest.fixture(scope="module")
def with_lives():
    lives = [worn(fan(n, 400 + 17 * n), 200 + 17 * n, pace=0.15) for n in range(10)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(life, "fit_rul", partial(life.fit_rul, effort=life.Effort(16, 100)))
        return train(lives, failed=True)


def test_health_a_warm_season_and_a_lone_spike_open_nothing():
    warmth = np.clip(FAN.index / 1500, 0, 1) * 14
    summer = FAN.assign(ambient=FAN.ambient + warmth, bearing=FAN.bearing + 0.7 * warmth)
    for table in (FAN, summer, changed(FAN, 400, 401, vibration=30)):
        assert Watch().show(table).alerts == []


@pytest.mark.parametrize("duty", [0.6, 0.72, 0.9, 1.05])
def test_a_duty_between_or_near_the_known_ones_is_no_fault_and_hides_none(duty):
    table = pd.concat([FAN[:300], fan(50, 2000, duties=[duty])[300.5:]])
    assert Watch().show(table).alerts == []
    assert 600 < Watch().show(worn(table, 600)).first("warning") < 720


def test_a_fault_in_several_channels_does_not_pass_for_another_duty():
    blocked = changed(FAN, 300, airflow=lambda x: x * 0.87, vibration=lambda x: x * 0.9)
    (case,) = Watch().show(blocked).cases()
    assert case.opened < 310 and case.closed == np.inf


def test_wear_is_told_in_the_channels_own_unit():
    (case,) = Watch().show(worn(FAN, 400)).cases()
    (sensor,) = case.alerts[0].evidence.sensors
    assert 400 < case.opened < 520 and sensor.channel == "vibration"
    assert sensor.value > sensor.expected > 1.3 and "vibration is high (" in case.alerts[0].summary


@pytest.mark.parametrize("fault", GROSS)
@pytest.mark.parametrize("flag", [1, np.nan])
def test_a_gross_fault_is_critical_within_three_readings(fault, flag, with_lives):
    table = changed(FAN[:500], 100, **GROSS[fault])
    table["running"] *= flag
    for bundle in (None, with_lives):
        (case,) = (watch := Watch(bundle).show(table)).cases("wear")
        assert 100 <= case.reached("critical") <= 102 and case.closed == np.inf
        assert case.alerts[-1].rul is None
    scores = watch.engine.table().scores
    assert np.isnan(scores["rul"]) and scores["rul_low"] == 0


@pytest.mark.parametrize("stuck", [{"hours": 800}, {"running": 0}])
def test_a_stuck_counter_or_flag_hides_no_wear_and_gets_a_case(stuck):
    table = worn(FAN, 400)
    table.loc[400:, list(stuck)] = list(stuck.values())
    watch = Watch().show(table)
    assert watch.first("warning") < 520 and watch.cases("sensor")


def test_a_counter_that_stood_through_a_pause_in_reporting_is_not_stuck():
    table = pd.concat(
        [FAN[:100], FAN[600:].assign(hours=FAN.hours - FAN.hours[601] + FAN.hours[99])]
    )
    table["hours"] = table.hours.cummax()
    assert Watch().show(table).cases("sensor") == []


def test_every_reading_of_a_fast_stream_counts():
    fast = fan(50, 250, faster=12)
    bursts = (fast.index >= 100) & (np.arange(len(fast)) % 12 // 3 == 2)
    assert Watch().show(fast).alerts == []
    assert Watch().show(fast.assign(vibration=fast.vibration * (1 + bursts))).first("warning") < 120
    assert (
        Watch().show(changed(fast, 100.3, **GROSS["shaking"])).first("critical") <= 100.3 + 3 / 12
    )


def test_a_bearing_that_stays_hot_keeps_its_case_until_it_is_back():
    (case,) = Watch().show(changed(FAN, 100, 1500, bearing=lambda x: x + 30)).cases()
    assert case.opened < 106 and 1500 < case.closed < 1600


@pytest.mark.parametrize("channel", ["vibration", "bearing"])
def test_a_false_alarm_hides_no_later_wear(channel):
    loose = changed(FAN, 100, 160, vibration=lambda x: x * 4)
    first, second = Watch().show(worn(loose, 900, channel), [(150, "close")]).cases()
    assert first.closed == 150 and 900 < second.opened < 1050


def test_a_false_alarm_on_one_channel_hides_nothing_on_another():
    loose = changed(FAN, 100, vibration=lambda x: x * 1.5)
    watch = Watch().show(worn(loose, 600, "bearing"), [(150, "close")])
    assert 600 < watch.first("warning", since=151) < 760


def test_an_overhaul_may_lower_vibration_and_a_botched_repair_may_not_raise_it():
    better = changed(FAN, 401, vibration=lambda x: x * 0.6)
    assert Watch().show(better, [(400, "repair")]).first("warning") == np.inf
    assert 1200 < Watch().show(worn(better, 1200), [(400, "repair")]).first("warning") < 1350
    for botched in ({"vibration": lambda x: x * 2}, {"airflow": lambda x: x * 0.8}):
        assert Watch().show(changed(FAN, 401, **botched), [(400, "repair")]).first("warning") < 410


def test_an_overhaul_may_lower_one_channel_much_and_another_a_little():
    lower = {"vibration": lambda x: x * 0.6, "amps": lambda x: x * 0.93}
    tables = (changed(fan(seed), 401, **lower) for seed in range(20, 40))
    warned = [Watch().show(one, [(400, "repair")]).first("warning") < np.inf for one in tables]
    assert sum(warned) <= 1  # one is watched only at its lowest duty, which shows the share badly


def test_a_machine_that_was_met_worn_is_sound_after_its_repair():
    met_worn = changed(worn(FAN, 0, "amps", stop=400), 0, 400, amps=lambda x: x + 0.6)
    (case,) = Watch().show(met_worn, [(399, "repair")]).cases()
    assert case.closed == 399


def test_a_repair_of_something_else_lets_the_case_back_at_once():
    watch = Watch().show(changed(FAN, 100, bearing=lambda x: x + 2.5), [(400, "repair")])
    assert [case.opened < 410 for case in watch.cases()] == [True, True]


def test_placeholders_and_wear_in_the_history_blind_no_channel():
    tables = [fan(seed) for seed in range(5)]
    holes = [t.assign(vibration=t.vibration.mask(t.index % 90 < 3, -9999)) for t in tables]
    episodes = [worn(t, 500, stop=1000) for t in tables[:2]] + tables[2:]
    for bundle in (train(holes), train(episodes)):
        assert Watch(bundle).show(FAN).alerts == []
        assert Watch(bundle).show(worn(FAN, 400)).first("warning") < 550


def test_a_case_says_what_is_not_watched():
    (case,) = Watch().show(FAN.assign(bearing=np.nan)).cases()
    assert "bearing has never sent a value" in case.alerts[0].summary
    small = (FAN / 20).assign(running=np.nan, hours=FAN.hours)
    assert any("so it is not judged" in alert.summary for alert in Watch().show(small).alerts)


def trouble(random, table):
    """Return a table and events with one sensor fault, stuck counter or answer in them."""
    start, channel = int(random.integers(20, 380)), random.choice(table.columns)
    later, table = table.index >= start, table.copy()
    match random.integers(7):
        case 0:
            table.loc[later, channel] = table[channel][start]
        case 1:
            table.loc[later, channel] = random.choice([np.nan, 0, -9999, 65535, 1e30])
        case 2:
            table.loc[later, channel] *= random.choice([0.01, 0.5, 3, 100])
        case 3:  # a clock that leaps ahead, or runs slow
            table.index = table.index + later * random.choice([0.5, 30, 1000])
        case _:
            stop = start + random.choice([10, 60, 1000])
            table = changed(table, start, stop, **{channel: lambda x: x * 1.4})
            kind = random.choice(["close", "normal", "repair", "failure", "ack", "undo_normal"])
            return table, [(start + 15, str(kind))]
    return table, []


@pytest.mark.parametrize("seed", range(8))
def test_whatever_went_before_a_gross_fault_is_critical_or_a_case_says_that_we_cannot_see(seed):
    random = np.random.default_rng(seed)
    for _ in range(25):
        table, events = trouble(random, fan(random.integers(100, 999), 560))
        failing = changed(fan(0, 560), 450, **GROSS[random.choice(list(GROSS))])
        broken = failing.to_numpy() != fan(0, 560).to_numpy()
        # A sensor that has stopped following the machine doesn't show its failure either.
        dead = (table.iloc[400:450].nunique() <= 1).to_numpy()
        table[:] = np.where(broken & ~dead, failing, table)
        watch = Watch().show(table, events)
        open_cases = [case for case in watch.cases() if case.closed == np.inf]
        critical = any(case.reached("critical") <= table.index[452] for case in open_cases)
        doubted = {s.channel for c in open_cases for s in c.alerts[-1].evidence.sensors if s.fault}
        unseen = doubted & set(table.columns[broken.any(axis=0)])
        assert critical or unseen, (events, [alert.summary for alert in watch.alerts])
