"""What a Faust agent of ours is handed, and what it has to say of itself."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from aiokafka import TopicPartition, errors

from agent.kafka.cursor import Fetched
from agent.kafka.metadata import Incarnation
from agent.kafka.packing import Outgoing
from agent.kafka.reader import Reader
from agent.kafka.transactions import Commit, Offsets, Transactions


class StartOver(Exception):
    """An agent has lost its state, and knows how to do better from its last commit."""


# After these, work resumes from what was committed.
INTERRUPTIONS = (errors.KafkaError, OSError, StartOver)

Parts = dict[TopicPartition, Fetched]


@dataclass(frozen=True)
class Assignment:
    """The partitions that an agent is to take over, and how they stand."""

    places: list[TopicPartition]
    topics: dict[str, Incarnation]
    commits: dict[TopicPartition, Commit]
    passed: Collection[TopicPartition]  # by retention, which a person has accepted
    reader: Reader


class Batch:
    """One poll's records, by partition. The next is not fetched until this one has an outcome."""

    def __init__(self, parts: Parts, turn: asyncio.Lock) -> None:
        self.parts = parts
        self.seconds = 0.0  # that its handling took
        self.error: BaseException | None = None
        self.ended = asyncio.Event()
        self._turn = turn
        self._abandoned = False
        self._interrupt: asyncio.Timeout | None = None

    async def handle(self, work: Callable[[Parts], Awaitable[None]]) -> None:
        """Do `work` in its turn. Kafka's errors end the batch, and any other ends the agent."""
        try:
            self._interrupt = asyncio.timeout(0 if self._abandoned else None)
            async with self._interrupt, self._turn:
                began = time.monotonic()
                await work(self.parts)
                self.seconds = time.monotonic() - began
        except BaseException as error:
            self.error = error
            if not isinstance(error, INTERRUPTIONS):
                raise
        finally:
            self._interrupt = None
            for part in self.parts.values():
                part.records = []  # Faust's stream holds on to us until the next batch
            self.ended.set()

    def abandon(self) -> None:
        """Interrupt the handling at its next wait."""
        self._abandoned = True
        if self._interrupt and not self._interrupt.expired():
            self._interrupt.reschedule(0)


class BatchAgent(ABC):
    """A stage of the worker. `run` is its Faust agent, and a `Feed` calls the rest.

    After any interruption it takes over again, from what Kafka has committed. So it may be
    cancelled at any point, and holding `turn` first merely saves it a recovery.
    """

    name: str
    pace: float  # seconds between batches while it keeps up, since each has a fixed cost
    batch_bytes = 24 << 20  # at most, of a batch and of what it should write
    waiting = 0  # records that it was handed, and has put off

    def __init__(self, topics: list[str], transactions: Transactions, turn: asyncio.Lock) -> None:
        """Agents that share `turn` never compute while another's transaction is open."""
        self.topics, self.transactions, self.turn = topics, transactions, turn
        self.committed: dict[TopicPartition, int] = {}

    @abstractmethod
    async def take_over(self, assignment: Assignment) -> tuple[Offsets, list[Outgoing]]:
        """Return where to read each partition from, and records to commit with that."""

    @abstractmethod
    async def run(self, batches: AsyncIterable[Batch]) -> None:
        """Handle each batch."""

    @abstractmethod
    def is_idle(self, part: Fetched) -> bool:
        """Return whether a partition that has not moved is no sign of a stall."""

    async def paused(self) -> Collection[tuple[str, int]]:
        """Return the partitions to leave out of the next batch."""
        return ()

    async def rest(self, behind: bool, on_progress: Callable[[], None]) -> None:  # noqa: B027
        """Do what is due between batches."""

    async def commit(self, records: Sequence[Outgoing], offsets: Offsets) -> None:
        """Write records and the offsets that have moved, in one transaction."""
        moved = {place: at for place, at in offsets.items() if at != self.committed.get(place)}
        if records or moved:
            # Some offset must go with any records, for it is offsets that Kafka fences.
            await self.transactions.commit(records, moved or dict([min(self.committed.items())]))
            self.committed |= moved
