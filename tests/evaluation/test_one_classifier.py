"""With test views, every value and every output describes the averaged function."""

import pytest
import torch
from torch.nn.functional import cross_entropy

import lit_alt
from lit_alt.analysis import analyze
from lit_alt.measures import Measure
from lit_alt.theory import unstructured_label_variation
from tests.helpers import QUICKSTART, TINY_OVERRIDES
from tests.training.small_runs import fit_small, noise, save_split


class MeanLogit(Measure):
    def __call__(self, network, samples):
        return {"mean_logit": network(samples.unlabelled)[:, 0].mean().item()}


@pytest.fixture(scope="module")
def run(offline, tmp_path_factory):
    own = {"model.test_views": "flip", "bounds.measures": [MeanLogit, "distance_from_init"]}
    overrides = TINY_OVERRIDES | own | {"trainer.max_epochs": 1}
    return lit_alt.fit(QUICKSTART, overrides, run_dir=tmp_path_factory.mktemp("flip"))


@pytest.fixture(scope="module")
def backbone(run):
    return run.network().backbone.requires_grad_(False)


def averaged(backbone, images):
    return (backbone(images) + backbone(images.flip(3))) / 2


def test_both_sides_of_the_bounds(run, backbone):
    for split in "train", "heldout":
        ((images, labels),) = run.loader(split)
        losses = [
            cross_entropy(logits, labels, reduction="none").clamp(max=2 * 2.302585).mean().item()
            for logits in (averaged(backbone, images), backbone(images))
        ]
        recorded = run.result[f"bound/clipped_ce/{split}"]
        assert recorded == pytest.approx(losses[0], rel=1e-6)
        assert recorded != pytest.approx(losses[1], rel=1e-6)


def test_the_outputs_and_the_measures(run, backbone):
    ((images, labels),) = run.loader("test")
    expected = averaged(backbone, images)
    torch.testing.assert_close(run.network()(images), expected)
    torch.testing.assert_close(run.logits("test")["logits"], expected)
    confidences = [row["confidence"] for row in run.predict()]
    assert confidences == pytest.approx(expected.softmax(dim=1).amax(dim=1).tolist(), rel=1e-5)
    assert run.result["test/loss"] == pytest.approx(cross_entropy(expected, labels).item())
    assert run.result["measure/mean_logit"] == pytest.approx(expected[:, 0].mean().item(), rel=1e-5)
    assert run.result["measure/distance_from_init"] > 0


def test_terms_on_the_head_and_the_weights_read_the_plain_backbone(run, backbone):
    ((images, _),), features = run.loader("train"), []
    with backbone.head.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])):
        backbone(images)
    low, high = features[0].aminmax(dim=0)
    weight, bias = backbone.head.weight, backbone.head.bias
    expected = unstructured_label_variation(weight * (high - low), bias + weight @ low).exact
    assert run.result["head/variation"] == pytest.approx(expected, rel=1e-5)
    assert "rademacher/log10_spectral" in run.result


def test_an_analysis_of_the_network_alone(run):
    found = analyze(run.network(), run.loader("train"), run.loader("heldout"), variation_images=0)
    for key in "bound/clipped_ce/train", "bound/clipped_ce/heldout", "head/variation":
        assert found.terms[key] == pytest.approx(run.result[key], rel=1e-5)


def test_a_certificate_compares_the_averaged_network_with_the_averaged_surrogate():
    save_split(noise(100), noise(200, seed=1))
    flip = {"model.test_views": "flip", "bounds.every_n_epochs": 0, "data.mean": 128, "data.std": 9}
    run = fit_small("run", flip)
    other = fit_small("surrogate", flip | {"seed_everything": 1, "data.val_size": 60})
    ((images, _),) = run.loader("test")
    ours, theirs = (
        [logits.argmax(dim=1) for logits in (averaged(network, images), network(images))]
        for network in (run.network().backbone, other.network().backbone)
    )
    both_averaged, *others = (int((h != g).sum()) for h in ours for g in theirs)
    assert run.certify(other)["disagreements"] == both_averaged
    assert both_averaged not in others
