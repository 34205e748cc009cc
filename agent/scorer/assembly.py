"""Builds rows from tags that come one by one, or only when they change, in messages or in a file.

A row is one scan of an asset's tags, so every value that was sent stands in one. A scan ends when a
tag comes again, or after a pause of half the time between scans. A channel without a new value
keeps its last while that is held.
"""

from typing import NamedTuple

import numpy as np

from agent.engine.state.store import Store
from agent.messages.sparse import Sparse
from agent.messages.tags import HELD_STEPS, SLOWEST_PACE, default_hold
from agent.scorer.slots import Slots
from models.core.arrays import MINUTE, NEVER, SECOND, Bools, Floats, Ints
from models.core.compiled import compiled

USED, REPEATED, LATE = range(3)  # what became of a part
# A row stays open this long after its last tag, so that an asset with a slow clock can fill it.
_LINGER = 2 * SECOND
_LONGEST_PAUSE = 5 * MINUTE  # within a scan, where no bundle states a step


class Parts(NamedTuple):
    """What assets sent at some times. A value of inf is sent but bad, which ends a hold."""

    asset: Ints  # (parts,) rows of the store
    time: Ints  # (parts,)
    partition: Ints  # (parts,) int32; a row has that of its first part, and its offset
    offset: Ints  # (parts,)
    usage: Floats  # (parts,) float64
    cells: Sparse


class Rows(NamedTuple):
    """Assembled rows, each asset's in time order."""

    asset: Ints
    time: Ints
    partition: Ints
    offset: Ints
    usage: Floats
    values: Floats  # (rows, columns)
    held: Bools  # (rows, columns), true where the value is an earlier one

    @classmethod
    def blank(cls, size: int, width: int) -> "Rows":
        heads = (np.empty(size, kind) for kind in (np.int64, np.int64, np.int32, np.int64, float))
        shape = size, width
        return cls._make([*heads, np.empty(shape, np.float32), np.empty(shape, bool)])


