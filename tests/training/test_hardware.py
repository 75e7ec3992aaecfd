from types import SimpleNamespace

import pytest
import torch

from lit_alt.config.parser import TRAINER_DEFAULTS
from lit_alt.training.hardware import device_settings, set_arithmetic
from tests.helpers import fit, result_of

DEFAULTS = {"accelerator": "auto", "precision": None, "benchmark": None, "deterministic": None}


@pytest.mark.parametrize(
    ("card", "given", "precision", "sync_batchnorm", "benchmark"),
    [
        (None, {}, None, False, False),
        ("new", {}, "bf16-mixed", True, True),
        ("old", {}, "16-mixed", True, True),
        ("new", {"accelerator": "cpu"}, None, False, False),
        ("new", {"precision": "32-true", "deterministic": True}, "32-true", True, False),
        ("new", {"sync_batchnorm": False, "benchmark": False}, "bf16-mixed", False, False),
    ],
)
def test_settings_follow_the_device(monkeypatch, card, given, precision, sync_batchnorm, benchmark):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: card is not None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: card == "new")
    expected = {"precision": precision, "sync_batchnorm": sync_batchnorm, "benchmark": benchmark}
    assert device_settings(DEFAULTS | TRAINER_DEFAULTS | given) == expected


@pytest.mark.parametrize(("precision", "allowed"), [("32-true", False), ("bf16-mixed", True)])
def test_full_precision_has_no_tensor_float(monkeypatch, precision, allowed):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    card = SimpleNamespace(root_device=torch.device("cuda"))
    set_arithmetic(SimpleNamespace(strategy=card, precision=precision))
    assert torch.backends.cudnn.allow_tf32 == allowed
    assert torch.get_float32_matmul_precision() == "highest"


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["Standard", "SingleCutout", "DualCutout", "PiModel", "VAT"])
def test_every_method_learns_on_a_gpu(tmp_path, name):
    flags = "--data.train_size=null", "--trainer.max_epochs=8", f"--model.regularizer={name}"
    result = result_of(fit(tmp_path, *flags, "--trainer.accelerator=cuda"))
    assert result["hardware"]["precision"].endswith("16-mixed")
    assert result["test/error"] < 0.3
