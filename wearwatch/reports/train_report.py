"""The account of a bundle that was just trained."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from agent.wording import listed, moment, printable, section, table
from models.anomaly.report import Report
from models.anomaly.timescales import SEVERE
from models.bundle.bundle import Bundle
from models.bundle.parts import PARTS
from models.bundle.survey import Survey
from models.core.arrays import DAY
from models.core.wording import counted, percent, rounded, span
from models.diagnosis.examples import Example
from models.planning.plan import name_key
from wearwatch.reports.check_report import describe_history

_CHANNELS, _EPISODES = 60, 10  # that are listed
_SHORT = 1000  # readings
_DIRTY = 0.2  # of the readings


def describe(bundle: Bundle, out: Path | None) -> str:
    """Return what a saved bundle learned, how well, and how to configure it."""
    survey = msgspec.convert(bundle.profile.report["history"], Survey)
    assert bundle.detector
    report = bundle.detector.report
    known = list(cautions(bundle))
    saved = out and [
        f"Saved bundle {bundle.id} in {printable(str(out))}. For the configuration:",
        configuration(bundle, out),
    ]
    return "\n\n".join([
        describe_history(survey),
        section("What it learned", _learned(bundle, survey)),
        _noticed(report, bundle.profile.cadence.step),
        *[section("What to know", known)] * bool(known),
        *(saved or ()),
    ])  # fmt: skip


def configuration(bundle: Bundle, folder: Path) -> str:
    """Return a fleet's block of TOML."""
    folder = folder.resolve()
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", folder.stem).strip("-")[:100] or "fleet"
    # A JSON string is a TOML string too, unless it holds the escapes of a surrogate pair.
    lines = [
        "[[fleet]]",
        f'name = "{name}"',
        f'topic = "sensors.{name}"  # where your readings arrive',
        f"model = {json.dumps(str(folder), ensure_ascii=False)}",
    ]
    if bundle.rul and (planning := bundle.profile.planning_time):
        unit = printable(bundle.profile.cadence.unit)
        lines.append(f"planning_time = {planning:g}  # {unit} that a repair takes to plan")
    return "\n".join(lines)


def _learned(bundle: Bundle, survey: Survey) -> Iterator[tuple[str, str]]:
    yield "Regimes", counted(bundle.regimes.count, "operating point")
    said = ""
    for name, part in PARTS.items():
        if model := bundle.models.get(name):
            yield model.heading, model.account(bundle.setting(model))
        else:
            why = survey.supports[name].why
            same = why == said
            yield (
                part.kind.heading,
                "Not trained, for the same reason." if same else f"Not trained. {why}",
            )
            said = why
    levels, life = bundle.profile.ageing_scores, bundle.rul
    if levels and levels[0] > 1 and (not life or life.beats_age):
        score = rounded(levels[0])
        if life:
            sound, worn = (rounded(min(level, SEVERE)) for level in (levels[-1], levels[0]))
            score = f"{sound} on a sound asset, {worn} on a worn one"
        yield "", f"Since ageing raises the anomaly score too, it alone is a warning from {score}."
    yield "Faults", _faults(bundle.profile.examples)


def _faults(examples: list[Example]) -> str:
    if not examples:
        return (
            "No episode of the history has a name, from --faults, --failures, --events or --plan. "
            "Faults are learned live too, from each repair that names one."
        )
    names = {name_key(one.fault): one.fault for one in examples[::-1]}
    counts = Counter(names[name_key(one.fault)] for one in examples).most_common()
    known = [f"{name} ({counted(count, 'example')})" for name, count in counts]
    return f"It can name {listed(known, 30)}."


def _noticed(report: Report, step: int) -> str:
    """Return a table of the changes that would open a case."""
    rows = [["channel", "usually", "at once", "smallest", "within", "if it creeps"]]
    for one in report.sensitivity[:_CHANNELS]:
        sizes = (one.size, one.sudden, one.least)
        rows.append(
            [
                one.channel,
                *map(rounded, sizes),
                span(one.steps * step),
                rounded(max(one.creep, one.least)),
            ]
        )
    more = len(report.sensitivity) - _CHANNELS
    return (
        "Changes that it would notice, in each channel's own unit\n"
        + table(rows)
        + f"\n  and {more:,} more channels" * (more > 0)
    )


def cautions(bundle: Bundle) -> Iterator[tuple[str, str]]:
    """Yield what to know before trusting a bundle, under short headings."""
    assert bundle.detector
    profile, report = bundle.profile, bundle.detector.report
    for one in report.episodes[:_EPISODES]:
        period = f"{moment(one.first)} to {moment(one.last)}"
        side = "high" if one.high else "low"
        yield (
            "Left out" if report.cleaned else "Episode",
            f"{one.asset}, {period}: {one.channel} was {side}.",
        )
    if (more := len(report.episodes) - _EPISODES) > 0:
        yield "", f"And {counted(more, 'more episode')}."
    if not report.cleaned or report.bad > _DIRTY:
        yield (
            "Too dirty",
            (
                f"{percent(report.bad)} of the readings lie in bad episodes"
                f"{'' if report.cleaned else ', too many to leave out'}. More may be hidden, "
                "and pass for normal. Name the known ones with --faults, or choose a healthier "
                "period."
            ),
        )
    each = report.readings / report.assets
    if report.readings < _SHORT or each * profile.cadence.step < DAY:
        yield (
            "Too short",
            (
                f"{report.readings:,} readings, over {span(each * profile.cadence.step)} of "
                "running an asset, can't show every load, or how the channels wander. Expect "
                "false cases, and train again when there is more."
            ),
        )
    if blind := [one.channel for one in report.sensitivity if 0 < one.size < one.least]:
        yield "Nearly blind", f"{listed(blind)}: even a change of its whole usual size would pass."
    judged = {one.channel for one in report.sensitivity} | {*report.totals, *report.unrelated}
    for heading, causes in (("Weather", report.weather), ("Setpoints", report.setpoints)):
        judged |= set(causes)
        if causes:
            yield heading, f"{listed(causes)}: explains others, and opens no wear case itself."
    if report.totals:
        yield "Totals", f"{listed(report.totals)}: only counts up, so it opens no wear case."
    if report.unrelated:
        yield (
            "Unrelated",
            f"{listed(report.unrelated)}: a code, direction or signal, so not judged.",
        )
    if unseen := [channel for channel in profile.channels if channel not in judged]:
        yield "Not watched", f"{listed(unseen)}: no value while a machine was healthy."
    if assets := profile.report["unjudged"]:
        yield (
            "Not judged",
            (
                f"{listed(assets)}: off, or without values, at every reading. If they ran, they "
                "are another kind of machine: train a bundle for them alone."
            ),
        )
