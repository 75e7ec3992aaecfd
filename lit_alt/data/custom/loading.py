"""Decodes many pictures into one tensor."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from lit_alt.data.custom.decoding import pixels_of, to_grey
from lit_alt.data.custom.listing import Picture
from lit_alt.data.custom.memory import require_memory
from lit_alt.data.custom.names import some_of
from lit_alt.errors import InputError

COPIES = 3  # The images, what is left of them beside a validation split, and a subset of that.
MOST_THREADS = 8
PICTURES_A_TASK = 32
# Pillow decodes outside Python's lock, but threads only slow down pictures quicker than this.
THREADS_FROM_S = 0.002


def require_room(count: int, shape: Sequence[int], remedy: str) -> None:
    height, width, channels = shape
    what = f"{count:,} images of {height} × {width} pixels{' in colour' * (channels == 3)}"
    require_memory(COPIES * count * height * width * channels, what, remedy)


def load(
    pictures: Iterable[Picture],
    count: int,
    shape: Sequence[int],
    on_colour: Callable[[], None] | None = None,
) -> Tensor:
    """uint8 images in NHWC order. Every picture is tried before the unreadable ones are named.

    A colour picture is made grey if `shape` has one channel. With `on_colour`, that is called
    instead, and all images get three channels.
    """
    height, width, _ = shape
    images, faults = np.empty((count, *shape), dtype=np.uint8), []
    decoded = _decoded(pictures, height, width)
    # Silent unless it takes a while, on a terminal.
    shown = tqdm(decoded, "Reading", count, leave=False, unit="image", delay=2, disable=None)
    for row, pixels in zip(range(count), shown, strict=True):
        if isinstance(pixels, str):
            faults.append(pixels)
            continue
        if on_colour and pixels.shape[-1] > images.shape[-1]:
            on_colour()
            images = images.repeat(3, axis=-1)
        images[row] = to_grey(pixels) if pixels.shape[-1] > images.shape[-1] else pixels
    if faults:
        raise InputError(
            f"Cannot read {some_of(faults, '; ')}. "
            f"Remove {'them' if faults[1:] else 'it'}, or save again as PNG or JPEG."
        )
    return torch.from_numpy(images)


def _decoded(pictures: Iterable[Picture], height: int, width: int) -> Iterator[np.ndarray | str]:
    """Each picture's pixels, or what is wrong with it."""

    def decode_all(batch: list[Picture]) -> list[np.ndarray | str]:
        return [_decode(picture, height, width) for picture in batch]

    remaining, threads = iter(pictures), min(os.cpu_count() or 1, MOST_THREADS)
    batches = iter(lambda: list(islice(remaining, PICTURES_A_TASK)), [])
    for batch in batches:
        start = time.thread_time()
        results = decode_all(batch)
        slow = time.thread_time() - start > THREADS_FROM_S * len(batch)
        yield from results
        if slow:
            break
    with ThreadPoolExecutor(threads) as pool:
        # A round at a time: `map` alone would pull every encoded picture into memory.
        while tasks := list(islice(batches, threads)):
            for results in pool.map(decode_all, tasks):
                yield from results


def _decode(picture: Picture, height: int, width: int) -> np.ndarray | str:
    try:
        return pixels_of(picture.open(), height, width)
    except Exception as error:  # A damaged file fails in many ways.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return f"{picture.where} ({reason.rstrip('.')})"
