import os

import pytest
import torch

from lit_alt.errors import InputError, RunError
from lit_alt.runs.checkpoint import read_checkpoint
from lit_alt.training.checkpoint_io import SafeCheckpointIO


def test_a_failed_write_keeps_the_previous_checkpoint(tmp_path):
    resource = pytest.importorskip("resource")
    path, files = tmp_path / "last.ckpt", SafeCheckpointIO()
    files.save_checkpoint({"format_version": 1, "weights": torch.ones(3)}, path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(RunError, match=r"Cannot write .*last\.ckpt"):
            files.save_checkpoint({"format_version": 1, "weights": torch.ones(100_000)}, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files.load_checkpoint(path)["weights"].tolist() == [1, 1, 1]
    assert list(tmp_path.iterdir()) == [path]


def test_settings_can_be_read_without_the_tensors(tmp_path):
    torch.save({"format_version": 1, "epoch": 4, "weights": torch.ones(3)}, tmp_path / "last.ckpt")
    checkpoint = read_checkpoint(tmp_path / "last.ckpt", tensors=False)
    assert (checkpoint["epoch"], checkpoint["weights"].is_meta) == (4, True)


def test_zeros_inside_a_tensor_are_refused(tmp_path):
    path, weights = tmp_path / "last.ckpt", torch.ones(1000)
    torch.save({"format_version": 1, "weights": weights}, path)
    path.write_bytes(path.read_bytes().replace(weights[:9].numpy().tobytes(), bytes(36), 1))
    with pytest.raises(InputError, match="it is damaged"):
        read_checkpoint(path)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format_version": 1, "state_dict": MakesAFolder()}, tmp_path / "last.ckpt")
    with pytest.raises(InputError, match="more than tensors"):
        read_checkpoint(tmp_path / "last.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("contents", "complaint"), [({}, "not written by lit_alt"), ({"format_version": 99}, "Upgrade")]
)
def test_an_unknown_format_is_refused(tmp_path, contents, complaint):
    torch.save(contents, tmp_path / "last.ckpt")
    with pytest.raises(InputError, match=complaint):
        read_checkpoint(tmp_path / "last.ckpt")
