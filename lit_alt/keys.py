"""The one table of recorded keys. The docs' reference and the report are built from it."""

from typing import Literal, NamedTuple

Kind = Literal["exact", "certified", "estimate", "proxy"]


class Key(NamedTuple):
    meaning: str
    equation: str
    kind: Kind


def _bound_keys(loss: str, name: str, of: str, discrepancy: str, direct: str) -> dict[str, Key]:
    terms = {
        "train": Key(f"Mean {name} on the training sample S", f"mean_S {of}", "exact"),
        "heldout": Key(f"Mean {name} on the held-out split Z", f"mean_Z {of}", "exact"),
        "variation": Key(f"Variation of the {name}", "V[f] = 1", "exact"),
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


KEYS: dict[str, Key] = {
    "epoch": Key("The epoch, counted from 0", "", "exact"),
    "train/loss": Key("The regularizer's whole loss, averaged over the epoch", "", "exact"),
    "train/consistency": Key("Its consistency term before weighting; 0 with none", "", "exact"),
    "train/count": Key("Number of images that the epoch trained on", "", "exact"),
    "train/lr": Key("Learning rate at the epoch's last step", "", "exact"),
    **_evaluation_keys("heldout", "held-out"),
    **_evaluation_keys("test", "test"),
    "bound/train_count": Key("Number of images in S", "", "exact"),
    **_bound_keys(
        "zero_one",
        "0-1 loss",
        of="1[margin ≤ 0]",
        discrepancy="The difference between the two errors, unsigned",
        direct="Clopper-Pearson upper limit",
    ),
    **_bound_keys(
        "ramp",
        "ramp loss",
        of="clip(1 − margin/γ, 0, 1)",
        discrepancy="Kolmogorov-Smirnov distance of the margins, clipped to [0, γ]",
        direct="mean_Z + sqrt(ln(1/δ) / 2n)",
    ),
    "time/train_s": Key("Seconds of training, without evaluation", "", "exact"),
    "time/images_per_s": Key("Training images a second, over all ranks", "", "exact"),
    "time/bounds_s": Key("Seconds spent on the bound terms", "", "exact"),
}
