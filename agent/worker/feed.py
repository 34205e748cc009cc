"""Keeps an agent supplied with batches of the partitions that the group has given this worker."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing
from typing import Any

from aiokafka import AIOKafkaClient, TopicPartition, errors

from agent.config.keys import KafkaConfig
from agent.kafka.allowance import Allowance
from agent.kafka.connection import connect
from agent.kafka.failures import refusal
from agent.kafka.fencing import Member
from agent.kafka.fetcher import Fetcher, TopicChanged
from agent.kafka.metadata import describe
from agent.kafka.reader import Reader
from agent.kafka.transactions import TRANSACTION_SECONDS, Offsets
from agent.monitoring.worker_status import WorkerStatus
from agent.worker.batch_agent import INTERRUPTIONS, Assignment, Batch, BatchAgent, Parts, StartOver
from agent.worker.losses import Losses
from agent.worker.progress import Progress
from models.core.errors import InputError

log = logging.getLogger(__name__)

_IDLE_SECONDS = 1.0
_RETRY_SECONDS = 1.0
_MOST_RELAPSES = 10
_LONGEST_TRANSACTION = 128  # seconds

Put = Callable[[Any], Awaitable[None]]  # a batch into the agent's channel


class Feed:
    """Has an agent take over, then fetches for it. After an interruption it does both again."""

    def __init__(
        self,
        agent: BatchAgent,
        kafka: KafkaConfig,
        status: WorkerStatus,
        progress: Progress,
        losses: Losses,
        long_poll_ms: int,
        after: "Feed | None" = None,
    ) -> None:
        """The agent takes over only once that of `after` has."""
        self.agent = agent
        self.working = asyncio.Event()
        self._kafka, self._status, self._progress, self._losses = kafka, status, progress, losses
        self._long_poll_ms, self._after = long_poll_ms, after
        self._allowance = Allowance(agent.batch_bytes)
        self._passed: set[TopicPartition] = set()
        self._batch: Batch | None = None
        self._failures = self._relapses = 0  # since a batch was done: all, and after a take-over

    async def serve(self, member: Member, places: list[TopicPartition], put: Put) -> None:
        """Work until cancelled, or raise InputError for what only a person can put right."""
        self._failures = self._relapses = 0
        while True:
            try:
                # Work that can't be made smaller, or a very slow link, needs more time instead.
                seconds = TRANSACTION_SECONDS << max(self._relapses - 2, 0)
                await self.agent.transactions.open(member, min(seconds, _LONGEST_TRANSACTION))
                async with connect(self._kafka) as client:
                    with closing(await self._take_over(client, places)) as fetcher:
                        while True:
                            await self._turn(fetcher, put)
            except errors.OffsetOutOfRangeError as error:
                self._pass_gap(error.args[0])
            except StartOver:
                pass
            except INTERRUPTIONS as error:
                self._interrupted(error)
            self.working.clear()
            self._failures += 1
            if self._failures > 1:  # the first retry aborts a transaction that others wait on
                await asyncio.sleep(_RETRY_SECONDS)

    async def halt(self, waiting_for: str) -> None:
        """Return once the agent has let go of its batch. Call this when `serve` has ended."""
        self.working.clear()
        self._progress.wait(self.agent.name, waiting_for)
        if self._batch:
            self._batch.abandon()
            await self._batch.ended.wait()

    async def _take_over(self, client: AIOKafkaClient, places: list[TopicPartition]) -> Fetcher:
        agent, transactions = self.agent, self.agent.transactions
        self._progress.wait(agent.name, "recovery")
        if self._after and not self._after.working.is_set():
            self._progress.expect(agent.name, False)
            await self._after.working.wait()
        self._progress.expect(agent.name, True)
        began = time.monotonic()
        client.set_topics(agent.topics)
        topics = transactions.topics = await describe(client, agent.topics)
        for topic, number in places:
            if number >= topics[topic].partitions:  # until it is back, or the group knows
                raise TopicChanged(f"Topic {topic} has no partition {number}.")
        commits = await transactions.commits(places) if places else {}
        reader = Reader(client, self._note_step)
        offsets, records = await agent.take_over(
            Assignment(places, topics, commits, self._passed, reader)
        )
        agent.committed = {}
        if offsets:
            async with agent.turn:
                await agent.commit(records, offsets)
        self._passed = set()
        self._note_step()
        self._progress.wait(agent.name, None)
        self.working.set()
        log.info(
            "The %s has %d of %d partitions, after %.1f s.",
            *(agent.name, len(places), sum(topic.partitions for topic in topics.values())),
            time.monotonic() - began,
        )
        return Fetcher(client, offsets, self._long_poll_ms, topics)

    def _note_step(self) -> None:
        """Note a step of a recovery or a checkpoint."""
        if self._failures <= 1:  # or the same failure, met again and again, would pass for progress
            self._progress.note(self.agent.name)

    async def _turn(self, fetcher: Fetcher, put: Put) -> None:
        agent = self.agent
        paused = await agent.paused()
        seconds = agent.pace if paused else _IDLE_SECONDS  # a pause may end at any moment
        parts = await fetcher.poll(seconds, self._allowance.bytes, paused)
        began = time.monotonic()
        self._status.lag[agent.name] = agent.waiting + sum(
            max(p.top - p.start, 0) for p in parts.values()
        )
        if parts:
            await self._hand_over(parts, put)
        self._status.lag[agent.name] = agent.waiting + sum(part.lag for part in parts.values())
        behind = any(part.readable for place, part in parts.items() if place not in paused)
        await agent.rest(behind, self._note_step)
        if self._is_progress(parts, paused):
            self._progress.note(agent.name)
            self._failures = self._relapses = 0
        if not behind:
            await asyncio.sleep(began + agent.pace - time.monotonic())

    async def _hand_over(self, parts: Parts, put: Put) -> None:
        size, written = sum(part.size for part in parts.values()), self.agent.transactions.written
        batch = Batch(parts, self.agent.turn)
        await put(batch)
        self._batch = batch
        await batch.ended.wait()
        if batch.error:
            self._allowance.failed(size)
            raise batch.error
        self._allowance.done(size, batch.seconds, self.agent.transactions.written - written)

    def _is_progress(self, parts: Parts, paused: Collection[tuple[str, int]]) -> bool:
        watched = [part for place, part in parts.items() if place not in paused]
        if not watched:
            return self._status.connected
        moved = any(part.position != part.start for part in watched)
        return not any(part.failing for part in watched) and (
            moved or all(map(self.agent.is_idle, watched))
        )

    def _interrupted(self, error: Exception) -> None:
        if refused := refusal(error):
            raise refused from error
        self._progress.wait(self.agent.name, "Kafka")
        if not self.working.is_set():
            if not self._failures:
                log.warning("The %s can't begin (%s). Trying on.", self.agent.name, _cause(error))
            return
        self._relapses += 1
        if self._relapses == _MOST_RELAPSES:
            raise InputError(
                f"Kafka answers, but has interrupted the {self.agent.name} {self._relapses} times "
                f"in a row ({_cause(error)}). Look at the broker's log."
            ) from error
        if isinstance(error, TopicChanged):
            log.warning("%s", *error.args)
        else:
            log.warning(
                "Kafka interrupted the %s (%s). Resuming from its commits.",
                *(self.agent.name, _cause(error)),
            )

    def _pass_gap(self, offsets: Offsets) -> None:
        for place, offset in offsets.items():
            self._losses.report(
                place,
                f"Offset {offset} is next to read, but Kafka no longer holds it: retention has "
                "passed it, or the topic was cut short.",
                "go on from the oldest record that is left",
            )
            self._passed.add(place)


def _cause(error: Exception) -> str:
    root = error.__cause__ or error
    if isinstance(error, TimeoutError):
        return str(error) or "no answer in time"
    if isinstance(root, errors.IllegalGenerationError | errors.UnknownMemberIdError):
        return "our partitions have moved"
    return str(root)
