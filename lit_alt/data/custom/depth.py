"""Brings pixels of more than 8 bits to 8, on one scale for all of a run's images."""

import re
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from lit_alt.data.rules import Reading

FULL_WHITE = 2**16 - 1
NARROW = 2**14  # Images that stay below this level come from a sensor of 14 bits or fewer.
WHITE_IS_ZERO, IS_CUT = "white_is_zero", "cut_to_8_bits"  # Our entries in an image's `info`.


def note_depth(image: Image.Image) -> None:
    """Keep in `info` what loading a file, or turning its image, would lose."""
    tags = getattr(image, "tag_v2", {})
    image.info[WHITE_IS_ZERO] = tags.get(Base.PhotometricInterpretation) == 0
    # Of 16-bit colour, Pillow reads only the upper 8 bits.
    stored_as = str(getattr(image, "tile", ""))
    image.info[IS_CUT] = not _is_deep(image) and bool(re.search(r";16[BLN]", stored_as))


@dataclass
class Depth:
    """Converts one data set's images, and notes how bright its 16-bit ones get.

    Attributes:
        white_level: The 16-bit level that is white, as are all above it. None is `FULL_WHITE`,
            provided that the images use that range.
        reading: The rule of the run.
        remedy: The advice for images that do not use that range.
    """

    white_level: int | None = None
    reading: Reading = field(default_factory=Reading)
    remedy: str = ""
    peaks: list[int] = field(default_factory=list)

    def eight_bits(self, image: Image.Image | np.ndarray) -> Image.Image:
        """Scale deeper pixels, which Pillow's own conversion would clip at 255."""
        if isinstance(image, np.ndarray):
            pixels = self._scaled(image)
            return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        if image.info.get(IS_CUT):
            self._note_cut(image)
        if not _is_deep(image):
            return image
        values = np.asarray(image)
        pixels = self._grey_levels(values, image)
        if image.info.get(WHITE_IS_ZERO) and self.reading.corrects("white is zero"):
            pixels = 255 - pixels
        grey = Image.fromarray(pixels)
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(values != image.info["transparency"]))
        return grey

    def require_known_white(self) -> None:
        """Refuse 16-bit images that would keep few of their levels, unless white is stated."""
        peaks = [peak for peak in self.peaks if peak]
        if self.white_level is None and peaks and (usual := median(peaks)) < NARROW:
            self.reading.refuse(
                f"Most 16-bit images go no higher than {usual:,.0f} of {FULL_WHITE:,}, so they "
                f"would keep {int(usual) // 256 + 1} of 256 levels. {self.remedy}"
            )

    def _grey_levels(self, values: np.ndarray, image: Image.Image) -> np.ndarray:
        low, high = values.min(), values.max()
        if image.mode == "F" and low >= 0 and high <= 1:
            return (values * 255).round().astype(np.uint8)
        if image.mode == "F" or low < 0 or high > FULL_WHITE:
            raise ValueError(
                f"pixels from {low:g} to {high:g}, neither 16-bit nor floats in [0, 1]"
            )
        has_no_range = image.mode == "I" and image.format == "TIFF"  # It has 32 bits.
        if has_no_range and 0 < high <= 255 and self.white_level in (None, FULL_WHITE):
            return values.astype(np.uint8)
        return self._scaled(values)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        self.peaks.append(int(values.max()))
        levels = values.astype(np.int32) * 256 // ((self.white_level or FULL_WHITE) + 1)
        return levels.clip(max=255).astype(np.uint8)

    def _note_cut(self, image: Image.Image) -> None:
        if self.white_level not in (None, FULL_WHITE):
            raise ValueError("16-bit colour, which takes data.white_level only in an .npz file")
        self.peaks.append(int(np.asarray(image.convert("RGB")).max()) * 256 + 255)


def _is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")
