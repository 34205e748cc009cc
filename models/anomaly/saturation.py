"""Channels at an end stop, such as a valve that is fully open.

Where the other channels expect as much or more, the value is censored: it is no sign of trouble,
and no measure of the load. Where they expect less, it is judged as any other.

Bad at: a stop that training never reached, unless it is a percentage's.
"""

from dataclasses import dataclass

import numpy as np

from models.anomaly.mixture import Mixture
from models.core.arrays import Floats
from models.core.channels import end_stops
from models.core.roles import OPENING, named


@dataclass(frozen=True)
class Saturation:
    """The end stops of one kind of asset."""

    stops: Floats  # (2, channels), the lower and the upper in each channel's own unit, or NaN

    def censor(self, values: Floats, z: Floats, mixture: Mixture) -> None:
        """Blank the censored among (readings, channels) `z`, which are `values` standardised."""
        stopped = (values == self.stops[0]) | (values == self.stops[1])
        for j in np.flatnonzero(stopped.any(axis=0)):
            rows = np.flatnonzero(stopped[:, j])
            # Alone with the free channels, or two at their stops would vouch for each other.
            alone = np.where(stopped[rows], np.float32(np.nan), z[rows])
            alone[:, j] = z[rows, j]
            error, spread = (one[:, j] for one in mixture.errors(alone))
            beyond = np.where(values[rows, j] == self.stops[1, j], error, -error)
            z[rows[beyond < spread], j] = np.nan


def fit_saturation(channels: list[str], values: Floats) -> Saturation | None:
    """Return the stops of healthy (readings, channels), if there are any."""
    stops = np.array(list(map(end_stops, values.T, named(OPENING, channels))), np.float32).T
    return None if np.isnan(stops).all() else Saturation(stops)
