"""Takes what an overhaul has lowered, such as vibration, as the asset's new normal.

Only a fall counts, only straight after a repair, and only in a channel where less is better. Wear
is then measured from the lower level. Each channel's gain is estimated by a Kalman filter, so that
a reading at a high load, which shows a share more exactly, counts for more.

Bad at: an output, such as flow, under a name that doesn't say so, which a botched repair lowers.
For that reason every such fall is reported, as advice. Also bad at a small fall that is lost in the
noise of the only load that the watch sees.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.step import State


class Reading(NamedTuple):
    """One reading of each of some assets. All are (assets, channels), measured from true zero."""

    reads: Floats  # divided by the gain so far
    expected: Floats
    spread: Floats
    drift: Floats  # in spreads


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
            # The gain that the readings show, less 1, and its standard error. Both are 0 before
            # any reading, and the error is NaN where none may fall.
            "estimate": np.zeros((2, channels), np.float16),
            "watch": np.zeros((), np.int16),  # readings to go
        }

    def start(self, state: State, row: int, was_low: Bools) -> None:
        """Begin to watch a repaired asset. A channel that was already low is not cured by that."""
        still = np.isnan(state["estimate"][row, 1]) & (state["watch"][row] == self.readings)
        state["gain"][row], state["estimate"][row] = 1, np.where(was_low | still, np.nan, 0)
        state["watch"][row] = self.readings

    @np.errstate(all="ignore")  # a channel may be expected to read 0
    def learn(
        self, state: State, rows: Ints, seen: Reading, centres: Floats, deviations: Floats
    ) -> Ints:
        """Take one reading of each of some watched assets; return those whose gain has leapt.

        `centres` and `deviations` are those of the (states, channels) operating states.
        """
        state["watch"][rows] -= 1
        gain = state["gain"][rows]
        shows, noise, fallen = self._gain_shown(seen, gain, centres, deviations)
        old, doubt = state["estimate"][rows].astype(np.float32).swapaxes(0, 1)
        old += 1
        # A reading that contradicts the estimate starts a new one, as one of the two is a spike.
        agrees = (doubt > 0) & (np.abs(shows - old) < self.sureness * np.hypot(doubt, noise))
        weight = np.where(agrees, doubt**2 / (doubt**2 + noise**2), 1)
        heard = np.isfinite(shows + noise + doubt)
        new = np.where(heard, old + weight * (shows - old), old)

        # The readings so far propose a gain, and this one must bear it out: no spike does both.
        clear = np.where(doubt > 0, np.abs(old - gain) / doubt, 0)
        borne = agrees & (np.abs(shows - old) < np.abs(shows - gain))
        borne &= self.may_fall & (new >= self.lowest_gain) & (np.minimum(new, 1) != gain)
        # One channel's change shows a little in what is expected of the others.
        own = fallen | (clear == clear.max(axis=1, keepdims=True))
        leaps = borne & own & (clear > self.sureness) & (np.abs(new - gain) > self.notable * noise)
        refined = borne & (gain < 1) & (clear > 1)
        state["gain"][rows] = np.where(leaps | refined, np.minimum(new, 1), gain)

        # For the same reason, a new gain puts what the other channels have shown in doubt.
        moved = np.abs(state["gain"][rows] - gain)
        doubt = np.where(heard, noise * np.sqrt(weight), doubt)
        doubt = np.hypot(doubt, (moved.max(axis=1, keepdims=True) - moved) * (doubt > 0))
        most = np.finfo(np.float16).max
        state["estimate"][rows] = np.stack([new - 1, doubt], axis=1).clip(-most, most)
        return rows[leaps.any(axis=1)]

    def _gain_shown(
        self, seen: Reading, gain: Floats, centres: Floats, deviations: Floats
    ) -> tuple[Floats, Floats, Bools]:
        """Return (assets, channels): the gains that a reading shows, their errors, and the fallen.

        A fall can pass for a lower load. So where a known state fits the reading but for channels
        that may have fallen, those are measured against that state, and the rest show nothing.
        """
        squares = ((seen.reads[:, None] - centres) / deviations) ** 2  # (assets, states, channels)
        far, share = squares > self.sureness**2, (seen.reads * gain)[:, None] / centres
        fits = ~far | (self.may_fall & (self.lowest_gain <= share) & (share < 1))
        misfit = np.where(fits, np.fmin(squares, self.sureness**2), np.inf).sum(axis=2)
        best = misfit.argmin(axis=1)
        fallen = far[np.arange(len(best)), best] & np.isfinite(misfit.min(axis=1, keepdims=True))
        expected = np.where(fallen.any(axis=1, keepdims=True), np.nan, seen.expected)
        expected = np.where(fallen, centres[best], expected)
        spread = np.where(fallen, deviations[best] / gain, seen.spread)
        shows = gain * (seen.reads - seen.drift * spread) / expected
        return shows, gain * spread / np.abs(expected), fallen
