"""Decides which names become assets, so that a field that is new in each message fills no memory.

A name becomes an asset with its first reading, unless a crowd of assets has had just one. Then that
reading waits for the second, at a small share of an asset's cost. So a large fleet loses nothing,
and no flood of names keeps a real machine out.

Strays are assets that reported a few times and then fell silent. None is dropped, since it may be a
machine that died. But once they fill a quarter of the room, a new name must outlast them to get in.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.store import Store, reserve
from agent.messages.distinct import distinct
from agent.messages.frames import PackedReadings, Sourced
from agent.messages.rejections import Reason
from agent.scorer.setbacks import Setbacks
from models.core.arrays import DAY, HOUR, NEVER, Ints

_LEAST_WAIT, _STEPS_WAITED = 7 * DAY, 10
_FEW = 5  # readings of a stray, at most
_MOST_BYTES = 32 << 20  # of readings that wait
_TRACES = 2**20

_Part = tuple[Sourced, list[str]]  # readings, and the channels of their columns


class FirstReadings(msgspec.Struct, tag="first readings"):
    """Those of one frame."""

    since: int  # the fleet's time
    packed: bytes


class Admitted(NamedTuple):
    """Each asset's readings are in order."""

    parts: list[tuple[Sourced, list[str], Ints]]  # with their channels, and their assets' rows
    refused: list[tuple[Reason, Sourced, list[str]]]


class Admission:
    """Gives one fleet's assets their rows in the sequencer's store."""

    def __init__(self, fleet: Fleet, store: Store, setbacks: Setbacks, whole_file: bool) -> None:
        """A `whole_file` is limited when it is read, so all its assets are let in."""
        self._fleet, self._store, self._setbacks = fleet, store, setbacks
        self._limit = -NEVER if whole_file else fleet.max_assets
        self._crowd = -NEVER if whole_file else fleet.crowd
        self.waiting: dict[int, FirstReadings] = {}  # oldest first
        self.readings = self._bytes = self._added = 0
        self._names: dict[str, tuple[int, ...]] = {}  # a name's keys in `waiting`
        self._times: dict[str, tuple[int, ...]] = {}  # and the different times of those readings
        # Hashes of forgotten names, so that a machine which seldom reports gets in the next time.
        self.traces = reserve((_TRACES,), np.uint32)
        self.has_traces = False

    def let_in(self, names: list[str], admitted: Admitted) -> None:
        """Make some different names assets, while there is room."""
        store = self._store
        new = [name for name in names if store.find(name) is None]
        store.rows(chosen := new[: max(self._limit - len(store), 0)])
        admitted.parts.extend((*part, store.rows(part[0].asset)) for part in self._take_out(chosen))

    def take(self, readings: Sourced, channels: list[str], now: int, admitted: Admitted) -> None:
        """Admit, keep or refuse a frame's readings."""
        names, place = distinct(readings.asset)
        if (new := (row := self._store.find_all(names.tolist())[place]) < 0).any():
            self.let_in(self._credible(readings.take(new), now), admitted)
            new = (row := self._store.find_all(names.tolist())[place]) < 0
        if not new.any():
            admitted.parts.append((readings, channels, row))
            return
        if not new.all():
            admitted.parts.append((readings.take(~new), channels, row[~new]))
        if len(self._store) >= self._limit:
            admitted.refused.append(("too_many_assets", readings.take(new), channels))
        else:
            packed = PackedReadings.pack(readings.take(new), channels)
            self.keep(FirstReadings(now, msgspec.msgpack.encode(packed)))

    def keep(self, entry: FirstReadings) -> None:
        """Let some readings wait."""
        readings, _ = self._unpacked(entry)
        key = self._added = self._added + 1
        self.waiting[key] = entry
        self.readings, self._bytes = self.readings + len(readings), self._bytes + len(entry.packed)
        for name, times in self._times_with(readings).items():
            self._names[name], self._times[name] = (*self._names.get(name, ()), key), tuple(times)

    def forget(self, now: int, admitted: Admitted) -> None:
        """Refuse the oldest readings while too many wait, or if they are overdue."""
        wait = max(_LEAST_WAIT, _STEPS_WAITED * self._fleet.step)
        while self.waiting:
            oldest, room = next(iter(self.waiting.values())), self._limit - len(self._store)
            if oldest.since == NEVER:
                oldest.since = now
            if len(self._names) <= room and self._bytes <= _MOST_BYTES:
                if now - oldest.since <= wait:
                    return
                now = oldest.since  # the next at the next frame, which keeps transactions small
            names = list(dict.fromkeys(self._unpacked(oldest)[0].asset))
            for place, trace in map(_trace, names):
                self.traces[place], self.has_traces = trace, True
            reason: Reason = "seen_once" if room > 0 else "too_many_assets"
            admitted.refused.extend((reason, *part) for part in self._take_out(names))

    def _credible(self, readings: Sourced, now: int) -> list[str]:
        """Return the new names that have come often enough, and others while they make no crowd."""
        silent_since = now - max(HOUR, _STEPS_WAITED * self._fleet.step)
        strict = 4 * self._setbacks.strays(_FEW, silent_since) >= self._limit
        times, proven = self._times_with(readings), {*readings.asset[readings.failure]}
        for name, own in times.items():
            if len(own) > (_FEW if strict else 1) or self._was_forgotten(name):
                proven.add(name)
        if not strict:
            others = [name for name in times if name not in proven]
            proven.update(others[: max(self._crowd - self._setbacks.seen_once(), 0)])
        return [name for name in times if name in proven]

    def _times_with(self, readings: Sourced) -> dict[str, set[int]]:
        """Return the times of each name in some readings, with those of its readings that wait."""
        times = {name: {*self._times.get(name, ())} for name in dict.fromkeys(readings.asset)}
        for name, time in zip(readings.asset.tolist(), readings.time.tolist(), strict=True):
            times[name].add(time)
        return times

    def _was_forgotten(self, name: str) -> bool:
        if not self.has_traces:
            return False
        place, trace = _trace(name)
        return bool(self.traces[place] == trace)

    def _take_out(self, names: list[str]) -> Iterator[_Part]:
        """Yield the readings of some names that wait, if they do."""
        by_key = defaultdict(set)
        for name in names:
            self._times.pop(name, None)
            for key in self._names.pop(name, ()):
                by_key[key].add(name)
        for key, some in sorted(by_key.items()):
            readings, channels = self._unpacked(entry := self.waiting[key])
            leaves = np.array([name in some for name in readings.asset], bool)
            self.readings -= int(leaves.sum())
            self._bytes -= len(entry.packed)
            if leaves.all():
                del self.waiting[key]
            else:
                rest = PackedReadings.pack(readings.take(~leaves), channels)
                entry.packed = msgspec.msgpack.encode(rest)
                self._bytes += len(entry.packed)
            yield readings.take(leaves), channels

    def _unpacked(self, entry: FirstReadings) -> _Part:
        packed, fleet = msgspec.msgpack.decode(entry.packed, type=PackedReadings), self._fleet
        channels = packed.channels if fleet.open else fleet.channels
        return packed.unpack(channels), channels


def _trace(name: str) -> tuple[int, int]:
    """Return a name's place among the traces, and the number, never 0, that it leaves there."""
    digest = int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest())
    return digest % _TRACES, digest >> 32 | 1
