"""The soak's messages: a replay that lasts as long as the faults do, and a live fleet."""

import itertools
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from agent.messages.events import encode_event
from agent.messages.readings import Event
from models.core.arrays import DAY, SECOND
from replay.datasets.columns import in_time_order
from replay.publish.publish import messages
from replay.simulator import Plant
from tests.kafka import topics
from tests.kafka.site import Site
from tests.wearwatch.learner.machines import CHANNELS, machine, worn

Message = tuple[str, bytes | None, bytes | None]  # topic, key, value

_BAD_SHARE = 0.01
_ODD_SHARE = 0.001  # each of repeats, stragglers and tombstones
_ACTION_SHARE = 0.0002
_SECONDS_A_FAULT = 10
# The replay rests for the end of each round, since the notifier waits for a pause in the alerts.
_ROUND_SECONDS, _REST_SECONDS = 20, 6
LIVE_ASSETS = [f"machine-{number}" for number in range(12)]
_LIVE_STEP = 250  # ms


def _spoiled(value: bytes, chance: random.Random) -> bytes:
    return chance.choice(
        [
            value[: chance.randrange(1, len(value) - 1)],
            value.replace(b'"time":"', b'"time":"about '),
            value.replace(b'"asset":', b'"unit":'),
            b"\xff" + chance.randbytes(40),
            b"[" * 3000,
        ]
    )


def _action(number: int, asset: str, moment: int, chance: random.Random) -> Event:
    kind = chance.choice(["ack", "ack", "shelve", "close"])
    return Event(
        id=f"action-{number}", fleet="plant", asset=asset, time=moment, by="day-shift",
        kind=kind, until=moment + DAY if kind == "shelve" else None,  # type: ignore[arg-type]
    )  # fmt: skip


def _wearing(number: int, chance: random.Random) -> list[list[float]]:
    """Return the readings of a machine, of one of two kinds, that wears now and then."""
    table = machine(chance.getrandbits(32), 400, kind=number % 2)
    for day in range(20, 360, 40):
        start = day + chance.uniform(0, 30)
        table = worn(table, start, start + 6, column=chance.randrange(len(CHANNELS)))
    return np.round(table.to_numpy(), 4).tolist()


class Sources:
    """The devices and their gateway. A fault may set their clocks while they send."""

    def __init__(self, site: Site, plant: Plant, faults: int) -> None:
        self.faults_left = faults
        self.assets = {"plant": plant.history.assets, "live": LIVE_ASSETS}
        self.device_errors: dict[str, int] = {}  # ms, of each asset whose clock was ever wrong
        self.record_error = 0  # ms, of Kafka's timestamps
        self.times: dict[tuple[str, str], list[int]] = defaultdict(list)  # by fleet and asset
        self._site, self._plant = site, plant

    def publish(self, stream: Iterator[Message]) -> int:
        """Return how many messages there were, once Kafka has them all."""
        producer, sent = topics.producer(self._site.broker.address), 0
        for topic, key, value in stream:
            stamp = int(time.time() * SECOND) + self.record_error
            producer.produce(topic, value, key, timestamp=stamp)
            producer.poll(0)  # which frees what has been delivered
            sent += 1
        assert producer.flush(300) == 0
        return sent

    def replay(self, chance: random.Random) -> Iterator[Message]:
        """Yield the plant's messages, spread over the faults that are still to come."""
        allowed, began = 0.0, time.monotonic()
        for sent, message in enumerate(self._plant_messages(chance)):
            while self.faults_left and sent >= allowed:
                time.sleep(0.05)
                if (time.monotonic() - began) % _ROUND_SECONDS < _ROUND_SECONDS - _REST_SECONDS:
                    # A share of what is left, so the stream never runs dry under a slow fault.
                    left = max(len(self._plant.history) - sent, 1)
                    allowed += 0.05 * left / ((self.faults_left + 1) * _SECONDS_A_FAULT)
            yield message

    def live(self, chance: random.Random) -> Iterator[Message]:
        """Yield readings of the present for as long as there are faults."""
        tables = [_wearing(number, chance) for number in range(len(LIVE_ASSETS))]
        topic, moment = self._site.fleets["live"]["topic"], int(time.time() * SECOND)
        for rows in itertools.cycle(zip(*tables, strict=True)):
            if not self.faults_left:
                return
            moment += _LIVE_STEP
            time.sleep(max(moment / SECOND - time.time(), 0))
            for asset, row in zip(LIVE_ASSETS, rows, strict=True):
                values = dict(zip(CHANNELS, row, strict=True))
                value = json.dumps({"asset": asset, "time": moment, "values": values}).encode()
                yield topic, asset.encode(), self._stamped("live", asset, moment, value)

    def _stamped(self, fleet: str, asset: str, moment: int, value: bytes) -> bytes:
        """Note a reading's true time, and return it as its device's clock has it."""
        self.times[fleet, asset].append(moment)
        if error := self.device_errors.get(asset):
            return json.dumps(json.loads(value) | {"time": moment + error}).encode()
        return value

    def _plant_messages(self, chance: random.Random) -> Iterator[Message]:
        """Yield readings and events in time order, with people's actions and mishaps."""
        sensors, events = self._site.fleets["plant"]["topic"], self._site.topic("events")
        orders, number = self._plant.events[::-1], 0
        straggler: Message | None = None
        for chunk in in_time_order(self._plant.history):
            for moment, (key, value) in zip(chunk.time.tolist(), messages(chunk), strict=True):
                while orders and orders[-1].time < moment:
                    yield events, None, encode_event(orders.pop())
                reading = sensors, key, self._stamped("plant", key.decode(), moment, value)
                yield reading
                number += 1
                luck = chance.random()
                if (luck := luck - _BAD_SHARE) < 0:
                    yield sensors, key, _spoiled(value, chance)
                elif (luck := luck - _ODD_SHARE) < 0:
                    yield reading
                elif (luck := luck - _ODD_SHARE) < 0:
                    yield sensors, key, None
                elif (luck := luck - _ODD_SHARE) < 0:
                    straggler = straggler or reading
                    yield straggler  # a repeat at first, and in time a late one
                elif luck < _ACTION_SHARE:
                    yield events, None, encode_event(_action(number, key.decode(), moment, chance))
