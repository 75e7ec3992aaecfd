"""TrivialAugment (Müller and Hutter, 2021) and RandAugment (Cubuk et al., 2020), for a batch.

The operations and their ranges are torchvision's. Its classes draw once for a whole batch, from the
global generator. Here each image has its own draw, from the generator that is given.

"fixmatch" is the RandAugment of FixMatch's code (Sohn et al., 2020), with its draws and its ranges.
That code fills an uncovered border with grey, where these operations leave it black.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad
from torchvision.transforms.v2.functional import equalize, rgb_to_grayscale

from lit_alt.sharding import Shard

Policy = Literal["trivial", "rand", "fixmatch"]
TOP_LEVEL = 30  # Strengths run from 0 to this, in whole numbers.
RAND_LEVEL = 9


class Ranges(NamedTuple):
    """How far the operations go, at the top level or as a function of the strength."""

    shear: float
    shift: Callable[[int], float]  # In pixels, given the length of the side.
    degrees: float
    blend: Callable[[Tensor], Tensor]
    lost_bits: Callable[[Tensor], Tensor]


RANGES = {
    "trivial": Ranges(
        shear=0.99,
        # torchvision shifts by up to 32 pixels at any size, which would blank most smaller images.
        shift=lambda side: min(side, 32),
        degrees=135,
        blend=lambda strength: strength * 0.99,
        lost_bits=lambda strength: (strength.abs() * 6).round(),
    ),
    "rand": Ranges(
        shear=0.3,
        shift=lambda side: side * 150 / 331,
        degrees=30,
        blend=lambda strength: strength * 0.9,
        lost_bits=lambda strength: (strength.abs() * 4).round(),
    ),
    "fixmatch": Ranges(
        shear=0.3,
        shift=lambda side: side * 10 / 32,
        degrees=30,
        blend=lambda strength: strength.abs() * 1.8 - 0.9,
        lost_bits=lambda strength: 4 + (strength.abs() * 4).floor(),
    ),
}

# Each takes uint8 images, a strength from -1 to 1 for each image, and the policy's ranges.
OPERATIONS: dict[str, Callable[[Tensor, Tensor, Ranges], Tensor]] = {
    "Identity": lambda x, s, top: x,
    "ShearX": lambda x, s, top: _shear(x, s * top.shear),
    "ShearY": lambda x, s, top: _shear(x.mT, s * top.shear).mT,
    "TranslateX": lambda x, s, top: _shift(x, s * top.shift(x.shape[3])),
    "TranslateY": lambda x, s, top: _shift(x.mT, s * top.shift(x.shape[2])).mT,
    "Rotate": lambda x, s, top: _rotate(x, s * math.radians(top.degrees)),
    "Brightness": lambda x, s, top: _away_from(0, x, top.blend(s)),
    "Color": lambda x, s, top: _away_from(_grey(x), x, top.blend(s)),
    "Contrast": lambda x, s, top: _away_from(_grey(x).mean((1, 2, 3), True), x, top.blend(s)),
    "Sharpness": lambda x, s, top: _away_from(_blurred(x), x, top.blend(s)),
    "Posterize": lambda x, s, top: x & (255 << top.lost_bits(s).byte()),
    "Solarize": lambda x, s, top: torch.where(x >= 255 * (1 - s.abs()), 255 - x, x),
    "AutoContrast": lambda x, s, top: _stretched(x),
    "Equalize": lambda x, s, top: equalize(x),
}


def apply_policy(
    images: Tensor, policy: Policy, generator: torch.Generator, shard: Shard = Shard()
) -> Tensor:
    """Distort each of a batch of uint8 images by its own random operations.

    "trivial" applies one operation at a uniform strength, and "rand" two at strength 9 of 30.
    "fixmatch" applies each of two with probability 1/2, at a strength uniform among 3, 6, ..., 27.
    """

    def draw(high: int) -> Tensor:
        def sample(count: int) -> Tensor:
            return torch.randint(
                high, (count, 1, 1, 1), generator=generator, device=generator.device
            )

        return shard.draw(sample, len(images)).to(images.device)

    apply = _apply_to_groups if images.is_cpu else _apply_all_and_select
    for _ in range(1 if policy == "trivial" else 2):
        chosen, sign = draw(len(OPERATIONS)), 2 * draw(2) - 1
        level: Tensor | int = RAND_LEVEL
        if policy == "trivial":
            level = draw(TOP_LEVEL + 1)
        elif policy == "fixmatch":
            level = 3 * (draw(9) + 1)
            chosen = torch.where(draw(2) == 1, chosen, list(OPERATIONS).index("Identity"))
        images = apply(images, chosen, sign * level / TOP_LEVEL, RANGES[policy])
    return images


def _apply_to_groups(images: Tensor, chosen: Tensor, strengths: Tensor, top: Ranges) -> Tensor:
    changed = torch.empty_like(images)
    for number, operation in enumerate(OPERATIONS.values()):
        if len(rows := (chosen == number).nonzero()[:, 0]):
            changed[rows] = operation(images[rows], strengths[rows], top)
    return changed


def _apply_all_and_select(images: Tensor, chosen: Tensor, strengths: Tensor, top: Ranges) -> Tensor:
    """Apply every operation and keep the drawn one, so that the host never waits for a GPU."""
    changed = images
    for number, operation in enumerate(OPERATIONS.values()):
        changed = torch.where(chosen == number, operation(images, strengths, top), changed)
    return changed


def _shear(images: Tensor, slope: Tensor) -> Tensor:
    row, column = _coordinates(images)
    return _sample(images, row, column + slope * (row + 0.5))


def _shift(images: Tensor, pixels: Tensor) -> Tensor:
    row, column = _coordinates(images)
    return _sample(images, row, column - pixels.trunc())


def _rotate(images: Tensor, angle: Tensor) -> Tensor:
    row, column = _coordinates(images)
    middle_row, middle_column = ((side - 1) / 2 for side in images.shape[2:])
    y, x, sin, cos = row - middle_row, column - middle_column, angle.sin(), angle.cos()
    return _sample(images, middle_row + y * cos + x * sin, middle_column + x * cos - y * sin)


def _coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    row, column = (torch.arange(side, device=images.device) for side in images.shape[2:])
    return row[:, None], column


def _sample(images: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """The nearest pixel to each position, or black beyond the border."""
    height, width = images.shape[2:]
    row, column = row.round().clamp(-1, height) + 1, column.round().clamp(-1, width) + 1
    places = (row * (width + 2) + column).long().expand(images.shape).flatten(2)
    return pad(images, (1, 1, 1, 1)).flatten(2).gather(2, places).view(images.shape)


def _away_from(plain: Tensor | float, images: Tensor, amount: Tensor) -> Tensor:
    """Move away from a plainer version of the images, or towards it if `amount` is negative."""
    return (images + amount * (images.float() - plain)).clamp(0, 255).byte()


def _grey(images: Tensor) -> Tensor:
    return (rgb_to_grayscale(images) if images.shape[1] == 3 else images).float()


def _blurred(images: Tensor) -> Tensor:
    """Pillow's smoothing filter, which leaves the border alone."""
    blurred = images.float()
    smooth = (avg_pool2d(blurred, 3, 1, 1, divisor_override=1) + 4 * blurred) / 13
    blurred[..., 1:-1, 1:-1] = smooth[..., 1:-1, 1:-1].round()
    return blurred


def _stretched(images: Tensor) -> Tensor:
    """Spread each channel from black to white. torchvision's version makes the host wait."""
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    stretched = (images - low) / ((high - low) * (1 / 255))
    return torch.where(low == high, images, stretched.clamp(0, 255).byte())
