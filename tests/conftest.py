import gc
import logging
import os
import signal
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from lightning.pytorch.accelerators import MPSAccelerator

from tests.helpers import SHARED, fit, without_charts
from tests.parse_cache import remembering_parses
from tests.reporting.edited_runs import EditedRuns

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Two workers of one thread each are faster on such small networks. Subprocesses get the same count,
# which bit-identical comparisons with them need.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # A pool of compilers would import PyTorch anew.

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

CLOSED_PORT = "http://127.0.0.1:9"
LOOPBACK_ONLY = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_META": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
    "WANDB_BASE_URL": CLOSED_PORT,
    "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": CLOSED_PORT,
    # A download that a test did not mean to start then fails without leaving this machine.
    "http_proxy": CLOSED_PORT,
    "https_proxy": CLOSED_PORT,
    "no_proxy": "127.0.0.1,localhost",
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo" if Path("/sys/class/net/lo").exists() else "lo0",
}


# Asked before any GPU is hidden, since CUDA reads CUDA_VISIBLE_DEVICES only once.
HAS_CUDA = torch.cuda.is_available()
HAS_GPU = HAS_CUDA or torch.backends.mps.is_available()


def pytest_collection_modifyitems(items):
    # The slowest tests go first, so that no worker is left with them at the end.
    items.sort(key=lambda item: item.path.parent.name not in ("training", "simulators"))
    gc.freeze()  # What is imported by now lasts, and collections need not search it.
    for item in items:
        if item.get_closest_marker("gpu") and not HAS_CUDA:
            item.add_marker(pytest.mark.skip(reason="needs a CUDA device"))


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """No test sees the user's W&B account, or any host but this one."""
    home = tmp_path_factory.mktemp("wandb_home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name, value in LOOPBACK_ONLY.items():
            patch.setenv(name, value)
        for name in "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR":
            patch.setenv(name, str(home))
        patch.setenv("LIT_ALT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("NETRC", str(home / "netrc"))
        yield


@pytest.fixture(scope="session", autouse=True)
def posix_calls_skip_on_windows():
    """Windows has no named pipes, allows links only to some users, and a signal ends a process."""
    with pytest.MonkeyPatch.context() as patch:
        if os.name == "nt":
            for name in "kill", "mkfifo", "symlink":
                patch.setattr(os, name, lambda *_, **__: pytest.skip("needs POSIX"), raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def parse_cache():
    with remembering_parses():
        yield


def hide_gpus(patch):
    if HAS_GPU:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(torch.cuda, "device_count", lambda: 0)
        patch.setattr(torch.backends.mps, "is_available", lambda: False)
        patch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: False))


@pytest.fixture(scope="session", autouse=True)
def hidden_gpus():
    """Tests and shared fixtures use the CPU, whose numbers they compare closely."""
    with pytest.MonkeyPatch.context() as patch:
        hide_gpus(patch)
        yield patch


@pytest.fixture(autouse=True)
def gpus_only_where_marked(request, hidden_gpus):
    is_marked = request.node.get_closest_marker("gpu")
    if is_marked:
        hidden_gpus.undo()
    yield
    if is_marked:
        hide_gpus(hidden_gpus)


@pytest.fixture(autouse=True)
def isolated(offline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def charts_only_where_they_are_tested(request):
    with nullcontext() if request.path.parent.name in ("reporting", "study") else without_charts():
        yield


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def finished_run(offline, tmp_path_factory):
    """Three epochs with a validation split. Tests that change the folder must copy it."""
    return fit(tmp_path_factory.mktemp("finished"), "--trainer.max_epochs=3", "--data.val_size=51")


@pytest.fixture
def said(caplog, monkeypatch):
    """lit_alt's log. The command line, if another test ran it, keeps that to itself."""
    monkeypatch.setattr(logging.getLogger("lit_alt"), "propagate", True)
    return caplog


@pytest.fixture
def runs(finished_run, tmp_path):
    return EditedRuns(finished_run, tmp_path / "sweep")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny, untrained encoder of the default's kind."""
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=16, patch_size=4
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    transformers.BitImageProcessor().save_pretrained(folder)
    return str(folder)
