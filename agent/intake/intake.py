"""Intake: records of the plant's topics in, frames and rejections out. It does no I/O."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agent.config.fleet import Fleet
from agent.intake.framer import Framer
from agent.intake.parser import Parsed, Parser
from agent.intake.queue import Queue, Source, merge
from agent.intake.vote import ClockVote
from agent.messages.events import decode_event
from agent.messages.frames import Frame, SourcedEvent, Tally, encode_frames, offset_runs
from agent.messages.readings import Event
from agent.messages.rejections import QUOTED_BYTES, Refusal, Rejection, quote
from agent.shapes.avro import Schemas, no_registry
from agent.shapes.base import Record
from agent.wording import listing
from models.core.errors import InputError


@dataclass(slots=True)
class Output:
    """What to commit in one transaction."""

    frames: list[tuple[int, bytes]] = field(default_factory=list)  # by frames partition, in order
    rejections: list[Rejection] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # messages, by fleet
    learned: dict[bytes, bytes] = field(default_factory=dict)  # to store, for `recall`
    waiting: dict[Source, int] = field(default_factory=dict)  # the first offset that is not done
    # For the log, by fleet: all that is known, whenever some of it is new.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)


class Intake:
    """Reads the source partitions that one worker owns. Make a new one when those change."""

    def __init__(
        self,
        fleets: Iterable[Fleet],
        events_topic: str,
        frames_partitions: int,
        counts: Mapping[str, int],
        owned: Iterable[Source],
        schemas: Schemas | None = None,
        vote: ClockVote | None = None,
    ) -> None:
        """`counts` has the number of partitions of each fleet's topic and of the events topic."""
        self._events_topic, self._vote = events_topic, vote or ClockVote()
        self._caught_up: Collection[Source] = ()  # at the last flush
        self._owned: dict[str, list[int]] = defaultdict(list)
        for topic, partition in sorted(owned):
            self._owned[topic].append(partition)
        self._framers: dict[str, Framer] = {}
        self._on_topic: dict[str, list[Framer]] = defaultdict(list)
        for fleet in fleets:
            topic = fleet.config.topic
            sizes = counts.get(topic, 0), counts.get(events_topic, 0)
            blank = Frame(
                fleet=fleet.name, topic=topic, wall=0, sources=sizes[0], event_sources=sizes[1]
            )
            alone = (len(self._owned[topic]), len(self._owned[events_topic])) == sizes
            parser = Parser(fleet, schemas.to_json if schemas else no_registry)
            framer = Framer(parser, self._owned[topic], frames_partitions, blank, alone)
            self._framers[fleet.name] = framer
            self._on_topic[topic].append(framer)
        self.queue = Queue(schemas)

    def recall(self, key: bytes, value: bytes) -> None:
        """Take up something that an earlier intake has learned."""
        for framer in self._framers.values():
            framer.parser.recall(key, value)

    def take(self, source: Source, records: Iterable[Record]) -> None:
        """Queue a source partition's next records."""
        self.queue.add(source, records)

    def flush(self, clock: int, caught_up: Collection[Source]) -> Output:
        """Return what came of the queued records, and the marks that are due.

        `clock` is the machine's, and `caught_up` are the sources that are read to their end.
        """
        output = Output()
        for partition in self._owned[self._events_topic]:
            if records := self.queue.take(source := (self._events_topic, partition)):
                self._read_events(source, records, output)
        for topic, framers in self._on_topic.items():
            self._read_topic(topic, framers, clock, caught_up, output)
        output.waiting, now = self.queue.waiting(), clock + self._vote.correction
        caught_up = self._caught_up = {*caught_up} - self.queue.behind(now)
        events = self._events_topic
        events_behind = {p: (events, p) not in caught_up for p in self._owned[events]}
        for framer in self._framers.values():
            ends = {p for topic, p in caught_up if topic == framer.fleet.config.topic}
            for partition, frame in framer.frames(now, self._vote.doubt, ends, events_behind):
                output.frames += ((partition, record) for record in encode_frames(frame))
        return output

    def _read_topic(
        self,
        topic: str,
        framers: list[Framer],
        clock: int,
        ends: Collection[Source],
        output: Output,
    ) -> None:
        """Offer the records that need not wait to each fleet on their topic."""
        sources = [(topic, partition) for partition in self._owned[topic]]
        parsers, now = [framer.parser for framer in framers], clock + self._vote.correction
        for parser in parsers:
            parser.bound_memory()
        remembering = next((parser.shape for parser in parsers if parser.shape.remembers), None)
        batches = self.queue.ready(sources, now, ends, remembering.rank if remembering else None)
        if remembering and len(batches) > 1:
            records, places = merge(list(batches.values()), remembering.rank)
            whole = [parser.parse(records) for parser in parsers]
            results = [[parsed.of(own) for parsed in whole] for own in places]
        else:
            results = [
                [
                    parser.parse(records, 0 if remembering else source[1], now * (source in ends))
                    for parser in parsers
                ]
                for source, records in batches.items()
            ]
        for source, parsed in zip(batches, results, strict=True):
            for parser, own in zip(parsers, parsed, strict=True):
                skew = parser.fleet.config.max_skew
                self._vote.hear(own.readings, clock, skew, source in self._caught_up)
        now = clock + self._vote.correction
        for (source, records), parsed in zip(batches.items(), results, strict=True):
            self._account(source, records, framers, parsed, now, output)
        for parser in parsers if batches else ():
            name = parser.fleet.name
            output.left_out[name], output.notes[name] = parser.remarks.news()
            output.learned |= parser.learned()

    def _account(
        self, source: Source, records: list[Record], framers: list[Framer], results: list[Parsed],
        now: int, output: Output,
    ) -> None:  # fmt: skip
        """Pass each fleet's readings on, and count each record as taken, skipped or rejected."""
        topic, partition = source
        offsets = np.arange(len(records)) + records[0].offset
        if offsets[-1] != records[-1].offset:  # markers or compaction have left gaps
            offsets = np.fromiter([record.offset for record in records], np.int64)
        taken = np.zeros((len(framers), len(records)), bool)
        for own, framer, parsed in zip(taken, framers, results, strict=True):
            if len(parsed.message):
                framer.add(partition, parsed, records, offsets, now)
                own[parsed.message] = True
        anyones: Any = taken.any(axis=0)
        for own, framer, parsed in zip(taken, framers, results, strict=True):
            skipped, name = ~own, framer.fleet.name
            refused = parsed.refused if framer.parser.has_read else parsed.refused | parsed.doubted
            for at, why in sorted(refused.items()):
                # What one fleet on a topic can read is no mistake to the others.
                if own[at] or not anyones[at]:
                    output.rejections.append(_rejection(why, name, source, records[at], own[at]))
                    skipped[at] = False
            runs = offset_runs(offsets[own]), offset_runs(offsets[skipped])
            framer.tallies.append(Tally(name, topic, partition, *runs))
            if skipped.any():
                output.skipped[name] += int(skipped.sum())

    def _read_events(self, source: Source, records: list[Record], output: Output) -> None:
        taken, skipped = [], []
        for record in records:
            if not record.value:
                skipped.append(record.offset)
                continue
            try:
                framer, event = self._read_event(record.value)
            except Refusal as why:
                output.rejections.append(_rejection(why, None, source, record, False))
            else:
                framer.add_event(SourcedEvent(event, *source, record.offset))
                taken.append(record.offset)
        runs = (offset_runs(np.array(offsets)) for offsets in (taken, skipped))
        next(iter(self._framers.values())).tallies.append(Tally("", *source, *runs))

    def _read_event(self, message: bytes) -> tuple[Framer, Event]:
        try:
            event = decode_event(message)
        except InputError as error:
            raise Refusal("bad_event", str(error)) from error
        if event.fleet not in self._framers:
            known = listing(list(self._framers))
            raise Refusal("unknown_fleet", f'There is no fleet "{event.fleet}", only {known}.')
        return self._framers[event.fleet], event


def _rejection(
    why: Refusal, fleet: str | None, source: Source, record: Record, in_part: bool
) -> Rejection:
    return Rejection(
        reason=why.reason,
        detail=why.detail,
        stage="intake_part" if in_part else "intake",
        fleet=fleet,
        topic=source[0],
        partition=source[1],
        offset=record.offset,
        key=None if record.key is None else quote(record.key),
        message=quote(record.value),
        truncated=len(record.value or b"") > QUOTED_BYTES,
    )
