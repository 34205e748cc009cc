"""What each channel should read given the others, by a mixture of Gaussians.

Each component is an operating state, with its own straight-line relations between the channels.
A channel has no say in which state it is judged by, and a channel that is far off has no say in
what the others should read. With one component this is the plain linear model. With one for each
of some healthy readings it is auto-associative kernel regression, a weighted nearest neighbours.

Bad at: a fault that moves the channels just as load does, and channels that lag behind the load.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.compiled import compiled

_FAMILIAR = 3.0  # squared deviations a channel, within which no bridge is asked
_NEGLIGIBLE = 7.0  # log-odds against a state, from which it is not worth weighing


@dataclass(frozen=True)
class Mixture:
    """Operating states, over channels in standard deviations of the whole history."""

    log_weight: Floats  # (states,) float64, as are the next two; includes the density's scale
    mean: Floats  # (states, channels)
    precision: Floats  # (states, channels, channels), the inverse covariances
    doubt: Floats  # (channels,) up to 1: how readily each is taken for the one that is far off
    seen: int  # states that training saw; the rest are bridges between those
    tails: float = 5.0  # degrees of freedom of the Student densities that weigh the states
    outlier: float = 5.0  # spreads from expected, at which a channel loses its say
    most_outliers: int = 3

    def errors(self, z: Floats, likeliest: Ints | None = None) -> tuple[Floats, Floats]:
        """Return (readings, channels) actual less expected, and the spread to expect of that.

        `likeliest`, if given, gets the (readings,) states.
        """
        error, spread = np.full((2, *z.shape), np.nan, np.float32)
        _errors(
            z, self.log_weight, self.mean, self.precision, *self._diagonals, self.doubt, self.seen,
            self.tails, self.outlier, self.most_outliers, error, spread,
            np.empty(len(z), np.int64) if likeliest is None else likeliest,
        )  # fmt: skip
        return error, spread

    def complete(self, z: Floats) -> Floats:
        """Return (readings, channels) values with about what is expected for each missing one."""
        rows = np.flatnonzero(np.isnan(z).any(axis=1))
        if not len(rows):
            return z
        z, missing = z.copy(), np.isnan(z[rows])
        z[rows] = np.nan_to_num(z[rows])
        for _ in range(2):  # once is exact for one gap
            z[rows] -= missing * self.errors(z[rows])[0]
        return z

    def nearest(self, z: Floats) -> tuple[Floats, Floats]:
        """Return (readings, channels): the closest state's centre, and the deviations from it."""
        squares = (z[:, None] - self.mean[: self.seen]) ** 2 * self._diagonals[1][: self.seen]
        state = np.nansum(squares, axis=2).argmin(axis=1)
        return self.mean[state], np.sqrt(squares[np.arange(len(z)), state])

    @cached_property
    def states(self) -> tuple[Floats, Floats]:
        """Return the (states, channels) centres and deviations of the states that training saw."""
        return self.mean[: self.seen], self._diagonals[1][: self.seen] ** -0.5

    @cached_property
    def within(self) -> Floats:
        """Return the (channels, channels) covariance within the states, which no load blurs."""
        covariance = np.linalg.inv(self.precision[: self.seen])
        weight = np.exp(self.log_weight[: self.seen] + np.linalg.slogdet(covariance)[1] / 2)
        return np.average(covariance, axis=0, weights=weight)

    @cached_property
    def _diagonals(self) -> tuple[Floats, Floats]:
        """Return (states, channels): the precisions' diagonals, and the inverse variances."""
        variance = np.diagonal(np.linalg.inv(self.precision), axis1=1, axis2=2)
        return np.diagonal(self.precision, axis1=1, axis2=2).copy(), 1 / variance


@compiled
def _errors(
    z: Floats, log_weight: Floats, mean: Floats, precision: Floats, diagonal: Floats,
    narrowness: Floats, doubt: Floats, seen: int, tails: float, outlier: float,
    most_outliers: int, error: Floats, spread: Floats, likeliest: Ints,
) -> None:  # fmt: skip
    states, channels = mean.shape
    # Of each state: precision @ (z - mean), precision's diagonal, the squared distance, the weight.
    pull, own = np.empty((states, channels)), np.empty((states, channels))
    distance, weight = np.empty(states), np.empty(states)
    removed, scratch = np.empty((states, channels, channels)), np.empty((4, max(states, channels)))
    heard, away, hope = np.empty(channels, np.bool_), np.empty(channels), np.empty(states)
    known = mean[:seen]
    for at in range(len(z)):
        whole, likeliest[at] = True, 0
        for j in range(channels):
            heard[j] = not np.isnan(z[at, j])
            whole &= heard[j]
        if whole:
            # Mostly one state is the only likely one and no channel is far off, which is quick.
            power = (tails + channels - 1) / 2
            best = _hopes(z, at, log_weight, known, narrowness, tails, power, hope)
            distance[best] = _pull(z, at, best, mean, precision, away, pull)
            bar = log_weight[best] - power * np.log1p(distance[best] / tails) - _NEGLIGIBLE
            plain = seen == states or distance[best] < _FAMILIAR * channels + outlier**2
            for state in range(seen):
                plain &= state == best or hope[state] < bar
            for j in range(channels):
                miss, deviation = pull[best, j] / diagonal[best, j], 1 / np.sqrt(diagonal[best, j])
                error[at, j], spread[at, j] = miss, deviation
                plain &= abs(miss) <= outlier * deviation
            if plain:
                likeliest[at] = best
                continue
        for state in range(states):
            distance[state] = _pull(z, at, state, mean, precision, away, pull)
            weight[state] = log_weight[state]
            for j in range(channels):
                own[state, j] = diagonal[state, j]
        silent = 0
        for j in range(channels):
            if not heard[j]:
                _silence(j, silent, precision, removed, pull, own, distance, weight)
                silent += 1
        most = min(silent + most_outliers, channels - 2)
        while silent < channels:
            power = (tails + channels - silent - 1) / 2
            likeliest[at] = _blend(
                heard, pull, own, distance, weight, tails, power, scratch, error[at], spread[at]
            )
            worst, furthest = -1, outlier
            for j in range(channels):
                far = doubt[j] * abs(error[at, j]) / spread[at, j]
                if heard[j] and far > furthest:
                    worst, furthest = j, far
            if worst < 0 or silent >= most:
                break
            _silence(worst, silent, precision, removed, pull, own, distance, weight)
            heard[worst] = False
            silent += 1


