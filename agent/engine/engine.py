"""The one engine behind `run`, `score`, `backtest` and `demo`."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from agent.config.fleet import Fleet
from agent.engine import view
from agent.engine.cases.advice import Advisor
from agent.engine.cases.cases import Brief, CaseRecord, read_record
from agent.engine.cases.casework import Casework
from agent.engine.cases.isolation import Isolation
from agent.engine.cases.silence import Gap, Silence
from agent.engine.cases.work import WorkHistory
from agent.engine.events import Events
from agent.engine.scoring.assignments import Assignments
from agent.engine.scoring.condition import Judged
from agent.engine.scoring.gate import Gate
from agent.engine.scoring.monitors import Monitors
from agent.engine.state.checkpoint import Checkpointer
from agent.engine.state.runs import Runs, group
from agent.engine.state.store import Store
from agent.messages.alerts import Alert, RemainingLife
from agent.messages.readings import Batch, ClockNews, Event, Readings, Tick, failure_after
from models.bundle.bundle import Bundle
from models.bundle.parts import SCORES
from models.core.arrays import NEVER, Bools, Floats, Ints
from models.diagnosis.examples import LOGGED_WITHIN, Example


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a batch."""

    alerts: list[Alert]  # each case's in order
    late: Bools  # (readings,)
    repeated: Bools  # (readings,)
    scores: dict[str, Floats] | None  # (readings,) each; NaN is empty
    judged: Judged | None = None  # for a caller that keeps a history, as are the next two
    row: Ints | None = None  # (readings,), each one's asset in `Engine.names`
    events: Sequence[Event] = ()  # those that took effect, with the failures that readings flag


