import copy
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import binom

import lit_alt
from lit_alt.cli import main
from lit_alt.errors import InputError
from lit_alt.evaluation.trained import open_trained
from lit_alt.measures.built_in import BUILT_IN
from lit_alt.measures.encoder import Encoder
from lit_alt.measures.surrogate import differ, fit_surrogate, winners
from lit_alt.reporting.certificate_text import stored_certificate_lines
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.manifest import Entry, SweepFolder
from lit_alt.theory import surrogate_certificate
from lit_alt.theory.concentration import clopper_pearson_upper
from lit_alt.training.build import make_data
from tests.helpers import QUICKSTART, ROOT, TINY_OVERRIDES, error_of
from tests.measures.own_measures import ShuffledDigits

QUICK = {"trainer.max_epochs": 1, "bounds.every_n_epochs": 0, "model.regularizer": "Standard"}
STOPPING = [{"class_path": "EarlyStopping", "init_args": {"monitor": "heldout/loss"}}]
WITHOUT_CERTIFICATES = shutil.ignore_patterns("certificate*", "later_values.json")


def counts_of(certificate):
    return [certificate[key] for key in ("errors", "n", "disagreements", "u")]


def train(folder, data="Digits", **overrides):
    keys = {key.replace("__", "."): value for key, value in overrides.items()}
    return lit_alt.fit(QUICKSTART, {"data": data} | TINY_OVERRIDES | QUICK | keys, run_dir=folder)


def splits_of(run):
    return make_data(open_trained(run.path).config).splits


def save_images(folder, images):
    folder.mkdir()
    for row, image in enumerate(images):
        Image.fromarray(image[:, :, 0].numpy()).save(folder / f"{row}.png")
    return folder


@pytest.fixture(scope="module")
def pair(offline, tmp_path_factory):
    """A run on 300 images, and a surrogate on 130 of them."""
    folder = tmp_path_factory.mktemp("pair")
    longer = {"data__batch_size": 32, "trainer__max_epochs": 4}
    return train(folder / "h", data__train_size=300, **longer), train(folder / "g", **longer)


def test_the_bound_is_the_sum_of_two_clopper_pearson_limits():
    expected = 0.033533364205 + 0.056533868380
    assert surrogate_certificate(300, 10_000, 520, 10_000, 0.05) == pytest.approx(expected, 1e-10)
    assert binom.cdf(7, 40, clopper_pearson_upper(7, 40, 0.01)) == pytest.approx(0.01)
    for wrong in (5, 4, 0, 9, 0.05), (0, 0, 0, 9, 0.05), (0.5, 9, 0, 9, 0.05), (0, 9, 0, 9, 1):
        with pytest.raises(InputError):
            surrogate_certificate(*wrong)


def test_the_bound_covers_a_known_risk_where_it_is_tightest():
    # The network errs exactly where the surrogate errs or differs, so nothing is wasted.
    random = np.random.default_rng(0)
    counts = zip(random.binomial(200, 0.02, 2000), random.binomial(200, 0.3, 2000), strict=True)
    bounds = np.array([surrogate_certificate(k, 200, j, 200, 0.3) for k, j in counts])
    assert 0.7 <= np.mean(bounds >= 0.32) < 1


class Pixels:
    def features(self, pixels):
        return pixels.flatten(1).float()


def test_the_bound_covers_a_network_that_only_memorises():
    # The label is whether the first pixel is bright. Off its training images, the network says 0.
    for _ in range(10):
        images = torch.randint(256, (300, 1, 2, 2), dtype=torch.uint8)
        labels = (images[:, 0, 0, 0] >= 128).long()
        memoriser = torch.where(torch.arange(300) < 200, labels, 0)
        wrong = fit_surrogate(Pixels(), images[:100], labels[:100])(images) != memoriser
        counts = int(wrong[100:200].sum()), 100, int(wrong[200:].sum()), 100
        assert 0.5 <= surrogate_certificate(*counts, delta=0.05) < 0.95


