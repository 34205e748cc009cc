"""Simulated fans with three duties and a nightly stop, scored by bundles trained on their like."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from agent.config.fleet import Fleet
from agent.config.keys import FleetConfig
from agent.engine.engine import Engine
from agent.messages.alerts import SEVERITIES, to_time
from agent.messages.notices import Adoption, BundlePart
from agent.messages.readings import Batch, Event, Readings
from models.bundle.fit import train_bundle
from models.bundle.packed import pack
from models.core.arrays import DAY, HOUR, MINUTE
from models.core.history import History, Layout

START, STEP = 20_000 * DAY, 15 * MINUTE
NOISE = {"rpm": 3, "airflow": 150, "amps": 0.4, "vibration": 0.08, "bearing": 0.5, "ambient": 0.2}


def fan(seed, steps=1500, faster=1, duties=(0.65, 0.8, 1.0)):
    """Return a table whose index is in steps. It stands still for the last 12 of every 288."""
    random, step = np.random.default_rng(seed), np.arange(steps * faster) / faster
    duty = np.take(duties, random.integers(6, size=steps // 36 + 1), mode="wrap")
    duty = duty[(step // 36).astype(int)]
    on, ambient = step % 288 < 276, 14 + 5 * np.sin(step / 15.3 + seed)
    table = pd.DataFrame(
        {
            "rpm": 980 * duty * on,
            "airflow": 14_000 * duty * on,
            "amps": (8 + 50 * duty**3) * on,
            "vibration": (0.6 + 1.4 * duty) * on,
            "bearing": 0.7 * ambient + np.where(on, 30 + 18 * duty, 8),
            "ambient": ambient,
        },
        step,
    )
    noise = random.standard_normal(table.shape) + random.standard_normal(len(NOISE)) / 2
    table += noise * list(NOISE.values()) * (table > 0)
    return table.assign(running=1.0 * on, hours=700 + np.cumsum(on) * STEP / HOUR / faster)


def changed(table, start, stop=np.inf, **columns):
    """Return a table with other values, or functions of them, in some steps while it runs."""
    table = table.copy()
    where = (table.index >= start) & (table.index < stop) & (table.index % 288 < 276)
    for name, new in columns.items():
        table.loc[where, name] = new(table.loc[where, name]) if callable(new) else new
    return table


def worn(table, start, channel="vibration", stop=np.inf, pace=0.05):
    """Return a table in which a channel rises by `pace` times its noise with each step."""
    rise = pace * NOISE[channel]
    return changed(table, start, stop, **{channel: lambda x: x + rise * (x.index - start)})


def history_of(tables, failed=False):
    whole, count = pd.concat(tables), [len(table) for table in tables]
    values, failure = whole.drop(columns="hours"), np.zeros(len(whole), bool)
    failure[np.cumsum(count) - 1] = failed
    return History(
        [f"fan-{number}" for number in range(len(tables))], list(values),
        np.repeat(np.arange(len(tables)), count), time_at(whole.index.to_numpy()),
        whole["hours"].to_numpy(), values.to_numpy(np.float32), failure, usage_unit="hours",
    )  # fmt: skip


def time_at(step):
    return START + np.rint(step * STEP).astype(np.int64)


def train(tables, failed=False, **options):
    return train_bundle(history_of(tables, failed), Layout(usage="hours"), **options)


def saved(bundle):
    """Return a bundle with its id."""
    pack(bundle)
    return bundle


@cache
def healthy_bundle():
    return saved(train([fan(seed) for seed in range(5)]))


@dataclass
class Case:
    """Times are in steps."""

    kind: str
    opened: float
    alerts: list

    def reached(self, severity):
        grave = SEVERITIES[SEVERITIES.index(severity) :]
        return min((_step(a) for a in self.alerts if a.severity in grave), default=np.inf)

    @property
    def closed(self):
        return _step(self.alerts[-1]) if self.alerts[-1].status == "resolved" else np.inf


def _step(alert):
    return (to_time(alert.time) - START) / STEP


class Watch:
    """One engine, which is shown one fan."""

    def __init__(self, bundle=None, **settings):
        config = FleetConfig("fans", "fans", "unsaved", **settings)
        self.fleet, self.alerts = Fleet(config, bundle or healthy_bundle()), []
        self.engine = Engine(self.fleet)

    def show(self, table, events=()):
        """Feed a table, and events (step, kind, perhaps case) each after its step's reading."""
        size, step = len(table), table.index.to_numpy()
        values = table.reindex(columns=self.fleet.channels).to_numpy(np.float32)
        names, none = np.full(size, "fan", object), np.zeros(size, bool)
        readings = Readings(names, time_at(step), table["hours"].to_numpy(), values, none)
        told = [
            (
                int(step.searchsorted(at, "right")),
                Event(
                    id=f"{kind}{at}",
                    fleet="fans",
                    asset="fan",
                    time=int(time_at(at)),
                    kind=kind,
                    case=case[0] if case else None,
                ),
            )
            for at, kind, *case in events
        ]
        self.alerts += self.engine.feed(Batch(readings, told)).alerts
        return self

    def restart(self, bundle=None):
        old, self.fleet = self.engine, replace(self.fleet, bundle=bundle or self.fleet.bundle)
        self.engine = Engine(self.fleet)
        for record in old.changed_cases().values():
            self.engine.load_cases(record)
        for chunk in old.snapshot():
            self.engine.restore(chunk)
        return self

    def adopt(self, bundle, assets=("fan",)):
        """Switch to a bundle, or back to the configured one, as a notice does."""
        parts = [BundlePart(bundle.id, 0, 1, pack(bundle))] if bundle else []
        adoption = Adoption(self.fleet.model_id, bundle and bundle.id, assets and list(assets))
        self.alerts += self.engine.feed(Batch(Readings.none(0), notices=[*parts, adoption])).alerts
        return self

    def cases(self, *kinds):
        found = {}
        for alert in self.alerts:
            if not kinds or alert.kind in kinds:
                found.setdefault(alert.case, Case(alert.kind, _step(alert), [])).alerts.append(
                    alert
                )
        return list(found.values())

    def first(self, severity, since=0, kinds=("wear",)):
        """Return when a case first reached a severity, from some step on."""
        steps = (case.reached(severity) for case in self.cases(*kinds))
        return min((step for step in steps if step >= since), default=np.inf)
