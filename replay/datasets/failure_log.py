"""Flags the readings that a separate log of failures points to."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.messages import tags
from agent.progress_bars import note
from agent.tables import header
from agent.tables.texts import as_text
from agent.wording import listing, quoted
from models.core.arrays import DAY, NEVER, Bools, Ints
from models.core.errors import InputError
from models.core.history import Layout, Notation
from models.core.wording import counted
from models.planning.asset_names import AssetNames
from replay.datasets.columns import Columns
from replay.datasets.logged_assets import match_assets
from replay.datasets.roles import ASSET_NAMES
from replay.datasets.time_parts import date_parts
from replay.datasets.timeline import TIME_NAMES, Timing, counts_time, find_times, spelt_days
from replay.tables.times import TimeColumn, looks_like_dates, read_times, wall_clock
from replay.tables.whole import Table

# A failure this many steps after an asset's last reading is beyond what the history shows.
_REACH = 10
# What the names of a log's columns of times say.
_ONSETS = ("fail|fault|br(eak|oke)|malf|trip|occur|ausfall|stör", "start|beg[iau]n|down|stop|from")
_AFTERWARDS = r"repa|restor|restart|resum|resol|clos|clear|complet|finish|fix|instal|last|next|back"
_AFTERWARDS += r"|return|ende?d?($|[\W_])|(^|_)(to|until|up|bis)($|_)"
_PAPERWORK = r"act(ual)?[\W_]*start|sched|targ|basic|plan+ed|enter|creat|chang|modif|updat"
# These name assets in a plant's log, but may mean something else where they never vary.
_TAG_NAMES = "tag(no|number)?|assetnum|equnr|functionall?oc(ation)?|anlage|maschine"
# Headings of a column of causes, the surest first.
_CAUSES = (
    r"(failure_|fault_|root_)?cause(_code|_name)?|ursache",
    r"(failure|fault)_(mode|type|code|name)|fault",
    r"mode|failure|(failed_)?component|(problem|damage)(_code)?|(failure_)?reason|defect",
)
_CLOCKED = r":|[ T]0+([.h]00)*$|\d{10}"
_FLAGS = {"0", "1", "1.0", "true", "false", "yes", "no", "y", "n", "x"}


def flag_failures(columns: Columns, layout: Layout) -> None:
    """Flag, in grouped readings, the last one before each failure in the layout's log."""
    path = Path(layout.failures or "")
    names, times, by_day, causes = _read_log(path, layout, columns.zone, columns.assets)
    bounds = np.searchsorted(columns.asset, np.arange(len(columns.assets) + 1))
    found = match_assets(path, filter(None, names), columns.assets)
    codes = {asset: code for code, asset in enumerate(columns.assets)}
    failed = np.array([codes[found[name]] if name in found else -1 for name in names], int)
    running = columns.channels.get(header.match(columns.channels, "running") or "")
    placed = 0
    for code in set(failed.tolist()) - {-1}:
        rows = np.arange(bounds[code], bounds[code + 1])
        last = columns.time[rows[-1]]  # a failed machine may stand for days before it is logged
        if running is not None and (running[rows] != 0).any():
            rows = rows[running[rows] != 0]
        time = columns.time[rows]
        reach = max(_REACH * np.median(np.diff(time)), DAY) if len(time) > 1 else DAY
        for line in np.flatnonzero(failed == code):
            moment = times[line]
            before = time.searchsorted(moment, "right") - 1
            at = _last_of_day(time, moment) if by_day[line] else before
            if at >= 0 and moment <= last + reach:
                columns.failure[rows[at]] = True
                placed += 1
                if causes[line]:
                    columns.causes.append((columns.assets[code], int(time[at]), causes[line]))
    if placed < len(names):
        note(f"{path}: {placed} of its {len(names)} failures fall within the history.")


def _read_log(
    path: Path, layout: Layout, zone: str | None, assets: list[str]
) -> tuple[list[str], Ints, Bools, list[str]]:
    """Return each failure's asset and time, whether only its day is known, and each cause."""
    log = Table(path, Notation(encoding=layout.encoding, sheet=layout.sheet, decimal="point"))
    if not len(log.rows):
        note(f"{path}: has no rows below its header.")
        return [], np.empty(0, np.int64), np.empty(0, bool), []
    time = log.name(layout.failure_time) if layout.failure_time else _find_time(log, layout)
    timed = Timing.of(time, log.rows, log.columns).columns
    asset, names = logged_assets(log, timed, layout, assets)
    times, by_day = logged_times(log, time, layout, zone)
    cause = (
        log.name(layout.failure_cause) if layout.failure_cause else _find_cause(log, asset, time)
    )
    causes = log.text(cause).fillna("").tolist() if cause else [""] * len(times)
    return names, times, by_day, causes


