"""Prometheus metrics. They read the worker's state at scrape time, so a reading costs nothing."""

import math
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from agent.messages.alerts import SEVERITIES, CaseKind, Status
from agent.monitoring.urgency import (
    STATES,
    Urgency,
    engines_of,
    first_of,
    own_urgency,
    silence_limit,
)
from agent.monitoring.worker_status import WorkerStatus
from models.bundle.parts import SCORES
from models.core.arrays import NEVER, SECOND

_KINDS = get_args(CaseKind)
_WORKING_SECONDS = 120  # twice the longest that alerts are gathered


def make_registry(status: WorkerStatus, most_assets: int) -> CollectorRegistry:
    """Return all of a worker's metrics, with series of their own for `most_assets` assets."""
    registry = CollectorRegistry()
    ProcessCollector(namespace="wearwatch", registry=registry)
    for collector in (_Worker(status), _Fleets(status), _AssetSeries(status, most_assets)):
        registry.register(collector)
    return registry


def _metric(name: str, text: str, labels: str, rows: Iterable[tuple]) -> Metric:
    """Return a gauge or counter from rows of labels and a value. An unknown value has no series."""
    name, names = f"wearwatch_{name}", labels.split()
    family = name.removesuffix("_total")
    metric = Metric(family, text, "gauge" if family == name else "counter")
    for *values, number in rows:
        if number is not None and not math.isnan(number):
            metric.add_sample(name, dict(zip(names, values, strict=True)), float(number))
    return metric


def _is_recent(moment: float | None) -> bool:
    return moment is not None and time.monotonic() - moment < _WORKING_SECONDS