def test_a_tie_is_a_disagreement():
    classes = winners(torch.tensor([[1.0, 1.0], [0.0, 1.0], [torch.nan, 0.0]]))
    assert differ(classes, classes).tolist() == [True, False, True]


def test_another_run_is_counted_on_the_images_that_it_never_saw(pair, capsys):
    run, other = pair
    assert main(["certify", str(run.path), f"--surrogate={other.path}", "--delta=0.1"]) == 0
    assert "at least 90%" in capsys.readouterr().out
    found = json.loads((run.path / "certificate.json").read_text())

    (images, labels), (seen, _), (test, _) = (
        map(torch.stack, zip(*each.loader(split).dataset, strict=False))
        for each, split in ((run, "train"), (other, "train"), (run, "test"))
    )
    fresh = ~(images[:, None] == seen).flatten(2).all(dim=2).any(dim=1)
    h, g = run.network(), other.network()
    errors = int((g(images[fresh]).argmax(dim=1) != labels[fresh]).sum())
    counts = [errors, 170, int((g(test).argmax(dim=1) != h(test).argmax(dim=1)).sum()), 61]
    assert [found[key] for key in ("errors", "n", "disagreements", "u")] == counts
    assert found["bound"] == surrogate_certificate(*counts, 0.1)
    assert found["bound"] == found["surrogate_term"] + found["disagreement_term"]
    assert lit_alt.load_run(run.path).summary["certificate/bound"] == found["bound"]


def test_shuffled_heldout_labels_change_no_measure_and_no_certificate(encoder, monkeypatch):
    run = train("run", data=ShuffledDigits, data__train_size=60, data__val_size=30)
    small = {"flatness": {"draws": 1, "steps": 4}, "label_free_variation": {"images": 4}}
    small["surrogate_disagreement"] = {"encoder": encoder, "encoder_size": 16}
    listed = [{"class_path": c, "init_args": small.get(name, {})} for name, c in BUILT_IN.items()]
    found, labels = [], []
    for shuffles in False, True:
        monkeypatch.setattr(ShuffledDigits, "shuffles", shuffles)
        found.append((run.measure(listed), run.certify(encoder, encoder_size=16)))
        labels.append(splits_of(run).heldout.labels.tolist())
    assert labels[0] != labels[1]
    assert found[0] == found[1]
    assert (found[0][1]["n"], found[0][1]["u"]) == (30, 30)
    assert encoder in found[0][1]["assumptions"][-1]


def test_a_folder_must_hold_fresh_images_and_repeats_are_no_evidence(pair, tmp_path):
    run, other = pair
    splits = splits_of(run)
    plain = run.certify(other)
    fresh = run.certify(other, save_images(tmp_path / "fresh", splits.test.images))
    assert fresh["bound"] == plain["bound"]
    twice = run.certify(
        other, save_images(tmp_path / "twice", splits.test.images.repeat(2, 1, 1, 1))
    )
    assert (twice["u"], twice["disagreements"]) == (122, 61 + plain["disagreements"])
    mixed = save_images(tmp_path / "mixed", [*splits.test.images, splits.train.images[0]])
    with pytest.raises(InputError, match=r"1 of the 62 unlabelled .* network was trained"):
        run.certify(other, mixed)


def test_a_surrogate_must_leave_images_to_count_on_and_owe_nothing_to_the_network(pair, capsys):
    run, other = pair
    assert "network itself" in error_of(capsys, ["certify", run.path, "--surrogate", run.path])
    assert "leaves none" in error_of(capsys, ["certify", other.path, "--surrogate", run.path])
    with pytest.raises(InputError, match="derives from it"):
        run.certify(train("child", model__init_from=run.path))
    twin = shutil.copytree(run.path, "twin")
    niece = train("niece", model__init_from=twin)
    shutil.rmtree(twin)
    with pytest.raises(InputError, match="derives from it"):
        run.certify(niece)
    with pytest.raises(InputError, match="leaves none"):
        other.certify(niece)


