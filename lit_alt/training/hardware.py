"""Decides the device and its precision, and describes them for the record."""

import logging
import os
import platform
import re
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator

from lit_alt.errors import InputError
from lit_alt.module.speedups import cpu_has_bfloat16

log = logging.getLogger(__name__)

SLURM_GAVE_GPUS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
OTHER_BUILD = (
    "Install a build that suits this machine. CUDA 12.6 serves drivers from 525, and cards from "
    "the GTX 900 to the H100:\n  pip install --force-reinstall torch torchvision "
    "--index-url https://download.pytorch.org/whl/cu126\n"
    "Newer cards need CUDA 12.8 or later. To use the CPU, add --trainer.accelerator cpu."
)


def choose_hardware(settings: dict[str, Any], fast_math: bool = False) -> dict[str, Any]:
    """Return the Trainer's settings, with the accelerator and all that follows from it decided."""
    settings = settings | {"accelerator": _choose_accelerator(settings)}
    settings |= device_settings(settings)
    on_cpu = settings["accelerator"] == "cpu"
    if fast_math and on_cpu and settings["precision"] is None and cpu_has_bfloat16():
        settings["precision"] = "bf16-mixed"
    return settings


def _choose_accelerator(settings: dict[str, Any]) -> Any:
    asked, fault = settings["accelerator"], _cuda_fault()
    if fault:
        # Lightning has PyTorch ask only whether a card exists, and then uses it even in a CPU run.
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "0"
    if asked not in ("auto", "gpu", "cuda") or (torch.cuda.is_available() and not fault):
        return asked
    if asked != "cuda" and MPSAccelerator.is_available():
        several = str(settings["devices"]).isdecimal() and int(settings["devices"]) > 1
        return "cpu" if several and asked == "auto" else asked  # A Mac has one GPU.
    message = f"PyTorch {torch.__version__} cannot use a GPU: {fault or 'it sees none'}."
    if asked != "auto" or any(os.environ.get(name) for name in SLURM_GAVE_GPUS):
        raise InputError(f"{message} {OTHER_BUILD}")
    if fault:
        log.warning(f"{message} This run uses the CPU. {OTHER_BUILD}")
    return "cpu"


def _cuda_fault() -> str | None:
    """Say why PyTorch cannot use the card that it sees: an old driver, or no kernels for it."""
    if not torch.cuda.is_available():
        return None
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return str(error).partition(". ")[0].strip(".\n")
    major, minor = torch.cuda.get_device_capability(0)
    built = [int(number) for number in re.findall(r"sm_(\d+)", str(torch.cuda.get_arch_list()))]
    if built and 10 * major + minor < min(built):
        return f"it has no kernels for the {torch.cuda.get_device_name(0)}"
    return None


def device_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Choose mixed precision and SyncBatchNorm on CUDA devices, unless `settings` say otherwise."""
    accelerator = settings["accelerator"]
    on_cuda = torch.cuda.is_available() and (
        accelerator in ("auto", "gpu", "cuda") or isinstance(accelerator, CUDAAccelerator)
    )
    precision, benchmark = settings["precision"], settings["benchmark"]
    if precision is None and on_cuda:
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        precision = "bf16-mixed" if native_bf16 else "16-mixed"
    return {
        "precision": precision,
        "sync_batchnorm": settings["sync_batchnorm"] and on_cuda,  # It raises on a CPU.
        "benchmark": on_cuda and not settings["deterministic"] if benchmark is None else benchmark,
    }


def set_arithmetic(trainer: Trainer) -> None:
    """Turn TensorFloat-32 off where full precision is asked for: it keeps 10 of 23 bits."""
    if trainer.strategy.root_device.type == "cuda" and trainer.precision == "32-true":
        torch.backends.cudnn.allow_tf32 = False


def describe_hardware(trainer: Trainer) -> dict[str, Any]:
    """Name the device and the arithmetic, as result.json records them."""
    device = trainer.strategy.root_device
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"{_processor_name()} ({device.type})"
    return {
        "device": name,
        "world_size": trainer.world_size,
        "threads": torch.get_num_threads(),
        "precision": trainer.precision,
        "platform": platform.platform(),
    }


def _processor_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
