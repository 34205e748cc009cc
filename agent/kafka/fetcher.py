"""Fetches of committed records, as large as the link carries and the caller can take.

aiokafka's consumer fetches a fixed size, which a slow link never delivers in time, and builds
each record in Python, at five times the cost of parsing it.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest

from agent.kafka.allowance import Allowance
from agent.kafka.cursor import Cursor, Fetched
from agent.kafka.metadata import Incarnation, describe
from agent.kafka.offsets import READ_COMMITTED, by_leader, by_topic, find_edges

_FETCH_BYTES = 16 << 20  # from each broker; it bounds the memory that a backlog takes
_PARTITION_BYTES = 1 << 20  # at least, or a producer's usual batch would not fit
_LOOK_MS = 15  # for what else is there, once something is
_PAUSED_POLL_MS = 100  # a long poll would hold up a partition that is paused no longer
_RETRY_SECONDS = 0.25
_MEASURE_SECONDS = 5  # between looks at the tops of partitions that are not being fetched

Cursors = dict[TopicPartition, Cursor]


class TopicChanged(errors.KafkaError):
    """A topic is no longer as it was when its offsets were chosen."""


class Fetcher:
    """Reads partitions from given offsets on, and waits out brokers that are away."""

    def __init__(
        self,
        client: AIOKafkaClient,
        offsets: Mapping[TopicPartition, int],
        long_poll_ms: int,
        topics: Mapping[str, Incarnation] | None = None,
    ) -> None:
        """With `topics`, no record is handed out of a topic that has changed since."""
        self._client, self._long_poll_ms, self._topics = client, long_poll_ms, topics
        # In the order in which they were last served, so that each gets its turn.
        self._cursors = {place: Cursor(place, offset) for place, offset in offsets.items()}
        self._allowances: dict[int, Allowance] = defaultdict(lambda: Allowance(_FETCH_BYTES))
        self._asking: dict[int, asyncio.Task[None]] = {}  # by broker
        self._error: Exception | None = None
        self._measuring: asyncio.Task[None] | None = None
        self._measured = time.monotonic()

    async def poll(
        self, seconds: float, limit: int, paused: Collection[tuple[str, int]] = ()
    ) -> dict[TopicPartition, Fetched]:
        """Wait up to `seconds` for records, and return about `limit` bytes of them at most."""
        deadline = time.monotonic() + seconds
        wanted = {place: cursor for place, cursor in self._cursors.items() if place not in paused}
        wait_ms = min(self._long_poll_ms, _PAUSED_POLL_MS) if paused else self._long_poll_ms
        room = self._take(wanted, limit)
        if moved := any(cursor.moved for cursor in wanted.values()):
            self._ask(wanted, 0)  # those were fetched ahead, and more may have come since
        while not (moved or self._error) and (left := deadline - time.monotonic()) > 0:
            self._ask(wanted, wait_ms)
            await self._answers(left, asyncio.FIRST_COMPLETED)
            room = self._take(wanted, room)
            moved = any(cursor.moved for cursor in wanted.values())
        if moved and room > 0:
            # A transaction ends in one partition after another, and brokers answer in turn.
            self._ask({p: c for p, c in wanted.items() if c.position == c.end < c.top}, _LOOK_MS)
            if self._asking:
                await self._answers(_LOOK_MS / 1000, asyncio.ALL_COMPLETED)
                self._take(wanted, room)
        if self._error:
            raise self._error
        if any(cursor.readable for cursor in wanted.values()):
            self._ask(wanted, 0)  # so that the link is not idle while the caller works
        self._measure()
        return {place: self._cursors[place].hand_over() for place in sorted(self._cursors)}

    @property
    def quiet(self) -> float:
        """Return the seconds since a broker last answered."""
        return time.monotonic() - max(cursor.heard for cursor in self._cursors.values())

    def close(self) -> None:
        """Drop the requests that are under way."""
        for task in (*self._asking.values(), self._measuring):
            if task:
                task.cancel()

    def _take(self, wanted: Cursors, room: int) -> int:
        """Unpack an even share of each partition's bytes, and return the room that is left."""
        while room > 0 and (
            ready := [p for p in self._cursors if p in wanted and wanted[p].buffered]
        ):
            share = max(room // len(ready), 1)
            for place in ready:
                if room > 0:
                    room -= wanted[place].take(share)
                    self._cursors[place] = self._cursors.pop(place)
        return room

    def _ask(self, wanted: Cursors, wait_ms: int) -> None:
        # A backlog is fetched only once the last of it is used up, which bounds what is held.
        holding = any(cursor.buffered for cursor in wanted.values())
        places = [
            place
            for place, cursor in self._cursors.items()
            if place in wanted and not (cursor.buffered or (holding and cursor.readable))
        ]
        for node, led in by_leader(self._client, places).items():
            if node is None:
                self._fail(led)
            elif node not in self._asking:
                self._asking[node] = asyncio.create_task(self._attempt(node, led, wait_ms))

    async def _answers(self, seconds: float, when: str) -> None:
        if self._asking:
            await asyncio.wait(self._asking.values(), timeout=seconds, return_when=when)
        else:
            await asyncio.sleep(min(seconds, _RETRY_SECONDS))

    async def _attempt(self, node: int, places: list[TopicPartition], wait_ms: int) -> None:
        try:
            await self._fetch(node, places, wait_ms)
        except Exception as error:
            if not (isinstance(error, OSError) or getattr(error, "retriable", False)):
                self._error = error  # for the next poll to raise
                return
            self._allowances[node].failed(_FETCH_BYTES)
            self._fail(places)
            self._client.force_metadata_update()
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self._asking[node]

    async def _fetch(self, node: int, places: list[TopicPartition], wait_ms: int) -> None:
        cursors, allowance, began = self._cursors, self._allowances[node], time.monotonic()
        asked = {place: cursors[place].position for place in places}
        behind = sum(cursors[place].readable for place in places)
        share = max(allowance.bytes // (behind or 1), _PARTITION_BYTES)
        rows = by_topic(places, lambda place: (asked[place], share))
        answer = await self._client.send(
            node, FetchRequest(wait_ms, 1, allowance.bytes, READ_COMMITTED, rows)
        )
        parts = {
            TopicPartition(topic, row[0]): row for topic, rows in answer.topics for row in rows
        }
        allowance.done(sum(len(row[-1] or b"") for row in parts.values()), time.monotonic() - began)
        await self._verify(node, {place.topic for place, row in parts.items() if row[1] or row[-1]})
        refused = []
        for place, (_, code, top, end, *more, data) in parts.items():
            cursor, error = cursors[place], errors.for_code(code)
            if cursor.buffered or cursor.position != asked[place]:
                continue  # its new leader answered first
            if not code:
                cursor.fill(data, more[-2 if answer.API_VERSION >= 11 else -1] or (), end, top)
            elif error is errors.OffsetOutOfRangeError:
                raise error({place: asked[place]})
            elif error is errors.TopicAuthorizationFailedError:
                raise error(place.topic)
            else:
                refused.append(place)
        if refused or not parts:
            self._fail(refused or places)
            self._client.force_metadata_update()
            if not any(cursors[place].buffered for place in parts):
                await asyncio.sleep(_RETRY_SECONDS)  # the broker doesn't wait with an error

    async def _verify(self, node: int, names: set[str]) -> None:
        """Raise TopicChanged unless what this broker has just sent is of the topics we know."""
        if not (names and self._topics):
            return
        for name, now in (await describe(self._client, names, node)).items():
            known = self._topics[name]
            if not now.partitions:
                raise TopicChanged(f"Topic {name} has been deleted.")
            if now.replaces(known.id):
                raise TopicChanged(
                    f"Topic {name} was made anew. What was unread of the old is gone."
                )
            if now.partitions > known.partitions:
                raise TopicChanged(f"Topic {name} now has {now.partitions} partitions.")

    def _fail(self, places: list[TopicPartition]) -> None:
        for place in places:
            self._cursors[place].failing = True

    def _measure(self) -> None:
        """Keep the lag true of partitions that are paused, or wait for their turn."""

        async def measure(places: list[TopicPartition]) -> None:
            with suppress(errors.KafkaError, OSError):
                for place, top in (await find_edges(self._client, places, "top")).items():
                    self._cursors[place].top = max(self._cursors[place].top, top)

        due = time.monotonic() - self._measured > _MEASURE_SECONDS
        if due and (self._measuring is None or self._measuring.done()):
            self._measured = time.monotonic()
            stale = [
                p for p, cursor in self._cursors.items() if not (cursor.fresh or cursor.failing)
            ]
            self._measuring = asyncio.create_task(measure(stale))
