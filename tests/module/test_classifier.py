import pytest
import torch
from torch.nn.functional import cross_entropy

from lit_alt.regularizers import Standard
from lit_alt.training.fit import fit as train
from tests.helpers import TINY, fit, parts_of, rows_of


def parts_for(*flags):
    return parts_of([*TINY, "--run_dir=run", *flags])


@pytest.mark.parametrize("epochs", [4, 8])
def test_milestones_are_fractions_of_the_run(tmp_path, epochs):
    folder = fit(tmp_path, f"--trainer.max_epochs={epochs}", "--bounds.every_n_epochs=0")
    rates = [row["train/lr"] for row in rows_of(folder)]
    quarter = epochs // 4
    assert rates == pytest.approx([0.1] * 2 * quarter + [0.01] * quarter + [0.001] * quarter)


def test_what_a_regularizer_is_given_and_how_its_loss_is_averaged():
    seen = []

    class Spy(Standard):
        def forward(self, network, batch, step):
            losses = super().forward(network, batch, step)
            seen.append((batch.images, step.fraction, step.generator.initial_seed(), losses.total))
            return losses._replace(logs={"size": torch.tensor(len(batch.labels))})

    parts = parts_for()
    parts.model.regularizer = Spy()
    parts.trainer.fit(parts.model, datamodule=parts.data)
    images, fractions, seeds, totals = zip(*seen, strict=True)
    assert [(len(batch), batch.dtype) for batch in images[:3]] == [
        (size, torch.uint8) for size in (64, 64, 2)
    ]
    assert fractions == pytest.approx([step / 6 for step in range(6)])
    assert len(set(seeds)) == 6
    assert not torch.equal(images[0], images[3])
    row = rows_of("run")[0]
    expected = (64 * totals[0].item() + 64 * totals[1].item() + 2 * totals[2].item()) / 130
    assert row["train/loss"] == pytest.approx(expected)
    assert row["train/size"] == pytest.approx((64 * 64 + 64 * 64 + 2 * 2) / 130)
    assert row["train/consistency"] == 0


def test_mixed_precision_trains_in_half_and_evaluates_in_full():
    parts, seen = parts_for("--trainer.precision=bf16-mixed"), set()
    parts.model.backbone.head.register_forward_hook(
        lambda layer, _, logits: seen.add((layer.training, logits.dtype))
    )
    parts.trainer.fit(parts.model, datamodule=parts.data)
    assert seen == {(True, torch.bfloat16), (False, torch.float32)}


def test_heldout_metrics_match_a_plain_forward_pass():
    parts = parts_for("--data.test_size=null")
    train(parts)
    test = parts.data.splits.test
    logits = parts.model.eval()((test.images.permute(0, 3, 1, 2) - 73.3) / 90.3)
    row = rows_of("run")[-1]
    assert row["heldout/error"] == (logits.argmax(dim=1) != test.labels).sum().item() / 360
    assert row["heldout/loss"] == pytest.approx(cross_entropy(logits, test.labels).item(), rel=1e-5)
