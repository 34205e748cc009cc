"""Reads what people know of a history's trouble: a table of bad periods, or a fleet's events."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from agent.messages.readings import Event
from agent.progress_bars import note
from agent.tables import header
from models.core.arrays import DAY, NEVER
from models.core.errors import InputError
from models.core.history import History, Layout, Notation
from models.core.periods import Period, places
from replay.datasets.failure_log import logged_assets, logged_times
from replay.datasets.logged_assets import match_assets
from replay.tables.whole import Table

_STILL_GOING = -NEVER


def read_faults(path: Path, history: History, layout: Layout) -> list[Period]:
    """Return the periods of a table `asset,start,end,fault`, in a `by_asset` history's names.

    An empty end means that the fault lasts, and an end without a time of day includes that day.
    """
    table = Table(path, Notation(encoding=layout.encoding, decimal="point"), ("start", "end"))
    if not len(table.rows):
        note(f"{path}: has no rows below its header.")
        return []
    start = logged_times(table, table.name("start"), layout, history.zone)[0]
    end, by_day = logged_times(table, table.name("end"), layout, history.zone, may_lack=True)
    end = np.where(end == NEVER, _STILL_GOING, end + by_day * (DAY - 1))
    if len(wrong := np.flatnonzero(end < start)):
        raise InputError(f"{path}, line {table.rows.lines[wrong[0]]}: it ends before it starts.")
    names = logged_assets(table, (), layout, history.assets)[1]
    named = header.match(table.columns, "fault")
    faults = table.text(named).fillna("").tolist() if named else [""] * len(start)
    found = match_assets(path, filter(None, names), history.assets)
    rows = zip(names, start.tolist(), end.tolist(), faults, strict=True)
    periods = [Period(found[name], a, b, c) for name, a, b, c in rows if name in found]
    if (met := sum(stop > first for _, first, stop in places(history, periods))) < len(periods):
        note(f"{path}: {met} of its {len(names)} periods hold readings of the history.")
    return periods


def apply_events(history: History, events: Sequence[Event]) -> tuple[History, list[Period]]:
    """Return a `by_asset` history with the events' failures flagged, and the periods of all."""
    periods = [
        Period(one.asset, None, one.time, one.fault or "", True, one.activity or "", one.parts)
        if one.kind == "repair"
        else Period(one.asset, None, one.time, one.fault or "")
        for one in events
        if one.kind in ("repair", "failure")
    ]
    failure = history.failure.copy()
    for period, first, stop in places(history, periods):
        failure[stop - 1] |= stop > first and not period.repaired
    return replace(history, failure=failure), periods
