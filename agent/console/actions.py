"""The buttons: each writes one event to the events topic."""

import uuid
from typing import Annotated, Literal

import msgspec
from aiohttp import web

from agent.console.rows import find_row
from agent.messages.alerts import to_time
from agent.messages.events import LONGEST_NOTE
from agent.messages.readings import Event
from agent.monitoring.worker_status import WorkerStatus
from models.core.arrays import HOUR
from models.core.errors import InputError

SHELVES = {8: "8 hours", 24: "1 day", 72: "3 days", 168: "1 week", 720: "30 days"}  # by hours
_NEED_A_CASE = ("ack", "shelve", "unshelve", "close", "work_order")

_Text = Annotated[str, msgspec.Meta(max_length=200)]


class _Form(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal[
        "ack", "shelve", "unshelve", "note", "close", "normal", "undo_normal", "repair",
        "work_order", "failure",
    ]  # fmt: skip
    by: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=200)]
    id: _Text = ""  # the same again after a lost answer, so that the event counts once
    case: _Text = ""
    hours: Annotated[float, msgspec.Meta(gt=0, le=366 * 24)] = 24
    activity: _Text = ""
    fault: _Text = ""
    note: Annotated[str, msgspec.Meta(max_length=LONGEST_NOTE)] = ""

    def __post_init__(self) -> None:
        if self.kind == "note" and not self.note.strip():
            raise ValueError("the note is empty")
        if self.kind == "work_order" and not (self.case or self.activity.strip()):
            raise ValueError("it names neither the work nor a case")


async def act(status: WorkerStatus, request: web.Request) -> web.Response:
    """Send the JSON body's event for the query's asset, and answer once Kafka has it."""
    try:
        form = msgspec.json.decode(await request.read(), type=_Form, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise web.HTTPBadRequest(text=f"Not recorded: {error}.") from error
    fleet = status.fleets.get(request.query.get("fleet", ""))
    row = find_row(status, fleet, request.query.get("asset", "")) if fleet else None
    if row is None:
        raise web.HTTPNotFound(text="Not recorded: this worker doesn't know the asset.")
    meant = [case for case in row.cases if form.case in ("", case.case)]
    if form.kind in _NEED_A_CASE and not meant:
        raise web.HTTPConflict(text="Not recorded: the case is no longer open.")
    # The fleet's own time, since neither a replay nor the demo runs on today's date.
    times = [to_time(case.time) for case in row.cases] + ([] if row.now is None else [row.now])
    now = max(times, default=status.now())
    event = Event(
        id=f"console-{form.id or uuid.uuid4().hex}",
        fleet=row.fleet,
        asset=row.asset,
        time=now,
        kind=form.kind,
        by=form.by.strip(),
        case=form.case or None,
        until=now + round(form.hours * HOUR) if form.kind == "shelve" else None,
        activity=(form.activity.strip() or None) if form.kind in ("repair", "work_order") else None,
        fault=(form.fault.strip() or None) if form.kind in ("repair", "failure") else None,
        note=form.note.strip() or None,
    )
    try:
        await status.send_event(event)
    except InputError as error:
        raise web.HTTPServiceUnavailable(text=f"Not recorded. {error}") from error
    return web.json_response({"id": event.id}, status=202)
