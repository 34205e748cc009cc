"""All that is known of one asset, live and from the history, for its page and its cases'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from agent.config.fleet import Fleet
from agent.console.pages import named_asset
from agent.console.past import Answer
from agent.console.plots import Plots
from agent.console.rows import Row, find_row
from agent.console.series import Series, series_of
from agent.console.site import Site
from agent.console.story import Told, cases_of, story
from agent.console.times import Clock, Period
from agent.engine.view import AssetDetail
from agent.messages.alerts import SensorEvidence
from agent.messages.readings import Event
from agent.monitoring.urgency import engines_of, fleet_time

_POINTS = 800  # of a plot, at most
_CHANNELS_AT_FIRST, _MOST_CHANNELS = 6, 100


@dataclass(frozen=True)
class Dossier:
    """Without a `row`, the asset is retired, unknown, or on a worker that is out of reach."""

    fleet: Fleet  # with the asset's own bundle
    asset: str
    owned: bool  # by this worker, if it exists
    clock: Clock
    now: int
    row: Row | None
    detail: AssetDetail | None
    cases: list[Told]
    events: list[Event]
    stored: Answer[Any]


async def open_dossier(site: Site, query: Mapping[str, str], until: float) -> Dossier:
    """Return what is known of the asset in an address."""
    (fleet, asset), status = named_asset(site.status, query), site.status
    name = fleet.name
    stored = await site.past.ask(
        ("story", name, asset),
        lambda archive: (archive.alerts(name, [asset]), archive.events(name, [asset])),
        until,
    )
    alerts, events = stored.value or ([], [])
    engine, row = status.engine_of(name, asset), find_row(status, fleet, asset)
    record = None if engine is None else engine.case_records.get(asset)
    live = [*(record.history() if record else ()), *(row.cases if row else ())]
    # The fleet's time is that up to which all readings have come, and this one's may be newer.
    times = [fleet_time(engines_of(status, name)), row.time if row else None]
    now = max((time for time in times if time is not None), default=status.now())
    return Dossier(
        fleet=fleet if engine is None else replace(fleet, bundle=engine.bundle_of(asset)),
        asset=asset,
        owned=engine is not None,
        clock=site.clock(name),
        now=now,
        row=row and msgspec.structs.replace(row, now=now),
        detail=None if engine is None else engine.detail(asset),
        cases=cases_of([*alerts, *live]),
        events=[*events, *(record.events if record else ())],
        stored=stored,
    )


async def evidence(
    site: Site, dossier: Dossier, period: Period, named: Sequence[SensorEvidence],
    query: Mapping[str, str], until: float,
) -> dict[str, Any]:  # fmt: skip
    """Return what the template of plots needs. The `named` channels come first."""
    fleet, asset, detail = dossier.fleet, dossier.asset, dossier.detail
    traced = await site.past.ask(
        ("trace", fleet.name, asset, period.query),
        lambda archive: archive.trace(fleet.name, asset, period.start, period.stop, _POINTS),
        until,
    )
    series = series_of(traced.value, detail, fleet.bundle, period)
    plots = Plots(series, period, dossier.clock, dossier.cases, story([], dossier.events))
    every, difference = bool(query.get("all")), bool(query.get("difference"))
    order = [one.channel for one in (*named, *(detail.sensors if detail else ()))]
    order = [name for name in dict.fromkeys([*order, *series.values]) if name in series.values]
    chosen = order[: _MOST_CHANNELS if every else _CHANNELS_AT_FIRST]
    # Those that a case names stay first, and the rest don't trade places with every reading.
    places = list(dict.fromkeys([*(one.channel for one in named), *series.values]))
    faults = {one.channel: one.fault.replace("_", " ") for one in named if one.fault}
    channels = [
        plots.channel(
            name,
            f"sensor fault: {faults[name]}" if name in faults else _latest(dossier, series, name),
            difference,
        )
        for name in sorted(chosen, key=places.index)
    ]
    return {
        "period": period,
        "traced": traced,
        "series": series,
        "trends": plots.scores(fleet),
        "channels": channels,
        "more_channels": min(len(order), _MOST_CHANNELS) * (len(order) > _CHANNELS_AT_FIRST),
        "view": {key: "1" if query.get(key) else "" for key in ("all", "difference")},
    }


def _latest(dossier: Dossier, series: Series, name: str) -> str:
    values, unit = series.values[name], dossier.fleet.register.unit(dossier.asset, name)
    return f"last {values[~np.isnan(values)][-1]:,.5g} {unit or ''}".strip()
