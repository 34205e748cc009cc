"""Operating regimes: what is normal for each channel at each load.

Bad at: a load that varies continuously, which is one wide regime here, and a new operating point
that lies on no line through two known ones, which reads as a large deviation.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Self

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.compiled import compiled

_LARGEST_Z = 1e6  # so that a wild reading can be squared and summed in float32
_CHUNK = 512  # readings whose intermediate arrays stay in cache
# An unseen load must explain this share of a reading's distance from the nearest regime.
_EXPLAINED = 0.9
# How far a channel may bend away from the line through two regimes, as a share of their distance.
_BEND = 0.3


@dataclass(frozen=True)
class Regimes:
    """Each regime's healthy mean and standard deviation. It keeps no state."""

    mean: Floats  # (regimes, channels)
    deviation: Floats  # (regimes, channels), above 0

    @property
    def count(self) -> int:
        return len(self.mean)

    def standardise(self, values: Floats) -> Floats:
        """Return (readings, channels) standard deviations from normal."""
        regime, far = self._placed(values)
        z = _standardise(
            np.ascontiguousarray(values, np.float32), regime, self.mean, self.deviation
        )
        for start in range(0, len(far), _CHUNK):
            some = far[start : start + _CHUNK]
            with np.errstate(over="ignore"):
                mean, deviation = self._normal_far_off(values[some])
                z[some] = ((values[some] - mean) / deviation).clip(-_LARGEST_Z, _LARGEST_Z)
        return z

    def expected(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the (readings, channels) mean and deviation that `standardise` measures from."""
        regime, far = self._placed(values)
        mean, deviation = self.mean.take(regime, axis=0), self.deviation.take(regime, axis=0)
        if len(far):
            mean[far], deviation[far] = self._normal_far_off(values[far])
        return mean, deviation

    def nearest(self, values: Floats) -> tuple[Ints, Floats]:
        """Return each reading's regime, and its squared distance in the channels that tell it."""
        return _nearest(np.ascontiguousarray(values, np.float32), *self._map)

    def save(self, folder: Path) -> None:
        np.savez(folder / "normal.npz", mean=self.mean, deviation=self.deviation)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "normal.npz") as normal:
            return cls(normal["mean"], normal["deviation"])

    @cached_property
    def _map(self) -> tuple[Floats, Floats, Floats]:
        """Return the origin, weights and centres of the space in which regimes are told apart."""
        origin, span = self.mean.mean(axis=0), np.ptp(self.mean, axis=0)
        noise = np.sqrt(np.square(self.deviation, dtype=float).mean(axis=0))
        # Bounded, so that one noiseless setting doesn't outvote all other channels together.
        weight = np.where(span > noise, 1 / np.maximum(noise, span / 50), 0).astype(np.float32)
        return origin, weight, (self.mean - origin) * weight

    @cached_property
    def _reach(self) -> float:
        """Return the squared distance within which a reading plainly belongs to a regime."""
        return 25 + 2 * int(np.count_nonzero(self._map[1]))

    def _placed(self, values: Floats) -> tuple[Ints, Ints]:
        """Return the nearest regimes, and which readings lie too far off to trust theirs."""
        if self.count == 1:
            return np.zeros(len(values), np.int64), np.zeros(0, np.int64)
        regime, distance = self.nearest(values)
        return regime, np.flatnonzero(distance > self._reach)

    def _normal_far_off(self, values: Floats) -> tuple[Floats, Floats]:
        """Return what is normal for readings with a faulty channel, or at an unseen load."""
        origin, weight, centres = self._map
        present = np.isfinite(values)
        place = (np.where(present, values, origin).astype(float) - origin) * weight
        place = place.clip(-_LARGEST_Z, _LARGEST_Z).astype(np.float32)
        known = present.astype(np.float32)
        # On a logarithmic scale the majority of channels decides, however wrong one of them is.
        misfit = _misfit(place - centres[:, None], known).T
        regime, rows = misfit.argmin(axis=1), np.arange(len(values))
        offset = (place - centres[regime]) * known
        lines = centres - centres[regime, None]  # (readings, regimes, channels)
        along = np.einsum("nkc,nc->nk", lines, offset)
        length = np.einsum("nkc,nkc,nc->nk", lines, lines, known) + 1e-6
        share = (along / length).clip(-2, 1)
        explained = share * (2 * along - share * length)
        other = explained.argmax(axis=1)
        share = share[rows, other, None]
        new_load = (explained[rows, other] > _EXPLAINED * np.square(offset).sum(axis=1)) & (
            _misfit(offset - share * lines[rows, other], known) < misfit[rows, regime] - 2
        )
        share *= new_load[:, None]
        line = self.mean[other] - self.mean[regime]
        bend, unsure = (table[regime, other] for table in self._bends)
        arch = share * (1 - share)
        mean = self.mean[regime] + share * line + arch * bend
        return mean, np.hypot(self.deviation[regime], arch * unsure)

    @cached_property
    def _bends(self) -> tuple[Floats, Floats]:
        """Return (regimes, regimes, channels): how the way between two bends, and how unsurely.

        Pressure and power follow load along a curve, which a third load on the same way shows.
        """
        _, weight, centres = self._map
        bend = np.zeros((self.count, *self.mean.shape), np.float32)
        unsure = _BEND * (self.mean - self.mean[:, None])
        for start, end in permutations(range(self.count), 2):
            way = centres[end] - centres[start]
            share = ((centres - centres[start]) @ way / (way @ way + 1e-6))[:, None]
            arch = share * (1 - share)
            aside = self.mean - self.mean[start] - share * (self.mean[end] - self.mean[start])
            bends = aside / np.where(np.abs(arch) > 0.1, arch, np.nan)
            size = np.nan_to_num(np.square(bends * weight).sum(axis=1), nan=np.inf)
            if size.min() < _BEND**2 * (way @ way):
                bend[start, end] = bends[size.argmin()]
                unsure[start, end] = _BEND * bend[start, end]
        return bend, unsure


@compiled
def _nearest(
    values: Floats, origin: Floats, weight: Floats, centres: Floats
) -> tuple[Ints, Floats]:
    regime, least = np.zeros(len(values), np.int64), np.full(len(values), np.inf, np.float32)
    place, known = np.empty(len(origin), np.float32), np.empty(len(origin), np.float32)
    for at in range(len(values)):
        for j in range(len(origin)):
            own = (values[at, j] - origin[j]) * weight[j]
            known[j] = not np.isnan(own)
            place[j] = 0 if np.isnan(own) else min(max(own, -_LARGEST_Z), _LARGEST_Z)
        for other in range(len(centres)):
            distance = np.float32(0)
            for j in range(len(origin)):
                distance += known[j] * (place[j] - centres[other, j]) ** 2
            if distance <= least[at]:
                regime[at], least[at] = other, distance
    return regime, least


@compiled
def _standardise(values: Floats, regime: Ints, mean: Floats, deviation: Floats) -> Floats:
    z, largest = np.empty(values.shape, np.float32), np.float32(_LARGEST_Z)
    for at, own in enumerate(regime):
        for j in range(values.shape[1]):
            one = (values[at, j] - mean[own, j]) / deviation[own, j]
            z[at, j] = largest if one > largest else -largest if one < -largest else one
    return z


def _misfit(offset: Floats, known: Floats) -> Floats:
    return np.einsum("...c,...c->...", np.log(1 + np.square(offset)), known)
