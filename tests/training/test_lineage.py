"""No image that shaped an ancestor's weights is ever counted by a certified bound."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import beta

import lit_alt
from lit_alt.cli import main
from lit_alt.errors import InputError
from lit_alt.evaluation.trained import open_trained
from lit_alt.reporting.summary import caveats
from lit_alt.runs.manifest import Entry, SweepFolder
from lit_alt.runs.migrations import upgraded_result
from lit_alt.runs.validity import broken_conditions, other_population, status_of
from lit_alt.training.lineage import RunImages
from tests.helpers import ROOT, result_of
from tests.training.small_runs import fit_small, noise, save_split

DIRECT = "bound/zero_one/direct"
STOPPING = [{"class_path": "EarlyStopping", "init_args": {"monitor": "heldout/loss"}}]


def contents(split):
    return [image.numpy().tobytes() for image in split.images]


def write_folder(root, images, random):
    """Save the images under fresh names, with fresh random labels: the true error is 50%."""
    for name, image in zip(random.permutation(len(images)), images, strict=True):
        path = Path(root, "ab"[random.integers(2)], f"{name}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


@pytest.mark.parametrize("seed", range(2))
def test_a_chain_of_runs_on_changing_data_counts_only_fresh_images(seed):
    random, pool = np.random.default_rng(seed), noise(400, seed)
    present, met, start, left_out = np.arange(60), set(), None, 0
    for link in range(4):
        kept = present[random.random(len(present)) < 0.85]
        present = np.concatenate([kept, 100 + 50 * link + np.arange(random.integers(10, 30))])
        write_folder(f"data{link}", pool[present], random)
        selects = random.random() < 0.3
        settings = {
            "data.root": f"data{link}",
            "data.val_size": int(random.choice([0, 20])),
            "seed_everything": int(random.integers(100)),
            "model.init_from": start,
            "trainer.callbacks": STOPPING if selects else None,
        }
        run = fit_small(f"run{link}", settings)

        splits = open_trained(run.path).whole_data().splits
        met |= set(contents(splits.train))
        is_fresh = torch.tensor([image not in met for image in contents(splits.heldout)])
        is_certified = status_of(DIRECT, run.result) != "not certified"
        assert is_certified == (bool(is_fresh.any()) and not selects)
        if is_certified:
            logits = run.logits("heldout")
            wrong = int((logits["logits"].argmax(dim=1) != logits["labels"])[is_fresh].sum())
            count = int(is_fresh.sum())
            expected = beta.ppf(0.95, wrong + 1, count - wrong) if wrong < count else 1
            assert run.result["bound/heldout_count"] == count
            assert run.result[DIRECT] == pytest.approx(expected)
        left_out += int((~is_fresh).sum())
        if selects:
            met |= set(contents(splits.heldout))

        # Only a renamed copy of the checkpoint survives.
        start = str(shutil.copy(run.path / "checkpoints/last.ckpt", "start.pt"))
        shutil.rmtree(run.path)
        shutil.rmtree(f"data{link}")
    assert left_out


def test_a_test_split_that_chose_a_grandparent_certifies_nothing():
    save_split(noise(20), noise(10, 1))
    fit_small("a", {"trainer.callbacks": STOPPING})
    fit_small("b", {"model.init_from": "a", "data.val_size": 4})
    run = fit_small("c", {"model.init_from": "b"})
    assert "model.init_from had met" in broken_conditions(run.result)[0]
    assert run.result["validity"]["test_selected_on"]
    with pytest.raises(InputError, match="10 of the 10 unlabelled"):
        run.certify("b")


def test_every_evaluation_leaves_out_what_the_parent_met():
    first, second = noise(20), noise(20, 1)
    save_split(first, second[:10])
    fit_small("parent")
    save_split(second[10:], np.concatenate([first[:4], second[:10]]))
    run = fit_small("child", {"model.init_from": "parent"})
    for values in run.result, run.validate():
        assert (values["heldout/count"], values["bound/heldout_count"]) == (14, 10)
    assert any("selected on 4 of the test images" in line for line in caveats(run.result))
    assert not any("assume" in line for line in caveats(run.result))


def test_a_callbacks_checkpoint_is_judged_by_content_under_any_name(capsys):
    save_split(noise(20), noise(10, 1))
    saver = {"monitor": "heldout/loss", "save_last": True, "dirpath": str(Path("best").resolve())}
    fit_small("run", {"trainer.callbacks": [{"class_path": "ModelCheckpoint", "init_args": saver}]})
    shutil.copy("run/checkpoints/last.ckpt", "best/final.ckpt")
    for name, is_chosen in ("last", True), ("final", False):
        capsys.readouterr()
        assert main(["validate", "--run_dir=run", f"--ckpt_path=best/{name}.ckpt"]) == 0
        assert ("Not certified" in capsys.readouterr().err) == is_chosen
    assert broken_conditions(fit_small("child", {"model.init_from": "best/last.ckpt"}).result)


def forget_images(folder):
    """Make a checkpoint like those of version 0.2, which list no images."""
    path = Path(folder, "checkpoints/last.ckpt")
    checkpoint = torch.load(path, weights_only=True)
    for key in "images_met", "lineage", "kept_checkpoint", "origins":
        del checkpoint[key]
    torch.save(checkpoint, path)


def test_a_parent_that_lists_no_images_is_traced_through_its_data_or_not_certified():
    images = noise(40)
    save_split(images[:20], images[20:30], "old.npz")
    fit_small("parent", {"data.root": "old.npz"})
    forget_images("parent")
    save_split(images[20:30], np.concatenate([images[:2], images[30:]]))
    traced = fit_small("traced", {"model.init_from": "parent"}).result
    assert (traced["bound/heldout_count"], broken_conditions(traced)) == (10, [])

    save_split(images[1:21], images[21:30], "old.npz")
    fit_small("lost", {"model.init_from": "parent"})
    heir = fit_small("heir", {"model.init_from": "lost"})
    assert "are gone, or changed" in broken_conditions(heir.result)[0]
    with pytest.raises(InputError, match="cannot be traced"):
        heir.certify("traced")


def test_a_parent_that_lists_no_images_is_found_where_its_data_has_moved():
    save_split(noise(20), noise(10, 1), "old.npz")
    fit_small("parent", {"data.root": "old.npz"})
    forget_images("parent")
    Path("old.npz").rename("images.npz")
    assert not broken_conditions(fit_small("child", {"model.init_from": "parent"}).result)


def test_images_are_recognised_at_another_size():
    images = noise(40)
    save_split(images[:20], images[20:30])
    fit_small("parent")
    save_split(images[20:30], np.concatenate([images[:3], images[30:]]))
    result = fit_small("child", {"model.init_from": "parent", "data.image_size": 16}).result
    assert (result["heldout/count"], result["bound/heldout_count"]) == (13, 10)


@pytest.mark.parametrize(
    ("parent", "child", "can_be_matched"),
    [
        ({}, {"source": "b", "shape": [1, 9, 9]}, True),
        ({"shape": [1, 8, 8]}, {"source": "b", "shape": [1, 9, 9]}, False),
        ({}, {"source": "b", "form": "fixed"}, False),
        ({"form": "fixed"}, {"source": "b", "form": "fixed"}, True),
        ({"form": "fixed", "trained": torch.tensor([9])}, {"source": "b", "form": "fixed"}, False),
        ({"form": "random"}, {"source": "b", "form": "random"}, False),
        ({"form": "random"}, {"form": "random"}, True),
    ],
)
def test_images_that_a_class_of_the_users_alters_are_matched_only_when_that_is_sure(
    parent, child, can_be_matched
):
    none = torch.tensor([], dtype=torch.long)
    plain = RunImages(torch.tensor([1]), none, "a", "pixels", None, "")
    assert plain._replace(**parent).can_be_matched_with(plain._replace(**child)) == can_be_matched


def write_scans():
    """Save three images of each of 50 patients, and return the settings that group them."""
    lines = ["file,label,patient"]
    Path("scans").mkdir()
    for number, image in enumerate(noise(150)):
        Image.fromarray(image).save(f"scans/{number}.png")
        lines.append(f"{number}.png,{'ab'[number // 3 % 2]},P{number // 3}")
    Path("scans/labels.csv").write_text("\n".join(lines))
    return {"data.root": "scans", "data.group_column": "patient"}


def test_a_certificate_counts_groups():
    grouped = write_scans()
    run = fit_small("run", grouped)
    other = fit_small("surrogate", grouped | {"data.val_size": 45})
    found = run.certify(other)
    assert 3 * found["n"] == other.result["sizes"]["val"]
    assert 3 * found["u"] == run.result["test/count"]
    assert (found["copies"], found["grouped"]) == (0, True)

    Path("new").mkdir()
    Image.fromarray(noise(1, seed=1)[0]).save("new/0.png")
    with pytest.raises(InputError, match="which group"):
        run.certify(other, images="new")


def test_a_run_that_knew_no_groups_has_met_the_whole_group_of_each_of_its_images():
    grouped = write_scans()
    parent = fit_small("parent", grouped | {"data.group_column": "none", "data.train_size": 30})
    child = fit_small("child", grouped | {"model.init_from": "parent"})

    def patients(run, split):
        files = open_trained(run.path).whole_data().file_names(split)
        return {int(Path(file).stem) // 3 for file in files}

    met = patients(parent, "train")
    assert child.result["bound/heldout_count"] == len(patients(child, "test") - met)
    assert child.result["copies"]["test"] == 3 * len(patients(child, "test") & met)

    plain = fit_small("plain", grouped)
    with pytest.raises(InputError, match=rf"{len(patients(plain, 'test') & met)} of the \d+ unl"):
        plain.certify(parent)


def test_weights_from_elsewhere_are_certified_under_an_assumption_that_is_inherited():
    save_split(noise(20), noise(10, 1))
    torch.save(fit_small("first").network().state_dict(), "plain.pt")
    fit_small("second", {"model.init_from": "plain.pt"})
    result = fit_small("third", {"model.init_from": "second"}).result
    assert not broken_conditions(result)
    assert any("assume that no held-out image had a part" in line for line in caveats(result))


@pytest.mark.parametrize(
    ("earlier", "is_certified"),
    [
        ({}, True),
        ({"source": "other data"}, False),
        ({"draw": [1, 2]}, False),
        ({"used_heldout": True}, False),
    ],
)
def test_a_stored_result_without_a_list_of_images_is_judged_by_its_parents_draw(
    earlier, is_certified
):
    result = result_of(ROOT / "tests/format_v1_e0cc744/runs/surrogate")
    size = result["config"]["data"]["init_args"]["val_size"]
    draw = [result["seed"], 2]
    same = {"source": result["source"], "draw": draw, "val_size": size, "used_heldout": False}
    result["init_from"] = {"file": "gone", "sha256": "0" * 64, "run": same | earlier}
    assert size
    assert (not broken_conditions(upgraded_result(result))) == is_certified


def test_validation_images_that_could_choose_the_parent_in_its_sweep_are_not_fresh():
    save_split(noise(40), noise(10, 1))
    split = {"data.val_size": 10}
    parent = fit_small("sweep/0", split)
    rival = parent.config | {"model": parent.config["model"] | {"label_smoothing": 0.1}}
    entries = [Entry("0", "plain", 0, parent.config), Entry("1", "smoothed", 0, rival)]
    for count, status in (1, "certified"), (2, "not certified"):
        SweepFolder("sweep").add("sweep", entries[:count])
        child = fit_small(f"child{count}", split | {"model.init_from": "sweep/0"})
        assert status_of(DIRECT, child.result) == status


def test_a_bound_on_other_class_shares_is_not_offered_for_the_test_error():
    labels = {"y_train": (np.arange(200) < 10).astype(int), "y_test": np.arange(60) % 2}
    np.savez("images.npz", x_train=noise(200), x_test=noise(60, 1), **labels)
    result = fit_small("run", {"data.val_size": 60}).result
    assert "validation split, whose classes have other shares" in other_population(result)
    assert any("not on the test error" in line for line in caveats(result))
    plain = fit_small("plain")
    assert not other_population(plain.result)
    with pytest.raises(InputError, match="different populations"):
        plain.certify("run")

    # Version 0.2 recorded nothing of the classes' shares.
    for name in "weights", "test_has_other_shares":
        del result[name]
    assert "may have other shares" in other_population(upgraded_result(result))


def test_values_and_certificates_of_earlier_weights_are_ignored():
    save_split(noise(40), noise(10, 1))
    fit_small("surrogate", {"data.train_size": 10})
    fit_small("run").certify("surrogate")
    first = json.loads(Path("run/certificate.json").read_text())
    assert first["weights"] == result_of("run")["weights"]
    Path("run/result.json").unlink()
    shutil.rmtree("run/checkpoints")
    run = fit_small("run", {"model.optimizer.lr": 0.5})
    assert "certificate/bound" not in lit_alt.load_run("run").result
    run.certify("surrogate", max_images=10)
    assert run.result["certificate"]["of"] == 1
