"""A worker's life: wait for Kafka, join the group, work, and stop cleanly."""

import asyncio
import itertools
import logging
import os
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from aiokafka import errors
from msgspec.structs import replace

from agent.config.fleet import Fleet
from agent.config.keys import Config, HttpConfig
from agent.kafka.connection import client_options, knock
from agent.kafka.departures import Departures
from agent.kafka.events import send_event
from agent.kafka.failures import Unreachable, refusal
from agent.kafka.topics import prepare_history_topic, prepare_topics
from agent.kafka.transactions import Transactions
from agent.monitoring.worker_status import WorkerStatus
from agent.notify.notifier import Notifier
from agent.notify.senders import make_senders
from agent.worker.clock import WorkerClock
from agent.worker.downstream import DownstreamFeed
from agent.worker.faust_app import WorkerApp
from agent.worker.feed import Feed
from agent.worker.intake_agent import IntakeAgent
from agent.worker.learner_process import attend_learner
from agent.worker.losses import Losses
from agent.worker.memory import return_memory, settle_memory, tune_memory
from agent.worker.notifier_agent import NotifierAgent
from agent.worker.peer_cases import PeerCases
from agent.worker.progress import Progress
from agent.worker.scorer_agent import ScorerAgent
from agent.worker.warm_up import warm_up
from models.core.errors import InputError

if TYPE_CHECKING:
    from agent.worker.historian_agent import HistorianAgent

log = logging.getLogger(__name__)

T = TypeVar("T")
_SAVE_SECONDS = 15  # of the 30 that Kubernetes allows a stop
_STORE_SECONDS = 5  # of those
_LEAVE_SECONDS = 5
_REMINDER_SECONDS = 60
_TIDY_SECONDS = 2


