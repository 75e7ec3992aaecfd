"""Decodes images of any kind and size to uint8 pixels, for training and for prediction alike."""

import io
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base
from PIL.Image import Resampling, Transpose
from torch import Tensor
from tqdm import tqdm

from lit_alt.data.custom.depth import Depth, note_depth
from lit_alt.data.custom.listing import Picture
from lit_alt.data.custom.names import on_lines, readable_path, some_of
from lit_alt.data.memory import require_memory
from lit_alt.data.splits import blank_images, pixel_key
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

# A file is read by its contents, whatever its suffix, but only as one of these: for some other
# formats Pillow would start an outside program.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000", "QOI", "TGA")
UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")
COPIES = 3  # The images, what is left of them beside a validation split, and a subset of that.
MOST_THREADS = 8
PICTURES_A_TASK = 32
# Pillow decodes outside Python's lock, but threads only slow down pictures quicker than this.
THREADS_FROM_S = 0.002
WHY_BLANK = "Transparency becomes white. If that is the cause, add a background."
MOST_FAULTS_LISTED = 50


class Decoded(NamedTuple):
    """Pictures as uint8 pixels in NHWC order."""

    names: list[str]
    images: Tensor
    origins: Tensor  # The key of each picture's own pixels, which no image size changes.


class _Pixels(NamedTuple):
    scaled: np.ndarray
    origin: int


def require_room(count: int, shape: Sequence[int], remedy: str) -> None:
    height, width, channels = shape
    what = f"{count:,} images of {height} × {width} pixels"
    if channels == 3:
        what += " in colour"
    require_memory(COPIES * count * height * width * channels, what, remedy)


def load(
    pictures: Iterable[Picture],
    count: int,
    shape: Sequence[int],
    depth: Depth,
    colour_remedy: str | None = None,
) -> Decoded:
    """Decode the pictures at one size. Warn of any that look empty.

    A colour picture is made grey if `shape` has one channel. With `colour_remedy`, all images get
    three channels instead, and that is the advice if they do not fit in memory.
    """
    height, width, _ = shape
    images, names, origins, faults = np.empty((count, *shape), dtype=np.uint8), [], [], []
    decoded = _decoded(pictures, partial(_decode, height=height, width=width, depth=depth))
    # Silent unless it takes a while, on a terminal.
    shown = tqdm(decoded, "Reading", count, leave=False, unit="image", delay=2, disable=None)
    for row, (name, outcome) in zip(range(count), shown, strict=True):
        names.append(readable_path(name))
        if isinstance(outcome, str):
            faults.append(f"{names[-1]} ({outcome})")
            continue
        pixels, origin = outcome
        if colour_remedy and pixels.shape[-1] > images.shape[-1]:
            require_room(count, pixels.shape, colour_remedy)
            images = images.repeat(3, axis=-1)
        images[row] = to_grey(pixels) if pixels.shape[-1] > images.shape[-1] else pixels
        origins.append(origin)
    if faults:
        raise InputError(
            f"Cannot read {len(faults):,} of the {count:,} images:"
            f"{on_lines(faults, MOST_FAULTS_LISTED)}\nRemove each, or save it again as PNG or JPEG."
        )
    depth.require_known_white()
    if blank := [names[row] for row in blank_images(torch.from_numpy(images)).nonzero()[:, 0]]:
        log.warning(f"These came out blank, in one flat colour: {some_of(blank)}. {WHY_BLANK}")
    return Decoded(names, torch.from_numpy(images), torch.tensor(origins, dtype=torch.long))


def open_file(path: Path) -> Image.Image:
    if not path.is_file():
        raise ValueError("a broken link, or not a plain file")
    return open_bytes(path.read_bytes())


def open_bytes(encoded: bytes) -> Image.Image:
    """Return the first frame, upright. Faults in its metadata are passed over."""
    try:
        image = _open_pixels(encoded)
    except Exception:
        if not encoded.startswith(PNG_SIGNATURE):
            raise
        image = _open_pixels(_without_metadata(encoded))
    # Not ImageOps.exif_transpose, which also rewrites the other tags, and fails on odd ones.
    with suppress(Exception):
        if (turn := UPRIGHT.get(image.getexif().get(Base.Orientation, 1))) is not None:
            return image.transpose(turn)
    return image


def is_recognised(path: Path) -> bool:
    try:
        if path.is_file():
            Image.open(path, formats=_formats()).close()
            return True
    except (Image.DecompressionBombError, ValueError):  # An image, though too large in some way.
        return True
    except OSError:
        pass
    return False


def pixels_of(image: Image.Image, height: int, width: int) -> np.ndarray:
    """Scale a whole L or RGB image. It comes in HWC order, with one channel if it has no colour."""
    return _without_idle_colour(np.asarray(image.resize((width, height), Resampling.BICUBIC)))


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Convert one colour image, or several, to one channel."""
    rows = Image.fromarray(pixels.reshape(-1, *pixels.shape[-2:]))
    return np.array(rows.convert("L")).reshape(*pixels.shape[:-1], 1)


def _decoded(
    pictures: Iterable[Picture], decode: Callable[[Picture], _Pixels | str]
) -> Iterator[tuple[str, _Pixels | str]]:
    """Yield each picture's name, with its pixels or what is wrong with it."""

    def decode_all(batch: list[Picture]) -> list[tuple[str, _Pixels | str]]:
        return [(picture.where, decode(picture)) for picture in batch]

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


def _decode(picture: Picture, height: int, width: int, depth: Depth) -> _Pixels | str:
    try:
        image = _opaque(depth.eight_bits(picture.open()))
        scaled = pixels_of(image, height, width)
    except Exception as error:  # A damaged file fails in many ways.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return reason.rstrip(".")
    if image.size == (width, height):
        return _Pixels(scaled, pixel_key(scaled))
    own = np.asarray(image)
    return _Pixels(scaled, pixel_key(own if scaled.shape[-1] > 1 else _without_idle_colour(own)))


def _without_idle_colour(pixels: np.ndarray) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    return np.ascontiguousarray(pixels[..., :1]) if (pixels == pixels[..., :1]).all() else pixels


def _open_pixels(encoded: bytes) -> Image.Image:
    try:
        # Decoding alone does not check a PNG's checksums.
        Image.open(io.BytesIO(encoded), formats=_formats()).verify()
    except UnidentifiedImageError:
        raise ValueError("damaged, or not in a supported format") from None
    image = Image.open(io.BytesIO(encoded), formats=_formats())
    note_depth(image)
    image.load()
    return image


def _without_metadata(png: bytes) -> bytes:
    """Drop a PNG's colour profile and text, since Pillow refuses large or malformed ones."""
    kept, start = [PNG_SIGNATURE], len(PNG_SIGNATURE)
    while start < len(png):  # A chunk is its length, its kind, its data and a checksum.
        end = start + 12 + int.from_bytes(png[start : start + 4], "big")
        if png[start + 4 : start + 8] in PNG_PIXEL_CHUNKS:
            kept.append(png[start:end])
        start = end
    return b"".join(kept)


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in FORMATS if name in Image.OPEN)


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
