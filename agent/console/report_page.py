"""The page at `/report`, for a shift's hand-over or a month, and its CSV file."""

import asyncio
import csv
import io
import time
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from aiohttp import web
from msgspec.structs import asdict

from agent.console.fleet_page import read_choice
from agent.console.listing import Choice, Share, Wanted, gather
from agent.console.outcomes import YARDSTICKS, Outcomes, Yardsticks, outcomes_of, own_yardsticks
from agent.console.pages import link
from agent.console.past import Answer, soon
from agent.console.relay import ask_peers
from agent.console.report import SECTIONS, Line, Report
from agent.console.site import Site
from agent.console.times import Clock, Period, last, read_period
from agent.judging.runs import JUDGED
from agent.messages.readings import Event
from agent.wording import spreadsheet_text
from models.core.arrays import SECOND

if TYPE_CHECKING:
    from agent.history.archive import Archive
    from agent.history.cases import PastCase

_SPANS = {"8h": "8 hours", "12h": "12 hours", "24h": "Day", "7d": "Week"}
_USUAL_SPAN = "12h"
_LINES_SHOWN = 200  # of each section
_FILE_SECONDS = 120
_TIMES = ("time", "due", "closed")

_Stored = tuple[list["PastCase"], list[Event]]


@dataclass(frozen=True)
class _Made:
    choice: Choice
    clock: Clock
    now: int
    whole: Share
    report: Report
    stored: list[Answer[_Stored]]  # for each fleet, as is the next
    judged: list[Answer[Outcomes]]

    @property
    def answers(self) -> list[Answer[Any]]:
        return [*self.stored, *self.judged]


async def report_page(site: Site, request: web.Request) -> web.Response:
    """Return the report that the query chooses."""
    made = await _make(site, request, soon(), anew=False)
    period, answers = made.report.period, made.answers
    return site.page(
        "report.html",
        clock=made.clock,
        choice=made.choice,
        now=made.now,
        whole=made.whole,
        report=made.report,
        period=period,
        spans=_SPANS,
        most=_LINES_SHOWN,
        known=all(one.value is not None for one in made.stored),
        judged=all(one.value is not None for one in made.judged),
        logged=any(one.value and one.value.logged for one in made.judged),
        pending=any(one.pending for one in answers),
        age=max(one.age for one in answers) * SECOND,
        trouble=next((one.trouble for one in answers if one.trouble), None),
        address=asdict(made.choice),
        here=partial(link, "/report", **asdict(made.choice), **dict(period.query)),
        choices=site.choices(made.choice.fleet),
        placings=site.placings,
    )


async def report_file(site: Site, request: web.Request) -> web.Response:
    """Return every line of a report as CSV, or nothing if some would lack."""
    made = await _make(site, request, time.monotonic() + _FILE_SECONDS, anew=True)
    for answer in made.answers:
        if answer.value is None:
            why = answer.trouble or "The history is still being read. Try again in a minute."
            return site.page("wrong.html", 503, title="No file was made", problem=why)
    period = made.report.period
    days = (made.clock.moment(end)[:10] for end in (period.start, period.stop - 1))
    saved = {"Content-Disposition": 'attachment; filename="wearwatch-{}-to-{}.csv"'.format(*days)}
    text = await asyncio.to_thread(_csv, site, made)
    # Without the mark, Excel takes it for the machine's own code page.
    return web.Response(text=f"\ufeff{text}", content_type="text/csv", headers=saved)


async def _make(site: Site, request: web.Request, until: float, anew: bool) -> _Made:
    status, given = site.status, read_choice(site, request.query)
    choice = Choice(given.fleet, given.area, given.criticality)
    whole, _ = await gather(site, Wanted(Choice(choice.fleet), 0))
    clock, now = site.clock(choice.fleet), max(whole.now.values(), default=status.now())
    period = read_period(request.query, clock, now) or last(_USUAL_SPAN, now)
    fleets = [name for name in status.fleets if choice.fleet in ("", name)]
    answers = await asyncio.gather(*(_ask(site, name, period, until, anew) for name in fleets))
    alerts = [
        alert
        for (fleet, _), cases in status.open_cases.items()
        if fleet in fleets
        for alert in cases.values()
    ]

    def chosen(line: Line) -> bool:
        return choice.admits(site.placings[line.fleet][line.asset])

    def write() -> Report:
        report = Report(period)
        report.add_open(alerts, whole.now)
        for name, (stored, judged) in zip(fleets, answers, strict=True):
            if stored.value:
                report.add_stored(name, *stored.value, judged.value)
        for section, lines in report.lines.items():
            if choice.area or choice.criticality:
                lines[:] = filter(chosen, lines)
            if section not in ("overdue", "open"):
                lines.sort(key=attrgetter("time", "asset"), reverse=True)
        return report

    report = await asyncio.to_thread(write)
    stored, judged = [one for one, _ in answers], [one for _, one in answers]
    return _Made(choice, clock, now, whole, report, stored, judged)


async def _ask(
    site: Site, name: str, period: Period, until: float, anew: bool
) -> tuple[Answer[_Stored], Answer[Outcomes]]:
    status, ends = site.status, (period.start, period.stop)

    def read(archive: "Archive") -> _Stored:
        return archive.cases(name, None, *ends), archive.events(name, None, *ends)

    ask = partial(site.past.ask, until=until, wide=True, anew=anew)
    stored: Answer[Any] = await ask(("period", name, period.query), read)
    if stored.value is None:
        return stored, Answer(None, stored.trouble)
    cases, events = stored.value
    assets = {one.asset for one in cases if one.kind in JUDGED and one.warned is not None}
    assets |= {one.asset for one in events if one.kind == "failure"}
    yardsticks = own_yardsticks(status, name)
    for more in await ask_peers(status, site.sessions, YARDSTICKS, name, Yardsticks):
        yardsticks += more
    work = partial(outcomes_of, fleet=status.fleets[name], assets=assets, yardsticks=yardsticks)
    return stored, await ask(("outcomes", name, period.query), work)


def _csv(site: Site, made: _Made) -> str:
    def cell(name: str, value: Any) -> Any:
        if value is None:
            return ""
        if name in _TIMES:
            return made.clock.local(value).isoformat(" ", "seconds")
        return spreadsheet_text(value) if isinstance(value, str) else round(value, 3)

    out, (first, _, _, *rest) = io.StringIO(), Line.__struct_fields__
    names = ["section", first, "fleet", "asset", "area", "criticality", *rest]
    writer = csv.writer(out)
    writer.writerow(names)
    for section in SECTIONS:
        for line in made.report.lines[section]:
            area, criticality, _ = site.placings[line.fleet][line.asset]
            cells = asdict(line) | {"section": section, "area": area, "criticality": criticality}
            writer.writerow([cell(name, cells[name]) for name in names])
    return out.getvalue()
