"""Simulated machines that change between two loads, quickly or seldom."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from models.core.step import score_runs
from tests.situations.fans import Watch, train

WEEK = 7 * 96  # steps
# Loaded, unloaded, and the noise. "power" has a meter of its own, while "kw" follows the amps.
LEVELS = {
    "amps": (60, 12, 0.6), "vibration": (3, 1.8, 0.1), "flow": (9, 3, 0.15),
    "pressure": (7.5, 6.5, 0.1), "rough_pressure": (7.5, 6.5, 0.2), "power": (36, 7.2, 0.36),
}  # fmt: skip
USUAL = "amps vibration flow"


def compressor(seed, loaded_for, unloaded_for, steps=1500, channels=USUAL):
    random, table = np.random.default_rng(seed), pd.DataFrame()
    loaded = np.arange(steps) % (loaded_for + unloaded_for) < loaded_for
    for name in channels.split():
        high, low, noise = LEVELS.get(name) or (0.6 * table.amps, 0.6 * table.amps, 0.1)
        table[name] = np.where(loaded, high, low) + random.normal(0, noise, steps)
    return table.assign(hours=np.arange(steps) / 4)


@cache
def bundle_of(*cycle, channels=USUAL):
    return train([compressor(0, *cycle, channels=channels)])


def drawing(table, factor, where):
    """Return a table in which the motor draws more or less."""
    for channel in {"amps", "kw", "power"} & set(table):
        table = times(table, channel, factor, where)
    return table


def times(table, channel, factor, where):
    return table.assign(**{channel: table[channel].mask(where, table[channel] * factor)})


def test_amps_that_rise_under_load_never_read_as_low_nor_as_high_while_they_are_usual():
    def with_power(table):
        return table.assign(kw=0.6 * table.amps + np.random.default_rng(2).normal(0, 0.1, 1500))

    detector = train([with_power(compressor(0, 4, 2))]).detector
    table = compressor(1, 4, 2)
    table = with_power(times(table, "amps", 2.2, (table.index > 300) & (table.amps > 40)))
    values = table.drop(columns="hours").to_numpy(np.float32)
    outputs = score_runs(detector, np.array([0, len(values)]), values, values)
    named = outputs["deviation"][:, 0] >= 2
    shift = (values - outputs["expected"])[named, 0]
    assert named.sum() > 300 and not (shift < 0).any()
    assert not (shift[values[named, 0] < 40] > 6).any()


@pytest.mark.parametrize("channels", ["amps kw pressure", f"{USUAL} kw"])
@pytest.mark.parametrize("cycle", [(4, 2), (20, 30)])
def test_amps_and_kw_that_rise_together_under_load_do_not_vouch_for_each_other(cycle, channels):
    table = compressor(1, *cycle, 600, channels)
    table = drawing(table, 1.2, (table.index >= 300) & (table.amps > 40))
    (case,) = Watch(bundle_of(*cycle, channels=channels)).show(table).cases()
    assert 300 <= case.reached("warning") < 310
    assert any(f"amps {is_} high" in case.alerts[0].summary for is_ in ("is", "was"))


@pytest.mark.parametrize("channel", ["amps", "kw"])
def test_of_amps_and_kw_the_one_that_rises_alone_is_named(channel):
    table = compressor(1, 20, 30, 400, f"{USUAL} kw")
    table = times(table, channel, 1.1, table.index >= 300)
    (case,) = Watch(bundle_of(20, 30, channels=f"{USUAL} kw")).show(table).cases()
    assert case.alerts[0].evidence.sensors[0].channel == channel


def test_amps_and_kw_that_rose_together_are_accepted_together():
    table = compressor(1, 120, 120, 360, f"{USUAL} kw")
    table = drawing(table, 1.2, table.index >= 250)
    watch = Watch(bundle_of(120, 120, channels=f"{USUAL} kw")).show(table, [(290, "normal")])
    assert [case.closed for case in watch.cases()] == [290]


@pytest.mark.parametrize(
    ("channels", "cycle", "gain", "repair"),
    [
        (USUAL, (20, 30), 0.7, 329), (USUAL, (20, 30), 0.7, 331), (USUAL, (3, 7), 0.5, 301),
        (USUAL, (4, 40), 0.5, 306), ("amps rough_pressure", (3, 7), 0.5, 301),
        ("amps rough_pressure", (20, 30), 0.8, 301), ("amps power pressure", (20, 30), 0.6, 301),
        (f"{USUAL} kw", (20, 30), 0.9, 345), (f"{USUAL} kw", (4, 2), 0.5, 301),
    ],
)  # fmt: skip
def test_an_overhaul_may_lower_the_amps_and_wear_counts_from_there(channels, cycle, gain, repair):
    table = compressor(1, *cycle, 900, channels)
    table = drawing(drawing(table, gain, table.index > repair), 1.3, table.index >= 800)
    watch = Watch(bundle_of(*cycle, channels=channels)).show(table, [(repair, "repair")])
    assert 800 <= watch.first("warning") < 830


@pytest.mark.parametrize(("channel", "factor"), [("flow", 0.8), ("vibration", 1.4), ("amps", 0.4)])
def test_amps_that_an_overhaul_has_lowered_hide_no_botched_work(channel, factor):
    table = compressor(1, 20, 30, 400)
    table = times(drawing(table, 0.7, table.index > 301), channel, factor, table.index > 301)
    assert Watch(bundle_of(20, 30)).show(table, [(301, "repair")]).first("warning") < 320


@pytest.mark.parametrize(("gain", "spike", "at"), [(1, 0.5, 305), (0.7, 3, 396)])
def test_a_lone_spike_after_an_overhaul_sets_no_gain(gain, spike, at):
    table = compressor(1, 20, 30, 600)
    table = times(times(table, "amps", gain, table.index > 300), "amps", spike, table.index == at)
    assert Watch(bundle_of(20, 30)).show(table, [(300, "repair")]).first("warning") == np.inf


@pytest.mark.parametrize("loaded", [True, False])
def test_a_fault_that_shows_at_one_speed_is_one_case_until_that_speed_is_sound(loaded):
    table = compressor(1, 120, 120)
    shows = (table.amps > 40) == loaded
    table = times(table, "vibration", 1.4, shows & (table.index >= 240) & (table.index < 1200))
    (case,) = Watch(bundle_of(120, 120)).show(table[:700]).restart().show(table[700:]).cases()
    assert case.closed == shows[1200:].idxmax() + 29


def test_a_case_waits_a_week_at_most_for_the_speed_at_which_it_showed():
    table = compressor(1, 120, 2000)
    table = times(table, "vibration", 1.4, (table.index >= 60) & (table.index < 120))
    (case,) = Watch(bundle_of(120, 120)).show(table).cases()
    assert 120 + WEEK < case.closed < 220 + WEEK
