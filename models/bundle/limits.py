"""What a working sensor can read, how long it can read the same, and how long it may be absent."""

import math

import msgspec
import numpy as np

from models.core.arrays import Floats, Ints
from models.core.channels import end_stops, measures, swings
from models.core.history import History
from models.core.roles import OPENING, SETPOINT, VIBRATION, named, totals, unrelated

SHORTEST_FAULT = 20  # steps, before people hear of a stuck or absent sensor
_LONGEST_WAIT = 200  # a channel that rests longer than this in health can't be told from stuck
_CHANCE = 1e-5  # of passing over a good reading as stuck
_OUTAGES = 9  # more gaps than this, or one after most values, are a channel's way


class SensorLimits(msgspec.Struct, frozen=True):
    """Per channel; None where the history gives no ground for a limit.

    Bad at counters and settings, which rest or leap in good health, so they get no limits.
    """

    low: list[float | None]  # of what a sensor can read
    high: list[float | None]
    far_below: list[float | None]  # all that the history shows
    far_above: list[float | None]
    repeats: list[int | None]  # this many repeats of one value are not to be believed
    absence: list[int]  # nor this many steps without a value
    optional: list[bool]  # some assets don't have it
    stops: list[list[float]] = []  # where it saturates, and so may rest for any time


def no_limits(channels: int) -> SensorLimits:
    """Return the limits of channels of which nothing is known."""
    none: list = [None] * channels
    return SensorLimits(none, none, none, none, none, [2**30] * channels, [True] * channels)


def find_limits(history: History) -> SensorLimits:
    """Return the limits that a `by_asset` history of running machines suggests."""
    starts = np.flatnonzero(np.diff(history.asset, prepend=-1))
    columns = (np.ascontiguousarray(column) for column in history.values.T)
    free = totals(history.channels, history.values, history.asset, history.failure)
    free |= named(SETPOINT, history.channels) | unrelated(history.channels, history.values)
    vibration, opening = named(VIBRATION, history.channels), named(OPENING, history.channels)
    found = []
    for j, column in enumerate(columns):
        limits = (None,) * 5 if free[j] else _limits(column, vibration[j])
        low, high = limits[2:4]  # far from all that it read, a sensor is more likely dead
        ends = end_stops(column, opening[j])
        stops = [] if low is None or high is None else [s for s in ends if low <= s <= high]
        found.append((*limits, *_absence(column, starts), stops))
    return SensorLimits(*map(list, zip(*found, strict=True)))


def _limits(column: Floats, vibration: bool) -> tuple[float | None, ...]:
    values = column[np.isfinite(column)]
    if not ((fine := measures(values)) or swings(values)):
        return (None,) * 5
    changes = np.flatnonzero(values[1:] != values[:-1])
    repeated = 1 - (len(changes) + 1) / (len(values) + 1)
    longest = int(np.diff(changes, prepend=-1, append=len(values) - 1).max()) - 1
    repeats = max(2, 2 * longest, math.ceil(math.log(_CHANCE) / math.log(repeated)))
    low, high = (float(value) for value in np.quantile(values, [0.001, 0.999]))
    span, size = high - low, max(abs(low), abs(high))
    # Wide on purpose: a failing machine goes far past its healthy range, and that is wear.
    above = max(50 * span, (10 if fine and not vibration else 50) * size)
    below = max(5 * span, 1.5 * size) if low > 0 else above
    if not fine:
        return low - below, high + above, None, None, None
    far = low - span / 2, high + span / 2
    return low - below, high + above, *far, repeats if repeats <= _LONGEST_WAIT else None


def _absence(column: Floats, starts: Ints) -> tuple[int, bool]:
    known = ~np.isnan(column)
    at = np.flatnonzero(known)
    gaps = np.diff(at)[np.diff(starts.searchsorted(at, "right")) == 0] - 1
    habitual = np.count_nonzero(gaps) > min(_OUTAGES, len(gaps) / 2)
    usual = np.quantile(gaps[gaps > 0], 0.9) if habitual else 0
    had = np.logical_or.reduceat(known, starts)
    optional = (~had & (np.diff(starts, append=len(column)) >= SHORTEST_FAULT)).any()
    return max(SHORTEST_FAULT, int(3 * usual)), bool(optional)
