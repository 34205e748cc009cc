"""Workers without Kafka: real engines and the real web server, with scores that tests dictate."""

import asyncio
import html
import http.client
import json
import re
import threading
from collections import defaultdict
from types import SimpleNamespace

from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from agent.config.keys import HttpConfig
from agent.console.app import mount
from agent.console.pages import link
from agent.engine.cases.cases import read_record
from agent.engine.engine import Engine
from agent.messages.frames import partition_of
from agent.messages.readings import Batch, Readings, Tick
from agent.monitoring.worker_status import HistoryStatus, WorkerStatus
from tests.agent.engine import rig
from tests.agent.history.rig import Rig as Keeping

ODD_NAMES = ['<b>P"1</b>', "a/b", "..", "泵-7", "007", "=1+1", "a&b=c#d %41", "c:\\x\ny"]


def pumps(**settings):
    return rig.make_fleet(rul=True, **rig.EXAMPLE | settings)


def page_of(asset):
    return link("/asset", fleet="pumps", asset=asset)


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class Plant:
    """One fleet, whose partitions are dealt out to some workers."""

    def __init__(self, workers=1, fleet=None, history=None, **http):
        self.fleet, self.events = fleet or pumps(), []
        self.keepers = [Keeping(history, self.fleet) for _ in range(4)] if history else []
        self.engines = [one.engine for one in self.keepers] or [
            Engine(self.fleet) for _ in range(4)
        ]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._cases, owners = WorkerStatus({}).open_cases, {}
        self.workers = [Worker(self, f"worker-{i}", HttpConfig(**http)) for i in range(workers)]
        for partition, engine in enumerate(self.engines):
            worker = self.workers[partition % workers]
            owners[partition] = (worker.status.name, worker.url)
            worker.status.owned.add(partition)
            worker.status.engines[self.fleet.name, partition] = engine
        for worker in self.workers:
            worker.status.owners, worker.status.open_cases = owners, self._cases
            worker.status.history = HistoryStatus(self.keepers[0].config) if history else None
        self.first = self.workers[0]

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def close(self):
        for worker in self.workers:
            worker.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def partition(self, asset):
        return partition_of(self.fleet.name, asset, len(self.engines))

    def send(self, asset, hours=range(8), **channels):
        batch = Batch(rig.readings(self.fleet, hours, asset, **channels))
        self.call(self.feed(self.partition(asset), batch))

    def tick(self, hour, heard=()):
        tick = Tick(rig.at(hour), [rig.at(one) // self.fleet.silence_slot for one in heard])
        for partition in range(len(self.engines)):
            self.call(self.feed(partition, Batch(self._nothing(), tick=tick)))

    def tell(self, kind, hour, asset, **fields):
        self.call(self.apply(rig.event(kind, hour, asset, **fields)))

    def store(self):
        """Bring the history up to date."""
        for keeper in self.keepers:
            keeper.store()

    async def apply(self, event):
        self.events.append(event)
        await self.feed(self.partition(event.asset), Batch(self._nothing(), [(0, event)]))

    async def feed(self, partition, batch):
        (self.keepers or self.engines)[partition].feed(batch)
        for asset, record in self.engines[partition].changed_cases().items():
            self._cases.pop((self.fleet.name, asset), None)
            if cases := read_record(record).open:
                self._cases[self.fleet.name, asset] = {k: case.alert for k, case in cases.items()}

    def _nothing(self):
        return Readings.none(len(self.fleet.channels))


class Worker:
    """Always on loopback, wherever its settings say that it listens."""

    def __init__(self, plant, name, settings):
        self._plant, self.port = plant, 0
        self.status = WorkerStatus(
            {plant.fleet.name: plant.fleet},
            name,
            len(plant.engines),
            waiting_for=None,
            connected=True,
            last_progress=float("inf"),
            send_event=plant.apply,
        )
        self._settings = settings
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        async def serve():
            app = web.Application()
            mount(app, self.status, self._settings)
            self._runner = web.AppRunner(app, shutdown_timeout=0.1)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
            self.port = self._runner.addresses[0][1]

        self._plant.call(serve())

    def stop(self):
        self._plant.call(self._runner.cleanup())

    def ask(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        return SimpleNamespace(status=reply.status, text=text, headers=reply.headers)

    def markup(self, path):
        reply = self.ask(path)
        assert reply.status == 200, reply.text
        return reply.text

    def read(self, path):
        """Return the words of a page, without those of its dialog."""
        return words(self.markup(path).partition("<dialog")[0])

    def act(self, kind, asset, headers=(), **fields):
        form = {"kind": kind, "by": "day-shift", **fields}
        path = link("/action", fleet="pumps", asset=asset)
        return self.ask(path, json.dumps(form), **dict(headers))

    def scrape(self):
        """Return {metric: {label values, by the labels' names: value}}."""
        found = defaultdict(dict)
        for family in text_string_to_metric_families(self.ask("/metrics").text):
            for sample in family.samples:
                labels = tuple(value for _, value in sorted(sample.labels.items()))
                found[sample.name.removeprefix("wearwatch_")][labels] = sample.value
        return found
