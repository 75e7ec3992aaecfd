"""ResNet-18 in the form that is usual for images of about 32 pixels."""

from torch import nn

from lit_alt.errors import check_range


def cifar_resnet18(num_classes: int, in_channels: int = 3) -> nn.Module:
    """Build torchvision's ResNet-18 with a 3 × 3 stem and no first pooling.

    Args:
        num_classes: The number of logits.
        in_channels: The number of channels of an image.
    """
    from torchvision.models import resnet18  # Slow to import, and other networks don't need it.

    check_range("num_classes", num_classes, 2)
    check_range("in_channels", in_channels, 1)
    network = resnet18(num_classes=num_classes)
    network.conv1 = nn.Conv2d(in_channels, 64, 3, padding=1, bias=False)
    nn.init.kaiming_normal_(network.conv1.weight, mode="fan_out", nonlinearity="relu")
    network.maxpool = nn.Identity()
    return network
