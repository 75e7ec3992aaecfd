"""The weights that a network starts from: a library's pretrained ones, or model.init_from.

The library that owns a network loads its weights. A file follows one rule: everything but the heads
must match. No code from a file is ever run.
"""

from lit_alt.module.starting_weights.files import sha256_of, weights_file
from lit_alt.module.starting_weights.init_from import load_starting_weights
from lit_alt.module.starting_weights.libraries import torchvision_weights, without_download
from lit_alt.module.starting_weights.matching import load_matching

__all__ = [
    "load_matching",
    "load_starting_weights",
    "sha256_of",
    "torchvision_weights",
    "weights_file",
    "without_download",
]
