"""What a worker knows of itself: all that metrics, probes and the console read."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import numpy as np

from agent.config.fleet import Fleet
from agent.config.history import HistoryConfig
from agent.engine.cases.packed import Packed
from agent.engine.engine import Engine
from agent.messages.alerts import Alert, CaseKind
from agent.messages.frames import partition_of
from agent.messages.readings import Event
from models.core.arrays import SECOND, Floats, Ints
from models.core.errors import InputError

STALL_SECONDS = 30.0  # without progress, before a worker is unhealthy
STUCK_SECONDS = 120.0  # the same while Kafka answers, before a restart is worth trying
LATENCY_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0)


@dataclass
class Histogram:
    """Seconds, counted in buckets."""

    bounds: tuple[float, ...] = LATENCY_BOUNDS  # upper and inclusive
    counts: Ints = field(init=False)  # (bounds + 1,), not cumulative; the last has no bound
    sum: float = 0.0

    def __post_init__(self) -> None:
        self.counts = np.zeros(len(self.bounds) + 1, np.int64)

    def observe(self, seconds: Floats, weights: Ints | int = 1) -> None:
        """Count each of `seconds`, `weights` times."""
        np.add.at(self.counts, np.searchsorted(self.bounds, seconds), weights)
        self.sum += float(np.sum(seconds * weights))


@dataclass
class ReceiverStatus:
    """How a [[notify]] block fares."""

    sent: int = 0  # a digest is one
    failed: int = 0  # attempts
    waiting: int = 0  # cases
    failing: bool = False


@dataclass
class HistoryStatus:
    """How the historian fares."""

    config: HistoryConfig
    stored: int = 0  # readings
    spilled: int = 0  # readings that had to wait in Kafka
    trouble: str | None = None  # in words, for people
    last_working: float = field(default_factory=time.monotonic)

    @property
    def working(self) -> bool:
        return self.trouble is None and time.monotonic() - self.last_working < STUCK_SECONDS


async def _not_connected(event: Event) -> None:
    raise InputError("The worker is not connected to Kafka yet. Try again in a moment.")


@dataclass
class WorkerStatus:
    """Plain data. The worker writes it and the web server reads it, on the same event loop."""

    fleets: dict[str, Fleet]
    name: str = "worker"
    partitions: int = 1  # of the frames topic, over all workers
    started: float = field(default_factory=time.time)

    # Partitions that this worker owns and has recovered, and their engines by (fleet, partition).
    owned: set[int] = field(default_factory=set)
    engines: dict[tuple[str, int], Engine] = field(default_factory=dict)

    # Of every worker. A lost broker or a rebalance leaves these as they were.
    open_cases: Packed[tuple[str, str], dict[CaseKind, Alert]] = field(
        default_factory=lambda: Packed(dict[CaseKind, Alert])
    )
    case_changes: int = 0  # rises whenever `open_cases` changes
    owners: dict[int, tuple[str, str]] = field(default_factory=dict)  # partition: name, URL

    # Committed by this process, by fleet.
    readings: Counter[str] = field(default_factory=Counter)  # scored
    repeated: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    late: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    rejected: Counter[tuple[str, str]] = field(default_factory=Counter)  # (fleet, reason)
    alerts: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # (fleet, kind, status)
    checkpoints: int = 0
    recoveries: int = 0  # of a partition

    lag: dict[str, int] = field(default_factory=dict)  # records, by agent
    held: int = 0  # readings that wait for a slower partition
    latency: Histogram = field(default_factory=Histogram)  # from Kafka's timestamp to our commit
    last_arrival: dict[str, float] = field(default_factory=dict)  # epoch seconds, by fleet
    last_checkpoint: float | None = None  # epoch seconds
    last_progress: float = field(default_factory=time.monotonic)

    receivers: dict[str, ReceiverStatus] = field(default_factory=dict)
    last_notifying: float | None = None  # monotonic seconds; only in the worker that notifies

    history: HistoryStatus | None = None  # unless it is turned off
    needs_learner: bool = False  # in this worker
    last_learning: float | None = None  # monotonic seconds

    now: Callable[[], int] = lambda: int(time.time() * SECOND)  # epoch ms, by the right clock
    clock_offset: Callable[[], float | None] = lambda: None  # seconds ahead of Kafka's, if known

    connected: bool = False
    last_connected: int | None = None  # epoch ms
    last_outage: float = field(default_factory=time.monotonic)  # when Kafka last failed us
    waiting_for: str | None = "the start"  # None while the worker is scoring
    # Raises InputError if Kafka did not take the event.
    send_event: Callable[[Event], Awaitable[None]] = _not_connected

    def note_progress(self) -> None:
        """Record that the worker got work done, or learned from the broker that there is none."""
        self.last_progress = time.monotonic()

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self.last_progress < STALL_SECONDS

    @property
    def alive(self) -> bool:
        """Return False only for a stall that Kafka doesn't explain."""
        quiet = time.monotonic() - max(self.last_progress, self.last_outage)
        return not self.connected or quiet < STUCK_SECONDS

    @property
    def ready(self) -> bool:
        return self.waiting_for is None and self.healthy

    @property
    def reason(self) -> str:
        """Return in words why the worker is not ready or not healthy, or else "ok"."""
        causes = [f"waiting for {self.waiting_for}"] if self.waiting_for else []
        if not self.healthy:
            causes.append(f"no progress for {time.monotonic() - self.last_progress:.0f} s")
        return "; ".join(causes) or "ok"

    def engine_of(self, fleet: str, asset: str) -> Engine | None:
        """Return the engine that would hold an asset, if this worker owns it."""
        return self.engines.get((fleet, partition_of(fleet, asset, self.partitions)))

    def owner_url(self, fleet: str, asset: str) -> str | None:
        """Return the console of the other worker that owns an asset, if there is one."""
        partition = partition_of(fleet, asset, self.partitions)
        if partition in self.owned or partition not in self.owners:
            return None
        name, url = self.owners[partition]
        return None if name == self.name else url
