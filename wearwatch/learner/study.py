"""What the learner reads of a fleet's past, and how it trains on that."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from agent.config.fleet import Fleet
from models.bundle.bundle import Bundle
from models.bundle.fit import train_bundle
from models.bundle.kinds import Likeness, each_asset, has_sensors, likeness, narrowed
from models.core.arrays import HOUR
from models.core.errors import InputError
from models.core.history import History, Layout
from models.core.periods import Period, inside
from models.core.runs import RUNNING, with_channels, without
from replay.extras import lacking
from wearwatch.learner.past import Past, Stay
from wearwatch.learner.trouble import with_trouble

log = logging.getLogger(__name__)

_MOST_ASSETS = 100  # of a kind, that are learned from; and as many more that have failed
_READINGS_AN_ASSET, _MOST_READINGS, _MOST_CELLS = 40_000, 1_500_000, 40_000_000
_READINGS_A_LOOK = 3000  # of an asset, to tell its kind


class Study:
    """Takes no more readings than fit in memory, by choosing assets and thinning evenly."""

    def __init__(self, fleet: Fleet, past: Past, layout: Layout) -> None:
        self._fleet, self._past, self._layout = fleet, past, layout
        self._learn_for = fleet.config.learn_for

    def choose(self, stays: dict[str, Stay]) -> dict[str, Stay]:
        """Return the assets to learn from."""
        if len(stays) <= _MOST_ASSETS:
            return stays
        failed = {event.asset for event in self._past.events(stays) if event.kind == "failure"}
        spread = sorted(stays)[:: len(stays) // _MOST_ASSETS + 1]
        return {name: stays[name] for name in sorted({*spread, *sorted(failed)[:_MOST_ASSETS]})}

    def read(self, stays: dict[str, Stay], since: int, until: int) -> History:
        return narrowed(self._past.readings(stays, since, until, _most(stays)))

    def lessons(
        self, stays: dict[str, Stay], since: int, until: int, now: int, present: Bundle | None
    ) -> tuple[History, list[Period]]:
        """Return readings to learn from, and the periods in them that are not normal."""
        if present:  # thinned to an hour at most; not at all for forecasts, which may be kept
            step = max(present.profile.cadence.step, 0 if present.forecasters else HOUR)
            since = max(since, until - step * (_most(stays) // len(stays)))
        if not len(history := self.read(stays, since, until)):
            raise InputError("The history has no reading to learn from.")
        if present and not self._fleet.learns:  # whose other channels are for its limits and rules
            wanted = {*present.profile.channels, RUNNING}
            history = with_channels(history, [name for name in history.channels if name in wanted])
        if present and present.profile.cadence.has_usage:
            history = replace(history, usage_unit=present.profile.cadence.unit)
        cases, events = self._past.cases(stays), self._past.events(stays)
        return with_trouble(history, cases, events, now, self._learn_for // 2)

    def train(self, history: History, periods: list[Period], present: Bundle | None) -> Bundle:
        """Return a bundle, or raise InputError. One kind's trouble must not stop the others."""
        try:
            return train_bundle(
                history, present.profile.layout if present else self._layout,
                detector=present.detector.name if present and present.detector else None,
                planning_time=self._fleet.config.planning_time, periods=periods,
                plan=self._fleet.plan, former=present, forecasts=not lacking("train"),
            )  # fmt: skip
        except (ArithmeticError, ImportError, LookupError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            log.exception("Training failed.")
            raise InputError(f"Training met a fault in wearwatch: {error!r}.") from error

    def looks(
        self, stays: dict[str, Stay]
    ) -> Iterator[tuple[dict[str, Likeness], dict[str, list[str]]]]:
        """Yield the likenesses of assets that may be alike, and by reason those that have none."""
        by_channels: dict[frozenset[str], list[str]] = defaultdict(list)
        for name in sorted(stays, key=lambda asset: (stays[asset].first, asset)):
            by_channels[frozenset(stays[name].channels)].append(name)
        for channels, names in by_channels.items():
            looks, unfit = {}, defaultdict(list)
            count = max(_MOST_CELLS // (_READINGS_A_LOOK * max(len(channels), 50)), 1)
            for some in (names[start : start + count] for start in range(0, len(names), count)):
                since, until = stays[some[0]].first, max(stays[name].last for name in some)
                most = _READINGS_A_LOOK * len(some)
                read = dict(each_asset(self._past.readings(some, since, until, most)))
                for name in some:
                    if why := self._unfit(read.get(name)):
                        unfit[why].append(name)
                    else:
                        looks[name] = self._likeness(read[name])
            yield looks, unfit

    def look(self, history: History, periods: list[Period]) -> Likeness | None:
        """Return the likeness of the asset with the most healthy readings."""
        healthy = without(history, inside(history, periods))
        own = max((own for _, own in each_asset(healthy)), key=len, default=None)
        return self._likeness(own) if own and not self._unfit(own) else None

    def _unfit(self, own: History | None) -> str:
        if not own or not has_sensors(own):
            return "It has sent no value of a sensor."
        # A few readings from its commissioning, or one with a wrong date, are no start.
        if np.diff(own.time).clip(max=self._learn_for // 4).sum() < self._learn_for / 2:
            return "It has reported for less than half of learn_for."
        return ""

    def _likeness(self, own: History) -> Likeness:
        look = likeness(own)
        # Paces that thinning may have hidden all count as one.
        return msgspec.structs.replace(
            look, step=max(look.step, 3 * self._learn_for // _READINGS_A_LOOK)
        )


def _most(stays: dict[str, Stay]) -> int:
    channels = max(len(stay.channels) for stay in stays.values())
    return min(_READINGS_AN_ASSET * len(stays), _MOST_READINGS, _MOST_CELLS // max(channels, 1))
