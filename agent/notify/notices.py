"""What each receiver has been told of each case, and so what it is still owed.

A message is the difference between the two. So alerts may be read twice, and a receiver that was
down hears how its cases stand now.
"""

from collections.abc import Collection, Iterator, Mapping

import msgspec

from agent.config.notify import Change, NotifyConfig
from agent.messages.alerts import SEVERITIES, Alert, to_time
from agent.notify.message import Message, console_for
from models.core.arrays import DAY, NEVER, SECOND
from models.core.envelope import Format

FORMAT = Format("notice")
# An alert from far back may be followed at once by its resolution, further on in a backlog.
_STANDING = 30 * SECOND


class Told(msgspec.Struct, omit_defaults=True):
    """How a case stood when a receiver last heard of it."""

    revision: int = 0  # 0 while it is owed the first message
    rank: int = 0  # the highest that it has heard
    time: int = 0  # by the wall clock
    # A webhook's next message, stored before the first attempt: one key always has one body.
    pinned: Message | None = None


class Notice(msgspec.Struct, omit_defaults=True):
    """What is stored of a case. An open one's last alert is in its case record already."""

    told: dict[str, Told] = {}  # by receiver
    resolved: Alert | None = None


class Notices:
    """All open cases, and the closed ones of which somebody has yet to hear."""

    def __init__(self, receivers: Collection[NotifyConfig], console: str = "") -> None:
        self._console = console
        self.alerts: dict[str, Alert] = {}  # the last of each case
        self.unreviewed: set[str] = set()
        self.unsaved: set[str] = set()
        self.too_old: set[tuple[str, str]] = set()  # receivers, and fleets whose cases they missed
        self._receivers = {receiver.name: receiver for receiver in receivers}
        self._told: dict[str, dict[str, Told]] = {}
        self._seen: dict[str, int] = {}  # when the last alert was read
        self._silent_since: dict[tuple[str, str], int] = {}

    def load(self, case: str, stored: bytes, now: int) -> None:
        """Take up a stored notice. Raises InputError if it is damaged or newer."""
        notice = FORMAT.unseal(stored, Notice)
        if notice.resolved:
            self.take(notice.resolved, now)
        self._told[case] = notice.told
        self.unreviewed.add(case)

    def stored(self, case: str) -> bytes | None:
        """Return a case's notice, or None if there is no more need of one."""
        if case not in self._told:
            return None
        alert = self.alerts.get(case)
        resolved = alert if alert and alert.status == "resolved" else None
        return FORMAT.seal(Notice(self._told[case], resolved))

    def take(self, alert: Alert, now: int) -> None:
        """Note an alert, unless it or a later one of its case is known."""
        known = self.alerts.get(alert.case)
        if known and known.revision >= alert.revision:
            return
        self.alerts[alert.case], self._seen[alert.case] = alert, now
        self.unreviewed.add(alert.case)
        if alert.status == "resolved" and alert.case in self._told:
            self.unsaved.add(alert.case)
        if alert.kind == "silence":
            asset, since = (alert.fleet, alert.asset), to_time(alert.opened)
            if alert.status != "resolved":
                self._silent_since[asset] = since
            elif self._silent_since.get(asset) == since:
                del self._silent_since[asset]

    def delivered(self, receiver: str, message: Message, time: int) -> None:
        """Note that a receiver has a message."""
        case = message.alert.case
        told = self._told.setdefault(case, {}).setdefault(receiver, Told())
        told.revision = max(told.revision, message.alert.revision)
        told.rank, told.time = max(told.rank, message.rank), max(told.time, time)
        if told.pinned and told.pinned.key == message.key:
            told.pinned = None
        self.unsaved.add(case)
        self.unreviewed.add(case)

    def review(self, case: str, now: int, reached: Mapping[str, int]) -> dict[str, Message]:
        """Return what each receiver is owed. Every alert so far must have been taken.

        `reached` is how far each fleet's readings have been scored.
        """
        alert, owed = self.alerts.get(case), {}
        if alert and alert.fleet in reached:
            for name, receiver in self._receivers.items():
                told = self._told.get(case, {}).get(name)
                if told is None and self._is_news(receiver, alert, now, reached[alert.fleet]):
                    told = self._told.setdefault(case, {})[name] = Told()
                    self.unsaved.add(case)
                if told is not None and (message := self._owed(receiver, told, alert, now)):
                    owed[name] = message
        if not owed and (alert is None or alert.status == "resolved"):
            self._forget(case)
        return owed

    def _is_news(self, receiver: NotifyConfig, alert: Alert, now: int, reached: int) -> bool:
        """Return whether a receiver that has not heard of a case should."""
        if alert.shelved_until or not chooses(receiver, alert):
            return False
        oldest = now - receiver.max_age
        recent = to_time(alert.opened) >= oldest
        if alert.status == "resolved":
            # People hear of a case that came and went unseen, but it needs no work request.
            told_of_new = "opened" in receiver.changes and not receiver.is_webhook
            return recent and told_of_new and to_time(alert.time) >= now - DAY
        if recent:
            return True
        if min(reached, self._silent_since.get((alert.fleet, alert.asset), -NEVER)) < oldest:
            self.too_old.add((receiver.name, alert.fleet))
            return False
        return to_time(alert.time) >= oldest or now - self._seen[alert.case] >= _STANDING

    def _owed(self, receiver: NotifyConfig, told: Told, alert: Alert, now: int) -> Message | None:
        if told.pinned:
            return told.pinned
        for change, key in _changes(told, alert, now - receiver.remind_after):
            # The next worker has another address, but must repeat a request with the same link.
            message = Message(change, alert, key, console_for(receiver, self._console))
            if change in receiver.changes:
                if receiver.is_webhook:
                    told.pinned = message
                    self.unsaved.add(alert.case)
                return message
            if change == "opened":  # not sent, but its reminders count from now
                self.delivered(receiver.name, message, now)
        return None

    def _forget(self, case: str) -> None:
        self.alerts.pop(case, None)
        self._seen.pop(case, None)
        if self._told.pop(case, None) is not None:
            self.unsaved.add(case)


def chooses(receiver: NotifyConfig, alert: Alert) -> bool:
    """Return whether a case is of a receiver's fleets, areas, kinds and severity."""
    area = (alert.area or "").casefold()
    return (
        SEVERITIES.index(alert.severity) >= SEVERITIES.index(receiver.severity)
        and (not receiver.fleets or alert.fleet in receiver.fleets)
        and (not receiver.kinds or alert.kind in receiver.kinds)
        and (not receiver.areas or area in map(str.casefold, receiver.areas))
    )


def _changes(told: Told, alert: Alert, overdue: int) -> Iterator[tuple[Change, str]]:
    """Yield what there is to say, the weightiest first, each with its idempotency key."""
    if alert.status == "resolved":
        if alert.revision > told.revision:
            yield "resolved", f"{alert.case}-resolved"
    elif alert.shelved_until:
        return
    elif not told.revision:
        yield "opened", alert.case
    else:
        if SEVERITIES.index(alert.severity) > told.rank:
            yield "worse", f"{alert.case}-{alert.severity}"
        if alert.revision > told.revision:
            yield "updated", alert.id
        if alert.severity == "critical" and not alert.acknowledged and told.time <= overdue:
            yield "reminder", f"{alert.case}-reminder-{told.time}"
