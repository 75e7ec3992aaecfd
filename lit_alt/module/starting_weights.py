"""Loads the weights that a network starts from: model.init_from, or a library's pretrained ones."""

import argparse
import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from lit_alt.errors import InputError, describe_fault
from lit_alt.runs.checkpoint import check_archive
from lit_alt.runs.folder import RunFolder, check_format_version
from lit_alt.runs.validity import lineage
from lit_alt.utils.files import expand_home, read_error

log = logging.getLogger(__name__)

HUB = "hf-hub:"
FILES_IN_A_FOLDER = ("checkpoints/last.ckpt", "model.safetensors", "pytorch_model.bin")
# The keys under which training scripts save a state dict.
WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "network", "module")
MOST_KEYS_SHOWN = 4
# With pretrained weights, torchvision builds these two differently.
BUILT_FOR_THEIR_WEIGHTS = ("googlenet", "inception_v3")

Weights = Mapping[str, Tensor]


def load_starting_weights(network: nn.Module, source: str) -> dict[str, Any]:
    """Load model.init_from into the network, and return what the run records of it."""
    path = weights_file(source)
    weights, earlier = _read_weights(path)
    record: dict[str, Any] = {"file": str(path.absolute()), "sha256": sha256_of(path)}
    run = RunFolder(path.parent.parent)
    if path.parent == run.checkpoint.parent and run.result.exists():
        earlier = run.read_result()
    if earlier:
        record["run"] = lineage(earlier | {"kept_checkpoint": path.name != run.checkpoint.name})
    return record | {"new_head": load_matching(network, weights, f"model.init_from ({source})")}


def weights_file(source: str) -> Path:
    """Find the file that model.init_from means, and download it if it is on the hub."""
    if source.startswith(HUB):
        from huggingface_hub import hf_hub_download  # It is slow to import.

        repository, _, revision = source.removeprefix(HUB).partition("@")
        try:
            return Path(hf_hub_download(repository, "model.safetensors", revision=revision or None))
        except Exception as error:  # Each kind of connection has errors of its own.
            raise InputError(
                f"model.init_from: cannot download model.safetensors of {repository}. "
                f"{describe_fault(error)}. Check the name, or give a folder that holds the file."
            ) from error
    place = expand_home(source)
    for path in place, *(place / name for name in FILES_IN_A_FOLDER):
        if path.is_file():
            return path
    raise InputError(
        f"model.init_from: there are no weights at {place}. Give a file of weights, a run's "
        f"folder, a folder with model.safetensors, or {HUB}OWNER/NAME."
    )


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_matching(network: nn.Module, weights: Weights, source: str) -> list[str]:
    """Load the weights, or name the keys that do not fit.

    A last layer for another number of classes keeps its fresh values. Returns its keys.
    """
    own = network.state_dict(keep_vars=True)
    weights = _without_prefix(weights, own, source)
    reshaped = {
        key: (tuple(weights[key].shape), tuple(own[key].shape))
        for key in own
        if key in weights and not nn.parameter.is_lazy(own[key])
        if weights[key].shape != own[key].shape
    }
    last_layer = [key for key, _ in network.named_parameters()][-1].rpartition(".")[0]
    head = [
        key
        for key, (given, needed) in reshaped.items()
        if key.rpartition(".")[0] == last_layer and given[1:] == needed[1:]
    ]
    faults = {
        # Batch norm has counted its batches only since PyTorch 0.4.1.
        "missing": [k for k in own if k not in weights and not k.endswith("num_batches_tracked")],
        "not in the network": [key for key in weights if key not in own],
        "of another shape": [
            f"{key} is {given} for {needed}"
            for key, (given, needed) in reshaped.items()
            if key not in head
        ],
    }
    if lines := [f"  {fault}: {_some(keys)}" for fault, keys in faults.items() if keys]:
        remedy = "Give model.backbone the class and the arguments that these weights came from."
        raise InputError("\n".join([f"{source} does not fit the network:", *lines, remedy]))
    if head:
        log.warning(f"{source} has another number of classes, so {_some(head)} start afresh.")
    network.load_state_dict({k: v for k, v in weights.items() if k not in head}, strict=False)
    return head


