"""Telling a measurement from a setting, a flag or a counter, and both from a placeholder."""

import re

import numpy as np

from models.core.arrays import Floats, Ints

_SAMPLE = 1_000_000
_FEWEST_LEVELS = 10
_MOST_REPEATED = 0.9
_MOST_PLACEHOLDERS = 3  # at each end of a channel's range
_FAR = 10  # times a channel's span or size
_PILED = 4  # times as many readings as any of the next few levels has
_NEAR = 0.1  # of a channel's span
_CUSTOMARY = re.compile(r"-?(9{3,}(\.(9+|25))?|32767|32768|65535)")


def measures(column: Floats) -> bool:
    """Return whether a channel takes many values and seldom rests, as a measurement does."""
    values = column[~np.isnan(column)]
    levels = np.unique(values[:: len(values) // _SAMPLE + 1])
    return len(levels) >= _FEWEST_LEVELS and np.mean(values[1:] == values[:-1]) <= _MOST_REPEATED


def swings(column: Floats) -> bool:
    """Return whether a channel goes up and down away from zero, as even a coarse sensor does."""
    values = column[~np.isnan(column)]
    change = np.diff(values)
    fewer, more = sorted([np.count_nonzero(change < 0), np.count_nonzero(change > 0)])
    return bool(fewer >= max(_FEWEST_LEVELS, more / 2) and np.median(np.abs(values)) > 0)


def circles(column: Floats) -> bool:
    """Return whether a channel is an angle in degrees that passes north both ways."""
    low, high = np.fmin.reduce(column, initial=np.inf), np.fmax.reduce(column, initial=-np.inf)
    if not (355 < high - low <= 360 and (abs(low) < 5 or abs(low + 180) < 5)):
        return False
    values = column[~np.isnan(column)]
    change, rests = np.diff(values), np.isin(values, [low, high]).mean() > 0.05  # as a drive at 0
    return bool(change.min() < -340 and change.max() > 340 and not rests)


def end_stops(column: Floats, closes: bool) -> tuple[float, float]:
    """Return the lowest and the highest value at which a measurement saturates, or NaN.

    Readings pile up there. A percentage also stops at 100, and at 0 if it is of what `closes`.
    """
    values = column[~np.isnan(column)]
    if not measures(values):
        return np.nan, np.nan
    levels, counts = np.unique(values, return_counts=True)
    percent = levels[0] >= 0 and 10 < levels[-1] <= 100
    low, high = 0 if percent and closes else np.nan, 100 if percent else np.nan
    return _pile(levels, counts, low), _pile(levels[::-1], counts[::-1], high)


def _pile(levels: Floats, counts: Ints, otherwise: float) -> float:
    """Return the first level if readings creep up to it and pile up. A leap to it is switching."""
    if counts[0] <= _PILED * counts[1:4].max():
        return otherwise
    near = np.abs(levels[1:] - levels[0]) < _NEAR * abs(levels[-1] - levels[0])
    return float(levels[0]) if np.average(near, weights=counts[1:]) > _NEAR / 5 else np.nan


def deadband(column: Floats) -> float:
    """Return how far a channel must move before a historian stores it anew, or 0."""
    values = column[~np.isnan(column)]
    moves = np.abs(np.diff(values))
    moves, idle = moves[moves > 0], np.mean(values == np.median(values))
    held = (
        _FEWEST_LEVELS <= len(moves) < len(values) / 2 and len(np.unique(values)) > len(moves) / 2
    )
    return float(np.quantile(moves, 0.25)) if held and idle < 0.2 and values.all() else 0.0


def placeholders(column: Floats) -> list[float]:
    """Return the values, such as -9999, that stand for "no value" in a channel.

    Such a value is far from all others and recurs exactly, or is outside them and customary.
    """
    known = column[~np.isnan(column)]
    if not len(known):
        return []
    ends = [_extremes(known, side) for side in (-1, 1)]
    inner = known[(known > ends[0][-1]) & (known < ends[1][-1])]
    if not measures(inner):
        return _among_few_levels(known, {*ends[0], *ends[1]})
    low, high = float(inner.min()), float(inner.max())
    # A pitch or a bypass valve that idles at 0 hasn't shown how far it goes.
    reach = max(high - low, -low, high, 0 if np.median(known) else 100)
    found = []
    for value in {*ends[0], *ends[1]}:
        outside = max(low - value, value - high)
        if _CUSTOMARY.fullmatch(f"{value:g}"):
            stands_in = outside > high - low or value < 0 <= low
        else:
            stands_in = outside > _FAR * reach and np.sum(known == value) > 2
        found += [value] * bool(stands_in)
    return sorted(found)


def _among_few_levels(known: Floats, ends: set[float]) -> list[float]:
    """Return the customary placeholders of a coarse channel. A counter can reach any of them."""
    customary = [value for value in ends if _CUSTOMARY.fullmatch(f"{value:g}")]
    others = known[~np.isin(known, customary)]
    if not customary or not len(others):
        return []
    far = _FAR * float(np.abs(others).max())
    return sorted(
        v for v in customary if abs(v) > far and (v < 0 or others.all() or swings(others))
    )


def _extremes(values: Floats, side: int) -> list[float]:
    """Return the few distinct values that lie furthest to one side, the furthest first."""
    found = [np.inf]
    for _ in range(_MOST_PLACEHOLDERS):
        signed = side * values
        found.append(float(signed.max(where=signed < found[-1], initial=-np.inf)))
    return [side * value for value in found[1:] if np.isfinite(value)]
