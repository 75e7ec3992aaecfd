"""Table 1 of Kawaguchi et al. (arXiv 1802.07426), and the recipe that its figures belong to."""

from lit_alt.config.settings import is_optional
from lit_alt.runs.identity import METHOD, Settings, is_under, method_part, shared_part
from lit_alt.runs.names import METHODS, data_name, spelled
from lit_alt.utils.statistics import Summary

TRIALS = 5
# Test error in per cent: mean and standard deviation.
PUBLISHED = {
    "Standard": {"CIFAR-10": (3.79, 0.07), "CIFAR-100": (19.85, 0.14), "SVHN": (2.47, 0.04)},
    "Single-cutout": {"CIFAR-10": (3.19, 0.09), "CIFAR-100": (18.13, 0.28), "SVHN": (2.23, 0.03)},
    "Dual-cutout": {"CIFAR-10": (2.61, 0.04), "CIFAR-100": (17.54, 0.09), "SVHN": (2.06, 0.06)},
}
CUTOUT_SIZES = {"CIFAR-10": 16, "CIFAR-100": 16, "SVHN": 20}
# As in the released code. Every key that is not here, or harmless, must be off: null, false or 0.
RECIPE = {
    "data.batch_size": 64,
    "model.backbone.class_path": "lit_alt.models.WideResNet",
    "model.backbone.depth": 28,
    "model.backbone.width": 10,
    "model.backbone.variant": "released",
    "model.optimizer.class_path": "torch.optim.SGD",
    "model.optimizer.lr": 0.1,
    "model.optimizer.momentum": 0.9,
    "model.optimizer.nesterov": True,
    "model.optimizer.weight_decay": 5e-4,
    "model.lr_milestones": [0.5, 0.75],
    "model.lr_decay": 0.1,
    "trainer.max_epochs": 300,
    "trainer.max_steps": -1,
    "trainer.accumulate_grad_batches": 1,
    "trainer.sync_batchnorm": True,
}
HARMLESS = (
    "bounds",
    "data.class_path",
    "data.split_seed",  # It draws nothing from the whole official splits.
    "model.optimizer.foreach",
    "model.optimizer.fused",
    "trainer.check_val_every_n_epoch",
    "trainer.deterministic",
    "trainer.enable_autolog_hparams",
    "trainer.inference_mode",
    "trainer.max_time",  # A run that it cuts short is marked as stopped early.
)
FULL_PRECISION_WEIGHTS = ("32", "32-true", "64", "64-true", "16-mixed", "bf16-mixed")


def published(settings: Settings) -> Summary | None:
    """Return the paper's test error for these settings, as a fraction, if it has one."""
    if settings.get(f"{METHOD}.weight") == 0:  # The paper lacks this control.
        return None
    figure = PUBLISHED.get(_method(settings), {}).get(data_name(settings))
    return Summary(figure[0] / 100, figure[1] / 100, TRIALS) if figure else None


def is_in_paper(settings: Settings) -> bool:
    return data_name(settings) in CUTOUT_SIZES


def recipe_changes(settings: Settings) -> list[str]:
    """List how the settings, other than the method's, differ from the paper's."""
    shared = {key: v for key, v in shared_part(settings).items() if not is_under(key, HARMLESS)}
    if str(shared.get("trainer.precision")) in FULL_PRECISION_WEIGHTS:
        del shared["trainer.precision"]
    return _changes(shared, RECIPE)


def method_changes(settings: Settings) -> list[str]:
    """How a method with a published figure differs from the paper's."""
    cutout = {"size": CUTOUT_SIZES[data_name(settings)], "masks": "per_batch"}
    expected = {
        "Standard": {},
        "Single-cutout": cutout,
        "Dual-cutout": cutout | {"weight": 0.1, "distance": "logit_mse"},
    }[_method(settings)]
    own = {key.removeprefix(f"{METHOD}."): value for key, value in method_part(settings).items()}
    del own["class_path"]
    return _changes(own, expected)


def _is_added(key: str) -> bool:
    """Whether a key is newer than the recipe. Settings hold it only if it is not the default."""
    return is_optional(key) or is_optional(f"{METHOD}.{key}")


def _method(settings: Settings) -> str:
    return METHODS.get(settings[f"{METHOD}.class_path"], "")


def _changes(own: Settings, expected: Settings) -> list[str]:
    """Spell out each setting that is not as expected. One that is not expected must be off."""

    def is_changed(key: str) -> bool:
        if key in expected:
            return own.get(key) != expected[key]
        return bool(own[key]) or _is_added(key)

    def described(key: str) -> str:
        text = f"{key}={spelled(own.get(key))}"
        return f"{text} (paper: {spelled(expected[key])})" if key in expected else text

    changed = [key for key in expected | own if is_changed(key)]
    # Of another class, the arguments would add nothing.
    classes = tuple(key.rpartition(".")[0] for key in changed if key.endswith(".class_path"))
    shown = [key for key in changed if key.endswith(".class_path") or not is_under(key, classes)]
    return [described(key) for key in shown]
