"""Flags the readings that a separate log of failures points to."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from agent.messages import tags
from agent.progress_bars import note
from agent.tables import header
from agent.wording import listing, quoted
from models.core.arrays import DAY, NEVER, Ints
from models.core.errors import InputError
from models.core.history import Layout, Notation
from replay.datasets.columns import Columns
from replay.datasets.roles import ASSET_NAMES
from replay.datasets.time_parts import date_parts
from replay.datasets.timeline import TIME_NAMES, Timing, counts_time, find_times
from replay.tables.times import TimeColumn, looks_like_dates, read_times
from replay.tables.whole import Table

# A failure this many steps after an asset's last reading is beyond what the history shows.
_REACH = 10
# What the names of a log's columns of times say.
_ONSETS = ("fail|fault|br(eak|oke)|malf|trip|occur|ausfall|stör", "start|beg[iau]n|down|stop|from")
_AFTERWARDS = r"repa|restor|restart|resum|resol|clos|clear|complet|finish|fix|instal|last|next|back"
_AFTERWARDS += r"|return|ende?d?($|[\W_])|(^|_)(to|until|up|bis)($|_)"
# Headings of a column of causes, the surest first.
_CAUSES = (
    r"(failure_|fault_|root_)?cause(_code|_name)?|ursache",
    r"(failure|fault)_(mode|type|code|name)|fault",
    r"mode|failure|(failed_)?component|(problem|damage)(_code)?|(failure_)?reason|defect",
)
_FLAGS = {"0", "1", "1.0", "true", "false", "yes", "no", "y", "n", "x"}


def flag_failures(columns: Columns, layout: Layout) -> None:
    """Flag, in grouped readings, the last one before each failure in the layout's log."""
    path = Path(layout.failures or "")
    names, times, by_day, causes = _read_log(path, layout, columns.zone, columns.assets)
    bounds = np.searchsorted(columns.asset, np.arange(len(columns.assets) + 1))
    codes = asset_codes(columns.assets, set(names))
    running = columns.channels.get(header.match(columns.channels, "running") or "")
    placed = 0
    for code in set(codes.values()):
        rows = np.arange(bounds[code], bounds[code + 1])
        if running is not None and (running[rows] != 0).any():
            rows = rows[running[rows] != 0]
        time = columns.time[rows]
        reach = max(_REACH * np.median(np.diff(time)), DAY) if len(time) > 1 else DAY
        for line in np.flatnonzero(np.isin(names, [n for n in codes if codes[n] == code])):
            moment = times[line]
            at = _last_of_day(time, moment) if by_day else time.searchsorted(moment, "right") - 1
            if at >= 0 and moment <= time[-1] + reach:
                columns.failure[rows[at]] = True
                placed += 1
                if causes[line]:
                    columns.causes.append((columns.assets[code], int(time[at]), causes[line]))
    if unknown := sorted(set(names) - codes.keys()):
        problem = f"{path}: the history has no asset {header.listing(unknown, 5)}"
        if not codes:
            raise InputError(f"{problem}. Use its names: {header.listing(columns.assets, 5)}.")
        note(f"{problem}.")
    if placed < len(names):
        note(f"{path}: {placed} of its {len(names)} failures fall within the history.")


def _read_log(
    path: Path, layout: Layout, zone: str | None, assets: list[str]
) -> tuple[list[str], Ints, bool, list[str]]:
    """Return each failure's asset and time, whether the log has only days, and each cause."""
    log = Table(path, Notation(encoding=layout.encoding, sheet=layout.sheet, decimal="point"))
    if not len(log.rows):
        note(f"{path}: has no rows below its header.")
        return [], np.empty(0, np.int64), False, []
    time = log.name(layout.failure_time) if layout.failure_time else _find_time(log, layout)
    timed = Timing.of(time, log.rows, log.columns).columns
    texts = {name: log.text(name).fillna("").tolist() for name in log.columns if name not in timed}
    shared = {name: len(asset_codes(assets, set(cells))) for name, cells in texts.items()}
    hinted = [header.match(texts, layout.asset or ""), *header.named(texts, ASSET_NAMES)]
    # Of an id and a name, the one that the history knows.
    options = [name for name in hinted if name] + [
        name for name in texts if set(assets) & set(texts[name])
    ]
    asset = max(options, key=shared.__getitem__, default=None)
    if asset is None and len(assets) > 1:
        raise InputError(f'{path}: no column says which asset failed. Name one "asset".')
    times, by_day = logged_times(log, time, layout, zone)
    cause = (
        log.name(layout.failure_cause) if layout.failure_cause else _find_cause(log, asset, time)
    )
    causes = log.text(cause).fillna("").tolist() if cause else [""] * len(times)
    names = texts[asset] if asset else assets * len(times)
    return names, times, by_day, causes


def logged_times(
    log: Table, name: str, layout: Layout, zone: str | None, may_lack: bool = False
) -> tuple[Ints, bool]:
    """Return a column's times, NEVER for an empty cell, and whether it has only days.

    `zone` is that of the history, and counts unless the log states its own.
    """
    where, timing = str(log.path), Timing.of(name, log.rows, log.columns)
    column = TimeColumn(
        where, str(timing), pa.chunked_array([timing.cells(log.rows)]), log.rows.lines
    )
    local = read_times(column, layout.dates)[0]
    lacking = log.text(name).isna().to_numpy() & may_lack
    column.check((local == NEVER) & ~lacking)
    stated = log.rows.cells[timing.zones[0]] if timing.zones else None
    own = timing.zone(where, log.title, layout.timezone, stated)
    times = read_times(replace(column, zone=own or zone), layout.dates, np.arange(len(local)))[0]
    return times, bool((local[~lacking] % DAY == 0).all())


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
    dated = dated or [*date_parts(log.rows, log.columns)[:1]]
    dated = dated or header.named(log.columns, TIME_NAMES)
    if not dated:
        raise InputError(f"{log.path}: has no column of times. Name it with --failure-time.")
    words = {name: tags.words(name) for name in dated}
    early = [name for name in dated if not re.search(_AFTERWARDS, words[name])]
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


def asset_codes(assets: list[str], names: set[str]) -> dict[str, int]:
    """Return the history's asset for each name, also where a spreadsheet made 7 of 007."""
    exact = {name: code for code, name in enumerate(assets)}
    loose: dict[str, list[int]] = {}
    for name, code in exact.items():
        loose.setdefault(header.fold(name).lstrip("0"), []).append(code)
    near = {name: loose.get(header.fold(name).lstrip("0"), []) for name in names if name}
    codes = {name: found[0] for name, found in near.items() if len(found) == 1}
    return codes | {name: exact[name] for name in names if name in exact}


def _last_of_day(time: Ints, midnight: int) -> int:
    """Return the reading before a failure known by its day: before that day's stop, or its last."""
    first, stop = time.searchsorted([midnight, midnight + DAY])
    gaps = np.diff(time[max(first - 1, 0) : stop + 1])
    if stop == len(time) or len(gaps) < 3 or gaps.max() < 2 * np.median(gaps):
        return int(stop) - 1
    return int(max(first - 1, 0) + gaps.argmax())
