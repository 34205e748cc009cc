"""A reading with a wrong date neither puts off training nor makes an asset seem unlearnable."""

import time

import pandas as pd

from agent.messages.readings import Batch, ClockNews, Readings
from models.core.arrays import DAY, SECOND
from tests.agent.engine.rig import at
from tests.agent.history.rig import Rig
from tests.wearwatch.learner.machines import Learned, machine
from wearwatch.learner.stored import Stored

CENTURY = 100 * 365  # days


def test_a_stamp_from_the_future_is_not_its_assets_time(tmp_path):
    rig = Rig(tmp_path)
    for asset in ("wrong", "believed"):
        rig.send([0, 1, 2, 24 * CENTURY], asset=asset)
    news = ClockNews("wrong", at(3), CENTURY * DAY, wrong=True)
    rig.feed(Batch(Readings.none(len(rig.fleet.channels)), clocks=[news]))
    rig.store()
    stays = Stored(rig.archive, rig.fleet).stays()
    assert stays["wrong"].last < time.time() * SECOND + 2 * DAY
    assert stays["believed"].last >= at(24 * CENTURY)


def test_nor_is_it_before_there_is_a_case_if_the_others_are_not_ahead(tmp_path):
    rig = Rig(tmp_path)
    rig.send([0, 1, 2, 24 * CENTURY], asset="wrong")
    rig.send([0, 1, 2], asset="right")
    rig.store()
    assert Stored(rig.archive, rig.fleet).stays()["wrong"].last < time.time() * SECOND + 2 * DAY


def test_a_first_stamp_from_long_ago_opens_no_case():
    learned = Learned({"pump": pd.concat([machine(0, 1, since=-400)[:1], machine(0, 20)])})
    assert learned.outcomes("pump")[-1] == "learned"
    assert not learned.opened("sensor")


def test_nor_does_it_hurry_the_case_of_an_asset_that_cannot_be_learned():
    dead = pd.concat([machine(0, 1, since=-400)[:1], machine(0, 30)]) * 0 + 5
    ((_, day),) = Learned({"dead": dead}).opened("sensor")
    assert 14 <= day < 30
