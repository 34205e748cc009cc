"""What a large fleet takes in memory."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from agent.engine.state.store import Store
from tests.agent.engine.rig import Rig

_STATM = Path("/proc/self/statm")


def resident():
    return int(_STATM.read_text().split()[1]) * 4096


@pytest.mark.skipif(not _STATM.exists(), reason="needs Linux")
def test_state_that_stays_zero_takes_no_memory_as_the_fleet_grows():
    store, before = Store(), resident()
    state = store.declare("wide", unused=np.zeros(10_000), used=1.0)
    for size in (100, 1000, 5000):
        store.rows([str(number) for number in range(size)])
    store.reset(list(range(0, 5000, 50)), "wide")
    assert resident() - before < 50e6  # of 400 MB
    state["unused"][7, 3] = 2
    store.rows([str(number) for number in range(20_000)])
    assert (state["unused"][7].sum(), state["used"][:20_000].sum()) == (2, 20_000)
    store.reset([7], "wide")
    assert not state["unused"][7].any()


def test_a_stored_case_takes_less_memory_than_its_record():
    rig = Rig()
    for number in range(200):
        rig.send(range(10), asset=f"pump-{number}", score=2)
        rig.tell("ack", 11, asset=f"pump-{number}")
    engine = Rig().engine
    tracemalloc.start()
    for record in rig.records.values():
        engine.load_cases(record)
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert taken < sum(map(len, rig.records.values()))
    by_asset = sorted(engine.open_cases(), key=lambda alert: int(alert.asset[5:]))
    assert by_asset == rig.alerts[1::2]
    assert engine.briefs["pump-7"] == [("wear", "warning", "acknowledged")]
