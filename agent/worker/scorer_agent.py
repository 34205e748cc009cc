"""The agent that turns frames into alerts, and keeps the state from which it can recover."""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Sequence

import numpy as np
from aiokafka import TopicPartition

from agent.config.keys import KafkaConfig
from agent.history.recorder import Recorder
from agent.kafka.allowance import Allowance
from agent.kafka.cursor import Fetched
from agent.kafka.packing import Outgoing
from agent.kafka.transactions import Commit, Offsets, Transactions
from agent.monitoring.worker_status import WorkerStatus
from agent.scorer.scorer import Scored
from agent.worker.batch_agent import Assignment, Batch, BatchAgent, Parts
from agent.worker.care import Care
from agent.worker.losses import Losses
from agent.worker.memory import return_memory
from agent.worker.recovery import Recovery
from agent.worker.recovery_point import check_partitions
from agent.worker.rejected import count_rejections
from agent.worker.shard import Shard, Writer
from models.core.arrays import SECOND
from models.core.errors import InputError

log = logging.getLogger(__name__)

_CROWDED = (
    'Fleet "%s": very many names have come just once or a few times, so a new one now becomes an '
    "asset with its second or sixth reading. That is normal as a large fleet starts. Otherwise, "
    "check the field that names the asset."
)
_REST_SECONDS = 1.0  # between checkpoints, which keeps live alerts prompt
# After a checkpoint that waited this long on the link, the link gets four times that off.
_SLOW_SECONDS, _REST_A_WAIT = 2.0, 4
_LONGEST_REST = 600.0  # seconds, since the wait may have been a frozen process's
_CHECKPOINT_BYTES = 8 << 20  # in one transaction, at most
# Of readings for the history, in open segments; as much again may wait for the historian.
_RECORDED_BYTES = 48 << 20
_WAITING_SECONDS = 10


