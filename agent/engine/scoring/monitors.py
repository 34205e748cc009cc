"""Deals an engine's assets out to one monitor for each bundle, and moves them when that changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases.casework import Casework
from agent.engine.cases.work import WorkHistory
from agent.engine.scoring.assignments import Assignments
from agent.engine.scoring.condition import ConditionMonitor, Judged
from agent.engine.scoring.taught import Normal
from agent.engine.state.rows import Rows, dump, load
from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from agent.messages.notices import BundlePart, Notice
from agent.messages.tags import fold
from models.core.arrays import Bools, Floats, Ints
from models.diagnosis.examples import Example


class Monitors:
    """Rows are the engine's. Each monitor has a store of its own, as wide as its bundle needs."""

    def __init__(
        self,
        fleet: Fleet,
        store: Store,
        work: WorkHistory,
        casework: Casework,
        assignments: Assignments,
    ) -> None:
        self._fleet, self._store, self._work, self._casework = fleet, store, work, casework
        self.assignments, self.casebook = assignments, casework.casebook
        self.taught: dict[str, list[Normal]] = {}
        self._place = store.declare("place", monitor=np.int32(-1), row=0)
        self._monitors: dict[int, ConditionMonitor] = {}
        self._numbers: dict[str, int] = {}  # by bundle
        self._made = 0
        self._columns: dict[str, tuple[str, ...]] = {}  # of an open fleet's assets
        self._layouts: dict[tuple[str, ...], tuple[str, ...]] = {}  # so that alike ones share one

    def __iter__(self) -> Iterator[ConditionMonitor]:
        return iter(self._monitors.values())

    @property
    def common(self) -> ConditionMonitor | None:
        """Return the monitor of the assets that have no bundle of their own, if there are any."""
        return self._monitors.get(self._numbers.get(self.assignments.common.id, -1))

    def of(self, row: int) -> tuple[ConditionMonitor, int]:
        """Return an asset's monitor, and its row there."""
        self._admit(np.array([row]))
        return self._monitors[self._place["monitor"][row]], int(self._place["row"][row])

    def split(self, rows: Ints) -> Iterator[tuple[ConditionMonitor, Ints | slice, Ints]]:
        """Yield each monitor of some rows, with their places among those and their rows in it."""
        self._admit(rows)
        number, own = self._place["monitor"][rows], self._place["row"][rows]
        if len(rows) and (number == number[0]).all():
            yield self._monitors[number[0]], slice(None), own
        elif len(rows):
            order = np.argsort(number, kind="stable")
            for some in np.split(order, np.flatnonzero(np.diff(number[order])) + 1):
                yield self._monitors[number[some[0]]], some, own[some]

    def columns_of(self, asset: str) -> tuple[str, ...]:
        """Return the channels in the columns of an asset's readings."""
        return self._columns.get(asset, () if self._fleet.open else tuple(self._fleet.channels))

    def name_columns(self, asset: str, names: Iterable[str]) -> None:
        layout = tuple(names)
        self._columns[asset] = self._layouts.setdefault(layout, layout)
        row = self._store.find(asset)
        if row is not None and self._place["monitor"][row] >= 0:
            self._wire(*self.of(row))

    def heed(self, notice: Notice) -> None:
        """Follow a notice, and move the assets whose bundle it changes."""
        if isinstance(notice, Example):
            for monitor in self if self.casebook.add(notice) else ():
                monitor.symptoms.review_all()
            return
        if isinstance(notice, BundlePart):
            self.assignments.add(notice)
            return
        self.assignments.adopt(notice)
        named = map(self._store.find, self._store.names if notice.assets is None else notice.assets)
        rows = np.array([row for row in named if row is not None], np.int64)
        for old, _, own in list(self.split(rows[self._place["monitor"][rows] >= 0])):
            bundle, names = old.fleet.bundle.id, old.store.names
            leaves = np.array([self.assignments.of(names[row]).id != bundle for row in own])
            for row in own[~leaves].tolist():
                self._wire(old, row)
            # A few at a time, or a large fleet's state would stand in memory three times.
            for some in np.array_split(own[leaves], leaves.sum() // 1000 + 1) * int(leaves.any()):
                self._place["monitor"][old.link["owner"][some]], old.link["owner"][some] = -1, -1
                self.load(dump(old.fleet, old.store, some))
            if not len(old.rows()):
                del self._monitors[self._numbers.pop(bundle)]

    def load(self, stored: Rows) -> None:
        """Take up some assets' state, which may be that of another bundle's monitor."""
        for monitor, places, own in self.split(self._store.rows(stored.names)):
            monitor.rebuild(own, load(monitor.fleet, monitor.store, own, stored, places))

    def advance(
        self, runs: Runs, time: Ints, usage: Floats, values: Floats, held: Bools | None, live: bool,
        wanted: tuple[bool, int | None],
    ) -> Judged:  # fmt: skip
        """Judge readings. `wanted` is whether to return scores, and how many expected values."""
        result, (every, width) = None, wanted
        for monitor, some, row in self.split(runs.row):
            if isinstance(some, slice) and not self._is_wired(monitor):
                return monitor.advance(Runs(row), time, usage, values, held, live, every)
            source = monitor.link["source"][row]
            given = _pick(values[some], source, np.nan)
            marks = None if held is None else _pick(held[some], source, False)
            part = monitor.advance(Runs(row), time[some], usage[some], given, marks, live, every)
            if width is not None and part.expected is not None:
                expected = np.full((len(row), width + 1), np.nan, np.float32)  # the last is spare
                columns = np.minimum(source[:, : part.expected.shape[1]], width)
                expected[np.arange(len(row))[:, None], columns] = part.expected
                part = part._replace(expected=expected[:, :-1])
            result = result or Judged.blank(len(time), *wanted)
            for whole, own in zip(result, part, strict=True):
                if whole is not None:
                    whole[some] = own
        assert result
        return result

    def _is_wired(self, monitor: ConditionMonitor) -> bool:
        """Return whether readings must be rearranged for a monitor."""
        return self._fleet.open or monitor.fleet.channels != self._fleet.channels

    def _admit(self, rows: Ints) -> None:
        """Give each asset that has none its place in the monitor of its bundle."""
        if not len(new := rows[self._place["monitor"][rows] < 0]):
            return
        names, by_bundle = self._store.names, defaultdict(list)
        for row in np.unique(new).tolist():
            by_bundle[self.assignments.of(names[row]).id].append(row)
        for name, owners in by_bundle.items():
            if name not in self._numbers:
                self._numbers[name], self._made = self._made, self._made + 1
                view = replace(
                    self._fleet,
                    bundle=self.assignments.of(names[owners[0]]),
                    open=False,
                    columns=(),
                )
                self._monitors[self._numbers[name]] = ConditionMonitor(
                    view, self._work, self._casework, self.taught
                )
            monitor = self._monitors[self._numbers[name]]
            own = monitor.admit([names[row] for row in owners], owners)
            self._place["monitor"][owners], self._place["row"][owners] = self._numbers[name], own
            monitor.link["source"][own] = np.arange(len(monitor.fleet.channels))
            for row in own.tolist() if self._is_wired(monitor) else ():
                self._wire(monitor, row)

    def _wire(self, monitor: ConditionMonitor, row: int) -> None:
        """Note which of an asset's columns holds each of its monitor's channels."""
        asset = monitor.store.names[row]
        names = self.columns_of(asset)
        places = {fold(name): at for at, name in enumerate(names) if len(name) > 1}
        places |= {name: at for at, name in enumerate(names)}
        source = [places.get(name, places.get(fold(name), -1)) for name in monitor.fleet.channels]
        monitor.link["source"][row] = source
        unmodelled = not monitor.fleet.bundle.models and self.assignments.lacks_one(asset)
        monitor.link["unmodelled"][row] = unmodelled


def _pick(table: Floats, source: Ints, blank: float) -> Floats:
    """Return each row's chosen columns; `blank` for a column that it doesn't have."""
    if not table.shape[1]:
        return np.full(source.shape, blank, table.dtype)
    picked = table[np.arange(len(table))[:, None], np.minimum(source, table.shape[1] - 1)]
    picked[(source < 0) | (source >= table.shape[1])] = blank
    return picked