class _Worker(Collector):
    def __init__(self, status: WorkerStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        for name, text, value in [
            ("ready", "1 while /readyz passes.", status.ready),
            ("healthy", "1 while /healthz passes.", status.healthy),
            ("held_readings", "Readings that wait to be scored.", status.held),
            ("checkpoints_total", "Checkpoints written.", status.checkpoints),
            ("recoveries_total", "Partitions taken over.", status.recoveries),
            ("last_checkpoint_timestamp_seconds", "Time of the last one.", status.last_checkpoint),
            ("clock_offset_seconds", "Its clock's lead over Kafka's.", status.clock_offset()),
        ]:
            yield _metric(name, text, "", [(value,)])
        yield _metric(
            "partition_owned",
            "1 where this worker is scoring the partition.",
            "partition",
            # A stalled worker's view is out of date, so it must not resolve any alert.
            [(str(p), p in status.owned and status.healthy) for p in range(status.partitions)],
        )
        yield _metric("lag_records", "Kafka records waiting.", "stage", status.lag.items())
        yield from self._notifier()
        if status.needs_learner:
            working = _is_recent(status.last_learning)
            yield _metric("learner_working", "1 while the learner runs.", "", [(working,)])
        if history := status.history:
            for name, text, value in [
                ("history_working", "1 while the history is being stored.", history.working),
                ("history_readings_total", "Readings stored.", history.stored),
                ("history_spilled_total", "Readings that had to wait in Kafka.", history.spilled),
            ]:
                yield _metric(name, text, "", [(value,)])
        latency = status.latency
        bounds = [*map(str, latency.bounds), "+Inf"]
        yield HistogramMetricFamily(
            "wearwatch_latency_seconds",
            "From a reading's Kafka timestamp until its results are committed.",
            buckets=list(zip(bounds, np.cumsum(latency.counts).tolist(), strict=True)),
            sum_value=latency.sum,
        )

    def _notifier(self) -> Iterator[Metric]:
        receivers, last = self._status.receivers, self._status.last_notifying
        if not receivers:
            return
        working = _is_recent(last)
        yield _metric("notifier_working", "1 in the worker that notifies.", "", [(working,)])
        for name, text, field in [
            ("notifications_total", "Messages delivered.", "sent"),
            ("notification_failures_total", "Attempts that failed.", "failed"),
            ("notifications_waiting", "Cases of which the receiver has yet to hear.", "waiting"),
            ("receiver_failing", "1 while a message doesn't get through.", "failing"),
        ]:
            rows = [(receiver, getattr(one, field)) for receiver, one in receivers.items()]
            yield _metric(name, text, "receiver", rows)


class _Fleets(Collector):
    def __init__(self, status: WorkerStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield from self._models()

    def _counters(self) -> Iterator[Metric]:
        # Counters start at 0 where their labels are known, or rate() would miss the first rise.
        status, fleets = self._status, self._status.fleets
        for name, text, counts in [
            ("readings_total", "Readings scored.", status.readings),
            ("repeated_total", "Readings dropped because they had come before.", status.repeated),
            ("skipped_total", "Messages without a reading, such as keep-alives.", status.skipped),
            ("events_total", "Events applied.", status.events),
        ]:
            yield _metric(name, text, "fleet", [(fleet, counts[fleet]) for fleet in fleets])
        rejected = status.rejected.copy()
        rejected.update({(fleet, "late"): status.late[fleet] for fleet in fleets})
        yield _metric(
            "rejected_total",
            "Messages and readings sent to the rejected topic.",
            "fleet reason",
            [(*key, count) for key, count in rejected.items()],
        )
        yield _metric(
            "alerts_total",
            "Alerts sent.",
            "fleet kind status",
            [(*key, status.alerts[key]) for key in product(fleets, _KINDS, get_args(Status))],
        )
        yield _metric(
            "last_arrival_timestamp_seconds",
            "When a reading last reached this worker.",
            "fleet",
            status.last_arrival.items(),
        )

    def _models(self) -> Iterator[Metric]:
        models, caps, planning, limits, drift = [], [], [], [], []
        for name, fleet in self._status.fleets.items():
            engines = engines_of(self._status, name)
            bundle = engines[0].bundle_of() if engines else fleet.bundle
            models.append((name, bundle.id, bundle.detector.name if bundle.detector else "", 1))
            if engines:  # before recovery, the fleet's pace is unknown
                limits.append((name, silence_limit(engines) / SECOND))
            if bundle.rul:
                caps.append((name, bundle.profile.cadence.unit, bundle.rul.cap))
                planning.append(
                    (name, bundle.profile.cadence.unit, replace(fleet, bundle=bundle).planning_time)
                )
            drifts = [engine.drift() for engine in engines]
            for channel in bundle.profile.channels:
                # A median again, so that a partition with one worn asset is no drift.
                if known := [one[channel] for one in drifts if channel in one]:
                    drift.append((name, channel, np.median(known)))
        yield _metric("model_info", "The fleet's bundle.", "fleet model detector", models)
        yield _metric("rul_cap", "A life at this value is this or more.", "fleet unit", caps)
        yield _metric("planning_time", "Life that a repair takes to plan.", "fleet unit", planning)
        yield _metric("silence_limit_seconds", "How long the fleet may be quiet.", "fleet", limits)
        yield _metric(
            "drift_sigmas",
            "Standard deviations between the median asset and the bundle's training data.",
            "fleet channel",
            drift,
        )


class _AssetSeries(Collector):
    def __init__(self, status: WorkerStatus, most: int) -> None:
        self._status, self._most = status, most

    def collect(self) -> Iterator[Metric]:
        fleets = self._status.fleets
        urgencies = [s for fleet in fleets.values() if (s := own_urgency(self._status, fleet))]
        keys = [s.distance - 2.0 * s.table.severity for s in urgencies]
        listed = {
            (urgencies[part].fleet.name, urgencies[part].table.asset[row]): (urgencies[part], row)
            for part, row in first_of(keys, 0, self._most)
        }
        yield from self._totals(urgencies)
        yield from self._cases(listed.keys())

        def series(name: str, text: str, values: Iterable[float | None]) -> Metric:
            rows = [(*key, value) for key, value in zip(listed, values, strict=True)]
            return _metric(f"asset_{name}", text, "fleet asset", rows)

        places = listed.values()
        for name, score in SCORES.items():
            yield series(name, score.meaning, (s.table.scores[name][row] for s, row in places))
        yield series("silent", "1 if its scores are old.", (s.silent[row] for s, row in places))
        times = (s.table.time[row] for s, row in places)
        yield series(
            "last_reading_timestamp_seconds",
            "The time that its last reading states.",
            (None if at == NEVER else at / SECOND for at in times),
        )

    def _totals(self, urgencies: list[Urgency]) -> Iterator[Metric]:
        states = dict.fromkeys(product(self._status.fleets, STATES), 0)
        silent = dict.fromkeys(self._status.fleets, 0)
        for urgency in urgencies:
            name = urgency.fleet.name
            counts = np.bincount(urgency.state, minlength=len(STATES)).tolist()
            states.update(zip(product([name], STATES), counts, strict=True))
            silent[name] = int(urgency.silent.sum())
        rows = [(*key, count) for key, count in states.items()]
        yield _metric("assets", "Assets that this worker owns.", "fleet state", rows)
        yield _metric("silent_assets", "Those that don't report.", "fleet", silent.items())

    def _cases(self, listed: Container[tuple[str, str]]) -> Iterator[Metric]:
        cases = [
            (fleet, one.kind, one.severity, asset, one.handling)
            for (fleet, _), engine in self._status.engines.items()
            for asset, briefs in engine.briefs.items()
            for one in briefs
        ]
        shown = [case for case in cases if (case[0], case[3]) in listed]
        every, own = (Counter(case[:3] for case in some) for some in (cases, shown))
        classes = list(product(self._status.fleets, _KINDS, SEVERITIES))
        for name, text, counts in [
            ("open_cases", "Open cases of this worker's assets.", every),
            ("unlisted_cases", "Open cases of assets beyond the cap on series.", every - own),
        ]:
            yield _metric(name, text, "fleet kind severity", [(*c, counts[c]) for c in classes])
        yield _metric(
            "asset_case",
            "1 for each open case.",
            "fleet kind severity asset state",
            [(*case, 1) for case in shown],
        )
