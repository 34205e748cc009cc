"""The Faust app: the worker's agents, its place in its group, and its pages."""

import asyncio
import tempfile
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import faust
from aiokafka import TopicPartition
from faust.web.drivers.aiohttp import Server, Web
from mode import ServiceT, SupervisorStrategy

from agent.config.keys import Config
from agent.console.app import mount
from agent.kafka.fencing import Member
from agent.monitoring.worker_status import WorkerStatus
from agent.shapes.registry import undivided_topics
from agent.worker.feed import Feed
from agent.worker.group import make_consumer
from agent.worker.internals import GroupConsumer

_COMMIT_SECONDS = 3  # that a rebalance or a stop waits for a commit under way


class _Pages(Web):
    """Faust's web server without Faust's pages, which show tables, and without CORS."""

    async def on_start(self) -> None:
        self.add_dependency(Server(self, loop=self.loop, beacon=self.beacon))


class _Boot(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
    def server(self) -> Iterable[ServiceT]:
        # The consumer is added once Kafka answers, so that the probes are served meanwhile.
        return [self.app.web, self.app.agents]


class _NoRestart(SupervisorStrategy):
    """Ends the worker when an agent fails. Faust would restart it at the next batch."""

    async def restart_service(self, service: Any) -> None:
        service.agent.app.fail(service.crash_reason)


class WorkerApp(faust.App):
    """Runs its agents on whatever partitions the group gives it."""

    BootStrategy = _Boot

    def __init__(self, config: Config, status: WorkerStatus, feeds: list[Feed]) -> None:
        super().__init__(
            config.kafka.group,
            loop=asyncio.get_running_loop(),
            datadir=tempfile.gettempdir(),  # nothing is kept there
            web_bind=config.http.host,
            web_port=config.http.port,
        )
        self.web = _Pages(self)
        mount(self.web.web_app, status, config.http)
        make = partial(make_consumer, config.kafka, undivided_topics(config.fleets))
        self.consumer = self.group = GroupConsumer(self, make, self._assigned, self._revoked)
        self.failure: asyncio.Future[None] = self.loop.create_future()
        self._status, self._leaving = status, False
        self._feeds = {feed: self.channel() for feed in feeds}
        self._feeding: list[asyncio.Task[None]] = []
        for feed, channel in self._feeds.items():
            declare = self.agent(channel, name=feed.agent.name, supervisor_strategy=_NoRestart)
            declare(feed.agent.run)

    async def on_first_start(self) -> None:
        """Create no folders: all state is in Kafka."""

    async def on_started(self) -> None:
        """Open the channels, which Faust does once it has recovered tables. There are none."""
        self.flow_control.resume()

    async def on_stop(self) -> None:
        """Wait for no acknowledgement: the agents have committed for themselves."""

    async def join(self) -> None:
        """Join the group."""
        self._status.waiting_for = "the group"
        await self.add_runtime_dependency(self.group)
        await self.group.subscribe([name for feed in self._feeds for name in feed.agent.topics])

    async def leave(self) -> None:
        """Stop work for good."""
        self._leaving = True
        await self._halt("the stop")

    def fail(self, error: BaseException) -> None:
        """End the worker, unless an earlier error has."""
        if not self.failure.done():
            self.failure.set_exception(error)

    def supervise(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task whose failure ends the worker."""

        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        return task

    async def _assigned(self, member: Member, places: set[TopicPartition]) -> None:
        await self._revoked()
        for feed, channel in {} if self._leaving else self._feeds.items():
            own = sorted(place for place in places if place.topic in feed.agent.topics)
            self._feeding.append(self.supervise(feed.serve(member, own, channel.put)))

    async def _revoked(self) -> None:
        await self._halt("the group")

    async def _halt(self, waiting_for: str) -> None:
        feeding = self._feeding.copy()
        with suppress(TimeoutError):
            async with asyncio.timeout(_COMMIT_SECONDS):
                for feed, task in zip(self._feeds, feeding, strict=False):
                    async with feed.agent.turn:
                        task.cancel()
        while running := [task for task in feeding if not task.done()]:
            for task in running:  # again and again, since a library may swallow a cancellation
                task.cancel()
            await asyncio.wait(running, timeout=1)
        for feed in self._feeds:
            await feed.halt(waiting_for)
        self._feeding = []
