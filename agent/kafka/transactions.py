"""A worker's writes. Each call is one Kafka transaction: records and offsets, all or nothing."""

import asyncio
import logging
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.client import ConnectionGroup, CoordinationType
from aiokafka.structs import OffsetAndMetadata

from agent.config.keys import KafkaConfig
from agent.kafka.connection import REQUEST_SECONDS, prompt_options
from agent.kafka.fencing import FencedProducer, Member, StableOffsetFetch
from agent.kafka.metadata import Incarnation
from agent.kafka.packing import Outgoing, pack
from agent.kafka.topics import RECORD_BYTES
from models.core.errors import InputError

log = logging.getLogger(__name__)

# A killed worker's open transaction holds up every reader for this long, and then until the
# broker's next sweep. Ours are open for milliseconds: the work is done before they begin.
TRANSACTION_SECONDS = 8
PATIENCE_SECONDS = 25  # outlasts that timeout and the sweep, by default every 10 s
_UNSTABLE_OFFSET_COMMIT = 88
_NO_TIMESTAMP = -1  # which no broker refuses, whatever its clock shows
# The note on our commits is this mark, our id and the topic's. Resetting an offset drops it.
_MARK = "wearwatch"
_BATCH_OVERHEAD = 300  # bytes of a request, for a batch's topic and partition

Offsets = Mapping[TopicPartition, int]


class Commit(NamedTuple):
    """The group's offset in a partition."""

    offset: int
    by_worker: bool  # rather than by a person's tool
    by_us: bool  # by this very process


class _TooLarge(Exception):
    """Kafka refused a batch for its size."""


