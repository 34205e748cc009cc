"""Finds assets that stop reporting.

An asset is silent once it has missed five of its usual reports, and has outlasted its usual pauses.
Time counts in the slots in which its fleet was heard, so that the outage of a whole fleet is no
flood of cases. In a fleet of a few machines, plain time counts too. A silence starts at a time that
the readings alone decide, and not at the tick that noticed it, so live and offline runs agree.
"""

from typing import NamedTuple

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from agent.messages.readings import MANY_VOICES, Tick
from agent.messages.tags import SLOWEST_PACE
from models.core.arrays import NEVER, Bools, Ints
from models.core.compiled import compiled
from models.core.pauses import ALONE, MISSED_REPORTS, PLAIN, RECURRING, allowance, remember

FEW = 3  # assets, which each get a case when all stop at once
_SLOTS_KEPT = 40_000
_LONGEST = 30_000  # slots that an asset may miss, so that its last one is still among those kept
_RECENT_SLOTS = 50  # they show the fleet's pace and size
_UNKNOWN_RHYTHM = 10  # slots between reports, allowed to an asset that has reported once


class Gap(NamedTuple):
    """A stretch without readings."""

    asset: str
    last: int  # time of the reading before it
    pace: int  # the usual gap before that reading; 0 if there was none
    ended: int = NEVER
    ended_by: str = "recovered"
    reported: bool = False  # it has had its case, and is kept only to learn from


