"""The features that a pretrained encoder gives images, kept on disk so that each is found once."""

import hashlib
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from platformdirs import user_cache_path
from torch import Tensor
from torch.nn.functional import interpolate
from tqdm import tqdm

from lit_alt.errors import InputError, RunError, check_range
from lit_alt.module.speedups import cpu_has_bfloat16
from lit_alt.utils.files import atomic_writer, expand_home

DEFAULT_ENCODER = "facebook/dinov2-small"
DEFAULT_SIZE = 224
SMALLEST_SIZE = 16
BATCH_SIZES = {"cpu": 8, "accelerator": 128}
IMAGES_PER_FILE = 256


@dataclass
class Encoder:
    """A frozen image model. It is loaded only when the cache lacks an image's features.

    Args:
        name: A model on the Hugging Face Hub, a timm model, or a folder that holds either kind.
        size: The side, in pixels, to which images are scaled.
        device: Where the model runs: in bfloat16 if the device has instructions for that.
    """

    name: str
    size: int
    device: torch.device

    def __post_init__(self) -> None:
        check_range("The encoder's image size", self.size, SMALLEST_SIZE)
        on_gpu = self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        on_cpu = self.device.type == "cpu" and cpu_has_bfloat16()
        self.dtype = torch.bfloat16 if on_gpu or on_cpu else torch.float32
        self._source, version = self.name if "/" in self.name else f"timm/{self.name}", []
        if (local := expand_home(self.name)).is_dir():
            self._source = str(local.resolve())
            version = sorted(file.stat().st_mtime_ns for file in local.iterdir())
        cache = os.environ.get("LIT_ALT_CACHE", user_cache_path("lit_alt"))
        key = _digest(repr((self._source, version, self.size, self.dtype)).encode())
        self._folder = expand_home(cache) / "features" / key if cache else None

    def features(self, pixels: Tensor) -> Tensor:
        """Return a row of features, on the CPU, for each uint8 image in NCHW order."""
        if pixels.shape[1] not in (1, 3):
            raise InputError(
                f"An encoder takes images of 1 or 3 channels, and these have {pixels.shape[1]}. "
                "Use another run as the surrogate."
            )
        shape = repr(tuple(pixels.shape[1:])).encode()
        keys = [_digest(shape + image.tobytes()) for image in pixels.cpu().numpy()]
        missing = list({key: row for row, key in enumerate(keys) if key not in self._known}.items())
        with tqdm(total=len(missing), desc=self.name, unit="image", disable=not missing) as bar:
            for start in range(0, len(missing), IMAGES_PER_FILE):
                new, rows = zip(*missing[start : start + IMAGES_PER_FILE], strict=True)
                self._remember(new, self._encode(pixels[list(rows)], bar))
        return torch.from_numpy(np.stack([self._known[key] for key in keys]))

    @torch.no_grad()
    def _encode(self, pixels: Tensor, bar: "tqdm[Any]") -> np.ndarray:
        (model, mean, std), found = self._loaded, []
        for some in pixels.split(BATCH_SIZES.get(self.device.type, BATCH_SIZES["accelerator"])):
            images = some.to(self.device).float().expand(-1, 3, -1, -1) / 255
            images = interpolate(images, self.size, mode="bicubic", antialias=True).clamp(0, 1)
            try:
                output = model(pixel_values=((images - mean) / std).to(self.dtype))
            except (ValueError, AssertionError) as error:  # As from a model of one fixed size.
                raise InputError(
                    f"{self.name} failed: {error} Give another encoder_size."
                ) from error
            # A transformer's class token, since its pooler may be untrained.
            tokens = output.last_hidden_state
            found.append(tokens[:, 0] if tokens.ndim == 3 else output.pooler_output.flatten(1))
            bar.update(len(some))
        return torch.cat(found).float().cpu().numpy()

    @cached_property
    def _loaded(self) -> tuple[Any, Tensor, Tensor]:
        """The model, and the mean and the deviation by which its inputs are normalised."""
        try:
            from transformers import AutoImageProcessor, AutoModel

            processor = AutoImageProcessor.from_pretrained(self._source)
            model = AutoModel.from_pretrained(self._source)
        except ImportError as error:
            raise InputError(
                "A pretrained encoder needs timm and transformers. "
                "Install them: pip install timm transformers"
            ) from error
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.name} is not a run's folder, and cannot be loaded as an image encoder: "
                f"{str(error).splitlines()[0]} Check its name, and the connection."
            ) from error
        timm = getattr(processor, "data_config", None)
        stated = (
            (timm["mean"], timm["std"]) if timm else (processor.image_mean, processor.image_std)
        )
        mean, std = torch.tensor(stated, device=self.device)[:, :, None, None]
        return model.to(self.device, self.dtype).eval(), mean, std

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        known: dict[str, np.ndarray] = {}
        for path in sorted(self._folder.glob("*.npz")) if self._folder else ():
            # A damaged file costs only the time to find its features again.
            with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
                known.update(zip(stored["keys"].tolist(), stored["features"], strict=True))
        return known

    def _remember(self, keys: tuple[str, ...], features: np.ndarray) -> None:
        self._known.update(zip(keys, features, strict=True))
        if self._folder:
            # A file of its own, since several runs may share the cache at once.
            with suppress(RunError), atomic_writer(self._folder / f"{uuid.uuid4()}.npz") as file:
                np.savez(file, keys=keys, features=features)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