def without_download(backbone: dict[str, Any]) -> dict[str, Any]:
    """Return a model.backbone section that builds the same network, with no pretrained weights."""
    path, arguments = backbone["class_path"], dict(backbone.get("init_args", {}))
    if not path.startswith(("timm.", "torchvision.")) or path.endswith(BUILT_FOR_THEIR_WEIGHTS):
        return backbone
    arguments |= {k: v for k, v in {"pretrained": False, "weights": None}.items() if k in arguments}
    if "model_name" in arguments:  # timm knows its own models without asking the hub.
        arguments["model_name"] = arguments["model_name"].removeprefix(f"{HUB}timm/")
    return backbone | {"init_args": arguments}


def torchvision_weights(backbone: dict[str, Any]) -> Weights | None:
    """Download the weights that a torchvision backbone names, if any.

    torchvision would load them only for ImageNet's 1,000 classes.
    """
    name = backbone.get("init_args", {}).get("weights")
    if not name or without_download(backbone) == backbone:
        return None
    from torchvision.models import get_model_weights  # It is slow to import.

    try:
        named = get_model_weights(backbone["class_path"].rpartition(".")[2]).verify(name)
        return named.get_state_dict(progress=False, check_hash=True, weights_only=True)
    except Exception as error:
        raise InputError(
            f"model.backbone.weights: cannot get {name}. {describe_fault(error)}. "
            "Leave it out, and give the weights as model.init_from."
        ) from error


def _read_weights(path: Path) -> tuple[Weights, dict[str, Any]]:
    """Read a state dict from inside any usual wrappers, without running code from the file.

    Also returns what the file says of its run, if it is one of lit_alt's checkpoints.
    """
    try:
        check_archive(path)
        with torch.serialization.safe_globals([argparse.Namespace]):
            is_safetensors = path.suffix.lower() == ".safetensors"
            found: Any = (
                load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
            )
    except PermissionError as error:
        raise read_error(path, error) from error
    except Exception as error:  # A damaged file fails in many ways.
        raise InputError(
            f"Cannot read {path}: it is damaged, or holds pickled code, which is never run. "
            "Save only the weights: torch.save(network.state_dict(), FILE)."
        ) from error
    if isinstance(found, Mapping) and {"format_version", "checksums"} <= found.keys():
        check_format_version(found, path)
        own = {k: v for k, v in found["state_dict"].items() if k.startswith("backbone.")}
        return own, {**found, "seed": found["config"]["seed_everything"]}
    while isinstance(found, Mapping) and (
        inner := next((found[key] for key in WRAPPERS if isinstance(found.get(key), Mapping)), None)
    ):
        found = inner
    items = found.items() if isinstance(found, Mapping) else ()
    weights = {str(k).replace("_orig_mod.", ""): v for k, v in items if isinstance(v, Tensor)}
    if not weights:
        raise InputError(
            f"{path} holds no state dict, by itself or under {', '.join(WRAPPERS)}. "
            "Save one: torch.save(network.state_dict(), FILE)."
        )
    return weights, {}


def _without_prefix(weights: Weights, own: Weights, source: str) -> Weights:
    """Drop the prefix, such as `module.`, under which most of the network's keys are found."""
    prefixes = {key[: at + 1] for key in weights for at, letter in enumerate(key) if letter == "."}
    matches = {prefix: sum(prefix + key in weights for key in own) for prefix in ["", *prefixes]}
    most = max(matches.values())
    best = sorted(prefix for prefix in matches if matches[prefix] == most)
    if not best[0]:
        return weights
    if len(best) > 1:
        raise InputError(f"{source} holds several networks: {_some(best)}. Save one by itself.")
    if others := [key for key in weights if not key.startswith(best[0])]:
        log.warning(f"{source}: the network is under {best[0]} Left out are {_some(others)}.")
    return {k.removeprefix(best[0]): v for k, v in weights.items() if k.startswith(best[0])}


def _some(keys: list[str]) -> str:
    shown, more = ", ".join(keys[:MOST_KEYS_SHOWN]), len(keys) - MOST_KEYS_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
