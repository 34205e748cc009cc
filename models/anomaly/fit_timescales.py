"""Setting the charts' thresholds, on the errors of readings that the model never saw."""

from dataclasses import replace

import numpy as np

from models.anomaly.fit_sample import Sample, mean, means
from models.anomaly.timescales import LEVEL, RESIDUAL, UNREST, Timescales
from models.core.arrays import Floats
from models.core.step import new_state

# Views and spans in steps. The level has no long one: a machine may stay at any load it likes.
_VIEW, _SPAN = np.array([
    (RESIDUAL, 2), (LEVEL, 2), (RESIDUAL, 8), (UNREST, 8), (RESIDUAL, 32), (UNREST, 32),
    (RESIDUAL, 128), (UNREST, 128),
]).T.copy()  # fmt: skip
_USUAL = 0.9  # the quantile of spreads that stands for all operating states
_BLOCKS = 8  # of held-out time; a chart is used only if its span fits into one
_SIGMAS = 4.4  # deviations of a healthy mean
_MARGIN = 1.55  # over the highest healthy mean
_WORST_BLOCK = 4.0  # times the next one, at most: one bad episode doesn't set a threshold
_WIDTHS = np.array([[1.0], [1.4], [1.8]])  # by view: load and weather move the last two most
# A channel that seldom comes has shown less, and one value of it outlasts a trigger's delay.
_SELDOM = 2.5  # standard errors
_LEEWAY = 4.0  # deviations between assets
# A channel may drift by so many of its slow deviations. The more of its variance is slow, the less
# of its range a history has shown, and the further it goes in the end.
_ROOM, _WANDERING_ROOM = 3.0, 30.0
_SHORTEST_DRIFT = 100  # steps


def fit_timescales(sample: Sample, error: Floats, spread: Floats, causes: list[int]) -> Timescales:
    """Return charts for a sample and its held-out errors and spreads; none for the `causes`."""
    usual_spread, residual = np.exp(mean(np.log(spread))), error / spread
    change = np.abs(np.diff(residual, axis=0, prepend=np.nan))
    change[sample.bounds[:-1]] = np.nan
    # A rounded channel is restless or still by where it lies between two digits.
    grain = np.maximum(sample.floor, sample.resolution) / usual_spread
    calm = np.array([grain, mean(change) + grain + 0.02])
    unrest = np.sqrt((change + calm[0]) / calm[1])
    between, slow, whole = _deviations(
        sample, np.stack([residual, sample.z, unrest - mean(unrest)], axis=1)
    )
    # A few assets may agree on some channel by chance, so the other channels have a say.
    typical = np.median(between[RESIDUAL]) * min(1, 4 / sample.assets) ** 0.5
    between[RESIDUAL] = np.maximum(between[RESIDUAL], typical)
    gaps = 1 / np.maximum(mean(~np.isnan(sample.z)), 1e-3)
    charts = Timescales.of(
        view=_VIEW,
        span=_SPAN,
        threshold=np.full((len(_SPAN), len(grain)), np.inf),
        widest=np.quantile(np.where(np.isnan(spread), usual_spread, spread), _USUAL, axis=0) * 1.5,
        calm=calm,
        usual_unrest=mean(unrest),
        leeway=(_LEEWAY * between + 2 * slow)[:UNREST],
        room=slow * (_ROOM + _WANDERING_ROOM * slow / whole),
        leap=np.where(sample.measures, sample.size / 2, np.inf),
        patience=np.rint(2 * gaps),
        # What is slower than half an asset's history can't be told from that history.
        drift_span=max(len(sample.z) / sample.assets / 2, _SHORTEST_DRIFT),
    )
    credible = np.array([sample.credible / usual_spread, sample.credible, 0 * usual_spread])

    def bounds(charts: Timescales) -> Floats:
        seen = np.zeros((len(sample.z), *charts.threshold.shape), np.float32)
        state, every = new_state(charts, len(sample.asset)), np.ones(len(seen), bool)
        charts.advance(state, sample.run, every, sample.z, error, spread, seen)
        return np.maximum(_beyond_healthy(seen), credible[_VIEW]) * _WIDTHS[_VIEW]

    threshold = bounds(charts)
    # The first chart's threshold says what a flare is, and a healthy machine may have some.
    first = np.vstack([threshold[:1], charts.threshold[1:]]).astype(np.float32)
    threshold[-1] = bounds(replace(charts, threshold=first))[-1]
    values, span = np.count_nonzero(~np.isnan(sample.z), axis=0).clip(1), _SPAN[:, None]
    threshold *= 1 + _SELDOM * (np.sqrt(span / values) - np.sqrt(span / len(sample.z)))
    threshold[:, causes] = threshold[(span > _SPAN[0]) & (span > values / _BLOCKS)] = np.inf
    return replace(charts, threshold=threshold.astype(np.float32))


def _beyond_healthy(seen: Floats) -> Floats:
    """Return (charts, channels) bounds on the (readings, ...) means of healthy readings."""
    blocks = np.array_split(seen, _BLOCKS)
    peak, deviation = sizes = np.sort(
        [[np.abs(b).max(axis=0) for b in blocks], [np.sqrt((b**2).mean(axis=0)) for b in blocks]],
        axis=1,
    )
    sizes[:, -1] = np.minimum(sizes[:, -1], _WORST_BLOCK * sizes[:, -2])
    bound = np.maximum(_SIGMAS * np.sqrt((deviation**2).mean(axis=0)), _MARGIN * peak[-1])
    # A short history holds few independent long means, and understates them.
    bound *= 1 + np.sqrt(_SPAN / len(seen))[:, None] / 2
    # However sure it is, a change within the noise of one reading is no cause for a case.
    return np.maximum(bound, np.array([[1], [1], [0.5]])[_VIEW])


def _deviations(sample: Sample, views: Floats) -> tuple[Floats, Floats, Floats]:
    """Return (VIEWS, channels) deviations: between assets, slowly within one, and within in all."""
    _, starts, length = np.unique(sample.owner, return_index=True, return_counts=True)
    own = means(views, starts)
    centred = views - np.repeat(own, length, axis=0)
    between = mean(np.square(own - mean(own))) * len(own) / max(len(own) - 1, 1)
    blocks = np.clip(length // 16, 1, _BLOCKS)
    cuts = np.concatenate(
        [at + np.arange(n) * size // n for at, size, n in zip(starts, length, blocks, strict=True)]
    )
    noise = mean(np.square(np.diff(centred, axis=0))) / 2
    by_chance = noise * np.mean(1 / np.diff(cuts, append=len(views)))
    slow = np.maximum(mean(np.square(means(centred, cuts))) - by_chance, 0)
    return np.sqrt(between), np.sqrt(slow), np.sqrt(mean(centred**2)) + 1e-9
