"""The words of cases other than wear, and of their ends."""

from typing import Literal

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases.cases import Finding
from agent.messages.alerts import SEVERITIES, Evidence, SensorEvidence, Suggestion
from agent.wording import joined, moment
from models.bundle.screen import DENIED, MISSING, NEVER_SENT, OUT_OF_RANGE, STUCK
from models.core.arrays import MINUTE, Floats, Ints
from models.core.runs import RUNNING

_SENSORS_NAMED = 3
_FAULTS: dict[int, tuple[Literal["stuck", "out_of_range", "missing"], str]] = {
    STUCK: ("stuck", "{} is stuck at {}"),
    OUT_OF_RANGE: ("out_of_range", "{} reads {}, outside its physical range"),
    MISSING: ("missing", "{} sends no value"),
    NEVER_SENT: ("missing", "{} has never sent a value"),
}
_RESOLUTIONS = {
    "false_alarm": "was closed as a false alarm",
    "normal": "is closed: its behaviour was accepted as normal",
    "repair": "is closed: the asset was repaired",
    "failure": "is closed: the asset failed",
    "retire": "is closed: the asset is retired",
    "work_order": "is closed: work was done",
}
_RECOVERIES = {
    "wear": "has been back to normal for a while",
    "limit": "is back within its limits",
    "sensor": "can be watched in full again",
    "silence": "reports again",
    "clock": "has a steady clock again",
}


def plain(value: float, digits: int = 7) -> float | None:
    """Return a float32 as people would write it, or None for what is no number."""
    return float(f"{value:.{digits}g}") if -np.inf < value < np.inf else None


def unit_of(fleet: Fleet, asset: str, channel: str) -> str:
    """Return what follows a channel's value in a sentence."""
    return f" {unit}" if (unit := fleet.register.unit(asset, channel)) else ""


def sensor_finding(
    fleet: Fleet, asset: str, values: Floats, counter: float, faults: Ints, unwatched: int
) -> Finding:
    """Return a sensor case's content, from one reading's columns and what the screen found."""
    channels = fleet.bundle.profile.channels
    found = [(name, values[j], int(faults[j])) for j, name in enumerate(channels) if faults[j]]
    absent = {limit.channel for place, limit in enumerate(fleet.limits) if unwatched >> place & 1}
    found += [(name, np.nan, MISSING) for name in sorted(absent)]
    sensors = [SensorEvidence(name, plain(v), fault=_FAULTS[fault][0]) for name, v, fault in found]
    said = [_FAULTS[fault][1].format(name, plain(v)) for name, v, fault in found[:_SENSORS_NAMED]]
    if len(found) > _SENSORS_NAMED:
        said.append(f"{len(found) - _SENSORS_NAMED} more channels are faulty")
    flag, meter, rest = faults[len(channels) :]
    if flag:
        sensors.append(SensorEvidence(RUNNING, 0, fault="stuck"))
        said.append(f"{RUNNING} says off while the other channels show it running")
    if meter:
        sensors.append(SensorEvidence("usage", plain(counter), fault="stuck"))
        said.append("its usage counter stands still while it runs")
    sentences = [f"{asset} has a sensor fault: {joined(said)}."] if said else []
    if any(fault != NEVER_SENT for *_, fault in found) or flag or meter:
        sentences.append("Check the sensor and its wiring.")
    if found:
        sentences.append("Until then, trouble that shows only there goes unseen.")
    if any(fault == NEVER_SENT for *_, fault in found):
        sentences.insert(1, "Check the names of its tags.")
    if rest == DENIED:
        sentences.append(
            f"{asset} seems to have stopped, so it is not judged, but training saw no stop like "
            "this. If it should be running, check the machine and its sensors now. If this is an "
            "ordinary stop, answer that it is normal."
        )
    elif rest:
        sentences.append(
            f"{asset} has read as switched off ever since it first reported, so it is not judged. "
            "If it runs, its bundle doesn't fit it. If it is off, answer that this is normal."
        )
    return Finding("warning", " ".join(sentences), Evidence(sensors=sensors))


def unmodelled_finding(fleet: Fleet, asset: str) -> Finding:
    """Return the content of a sensor case for an asset that should have a bundle."""
    why = (
        "It has run too little to be learned; that is tried again as it runs."
        if fleet.learns
        else "It was not in the history that the fleet's bundles were trained on. Train again."
    )
    summary = f"{asset} has no bundle, so only its limits and its silence are watched. {why}"
    return Finding("warning", summary, Evidence())


def limit_finding(fleet: Fleet, asset: str, values: Floats, signals: int) -> Finding:
    """Return a limit case's content: the gravest limit that each channel is past."""
    past = [limit for place, limit in enumerate(fleet.limits) if signals >> place & 1]
    past.sort(key=lambda limit: (-SEVERITIES.index(limit.severity), -limit.sign * limit.value))
    sensors, said = [], []
    for limit in {(one.channel, one.sign): one for one in past[::-1]}.values():
        value = plain(values[fleet.channels.index(limit.channel)])
        sensors.append(SensorEvidence(limit.channel, value, limit=limit.value))
        unit = unit_of(fleet, asset, limit.channel)
        side = f"{'above' if limit.sign > 0 else 'below'} its limit of {limit.value:g}{unit}"
        reads = "" if value is None else f" (it reads {value:g}{unit})"
        said.append(f"{limit.channel} went {side}{reads}{limit.zone and ', into '}{limit.zone}")
    summary = f"{asset} has crossed a limit: {'; '.join(said[::-1])}."
    return Finding(past[0].severity, summary, Evidence(sensors=sensors[::-1]))


def silence_finding(asset: str, last: int) -> Finding:
    """Return a silence case's content."""
    summary = (
        f"{asset} has sent nothing since {moment(last, MINUTE)} UTC. Its health is unknown. "
        "Check its gateway, or retire it."
    )
    return Finding("warning", summary, Evidence())


def set_aside_finding(asset: str, error: Exception) -> Finding:
    """Return the content of the case of an asset that broke the engine."""
    summary = (
        f"{asset} is no longer scored, since its data met a fault in wearwatch "
        f"({type(error).__name__}). Its health is unknown, and its limits are not watched. Close "
        "this case to try again. The worker's log has the details, for a report of the fault."
    )
    return Finding("warning", summary, Evidence())


def follow_up_finding(asset: str, suggestions: list[Suggestion]) -> Finding:
    """Return the content of a case for follow-up work that has fallen due."""
    work = joined([f"{s.activity}{bring(s)}" for s in suggestions])
    summary = f"{asset} is due for follow-up work: {work}. {suggestions[-1].reason}".strip()
    return Finding("info", summary, Evidence(), None, suggestions)


def rework_finding(asset: str, activity: str) -> Finding:
    """Return the content of a case for a repair that was repeated soon after."""
    summary = f"{asset} had {activity} done again soon after the last time: possible rework."
    return Finding("info", summary, Evidence())


def resolution_summary(asset: str, kind: str, resolution: str) -> str:
    """Return the sentence of the alert that closes a case."""
    if resolution == "recovered":
        return f"{asset} {_RECOVERIES[kind]}."
    return f"The {kind.replace('_', '-')} case of {asset} {_RESOLUTIONS[resolution]}."


def bring(suggestion: Suggestion) -> str:
    """Return the words for a kit, to follow those for its work."""
    kit = [p.name if p.quantity == 1 else f"{p.quantity:g} x {p.name}" for p in suggestion.parts]
    return f" (bring {joined(kit)})" if kit else ""
