"""Simulated machines that change between two loads, quickly or seldom."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from models.core.step import score_runs
from tests.situations.fans import Watch, train

WEEK = 7 * 96  # steps


def compressor(seed, loaded_for, unloaded_for, steps=1500):
    random = np.random.default_rng(seed)
    loaded = np.arange(steps) % (loaded_for + unloaded_for) < loaded_for
    levels = {"amps": (60, 12, 0.6), "vibration": (3, 1.8, 0.1), "flow": (9, 3, 0.15)}
    columns = {
        name: np.where(loaded, high, low) + random.normal(0, noise, steps)
        for name, (high, low, noise) in levels.items()
    }
    return pd.DataFrame(columns).assign(hours=np.arange(steps) / 4)


@cache
def bundle_of(*cycle):
    return train([compressor(0, *cycle)])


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


@pytest.mark.parametrize(
    ("cycle", "gain", "repair"),
    [((20, 30), 0.7, 329), ((20, 30), 0.7, 331), ((3, 7), 0.5, 301), ((4, 40), 0.5, 306)],
)
def test_an_overhaul_may_lower_the_amps_and_wear_counts_from_there(cycle, gain, repair):
    table = compressor(1, *cycle, 900)
    table = times(table, "amps", gain, table.index > repair)
    table = times(table, "amps", 1.3, table.index >= 800)
    watch = Watch(bundle_of(*cycle)).show(table, [(repair, "repair")])
    assert 800 <= watch.first("warning") < 820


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
