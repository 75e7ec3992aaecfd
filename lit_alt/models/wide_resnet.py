"""The wide residual network of Zagoruyko and Komodakis (2016), in two variants."""

from typing import Literal

from torch import Tensor, nn

from lit_alt.errors import InputError, check_choice, check_range

Variant = Literal["released", "original"]


class WideResNet(nn.Module):
    """A pre-activation WideResNet, for images of any size.

    Args:
        depth: 6n + 4, for n blocks in each of the three stages: 10, 16, 22, 28, ...
        width: The stages have 16, 32 and 64 times this many channels.
        num_classes: The number of logits.
        variant: "released" is the network in the code of Kawaguchi et al., behind their Table 1.
            "original" is that of Zagoruyko and Komodakis, which their text cites.
        dropout: The probability of dropout between the two convolutions of each block.
        in_channels: The number of channels of an image.
        uniform_norm_scale: Whether batch norm's scales start at draws from U(0, 1) instead of 1,
            as they did in PyTorch 0.3, which both reference networks ran on.
    """

    def __init__(
        self,
        depth: int,
        width: int,
        num_classes: int,
        variant: Variant = "released",
        dropout: float = 0.0,
        in_channels: int = 3,
        uniform_norm_scale: bool = False,
    ) -> None:
        super().__init__()
        if depth < 10 or (depth - 4) % 6:
            raise InputError(f"depth must be 6n + 4, such as 10, 16, 22 or 28, not {depth}.")
        check_range("width", width, 1)
        check_range("num_classes", num_classes, 2)
        check_range("in_channels", in_channels, 1)
        check_choice("variant", variant, Variant)
        if not 0 <= dropout < 1:
            raise InputError(f"dropout must be at least 0 and below 1, not {dropout}.")
        released = variant == "released"

        channels = 16
        self.stem = nn.Conv2d(in_channels, channels, 3, padding=1, bias=released)
        self.blocks = nn.Sequential()
        for stage_channels, stage_stride in (16 * width, 1), (32 * width, 2), (64 * width, 2):
            for index in range((depth - 4) // 6):
                stride = stage_stride if index == 0 else 1
                self.blocks.append(_Block(channels, stage_channels, stride, dropout, released))
                channels = stage_channels
        self.norm = nn.BatchNorm2d(channels, momentum=0.9 if released else 0.1)
        self.activation = _activation(released)
        self.head = nn.Linear(channels, num_classes)
        if not released:
            self._initialize_as_he()
        for layer in self.modules():
            if uniform_norm_scale and isinstance(layer, nn.BatchNorm2d):
                nn.init.uniform_(layer.weight)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.activation(self.norm(self.blocks(self.stem(images))))
        return self.head(maps.mean(dim=(2, 3)))

    def _initialize_as_he(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(self.head.bias)


class _Block(nn.Module):
    def __init__(
        self, in_channels: int, channels: int, stride: int, dropout: float, released: bool
    ) -> None:
        super().__init__()
        stride1, stride2 = (1, stride) if released else (stride, 1)
        self.norm1 = nn.BatchNorm2d(in_channels)
        self.conv1 = nn.Conv2d(in_channels, channels, 3, stride1, padding=1, bias=released)
        self.norm2 = nn.BatchNorm2d(channels)
        self.dropout = nn.Dropout(dropout) if dropout else nn.Identity()
        self.conv2 = nn.Conv2d(channels, channels, 3, stride2, padding=1, bias=released)
        self.activation = _activation(released)

        projects = stride != 1 or in_channels != channels
        self.shortcut = (
            nn.Conv2d(in_channels, channels, 1, stride, bias=released)
            if projects
            else nn.Identity()
        )
        self.shortcut_reads_activation = projects and not released

    def forward(self, maps: Tensor) -> Tensor:
        activated = self.activation(self.norm1(maps))
        residual = self.conv2(self.dropout(self.activation(self.norm2(self.conv1(activated)))))
        return residual + self.shortcut(activated if self.shortcut_reads_activation else maps)


def _activation(released: bool) -> nn.Module:
    return nn.LeakyReLU(0.01, inplace=True) if released else nn.ReLU(inplace=True)
