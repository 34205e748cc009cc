"""Excursions that are each too brief for a case: a few are glitches, and many are a fault."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.situations.fans import Watch, train

NOISE, ONSET = 0.5, 300


def press(seed, steps=2500, glitches=0.0, impacts=0.0):
    """Twelve channels, of which all but `tag_0` follow a load. Only that one has `impacts`."""
    random = np.random.default_rng(seed)
    load = random.uniform(-1, 1, steps // 20 + 1).repeat(20)[:steps, None]
    values = 50 + 5 * load * np.linspace(0, 1, 12) + random.normal(0, NOISE, (steps, 12))
    values *= 1 + (random.random(values.shape) < glitches) * random.uniform(0.3, 1, values.shape)
    values[:, 0] += (random.random(steps) < impacts) * 10 * NOISE
    return pd.DataFrame(values).add_prefix("tag_").assign(hours=np.arange(steps) / 4)


def with_trouble(extra):
    table = press(1, len(extra))
    table.loc[ONSET:, "tag_0"] += NOISE * extra[ONSET:]
    return table


@cache
def bundle(**how):
    return train([press(0, **how)])


def hunting(period, steps=1500):
    return with_trouble(7 * np.sin(np.arange(steps) * 2 * np.pi / period))


def knocking(steps=1500):
    return with_trouble(20.0 * (np.random.default_rng(2).random(steps) < 0.12))


@pytest.mark.parametrize("table", [*map(hunting, (3, 5, 7, 10, 16)), knocking()])
def test_a_channel_that_hunts_or_knocks_gets_one_case_that_lasts(table):
    (case,) = Watch(bundle()).show(table).cases()
    assert ONSET < case.reached("warning") < ONSET + 150 and case.closed == np.inf
    assert "behaviour: tag_0 " in case.alerts[0].summary


def test_that_case_closes_soon_after_the_trouble_ends():
    table = pd.concat([hunting(10)[:800], press(1, 1500)[800:]])
    (case,) = Watch(bundle()).show(table).cases()
    assert 800 < case.closed < 930


@pytest.mark.parametrize("answer", ["normal", "close"])
@pytest.mark.parametrize("table", [hunting(10), knocking()])
def test_one_answer_quiets_it(table, answer):
    (case,) = Watch(bundle()).show(table, [(600, answer)]).cases()
    assert case.closed == 600


def test_impacts_that_training_saw_as_often_open_nothing():
    assert Watch(bundle(impacts=0.08)).show(press(1, 6000, impacts=0.08)).alerts == []


@pytest.mark.parametrize("trained", [0, 0.005])
def test_glitches_open_nothing_though_two_come_together(trained):
    table = press(1, 6000, glitches=0.005)
    table.loc[[1000, 1001], "tag_3"] = table.loc[[2000, 2002], "tag_5"] = 150
    assert Watch(bundle(glitches=trained)).show(table).alerts == []
