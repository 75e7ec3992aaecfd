"""3 × 3 convolutions by Winograd's minimal filtering (Lavin and Gray, arXiv 1509.09308).

A tile of m × m outputs takes (m + 2)² products of channel matrices instead of 9 m², which is a
fifth as many at m = 7. PyTorch's own kernels for a CPU do all 9 m².
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad
from torch.overrides import TorchFunctionMode

# Rounding grows with the tile. Here it is about 3e-5 of the output, and bfloat16's is 4e-3.
LARGEST_TILE = 8
# Below these, the transforms cost more than they save. Only the first limit was measured.
FEWEST_CHANNELS = 48
FEWEST_IMAGES = 32
SMALLEST_SIDE = 3


class WinogradConvolutions(TorchFunctionMode):
    """A context in which `conv2d` is `winograd_conv2d`, wherever that is the quicker."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is conv2d and not kwargs and _gains(*args):
            return winograd_conv2d(*args[:2])
        return func(*args, **kwargs or {})


def winograd_conv2d(maps: Tensor, kernels: Tensor) -> Tensor:
    """`conv2d(maps, kernels, padding=1)` for 3 × 3 kernels, in channels-last layout."""
    images, channels, height, width = maps.shape
    tile = _tile_for(max(height, width))
    down, across, span = math.ceil(height / tile), math.ceil(width / tile), tile + 2
    of_maps, of_kernels, to_outputs = _transforms(tile, maps.dtype)

    # Flattening copies nothing here, and makes the gradient channels-last, as batch norm likes it.
    maps = maps.permute(0, 2, 3, 1).flatten().view(images, height, width, channels)

    # With the pixels outermost, each step below is a few large matrix products.
    margins = 0, 0, 0, 0, 1, across * tile + 1 - width, 1, down * tile + 1 - height
    pixels = pad(maps.permute(1, 2, 0, 3), margins).reshape(-1, images * channels)
    places = torch.arange(len(pixels)).view(down * tile + 2, -1)
    places = places.unfold(0, span, tile).unfold(1, span, tile).permute(2, 3, 0, 1)
    tiles = _along_both_axes(of_maps, pixels.index_select(0, places.flatten()))

    filters = of_kernels @ kernels.permute(2, 3, 0, 1).reshape(9, -1)
    products = tiles.view(span**2, -1, channels) @ filters.view(span**2, -1, channels).mT

    outputs = _along_both_axes(to_outputs, products).view(tile, tile, down, across, images, -1)
    outputs = outputs.permute(4, 2, 0, 3, 1, 5).reshape(images, down * tile, across * tile, -1)
    return outputs[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def _gains(maps: Tensor, kernels: Tensor, *options: Any) -> bool:
    """Whether this is a plain 3 × 3 convolution of nn.Conv2d, and large enough."""
    no_bias = len(options) == 5 and options[0] is None
    return (
        no_bias
        and options[1:] == ((1, 1), (1, 1), (1, 1), 1)  # Stride, padding, dilation and groups.
        and kernels.shape[2:] == (3, 3)
        and maps.is_contiguous(memory_format=torch.channels_last)
        and min(kernels.shape[:2]) >= FEWEST_CHANNELS
        and len(maps) >= FEWEST_IMAGES
        and min(maps.shape[2:]) >= SMALLEST_SIDE
    )


def _tile_for(side: int) -> int:
    """The smallest tile that covers a side in as few tiles as the largest does."""
    return math.ceil(side / math.ceil(side / LARGEST_TILE))


def _along_both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Multiply the two outermost axes, which are a tile's rows and columns, by a matrix."""
    after, before = matrix.shape
    rows = (matrix @ tiles.reshape(before, -1)).view(after, before, -1)
    return matrix.expand(after, -1, -1) @ rows


@cache
@torch.inference_mode(False)  # A tensor made in that mode could not be used in training later.
def _transforms(tile: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """The Toom-Cook matrices for one axis of the maps, a whole kernel, and one axis of the outputs.

    They evaluate homogeneous polynomials at points spread evenly over half a circle. One rule
    thus serves every tile. The usual whole numbers give zeros that a dense product can't use.
    """
    angles = torch.arange(tile + 2, dtype=torch.float64)[:, None] * math.pi / (tile + 2)

    def vandermonde(terms: int) -> Tensor:
        powers = torch.arange(terms)
        return angles.cos() ** powers.flip(0) * angles.sin() ** powers

    return (
        vandermonde(tile + 2).inverse().T.contiguous().to(dtype),
        torch.kron(vandermonde(3), vandermonde(3)).to(dtype),
        vandermonde(tile).T.contiguous().to(dtype),
    )
