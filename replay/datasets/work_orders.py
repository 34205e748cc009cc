"""Reads a work-order export, with a row per order or per part, and the parts table."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from agent.tables.header import fold, listing, quoted
from models.core.arrays import DAY, Floats
from models.core.errors import InputError
from models.core.history import Notation
from models.planning.kits import KIT_SUPPORT, find_kit
from models.planning.plan import Stock, name_key
from models.planning.work_log import WorkLog
from replay.datasets.records import Records, number_names
from replay.tables.whole import Table

MOST_ACTIVITIES = 20_000
_QUANTITY = ("quantity", "qty", "part quantity", "part qty", "quantity used", "qty used")
_STOCK_COLUMNS = {
    "part": r"part(_?(name|no\.?|number|id))?|item|material",
    "stock": r"(in_)?stock|(qty_|quantity_)?on_hand",
    "lead days": r"lead(_?time)?(_?\(?days\)?)?",
    "price": r"(unit_)?(price|cost)(_?[(\[].*)?",
}
_DAYS = {"": 1, "d|days?|tage?": 1, "w|wks?|weeks?|wochen?": 7, "mo|months?|monate?": 30}


@dataclass(frozen=True)
class OrderColumns:
    """Which columns of an export hold what."""

    asset: str
    time: str
    activity: str
    part: str | None = None
    quantity: str | None = None
    separator: str | None = None  # between the parts in one cell; without it ; and |


@dataclass
class WorkOrders:
    """A cleaned log, with the names behind its numbers."""

    log: WorkLog
    assets: list[str]
    activities: list[str]
    kits: list[dict[str, float]]
    notes: list[str]


def read_orders(
    path: Path,
    columns: OrderColumns,
    notation: Notation,
    kit_support: float = KIT_SUPPORT,
    keep_dates: bool = False,
) -> WorkOrders:
    """Return the orders in an export, and each activity's kit."""
    text = [columns.activity, columns.part]
    records = Records(path, columns.asset, columns.time, text, notation, keep_dates=keep_dates)
    activity, activities = number_names(
        records.text(records.about_work(columns.activity, columns.asset))
    )
    records.leave_out(activity < 0, "without an activity")
    activity = activity[activity >= 0]
    if len(activities) > MOST_ACTIVITIES:
        raise InputError(
            f"{path}: column {quoted(columns.activity)} holds {len(activities):,} different "
            f"activities, and the limit is {MOST_ACTIVITIES:,}. Name a column of codes or systems."
        )
    if len(activities) > max(len(activity) / 3, 50):
        records.notes.append(
            f"{quoted(columns.activity)} looks like free text ({len(activities):,} different "
            "values). A column of codes or systems will predict better."
        )
    asset, assets = records.assets()
    jobs = pd.DataFrame({"activity": activity, "asset": asset, "day": records.time // DAY})
    log = WorkLog.tidy(asset, jobs["day"].to_numpy(), activity)
    kits: list[dict[str, float]] = [{} for _ in activities]
    if columns.part:
        jobs["job"] = jobs.groupby(["activity", "asset", "day"]).ngroup()
        used, parts = _parts_used(records, columns, columns.part, jobs)
        totals = np.bincount(log.activity)
        # Jobs are numbered activity by activity, so each activity's count from its first.
        used["job"] -= (np.cumsum(totals) - totals)[used["activity"]]
        count = used.groupby(["activity", "part"])["job"].transform("size")
        used = used[count / totals[used["activity"]] >= kit_support]
        for own in used.groupby("activity").indices.values():
            code = int(used["activity"].iloc[own[0]])
            job, part, quantity = (used[c].to_numpy()[own] for c in ("job", "part", "quantity"))
            uses = {p: job[part == p].tolist() for p in np.unique(part).tolist()}
            for p in sorted(find_kit(uses, int(totals[code]), kit_support)):
                usual = np.quantile(quantity[part == p], 0.5, method="higher")
                kits[code][parts[p]] = float(usual)
    return WorkOrders(log, assets, activities, kits, records.notes)


def _parts_used(
    records: Records, columns: OrderColumns, part: str, jobs: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each part of each job, with its net quantity, and the parts' names."""
    name = columns.quantity or records.find(_QUANTITY)
    quantity = np.nan_to_num(records.amounts(name, any_unit=True), nan=1) if name else 1.0
    # A store's own records, such as SAP's, count what it issues as negative.
    quantity = quantity * (-1 if np.median(quantity) < 0 else 1)
    place, cells = pd.factorize(records.text(part))
    marks = re.compile(re.escape(columns.separator) if columns.separator else "[;|]")
    pieces = pd.Series([marks.split(cell) for cell in cells.tolist()], dtype=object).explode()
    code, parts = number_names(pieces)
    if not parts:
        records.notes.append(f"{quoted(part)} is empty, so no activity has parts.")
    if not columns.separator and any("," in part for part in parts):
        records.notes.append(
            "Commas were read as part of a part's name. If they separate parts, give "
            "--part-separator ,"
        )
    lines = pd.DataFrame({"cell": pieces.index, "part": code})[code >= 0]
    used = jobs[["activity", "job"]].assign(cell=place, quantity=quantity).merge(lines, on="cell")
    # A part that went back to the store is booked with the other sign.
    net = used.groupby(["activity", "job", "part"])["quantity"].sum().reset_index()
    return net[net["quantity"] > 0].copy(), parts


def read_stock(path: Path, notation: Notation) -> dict[str, Stock]:
    """Return a parts table: part, and any of stock, lead days and price."""
    table = Table(path, notation)
    names = table.columns
    found = {
        role: next((name for name in names if re.fullmatch(pattern, fold(name))), None)
        for role, pattern in _STOCK_COLUMNS.items()
    }
    part = found.pop("part")
    unread = [n for n in names if "lead" in fold(n) and not found["lead days"]]
    if part is None or found["stock"] is None or unread:
        raise InputError(
            f'{path}: a parts table has the columns "part" and "stock", and may have "lead_days" '
            f'and "price". This one has {listing(names)}. Rename them.'
        )
    table.leave_out(table.text(part).isna().to_numpy(), "without a part")
    lines = table.rows.lines
    values = []
    for role, name in found.items():
        numbers = table.numbers(name, any_unit=True) if name else np.full(len(lines), np.nan)
        if name and role == "lead days":
            numbers = numbers * _days_in_unit(table, name)
        wrong = (np.abs(numbers) > (3650 if role == "lead days" else 1e15)) | (
            (numbers < 0) & (role != "stock")
        )
        if wrong.any():
            raise InputError(
                f"{path}, line {lines[wrong][0]}: {numbers[wrong][0]:g} can't be the "
                f"{role}. Correct it or leave the cell empty."
            )
        values.append([None if np.isnan(number) else number for number in numbers.tolist()])
    stock: dict[str, Stock] = {}
    for line, text, *row in zip(lines, table.text(part), *values, strict=True):
        if stock.setdefault(name_key(text), Stock(*row)) != Stock(*row):
            raise InputError(
                f"{path}, line {line}: part {quoted(text)} is listed before with other figures. "
                "Keep one row a part."
            )
    return stock


def _days_in_unit(table: Table, name: str) -> Floats:
    """Return (rows,) days in the unit that follows each number, as in "6 weeks"."""
    cells = table.text(name)
    units = cells.str.extract(r"\d[\d.,\s]*(.*?)\.?$")[0].fillna("").str.lower()
    days = np.select([units.str.fullmatch(unit) for unit in _DAYS], list(_DAYS.values()), np.nan)
    if len(odd := np.flatnonzero(np.isnan(days))):
        raise InputError(
            f"{table.path}, line {table.rows.lines[odd[0]]}: {quoted(cells.iloc[odd[0]])} is no "
            "lead time. Write one number of days, weeks or months."
        )
    return days
