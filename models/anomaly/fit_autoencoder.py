"""Training the autoencoder with Adam, on a Student likelihood. Its gradient is short enough to
write out, which spares each of a plant's many small trainings the seconds that torch takes to load.
"""

import numpy as np

from models.anomaly.autoencoder import Autoencoder
from models.core.arrays import Floats, Ints

_HIDDEN = 32
_STEPS, _BATCH, _RATE, _DECAY = 500, 64, 0.015, 0.1
TAILS = 5.0  # degrees of freedom


def fit_autoencoder(
    z: Floats, run: Ints, residual: Floats, random: np.random.Generator
) -> Autoencoder | None:
    """Return a network that predicts (readings, channels) residuals; None without whole readings.

    `z` stands in time order within each (readings,) `run`. A NaN residual is not learned from.
    """
    residual = np.where(np.isnan(residual).all(axis=0), 0, residual)  # a channel that is not judged
    usable = np.flatnonzero(~np.isnan(residual).any(axis=1))
    if len(usable) < _BATCH:
        return None
    channels = z.shape[1]
    low, high = np.quantile(z[usable], [0.001, 0.999], axis=0).astype(np.float32)
    weights = {
        "encode": random.standard_normal((2, channels, _HIDDEN)) / np.sqrt(2 * channels),
        "bias": random.standard_normal(_HIDDEN) / 2,
        "decode": np.zeros((2, channels, _HIDDEN)),
        "decode_bias": np.zeros((2, channels)),
    }
    network = Autoencoder(low, high, **{n: w.astype(np.float32) for n, w in weights.items()})
    past = np.full((run[-1] + 1, channels), np.nan, np.float32)
    inputs = network.inputs(past, run, np.ones(len(z), bool), z)
    moments = {name: np.zeros((2, *weight.shape), np.float32) for name, weight in weights.items()}
    for step in range(1, _STEPS + 1):
        rate, batch = _RATE * (1 - step / _STEPS), random.choice(usable, _BATCH)
        for name, slope in _gradient(network, inputs[batch], residual[batch]).items():
            (mean, square), weight = moments[name], getattr(network, name)
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
            weight -= rate * (move + _DECAY * weight)
    return network


def _gradient(network: Autoencoder, inputs: Floats, residual: Floats) -> dict[str, Floats]:
    inputs, decode = inputs.transpose(2, 0, 1), network.decode.transpose(1, 2, 0)
    part = inputs @ network.encode.swapaxes(0, 1)  # (channels, readings, hidden)
    code = np.maximum(part.sum(axis=0) + network.bias - part, 0)
    shift, widening = (code @ decode + network.decode_bias.T[:, None]).transpose(2, 0, 1)
    bounded = widening.clip(-network.most_widening, network.most_widening)
    miss = (residual.T - shift) * np.exp(-bounded)
    pull = (TAILS + 1) * miss / (TAILS + miss**2)
    wider = 1 - pull * miss
    # At its bound, a widening is only moved back towards the allowed range.
    wider *= (widening == bounded) | (wider * widening > 0)
    outer = np.stack([-pull * np.exp(-bounded), wider], axis=2)
    inner = outer @ decode.swapaxes(1, 2) * (code > 0)
    return {
        "encode": (inputs.swapaxes(1, 2) @ (inner.sum(axis=0) - inner)).swapaxes(0, 1),
        "bias": inner.sum(axis=(0, 1)),
        "decode": (code.swapaxes(1, 2) @ outer).transpose(2, 0, 1),
        "decode_bias": outer.sum(axis=1).T,
    }
