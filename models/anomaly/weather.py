"""Weather beyond all that training saw, taken out of the channels that follow it.

The weather explains other channels, but a warm summer is no fault of the machine. So a channel
that is named for it opens no wear case of its own.

Bad at: weather under a name that doesn't say so, which is judged like any other channel.
"""

from dataclasses import dataclass, replace

import numpy as np

from models.anomaly.mixture import Mixture
from models.core.arrays import Floats, Ints
from models.core.product import product
from models.core.roles import WEATHER

# Where the weather and one follower disagree, either could be wrong, and only one could be failing.
_DOUBT = 0.8
_FOLLOWS = 0.3  # the correlation from which a channel is taken to follow


@dataclass(frozen=True)
class Weather:
    """Channels are in standard deviations of the whole history."""

    channels: Ints  # (kinds,)
    known: Floats  # (2, kinds), the range that training saw
    slope: Floats  # (kinds, channels), by which each channel follows
    slope_error: float = 0.2  # as a share of it

    def effect(self, z: Floats) -> Floats:
        """Return what unknown weather adds to (readings, channels), beyond the nearest known."""
        weather = z[:, self.channels]
        return product(np.nan_to_num(weather - weather.clip(*self.known)), self.slope)


def trusting(mixture: Mixture, weather: Weather) -> Mixture:
    """Return a mixture that is slower to blame the weather's channels than any other."""
    doubt = mixture.doubt.copy()
    doubt[weather.channels] = _DOUBT
    return replace(mixture, doubt=doubt)


def fit_weather(channels: list[str], z: Floats, mixture: Mixture) -> Weather | None:
    """Return how a history's (readings, channels) follow its weather, if it has any."""
    named = np.flatnonzero([bool(WEATHER.search(channel)) for channel in channels])
    if not 0 < len(named) < len(channels):
        return None
    shared, variance = mixture.within[named], np.diag(mixture.within)
    slope = np.linalg.solve(shared[:, named], shared).astype(np.float32)
    slope *= shared**2 > _FOLLOWS**2 * np.outer(variance[named], variance)
    return Weather(
        named, np.array([np.fmin.reduce(z[:, named]), np.fmax.reduce(z[:, named])]), slope
    )