class ScorerAgent(BatchAgent):
    """Commits alerts and cases together with the offsets of their frames."""

    name = "scorer"
    pace = 0.08
    batch_bytes = 12 << 20  # frames are dense, and grow by half on their way to the history

    def __init__(
        self,
        kafka: KafkaConfig,
        status: WorkerStatus,
        transactions: Transactions,
        losses: Losses,
        url: str,
    ) -> None:
        super().__init__([kafka.frames], transactions, asyncio.Lock())
        self.keeping_up = asyncio.Event()
        self.recording = False  # for a historian
        self.places: list[TopicPartition] = []
        self._kafka, self._status, self._losses, self._url = kafka, status, losses, url
        self._shards: dict[TopicPartition, Shard] = {}
        self._care = Care(status)
        self._crowded: set[str] = set()  # the fleets of which the log has said so
        self._allowance = Allowance(_CHECKPOINT_BYTES)
        self._rested = 0.0  # from when on the next checkpoint may be written

    async def take_over(self, assignment: Assignment) -> tuple[Offsets, list[Outgoing]]:
        kafka, status = self._kafka, self._status
        self.keeping_up.clear()
        self.places = assignment.places
        if not (present := assignment.topics[kafka.frames].partitions):
            raise InputError(f"Topic {kafka.frames} has been deleted. Start the worker again.")
        check_partitions(status.partitions, present, kafka.frames)
        # A shard is still good if nobody has committed since we did.
        self._release([
            place
            for place, shard in self._shards.items()
            if shard.in_doubt
            or place in assignment.passed
            or assignment.commits.get(place) != Commit(shard.position, True, True)
        ])  # fmt: skip
        for place in assignment.places:
            if place not in self._shards:
                await self._recover(assignment, place)
        self._show()
        self.keeping_up.set()
        shards = self._shards.values()
        records = [record for shard in shards for record in shard.claim(status.name, self._url)]
        return {shard.place: shard.position for shard in shards}, records

    async def run(self, batches: AsyncIterable[Batch]) -> None:
        """Turn frames into alerts and case records."""
        async for batch in batches:
            await batch.handle(self._score)

    def is_idle(self, part: Fetched) -> bool:
        return part.caught_up  # frames behind a transaction that never ends are a stall

    def ahead(self) -> Collection[tuple[str, int]]:
        """Return the source partitions that should wait for the others."""
        return {source for shard in self._shards.values() for source in shard.scorer.ahead()}

    def reached(self) -> dict[str, int]:
        """Return the time up to which each fleet has been scored in all our partitions."""
        scorers = [shard.scorer for shard in self._shards.values()]
        return {
            name: min(s.reached(name) for s in scorers) for name in self._status.fleets if scorers
        }

    def recorder(self, partition: int) -> Recorder | None:
        """Return what holds a partition's readings for the historian, once it is recovered."""
        shard = self._shards.get(TopicPartition(self._kafka.frames, partition))
        return shard.recorder if shard else None

    async def rest(self, behind: bool, on_progress: Callable[[], None]) -> None:
        """Do what is due for the history, and write a checkpoint."""
        await self._pass_on_history(on_progress)
        await self._save_most_due(behind, on_progress)
        for shard in self._shards.values():
            await self._settle(shard, on_progress)

    async def save_all(self, store: Callable[[], Awaitable[None]]) -> None:
        """Checkpoint what has changed, so that the next owner has nothing to replay.

        In between, the historian may `store` what is left.
        """
        shards = [shard for shard in self._shards.values() if not shard.in_doubt]
        for shard in shards:
            await shard.close_segment(writer := self._writer(shard))
            if shard.unsaved:
                await shard.save(writer, self._allowance)
        await store()
        for shard in shards:
            await shard.spill(self._writer(shard), self._allowance)
            await self._settle(shard)

    async def _pass_on_history(self, on_progress: Callable[[], None]) -> None:
        """Close the segments that are due, and spill those that the historian is slow to take."""
        if not (self.recording and (history := self._status.history)):
            return
        own = [(shard, shard.recorder) for shard in self._shards.values() if shard.recorder]
        open_bytes = sum(recorder.size for _, recorder in own)
        waiting_bytes = sum(one.size for _, recorder in own for one in recorder.waiting)
        hopeless = history.trouble or waiting_bytes > _RECORDED_BYTES
        overdue = time.monotonic() - (0 if hopeless else _WAITING_SECONDS)
        for shard, recorder in sorted(own, key=lambda pair: -pair[1].size):
            writer = self._writer(shard, on_progress)
            if any(one.since and one.since <= overdue for one in recorder.waiting):
                history.spilled += await shard.spill(writer, self._allowance)
            if recorder.due or open_bytes > _RECORDED_BYTES:
                open_bytes -= recorder.size
                await shard.close_segment(writer)

    async def _save_most_due(self, behind: bool, on_progress: Callable[[], None]) -> None:
        """Write a checkpoint, unless one was written just now."""
        due = [shard for shard in self._shards.values() if shard.checkpoint_due]
        if not due:
            return
        shard = max(due, key=lambda shard: (shard.needs_checkpoint, shard.replay_seconds))
        began, computed = time.monotonic(), time.process_time()
        if shard.needs_checkpoint or began >= self._rested:
            await shard.save(self._writer(shard, on_progress), self._allowance)
            waited = time.monotonic() - began - (time.process_time() - computed)
            pause = 0 if behind else _REST_SECONDS
            if waited > _SLOW_SECONDS:
                pause = min(_REST_A_WAIT * waited, _LONGEST_REST)
            self._rested = time.monotonic() + pause

    async def _recover(self, assignment: Assignment, place: TopicPartition) -> None:
        reader, commit = assignment.reader, assignment.commits.get(place)
        recovery = Recovery(self._kafka, self._status, reader, self._losses, place.partition)
        try:
            with self._care.watch(place, commit.offset if commit else 0) as careful:
                self._shards[place] = await recovery.run(commit, self.recording, careful)
        except InputError:
            # To a worker that has lost its partitions, their new owner's writes look like damage.
            await self.transactions.confirm(place)
            raise
        self._status.recoveries += 1

    async def _score(self, parts: Parts) -> None:
        if any(part.readable for part in parts.values()):
            self.keeping_up.clear()
        else:
            self.keeping_up.set()
        outcomes: list[Scored] = []
        records: list[Outgoing] = []
        for place, shard in self._shards.items():
            part = parts[place]
            shard.in_doubt, shard.position = part.position != shard.position, part.position
            before = len(records)
            with self._care.watch(place, part.position) as careful:
                for frames in self._care.pieces(shard, part.records, careful):
                    scored, some = shard.feed(frames, self._losses)
                    outcomes.append(scored)
                    records += some
                    await asyncio.sleep(0)  # for the web server
            records += [shard.mark()] if len(records) > before else []
        await self.commit(records, {place: part.position for place, part in parts.items()})
        for shard in self._shards.values():
            shard.in_doubt = False
        self._count(outcomes)

    def _count(self, outcomes: list[Scored]) -> None:
        status, now = self._status, self._status.now() / SECOND
        status.held = self._held()
        for fleet in {n for shard in self._shards.values() for n in shard.scorer.crowded()}:
            if fleet not in self._crowded:
                self._crowded.add(fleet)
                log.warning(_CROWDED, fleet)
        for scored in outcomes:
            count_rejections(status, scored.rejections)
            status.alerts.update((a.fleet, a.kind, a.status) for a in scored.alerts)
            for name, counts in scored.counts.items():
                status.readings[name] += counts.readings
                status.repeated[name] += counts.repeated
                status.late[name] += counts.late
                status.events[name] += counts.events
                if counts.readings or counts.repeated:
                    status.last_arrival[name] = now
        if arrivals := [arrival for scored in outcomes for arrival in scored.arrivals]:
            stamps, readings = np.array(arrivals, np.int64).T
            status.latency.observe(np.maximum(now - stamps / SECOND, 0), readings)

    def _writer(self, shard: Shard, on_progress: Callable[[], None] = lambda: None) -> Writer:
        async def commit(records: Sequence[Outgoing]) -> Offsets:
            stored = await self.transactions.commit(records, {shard.place: shard.position})
            on_progress()
            return stored

        return Writer(self.turn, commit)

    async def _settle(self, shard: Shard, on_progress: Callable[[], None] = lambda: None) -> None:
        if await shard.settle(self._writer(shard, on_progress)):
            self._status.checkpoints += 1
            self._status.last_checkpoint = self._status.now() / SECOND

    def _release(self, places: list[TopicPartition]) -> None:
        for place in places:
            del self._shards[place]
        self._show()
        if places:
            return_memory()  # before a recovery needs as much again

    def _held(self) -> int:
        return sum(shard.scorer.held for shard in self._shards.values())

    def _show(self) -> None:
        self._status.held = self._held()
        self._status.owned = {place.partition for place in self._shards}
        self._status.engines = {
            (fleet, place.partition): engine
            for place, shard in self._shards.items()
            for fleet, engine in shard.scorer.engines.items()
        }
