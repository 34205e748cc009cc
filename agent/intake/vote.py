"""Whose clock tells the present, when the worker's and Kafka's differ.

The readings decide. Until they have, the earlier clock counts: a reading that is stamped after it
votes before it is judged, so no right stamp is ever found to be ahead.
"""

from itertools import islice

import numpy as np

from agent.messages.readings import Readings
from models.core.arrays import SECOND

AGREEMENT = 2 * SECOND  # clocks that are closer than this don't differ
_MOST_VOTERS = 1000


class ClockVote:
    """Follows the clock that most of the assets which were last heard are in step with."""

    def __init__(self) -> None:
        self.gap = 0  # ms by which Kafka's clock is ahead of the worker's; 0 if they agree
        self._votes: dict[str, int] = {}  # by asset: 1 for the later clock, -1 for the earlier
        self._lead = 0  # their sum

    @property
    def decided(self) -> bool:
        return self._lead != 0

    @property
    def correction(self) -> int:
        """Return what to add to the worker's clock."""
        return max(self.gap, 0) if self._lead > 0 else min(self.gap, 0)

    @property
    def doubt(self) -> int:
        """Return how much later than the corrected clock it may be."""
        return 0 if self.decided else abs(self.gap)

    def compare(self, gap: int) -> None:
        """Note how far Kafka's clock is ahead. Once either has been set, old votes don't count."""
        gap *= abs(gap) >= AGREEMENT
        if abs(gap - self.gap) >= AGREEMENT:
            self._votes, self._lead = {}, 0
        self.gap = gap

    def hear(self, readings: Readings, own: int, skew: int, fresh: bool) -> None:
        """Count the votes of readings, which are `fresh` unless they are of a backlog.

        `own` is the worker's clock, and `skew` how far from a clock a stamp may be.
        """
        if not self.gap:
            return
        ahead, span = readings.time - (own + min(self.gap, 0)), abs(self.gap)
        # No reading comes from the future, but a backlog's may be of any time before now.
        later = (ahead > min(skew, span // 2)) & (ahead <= span + skew)
        at = np.flatnonzero(later | (fresh & (np.abs(ahead) <= skew)))[-_MOST_VOTERS:]
        votes = dict(zip(readings.asset[at], np.where(later[at], 1, -1).tolist(), strict=True))
        others = (one for one in self._votes.items() if one[0] not in votes)
        self._votes = votes | dict(islice(others, _MOST_VOTERS - len(votes)))
        self._lead = sum(self._votes.values())
