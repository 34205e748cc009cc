"""Times as the plant's clocks show them, and the periods that an address can ask for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from agent.console.pages import WrongAddress
from agent.messages.alerts import to_datetime
from agent.messages.times import LAST_TIME, parse_span, read_times
from agent.wording import moment, quoted
from models.core.arrays import DAY, MINUTE, SECOND, Ints

_IN_ALERTS = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d) UTC")
_ALL = "all"


@dataclass(frozen=True)
class Clock:
    """Writes times in one zone."""

    zone: ZoneInfo

    def local(self, time: int | datetime) -> datetime:
        return (time if isinstance(time, datetime) else to_datetime(time)).astimezone(self.zone)

    def moment(self, time: int | datetime, step: int = MINUTE) -> str:
        """Return a time. For a `step` of a day or more it is a date, which no zone moves."""
        # A fleet's time is the last instant before the hour that its readings are stamped with.
        local = self.local(time) + timedelta(milliseconds=1)
        return moment(time, step) if step >= DAY else f"{local:%Y-%m-%d %H:%M}"

    def deadline(self, time: int | datetime, now: int | None, step: int) -> str:
        """Return by when work is due."""
        late = now is not None and self.local(time) < self.local(now - step)
        return f"{'overdue since' if late else 'by'} {self.moment(time, step)}"

    def retold(self, text: str) -> str:
        """Return an alert's words with their times in this zone."""

        def convert(found: re.Match[str]) -> str:
            time = int(read_times([found[1]])[0])
            return found[0] if time < 0 else self.moment(time)

        return _IN_ALERTS.sub(convert, text)

    def shifted(self, time: Ints) -> Ints:
        """Return times for a plot, which knows no zones."""
        offsets = (self.local(one).utcoffset() or timedelta() for one in time.tolist())
        return time + np.array([one.total_seconds() * SECOND for one in offsets], np.int64)

    def month(self, time: int, later: int = 0) -> str:
        """Return the month of a time, or one so many later, as an address has it."""
        local = self.local(time)
        year, month = divmod(local.year * 12 + local.month - 1 + later, 12)
        return f"{year}-{month + 1:02}"


@dataclass(frozen=True)
class Period:
    """From `start` to before `stop`."""

    start: int
    stop: int
    query: tuple[tuple[str, str], ...]  # as an address has it

    def holds(self, time: int) -> bool:
        return self.start <= time < self.stop

    def neighbour(self, clock: Clock, later: int) -> dict[str, str]:
        """Return the query of the period before (-1) or after (1)."""
        if "month" in dict(self.query):
            return {"month": clock.month(self.start, later)}
        shift = later * round((self.stop - self.start) / MINUTE) * MINUTE
        ends = (min(max(end + shift, 0), LAST_TIME) for end in (self.start, self.stop))
        return dict(zip(("from", "to"), map(clock.moment, ends), strict=True))


def read_period(query: Mapping[str, str], clock: Clock, now: int) -> Period | None:
    """Return the period that an address gives by `from` and `to`, `month` or `last`, if any."""
    keys = "from", "to", "month", "last"
    given = {key: text for key in keys if (text := query.get(key, "").strip())}
    if ends := {key: given[key] for key in ("from", "to") if key in given}:
        start = _time(ends["from"], clock, 0) if "from" in ends else 0
        stop = _time(ends["to"], clock, 1) if "to" in ends else max(now, start) + 2
        if stop <= start:
            raise WrongAddress("The period ends before it begins.")
        return Period(start, stop, tuple(ends.items()))
    if month := given.get("month"):
        if not re.fullmatch(r"\d{4}-\d\d", month):
            raise WrongAddress(f"{quoted(month)} is not a month. Write one like 2027-01.")
        start = _time(f"{month}-01", clock, 0)
        return Period(start, _time(f"{clock.month(start, 1)}-01", clock, 0), (("month", month),))
    return last(given["last"].lower(), now) if "last" in given else None


def last(span: str, now: int) -> Period:
    """Return the period that ends now, given its length as an address has it."""
    try:
        start = 0 if span == _ALL else max(now - parse_span(span), 0)
    except ValueError as error:
        raise WrongAddress(f"{quoted(span)} is not a span. Write one like 8h or 30d.") from error
    return Period(start, now + 2, (("last", span),))


def _time(text: str, clock: Clock, days_on: int) -> int:
    """Return a time. A date alone is its start, so many days on."""
    try:
        written = str(date.fromisoformat(text) + timedelta(days_on))
    except (ValueError, OverflowError):
        written = text
    time = int(read_times([written], clock.zone)[0])
    if time < 0:
        raise WrongAddress(f"{quoted(text)} is not a time. Write one like 2027-01-02 06:00.")
    return time
