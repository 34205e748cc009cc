"""Makes one file of several.

Only the files of a block are merged: 2^n segments, from a multiple of 2^n on. So two workers that
both believe a partition theirs can't make files that overlap in part.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from agent.history import arrow
from agent.history.layout import Part
from agent.history.parquet import Opened, Rows, group_rows
from agent.history.storage import LARGEST_FILE

FEW = 8  # files that are worth a merge
_MOST_FILES = 2 * FEW - 1  # in one merge, which holds a row group of each; more have FEW in a half
_MOST_ROWS = 1 << 21  # in one file, whose footer is read for every question


def blocks(parts: Sequence[Part], settled: int) -> Iterator[Sequence[Part]]:
    """Yield the parts of one stream to merge. Every segment before `settled` must be stored."""

    def search(some: Sequence[Part], start: int, size: int, last: bool) -> Iterator[Sequence[Part]]:
        """A block is the `last` to be merged if the one around it has grown too large."""
        if len(some) < 3:
            return
        complete = start + size <= settled
        fits = sum(p.rows for p in some) <= _MOST_ROWS and sum(p.size for p in some) <= LARGEST_FILE
        if complete and fits and len(some) <= _MOST_FILES:
            if last or len(some) >= FEW:
                yield some
            return
        half, last = size // 2, complete and not fits
        yield from search([p for p in some if p.first < start + half], start, half, last)
        yield from search([p for p in some if p.first >= start + half], start + half, half, last)

    return search(parts, 0, 1 << max((part.last for part in parts), default=0).bit_length(), False)


def merged(files: Sequence[Opened]) -> Iterator[Rows]:
    """Yield the rows of consecutive files, asset by asset, a row group at a time."""
    assets = sorted({name for file in files for name in file.assets})
    codes = {name: code for code, name in enumerate(assets)}
    run_asset = np.array([codes[name] for file in files for name in file.assets], np.int32)
    run_file = np.arange(len(files), dtype=np.int8).repeat([len(file.assets) for file in files])
    order = np.argsort(run_asset, kind="stable")
    count = np.concatenate([file.count for file in files])[order]
    asset, source = run_asset[order].repeat(count), run_file[order].repeat(count)

    schema = pa.unify_schemas([file.schema for file in files])
    cursors, size = [_Cursor(file) for file in files], group_rows(schema)
    for start in range(0, len(asset), size):
        own = source[start : start + size]
        tables = [pa.Table.from_batches([], schema)]
        for cursor, rows in zip(cursors, np.bincount(own).tolist(), strict=False):
            tables += cursor.take(rows)
        places = np.empty(len(own), np.int32)
        places[np.argsort(own, kind="stable")] = np.arange(len(own))
        table = arrow.joined(tables).take(arrow.column(places))
        yield Rows(table, assets, asset[start : start + size].astype(np.int64))


def regrouped(pieces: Iterator[Rows]) -> Iterator[Rows]:
    """Yield pieces joined, so that what thinning leaves of them makes no tiny row groups."""
    held: list[Rows] = []

    def joined() -> Rows:
        table = arrow.joined([rows.table for rows in held])
        return Rows(table, held[0].assets, np.concatenate([rows.asset for rows in held]))

    for rows in pieces:
        if held and sum(len(one.asset) for one in [*held, rows]) > group_rows(rows.table.schema):
            yield joined()
            held = []
        held.append(rows)
    if held:
        yield joined()


class _Cursor:
    """Hands out a file's rows in order."""

    def __init__(self, file: Opened) -> None:
        self._file, self._group = file, 0
        self._rest: pa.Table | None = None

    def take(self, rows: int) -> Iterator[pa.Table]:
        while rows:
            if not self._rest:
                self._rest, self._group = self._file.read(self._group).table, self._group + 1
            some, self._rest = self._rest.slice(0, rows), self._rest.slice(rows)
            rows -= len(some)
            yield some