@compiled
def _hopes(
    z: Floats, at: int, log_weight: Floats, mean: Floats, narrowness: Floats, tails: float,
    power: float, hope: Floats,
) -> int:  # fmt: skip
    """Bound each state's weight from above, and return the most hopeful state.

    Whichever channel is left out, a reading is at least as far as its second furthest channel.
    """
    best = 0
    for state in range(len(mean) if len(mean) > 1 else 0):
        first = second = 0.0
        for j in range(mean.shape[1]):
            far = (z[at, j] - mean[state, j]) ** 2 * narrowness[state, j]
            first, second = max(first, far), max(second, min(first, far))
        hope[state] = log_weight[state] - power * np.log(1 + second / tails)
        best = state if hope[state] > hope[best] else best
    return best


@compiled
def _pull(
    z: Floats, at: int, state: int, mean: Floats, precision: Floats, away: Floats, pull: Floats
) -> float:
    """Write a state's pull on a reading, and return the squared distance. A gap is at the mean."""
    channels, distance = len(away), 0.0
    for j in range(channels):
        away[j] = 0.0 if np.isnan(z[at, j]) else z[at, j] - mean[state, j]
    for i in range(channels):
        total = 0.0
        for j in range(channels):
            total += precision[state, i, j] * away[j]
        pull[state, i] = total
        distance += total * away[i]
    return distance


@compiled
def _silence(
    j: int, before: int, precision: Floats, removed: Floats, pull: Floats, own: Floats,
    distance: Floats, weight: Floats,
) -> None:  # fmt: skip
    """Integrate channel j out of every state: one step of a Cholesky factorisation."""
    for state in range(len(precision)):
        column, root = removed[state, before], np.sqrt(max(own[state, j], 1e-12))
        for i in range(len(column)):
            column[i] = precision[state, j, i] / root
        for earlier in range(before):
            share = removed[state, earlier, j] / root
            for i in range(len(column)):
                column[i] -= share * removed[state, earlier, i]
        along = pull[state, j] / root
        for i in range(len(column)):
            pull[state, i] -= along * column[i]
            own[state, i] -= column[i] ** 2
        distance[state] -= along**2
        weight[state] -= np.log(root)


@compiled
def _blend(
    heard: Bools, pull: Floats, own: Floats, distance: Floats, weight: Floats, tails: float,
    power: float, scratch: Floats, error: Floats, spread: Floats,
) -> int:  # fmt: skip
    """Write each heard channel's error and spread, over the states that the others make likely.

    Return the likeliest state.
    """
    states, channels = pull.shape
    hope, mass, first, second = scratch[0], scratch[1], scratch[2], scratch[3]
    # A state's weight without one channel lies between that with all, and that without its worst.
    best, bar, rivals = 0, -np.inf, 0
    for state in range(states if states > 1 else 0):
        excuse = 0.0
        for j in range(channels):
            if heard[j]:
                excuse = max(excuse, pull[state, j] ** 2 / own[state, j])
        hope[state] = weight[state] - power * np.log1p(max(distance[state] - excuse, 0) / tails)
        sure = weight[state] - power * np.log1p(max(distance[state], 0) / tails)
        if sure > bar:
            best, bar = state, sure
    for state in range(states if states > 1 else 0):
        rivals += hope[state] > bar - _NEGLIGIBLE
    if rivals < 2:
        for j in range(channels):
            if heard[j]:
                error[j], spread[j] = pull[best, j] / own[best, j], 1 / np.sqrt(own[best, j])
        return best
    mass[:], first[:], second[:] = 1e-300, 0.0, 0.0
    for state in range(states):
        if hope[state] > bar - _NEGLIGIBLE:
            for j in range(channels):
                if heard[j]:
                    miss, variance = pull[state, j] / own[state, j], 1 / own[state, j]
                    rest = max(distance[state] - miss * pull[state, j], 0)
                    odds = weight[state] - power * np.log(1 + rest / tails) - bar
                    share = np.exp(min(odds, 600.0)) * np.sqrt(variance)
                    mass[j] += share
                    first[j] += share * miss
                    second[j] += share * (variance + miss**2)
    for j in range(channels):
        if heard[j]:
            miss = first[j] / mass[j]
            error[j], spread[j] = miss, np.sqrt(max(second[j] / mass[j] - miss**2, 1e-12))
    return best
