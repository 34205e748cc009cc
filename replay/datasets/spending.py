"""Reads a cost log: what was spent on each asset, when, on what, and at what age."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from agent.tables.header import quoted
from models.core.arrays import DAY, Bools, Floats, Ints
from models.core.errors import InputError
from models.core.history import Notation
from models.core.wording import counted
from models.planning.costs import YEAR
from replay.datasets.hour_meter import Meters, read_meters
from replay.datasets.records import Records, number_names
from replay.datasets.stray_dates import gone

MOST_CATEGORIES = 8


@dataclass(frozen=True)
class CostColumns:
    """Which columns of a cost log hold what."""

    asset: str
    time: str
    costs: Sequence[str]  # several are a category each
    hours: str | None = None
    category: str | None = None
    sum_hours: bool = False  # the hours are each row's own, not a meter's


@dataclass
class Spending:
    """A row per cost, sorted by asset and time. Ages are in `unit`."""

    path: Path
    assets: list[str]
    categories: list[str]
    unit: str
    line: Ints  # (rows,)
    asset: Ints  # (rows,)
    time: Ints  # (rows,)
    age: Floats  # (rows,) float64, never falling within an asset
    cost: Floats  # (rows, categories) float64, as booked
    start: Floats  # (assets,) the age from which costs are on record
    earlier_meters: Floats  # (assets,) hours
    gone: Bools  # (assets,) out of service, to judge by its silence
    end: int  # the time up to which the log is kept
    notes: list[str]


def read_spending(
    path: Path,
    columns: CostColumns,
    notation: Notation,
    keep_duplicates: bool = False,
    keep_dates: bool = False,
) -> Spending:
    """Return the costs in a table."""
    if columns.category and len(columns.costs) > 1:
        raise InputError("Several --cost columns are a category each. Leave --category out.")
    records = Records(
        path, columns.asset, columns.time, [columns.category], notation, keep_duplicates, keep_dates
    )
    names = list(dict.fromkeys(records.name(name) for name in columns.costs))
    cost = np.column_stack([records.amounts(name) for name in names])
    for name in names:
        records.check_currency(name)
    if blank := int(np.isnan(cost).all(axis=1).sum()):
        records.notes.append(f"{counted(blank, 'row')} without a cost: counted as 0.")
    if credits := int((cost < 0).any(axis=1).sum()):
        records.notes.append(f"{counted(credits, 'row')} with a negative cost: counted as credit.")
    cost = np.nan_to_num(cost)
    if len(names) == 1 and (category := columns.category or records.find(["category"])):
        names, cost = _by_category(records.text(category), cost[:, 0])
    asset, assets = records.assets()
    hours = records.amounts(columns.hours) if columns.hours else np.zeros(len(asset))
    order = np.lexsort((hours, records.time, asset))
    asset, time, hours = asset[order], records.time[order], hours[order]
    line, start, earlier = records.rows.lines[order], np.zeros(len(assets)), np.zeros(len(assets))
    if not columns.hours:
        age = _years(asset, time)
    elif columns.sum_hours:
        age = pd.Series(np.nan_to_num(hours).clip(0)).groupby(asset).cumsum().to_numpy()
        meters = read_meters(asset, time, age)
        note = "Kept {rows} with far more hours than usual for the time {lines}. Check them."
        records.point_out(line[(meters.slips | meters.leaps) & (hours > 0)], note)
    else:
        # Where a meter reads 0 after an asset's first row, 0 is what the system writes for unread.
        if (hours[1:][asset[1:] == asset[:-1]] == 0).any():
            hours[hours == 0] = np.nan
        _check_meter(path, columns.hours, assets, asset, hours)
        meters = read_meters(asset, time, hours)
        _note_meters(records, line, hours, meters)
        age, earlier, start = meters.hours, meters.earlier, _starts(asset, meters.hours)
    if start.any():
        records.notes.append(
            f"The record of {counted(int((start > 0).sum()), 'asset')} starts in mid-life. "
            "Their earlier costs are estimated from the curve."
        )
    return Spending(
        path, assets, names, "hours" if columns.hours else "years", line, asset, time, age,
        cost[order], start, earlier, gone(asset, time // DAY, records.end // DAY), records.end,
        records.notes,
    )  # fmt: skip


def _by_category(cells: pd.Series, cost: Floats) -> tuple[list[str], Floats]:
    """Return the dearest categories, with the rest as one, and (rows, categories) costs."""
    code, names = number_names(cells)
    totals = np.bincount(code[code >= 0], cost[code >= 0], len(names))
    dearest = np.argsort(-totals, kind="stable")[:MOST_CATEGORIES]
    member = code[:, None] == dearest
    kept = [names[number] for number in dearest]
    if not member.any(axis=1).all():
        kept, member = [*kept, "(other)"], np.column_stack([member, ~member.any(axis=1)])
    return kept, member * cost[:, None]


def _years(asset: Ints, time: Ints) -> Floats:
    """Return (rows,) ages. An asset's first cost was run up over about as long as its others."""
    steps = pd.Series(time).groupby(asset).diff()
    lead = steps.where(steps > 0).groupby(asset).transform("median").fillna(0).to_numpy()
    return (time - time[np.searchsorted(asset, asset)] + lead) / YEAR


def _starts(asset: Ints, age: Floats) -> Floats:
    """Return (assets,) the first age of a record that opens well into a life, and else 0."""
    count = np.bincount(asset)
    first, last = age[np.cumsum(count) - count], age[np.cumsum(count) - 1]
    return np.where(first > np.maximum(3 * (last - first) / count, 0.1 * last), first, 0)


def _check_meter(path: Path, name: str, assets: list[str], asset: Ints, hours: Floats) -> None:
    known = hours >= 0
    if not (read := np.bincount(asset, known)).all():
        raise InputError(
            f"{path}: asset {quoted(assets[read.argmin()])} has no {quoted(name)} on any row. "
            "Add its meter readings, or leave --hours out to go by age."
        )
    steps = np.diff(hours[known])[np.diff(asset[known]) == 0]
    if (steps < 0).sum() > max(0.15 * len(asset), 1) or not (steps > 0).any():
        raise InputError(
            f"{path}: column {quoted(name)} doesn't rise with time like an hour meter. "
            "If it holds each row's own hours, give --sum-hours. Otherwise leave --hours out."
        )


def _note_meters(records: Records, line: Ints, readings: Floats, meters: Meters) -> None:
    for rows, note in (
        (~(readings >= 0), "Estimated the hours of {rows} without a meter reading {lines}."),
        (meters.slips, "Estimated the hours of {rows} whose meter doesn't fit the date {lines}."),
        (meters.falls, "A meter starts again or is set back on {rows} {lines}: it counts on."),
        (meters.leaps, "A meter leaps on {rows} {lines}, and stays up: that is believed."),
    ):
        records.point_out(np.sort(line[rows]), note)