class Transactions:
    """Writes in transactions that Kafka refuses once this worker's partitions have moved."""

    def __init__(self, kafka: KafkaConfig, clock: Callable[[], int | None] = lambda: None) -> None:
        """Records are stamped by `clock`, or else by the machine's."""
        self.topics: Mapping[str, Incarnation] = {}  # those that the offsets are meant for
        self.written = 0  # bytes
        self._kafka, self._clock = kafka, clock
        self._id = f"{kafka.group}.{uuid.uuid4().hex}"
        self._producer: FencedProducer | None = None
        self._seconds = TRANSACTION_SECONDS
        self._largest: dict[str, int] = defaultdict(lambda: RECORD_BYTES)  # batch, by topic
        self._in_doubt = False
        self._closing: set[asyncio.Task[None]] = set()

    async def open(self, member: Member, seconds: int = TRANSACTION_SECONDS) -> None:
        """Write as this member from now on. A transaction left in doubt is settled first."""
        if self._producer is None or self._in_doubt or seconds != self._seconds:
            self._retire_producer()
            self._in_doubt, self._seconds = True, seconds
            patience = {"request_timeout_ms": max(seconds, REQUEST_SECONDS) * 1000}
            self._producer = FencedProducer(
                **await prompt_options(self._kafka) | patience,
                transactional_id=self._id,
                transaction_timeout_ms=seconds * 1000,
                max_batch_size=2 * RECORD_BYTES,  # we close them ourselves, and sooner
                retry_backoff_ms=10,
            )
            await asyncio.wait_for(self._producer.start(), PATIENCE_SECONDS)
            self._in_doubt = False
        self._producer.member = member

    async def close(self) -> None:
        self._retire_producer()
        if self._closing:
            await asyncio.wait(self._closing, timeout=2)

    async def commit(self, records: Sequence[Outgoing], offsets: Offsets) -> Offsets:
        """Write records, and return the first one's offset in each partition.

        It is `offsets` that Kafka fences, so there must be one.
        """
        assert offsets
        while True:
            producer = self._ready_producer()
            topics = {record.topic for record in records}
            counts = {topic: len(await producer.partitions_for(topic)) for topic in topics}
            batches = pack(producer, records, counts, self._largest, self._clock())
            try:
                async with self._transaction():
                    stored = await self._send(producer, batches, offsets)
                    await producer.commit_transaction()
            except _TooLarge:
                await self.open(producer.member, self._seconds)
            else:
                self.written += sum(batch.size() for _, batch in batches)
                return stored

    async def confirm(self, partition: TopicPartition) -> None:
        """Raise KafkaError if this worker no longer owns its partitions. Nothing is changed."""
        async with self._transaction() as producer:
            await self._send_offsets(producer, {partition: 0})
            await producer.abort_transaction()

    async def leave_marker(self, place: TopicPartition) -> int:
        """Write a record and abort it. Return its offset, which the broker's marker will follow."""
        async with self._transaction() as producer:
            stored = await producer.send_and_wait(
                place.topic, key=b"clock", partition=place.partition, timestamp_ms=_NO_TIMESTAMP
            )
            await producer.abort_transaction()
        return stored.offset

    async def commits(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Commit]:
        """Return the group's offsets, once no earlier owner can change them.

        Those that were committed for an earlier topic of the same name are left out.
        """
        client, group = self._ready_producer().client, self._kafka.group
        async with asyncio.timeout(PATIENCE_SECONDS):
            node = await client.coordinator_lookup(CoordinationType.GROUP, group)
            while True:
                request = StableOffsetFetch(group, partitions)
                try:
                    answer = await client.send(node, request, group=ConnectionGroup.COORDINATION)
                except NotImplementedError as error:
                    raise InputError("This Kafka is too old. wearwatch needs 2.5.") from error
                rows = [(topic, *row) for topic, rows in answer.topics for row in rows]
                codes = {answer.error_code, *(row[-1] for row in rows)} - {0}
                if not codes:
                    break
                if codes != {_UNSTABLE_OFFSET_COMMIT}:
                    raise errors.for_code(min(codes))(group)
                await asyncio.sleep(0.1)
        commits = {}
        for topic, number, offset, _, note, _ in rows:
            mark, writer, topic_id, *_ = f"{note or ''}  ".split(" ")
            ours = mark == _MARK
            if offset >= 0 and not (ours and self._incarnation(topic).replaces(topic_id)):
                commits[TopicPartition(topic, number)] = Commit(offset, ours, writer == self._id)
        return commits

    def _incarnation(self, topic: str) -> Incarnation:
        return self.topics.get(topic, Incarnation())

    def _ready_producer(self) -> FencedProducer:
        if self._producer is None or self._in_doubt:
            raise errors.ProducerClosed
        return self._producer

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[FencedProducer]:
        producer, self._in_doubt = self._ready_producer(), True
        async with asyncio.timeout(self._seconds + 2):
            await producer.begin_transaction()
            yield producer
        self._in_doubt = False

    async def _send(
        self, producer: FencedProducer, batches: list[tuple[TopicPartition, Any]], offsets: Offsets
    ) -> Offsets:
        first: dict[TopicPartition, int] = {}
        sent: list[tuple[TopicPartition, Any, asyncio.Future[Any]]] = []

        async def confirm() -> None:
            # aiokafka would commit the rest of a transaction in which a send failed.
            results = await asyncio.gather(*(future for *_, future in sent), return_exceptions=True)
            for (place, batch, _), result in zip(sent, results, strict=True):
                if isinstance(result, BaseException):
                    raise self._failure(place.topic, batch, result)
                first.setdefault(place, result.offset)
            sent.clear()

        room = RECORD_BYTES  # in one request, since Azure Event Hubs hangs up on a larger one
        for place, batch in batches:
            size = batch.size() + _BATCH_OVERHEAD
            if size > room:
                await confirm()
                room = RECORD_BYTES
            room -= size
            future = await producer.send_batch(batch, place.topic, partition=place.partition)
            sent.append((place, batch, future))
        await self._send_offsets(producer, offsets)
        await confirm()
        return first

    def _failure(self, topic: str, batch: Any, error: BaseException) -> BaseException:
        if isinstance(error, errors.UnknownError):
            return errors.KafkaError(f"topic {topic} refused a write")
        if not isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError):
            return error
        if batch.record_count() == 1:
            return InputError(
                f"Topic {topic} refused a record of {batch.size():,} bytes. Raise its "
                f"max.message.bytes to {RECORD_BYTES}. Nothing is lost meanwhile."
            )
        self._largest[topic] = batch.size() // 2
        log.info("Topic %s takes no batch of %d bytes. Sending smaller ones.", topic, batch.size())
        return _TooLarge()

    async def _send_offsets(self, producer: FencedProducer, offsets: Offsets) -> None:
        noted = {
            place: OffsetAndMetadata(at, f"{_MARK} {self._id} {self._incarnation(place.topic).id}")
            for place, at in offsets.items()
        }
        await producer.send_offsets_to_transaction(noted, self._kafka.group)

    def _retire_producer(self) -> None:
        async def stop(producer: FencedProducer) -> None:
            with suppress(Exception):  # its failure is why it is retired
                await producer.stop()
            await producer.client.close()

        if self._producer is not None:
            # In the background, as it can't stop until the broker is back and has fenced it.
            task = asyncio.create_task(stop(self._producer))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
            self._producer = None
