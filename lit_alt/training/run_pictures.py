"""Writes what a finished run shows: its sample views, its mistakes and its report."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from lit_alt.data import CIFAR10, CIFAR100, SVHN, Digits, ImageDataModule
from lit_alt.errors import describe_fault
from lit_alt.training.build import Parts
from lit_alt.training.mistakes import record_mistakes
from lit_alt.utils.files import atomic_writer, check_is_ours

log = logging.getLogger(__name__)

UPLOAD_VARIABLE = "LIT_ALT_UPLOAD_IMAGES"
VIEWS_MARK = "lit_alt sample views"


def write_pictures(parts: Parts, views: Image.Image | None, result: dict[str, Any]) -> None:
    """Write views.png, mistakes.json and report.html. No fault here costs the run its result."""
    folder = parts.folder
    if views:
        with _may_fail("The sample views"):
            _write_views(parts, views)
    with _may_fail("The list of mistakes"):
        logits, _ = parts.model.row.outputs.gather()  # Those of the final test, which is over.
        record_mistakes(folder, parts.data, logits, result)
    with _may_fail("The report", f" To try again: python -m lit_alt report {folder.path}"):
        from lit_alt.reporting.pages.run_page import write_run_page  # matplotlib is slow to import.

        write_run_page(folder, parts.recorder.rows, result)


def may_upload_images(data: ImageDataModule) -> bool:
    """Whether the images are of a built-in public set, or the user has asked for the upload."""
    is_public = type(data) in (CIFAR10, CIFAR100, SVHN, Digits)  # A subclass may read others.
    return is_public or os.environ.get(UPLOAD_VARIABLE) == "1"


def _write_views(parts: Parts, views: Image.Image) -> None:
    path, about = parts.folder.views, PngInfo()
    check_is_ours(path, VIEWS_MARK.encode())
    about.add_text("Title", VIEWS_MARK)
    with atomic_writer(path) as file:
        views.save(file, format="png", pnginfo=about)
    if parts.wandb and may_upload_images(parts.data):
        parts.wandb.log_views(path)


@contextmanager
def _may_fail(what: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning(f"{what} could not be written: {describe_fault(error)}.{advice}")
