"""What the engine shows of its assets, to metrics and the console."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases.wear import leading_sensors, remaining_life
from agent.engine.scoring.condition import ConditionMonitor
from agent.engine.scoring.monitors import Monitors
from agent.engine.scoring.rings import TREND_POINTS, WINDOW
from agent.engine.state.store import Store
from agent.messages.alerts import Alert, RemainingLife, RuleEvidence, SensorEvidence, Suggestion
from models.bundle.parts import SCORES
from models.core.arrays import NEVER, Bools, Floats, Ints, Texts

_DRIFT_SAMPLE = 2000  # assets; their median is as good as that of all


@dataclass(frozen=True)
class AssetTable:
    """The latest of every asset that is not retired. Arrays are (assets,); NaN is unknown."""

    asset: Texts
    fleet: Texts  # objects: the fleet, with the asset's own bundle
    time: Ints  # of the last reading; NEVER without one
    scores: dict[str, Floats]  # by name
    severity: Ints  # of the worst open case: 0 for none, else 1 + its place in SEVERITIES
    silent: Bools
    off: Bools  # the machine was off at its last reading
    failed: Bools  # it failed, and has not run since
    distance: Floats  # from failure, 0 to 1
    learned: Floats  # the share of its time of learning that is over; NaN if it isn't learning

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        """Return one or more tables as one."""
        names = [column.name for column in fields(cls) if column.name != "scores"]
        scores = {name: np.concatenate([one.scores[name] for one in tables]) for name in SCORES}
        columns = {name: np.concatenate([getattr(one, name) for one in tables]) for name in names}
        return cls(scores=scores, **columns)


@dataclass(frozen=True)
class AssetDetail:
    """One asset's recent past, oldest first."""

    time: Ints  # (window,)
    values: Floats  # (window, bundle channels)
    trend_time: Ints  # (points,), reaching further back than the window
    trend: dict[str, Floats]  # (points,) for each score
    sensors: list[SensorEvidence]  # furthest from normal first
    rule: RuleEvidence | None  # None is "unknown"
    suggestions: list[Suggestion]
    alerts: list[Alert]  # the latest changes to this asset's cases, closed ones too
    accepted: int | None  # when its behaviour was last accepted as normal, if that still holds


def table(fleet: Fleet, store: Store, monitors: Monitors) -> AssetTable:
    """Return a copy of the latest state."""
    groups, size = store.groups, len(store)
    since = groups["asset"]["since"]
    known = (since[:size] != NEVER) | (groups["mirror"]["severity"][:size] > 0)
    rows = np.flatnonzero(known & (groups["asset"]["retired"][:size] == NEVER))
    time, count = groups["silence"]["last"][rows], len(rows)
    scores, off = np.empty((count, len(SCORES)), np.float32), np.empty(count, bool)
    fleets, distance, learned = np.empty(count, object), np.empty(count), np.full(count, np.nan)
    for monitor, some, own in monitors.split(rows):
        bundle, state = monitor.fleet.bundle, monitor.store.groups
        scores[some], off[some] = state["latest"]["scores"][own], state["run"]["off"][own]
        fleets[some] = monitor.fleet
        distance[some] = bundle.distance(dict(zip(SCORES, scores[some].T, strict=True)))
        if fleet.learns and not bundle.models:
            heard = (time[some].astype(float) - since[rows[some]]) * (time[some] != NEVER)
            learned[some] = np.clip(heard / fleet.config.learn_for, 0, 1)
    return AssetTable(
        asset=np.array(store.names, object)[rows],
        fleet=fleets,
        time=time,
        severity=groups["mirror"]["severity"][rows],
        silent=groups["silence"]["silent"][rows],
        off=off,
        failed=groups["asset"]["failed"][rows],
        scores=dict(zip(SCORES, scores.T, strict=True)),
        distance=distance,
        learned=learned,
    )


def detail(
    monitor: ConditionMonitor, row: int, suggestions: list[Suggestion], alerts: list[Alert]
) -> AssetDetail:
    """Return a copy of one asset's rings, unrolled."""
    fleet, rule = monitor.fleet, monitor.shop_floor.latest(row)
    window, trend, latest = (monitor.store.groups[name] for name in ("window", "trend", "latest"))
    recent, points = (
        _unroll(window["count"][row], WINDOW),
        _unroll(trend["count"][row], TREND_POINTS),
    )
    time, values = window["time"][row, recent], window["values"][row, recent]
    trend_time, scores = trend["time"][row, points], trend["scores"][row, points]
    sensors = []
    if len(time):
        channels = fleet.bundle.profile.channels
        sensors = leading_sensors(
            channels, values[-1], latest["deviation"][row], None, len(channels)
        )
        if not len(trend_time) or time[-1] > trend_time[-1]:
            trend_time = np.append(trend_time, time[-1])
            scores = np.vstack([scores, latest["scores"][row]])
    columns = dict(zip(SCORES, scores.T, strict=True))
    taught = monitor.prediction.taught.assets.get(monitor.store.names[row])
    accepted = taught[-1].time if taught else None
    return AssetDetail(
        time, values, trend_time, columns, sensors, rule, suggestions, list(alerts), accepted
    )


def latest_life(monitor: ConditionMonitor, row: int) -> RemainingLife | None:
    """Return the remaining life that an alert would give now."""
    run, latest = monitor.store.groups["run"], monitor.store.groups["latest"]["scores"][row]
    clock = run["clock"][row]
    if np.isnan(clock[0]):
        return None
    scores = dict(zip(SCORES, latest.tolist(), strict=True))
    return remaining_life(monitor.fleet, scores, int(clock[0]), clock - run["origin"][row])


def drift(monitor: ConditionMonitor) -> dict[str, float]:
    """Return, by channel, the median over assets of their last readings' distance from normal."""
    bundle, window, rows = monitor.fleet.bundle, monitor.store.groups["window"], monitor.rows()
    rows, channels = rows[window["count"][rows] > 0], bundle.profile.channels
    rows = rows[:: len(rows) // _DRIFT_SAMPLE + 1]
    if not (len(rows) and channels):
        return {}
    # A small fleet gives its whole windows, or one noisy reading would be its median.
    back = np.arange(1, min(WINDOW, _DRIFT_SAMPLE // len(rows)) + 1)
    values = window["values"][rows[:, None], (window["count"][rows, None] - back) % WINDOW]
    z = bundle.regimes.standardise(values.reshape(-1, len(channels)))
    known = np.flatnonzero(~np.isnan(z).all(axis=0))
    return {channels[j]: float(np.nanmedian(z[:, j])) for j in known}


def _unroll(count: int, size: int) -> Ints:
    return np.arange(max(count - size, 0), count) % size
