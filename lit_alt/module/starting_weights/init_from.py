"""Loads model.init_from into a network."""

from typing import Any

from torch import nn

from lit_alt.module.starting_weights.files import (
    is_own_checkpoint,
    read_weights_file,
    sha256_of,
    split_source,
    weights_file,
)
from lit_alt.module.starting_weights.matching import load_matching
from lit_alt.module.starting_weights.state_dicts import pick_state_dict


def load_starting_weights(network: nn.Module, source: str) -> dict[str, Any]:
    """Load model.init_from into the network, and return what the run records of it."""
    path = weights_file(source)
    contents = read_weights_file(path)
    record: dict[str, Any] = {"file": str(path.absolute()), "sha256": sha256_of(path)}
    if is_own_checkpoint(contents, path):
        record["is_run"] = True
        if split_source(source)[1] is None:  # A method's own copy, such as a teacher, is no rival.
            state = contents["state_dict"]
            contents = {key: state[key] for key in state if key.startswith("backbone.")}
    weights = pick_state_dict(contents, network, source)
    return record | {"new_head": load_matching(network, weights, f"model.init_from ({source})")}
