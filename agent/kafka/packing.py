"""Records to be written, and their packing into Kafka's batches."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.partitioner import murmur2

_RECORD_OVERHEAD = 32  # bytes, at most, beside its key and value


class Outgoing(NamedTuple):
    """Something to write. Without a partition, the key chooses one."""

    topic: str
    partition: int | None  # counted round, if the topic has fewer
    key: bytes | None
    value: bytes | None


@lru_cache(1 << 14)
def _hash(key: bytes) -> int:
    return murmur2(key) & 0x7FFFFFFF  # as Kafka's Java client chooses


def pack(
    producer: AIOKafkaProducer,
    records: Iterable[Outgoing],
    counts: Mapping[str, int],
    largest: Mapping[str, int],
    stamp: int | None,
) -> list[tuple[TopicPartition, Any]]:
    """Return the records in batches. Only one that holds a single record may pass `largest`.

    Both `counts`, of partitions, and `largest`, in bytes, are by topic.
    """
    batches: dict[tuple[str, int], list[Any]] = defaultdict(list)
    for topic, partition, key, value in records:
        own = batches[topic, (_hash(key) if partition is None else partition) % counts[topic]]
        size = len(key or b"") + len(value or b"") + _RECORD_OVERHEAD
        if not own or own[-1].size() + size > largest[topic]:
            own.append(producer.create_batch())
        stored = own[-1].append(timestamp=stamp, key=key, value=value)
        assert stored is not None
    return [(TopicPartition(*place), batch) for place, own in batches.items() for batch in own]
