"""One list of all workers' assets, which is the same whichever of them is asked."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated

import msgspec
import numpy as np

from agent.console.placing import UNRANKED, Placing, Placings
from agent.console.relay import ask_peers
from agent.console.rows import ORDER, Row, Section, absent_sections, own_sections
from agent.console.site import Site
from agent.messages.readings import Event
from agent.monitoring.worker_status import WorkerStatus
from models.core.arrays import Bools, Ints

ROWS_A_PAGE = 50
SHARE = "/peers/assets"
_LATEST = 3  # events

_Place = tuple[float, str, str]  # urgency, asset, fleet


class Choice(msgspec.Struct, frozen=True):
    """Filters, which all apply."""

    fleet: str = ""
    area: str = ""
    criticality: str = ""
    show: str = ""  # a state, or "cases"
    q: str = ""  # part of a name

    def __post_init__(self) -> None:
        if self.show not in ("", "cases", *ORDER):
            raise ValueError("no such state")

    def admits(self, placing: Placing) -> bool:
        return self.area in ("", placing.area) and self.criticality in ("", placing.criticality)


class Wanted(msgspec.Struct, frozen=True):
    """What one worker asks of another."""

    choice: Choice
    most: Annotated[int, msgspec.Meta(ge=0)]  # places
    named: list[tuple[str, str]] | None = None  # fleet and asset of rows, if not the first page's


class Share(msgspec.Struct):
    """Some workers' part of the list."""

    partitions: list[int] = []
    places: list[_Place] = []  # the first ones
    rows: list[Row] = []
    counts: dict[str, int] = {}  # by state, and "cases"; of all that the other filters leave
    latest: list[Event] = []
    now: dict[str, int] = {}  # by fleet
    heard: set[str] = set()  # fleets with an asset that reports
    silent: set[str] = set()  # fleets with one that is silent
    full: set[str] = set()  # fleets that are at `max_assets`
    stale: set[str] = set()  # workers that are not scoring

    def add(self, other: "Share") -> None:
        """Take in another's part."""
        self.counts = dict(Counter(self.counts) + Counter(other.counts))
        for fleet, now in other.now.items():
            self.now[fleet] = max(now, self.now.get(fleet, now))
        for name in ("partitions", "places", "rows", "latest"):
            getattr(self, name).extend(getattr(other, name))
        for name in ("heard", "silent", "full", "stale"):
            getattr(self, name).update(getattr(other, name))


@dataclass(frozen=True)
class Listing:
    """A page of the list."""

    whole: Share
    rows: list[Row]
    latest: list[Event]
    page: int
    pages: int
    absent: list[str]  # the workers that are out of reach


async def list_page(site: Site, choice: Choice, page: int) -> Listing:
    """Return a page, or the last one if there are fewer."""
    whole, absent = await gather(site, Wanted(choice, page * ROWS_A_PAGE))
    total = sum(whole.counts.get(key, 0) for key in ([choice.show] if choice.show else ORDER))
    pages = max(math.ceil(total / ROWS_A_PAGE), 1)
    page = min(page, pages)
    places = sorted(whole.places)[(page - 1) * ROWS_A_PAGE :][:ROWS_A_PAGE]
    names = list(dict.fromkeys((fleet, asset) for _, asset, fleet in places))
    found = whole.rows
    if page > 1:
        found = (await gather(site, Wanted(Choice(choice.fleet), 0, names)))[0].rows
    known = {(row.fleet, row.asset): row for row in found}
    rows = [
        msgspec.structs.replace(known[name], now=whole.now.get(name[0]))
        for name in names
        if name in known
    ]
    return Listing(whole, rows, _latest(whole.latest), page, pages, absent)


