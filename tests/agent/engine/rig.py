"""An engine whose models read their scores off the channels, so that tests can dictate them."""

import dataclasses
from types import SimpleNamespace

import numpy as np

from agent.config.fleet import EXAMPLE_RULES, Fleet
from agent.config.keys import FleetConfig
from agent.engine.engine import Engine
from agent.messages.readings import Batch, Event, Readings, Tick
from models.anomaly.detector import Detector
from models.bundle.bundle import Bundle, Profile
from models.bundle.limits import SensorLimits
from models.core.arrays import DAY, HOUR
from models.core.cadence import Cadence
from models.core.history import Layout
from models.core.model import Model
from models.life.life import LifeModel
from models.planning.rules import BUILTIN_RULES
from models.regimes.fit_standstill import unseen_standstill
from models.regimes.regimes import Regimes

START = 20_000 * DAY
EXAMPLE = {"rules": EXAMPLE_RULES}


class Dictated(Model):
    """The `score` channel is the anomaly score, and from 50 up a shock."""

    name, forecasts, units = "dictated", False, np.ones(3)
    signal, scores = Detector.signal, Detector.scores
    triggers, describe, distance = Detector.triggers, Detector.describe, Detector.distance
    timescales = SimpleNamespace(take_as_drift=lambda state, rows: None)

    def blank(self):
        return {"age": np.array(-1), "last": np.float32(0), "excused": np.float32(1)}

    def normal(self, values):
        return 0 * values, np.full_like(values, 1 / 3)

    def dismiss(self, state, row):
        state["excused"][row] = np.fmax(1.5 * state["last"][row], 1)

    def advance(self, state, block):
        closes = np.diff(block.age, axis=0, prepend=state["age"][block.rows][None]) > 0
        state["age"][block.rows] = block.age[-1]
        score = np.where(closes, block.values[..., 0], np.nan)
        state["last"][block.rows] = block.values[-1, :, 0]
        return {
            "anomaly_score": score, "health_state": np.floor(score), "shock": score / 50,
            "news": score / state["excused"][block.rows], "lowered": score * 0,
            "blind": np.isnan(block.values[..., 2]) * np.float32(1),
            "deviation": block.values * 3, "expected": block.values * 0,
        }  # fmt: skip


class Countdown(Model):
    """Life falls by one a step from 100, and sooner by what the `wear` channel says."""

    cap, margin, beats_age, near_cap = 90.0, 18.0, True, 0.9
    signal, scores = LifeModel.signal, LifeModel.scores
    triggers, describe, distance = LifeModel.triggers, LifeModel.describe, LifeModel.distance
    to_plan_by, outlook = LifeModel.to_plan_by, LifeModel.outlook

    def blank(self):
        return {"steps": np.zeros((), np.float32)}

    def advance(self, state, block):
        steps = state["steps"][block.rows] + np.arange(1, len(block.age) + 1)[:, None]
        state["steps"][block.rows] = steps[-1]
        rul = np.clip(100 - steps - np.nan_to_num(block.values[..., 1]), 0, self.cap)
        low = self.low(rul)
        return {
            "rul": rul, "rul_low": low, "rul_high": rul + 5, "assured": self.to_plan_by(rul, low)
        }  # fmt: skip

    def low(self, rul):
        return np.maximum(rul - 5, 0)


def make_fleet(*, rul=False, ageing=(), cadence=None, plan=None, costs=None, **settings):
    flow = {"low": -100, "high": 100, "far_below": -50, "far_above": 50, "repeats": 3}
    limits = {name: [None, None, value] for name, value in flow.items()}
    profile = Profile(
        channels=["score", "wear", "flow"],
        layout=Layout(),
        cadence=cadence or Cadence(HOUR, "hours", 1.0, True, True),
        limits=SensorLimits(**limits, absence=[20] * 3, optional=[True] * 3),
        planning_time=20.0 if rul else None,
        ageing_scores=list(ageing),
    )
    regimes = Regimes(np.zeros((1, 3), np.float32), np.full((1, 3), 1 / 3, np.float32))
    standstill = unseen_standstill(np.zeros(3), np.full(3, np.inf))
    models = {"detector": Dictated()} | ({"rul": Countdown()} if rul else {})
    bundle = Bundle(profile, regimes, standstill, models, id="dictated")
    config = FleetConfig(name="pumps", model="dictated", **{"topic": "pumps", **settings})
    return Fleet(config, bundle, BUILTIN_RULES if config.rules else None, plan, costs)


def at(hour):
    return START + round(hour * HOUR)


def hour_of(alert):
    return (alert.time.timestamp() * 1000 - START) / HOUR


def readings(fleet, hours, asset="A", usage=np.nan, failure=False, **channels):
    time = np.array([at(hour) for hour in hours], np.int64)
    channels = {"score": 0.1, "wear": 0, "flow": np.sin(time / 1e6) / 9, **channels}
    values = np.full((len(time), len(fleet.channels)), np.nan, np.float32)
    for name, value in channels.items():
        values[:, fleet.channels.index(name)] = value
    every = np.ones(len(time))
    return Readings(
        np.full(len(time), asset, object), time, every * usage, values, every * failure > 0
    )


def event(kind, hour, asset="A", **fields):
    fields.setdefault("id", f"{kind}-{asset}-{hour}")
    return Event(fleet="pumps", asset=asset, time=at(hour), kind=kind, by="day-shift", **fields)


class Rig:
    """Feeds one engine, and keeps every alert and case record."""

    def __init__(self, **options):
        self.fleet = make_fleet(**options)
        self.engine = Engine(self.fleet)
        self.alerts, self.records = [], {}

    def feed(self, batch):
        outcome = self.engine.feed(batch, scores=True)
        self.alerts += outcome.alerts
        self.records |= self.engine.changed_cases()
        return outcome

    def send(self, hours, **fields):
        return self.feed(Batch(readings(self.fleet, hours, **fields)))

    def tell(self, kind, hour, **fields):
        return self.feed(Batch(self._nothing(), [(0, event(kind, hour, **fields))])).alerts

    def tick(self, hour, heard=()):
        slots = [at(one) // self.fleet.silence_slot for one in heard]
        return self.feed(Batch(self._nothing(), tick=Tick(at(hour), slots))).alerts

    def story(self, kind="wear"):
        return [(a.status, hour_of(a), a.severity) for a in self.alerts if a.kind == kind]

    def restart(self, **bundle_changes):
        """Go on in a new engine, from a snapshot and the case records."""
        bundle = dataclasses.replace(self.fleet.bundle, **bundle_changes)
        self.fleet = dataclasses.replace(self.fleet, bundle=bundle)
        old, self.engine = self.engine, Engine(self.fleet)
        for chunk in old.snapshot():
            self.engine.restore(chunk)
        for record in self.records.values():
            self.engine.load_cases(record)

    def _nothing(self):
        return Readings.none(len(self.fleet.channels))
