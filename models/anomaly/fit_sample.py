"""A bounded sample of a history's healthy readings, in the units that the detector works in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.channels import deadband, measures, swings
from models.core.history import History
from models.core.roles import totals, unrelated

_MOST_READINGS = 120_000
_MOST_NUMBERS = 1_200_000
_STRETCH = 2048  # readings that are kept together when a long history is thinned
# Shares of a channel's size, on one asset: the least spread, and the least change that counts.
# Many assets that agree more closely show that less is credible.
_FINEST, _CREDIBLE = 0.002, 0.02
FOLDS = 4
_FEWEST_ASSETS = 8  # to hold out whole assets, and not a part of each one's time


@dataclass(frozen=True)
class Sample:
    """Runs of steps. Channels are (values - centre) / scale, as are `size` and `resolution`."""

    z: Floats  # (readings, channels)
    rows: Ints  # (readings,) of the history
    bounds: Ints  # (runs + 1,)
    asset: Ints  # (runs,), never falling
    centre: Floats  # (channels,), as are the rest
    scale: Floats
    size: Floats  # the usual distance from zero
    resolution: Floats
    measures: Bools
    totals: Sequence[str] = ()  # the channels that are left empty, since they only count up
    unrelated: Sequence[str] = ()  # or since they say nothing of health

    @cached_property
    def run(self) -> Ints:
        """Return (readings,) runs."""
        return np.repeat(np.arange(len(self.asset)), np.diff(self.bounds))

    @cached_property
    def owner(self) -> Ints:
        """Return (readings,) assets."""
        return self.asset[self.run]

    @cached_property
    def assets(self) -> int:
        return len(np.unique(self.asset))

    @cached_property
    def floor(self) -> Floats:
        """Return (channels,) least spreads."""
        rounding = self.resolution / np.sqrt(12)
        return np.hypot(rounding, _FINEST * self.size / np.sqrt(self.assets)) + 1e-4

    @cached_property
    def credible(self) -> Floats:
        """Return (channels,) the least changes that can mean something."""
        return np.maximum(self.resolution, _CREDIBLE * self.size / np.sqrt(self.assets))

    @cached_property
    def fold(self) -> Ints:
        """Return (readings,) the turn at which each is held out.

        Never single readings: neighbours share their drift, and would flatter the model.
        """
        _, asset, count = np.unique(self.owner, return_inverse=True, return_counts=True)
        if self.assets >= _FEWEST_ASSETS:
            return asset * FOLDS // self.assets
        place = np.arange(len(asset)) - (np.cumsum(count) - count)[asset]
        return place * FOLDS // count[asset]

    def centred(self, values: Floats) -> Floats:
        """Return (readings, ...) values less their asset's offset; a lone asset has none."""
        _, starts, count = np.unique(self.owner, return_index=True, return_counts=True)
        return values - np.repeat(means(values, starts), count, axis=0) * (self.assets > 1)


def means(values: Floats, starts: Ints) -> Floats:
    """Return the means of the known values from each start to the next; NaN without any."""
    count = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    return np.add.reduceat(np.nan_to_num(values), starts, dtype=float) / np.where(
        count, count, np.nan
    )


def mean(values: Floats) -> Floats:
    """Return the mean of the known values along the first axis; 0 without any."""
    return np.nan_to_num(means(values, np.zeros(1, np.int64))[0])


def draw_sample(history: History, healthy: Bools) -> Sample:
    """Return stretches of a `by_asset` history's `healthy` readings, from end to end."""
    bounds = history.run_bounds()
    rows = np.flatnonzero(healthy & ~np.isnan(history.values).all(axis=1))
    run = bounds.searchsorted(rows, "right") - 1
    share = min(_MOST_READINGS, _MOST_NUMBERS // len(history.channels)) / len(rows)
    if share < 1:
        piece = (rows - bounds[run]) // _STRETCH
        stretch = np.cumsum((np.diff(run, prepend=0) != 0) | (np.diff(piece, prepend=0) != 0))
        kept = np.ceil((stretch + 1) * share) > np.ceil(stretch * share)
        rows, run = rows[kept], run[kept]
    values = np.column_stack([_without_spikes(column) for column in history.values[rows].T])
    counting = totals(history.channels, values, run, history.failure)
    aside = unrelated(history.channels, values) & ~counting
    values[:, counting | aside] = np.nan
    centre, scale, size, resolution = np.array([_describe(one) for one in values.T], np.float32).T
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    return Sample(
        (values - centre) / scale, rows, np.append(starts, len(rows)), history.asset[rows[starts]],
        centre.copy(), scale.copy(), size / scale, resolution / scale,
        np.array([measures(column) or swings(column) for column in values.T]),
        *([history.channels[j] for j in np.flatnonzero(some)] for some in (counting, aside)),
    )  # fmt: skip


def _without_spikes(column: Floats) -> Floats:
    """Return values with NaN for each that is alone, and far outside the range of the rest."""
    if not measures(column):
        return column
    low, high = np.nanquantile(column, [0.01, 0.99])
    far = np.abs(column - (low + high) / 2) > 1.5 * (high - low)
    return np.where(far & ~np.roll(far, 1) & ~np.roll(far, -1), np.nan, column)


def _describe(column: Floats) -> tuple[float, float, float, float]:
    """Return a channel's centre, scale, size and resolution."""
    values = column[~np.isnan(column)].astype(float)
    if not len(values):
        return np.nan, 1.0, 0.0, 1.0  # never seen healthy, so never judged
    size, levels = float(np.median(np.abs(values))), np.unique(values)
    step = float(np.median(np.diff(levels))) if len(levels) > 1 else 0.01 * size or 1.0
    step = max(step, 2 * deadband(values))  # the truth may lie that far to either side
    # Of a flag, half a step: or a flip for good would stay at the edge of its threshold.
    return values.mean(), values.std() or step, size, step if len(levels) > 2 else step / 2
