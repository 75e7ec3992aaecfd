"""The pretrained weights that a model.backbone section asks of torchvision or timm."""

from typing import Any

from lightning.pytorch.utilities.seed import isolate_rng

from lit_alt.errors import InputError, describe_fault
from lit_alt.module.starting_weights.files import HUB, published_config
from lit_alt.module.starting_weights.state_dicts import Weights

Section = dict[str, Any]

TIMM_FOLDER = "local-dir:"
# What torchvision passes to these networks when it builds them with their weights.
IMPLIED_BY_WEIGHTS: dict[str, Section] = {
    "googlenet": {"transform_input": True, "aux_logits": False, "init_weights": False},
    "inception_v3": {"transform_input": True, "init_weights": False},
}


def without_download(backbone: Section) -> Section:
    """Return a model.backbone section that builds the same network, with no pretrained weights."""
    arguments = dict(backbone.get("init_args", {}))
    if not backbone["class_path"].startswith(("timm.", "torchvision.")):
        return backbone
    if weights := torchvision_entry(backbone):
        name = _torchvision_name(backbone)
        implied = IMPLIED_BY_WEIGHTS.get(name, {})
        if name.startswith("vit_"):
            implied = {"image_size": weights.meta["min_size"][0]}
        arguments = implied | arguments | {"weights": None}
    if "pretrained" in arguments:
        arguments["pretrained"] = False
    if "model_name" in arguments:  # timm knows its own models without asking the hub.
        arguments["model_name"] = arguments["model_name"].removeprefix(f"{HUB}timm/")
    return backbone | {"init_args": arguments}


def torchvision_weights(backbone: Section) -> Weights | None:
    """Have torchvision load the weights that a backbone names, if any, and return them.

    torchvision loads them only into a network of their own classes, so it builds one for itself.
    """
    weights = torchvision_entry(backbone)
    if not weights:
        return None
    from torchvision.models import get_model

    try:
        with isolate_rng(include_cuda=False):
            network = get_model(_torchvision_name(backbone), weights=weights, progress=False)
    except Exception as error:
        raise _cannot_get(weights.name, error) from error
    return network.state_dict()


def torchvision_entry(backbone: Section) -> Any:
    """Return torchvision's description of the weights that a backbone names, or None."""
    name = backbone.get("init_args", {}).get("weights")
    if not (name and backbone["class_path"].startswith("torchvision.")):
        return None
    from torchvision.models import get_model_weights  # It is slow to import.

    try:
        return get_model_weights(_torchvision_name(backbone)).verify(name)
    except (KeyError, ValueError, TypeError) as error:
        raise _cannot_get(name, error) from error


def timm_config(name: str) -> Section:
    """Return what timm records of a model's pretrained weights, without building the model."""
    if name.startswith((HUB, TIMM_FOLDER)):
        return timm_part(published_config(name.removeprefix(TIMM_FOLDER), "config.json"))
    import timm

    config = timm.get_pretrained_cfg(name)
    return config.to_dict() if config else {}


def timm_part(config: Section) -> Section:
    """Return the part of a config.json that describes timm's weights, or {} if it is not timm's."""
    return config.get("pretrained_cfg", config) if "architecture" in config else {}


def _torchvision_name(backbone: Section) -> str:
    function = backbone["class_path"].rpartition(".")[2]
    return backbone["init_args"]["name"] if function == "get_model" else function


def _cannot_get(name: str, error: Exception) -> InputError:
    return InputError(
        f"model.backbone.weights: cannot get {name}. {describe_fault(error)}. "
        "Leave it out, and give the weights as model.init_from."
    )
