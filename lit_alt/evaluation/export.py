"""`export`: writes a trained network as a program that needs only PyTorch."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lit_alt.config.data_section import is_foreign
from lit_alt.data import Preprocessing
from lit_alt.data.description import Description
from lit_alt.errors import InputError, describe_fault
from lit_alt.evaluation.trained import Trained
from lit_alt.module.backbone_checks import are_probabilities
from lit_alt.runs.folder import FORMAT_VERSION
from lit_alt.training.process import contained
from lit_alt.utils.files import atomic_writer, check_is_ours, expand_home, write_text
from lit_alt.utils.version import __version__

PROGRAM, DESCRIPTION = "model.pt2", "model.json"
MARK = "exported_by_lit_alt"  # Both files hold this text, so that a later export may replace them.
TOLERANCE = 1e-4


class FromPixels(nn.Module):
    """A run's classifier with its resizing and normalisation in front."""

    def __init__(self, network: nn.Module, transform: Preprocessing, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.transform, self.dtype = network, transform, dtype

    def forward(self, images: Tensor) -> Tensor:
        # The trace is of one memory layout, so every input is given that of a run's own images.
        images = images.clone(memory_format=torch.channels_last)
        logits = self.network(self.transform.normalize(images, self.dtype))
        return logits if self.dtype == torch.float64 else logits.float()


@contained()
def export(trained: Trained, out: str | Path | None = None) -> Path:
    """Write model.pt2 and model.json to `out`, and return that folder."""
    if is_foreign(trained.config.settings["data"]):
        raise InputError(
            "This run's DataModule has transforms of its own, which an export cannot include. "
            "Export run.network() with torch.export, and apply them yourself."
        )
    folder = expand_home(out) if out else trained.folder.path / "export"
    if folder.is_file():
        raise InputError(f"--out is the file {folder}. Give a folder.")
    for name in PROGRAM, DESCRIPTION:
        check_is_ours(folder / name, MARK.encode())

    described, stated = trained.for_other_images()
    model = FromPixels(trained.network(), described.preprocessing(stated), trained.dtype)
    model.eval().requires_grad_(False)
    height, width, channels = described.image_shape
    # The file keeps the images that it was traced with, so they are noise and not the user's.
    generator = torch.Generator().manual_seed(0)
    noise = torch.randint(256, (2, channels, height, width), generator=generator, dtype=torch.uint8)
    output = "probabilities" if are_probabilities(model(noise)) else "logits"

    program = _traced(model, noise)
    with atomic_writer(folder / PROGRAM) as file:
        file.write(program)
    about = _about(trained, described, output)
    write_text(folder / DESCRIPTION, json.dumps(about, indent=2) + "\n")
    return folder.absolute()


def _traced(model: FromPixels, two_images: Tensor) -> bytes:
    """Return the saved program, once it has been loaded again and tried on a single image.

    Tracing a single image would fix the batch size at 1.
    """
    one_image, saved = two_images[:1], io.BytesIO()
    expected = model(one_image)  # First, so that no cache is filled with the tracer's tensors.
    try:
        any_batch = {"images": {0: torch.export.Dim("batch")}}
        program = torch.export.export(model, (two_images,), dynamic_shapes=any_batch, strict=False)
        with warnings.catch_warnings():
            # Of channels-last weights, and only about those on a GPU.
            warnings.filterwarnings("ignore", "No complete tensor found")
            torch.export.save(program, saved, extra_files={MARK: __version__})
        found = torch.export.load(io.BytesIO(saved.getvalue())).module()(one_image)
        torch.testing.assert_close(found, expected, rtol=TOLERANCE, atol=TOLERANCE)
    except Exception as error:  # Tracing fails in many ways.
        raise InputError(
            f"torch.export cannot trace this run's network. {describe_fault(error)}.\n"
            "Its forward must not branch on the batch's size or values. Mend that, or save the "
            "state dict of run.network()."
        ) from error
    return saved.getvalue()


def _about(trained: Trained, described: Description, output: str) -> dict[str, Any]:
    height, width, channels = described.image_shape
    return {
        "format_version": FORMAT_VERSION,
        MARK: __version__,
        "torch": torch.__version__,
        "weights": trained.weights,
        "usage": f'torch.export.load("{PROGRAM}").module()(images)',
        "class_names": described.class_names,
        "input": {"dtype": "uint8", "shape": [None, channels, height, width], "layout": "NCHW"},
        "output": output,
        "test_views": trained.config["model.test_views"],
        "from_file": _steps_from_file(described),
    }


def _steps_from_file(described: Description) -> list[str]:
    """Say how `predict` turns an image file into the network's input."""
    height, width, channels = described.image_shape
    if channels not in (1, 3):
        return [f"Image files have no {channels} channels. Read them as the run's DataModule does."]
    sixteen_bits = "Of 16-bit pixels, keep the upper 8 bits."
    if described.white_level:
        sixteen_bits = (
            f"Turn a 16-bit level v into min(v * 256 // {described.white_level + 1}, 255)."
        )
    return [
        "Open the first frame with Pillow, and turn it upright by its EXIF orientation.",
        sixteen_bits,
        "Lay any transparency over white, and convert to RGB.",
        f"Scale the whole image, uncropped: image.resize(({width}, {height}), Image.BICUBIC).",
        'Make it grey: image.convert("L").' if channels == 1 else "Keep the order R, G, B.",
        "Pass the pixels from 0 to 255, channels first. The program normalises them itself.",
    ]
