"""The scorer of one frames partition: frames in, alerts out. It does no I/O and reads no clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from agent.config.fleet import Fleet
from agent.engine.cases.cases import read_record
from agent.engine.engine import Engine, Outcome
from agent.messages.alerts import Alert
from agent.messages.frames import Frame, Sourced, decode_frame, notice_frame
from agent.messages.notices import Notice
from agent.messages.readings import Batch, Event, Readings, Tick
from agent.messages.rejections import Reason, Rejection
from agent.scorer import checkpoint
from agent.scorer.rejected import of_event, of_readings, strangers
from agent.scorer.sequencer import LARGEST_TABLE, EngineInput, Release, Sequencer
from models.core.arrays import Ints
from models.core.envelope import Format

FORMAT = Format("checkpoint", [dict])  # of a snapshot's chunks; `checkpoint` reads both
_LARGEST_BATCH = 16_000  # readings


@dataclass(slots=True)
class Counts:
    """What became of a fleet's readings and events."""

    readings: int = 0  # scored
    repeated: int = 0
    late: int = 0
    events: int = 0


@dataclass(slots=True)
class Scored:
    """What to commit with the frames' offset, and what to count."""

    alerts: list[Alert] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    cases: dict[tuple[str, str], bytes] = field(default_factory=dict)  # by fleet and asset
    notices: list[Frame] = field(default_factory=list)  # for every frames partition
    counts: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    # For each frame with readings: the Kafka timestamp of its oldest message, and how many.
    arrivals: list[tuple[int, int]] = field(default_factory=list)
    outcomes: list[tuple[Ints, Outcome]] = field(default_factory=list)  # of a history, by offset
    fed: list[tuple[Engine, Readings, Outcome]] = field(default_factory=list)  # while `recording`


class _Chunk(msgspec.Struct, omit_defaults=True):
    fleet: str
    engine: bytes | None = None
    sequencer: checkpoint.Piece | None = None


