"""Takes what an overhaul has lowered, such as vibration, as the asset's new normal.

Only a fall counts, only straight after a repair, and only in a channel where less is better. Wear
is then measured from the lower level.

Bad at: an output, such as flow, under a name that doesn't say so, which a botched repair lowers.
For that reason every such fall is reported, as advice. Also bad at a fall that looks like a lower
load, where few other channels tell the load.
"""

from dataclasses import dataclass

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.compiled import compiled
from models.core.step import State


@dataclass(frozen=True)
class Overhaul:
    """Watches the first readings after a repair."""

    may_fall: Bools  # (channels,)
    notable: Floats  # (channels,) the mean residual from which a channel would alarm in the end
    readings: int = 96  # that are watched
    lowest_gain: float = 0.4
    sureness: float = 4.0  # standard errors

    def blank(self) -> State:
        channels = len(self.may_fall)
        return {
            "gain": np.ones(channels, np.float32),  # what the asset reads, over what its kind does
            "trial": np.zeros(channels, np.float32),  # sum of residuals; NaN where none may fall
            "tried": np.zeros((), np.int16),  # readings in that sum
            "watch": np.zeros((), np.int16),  # readings to go
        }

    def start(self, state: State, row: int, was_low: Bools) -> None:
        """Begin to watch a repaired asset. A channel that was already low is not cured by that."""
        barred = was_low | (np.isnan(state["trial"][row]) & (state["watch"][row] == self.readings))
        state["gain"][row], state["trial"][row] = 1, np.where(barred, np.nan, 0)
        state["tried"][row], state["watch"][row] = 0, self.readings

    def learn(
        self, state: State, rows: Ints, error: Floats, spread: Floats, drift: Floats, size: Floats
    ) -> Ints:
        """Take one reading of each asset that is watched; return those with a new gain.

        The arrays are (assets, channels). `size` is the expected value, in the spread's unit.
        """
        changed = _learn(
            rows, error, spread, drift, size, self.may_fall, self.notable, self.lowest_gain,
            self.sureness, state["gain"], state["trial"], state["tried"], state["watch"],
        )  # fmt: skip
        return rows[changed]


@compiled
def _learn(
    rows: Ints, error: Floats, spread: Floats, drift: Floats, size: Floats, may_fall: Bools,
    notable: Floats, lowest_gain: float, sureness: float, gain: Floats, trial: Floats, tried: Ints,
    watch: Ints,
) -> Bools:  # fmt: skip
    changed = np.zeros(len(rows), np.bool_)
    for at, asset in enumerate(rows):
        if not watch[asset]:
            continue
        watch[asset] -= 1
        # The readings so far propose a change, and this one must bear it out: no spike does both.
        count, clearest, spent = tried[asset], 0.0, False
        for j in range(len(may_fall)):
            clearest = abs(trial[asset, j]) if abs(trial[asset, j]) > clearest else clearest
        for j in range(len(may_fall)):
            total, old = trial[asset, j], gain[asset, j]
            residual = error[at, j] / spread[at, j] - drift[at, j]
            trial[asset, j] += 0 if np.isnan(residual) else residual
            if not may_fall[j] or np.isnan(total + residual):
                continue
            # One channel's fall shows a little in the others, so only the clearest is taken.
            clear = abs(total) == clearest > sureness * np.sqrt(count)
            due, step = clear and (old < 1 or clearest / count > notable[j]), 0.0
            if not due:  # a gain is refined by each reading, as a running mean
                step = min(max(residual, -sureness), sureness) / (count + 2) * (old < 1)
            elif abs(total / count - residual) < sureness:
                step = (total + residual) / (count + 1)
            elif residual * np.sign(total) > sureness:  # the same share, at another load
                step = residual
            else:
                spent = True
            new = np.float32(min(old * (1 + step * spread[at, j] / size[at, j]), 1))
            if new >= lowest_gain and new != old:
                gain[asset, j] = new
                changed[at] |= due
        tried[asset] += 1
        if changed[at] or spent:
            tried[asset] = 0
            for j in range(len(may_fall)):
                trial[asset, j] *= 0
    return changed
