"""The anomaly detector of a bundle: how far each channel is from what it should read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from models.anomaly.autoencoder import Autoencoder
from models.anomaly.hmm import Health
from models.anomaly.isolation_forest import Forest
from models.anomaly.mixture import Mixture
from models.anomaly.overhaul import Overhaul, Reading
from models.anomaly.report import Report
from models.anomaly.saturation import Saturation
from models.anomaly.timescales import RESIDUAL, SEVERE, Timescales
from models.anomaly.twins import Twins
from models.anomaly.weather import Weather
from models.core.arrays import Bools, Floats, Ints
from models.core.compiled import compiled
from models.core.errors import InputError
from models.core.model import Model, Score, Setting, Trigger
from models.core.step import Block, State, new_state
from models.core.stored import load_fields, save_fields
from models.core.wording import counted

DETECTORS = ("hmm", "knn", "isolation_forest", "autoencoder", "autoencoder_hmm")
DEFAULT_DETECTOR = "autoencoder_hmm"
_FURTHEST = 1e5  # standard deviations, so that a wild reading can be squared
RAISED = 0.7  # of the threshold
_STAGES = {
    "mixture": Mixture, "timescales": Timescales, "health": Health, "overhaul": Overhaul,
    "autoencoder": Autoencoder, "forest": Forest, "weather": Weather, "twins": Twins,
    "saturation": Saturation,
}  # fmt: skip


def check_name(name: str) -> str:
    """Return a detector's name, or raise InputError."""
    if name not in DETECTORS:
        raise InputError(f'--detector: there is no "{name}". Choose from {", ".join(DETECTORS)}.')
    return name


class Expectation(NamedTuple):
    """Readings against what they should be. All are (readings, channels), in standard units."""

    z: Floats
    error: Floats
    spread: Floats


