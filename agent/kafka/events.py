"""Writing an event to the events topic."""

import asyncio
import getpass
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast, get_args
from zoneinfo import ZoneInfo

from aiokafka import AIOKafkaProducer, errors

from agent.config.keys import FleetConfig, KafkaConfig
from agent.kafka.connection import CONNECT_SECONDS, REQUEST_SECONDS, client_options, knock
from agent.kafka.failures import refusal
from agent.messages.alerts import to_time
from agent.messages.events import encode_event
from agent.messages.readings import Event, EventKind
from agent.messages.times import parse_span, read_times
from models.core.errors import InputError


@dataclass(frozen=True)
class Report:
    """An event as a person types it."""

    kind: str
    asset: str
    by: str | None
    case: str | None
    until: str | None
    activity: str | None
    parts: list[str]
    time: str | None
    id: str | None
    fault: str | None = None
    note: str | None = None

    def event(self, fleet: FleetConfig) -> Event:
        """Return the event, or raise InputError."""
        if self.kind not in get_args(EventKind):
            kinds = ", ".join(get_args(EventKind))
            raise InputError(f"There is no event {self.kind!r}. The kinds are {kinds}.")
        if (self.kind == "shelve") != (self.until is not None):
            raise InputError("shelve needs --until, as in --until 8h, and no other event takes it.")
        if self.kind == "work_order" and not (self.activity or self.case):
            raise InputError("work_order needs --activity, the work that was done.")
        time = _moment("--time", self.time, fleet) if self.time else to_time(datetime.now(UTC))
        until = None
        if self.until is not None:
            try:
                until = time + parse_span(self.until)
            except ValueError:
                until = _moment("--until", self.until, fleet)
            if until <= time:
                raise InputError(f"--until {self.until} is not after the event. Give a later one.")
        return Event(
            id=self.id or uuid.uuid4().hex,
            fleet=fleet.name,
            asset=self.asset,
            time=time,
            kind=cast(EventKind, self.kind),
            by=_login() if self.by is None else self.by,
            case=self.case,
            until=until,
            activity=self.activity,
            parts=tuple(self.parts),
            fault=self.fault,
            note=self.note,
        )


def _moment(option: str, text: str, fleet: FleetConfig) -> int:
    time = int(read_times([text], ZoneInfo(fleet.timezone))[0])
    if time < 0:
        raise InputError(f"{option} {text!r} is not a time. Write one like 2027-01-02T06:00:00Z.")
    return time


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


async def send_event(kafka: KafkaConfig, event: Event, stamp: int | None = None) -> None:
    """Return once Kafka has stored the event, with that `stamp`, or raise InputError."""
    value = encode_event(event)
    options = client_options(kafka) | {"bootstrap_servers": [await knock(kafka)]}
    # Not idempotent, which would need one more right: a repeated event counts once anyway.
    producer = AIOKafkaProducer(**options, acks="all")
    try:
        async with asyncio.timeout(REQUEST_SECONDS + CONNECT_SECONDS):
            await producer.start()
            await producer.send_and_wait(kafka.events, value, event.asset.encode(), None, stamp)
    except errors.UnknownTopicOrPartitionError as error:
        raise InputError(
            f"There is no topic {kafka.events}. Start the worker first, which creates it."
        ) from error
    except (errors.KafkaError, TimeoutError) as error:
        raise refusal(error) or InputError(
            f"Kafka did not confirm the event ({type(error).__name__}). Check that "
            f'security = "{kafka.security}" suits the port. Send it again with the id {event.id}, '
            "and it counts once."
        ) from error
    finally:
        with suppress(errors.KafkaError, TimeoutError):
            await asyncio.wait_for(producer.stop(), CONNECT_SECONDS)
