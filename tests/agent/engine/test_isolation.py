"""An asset that breaks the engine is set aside, and only that one."""

import numpy as np
import pytest

from agent.engine.cases.casework import Casework
from agent.messages.readings import Batch, Readings
from tests.agent.engine.rig import Dictated, Rig, at, event, readings

POISON = 666.0


@pytest.fixture
def rig(monkeypatch):
    advance = Dictated.advance

    def fragile(self, state, block):
        if (block.values[..., 1] == POISON).any():
            raise ZeroDivisionError
        return advance(self, state, block)

    monkeypatch.setattr(Dictated, "advance", fragile)
    rig = Rig()
    rig.engine.isolation.careful = True
    return rig


def send(rig, hours, poisoned="", assets="ABCDEFGH", score=0.1):
    parts = [
        readings(rig.fleet, hours, asset, score=score, wear=POISON * (asset in poisoned))
        for asset in assets
    ]
    outcome = rig.feed(Batch(Readings.join(parts)))
    rig.tick(hours[-1], hours)
    scored = ~np.isnan(outcome.scores["anomaly_score"]).reshape(len(assets), -1)
    return "".join(np.array(list(assets))[scored.all(axis=1)])


def told(rig, kind):
    return [(alert.asset, alert.status) for alert in rig.alerts if alert.kind == kind]


@pytest.mark.parametrize("way_back", ["close", "work_order", "repair"])
def test_it_has_a_case_and_stays_aside_through_a_restart_until_that_is_closed(rig, way_back):
    send(rig, range(5))
    assert send(rig, range(5, 15), "B", score=2) == "ACDEFGH"
    assert len(told(rig, "wear")) == 7 and "ZeroDivisionError" in str(rig.alerts)
    rig.restart()
    rig.engine.replaying = True
    assert send(rig, range(15, 20), "B") == "ACDEFGH"
    rig.engine.replaying = False
    assert send(rig, range(20, 99), "B") == "ACDEFGH"
    assert told(rig, "set_aside") == [("B", "opened")] and not told(rig, "silence")
    rig.tell(way_back, 99, asset="B", case="set_aside")
    assert send(rig, range(100, 110), score=2) == "ABCDEFGH"
    assert told(rig, "set_aside")[1:] == [("B", "resolved")] and not told(rig, "silence")
    assert ("B", "opened") in told(rig, "wear")


def test_an_engine_that_is_not_careful_passes_nothing_over(rig):
    rig.engine.isolation.careful = False
    with pytest.raises(ZeroDivisionError):
        send(rig, range(5), "B")


@pytest.mark.parametrize("step", ["apply", "pass_time"])
def test_a_fault_at_an_event_or_a_due_time_spares_the_other_assets(rig, monkeypatch, step):
    def once(self, row, *more):
        monkeypatch.setattr(Casework, step, sound)
        raise OverflowError

    send(rig, range(9), score=2)
    sound = getattr(Casework, step)
    monkeypatch.setattr(Casework, step, once)
    shelves = [(0, event("shelve", 9, asset, until=at(10))) for asset in "AB"]
    rig.feed(Batch(Readings.none(4), shelves))
    rig.tick(11)
    assert told(rig, "set_aside") == [("A", "opened")]
    assert told(rig, "wear").count(("B", "updated")) == 2


def test_a_replay_judges_what_was_judged_before_the_fault(rig):
    batches = [(range(5), ""), (range(5, 9), "B"), (range(9, 12), "")]
    judged = [send(rig, *batch) for batch in batches]
    again = Rig()
    for record in rig.records.values():
        again.engine.load_cases(record)
    again.engine.replaying = True
    assert [send(again, *batch) for batch in batches] == judged == ["ABCDEFGH", *["ACDEFGH"] * 2]
