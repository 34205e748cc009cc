"""Gathers the rows of a history's tables, a block at a time."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.progress_bars import ProgressBar, note
from agent.tables import header
from agent.tables.blocks import RowBlock, Source
from agent.tables.texts import Names
from models.core.arrays import NEVER, Bools, Floats
from models.core.errors import InputError
from models.core.history import Layout
from replay.datasets.columns import Columns, Growing, check_cells
from replay.datasets.flags import Qualities, read_failures
from replay.datasets.long import Samples, assemble
from replay.datasets.pairs import TAG, VALUE, Pairs
from replay.datasets.roles import Roles, find_roles, split_quality
from replay.datasets.tag_groups import SAMPLE, USAGE, Groups, TagGroups
from replay.datasets.timeline import read_all_times, zone_of_all
from replay.tables.numbers import NumberReader
from replay.tables.times import TimeColumn
from replay.tables.units import Units


class Gathered:
    """The rows of all files so far."""

    def __init__(self, layout: Layout, channels: Sequence[str] | None) -> None:
        self._layout = layout
        self._wanted = None if channels is None else {header.fold(name) for name in channels}
        self.tags = TagGroups(layout, self._wanted)
        self._by_file = True  # no column has named an asset
        self._left_out: dict[str, str] = {}  # why, by column or tag
        self.zone: str | None = None  # that the files' times are in, once they are finished
        self.timed = False
        self._rows = 0
        self._long: bool | None = None
        self._assets, self._tags = Names(), Names()
        self._asset, self._tag = Growing(np.int32), Growing(np.int32)
        self._failure, self._values = Growing(bool), {USAGE: Growing(float, np.nan)}
        self._units = Units()
        self._unread: dict[str, str] = {}  # notes, by channel
        self._words: Counter[str] = Counter()
        self._times: list[tuple[int, TimeColumn]] = []  # with each file's first row

    def add(self, source: Source, own_name: str, progress: ProgressBar) -> None:
        """Gather a file's rows; `own_name` is its asset where nothing in it names one."""
        self.tags.seen |= dict.fromkeys(source.columns)
        blocks: Iterator[RowBlock] = filter(len, source.blocks(source.columns))
        if (first := next(blocks, None)) is None:
            note(f"{source.name}: has no rows below its header.")
            return
        layout, blocks = self._layout, itertools.chain([first], blocks)
        if pairs := Pairs(source.name, first, [header.match(source.columns, layout.asset or "")]):
            layout = msgspec.structs.replace(layout, time=pairs.time, tag=TAG, value=VALUE)
            first, blocks = pairs.long(first), map(pairs.long, blocks)
        roles = find_roles(source.name, first, layout, self._wanted or (), bool(self.tags.listed))
        self._by_file &= not roles.asset
        if self._long not in (None, bool(roles.tag)):
            raise InputError(f"{source.name}: long and wide tables can't be mixed. Give one kind.")
        self._long = bool(roles.tag)
        self._left_out |= roles.left_out
        known: dict[str, Groups] = {}  # by what the table says is the asset
        numbers = NumberReader(source.name, layout.decimal, source.semicolons, self._units)
        start, times, lines, qualities = self._rows, [], [], Qualities()
        zones: list[pa.Array] = []
        for owner, block in self.tags.by_owner(blocks, roles, own_name):
            if is_first := owner not in known:
                known[owner] = self.tags.groups(source.name, roles, owner)
            groups = known[owner]
            numbers.learn([block.cells[name] for group in groups.values() for name in group])
            for asset, group in groups.items():
                at, values = self._rows, _read_values(block, group, roles.tag, numbers)
                own = self.tags.roles_of(asset, roles, owner)
                rows = self._put(source.name, block, own, asset or own_name, values)
                kept = block if rows.all() else block.take(np.flatnonzero(rows))
                for name, qualified in roles.quality.items():
                    if spoiled := [self._values[group[c]] for c in qualified if c in group]:
                        qualities.add(split_quality(name)[1], kept.cells[name], spoiled, at)
                if roles.time:
                    times.append(roles.time.cells(kept))
                    for name in roles.time.zones[:1]:
                        zones.append(kept.cells[name].cast(pa.string()).dictionary_encode())
                    lines.append(kept.lines.astype(np.int32))
            if is_first:
                self._drop_prose(block, groups, numbers)
            numbers.teach(source.figures)
            check_cells(source.name, self._rows, len(self._values))
            progress.advance()
        qualities.apply(source.name)
        used = (group for groups in known.values() for group in groups.values())
        for name, channel in {item for group in used for item in group.items()}:
            self._words[channel] += numbers.words[name]
            if name in numbers.unread:
                self._unread.setdefault(channel, numbers.unread[name])
        if times and roles.time:
            stated = pa.concat_arrays(zones) if zones else None
            zone = roles.time.zone(source.name, source.title, layout.timezone, stated)
            cells = pa.chunked_array(times)
            column = TimeColumn(source.name, str(roles.time), cells, np.concatenate(lines), zone)
            self._times.append((start, column))

    def _drop_prose(self, block: RowBlock, groups: Groups, numbers: NumberReader) -> None:
        """Stop reading columns of ever new text, which would be slow and give nothing."""
        for group in groups.values():
            for name in [name for name in group if numbers.words[name] == len(block)]:
                if group[name] != SAMPLE and len(block.cells[name].unique()) > 100:
                    del group[name]

    def _put(
        self, where: str, block: RowBlock, roles: Roles, asset: str, values: dict[str, Floats]
    ) -> Bools:
        """Keep a block's readings, and return which of its rows those are."""
        if roles.asset:
            codes = self._assets.codes(block.cells[roles.asset])
        else:
            codes = np.full(len(block), self._assets.code(asset), np.int32)
        tags = self._tags.codes(block.cells[roles.tag]) if roles.tag else codes
        said = np.zeros(len(block), bool)
        for column in values.values():
            said |= ~np.isnan(column)
            if said.all():
                break
        # A row of units or a remark has neither a number nor anything like a time.
        when = roles.time.date[0] if roles.time else next(iter(block.cells))
        rows = said | _has_digit(block.cells[when], ~said)
        for name, found in ((roles.asset, codes), (roles.tag, tags)):
            if (nameless := said & (found < 0)).any():
                raise InputError(
                    f"{where}, line {block.lines[nameless.argmax()]}: column "
                    f"{header.quoted(name or '')} is empty. Fill it in on every row."
                )
            rows &= found >= 0
        take = slice(None) if rows.all() else rows
        self._asset.put(self._rows, codes[take])
        if roles.tag:
            self._tag.put(self._rows, tags[take])
        if roles.failure:
            self._failure.put(self._rows, read_failures(block, roles.failure, where, rows)[take])
        for channel, column in values.items():
            if channel not in self._values:
                self._values[channel] = Growing(float if roles.tag else np.float32, np.nan)
            self._values[channel].put(self._rows, self._layout.unpack(channel, column[take]))
        self._rows += int(rows.sum())
        return rows

    def finish(self, where: str) -> Columns:
        """Return all readings, in the order of the files."""
        if self.tags.listed and self._long is False:
            self.tags.listed.report(where)
        if not self._rows:
            raise InputError(f"{where}: has no readings: no row holds a number. Export it again.")
        values = {name: column.finish(self._rows) for name, column in self._values.items()}
        self._values.clear()
        asset, tag = self._asset.finish(self._rows), self._tag.finish(self._rows * bool(self._long))
        series = asset * np.int64(len(self._tags)) + tag if self._long else asset
        time = read_all_times(where, self._times, self._layout.dates, series)
        self.timed, self.zone = bool(self._times), zone_of_all(self._times, time)
        self._times.clear()
        pa.default_memory_pool().release_unused()
        usage, failure = values.pop(USAGE), self._failure.finish(self._rows)
        columns = Columns(self._assets.all(), asset, time, usage, failure, values)
        if (untimed := time == NEVER).any():
            note(f"{where}: left out {untimed.sum():,} rows that have no time.")
            columns.keep(np.flatnonzero(~untimed))
            tag = tag[~untimed] if self._long else tag
        if not len(columns.time):
            raise InputError(f"{where}: no row has a time. Name the column of times with --time.")
        if self._long:
            samples = Samples(columns, self._tags.all(), tag, columns.channels.pop(SAMPLE))
            if self.tags.listed:
                samples.look_up(where, self.tags.listed, self._by_file)
            columns, tags = assemble(where, samples, self._layout, self.tags.pattern, self._wanted)
            self.tags.offered |= dict.fromkeys(tags)
            self.tags.seen |= dict.fromkeys([*self._tags.all(), *tags])
        self._leave_out(where, columns)
        return columns

    def _leave_out(self, where: str, columns: Columns) -> None:
        """Drop the channels that turned out to be text, and name all that is left out."""
        roles = [*self._layout.ignore, self._layout.usage or "", self._layout.failure or ""]
        for name in self.tags.offered:
            values = columns.channels.get(name)
            if self._wanted is not None:
                if values is None and not header.match(roles, name):
                    self._left_out[name] = "the model has no such channel"
            elif values is not None and 4 * np.isfinite(values).sum() <= self._words[name]:
                del columns.channels[name]
                self._left_out[name] = "text or empty cells are no channel"
        for why in dict.fromkeys(self._left_out.values()):
            names = [name for name, reason in self._left_out.items() if reason == why]
            note(f"{where}: left out {header.listing(names)}: {why}.")
        for channel in filter(self._unread.__contains__, [*columns.channels, SAMPLE, USAGE]):
            note(self._unread[channel])


def _read_values(
    block: RowBlock, group: dict[str, str], tag: str | None, numbers: NumberReader
) -> dict[str, Floats]:
    """Return a block's numbers by channel. Of several columns for one, any may be filled."""
    values: dict[str, Floats] = {}
    for name, channel in group.items():
        tags = block.cells[tag] if tag and channel == SAMPLE else None
        read = numbers.read(block.cells[name], name, block.lines, tags)
        values[channel] = np.fmax(values[channel], read) if channel in values else read
    return values


def _has_digit(cells: pa.Array, rows: Bools) -> Bools:
    found = np.zeros(len(cells), bool)
    if rows.any():
        texts = cells.filter(pa.array(rows)).cast(pa.string())
        found[rows] = np.asarray(pc.match_substring_regex(texts, r"\d").fill_null(False))
    return found
