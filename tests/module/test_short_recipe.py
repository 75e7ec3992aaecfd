"""The short recipe from its file, on enlarged digits."""

import pytest
import torch

import lit_alt
from lit_alt.cli import main
from lit_alt.models import AirbenchNet
from tests.forked import run_command
from tests.helpers import ROOT, assert_same_run, parts_of, result_of, rows_of, weights_of

SHORT = [
    f"--config={ROOT / 'experiments' / 'cifar10_short.yaml'}",
    "--data=Digits",
    "--data.resize=16",
    "--data.batch_size=20",
    "--data.drop_last=true",
    "--data.train_size=61",
    "--data.test_size=30",
    "--model.backbone.widths=[8,8,8]",
    "--model.param_groups.stem={params: backbone.stem.bias, lr: 0.05, until: 0.4}",
    "--trainer.max_epochs=3",
    "--trainer.logger=false",
    "--bounds.every_n_epochs=0",
]


class Counting(AirbenchNet):
    calls = ()

    def initialize_from(self, images):
        Counting.calls += (images,)
        super().initialize_from(images)


def fit(folder, *flags):
    assert main(["fit", *SHORT, *flags, f"--run_dir={folder}"]) == 0
    return folder


def test_it_learns():
    flags = "--data.train_size=600", "--data.test_size=200", "--data.batch_size=50"
    wider = "--model.backbone.widths=[16,32,32]", "--model.test_views=plain"
    assert result_of(fit("run", *flags, *wider))["test/error"] < 0.2


def test_only_a_fresh_run_is_initialised_and_a_resume_repeats_it(monkeypatch):
    monkeypatch.setattr(Counting, "calls", ())
    flags = f"--model.backbone={__name__}.Counting", "--model.backbone.widths=[8,8,8]"
    flags += ("--trainer.callbacks=tests.plugins.Interrupt",)
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", "4")
        with pytest.raises(InterruptedError):
            fit("broken", *flags)
    fit("broken", *flags)
    fit("further", *flags, "--model.init_from=broken", "--trainer.max_epochs=1")
    lit_alt.load_run("broken").test()
    assert [images.shape for images in Counting.calls] == [(61, 1, 16, 16)]
    assert_same_run("broken", fit("whole", *flags))
    assert [row["train/count"] for row in rows_of("whole")] == [60] * 3


def test_a_teacher_is_a_copy_of_the_initialised_network():
    model = parts_of([*SHORT, "--model.regularizer=MeanTeacher"]).model
    copies = [v for k, v in model.regularizer.state_dict().items() if k.endswith("stem.weight")]
    assert len(copies) == 1
    assert torch.equal(copies[0], model.backbone.stem.weight)
    assert torch.equal(copies[0][:4], -copies[0][4:])


class WithoutNorms(AirbenchNet):
    """Ranks on a CPU cannot share batch norm's statistics."""

    def __init__(self, num_classes: int, in_channels: int):
        super().__init__(num_classes, (8, 8, 8), in_channels)
        for stage in self.stages:
            stage.norm1 = stage.norm2 = torch.nn.GroupNorm(1, 8)


def test_two_ranks_train_the_weights_of_one():
    flags = f"--model.backbone={__name__}.WithoutNorms", "--trainer.precision=64-true"
    run_command(["fit", *SHORT, *flags, "--run_dir=two", "--trainer.devices=2"], ranks=2)
    torch.testing.assert_close(weights_of("two"), weights_of(fit("one", *flags)), atol=1e-8, rtol=0)
