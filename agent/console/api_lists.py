"""The API's lists of assets and of open cases, a page at a time."""

import asyncio
import heapq
from collections.abc import Mapping
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Annotated, Any, TypeVar, cast

import msgspec
import numpy as np
from aiohttp import web

from agent.console.pages import link
from agent.console.relay import RELAYED, ask
from agent.console.rows import ORDER, Row, own_sections
from agent.console.sessions import Sessions
from agent.messages.alerts import SEVERITIES, CaseKind, Diagnosis, Severity, to_datetime
from agent.messages.frames import partition_of
from agent.monitoring.worker_status import WorkerStatus
from agent.wording import listing, quoted
from models.core.errors import InputError

ASSETS = "/api/v1/assets"


class _Query(msgspec.Struct, forbid_unknown_fields=True):
    fleet: str = ""
    asset: str = ""
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 100
    after: str = ""  # the last item's place, so that a page doesn't shift when others come and go

    def start(self) -> tuple[str, ...]:
        try:
            return msgspec.json.decode(self.after or "[]", type=tuple[str, ...])
        except ValueError as error:
            raise InputError('"after" is not one of ours. Follow the address in "next".') from error


class _AssetQuery(_Query):
    state: str = ""


class _CaseQuery(_Query):
    case: str = ""
    area: str = ""
    kind: CaseKind | None = None
    severity: Severity = "info"  # or worse


class Asset(msgspec.Struct):
    """An asset, as the API shows it."""

    fleet: str
    asset: str
    state: str
    silent: bool
    last_reading: datetime | None
    scores: dict[str, float | None]
    rul_unit: str | None
    rul_at_cap: bool
    cases: list[str]
    diagnosis: list[Diagnosis] = []


class _Share(msgspec.Struct):
    """One worker's part of a page."""

    partitions: list[int]
    assets: list[Asset]


_Q = TypeVar("_Q", bound=_Query)
_ASSET_PLACE, _CASE_PLACE = attrgetter("fleet", "asset"), attrgetter("fleet", "asset", "kind")


async def list_assets(
    status: WorkerStatus, sessions: Sessions | None, request: web.Request
) -> web.Response:
    """Return assets by fleet and name."""
    if RELAYED in request.headers:
        return _json(_own_share(status, _read(status, request.query, _AssetQuery)))
    assets = await find_assets(status, sessions, request.query)
    if assets is None:
        raise web.HTTPServiceUnavailable(
            text="The worker of some assets is starting or out of reach. Try again in a moment."
        )
    return _page(request, "assets", assets, _read(status, request.query, _AssetQuery), _ASSET_PLACE)


async def list_cases(status: WorkerStatus, request: web.Request) -> web.Response:
    """Return the last alert of each open case, by fleet, asset and kind."""
    query = _read(status, request.query, _CaseQuery)
    if not status.ready:
        raise web.HTTPServiceUnavailable(text=f"This worker is not up to date: {status.reason}.")
    start, severities = query.start(), SEVERITIES[SEVERITIES.index(query.severity) :]
    chosen = (
        alert
        for fleet, asset in status.open_cases
        if query.fleet in ("", fleet) and query.asset in ("", asset)
        for alert in status.open_cases[fleet, asset].values()
        if query.kind in (None, alert.kind)
        and query.case in ("", alert.case)
        and query.area.casefold() in ("", (alert.area or "").casefold())
        and alert.severity in severities
        and _CASE_PLACE(alert) > start
    )
    first = heapq.nsmallest(query.limit + 1, chosen, key=_CASE_PLACE)
    return _page(request, "cases", first, query, _CASE_PLACE)


async def find_assets(
    status: WorkerStatus, sessions: Sessions | None, given: Mapping[str, str]
) -> list[Asset] | None:
    """Return more than a page of all workers' assets if there are more, or None if any lack."""
    query = _read(status, given, _AssetQuery)
    needed = set(range(status.partitions))
    if query.fleet and query.asset:
        needed = {partition_of(query.fleet, query.asset, status.partitions)}
    shares = [_own_share(status, query)]
    others = {status.owners.get(n) for n in needed - set(shares[0].partitions)}
    asked = [ask(one[1], sessions, "GET", ASSETS, given) for one in others if one]
    for reply in await asyncio.gather(*asked):
        if reply is not None and reply.status == 200:
            shares.append(msgspec.json.decode(cast(bytes, reply.body), type=_Share))
    if needed - {number for share in shares for number in share.partitions}:
        return None
    found = {_ASSET_PLACE(asset): asset for share in shares for asset in share.assets}
    return [found[place] for place in sorted(found)]


def check_fleet(status: WorkerStatus, name: str) -> None:
    """Raise InputError unless there is such a fleet."""
    if name not in status.fleets:
        raise InputError(f"There is no fleet {quoted(name)}. There are {listing(status.fleets)}.")


def _read(status: WorkerStatus, given: Mapping[str, str], kind: type[_Q]) -> _Q:
    try:
        query = msgspec.convert(dict(given), kind, strict=False)
    except msgspec.ValidationError as error:
        keys = ", ".join(kind.__struct_fields__)
        raise InputError(f"The query is not right: {error}. It may have {keys}.") from error
    if query.fleet:
        check_fleet(status, query.fleet)
    if isinstance(query, _AssetQuery) and query.state not in ("", *ORDER):
        raise InputError(f"There is no state {quoted(query.state)}. There are {listing(ORDER)}.")
    return query


def _own_share(status: WorkerStatus, query: _AssetQuery) -> _Share:
    start, places = query.start(), []
    if not status.ready:
        return _Share([], [])
    for section in own_sections(status, status.fleets):
        fleet = section.fleet.name
        if query.fleet in ("", fleet):
            chosen = np.ones(len(section.assets), bool)
            if query.state:
                chosen &= section.place == ORDER.index(query.state)
            if query.asset:
                chosen &= section.assets == query.asset
            rows = np.flatnonzero(chosen).tolist()
            named = zip(section.assets[rows].tolist(), rows, strict=True)
            places += [(fleet, name, section, row) for name, row in named if (fleet, name) > start]
    first = heapq.nsmallest(query.limit + 1, places, key=itemgetter(0, 1))
    return _Share(sorted(status.owned), [_asset(section.row(row)) for *_, section, row in first])


def _asset(row: Row) -> Asset:
    return Asset(
        fleet=row.fleet,
        asset=row.asset,
        state=row.state,
        silent=row.silent,
        last_reading=None if row.time is None else to_datetime(row.time),
        scores={name: round(score, 4) for name, score in row.scores.items()},  # NaN becomes null
        rul_unit=row.unit,
        rul_at_cap=bool(row.life and row.life.at_cap),
        cases=[alert.case for alert in row.cases],
        diagnosis=[one for alert in row.cases for one in alert.diagnosis],
    )


def _page(
    request: web.Request, name: str, items: list[Any], query: _Query, place: attrgetter
) -> web.Response:
    page, following = items[: query.limit], None
    if len(items) > len(page):
        after = msgspec.json.encode(place(page[-1])).decode()
        following = link(request.path, **{**request.query, "after": after})
    return _json({name: page, "next": following})


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
