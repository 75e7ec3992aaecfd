import io
import struct
from dataclasses import replace
from zlib import compress, crc32

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from lit_alt.data.custom import read_labelled
from lit_alt.data.custom.decoding import load, open_bytes
from lit_alt.data.custom.depth import Depth
from lit_alt.data.custom.listing import Picture
from lit_alt.data.description import Description
from lit_alt.data.rules import SECOND_RULE
from lit_alt.errors import InputError
from tests.data.custom.samples import custom, refusal
from tests.data.files import write_folders

COLOUR = np.random.default_rng(0).integers(256, size=(8, 12, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def decoded(data, height=8, width=12, white_level=None):
    picture = Picture("image", lambda: open_bytes(data))
    return load([picture], 1, (height, width, 1), Depth(white_level), "less").images[0].numpy()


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
    assert decoded(encoded(GREY.astype(np.uint16)), white_level=65535).max() == 0


@pytest.mark.parametrize("pixels", [GREY.astype(np.float32), GREY.astype(np.int32) - 100])
def test_pixels_of_no_known_range_are_refused(pixels):
    with pytest.raises(InputError, match="pixels from"):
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
    np.testing.assert_allclose(pixels.astype(int), COLOUR, atol=5 if form == "JPEG" else 0)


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
def test_12_bit_pixels_need_their_level_of_white_and_then_keep_their_levels(tmp_path, suffix):
    images = np.random.default_rng(0).integers(4096, size=(12, 8, 8), dtype=np.uint16)
    labels, root = np.arange(12) // 6, tmp_path / "data"
    if suffix == "png":
        write_folders(root, (images, labels))
    else:
        np.savez(root := tmp_path / "data.npz", x=images, y=labels)
    assert "data.white_level" in refusal(root)
    assert custom(root).for_run(0, SECOND_RULE).read()[0].images.max() == 15

    data = custom(root, white_level=4095)
    found = {image.tobytes() for split in data.read() for image in split.images.numpy()}
    assert found == {(image // 16).astype(np.uint8).tobytes() for image in images}
    trained = Description.from_dict(Description.of(data).as_dict())
    np.testing.assert_array_equal(read_labelled(root, trained).images[..., 0], images // 16)
    with pytest.raises(InputError, match="Stretch"):
        read_labelled(root, replace(trained, white_level=None))


def test_a_tiff_in_which_0_is_white_reads_alike_at_8_and_16_bits():
    def tiff(pixels):
        bits, data = 8 * pixels.itemsize, pixels.tobytes()
        tags = {256: 12, 257: 8, 258: bits, 259: 1, 262: 0, 273: 8, 277: 1, 278: 8, 279: len(data)}
        entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
        header = b"II*\0" + struct.pack("<I", 8 + len(data))
        return header + data + struct.pack("<H", len(tags)) + entries + bytes(4)

    for pixels in GREY, (GREY * np.uint16(257)).astype("<u2"):
        np.testing.assert_array_equal(decoded(tiff(pixels))[..., 0], 255 - GREY)


def test_16_bit_colour_of_a_narrow_range_is_refused():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", crc32(kind + data))

    def png(scale):
        rows = b"".join(b"\0" + row.tobytes() for row in (COLOUR * np.uint16(scale)).astype(">u2"))
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 12, 8, 16, 2, 0, 0, 0))
        return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", compress(rows)) + chunk(b"IEND", b"")

    np.testing.assert_array_equal(decoded(png(257)), COLOUR)
    with pytest.raises(InputError, match="would keep 16 of 256 levels"):
        decoded(png(16))
    with pytest.raises(InputError, match="npz"):
        decoded(png(16), white_level=4095)


def test_images_that_are_all_one_blank_are_refused(tmp_path, said):
    write_folders(tmp_path, (np.zeros((6, 8, 8, 4), dtype=np.uint8), np.arange(6) % 2))
    assert "All images came out blank" in refusal(tmp_path)
    assert "came out blank, in one flat colour" in said.text
