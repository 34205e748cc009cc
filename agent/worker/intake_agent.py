"""The agent that turns the sensors' messages and the events into frames."""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, Collection
from contextlib import suppress

from aiokafka import TopicPartition

from agent.config.keys import KafkaConfig
from agent.config.registry import RegistryConfig
from agent.intake.intake import Intake
from agent.kafka.cursor import Fetched
from agent.kafka.packing import Outgoing
from agent.kafka.reader import Reader
from agent.kafka.registry import Registry
from agent.kafka.transactions import Offsets, Transactions
from agent.monitoring.worker_status import WorkerStatus
from agent.shapes.registry import undivided_topics
from agent.worker.batch_agent import Assignment, Batch, BatchAgent, Parts
from agent.worker.clock import WorkerClock
from agent.worker.notes import Notes
from agent.worker.recovery_point import LEARNED_KEY
from agent.worker.rejected import count_rejections, rejection_records
from agent.worker.scorer_agent import ScorerAgent
from agent.worker.starts import Starts

log = logging.getLogger(__name__)

_OPEN_SECONDS = 60  # that a producer's transaction may hold up a partition before we say so


class IntakeAgent(BatchAgent):
    """Commits frames and rejections together with the offsets of their messages."""

    name = "intake"
    pace = 0.12

    def __init__(
        self,
        kafka: KafkaConfig,
        status: WorkerStatus,
        transactions: Transactions,
        scorer: ScorerAgent,
        clock: WorkerClock,
        registry: RegistryConfig | None = None,
    ) -> None:
        sensors = sorted({fleet.config.topic for fleet in status.fleets.values()})
        super().__init__([*sensors, kafka.events], transactions, scorer.turn)
        self.starts = Starts(kafka, transactions)
        self._kafka, self._status, self._scorer, self._clock = kafka, status, scorer, clock
        self._registry, self._notes = Registry(registry) if registry else None, Notes()
        self._undivided = undivided_topics(fleet.config for fleet in status.fleets.values())
        self._intake: Intake
        self._held_up: dict[TopicPartition, float] = {}  # since when

    async def take_over(self, assignment: Assignment) -> tuple[Offsets, list[Outgoing]]:
        status, places = self._status, assignment.places
        counts = {name: topic.partitions for name, topic in assignment.topics.items()}
        fleets = list(status.fleets.values())
        schemas = self._registry.schemas if self._registry else None
        self._intake = Intake(
            fleets, self._kafka.events, status.partitions, counts, places, schemas, self._clock.vote
        )
        if any(place.topic in self._undivided for place in places):
            for key, value in (await read_learned(self._kafka, assignment.reader)).items():
                self._intake.recall(key, value)
        self._held_up = {}
        return await self.starts.choose(assignment)

    async def run(self, batches: AsyncIterable[Batch]) -> None:
        """Turn messages into frames."""
        async for batch in batches:
            await batch.handle(self._take_in)

    def is_idle(self, part: Fetched) -> bool:
        return part.fresh and not part.readable  # a producer's open transaction is its own affair

    async def paused(self) -> Collection[tuple[str, int]]:
        # While the scorer is behind, frames would only pile up.
        if not self._scorer.keeping_up.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._scorer.keeping_up.wait(), 1)
        if not self._scorer.keeping_up.is_set():
            return set(self.committed)
        # Intake merges an undivided topic itself, and would wait for a partition that is paused.
        ahead = {place for place in self._scorer.ahead() if place[0] not in self._undivided}
        return ahead | self._intake.queue.behind(self._clock.now())

    async def _take_in(self, parts: Parts) -> None:
        intake, kafka = self._intake, self._kafka
        for place, part in parts.items():
            if part.records:
                intake.take(place, part.records)
            self._watch_transaction(place, part)
        caught_up = {place for place, part in parts.items() if part.caught_up}
        taken = intake.flush(self._clock.own(), caught_up)
        self.waiting = len(intake.queue)
        if self._registry:
            self._registry.serve()
        offsets = {place: taken.waiting.get(place, part.position) for place, part in parts.items()}
        learned = [Outgoing(kafka.cases, 0, LEARNED_KEY + k, v) for k, v in taken.learned.items()]
        frames = [Outgoing(kafka.frames, at, None, frame) for at, frame in taken.frames]
        await self.commit(frames + learned + rejection_records(kafka, taken.rejections), offsets)
        self._notes.say(taken)
        self._status.skipped.update(taken.skipped)
        count_rejections(self._status, taken.rejections)

    def _watch_transaction(self, place: TopicPartition, part: Fetched) -> None:
        now = time.monotonic()
        if not part.start == part.end < part.top:
            self._held_up.pop(place, None)
        elif now - self._held_up.setdefault(place, now) > _OPEN_SECONDS:
            self._held_up[place] = float("inf")
            log.warning(
                "%s, partition %d: a producer's transaction has been open at offset %d for %d s. "
                "Nothing after it can be read until that ends.",
                *(*place, part.end, _OPEN_SECONDS),
            )


async def read_learned(kafka: KafkaConfig, reader: Reader) -> dict[bytes, bytes]:
    """Return what intakes have stored of the messages that later ones depend on."""
    stored = await reader.latest(TopicPartition(kafka.cases, 0))
    return {k.removeprefix(LEARNED_KEY): v for k, v in stored.items() if k.startswith(LEARNED_KEY)}
