"""A picture of what a regularizer feeds the network."""

import copy
import logging
from typing import Any

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import Split
from lit_alt.regularizers import Batch, Regularizer, Step
from lit_alt.seeding import seeded_generator
from lit_alt.sharding import Shard

log = logging.getLogger(__name__)

IMAGES = 4
MOST_VIEWS = 8
TILE_PIXELS = 64


def sample_views(
    network: nn.Module, regularizer: Regularizer, data: ImageDataModule
) -> Image.Image | None:
    """A row for each of a few training images: itself, then each input of one step.

    The step runs on copies, on the CPU, and leaves the random state alone. It never raises.
    """
    try:
        with isolate_rng(include_cuda=False), torch.compiler.set_stance("force_eager"):
            batch = _small_batch(data)
            inputs = _inputs_of_one_step(*copy.deepcopy((network, regularizer)), batch, data)
            return _picture(batch.images, inputs, data) if inputs else None
    except Exception as error:  # A user's classes can fail in any way, and the run is done.
        log.warning(f"There are no sample views: {error!r:.150}")
        return None


def _small_batch(data: ImageDataModule) -> Batch:
    def some_of(split: Split) -> tuple[Tensor, Tensor]:
        order = torch.randperm(len(split), generator=seeded_generator(data.seed, "views"))
        return split.batch(order[torch.arange(IMAGES) % len(split)])

    splits = data.splits
    unlabelled = None if splits.labelled is splits.train else some_of(splits.train)[0]
    reference = some_of(splits.reference)[0] if splits.reference else None
    return Batch(*some_of(splits.labelled), unlabelled, reference)


def _inputs_of_one_step(
    network: nn.Module, regularizer: Regularizer, batch: Batch, data: ImageDataModule
) -> list[Tensor]:
    inputs: list[Tensor] = []

    def record(_: nn.Module, arguments: tuple[Any, ...]) -> None:
        # Several views may come as one batch.
        inputs.extend(arguments[0].detach().clone().split(IMAGES))

    network.cpu().float().train().register_forward_pre_hook(record)
    generator, shard = seeded_generator(data.seed, "views", "step"), Shard()
    augment = data.preprocessing.augmenter(generator, shard, torch.float32)
    regularizer.cpu().float().train()(network, batch, Step(1.0, generator, augment, shard))
    return [view for view in inputs if view.shape[:2] == batch.images.shape[:2]][:MOST_VIEWS]


def _picture(images: Tensor, inputs: list[Tensor], data: ImageDataModule) -> Image.Image:
    # A user's DataModule may give images on any scale.
    ends = (0, 255) if images.dtype == torch.uint8 else (images.min(), images.max())
    plain, black, white = (
        data.preprocessing.normalize(pixels, torch.float32)
        for pixels in (images, *(torch.full_like(images[:1, :, :1, :1], float(e)) for e in ends))
    )
    columns = [
        interpolate((view - black) / (white - black), TILE_PIXELS, mode="nearest-exact")
        for view in (plain, *inputs)
    ]
    tiles = torch.stack(columns, dim=1).flatten(0, 1)
    tiles = tiles if tiles.shape[1] == 3 else tiles[:, :1]
    grid = make_grid(tiles, nrow=len(columns), pad_value=1)
    return to_pil_image((255 * grid).round().clamp(0, 255).byte())
