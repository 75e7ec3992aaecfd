"""The charts of the HTML report and the W&B workspace, and the words for the keys in them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from lit_alt.reporting.summary import BOUND_LOSSES
from lit_alt.runs.validity import status_of

VIEWS = "views"
MOST_OWN_CHARTS = 12
GAP = "gap/zero_one"
PER_CENT = (
    r"(gap|bound/zero_one|bound/ramp)/.+|certificate/bound"
    r"|(test|heldout)/(.+/)?(error|top5_error|ece|class_error/\d+)"
)
# These are not recorded: each is the first of its keys minus the second.
GAPS = {
    f"gap/{loss}": (f"bound/{loss}/heldout", f"bound/{loss}/train") for loss in ("zero_one", "ramp")
}
# Each is plotted against the gap, a point a run.
SCATTERED = ("variation/cutout/total", "bound/ramp/product", "rademacher/head")
# What legends and axes call a key. A key of three parts may be listed without the middle one.
WORDS = {
    "test/error": "test error",
    "test/loss": "test loss",
    "test/ece": "calibration error",
    "test/top5_error": "top-5 test error",
    "heldout/error": "held-out error",
    "heldout/loss": "held-out loss",
    "train/loss": "training loss",
    "train/consistency": "consistency term",
    "bound/zero_one/train": "training error",
    "gap/zero_one": "gap in error",
    "gap/ramp": "gap in ramp loss",
    "certificate/bound": "certificate",
    "bound/train": "training",
    "bound/heldout": "held-out",
    "bound/product": "Theorem 1's bound on the gap",
    "bound/certified": "bound through Theorem 1",
    "bound/direct": "bound from held-out images",
    "variation/cutout/total": "variation over cutout centres",
    "variation/shift/total": "variation over shifts",
    "variation/order1": "first order",
    "variation/order2": "second order",
    "eq4/variation_term": "variation term",
    "eq4/hoeffding_term": "Hoeffding term",
    "head/variation": "last layer's variation",
    "head/paper_bound": "Theorem 3's closed form",
    "rademacher/head": "last layer's Rademacher complexity",
    "rademacher/log10_spectral_gap": "spectral term, base-10 logarithm",
}


class Chart(NamedTuple):
    """Keys against the epoch. A key that ends in class_Y stands for one key a class."""

    subject: str
    keys: tuple[str, ...]

    @property
    def title(self) -> str:
        key = self.keys[-1]
        return f"{self.subject} ({kind})" if (kind := kind_of(key)) in UNSURE else self.subject

    @property
    def main_keys(self) -> tuple[str, ...]:
        """The keys to draw when several methods share the chart, which leaves room for two."""
        return self.keys[:2]

    @property
    def is_by_class(self) -> bool:
        return self.keys[0].endswith("/class_Y")


def _under(prefix: str, names: str) -> tuple[str, ...]:
    return tuple(f"{prefix}/{name}" for name in names.split())


UNSURE = ("estimate", "proxy")
SPACES = {"cutout": "cutout centres", "shift": "shifts"}
SECTIONS = {
    "Error curves": (
        Chart("Error", ("heldout/error", "bound/zero_one/train")),
        Chart("Loss", ("heldout/loss", "train/loss", "train/consistency")),
    ),
    "Gap against bounds": (
        Chart(
            "The ramp loss's gap, and Theorem 1's bound",
            ("gap/ramp", "bound/ramp/product"),
        ),
        *(
            Chart(
                f"Bounds on the true {name}",
                _under(f"bound/{loss}", "direct certified heldout train"),
            )
            for loss, name in BOUND_LOSSES.items()
        ),
    ),
    "Variation": (
        *(
            Chart(f"Over {name}, by {split}", _under(f"variation/{space}", keys))
            for space, name in SPACES.items()
            for split, keys in (("order", "order2 order1 total"), ("class", "class_Y"))
        ),
        Chart("Equation 4", _under("eq4", "variation_term hoeffding_term")),
        Chart("Of the last layer", _under("head", "variation paper_bound")),
    ),
    "Rademacher terms": (
        Chart("The last layer's complexity", ("rademacher/head",)),
        Chart("Spectral term", ("rademacher/log10_spectral_gap",)),
    ),
}
ERROR_CURVES = SECTIONS["Error curves"][0]


def kind_of(key: str) -> str:
    """Say what kind of value a key has, whatever the run. A user's own key has ""."""
    return "exact" if key in GAPS else status_of(key, {})


def words_for(key: str, brief: bool = False) -> str:
    """Name a key in words, or return a user's own as it is. `brief` leaves out the loss or grid."""
    parts = key.split("/")
    subject = (BOUND_LOSSES | SPACES).get(parts[1]) if len(parts) == 3 else None
    if key in WORDS or not (subject and (words := WORDS.get(f"{parts[0]}/{parts[2]}"))):
        return WORDS.get(key, key)
    return words if brief else f"{words}, {subject}"


def is_per_cent(key: str) -> bool:
    """Whether tables show a key's value, a fraction, in per cent."""
    return bool(re.fullmatch(PER_CENT, key))


def with_gaps(row: Mapping[str, Any]) -> dict[str, Any]:
    gaps = {gap: row[a] - row[b] for gap, (a, b) in GAPS.items() if a in row and b in row}
    return {**row, **gaps}


def own_charts(keys: Iterable[str]) -> list[Chart]:
    """Make a chart for each of the first few keys that a measure or a user's own code logged."""
    own = {key for key in keys if key.startswith("measure/") or not kind_of(key)}
    return [Chart(key, (key,)) for key in sorted(own)[:MOST_OWN_CHARTS]]
