"""What the scorer does about a fault in the engine: it starts over, and finds whose it is."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aiokafka import TopicPartition

from agent.engine.cases.silence import FEW
from agent.monitoring.urgency import engines_of
from agent.monitoring.worker_status import WorkerStatus
from agent.wording import printable
from agent.worker.batch_agent import INTERRUPTIONS, StartOver
from agent.worker.shard import Shard
from agent.worker.warm_up import warm_up
from models.core.errors import InputError

log = logging.getLogger(__name__)


class Care:
    """Knows which partitions must go an asset at a time, which is slow, and how far."""

    def __init__(self, status: WorkerStatus) -> None:
        self._status = status
        self._until: dict[TopicPartition, int] = {}

    @contextmanager
    def watch(self, place: TopicPartition, position: int) -> Iterator[bool]:
        """Yield whether to be careful up to a frame. A fault in spite of that ends the worker."""
        careful = place in self._until
        try:
            yield careful
        except (InputError, MemoryError, *INTERRUPTIONS):
            raise
        except Exception as error:
            if careful:
                raise
            warm_up(self._status.fleets.values())  # what healthy readings meet too is no asset's
            log.warning(
                "%s, partition %d: scoring failed (%s). Doing it again, an asset at a time.",
                *(*place, type(error).__name__),
            )
            self._until[place] = position
            raise StartOver from error

    def pieces(self, shard: Shard, frames: Sequence[Any], careful: bool) -> Iterator[Sequence[Any]]:
        """Yield the frames that bring a shard to its position, in pieces that are soon scored."""
        if not careful:
            yield from [frames] if frames else []
            return
        for frame in frames:
            yield [frame]
            self._judge(shard, shard.scorer.take_care(True))
        if shard.position >= self._until[shard.place]:
            self._judge(shard, shard.scorer.take_care(False))
            del self._until[shard.place]

    def _judge(self, shard: Shard, faults: dict[str, dict[str, Exception]]) -> None:
        """Log faults, and raise one that most of this worker's share of a fleet has met."""
        for fleet, errors in faults.items():
            engines = engines_of(self._status, fleet)
            cases = ((a, one) for e in engines for a, own in e.briefs.items() for one in own)
            broken = len({*errors, *(asset for asset, one in cases if one.kind == "set_aside")})
            size = sum(map(len, engines))
            for asset, error in errors.items():
                if broken > max(size / 2, FEW) or broken == size > 1:
                    error.add_note(f'It hits most assets of fleet "{fleet}", so it is not theirs.')
                    raise error
                log.error(
                    'Fleet "%s": %s broke the engine.', fleet, printable(asset), exc_info=error
                )
            shard.needs_checkpoint = True  # so that no replay meets it again
