"""The faults. Each is done to a running site, and lasts until every partition is scored again."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress

from confluent_kafka import OFFSET_END, Consumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import KafkaError

from agent.monitoring.worker_status import STALL_SECONDS
from agent.worker.recovery_point import RECOVERY_POINT_KEY, decode_recovery_point
from benchmarks.soak.stream import Sources
from models.core.arrays import DAY, HOUR, MINUTE
from tests.agent.notify.servers import WebServer
from tests.kafka import topics
from tests.kafka.broker import wait_until
from tests.kafka.site import Site, WorkerProcess
from wearwatch.commands.learning import TAKEN_UP

MOST_WORKERS = 3
# A schedule has each fault once, as far as it is long enough. The rest are drawn by these weights.
_WEIGHTS = {
    "kill": 5, "freeze": 3, "broker_restart": 0, "terminate": 3, "kill_in_checkpoint": 3,
    "kill_in_recovery": 3, "join": 2, "broker_absent_at_start": 0, "long_outage": 0,
    "one_broker_killed": 2, "one_broker_frozen": 2, "add_partition": 2, "change_bundle": 4,
    "device_clock": 3, "record_clock": 2, "worker_clock": 2, "receiver_down": 1,
}  # fmt: skip
# These last through the next two faults, and return what ends them.
_LASTING = ("device_clock", "record_clock", "worker_clock", "receiver_down")
# Off the hour and within `thin_after`, or the history would rightly thin those readings.
_DEVICE_ERRORS = [days * DAY + HOUR // 2 for days in (-40, -2, 2, 4000)]
_RECORD_ERRORS = [-2 * DAY, -10 * MINUTE, 50 * MINUTE]  # Kafka refuses more than an hour ahead
_WORKER_ERRORS = [-2 * DAY, -10 * MINUTE, 10 * MINUTE, 2 * DAY]


def schedule(count: int, chance: random.Random) -> list[str]:
    """Return the names of faults. Compaction begins first, so that recoveries meet it."""
    names = list(_WEIGHTS)[: count - 1]
    names += chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=count - 1 - len(names))
    chance.shuffle(names)
    # Changes of bundle come once there can be a bundle, and readings that it has not seen.
    early = [name for name in names if name != "change_bundle"][: count // 4]
    for name in early:
        names.remove(name)
    chance.shuffle(names)
    return ["compact", *early, *names]


class Faults:
    """Does faults to a site. One worker is frozen but never killed, to show what memory does."""

    def __init__(
        self, site: Site, sources: Sources, receiver: WebServer, chance: random.Random, module: str
    ) -> None:
        """Workers run as this `module`."""
        self._site, self._sources, self._receiver = site, sources, receiver
        self._chance, self._program = chance, ("-m", module)
        self._session = int(site.kafka["session_timeout"].removesuffix("s"))
        self._ending: Callable[[], object] | None = None  # of the fault that lasts
        self._ends_at = 0  # faults done
        self.veteran = self._start()
        self.others: list[WorkerProcess] = []
        self.done: Counter[str] = Counter()
        self.failovers: list[float] = []  # seconds from a SIGKILL until all is scored again
        self.broker_failovers: list[float] = []  # from the loss of one broker until then
        self.outages: list[float] = []  # from the return of all brokers until then
        self.probe_failed: bool | None = None  # in a long outage

    def do(self, name: str) -> None:
        time.sleep(self._chance.uniform(0, 1.5))
        if name in _LASTING:  # one at a time, since two wrong clocks may rightly outvote a third
            self.end()
            self._ending, self._ends_at = getattr(self, f"_{name}")(), self.done.total() + 3
            time.sleep(4)
            self._until_scoring()
        else:
            getattr(self, f"_{name}")()
        self.done[name] += 1
        if self.done.total() == self._ends_at:
            self.end()

    def end(self) -> None:
        """End the fault that lasts."""
        if self._ending:
            self._ending()
        self._ending = None

    def _join(self) -> None:
        self._make_room()
        self.others.append(self._start().wait_until_ready())
        self._until_scoring()

    def _terminate(self, worker: WorkerProcess | None = None) -> None:
        worker = worker or self._victim()
        self.others.remove(worker)
        assert worker.stop() == 0, worker.log
        self._until_scoring()

    def _kill(self, worker: WorkerProcess | None = None) -> None:
        worker = worker or self._victim()
        self.others.remove(worker)
        worker.kill()
        self.failovers.append(self._until_scoring())

    def _kill_in_recovery(self) -> None:
        self._make_room()
        self.others.append(worker := self._start())
        self._hurry(lambda: any(word in worker.get("/readyz")[1] for word in ("recovery", "ok")))
        time.sleep(self._chance.uniform(0, 0.15))
        self._kill(worker)

    def _kill_in_checkpoint(self) -> None:
        site, worker = self._site, self._victim()
        owners = {
            message.partition(): decode_recovery_point(message.value()).url
            for message in topics.read(site.broker.address, site.topic("cases"))
            if message.key() == RECOVERY_POINT_KEY
        }
        places = [
            TopicPartition(site.topic("checkpoints"), number, OFFSET_END)
            for number, url in owners.items()
            if url.endswith(f":{worker.port}")
        ]
        settings = {"bootstrap.servers": site.broker.address, "group.id": "watch", "log_level": 0}
        with closing(Consumer(settings | {"isolation.level": "read_uncommitted"})) as watcher:
            watcher.assign(places)
            self._hurry(lambda: bool(watcher.poll(1)))  # its first chunk: any value at all
            worker.process.kill()
        self._kill(worker)

    def _freeze(self) -> None:
        worker = self._chance.choice([self.veteran, self._victim()])
        worker.process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(self._session)
            self._until_scoring()
        finally:
            worker.process.send_signal(signal.SIGCONT)
        time.sleep(1)  # in which it tries to commit what it was holding
        worker.wait_until_ready()

    def _broker_restart(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        self._site.broker.kill()
        meanwhile()
        self._site.broker.start()
        self.outages.append(self._until_scoring())

    def _broker_absent_at_start(self) -> None:
        def start_one() -> None:
            self.others.append(worker := self._start())
            worker.wait_until(lambda: "Waiting" in worker.log, "it to miss the broker")

        self._make_room()
        self._broker_restart(start_one)
        self.others[-1].wait_until_ready()

    def _long_outage(self) -> None:
        def probe() -> None:
            time.sleep(STALL_SECONDS + 3)
            self.probe_failed = self.veteran.get("/healthz")[0] == 503
            assert self.veteran.get("/livez")[0] == 200

        self._broker_restart(probe)

    def _one_broker_killed(self, frozen: bool = False) -> None:
        cluster = self._site.broker
        with cluster.without(self._chance.choice(cluster.nodes), frozen=frozen):
            self.broker_failovers.append(self._until_scoring())
        self._until_scoring()

    def _one_broker_frozen(self) -> None:
        self._one_broker_killed(frozen=True)

    def _add_partition(self) -> None:
        """Add one to each sensors' topic, which moves most assets to another."""
        broker = self._site.broker
        for topic in (fleet["topic"] for fleet in self._site.fleets.values()):
            with broker.admin() as admin:
                admin.create_partitions({topic: len(topics.ends(broker, topic)) + 1})
        time.sleep(3)  # until the producers know
        self._until_scoring()

    def _change_bundle(self) -> None:
        """Retrain a kind of machine, or roll it back. The next fault meets the announcement."""
        asset = self._chance.choice(self._sources.assets["live"][2:])
        options = ["--config", self._site.config, "--fleet", "live", "--asset", asset]
        for command in self._chance.sample(["retrain", "rollback"], 2):
            words = [sys.executable, "-m", "wearwatch", command, *options]
            done = subprocess.run(words, capture_output=True, text=True, check=False)
            assert "Traceback" not in done.stderr, done.stderr
            if TAKEN_UP in done.stdout:
                return

    def _device_clock(self) -> Callable[[], object]:
        assets, errors = self._sources.assets, self._sources.device_errors
        chosen = self._chance.choice(assets["plant"]), self._chance.choice(assets["live"][:2])
        errors |= {asset: self._chance.choice(_DEVICE_ERRORS) for asset in chosen}
        return lambda: errors.update(dict.fromkeys(chosen, 0))

    def _record_clock(self) -> Callable[[], object]:
        self._sources.record_error = self._chance.choice(_RECORD_ERRORS)
        return lambda: setattr(self._sources, "record_error", 0)

    def _worker_clock(self) -> Callable[[], object]:
        def end() -> None:
            if worker in self.others:
                self._terminate(worker)

        self._make_room()
        env = os.environ | {"SOAK_CLOCK_ERROR": str(self._chance.choice(_WORKER_ERRORS))}
        worker = self._site.start(program=("-m", "benchmarks.soak.wrong_clock"), env=env)
        self.others.append(worker.wait_until_ready())
        return end

    def _receiver_down(self) -> Callable[[], object]:
        self._receiver.answer = lambda request: 503
        return lambda: setattr(self._receiver, "answer", lambda request: 200)

    def _compact(self) -> None:
        eager = {"segment.ms": str(self._chance.randint(1000, 5000))}
        eager |= {"min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "1000"}
        with self._site.broker.admin() as admin:
            for name in ("cases", "checkpoints"):
                admin.alter_configs([ConfigResource("topic", self._site.topic(name), eager)])

    def _start(self) -> WorkerProcess:
        return self._site.start(program=self._program)

    def _victim(self) -> WorkerProcess:
        if not self.others:
            self._join()
        return self._chance.choice(self.others)

    def _make_room(self) -> None:
        if 1 + len(self.others) == MOST_WORKERS:
            self._terminate()

    def _hurry(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, "the moment for a fault never came"
            time.sleep(0.01)

    def _until_scoring(self) -> float:
        """Return the seconds until the committed offset of every frames partition has moved."""
        began, site = time.monotonic(), self._site
        time.sleep(0.5)  # a commit that was on its way is no sign of life
        before: dict[tuple[str, int], int] = {}

        def moved() -> bool:
            for worker in (self.veteran, *self.others):
                assert worker.alive, worker.log
            with suppress(KafkaError):  # the broker may still be loading its groups
                offsets = topics.committed(site.broker, site.group, request_timeout_ms=2000)
                frames = {
                    place: at for place, at in offsets.items() if place[0] == site.topic("frames")
                }
                before.update(frames | before)
                return all(at > before[place] for place, at in frames.items())
            return False

        wait_until(moved, 240, "every partition to be scored again")
        return time.monotonic() - began
