"""DataModules that hold their images as uint8 tensors on the training device."""

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.data.benchmarks import CIFAR10, CIFAR100, SVHN
from lit_alt.data.custom import Custom
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.digits import Digits
from lit_alt.data.splits import Split

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "SVHN",
    "Custom",
    "Digits",
    "ImageDataModule",
    "Preprocessing",
    "Split",
]
