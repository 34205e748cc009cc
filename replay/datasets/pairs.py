"""Tables in which each tag has a column of times of its own, as historians export them."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.tables.blocks import RowBlock
from agent.tables.header import TIME_WORDS, named, title
from agent.tables.texts import share
from replay.datasets.roles import ASSET_NAMES, TAG_NAMES, VALUE_NAMES, find_qualities, refuse_twins
from replay.datasets.timeline import TIME_NAMES, Timing, counts_time
from replay.tables.numbers import is_figure
from replay.tables.times import looks_like_dates
from replay.tables.zone_column import find_zone_columns

TAG, VALUE = "(tag)", "(value)"


class Pairs:
    """Turns such a table's blocks into those of a long table. It is false for any other table."""

    def __init__(self, where: str, sample: RowBlock, asset: Collection[str | None]) -> None:
        self._tags: list[tuple[str, Timing, str, list[str]]] = []  # name, times, values, qualities
        zones = find_zone_columns(sample, sample.cells)
        groups = _groups(sample, {*asset, *zones, *named(sample.cells, ASSET_NAMES)})
        # Where each column of times has one of zones, they stand in the same order.
        own_zones = [n for n in sample.cells if n in zones] if len(zones) == len(groups) else []
        for at, time in enumerate(name for name in sample.cells if name in groups):
            groups[time] += own_zones[at : at + 1]
        for time, columns in groups.items():
            timing = Timing.of(time, sample, columns)
            columns = [name for name in columns if name not in timing.columns]
            qualities = find_qualities(sample, columns, single=len(columns) == 2)
            for name in columns:
                if name not in qualities:
                    tag = title(name) if _has_own_name(name) else _without_time(time)
                    own = [quality for quality in qualities if name in qualities[quality]]
                    self._tags.append((tag or title(name) or name, timing, name, own))
        refuse_twins(
            where, [tag for tag, _, name, _ in self._tags if is_figure(sample.cells[name])]
        )
        used = {*groups, *(name for columns in groups.values() for name in columns)}
        self._shared = [name for name in sample.cells if name not in used]
        self.time = str(self._tags[0][1]) if self._tags else ""

    def __bool__(self) -> bool:
        return bool(self._tags)

    def long(self, block: RowBlock) -> RowBlock:
        """Return a row for each value."""
        blocks = []
        for tag, timing, values, qualities in self._tags:
            own = {self.time: timing.cells(block), VALUE: block.cells[values]}
            own["quality"] = block.cells[qualities[0]] if qualities else pa.nulls(len(block))
            if timing.zones:
                own["time zone"] = block.cells[timing.zones[0]]
            cells = {name: column.cast(pa.string()) for name, column in own.items()}
            cells |= {name: block.cells[name] for name in self._shared}
            cells[TAG] = pa.repeat(tag, len(block))
            rows = np.flatnonzero(pc.or_(own[self.time].is_valid(), own[VALUE].is_valid()))
            blocks.append(RowBlock(cells, block.lines).take(rows))
        return RowBlock.joined(blocks, list(blocks[0].cells))


def _groups(sample: RowBlock, shared: Collection[str | None]) -> dict[str, list[str]]:
    """Return the columns that go with each column of times, if names or layout bear that out."""
    cells = {
        n: c for n, c in sample.cells.items() if n not in shared and (title(n) or share(c, ""))
    }
    hinted = named(cells, rf"t\d*|.*({TIME_WORDS}).*")
    hinted += [name for name in cells if re.search(r"(?i)[\W_]ts$", name)]
    times = [
        name
        for name, column in cells.items()
        if looks_like_dates(column)
        or (name in hinted and (counts_time(name, column) or not share(column, "")))
        or (title(name) != name and named([name], TIME_NAMES) and is_figure(column))
    ]
    if len(times) < 2 or (named(cells, TAG_NAMES) and named(cells, VALUE_NAMES)):
        return {}
    groups: dict[str, list[str]] = {}
    own: list[str] = []
    # A time stands before its values, unless the last column is one.
    for name in reversed(cells) if [*cells][-1] in times else cells:
        if name in times:
            own = groups[name] = []
        else:
            own.append(name)

    def belongs(time: str, name: str) -> bool:
        stem = _letters(_without_time(time))
        alike = _letters(title(time)) == _letters(title(times[0]))
        if alike or not _has_own_name(name) or (stem and stem in _letters(name)):
            return True
        # Times and values take turns, and unlike a date of service, these times never repeat.
        moments = cells[time].drop_null()
        return len(cells) == 2 * len(times) and len(moments.unique()) == len(moments) > 1

    return groups if all(any(belongs(t, name) for name in groups[t]) for t in times) else {}


def _has_own_name(column: str) -> bool:
    return bool(title(column)) and not named([column], VALUE_NAMES)


def _without_time(column: str) -> str:
    return re.sub(rf"(?i)({TIME_WORDS}|\b(ts|utc)\b|_ts?$)|\(\W*\)", "", title(column)).strip(
        " ._-()"
    )


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", text.casefold())
