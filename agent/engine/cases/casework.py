"""Decides what signals, events and the passing of time mean for an asset's cases."""

import heapq
from collections.abc import Callable, Container

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases import findings
from agent.engine.cases.casebook import Casebook
from agent.engine.cases.cases import CaseRecord, Cases, Finding
from agent.engine.cases.clock import clock_finding
from agent.engine.cases.cures import with_work_due
from agent.engine.cases.diagnosis import Diagnoses
from agent.engine.cases.silence import Gap
from agent.engine.cases.work import WorkHistory
from agent.engine.scoring.signals import FIRING, WORSE, severity
from agent.engine.scoring.symptoms import Shown
from agent.engine.state.store import Store
from agent.messages.alerts import SEVERITIES, Action, CaseKind, Suggestion, to_datetime, to_time
from agent.messages.readings import ANSWERS, ClockNews, Event
from models.bundle.bundle import Bundle
from models.core.arrays import NEVER

_FOREVER = -NEVER
_RAISED_KEPT = 100
_EVENTS_KEPT = 5  # of an asset; the history has them all
_SIGNALLED: tuple[CaseKind, ...] = ("wear", "limit", "sensor")
_STOP: tuple[CaseKind, ...] = ("sensor",)  # the case of a stop that may be none
_ENDED_BY: dict[str, tuple[CaseKind, ...]] = {
    "normal": ("wear",),
    "repair": (*_SIGNALLED, "set_aside"),
    "failure": (*_SIGNALLED, "silence", "set_aside"),
    "retire": (*_SIGNALLED, "silence", "clock", "follow_up", "set_aside"),
}