@dataclass(frozen=True)
class Detector(Model):
    """Expected values, charts of the differences, and the state of health that they add up to."""

    name: str
    centre: Floats  # (channels,); NaN for a channel that training never saw healthy
    scale: Floats  # (channels,)
    plausible: Floats  # (2, channels), the ends of what a healthy asset could be expected to read
    mixture: Mixture
    timescales: Timescales
    health: Health
    overhaul: Overhaul
    report: Report
    autoencoder: Autoencoder | None = None
    forest: Forest | None = None
    weather: Weather | None = None
    twins: Twins | None = None
    saturation: Saturation | None = None

    signal = "anomaly"
    title, heading = "anomaly detector", "Anomalies"
    scores = (
        Score("anomaly_score", "Anomaly score", "Anomaly score; 1 is the threshold."),
        Score("health_state", "Health state", "Health state; 0 is the healthiest."),
    )
    forecasts = False

    @property
    def units(self) -> Floats:
        """Return what a deviation of 1 is worth, in proportion, in each channel's own unit."""
        return self.timescales.threshold[0] * self.timescales.widest * self.scale

    def blank(self) -> State:
        state = self.timescales.blank() | self.overhaul.blank()
        state |= {"belief": self.health.blank(), "age": np.array(-1)}
        if self.autoencoder:
            state["past"] = np.full(len(self.scale), np.nan, np.float32)
        return state

    def advance(self, state: State, block: Block) -> dict[str, Floats]:
        """Return the scores, "news", "shock", "blind", "lowered", "deviation" and "expected".

        The last two are for each channel: in standard deviations, and in the channel's own unit.
        """
        closes = block.age > np.concatenate([state["age"][block.rows][None], block.age[:-1]])
        state["age"][block.rows] = block.age[-1]
        # What one reading after a repair teaches changes how the next is read.
        watched = min(int(state["watch"][block.rows].max()), len(closes))
        cuts = sorted({*range(watched + 1), len(closes)})
        parts = [
            self._judge(state, block.rows, closes[start:stop], block.values[start:stop])
            for start, stop in pairwise(cuts)
        ]
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def expect(self, state: State, row: Ints, closes: Bools, values: Floats) -> Expectation:
        """Compare (readings, channels) values with what the others say that they should be."""
        z, unsure = self.standardise(values)
        likeliest = np.empty(len(z), np.int64)
        error, spread = self.mixture.errors(z, likeliest)
        if self.autoencoder:
            self.autoencoder.refine(
                state["past"], row, closes, self.mixture.complete(z), error, spread
            )
        if self.twins:
            self.twins.part(self.mixture, z, likeliest, error, spread)
        return Expectation(z, error, spread if unsure is None else np.hypot(spread, unsure))

    def errors(self, z: Floats) -> tuple[Floats, Floats]:
        """Return (readings, channels) errors and spreads as `expect` does, but knowing no past."""
        likeliest = np.empty(len(z), np.int64)
        error, spread = self.mixture.errors(z, likeliest)
        if self.twins:
            self.twins.part(self.mixture, z, likeliest, error, spread)
        return error, spread

    def standardise(self, values: Floats) -> tuple[Floats, Floats | None]:
        """Return (readings, channels) in standard units and known weather, and how unsurely."""
        z = (
            ((values - self.centre) / self.scale)
            .clip(-_FURTHEST, _FURTHEST)
            .astype(np.float32, copy=False)
        )
        unsure = None
        if self.weather and (effect := self.weather.effect(z)).any():
            z, unsure = z - effect, np.float32(self.weather.slope_error) * effect
        if self.saturation:
            self.saturation.censor(values, z, self.mixture)
        return z, unsure

    def normal(self, values: Floats) -> tuple[Floats, Floats]:
        """Return what one asset's (readings, channels) should have read, and how surely."""
        row, every = np.zeros(len(values), np.int64), np.ones(len(values), bool)
        _, error, spread = self.expect(new_state(self, 1), row, every, values)
        return values - error * self.scale, spread * self.scale

    def triggers(self, setting: Setting) -> list[Trigger]:
        # Beside a failure model, that one says better how urgent gradual wear is.
        severe: Literal["warning", "critical"] = "warning" if setting.others else "critical"
        return [
            Trigger(
                "anomaly", "anomaly_score", 1.0, "warning", worse=lambda _: 1.0, news="news",
                by_regime=True,
            ),
            # It lasts, or a fault that shows in one part of a working cycle would page in each.
            Trigger("severe_anomaly", "anomaly_score", SEVERE, severe, ends_with="anomaly"),
            Trigger("shock", "shock", 1.0, "critical", delay=1, held_by="anomaly", voids=True),
            Trigger("lowered", "lowered", 1.0, "info"),
        ]  # fmt: skip

    def describe(self, scores: Mapping[str, float], on: Collection[str]) -> tuple[str, str]:
        if "shock" in on:
            return "has a sudden, grave fault", ""
        if {"anomaly", "severe_anomaly"} & set(on):
            easing = scores["anomaly_score"] < RAISED
            return (
                "has been nearer to normal lately" if easing else "has left its normal behaviour",
                "",
            )
        return "reads lower since its repair", "That is taken as its new normal."

    def account(self, setting: Setting) -> str:
        report = self.report
        method = "straight-line relations"
        if report.states > 1:
            method = (
                "nearest neighbours"
                if self.name == "knn"
                else counted(report.states, "operating state")
            )
        if self.autoencoder:
            method += " and an autoencoder"
        elif self.name.startswith("autoencoder"):
            method += ", which an autoencoder didn't clearly beat"
        return (
            f"Detector {self.name}, from {report.readings:,} healthy readings. It expects values "
            f"by {method}. Its thresholds are set on time that was held out."
        )

    def distance(self, scores: Mapping[str, Floats]) -> Floats:
        return 1 / (1 + scores["anomaly_score"])

    def repair(self, state: State, row: int) -> None:
        raised = state["peak"][row] >= RAISED
        self.overhaul.start(state, row, raised & (state["level"][row] < 0))
        self.timescales.repair(state, row, raised)
        state["belief"][row], state["age"][row] = self.health.blank(), -1

    def dismiss(self, state: State, row: int) -> None:
        self.timescales.dismiss(state, row)

    def allow(self, state: State, row: int, noise: Floats) -> None:
        """Start an asset's evidence afresh, and expect at least (channels,) `noise` of it."""
        self.timescales.restart(state, row)
        state["noise"][row], state["belief"][row] = noise / self.scale, self.health.blank()

    def save(self, folder: Path) -> None:
        (folder / "detector.json").write_bytes(msgspec.json.encode([self.name, self.report]))
        np.savez(
            folder / "units.npz", centre=self.centre, scale=self.scale, plausible=self.plausible
        )
        for name in _STAGES:
            if stage := getattr(self, name):
                save_fields(folder / f"{name}.npz", stage)

    @classmethod
    def load(cls, folder: Path) -> Self:
        paths = {name: folder / f"{name}.npz" for name in _STAGES}
        stages: Any = {n: load_fields(p, _STAGES[n]) for n, p in paths.items() if p.exists()}
        text = (folder / "detector.json").read_bytes()
        name, report = msgspec.json.decode(text, type=tuple[str, Report])
        with np.load(folder / "units.npz") as units:
            return cls(name=name, report=report, **units, **stages)

    def _judge(self, state: State, rows: Ints, closes: Bools, values: Floats) -> dict[str, Floats]:
        shape, row = closes.shape, np.concatenate([rows] * len(closes))
        closes, values = closes.ravel(), values.reshape(len(row), -1)
        gain = state["gain"].take(row, axis=0)
        seen = self.expect(state, row, closes, values / gain)
        _widen(seen.spread, row, gain, state["noise"])
        verdicts = self.timescales.advance(state, row, closes, *seen)
        steadied, health = self.health.follow(
            state["belief"], row, verdicts.score, verdicts.breadth
        )
        score = steadied if self.name.endswith("hmm") else verdicts.score
        if self.forest:
            score = np.maximum(score, self.forest.score(verdicts.deviation))
        expected = _expected(values, verdicts.shift, self.scale, gain, self.plausible)
        lowered = np.where(closes, np.float32(0), np.float32(np.nan))
        if state["watch"][rows].any():  # and so there is one step
            # While a fall is the news, the evidence is what the asset's kind would read.
            told = self._learn_overhaul(state, rows, seen) & (gain < 1).any(axis=1) & ~(score >= 1)
            if told.any():
                expected[told] = normal = values[told] / gain[told]
                verdicts.deviation[told] = (values[told] - normal) / self.scale / seen.spread[told]
            lowered += told
        outputs = {
            "anomaly_score": score, "health_state": health, "news": verdicts.news,
            "shock": verdicts.shock, "blind": verdicts.blind,
            "lowered": lowered, "deviation": verdicts.deviation, "expected": expected,
        }  # fmt: skip
        return {name: one.reshape(shape + one.shape[1:]) for name, one in outputs.items()}

    def _learn_overhaul(self, state: State, rows: Ints, seen: Expectation) -> Bools:
        """Show one reading of each asset to the overhaul's watch; return which it still watches."""
        watched = state["watch"][rows] > 0
        rows, zero = rows[watched], self.centre / self.scale
        z, error, spread = (one[watched] for one in seen)
        reading = Reading(z + zero, z - error + zero, spread, state["drift"][rows, RESIDUAL])
        centres, deviations = self.mixture.states
        for row in self.overhaul.learn(state, rows, reading, centres + zero, deviations).tolist():
            self.timescales.restart(state, row)
            # A gain takes the place of the asset's own offset, which would otherwise count twice.
            lowered = state["gain"][row] < 1
            state["home"][row, :, lowered] = 0
            state["seen"][row, lowered] = self.timescales.settling
        return watched


@compiled
def _widen(spread: Floats, row: Ints, gain: Floats, noise: Floats) -> None:
    """Allow for accepted noise. A sensor's own noise doesn't fall with what it reads, either."""
    for at, asset in enumerate(row):
        for j in range(spread.shape[1]):
            wider = spread[at, j] / gain[at, j]
            spread[at, j] = noise[asset, j] if noise[asset, j] > wider else wider


@compiled
def _expected(values: Floats, shift: Floats, scale: Floats, gain: Floats, ends: Floats) -> Floats:
    expected = np.empty_like(shift)
    for at in range(len(values)):
        for j in range(len(scale)):
            one = values[at, j] - shift[at, j] * (scale[j] * gain[at, j])
            # Where many channels are far off, what each says of the others can be absurd.
            low, high = ends[0, j] * gain[at, j], ends[1, j]
            expected[at, j] = high if one > high else low if one < low else one
    return expected
