"""The rejections of readings and events that reached the scorer."""

from collections.abc import Callable
from math import isfinite

import msgspec
import numpy as np

from agent.messages.alerts import to_datetime
from agent.messages.events import encode_event
from agent.messages.frames import Frame, Sourced, SourcedEvent
from agent.messages.rejections import QUOTED_BYTES, Reason, Rejection, quote
from agent.messages.sparse import Sparse
from agent.messages.tags import MOST_CHANNELS, MOST_NAMES
from models.core.arrays import Floats

Channels = Callable[[str], list[str]]  # of an asset's columns

_DETAILS: dict[Reason, str] = {
    "late": "Older than the asset's last scored reading. Set the fleet's lateness to wait longer.",
    "too_many_assets": "The fleet has all the assets that max_assets allows, counting silent and "
    "retired ones. If many are not machines, correct the field that names the asset, or list the "
    "machines in assets. Then raise max_assets, and restart the workers.",
    "seen_once": "Very many names have come just once or a few times, and so has this one. Check "
    "the field that names the asset.",
    "too_many_channels": f"These values have no room: an asset may have {MOST_CHANNELS:,} "
    f"channels, and a fleet {MOST_NAMES:,} names for them. Check what names the asset, or leave "
    "tags out with ignore.",
    "unknown_fleet": "The worker that scores this asset has no such fleet. Give every worker the "
    "same configuration.",
}


def strangers(frame: Frame, readings: Sourced | None) -> list[Rejection]:
    """Reject all that a frame of an unknown fleet holds."""
    rejections = [of_event("unknown_fleet", event) for event in frame.events]
    if frame.columns and readings:
        names = frame.columns.channels
        rejections += of_readings(
            "unknown_fleet", frame.fleet, frame.topic, readings, lambda _: names
        )
    return rejections


def of_readings(
    reason: Reason, fleet: str, topic: str, readings: Sourced, channels: Channels
) -> list[Rejection]:
    """Reject readings. Their messages are gone by now, so each is quoted in the native shape."""
    rejections, cells = [], readings.sparse()
    cells = Sparse(cells.bounds, cells.column, _as_written(cells.value))
    columns = readings.asset, readings.time, readings.usage, readings.partition, readings.offset
    for at, (asset, time, usage, partition, offset) in enumerate(
        zip(*(column.tolist() for column in columns), strict=True)
    ):
        names = channels(asset)
        sent = {names[column]: value for column, value in cells.at(at).items() if isfinite(value)}
        message = msgspec.json.encode(
            {"asset": asset, "time": to_datetime(time), "usage": usage, "values": sent}
        )
        rejections.append(_rejection(reason, fleet, topic, partition, offset, message))
    return rejections


def _as_written(values: Floats) -> Floats:
    """Return float32 values as float64 with seven digits, so that 5.1 reads as 5.1."""
    wide = values.astype(np.float64)
    scale = 10 ** (6 - np.floor(np.log10(np.abs(wide).clip(1e-15, 1e6))))
    return np.rint(wide * scale) / scale


def of_event(reason: Reason, sourced: SourcedEvent) -> Rejection:
    """Reject an event."""
    event, place = sourced.event, (sourced.topic, sourced.partition, sourced.offset)
    return _rejection(reason, event.fleet, *place, encode_event(event))


def _rejection(
    reason: Reason, fleet: str, topic: str, partition: int, offset: int, message: bytes
) -> Rejection:
    return Rejection(
        reason=reason, detail=_DETAILS[reason], stage="scorer", fleet=fleet, topic=topic,
        partition=partition, offset=offset, message=quote(message),
        truncated=len(message) > QUOTED_BYTES,
    )  # fmt: skip
