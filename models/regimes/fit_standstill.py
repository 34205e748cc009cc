"""Learning what a machine looks like when it is off, with or without examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.roles import DRIVE, TEMPERATURE, VIBRATION, WEATHER, named
from models.regimes.standstill import LONG_REST, REST_MARGIN, Standstill

_COLLAPSED = 0.15  # of the lowest level that a channel has while the machine runs
_FLOOR = 0.3  # the same, for what a vibration sensor picks up from the neighbours
_COOLED = 0.7  # of a channel's usual level
_SAGGED = 0.9  # of its lowest running level, which chance doesn't reach
_IDLE = 0.06  # of a channel's high level; finds off periods before running levels are known
_LONGEST_GRACE = 100  # steps
_MANY = 8  # stops of an asset, which are more than it has repairs


def fit_standstill(values: Floats, asset: Ints, flagged: Bools, channels: list[str]) -> Standstill:
    """Return the test for off, from (readings, channels) values in time order within each asset.

    `flagged` are the readings at which a `running` channel says off.
    """
    size = np.abs(values)
    off = flagged if flagged.any() else _off_periods(size, asset)
    if by_name := not off.any():
        off = _named_stops(size, asset, channels)
    # An asset that is never seen to run is a small machine, or a spare whose flag says so.
    off = off & np.isin(asset, asset[~off])
    running = ~off & ~flagged
    low, usual = quantiles(size[running], [0.02, 0.5])
    # Counters are left out: a new asset has all of them near zero, and an old one anywhere.
    measured = fluctuates(values[running], asset[running])
    low = np.nan_to_num(np.where(low > 0.1 * usual, low, 0))
    least, most = quantiles(size, [0.001, 0.999])
    indoors = measured & ~named(WEATHER, channels)
    ceiling = np.where(indoors, ceiling_over(most, most - least), np.inf)
    standstill = unseen_standstill(low * measured, ceiling, channels)
    if not off.any():
        return _with_signs(standstill, low * indoors, quantiles(values, [0.999])[0], channels)
    down, quorum, present = standstill.down, standstill.quorum, np.arange(len(low) + 1)
    at_rest = quantiles(size[off], [0.8])[0]
    limit = low * (_FLOOR if by_name else _COLLAPSED)
    collapses = at_rest < limit
    lone = bool(by_name and collapses.sum() == 1)
    if collapses.sum() >= 2 - lone:
        down[0], quorum[0] = limit * collapses, np.maximum(2 - lone, present)
        witness, patience = np.full(len(low), np.inf, np.float32), 0
        if lone:
            witness[:] = np.where(
                ~collapses & (at_rest < _COOLED * usual), (at_rest + usual) / 2, np.inf
            )
            if np.isinf(witness).all():  # only its length tells a stop from a dead sensor
                witness[collapses] = 0
            denied = off & (2 * (size >= witness).sum(axis=1) >= np.isfinite(witness).sum())
            patience = max(LONG_REST, REST_MARGIN * int(np.bincount(np.cumsum(~off), denied).max()))
        standstill = replace(standstill, witness=witness, patience=patience)
    down[1] = np.where(at_rest < 0.7 * low, (at_rest + low) / 2, 0)
    quorum[1] = (present + 1) // 2
    pairs = np.flatnonzero(off[1:] & off[:-1])
    moves = (np.abs(values[pairs + 1] - values[pairs]) > 0).sum(axis=0) > 0.8 * len(pairs) + 10
    running_down = off & ((size < down[1]).sum(axis=1) < quorum[1, np.count_nonzero(down[1])])
    lengths = _lengths(running_down)
    usual_length = np.quantile(lengths, 0.9) if len(lengths) > 2 else 0
    grace = int(np.clip(2 * usual_length, standstill.grace, _LONGEST_GRACE))
    return replace(standstill, moves=moves & ((down[0] == 0) | lone), grace=grace)


def unseen_standstill(low: Floats, ceiling: Floats, channels: Sequence[str] = ()) -> Standstill:
    """Return the test for a machine that was never seen off, from its lowest running magnitudes."""
    present = np.arange(len(low) + 1)
    # Temperatures and supply voltages stay up when a machine stops, so a minority must do.
    quorum = np.array([np.ceil(0.3 * present).clip(2, 6), np.minimum(present, 1)], np.int64)
    down = np.outer([_COLLAPSED, 0.5], low).astype(np.float32)
    standstill = Standstill(down, quorum, ceiling.astype(np.float32), np.zeros(len(low), bool))
    if not channels:
        return standstill
    for role in (DRIVE, VIBRATION):
        if (sure := named(role, channels) & (low > 0)).any():
            return replace(standstill, witness=np.where(sure, down[1], np.float32(np.inf)))
    others = np.where((low > 0) & ~named(WEATHER, channels), low, np.inf).astype(np.float32)
    return replace(standstill, witness=others, patience=LONG_REST)


def ceiling_over(most: Floats, span: Floats) -> Floats:
    """Return magnitudes that lie well above a history's greatest."""
    return most + np.maximum(span, most / 2)


