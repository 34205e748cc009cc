"""One frames partition: its scorer, what that has to commit, and its checkpoints."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import msgspec
from aiokafka import TopicPartition
from msgspec.structs import replace

from agent.config.keys import KafkaConfig
from agent.history.recorder import Recorder
from agent.history.segments import spill_records
from agent.kafka.allowance import Allowance
from agent.kafka.packing import Outgoing
from agent.kafka.transactions import Offsets
from agent.messages.frames import FORMAT as FRAME
from agent.scorer.scorer import Scored, Scorer
from agent.worker.known_assets import asset_lists
from agent.worker.losses import Losses
from agent.worker.recovery_point import (
    RECOVERY_POINT_KEY,
    CheckpointPlace,
    RecoveryPoint,
    case_key,
    chunk_key,
    encode_recovery_point,
)
from agent.worker.rejected import rejection_records
from models.core.arrays import HOUR, SECOND

# A checkpoint costs about as much as scoring two or three readings of each asset. These keep it
# to a tenth of the work or less, and the replay after a crash to a few seconds.
_READINGS_AN_ASSET = 24
_LEAST_READINGS = 150_000
# The same in CPU time, for a fleet whose readings are dear.
_SECONDS_AN_ASSET = 150e-6
_LEAST_SECONDS = 0.75
_SMALL_FLEET = 1000  # assets, whose checkpoint is too cheap to wait for work

Pair = tuple[bytes | None, bytes]  # key and value


class Writer(NamedTuple):
    """A stop or a rebalance waits for whoever holds the `turn`, and cancels who waits for it."""

    turn: asyncio.Lock
    commit: Callable[[Sequence[Outgoing]], Awaitable[Offsets]]


class Shard:
    """A scorer that has been fed every frame before `position`."""

    def __init__(
        self,
        kafka: KafkaConfig,
        number: int,
        scorer: Scorer,
        recovery_point: RecoveryPoint,
        recorder: Recorder | None,
    ) -> None:
        self.place = TopicPartition(kafka.frames, number)
        self.scorer, self.recorder = scorer, recorder
        self.recovery_point = recovery_point
        self.position = recovery_point.position
        # True from a change until its commit. A shard left so is thrown away and recovered.
        self.in_doubt = False
        self.needs_checkpoint = False
        self.tombstones: list[Outgoing] = []  # for case records that a recovery gave up
        self.replay_seconds = 0.0  # the CPU time of all scoring since the last checkpoint
        self._kafka = kafka
        self._readings = 0  # since then
        self._saved_at = time.monotonic()
        self._unnamed: CheckpointPlace | None = None  # a checkpoint that waits for the history

    def feed(self, frames: Sequence[Any], losses: Losses) -> tuple[Scored, list[Outgoing]]:
        """Score fetched frames. Return the outcome, and the records to commit."""
        self.tombstones = []  # committed with the claim, by now
        began = time.thread_time()
        scored = losses.feed(self.scorer, self.place, frames)
        self.replay_seconds += time.thread_time() - began
        self._readings += sum(counts.readings for counts in scored.counts.values())
        kafka = self._kafka
        records = rejection_records(kafka, scored.rejections)
        alerts = list(map(msgspec.json.encode, scored.alerts))
        records += [
            Outgoing(kafka.alerts, None, alert.asset.encode(), message)
            for alert, message in zip(scored.alerts, alerts, strict=True)
        ]
        if self.recorder:
            self.recorder.take(scored)
            records += self._for_history(self.recorder.entries(alerts, scored))
        records += [
            Outgoing(kafka.cases, self.place.partition, case_key(*asset), record)
            for asset, record in scored.cases.items()
        ]
        records += [
            Outgoing(kafka.frames, partition, None, stored)
            for stored in map(FRAME.seal, scored.notices)
            for partition in range(self.recovery_point.partitions)
        ]
        return scored, records

    def claim(self, owner: str, url: str) -> list[Outgoing]:
        """Return the records with which a worker takes the partition over."""
        standing = []
        if self.recorder and not self.recovery_point.history:  # or it would not know of them
            cases = (a for engine in self.scorer.engines.values() for a in engine.open_cases())
            standing = self.recorder.entries(list(map(msgspec.json.encode, cases)), Scored())
        return [*self.tombstones, *self._for_history(standing), self.mark(owner=owner, url=url)]

    def mark(self, **changes: Any) -> Outgoing:
        """Bring the recovery point up to date, and return it as a record."""
        changes |= {"position": self.position, "history": self.recorder and self.recorder.cuts}
        self.recovery_point = replace(self.recovery_point, **changes)
        value = encode_recovery_point(self.recovery_point)
        return Outgoing(self._kafka.cases, self.place.partition, RECOVERY_POINT_KEY, value)

    @property
    def unsaved(self) -> bool:
        """Return whether frames were fed since the last checkpoint."""
        saved = self.recovery_point.checkpoint
        return self.position > (saved.position if saved else 0)

    @property
    def checkpoint_due(self) -> bool:
        if self._unnamed:
            return False
        assets = sum(len(engine) for engine in self.scorer.engines.values())
        if (
            self.needs_checkpoint
            or self._readings >= max(_READINGS_AN_ASSET * assets, _LEAST_READINGS)
            or self.replay_seconds >= max(_SECONDS_AN_ASSET * assets, _LEAST_SECONDS)
        ):
            return True
        age = (time.monotonic() - self._saved_at) * SECOND
        if self._readings > 4 * max(assets - _SMALL_FLEET, 0):
            return age >= self._kafka.checkpoint_every
        # Even when idle, so that retention never takes the frames that a recovery would replay.
        return self.unsaved and age >= min(HOUR, self._kafka.frames_retention / 4)

    async def save(self, writer: Writer, allowance: Allowance) -> None:
        """Write a checkpoint. It counts only once `settle` has named it."""
        self._unnamed = None
        await self.close_segment(writer)
        last = self.recovery_point.checkpoint
        slot = 1 - last.slot if last else 0
        topic = self._kafka.checkpoints
        chunks = ((chunk_key(slot, n), chunk) for n, chunk in enumerate(self.scorer.snapshot()))
        stored = await self._store(topic, chunks, writer, allowance)
        engines = self.scorer.engines.items()
        assets = [(fleet, name) for fleet, engine in engines for name in engine.table().asset]
        listed = await self._store(topic, asset_lists(slot, assets), writer, allowance)
        self._unnamed = CheckpointPlace(self.position, slot, *stored, *listed)
        self._readings, self.replay_seconds, self._saved_at = 0, 0.0, time.monotonic()
        if self.recorder:
            self.recorder.skip_to(self.position)

    async def settle(self, writer: Writer) -> bool:
        """Name the checkpoint, once the history needs no frame before it. Return if it was."""
        checkpoint, recorder = self._unnamed, self.recorder
        if not checkpoint or (recorder and recorder.cuts.starts[0][1] < checkpoint.position):
            return False
        async with self._changing(writer):
            await writer.commit([self.mark(checkpoint=checkpoint)])
        self._unnamed, self.needs_checkpoint = None, False
        return True

    async def close_segment(self, writer: Writer) -> None:
        """Hand the historian what was scored since the last call."""
        if self.recorder and not self.recorder.is_empty:
            reached = {fleet: self.scorer.reached(fleet) for fleet in self.scorer.engines}
            async with self._changing(writer):
                closing = self.recorder.close(self.position, reached)
                await writer.commit([*self._for_history([closing]), self.mark()])
            self.recorder.release()

    async def spill(self, writer: Writer, allowance: Allowance) -> int:
        """Leave in Kafka the readings that the historian has not taken. Return how many."""
        count = 0
        while self.recorder and self.recorder.waiting:
            one = self.recorder.waiting[0]
            pieces = ((None, record) for record in spill_records(one.segment))
            await self._store(self._kafka.history, pieces, writer, allowance)
            self.recorder.let_go(one)
            count += one.segment.size
        return count

    def _for_history(self, records: list[bytes]) -> list[Outgoing]:
        return [Outgoing(self._kafka.history, self.place.partition, None, one) for one in records]

    @asynccontextmanager
    async def _changing(self, writer: Writer) -> AsyncIterator[None]:
        async with writer.turn:
            self.in_doubt = True
            yield
            self.in_doubt = False

    async def _store(
        self, topic: str, pairs: Iterable[Pair], writer: Writer, allowance: Allowance
    ) -> tuple[int, int]:
        """Write keys and values. Return the first offset, and how many."""
        place = TopicPartition(topic, self.place.partition)
        offsets, count = [], 0
        for some, size in _portions(pairs, allowance):
            records = [Outgoing(topic, place.partition, *one) for one in some]
            began = time.monotonic()
            try:
                async with writer.turn:
                    stored = await writer.commit(records)
            except Exception:
                allowance.failed(size)
                raise
            allowance.done(size, time.monotonic() - began)
            offsets.append(stored[place])
            count += len(some)
        return min(offsets, default=0), count


def _portions(pairs: Iterable[Pair], allowance: Allowance) -> Iterator[tuple[list[Pair], int]]:
    some, size = [], 0
    for pair in pairs:
        some.append(pair)
        size += len(pair[1])
        if size >= allowance.bytes:
            yield some, size
            some, size = [], 0
    if some:
        yield some, size
