"""Frames: what intake writes and the scorer reads. Readings stand in columns, by the hundred."""

import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from agent.messages.distinct import distinct
from agent.messages.notices import Notice
from agent.messages.readings import Event, Readings
from agent.messages.sparse import Sparse
from models.core.arrays import MINUTE, NEVER, SECOND, Bools, Floats, Ints
from models.core.envelope import Format

FORMAT = Format("frame", [dict])  # format 2 may hold notices, and readings as sparse cells
LARGEST_FRAME = 850_000  # bytes
IDLE_AFTER = 2 * SECOND  # without a reading, on a partition that is read to its end
PRESENT = 5 * MINUTE  # how far from the wall clock a time still counts as now
_VOICES = 61  # bits

# What a message's key says about the source partition of its asset's other readings.
UNKEYED, KEYED, KEYED_BY_ASSET = range(3)

_DTYPES = {
    "time": "<i8", "usage": "<f8", "values": "<f4", "failure": "?",
    "partition": "<i4", "offset": "<i8", "keying": "i1", "error": "<i8", "pace": "<i4",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Sent(Readings):
    """Readings as they were sent. NaN is not sent, and inf is sent but bad."""

    # The values of single tags, and of an open fleet. `values` then has no columns.
    cells: Sparse | None = field(default=None, kw_only=True)
    # (readings,) of an open fleet: the asset's usual time between readings, or 0 if unknown.
    pace: Ints | None = field(default=None, kw_only=True)

    def sparse(self) -> Sparse:
        """Return the values as cells."""
        return Sparse.of(self.values) if self.cells is None else self.cells

    def with_cells(self, cells: Sparse) -> Self:
        """Return the same readings with these values."""
        return dataclasses.replace(self, values=self.values[:, :0], cells=cells)

    def take(self, index: Ints | Bools | slice) -> Self:
        taken = super(Sent, self).take(index)
        if self.cells is None:
            return taken
        pace = None if self.pace is None else self.pace[index]
        return dataclasses.replace(taken, cells=self.cells[index], pace=pace)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        joined = super(Sent, cls).join(parts)
        if len(parts) == 1 or all(part.cells is None for part in parts):
            return joined
        if any(part.pace is not None for part in parts):
            paces = [np.zeros(len(p), np.int64) if p.pace is None else p.pace for p in parts]
            joined = dataclasses.replace(joined, pace=np.concatenate(paces))
        return joined.with_cells(Sparse.join([part.sparse() for part in parts]))


@dataclass(frozen=True, slots=True)
class Sourced(Sent):
    """Readings that know their messages."""

    partition: Ints  # (readings,) int32, of the fleet's topic
    offset: Ints  # (readings,)
    keying: Ints  # (readings,) int8
    error: Ints  # (readings,): how far ahead its clock was, or 0. A live fleet's time is corrected.

    @classmethod
    def of(cls, readings: Readings, offset: Ints) -> Self:
        """Return readings as if they stood at these offsets of a topic's only partition."""
        kind = Sent if isinstance(readings, Sent) else Readings
        columns = {column.name: getattr(readings, column.name) for column in fields(kind)}
        columns |= {name: np.zeros(len(offset), _DTYPES[name]) for name in ("partition", "error")}
        keying = np.full(len(offset), KEYED_BY_ASSET, np.int8)
        return cls(**columns, offset=offset, keying=keying)


class PackedReadings(msgspec.Struct, gc=False):
    """Sourced readings as they are stored."""

    channels: list[str]
    asset: list[str]  # of each reading, unless an array of this name has their places in it
    arrays: dict[str, memoryview]

    @classmethod
    def pack(cls, readings: Sourced, channels: list[str]) -> Self:
        """Return readings for storing."""
        columns = {name: getattr(readings, name) for name in _DTYPES}
        columns["error"] = readings.error if readings.error.any() else None
        places: dict[str, memoryview] = {}
        if readings.cells is not None:
            (channels, places), columns["values"] = (
                readings.cells.pack(channels),
                readings.cells.value,
            )
        arrays = {
            name: np.ascontiguousarray(column, _DTYPES[name]).ravel().data
            for name, column in columns.items()
            if column is not None
        }
        names, place = distinct(readings.asset)
        if len(names) < len(readings):
            places["asset"] = place.astype("<i4").data
        return cls(channels, names.tolist(), arrays | places)

    def unpack(self, channels: list[str] | None = None) -> Sourced:
        """Return the readings with their own channels, or with those of a bundle."""
        names = np.fromiter(self.asset, object, len(self.asset))
        if "asset" in self.arrays:
            names = names.take(np.frombuffer(self.arrays["asset"], "<i4"))
        size, stored = len(names), _DTYPES.keys() & self.arrays.keys()
        arrays: dict[str, Any] = {n: np.frombuffer(self.arrays[n], _DTYPES[n]) for n in stored}
        arrays.setdefault("error", np.zeros(size, np.int64))
        channels = self.channels if channels is None else channels
        if "column" in self.arrays:
            cells = Sparse.unpack(self.channels, self.arrays)
            if channels is not self.channels:
                cells = cells.moved(places_among(channels, self.channels)[cells.column])
            arrays |= {"values": np.empty((size, 0), np.float32), "cells": cells}
        else:
            values = arrays["values"].reshape(size, len(self.channels))
            arrays["values"] = rearrange(values, self.channels, channels, np.nan)
        return Sourced(names, **arrays)


class Mark(msgspec.Struct, array_like=True, frozen=True):
    """How far intake has come on one partition of the fleet's topic."""

    partition: int
    newest: int = NEVER  # the time that its readings have come to, if that is news
    behind: bool = False  # it has unread records
    idle: bool = False  # it is read to its end, and no reading has come for a while


class SourcedEvent(msgspec.Struct, array_like=True, frozen=True):
    """An event that knows its message."""

    event: Event
    topic: str
    partition: int
    offset: int


class Tally(msgspec.Struct, array_like=True, frozen=True):
    """Which messages of a source partition were taken or skipped; the others were rejected."""

    fleet: str  # empty for the events topic
    topic: str
    partition: int
    taken: list[tuple[int, int]]  # runs of offsets: start and stop
    skipped: list[tuple[int, int]]


class Frame(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What one intake has for one fleet and one frames partition."""

    fleet: str
    topic: str
    wall: int  # intake's clock, which is the only way in which wall time reaches the scorer
    sources: int  # partitions of the fleet's topic
    event_sources: int
    doubt: int = 0  # `wall` may be this much early, until intake knows which clock is right
    live: bool = False  # the fleet's readings are stamped with the present
    events_behind: dict[int, bool] = {}  # by partition of the events topic
    events: list[SourcedEvent] = []
    columns: PackedReadings | None = None
    arrived: int = 0  # the Kafka timestamp of the oldest message
    heard: list[int] = []  # a time in each silence slot with a reading, on any frames partition
    voices: list[int] = []  # who was heard in each of those slots; see `Tick`
    marks: list[Mark] = []  # they hold once the frame's readings are in
    tallies: list[Tally] = []  # each stands in one frames partition only
    leap: int = 0  # of an open fleet: that of its latest readings, by their pace
    notices: list[Notice] = []  # a frame with these holds nothing else


def notice_frame(fleet: str, notices: list[Notice]) -> Frame:
    """Return a frame that holds some notices."""
    return Frame(fleet=fleet, topic="", wall=0, sources=0, event_sources=0, notices=notices)


def asset_hash(fleet: str, asset: str) -> int:
    """Return 32 bits that stand for an asset."""
    # The checksum is linear, so that names which count upward would share their low bits.
    return zlib.crc32(f"{fleet}\0{asset}".encode(errors="replace")) * 0x9E3779B1 % 2**32


def partition_of(fleet: str, asset: str, partitions: int) -> int:
    """Return the frames partition, and so the worker, that scores an asset."""
    return partition_by_hash(asset_hash(fleet, asset), partitions)


def partition_by_hash(hashes: Any, partitions: int) -> Any:
    """Return the frames partition for one asset's hash, or for each of an array."""
    return hashes * partitions >> 32


def roll_call(time: Ints, hashes: Ints, slot: int) -> tuple[list[int], list[int]]:
    """Return a frame's `heard` and `voices`, from its readings' times and assets' hashes."""
    slots = time // slot
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    heard, place = np.unique(slots[starts], return_inverse=True)
    voices = np.zeros(len(heard), np.int64)
    np.bitwise_or.at(voices, place, np.bitwise_or.reduceat(1 << hashes % _VOICES, starts))
    return (heard * slot).tolist(), voices.tolist()


def encode_frames(frame: Frame) -> Iterator[bytes]:
    """Yield a frame as one record, or as several that mean the same if it is too large."""
    size = sum(data.nbytes for data in frame.columns.arrays.values()) if frame.columns else 0
    if size < LARGEST_FRAME and len(record := FORMAT.seal(frame)) < LARGEST_FRAME:
        yield record
    else:
        for half in _halves(frame):
            yield from encode_frames(half)


def decode_frame(record: bytes) -> Frame:
    """Return a stored frame. Raises InputError if it is damaged or of a newer format."""
    return FORMAT.unseal(record, Frame)


def accounted(record: bytes) -> Iterator[tuple[str, str, int, list[int], list[int]]]:
    """Yield a frame's tallies: fleet, topic, partition, offsets taken and offsets skipped."""
    for tally in decode_frame(record).tallies:
        taken, skipped = (
            [offset for run in runs for offset in range(*run)]
            for runs in (tally.taken, tally.skipped)
        )
        yield tally.fleet, tally.topic, tally.partition, taken, skipped


def offset_runs(offsets: Ints) -> list[tuple[int, int]]:
    """Return ascending offsets as a tally holds them."""
    if not len(offsets):
        return []
    breaks = np.flatnonzero(np.diff(offsets) != 1)
    starts, stops = offsets[np.append(0, breaks + 1)], offsets[np.append(breaks, -1)] + 1
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def rearrange(table: Floats, have: Sequence[str], want: Sequence[str], blank: float) -> Floats:
    """Return (rows, have) as (rows, want), matching columns by name."""
    if have == want:
        return table
    result = np.full((len(table), len(want)), blank, table.dtype)
    for column, name in enumerate(want):
        if name in have:
            result[:, column] = table[:, have.index(name)]
    return result


def places_among(channels: Sequence[str], names: Sequence[str]) -> Ints:
    """Return where each of some names stands among channels, or -1."""
    known = {name: at for at, name in enumerate(channels)}
    return np.array([known.get(name, -1) for name in names], np.int64)


def _halves(frame: Frame) -> tuple[Frame, Frame]:
    """Split a frame so that all events come before any reading, and the marks come last."""
    opening = replace(frame, columns=None, heard=[], voices=[], marks=[], tallies=[])
    if frame.events and (frame.columns or frame.heard or frame.tallies):
        waiting = dict.fromkeys(frame.events_behind, True)
        return replace(opening, events_behind=waiting), replace(frame, events=[])
    tallies = frame.tallies
    if len(tallies) == 1:
        (one,) = tallies
        halves = zip(_split(one.taken), _split(one.skipped), strict=True)
        tallies = [replace(one, taken=taken, skipped=skipped) for taken, skipped in halves]
    columns: Sequence[PackedReadings | None] = (None, None)
    if frame.columns:
        channels = frame.columns.channels
        middle = len(readings := frame.columns.unpack()) // 2
        parts = (readings.take(slice(middle)), readings.take(slice(middle, None)))
        columns = [PackedReadings.pack(part, channels) if len(part) else None for part in parts]
    first, second = (
        replace(frame, columns=part, events=events, heard=heard, voices=voices, tallies=some)
        for part, events, heard, voices, some in zip(
            columns, _split(frame.events), _split(frame.heard), _split(frame.voices),
            _split(tallies), strict=True,
        )
    )  # fmt: skip
    if frame.events:
        first.events_behind = dict.fromkeys(frame.events_behind, True)
    return replace(first, marks=[]), second


def _split(items: list[Any]) -> tuple[list[Any], list[Any]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
