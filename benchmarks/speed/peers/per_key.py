"""The bundle's models for one reading of one asset, as lean as we can write them.

A reading is one call of one compiled function, with the weights as its constants. That calls the
detector's own loops, and steps the LSTM itself, which for one reading is faster than ONNX Runtime.
It keeps what a stream of whole readings at known loads needs. It leaves out missing values,
resampling, sensor faults, what overhauls and people change, limits, rules, diagnosis and cases.
"""

import math

import numba
import numpy as np
import onnx
from msgspec.structs import astuple

from benchmarks.speed.peers.contest import BUNDLE, Reading
from models.anomaly.hmm import _filter
from models.anomaly.mixture import _errors
from models.anomaly.timescales import _advance

_compiled = numba.njit(error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
_F = np.float32

_DETECTOR, _NETWORK = BUNDLE.detector, BUNDLE.rul.network
assert not (_DETECTOR.autoencoder or _DETECTOR.weather or BUNDLE.rul.blend), "a model is lacking"
_M, _T, _H = _DETECTOR.mixture, _DETECTOR.timescales, _DETECTOR.health
_CENTRE, _SCALE, _BROAD = _DETECTOR.centre, _DETECTOR.scale, _F(_H.broad)
_MIXTURE = (
    _M.log_weight, _M.mean, _M.precision, *_M._diagonals, _M.doubt, _M.seen, _M.tails, _M.outlier,
    _M.most_outliers,
)  # fmt: skip
_CHARTS = (
    _T.view, *_T._tables, _T.widest, _T.calm, _T.usual_unrest, _T.leeway, _T.room, _T.leap,
    _T.patience, _T.settling, _T._constants,
)  # fmt: skip
_HEALTH = _H.transitions, _H.means, _H.deviation, _H.threshold
_ROW, _CLOSES = np.zeros(1, np.int64), np.ones(1, bool)

_ORIGIN, _WEIGHT, _CENTRES = BUNDLE.regimes._map
_PULL, _PUSH = 2 * _CENTRES * _WEIGHT, np.square(_CENTRES).sum(axis=1)
_MEAN, _DEVIATION = BUNDLE.regimes.mean, BUNDLE.regimes.deviation
_LOW, _HIGH, _SOFT = _NETWORK.trends.low, _NETWORK.trends.high, _F(_NETWORK.trends.soft_limit)
_AXES, _BASE = _NETWORK.trends.axes.transpose(1, 2, 0).copy(), _NETWORK.trends.origin
_CHANNELS, _TRENDS, _UNITS = len(_ORIGIN), _NETWORK.trends.count, _NETWORK.scale.units
_SETTLING, _OFFSET = _NETWORK.scale.settling, _NETWORK.scale.offset
_LIFE = 207  # cycles: the median life that the network's graph divides age by

_SIZE, _HEAD_BIAS, _OUT_BIAS, _IN, _BACK, _BIAS, _HEAD, _OUT = map(
    onnx.numpy_helper.to_array, onnx.load_from_string(_NETWORK.graph).graph.initializer
)
_GATES = np.hstack([_IN[0], _BIAS.reshape(2, -1).sum(axis=0)[:, None], _BACK[0]]).T.copy()
_GATES[: 2 * _TRENDS] /= np.tile(_SIZE, 2)[:, None]
_GATES[:, : 3 * _UNITS] /= 2  # so that one tanh serves the three sigmoids too
_INPUTS = len(_GATES)  # they end with the hidden state

_FIRST = {name: one[None] for name, one in _T.blank().items()} | {
    "belief": _H.blank()[None],
    "inputs": np.zeros(_INPUTS, _F),
    "cell": np.zeros(_UNITS, _F),
    "age": np.zeros((), np.int64),
    "likeliest": np.zeros(1, np.int64),
}
_STATE = np.dtype([(name, one.dtype, one.shape) for name, one in _FIRST.items()], align=True)
_BLANK = np.array([tuple(_FIRST.values())], _STATE).view(np.uint8)  # bytes are quickest to pass


class Asset:
    """One key's state, in memory."""

    def __init__(self) -> None:
        self._state = _BLANK.copy()

    def score(self, reading: Reading) -> tuple[float, float]:
        """Return the share of the life cap that is left, and the anomaly score."""
        scores = _score(self._state, astuple(reading.values))
        if reading.failure:
            self._state = _BLANK.copy()
        return scores


@_compiled
def _score(stored, given):
    state, values = stored.view(_STATE)[0], np.empty(_CHANNELS, _F)
    for j in range(_CHANNELS):
        values[j] = given[j]
    return _life(state, values), _anomaly(state, values)


@_compiled
def _anomaly(s, values):
    wide, one = np.empty((5, 1, _CHANNELS), _F), np.full((5, 1), np.nan, _F)
    z, error, spread = wide[0], wide[1], wide[2]
    for j in range(_CHANNELS):
        z[0, j] = (values[j] - _CENTRE[j]) / _SCALE[j]
    _errors(z, *_MIXTURE, error, spread, s.likeliest)
    _advance(
        _ROW, _CLOSES, z, error, spread, *_CHARTS, s.pool, s.recent, s.means, s.home, s.drift,
        s.level, s.peak, s.excused, s.noise, s.fence, s.side, s.leaps, s.seen, s.missed,
        one[0], one[1], one[2], one[3], one[4], wide[3], wide[4], wide[:0],
    )  # fmt: skip
    one[0, 0] = max(one[0, 0], one[2, 0] / _BROAD)
    _filter(s.belief, _ROW, _CLOSES, one[0], *_HEALTH)
    return one[0, 0]


@_compiled
def _life(state, values):
    regime, best = 0, -np.inf
    for other in range(len(_PULL)):
        nearness = -_PUSH[other]
        for j in range(_CHANNELS):
            nearness += _PULL[other, j] * (values[j] - _ORIGIN[j])
        if nearness > best:
            regime, best = other, nearness
    work, inputs, age = np.empty(4 * _UNITS, _F), state.inputs, state.age
    for j in range(_CHANNELS):
        z = min(max((values[j] - _MEAN[regime, j]) / _DEVIATION[regime, j], _LOW[j]), _HIGH[j])
        work[j] = z * _SOFT / (abs(z) + _SOFT)
    for k in range(_TRENDS):
        trend = _BASE[regime, k]
        for j in range(_CHANNELS):
            trend += _AXES[regime, k, j] * work[j]
        if age < _SETTLING:
            inputs[_TRENDS + k] += (trend - inputs[_TRENDS + k]) / (age + 1)
        change = trend - inputs[_TRENDS + k]
        inputs[k], inputs[2 * _TRENDS + k] = trend, change / (3 + abs(change) / 3)
    at, state.age = 3 * _TRENDS, age + 1
    inputs[at], inputs[at + 1] = min(age / _LIFE, 2.5) - 0.5, min(age / 30, 2) - 1
    inputs[at + 2], inputs[at + 3] = 2 / (age + 2), 1

    _multiply(inputs, _GATES, work)
    for k in range(4 * _UNITS):
        work[k] = _tanh(work[k])
    half, hidden = _F(0.5), inputs[_INPUTS - _UNITS :]
    for k in range(_UNITS):
        kept = (work[2 * _UNITS + k] * half + half) * state.cell[k]
        state.cell[k] = kept + (work[k] * half + half) * work[3 * _UNITS + k]
        hidden[k] = (work[_UNITS + k] * half + half) * _tanh(state.cell[k])

    _multiply(hidden, _HEAD, work)
    centre, spread = _OUT_BIAS[0], _OUT_BIAS[1]
    for k in range(len(_OUT)):
        active = max(work[k] + _HEAD_BIAS[k], _F(0))
        centre, spread = centre + active * _OUT[k, 0], spread + active * _OUT[k, 1]
    centre, spread = min(max(centre, -4), 3), 0.02 + 1 / (1 + math.exp(1.5 - spread))
    below = math.exp(centre + spread**2 / 2) * _normal(-centre / spread - spread)
    return (below + _normal(centre / spread)) * (1 + _OFFSET) - _OFFSET


@_compiled
def _multiply(vector, matrix, result):
    result[:] = 0
    for i in range(matrix.shape[0]):
        factor = vector[i]
        for k in range(matrix.shape[1]):
            result[k] += factor * matrix[i, k]


@_compiled
def _tanh(x):
    """Lambert's continued fraction, which is within 1e-5 and, unlike libm, is vectorised."""
    x = min(max(x, _F(-6.3)), _F(6.3))
    s = x * x
    above = (((s + _F(990)) * s + _F(135135)) * s + _F(4729725)) * s + _F(34459425)
    below = (((_F(45) * s + _F(13860)) * s + _F(945945)) * s + _F(16216200)) * s + _F(34459425)
    return x * above / below


@_compiled
def _normal(score):
    return 0.5 + 0.5 * math.erf(score * math.sqrt(0.5))


# Compiled now, or a consumer would stall on its first reading.
_score(_BLANK.copy(), tuple(_MEAN[0].tolist()))
