"""Readings as they are gathered, a column at a time, so that they are never held twice."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agent.progress_bars import note
from agent.tables import header
from models.core.arrays import DAY, Bools, Floats, Ints
from models.core.errors import InputError
from models.core.history import History

CHUNK_CELLS = 2**22  # of a chunk's values
MOST_CELLS = 2 * 10**9  # 8 GB of values
_MOST_CLASHES = 0.2  # as a share of rows; a forgotten asset column gives a half or more
_ROWS = 2**16
_MOST_COUNTED = 2_500_000  # days; ISO 8601 ends with the year 9999


class Growing:
    """An array that grows in place; rows that nothing was put in hold `fill`."""

    def __init__(self, dtype: Any, fill: float = 0) -> None:
        self._array = np.empty(0, dtype)
        self._fill = fill

    def put(self, start: int, values: Floats) -> None:
        self._grow(start, start + len(values))
        with np.errstate(over="ignore"):
            self._array[start:] = values

    def clear(self, rows: Ints) -> None:
        self._array[rows] = self._fill

    def finish(self, length: int) -> Floats:
        """Give the array up."""
        self._grow(length, length)
        array, self._array = self._array, self._array[:0].copy()
        return array

    def _grow(self, start: int, stop: int) -> None:
        known = len(self._array)
        self._array.resize(stop, refcheck=False)
        self._array[known:start] = self._fill


@dataclass
class Columns:
    """Readings in any order."""

    assets: list[str]
    asset: Ints  # (readings,), index into assets
    time: Ints  # (readings,)
    usage: Floats  # (readings,) float64
    failure: Bools  # (readings,)
    channels: dict[str, Floats]  # each (readings,) float32
    usage_unit: str = "usage units"
    rul_cap: float | None = None
    held: dict[str, Bools] = field(default_factory=dict)  # by channel; as in `History`
    step: int | None = None
    causes: list[tuple[str, int, str]] = field(default_factory=list)  # as in `History`
    zone: str | None = None  # as in `History`

    def keep(self, rows: Ints) -> None:
        """Keep only these readings, in this order."""
        self.asset, self.time = self.asset[rows], self.time[rows]
        self.usage, self.failure = self.usage[rows], self.failure[rows]
        for table in (self.channels, self.held):
            for name, values in table.items():
                table[name] = values[rows]

    def group(self) -> None:
        """Put the readings in order of asset and time, and the assets in order of name."""
        present = np.flatnonzero(np.bincount(self.asset, minlength=len(self.assets)))
        ranked = sorted(present, key=lambda code: natural(self.assets[code]))
        rank = np.empty(len(self.assets), np.int64)
        rank[ranked] = np.arange(len(ranked))
        self.assets, self.asset = [self.assets[code] for code in ranked], rank[self.asset]
        if (order := sorting(self.asset, self.time)) is not None:
            self.keep(order)

    def merge_repeats(self) -> Ints:
        """Make one of the grouped readings that share asset and time; the first value counts.

        Returns the merged readings that lost a different value, once for each repeat with one.
        """
        repeat = np.zeros(len(self.time), bool)
        repeat[1:] = (self.asset[1:] == self.asset[:-1]) & (self.time[1:] == self.time[:-1])
        later = np.flatnonzero(repeat)
        if not len(later):
            return later
        kept = np.flatnonzero(~repeat)
        merged = later - np.arange(1, len(later) + 1)
        first = kept[merged]
        differs = np.zeros(len(later), bool)
        for values in (self.usage, *self.channels.values()):
            known = ~np.isnan(values[later])
            fills = np.flatnonzero(known & np.isnan(values[first]))
            fills = fills[np.unique(first[fills], return_index=True)[1]]
            values[first[fills]] = values[later[fills]]
            differs |= known & (values[later] != values[first])
        self.failure[first[self.failure[later]]] = True
        self.keep(kept)
        return merged[differs]

    def history(self, channels: Sequence[str] | None = None) -> History:
        """Return the readings as one history, giving up each column as it is copied."""
        names = list(self.channels if channels is None else channels)
        taken, self.channels = self.channels, {}
        sources = [taken.get(header.match(taken, name) or "") for name in names]
        values = np.empty((len(self.time), len(names)), np.float32)
        for start in reversed(range(0, len(values), _ROWS)):
            rows = values[start : start + _ROWS]
            absent = np.full(len(rows), np.nan, np.float32)
            if names:
                rows[:] = np.stack([absent if s is None else s[start:] for s in sources]).T
            rows[np.isinf(rows)] = np.nan
            for source in sources:
                if source is not None:
                    source.resize(start, refcheck=False)
        held = None
        if self.held and names:
            fresh = np.zeros(len(self.time), bool)
            masks = [self.held.get(header.match(taken, name) or "", fresh) for name in names]
            held = np.column_stack(masks)
        return History(
            self.assets, names, self.asset, self.time, self.usage, values, self.failure,
            self.usage_unit, self.rul_cap, held=held, step=self.step, causes=self.causes,
            zone=self.zone,
        )  # fmt: skip


def natural(name: str) -> tuple[list[Any], str]:
    """Return a sort key under which pump-2 comes before pump-10."""
    parts = re.split(r"([0-9]{1,30})", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def sorting(major: Ints, minor: Ints) -> Ints | None:
    """Return the stable order by a small code and then a time, or None if they stand so."""
    same = major[1:] == major[:-1]
    if ((major[1:] > major[:-1]) | (same & (minor[1:] >= minor[:-1]))).all():
        return None
    order = np.argsort(minor, kind="stable")
    # NumPy sorts 16-bit integers by radix, several times faster than wider ones.
    codes = major.astype(np.uint16) if major.max() < 2**16 else major
    return order[np.argsort(codes[order], kind="stable")]


def in_time_order(history: History) -> Iterator[History]:
    """Yield a history in chunks of bounded size, assets interleaved."""
    order = np.argsort(history.time, kind="stable")
    rows = chunk_rows(len(history.channels))
    for start in range(0, len(order), rows):
        yield history.take(order[start : start + rows])


def chunk_rows(channels: int) -> int:
    return CHUNK_CELLS // max(channels, 16)


def check_cells(where: str, rows: int, channels: int) -> None:
    if rows * channels > MOST_CELLS:
        raise InputError(
            f"{where}: {rows:,} readings of {channels:,} channels are above the limit of "
            f"{MOST_CELLS:,} values. Give fewer files, or leave channels out with --ignore."
        )


def check_channels(
    where: str, found: Collection[str], needed: Collection[str], ignored: Collection[str]
) -> None:
    """Raise unless each needed channel was found or is knowingly left out."""
    absent = [name for name in needed if header.match([*found, *ignored], name) is None]
    if absent:
        remedy = (
            "Is this the right bundle for the file? If the names hold assets, give --tag-pattern "
            "or --register."
            if len(absent) == len(needed)
            else "Rename the column, or do without the channel: --ignore NAME."
        )
        raise InputError(
            f"{where}: the model needs the channel{'s' * (len(absent) > 1)} "
            f"{header.listing(absent)}, but the file has {header.listing(found)}. " + remedy
        )


def report_clashes(where: str, columns: Columns, clashes: Ints, rows: int) -> None:
    """Tell of the readings at `clashes`, which lost a value to an earlier one; refuse many."""
    if not len(clashes):
        return
    name = header.quoted(columns.assets[columns.asset[clashes[0]]])
    moment = np.datetime64(int(columns.time[clashes[0]]), "ms").astype("datetime64[s]")
    found = (
        f"{where}: {len(clashes):,} rows repeat the asset and time of another with other "
        f"values, such as {name} at {moment}"
    )
    if len(clashes) > max(_MOST_CLASHES * rows, 1):
        raise InputError(
            f"{found}. If the file holds several assets, name their column with --asset; "
            "if it holds a row a tag, give --tag and --value; or export times with seconds."
        )
    note(f"{found}. The first of each is kept. For local times, give --timezone.")


def counted_days(count: Ints, where: str) -> Ints:
    """Return times for readings that are only counted: one a day from 2000-01-01."""
    if count.max(initial=0) > _MOST_COUNTED:
        raise InputError(
            f"{where}: has no times and more than {_MOST_COUNTED:,} readings of one asset. "
            "Add a column of times, and name it with --time."
        )
    return (10957 + count) * DAY
