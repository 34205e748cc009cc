"""What the engine takes: readings in columns, events, and ticks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np

from agent.messages.notices import Notice
from models.core.arrays import Bools, Floats, Ints, Texts

EventKind = Literal[
    "ack", "shelve", "unshelve", "note", "close", "repair", "failure", "work_order", "retire",
    "normal", "undo_normal",
]  # fmt: skip
# A person's answers to a case; they leave wear state alone.
ANSWERS = ("ack", "shelve", "unshelve", "note", "close")
MANY_VOICES = 2**62 - 1  # of a slot in which it is not known who was heard


@dataclass(frozen=True, slots=True)
class Readings:
    """Readings of one fleet, in order of arrival."""

    asset: Texts  # (readings,)
    time: Ints  # (readings,)
    usage: Floats  # (readings,) float64; NaN without a counter
    values: Floats  # (readings, channels) in the order of `Fleet.channels`; NaN is missing
    failure: Bools  # (readings,), true where the asset failed right after this reading
    # (readings, channels), true where a value is an earlier one that still holds: it is no news,
    # and no sign of a stuck sensor. None if none is.
    held: Bools | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.time)

    def take(self, index: Ints | Bools | slice) -> Self:
        """Return the chosen readings."""
        held = None if self.held is None else self.held[index]
        return type(self)(*(column[index] for column in self._columns()), held=held)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return one or more batches as one, as wide as the widest."""
        if len(parts) == 1:
            return parts[0]
        if len(widths := {part.values.shape[1] for part in parts}) > 1:
            parts = [part._widened(max(widths)) for part in parts]
        held = None
        if any(part.held is not None for part in parts):
            masks = (np.zeros(p.values.shape, bool) if p.held is None else p.held for p in parts)
            held = np.concatenate(list(masks))
        columns = zip(*(part._columns() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns), held=held)

    @classmethod
    def none(cls, channels: int) -> "Readings":
        """Return a batch without readings."""
        values = np.empty((0, channels), np.float32)
        return Readings(
            np.empty(0, object), np.empty(0, np.int64), np.empty(0), values, np.empty(0, bool)
        )

    def _widened(self, width: int) -> Self:
        held = None if self.held is None else widened(self.held, width, False)
        return replace(self, values=widened(self.values, width, np.nan), held=held)

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, column.name) for column in fields(self) if not column.kw_only]


def widened(table: Floats, width: int, blank: float) -> Floats:
    """Return (rows, columns) with blank columns after them, up to a width."""
    if (more := width - table.shape[1]) <= 0:
        return table
    return np.hstack([table, np.full((len(table), more), blank, table.dtype)])


class Event(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something that a person did, or that happened to an asset."""

    id: str
    fleet: str
    asset: str
    time: int
    kind: EventKind
    by: str = ""
    case: str | None = None  # an id or a kind: the one case that it is about
    until: int | None = None
    activity: str | None = None
    parts: tuple[str, ...] = ()
    fault: str | None = None  # what was found
    note: str | None = None

    @property
    def accepts_stop(self) -> bool:
        """Return whether it says that a stop is an ordinary one."""
        return self.kind == "normal" and (self.case or "").startswith("sensor")

    @property
    def ends_follow_up(self) -> bool:
        """Return whether it reports the work of a follow-up case, which renews nothing."""
        return self.kind in ("repair", "work_order") and (self.case or "").startswith("follow_up")


def failure_after(fleet: str, readings: Readings, index: int) -> Event:
    """Return the event that a reading's failure flag stands for."""
    asset, time = readings.asset[index], int(readings.time[index])
    return Event(id=f"reading {time}", fleet=fleet, asset=asset, time=time, kind="failure")


def is_flag(event: Event) -> bool:
    """Return whether an event stands for a reading's failure flag."""
    return event.kind == "failure" and event.id == f"reading {event.time}"


@dataclass(frozen=True, slots=True)
class Tick:
    """The fleet's time, as far as this engine's readings are complete."""

    # Every reading before this time has been fed.
    complete: int
    # Slots (time // Fleet.silence_slot) in which any asset of the fleet reported, on any
    # partition. Each slot that ends by `complete` stands in this tick or an earlier one.
    heard: Sequence[int] = ()
    # Time for due dates and shelves. It runs on by the wall clock while the fleet is quiet.
    now: int | None = None
    # For each slot in `heard`, a bit for each asset, which tells a few assets from many.
    voices: Sequence[int] = ()
    quiet: int = 0  # for so long past `complete`, the whole fleet is known to have sent nothing


class ClockNews(NamedTuple):
    """What the scorer has found out about an asset's clock."""

    asset: str
    time: int
    error: int  # how far ahead it is
    wrong: bool = False  # from now on
    right: bool = False  # again
    set_back: bool = False  # its next reading is new, though older than its last


@dataclass(frozen=True, slots=True)
class Batch:
    """One call's input: news of clocks, then readings and events, then the tick.

    An event at position i comes after readings[:i].
    """

    readings: Readings
    events: Sequence[tuple[int, Event]] = field(default=())
    tick: Tick | None = None
    clocks: Sequence[ClockNews] = ()
    # Of an open fleet: assets, and the channels in their columns from now on. A list only grows.
    columns: Sequence[tuple[str, list[str]]] = ()
    notices: Sequence[Notice] = ()  # they come first
