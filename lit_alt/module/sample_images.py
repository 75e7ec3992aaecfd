"""Images for a network before it trains: a few to try it on, and a sample to initialise it."""

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.loaders import batch_size_for
from lit_alt.data.splits import Split
from lit_alt.errors import InputError, describe_fault
from lit_alt.utils.seeding import seeded_generator

# Not 2, so that a network which mixes up its axes cannot pass on two classes.
TRIAL_IMAGES = 3
INITIALISING_IMAGES = 5000  # Of 32 × 32 pixels. Larger images are fewer in proportion.


def trial_images(network: nn.Module, data: ImageDataModule) -> Tensor:
    """A few normalised test images, with the device and type of the network's weights."""
    test = data.splits.test
    return _normalised(network, data, test, torch.arange(TRIAL_IMAGES) % len(test))


def initialize_from_data(network: nn.Module, data: ImageDataModule) -> None:
    """Call the network's `initialize_from`, if it has one, on a sample of training images."""
    if not callable(initialize := getattr(network, "initialize_from", None)):
        return
    with isolate_rng(include_cuda=False):  # Reading may draw numbers, and a cached read may not.
        data.prepare_data()
        train = data.splits.train
        order = torch.randperm(len(train), generator=seeded_generator(data.seed, "initialize"))
        count = batch_size_for(INITIALISING_IMAGES, data.normalised_shape)
        images = _normalised(network, data, train, order[:count])
    try:
        with torch.no_grad():
            initialize(images)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model.backbone's initialize_from failed: {describe_fault(error)}."
        ) from error


def _normalised(network: nn.Module, data: ImageDataModule, split: Split, rows: Tensor) -> Tensor:
    weights = (tensor for tensor in network.parameters() if tensor.is_floating_point())
    like = next(weights, torch.empty(0))
    images, _ = split.batch(rows)
    return data.applied_preprocessing.normalize(images.to(like.device), like.dtype)
