"""Downloads a data set from the first source that works, and checks it before it counts."""

import hashlib
import logging
import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from filelock import FileLock
from torchvision.datasets.utils import download_url

from lit_alt.errors import InputError, describe_fault

log = logging.getLogger(__name__)

STALL_TIMEOUT_S = 30.0


class HubFile(NamedTuple):
    """A file on the Hugging Face hub. With no `sha256`, the hub's own word for it is taken."""

    repository: str
    revision: str
    name: str
    sha256: str | None

    @property
    def url(self) -> str:
        return f"{_hub()}/datasets/{self.repository}/resolve/{self.revision}/{self.name}"

    def fetch(self, folder: Path) -> None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download  # Slow to import.
        from huggingface_hub.errors import HfHubHTTPError

        stated = None
        # With no network this fails at once, where the download would try again for minutes.
        with suppress(HfHubHTTPError):
            stated = get_hf_file_metadata(self.url, endpoint=_hub()).etag
        hf_hub_download(
            self.repository,
            self.name,
            repo_type="dataset",
            revision=self.revision,
            local_dir=folder,
            endpoint=_hub(),
        )
        with (folder / self.name).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != (self.sha256 or stated):
                raise ValueError(f"wrong checksum for {self.name}")


class OfficialFile(NamedTuple):
    """A file on its authors' host, as torchvision lists it."""

    url: str
    name: str
    md5: str

    def fetch(self, folder: Path) -> None:
        before = socket.getdefaulttimeout()
        socket.setdefaulttimeout(STALL_TIMEOUT_S)  # torchvision would wait for ever.
        try:
            download_url(self.url, folder, self.name, self.md5)
        finally:
            socket.setdefaulttimeout(before)


RemoteFile = HubFile | OfficialFile


class DownloadError(Exception):
    """Why a source did not deliver."""


@contextmanager
def download_lock(root: Path) -> Iterator[None]:
    """Let one process at a time download to `root`: ranks, and runs started side by side."""
    with ExitStack() as stack:
        try:
            root.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(root / ".download.lock"))
        except OSError as error:
            raise InputError(
                f"The data is not all under {root}, which cannot be written to "
                f"({error.strerror}). Point data.root at the data, or at a writable folder."
            ) from error
        yield


def download_first(sources: Sequence[Sequence[RemoteFile]], root: Path) -> None:
    """Put all files of one source under `root`. None appears before all have been checked."""
    staging = root / ".download"
    failures = []
    for files in sources:
        host = urlsplit(files[0].url).netloc
        log.info(f"Downloading from {host} to {root}")
        try:
            for file in files:
                file.fetch(staging)
            for file in files:
                (root / file.name).parent.mkdir(exist_ok=True)
                (staging / file.name).replace(root / file.name)
            return
        except Exception as error:  # Each library fails in ways of its own.
            failures.append(f"{host}: {describe_fault(error)}")
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    raise DownloadError("; ".join(failures))


def _hub() -> str:
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
