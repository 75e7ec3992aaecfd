import io

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from lit_alt.data.custom.decoding import open_bytes, pixels_of
from tests.data.custom.samples import custom, refusal
from tests.data.files import write_folders

COLOUR = np.random.default_rng(0).integers(256, size=(8, 12, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def decoded(data, height=8, width=12):
    return pixels_of(open_bytes(data), height, width)


@pytest.mark.parametrize("form", ["PNG", "BMP", "TIFF", "WEBP", "PPM", "TGA", "GIF"])
def test_lossless_formats(form):
    np.testing.assert_array_equal(decoded(encoded(COLOUR, form, lossless=True)), COLOUR)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_has_one_channel_however_it_is_stored(mode):
    data = encoded(Image.fromarray(GREY).convert(mode))
    np.testing.assert_array_equal(decoded(data), GREY[..., None])
    np.testing.assert_array_equal(decoded(data, 5, 5), decoded(encoded(GREY), 5, 5))


@pytest.mark.parametrize(
    ("pixels", "form"),
    [
        (GREY.astype(np.uint16) * 257, "PNG"),
        (GREY.astype(np.uint16) * 256, "TIFF"),
        ((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (GREY.astype(np.uint16) * 257, "PPM"),
        (GREY.astype(np.int32) * 257, "TIFF"),
        (GREY.astype(np.int32), "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_deep_pixels_are_scaled(pixels, form):
    np.testing.assert_array_equal(decoded(encoded(pixels, form))[..., 0], GREY)


def test_a_dark_16_bit_image_stays_dark():
    assert decoded(encoded(GREY.astype(np.uint16))).max() == 0


@pytest.mark.parametrize("pixels", [GREY.astype(np.float32), GREY.astype(np.int32) - 100])
def test_pixels_of_no_known_range_are_refused(pixels):
    with pytest.raises(ValueError, match="pixels from"):
        decoded(encoded(pixels, "TIFF"))


def test_alpha_is_laid_over_white():
    alpha = COLOUR[::-1, :, :1]
    expected = (COLOUR * (alpha / 255) + 255 - alpha).round()
    np.testing.assert_allclose(decoded(encoded(np.dstack([COLOUR, alpha]))), expected, atol=1)


@pytest.mark.parametrize(("mode", "scale"), [("P", 1), ("L", 1), ("I;16", 257)])
def test_a_transparent_colour_is_white(mode, scale):
    image = Image.fromarray(GREY.astype(np.uint16) * 257 if scale > 1 else GREY).convert(mode)
    data = encoded(image, transparency=int(GREY[0, 0]) * scale)
    np.testing.assert_array_equal(decoded(data)[..., 0], np.where(GREY[0, 0] == GREY, 255, GREY))


# How a camera stores an upright scene under each EXIF orientation.
STORED = {
    1: COLOUR,
    2: COLOUR[:, ::-1],
    3: COLOUR[::-1, ::-1],
    4: COLOUR[::-1],
    5: COLOUR.swapaxes(0, 1),
    6: np.rot90(COLOUR),
    7: COLOUR[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(COLOUR, -1),
}


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation(orientation, form):
    exif = Image.Exif()
    exif[274] = orientation
    best = {"quality": 100, "subsampling": 0} if form == "JPEG" else {"lossless": True}
    pixels = decoded(encoded(STORED[orientation], form, exif=exif, **best))
    np.testing.assert_allclose(pixels.astype(int), COLOUR, atol=5 * (form == "JPEG"))


def test_cmyk():
    data = encoded(Image.fromarray(COLOUR).convert("CMYK"), "TIFF")
    np.testing.assert_array_equal(decoded(data), COLOUR)


def test_shrinking_averages_and_keeps_the_edges():
    stripes = np.tile(np.array([0, 200], dtype=np.uint8), (64, 128))
    stripes[:, -64:] = 255
    pixels = decoded(encoded(stripes), 8, 8)
    np.testing.assert_allclose(pixels[:, :4].astype(int), 100, atol=2)
    assert pixels[:, -1].min() == 255


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("JPEG", {"dpi": (72, 72), "exif": b"Exif\0\0not a tiff header"}),
        ("PNG", {"exif": b"no byte order here"}),
        ("WEBP", {"exif": b"no byte order here"}),
        ("PNG", {"icc_profile": bytes(1_500_000)}),
    ],
)
def test_faulty_metadata_does_not_cost_the_pixels(form, options):
    plain = decoded(encoded(COLOUR, form))
    np.testing.assert_array_equal(decoded(encoded(COLOUR, form, **options)), plain)


def test_a_damaged_text_chunk_keeps_the_pixels_and_their_rotation():
    text, exif = PngInfo(), Image.Exif()
    text.add_text("Comment", "sound")
    exif[274] = 3
    data = encoded(STORED[3], pnginfo=text, exif=exif).replace(b"sound", b"wrong")
    np.testing.assert_array_equal(decoded(data), COLOUR)


@pytest.mark.parametrize("suffix", ["png", "npz"])
def test_deep_images_with_a_small_range_are_never_lost_in_silence(tmp_path, said, suffix):
    def write(highest, lowest=0):
        root = tmp_path / str(highest)
        images = np.random.default_rng(0).integers(lowest, highest, (12, 8, 8), dtype=np.uint16)
        if suffix == "png":
            return write_folders(root, (images, np.arange(12) % 2))
        np.savez(root, x=images, y=np.arange(12) % 2)
        return root.with_suffix(".npz")

    assert "All images came out blank" in refusal(write(500, lowest=300))
    assert "came out blank, in one flat colour" in said.text
    custom(write(4096)).read()
    assert "16 or fewer of the 256 levels" in said.text
