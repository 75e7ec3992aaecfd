"""Keeps PyTorch's threads from slowing each other down on a busy machine."""

from collections.abc import Mapping

# A thread that waits for another spins before it sleeps, by default for milliseconds. On a busy
# machine it thereby holds the core that the other needs. These limits, for GNU's OpenMP in turns of
# a loop and for Intel's and LLVM's in milliseconds, still bridge the gap between two operations.
SHORT_SPINS = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1"}


def waiting_defaults(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to add before PyTorch loads: none, if the user has chosen how threads wait."""
    if any(name in environment for name in ("OMP_WAIT_POLICY", *SHORT_SPINS)):
        return {}
    return dict(SHORT_SPINS)
