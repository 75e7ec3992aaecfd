"""Backbones."""

from lit_alt.models.wide_resnet import WideResNet

__all__ = ["WideResNet"]
