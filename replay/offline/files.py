"""The work of `wearwatch score`: from history files to a scores file and an alerts file."""

import os
from collections import Counter
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import msgspec

from agent.config.fleet import Fleet
from models.core.errors import InputError
from models.core.history import Layout
from models.core.wording import counted
from replay.datasets.columns import in_time_order
from replay.datasets.histories import read_all, stream_history
from replay.datasets.logged_assets import match_events
from replay.offline.scoring import Learning, read_events, score_history, with_columns
from replay.output import ScoreWriter, replacing


def score_files(
    fleet: Fleet,
    files: list[Path],
    layout: Layout,
    out: Path,
    alerts: Path | None,
    events: Path | None,
    learn: Learning | None = None,
) -> str:
    """Write the scores and alerts of a history, and return a line that sums them up."""
    if alerts and alerts.resolve() == out.resolve():
        raise InputError(f"{out}: --out and --alerts need a file each.")
    inputs = [*files, *filter(None, [events, layout.failures, layout.register])]
    told = read_events(events, fleet) if events else []
    readings = repeated = 0
    opened: Counter[str] = Counter()
    encoder = msgspec.json.Encoder()
    with ExitStack() as stack:
        scores = stack.enter_context(ScoreWriter(out, inputs=inputs))
        draft = stack.enter_context(replacing(alerts, inputs)) if alerts else Path(os.devnull)
        lines = stack.enter_context(draft.open("wb"))
        if fleet.open:
            fleet, history = with_columns(fleet, read_all(files, layout))
            chunks = in_time_order(history)
        else:
            chunks = stream_history(files, layout, fleet.channels, fleet.bundle.profile.channels)
        if told and (first := next(chunks, None)) is not None:
            told, chunks = match_events(events, told, first.assets), chain([first], chunks)
        outcomes = learn(fleet, history, told) if learn else score_history(fleet, chunks, told)
        for chunk, outcome in outcomes:
            assert outcome.scores is not None
            scores.write(chunk, outcome.scores)
            lines.write(encoder.encode_lines(outcome.alerts))
            readings += len(chunk)
            repeated += int((outcome.repeated | outcome.late).sum())
            opened.update(alert.kind for alert in outcome.alerts if alert.status == "opened")
    cases = ", ".join(f"{count:,} {kind}" for kind, count in opened.most_common()) or "none"
    stale = f" {repeated:,} were repeated or late, and have no scores." if repeated else ""
    return f"Scored {counted(readings, 'reading')} into {out}.{stale} Cases opened: {cases}."
