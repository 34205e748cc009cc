"""Assets as pages show them: from this worker's engines, or else from their last alerts."""

from collections.abc import Collection, Iterable

import msgspec
import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases.cases import Brief, CaseRecord
from agent.engine.view import AssetTable
from agent.messages.alerts import SEVERITIES, Alert, RemainingLife
from agent.messages.frames import partition_of
from agent.messages.readings import Event
from agent.monitoring.urgency import STATES, Urgency, assess, engines_of, fleet_time, own_urgency
from agent.monitoring.worker_status import WorkerStatus
from models.bundle.parts import SCORES
from models.core.arrays import NEVER, Bools

# Silent and failed assets pile up until someone retires them, and must not bury the warnings.
ORDER = (
    "critical", "warning", "silent", "info", "watch", "shelved", "failed",
    "learning", "unknown", "normal", "off",
)  # fmt: skip
_PLACE = np.array([ORDER.index(state) for state in STATES])
_SHELVABLE = [STATES.index(state) for state in ("critical", "silent", "warning", "info")]


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """One asset. It needs no bundle to be shown, since only the asset's worker may have that."""

    fleet: str
    asset: str
    area: str
    criticality: str
    state: str  # of ORDER
    silent: bool
    time: int | None  # of its last reading
    now: int | None  # the fleet's time
    step: int
    scores: dict[str, float]  # NaN is unknown
    learned: float  # the share of its time of learning that is over; NaN if it isn't learning
    detects: bool  # it has an anomaly detector
    forecasts: bool
    outlook: tuple[str, str]  # the first forecast in a few words, and what those refer to
    unit: str | None  # of remaining life, if that is modelled; so is the next
    cap: float | None
    planning_time: float | None
    life: RemainingLife | None
    cases: list[Alert]  # the most pressing first
    events: list[Event]  # the latest few
    away: str | None  # its worker, if that is out of reach and this is what alerts said


class Section:
    """Some assets of one fleet."""

    def __init__(
        self, status: WorkerStatus, urgency: Urgency, told: dict[str, list[Alert]] | None = None
    ) -> None:
        """`told` has the open cases of assets that are not this worker's."""
        self._status, self._urgency, self._told = status, urgency, told
        self.fleet, self.assets = urgency.fleet, urgency.table.asset
        engines = engines_of(status, self.fleet.name)
        self.now, self.engines = fleet_time(engines), engines if told is None else []
        self.distance = urgency.distance
        self.has_case: Bools = urgency.table.severity > 0
        self.heard = bool((~urgency.silent & ~urgency.table.failed).any())
        self.any_silent = bool(urgency.silent.any())
        briefs = {asset: list(map(Brief.of, alerts)) for asset, alerts in (told or {}).items()}
        for engine in self.engines:
            briefs |= engine.briefs
        self.place = _PLACE[urgency.state]  # (assets,) in ORDER
        for row in np.flatnonzero(np.isin(urgency.state, _SHELVABLE) & self.has_case).tolist():
            if any(one.handling == "shelved" for one in briefs[self.assets[row]]):
                alert = min(self._cases(self.assets[row]), key=pressing)
                state = "silent" if alert.kind == "silence" else alert.severity
                self.place[row] = ORDER.index("shelved" if alert.shelved_until else state)

    def row(self, index: int) -> Row:
        """Return one of the assets."""
        table, asset = self._urgency.table, self.assets[index]
        fleet: Fleet = table.fleet[index]
        bundle, cases = fleet.bundle, sorted(self._cases(asset), key=pressing)
        scores = {name: float(values[index]) for name, values in table.scores.items()}
        criticality = fleet.register.criticality(asset)
        if self._told is None:
            engine = self._status.engine_of(fleet.name, asset)
            life, away = None if engine is None else engine.remaining_life(asset), None
        else:
            life = next((alert.rul for alert in cases if alert.rul), None)
            away = owner_name(self._status, fleet.name, asset)
        return Row(
            fleet=fleet.name,
            asset=asset,
            area=fleet.register.area(asset) or "",
            criticality=criticality.label if criticality else "",
            state=ORDER[self.place[index]],
            silent=bool(self._urgency.silent[index]),
            time=None if table.time[index] == NEVER else int(table.time[index]),
            now=self.now,
            step=fleet.step,
            scores=scores,
            learned=float(table.learned[index]),
            detects=bool(bundle.detector or (away and fleet.open)),
            forecasts=bool(bundle.forecasters or (away and fleet.open)),
            outlook=bundle.outlook(scores),
            unit=bundle.profile.cadence.unit if bundle.rul else None,
            cap=bundle.rul.cap if bundle.rul else None,
            planning_time=fleet.planning_time,
            life=life,
            cases=cases,
            events=self._record(asset).events,
            away=away,
        )

    def _cases(self, asset: str) -> list[Alert]:
        if self._told is not None:
            return self._told[asset]
        return [case.alert for case in self._record(asset).open.values()]

    def _record(self, asset: str) -> CaseRecord:
        found = (one.case_records[asset] for one in self.engines if asset in one.case_records)
        return next(found, CaseRecord(self.fleet.name, asset))