class Silence:
    """Watches the gaps between each asset's readings."""

    def __init__(self, fleet: Fleet, store: Store) -> None:
        self._slot, self._store = fleet.silence_slot, store
        self._trained, self._learns = fleet.bundle.profile.pauses, not fleet.config.silence_after
        # Where no bundle states a step, an asset that has reported once may well do so daily.
        unpaced = not fleet.bundle.models or bool(fleet.library.of)
        slowest = 2 * SLOWEST_PACE * (self._learns and unpaced)
        self._first_gap = max(MISSED_REPORTS * _UNKNOWN_RHYTHM * self._slot, slowest)
        self.state = store.declare(
            "silence", last=NEVER, gap=0, earlier_gap=0, pace=0, watched=False, silent=False,
            pauses=np.zeros((2, 2 * RECURRING), np.int64), season=0,
        )  # fmt: skip
        self.heard = np.empty(0, np.int64)  # slots, ascending
        self.voices = np.empty(0, np.int64)  # of each; see `Tick`
        self.undecided: list[Gap] = []  # over, but ahead of the fleet's complete time
        self.complete = self.until = NEVER  # of the last tick

    def hear(self, runs: Runs, time: Ints) -> list[Gap]:
        """Note readings, and return the silences that they end."""
        state, names = self.state, self._store.names
        if self._trained.by_asset or self._trained.usual[PLAIN][0]:
            for row in runs.rows[state["last"][runs.rows] == NEVER].tolist():
                trained = self._trained.by_asset.get(names[row], self._trained.usual)
                state["pauses"][row, :, :RECURRING] = trained
        # A reading shows that its asset is alive now, however far behind its stamp is.
        time = np.where(time < self.complete - MISSED_REPORTS * self._slot, self.complete, time)
        kept = (state[name] for name in ("last", "watched", "gap", "earlier_gap", "pace"))
        last, gap, pace = _follow(runs.row, time, *kept)
        silent = runs.first[state["silent"][runs.rows]]
        if len(long := np.flatnonzero(gap > MISSED_REPORTS * self._slot)):
            long = long[(pace[long] == 0) | (gap[long] > self._five_reports(pace[long]))]

        def gaps(index: Ints) -> list[Gap]:
            columns = (runs.row, last, pace, time)
            reported = runs.is_first[index] & state["silent"][runs.row[index]]
            rows = zip(*(c[index].tolist() for c in columns), reported.tolist(), strict=True)
            return [Gap(names[r], a, b, c, reported=known) for r, a, b, c, known in rows]

        self.undecided += gaps(long) if len(long) else []
        ended = gaps(silent) if len(silent) else []
        state["silent"][runs.row[silent]] = False
        return ended

    def stop_watching(self, row: int, time: int, reason: str) -> None:
        """Expect nothing more from an asset that failed or retired, until it reports again."""
        state = self.state
        if state["watched"][row] and not state["silent"][row]:
            last, pace = int(state["last"][row]), int(state["pace"][row])
            self.undecided.append(Gap(self._store.names[row], last, pace, time, reason))
        state["watched"][row] = state["silent"][row] = False

    def forget_gaps(self, row: int) -> None:
        """Take no gap up to an asset's next reading for a silence, since its clock is wrong."""
        name = self._store.names[row]
        self.undecided = [gap for gap in self.undecided if gap.asset != name]
        self.state["watched"][row] = False

    def fleet_limit(self) -> int:
        """Return how long the whole fleet may be quiet, by its pace and its assets' pauses."""
        gaps = np.diff(self.heard[-_RECENT_SLOTS:])
        limit = MISSED_REPORTS * self._slot * (int(np.median(gaps)) if len(gaps) else 1)
        rows = np.flatnonzero(self.state["watched"][: len(self._store)])
        if not (len(rows) and self._learns and self.state["pauses"][rows, PLAIN].any(axis=1).all()):
            return limit
        return max(limit, int(allowance(self.state["pauses"][rows, PLAIN]).min()))

    def note(self, slots: Ints, voices: Ints) -> None:
        """Note slots in which the fleet was heard, and by whom; by many, if no voices are given."""
        start = np.searchsorted(self.heard, slots.min())
        recent, place = np.unique(np.append(self.heard[start:], slots), return_inverse=True)
        merged = np.zeros(len(recent), np.int64)
        voices = voices if len(voices) else np.full(len(slots), MANY_VOICES)
        np.bitwise_or.at(merged, place, np.append(self.voices[start:], voices))
        self.heard = np.append(self.heard[:start], recent)
        self.voices = np.append(self.voices[:start], merged)

    def tick(self, tick: Tick) -> list[tuple[int, Gap]]:
        """Return the silences that are now certain, with their starts; those that ended first."""
        if len(tick.heard):
            self.note(np.asarray(tick.heard), np.asarray(tick.voices))
        found, until = [], tick.complete + tick.quiet
        if decided := [gap for gap in self.undecided if gap.ended < tick.complete]:
            self.undecided = [gap for gap in self.undecided if gap.ended >= tick.complete]
            found = self._decide(decided)
        if until // self._slot != self.until // self._slot or len(tick.heard):
            found += self._still_silent(until)
        self.complete, self.until = tick.complete, until
        old = max(int(np.searchsorted(self.heard, tick.complete // self._slot)) - _SLOTS_KEPT, 0)
        self.heard, self.voices = self.heard[old:], self.voices[old:]
        return found

    def _five_reports(self, pace: Ints) -> Ints:
        reports = MISSED_REPORTS * self._slot * np.maximum(pace // self._slot, 1)
        return np.where(pace > 0, reports, self._first_gap)

    def _decide(self, gaps: list[Gap]) -> list[tuple[int, Gap]]:
        """Judge gaps that are over, and learn from them."""
        last, pace, ended = np.array([gap[1:4] for gap in gaps]).T.copy()
        lengths = np.zeros((len(gaps), 2), np.int64)
        before, after = self.heard.searchsorted(np.stack([last, ended]) // self._slot)
        lengths[:, PLAIN] = ended - last
        lengths[:, ALONE] = np.minimum(after - before, _LONGEST) * self._slot
        lengths[[gap.ended_by != "recovered" for gap in gaps]] = 0
        rows = self._store.rows([gap.asset for gap in gaps])
        pauses = remember(self.state["pauses"], self.state["season"], rows, ended, lengths)
        start = self._start(last, pace, pauses)
        silent = np.flatnonzero(start <= ended).tolist()
        return [(int(start[i]), gaps[i]) for i in silent if not gaps[i].reported]

    def _still_silent(self, until: int) -> list[tuple[int, Gap]]:
        state = {name: array[: len(self._store)] for name, array in self.state.items()}
        overdue = state["last"] < until - MISSED_REPORTS * self._slot
        rows = np.flatnonzero(overdue & state["watched"] & ~state["silent"])
        if not len(rows):
            return []
        last, pace = state["last"][rows], state["pace"][rows]
        start = self._start(last, pace, state["pauses"][rows])
        silent = np.flatnonzero(start <= until)
        state["silent"][rows[silent]] = True
        return [
            (int(start[i]), Gap(self._store.names[rows[i]], int(last[i]), int(pace[i])))
            for i in silent
        ]

    def _start(self, last: Ints, pace: Ints, pauses: Ints) -> Ints:
        """Return when each gap becomes a silence, as far as the slots heard so far show."""
        slot, heard = self._slot, self.heard
        allowed = allowance(pauses) * self._learns // slot
        after = np.searchsorted(heard, last // slot, side="right")
        rhythm = after - np.searchsorted(heard, (last - pace) // slot, side="right")
        rhythm = np.where(pace > 0, np.maximum(rhythm, 1), _UNKNOWN_RHYTHM)
        missed = np.maximum(MISSED_REPORTS * rhythm, allowed[:, ALONE]).clip(max=_LONGEST)
        alone = np.append(heard, -NEVER // slot)[np.minimum(after + missed - 1, len(heard))]
        plain = np.where(self._few(after), last // slot + allowed[:, PLAIN], alone)
        earliest = last // slot + self._five_reports(pace) // slot
        return (np.maximum(np.minimum(alone, plain), earliest) + 1) * slot

    def _few(self, stops: Ints) -> Bools:
        """Return whether only a few assets were heard in the slots before some places."""
        stops, place = np.unique(stops, return_inverse=True)
        voices = np.zeros(len(stops), np.int64)
        padded = np.append(np.zeros(_RECENT_SLOTS, np.int64), self.voices)
        for back in range(_RECENT_SLOTS):
            voices |= padded[stops + back]
        return ((voices != 0) & (np.bitwise_count(voices) <= FEW))[place]


@compiled
def _follow(
    row: Ints, time: Ints, last: Ints, watched: Bools, gap: Ints, earlier: Ints, pace: Ints
) -> Ints:
    """Return (3, readings): the time of the reading before, the gap to it, and the pace till then.

    The pace is the median of the last three gaps, or the longest while there are fewer.
    """
    found = np.empty((3, len(row)), np.int64)
    for at, asset in enumerate(row):
        new = max(time[at] - last[asset], 0) if watched[asset] else 0
        found[0, at], found[1, at], found[2, at] = last[asset], new, pace[asset]
        low, high, third = min(new, gap[asset]), max(new, gap[asset]), earlier[asset]
        pace[asset] = min(max(third, low), high) if min(low, third) else max(high, third)
        last[asset], watched[asset], earlier[asset], gap[asset] = time[at], True, gap[asset], new
    return found
