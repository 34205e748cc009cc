"""Looking back along each asset's readings, for a whole batch at once.

Each method takes what came before the batch from `state`, an array with a row per asset, and
leaves there what the next batch needs. That is why results don't depend on where batches are cut.
"""

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.compiled import compiled


def group(row: Ints) -> Ints:
    """Return the order that puts each asset's readings together and keeps their sequence."""
    # One plain sort of packed keys is several times faster than a stable argsort.
    return np.sort(row << 32 | np.arange(len(row))) & 0xFFFFFFFF


class Runs:
    """One or more readings, grouped by asset."""

    def __init__(self, row: Ints) -> None:
        self.row = row  # (readings,)
        # (readings,) and then (assets,) each
        self.is_first, self.first, self.last = _find_runs(row)
        self.count = self.last - self.first + 1
        self.rows = row[self.first]

    def where(self, keep: Bools) -> "Runs":
        """Return the runs of the chosen readings."""
        return self if keep.all() else Runs(self.row[keep])

    def previous(self, values: Floats, state: Floats) -> Floats:
        """Return the values of the reading before each."""
        result = np.empty_like(values)
        result[1:] = values[:-1]
        result[self.first] = state.take(self.rows, axis=0)
        state[self.rows] = values.take(self.last, axis=0)
        return result

    def carry(self, values: Floats, valid: Bools, state: Floats) -> Floats:
        """Return the values of the latest valid reading, up to and including each."""
        if not valid.all():
            values = values.copy()
            unset = self.first[~valid[self.first]]
            values[unset] = state[self.row[unset]]
            values = values.take(self._latest(valid), axis=0)
        state[self.rows] = values.take(self.last, axis=0)
        return values

    def _latest(self, marked: Bools) -> Ints:
        return np.maximum.accumulate(np.arange(len(self.row)) * (marked | self.is_first))


@compiled
def _find_runs(row: Ints) -> tuple[Bools, Ints, Ints]:
    is_first, runs = np.empty(len(row), np.bool_), 0
    first, last = np.empty(len(row), np.int64), np.empty(len(row), np.int64)
    for at in range(len(row)):
        is_first[at] = at == 0 or row[at] != row[at - 1]
        if is_first[at]:
            first[runs], runs = at, runs + 1
        last[runs - 1] = at
    return is_first, first[:runs], last[:runs]
