"""The pace at which a bundle expects readings, and the slots that other paces map to."""

import msgspec
import numpy as np

from models.core.arrays import DAY, Floats, Ints
from models.core.compiled import compiled
from models.core.history import History

# A gap longer than this many steps is bridged by this many: beyond it, repeats add nothing.
LONGEST_BRIDGE = 30
FASTEST_PACE = 30  # times the usual one; a counter that rises faster is not believed


class Cadence(msgspec.Struct, frozen=True):
    """One model step, in time and, where the training history had a usage counter, in usage."""

    step: int  # ms
    unit: str  # of remaining life: the usage unit, or "days"
    life_per_step: float  # in `unit`
    has_usage: bool = False
    paced_by_usage: bool = False  # the counter is fine enough to tell one reading from the next
    longest_rest: int = 7 * DAY  # ms; a counter that stands for longer while running has frozen

    def steps(self, clock: Floats, before: Floats, origin: Floats) -> Ints:
        """Return how many steps each reading lies past the one before; 0 within the same step.

        All are (readings, 2) float64, time and usage: of the reading, of the one before it (NaN
        at the start of a run) and of the run's first. The first sits in the middle of its step,
        so that jitter neither skips a step nor doubles one.
        """
        sizes = np.array([self.step, self.life_per_step][: 1 + self.paced_by_usage], float)
        return _steps(clock, before, origin, sizes)


@compiled
def _steps(clock: Floats, before: Floats, origin: Floats, sizes: Floats) -> Ints:
    steps = np.empty(len(clock), np.int64)
    for at in range(len(clock)):
        known = np.nan
        for column, size in enumerate(sizes):  # usage counts, where it is known
            zero = (0 if np.isnan(origin[at, column]) else origin[at, column]) - size / 2
            passed = np.floor((clock[at, column] - zero) / size)
            passed -= np.floor((before[at, column] - zero) / size)
            known = known if np.isnan(passed) else passed
        # A counter that falls was reset or replaced, which is one step and not minus many.
        steps[at] = min(known, LONGEST_BRIDGE) if known >= 0 else 1
    return steps


def find_cadence(history: History) -> Cadence:
    """Return the usual pace of a history that is grouped by asset."""
    if history.step and len(history) > 1 and 2 * np.median(np.diff(history.time)) < history.step:
        # One fast tag doesn't set the pace of all.
        history = history.take(np.diff(history.time // history.step, prepend=-1) != 0)
    within = (history.asset[1:] == history.asset[:-1]) & ~history.failure[:-1]
    gaps, used = np.diff(history.time)[within], np.diff(history.usage)[within]
    step = int(np.median(gaps[gaps > 0])) if (gaps > 0).any() else DAY
    if not (used > 0).any():
        return Cadence(step, "days", step / DAY)
    rises = used[used > 0]
    known = (used >= 0) & (used <= FASTEST_PACE * np.median(rises) * np.maximum(gaps / step, 1))
    # An hour meter read every minute rises in rare jumps; one that only stops with its machine
    # rises on reading after reading.
    fine = ((used[1:] > 0) & (used[:-1] > 0)).sum() > 0.6 * len(rises)
    per_step = np.median(rises) if fine else used[known].sum() / gaps[known].sum() * step
    rest = max(2 * _usual_rest(history), LONGEST_BRIDGE * step)
    return Cadence(step, history.usage_unit, float(per_step), True, bool(fine), rest)


def _usual_rest(history: History) -> int:
    """Return the longest time in ms that the median asset's counter stood, and then went on."""
    moves = np.flatnonzero(np.diff(history.usage) > 0) + 1
    within = np.diff(history.asset[moves]) == 0
    # Up to the last reading at the old value: a gap in the readings is no rest.
    rests = (history.time[moves[1:] - 1] - history.time[moves[:-1]])[within]
    first = np.flatnonzero(np.diff(history.asset[moves[1:]][within], prepend=-1))
    return int(np.median(np.maximum.reduceat(rests, first))) if len(rests) else 0


def resample(history: History, cadence: Cadence, *, bridge: bool) -> History:
    """Return a `by_asset` history as the engine shows it to models: one reading a step.

    Of several readings in a step the first is kept. With `bridge`, as for the models that count
    down to failure, a reading that follows skipped steps also stands in for them. The history's
    counter must be a mended one.
    """
    bounds = history.run_bounds()
    clock = np.column_stack([history.time, history.usage])
    before = np.roll(clock, 1, axis=0)
    before[bounds[:-1]] = np.nan
    steps = cadence.steps(clock, before, np.repeat(clock[bounds[:-1]], np.diff(bounds), axis=0))
    if not bridge:
        steps = np.minimum(steps, 1)
    if (steps == 1).all():
        return history
    result = history.take(np.repeat(np.arange(len(history)), steps))
    result.failure[:] = False
    result.failure[np.cumsum(steps)[bounds[1:] - 1] - 1] = history.failure[bounds[1:] - 1]
    return result
