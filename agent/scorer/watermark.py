"""How far a fleet's time has come, by the marks in the frames log.

The watermark is the time of the slowest source partition, less the fleet's lateness. A partition
that is read to its end and doesn't keep up is waited for until IDLE_TIMEOUT, or until all are idle.
"""

import msgspec

from agent.config.fleet import Fleet
from agent.messages.frames import IDLE_AFTER, PRESENT, Frame, Mark
from models.core.arrays import MINUTE, NEVER, SECOND

# A producer that has lost a broker may take this long to find the next, while it feeds the others.
IDLE_TIMEOUT = MINUTE
# A replay that is quiet this long has ended. Only a live fleet's waits run on the wall clock.
REPLAY_ENDS_AFTER = 10 * SECOND
_LOST_AFTER = 8 * SECOND  # of no word from a partition; Kafka replaces its leader after 9 s
FOREVER = -NEVER


class _Source(msgspec.Struct, array_like=True):
    reached: int = NEVER  # no reading before this time is still to come from it
    seen: int = NEVER  # the fleet's newest time at this source's last mark
    behind: bool = True
    idle: bool = False
    time: int = NEVER  # of its own readings
    # What it had seen at the mark before. It vouches for that and no later, since a reading that
    # another worker logged a moment ago may have older siblings here.
    vouches: int = NEVER
    awaited: int = NEVER  # the time that it is given IDLE_TIMEOUT to reach
    lost: bool = False  # its broker was out of reach, so its producer may still be looking
    # The rest are wall times.
    heard: int = NEVER  # its last reading
    changed: int = NEVER  # it became behind, idle or busy
    awaited_since: int = NEVER


class Watermark(msgspec.Struct):
    """The state of a fleet's sources. A source that was never marked is active and behind."""

    topic: str = ""
    sources: list[_Source] = []
    events_behind: list[bool] = []
    wall: int = NEVER
    newest: int = NEVER
    last_reading: int = NEVER  # wall time
    live_until: int = NEVER  # wall time
    level: int = NEVER  # every reading before this time is passed on
    horizon: int = NEVER  # like level, but it runs on past the newest reading in a quiet spell

    def advance(self, frame: Frame, fleet: Fleet) -> None:
        """Take in a frame's marks."""
        if frame.topic != self.topic:
            self.topic, self.sources = frame.topic, []
        sources, events = self.sources, self.events_behind
        sources[frame.sources :] = [_Source() for _ in range(frame.sources - len(sources))]
        events[frame.event_sources :] = [True] * (frame.event_sources - len(events))
        for partition, behind in frame.events_behind.items():
            events[partition] = behind
        # An intake that has heard no live reading doesn't know which clock is right. Others did.
        later = self.wall - frame.wall > frame.doubt // 2
        self.wall = frame.wall + frame.doubt * later
        if frame.live:
            self.live_until = self.wall + max(fleet.leap, frame.leap) + PRESENT
        for mark in frame.marks:
            self._note(sources[mark.partition], mark)
        self._find_newest(fleet)
        for mark in frame.marks:
            self._wait(sources[mark.partition])
        if any(events):
            return
        drained, end = self.drained, self.newest + 1
        for source in sources:
            source.reached = end if drained else min(source.reached, end)
        self.horizon = _slowest(sources) - fleet.config.lateness
        if drained:
            ended = not self.live and self.quiet >= REPLAY_ENDS_AFTER
            self.horizon = FOREVER if ended else self.horizon + self.quiet
        self.level = min(self.horizon, end)

    @property
    def live(self) -> bool:
        return self.wall < self.live_until

    @property
    def caught_up(self) -> bool:
        """Return whether there is no backlog."""
        return not any(source.behind for source in self.sources)

    @property
    def drained(self) -> bool:
        """Return whether every source is idle, and has been since the newest reading."""
        return all(s.idle and not s.lost and s.vouches >= self.newest for s in self.sources)

    @property
    def quiet(self) -> int:
        """Return the wall time since the last reading."""
        return 0 if self.newest == NEVER else max(self.wall - self.last_reading, 0)

    @property
    def listened(self) -> int:
        """Return for how long every source has been seen to be idle. Our own outage resets it."""
        if not self.drained or self.newest == NEVER:
            return 0
        return max(self.wall - max((s.changed for s in self.sources), default=self.wall), 0)

    def now(self) -> int:
        """Return the time for due dates and shelves."""
        if not self.drained:
            return max(self.level - 1, NEVER)
        return self.wall if self.live or self.newest == NEVER else self.newest + self.quiet

    def ahead(self) -> set[int]:
        """Return the partitions that have come further than the slowest that has more to give."""
        slowest = _slowest([source for source in self.sources if not source.idle])
        return {at for at, s in enumerate(self.sources) if s.reached > slowest and not s.idle}

    def _note(self, source: _Source, mark: Mark) -> None:
        if mark.newest != NEVER:
            if mark.newest < source.time:
                source.reached = NEVER
            source.time = mark.newest
        if mark.newest != NEVER and not mark.idle:
            source.heard = self.last_reading = self.wall
            source.lost = False
        if source.behind and not self._is_overdue(source, source.changed):
            source.awaited_since = self.wall
            source.lost |= self.wall - max(source.changed, source.heard) >= _LOST_AFTER
        if (source.behind, source.idle) != (mark.behind, mark.idle) or source.changed == NEVER:
            source.behind, source.idle, source.changed = mark.behind, mark.idle, self.wall

    def _find_newest(self, fleet: Fleet) -> None:
        known, wall = [source for source in self.sources if source.time != NEVER], self.wall
        for source in known if self.live else ():
            source.time = min(source.time, wall)
        self.newest = max((source.time for source in known), default=self.newest)
        # Before a fleet has shown itself to be live, a fast clock may have a partition to itself.
        if sum(source.time > wall for source in known) == 1 and any(
            wall - fleet.leap - PRESENT <= source.heard - PRESENT <= source.time <= wall
            for source in known
        ):
            self.newest = wall

    def _wait(self, source: _Source) -> None:
        """Move a source that was just marked as far as it has come, or need be waited for."""
        source.vouches, source.seen = source.seen, self.newest
        if source.time >= source.awaited:
            source.awaited, source.awaited_since = self.newest, self.wall
        reached = NEVER
        if not source.behind and self._is_overdue(source, self.wall):
            reached, source.lost = source.vouches + 1, False
        elif source.idle:
            # Time passes no slower than the wall clock's, which is all that a live fleet needs.
            reached = min(source.time + self.wall - source.heard - IDLE_AFTER, source.vouches + 1)
        source.reached = max(source.reached, source.time, reached)

    def _is_overdue(self, source: _Source, wall: int) -> bool:
        if source.time == NEVER:
            return source.idle or source.behind
        return wall - source.awaited_since >= IDLE_TIMEOUT


def _slowest(sources: list[_Source]) -> int:
    return min((source.reached for source in sources), default=NEVER)
