"""Turns a fleet's readings into the whole rows that the engine takes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.store import Store
from agent.messages.distinct import distinct
from agent.messages.frames import Sourced
from agent.messages.readings import widened
from agent.messages.tags import default_hold
from agent.scorer.assembly import LATE, REPEATED, Assembler, Parts, Rows
from agent.scorer.columns import FixedColumns
from agent.scorer.partial_rows import PartialRows
from agent.shapes.base import Sends
from agent.shapes.registry import SHAPES
from models.core.arrays import NEVER, Ints, Texts


class Taken(NamedTuple):
    """What came of some readings."""

    rows: list[Sourced]
    late: Sourced | None = None
    repeated: int = 0
    failures: Sourced | None = None  # parts after which their asset failed


def sends_of(fleet: Fleet) -> Sends:
    """Return how a fleet's tags come. Those of a register may come from anywhere, at any time."""
    return "on_change" if fleet.register.tags else SHAPES[fleet.config.shape].sends(fleet.config)


def hold_of(fleet: Fleet) -> int | None:
    """Return how long a fleet's values are held, or None if it is meant to send whole rows."""
    config = fleet.config
    usual = {"rows": None, "polled": 0, "on_change": default_hold(fleet.step)}
    return usual[sends_of(fleet)] if config.hold is None else config.hold


class TagRows:
    """Passes whole rows on, and assembles the others."""

    def __init__(self, fleet: Fleet, store: Store, columns: FixedColumns) -> None:
        hold, needed = hold_of(fleet), len(fleet.bundle.profile.channels)
        self._partial = PartialRows(fleet, store) if hold is None else None
        self.store = self._partial.assets if self._partial else store
        stated = 0 if hold == 0 else fleet.config.hold
        self.assembler = Assembler(self.store, needed, fleet.step, stated, learns=fleet.open)
        self._doubt = self.store.declare("doubt", wrong_clock=False)
        self._columns, self._step = columns, fleet.step

    def take(self, readings: Sourced, wall: int) -> Taken:
        """Take the next readings."""
        whole, parts = self._partial.split(readings) if self._partial else (None, readings)
        rows = [as_rows(whole, self._columns)] if whole else []
        if parts is None:
            return Taken(rows)
        names, place = distinct(parts.asset)
        asset = self.fit(names)[place]
        heads = map(np.array, (parts.time, parts.partition, parts.offset, parts.usage))
        ready, fates = self.assembler.add(Parts._make([asset, *heads, parts.sparse()]), wall)
        self._doubt["wrong_clock"][asset] = parts.error != 0
        late, repeated = fates == LATE, int((fates == REPEATED).sum())
        failed = parts.failure & ~late
        late_parts, failures = (parts.take(some) if some.any() else None for some in (late, failed))
        return Taken(rows + self._readings(ready), late_parts, repeated, failures)

    def fit(self, assets: Texts | list[str]) -> Ints:
        """Give assets their columns in the assembler, and return their rows in its store."""
        rows = self.store.rows(assets)
        self.assembler.fit(rows, self._columns.widths(assets), self._columns.running(assets))
        return rows

    def close_before(self, horizon: int, wall: int) -> list[Sourced]:
        """Return the open rows whose scan has ended by `horizon`."""
        over = self.assembler.over(horizon, wall)
        return self._readings(self.assembler.close(over)) if len(over) else []

    def close_asset(self, asset: str, time: int) -> list[Sourced]:
        """Return an asset's open row if it began by a time."""
        if self.store.find(asset) is None:
            return []
        own = self.store.rows([asset])
        return self._readings(self.assembler.close(own[self.assembler.times(own) <= time]))

    def start_over(self, asset: str) -> list[Sourced]:
        """Return an asset's open row, and forget its times."""
        rows = self.close_asset(asset, -NEVER)
        if (row := self.store.find(asset)) is not None:
            self.assembler.forget(row)
        return rows

    def oldest_open(self, since: int) -> int:
        """Return the time of the oldest row from a time on.

        Wrong clocks hold nobody up, and nor do the long scans of an open fleet's slow assets.
        """
        assets = self.assembler.unsent()
        brisk = self.assembler.periods(assets) <= self._step
        time = self.assembler.times(assets[brisk & ~self._doubt["wrong_clock"][assets]])
        return int(time.min(where=time >= since, initial=-NEVER))

    def _readings(self, rows: Rows) -> list[Sourced]:
        size = len(rows.time)
        if not size:
            return []
        names = np.fromiter(map(self.store.names.__getitem__, rows.asset.tolist()), object, size)
        width = _width(names, self._columns)
        return [
            Sourced(
                names, rows.time, rows.usage, widened(rows.values, width, np.nan),
                np.zeros(size, bool), rows.partition, rows.offset, np.zeros(size, np.int8),
                np.zeros(size, np.int64),
                held=widened(rows.held, width, False) if rows.held.any() else None,
            )
        ]  # fmt: skip


def as_rows(readings: Sourced, columns: FixedColumns) -> Sourced:
    """Return whole rows as the engine takes them: in a table, and with NaN for a bad value."""
    if readings.cells is not None:
        values = readings.cells.dense(_width(readings.asset, columns))
        readings = replace(readings, values=values, cells=None, pace=None)
    for name in ("values", "usage"):
        array = getattr(readings, name)
        if (bad := np.isinf(array)).any():
            changes: dict = {name: np.where(bad, np.nan, array)}
            readings = replace(readings, **changes)
    return readings


def _width(assets: Texts, columns: FixedColumns) -> int:
    return int(columns.widths(assets).max(initial=1))
