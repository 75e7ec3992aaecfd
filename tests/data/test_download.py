"""The real download code, against a server on this machine."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from huggingface_hub import constants
from torchvision import datasets

from lit_alt.data import CIFAR10, CIFAR100, SVHN, download
from lit_alt.data.rules import FIRST_RULE
from lit_alt.errors import InputError
from tests.conftest import CLOSED_PORT
from tests.data.files import assert_holds, sample, samples, write_cifar, write_parquet, write_svhn
from tests.helpers import serving

REVISION = "0b2714987fa478483af9968de7c934580d0bb9a2"
HUB = f"/datasets/uoft-cs/cifar10/resolve/{REVISION}/plain_text"
SHARDS = ["test-00000-of-00001.parquet", "train-00000-of-00001.parquet"]


class Host(BaseHTTPRequestHandler):
    """Serves `server.folder`, with the hub's headers. It vouches for whatever it sends."""

    def do_HEAD(self):
        place, _, name = self.path.rpartition("/")
        self.fault, data = self.server.faults.get(place), (self.server.folder / name).read_bytes()
        self.data = data[::-1] if self.fault == "wrong" else data
        if self.fault == "silent":
            time.sleep(0.5)
        self.send_response(404 if self.fault == "gone" else 200)
        self.send_header("Content-Length", len(data))
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", f'"{hashlib.sha256(self.data).hexdigest()}"')
        self.end_headers()

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.do_HEAD()
        if self.fault == "cut once":
            self.server.faults.clear()
        with suppress(OSError):  # torchvision hangs up after the headers of its first request.
            self.wfile.write(self.data[:999] if self.fault == "cut once" else self.data)

    def log_message(self, *_):
        pass


def digest(path, kind="md5"):
    return hashlib.new(kind, path.read_bytes()).hexdigest()


@pytest.fixture(autouse=True)
def no_real_host(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", CLOSED_PORT)
    monkeypatch.setenv("HF_TOKEN", "for-this-test")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub cache"))
    for catalogue in datasets.CIFAR10, datasets.CIFAR100:
        monkeypatch.setattr(catalogue, "url", f"{CLOSED_PORT}/{catalogue.filename}")
    for split, (_, name, md5) in [*datasets.SVHN.split_list.items()]:
        monkeypatch.setitem(datasets.SVHN.split_list, split, [f"{CLOSED_PORT}/{name}", name, md5])


@pytest.fixture
def host(no_real_host, tmp_path, monkeypatch):
    with serving(Host) as server:
        server.folder, server.requests, server.faults = tmp_path / "served", [], {}
        archive = write_cifar(server.folder, samples(), packed=True)
        write_parquet(server.folder, samples())
        monkeypatch.setattr(datasets.CIFAR10, "url", f"{server.url}/official/{archive.name}")
        monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", digest(archive))
        for split, name in zip(("test", "train"), SHARDS, strict=True):
            pinned = CIFAR10.formats[1].sha256
            monkeypatch.setitem(pinned, split, digest(server.folder / name, "sha256"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


def visible_files(root):
    return sorted(p.name for p in root.rglob("*") if p.is_file() and p.name != ".download.lock")


def test_downloads_the_pinned_revision_once_with_the_users_token(host, tmp_path):
    root = tmp_path / "new" / "root"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: assert_holds(CIFAR10(root), samples()), range(3)))
    assert sorted(host.requests) == [(f"{HUB}/{name}", "Bearer for-this-test") for name in SHARDS]
    assert visible_files(root) == SHARDS


def test_a_transfer_that_breaks_off_is_tried_again(host, tmp_path):
    host.faults[HUB] = "cut once"
    assert_holds(CIFAR10(tmp_path / "root"), samples())
    assert visible_files(tmp_path / "root") == SHARDS


def test_svhn_downloads_its_two_files(host, tmp_path, monkeypatch):
    write_svhn(host.folder, samples())
    for split in "train", "test":
        file = host.folder / f"{split}_32x32.mat"
        entry = [f"{host.url}/official/{file.name}", file.name, digest(file)]
        monkeypatch.setitem(datasets.SVHN.split_list, split, entry)
    assert_holds(SVHN(tmp_path / "root"), samples())
    assert visible_files(tmp_path / "root") == ["test_32x32.mat", "train_32x32.mat"]


def test_svhn_falls_back_on_the_hub(host, tmp_path):
    write_parquet(host.folder, samples(), ("image", "label"))
    assert_holds(SVHN(tmp_path / "root"), samples())


@pytest.mark.parametrize("fault", ["gone", "wrong"])
def test_falls_back_on_the_official_host(host, tmp_path, fault):
    host.faults[HUB] = fault
    assert_holds(CIFAR10(tmp_path / "root"), samples())
    assert visible_files(tmp_path / "root") == ["cifar-10-python.tar.gz"]


@pytest.mark.parametrize(
    ("fault", "reason"), [("gone", "404"), ("wrong", "corrupted"), ("silent", "timed out")]
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(
    host, tmp_path, monkeypatch, fault, reason
):
    if fault == "silent":
        monkeypatch.setattr(download, "STALL_TIMEOUT_S", 0.1)
    host.faults.update({HUB: "wrong", "/official": fault})
    with pytest.raises(InputError, match=f"wrong checksum.*{reason}"):
        CIFAR10(tmp_path / "root").prepare_data()
    assert visible_files(tmp_path / "root") == []
    host.faults.clear()
    assert_holds(CIFAR10(tmp_path / "root"), samples())


@pytest.mark.parametrize(
    ("benchmark", "official", "hub"),
    [
        (CIFAR10, "cifar-10-python.tar.gz", "plain_text"),
        (CIFAR100, "cifar-100-python.tar.gz", "cifar100"),
        (SVHN, "test_32x32.mat", "cropped_digits"),
    ],
)
def test_with_no_network_it_says_which_files_go_where(tmp_path, benchmark, official, hub):
    with pytest.raises(InputError, match="refused") as caught:
        benchmark(tmp_path).prepare_data()
    assert str(tmp_path / official) in str(caught.value)
    assert str(tmp_path / hub / "train-00000-of-00001.parquet") in str(caught.value)


def test_data_that_is_there_is_left_untouched(host, tmp_path):
    write_parquet(tmp_path / "root", samples())
    before = sorted((tmp_path / "root").iterdir())
    CIFAR10(tmp_path / "root").prepare_data()
    assert (host.requests, sorted((tmp_path / "root").iterdir())) == ([], before)


def test_either_copy_of_cifar_10_is_the_same_data_unless_a_stored_run_read_it(
    tmp_path, monkeypatch
):
    images, _ = sample(25, 10, 0)
    labels = np.array([*map(int, "6994116688850690602718515")])
    official = {"train": (images, labels), "test": samples()["test"]}
    rows = np.arange(25).reshape(5, 5)[[3, 2, 1, 4, 0]].flatten()
    hub = official | {"train": (images[rows], labels[rows])}
    monkeypatch.setattr(CIFAR10, "official_sizes", (25, 10))
    write_cifar(tmp_path / "official", official)
    write_parquet(tmp_path / "hub", hub)
    for name, as_stored in ("official", official), ("hub", hub):
        assert_holds(CIFAR10(tmp_path / name), official)
        assert_holds(CIFAR10(tmp_path / name).for_run(0, FIRST_RULE), as_stored)
