"""The one list of charts, from which the HTML report and the W&B workspace are both built."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lit_alt.keys import KEYS, table_name
from lit_alt.reporting.summary import BOUND_LOSSES

VIEWS = "views"
GAP = "gap/zero_one"
# Not recorded: each is the first of its keys less the second.
GAPS = {
    f"gap/{loss}": (f"bound/{loss}/heldout", f"bound/{loss}/train") for loss in ("zero_one", "ramp")
}
# Each is plotted against the gap, a point a run.
SCATTERED = ("variation/cutout/total", "bound/ramp/product", "rademacher/head")


class Chart(NamedTuple):
    """Keys against the epoch. A key that ends in class_Y stands for one key a class."""

    subject: str
    keys: tuple[str, ...]
    percent: bool = False

    @property
    def title(self) -> str:
        key = self.keys[-1]
        return f"{self.subject} ({kind})" if (kind := kind_of(key)) in UNSURE else self.subject

    @property
    def main_keys(self) -> tuple[str, ...]:
        """All that there is room for when several methods share the chart."""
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
        Chart("Error", ("heldout/error", "bound/zero_one/train"), percent=True),
        Chart("Loss", ("heldout/loss", "train/loss", "train/consistency")),
    ),
    "Gap against bounds": (
        Chart(
            "The ramp loss's gap, and Theorem 1's bound",
            ("gap/ramp", "bound/ramp/product"),
            percent=True,
        ),
        *(
            Chart(
                f"Bounds on the true {name}",
                _under(f"bound/{loss}", "direct certified heldout train"),
                percent=loss != "clipped_ce",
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


def kind_of(key: str) -> str:
    return "exact" if key in GAPS else KEYS[table_name(key)].kind


def with_gaps(row: Mapping[str, Any]) -> dict[str, Any]:
    gaps = {gap: row[a] - row[b] for gap, (a, b) in GAPS.items() if a in row and b in row}
    return {**row, **gaps}
