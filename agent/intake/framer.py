"""One fleet's side of intake: its readings and its progress, gathered into frames."""

from collections.abc import Collection, Iterator, Sequence
from operator import eq

import numpy as np
from msgspec.structs import replace

from agent.intake.clocks import Clocks
from agent.intake.parser import Parsed, Parser
from agent.messages.distinct import distinct
from agent.messages.frames import (
    IDLE_AFTER,
    KEYED,
    KEYED_BY_ASSET,
    UNKEYED,
    Frame,
    Mark,
    PackedReadings,
    Sourced,
    SourcedEvent,
    Tally,
    partition_by_hash,
    partition_of,
    roll_call,
)
from agent.messages.readings import Readings
from agent.shapes.base import Record
from models.core.arrays import NEVER, SECOND, Ints

MARK_EVERY = SECOND
# After this long without news, nothing can be waiting on marks but the passing of time.
_REST_AFTER, _RESTING_MARK_EVERY = 20 * SECOND, 10 * SECOND


class Framer:
    """Collects what the next frames of a fleet will say."""

    def __init__(
        self, parser: Parser, owned: list[int], partitions: int, blank: Frame, alone: bool
    ) -> None:
        """`owned` are partitions of its topic; `alone` says that no other intake has any."""
        self.fleet, self.parser, self.clocks = parser.fleet, parser, Clocks(parser.fleet)
        self.tallies: list[Tally] = []
        self._partitions, self._blank, self._alone = partitions, blank, alone
        self._readings: list[Sourced] = []
        self._hashes: list[Ints] = []  # of their assets
        self._events: list[SourcedEvent] = []
        self._arrived = -NEVER
        self._heard: set[int] = set()  # partitions
        self._last_reading = dict.fromkeys(owned, NEVER)  # wall time, by partition
        self._behind: dict[int, bool] = {}  # as last marked
        self._last_news = self._last_frame = self._last_idle = NEVER
        self._events_behind: dict[int, bool] = {}

    def add(
        self, partition: int, parsed: Parsed, records: Sequence[Record], offsets: Ints, now: int
    ) -> None:
        """Take the readings of some records."""
        readings, message = parsed.readings, parsed.message
        hashes, stored = parsed.hashes, parsed.stored
        time, error = self.clocks.judge(partition, readings, hashes, stored, now)
        self._readings.append(
            Sourced(
                readings.asset, time, readings.usage, readings.values, readings.failure,
                np.full(len(message), partition, np.int32), offsets[message],
                self._keying(readings, message, records), error,
                cells=readings.cells, pace=readings.pace,
            )
        )  # fmt: skip
        self._hashes.append(hashes)
        self._heard.add(partition)
        self._arrived = min(self._arrived, int(stored[0]))

    def add_event(self, event: SourcedEvent) -> None:
        """Take an event of this fleet."""
        self._events.append(event)

    def frames(
        self, now: int, doubt: int, caught_up: Collection[int], events_behind: dict[int, bool]
    ) -> Iterator[tuple[int, Frame]]:
        """Yield the frames that are due, each with its frames partition, and start afresh."""
        if self._readings or self._events or not 0 <= self._last_news <= now:
            self._last_news = now
        marks = list(self._marks(now, caught_up))
        reminder = events_behind and abs(now - self._last_frame) >= _RESTING_MARK_EVERY
        to_all = bool(marks or reminder or events_behind != self._events_behind)
        if not (to_all or self._events or self.tallies):
            return
        if to_all:
            self._last_frame, self._events_behind = now, events_behind
        frames = [self._frame(now, doubt, marks) for _ in range(self._partitions)]
        frames[0].tallies, self.tallies = self.tallies, []
        for event in self._events:
            home = partition_of(self.fleet.name, event.event.asset, self._partitions)
            frames[home].events.append(event)
        if self._readings:
            self._deal(Sourced.join(self._readings), frames)
        self._readings, self._hashes, self._events = [], [], []
        self._heard, self._arrived = set(), -NEVER
        for partition, frame in enumerate(frames):
            if to_all or frame.events or frame.tallies:
                yield partition, frame

    def _keying(self, readings: Readings, message: Ints, records: Sequence[Record]) -> Ints:
        if self.parser.shape.keyed_by_tag:
            return np.full(len(message), UNKEYED, np.int8)
        keys = [record.key for record in records]
        if len(message) != len(keys) or (message[1:] == message[:-1]).any():
            keys = list(map(keys.__getitem__, message.tolist()))
        names, place = distinct(readings.asset)
        own = np.fromiter(map(str.encode, names.tolist()), object, len(names))[place].tolist()
        if keys == own:
            return np.full(len(message), KEYED_BY_ASSET, np.int8)
        other = np.where(list(map(bool, keys)), KEYED, UNKEYED)
        return np.where(list(map(eq, keys, own)), KEYED_BY_ASSET, other).astype(np.int8)

    def _frame(self, now: int, doubt: int, marks: list[Mark]) -> Frame:
        return replace(
            self._blank, wall=now, doubt=doubt, live=self.clocks.is_live(now), marks=marks,
            events=[], events_behind=self._events_behind, leap=self.clocks.leap * self.fleet.open,
        )  # fmt: skip

    def _marks(self, now: int, caught_up: Collection[int]) -> Iterator[Mark]:
        resting = self._alone and now - self._last_news > _REST_AFTER
        pause = _RESTING_MARK_EVERY if resting else MARK_EVERY
        # Idle partitions are marked together, so that they cost one frame between them.
        due = not 0 <= now - self._last_idle < pause
        for partition, last in self._last_reading.items():
            behind, heard = partition not in caught_up, partition in self._heard
            if not behind:
                self.clocks.caught_up(partition, now)
            if heard or not 0 <= last <= now:
                last = self._last_reading[partition] = now
            idle = due and not behind and now - last >= IDLE_AFTER
            if idle:
                self._last_idle = now
            if idle or heard or behind != self._behind.get(partition):
                self._behind[partition] = behind
                newest = self.clocks.time_of(partition, idle) if idle or heard else NEVER
                yield Mark(partition, newest, behind, idle)

    def _deal(self, readings: Sourced, frames: list[Frame]) -> None:
        hashes = np.concatenate(self._hashes)
        home, channels = partition_by_hash(hashes, self._partitions), self.parser.channels
        heard = roll_call(readings.time, hashes, self.fleet.silence_slot)
        for partition, frame in enumerate(frames):
            (frame.heard, frame.voices), own = heard, np.flatnonzero(home == partition)
            if len(own):
                frame.columns = PackedReadings.pack(readings.take(own), channels)
                frame.arrived = self._arrived