def test_a_split_that_chose_the_weights_is_not_unlabelled_evidence(pair, tmp_path):
    run = train("run", data__train_size=300, trainer__callbacks=STOPPING)
    with pytest.raises(InputError, match="EarlyStopping watched heldout/loss"):
        run.certify(pair[1])
    with pytest.raises(InputError, match="61 of the 61"):
        run.certify(pair[1], save_images(tmp_path / "same", splits_of(run).test.images))
    with pytest.raises(InputError, match="surrogate was trained or selected"):
        pair[0].certify(train("chosen", trainer__callbacks=STOPPING))


def test_noisy_labels_and_a_rebalanced_subset_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"data\.label_noise"):
        train("noisy", data__label_noise=0.2).certify()
    images = np.random.default_rng(0).integers(256, size=(200, 8, 8), dtype=np.uint8)
    np.savez("skewed.npz", x_train=images, y_train=(np.arange(200) < 40).astype(int))
    own = {"data": "Custom", "data__root": "skewed.npz", "data__image_size": 8}
    run = train(
        "skewed", **own, data__train_size=40, data__test_size=None, data__balance_train=True
    )
    with pytest.raises(InputError, match=r"data\.train_size .* different populations"):
        run.certify()


def test_features_are_cached_by_content_and_a_damaged_cache_is_mended(
    encoder, monkeypatch, tmp_path
):
    monkeypatch.setenv("LIT_ALT_CACHE", str(tmp_path))
    images, device = torch.randint(256, (5, 3, 8, 8), dtype=torch.uint8), torch.device("cpu")
    features, again = Encoder(encoder, 16, device).features(images), Encoder(encoder, 16, device)
    assert torch.equal(again.features(images.flip(0)), features.flip(0))
    assert "_loaded" not in vars(again)
    next(tmp_path.rglob("*.npz")).write_bytes(b"PK\x03\x04")
    assert torch.equal(Encoder(encoder, 16, device).features(images), features)
    assert not torch.equal(Encoder(encoder, 32, device).features(images), features)
    with pytest.raises(InputError, match="cannot be loaded as an image encoder"):
        Encoder(str(tmp_path), 16, device).features(images)


def test_all_certificates_are_kept_and_the_best_is_shown_with_delta_divided(pair):
    run = lit_alt.load_run(shutil.copytree(pair[0].path, "run", ignore=WITHOUT_CERTIFICATES))
    small, large = run.certify(pair[1], max_images=20), run.certify(pair[1], delta=0.5)
    assert run.certify(pair[1])["bound"] > large["bound"]
    kept = json.loads((run.path / "certificates.json").read_text())["certificates"]
    assert kept[:2] == [small, large]
    halved = (surrogate_certificate(*counts_of(one), 0.025) for one in (small, large))
    assert run.result["certificate/bound"] == min(halved)
    assert (run.result["certificate"]["delta"], run.result["certificate"]["of"]) == (0.05, 2)
    assert "best of 2" in stored_certificate_lines(RunFolder(run.path), run.result)[0]


def test_delta_is_divided_among_the_surrogates_that_a_sweep_could_choose_from(pair):
    run = lit_alt.load_run(shutil.copytree(pair[0].path, "run", ignore=WITHOUT_CERTIFICATES))
    chosen, entries = train("sweep/0", data__val_size=40), []
    for number, (seed, lr) in enumerate([(0, None), (1, None), (0, 0.5), (0, 0.7)]):
        config = copy.deepcopy(chosen.config) | {"seed_everything": seed}
        if lr:
            config["model"]["optimizer"]["init_args"]["lr"] = lr
        entries.append(Entry(str(number), str(lr), seed, config))
    SweepFolder("sweep").add("sweep", entries)
    found = run.certify(chosen)
    assert found["bound"] == surrogate_certificate(*counts_of(found), 0.05 / 3)
    assert run.result["certificate/bound"] == found["bound"]


def test_a_stored_certificate_is_read_with_its_delta():
    folder = RunFolder(ROOT / "tests/format_v1_e0cc744/runs/method-seed0-4a6d45d8")
    result = lit_alt.load_run(folder.path).result
    assert result["certificate"] == {"delta": 0.05, "surrogate": "a run", "of": 1}
    assert "at most 164.23%" in stored_certificate_lines(folder, result)[0]
