"""Spectral complexity for networks with skip connections, in logarithms so that none overflows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp


class Layer(NamedTuple):
    """An affine map, and then any 1-Lipschitz activation that keeps 0.

    Attributes:
        operator_norm: Of its linear part.
        distance: The (2,1)-norm of that part less a reference, such as its initialisation.
        offset: The norm of its output at input 0.
    """

    operator_norm: float
    distance: float
    offset: float = 0.0


class Residual(NamedTuple):
    """The sum of two chains. An empty one is the identity."""

    branch: "Chain"
    skip: "Chain"


Chain = Sequence[Layer | Residual]


class _Logs(NamedTuple):
    lipschitz: float
    output_norm: float
    terms: list[float]  # cᵢ Λᵢ of each layer, with Λᵢ up to the chain's output.


def log10_spectral_complexity(network: Chain, input_norm: float) -> float:
    """log₁₀ of R = (Σ (cᵢ Λᵢ)^(2/3))^(3/2). For a plain chain that is the notes' section 4.3.

    cᵢ is layer i's distance times a bound on its input's norm. Λᵢ bounds the Lipschitz constant
    from its output to the network's. The extension to skip connections is unverified.
    """
    terms = np.array(_through(network, _log(input_norm)).terms)
    return float(logsumexp(terms * 2 / 3)) * 3 / 2 / math.log(10)


def _through(chain: Chain, norm: float) -> _Logs:
    lipschitz, terms = 0.0, list[float]()
    for part in chain:
        if isinstance(part, Layer):
            gain = _log(part.operator_norm)
            step = _Logs(gain, _add(gain + norm, _log(part.offset)), [_log(part.distance) + norm])
        else:
            one, two = _through(part.branch, norm), _through(part.skip, norm)
            gain, output = (
                _add(one.lipschitz, two.lipschitz),
                _add(one.output_norm, two.output_norm),
            )
            step = _Logs(gain, output, one.terms + two.terms)
        terms = [term + step.lipschitz for term in terms] + step.terms
        lipschitz, norm = lipschitz + step.lipschitz, step.output_norm
    return _Logs(lipschitz, norm, terms)


def _log(value: float) -> float:
    return math.log(value) if value else -math.inf


def _add(first: float, second: float) -> float:
    return float(np.logaddexp(first, second))
