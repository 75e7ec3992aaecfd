"""DataModules that hold their images as uint8 tensors on the training device."""

from lit_alt.data.benchmarks import CIFAR10, CIFAR100, SVHN
from lit_alt.data.digits import Digits

__all__ = ["CIFAR10", "CIFAR100", "SVHN", "Digits"]