def own_sections(status: WorkerStatus, fleets: Iterable[str]) -> list[Section]:
    """Return this worker's assets."""
    urgencies = (own_urgency(status, status.fleets[name]) for name in fleets)
    return [Section(status, urgency) for urgency in urgencies if urgency]


def absent_sections(
    status: WorkerStatus, fleets: Iterable[str], partitions: Collection[int]
) -> list[Section]:
    """Return the assets with an open case, of partitions whose worker is out of reach."""
    found = []
    for name in fleets:
        told = {
            asset: list(status.open_cases[fleet, asset].values())
            for fleet, asset in status.open_cases
            if fleet == name and partition_of(fleet, asset, status.partitions) in partitions
        }
        if told:
            found.append(Section(status, _from_alerts(status.fleets[name], told), told))
    return found


def find_row(status: WorkerStatus, fleet: Fleet, asset: str) -> Row | None:
    """Return an asset if this worker owns it, or knows an open case of it."""
    if status.engine_of(fleet.name, asset) is not None:
        for section in own_sections(status, [fleet.name]):
            for index in np.flatnonzero(section.assets == asset).tolist():
                return section.row(index)
        return None
    told = {asset: list(status.open_cases.get((fleet.name, asset), {}).values())}
    return Section(status, _from_alerts(fleet, told), told).row(0) if told[asset] else None


def owner_name(status: WorkerStatus, fleet: str, asset: str) -> str:
    """Return in words who has an asset that this worker is not scoring."""
    owner = status.owners.get(partition_of(fleet, asset, status.partitions))
    return owner[0] if owner and owner[0] != status.name else "no worker at present"


def pressing(alert: Alert) -> tuple[bool, int, bool]:
    """Return a key by which the case that most needs attention is first."""
    return bool(alert.shelved_until), -SEVERITIES.index(alert.severity), alert.kind != "silence"


def _from_alerts(fleet: Fleet, cases: dict[str, list[Alert]]) -> Urgency:
    """Return what the last alerts say of some assets."""
    scores, severity, silent = [], [], []
    for alerts in cases.values():
        rank, quiet = 0, False
        known: dict[str, float | None] = {}
        for alert in alerts:
            rank = max(rank, SEVERITIES.index(alert.severity) + 1)
            quiet |= alert.kind == "silence"
            if alert.kind == "wear":
                known = {name: getattr(alert.evidence, name, None) for name in SCORES}
                if life := alert.rul:
                    known |= {"rul": life.value, "rul_low": life.low, "rul_high": life.high}
        scores.append([known.get(name) for name in SCORES])
        severity.append(rank)
        silent.append(quiet)
    no = np.zeros(len(cases), bool)
    columns = dict(zip(SCORES, np.array(scores, np.float32).T, strict=True))
    table = AssetTable(
        asset=np.array(list(cases), object),
        fleet=np.full(len(cases), fleet, object),
        time=np.full(len(cases), NEVER),
        severity=np.array(severity),
        silent=np.array(silent),
        off=no,
        failed=no,
        scores=columns,
        distance=fleet.bundle.distance(columns),
        learned=np.full(len(cases), np.nan),
    )
    return assess(fleet, table, table.silent)
