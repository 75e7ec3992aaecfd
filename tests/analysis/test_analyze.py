import copy
import json
import shutil

import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader

from lit_alt.analysis import analyze
from lit_alt.cli import main
from lit_alt.keys import ANALYSIS_KEYS, KEYS, table_name
from lit_alt.models import WideResNet
from tests.callbacks.own_modules import Augmented, blobs, small_network
from tests.helpers import error_of, fit, result_of, untimed


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def test_a_run_gets_its_table_its_record_and_its_figures(run, capsys):
    assert main(["analyze", str(run), "--bounds.variation_images=3"]) == 0
    found, (result,) = json.loads((run / "analysis.json").read_text()), untimed([result_of(run)])
    terms = {key: found[key] for key in found["kinds"]}
    measured = {key for key in KEYS if key.startswith(("bound", "var", "eq4", "head/", "rade"))}
    assert set(map(table_name, terms)) == measured | set(ANALYSIS_KEYS)

    # On 8 × 8 images the grids are the same, so only the norms differ from the last epoch's.
    same = [key for key in terms if key in result and "spectral" not in key]
    assert {key: terms[key] for key in same} == pytest.approx(
        {key: result[key] for key in same}, 1e-4
    )
    assert 0 < terms["rademacher/log10_spectral"] - result["rademacher/log10_spectral"] < 2
    assert terms["rademacher/head_sampled"] < terms["rademacher/head"] * 1.2

    table = capsys.readouterr().out
    for bound in found["bounds"]:
        assert any(
            line.startswith(bound["of"]) and bound["method"] in line for line in table.splitlines()
        )
        if bound["kind"] != "proxy":
            assert abs(bound["observed"]) <= bound["value"] + 1e-12
    vacuous = {bound["key"]: bound["vacuous"] for bound in found["bounds"]}
    assert vacuous["head/product"]
    assert vacuous["rademacher/log10_spectral_gap"]
    assert not vacuous["bound/ramp/product"]
    assert len(found["figures"]) == 4
    assert all(Image.open(run / name).width > 1000 for name in found["figures"])


def test_a_run_without_bound_terms_is_analyzed_from_its_seeds_initial_weights(finished_run):
    run = fit("off", "--trainer.max_epochs=3", "--data.val_size=51", "--bounds.every_n_epochs=0")
    assert main(["analyze", "off", "--bounds.variation_images=0"]) == 0
    found = json.loads((run / "analysis.json").read_text())
    assert not any("initial" in note for note in found["notes"])
    assert (
        0
        < found["rademacher/log10_spectral"] - result_of(finished_run)["rademacher/log10_spectral"]
        < 2
    )
    assert len(found["figures"]) == 2


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (shutil.rmtree, "no run in"),
        (lambda run: (run / "result.json").unlink(), "has not finished"),
        (lambda run: (run / "result.json").write_text("{"), "damaged"),
        (lambda run: (run / "checkpoints" / "last.ckpt").write_bytes(b"PK"), "damaged"),
        (lambda run: (run / "checkpoints" / "last.ckpt").unlink(), "no checkpoint"),
    ],
)
def test_a_missing_unfinished_or_corrupt_run(run, capsys, damage, words):
    damage(run)
    assert words in error_of(capsys, ["analyze", run])
    assert not (run / "analysis.json").exists()


def test_it_needs_a_folder(capsys):
    assert "RUN_DIR" in error_of(capsys, ["analyze"])


def test_any_classifier_and_any_two_loaders():
    network, train, heldout = small_network(), blobs(60, 0), blobs(30, 1)
    before, state = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    found = analyze(network, DataLoader(train, 7, shuffle=True, drop_last=True), heldout)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert network.training
    assert torch.equal(torch.get_rng_state(), state)

    images, labels = train[:]
    error = (network.eval()(images).argmax(dim=1) != labels).double().mean()
    assert found.terms["bound/zero_one/train"] == error
    assert "WideResNet only" in str(found)

    streams = (iter(list(DataLoader(data, 9))) for data in (train, heldout))
    assert analyze(network, *streams, progress=False).terms == pytest.approx(found.terms, rel=1e-4)
    assert "augments" in analyze(network, Augmented(train), heldout).notes[0]


def test_flat_inputs_and_a_constant_network_still_give_a_record(tmp_path):
    network, batches = nn.Linear(5, 2), [(torch.randn(9, 5), torch.arange(9) % 2)]
    network.weight.data.zero_()
    found = analyze(network, batches, batches)
    found.save(tmp_path)
    assert json.loads((tmp_path / "analysis.json").read_text())["bound/ramp/product"] == 0
    assert "NCHW" in found.notes[0]


@pytest.mark.parametrize(
    ("network", "batches", "words"),
    [
        (nn.Linear(5, 2), [], "train_loader has no images"),
        (nn.Linear(5, 2), [torch.zeros(3, 5)], "A batch must"),
        (nn.Linear(5, 2), [(torch.zeros(3, 5), torch.tensor([0, 1, 2]))], "Labels run from 0 to 2"),
        (nn.Linear(5, 1), [(torch.zeros(3, 5), torch.tensor([0, 1, 1]))], "at least two logits"),
        (nn.Linear(5, 2), [(torch.zeros(3, 5) / 0, torch.tensor([0, 1, 1]))], "not finite"),
    ],
)
def test_bad_input_is_named(network, batches, words):
    with pytest.raises(ValueError, match=words):
        analyze(network, batches, batches)


def test_initial_must_be_the_same_architecture():
    with pytest.raises(ValueError, match="initial has other layers"):
        analyze(WideResNet(10, 1, 3), blobs(9, 0), blobs(9, 1), initial=WideResNet(10, 2, 3))
