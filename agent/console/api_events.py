"""The API's way for another system to report what was done."""

from typing import Any

import msgspec
from aiohttp import web

from agent.console.api_lists import check_fleet, find_assets
from agent.console.sessions import Sessions
from agent.messages.alerts import to_datetime
from agent.messages.events import decode_event
from agent.messages.readings import ANSWERS, Event
from agent.monitoring.worker_status import WorkerStatus
from agent.wording import listing, quoted
from models.core.arrays import DAY
from models.core.errors import InputError


async def take_event(
    status: WorkerStatus, sessions: Sessions | None, request: web.Request
) -> web.Response:
    """Send the event in the body, and answer once Kafka has it."""
    try:
        given = msgspec.json.decode(await request.read(), type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body must be one JSON object: {error}.") from error
    now = status.now()
    defaults = {
        "id": request.headers.get("Idempotency-Key", "").encode(errors="replace").decode() or None,
        "fleet": next(iter(status.fleets)) if len(status.fleets) == 1 else None,
        "time": to_datetime(now),
    }
    fields = defaults | {key: value for key, value in given.items() if value is not None}
    event = decode_event(msgspec.json.encode(fields))
    check_fleet(status, event.fleet)

    remarks = _on_case(status, event)
    if unknown := sorted(given.keys() - Event.__struct_fields__):
        remarks.append(f"An event has no field {listing(unknown)}, so that was left out.")
    if event.time > now + DAY:
        remarks.append("Its time is more than a day ahead.")
    if request.query.get("new_asset") != "true":
        remarks += await _on_asset(status, sessions, event)
    try:
        await status.send_event(event)
    except InputError as error:
        raise web.HTTPServiceUnavailable(text=f"Not recorded. {error}") from error
    return web.json_response({"id": event.id, "remarks": remarks}, status=202)


async def _on_asset(status: WorkerStatus, sessions: Sessions | None, event: Event) -> list[str]:
    """Refuse a mistyped name, which a repair would make into an asset."""
    if status.open_cases.get((event.fleet, event.asset)):
        return []
    found = await find_assets(status, sessions, {"fleet": event.fleet, "asset": event.asset})
    if found is None:  # not every system tries again, and its report must not be lost
        return ["The asset's name was not checked, since its worker is out of reach."]
    if not found:
        raise web.HTTPNotFound(
            text=f"Not recorded: fleet {quoted(event.fleet)} has no asset {quoted(event.asset)}, "
            "or it is retired. If it is new, and has not reported yet, add ?new_asset=true."
        )
    return []


def _on_case(status: WorkerStatus, event: Event) -> list[str]:
    cases = status.open_cases.get((event.fleet, event.asset), {}).values()
    meant = any(event.case in (None, alert.case, alert.kind) for alert in cases)
    if event.kind in ANSWERS and not meant:
        return ["No such case is open now, so this may have no effect."]
    return []
