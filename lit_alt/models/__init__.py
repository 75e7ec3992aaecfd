"""Networks from normalised images to logits, in plain PyTorch."""

from lit_alt.models.airbench_net import AirbenchNet
from lit_alt.models.cifar_resnet import cifar_resnet18
from lit_alt.models.wide_resnet import WideResNet

__all__ = ["AirbenchNet", "WideResNet", "cifar_resnet18"]
