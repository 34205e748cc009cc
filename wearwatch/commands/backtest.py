from pathlib import Path
from typing import Annotated

import typer

from wearwatch.commands.learning import LearnFor, learning, rehearsal
from wearwatch.options import (
    Assets,
    FleetName,
    Given,
    Since,
    Sources,
    Until,
    history_options,
    make_layout,
)

BundleName = Annotated[str, typer.Argument(help="A bundle's folder, builtin:NAME, or learn.")]
LiveConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use a live fleet's settings.")
]
EventsFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Events, as JSON Lines.")]


@history_options
def backtest(
    bundle: BundleName,
    files: Sources,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Also write a page with plots.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    failure_cost: Annotated[
        float, typer.Option(metavar="N", help="What a failure costs, in planned replacements.")
    ] = 10,
    window: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="How near its failure a warning is open, in units of --usage, or in days "
            "without it. Default: as far ahead as the bundle sees.",
        ),
    ] = None,
    compare: Annotated[
        bool, typer.Option(help="Train all five detectors on the runs' openings, and compare them.")
    ] = True,
    config: LiveConfig = None,
    fleet: FleetName = None,
    events: EventsFile = None,
    since: Since = None,
    until: Until = None,
    assets: Assets = None,
    learn_for: LearnFor = None,
    *,
    given: Given,
) -> None:
    """Judge a bundle's cases against known failures: caught, missed, false, and the cost."""
    from contextlib import nullcontext

    import msgspec

    from agent.progress_bars import note
    from models.core.errors import InputError
    from replay.backtest.result import run_backtest
    from replay.datasets.histories import read_history, true_life_left
    from replay.datasets.logged_assets import match_events
    from replay.datasets.stored import find_stored
    from replay.offline.scoring import offline_fleet, read_events, with_register
    from replay.output import replacing
    from wearwatch.reports.backtest_page import backtest_page
    from wearwatch.reports.backtest_report import describe

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: the name must end in .html.")
    if stored := find_stored(files, given, fleet, since, until, assets):
        config, fleet = config or stored.config, stored.fleet
    judged = offline_fleet(bundle, config, fleet, **learning(bundle, learn_for))
    profile = judged.bundle.profile
    judged, layout = with_register(judged, make_layout(given, profile.layout))
    inputs = [*files, events, layout.failures, layout.register]
    with replacing(report, inputs) if report else nullcontext() as draft:
        told = read_events(events, judged) if events else []
        wanted = layout, None if judged.open else judged.channels, profile.channels
        history, past = stored.read(*wanted) if stored else (read_history(files, *wanted), [])
        told = list(dict.fromkeys([*past, *match_events(events, told, history.assets)]))
        labels = {} if stored else true_life_left(files, layout)
        # A file may lack a column of failures that the bundle only remembers.
        logged = bool(layout.failures) or "failure" in given or layout.format == "backblaze"
        done = run_backtest(
            judged, history, told, labels, failure_cost, compare, logged=logged, window=window,
            learn=rehearsal(judged, layout),
        )  # fmt: skip
        if draft:
            draft.write_bytes(backtest_page(done))
    if report:
        note(f"the report is in {report}")
    print(msgspec.json.encode(done.result).decode() if as_json else describe(done))