class Worker:
    """One process's share of the work."""

    long_poll_ms = 500

    def __init__(self, config: Config, fleets: list[Fleet], *, accept_loss: bool = False) -> None:
        client_options(config.kafka)  # so that a missing secret or certificate is told at once
        self.config, self._clock = config, WorkerClock(config.kafka)
        self.status = WorkerStatus(
            {fleet.name: fleet for fleet in fleets},
            name=f"{socket.gethostname()}:{config.http.port}",
            now=self._clock.now,
            clock_offset=self._clock.offset,
            send_event=lambda event: send_event(config.kafka, event, self._clock.of_kafka()),
        )
        self.url = console_url(config.http)
        self._losses = Losses(accept_loss)
        self._senders = make_senders(config, self.url)
        self._historian: HistorianAgent | None = None

    def make_transactions(self) -> Transactions:
        """Return what an agent commits with."""
        return Transactions(self.config.kafka, self._clock.of_kafka)

    async def follow_clock(self, clock: WorkerClock) -> None:
        """Keep comparing the worker's clock with Kafka's."""
        await clock.follow()

    async def prepare_topics(self) -> tuple[int, list[str]]:
        """Return the partition count of our topics, and the sensors' topics that don't exist."""
        await knock(self.config.kafka)
        sources = sorted({fleet.topic for fleet in self.config.fleets})
        return await asyncio.to_thread(prepare_topics, self.config.kafka, sources)

    async def prepare_history_topic(self, partitions: int) -> list[str]:
        """Return why the history can't have its topic, or nothing if it has."""
        return await asyncio.to_thread(prepare_history_topic, self.config.kafka, partitions)

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, or raise what ended the work."""
        tune_memory()
        kafka, status, clock = self.config.kafka, self.status, self._clock
        scorer = ScorerAgent(kafka, status, self.make_transactions(), self._losses, self.url)
        intake = IntakeAgent(
            kafka, status, self.make_transactions(), scorer, clock, self.config.registry
        )
        shared = kafka, status, Progress(status), self._losses, self.long_poll_ms
        scoring = Feed(scorer, *shared)
        # Intake commits nothing before the scorer has found that nothing is lost.
        feeds = [scoring, Feed(intake, *shared, after=scoring)]
        notifier = None
        if self._senders:
            own = (
                self.make_transactions(),
                Notifier(self._senders, status.now, self.url),
                scorer.reached,
            )
            notifier = NotifierAgent(kafka, status, *own)
            feeds.append(DownstreamFeed(notifier, kafka, status, self.long_poll_ms, scoring))
        if self.config.history.path:
            from agent.worker.historian_agent import HistorianAgent  # and pyarrow with it

            means = self.make_transactions(), self._losses, scorer
            self._historian = HistorianAgent(kafka, self.config.history, status, *means)
            feeds.append(DownstreamFeed(self._historian, kafka, status, self.long_poll_ms, scoring))
        app = WorkerApp(self.config, status, feeds)
        try:
            await app.start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InputError(
                f"Can't listen on {self.config.http.listen}: {cause}. Choose another address."
            ) from error
        log.info("Console, metrics and probes at %s", self.url)
        attending = app.supervise(self._attend(app, intake, scorer))
        stopping = asyncio.create_task(stop.wait())
        try:
            ends: list[asyncio.Future[Any]] = [stopping, app.failure]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            self.status.waiting_for = "the stop"
            await app.leave()
            if notifier:
                await notifier.stop()
            if app.failure.done():
                app.failure.result()
            try:
                await asyncio.wait_for(scorer.save_all(self._store_history), _SAVE_SECONDS)
            except (errors.KafkaError, OSError):
                log.warning("No last checkpoint. Nothing is lost: the next owner replays more.")
        finally:
            attending.cancel()
            stopping.cancel()
            await asyncio.gather(*(feed.agent.transactions.close() for feed in feeds))
            await asyncio.wait([asyncio.create_task(app.stop()), attending], timeout=_LEAVE_SECONDS)
        log.info("Stopped.")

    async def _store_history(self) -> None:
        if self._historian:
            with suppress(Exception):  # what it can't store waits in Kafka
                await asyncio.wait_for(self._historian.finish(), _STORE_SECONDS)

    async def _attend(self, app: WorkerApp, intake: IntakeAgent, scorer: ScorerAgent) -> None:
        self.status.waiting_for = "the models to be compiled"
        await asyncio.to_thread(warm_up, self.status.fleets.values())
        settle_memory()
        self.status.note_progress()
        self.status.partitions, intake.starts.absent = await self._patiently(self.prepare_topics)
        if self._historian:
            prepare = partial(self.prepare_history_topic, self.status.partitions)
            scorer.recording = self._historian.begin(await self._patiently(prepare))
        for topic in intake.starts.absent:
            log.warning("There is no topic %s yet. It will be read once it exists.", topic)
        peer_cases = PeerCases(self.config.kafka, self.status)
        chores = [
            app.supervise(Departures(self.config.kafka).watch()),  # before any client connects
            app.supervise(self._follow(peer_cases)),
            app.supervise(self.follow_clock(self._clock)),
        ]
        try:
            await peer_cases.caught_up.wait()
            await self._clock.tried.wait()
            try:
                await app.join()
            except errors.KafkaError as error:
                raise InputError(f"Lost Kafka while joining the group: {error}") from error
            learner = [attend_learner(self.config, self.status)] if self._historian else []
            await asyncio.gather(self._watch(), self._stay_in_group(app), *learner)
        finally:
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)

    async def _patiently(self, ask_kafka: Callable[[], Awaitable[T]]) -> T:
        self.status.waiting_for = "Kafka"
        told = -float("inf")
        while True:
            try:
                return await ask_kafka()
            except Unreachable as error:
                if time.monotonic() - told > _REMINDER_SECONDS:
                    log.warning("%s Waiting.", error)
                    told = time.monotonic()
            await asyncio.sleep(1)

    async def _follow(self, peer_cases: PeerCases) -> None:
        while True:
            try:
                await peer_cases.follow()
            except (errors.KafkaError, OSError) as error:
                if refused := refusal(error):
                    raise refused from error
            await asyncio.sleep(1)

    async def _stay_in_group(self, app: WorkerApp) -> None:
        while True:
            await asyncio.sleep(1)
            try:
                await app.group.stay_in_group()
            except errors.KafkaError as error:
                raise refusal(error) or InputError(
                    f"Kafka keeps this worker out of group {self.config.kafka.group}: {error!r}. "
                    "Check that only wearwatch uses that group, and that session_timeout is "
                    "within the broker's limits."
                ) from error

    async def _watch(self) -> None:
        status, healthy = self.status, True
        before = tidied = None
        for second in itertools.count(1):
            await asyncio.sleep(1)
            # Only when idle, since a collection holds up the scoring.
            work = status.readings.total(), status.recoveries, status.checkpoints
            if second % _TIDY_SECONDS == 0:
                if work == before and work != tidied:
                    return_memory()
                    tidied = work
                before = work
            if status.waiting_for == "Kafka" or not status.connected:
                status.last_outage = time.monotonic()
            if healthy and not status.healthy:
                log.error("Unhealthy: %s.", status.reason)
            elif status.healthy and not healthy:
                log.info("Healthy again.")
            healthy = status.healthy


def listening_on(config: Config, address: str | None) -> Config:
    """Return the configuration with another address for the web server, if one is given."""
    try:
        return replace(config, http=replace(config.http, listen=address or config.http.listen))
    except ValueError as error:
        raise InputError(f"--{error}.") from error


def console_url(http: HttpConfig) -> str:
    """Return the address at which people and other workers reach this worker."""
    if http.advertise:
        return http.advertise.rstrip("/")
    host = http.host
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
        with suppress(OSError):  # a pod's name resolves only inside it, and its address anywhere
            host = socket.gethostbyname(host)
    return f"http://[{host}]:{http.port}" if ":" in host else f"http://{host}:{http.port}"
