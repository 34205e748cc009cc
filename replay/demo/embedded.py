"""librdkafka's embedded broker, and what the worker needs in order to run on it.

That broker has no admin requests, forgets offsets that are sent in a transaction, and keeps only
a few megabytes a partition. It is fit for a demo, and proves nothing about delivery.
"""

from collections.abc import Collection, Sequence

from aiokafka import TopicPartition
from confluent_kafka import Producer

from agent.config.fleet import Fleet
from agent.config.keys import Config, KafkaConfig
from agent.kafka.packing import Outgoing
from agent.kafka.topics import our_topics
from agent.kafka.transactions import Commit, Offsets, Transactions
from agent.worker.clock import WorkerClock
from agent.worker.worker import Worker

QUIET = {"log_level": 0}


class EmbeddedBroker:
    """A broker on loopback that lives as long as its producer."""

    def __init__(self) -> None:
        self.producer = Producer({"test.mock.num.brokers": 1, "linger.ms": 20, **QUIET})
        (node,) = self.producer.list_topics(timeout=10).brokers.values()
        self.address = f"{node.host}:{node.port}"

    def create(self, topic: str) -> int:
        """Return a topic's partition count. Asking creates it."""
        return len(self.producer.list_topics(topic, timeout=10).topics[topic].partitions)


class RememberedOffsets(Transactions):
    """Keeps the offsets that the broker forgets."""

    def __init__(self, kafka: KafkaConfig, offsets: dict[TopicPartition, int]) -> None:
        super().__init__(kafka)
        self._offsets = offsets

    async def commit(self, records: Sequence[Outgoing], offsets: Offsets) -> Offsets:
        stored = await super().commit(records, offsets)
        self._offsets.update(offsets)
        return stored

    async def commits(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Commit]:
        return {p: Commit(at, True, True) for p, at in self._offsets.items() if p in partitions}


class EmbeddedWorker(Worker):
    """The real worker, short of what the embedded broker can't do."""

    long_poll_ms = 50  # this broker sits out the whole wait, even if a message comes

    def __init__(self, broker: EmbeddedBroker, config: Config, fleets: list[Fleet]) -> None:
        # After a laptop's sleep it may have to recover, from a broker that keeps next to nothing.
        super().__init__(config, fleets, accept_loss=True)
        self._offsets: dict[TopicPartition, int] = {}
        names = [topic.name for topic in our_topics(config.kafka, 1)]
        names += [config.kafka.history]
        counts = [broker.create(name) for name in names + [f.topic for f in config.fleets]]
        self._partitions = counts[0]

    def make_transactions(self) -> Transactions:
        return RememberedOffsets(self.config.kafka, self._offsets)

    async def follow_clock(self, clock: WorkerClock) -> None:
        clock.tried.set()  # this broker has our own clock

    async def prepare_topics(self) -> tuple[int, list[str]]:
        return self._partitions, []

    async def prepare_history_topic(self, partitions: int) -> list[str]:
        return []

    def taken_from(self, topic: str) -> int:
        """Return how many messages of a topic intake has committed."""
        offsets = self._offsets.copy()  # in one step, since another thread adds to it
        return sum(offset for place, offset in offsets.items() if place.topic == topic)
