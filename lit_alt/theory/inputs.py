"""Turns tensors, arrays and nested lists into checked float64 tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lit_alt.errors import InputError


def as_numbers(name: str, value: Any, ndim: int | None = None) -> Tensor:
    """Finite numbers, at least one, on the CPU."""
    try:
        array = np.asarray(_without_tensors(value))
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal length. Make it rectangular.") from error
    if array.size == 0:
        raise InputError(f"{name} is empty. Give at least one value.")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, not of shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Remove those values.")
    return torch.from_numpy(np.array(array, dtype=np.float64, order="C"))


def as_rows(name: str, value: Any) -> Tensor:
    """A matrix with a point in each row. A flat list is points on a line."""
    rows = as_numbers(name, value)
    if rows.ndim not in (1, 2):
        raise InputError(f"{name} must have a point in each row, not shape {tuple(rows.shape)}.")
    return rows.reshape(len(rows), -1)


def as_cube_points(name: str, value: Any, d: int | None = None) -> Tensor:
    points = as_rows(name, value)
    if points.min() < 0 or points.max() > 1:
        raise InputError(
            f"{name} must lie in [0, 1], and runs from {float(points.min())} to "
            f"{float(points.max())}. Scale each coordinate into that range."
        )
    if d is not None and points.shape[1] != d:
        raise InputError(f"{name} has dimension {points.shape[1]}, and must have dimension {d}.")
    return points


def check_not_negative(**values: Any) -> None:
    for name, value in values.items():
        if (smallest := float(as_numbers(name, value).min())) < 0:
            raise InputError(f"{name} must be at least 0, not {smallest}.")


def check_same_shape(**tensors: Tensor) -> None:
    if len({tensor.shape for tensor in tensors.values()}) > 1:
        shapes = ", ".join(f"{name} {tuple(tensor.shape)}" for name, tensor in tensors.items())
        raise InputError(f"These must have the same shape: {shapes}.")


def _without_tensors(value: Any) -> Any:
    if isinstance(value, Tensor):
        value = value.detach().cpu()
        return (value.double() if value.is_floating_point() else value).numpy()
    return [_without_tensors(item) for item in value] if isinstance(value, list | tuple) else value
