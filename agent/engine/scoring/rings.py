"""What is kept of each asset's past: its first and latest steps, and a trend of its scores."""

import numpy as np

from models.core.arrays import NEVER, Bools, Floats, Ints
from models.core.compiled import compiled
from models.core.step import State

WINDOW = 30  # latest steps
BASELINE = 15  # steps from the start of a run
TREND_POINTS = 32
TREND_STRIDE = 4  # steps from one point of the trend to the next


def blank_window(channels: int) -> State:
    """Return the window of an asset whose run has yet to begin."""
    return {
        "count": np.array(0),  # steps of time in this run
        "age": np.array(0),  # steps of life, bridged ones too
        "usage": np.full(2, np.nan),  # of the last reading, as in a `Block`
        "time": np.full(WINDOW, NEVER),
        "values": np.full((WINDOW, channels), np.nan, np.float32),
        "baseline": np.full((BASELINE, channels), np.nan, np.float32),
        "spacing": np.array(1, np.int16),  # steps from one of the baseline to the next
    }


def blank_trend(scores: int) -> State:
    """Return the trend of an asset that was never scored."""
    return {
        "count": np.array(0),
        "time": np.full(TREND_POINTS, NEVER),
        "scores": np.full((TREND_POINTS, scores), np.nan, np.float32),
    }


def extend_window(
    window: State, row: Ints, time: Ints, values: Floats, closes: Bools, steps: Ints, spacing: int
) -> tuple[Ints, Ints]:
    """Keep the readings that close a step. Return each reading's step of time, and of life."""
    kept = (window[name] for name in ("count", "age", "spacing", "time", "values", "baseline"))
    return _extend_window(row, time, values, closes, steps, spacing, *kept)


def extend_trend(
    trend: State, count: Ints, row: Ints, time: Ints, closes: Bools, scores: Floats
) -> None:
    """Keep every few steps' scores, of readings by asset that the window's `count` includes."""
    _extend_trend(row, time, closes, scores, count, trend["count"], trend["time"], trend["scores"])


@compiled
def _extend_window(
    row: Ints, time: Ints, values: Floats, closes: Bools, steps: Ints, new_spacing: int,
    count: Ints, lived: Ints, spacing: Ints, times: Ints, latest: Floats, baseline: Floats,
) -> tuple[Ints, Ints]:  # fmt: skip
    number, age = np.empty_like(row), np.empty_like(row)
    for at, asset in enumerate(row):
        if closes[at]:
            step = count[asset]
            if not step:
                spacing[asset] = new_spacing
            times[asset, step % WINDOW] = time[at]
            for j in range(values.shape[1]):
                latest[asset, step % WINDOW, j] = values[at, j]
            if step < BASELINE * spacing[asset] and not step % spacing[asset]:
                for j in range(values.shape[1]):
                    baseline[asset, step // spacing[asset], j] = values[at, j]
            count[asset] += 1
        lived[asset] += steps[at]
        number[at], age[at] = count[asset] - 1, lived[asset] - 1
    return number, age


@compiled
def _extend_trend(
    row: Ints, time: Ints, closes: Bools, scores: Floats, steps: Ints,
    count: Ints, times: Ints, points: Floats,
) -> None:  # fmt: skip
    number, step = np.empty_like(row), 0
    for at in range(len(row) - 1, -1, -1):
        if at == len(row) - 1 or row[at] != row[at + 1]:
            step = steps[row[at]]
        number[at] = step = step - closes[at]
    for at, asset in enumerate(row):
        if closes[at] and not number[at] % TREND_STRIDE:
            place = count[asset] % TREND_POINTS
            times[asset, place], count[asset] = time[at], count[asset] + 1
            for column in range(scores.shape[1]):
                points[asset, place, column] = scores[at, column]
