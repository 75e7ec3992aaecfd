"""The real download code, against a server on this machine."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest
from torchvision import datasets

from lit_alt.data import CIFAR10, CIFAR100, SVHN, download
from lit_alt.errors import InputError
from tests.data.files import assert_holds, samples, write_cifar, write_parquet, write_svhn
from tests.helpers import serving

HUB = "/datasets/uoft-cs/cifar10/resolve/main/plain_text/"


class Host(BaseHTTPRequestHandler):
    """Serves `server.folder`. Like the hub, it names a file's hash in a redirect."""

    def do_GET(self):
        self.server.requests.append(self.path)
        place, _, name = self.path.rpartition("/")
        data = (self.server.folder / name).read_bytes()
        fault = self.server.faults.get(place)
        if self.path.startswith(HUB):
            self.send_response(302)
            self.send_header("Location", f"/storage/{name}")
            if fault != "no checksum":
                self.send_header("X-Linked-Etag", f'"{hashlib.sha256(data).hexdigest()}"')
            self.end_headers()
        elif fault == "silent":
            time.sleep(2)
        elif fault == "down":
            self.send_error(503)
        else:
            self.send_response(200)
            self.send_header("Content-Length", len(data))
            self.end_headers()
            self.wfile.write({"cut": data[:999], "wrong": data[::-1]}.get(fault, data))

    def log_message(self, *_):
        pass


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def host(tmp_path, monkeypatch):
    with serving(Host) as server:
        server.folder, server.requests, server.faults = tmp_path / "served", [], {}
        archive = write_cifar(server.folder, samples(), packed=True)
        write_parquet(server.folder, samples())
        monkeypatch.setattr(datasets.CIFAR10, "url", f"{server.url}/official/{archive.name}")
        monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", md5(archive))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


def visible_files(root):
    return sorted(p.name for p in root.rglob("*") if p.is_file() and p.name != ".download.lock")


def test_downloads_once_with_a_progress_bar(host, tmp_path, capsys):
    root = tmp_path / "new" / "root"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: assert_holds(CIFAR10(root), samples()), range(3)))
    assert host.requests == ["/official/cifar-10-python.tar.gz"]
    assert visible_files(root) == ["cifar-10-python.tar.gz"]
    assert "cifar-10-python.tar.gz: 100%" in capsys.readouterr().err


def test_svhn_downloads_its_two_files(host, tmp_path, monkeypatch):
    write_svhn(host.folder, samples())
    for split in "train", "test":
        file = host.folder / f"{split}_32x32.mat"
        entry = [f"{host.url}/official/{file.name}", file.name, md5(file)]
        monkeypatch.setitem(datasets.SVHN.split_list, split, entry)
    assert_holds(SVHN(tmp_path / "root"), samples())


@pytest.mark.parametrize("fault", ["down", "cut", "wrong", "silent"])
def test_falls_back_on_the_hub(host, tmp_path, monkeypatch, fault):
    if fault == "silent":
        monkeypatch.setattr(download, "ANSWER_TIMEOUT_S", 1.0)
    host.faults["/official"] = fault
    assert_holds(CIFAR10(tmp_path / "root"), samples())
    assert [name.split("-")[0] for name in visible_files(tmp_path / "root")] == ["test", "train"]


@pytest.mark.parametrize(
    ("place", "fault", "reason"),
    [
        ("/storage", "wrong", "wrong checksum"),
        ("/storage", "cut", "broke off"),
        (HUB[:-1], "no checksum", "no checksum"),
    ],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(host, tmp_path, place, fault, reason):
    host.faults.update({"/official": "down", place: fault})
    with pytest.raises(InputError, match=f"HTTP 503.*{reason}"):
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
    with pytest.raises(InputError, match="cannot connect") as caught:
        benchmark(tmp_path).prepare_data()
    assert str(tmp_path / official) in str(caught.value)
    assert str(tmp_path / hub / "train-00000-of-00001.parquet") in str(caught.value)


def test_data_that_is_there_is_left_untouched(host, tmp_path):
    write_parquet(tmp_path / "root", samples())
    before = sorted((tmp_path / "root").iterdir())
    CIFAR10(tmp_path / "root").prepare_data()
    assert (host.requests, sorted((tmp_path / "root").iterdir())) == ([], before)
