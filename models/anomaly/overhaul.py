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
from models.core.compiled import compiled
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
            "estimate": np.zeros((2, channels), np.float32),
            "watch": np.zeros((), np.int16),  # readings to go
        }

    def start(self, state: State, row: int, was_low: Bools) -> None:
        """Begin to watch a repaired asset. A channel that was already low is not cured by that."""
        still = np.isnan(state["estimate"][row, 1]) & (state["watch"][row] == self.readings)
        state["gain"][row], state["estimate"][row] = 1, np.where(was_low | still, np.nan, 0)
        state["watch"][row] = self.readings

    def learn(
        self, state: State, rows: Ints, seen: Reading, centres: Floats, deviations: Floats
    ) -> Ints:
        """Take one reading of each of some watched assets; return those whose gain has leapt.

        `centres` and `deviations` are those of the (states, channels) operating states.
        """
        gain, estimate = state["gain"][rows], state["estimate"][rows]
        rule = self.may_fall, self.lowest_gain, self.sureness
        shown = _shown(*seen, gain, centres, deviations, *rule)
        leapt = _learn(*shown, gain, estimate, self.notable, *rule)
        state["gain"][rows], state["estimate"][rows] = gain, estimate
        state["watch"][rows] -= 1
        return rows[leapt]


@compiled
def _shown(
    reads: Floats, expected: Floats, spread: Floats, drift: Floats, gain: Floats, centres: Floats,
    deviations: Floats, may_fall: Bools, lowest_gain: float, sureness: float,
) -> tuple[Floats, Floats, Bools]:  # fmt: skip
    """Return (assets, channels): the gains that a reading shows, their errors, and the fallen.

    A fall can pass for a lower load. So where a known state fits the reading but for channels that
    may have fallen, those are measured against that state, and the rest show nothing.
    """
    shows, noise = np.empty(reads.shape), np.empty(reads.shape)
    fallen = np.zeros(reads.shape, np.bool_)
    for at in range(len(reads)):
        best, least, falls = 0, np.inf, False
        for state in range(len(centres)):
            misfit, far = 0.0, False
            for j in range(len(may_fall)):
                away = abs(reads[at, j] - centres[state, j]) / deviations[state, j]
                misfit += away**2 if away < sureness else sureness**2
                if away > sureness:
                    far, share = True, reads[at, j] * gain[at, j] / centres[state, j]
                    if not (may_fall[j] and lowest_gain <= share < 1):
                        misfit = np.inf
                        break
            if misfit < least:
                best, least, falls = state, misfit, far
        for j in range(len(may_fall)):
            due, wide = expected[at, j], spread[at, j]
            if falls:
                fallen[at, j] = (
                    abs(reads[at, j] - centres[best, j]) / deviations[best, j] > sureness
                )
                due = centres[best, j] if fallen[at, j] else np.nan
                wide = deviations[best, j] / gain[at, j]
            shows[at, j] = gain[at, j] * (reads[at, j] - drift[at, j] * wide) / due
            noise[at, j] = gain[at, j] * wide / abs(due)
    return shows, noise, fallen


@compiled
def _learn(
    shows: Floats, noise: Floats, fallen: Bools, gain: Floats, estimate: Floats, notable: Floats,
    may_fall: Bools, lowest_gain: float, sureness: float,
) -> Bools:  # fmt: skip
    channels = len(may_fall)
    leapt, clear, moved = np.zeros(len(gain), np.bool_), np.empty(channels), np.empty(channels)
    for at in range(len(gain)):
        clearest, most = 0.0, 0.0
        for j in range(channels):
            doubt = estimate[at, 1, j]
            clear[j] = abs(estimate[at, 0, j] + 1 - gain[at, j]) / doubt if doubt > 0 else 0.0
            clearest = max(clearest, clear[j])
        for j in range(channels):
            old, doubt, before = estimate[at, 0, j] + 1, estimate[at, 1, j], gain[at, j]
            miss, variance, moved[j] = shows[at, j] - old, doubt**2 + noise[at, j] ** 2, 0
            if not abs(miss + variance) < np.inf:
                continue
            # A reading that contradicts the estimate starts anew, as one of the two is a spike.
            agrees = doubt > 0 and miss**2 < sureness**2 * variance
            weight = doubt**2 / variance if agrees else 1.0
            new = old + weight * miss
            capped = min(new, 1.0)
            estimate[at, 0, j], estimate[at, 1, j] = new - 1, noise[at, j] * np.sqrt(weight)
            # The readings so far propose a gain, and this one must bear it out: no spike does both.
            borne = agrees and abs(miss) < abs(shows[at, j] - before)
            if not (borne and may_fall[j] and new >= lowest_gain and capped != before):
                continue
            # One channel's change shows a little in what is expected of the others.
            own = fallen[at, j] or clear[j] == clearest
            leaps = own and clear[j] > sureness and abs(new - before) > notable[j] * noise[at, j]
            if leaps or (before < 1 and clear[j] > 1):
                gain[at, j], moved[j] = capped, abs(capped - before)
                leapt[at], most = leapt[at] or leaps, max(most, moved[j])
        # For the same reason, a new gain puts what the other channels have shown in doubt.
        for j in range(channels if most else 0):
            if estimate[at, 1, j] > 0:
                estimate[at, 1, j] = np.hypot(estimate[at, 1, j], most - moved[j])
    return leapt
