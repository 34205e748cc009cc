"""The cases of a fleet's assets: at most one open per kind, each change of which is an alert."""

import hashlib
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agent.engine.cases.packed import Packed
from agent.messages.alerts import (
    SEVERITIES,
    Action,
    Alert,
    CaseKind,
    Diagnosis,
    Evidence,
    RemainingLife,
    Severity,
    Status,
    Suggestion,
    to_datetime,
    to_time,
)
from agent.messages.readings import Event
from agent.messages.register import Register
from agent.wording import moment
from models.core.arrays import MINUTE
from models.core.envelope import Format

FORMAT = Format("case record")
_ALERTS_KEPT = 12  # per asset, for its page; the alerts topic has them all
_ACTIONS_KEPT = 50  # per case


class Finding(msgspec.Struct, frozen=True):
    """What a case says."""

    severity: Severity
    summary: str
    evidence: Evidence
    rul: RemainingLife | None = None
    suggestions: list[Suggestion] = []
    diagnosis: list[Diagnosis] = []
    also_due: list[Suggestion] = []
    assessed: datetime | None = None  # set when it is reported


class Case(msgspec.Struct):
    """An open case."""

    alert: Alert  # the last one sent
    withheld: Finding | None = None  # news that waits for the shelf to expire

    @property
    def finding(self) -> Finding:
        return self.withheld or finding_of(self.alert)


def finding_of(alert: Alert) -> Finding:
    """Return what an alert says, as it was first said."""
    said = Finding(*(getattr(alert, name) for name in Finding.__struct_fields__))
    assessed = alert.assessed or alert.time
    return replace(said, summary=said.summary.removesuffix(_as_of(assessed)), assessed=assessed)


class CaseRecord(msgspec.Struct):
    """All that is committed together with one asset's alerts."""

    fleet: str
    asset: str
    open: dict[CaseKind, Case] = {}
    alerts: list[msgspec.Raw] = []  # left encoded, since they are seldom read
    signals: dict[CaseKind, int] = {}  # the last ones acted on
    dismissed: dict[CaseKind, int] = {}  # the signals that a person called a false alarm
    raised: list[tuple[int, str]] = []  # follow-ups that have had their case: due time, activity
    episode: bytes = b""  # the symptoms of the last wear case, which a repair makes an example of
    events: list[Event] = []  # the latest, with or without a case

    def history(self) -> list[Alert]:
        """Return the latest alerts, oldest first."""
        return [msgspec.msgpack.decode(alert, type=Alert) for alert in self.alerts]

    def rank(self) -> int:
        """Return 0 without an open case, else 1 + the place of the worst one's severity."""
        ranks = [SEVERITIES.index(case.alert.severity) + 1 for case in self.open.values()]
        return max(ranks, default=0)

    def shelf_end(self) -> int | None:
        """Return when the first shelved case comes back."""
        ends = [case.alert.shelved_until for case in self.open.values()]
        return min((to_time(end) for end in ends if end), default=None)


class Brief(NamedTuple):
    """As much of an open case as a look at the whole fleet needs."""

    kind: CaseKind
    severity: Severity
    handling: str

    @classmethod
    def of(cls, alert: Alert) -> "Brief":
        return cls(alert.kind, alert.severity, handling(alert))


def handling(alert: Alert) -> str:
    """Return what people have done about an open case."""
    return "shelved" if alert.shelved_until else "acknowledged" if alert.acknowledged else "new"


def read_record(record: bytes) -> CaseRecord:
    """Return the cases that `Cases.changed` stored."""
    return FORMAT.unseal(record, CaseRecord)


