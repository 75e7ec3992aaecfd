"""The one table of recorded keys. The docs' reference and the report are built from it."""

import re
from typing import Literal, NamedTuple

Kind = Literal["exact", "certified", "estimate", "proxy"]


class Key(NamedTuple):
    meaning: str
    equation: str
    kind: Kind


def _bound_keys(
    loss: str, name: str, of: str, variation: str, discrepancy: str, direct: str
) -> dict[str, Key]:
    terms = {
        "train": Key(f"Mean {name} on the training sample S", f"mean_S {of}", "exact"),
        "heldout": Key(f"Mean {name} on the held-out split Z", f"mean_Z {of}", "exact"),
        "variation": Key(f"Variation of the {name}", f"V[f] = {variation}", "exact"),
        "discrepancy": Key(discrepancy, "D*(S, Z)", "exact"),
        "product": Key("Theorem 1's bound on the gap between the two", "V[f] · D*(S, Z)", "exact"),
        "certified": Key(
            f"Bound on the true {name}, through Theorem 1",
            "mean_S + V[f] · (D*(S, Z) + sqrt(ln(2/δ) / 2n))",
            "certified",
        ),
        "direct": Key(f"Bound on the true {name}, from Z alone", direct, "certified"),
    }
    return {f"bound/{loss}/{term}": key for term, key in terms.items()}


def _evaluation_keys(split: str, name: str) -> dict[str, Key]:
    return {
        f"{split}/error": Key(f"Error on the {name} split", "mean 1[margin ≤ 0]", "exact"),
        f"{split}/loss": Key(f"Cross-entropy on the {name} split", "", "exact"),
        f"{split}/count": Key(f"Number of {name} images evaluated", "", "exact"),
    }


def _with_stderr(name: str, key: Key) -> dict[str, Key]:
    return {name: key, f"{name}_stderr": Key("Its standard error", "", key.kind)}


def _variation_keys(space: str, grid: str) -> dict[str, Key]:
    prefix = f"variation/{space}"
    total = f"An image's variation of the ramp loss over the grid of {grid}, on average"
    return {
        **_with_stderr(f"{prefix}/total", Key(total, "mean V[f_i]", "estimate")),
        **_with_stderr(
            f"{prefix}/order1", Key("Its part along the last row and column", "V⁽¹⁾", "estimate")
        ),
        **_with_stderr(f"{prefix}/order2", Key("Its mixed part", "V⁽²⁾", "estimate")),
        f"{prefix}/class_Y": Key("The total for class Y, if it was sampled", "V[f_y]", "estimate"),
        f"{prefix}/class_stderr": Key(
            "Their standard error in the smallest class, from the pooled spread", "", "estimate"
        ),
    }


