"""Tells a clock that was set back from readings that are late or sent again.

A reading that is older than its asset's last is late, unless it can't be an old one. Then the
asset's time goes back with it, since the engine would otherwise be blind until the clock caught up.
"""

from dataclasses import replace

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.runs import Runs, group
from agent.engine.state.store import Store
from agent.messages.frames import Sourced
from agent.messages.readings import ClockNews
from models.core.arrays import Ints
from models.core.compiled import compiled

_SOUND_READINGS = 30  # in a row, after which a clock counts as right again
_BEAT = 1000  # ms: the least time over which a clock is compared with the wall's
_NONE = -1  # in place of a time
_WRONG, _RIGHT, _SET_BACK = 1, 2, 4

Turn = tuple[list[ClockNews], Sourced]


class Setbacks:
    """Follows each asset's times, in the order in which its readings are passed on."""

    def __init__(self, fleet: Fleet, store: Store) -> None:
        self._fleet, self._store = fleet, store
        self._state = store.declare(
            "clock", first=_NONE, last=_NONE,
            leapt_from=_NONE, leapt_to=_NONE,  # the last stretch of time that it skipped
            stale=_NONE, stale_wall=_NONE, beats=0,  # of its late readings in a row
            doubted=0,  # for so many more readings
            times=0,  # at which it has reported; format 1 didn't count them
        )  # fmt: skip

    def seen_once(self) -> int:
        """Return how many assets have had readings of at most one time."""
        size = len(self._store)
        return int((self._state["first"][:size] == self._state["last"][:size]).sum())

    def strays(self, few: int, since: int) -> int:
        """Return how many assets have reported at most a `few` times, and not `since`."""
        times, last = (self._state[name][: len(self._store)] for name in ("times", "last"))
        return int(((times > 0) & (times <= few) & (last < since)).sum())

    def review(
        self, readings: Sourced, row: Ints, wall: int, live: bool
    ) -> tuple[Sourced, list[Turn]]:
        """Return the readings of assets without news, and the others' in turns with their news."""
        time, error = readings.time.copy(), readings.error.copy()
        news, state = np.zeros(len(time), np.int8), tuple(self._state.values())
        steps = self._fleet.steps(readings.pace, len(row))
        spans = self._fleet.config.max_skew, self._fleet.leaps(steps), steps
        _review(state, row, time, error, news, wall, live, spans)
        readings = replace(readings, time=time)
        if not news.any():
            return readings, []
        troubled = np.isin(row, row[news != 0])
        at = np.flatnonzero(troubled)
        at = at[group(row[at])]
        runs, told = Runs(row[at]), np.cumsum(news[at] != 0)
        turn = told - np.repeat((told - (news[at] != 0))[runs.first], runs.count)
        order = group(turn)
        turns = []
        for some in np.split(at[order], np.flatnonzero(np.diff(turn[order])) + 1):
            own = some[news[some] != 0]
            # The date is the stamp, less its error unless that is corrected or believed.
            kept = (news[own] & _SET_BACK == 0) & ~(live & (readings.error[own] != 0))
            when = time[own] - error[own] * kept
            columns = readings.asset[own], when, error[own], news[own]
            items = zip(*(column.tolist() for column in columns), strict=True)
            turns.append(([_news(*item) for item in items], readings.take(some)))
        return readings.take(~troubled), turns


def _news(asset: str, time: int, error: int, kind: int) -> ClockNews:
    return ClockNews(asset, time, error, *(bool(kind & bit) for bit in (_WRONG, _RIGHT, _SET_BACK)))


@compiled
def _review(
    state: tuple[Ints, ...], rows: Ints, time: Ints, error: Ints, news: Ints,
    wall: int, live: bool, spans: tuple[int, Ints, Ints],
) -> None:  # fmt: skip
    """Fill in `news`, and `error` where it is found here. A small setback only moves `time` on."""
    first, last, leapt_from, leapt_to, stale, stale_wall, beats, doubted, times = state
    skew, leaps, steps = spans
    for at, row in enumerate(rows):
        stamp, back, leap, step = time[at], last[row] - time[at], leaps[at], steps[at]
        if first[row] == _NONE:
            first[row] = stamp
        if back > 0:
            passed, waited = stamp - stale[row], wall - stale_wall[row]
            follows = stale[row] != _NONE
            if not follows or (waited >= _BEAT and passed):
                beats[row] = beats[row] + 1 if follows and 4 * abs(passed - waited) <= waited else 0
                stale[row], stale_wall[row] = stamp, wall
            skipped = leapt_to[row] - leapt_from[row]
            too_old = stamp < first[row] - leap
            believed = (
                error[at] != 0
                or leapt_from[row] < stamp < leapt_to[row]
                or (not follows and skipped > leap and abs(skipped - back - 2 * step) <= step)
                or (beats[row] >= 2 and back > skew)
                or (too_old and (first[row] == last[row] or (follows and passed > 0 and not live)))
            )
            if error[at] == 0 and (believed or too_old):
                error[at] = -back
            if believed and back <= skew:
                time[at] = last[row] = last[row] + 1
            elif believed:
                news[at] = _SET_BACK
                first[row], last[row] = min(first[row], stamp), stamp
                leapt_from[row] = leapt_to[row] = stale[row] = _NONE
        elif back < 0:
            untimely = -back > leap and not live and not wall - leap <= stamp <= wall + skew
            corrected = live and error[at] != 0  # to Kafka's time, which the next stamp may precede
            if last[row] != _NONE and (untimely or corrected):
                leapt_from[row], leapt_to[row] = last[row], stamp
            elif live:
                leapt_from[row] = leapt_to[row] = _NONE
            last[row], stale[row] = stamp, _NONE
            times[row] += 1
        if error[at] != 0:
            news[at] |= _WRONG * (doubted[row] == 0)
            doubted[row] = _SOUND_READINGS
        elif back < 0 and doubted[row]:
            doubted[row] -= 1
            news[at] |= _RIGHT * (doubted[row] == 0)
