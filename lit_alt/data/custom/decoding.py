"""From an image of any kind and size to uint8 pixels. Training and prediction both use this."""

import io
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base
from PIL.Image import Resampling, Transpose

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


def open_file(path: Path) -> Image.Image:
    if not path.is_file():
        raise ValueError("a broken link, or not a plain file")
    return open_bytes(path.read_bytes())


def open_bytes(encoded: bytes) -> Image.Image:
    """The first frame, upright."""
    try:
        # Decoding alone does not check a PNG's checksums.
        Image.open(io.BytesIO(encoded), formats=_formats()).verify()
    except UnidentifiedImageError:
        raise ValueError("damaged, or not in a supported format") from None
    image = Image.open(io.BytesIO(encoded), formats=_formats())
    image.load()
    # Not ImageOps.exif_transpose, which also rewrites the other tags, and fails on odd ones.
    turn = UPRIGHT.get(image.getexif().get(Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def is_recognised(path: Path) -> bool:
    try:
        if path.is_file():
            Image.open(path, formats=_formats()).close()
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        pass
    return False


def pixels_of(image: Image.Image, height: int, width: int) -> np.ndarray:
    """The whole image at that size, in HWC order, with one channel if it has no colour."""
    resized = _opaque(_eight_bits(image)).resize((width, height), Resampling.BICUBIC)
    pixels = np.atleast_3d(np.asarray(resized))
    return pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels


def to_grey(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).convert("L"))[..., None]


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in FORMATS if name in Image.OPEN)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deeper pixels at 255."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    low, high = values.min(), values.max()
    if image.mode == "F" and low >= 0 and high <= 1:
        return Image.fromarray((values * 255).round().astype(np.uint8))
    if image.mode == "F" or low < 0 or high >= 2**16:
        raise ValueError(f"pixels from {low:g} to {high:g}, neither 16-bit nor floats in [0, 1]")
    if image.mode == "I" and image.format == "TIFF" and 0 < high < 2**8:
        return image.convert("L")  # 32 bits state no range, and these were evidently 8.
    grey = Image.fromarray((values >> 8).astype(np.uint8))  # As Pillow does for 16-bit colour.
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