KEYS: dict[str, Key] = {
    "epoch": Key("The epoch, counted from 0", "", "exact"),
    "train/loss": Key("The regularizer's whole loss, averaged over the epoch", "", "exact"),
    "train/consistency": Key("Its consistency term before weighting; 0 with none", "", "exact"),
    "train/confident": Key("Share of FixMatch's guesses that count", "", "exact"),
    "train/count": Key("Number of images that the epoch trained on", "", "exact"),
    "train/lr": Key("Learning rate at the epoch's last step", "", "exact"),
    **_evaluation_keys("heldout", "held-out"),
    **_evaluation_keys("test", "test"),
    "test/ece": Key(
        "Expected calibration error, in 15 bins of equal width",
        "Σ share × abs(accuracy − confidence)",
        "exact",
    ),
    "test/top5_error": Key("Top-5 error, if there are over five classes", "", "exact"),
    "test/class_error/Y": Key("Error on the test images of class Y", "", "exact"),
    "bound/train_count": Key("Number of images in S", "", "exact"),
    "bound/heldout_count": Key("Number of images in Z", "n", "exact"),
    **_bound_keys(
        "zero_one",
        "0-1 loss",
        of="1[margin ≤ 0]",
        variation="1",
        discrepancy="The difference between the two errors, unsigned",
        direct="Clopper-Pearson upper limit",
    ),
    **_bound_keys(
        "ramp",
        "ramp loss",
        of="clip(1 − margin/γ, 0, 1)",
        variation="1",
        discrepancy="Kolmogorov-Smirnov distance of the margins, clipped to [0, γ]",
        direct="mean_Z + sqrt(ln(1/δ) / 2n)",
    ),
    **_bound_keys(
        "clipped_ce",
        "clipped cross-entropy",
        of="min(cross-entropy, C)",
        variation="C",
        discrepancy="Kolmogorov-Smirnov distance of the clipped losses",
        direct="mean_Z + C sqrt(ln(1/δ) / 2n)",
    ),
    "variation/count": Key("Number of held-out images behind the variations", "", "exact"),
    **_variation_keys("cutout", "cutout centres"),
    **_variation_keys("shift", "shifts"),
    "eq4/variation_term": Key(
        "Equation 4's first term, with the cutout centre as its hidden space",
        "Σ p(y) V[f_y] eps(m_y, 2, δ/2K)",
        "proxy",
    ),
    "eq4/hoeffding_term": Key(
        "Its second term as printed, for the ramp loss", "Σ mean_y sqrt(ln(2/δ) / 2m_y)", "proxy"
    ),
    "eq4/hoeffding_union": Key(
        "The second term as its derivation gives it", "Σ mean_y sqrt(ln(2K/δ) / 2m)", "proxy"
    ),
    "eq4/proxy": Key("Equation 4's right-hand side", "variation_term + hoeffding_term", "proxy"),
    "head/variation": Key(
        "Variation of the last layer's squared loss, over the box of S's features (Theorem 3)",
        "V[‖Wt + b − y‖²/2]",
        "exact",
    ),
    "head/paper_bound": Key("Theorem 3's closed form, which is never below it", "", "exact"),
    "head/entanglement": Key("Its second-order share (Example 1)", "V⁽²⁾ / V", "exact"),
    "rademacher/head": Key(
        "Complexity of linear maps as large as the last layer, on its features",
        "‖[W b]‖_F rms‖[φ 1]‖ / sqrt(m)",
        "proxy",
    ),
    "rademacher/head_gap": Key(
        "The notes' Theorem 2 with it, for the ramp loss's gap",
        "4 sqrt(K) head / γ + 3 sqrt(ln(2/δ) / 2m)",
        "proxy",
    ),
    "rademacher/log10_spectral": Key(
        "Spectral complexity of the WideResNet", "log₁₀ R, R = (Σ (cᵢ Λᵢ)^(2/3))^(3/2)", "proxy"
    ),
    "rademacher/log10_spectral_gap": Key(
        "The margin-normalised spectral term", "log₁₀(R / (γ sqrt(m)))", "proxy"
    ),
    "measure/NAME": Key("A value of one of `bounds.measures`", "", "proxy"),
    "time/train_s": Key("Seconds of training, without evaluation", "", "exact"),
    "time/images_per_s": Key("Training images a second, over all ranks", "", "exact"),
    "time/bounds_s": Key("Seconds spent on the bound terms", "", "exact"),
}

ANALYSIS_KEYS: dict[str, Key] = {
    **_with_stderr(
        "bound/ramp/shuffled_discrepancy",
        Key("D* with the same images dealt to S and Z at random", "", "estimate"),
    ),
    "bound/ramp/class_product": Key(
        "Theorem 1 within each class, plus the effect of the classes' shares",
        "Σ p(y) D*_y + abs(Σ p(y) mean_y − mean_S)",
        "exact",
    ),
    "bound/ramp/class_certified": Key(
        "Bound on the true ramp loss, class by class",
        "Σ p(y) (mean_y + D*_y + eps(n_y, 1, δ/2K)) + sqrt(ln(2/δ) / 2n)",
        "certified",
    ),
    "head/train": Key("Mean squared loss of the last layer on S", "", "exact"),
    "head/heldout": Key("The same on Z, with features clipped to S's box", "", "exact"),
    "head/discrepancy_lower": Key("D* of features and labels is at least this", "", "exact"),
    "head/discrepancy_upper": Key("And at most this", "", "exact"),
    "head/largest_loss": Key("The largest squared loss of an image in S or Z", "", "exact"),
    "head/product": Key("Theorem 3's bound on the gap", "V[f] · discrepancy_upper", "exact"),
    **_with_stderr(
        "rademacher/head_sampled",
        Key("The complexity that `rademacher/head` is a closed form for", "", "proxy"),
    ),
}


def table_name(key: str) -> str:
    """The name under which the table lists a recorded key."""
    key = re.sub(r"^measure/.*", "measure/NAME", key)
    key = re.sub(r"^test/(?!class_error/)[^/]+/", "test/", key)  # A named test set's.
    return re.sub(r"(/class_|/class_error/)\d+$", r"\1Y", key)
