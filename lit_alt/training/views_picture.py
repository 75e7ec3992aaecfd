"""A picture of what a regularizer feeds the network."""

import logging

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.module.soft_labels import HARD_LABELS, SoftLabels
from lit_alt.regularizers import Regularizer
from lit_alt.training.trial import trial_copies, trial_step

log = logging.getLogger(__name__)

IMAGES = 4
MOST_VIEWS = 8
TILE_PIXELS = 64


def sample_views(
    network: nn.Module,
    regularizer: Regularizer,
    data: ImageDataModule,
    soft_labels: SoftLabels = HARD_LABELS,
) -> Image.Image | None:
    """Draw a row for each of a few training images: the image, then each input of one step.

    The step runs on copies, on the CPU, and leaves the random state alone. It never raises.
    """
    try:
        with isolate_rng(include_cuda=False):
            step = trial_step(*trial_copies(network, regularizer), data, IMAGES, soft_labels)
        images = step.batch.images
        views = [view for inputs in step.inputs for view in inputs.split(IMAGES)]
        views = [view for view in views if view.shape[:2] == images.shape[:2]][:MOST_VIEWS]
        return _picture(images, views, data) if views else None
    except Exception as error:  # A user's classes can fail in any way, and the run is done.
        log.warning(f"There are no sample views: {error!r:.150}")
        return None


def _picture(images: Tensor, inputs: list[Tensor], data: ImageDataModule) -> Image.Image:
    # A user's DataModule may give images on any scale.
    ends = (0, 255) if images.dtype == torch.uint8 else (images.min(), images.max())
    plain, black, white = (
        data.applied_preprocessing.normalize(pixels, torch.float32)
        for pixels in (images, *(torch.full_like(images[:1], float(end)) for end in ends))
    )
    black, white = black[..., :1, :1], white[..., :1, :1]
    columns = [
        interpolate((view - black) / (white - black), TILE_PIXELS, mode="nearest-exact")
        for view in (plain, *inputs)
    ]
    tiles = torch.stack(columns, dim=1).flatten(0, 1)
    tiles = tiles if tiles.shape[1] == 3 else tiles[:, :1]
    grid = make_grid(tiles, nrow=len(columns), pad_value=1)
    return to_pil_image((255 * grid).round().clamp(0, 255).byte())
