"""What each event does to its asset, in its place among the readings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from agent.engine.cases.casework import Casework
from agent.engine.cases.isolation import Isolation
from agent.engine.cases.silence import Silence
from agent.engine.cases.work import WorkHistory
from agent.engine.scoring.condition import ConditionMonitor
from agent.engine.scoring.monitors import Monitors
from agent.engine.state.runs import group
from agent.engine.state.store import Store
from agent.messages.readings import ANSWERS, Event
from models.core.arrays import NEVER, Ints

_VERDICTS = (*ANSWERS, "normal", "undo_normal")


class Events:
    """Applies one engine's events."""

    def __init__(
        self, store: Store, monitors: Monitors, silence: Silence, work: WorkHistory,
        casework: Casework, isolation: Isolation,
    ) -> None:  # fmt: skip
        self._store, self._asset, self._monitors = store, store.groups["asset"], monitors
        self._silence, self._work, self._casework = silence, work, casework
        self._isolation = isolation

    def rounds(
        self, row: Ints, at: Ints, events: Sequence[tuple[int, Event]]
    ) -> Iterator[tuple[Ints, list[Event]]]:
        """Yield readings, then events, in turns such that each asset keeps its own order."""
        if not events:
            yield at, []
            return
        rounds: dict[int, list[Event]] = defaultdict(list)
        seen: dict[str, int] = defaultdict(int)
        for _, event in events:
            rounds[seen[event.asset]].append(event)
            seen[event.asset] += 1
        keys = np.sort([self._store.row(event.asset) << 32 | place for place, event in events])
        own = row[at] << 32
        turn = np.searchsorted(keys, own | at, side="right") - np.searchsorted(keys, own)
        order = group(turn)
        bounds = np.searchsorted(turn[order], np.arange(len(rounds) + 2))
        for index in range(len(rounds) + 1):
            yield at[order[bounds[index] : bounds[index + 1]]], rounds.get(index, [])

    def apply(self, events: list[Event]) -> list[Event]:
        """Apply events that are each of another asset. Return those that took effect."""
        renewed, applied = [], []
        for event in events:
            row = self._store.row(event.asset)
            # An answer about a misspelt asset must not bring that asset into being.
            if (event.kind in _VERDICTS and not self.is_known(row)) or not self._work.is_new(event):
                continue
            event = replace(event, kind="work_order") if event.ends_follow_up else event
            if event.kind == "normal":
                event = _meant(event, *self._monitors.of(row))
            with self._isolation.guard(row, event.time):
                self._apply(row, event)
            applied.append(event)
            if event.kind in ("repair", "failure", "retire"):
                self._asset["failed"][row] = event.kind == "failure"
                self._asset["mending"][row] = NEVER
                renewed.append(row)
        for monitor, _, own in self._monitors.split(np.array(renewed, np.int64)):
            monitor.renew(own.tolist())
        return applied

    def is_known(self, row: int) -> bool:
        """Return whether an asset has had a reading, a case or an event."""
        met = self._asset["since"][row] != NEVER
        return bool(met) or self._store.names[row] in self._casework.cases.records

    def _apply(self, row: int, event: Event) -> None:
        asset, kind, (monitor, own) = self._asset, event.kind, self._monitors.of(row)
        if asset["since"][row] == NEVER:
            asset["since"][row] = event.time
        rework = False
        if kind in ("work_order", "repair") and not self._isolation.replaying:
            self._casework.raise_follow_ups(row, event.time - 1)
        if kind in ("work_order", "repair") and event.activity:
            rework = self._work.add(event.asset, event.time, event.activity)
        mends = kind == "repair" and event.time <= asset["mending"][row]
        if kind in ("repair", "failure") and not (asset["failed"][row] or mends):
            monitor.shop_floor.break_down(own, event.time)
        if kind in ("failure", "retire"):
            self._silence.stop_watching(row, event.time, kind)
        if kind == "retire":
            asset["retired"][row] = event.time
        if kind == "close" and (event.case or "wear").startswith("wear"):
            monitor.dismiss(own)
        if kind == "normal":
            (monitor.accept_rest if event.accepts_stop else monitor.accept)(own, event.time)
        if kind == "undo_normal":
            monitor.undo(own)
        if not self._isolation.replaying:
            shown = None if self._casework.mirror["aside"][row] else monitor.symptoms.now(own)
            self._casework.apply(row, event, rework, shown)


def _meant(normal: Event, monitor: ConditionMonitor, row: int) -> Event:
    """Return an answer `normal` as what it is about: a doubtful stop, or how the asset runs."""
    if monitor.doubts_rest(row):
        normal = replace(normal, case=normal.case or "sensor")
    if normal.accepts_stop:  # once that case is over, it must not accept wear instead
        return normal if monitor.doubts_rest(row) else replace(normal, kind="note")
    if monitor.only_forecasts(row):
        # No behaviour is there to accept, and the forecast would be back in a moment.
        return replace(normal, kind="close", case="wear")
    return normal
