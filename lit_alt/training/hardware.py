"""The Trainer settings that follow from the device, and its description for the record."""

import platform
import re
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.accelerators import CUDAAccelerator


def device_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Mixed precision and SyncBatchNorm on CUDA devices, unless `settings` say otherwise."""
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
