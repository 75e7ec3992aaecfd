import logging
import shutil

import pytest
import torch
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import LambdaCallback
from torch._dynamo.testing import CompileCounter
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.utils._python_dispatch import TorchDispatchMode

from lit_alt.training.fit import fit as train
from tests.forked import run_ranks
from tests.helpers import (
    TINY,
    assert_same_run,
    fit,
    fit_arguments,
    parts_of,
    result_of,
    rows_of,
    weights_of,
)

SMALL = "--model.backbone=tests.plugins.NoBatchNorm"
WHOLE_STEP = ["Standard", "SingleCutout", "DualCutout", "PiModel", "Stability"]


@pytest.fixture(autouse=True)
def nothing_compiled_yet(monkeypatch):
    # pytest would listen to this logger, and the compiler would then describe its every move.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "propagate", True)
    torch.compiler.reset()


def is_fused(folder):
    checkpoint = torch.load(f"{folder}/checkpoints/last.ckpt", weights_only=True)
    return checkpoint["optimizer_states"][0]["param_groups"][0]["fused"]


def test_the_fused_optimizer_takes_the_same_steps():
    flags = "--trainer.precision=64-true", "--bounds.every_n_epochs=0"
    fused, plain = fit("fused", *flags), fit("plain", *flags, "--model.optimizer.fused=false")
    assert (is_fused(fused), is_fused(plain)) == (True, False)
    torch.testing.assert_close(weights_of(fused), weights_of(plain), rtol=0, atol=1e-12)


def test_clipping_still_works_under_mixed_precision():
    flags = (
        "--trainer.precision=bf16-mixed",
        "--trainer.gradient_clip_val=1",
        "--trainer.max_steps=1",
    )
    assert not is_fused(fit("run", *flags, "--bounds.every_n_epochs=0"))


@pytest.mark.parametrize("name", [*WHOLE_STEP, "VAT"])
def test_a_step_is_compiled_once_and_gives_the_same_run(name):
    """Over short last batches, evaluation, the bound terms and a ramp."""
    flags, graphs, counts = (SMALL, f"--model.regularizer={name}"), CompileCounter(), []
    parts = parts_of([*TINY, "--run_dir=compiled", *flags, "--model.compile=true"])
    count = LambdaCallback(on_train_batch_end=lambda *_: counts.append(graphs.frame_count))
    parts.trainer.callbacks.append(count)
    with torch.compiler.set_stance(force_backend=graphs):  # Traces, and needs no C++ compiler.
        train(parts)
    assert graphs.frame_count == counts[0] > 0
    layers = 4
    assert name not in WHOLE_STEP or (graphs.frame_count == 1 and graphs.op_count > layers)
    assert_same_run("compiled", fit("eager", *flags))


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_generated_code_trains_the_same_weights_through_dropout(device):
    """VAT's compiled and uncompiled passes must also share their masks."""
    flags = (
        "--model.backbone=tests.plugins.WithDropout",
        f"--model.regularizer={'VAT' if device == 'cpu' else 'DualCutout'}",
        f"--trainer.accelerator={device}",
        "--trainer.precision=64-true",
        "--trainer.max_epochs=3",
        "--bounds.every_n_epochs=0",
    )
    compiled, eager = fit("compiled", *flags, "--model.compile=true"), fit("eager", *flags)
    torch.testing.assert_close(weights_of(compiled), weights_of(eager), rtol=0, atol=1e-8)
    for row, expected in zip(rows_of(compiled), rows_of(eager), strict=True):
        assert row["train/loss"] == pytest.approx(expected["train/loss"])


@pytest.mark.gpu
def test_cuda_graphs_learn_under_mixed_precision():
    flags = "--data.train_size=null", "--trainer.max_epochs=8", "--model.compile=true"
    assert result_of(fit("run", *flags, "--trainer.accelerator=cuda"))["test/error"] < 0.3
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


class HostReads(TorchDispatchMode, Callback):
    """Collects what would make the host wait for a GPU, from one step's start to the next's."""

    WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2")

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.operations.append(function.overloadpacket.__name__)
        return function(*args, **(kwargs or {}))

    def on_train_batch_start(self, trainer, pl_module, batch, index):
        if index == 1:
            self.__enter__()
        if index == 2:
            self.__exit__(None, None, None)


@pytest.mark.parametrize("name", [*WHOLE_STEP, "VAT"])
def test_a_step_reads_nothing_back_from_the_device(name):
    flags = f"--model.regularizer={name}", "--trainer.max_epochs=1", "--bounds.every_n_epochs=0"
    parts, watcher = parts_of([*TINY, "--run_dir=run", *flags]), HostReads()
    parts.trainer.callbacks.insert(0, watcher)
    parts.trainer.fit(parts.model, datamodule=parts.data)
    assert "convolution_backward" in watcher.operations
    assert not set(watcher.operations) & set(HostReads.WAITS)


class CountReduced(Callback):
    def on_train_start(self, trainer, pl_module):
        def count(state, bucket):
            self.numbers += bucket.buffer().numel()
            return allreduce_hook(state, bucket)

        self.numbers = 0
        trainer.model.register_comm_hook(None, count)

    def on_train_end(self, trainer, pl_module):
        parameters = sum(parameter.numel() for parameter in pl_module.parameters())
        print(f"each gradient was reduced {self.numbers / parameters} times", flush=True)


def test_two_views_share_one_all_reduce():
    flags = f"--trainer.callbacks={__name__}.CountReduced", "--bounds.every_n_epochs=0"
    for ending in run_ranks(fit_arguments("run", *flags), 2):
        assert f"reduced {result_of('run')['steps']}.0 times" in ending.output
