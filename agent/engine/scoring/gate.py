"""Lets each asset's readings pass once, and forward in time."""

import numpy as np

from agent.engine.state.store import Store
from models.core.arrays import NEVER, Bools, Ints
from models.core.compiled import compiled

REMEMBERED = 30  # a reading sent again after more than this many newer ones counts as late


class Gate:
    """Tells new readings from repeated and late ones, by their times."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._state = store.declare("gate", count=0, times=np.full(REMEMBERED, NEVER))

    def passed_once(self) -> Bools:
        """Return which assets have had exactly one reading."""
        return self._state["count"][: len(self._store)] == 1

    def sort_out(self, row: Ints, time: Ints) -> tuple[Bools, Bools]:
        """Return which readings are late, and which are repeats. The rest are new."""
        return _sort_out(row, time.astype(np.int64), self._state["count"], self._state["times"])


@compiled
def _sort_out(row: Ints, time: Ints, count: Ints, times: Ints) -> tuple[Bools, Bools]:
    late, repeated = np.zeros(len(row), np.bool_), np.zeros(len(row), np.bool_)
    for at, asset in enumerate(row):
        if time[at] > times[asset, (count[asset] - 1) % REMEMBERED]:
            times[asset, count[asset] % REMEMBERED] = time[at]
            count[asset] += 1
        else:
            for place in range(REMEMBERED):
                repeated[at] |= time[at] == times[asset, place]
            late[at] = not repeated[at]
    return late, repeated