class Scorer:
    """Feeds the engines. Its results don't depend on how frames are grouped into calls."""

    def __init__(self, fleets: Iterable[Fleet], history: bool = False) -> None:
        """The readings of a `history` are whole rows. They get scores, and nothing is committed."""
        self.engines = {fleet.name: Engine(fleet) for fleet in fleets}
        self._sequencers = {name: Sequencer(e.fleet, history) for name, e in self.engines.items()}
        self._history, self._replaying = history, False
        self.recording = False  # for the historian, which needs that of a replay too

    @property
    def replaying(self) -> bool:
        """While true, as in recovery, state advances and nothing is reported."""
        return self._replaying

    @replaying.setter
    def replaying(self, value: bool) -> None:
        self._replaying = value
        for engine in self.engines.values():
            engine.replaying = value

    def take_care(self, careful: bool) -> dict[str, dict[str, Exception]]:
        """Say whether to set aside assets that break an engine. Return each fleet's new faults."""
        faults: dict[str, dict[str, Exception]] = {}
        for name, engine in self.engines.items():
            isolation = engine.isolation
            faults |= {name: isolation.faults} if isolation.faults else {}
            isolation.careful, isolation.faults = careful, {}
        return faults

    @property
    def held(self) -> int:
        """Return how many readings wait: for slower partitions, lateness, or a second one."""
        return sum(len(s.merge.held) + s.admission.readings for s in self._sequencers.values())

    def crowded(self) -> list[str]:
        """Return the fleets in which new names wait for their second reading."""
        return [name for name, one in self._sequencers.items() if one.admission.readings]

    def feed(self, frames: Iterable[bytes]) -> Scored:
        """Take the next frames. Raises InputError for one that is damaged or of a newer format."""
        result = Scored()
        self.take(map(self._unpacked, map(decode_frame, frames)), result)
        return Scored(fed=result.fed) if self._replaying else result

    def take(self, frames: Iterable[tuple[Frame, Sourced | None]], result: Scored) -> None:
        """Take frames with their readings, and add what comes of them to a result."""
        steps: dict[str, list[EngineInput]] = defaultdict(list)
        for frame, readings in frames:
            if readings:
                result.arrivals.append((frame.arrived, len(readings)))
            if frame.notices and frame.fleet in self.engines:
                self._score_all(frame.fleet, steps.pop(frame.fleet, []), result, frame.notices)
            elif frame.fleet in self._sequencers:
                release = self._sequencers[frame.fleet].take(frame, readings)
                steps[frame.fleet] += release.steps
                self._note(frame, release, result)
            else:
                result.rejections += strangers(frame, readings)
        for name, some in steps.items():
            self._score_all(name, some, result)

    def reached(self, fleet: str) -> int:
        """Return the time up to which a fleet's readings have been scored."""
        return self._sequencers[fleet].watermark.level

    def ahead(self) -> set[tuple[str, int]]:
        """Return the source partitions to pause, since they run ahead of a merge that is full."""
        ahead, awaited = set(), set()
        for sequencer in self._sequencers.values():
            watermark = sequencer.watermark
            leading = watermark.ahead()
            ahead |= {(watermark.topic, at) for at in leading if sequencer.merge.crowded}
            # Another fleet on the topic may be waiting for just that partition.
            awaited |= {(watermark.topic, at) for at in {*range(len(watermark.sources))} - leading}
        return ahead - awaited

    def load_case(self, record: bytes) -> None:
        """Take up a committed case record, unless its fleet is no longer configured."""
        if (fleet := read_record(record).fleet) in self.engines:
            self.engines[fleet].load_cases(record)

    def snapshot(self) -> Iterator[bytes]:
        """Yield all state but the cases, in chunks under 900 kB. Feed nothing until the last."""
        for name, engine in self.engines.items():
            for piece in checkpoint.pieces(self._sequencers[name]):
                yield FORMAT.seal(_Chunk(name, sequencer=piece))
            for chunk in engine.snapshot():
                yield FORMAT.seal(_Chunk(name, engine=chunk))

    def restore(self, stored: bytes) -> None:
        """Take up a snapshot's next chunk. Raises InputError if it is damaged or newer."""
        chunk = FORMAT.unseal(stored, _Chunk)
        if chunk.fleet not in self.engines:
            return
        if chunk.engine is not None:
            self.engines[chunk.fleet].restore(chunk.engine)
        if chunk.sequencer is not None:
            checkpoint.restore(self._sequencers[chunk.fleet], chunk.sequencer)

    def _unpacked(self, frame: Frame) -> tuple[Frame, Sourced | None]:
        if frame.columns is None:
            return frame, None
        sequencer = self._sequencers.get(frame.fleet)
        return frame, sequencer.unpack(frame.columns) if sequencer else frame.columns.unpack()

    def _note(self, frame: Frame, release: Release, result: Scored) -> None:
        if release.repeated:
            result.counts[frame.fleet].repeated += release.repeated
        for reason, readings, channels in release.refused:
            result.counts[frame.fleet].late += len(readings) * (reason == "late")
            result.rejections += self._reject(reason, frame.fleet, readings, channels)
        result.rejections += (of_event("too_many_assets", one) for one in release.surplus_events)

    def _score_all(
        self, name: str, steps: list[EngineInput], result: Scored, then: Sequence[Notice] = ()
    ) -> None:
        engine = self.engines[name]
        for batch in _batches(steps, engine.fleet):
            self._score(name, batch, result)
        if then:
            self._score(name, Batch(Readings.none(0), notices=then), result)
        result.notices += (notice_frame(name, [one]) for one in engine.new_examples())
        changed = {} if self._history else engine.changed_cases()
        result.cases.update(((name, asset), record) for asset, record in changed.items())

    def _score(self, name: str, batch: Batch, result: Scored) -> None:
        engine, readings = self.engines[name], batch.readings
        outcome = engine.feed(batch, self._history, self.recording)
        if self.recording:
            result.fed.append((engine, readings, outcome))
        result.alerts += outcome.alerts
        if batch.events:
            result.counts[name].events += len(batch.events)
        if isinstance(readings, Sourced):
            if self._history:
                result.outcomes.append((readings.offset, outcome))
            counts = result.counts[name]
            late, repeated = int(outcome.late.sum()), int(outcome.repeated.sum())
            counts.readings += len(readings) - late - repeated
            counts.late += late
            counts.repeated += repeated
            if late:
                result.rejections += self._reject("late", name, readings.take(outcome.late))

    def _reject(
        self, reason: Reason, name: str, readings: Sourced, channels: list[str] | None = None
    ) -> list[Rejection]:
        if self._replaying or self._history:
            return []
        sequencer = self._sequencers[name]
        names = sequencer.columns.of if channels is None else lambda _: channels
        return of_readings(reason, name, sequencer.watermark.topic, readings, names)


def _batches(steps: list[EngineInput], fleet: Fleet) -> Iterator[Batch]:
    """Join steps into as few batches as their ticks allow, since each has a fixed cost."""
    parts: list[Sourced] = []
    events: list[tuple[int, Event]] = []
    news = none = EngineInput()
    size = width = 0

    def batch(tick: Tick | None) -> Batch:
        readings = Sourced.join(parts) if parts else Readings.none(len(fleet.channels))
        return Batch(readings, events, tick, news.clocks, news.columns)

    for step in steps:
        # News comes first in a batch, so it begins one.
        if step.clocks or step.columns:
            if parts or events or news is not none:
                yield batch(None)
            parts, events, news, size, width = [], [], step, 0, 0
        if step.readings is not None:
            parts.append(step.readings)
            size, width = size + len(step.readings), max(width, step.readings.values.shape[1])
        if step.event is not None:
            events.append((size, step.event))
        if step.tick is not None or size >= _LARGEST_BATCH or size * width >= LARGEST_TABLE:
            yield batch(step.tick)
            parts, events, news, size, width = [], [], none, 0, 0
    if parts or events or news is not none:
        yield batch(None)
