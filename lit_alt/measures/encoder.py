"""The features that a pretrained encoder gives images, kept on disk so that each is found once."""

import hashlib
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from lightning.pytorch.utilities.seed import isolate_rng
from platformdirs import user_cache_path
from torch import Tensor
from torch.nn.functional import interpolate
from tqdm import tqdm

from lit_alt.errors import InputError, RunError, check_range, describe_fault
from lit_alt.measures.encoder_models import ImageModel, load_image_model, source_of
from lit_alt.module.speedups import cpu_has_bfloat16
from lit_alt.utils.files import atomic_writer, expand_home

DEFAULT_ENCODER = "facebook/dinov2-small"
DEFAULT_SIZE = 224
SMALLEST_SIZE = 16
BATCH_SIZES = {"cpu": 8, "accelerator": 128}
IMAGES_PER_FILE = 256
CACHE_FORMAT = 2  # Raise it whenever a model would give an image other features.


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
        source, versions = source_of(self.name), []
        if Path(source).is_dir():
            versions = sorted(file.stat().st_mtime_ns for file in Path(source).iterdir())
        cache = os.environ.get("LIT_ALT_CACHE", user_cache_path("lit_alt"))
        key = _digest(repr((CACHE_FORMAT, source, versions, self.size, self.dtype)).encode())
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
        model, found = self._loaded, []
        mean = torch.tensor(model.mean, device=self.device).view(-1, 1, 1)
        std = torch.tensor(model.std, device=self.device).view(-1, 1, 1)
        for some in pixels.split(BATCH_SIZES.get(self.device.type, BATCH_SIZES["accelerator"])):
            images = some.to(self.device).float().expand(-1, 3, -1, -1) / 255
            images = interpolate(images, self.size, mode="bicubic", antialias=True).clamp(0, 1)
            try:
                found.append(model.features(((images - mean) / std).to(self.dtype)))
            except torch.OutOfMemoryError:
                raise
            except (ValueError, AssertionError, RuntimeError) as error:
                raise InputError(
                    f"{self.name} cannot take images of {self.size} pixels. "
                    f"{describe_fault(error)}. Give another encoder_size."
                ) from error
            bar.update(len(some))
        return torch.cat(found).float().cpu().numpy()

    @cached_property
    def _loaded(self) -> ImageModel:
        with isolate_rng(include_cuda=False):  # The cache must not decide what a run draws next.
            model = load_image_model(self.name, self.size)
        model.network.to(self.device, self.dtype).eval()
        return model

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
