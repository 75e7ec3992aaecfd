"""Loads a pretrained image model through the library that owns it: timm or transformers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from lit_alt.errors import InputError, describe_fault
from lit_alt.module.starting_weights.files import HUB, published_config
from lit_alt.module.starting_weights.libraries import TIMM_FOLDER, timm_config
from lit_alt.utils.files import expand_home


class ImageModel(NamedTuple):
    """A model, with the normalisation that it declares for pixels from 0 to 1."""

    network: nn.Module
    features: Callable[[Tensor], Tensor]  # From normalised images to a row for each.
    mean: Sequence[float]
    std: Sequence[float]


def source_of(name: str) -> str:
    """Spell an encoder's name as a folder's whole path, hf-hub:OWNER/NAME, or a name of timm's."""
    folder = expand_home(name.removeprefix(TIMM_FOLDER))
    if folder.is_dir():
        return str(folder.resolve())
    return HUB + name.removeprefix(HUB) if "/" in name else name


def load_image_model(name: str, size: int) -> ImageModel:
    """Load the model that `name` means, for square images of the side `size`."""
    source = source_of(name)
    is_folder = expand_home(source).is_dir()
    try:
        if not (is_folder or source.startswith(HUB)):
            return _from_timm(source, size)
        if "architecture" in published_config(source, "config.json"):  # Only timm writes this key.
            return _from_timm(TIMM_FOLDER + source if is_folder else source, size)
        return _from_transformers(source)
    except ImportError as error:
        raise InputError(
            "A pretrained encoder needs timm and transformers. "
            "Install them: pip install timm transformers"
        ) from error
    except Exception as error:  # Each library, and each kind of connection, has errors of its own.
        raise InputError(
            f"{name} is not a run's folder, and cannot be loaded as an image encoder. "
            f"{describe_fault(error)}. Check its name, and the connection."
        ) from error


def _from_timm(name: str, size: int) -> ImageModel:
    import timm

    # timm rescales the position table of a model that is built for one size.
    sized = {"img_size": size} if timm_config(name).get("fixed_input_size") else {}
    network = timm.create_model(name, pretrained=True, num_classes=0, **sized)
    declared = network.pretrained_cfg
    return ImageModel(network, network, declared["mean"], declared["std"])


def _from_transformers(source: str) -> ImageModel:
    from transformers import AutoImageProcessor, AutoModel

    revision = None
    if source.startswith(HUB):
        source, _, revision = source.removeprefix(HUB).partition("@")
    processor = AutoImageProcessor.from_pretrained(source, revision=revision or None)
    network, loading = AutoModel.from_pretrained(
        source, revision=revision or None, output_loading_info=True
    )
    if hasattr(network.config, "mask_ratio"):  # Or a masked autoencoder would drop random patches.
        network.config.mask_ratio = 0.0
    # A model of images and texts, such as CLIP, has a method for the images alone.
    encode = getattr(network, "get_image_features", network)
    pooler_is_trained = not any("pooler" in key for key in loading["missing_keys"])
    has_class_token = any(key.endswith("cls_token") for key in network.state_dict())

    def features(images: Tensor) -> Tensor:
        return _pooled(encode(pixel_values=images), pooler_is_trained, has_class_token)

    if not getattr(processor, "do_normalize", True):
        return ImageModel(network, features, [0.0], [1.0])
    return ImageModel(network, features, processor.image_mean, processor.image_std)


def _pooled(output: Any, pooler_is_trained: bool, has_class_token: bool) -> Tensor:
    """Take the model's own pooling. Failing that, take its class token, or the mean."""
    pooled = getattr(output, "pooler_output", None)
    if pooled is not None and pooler_is_trained:
        return pooled.flatten(1)
    last = output.last_hidden_state
    if last.ndim == 4:
        return last.mean(dim=(2, 3))
    return last[:, 0] if has_class_token else last.mean(dim=1)
