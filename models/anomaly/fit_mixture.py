"""Fitting operating states by expectation maximisation, from k-means++."""

from dataclasses import replace

import numpy as np

from models.anomaly.mixture import Mixture
from models.core.arrays import Floats, Ints

_MOST_READINGS = 8000
_ROUNDS = 8
_STARTS = 3
_RIDGE = 0.15  # of a state's own deviation: no channel is told more exactly than this by the others
_BRIDGE = 0.002  # the weight of a state that covers the loads between two others
_BEND = 0.07  # how far a channel may leave the line between them, as a share of its way
_NEIGHBOURS = 64
_FEW = 4  # readings, which say little of an asset's offset


def fit_mixture(
    z: Floats, asset: Ints, floor: Floats, states: int, random: np.random.Generator
) -> Mixture:
    """Return states for (readings, channels) values. No spread is below the (channels,) `floor`."""
    z, asset = _complete(z, asset, floor, random)
    share = np.ones((len(z), 1))
    if states == 1:
        return _mixture(*_moments(_aligned(z, asset, share, floor), share, floor))
    share = min((_k_means(z, states, random) for _ in range(_STARTS)), key=lambda k: k[0])[1]
    for _ in range(_ROUNDS):
        share = _shares(z, *_moments(z, share, floor))
    found = _moments(_aligned(z, asset, share, floor), share, floor)
    both = map(np.concatenate, zip(found, _bridges(*found[1:]), strict=True))
    return replace(_mixture(*both), seen=len(found[0]))


def fit_neighbours(
    z: Floats, asset: Ints, floor: Floats, width: float, random: np.random.Generator
) -> Mixture:
    """Return a state around each of some readings, `width` times as wide as the whole history."""
    z, _ = _complete(z, asset, floor, random)
    whole = _moments(z, np.ones((len(z), 1)), floor / width)[2]
    # Drawn towards the mean, so that the states together are no wider than the history.
    middle = z.mean(axis=0)
    chosen = middle + (random.permutation(z)[:_NEIGHBOURS] - middle) * np.sqrt(1 - width**2)
    return _mixture(np.ones(len(chosen)), chosen, np.repeat(width**2 * whole, len(chosen), axis=0))


def _bridges(mean: Floats, covariance: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a long, thin state between any two states to both of which no third is nearer."""
    apart = np.square(mean[:, None] - mean).sum(axis=2)
    direct = (np.maximum(apart[:, None], apart) >= apart[..., None]).all(axis=2)
    one, other = np.nonzero(np.triu(direct, 1))
    way = mean[other] - mean[one]
    along = way[:, None] * way[..., None] * (1 / 4 + _BEND**2 * np.eye(mean.shape[1]))
    shape = (covariance[one] + covariance[other]) / 2 + along
    return np.full(len(way), _BRIDGE), mean[one] + way / 2, shape


def _mixture(weight: Floats, mean: Floats, covariance: Floats) -> Mixture:
    log_weight = np.log(weight) - np.linalg.slogdet(covariance)[1] / 2
    doubt = np.ones(mean.shape[1])
    return Mixture(
        log_weight, np.ascontiguousarray(mean), np.linalg.inv(covariance), doubt, len(mean)
    )


def _aligned(z: Floats, asset: Ints, share: Floats, floor: Floats) -> Floats:
    """Return readings less each asset's offset from its states.

    Otherwise the way in which assets differ, which is often the way that they wear, would pass for
    a relation between the channels, and explain wear away.
    """
    share = share[:, share.sum(axis=0) >= 1]
    _, mean, covariance = _moments(z, share, floor)
    deviation = share @ np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)) + 1e-12
    _, starts, count = np.unique(asset, return_index=True, return_counts=True)
    offset = np.add.reduceat((z - share @ mean) / deviation, starts) / (count[:, None] + _FEW)
    return z - np.repeat(offset, count, axis=0) * deviation


def _complete(
    z: Floats, asset: Ints, floor: Floats, random: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return a sample of the readings, with each gap drawn from what the other channels say."""
    chosen = np.sort(random.permutation(len(z))[:_MOST_READINGS])
    z, asset = z[chosen].astype(float), asset[chosen]
    z[:, np.isnan(z).all(axis=0)] = 0
    missing = np.isnan(z)
    whole = ~missing.any(axis=1)
    if whole.mean() > 0.9:
        return z[whole], asset[whole]
    filled = np.where(missing, random.standard_normal(z.shape), z)
    for _ in range(2 * _ROUNDS):  # Gibbs sampling
        _, (mean,), (covariance,) = _moments(filled, np.ones((len(z), 1)), floor)
        precision = np.linalg.inv(covariance)
        for j in np.flatnonzero(missing.any(axis=0)):
            rows, own = missing[:, j], precision[j, j]
            noise = random.standard_normal(rows.sum()) * np.sqrt(own)
            filled[rows, j] -= ((filled[rows] - mean) @ precision[j] + noise) / own
    return filled, asset


def _moments(z: Floats, share: Floats, floor: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weights, means and covariances of (readings, states) shares."""
    share = share[:, share.sum(axis=0) >= 1]
    count, channels = share.sum(axis=0), z.shape[1]
    mean = share.T @ z / count[:, None]
    scatter = np.stack(
        [((z - m) * s[:, None]).T @ (z - m) for m, s in zip(mean, share.T, strict=True)]
    )
    # A state with few readings borrows the shape of the others.
    pooled = scatter.sum(axis=0) / count.sum()
    covariance = (scatter + channels * pooled) / (count + channels)[:, None, None]
    diagonal = np.arange(channels)
    covariance[:, diagonal, diagonal] *= 1 + _RIDGE**2
    covariance[:, diagonal, diagonal] += floor**2
    return count / count.sum(), mean, covariance


def _shares(z: Floats, weight: Floats, mean: Floats, covariance: Floats) -> Floats:
    mixture = _mixture(weight, mean, covariance)
    distance = [
        (((z - m) @ p) * (z - m)).sum(axis=1) for m, p in zip(mean, mixture.precision, strict=True)
    ]
    fit = mixture.log_weight - np.column_stack(distance) / 2
    share = np.exp(np.maximum(fit - fit.max(axis=1, keepdims=True), -100))
    return share / share.sum(axis=1, keepdims=True)


def _k_means(z: Floats, states: int, random: np.random.Generator) -> tuple[float, Floats]:
    """Return the sum of squares that is left, and (readings, states) shares of 0 or 1."""
    centres = [z[random.integers(len(z))]]
    nearest = np.full(len(z), np.inf)
    for _ in range(states - 1):
        nearest = np.minimum(nearest, np.square(z - centres[-1]).sum(axis=1) + 1e-12)
        centres.append(z[random.choice(len(z), p=nearest / nearest.sum())])
    mean = np.array(centres)
    for _ in range(_ROUNDS):
        distance = np.square(mean).sum(axis=1) - 2 * z @ mean.T
        share = np.eye(states)[distance.argmin(axis=1)]
        mean = share.T @ z / np.maximum(share.sum(axis=0), 1)[:, None]
    return float(distance.min(axis=1).sum()), share
