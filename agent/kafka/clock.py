"""Reading a broker's clock, from the marker with which it ends a transaction.

A broker stamps its markers itself, whatever a topic's message.timestamp.type is. So this needs no
setting and no right beyond those for checkpoints.
"""

import asyncio
import time
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from agent.config.keys import KafkaConfig
from agent.kafka.connection import REQUEST_SECONDS, connect
from agent.kafka.fencing import Member
from agent.kafka.transactions import Transactions
from models.core.arrays import SECOND

_READ_UNCOMMITTED = 0  # so that another worker's open transaction doesn't hide the marker
_WAIT_MS, _FETCH_BYTES = 100, 1024


class BrokerTime(NamedTuple):
    """A broker's clock showed `stamp` at some moment between two of the monotonic clock."""

    stamp: int  # epoch ms
    after: float
    before: float

    def ahead_of(self, own: int, monotonic: float) -> int:
        """Return how far that clock is now ahead of another for certain, or behind if negative."""
        least, most = (self.stamp + (monotonic - at) * SECOND for at in (self.before, self.after))
        return round(min(max(own, least), most) - own)


async def read_clock(kafka: KafkaConfig, transactions: Transactions) -> BrokerTime:
    """Return a broker's time, or raise KafkaError or OSError. Nothing is committed."""
    place = TopicPartition(kafka.checkpoints, 0)
    await transactions.open(Member(-1, ""))
    async with asyncio.timeout(REQUEST_SECONDS), connect(kafka) as client:
        await client.set_topics([place.topic])
        after = time.monotonic()
        stamp = await _next_marker(client, place, await transactions.leave_marker(place))
        if stamp <= 0:
            raise errors.KafkaError("its markers have no time")
        return BrokerTime(stamp, after, time.monotonic())


async def _next_marker(client: AIOKafkaClient, place: TopicPartition, offset: int) -> int:
    """Return the time of the first marker from an offset on."""
    while True:
        asked = [(place.topic, [(place.partition, offset, _FETCH_BYTES)])]
        request = FetchRequest(_WAIT_MS, 1, _FETCH_BYTES, _READ_UNCOMMITTED, asked)
        answer = await client.send(client.cluster.leader_for_partition(place), request)
        for _, code, *_, data in (row for _, rows in answer.topics for row in rows):
            if code:
                raise errors.for_code(code)(place.topic)
            batches = MemoryRecords(data or b"")
            while batches.has_next():
                batch: Any = batches.next_batch()
                if batch.is_control_batch:
                    return next(iter(batch)).timestamp
                offset = batch.next_offset