def quantiles(values: Floats, levels: list[float]) -> Floats:
    """Return (levels, channels) quantiles of the known values; NaN for a channel with none."""
    if not len(values):
        return np.full((len(levels), values.shape[1]), np.nan)
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    at = np.rint(np.outer(levels, last)).astype(np.int64)
    return np.take_along_axis(np.sort(values, axis=0), at, axis=0).astype(float)


def fluctuates(values: Floats, run: Ints) -> Bools:
    """Return (channels,) whether each moves up and down as a measurement does, unlike a counter."""
    change = np.diff(values, axis=0)[run[1:] == run[:-1]]
    falls, rises = (change < 0).sum(axis=0), (change > 0).sum(axis=0)
    return (falls > 0.03 * (~np.isnan(change)).sum(axis=0)) & (falls > 0.3 * rises)


def _with_signs(
    standstill: Standstill, low: Floats, most: Floats, channels: list[str]
) -> Standstill:
    """Add what the names say of a first stop, given the lowest magnitudes and highest values."""
    drive, shakes = named(DRIVE, channels) & (low > 0), named(VIBRATION, channels)
    halt = low * np.where(drive, _COLLAPSED, shakes * (_COOLED if drive.any() else _FLOOR))
    heated = named(TEMPERATURE, channels) & ~named(WEATHER, channels)
    halt, sag, warm = np.array([halt, _SAGGED * low, np.where(heated, most, -np.inf)], np.float32)
    return replace(standstill, halt=halt, sag=sag, warm=warm)


def _lengths(marked: Bools) -> Ints:
    return np.diff(np.flatnonzero(np.diff(marked, prepend=False, append=False)))[::2]


def _named_stops(size: Floats, run: Ints, channels: list[str]) -> Bools:
    """Return (readings,) recurring stops of a vibration, a drive, or the only measurement."""
    measured = fluctuates(size, run)
    drive, shakes = named(DRIVE, channels) & measured, named(VIBRATION, channels)
    idle = size < _FLOOR * quantiles(size, [0.9])[0]
    for j in np.flatnonzero((shakes | drive | (measured.sum() == 1)) & measured):
        off = idle[:, j]
        stops = np.count_nonzero(off[1:] & ~off[:-1] & (run[1:] == run[:-1]))
        # Otherwise the low level may be health, between faults that shook the machine.
        usual_stop = off.mean() < 0.5 or drive.any() or stops >= _MANY * len(np.unique(run))
        if stops < 2 or off.mean() < 0.05 or not usual_stop:
            continue
        at_rest, (low, usual) = quantiles(size[off], [0.8])[0], quantiles(size[~off], [0.02, 0.5])
        collapses = at_rest < _COLLAPSED * low
        if not at_rest[j] < _FLOOR * low[j] or (drive & ~collapses).any():
            continue
        # A compressor that pauses leaves its cold room to be watched.
        whole = (at_rest < _COOLED * usual)[measured & ~named(WEATHER, channels)].all()
        if shakes[j] or whole:
            return off
    return np.zeros(len(size), bool)


def _off_periods(size: Floats, run: Ints) -> Bools:
    """Return (readings,) the unlabelled off periods in (readings, channels) magnitudes."""
    none = np.zeros(len(size), bool)
    change = np.diff(size, axis=0)[run[1:] == run[:-1]]
    # A counter is near zero on a new asset, whether that runs or not.
    counts = (change < 0).sum(axis=0) < 0.3 * (change > 0).sum(axis=0)
    idle = (size < _IDLE * quantiles(size, [0.97])[0]) & ~counts
    count = idle.sum(axis=1)
    if count.max() < 2:
        return none
    # Start from the stillest readings, and keep the channels that are idle only along with them.
    still = count >= max(2, 0.7 * np.quantile(count, 0.995))
    if still.all() or not still.any():
        return none
    known = ~np.isnan(size)
    falls = idle[still].sum(axis=0) > 0.8 * known[still].sum(axis=0)
    falls &= idle[~still].mean(axis=0) < 0.3
    off = idle[:, falls].sum(axis=1) >= np.maximum(2, 0.7 * known[:, falls].sum(axis=1))
    if off.all() or not off.any():
        return none
    moving = fluctuates(size[~off], run[~off])
    # Settings of zero, such as sea level, are no standstill: other channels rise with them.
    rises = quantiles(size[off], [0.5])[0] > quantiles(size[~off], [0.9])[0]
    enough = falls.sum() >= min(0.2 * moving.sum(), 4) and rises.sum() < falls.sum()
    return off if enough and (falls & moving).any() else none
