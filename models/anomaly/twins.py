"""Channels that measure much the same, such as amps and kW, and so vouch for each other.

Where the first of some twins is far from what the remaining channels say, each is judged without
its like. It must be far, since whatever moves twins together, such as the mains voltage or the
heat of a room, is seldom measured and wanders further than a history shows.

Bad at: twins that move together by less than `share`, which still vouch for each other.
"""

from dataclasses import dataclass

import numpy as np

from models.anomaly.mixture import Mixture
from models.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Twins:
    """Channels are in standard deviations of the whole history."""

    first: Ints  # (channels,) the first of each one's twins; itself, if it has none
    zero: Floats  # (channels,) where each reads 0
    least: Floats  # (channels,) the least move of a first twin that counts; infinite for the rest
    share: float = 0.15  # of what it should read: nor does a smaller move count

    def part(
        self, mixture: Mixture, z: Floats, likeliest: Ints, error: Floats, spread: Floats
    ) -> None:
        """Replace the (readings, channels) errors and spreads of twins that have moved far.

        `likeliest` is the (readings,) state of each reading.
        """
        firsts = np.flatnonzero(np.isfinite(self.least))
        # Few readings need the second look: those at which a twin has left its state's centre.
        centre = mixture.mean[:, firsts]
        near = self._band(centre, firsts)
        near[mixture.seen :] = 0
        away = np.abs(z[:, firsts] - centre.take(likeliest, axis=0)) > near.take(likeliest, axis=0)
        for place in np.flatnonzero(away.any(axis=0)):
            j, rows = int(firsts[place]), np.flatnonzero(away[:, place])
            miss, wide = alone(mixture, self.first, j, z[rows])
            band = np.maximum(self._band(z[rows, j] - miss, j), mixture.outlier * wide)
            if len(rows := rows[np.abs(miss) > band]):
                for k in np.flatnonzero(self.first == j).tolist():
                    error[rows, k], spread[rows, k] = alone(mixture, self.first, k, z[rows])

    def _band(self, expected: Floats, channels: Ints | int) -> Floats:
        return np.maximum(self.share * np.abs(expected - self.zero[channels]), self.least[channels])


def alone(mixture: Mixture, first: Ints, j: int, z: Floats) -> tuple[Floats, Floats]:
    """Return channel j's (readings,) errors and spreads, where its twins have no say."""
    others = (first == first[j]) & (np.arange(len(first)) != j)
    error, spread = mixture.errors(np.where(others, np.float32(np.nan), z))
    return error[:, j], spread[:, j]
