import json
import math
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from models.core.errors import InputError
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

PlanningTime = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="How long a repair takes to plan, in units of --usage, or in days without it. "
        "Default: 15% of the longest remaining life that the bundle predicts.",
    ),
]


@history_options
def train(
    files: Sources,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="Of chance.")] = 0,
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="hmm, knn, isolation_forest, autoencoder or autoencoder_hmm."
        ),
    ] = None,
    planning_time: PlanningTime = None,
    faults: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Known bad periods: a table asset,start,end,fault."),
    ] = None,
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Repairs and failures, as JSON Lines.")
    ] = None,
    plan: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Of `wearwatch plan`: its work orders name the faults."),
    ] = None,
    fleet: FleetName = None,
    since: Since = None,
    until: Until = None,
    assets: Assets = None,
    *,
    given: Given,
) -> None:
    """Train every model that a history supports, and save them as a bundle."""
    from agent.progress_bars import ProgressBar
    from models.anomaly.detector import DEFAULT_DETECTOR, check_name
    from models.bundle.bundle import refuse_other_files
    from models.bundle.fit import train_bundle
    from models.bundle.fit_library import train_library, unlike_groups
    from models.core.history import History
    from models.core.periods import Period
    from models.planning.plan import load_plan
    from replay.datasets.histories import read_history
    from replay.datasets.logged_assets import match_events
    from replay.datasets.periods import apply_events, read_faults
    from replay.datasets.stored import find_stored
    from replay.offline.scoring import read_events
    from wearwatch.reports.library_report import describe_library
    from wearwatch.reports.train_report import describe

    stored = find_stored(files, given, fleet, since, until, assets)
    layout = make_layout(given, stored.layout() if stored else None)
    check_planning_time(planning_time)
    check_name(detector or DEFAULT_DETECTOR)
    refuse_other_files(out)
    _check_writable(out)
    told = read_events(events) if events else []
    orders = load_plan(plan) if plan else None
    periods: list[Period] = []

    def history() -> History:
        """Return the history, which only training then holds, so that it can let go of it."""
        read, logged = stored.read(layout) if stored else (read_history(files, layout), [])
        periods.extend(read_faults(faults, read, layout) if faults else [])
        if orders and not any(orders.history(asset)[0] for asset in read.assets):
            raise InputError(
                f'{plan}: no work order is of an asset of the history, such as "{read.assets[0]}".'
            )
        own = match_events(events, told, read.assets)
        if own and not {event.asset for event in own} & set(read.assets):
            raise InputError(
                f'{events}: no event is of an asset of the history, such as "{read.assets[0]}".'
            )
        read, ended = apply_events(read, list(dict.fromkeys([*logged, *own])))
        periods.extend(ended)
        return read

    held = [history().by_asset()]
    fit = partial(
        train_bundle, layout=layout, seed=seed, detector=detector, planning_time=planning_time,
        periods=periods, plan=orders,
    )  # fmt: skip
    if len(groups := unlike_groups(held[0])) > 1:
        with ProgressBar("Training", len(groups)) as bar:
            library, refused = train_library(held.pop(), groups, fit, bar.advance)
        library.save(out)
        print(describe_library(library, refused, out))
    else:
        bundle = fit(held.pop(), progress=lambda stage: print(f"{stage}...", file=sys.stderr))
        bundle.save(out)
        print(describe(bundle, out))
    if layout.register:  # which ends the block for the configuration
        print(f"register = {json.dumps(os.path.abspath(layout.register), ensure_ascii=False)}")


def check_planning_time(planning_time: float | None) -> None:
    if planning_time is not None and not 0 < planning_time < math.inf:
        raise InputError(f"--planning-time {planning_time:g}: give a number above 0.")


def _check_writable(out: Path) -> None:
    # The bundle is drafted beside its folder, so the folder above must be writable too.
    above = next(folder for folder in out.absolute().parents if folder.exists())
    if not above.is_dir():
        raise InputError(f"{out}: {above} is a file. Name a folder for the bundle.")
    for folder in filter(Path.exists, (above, out)):
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{out}: you may not write in {folder}. Name another folder.")
