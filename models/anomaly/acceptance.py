"""What must be allowed for, when a person says that an asset's present behaviour is healthy.

It is an offset in the channels' own units, and so holds under any bundle. The detector then sees
the readings less that offset, as sharply as before. One channel that has moved may instead read a
share more or less. At one load that looks the same, so readings at other loads vote on it.

Bad at: a change that is neither, which takes one answer for each load.
"""

from typing import NamedTuple

import numpy as np

from models.anomaly.detector import RAISED, Detector
from models.anomaly.fit_sample import mean
from models.anomaly.mixture import Mixture
from models.anomaly.timescales import RESIDUAL, UNREST
from models.core.arrays import Bools, Floats, Ints
from models.core.step import State

_FAMILIAR = 3.0  # standard deviations from the centre of an operating state
_SPARSE = 5.0  # log of how much less dense than the densest a state may be
_LATEST = 5  # steps that surely show the present


class Allowance(NamedTuple):
    """Arrays are (channels,), in the channels' own units, and 0 where nothing has changed."""

    offset: Floats
    noise: Floats  # the spread to expect, where the unrest has changed
    own: Floats  # the residual at which the asset had settled, which the offset leaves in place
    step: int  # the last that showed it
    gain: Floats  # what the offset is as a factor, less 1, if it may be one
    votes: int  # for that gain, less those for the offset


def allowance(detector: Detector, state: State, row: int, window: Floats) -> Allowance:
    """Return what makes the present normal, from an asset's latest (steps, channels) values."""
    charts, mixture, gain = detector.timescales, detector.mixture, state["gain"][row]
    z = detector.standardise(window / gain)[0]
    error, spread = detector.errors(z)
    alarm = (np.abs(state["means"][row]) / charts.threshold)[charts.view == UNREST].max(axis=0)
    raised, unrest = state["peak"][row] >= RAISED, alarm >= RAISED
    known = state["home"][row, RESIDUAL] + state["drift"][row, RESIDUAL]
    away = error / np.minimum(spread, charts.widest) - known
    latest = np.nan_to_num(away[-_LATEST:])
    stepped = np.abs(mean(latest)) > _FAMILIAR * _noise(latest)  # which is unrest too, for a while
    present = _changed(np.nan_to_num(away[:, raised & (stepped | ~unrest)]))
    z, error = z[present], error[present]
    usual = mean(np.minimum(mixture.errors(_typical(mixture, z))[1], charts.widest))
    settled, offset, unit = known * usual, np.zeros(len(gain)), detector.scale * gain
    own = np.nan_to_num(settled) * unit
    share, lead = _as_gain(detector, window[present] / gain, error, settled, usual, raised)
    if lead > 0:  # what is left is the same at every load
        scaled = (z - mean(z)) * (share / (1 + share))
        z, error = z - scaled, error - scaled
    # The fewest channels that explain it, since one that is off shows a little in the others.
    for _ in range(mixture.most_outliers):
        left = (mean(detector.errors(z - offset)[0]) - settled) * raised
        worst = np.argmax(np.abs(left) / usual.clip(1e-9))
        offset[worst] += left[worst] * (abs(left[worst]) > usual[worst])
    distance = mixture.nearest(z - offset - settled)[1]
    steady = raised & ~unrest & np.isfinite(charts.threshold[0])
    if (mean(distance) > _FAMILIAR)[steady].any():  # a new duty: the nearest known one, moved
        offset = mean(z - _typical(mixture, z - offset)) - settled
        if detector.weather:
            offset -= offset[detector.weather.channels] @ detector.weather.slope
    noise = np.maximum(_noise(error) if len(z) > 1 else usual, 1e-6) * unrest
    alone = np.array_equal(offset != 0, share != 0)
    return Allowance(
        offset * unit, noise * unit, own, int(present[-1]), share * alone, lead * alone
    )


def votes(detector: Detector, values: Floats, level: Floats, gain: Floats, own: Floats) -> Ints:
    """Return (readings,) 1 where a gain fits, -1 where an offset does, and 0 if neither shows.

    The (readings, channels) values are less an offset, with which the (channels,) `gain`, as in an
    `Allowance`, agrees at a healthy `level`.
    """
    j, scale = np.abs(gain).argmax(), detector.scale
    error, spread = detector.errors(detector.standardise(values)[0])
    away, spread = error[:, j] * scale[j] - own[j], spread[:, j] * scale[j]
    # By what the other channels say of the load, so that wear casts no vote.
    apart = gain[j] * (values[:, j] - away - level[j])
    as_offset, as_gain = np.abs(away), np.abs(away - apart)
    tells = (np.abs(apart) > spread) & (np.minimum(as_offset, as_gain) < _FAMILIAR * spread)
    return np.where(as_gain < as_offset, 1, -1) * tells


def misfit(detector: Detector, values: Floats, own: Floats | float = 0) -> Floats:
    """Return (readings,) how unlike healthy ones some (readings, channels) values are.

    It counts channels more than it measures them, so that wear doesn't pass for another duty.
    `own` is as in an `Allowance`.
    """
    z, mixture = detector.standardise(values)[0], detector.mixture
    error, spread = detector.errors(z)
    settled = own / detector.scale
    residual = (error - settled) / np.minimum(spread, detector.timescales.widest)
    distance = mixture.nearest(z - settled)[1]
    return np.nansum(np.log1p(residual**2) + np.log1p(distance**2), axis=1)


def _as_gain(
    detector: Detector, values: Floats, error: Floats, settled: Floats, usual: Floats, raised: Bools
) -> tuple[Floats, int]:
    """Return the (channels,) gain of the channel that is furthest off, and its votes so far."""
    moved = np.nan_to_num(mean(error) - settled) * raised
    j, scale = np.argmax(np.abs(moved) / usual.clip(1e-9)), detector.scale
    offset, gain = moved * scale * (np.arange(len(moved)) == j), np.zeros(len(moved))
    reads, level = mean(values), mean(values) - offset
    if not min(reads[j], level[j]) > _FAMILIAR * usual[j] * scale[j]:
        return gain, 0
    gain[j] = offset[j] / level[j]
    lead = int(votes(detector, values - offset, level, gain, settled * scale).sum())
    # At one load, the only sign of a higher gain is noise that has grown with it.
    chance = 1 + 2 / np.sqrt(len(values))
    louder = len(values) > 1 and _noise(error)[j] > usual[j] * max(np.sqrt(1 + gain[j]), chance)
    return gain, lead or int(louder and gain[j] > 0)


def _noise(error: Floats) -> Floats:
    return np.sqrt(mean(np.diff(error, axis=0, prepend=np.nan) ** 2) / 2)


def _typical(mixture: Mixture, z: Floats) -> Floats:
    """Return (readings, channels) centres of the nearest states that are densely populated.

    A wide state that gathers odd readings is nearest by its own spread, yet no machine runs there.
    """
    density = mixture.log_weight[: mixture.seen]
    centres = mixture.mean[: mixture.seen][density >= density.max() - _SPARSE]
    return centres[np.nansum((z[:, None] - centres) ** 2, axis=2).argmin(axis=1)]


def _changed(away: Floats) -> Ints:
    """Return the steps that are like the latest odd ones, by their (steps, channels) residuals."""
    size = np.linalg.norm(away, axis=1)
    odd = size >= np.sort(size)[-3:][0] / 2
    latest = np.median(away[odd][-_LATEST:], axis=0)
    like = np.linalg.norm(away - latest, axis=1) <= size
    return np.flatnonzero(like if like.any() else odd)
