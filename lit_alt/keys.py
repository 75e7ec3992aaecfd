"""The one table of metrics: what each recorded key means, and how it is shown and compared."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Kind = Literal["exact", "certified", "estimate", "proxy", ""]
Reads = Literal["training", "held-out images", "held-out labels"]


class Key(NamedTuple):
    """One metric. Look it up with `describe`, which also fills in the labels.

    Attributes:
        meaning: What it is, for the manual's reference.
        equation: The same in symbols.
        kind: How far it can be trusted. A key of your own has "".
        label: What headings and axes call it.
        short_label: What a legend calls it, where the chart's title names the loss or the grid.
        unit: "per cent" for a fraction that is shown in per cent.
        range: For a bound, the value from which it is vacuous, or the key that records that value.
        better: The direction in which it is better, if it has one.
        reads: The most that it may depend on.
        depends_on: The settings that change its meaning. It is not compared across them.
        is_term: Whether the table of gap and bound terms shows it.
        is_ranked: Whether `table --rank` scores it as a predictor of the gap.
    """

    meaning: str
    equation: str = ""
    kind: Kind = "exact"
    label: str = ""
    short_label: str = ""
    unit: Literal["per cent", ""] = ""
    range: str | float | None = None
    better: Literal["lower", "higher", ""] = ""
    reads: Reads = "held-out labels"
    depends_on: tuple[str, ...] = ()
    is_term: bool = False
    is_ranked: bool = False


TEST_ERROR = "test/error"
HELDOUT_ERROR = "heldout/error"
TRAINING_ERROR = "bound/zero_one/train"
GAP = "gap/zero_one"
GAP_BOUND = "gap/ramp_product"
CERTIFICATE = "certificate/bound"
# The losses that are bounded, and the grids over which the variation is taken, in words.
LOSSES = {"zero_one": "0-1 loss", "ramp": "ramp loss", "clipped_ce": "clipped CE"}
SPACES = {"cutout": "cutout centres", "shift": "shifts"}
# The settings that define the ramp loss, the clipped one, the confidence and the moving cutout.
GAMMA, CLIP, DELTA, CUTOUT = "bounds.gamma", "bounds.clip", "bounds.delta", "bounds.cutout_size"


def _error(meaning: str, equation: str = "", label: str = "") -> Key:
    return Key(meaning, equation, label=label, unit="per cent", better="lower")


def _split_keys(split: str, name: str) -> dict[str, Key]:
    return {
        f"{split}/error": _error(
            f"Error on the {name} split", "mean 1[margin ≤ 0]", label=f"{name} error"
        ),
        f"{split}/loss": Key(
            f"Cross-entropy on the {name} split", label=f"{name} loss", better="lower"
        ),
        f"{split}/count": Key(f"Number of {name} images evaluated"),
    }


def _bound_keys(
    loss: str,
    name: str,
    of: str,
    variation: str,
    discrepancy: str,
    direct: str,
    unit: Literal["per cent", ""],
    terms: tuple[str, ...],
    depends_on: tuple[str, ...] = (),
) -> dict[str, Key]:
    """The keys under bound/LOSS/. `terms` names those that the table of terms shows."""

    def mean(meaning: str, equation: str, words: str) -> Key:
        return Key(meaning, equation, label=f"{words}, {LOSSES[loss]}", short_label=words)

    def bound(meaning: str, equation: str, words: str, kind: Kind) -> Key:
        key = mean(meaning, equation, words)
        return key._replace(kind=kind, range=f"bound/{loss}/variation", better="lower")

    keys = {
        "train": mean(f"Mean {name} on the training sample S", f"mean_S {of}", "training"),
        "heldout": mean(f"Mean {name} on the held-out split Z", f"mean_Z {of}", "held-out"),
        "variation": Key(f"Variation of the {name}", f"V[f] = {variation}"),
        "discrepancy": Key(discrepancy, "D*(S, Z)", is_ranked=loss == "ramp"),
        "product": bound(
            "Theorem 1's bound on the gap between the two",
            "V[f] · D*(S, Z)",
            "Theorem 1's bound on the gap",
            "exact",
        ),
        "certified": bound(
            f"Bound on the true {name}, through Theorem 1",
            "mean_S + V[f] · (D*(S, Z) + sqrt(ln(2/δ) / 2n))",
            "bound through Theorem 1",
            "certified",
        ),
        "direct": bound(
            f"Bound on the true {name}, from Z alone",
            direct,
            "bound from held-out images",
            "certified",
        ),
    }
    if loss == "zero_one":
        keys["train"] = keys["train"]._replace(label="training error", short_label="")
    return {
        f"bound/{loss}/{term}": key._replace(
            unit=unit,
            depends_on=(*depends_on, DELTA) if key.kind == "certified" else depends_on,
            is_term=term in terms,
        )
        for term, key in keys.items()
    }


def _with_stderr(name: str, key: Key) -> dict[str, Key]:
    stderr = Key("Its standard error", kind=key.kind, unit=key.unit, reads=key.reads)
    return {name: key, f"{name}_stderr": stderr}


def _variation_keys(space: str) -> dict[str, Key]:
    prefix, grid = f"variation/{space}", SPACES[space]

    def part(meaning: str, equation: str, words: str) -> Key:
        label = f"{words}, {grid}"
        return Key(meaning, equation, "estimate", label, words, is_term=space == "cutout")

    total = Key(
        f"An image's variation of the ramp loss over the grid of {grid}, on average",
        "mean V[f_i]",
        "estimate",
        label=f"variation over {grid}",
        is_term=True,
        is_ranked=True,
    )
    first = part("Its part along the last row and column", "V⁽¹⁾", "first order")
    second = part("Its mixed part", "V⁽²⁾", "second order")
    keys = {
        **_with_stderr(f"{prefix}/total", total),
        **_with_stderr(f"{prefix}/order1", first),
        **_with_stderr(f"{prefix}/order2", second),
        f"{prefix}/class_Y": Key("The total for class Y, if it was sampled", "V[f_y]", "estimate"),
        f"{prefix}/class_stderr": Key(
            "Their standard error in the smallest class, from the pooled spread", kind="estimate"
        ),
    }
    depends_on = (GAMMA, CUTOUT) if space == "cutout" else (GAMMA,)
    return {name: key._replace(depends_on=depends_on) for name, key in keys.items()}


KEYS: dict[str, Key] = {
    "epoch": Key("The epoch, counted from 0", reads="training"),
    "train/loss": Key(
        "The regularizer's whole loss, averaged over the epoch",
        label="training loss",
        better="lower",
        reads="training",
        depends_on=("model.regularizer", "model.label_smoothing", "model.mixup", "model.cutmix"),
    ),
    "train/consistency": Key(
        "Its consistency term before weighting; 0 with none",
        label="consistency term",
        reads="training",
        depends_on=("model.regularizer.class_path", "model.regularizer.distance"),
    ),
    "train/confident": Key("Share of FixMatch's guesses that count", reads="training"),
    "train/count": Key("Number of images that the epoch trained on", reads="training"),
    "train/lr": Key("Learning rate at the epoch's last step", reads="training"),
    **_split_keys("heldout", "held-out"),
    **_split_keys("test", "test"),
    "test/ece": _error(
        "Expected calibration error, in 15 bins of equal width",
        "Σ share × abs(accuracy − confidence)",
        label="calibration error",
    ),
    "test/top5_error": _error(
        "Top-5 error, if there are over five classes", label="top-5 test error"
    ),
    "test/class_error/Y": _error("Error on the test images of class Y"),
    "bound/train_count": Key("Number of images in S"),
    "bound/heldout_count": Key("Number of images in Z", "n"),
    **_bound_keys(
        "zero_one",
        "0-1 loss",
        of="1[margin ≤ 0]",
        variation="1",
        discrepancy="The difference between the two errors, unsigned",
        direct="Clopper-Pearson upper limit",
        unit="per cent",
        terms=("train", "product", "direct"),
    ),
    **_bound_keys(
        "ramp",
        "ramp loss",
        of="clip(1 − margin/γ, 0, 1)",
        variation="1",
        discrepancy="Kolmogorov-Smirnov distance of the margins, clipped to [0, γ]",
        direct="mean_Z + sqrt(ln(1/δ) / 2n)",
        unit="per cent",
        terms=("product", "certified", "direct"),
        depends_on=(GAMMA,),
    ),
    **_bound_keys(
        "clipped_ce",
        "clipped cross-entropy",
        of="min(cross-entropy, C)",
        variation="C",
        discrepancy="Kolmogorov-Smirnov distance of the clipped losses",
        direct="mean_Z + C sqrt(ln(1/δ) / 2n)",
        unit="",
        terms=("product",),
        depends_on=(CLIP,),
    ),
    "variation/count": Key("Number of held-out images behind the variations"),
    **_variation_keys("cutout"),
    **_variation_keys("shift"),
    "eq4/variation_term": Key(
        "Equation 4's first term, with the cutout centre as its hidden space",
        "Σ p(y) V[f_y] eps(m_y, 2, δ/2K)",
        "proxy",
        label="variation term",
        depends_on=(GAMMA, DELTA, CUTOUT),
        is_term=True,
    ),
    "eq4/hoeffding_term": Key(
        "Its second term as printed, for the ramp loss",
        "Σ mean_y sqrt(ln(2/δ) / 2m_y)",
        "proxy",
        label="Hoeffding term",
        depends_on=(GAMMA, DELTA),
    ),
    "eq4/hoeffding_union": Key(
        "The second term as its derivation gives it",
        "Σ mean_y sqrt(ln(2K/δ) / 2m)",
        "proxy",
        depends_on=(GAMMA, DELTA),
    ),
    "eq4/proxy": Key(
        "Equation 4's right-hand side",
        "variation_term + hoeffding_term",
        "proxy",
        range="bound/ramp/variation",
        depends_on=(GAMMA, DELTA, CUTOUT),
        is_term=True,
        is_ranked=True,
    ),
    "head/variation": Key(
        "Variation of the last layer's squared loss, over the box of S's features (Theorem 3)",
        "V[‖Wt + b − y‖²/2]",
        label="last layer's variation",
        reads="training",
        is_term=True,
        is_ranked=True,
    ),
    "head/paper_bound": Key(
        "Theorem 3's closed form, which is never below it",
        label="Theorem 3's closed form",
        reads="training",
    ),
    "head/entanglement": Key(
        "Its second-order share (Example 1)", "V⁽²⁾ / V", reads="training", is_term=True
    ),
    "rademacher/head": Key(
        "Complexity of linear maps as large as the last layer, on its features",
        "‖[W b]‖_F rms‖[φ 1]‖ / sqrt(m)",
        "proxy",
        label="last layer's Rademacher complexity",
        reads="training",
        is_term=True,
        is_ranked=True,
    ),
    "rademacher/head_gap": Key(
        "The notes' Theorem 2 with it, for the ramp loss's gap",
        "4 sqrt(K) head / γ + 3 sqrt(ln(2/δ) / 2m)",
        "proxy",
        range="bound/ramp/variation",
        better="lower",
        reads="training",
        depends_on=(GAMMA, DELTA),
        is_ranked=True,
    ),
    "rademacher/log10_spectral": Key(
        "Spectral complexity of the WideResNet",
        "log₁₀ R, R = (Σ (cᵢ Λᵢ)^(2/3))^(3/2)",
        "proxy",
        reads="training",
        is_ranked=True,
    ),
    "rademacher/log10_spectral_gap": Key(
        "The margin-normalised spectral term",
        "log₁₀(R / (γ sqrt(m)))",
        "proxy",
        label="spectral term, base-10 logarithm",
        range=0.0,
        better="lower",
        reads="training",
        depends_on=(GAMMA,),
        is_term=True,
        is_ranked=True,
    ),
    CERTIFICATE: Key(
        "Bound on the true error from `certify`, which needs no held-out labels",
        "CP(k, n, δ/2) + CP(j, u, δ/2)",
        "certified",
        label="certificate",
        unit="per cent",
        range=1.0,
        better="lower",
        reads="held-out images",
        is_term=True,
    ),
    "measure/NAME": Key(
        "A value of one of `bounds.measures`",
        kind="proxy",
        reads="held-out images",
        is_term=True,
        is_ranked=True,
    ),
    "time/train_s": Key("Seconds of training, without evaluation", reads="training"),
    "time/images_per_s": Key("Training images a second, over all ranks", reads="training"),
    "time/bounds_s": Key("Seconds spent on the bound terms", reads="training"),
}

# Only `analyze` records these.
ANALYSIS_KEYS: dict[str, Key] = {
    **_with_stderr(
        "bound/ramp/shuffled_discrepancy",
        Key("D* with the same images dealt to S and Z at random", kind="estimate", unit="per cent"),
    ),
    "bound/ramp/class_product": Key(
        "Theorem 1 within each class, plus the effect of the classes' shares",
        "Σ p(y) D*_y + abs(Σ p(y) mean_y − mean_S)",
        unit="per cent",
        range="bound/ramp/variation",
        better="lower",
    ),
    "bound/ramp/class_certified": Key(
        "Bound on the true ramp loss, class by class",
        "Σ p(y) (mean_y + D*_y + eps(n_y, 1, δ/2K)) + sqrt(ln(2/δ) / 2n)",
        "certified",
        unit="per cent",
        range="bound/ramp/variation",
        better="lower",
    ),
    "head/train": Key("Mean squared loss of the last layer on S", reads="training"),
    "head/heldout": Key("The same on Z, with features clipped to S's box"),
    "head/discrepancy_lower": Key("D* of features and labels is at least this"),
    "head/discrepancy_upper": Key("And at most this"),
    "head/largest_loss": Key("The largest squared loss of an image in S or Z", better="lower"),
    "head/product": Key(
        "Theorem 3's bound on the gap",
        "V[f] · discrepancy_upper",
        range="head/largest_loss",
        better="lower",
    ),
    **_with_stderr(
        "rademacher/head_sampled",
        Key(
            "The complexity that `rademacher/head` is a closed form for",
            kind="proxy",
            reads="training",
        ),
    ),
}


def _noise_keys(loss: str) -> dict[str, Key]:
    def under_noise(term: str, meaning: str, equation: str) -> Key:
        clean = KEYS[f"bound/{loss}/{term}"]
        return clean._replace(
            meaning=meaning,
            equation=equation,
            label=f"{clean.label}, under the noise",
            short_label=f"{clean.short_label}, under the noise",
        )

    return {
        f"bound/{loss}/noisy_heldout": under_noise(
            "heldout",
            f"Mean {LOSSES[loss]} on Z that is expected under the training labels' noise p",
            "(1 − p) mean_Z + p (the mean over all K labels)",
        ),
        f"bound/{loss}/noisy_product": under_noise(
            "product", "Theorem 1's bound on the gap to that mean", "V[f] · D*(S, noisy Z)"
        ),
    }


# Only runs with data.label_noise record these.
NOISE_KEYS = {name: key for loss in LOSSES for name, key in _noise_keys(loss).items()}

# These are not recorded: `lit_alt.runs.gaps` computes them.
GAP_KEYS: dict[str, Key] = {
    GAP: Key(
        "Held-out minus training error",
        label="gap in error",
        unit="per cent",
        better="lower",
        is_term=True,
    ),
    "gap/ramp": Key(
        "Held-out minus training ramp loss",
        label="gap in ramp loss",
        unit="per cent",
        better="lower",
        depends_on=(GAMMA,),
    ),
    GAP_BOUND: KEYS["bound/ramp/product"]._replace(
        meaning="Theorem 1's bound on that gap: `product`, or under label noise `noisy_product`",
        is_term=False,
    ),
}

ALL_KEYS = GAP_KEYS | KEYS | NOISE_KEYS | ANALYSIS_KEYS

# How the keys start that depend on more than which class wins.
OF_LOGITS = (
    "heldout/loss",
    "test/loss",
    "test/ece",
    "bound/ramp/",
    "bound/clipped_ce/",
    "variation/",
    "eq4/",
    "head/",
    "rademacher/",
)
MEASURES_OF_LOGITS = "measure/label_free_discrepancy", "measure/inverse_margin", "measure/path_norm"


def describe(key: str) -> Key:
    """Return the entry of any key, with both labels filled in.

    A key that stands for one class, test set or measure is labelled with its own name. So is a
    key of your own, whose name also says which direction is better and what it reads.
    """
    name = table_name(key)
    if name not in ALL_KEYS:
        is_of_training = key.startswith(("train", "time/", "epoch", "step"))
        reads: Reads = "training" if is_of_training else "held-out labels"
        return Key("", "", "", key, key, better=_direction_by_name(key), reads=reads)
    entry = ALL_KEYS[name]
    if name == "measure/NAME":
        entry = entry._replace(better=_direction_by_name(key))
    if name != key or not entry.label:
        return entry._replace(label=key, short_label=key)
    return entry._replace(short_label=entry.short_label or entry.label)


def is_per_cent(key: str) -> bool:
    """Whether a key's value is a fraction that is shown in per cent."""
    return describe(key).unit == "per cent"


def without_values_of_logits(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the values that would be wrong for a network that ends in a softmax."""
    return {
        key: value
        for key, value in values.items()
        if not (table_name(key).startswith(OF_LOGITS) or key in MEASURES_OF_LOGITS)
    }


def table_name(key: str) -> str:
    """The name under which the table lists a recorded key."""
    key = re.sub(r"^measure/.*", "measure/NAME", key)
    key = re.sub(r"^test/(?!class_error/)[^/]+/", "test/", key)  # A named test set's.
    key = re.sub(r"(?s)^test/class_error/.+", "test/class_error/Y", key)  # A number or a name.
    return re.sub(r"/class_\d+$", "/class_Y", key)


def _direction_by_name(key: str) -> Literal["lower", "higher", ""]:
    words = set(re.split(r"[\W_]+", key.lower()))
    is_lower = not words.isdisjoint({"error", "loss", "ece", "gap"})
    is_higher = not words.isdisjoint({"acc", "accuracy", "f1", "auc", "auroc"})
    if is_lower == is_higher:
        return ""
    return "lower" if is_lower else "higher"
