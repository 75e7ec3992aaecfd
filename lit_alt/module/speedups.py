"""Ways to take a training step faster that change at most its rounding."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import nn
from torch.optim import SGD, Optimizer

from lit_alt.models import AirbenchNet
from lit_alt.module.shared_batch_norm import has_shared_statistics
from lit_alt.module.winograd import WinogradConvolutions
from lit_alt.optimizers.sam import accumulates
from lit_alt.regularizers import Batch, Losses, Regularizer, Step

# Not 16-mixed: if its scaler skips the first step, fused SGD's momentum is left uninitialised.
FUSABLE_PRECISIONS = ("32-true", "64-true", "bf16-mixed")
# Ten epochs of CIFAR. Compiling takes a minute or two, and saves time in proportion to the pixels.
PIXELS_THAT_REPAY_COMPILING = 5e8


def fused(optimizer: Optimizer, trainer: Trainer) -> Optimizer:
    """Return SGD with one kernel for all parameters. Each must get a gradient at every step."""
    settings = optimizer.defaults
    fusable = (
        type(optimizer) is SGD
        and settings["fused"] is None
        and settings["foreach"] is None
        and not settings["differentiable"]
        and trainer.precision in FUSABLE_PRECISIONS
        and trainer.strategy.root_device.type in ("cpu", "cuda")
        and not trainer.gradient_clip_val  # Lightning refuses that under mixed precision.
    )
    if not fusable:
        return optimizer
    groups = [group | {"fused": True} for group in optimizer.param_groups]
    return SGD(groups, **settings | {"fused": True})


def cpu_has_bfloat16() -> bool:
    """Whether convolutions get bfloat16 instructions. Emulated, they are slower than float32."""
    return bool(
        torch.cpu._is_avx512_bf16_supported()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        and os.environ.get("ONEDNN_MAX_CPU_ISA") not in ("AVX512_CORE", "AVX512_CORE_VNNI")
    )


def convolutions_for(
    trainer: Trainer, network: nn.Module, fast_math: bool
) -> AbstractContextManager[Any]:
    """The context for an uncompiled step: Winograd's convolutions, where `fast_math` gains by them.

    A WideResNet's larger maps were measured to gain nothing. A user's network could checkpoint its
    activations, and would then repeat its pass outside this context.
    """
    in_cpu_float32 = trainer.strategy.root_device.type == "cpu" and trainer.precision == "32-true"
    if fast_math and in_cpu_float32 and type(network) is AirbenchNet:
        return WinogradConvolutions()
    return nullcontext()


def compiling_pays(trainer: Trainer, network: nn.Module, pixels: float) -> bool:
    """Whether to compile a run that trains on so many pixels, under `model.compile: auto`."""
    device = trainer.strategy.root_device
    if device.type == "cuda":
        has_triton = find_spec("triton") and torch.cuda.get_device_capability(device) >= (7, 5)
        gains = has_triton and not has_shared_statistics(network)  # Each exchange breaks the graph.
    else:
        # In float32 nearly all the time goes to convolutions, which compiling leaves as they are.
        in_bfloat16 = device.type == "cpu" and trainer.precision == "bf16-mixed"
        gains = in_bfloat16 and not isinstance(network, AirbenchNet)  # It was measured to lose.
    return bool(gains and pixels >= PIXELS_THAT_REPAY_COMPILING and _can_build_extensions())


def uses_cuda_graphs(trainer: Trainer) -> bool:
    """Whether a step can be replayed: a replay overwrites gradients, and holds no collectives."""
    on_cuda = trainer.strategy.root_device.type == "cuda"
    return on_cuda and trainer.world_size == 1 and not accumulates(trainer)


class CompiledStep:
    """Compiles the network, and a regularizer's `loss_of_views` with it as one graph.

    Random draws stay outside. Only whole batches run compiled, so nothing is compiled twice.
    """

    def __init__(
        self, network: nn.Module, regularizer: Regularizer, batch_size: int, cuda_graphs: bool
    ) -> None:
        self.network, self.regularizer, self.batch_size = network, regularizer, batch_size
        # PyTorch's own dropout, so that an uncompiled pass can draw the same masks.
        options: dict[str, Any] = {"fallback_random": True}
        if next(network.parameters()).device.type == "cpu":
            # Kernels that overwrite their input were measured to be slower in bfloat16.
            options |= {"inplace_buffers": False, "size_asserts": False}
        _compile_in_place(network, options)
        self.loss_of_views = None
        if loss_of_views := getattr(regularizer, "loss_of_views", None):
            options = options | {"triton.cudagraphs": cuda_graphs}
            self.loss_of_views = torch.compile(loss_of_views, dynamic=False, options=options)

    def __call__(self, batch: Batch, step: Step) -> Losses:
        if step.shard.batch_size != self.batch_size:
            with torch.compiler.set_stance("force_eager"):
                return self.regularizer(self.network, batch, step)
        torch.compiler.cudagraph_mark_step_begin()
        with self._compiled_loss():
            total, logits, logs = self.regularizer(self.network, batch, step)
        # These are kept for the epoch, and a CUDA graph's next replay overwrites its outputs.
        return Losses(total.clone(), logits, {name: log.clone() for name, log in logs.items()})

    @contextmanager
    def _compiled_loss(self) -> Iterator[None]:
        """Swap in the compiled loss only for the call, so that the regularizer still pickles."""
        if self.loss_of_views:
            vars(self.regularizer)["loss_of_views"] = self.loss_of_views
        try:
            yield
        finally:
            vars(self.regularizer).pop("loss_of_views", None)


def _compile_in_place(network: nn.Module, options: dict[str, Any]) -> None:
    """Do what `network.compile()` does, so that checkpoints keep their names.

    Before PyTorch 2.14, that method captures nothing of a class of PyTorch's own, such as
    `nn.Sequential`. A function that calls the network is always captured.
    """

    def call(*arguments: Any, **keywords: Any) -> Any:
        return network._call_impl(*arguments, **keywords)

    network._compiled_call_impl = torch.compile(call, dynamic=False, options=options)


def _can_build_extensions() -> bool:
    """Whether there is a C++ compiler, and Python's headers for it."""
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return bool(shutil.which(os.environ.get("CXX", "g++"))) and headers.exists()