async def gather(site: Site, wanted: Wanted) -> tuple[Share, list[str]]:
    """Return all workers' parts as one, and the workers of which only open cases are known."""
    status = site.status
    whole = own_share(site, wanted)
    for share in await ask_peers(status, site.sessions, SHARE, wanted, Share):
        whole.add(share)
    lacking = set(range(status.partitions)) - set(whole.partitions)
    if lacking:
        whole.add(_share(site, absent_sections(status, _fleets(status, wanted), lacking), wanted))
    return whole, sorted({status.owners[n][0] for n in lacking if n in status.owners})


def own_share(site: Site, wanted: Wanted) -> Share:
    """Return this worker's part."""
    status, fleets = site.status, _fleets(site.status, wanted)
    share = _share(site, own_sections(status, fleets), wanted)
    share.partitions = sorted(status.owned)
    share.full = {name for name in fleets if status.rejected[name, "too_many_assets"]}
    share.stale = set() if status.ready and status.connected else {status.name}
    return share


def _fleets(status: WorkerStatus, wanted: Wanted) -> list[str]:
    return [name for name in status.fleets if wanted.choice.fleet in ("", name)]


def _share(site: Site, sections: list[Section], wanted: Wanted) -> Share:
    share = Share()
    for section in sections:
        share.add(_part(section, site.placings[section.fleet.name], wanted))
    return share


def _part(section: Section, placings: Placings, wanted: Wanted) -> Share:
    choice, fleet, assets = wanted.choice, section.fleet.name, section.assets
    if wanted.named is not None:
        named = {asset for own, asset in wanted.named if own == fleet}
        return Share(rows=[section.row(at) for at, name in enumerate(assets) if name in named])
    chosen = _chosen(section, placings, choice)
    by_state = np.bincount(section.place[chosen], minlength=len(ORDER)).tolist()
    counts = dict(zip(ORDER, by_state, strict=True))
    counts["cases"] = int((section.has_case & chosen).sum())
    names = None if chosen.all() else set(assets[chosen])
    events = [event for one in section.engines for event in one.latest_events(_LATEST, names)]
    if choice.show:
        shown = choice.show == "cases"
        chosen &= section.has_case if shown else section.place == ORDER.index(choice.show)
    first = _first(section, placings, np.flatnonzero(chosen), wanted.most)
    return Share(
        places=[(key, asset, fleet) for key, asset, _ in first],
        rows=[section.row(at) for *_, at in first[:ROWS_A_PAGE]],
        counts=counts,
        latest=_latest(events),
        now={} if section.now is None else {fleet: section.now},
        heard={fleet} if section.heard else set(),
        silent={fleet} if section.any_silent else set(),
    )


def _chosen(section: Section, placings: Placings, choice: Choice) -> Bools:
    chosen = np.ones(len(section.assets), bool)
    if choice.area or choice.criticality:
        chosen = np.array([choice.admits(placings[name]) for name in section.assets], bool)
    if text := choice.q.casefold():
        chosen &= np.array([text in name.casefold() for name in section.assets], bool)
    return chosen


def _first(
    section: Section, placings: Placings, rows: Ints, most: int
) -> list[tuple[float, str, int]]:
    """Return the urgency, name and row of the most urgent. Names break ties on every worker."""
    if not most:
        return []
    # A machine that stops for the night keeps its place among the normal ones.
    place, rank = np.minimum(section.place[rows], ORDER.index("normal")), np.zeros(len(rows))
    if placings.criticalities:
        troubled = place < ORDER.index("shelved")
        rank[troubled] = [placings[name].rank for name in section.assets[rows[troubled]]]
    keys = 2 * (place * 2.0 * UNRANKED + rank) + section.distance[rows]
    if len(rows) > most:
        close = keys <= np.partition(keys, most - 1)[most - 1]
        rows, keys = rows[close], keys[close]
    places = zip(keys.tolist(), section.assets[rows].tolist(), rows.tolist(), strict=True)
    return heapq.nsmallest(most, places) if most <= ROWS_A_PAGE else sorted(places)[:most]


def _latest(events: list[Event]) -> list[Event]:
    return heapq.nlargest(_LATEST, events, key=attrgetter("time", "asset"))
