"""Decides when each reading and event reaches the engine, from the frames log alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple

import msgspec
import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.store import Store
from agent.messages.frames import Frame, PackedReadings, Sourced, SourcedEvent
from agent.messages.readings import ANSWERS, MANY_VOICES, ClockNews, Event, Tick, failure_after
from agent.messages.rejections import Reason
from agent.scorer.admission import Admission, Admitted
from agent.scorer.columns import FixedColumns, OwnColumns
from agent.scorer.held import by_time
from agent.scorer.merge import Merge, Part
from agent.scorer.pending_events import PendingEvents, Waiting
from agent.scorer.setbacks import Setbacks
from agent.scorer.tag_rows import TagRows, as_rows
from agent.scorer.watermark import Watermark
from models.core.arrays import NEVER, SECOND

_TICK_EVERY = SECOND
LARGEST_TABLE = 2**22  # cells of readings that are handled at once


class EngineInput(NamedTuple):
    """One piece of input for the engine."""

    readings: Sourced | None = None
    event: Event | None = None
    tick: Tick | None = None
    clocks: Sequence[ClockNews] = ()
    columns: Sequence[tuple[str, list[str]]] = ()


@dataclass(slots=True)
class Release:
    """What a frame sets free."""

    steps: list[EngineInput] = field(default_factory=list)
    # With the channels of their columns, unless those are their assets'.
    refused: list[tuple[Reason, Sourced, list[str] | None]] = field(default_factory=list)
    repeated: int = 0
    surplus_events: list[SourcedEvent] = field(default_factory=list)  # of assets past the limit

    def refuse(
        self, reason: Reason, readings: Sourced | None, channels: list[str] | None = None
    ) -> None:
        """Set some readings aside."""
        if readings:
            self.refused.append((reason, readings, channels))


class Ticks(msgspec.Struct):
    """What the engine has yet to be told of time."""

    voices: dict[int, int] = {}  # by time, so that they outlive a change of the silence slot
    sent: int = NEVER  # wall time
    complete: int = NEVER
    now: int = NEVER  # the time of the last event that was ahead of all readings

    def hear(self, times: list[int], voices: list[int]) -> None:
        """Note when the fleet was heard, and by whom; by many, if no voices are given."""
        for time, voice in zip_longest(times, voices, fillvalue=MANY_VOICES):
            self.voices[time] = self.voices.get(time, 0) | voice


class Sequencer:
    """Orders one fleet's readings and events, for one frames partition."""

    def __init__(self, fleet: Fleet, whole_rows: bool = False) -> None:
        self.fleet, self.ticks = fleet, Ticks()
        self.pending_events, self.store = PendingEvents(), Store()
        self.merge = Merge(fleet, self.store, self.pending_events)
        self._setbacks = Setbacks(fleet, self.store)
        self.admission = Admission(fleet, self.store, self._setbacks, whole_rows)
        self.columns = OwnColumns(self.store) if fleet.open else FixedColumns(fleet.channels)
        self.tag_rows = None if whole_rows else TagRows(fleet, self.store, self.columns)

    @property
    def watermark(self) -> Watermark:
        return self.merge.watermark

    def unpack(self, packed: PackedReadings) -> Sourced:
        """Return stored readings, for `take`. An open fleet's keep the channels that they have."""
        return packed.unpack(None if self.fleet.open else self.fleet.channels)

    def take(self, frame: Frame, readings: Sourced | None) -> Release:
        """Take the next frame, and its readings."""
        release, watermark = Release(), self.watermark
        level = watermark.level
        watermark.advance(frame, self.fleet)
        self.ticks.hear(frame.heard, frame.voices)
        admitted = self._admit(frame, readings, release)
        if news := self.columns.news():
            release.steps.append(EngineInput(columns=news))
        direct = [part for some in admitted for part in self.merge.add(*some)]
        parts = self._review(self.merge.free(level) + direct, release)
        events = self.pending_events.due(watermark)
        # An idle mark comes at most once a second anyway, and may be the last for a while.
        idle = any(mark.idle for mark in frame.marks)
        tick = idle or abs(watermark.wall - self.ticks.sent) >= _TICK_EVERY
        parts = self._assemble(parts, events, tick, release)
        self._interleave(parts, events, release)
        # Without a reading the time is the wall clock's, which would be wrong for a coming replay.
        begun = watermark.newest != NEVER or len(self.store) > len(self.pending_events.assets)
        if (tick or events) and begun:
            now = max(watermark.now(), self.ticks.now)
            release.steps.append(EngineInput(tick=self._tick(watermark.level, now)))
        return release

    def settle(self, readings: Sourced, channels: list[str], release: Release) -> Sourced:
        """Return an open fleet's readings with the values of `channels` in each asset's columns."""
        if not self.fleet.open:
            return readings
        cells = readings.sparse()
        column = self.columns.place(readings.asset, cells, channels)
        if (surplus := (column < 0) & np.isfinite(cells.value)).any():
            rest = cells.where(surplus)
            release.refuse(
                "too_many_channels", readings.with_cells(rest).take(rest.counts > 0), channels
            )
        return readings.with_cells(cells.moved(column))

    def _admit(self, frame: Frame, readings: Sourced | None, release: Release) -> list[Part]:
        """Take the events of assets that are let in, and return their readings."""
        admission, admitted, newest = self.admission, Admitted([], []), self.watermark.newest
        for sourced in frame.events:
            admission.let_in([sourced.event.asset], admitted)
            if self.store.find(sourced.event.asset) is not None:
                self.pending_events.add(Waiting(sourced.event, self.watermark.wall, newest))
            else:
                release.surplus_events.append(sourced)
        if readings:
            own = frame.columns.channels if frame.columns and self.fleet.open else None
            admission.take(readings, self.fleet.channels if own is None else own, newest, admitted)
        admission.forget(newest, admitted)
        release.refused += admitted.refused
        return [(self.settle(some, names, release), row) for some, names, row in admitted.parts]

    def _review(self, parts: list[Part], release: Release) -> list[Sourced]:
        """Pass on the readings of assets with news of their clocks, and return the others."""
        if not parts:
            return []
        watermark, row = self.watermark, np.concatenate([row for _, row in parts])
        readings = Sourced.join([readings for readings, _ in parts])
        readings, turns = self._setbacks.review(readings, row, watermark.wall, watermark.live)
        for clocks, some in turns:
            for news in clocks:
                if news.set_back and self.tag_rows:
                    release.steps += map(EngineInput, self.tag_rows.start_over(news.asset))
            release.steps.append(EngineInput(clocks=clocks))
            events: list[tuple[Event, bool]] = []
            self._interleave(self._assemble([some], events, False, release), events, release)
        return [readings] if len(readings) else []

    def _assemble(
        self,
        parts: list[Sourced],
        events: list[tuple[Event, bool]],
        tick: bool,
        release: Release,
    ) -> list[Sourced]:
        """Return whole rows, and add to `events` the failures that parts of rows flag."""
        tag_rows, watermark, rows = self.tag_rows, self.watermark, []
        if tag_rows is None:
            return [one if one.cells is None else as_rows(one, self.columns) for one in parts]
        for readings in chain.from_iterable(map(self._in_tables, parts)):
            ready, late, repeated, failures = tag_rows.take(readings, watermark.wall)
            rows += ready
            release.repeated += repeated
            release.refuse("late", late)
            if failures:
                told = (failure_after(self.fleet.name, failures, at) for at in range(len(failures)))
                events += ((event, False) for event in told)
        events.sort(key=lambda entry: entry[0].time)
        for event, _ in events:
            if event.kind not in ANSWERS:
                rows += tag_rows.close_asset(event.asset, event.time)
        return rows + tag_rows.close_before(watermark.horizon, watermark.wall) if tick else rows

    def _in_tables(self, readings: Sourced) -> list[Sourced]:
        """Cut readings up, so that few cells of many assets don't take the room of all columns."""
        size = LARGEST_TABLE // self.columns.widest
        if len(readings) <= size:
            return [readings]
        return [readings.take(slice(at, at + size)) for at in range(0, len(readings), size)]

    def _interleave(
        self, parts: list[Sourced], events: list[tuple[Event, bool]], release: Release
    ) -> None:
        """Put each event after the readings up to its time."""
        if not events:
            release.steps += map(EngineInput, parts)
            return
        rest = by_time(Sourced.join(parts)) if parts else None
        for event, in_time in events:
            if rest is not None and (cut := int(np.searchsorted(rest.time, event.time, "right"))):
                release.steps.append(EngineInput(rest.take(slice(cut))))
                rest = rest.take(slice(cut, None))
            if in_time and event.time > self.watermark.newest:
                self.ticks.now = event.time
            if event.kind in ANSWERS:
                # A person answers the cases that time has opened by then.
                now = event.time if in_time else self.watermark.now()
                complete = min(self.watermark.level, event.time + 1)
                release.steps.append(EngineInput(tick=self._tick(complete, now)))
            release.steps.append(EngineInput(event=event))
        if rest is not None and len(rest):
            release.steps.append(EngineInput(rest))

    def _tick(self, complete: int, now: int) -> Tick:
        ticks, watermark, slot = self.ticks, self.watermark, self.fleet.silence_slot
        if self.tag_rows:
            complete = min(complete, self.tag_rows.oldest_open(ticks.complete))
        ticks.complete = min(max(ticks.complete, complete), watermark.level)
        heard, voices = [time // slot for time in ticks.voices], list(ticks.voices.values())
        ticks.voices, ticks.sent = {}, watermark.wall
        passed_on = ticks.complete > watermark.newest
        quiet = max(watermark.listened - self.fleet.config.lateness, 0) * passed_on
        return Tick(ticks.complete, heard, now, voices, quiet)
