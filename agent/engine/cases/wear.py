"""Puts a wear case's evidence into words for a technician."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases.cases import Finding
from agent.engine.cases.findings import plain, unit_of
from agent.engine.scoring.signals import MODELS, severity
from agent.messages.alerts import (
    SEVERITIES,
    Evidence,
    RemainingLife,
    RuleEvidence,
    SensorEvidence,
    to_datetime,
)
from agent.wording import joined, moment
from models.core.arrays import DAY, Floats
from models.core.wording import amount, apart, percent

_SENSORS_NAMED = 3
_NOTABLE = 2.0  # standard deviations
_FURTHEST = 36_500 * DAY


class Wear(NamedTuple):
    """What the models say at one reading. The arrays are (channels,)."""

    signals: int
    on: list[str]  # triggers
    scores: dict[str, float]
    values: Floats
    deviation: Floats | None
    expected: Floats | None


def leading_sensors(
    channels: Sequence[str],
    values: Floats,
    deviation: Floats,
    expected: Floats | None,
    most: int,
    least: float = 0.0,
) -> list[SensorEvidence]:
    """Return the channels of one reading that lie furthest from normal, furthest first."""
    ranked = sorted((-abs(x), i, x) for i, x in enumerate(deviation.tolist()) if abs(x) >= least)
    found = []
    for _, i, x in ranked[:most]:
        value, normal = plain(values[i]), None if expected is None else plain(expected[i], 5)
        if expected is not None and expected[i] == values[i]:
            normal = value  # or the rounding would pass for a difference
        if value is not None and normal is not None and value != normal:
            x = math.copysign(x, value - normal)
        found.append(SensorEvidence(channels[i], value, round(x, 4), expected=normal))
    return found


def wear_finding(
    fleet: Fleet,
    asset: str,
    wear: Wear,
    time: int,
    lived: Floats,
    rule: RuleEvidence | None,
    economics: str | None,
) -> Finding:
    """Return a wear case's content. `lived` is the time and usage of the run so far."""
    bundle, scores = fleet.bundle, wear.scores
    firing = [name for name, bit in MODELS.items() if wear.signals & bit]
    sensors = []
    if wear.deviation is not None:
        sensors = leading_sensors(
            bundle.profile.channels, wear.values, wear.deviation, wear.expected, _SENSORS_NAMED,
            max(_NOTABLE, float(np.fmax.reduce(np.abs(wear.deviation), initial=0)) / 5),
        )  # fmt: skip
    known = {name: plain(scores[name]) for name in Evidence.__struct_fields__ if name in scores}
    if known["health_state"] is not None:
        known["health_state"] = int(scores["health_state"])
    detector = bundle.detector.name if bundle.detector else None
    evidence = Evidence(models=firing, sensors=sensors, rule=rule, detector=detector, **known)  # type: ignore[arg-type]

    said = _said(fleet, wear, firing)
    reads = [_reads(sensor, unit_of(fleet, asset, sensor.channel)) for sensor in sensors]
    shown = joined(reads) if said else ""
    trouble = said[0][0] if said else "meets a shop-floor rule"
    sentences = [f"{asset} {trouble}: {shown}." if shown else f"{asset} {trouble}."]
    if life := remaining_life(fleet, scores, time, lived):
        assert bundle.rul
        sentences.append(_life_left(life, fleet.step))
        if not bundle.rul.beats_age:
            sentences.append("In training, that estimate didn't clearly beat a guess by age.")
        elif "unexplained" in wear.on and "rul" not in firing:
            sentences.append("That holds for ordinary wear, and this may be something quicker.")
    sentences += [sentence for _, sentence in said]
    if rule and "rules" in firing and fleet.rules:
        whose = "The example rules" if fleet.rules.example else "The plant's rules"
        sentences.append(
            f'{whose} say "will fail" ({joined(rule.path)}; {percent(rule.probability)}): '
            f"{rule.action.rstrip('.')}."
        )
    summary = " ".join(filter(None, [*sentences, economics]))
    return Finding(severity(wear.signals), summary, evidence, life)


def _said(fleet: Fleet, wear: Wear, firing: list[str]) -> list[tuple[str, str]]:
    """Return what each firing model says: the most urgent first, and forecasts before symptoms."""
    ranked = []
    for model in fleet.bundle.models.values():
        if model.signal in firing:
            on = [one for one in model.triggers(fleet.setting(model)) if one.name in wear.on]
            urgency = max(SEVERITIES.index(trigger.severity) for trigger in on)
            ranked.append((-urgency, not model.forecasts, model.describe(wear.scores, wear.on)))
    return [said for *_, said in sorted(ranked, key=lambda entry: entry[:2])]


def _reads(sensor: SensorEvidence, unit: str) -> str:
    high = (sensor.deviation or 0) > 0
    if sensor.value is None or sensor.value == sensor.expected:  # as in a cycle's idle part
        return f"{sensor.channel} was {'high' if high else 'low'}"
    if sensor.expected is None:
        return f"{sensor.channel} {'is unsteady' if high else 'has stopped moving as it does'}"
    value, expected = apart(sensor.value, sensor.expected)
    side = "high" if sensor.value > sensor.expected else "low"
    return f"{sensor.channel} is {side} ({value}{unit}, expected {expected}{unit})"


def remaining_life(
    fleet: Fleet, scores: dict[str, float], time: int, lived: Floats
) -> RemainingLife | None:
    """Return the life left at a time, with its date at the rate of use of the run so far."""
    model, left = fleet.bundle.rul, np.array([scores[n] for n in ("rul", "rul_low", "rul_high")])
    if model is None or math.isnan(left[0]):
        return None
    at_cap, service_by = bool(left[0] >= np.float32(model.cap)), None
    if not at_cap:
        cadence, (elapsed, used) = fleet.bundle.profile.cadence, lived.tolist()
        measured = cadence.has_usage and used > 0 and elapsed > 0
        takes = elapsed / used if measured else cadence.step / cadence.life_per_step  # ms a unit
        # To the step, rounded down: the model knows no better.
        assured = round(float(model.to_plan_by(left[0], left[1])), 4)
        wait = min(assured * takes, _FURTHEST) if assured > 0 else 0
        service_by = to_datetime(time + int(wait // fleet.step * fleet.step))
    value, low, high = left.round(4).tolist()
    return RemainingLife(value, low, high, fleet.bundle.profile.cadence.unit, at_cap, service_by)


def _life_left(life: RemainingLife, step: int) -> str:
    if life.service_by is None:
        return f"More than {amount(life.value)} {life.unit} are left."
    date = moment(life.service_by, step) + " UTC" * (step < DAY)
    return (
        f"About {amount(life.value)} {life.unit} are left ({amount(life.low)} to "
        f"{amount(life.high)}); service it by {date}."
    )
