"""Messages in words. Each line is plain text, whatever names a plant has put into it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agent.console.pages import link
from agent.console.words import ACTIONS, KINDS, STATES
from agent.engine.cases.cases import finding_of
from agent.messages.alerts import Alert, Part, RemainingLife, SensorEvidence, Suggestion
from agent.notify.message import Message
from agent.wording import moment, printable
from models.core.arrays import MINUTE
from models.core.wording import amount, apart, counted, percent, rounded

_LISTED = 200  # cases in a digest
_SENSORS = 10


class Text(NamedTuple):
    """A message, with its weightiest lines first."""

    title: str
    lines: list[str]
    link: str
    cases: int = 1  # above 1, each line is one of them

    def within(self, room: int) -> list[str]:
        """Return the lines that fit into so many characters, with two between any two."""
        kept, room = [], room - (len(_more(self.cases)) + 2) * (self.cases > 1)
        for line in self.lines:
            if len(line) + 2 > room:
                break
            kept.append(line)
            room -= len(line) + 2
        if not kept and room > 20:
            kept = [f"{self.lines[0][: room - 5]}..."]
        return [*kept, _more(self.cases - len(kept))] if self.cases > max(len(kept), 1) else kept


def compose(messages: Sequence[Message]) -> Text:
    """Return one message in full, or several as a digest."""
    if len(messages) > 1:
        return _digest(messages)
    alert, console = messages[0].alert, messages[0].console
    title = f"{_heading(messages[0])}: {alert.asset} ({_place(alert)}), {KINDS[alert.kind].lower()}"
    page = console + link("/case", fleet=alert.fleet, asset=alert.asset, case=alert.case)
    return Text(printable(title), [printable(line) for line in _details(alert)], page)


def parts_list(suggestion: Suggestion) -> str:
    """Return the parts of some work, with what is known of their stock."""
    return ", ".join(map(_part, suggestion.parts))


def _digest(messages: Sequence[Message]) -> Text:
    ordered = sorted(messages, key=lambda message: (-message.rank, _life_left(message.alert)))
    counts = Counter(_state(message).lower() for message in ordered)
    states = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    lines = [
        printable(f"{_heading(message)} ({_place(message.alert)}): {message.alert.summary}")
        for message in ordered[:_LISTED]
    ]
    title = f"{counted(len(messages), 'case')}: {states}"
    return Text(title, lines, messages[0].console + link("/", show="cases"), len(messages))


def _life_left(alert: Alert) -> float:
    return alert.rul.low if alert.rul else float("inf")


def _more(count: int) -> str:
    return f"And {count:,} more."


def _state(message: Message) -> str:
    return "Closed" if message.change == "resolved" else STATES[message.alert.severity]


def _heading(message: Message) -> str:
    state = _state(message)
    return {
        "worse": f"Now {state.lower()}",
        "updated": f"{state}, updated",
        "reminder": f"{state}, not acknowledged",
    }.get(message.change, state)


def _place(alert: Alert) -> str:
    return f"{alert.fleet}, {alert.area}" if alert.area else alert.fleet


def _details(alert: Alert) -> list[str]:
    said = finding_of(alert)
    lines, is_open = [said.summary], alert.status != "resolved"
    if sensors := alert.evidence.sensors:
        label = "Sensors" if is_open else "It had shown in"
        lines.append(f"{label}: {'; '.join(map(_sensor, sensors[:_SENSORS]))}.")
    if is_open and alert.rul:
        lines.append(f"Life left: {_life(alert.rul)}.")
    if is_open and alert.diagnosis:
        faults = (f"{one.fault} ({percent(one.probability)})" for one in alert.diagnosis)
        lines.append(f"Diagnosis: {', '.join(faults)}.")
    for label, works in (("Work", alert.suggestions), ("Due anyway", alert.also_due)):
        for work in works if is_open else ():
            parts = f" Parts: {parts_list(work)}." if work.parts else ""
            lines.append(f"{label}: {work.activity}.{parts}")
    for action in alert.actions[-1:]:
        by = f" by {action.by}" if action.by else ""
        done = ACTIONS.get(action.kind, action.kind)
        lines.append(f"{done}{by}, {moment(action.time, MINUTE)} UTC.")
    # The estimates are those of the alert, which for a reminder may be days old.
    opened, time = moment(alert.opened, MINUTE), moment(said.assessed or alert.time, MINUTE)
    since = f" This is how it stood at {time} UTC." if is_open and time != opened else ""
    return [*lines, f"Case {alert.case} opened at {opened} UTC.{since}"]


def _sensor(sensor: SensorEvidence) -> str:
    text = sensor.channel if sensor.value is None else f"{sensor.channel} {rounded(sensor.value)}"
    if sensor.fault:
        return f"{text} ({sensor.fault.replace('_', ' ')})"
    if sensor.limit is not None:
        return f"{text} (limit {sensor.limit:g})"
    if sensor.value is not None and sensor.expected is not None:
        return "{} {} (expected {})".format(sensor.channel, *apart(sensor.value, sensor.expected))
    return text


def _life(life: RemainingLife) -> str:
    if life.at_cap:
        return f"more than {amount(life.value)} {life.unit}"
    by = f", service by {moment(life.service_by)} UTC" if life.service_by else ""
    return f"{amount(life.value)} {life.unit} ({amount(life.low)} to {amount(life.high)}){by}"


def _part(part: Part) -> str:
    notes = [] if part.in_stock is None else [f"{part.in_stock:g} in stock"]
    if part.order:
        by = f" by {moment(part.order_by)}" if part.order_by else ""
        notes.append(f"order {part.order:g}{by}")
    return f"{part.quantity:g} x {part.name}" + (f" ({'; '.join(notes)})" if notes else "")