class Cases:
    """Opens, updates and resolves cases, and collects the alerts that say so."""

    def __init__(self, fleet: str, model_of: Callable[[str], str], register: Register) -> None:
        self._fleet, self._model_of, self._register = fleet, model_of, register
        self._at_hand: dict[str, CaseRecord] = {}  # until `changed` puts them away
        self._packed: Packed[str, CaseRecord] = Packed(CaseRecord)
        self.records: Mapping[str, CaseRecord] = ChainMap(self._at_hand, self._packed)  # to read
        self.briefs: dict[str, list[Brief]] = {}  # of the assets with an open case
        self.outbox: list[Alert] = []
        self._changed: set[str] = set()

    def load(self, record: CaseRecord) -> None:
        """Take up a stored record."""
        self._packed[record.asset] = record
        self._brief(record)

    def consult(self, asset: str) -> CaseRecord:
        """Return the record that `edit` would return, for work that may leave it as it is."""
        if asset not in self._at_hand:
            if asset not in self._packed:
                return CaseRecord(self._fleet, asset)
            self._at_hand[asset] = self._packed[asset]
        return self._at_hand[asset]

    def edit(self, asset: str) -> CaseRecord:
        """Return an asset's record, which will be stored again."""
        self._changed.add(asset)
        return self._at_hand.setdefault(asset, self.consult(asset))

    def changed(self) -> dict[str, bytes]:
        """Return the records edited since the last call, ready to store."""
        records = {asset: self._at_hand[asset] for asset in self._changed}
        self._packed.update(records)
        self._changed.clear()
        self._at_hand.clear()
        return {asset: FORMAT.seal(record) for asset, record in records.items()}

    def open_alerts(self) -> Iterator[Alert]:
        """Yield the last alert of every open case."""
        return (case.alert for asset in self.briefs for case in self.records[asset].open.values())

    def report(
        self,
        record: CaseRecord,
        kind: CaseKind,
        time: int,
        finding: Finding,
        action: Action | None = None,
    ) -> None:
        """Open a case, or update the open one. Only a rise in severity breaks into a shelf."""
        self.expire_shelves(record, time)
        case, finding = record.open.get(kind), replace(finding, assessed=to_datetime(time))
        if case is None:
            self._open(record, kind, time, finding, [action] if action else [])
        elif SEVERITIES.index(finding.severity) > SEVERITIES.index(case.alert.severity):
            self._send(record, case, time, finding, acknowledged=False, shelved_until=None)
        elif case.alert.shelved_until:
            case.withheld = finding
        else:
            self._send(record, case, time, finding)

    def act(self, record: CaseRecord, case: Case, action: Action, finding: Finding) -> None:
        """Add what a person did to a case that stays open."""
        changes: dict[str, object] = {"actions": _with(case, action)}
        if action.kind == "ack":
            changes["acknowledged"] = True
        if action.kind in ("shelve", "unshelve"):
            changes["shelved_until"] = action.until if action.kind == "shelve" else None
        self._send(record, case, to_time(action.time), finding, "updated", **changes)

    def resolve(
        self,
        record: CaseRecord,
        kind: CaseKind,
        time: int,
        resolution: str,
        summary: str,
        action: Action | None = None,
    ) -> None:
        """Close the open case of a kind."""
        self.expire_shelves(record, time)
        case = record.open.pop(kind)
        finding = replace(case.finding, summary=summary)
        changes = {"resolution": resolution, "actions": _with(case, action)}
        self._send(record, case, time, finding, "resolved", shelved_until=None, **changes)

    def expire_shelves(self, record: CaseRecord, now: int) -> None:
        """Bring back the cases whose shelf has ended."""
        for case in record.open.values():
            if (until := case.alert.shelved_until) and to_time(until) <= now:
                self._send(record, case, to_time(until), case.finding, shelved_until=None)

    def _open(
        self, record: CaseRecord, kind: CaseKind, time: int, finding: Finding, actions: list[Action]
    ) -> None:
        # No count of cases enters the id: the order of kinds can depend on when a tick came.
        key = msgspec.json.encode([self._fleet, record.asset, kind, time])
        name = f"{kind}-{hashlib.blake2b(key, digest_size=8).hexdigest()}"
        while any(name.encode() in bytes(alert) for alert in record.alerts):
            name = f"{kind}-{hashlib.blake2b(name.encode(), digest_size=8).hexdigest()}"
        moment = to_datetime(time)
        alert = Alert(
            id=f"{name}-1",
            case=name,
            revision=1,
            kind=kind,
            asset=record.asset,
            fleet=self._fleet,
            area=self._register.area(record.asset),
            time=moment,
            opened=moment,
            status="opened",
            model=self._model_of(record.asset),
            actions=actions,
            **msgspec.structs.asdict(finding),
        )
        record.open[kind] = Case(alert)
        self._post(record, alert)

    def _send(
        self,
        record: CaseRecord,
        case: Case,
        time: int,
        finding: Finding,
        status: Status = "updated",
        **changes: object,
    ) -> None:
        revision = case.alert.revision + 1
        case.withheld = None
        # "24 hours are left" must not pass for news when a person answers it days later.
        measured = case.alert.kind in ("wear", "limit") and status != "resolved"
        if measured and finding.assessed and to_time(finding.assessed) < time:
            finding = replace(finding, summary=finding.summary + _as_of(finding.assessed))
        case.alert = replace(
            case.alert,
            id=f"{case.alert.case}-{revision}",
            revision=revision,
            time=to_datetime(time),
            status=status,
            area=self._register.area(record.asset),
            model=self._model_of(record.asset),
            **msgspec.structs.asdict(finding),
            **changes,
        )
        self._post(record, case.alert)

    def _post(self, record: CaseRecord, alert: Alert) -> None:
        record.alerts = [
            *record.alerts[1 - _ALERTS_KEPT :],
            msgspec.Raw(msgspec.msgpack.encode(alert)),
        ]
        self.outbox.append(alert)
        self._brief(record)

    def _brief(self, record: CaseRecord) -> None:
        if record.open:
            self.briefs[record.asset] = [Brief.of(case.alert) for case in record.open.values()]
        else:
            self.briefs.pop(record.asset, None)


def _as_of(time: datetime) -> str:
    return f" This is how it stood at {moment(time, MINUTE)} UTC."


def _with(case: Case, action: Action | None) -> list[Action]:
    return [*case.alert.actions, action][-_ACTIONS_KEPT:] if action else case.alert.actions
