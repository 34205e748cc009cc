"""Intakes and scorers joined by lists in place of Kafka, under a clock that the test moves."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import partial

import msgspec
import numpy as np

from agent.config.fleet import load_fleet
from agent.config.keys import FleetConfig
from agent.engine.engine import Engine
from agent.intake.intake import Intake
from agent.intake.vote import ClockVote
from agent.messages.alerts import to_time
from agent.messages.events import encode_event
from agent.messages.frames import accounted, asset_hash, roll_call
from agent.messages.readings import Batch, Tick
from agent.scorer.scorer import Scorer
from models.core.arrays import HOUR
from tests.agent.engine.rig import EXAMPLE, START, at, make_fleet
from tests.agent.intake.writers import LAYOUTS, SCHEMAS, Record

TODAY = to_time(datetime(2031, 5, 6, tzinfo=UTC))
EVENTS = ("events", 0)


def shaped(layout="native", **settings):
    return make_fleet(**{**EXAMPLE, **LAYOUTS[layout][1], **settings})


def learning(layout="native", **settings):
    return load_fleet(FleetConfig("pumps", "pumps", "learn", **LAYOUTS[layout][1] | settings))


def values_at(hour, score=0.1):
    return {"score": score, "wear": 0.0, "flow": round(float(np.sin(hour)) / 9, 4)}


class Plant:
    """Source partition n belongs to worker n modulo `workers`, and the events to the last."""

    def __init__(
        self, *fleets, sources=1, workers=1, partitions=2, now=TODAY, layout=None, schemas=None
    ):
        self.fleets = fleets or [shaped()]
        self.fleet, self.now = self.fleets[0], now
        self.layout = layout or self.fleet.config.shape
        schemas = SCHEMAS if layout == "avro" else schemas
        self.sources = [(self.fleet.config.topic, n) for n in range(sources)]
        self.owned = [self.sources[n::workers] for n in range(workers)]
        self.owned[-1].append(EVENTS)
        counts = {self.fleet.config.topic: sources, "events": 1}
        self._make = partial(Intake, self.fleets, "events", partitions, counts, schemas=schemas)
        self.clock_errors = Counter()  # ms, of "kafka" and of workers by their number
        self.learned, self.waiting = {}, {}
        self.restart()
        self.scorers = [Scorer(self.fleets) for _ in range(partitions)]
        self.topics, self.position = defaultdict(list), Counter()
        self.frames = [[] for _ in range(partitions)]
        self.alerts, self.rejections, self.counts, self.fed = [], [], Counter(), []
        self.columns = {}  # of an open fleet's assets, as the engines were told
        self._watch()

    def _watch(self):
        for scorer in self.scorers:
            for engine in scorer.engines.values():
                engine.feed = self._watched(engine.feed)

    def _watched(self, feed):
        def watched(batch, *wanted):
            for asset, names in batch.columns:
                assert names[: len(self.columns.get(asset, ()))] == self.columns.get(asset, [])
                self.columns[asset] = names
            widths = (len(self.columns.get(asset, ())) for asset in batch.readings.asset)
            assert batch.readings.values.shape[1] >= max(widths, default=0)
            outcome = feed(batch, *wanted)
            self.fed.append((batch, ~outcome.late & ~outcome.repeated))
            return outcome

        return watched

    def put(self, value, key=None, partition=0, topic="pumps"):
        if not isinstance(value, bytes | None):
            value = msgspec.json.encode(value)
        log = self.topics[topic, partition]
        log.append(Record(key, value, len(log), self.now))

    def send(self, asset, hour, values=None, partition=0, key="own"):
        for own, value in LAYOUTS[self.layout][0](asset, at(hour), values or values_at(hour)):
            self.put(value, own if key == "own" or own != asset.encode() else key, partition)

    def restart(self):
        """Go on with new intakes, from what the old ones have committed."""
        self.votes = [ClockVote() for _ in self.owned]
        self.intakes = [self._make(o, vote=v) for o, v in zip(self.owned, self.votes, strict=True)]
        for source, offset in self.waiting.items():
            self.position[source] = offset
        for intake in self.intakes:
            for key, value in self.learned.items():
                intake.recall(key, value)
        return self

    def restart_scorers(self):
        """Go on with new scorers, from snapshots of the old ones."""
        old, self.scorers = self.scorers, [Scorer(self.fleets) for _ in self.scorers]
        for scorer, new in zip(old, self.scorers, strict=True):
            for chunk in scorer.snapshot():
                new.restore(chunk)
        self._watch()
        return self

    def tell(self, event):
        self.put(encode_event(event), topic="events")

    def cycle(self, seconds=0.1, most=None, workers=None, lost=()):
        """Let workers read `most` records, a number or a function of the source, and score."""
        self.now += round(seconds * 1000)
        for worker in range(len(self.intakes)) if workers is None else workers:
            intake, owned = self.intakes[worker], self.owned[worker]
            for source in owned:
                start, size = self.position[source], most(source) if callable(most) else most
                records = self.topics[source][start : None if size is None else start + size]
                self.position[source] += len(records)
                intake.take(source, records)
            ends = {source for source in owned if self.position[source] == len(self.topics[source])}
            error = self.clock_errors[worker]
            self.votes[worker].compare(self.clock_errors["kafka"] - error)
            output = self.output = intake.flush(self.now + error, ends - set(lost))
            self.rejections += output.rejections
            self.learned, self.waiting = self.learned | output.learned, output.waiting
            self.counts["skipped"] += output.skipped.total()
            for partition, frame in output.frames:
                self.frames[partition].append(frame)
                self._collect(self.scorers[partition].feed([frame]))
        return self

    def wait(self, seconds=15, every=1):
        for _ in range(seconds // every):
            self.cycle(every)
        return self

    def _collect(self, scored):
        self.alerts += scored.alerts
        self.rejections += scored.rejections
        for counts in scored.counts.values():
            self.counts.update(scored=counts.readings, repeated=counts.repeated, late=counts.late)

    def rows(self, asset="A"):
        """Return the scored readings of an asset: hour, then values by channel, without NaN."""
        rows = []
        for batch, used in self.fed:
            readings = batch.readings.take(used & (batch.readings.asset == asset))
            for time, values, usage in zip(
                readings.time, readings.values, readings.usage, strict=True
            ):
                names = self.columns.get(asset, []) if self.fleet.open else self.fleet.channels
                assert np.isnan(values[len(names) :]).all()
                cells = [*zip(names, values, strict=False), ("usage", usage)]
                sent = {name: round(float(v), 4) for name, v in cells if not np.isnan(v)}
                rows.append(((int(time) - START) / HOUR, sent))
        return rows

    def hours(self, asset="A"):
        return [hour for hour, _ in self.rows(asset)]

    def reasons(self):
        return [(rejection.reason, rejection.offset) for rejection in self.rejections]

    def ticks(self):
        return [batch.tick for batch, _ in self.fed if batch.tick]

    def assert_every_message_counts_once(self):
        seen = Counter()
        for frame in (frame for log in self.frames for frame in log):
            for fleet, topic, partition, taken, skipped in accounted(frame):
                seen.update((fleet, topic, partition, offset) for offset in taken + skipped)
        whole = [r for r in self.rejections if r.stage == "intake"]
        seen.update((r.fleet or "", r.topic, r.partition, r.offset) for r in whole)
        assert seen == Counter(
            (name, *source, record.offset)
            for source, log in self.topics.items()
            for name in ([""] if source == EVENTS else [fleet.name for fleet in self.fleets])
            for record in log
        )


def read(*messages, key=None, **settings):
    plant = Plant(make_fleet(**settings))
    for message in messages:
        plant.put(message.encode() if isinstance(message, str) else message, key)
    plant.wait().assert_every_message_counts_once()
    return plant


def story(alerts):
    return sorted((alert.id, alert.status, alert.time, alert.severity) for alert in alerts)


def offline(fleet, readings, events=()):
    """Return the alerts of readings in time order, fed as `wearwatch score` feeds them."""
    readings = readings.take(np.argsort(readings.time, kind="stable"))
    placed = [(int(np.searchsorted(readings.time, e.time, "right")), e) for e in events]
    hashes = np.array([asset_hash(fleet.name, asset) for asset in readings.asset])
    heard, voices = roll_call(readings.time, hashes, fleet.silence_slot)
    tick = Tick(int(readings.time[-1]) + 1, np.array(heard) // fleet.silence_slot, None, voices)
    return Engine(fleet).feed(Batch(readings, placed, tick)).alerts
