"""Norms of a layer's weights."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad
from torch.nn.grad import conv2d_input

from lit_alt.errors import InputError, check_range
from lit_alt.theory.inputs import as_numbers, check_same_shape

Pair = int | tuple[int, ...]

ROUNDING_MARGIN = 1e-10
VALUES_AT_ONCE = 2**22
POWER_TOLERANCE = 1e-4
MOST_POWER_STEPS = 200


def norm_21(weight: Any, reference: Any = None) -> float:
    """‖(W − reference)ᵀ‖₂,₁: the sum over outputs of the L2 norm of each one's weights."""
    weight = as_numbers("weight", weight)
    if reference is not None:
        reference = as_numbers("reference", reference)
        check_same_shape(weight=weight, reference=reference)
        weight = weight - reference
    weight = torch.atleast_1d(weight)
    return float(weight.reshape(len(weight), -1).norm(dim=1).sum())


def conv_operator_norm(weight: Any, input_size: Pair, stride: Pair = 1, padding: Pair = 0) -> float:
    """A certified upper bound on the operator norm of a zero-padded 2-d convolution.

    On the padded input, the convolution is a part of a circular one, whose singular values are
    those of the kernel's Fourier transform. On the unpadded input that would be no bound. A stride
    is first turned into channels: one for each phase of the input.
    """
    kernel = as_numbers("weight", weight, ndim=4)
    sizes, strides = _pair("input_size", input_size, 1), _pair("stride", stride, 1)
    padded = [size + 2 * p for size, p in zip(sizes, _pair("padding", padding, 0), strict=True)]
    if any(taps > size for taps, size in zip(kernel.shape[2:], padded, strict=True)):
        raise InputError(f"weight's kernel is larger than the padded input_size, {padded}.")

    (down, across), (height, width) = strides, kernel.shape[2:]
    kernel = pad(kernel, (0, -width % across, 0, -height % down))
    phases = [
        kernel[:, :, row::down, column::across]
        for row in range(min(down, height))
        for column in range(min(across, width))
    ]
    kernel = torch.cat(phases, dim=1).to(torch.complex128)
    if kernel.shape[0] > kernel.shape[1]:
        kernel = kernel.transpose(0, 1)  # The smaller Gram matrix has the same top eigenvalue.

    rows = _waves(math.ceil(padded[0] / down), kernel.shape[2])
    columns = _waves(math.ceil(padded[1] / across), kernel.shape[3])
    columns = columns[: len(columns) // 2 + 1]  # The rest are conjugates.
    waves = (rows[:, None, :, None] * columns[None, :, None, :]).flatten(0, 1)
    largest = 0.0
    for some in waves.split(max(VALUES_AT_ONCE // kernel[:, :, 0, 0].numel(), 1)):
        matrices = torch.einsum("oihw,fhw->foi", kernel, some)
        largest = max(largest, float(torch.linalg.eigvalsh(matrices @ matrices.mH).max()))
    return math.sqrt(largest) * (1 + ROUNDING_MARGIN)


def conv_power_iteration(
    weight: Tensor, start: Tensor, stride: Pair, padding: Pair
) -> tuple[float, Tensor]:
    """The operator norm from below, and the unit input that reaches it, to start from next time.

    A step that gains too little is not taken, so a second call on the result changes nothing.
    """
    vector = start
    image = conv2d(vector, weight, None, stride, padding)
    norm = float(image.norm() / vector.norm())
    for _ in range(MOST_POWER_STEPS if norm else 0):
        trial = conv2d_input(vector.shape, weight, image, stride, padding)
        trial = trial / trial.norm()
        image = conv2d(trial, weight, None, stride, padding)
        if not (gained := float(image.norm())) > norm * (1 + POWER_TOLERANCE):
            break
        vector, norm = trial, gained
    return norm, vector


def _waves(length: int, taps: int) -> Tensor:
    """Rows of the Fourier matrix. A kernel of one tap is the same at every frequency."""
    frequencies = torch.arange(length if taps > 1 else 1, dtype=torch.float64)
    return torch.exp(-2j * math.pi * frequencies[:, None] * torch.arange(taps) / length)


def _pair(name: str, value: Pair, least: int) -> tuple[int, int]:
    pair = as_numbers(name, value).reshape(-1)
    if len(pair) > 2 or pair.frac().any():
        raise InputError(f"{name} must be a whole number or a pair of them, not {value}.")
    check_range(name, int(pair.min()), least)
    return int(pair[0]), int(pair[-1])
