"""Each method's file, and the files for SAM and weight averaging, laid over the short recipe."""

import pytest

from lit_alt.cli import main
from lit_alt.training.trial import try_parts
from tests.helpers import EXPERIMENTS, ROOT, config_of, parts_of, result_of, weights_of
from tests.module.test_short_recipe import SHORT, fit

CONFIGS = ROOT / "configs"
RECIPE = f"--config={EXPERIMENTS / 'cifar10_short.yaml'}"
SMALL = "--vars.cutout_size=6", "--data.reference_size=20"


def over_the_recipe(file):
    return [RECIPE, f"--config={CONFIGS / file}", *SHORT[1:], *SMALL]


@pytest.mark.parametrize("file", sorted(path.name for path in (CONFIGS / "method").iterdir()))
def test_each_method_takes_a_step(said, file):
    parts = parts_of(over_the_recipe(f"method/{file}"))
    assert try_parts(parts.model, parts.data, parts.trainer) > 0
    assert "confidence" not in said.text


def test_fixmatchs_guesses_count():
    sizes = "--data.train_size=300", "--model.backbone.widths=[8,16,32]", "--trainer.max_epochs=5"
    folder = fit("run", "--model.regularizer=FixMatch", *sizes)
    assert result_of(folder)["train/confident"] > 0.05


def test_sam_and_the_average_train():
    files = (f"--config={CONFIGS / name}.yaml" for name in ("sam", "ema"))
    flags = [RECIPE, *files, *(flag for flag in SHORT[1:] if "param_groups" not in flag)]
    config = config_of(flags)
    assert config["model.optimizer.lr"] == 1
    assert config["trainer.callbacks"][0]["init_args"]["decay"] == 0.9
    start = parts_of(flags).model.state_dict()["backbone.head.weight"]
    assert main(["fit", *flags, "--run_dir=run"]) == 0
    assert not weights_of("run")["backbone.head.weight"].equal(start)


@pytest.mark.parametrize(
    ("flags", "threshold"),
    [
        ([f"--config={CONFIGS / 'method' / 'fixmatch.yaml'}"], 0.45),
        (["--model.regularizer=FixMatch"], 0.45),
        (["--model.regularizer=FixMatch", "--model.regularizer.threshold=0.6"], 0.6),
    ],
)
def test_the_recipes_defaults_apply_however_the_method_is_chosen(flags, threshold):
    assert config_of([RECIPE, *flags])["model.regularizer.threshold"] == threshold
