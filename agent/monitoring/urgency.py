"""How a worker's assets stand, and the order in which they need attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.engine import Engine
from agent.engine.view import AssetTable
from agent.messages.alerts import SEVERITIES
from agent.monitoring.worker_status import WorkerStatus
from models.core.arrays import NEVER, Bools, Floats, Ints

# An asset is in the first state that applies to it.
STATES = (
    "critical",
    "failed",
    "silent",
    "warning",
    "info",
    "learning",
    "off",
    "watch",
    "unknown",
    "normal",
)


@dataclass(frozen=True)
class Urgency:
    """Some assets of one fleet. Arrays are (assets,)."""

    fleet: Fleet
    table: AssetTable
    silent: Bools  # by itself, or with its whole fleet
    state: Ints  # place in STATES
    distance: Floats  # from failure, 0 to 1; orders the assets of one state


def engines_of(status: WorkerStatus, fleet: str) -> list[Engine]:
    """Return this worker's engines of a fleet, by partition."""
    return [status.engines[key] for key in sorted(status.engines) if key[0] == fleet]


def fleet_time(engines: Sequence[Engine]) -> int | None:
    """Return the fleet's own time, which in a replay is not today."""
    return max((engine.now for engine in engines if engine.now is not None), default=None)


def silence_limit(engines: Sequence[Engine]) -> int:
    """Return how long a whole fleet may be quiet, given one or more of its engines."""
    return max(engine.silence_limit for engine in engines)


def own_urgency(status: WorkerStatus, fleet: Fleet) -> Urgency | None:
    """Return the assets of a fleet that this worker owns, if it owns any."""
    engines = engines_of(status, fleet.name)
    tables = [engine.table() for engine in engines if len(engine)]
    if not tables:
        return None
    table = AssetTable.join(tables)
    # The engine opens no case when all assets stop at once, but they must not look healthy.
    newest = int(table.time.max(initial=NEVER))
    quiet = (fleet_time(engines) or NEVER) - newest > silence_limit(engines)
    expected = (table.time != NEVER) & ~table.failed
    return assess(fleet, table, table.silent | (quiet & expected))


def assess(fleet: Fleet, table: AssetTable, silent: Bools) -> Urgency:
    """Return the state and urgency of each asset in a table."""
    distance = table.distance
    applies = {name: table.severity == rank for rank, name in enumerate(SEVERITIES, 1)} | {
        "failed": table.failed,
        "silent": silent,
        "learning": ~np.isnan(table.learned),
        "off": table.off,
        "watch": table.scores["anomaly_score"] >= 1,
        "unknown": np.isnan(distance) & bool(fleet.config.model),
    }
    normal = STATES.index("normal")
    state = np.select([applies[name] for name in STATES[:normal]], range(normal), normal)
    distance = np.nan_to_num(distance, nan=1).clip(0, 1)
    return Urgency(fleet, table, silent, state, distance)


def first_of(keys: Sequence[Floats], start: int, stop: int) -> list[tuple[int, int]]:
    """Return (which array, row) for places `start` to `stop` among all keys, smallest first."""
    if not keys:
        return []
    bounds = np.cumsum([0, *map(len, keys)])
    chosen = np.argsort(np.concatenate(keys), kind="stable")[start:stop]
    part = np.searchsorted(bounds, chosen, side="right") - 1
    return list(zip(part.tolist(), (chosen - bounds[part]).tolist(), strict=True))
