import io
import os
import sys
from types import SimpleNamespace

import pytest
import torch

from lit_alt.cli.process_setup import set_up_process
from lit_alt.config.parser import TRAINER_DEFAULTS
from lit_alt.models import AirbenchNet, WideResNet
from lit_alt.module.layout import set_layout, suit_layout_to
from lit_alt.module.speedups import compiling_pays
from lit_alt.training import hardware
from lit_alt.training.hardware import choose_hardware, device_settings, set_arithmetic
from tests.helpers import ROOT, TINY, error_of, fit, fit_arguments, parts_of, result_of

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


@pytest.fixture
def old_driver(monkeypatch):
    """The card is listed, and CUDA cannot start."""

    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040). So")

    def is_available():
        return os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] == "1"

    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    for name in "init", "get_rng_state_all":
        monkeypatch.setattr(torch.cuda, name, fail)


@pytest.mark.parametrize("accelerator", ["cpu", "auto"])
def test_the_cpu_trains_beside_an_old_driver(old_driver, accelerator, capsys):
    flags = "--trainer.max_steps=1", "--bounds.every_n_epochs=0"
    result = result_of(fit("run", *flags, f"--trainer.accelerator={accelerator}"))
    assert result["hardware"]["precision"] == "32-true"
    assert ("whl/cu126" in capsys.readouterr().err) == (accelerator == "auto")


def test_a_gpu_behind_an_old_driver_is_refused(old_driver, capsys):
    message = error_of(capsys, fit_arguments("run", "--trainer.accelerator=cuda"))
    assert "too old" in message
    assert "whl/cu126" in message


def test_a_card_that_the_build_has_no_kernels_for_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    card = {
        "is_available": True,
        "init": None,
        "get_device_capability": (7, 0),
        "get_device_name": "V100",
        "get_arch_list": ["sm_75", "sm_100", "compute_120"],
    }
    for name, value in card.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    message = error_of(capsys, fit_arguments("run", "--trainer.accelerator=gpu"))
    assert "no kernels for the V100" in message


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(hardware.MPSAccelerator, "is_available", lambda: False)


def test_a_gpu_job_does_not_fall_back_to_the_cpu(no_gpu, monkeypatch, capsys):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    message = error_of(capsys, fit_arguments("run", "--trainer.accelerator=auto"))
    assert "cannot use a GPU" in message


def test_srun_must_start_as_many_tasks_as_there_are_ranks(monkeypatch, capsys):
    for name, value in {"NTASKS": 4, "NTASKS_PER_NODE": 2, "NNODES": 2, "STEP_ID": 0}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setenv("ENVIRONMENT", "BATCH")
    assert "--trainer.devices 2 --trainer.num_nodes 2" in error_of(capsys, fit_arguments("run"))
    monkeypatch.delenv("SLURM_STEP_ID")  # The batch script itself is one process.
    assert parts_of([*TINY, "--run_dir=run"]).trainer.world_size == 1


def test_a_mac_has_one_gpu_and_the_contiguous_layout(no_gpu, monkeypatch):
    monkeypatch.setattr(hardware.MPSAccelerator, "is_available", lambda: True)
    chosen = [choose_hardware(DEFAULTS | TRAINER_DEFAULTS | {"devices": n}) for n in (1, 2)]
    assert [settings["accelerator"] for settings in chosen] == ["auto", "cpu"]

    network, seen = WideResNet(10, 1, 2), []
    set_layout(network, torch.channels_last)
    suit_layout_to(torch.device("mps"), network)
    network.norm.register_forward_pre_hook(lambda _, maps: seen.append(maps[0].is_contiguous()))
    network(torch.randn(2, 8, 8, 3).permute(0, 3, 1, 2))
    assert seen == [True]


@pytest.mark.parametrize(
    ("instructions", "flags", "precision"),
    [
        (True, [], "bf16-mixed"),
        (False, [], "32-true"),
        (True, ["--trainer.precision=32"], "32-true"),
    ],
)
def test_fast_yaml_follows_the_processor(monkeypatch, instructions, flags, precision):
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: instructions)
    monkeypatch.setattr(torch, "compile", None)  # The run is too short for it.
    fit("run", f"--config={ROOT}/configs/fast.yaml", "--trainer.max_steps=1", *flags)
    assert result_of("run")["hardware"]["precision"] == precision


@pytest.mark.parametrize(
    ("precision", "epochs", "compiler", "expected"),
    [
        ("bf16-mixed", 300, sys.executable, True),
        ("bf16-mixed", 2, sys.executable, False),
        ("bf16-mixed", 300, "missing", False),
        ("32-true", 300, sys.executable, False),
    ],
)
def test_only_a_run_that_gains_is_compiled(monkeypatch, precision, epochs, compiler, expected):
    monkeypatch.setenv("CXX", compiler)
    cpu = SimpleNamespace(root_device=torch.device("cpu"))
    trainer = SimpleNamespace(strategy=cpu, precision=precision)
    assert compiling_pays(trainer, torch.nn.Identity(), epochs * 50_000 * 32**2) == expected


def test_the_short_recipe_is_never_compiled_on_a_cpu(monkeypatch):
    monkeypatch.setenv("CXX", sys.executable)
    cpu = SimpleNamespace(root_device=torch.device("cpu"))
    trainer = SimpleNamespace(strategy=cpu, precision="bf16-mixed")
    assert not compiling_pays(trainer, AirbenchNet(10, (4, 4, 4)), pixels=1e12)


def test_commands_print_utf_8_whatever_the_console(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    set_up_process()
    print("γ", end="", flush=True)
    assert written.getvalue().decode() == "γ"


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["Standard", "SingleCutout", "DualCutout", "PiModel", "VAT"])
def test_every_method_learns_on_a_gpu(tmp_path, name):
    flags = "--data.train_size=null", "--trainer.max_epochs=8", f"--model.regularizer={name}"
    result = result_of(fit(tmp_path, *flags, "--trainer.accelerator=cuda"))
    assert result["hardware"]["precision"].endswith("16-mixed")
    assert result["test/error"] < 0.3