def logged_assets(
    log: Table, taken: Collection[str], layout: Layout, assets: list[str]
) -> tuple[str | None, list[str]]:
    """Return a log's column of assets, which a lone asset can do without, and each row's name."""
    texts = {name: log.text(name).fillna("") for name in log.columns if name not in taken}
    known = cache(AssetNames(assets).find)
    shared = {name: sum(known(cell) is not None for cell in texts[name]) for name in texts}
    hinted = [*header.twins(texts, layout.asset or "asset"), *header.named(texts, ASSET_NAMES)]
    hinted += [name for name in header.named(texts, _TAG_NAMES) if texts[name].nunique() > 1]
    # Of an id and a name, the one that the history knows. A count of hours may also look like ids.
    most = max(shared.values(), default=0)
    best = [name for name in texts if shared[name] == most > 0]
    found = [name for name in hinted if shared[name]] or best * (len(best) == 1) or hinted
    if not found and len(assets) == 1:
        return None, assets * len(log.rows)
    if not found:
        raise InputError(f'{log.path}: no column says which asset failed. Name one "asset".')
    names = texts[column := max(found, key=shared.__getitem__)]
    if len(nameless := log.rows.lines[names == ""]):
        rows = counted(len(nameless), "row")
        note(f"{log.path}, line {nameless[0]}: {quoted(column)} is empty. Left out {rows} like it.")
    return column, names.tolist()


def logged_times(
    log: Table, name: str, layout: Layout, zone: str | None, may_lack: bool = False
) -> tuple[Ints, Bools]:
    """Return a column's times, NEVER for an empty cell, and which of them are only days.

    `zone` is that of the history, and counts unless the log states its own.
    """
    where, timing = str(log.path), Timing.of(name, log.rows, log.columns)
    cells = timing.cells(log.rows)
    if timing.clock:  # which a row may leave empty
        cells = pc.coalesce(cells, spelt_days(timing.days(log.rows)))
    column = TimeColumn(where, str(timing), pa.chunked_array([cells]), log.rows.lines)
    stated = log.rows.cells[timing.zones[0]] if timing.zones else None
    own = timing.zone(where, log.title, layout.timezone, stated)
    times = read_times(replace(column, zone=own or zone), layout.dates, np.arange(len(cells)))[0]
    column.check((times == NEVER) & (not may_lack))
    shown = replace(column, cells=pa.chunked_array([wall_clock(cells)]))
    local = read_times(shown, layout.dates)[0]
    midnight = local % DAY == 0
    # Among exact times, a midnight that is written out is exact too, and so is an epoch number.
    bare = np.asarray(pc.match_substring_regex(as_text(cells), _CLOCKED).fill_null(False)) == 0
    return times, midnight & (bare | midnight[local != NEVER].all())


def _find_cause(log: Table, *taken: str | None) -> str | None:
    """Return the column that names what failed, by its heading."""
    for heading in _CAUSES:
        for name in log.columns:
            if name not in taken and re.fullmatch(heading, tags.words(name)):
                cells = set(log.text(name).dropna().str.casefold())
                if cells - _FLAGS and not looks_like_dates(log.rows.cells[name]):
                    said = f"{quoted(name)} names the faults. --failure-cause changes that."
                    note(f"{log.path}: {said}")
                    return name
    return None


def _find_time(log: Table, layout: Layout) -> str:
    """Return the column that tells when the failure began, by its name where there are several."""
    own = header.match(log.columns, layout.time or "")
    dated = [name for name in log.columns if name == own or looks_like_dates(log.rows.cells[name])]
    dated = dated or [name for name in log.columns if counts_time(name, log.rows.cells[name])]
    # Beside a whole time that may be the failure's, year, month and day only repeat it.
    if all(re.search(f"{_AFTERWARDS}|{_PAPERWORK}", tags.words(name)) for name in dated):
        dated += [name for name in date_parts(log.rows, log.columns)[:1] if name not in dated]
    dated = dated or header.named(log.columns, TIME_NAMES)
    if not dated:
        raise InputError(f"{log.path}: has no column of times. Name it with --failure-time.")
    words = {name: tags.words(name) for name in dated}
    early = [name for name in dated if not re.search(_AFTERWARDS, words[name])]
    early = [name for name in early if not re.search(_PAPERWORK, words[name])] or early
    failed, began = ([name for name in early if re.search(hint, words[name])] for hint in _ONSETS)
    usual = [own] if own in early else header.named(early, TIME_NAMES)
    found = [name for name in failed if name in began] or failed or usual or began or early or dated
    found = find_times(log.rows, found) if found is usual else found
    if len(found) != 1:
        raise InputError(
            f"{log.path}: {listing(found or dated)} could each be the time of the failure. "
            "Name one with --failure-time."
        )
    if len(dated) > 1 or not early:
        note(f"{log.path}: failures are placed at {quoted(found[0])}. --failure-time changes that.")
    return found[0]


def _last_of_day(time: Ints, midnight: int) -> int:
    """Return the reading before a failure known by its day: before that day's stop, or its last."""
    first, stop = time.searchsorted([midnight, midnight + DAY])
    gaps = np.diff(time[max(first - 1, 0) : stop + 1])
    if stop == len(time) or len(gaps) < 3 or gaps.max() < 2 * np.median(gaps):
        return int(stop) - 1
    return int(max(first - 1, 0) + gaps.argmax())