class Engine:
    """Scores the assets of one fleet and keeps their cases.

    It does no I/O and reads no clock, and its results don't depend on where batches are cut.
    """

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.now: int | None = None  # the fleet's time
        self._replaying = self._ticked = False
        store = self._store = Store()
        self.names = store.names  # of the assets, by row; the historian counts on its only growing
        # since: when the agent first met it. failed: it has not run since it broke down.
        # mending: until then, a repair belongs to its last failure.
        self._asset = store.declare(
            "asset", since=NEVER, retired=NEVER, failed=False, mending=NEVER
        )
        self._gate = Gate(store)
        self._silence = Silence(fleet, store)
        self._work = WorkHistory(Advisor(fleet.plan, fleet.costs))
        assignments = Assignments(fleet)
        self._casework = Casework(fleet, store, self._work, assignments.of)
        self.isolation = Isolation(store, self._casework)
        self._monitors = Monitors(fleet, store, self._work, self._casework, assignments)
        self._events = Events(
            store, self._monitors, self._silence, self._work, self._casework, self.isolation
        )
        self._checkpoint = Checkpointer(fleet, store, self._silence, self._work, self._monitors)
        self._unreflected = False

    def __len__(self) -> int:
        return len(self._store)

    @property
    def replaying(self) -> bool:
        """While true, as in recovery, numeric state advances and cases are left alone."""
        return self._replaying

    @replaying.setter
    def replaying(self, value: bool) -> None:
        self._unreflected |= value
        self._replaying = self.isolation.replaying = value

    @property
    def silence_limit(self) -> int:
        """Return how many ms the whole fleet may be quiet before that is abnormal."""
        return self._silence.fleet_limit()

    def feed(self, batch: Batch, scores: bool = False, judged: bool = False) -> Outcome:
        """Take the next readings, events and tick. Return the scores, or all else too, if asked."""
        self._reflect()
        for asset, columns in batch.columns:
            self._monitors.name_columns(asset, columns)
        for notice in batch.notices:
            self._monitors.heed(notice)
        for news in batch.clocks:
            with self.isolation.guard(self._store.row(news.asset), news.time):
                self._heed_clock(news)
        readings, size = batch.readings, len(batch.readings)
        channels = len(self.fleet.bundle.profile.channels)
        width = readings.values.shape[1] if self.fleet.open else channels
        table = Judged.blank(size, scores or judged, width if judged else None)
        row = self._store.rows(readings.asset)
        late, repeated = self._gate.sort_out(row, readings.time)
        at = group(row)  # positions in the batch, asset by asset
        at = at[~(late | repeated)[at]]
        if size and not self._ticked:  # after that, no single asset's clock moves the fleet's time
            self.now = max(self.now or NEVER, int(readings.time.max()))
        events = [
            (i + 1, failure_after(self.fleet.name, readings, i))
            for i in np.flatnonzero(readings.failure & ~late).tolist()  # a repeat may bring it
        ]
        events = sorted([*events, *batch.events], key=lambda event: event[0])
        applied: list[Event] = []
        for some, following in self._events.rounds(row, at, events):
            for part in self.isolation.parts(row, some):
                with self.isolation.guard(int(row[part[0]]), int(readings.time[part[0]])):
                    self._advance(readings, row, part, table)
            applied += self._events.apply(following)
        if batch.tick:
            self._tick(batch.tick)
        alerts, self._casework.cases.outbox = self._casework.cases.outbox, []
        by_name = _columns(table.scores) if scores else None
        return Outcome(alerts, late, repeated, by_name, table if judged else None, row, applied)

    def changed_cases(self) -> dict[str, bytes]:
        """Return, by asset, the case records to commit with the alerts so far."""
        return self._casework.cases.changed()

    def new_examples(self) -> list[Example]:
        """Return what repairs have taught since the last call. It counts once it is a notice."""
        examples, self._casework.casebook.outbox = self._casework.casebook.outbox, []
        return examples

    def load_cases(self, record: bytes) -> None:
        """Take up a committed case record."""
        cases = read_record(record)
        self._casework.cases.load(cases)
        self.isolation.recall(cases)
        self._unreflected = True

    def snapshot(self) -> Iterator[bytes]:
        """Yield the numeric state in chunks under 900 kB. Feed nothing until the last is out."""
        return self._checkpoint.chunks(self.now)

    def restore(self, chunk: bytes) -> None:
        """Take up one chunk of a snapshot, which may be of another bundle."""
        now = self._checkpoint.restore(chunk)
        self.now = self.now if now is None else now
        self._ticked = self._silence.complete > NEVER + 1
        self._unreflected = True

    def table(self) -> view.AssetTable:
        """Return the latest of every asset."""
        self._reflect()
        return view.table(self.fleet, self._store, self._monitors)

    def detail(self, asset: str) -> view.AssetDetail | None:
        """Return one asset's recent past, or None if it is unknown or retired."""
        self._reflect()
        row = self._store.find(asset)
        if row is None or not self._events.is_known(row) or self._asset["retired"][row] != NEVER:
            return None
        record = self._casework.cases.records.get(asset)
        suggestions = self._work.suggestions(asset, self.now) if self.now else []
        alerts = record.history() if record else []
        return view.detail(*self._monitors.of(row), suggestions, alerts)

    def remaining_life(self, asset: str) -> RemainingLife | None:
        """Return an asset's life and service date, as its latest reading has them."""
        row = self._store.find(asset)
        return None if row is None else view.latest_life(*self._monitors.of(row))

    @property
    def case_records(self) -> Mapping[str, CaseRecord]:
        """Return the record of each asset that has had a case or an event."""
        return self._casework.cases.records

    @property
    def briefs(self) -> Mapping[str, list[Brief]]:
        """Return the open cases in brief, by asset. Unlike the records, they are quick to scan."""
        return self._casework.cases.briefs

    def latest_events(self, count: int, among: Container[str] | None = None) -> list[Event]:
        """Return the last event of each of the assets that had one most lately."""
        self._reflect()
        return self._casework.latest_events(count, among)

    def open_cases(self) -> list[Alert]:
        """Return the last alert of every open case."""
        return list(self._casework.cases.open_alerts())

    def drift(self) -> dict[str, float]:
        """Return how far the median asset of the common bundle is from its normal, in sigmas."""
        return view.drift(common) if (common := self._monitors.common) else {}

    def bundle_of(self, asset: str | None = None) -> Bundle:
        """Return an asset's bundle, or the one of all assets that have none of their own."""
        assignments = self._monitors.assignments
        return assignments.common if asset is None else assignments.of(asset)

    def columns_of(self, asset: str) -> tuple[str, ...]:
        """Return the channels in the columns of an asset's readings."""
        return self._monitors.columns_of(asset)

    def _advance(self, readings: Readings, row: Ints, at: Ints, table: Judged) -> None:
        asset = self._asset
        at = at[readings.time[at] > asset["retired"][row[at]]]
        if (aside := self.isolation.aside(row[at], readings.time[at])).any():
            self._silence.state["watched"][row[at[aside]]] = False
            at = at[~aside]
        if not len(at):
            return
        runs, time = Runs(row[at]), readings.time[at]
        met = runs.first[
            (asset["since"][runs.rows] == NEVER) | (asset["retired"][runs.rows] != NEVER)
        ]
        asset["since"][runs.row[met]], asset["retired"][runs.row[met]] = time[met], NEVER
        ended = self._silence.hear(runs, time)
        if not self._replaying:
            for gap in ended:
                self._casework.silence(gap, None)
            for new in runs.row[met].tolist() if self.fleet.plan else ():
                self._casework.reflect(new)
        usage, values = readings.usage[at], readings.values.take(at, axis=0)
        held = None if readings.held is None else readings.held[at]
        every, width = (
            table.scores is not None,
            None if table.expected is None else table.expected.shape[1],
        )
        judged = self._monitors.advance(
            runs, time, usage, values, held, not self._replaying, (every, width)
        )
        if asset["failed"][runs.rows].any():
            again = np.flatnonzero(asset["failed"][runs.row] & ~judged.off & ~readings.failure[at])
            again = again[np.diff(runs.row[again], prepend=-1) != 0]
            asset["failed"][runs.row[again]] = False
            asset["mending"][runs.row[again]] = time[again] + LOGGED_WITHIN
        for whole, part in zip(table, judged, strict=True) if every else ():
            if whole is not None:
                whole[at] = part

    def _heed_clock(self, news: ClockNews) -> None:
        row = self._store.row(news.asset)
        if news.set_back:
            self._store.reset([row], "gate")
        if not news.right:
            self._silence.forget_gaps(row)
        if not self._replaying:
            self._casework.clock(news)

    def _tick(self, tick: Tick) -> None:
        now = tick.complete - 1 if tick.now is None else tick.now
        if now > NEVER:
            set_back = self.now is None or now < self.now - self.fleet.leap
            self.now, self._ticked = now if set_back else max(self.now or now, now), True
        silences = self._without_strays(self._silence.tick(tick))
        if not self._replaying:
            for start, gap in silences:
                with self.isolation.guard(self._store.row(gap.asset), start):
                    self._casework.silence(gap, start)
            for row in self._casework.due(now):
                with self.isolation.guard(row, now):
                    self._casework.pass_time(row, now)

    def _without_strays(self, silences: list[tuple[int, Gap]]) -> list[tuple[int, Gap]]:
        """Forget silent names that came once, in a crowd of such. They are back if they report."""
        if not silences or (once := self._gate.passed_once()).sum() < self.fleet.crowd // 2:
            return silences
        rows = self._store.rows([gap.asset for _, gap in silences])
        strays, state = rows[once[rows]], self._silence.state
        self._asset["since"][strays] = NEVER
        state["watched"][strays] = state["silent"][strays] = False
        return list(compress(silences, ~once[rows]))

    def _reflect(self) -> None:
        """After recovery, tell the casework what the loaded records and state add up to."""
        if self._unreflected and not self._replaying:
            self._unreflected = False
            rows = self._store.rows(list(self._casework.cases.records)).tolist()
            for row in range(len(self._store)) if self.fleet.plan else rows:
                self._casework.reflect(row)


def _columns(table: Floats | None) -> dict[str, Floats] | None:
    if table is None:
        return None
    columns = dict(zip(SCORES, np.ascontiguousarray(table.T), strict=True))
    score = columns["anomaly_score"]
    return {"anomaly": np.where(np.isnan(score), np.float32(np.nan), score >= 1), **columns}
