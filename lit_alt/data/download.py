"""Downloads that are checked before they count, from the first source that works."""

import hashlib
import logging
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import requests
from filelock import FileLock
from tqdm import tqdm

from lit_alt.errors import InputError
from lit_alt.files import atomic_writer

log = logging.getLogger(__name__)

ANSWER_TIMEOUT_S = 5.0
STALL_TIMEOUT_S = 30.0


class RemoteFile(NamedTuple):
    """With no `md5`, the checksum is the SHA-256 that the Hugging Face hub sends for the file."""

    url: str
    name: str
    md5: str | None = None


class DownloadError(Exception):
    """Why a source did not deliver."""


@contextmanager
def download_lock(root: Path) -> Iterator[None]:
    """Lets one process at a time download to `root`: ranks, and runs started side by side."""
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
                _fetch(file, staging / file.name)
            for file in files:
                (root / file.name).parent.mkdir(exist_ok=True)
                (staging / file.name).replace(root / file.name)
            return
        except DownloadError as error:
            failures.append(f"{host}: {error}")
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    raise DownloadError("; ".join(failures))


def _fetch(file: RemoteFile, target: Path) -> None:
    with _request(file.url) as response, atomic_writer(target) as output:
        if not response.ok:
            raise DownloadError(f"HTTP {response.status_code}")
        expected = file.md5 or _hub_sha256(response)
        digest = hashlib.new("md5" if file.md5 else "sha256", usedforsecurity=False)
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm(desc=target.name, total=size, unit="B", unit_scale=True) as progress:
            try:
                for chunk in response.iter_content(1 << 16):
                    output.write(chunk)
                    digest.update(chunk)
                    progress.update(len(chunk))
            except requests.RequestException as error:
                raise DownloadError("the transfer broke off") from error
        if digest.hexdigest() != expected:
            raise DownloadError(f"wrong checksum for {target.name}")


def _request(url: str) -> requests.Response:
    # requests has no limit on a name lookup, and applies its own to each address of a host in turn.
    answer: Future[requests.Response] = Future()

    def ask() -> None:
        try:
            answer.set_result(requests.get(url, stream=True, timeout=STALL_TIMEOUT_S))
        except requests.RequestException as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(ANSWER_TIMEOUT_S)
    except TimeoutError as error:
        raise DownloadError(f"no answer in {ANSWER_TIMEOUT_S:g} s") from error
    except requests.RequestException as error:
        raise DownloadError("cannot connect") from error


def _hub_sha256(response: requests.Response) -> str:
    """The hub names a large file's hash in its redirect to the file."""
    for hop in *response.history, response:
        if match := re.search("[0-9a-f]{64}", hop.headers.get("X-Linked-Etag", "")):
            return match.group()
    raise DownloadError("no checksum was offered")
