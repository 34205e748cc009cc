"""Training the anomaly detector. Each choice and each threshold rests on held-out time."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from models.anomaly.detector import DEFAULT_DETECTOR, Detector, check_name
from models.anomaly.fit_episodes import find_episodes
from models.anomaly.fit_expected import Expected, fit_expected
from models.anomaly.fit_hmm import fit_health
from models.anomaly.fit_sample import Sample, draw_sample, mean
from models.anomaly.fit_timescales import fit_timescales
from models.anomaly.fit_twins import fit_twins
from models.anomaly.overhaul import Overhaul
from models.anomaly.report import Episode, Report, Sensitivity
from models.anomaly.saturation import fit_saturation
from models.anomaly.timescales import RESIDUAL, UNREST, Timescales
from models.anomaly.weather import fit_weather, trusting
from models.core.arrays import Bools, Floats
from models.core.errors import InputError
from models.core.history import History
from models.core.roles import SETPOINT, named
from models.core.step import new_state
from models.regimes.lessons import Lessons

FEWEST_READINGS = 15
_MOST_LEFT_OUT = 0.4  # more, and what is left is no longer plainly the normal
_WORN = 0.05  # the last share of a run, which shows the way that its wear went
# Less of these is no improvement.
_OUTPUTS = re.compile(
    "^(?!.*(vib|noise|sound|accel|temp|drop|diff))"
    ".*(flow|press|speed|rpm|output|level|effici|through|capac|volt|head|thrust)",
    re.I,
)


def train(lessons: Lessons) -> Detector:
    return fit_detector(lessons.steps, lessons.seed, lessons.method, lessons.healthy)


def fit_detector(
    history: History, seed: int, name: str | None = None, healthy: Bools | None = None
) -> Detector:
    """Return a detector for the `healthy` readings of a `by_asset` history of running steps."""
    random = np.random.default_rng(seed)
    healthy = np.ones(len(history), bool) if healthy is None else healthy
    if np.count_nonzero(healthy & ~np.isnan(history.values).all(axis=1)) < FEWEST_READINGS:
        raise InputError(
            f"The history has fewer than {FEWEST_READINGS} healthy readings of a running machine, "
            "too few to learn what is normal. Give a longer one; a few hundred readings are a "
            "good start."
        )
    sample = draw_sample(history, healthy)
    kept, episodes = np.ones(len(sample.z), bool), []
    for start, stop, channel, peak in find_episodes(sample, random):
        kept[start:stop] = False
        first, last = history.time[sample.rows[[start, stop - 1]]].tolist()
        asset = history.assets[sample.owner[start]]
        episodes.append(Episode(asset, first, last, history.channels[channel], peak > 0))
    bad = 1 - float(kept.mean())
    if 0 < bad <= _MOST_LEFT_OUT:
        sample = draw_sample(history, np.isin(np.arange(len(history)), sample.rows[kept]))
    detector = detector_of(sample, history.channels, name, random, _falling(history, sample))
    report = replace(detector.report, episodes=episodes, bad=bad, cleaned=bad <= _MOST_LEFT_OUT)
    saturation = fit_saturation(history.channels, history.values[sample.rows])
    return replace(detector, report=report, saturation=saturation)


def detector_of(
    sample: Sample,
    channels: list[str],
    name: str | None,
    random: np.random.Generator,
    falling: Collection[int] = (),
) -> Detector:
    """Return a detector that takes all of a sample as normal. Wear lowers `falling` channels."""
    name = check_name(name or DEFAULT_DETECTOR)
    expected = fit_expected(sample, name, random)
    weather = fit_weather(channels, sample.z, expected.mixture)
    outdoors = weather.channels.tolist() if weather else []
    mixture = trusting(expected.mixture, weather) if weather else expected.mixture
    chosen = named(SETPOINT, channels)
    setpoints = [] if chosen.all() else np.flatnonzero(chosen).tolist()
    charts = fit_timescales(sample, expected.error, expected.spread, outdoors + setpoints)
    state, every = new_state(charts, len(sample.asset)), np.ones(len(sample.z), bool)
    seen = charts.advance(state, sample.run, every, sample.z, expected.error, expected.spread)
    forest = None
    if name == "isolation_forest":
        from models.anomaly.fit_isolation_forest import fit_forest

        forest = fit_forest(seen.deviation, int(random.integers(2**31)))
    positive = mean(sample.z * sample.scale + sample.centre <= 0) < 0.01
    less_is_better = [not (_OUTPUTS.search(c) or j in falling) for j, c in enumerate(channels)]
    notable = charts.leeway[RESIDUAL] + 0.6 * charts.threshold[charts.view == RESIDUAL].min(axis=0)
    report = Report(
        readings=len(sample.z),
        assets=sample.assets,
        states=mixture.seen,
        weather=[channels[j] for j in outdoors],
        sensitivity=_sensitivity(sample, channels, charts, expected),
        totals=list(sample.totals),
        setpoints=[channels[j] for j in setpoints],
        unrelated=list(sample.unrelated),
    )
    return Detector(
        name, sample.centre, sample.scale, _plausible(sample), mixture, charts,
        fit_health(seen.score, seen.breadth, len(channels)),
        Overhaul(sample.measures & positive & less_is_better, notable),
        report, expected.autoencoder, forest, weather, fit_twins(sample, mixture),
    )  # fmt: skip


def _plausible(sample: Sample) -> Floats:
    """Return (2, channels): the healthy range and half as much again, but never across zero."""
    ends = [np.fmin.reduce(sample.z), np.fmax.reduce(sample.z)]
    low, high = np.array(ends) * sample.scale + sample.centre
    wider = np.array([low - (high - low) / 2, high + (high - low) / 2])
    return np.array([wider[0].clip(np.where(low >= 0, low / 2, -np.inf)), wider[1]], np.float32)


def _falling(history: History, sample: Sample) -> list[int]:
    """Return the channels that were lower than normal before the history's failures."""
    bounds = history.run_bounds()
    ends = bounds[1:][history.failure[bounds[1:] - 1]]
    spans = np.ceil(_WORN * np.diff(bounds)[history.failure[bounds[1:] - 1]]).astype(int)
    late = [mean(history.values[end - span : end]) for end, span in zip(ends, spans, strict=True)]
    if not late:
        return []
    return np.flatnonzero(np.quantile(late, 0.25, axis=0) < sample.centre - sample.scale).tolist()


def _sensitivity(
    sample: Sample, channels: list[str], charts: Timescales, expected: Expected
) -> list[Sensitivity]:
    """Return, for each channel that was seen, the steps that its charts would notice."""
    unit = np.array([np.exp(mean(np.log(expected.spread))), np.ones(len(channels))]) * sample.scale
    shifts = charts.view != UNREST
    threshold, view, span = charts.threshold[shifts], charts.view[shifts], charts.span[shifts]
    # A mean has gone 86% of the way to a step after twice its span, and `patience` is two values.
    sizes: Floats = threshold * unit[view] / 0.86
    creep = ((threshold + charts.room[view]) * unit[view]).min(axis=0)
    sudden = sizes[span == span[0]].min(axis=0)
    best = (sizes <= 1.1 * sizes.min(axis=0)).argmax(axis=0)
    return [
        Sensitivity(
            channel, float(sample.size[j] * sample.scale[j]), float(sudden[j]),
            float(sizes[best[j], j]), int(span[best[j]] * charts.patience[j]), float(creep[j]),
        )
        for j, channel in enumerate(channels)
        if not np.isnan(sample.centre[j]) and np.isfinite(sizes[0, j])
    ]  # fmt: skip