class Casework:
    """Keeps `Cases` in step with the rest of the engine. Recovery replays frames without it."""

    def __init__(
        self, fleet: Fleet, store: Store, work: WorkHistory, bundle_of: Callable[[str], Bundle]
    ) -> None:
        self._store, self._work = store, work
        self.cases = Cases(fleet.name, lambda asset: bundle_of(asset).id, fleet.register)
        self.casebook = Casebook(bundle_of)
        self._diagnoses = Diagnoses(self.casebook, work.advisor)
        # Copies of what the records say, for whole batches to compare with.
        self.mirror = store.declare(
            "mirror", wear=0, limit=0, sensor=0, severity=0, wake=_FOREVER, aside=False, event=NEVER
        )

    def reflect(self, row: int) -> None:
        """Bring an asset's mirror up to date."""
        asset = self._store.names[row]
        record = self.cases.records.get(asset) or CaseRecord("", asset)
        for kind in _SIGNALLED:
            self.mirror[kind][row] = record.signals.get(kind, 0)
        self.mirror["severity"][row] = record.rank()
        self.mirror["aside"][row] = "set_aside" in record.open
        self.mirror["event"][row] = record.events[-1].time if record.events else NEVER
        times = [due for due, _ in self._waiting(row, record)] + [record.shelf_end() or _FOREVER]
        self.mirror["wake"][row] = min(times)

    def signal(
        self, row: int, kind: CaseKind, time: int, signals: int, describe: Callable[[], Finding]
    ) -> None:
        """Act on a change in an asset's wear, limit or sensor signals."""
        record = self.cases.edit(self._store.names[row])
        before, record.signals[kind] = record.signals.get(kind, 0), signals
        # A dismissal covers one episode: what fired then, for as long as it goes on firing.
        dismissed = record.dismissed.pop(kind, 0) * bool(before)
        news = signals & ~(dismissed or before)
        if kind == "wear":
            changed = (signals ^ before) & ~WORSE
            news = _beyond(signals, dismissed) if dismissed else changed
        elif kind == "limit" and not dismissed:
            news = signals ^ before  # its severity may have fallen
        if not signals:
            self._resolve(record, kind, time, "recovered")
        elif news or not (dismissed or kind in record.open):
            self.cases.report(record, kind, time, describe())
        elif dismissed:
            record.dismissed[kind] = dismissed if kind == "wear" else dismissed & signals
        self.mirror["severity"][row] = record.rank()

    def wear(
        self, row: int, time: int, signals: int, describe: Callable[[], Finding],
        shown: Shown | None,
    ) -> None:  # fmt: skip
        """Act on a change in an asset's wear signals, or else in what its symptoms resemble."""
        asset = self._store.names[row]

        def advised() -> Finding:
            finding = self._diagnoses.advise(self.cases.edit(asset), time, describe(), shown)
            return self._with_work_due(row, time, finding)

        record = self.cases.consult(asset)
        changed = signals != record.signals.get("wear", 0)
        if shown and "wear" in record.open:
            if shown.over or not signals:
                self._diagnoses.note(self.cases.edit(asset), time, shown)
            elif not changed and self._diagnoses.is_news(record, shown):
                self.cases.report(record, "wear", time, advised())
        if changed:
            self.signal(row, "wear", time, signals, advised)

    def silence(self, gap: Gap, start: int | None) -> None:
        """Open a silence case at `start`, if given, and close it if the gap has ended."""
        record = self.cases.edit(gap.asset)
        if start is not None:
            finding = findings.silence_finding(gap.asset, gap.last)
            self.cases.report(record, "silence", start, finding)
        if gap.ended != NEVER and (case := record.open.get("silence")):
            # Readings that a gateway held back may be older than the case.
            ended = max(gap.ended, to_time(case.alert.opened))
            self._resolve(record, "silence", ended, gap.ended_by)
        self.reflect(self._store.row(gap.asset))

    def clock(self, news: ClockNews) -> None:
        """Open or close an asset's clock case."""
        record = self.cases.edit(news.asset)
        if news.wrong:
            self.cases.report(record, "clock", news.time, clock_finding(news))
        if news.right:
            self._resolve(record, "clock", news.time, "recovered")
        self.reflect(self._store.row(news.asset))

    def latest_events(self, count: int, among: Container[str] | None) -> list[Event]:
        """Return the last event of each of the assets that had one most lately."""
        times, names = self.mirror["event"][: len(self._store)], self._store.names
        rows = np.flatnonzero(times != NEVER)
        pairs = zip(times[rows].tolist(), map(names.__getitem__, rows.tolist()), strict=True)
        latest = heapq.nlargest(count, (one for one in pairs if among is None or one[1] in among))
        return [self.cases.records[asset].events[-1] for _, asset in latest]

    def due(self, now: int) -> list[int]:
        """Return the assets for which time has brought something."""
        return np.flatnonzero(self.mirror["wake"][: len(self._store)] <= now).tolist()

    def pass_time(self, row: int, now: int) -> None:
        """Expire an asset's shelves, and raise the follow-ups that have fallen due."""
        record = self.cases.edit(self._store.names[row])
        self.raise_follow_ups(row, now)
        self.cases.expire_shelves(record, now)
        self.reflect(row)

    def raise_follow_ups(self, row: int, now: int) -> None:
        """Open or extend an asset's follow-up case with what is due by now."""
        record = self.cases.edit(self._store.names[row])
        since = int(self._store.groups["asset"]["since"][row])
        for due, suggestion in self._waiting(row, record):
            if due <= now:
                record.raised = [*record.raised[1 - _RAISED_KEPT :], (due, suggestion.activity)]
                case = record.open.get("follow_up")
                others = case.finding.suggestions if case else []
                others = [other for other in others if other.activity != suggestion.activity]
                finding = findings.follow_up_finding(record.asset, [*others, suggestion])
                self.cases.report(record, "follow_up", max(due, since), finding)

    def apply(self, row: int, event: Event, rework: bool, shown: Shown | None) -> None:
        """Let an event take effect on the cases of an asset that has `shown` these symptoms."""
        record = self.cases.edit(event.asset)
        until = None if event.until is None else to_datetime(event.until)
        action = Action(
            event.kind,
            event.by,
            to_datetime(event.time),
            until,
            event.activity,
            rework,
            event.fault,
            event.note,
        )
        record.events = [*record.events[1 - _EVENTS_KEPT :], event]
        self.cases.expire_shelves(record, event.time)
        asset = self._store.groups["asset"]
        down = bool(asset["failed"][row] or event.time <= asset["mending"][row])
        self._diagnoses.hear(record, event, shown, down)
        if event.kind in ANSWERS:
            for kind in _addressed(record, event):
                case = record.open[kind]
                if event.kind == "close":
                    signals = record.signals.get(kind, 0) & ~(WORSE * (kind == "wear"))
                    record.signals[kind] = record.dismissed[kind] = signals
                    self._resolve(record, kind, event.time, "false_alarm", action)
                elif event.kind != "unshelve" or case.alert.shelved_until:
                    self.cases.act(record, case, action, case.finding)
        for kind in _STOP if event.accepts_stop else _ENDED_BY.get(event.kind, ()):
            self._resolve(record, kind, event.time, event.kind, action)
            record.signals.pop(kind, None)
            record.dismissed.pop(kind, None)
        if event.kind in ("work_order", "repair"):
            self._work_done(row, record, event, action)
        self.reflect(row)

    def _work_done(self, row: int, record: CaseRecord, event: Event, action: Action) -> None:
        if wear := record.open.get("wear"):
            self.cases.act(record, wear, action, self._with_work_due(row, event.time, wear.finding))
        for kind in _addressed(record, event) if event.case else ():
            if kind == "set_aside":
                self._resolve(record, kind, event.time, "work_order", action)
            elif kind not in ("wear", "follow_up"):  # it closes once the readings show the cure
                self.cases.act(record, record.open[kind], action, record.open[kind].finding)
        if case := record.open.get("follow_up"):
            named = event.case in ("follow_up", case.alert.case)
            unmet = {suggestion.activity for _, suggestion in self._follow_ups(row)}
            left = [one for one in case.finding.suggestions if one.activity in unmet]
            # Whoever names the case means it, in whatever words they give the work.
            if not left or (named and left == case.finding.suggestions):
                self._resolve(record, "follow_up", event.time, "work_order", action)
            elif left != case.finding.suggestions or action.possible_rework:
                self.cases.act(record, case, action, findings.follow_up_finding(event.asset, left))
        if action.possible_rework and event.activity and "follow_up" not in record.open:
            finding = findings.rework_finding(event.asset, event.activity)
            self.cases.report(record, "follow_up", event.time, finding, action)

    def _with_work_due(self, row: int, time: int, finding: Finding) -> Finding:
        return with_work_due(finding, time, [one for _, one in self._follow_ups(row)])

    def _follow_ups(self, row: int) -> list[tuple[int, Suggestion]]:
        asset = self._store.groups["asset"]
        if asset["retired"][row] != NEVER:
            return []
        return self._work.follow_ups(self._store.names[row], int(asset["since"][row]))

    def _waiting(self, row: int, record: CaseRecord) -> list[tuple[int, Suggestion]]:
        return [
            (due, suggestion)
            for due, suggestion in ([] if self.mirror["aside"][row] else self._follow_ups(row))
            if (due, suggestion.activity) not in record.raised
        ]

    def _resolve(
        self, record: CaseRecord, kind: CaseKind, time: int, why: str, action: Action | None = None
    ) -> None:
        if kind in record.open:
            if kind == "wear" and why in ("false_alarm", "normal"):
                record.episode = b""  # no later repair is about that
            summary = findings.resolution_summary(record.asset, kind, why)
            self.cases.resolve(record, kind, time, why, summary, action)


def _beyond(signals: int, dismissed: int) -> bool:
    """Return whether wear signals say more than those that a person dismissed."""
    graver = SEVERITIES.index(severity(signals)) > SEVERITIES.index(severity(dismissed))
    return graver or bool(signals & ~dismissed & (FIRING | WORSE))


def _addressed(record: CaseRecord, event: Event) -> list[CaseKind]:
    """Return the kinds of the open cases that a person means."""
    if event.case:
        return [kind for kind, case in record.open.items() if event.case in (kind, case.alert.case)]
    # A false alarm is a verdict on one case, so it must not take the others with it.
    if event.kind == "close":
        return [kind for kind in _ENDED_BY["retire"] if kind in record.open][:1]
    return sorted(record.open)