class Assembler:
    """Keeps each asset's open row."""

    def __init__(
        self, store: Store, needed: int, step: int, hold: int | None, learns: bool = False
    ) -> None:
        """A row goes on early once it has its first `needed` columns, and any that it had lately.

        `step` is the longest time between scans. If the assembler `learns`, it is only a first
        guess, and without a `hold` each value is held by its own pace.
        """
        self._store, self._needed, self._step, self._learns = store, needed, step, learns
        self._pause = _LONGEST_PAUSE if learns else step // 2
        by_pace = default_hold(0 if learns else step), HELD_STEPS * learns
        self._hold = by_pace if hold is None else (hold, 0)  # at least so long, and so many paces
        self._row = store.declare(
            "row", origin=NEVER, time=NEVER, latest=NEVER, period=0, open=False, touched=NEVER,
            partition=np.int32(0), offset=0, before=0, lasting=-1,
        )  # fmt: skip
        # The usage counter, and then the columns. first: what the latest row was sent.
        self.cells = Slots(first=np.nan, last=np.nan, stamp=-1, pace=np.int32(0))

    def fit(self, assets: Ints, widths: Ints, lasting: Ints) -> None:
        """Give assets so many columns. Like the usage counter, one holds until it changes."""
        self.cells.widen(assets, widths + 1)
        self._row["lasting"][assets] = lasting

    def add(self, parts: Parts, wall: int = 0, early: bool = True) -> tuple[Rows, Ints]:
        """Return the rows that are ready, and what became of each part."""
        # Each part may end one row and complete the next. Unused memory is never touched.
        rows = Rows.blank(2 * len(parts.time), self._width(parts.asset))
        fates = np.full(len(parts.time), USED, np.int8)
        slowest = SLOWEST_PACE if self._learns else self._step
        rules = self._hold, self._needed, early, self._step, self._learns, slowest, self._pause
        cells = parts.cells.bounds, parts.cells.column, parts.cells.value.astype(float)
        count = _add(*self._state(), (*parts[:-1], *cells), rules, tuple(rows), fates)
        self._row["touched"][parts.asset] = wall
        return Rows._make(column[:count] for column in rows), fates

    def unsent(self) -> Ints:
        """Return the assets that have an open row."""
        return np.flatnonzero(self._row["open"][: len(self._store)])

    def times(self, assets: Ints) -> Ints:
        """Return the times of assets' latest rows."""
        return self._row["time"][assets]

    def periods(self, assets: Ints) -> Ints:
        """Return the time between assets' scans."""
        return np.where(self._row["period"][assets] > 0, self._row["period"][assets], self._step)

    def over(self, horizon: int, wall: int) -> Ints:
        """Return the assets whose open row no tag from `horizon` on could join."""
        state, assets = self._row, self.unsent()
        pause = np.minimum(self.periods(assets) // 2, self._pause)
        ended = np.maximum(state["latest"], state["time"])[assets] + pause < horizon
        return assets[ended & (np.abs(wall - state["touched"][assets]) >= _LINGER)]

    def close(self, assets: Ints) -> Rows:
        """Return the open rows of some assets."""
        assets = assets[self._row["open"][assets]]
        rows = Rows.blank(len(assets), self._width(assets))
        _close(*self._state(), assets, self._hold, tuple(rows))
        return rows

    def forget(self, asset: int) -> None:
        """Forget all that an asset has sent."""
        self._store.reset([asset], "row")
        self.cells.reset(np.array([asset]))

    def _width(self, assets: Ints) -> int:
        return int(self.cells.sizes(assets).max(initial=1)) - 1

    def _state(self) -> tuple[tuple, tuple]:
        cells = self.cells
        return tuple(self._row.values()), (cells.start, cells.size, *cells.arrays.values())


@compiled
def _add(row: tuple, cell: tuple, parts: tuple, rules: tuple, out: tuple, fates: Ints) -> int:
    origin, began, latest, period, is_open, _, row_partition, row_offset, before, _ = row
    base, size, first, last, stamp, pace = cell
    assets, times, partition, offset, usage, bounds, columns, values = parts
    hold, needed, early, step, learns, slowest, longest_pause = rules
    count = 0
    for at, asset in enumerate(assets):
        time, own, cells, stop = times[at], base[asset], bounds[at], bounds[at + 1]
        start = cells - int(not np.isnan(usage[at]))  # the counter stands before the cells
        fresh = again = repeated = False
        for place in range(start, stop):
            slot = own if place < cells else own + 1 + columns[place]
            if time == stamp[slot]:
                repeated = True
                # A notice of bad quality may keep the value's time.
                if np.isinf(usage[at] if place < cells else values[place]):
                    last[slot] = np.inf
            if time > stamp[slot]:
                fresh = True
                # The counter may come along with every tag of a scan.
                again |= (slot != own or stop == cells) and not np.isnan(first[slot])
        span = period[asset] if period[asset] else step
        pause = time - max(latest[asset], began[asset])
        apart = pause > min(span // 2, longest_pause) or time - began[asset] >= span
        patience = max(hold[0], hold[1] * span, span // 2)
        if start == stop and not apart:
            fates[at] = REPEATED
        elif (start < stop and not fresh) or time < began[asset] - patience:
            fates[at] = REPEATED if repeated else LATE
        if fates[at] != USED:
            continue
        begins = again or apart or not is_open[asset]
        if begins:
            if is_open[asset]:
                count = _send(row, cell, asset, hold, out, count)
            if origin[asset] == NEVER:
                origin[asset] = time
            before[asset] = max(began[asset], 0)
            # A tag that missed its row gets one just after it.
            began[asset], is_open[asset] = max(time, began[asset] + 1), True
            row_partition[asset], row_offset[asset] = partition[at], offset[at]
            first[own : own + size[asset]] = np.nan
        latest[asset] = max(latest[asset], time)
        # A learned period follows the quickest tag, and a pause does no more than double it.
        most = min(span * (1 + begins), slowest) if learns and period[asset] else slowest
        for place in range(stop - 1, start - 1, -1):
            slot = own if place < cells else own + 1 + columns[place]
            if time > stamp[slot]:
                if stamp[slot] >= 0 and slot != own:
                    gap, usual = min(time - stamp[slot], slowest), pace[slot]
                    period[asset] = min(gap, most)
                    if learns:
                        most = period[asset]
                        pace[slot] = min(max(gap, usual // 2), 2 * usual) if usual else gap
                first[slot] = last[slot] = usage[at] if place < cells else values[place]
                stamp[slot] = time
        # Until an asset has had one row, nobody knows which optional channels it sends.
        complete = early and ((begins and not learns) or began[asset] > origin[asset])
        lately = max(before[asset] - (period[asset] if period[asset] else step), 0)
        for slot in range(own + size[asset] - 1, own - 1, -1):
            if not complete:
                break
            awaited = 0 < slot - own <= needed or stamp[slot] >= lately
            complete = not (awaited and np.isnan(first[slot]))
        if complete:
            count = _send(row, cell, asset, hold, out, count)
    return count


@compiled
def _close(row: tuple, cell: tuple, assets: Ints, hold: tuple, out: tuple) -> None:
    count = 0
    for asset in assets:
        count = _send(row, cell, asset, hold, out, count)


@compiled
def _send(row: tuple, cell: tuple, asset: int, hold: tuple, out: tuple, at: int) -> int:
    _, began, _, period, is_open, _, partition, offset, _, lasting = row
    base, size, first, last, stamp, pace = cell
    out[0][at], out[1][at] = asset, began[asset]
    out[2][at], out[3][at] = partition[asset], offset[asset]
    usage, values, held = out[4:]
    for column in range(-1, size[asset] - 1):
        slot = base[asset] + 1 + column
        value, stands_in = first[slot], np.isnan(first[slot])
        if stands_in:
            lasts = hold[0] > 0 and (column < 0 or column == lasting[asset])
            longest = max(hold[0], hold[1] * max(period[asset], pace[slot]))
            value = last[slot] if lasts or began[asset] - stamp[slot] <= longest else value
        value = value if abs(value) < np.inf else np.nan
        if column < 0:
            usage[at] = value
        else:
            values[at, column], held[at, column] = value, stands_in and not np.isnan(value)
    for column in range(max(size[asset] - 1, 0), values.shape[1]):
        values[at, column], held[at, column] = np.nan, False
    is_open[asset] = False
    return at + 1
