"""Finding twins, and how far they move together when healthy."""

import numpy as np

from models.anomaly.fit_sample import Sample, mean
from models.anomaly.mixture import Mixture
from models.anomaly.twins import Twins, alone

_ALIKE = 0.7  # the correlation within the states from which two channels are twins
_SWING = 0.5  # of its highest state, below which a channel that meters the load reads in its lowest
_ODD = 3.0  # spreads, from which an error is no mere doubt about the state
_MARGIN = 1.55  # over the furthest healthy move
_USELESS = 1.0  # deviations of the whole history: so large a move shows in the plain level


def fit_twins(sample: Sample, mixture: Mixture) -> Twins | None:
    """Return the twins that the remaining channels tell well enough, if there are any."""
    if mixture.seen == 1:  # all that follows the load is alike
        return None
    variance = np.diag(mixture.within)
    first = (mixture.within**2 >= _ALIKE**2 * np.outer(variance, variance)).argmax(axis=0)
    least, zero = np.full(len(first), np.inf), -sample.centre / sample.scale
    # A share means little of a temperature, which the seasons move by more than a fault does.
    reads = np.abs(mixture.states[0] - zero)
    meters = reads.min(axis=0) < _SWING * reads.max(axis=0)
    for j in np.flatnonzero(np.bincount(first) > 1).tolist():
        if first[j] == j and meters[j]:
            error, spread = alone(mixture, first, j, sample.z)
            odd = np.where(np.abs(error) > _ODD * spread, np.abs(error), 0)
            lasting = np.minimum(odd[1:], odd[:-1]).max()  # a lone spike counts for nothing
            least[j] = np.maximum(_MARGIN * lasting, mixture.outlier * np.exp(mean(np.log(spread))))
    least[~(least < _USELESS)] = np.inf
    return Twins(first, zero, least) if np.isfinite(least).any() else None
