"""Rows of any shape: which of them names the columns, and which hold data."""

import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from agent.progress_bars import note
from agent.tables.blocks import RowBlock, Source
from agent.tables.header import TIME_WORDS, column_names, fold, named
from agent.wording import listing
from models.core.errors import InputError

ROWS_SEARCHED = 100
TAIL = 10  # rows searched for totals
Row = tuple[int, list[str]]  # a line's number and its cells
_BLOCK = 20_000
_FIGURE = re.compile(r"[-+(]?[\d.,' ]*\d[\d.,' ]*([eE][-+]?\d+)?[%)]?")
_DATE = re.compile(
    r"\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{1,4}([-. T_,].*)?|\d{8}T\d{4}.*"
)
_SUMMARY = re.compile(r"(grand |sub)?totals?\b.*|(sum|average|avg|mean|min|max|count):?", re.I)
# Comments ("# 7" is an asset), InfluxDB's annotations, Campbell's first line and WinCC's markers.
_REMARK = re.compile(r"# (?!\d+$)|//|#(group|datatype|default)\b|TOA(5|CI1)$|\$RT_\w+\$$")


def filled(row: Sequence[str]) -> int:
    return len(row) - [*map(str.strip, row)].count("")


def is_remark(row: Sequence[str]) -> bool:
    """Tell whether a row is empty, a ruled line, or a remark of a person or a program."""
    text = next(filter(None, map(str.strip, row)), "")
    return bool(_REMARK.match(text)) or (
        text[:1] in "-=_+" and not re.search(r"[^-=_+\s]", "".join(row))
    )


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str] = ()) -> int | None:
    """Return which of a table's first rows names its columns, below any title.

    It is the first with the most `expected` names, about the table's width, and the most words:
    the rows of a title are of other widths, and those of data spend cells on numbers and dates.
    """
    fills = [0 if is_remark(row) else filled(row) for row in rows]
    body = [(fill, len(row)) for fill, row in zip(fills, rows, strict=True) if fill]
    if not body:
        return None
    usual, width = map(statistics.median_low, zip(*body[len(body) // 2 :], strict=True))
    names = {fold(name) for name in expected}
    best, best_score, dated = None, (0, False, 0, False), 0
    for index, row in enumerate(rows):
        if 2 * fills[index] < usual or fills[index] < min(usual, 2):
            continue
        cells = [*map(str.strip, row)]
        if any(map(_DATE.fullmatch, cells)):
            dated += fills[index] >= usual
            continue
        words = sum(1 for cell in cells if cell and not _FIGURE.fullmatch(cell))
        known = sum(fold(cell) in names for cell in cells) if names else 0
        # Above two columns, a title such as "Site,Plant A" is as wide and as wordy as the header.
        timed = fills[index] == 2 and bool(named(cells, f"({TIME_WORDS}){{1,2}}(utc)?"))
        score = (known, abs(len(row) - width) < 2 and words == fills[index], words, timed)
        if words and score > best_score and (dated < 5 or known):
            best, best_score = index, score
    return best


def titles_of(rows: Sequence[Sequence[str]], top: int) -> list[str]:
    """Return a header. Names that repeat in groups take their group's from the row above."""
    titles = [title.strip() for title in rows[top]]
    labels = {
        at: cell.strip() for at, cell in enumerate(rows[top - 1] if top else ()) if cell.strip()
    }
    if len(starts := list(labels)) > 1 and (size := starts[1] - starts[0]) > 1:
        groups = {tuple(titles[start : start + size]) for start in starts}
        if len(groups) == 1 and starts == [*range(starts[0], starts[-1] + 1, size)]:
            for at in range(starts[0], min(starts[-1] + size, len(titles))):
                label = labels[at - (at - starts[0]) % size]
                titles[at] = label if fold(titles[at]) == "value" else f"{label} {titles[at]}"
    return titles


def no_header(where: str) -> InputError:
    return InputError(
        f"{where}: found no row that names the columns in its first {ROWS_SEARCHED} lines. "
        "Add one, or name the data set with --format cmapss."
    )


class Body:
    """The rows below a header."""

    def __init__(self, titles: Sequence[str], name: str) -> None:
        self._name = name
        self._titles = [title.strip() for title in titles]
        self.words = {title for title in self._titles if not _FIGURE.fullmatch(title)} - {""}
        self.columns = column_names(titles, name)
        self.order = self.columns  # under the latest header, since joined exports may differ

    def block(self, rows: Iterable[Row], wanted: list[str], last: bool) -> RowBlock:
        """Return rows as a block, without those that hold no data."""
        kept = [(line, row) for line, row in rows if not is_remark(row)]
        while last and kept and _is_summary(kept[-1][1], kept[max(len(kept) - TAIL, 0)][1]):
            kept.pop()
        lines, table = [], []
        for line, row in kept:
            row, width = [*map(str.strip, row)], len(self.order)
            if self._is_header(row):
                self.order = column_names(row, self._name)
                if new := [name for name in row if name and name not in self._titles]:
                    note(f"{self._name}, line {line}: left out the new columns {listing(new)}.")
            elif any(row[width:]):
                raise InputError(
                    f"{self._name}, line {line}: has {len(row)} cells under {width} column names. "
                    "Put quotes around cells that hold the separator, such as numbers with a comma."
                )
            else:
                lines.append(line)
                table.append(dict(zip(self.order, row, strict=False)))
        cells = {c: pa.array([row.get(c) or None for row in table], pa.string()) for c in wanted}
        return RowBlock(cells, np.array(lines, np.int64))

    def _is_header(self, row: list[str]) -> bool:
        shared = len(self.words.intersection(row))
        return row[: len(self._titles)] == self._titles or (shared > 1 and 2 * shared > filled(row))


def open_rows(rows: list[list[str]], name: str, expected: Collection[str]) -> Source:
    """Return the table in the rows of a sheet or a page."""
    top = find_header(rows[:ROWS_SEARCHED], expected)
    if top is None:
        raise no_header(name)
    body = Body(titles_of(rows, top), name)

    def blocks(wanted: list[str]) -> Iterator[RowBlock]:
        for start in range(top + 1, len(rows), _BLOCK):
            numbered = enumerate(rows[start : start + _BLOCK], start + 1)
            yield body.block(numbered, wanted, start + _BLOCK >= len(rows))

    return Source(name, body.columns, blocks, "\n".join(map(" ".join, rows[:top])))


def _is_summary(row: Sequence[str], usual: Sequence[str]) -> bool:
    """Tell whether a row at a table's end is a total or a closing line, given a `usual` row."""
    at, label = next((i, cell.strip()) for i, cell in enumerate(row) if cell.strip())
    if any(_DATE.fullmatch(cell.strip()) or re.fullmatch(r"\d{9,}", cell) for cell in row):
        return False
    if (filled(row) == 1 and filled(usual) > 2) or (at == 0 and label.casefold() == "total"):
        return True
    above = usual[at].strip() if at < len(usual) else ""
    out_of_place = filled(row) < filled(usual) or _DATE.fullmatch(above) or _FIGURE.fullmatch(above)
    return bool(_SUMMARY.fullmatch(label) and out_of_place)
