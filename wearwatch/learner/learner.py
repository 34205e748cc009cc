"""Decides when a fleet's assets are learned and learned again. It goes by the fleet's own time."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from agent.config.fleet import Fleet
from agent.wording import moment
from models.bundle.bundle import Bundle
from models.bundle.kinds import Likeness, find_kinds
from models.core.arrays import NEVER
from models.core.errors import InputError
from models.core.history import Layout
from models.core.wording import counted, span
from wearwatch.learner.ledger import ADOPTED, Decision, Ledger
from wearwatch.learner.past import Past, Stay
from wearwatch.learner.study import Study
from wearwatch.learner.trial import run_trial

_JOINS = "It reads like the assets that have this bundle."
_NEARLY = 0.8  # of `learn_for`, from which an asset is learned along with one that is due
_RETRIES = 4  # in the usual wait, after a try that came to nothing
_TRIAL = 0.25  # the latest share of what the present bundle has not seen

Stays = dict[str, Stay]


class Learner:
    """Writes decisions to a fleet's ledger. Announcing them to its engines is the caller's."""

    def __init__(self, fleet: Fleet, past: Past, ledger: Ledger, layout: Layout) -> None:
        self._fleet, self._past, self._ledger = fleet, past, ledger
        self._study = Study(fleet, past, layout)
        self._learn_for = fleet.config.learn_for
        self._every = fleet.config.retrain_every or 2 * self._learn_for

    def work(self, catch_up: Callable[[], None] | None = None) -> Iterator[Decision]:
        """Yield the decisions that are due. New assets come first.

        `catch_up` returns once the past holds all that is scored by now. Partitions reach it in
        turn, and alike assets that are learned apart might not share a bundle.
        """
        stays = self._past.stays()
        waiting = self._waiting(stays)
        if any(stay.last >= self._due(asset, stay) for asset, stay in waiting.items()):
            if catch_up:
                catch_up()
                waiting = self._waiting(stays := self._past.stays())
            early = round((1 - _NEARLY) * self._learn_for)
            yield from self._learn(
                {a: stay for a, stay in waiting.items() if stay.last >= self._due(a, stay) - early}
            )
        failed = {e.asset: e.time for e in self._past.events(stays) if e.kind == "failure"}
        for first in [group[0] if group else None for group in self.groups()]:
            assets = self.group_of(first)  # which a smaller kind may just have joined
            known = [stays[asset] for asset in assets or stays if asset in stays]
            if known and max(stay.last for stay in known) >= min(
                self._next_training(assets, known), self._spoilt(assets or [], failed)
            ):
                yield self.retrain(assets, stays)

    def next_time(self, stays: Stays, after: int) -> int:
        """Return when something next falls due, if the assets go on reporting."""
        times = [self._due(asset, stay) for asset, stay in self._waiting(stays).items()]
        times += (self._next_training(assets, []) for assets in self.groups())
        return min((time for time in times if time > after), default=-NEVER)

    def groups(self) -> list[list[str] | None]:
        """Return the assets of each bundle, the fewest first. None stands for a whole fleet."""
        groups = {name: [*assets] for name, assets in self._ledger.kinds().items()}
        for asset, bundle in self._fleet.library.of.items():
            if not self._ledger.bundle_id(asset):
                groups.setdefault(bundle.id, []).append(asset)
        return [*sorted(groups.values(), key=len)] or [None] * bool(self._fleet.bundle.models)

    def group_of(self, asset: str | None) -> list[str] | None:
        """Return the assets that share an asset's bundle; none if it has no bundle."""
        if name := self._ledger.bundle_id(asset):
            return self._ledger.kinds().get(name)
        return next((group for group in self.groups() if not group or asset in group), [])

    def bundle_of(self, asset: str | None) -> Bundle:
        """Return the bundle that scores an asset now, or the one of all."""
        if name := self._ledger.bundle_id(asset):
            return self._ledger.bundle(name)
        return self._fleet.library.of.get(asset or "", self._fleet.bundle)

    def retrain(self, assets: list[str] | None, stays: Stays) -> Decision:
        """Find a candidate for assets that share a bundle, or for all, and put it on trial."""
        stays = {name: stays[name] for name in assets or stays if name in stays}
        one = assets[0] if assets else None
        present, adopted = self.bundle_of(one), self._ledger.bundle_id(one)
        now = max(stay.last for stay in stays.values())
        try:
            found = self._find_better(present, stays, now)
        except InputError as error:
            found = {"outcome": "failed", "why": str(error)}
        self._ledger.refresh()
        if self._ledger.bundle_id(one) != adopted:
            found = {"outcome": "failed", "why": "The bundle was changed while this one trained."}
        return self._ledger.write(time=now, assets=assets, replaces=present.id, **found)

    def _find_better(self, present: Bundle, stays: Stays, now: int) -> dict[str, object]:
        """Return the fields of a decision."""
        study, origin = self._study, self._ledger.origin.get(present.id)
        first = min(stay.first for stay in stays.values())
        seen = origin.trained_until if origin else present.profile.report["history"].get("last")
        cut = now - round(_TRIAL * (now - max(first, seen if seen and seen < now else first)))
        chosen = study.choose(stays)
        # From earlier on, so that assets have settled, and wear builds up as it really did.
        tried, look = study.read(chosen, cut - self._learn_for, now), None
        if not (tried.time > cut).any():
            raise InputError("No reading is left to try a candidate on.")
        trial_of = partial(
            run_trial, self._fleet, present, history=tried, since=cut, lead=self._learn_for // 2,
            cases=self._past.cases(chosen), events=self._past.events(chosen),
        )  # fmt: skip
        history, periods = study.lessons(chosen, first, cut, now, present)
        if origin and origin.likeness and (look := study.look(history, periods)):
            look = msgspec.structs.replace(look, step=origin.likeness.step)  # not as thinned
            # A short time may have set apart assets that are alike. Together they learn more.
            twin = self._twin(look, len(stays), present.id)
            if twin and (trial := trial_of(self._ledger.bundle(twin))).passed:
                why = f"{_JOINS} {trial.words()}"
                return {"outcome": "joined", "why": why, "trial": trial, "bundle": twin}
        trial = trial_of(candidate := study.train(history, periods, present))
        why = f"Trained up to {moment(cut)}, and tried on the next {span(now - cut)}. "
        found = {"outcome": "turned down", "why": why + trial.words(), "trial": trial}
        if trial.passed:
            name = self._ledger.keep(candidate)
            found |= {
                "outcome": "retrained",
                "bundle": name,
                "trained_until": cut,
                "likeness": look,
            }
        return found

    def _waiting(self, stays: Stays) -> Stays:
        learns = self._fleet.learns
        return {a: stay for a, stay in stays.items() if learns and not self._ledger.bundle_id(a)}

    def _due(self, asset: str, stay: Stay) -> int:
        if tried := self._ledger.last.get(asset):
            return max(tried.time + self._learn_for // _RETRIES, stay.first + self._learn_for)
        return stay.first + self._learn_for

    def _next_training(self, assets: list[str] | None, stays: list[Stay]) -> int:
        whom: list[str] | list[None] = assets or [None]
        if not (told := [*filter(None, map(self._ledger.last.get, whom))]):
            return min(stay.first for stay in stays) + self._every
        last = min(told, key=lambda one: one.time)
        return last.time + self._every // (1 if last.outcome in ADOPTED else _RETRIES)

    def _spoilt(self, assets: list[str], failed: dict[str, int]) -> int:
        """Return when to train again because a failure has shown that wear was learned."""
        times = [-NEVER]
        for asset in failed.keys() & assets:
            origin = self._ledger.origin.get(self._ledger.bundle_id(asset) or "")
            if (
                origin
                and not origin.replaces  # a later one has seen so much more that it matters little
                and origin.time < failed[asset] < (origin.trained_until or 0) + self._learn_for
            ):
                due = failed[asset] + self._learn_for // 2  # with some healthy time after it
                times += [due] * (due > self._ledger.last[asset].time)
        return min(times)

    def _learn(self, stays: Stays) -> Iterator[Decision]:
        """Give new assets the bundle of their kind, or one of their own."""
        # Only `learn_for` is vouched for. More is taken only where that was not enough.
        ends = {
            asset: stay._replace(last=min(stay.last, stay.first + self._learn_for))
            for asset, stay in stays.items()
            if asset not in self._ledger.last
        }
        for looks, unfit in self._study.looks(stays | ends):
            for why, assets in unfit.items():
                yield self._failed({asset: stays[asset] for asset in assets}, why)
            for kind in find_kinds(looks):
                until = max(ends.get(asset, stays[asset]).last for asset in kind)
                yield self._learn_kind({a: stays[a] for a in kind}, until, looks[kind[0]])

    def _twin(self, look: Likeness, size: int, but: str = "") -> str | None:
        """Return the bundle of the largest kind that resembles one, if that has `size` assets."""
        kinds, origin = self._ledger.kinds(), self._ledger.origin
        for name in sorted(kinds.keys() - {but}, key=lambda name: (-len(kinds[name]), name)):
            other = origin[name].likeness
            if len(kinds[name]) >= size and other and other.resembles(look):
                return name
        return None

    def _learn_kind(self, stays: Stays, until: int, look: Likeness) -> Decision:
        since, now = min(s.first for s in stays.values()), max(s.last for s in stays.values())
        write = partial(self._ledger.write, time=now, assets=list(stays))
        if twin := self._twin(look, len(stays)):
            return write(outcome="joined", why=_JOINS, bundle=twin)
        study = self._study
        try:
            bundle = study.train(*study.lessons(study.choose(stays), since, until, now, None), None)
        except InputError as error:
            return self._failed(stays, str(error))
        assert bundle.detector
        readings = counted(bundle.detector.report.readings, "healthy reading")
        why, name = f"Trained on {readings}, up to {moment(until)}.", self._ledger.keep(bundle)
        return write(outcome="learned", bundle=name, why=why, trained_until=until, likeness=look)

    def _failed(self, stays: Stays, why: str) -> Decision:
        first, now = max(s.first for s in stays.values()), max(s.last for s in stays.values())
        tries = [d.time for d in self._ledger.decisions if stays.keys() & {*(d.assets or ())}]
        # A first date may be wrong, so the wait counts from the first try.
        overdue = now - max(first + self._learn_for, min(tries, default=now)) >= self._learn_for
        return self._ledger.write(
            time=now, assets=list(stays), outcome="failed", why=why, overdue=overdue
        )
