"""The charts of the HTML report and the W&B workspace."""

from collections.abc import Iterable
from typing import NamedTuple

from lit_alt.keys import LOSSES, SPACES, describe

VIEWS = "views"
MOST_OWN_CHARTS = 12
# Each is plotted against the gap, a point a run.
SCATTERED = ("variation/cutout/total", "bound/ramp/product", "rademacher/head")


class Chart(NamedTuple):
    """Keys against the epoch. A key that ends in class_Y stands for one key a class."""

    subject: str
    keys: tuple[str, ...]

    @property
    def title(self) -> str:
        key = self.keys[-1]
        return (
            f"{self.subject} ({kind})" if (kind := describe(key).kind) in UNSURE else self.subject
        )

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
            for loss, name in LOSSES.items()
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


def own_charts(keys: Iterable[str]) -> list[Chart]:
    """Make a chart for each of the first few keys that a measure or a user's own code logged."""
    own = {key for key in keys if key.startswith("measure/") or not describe(key).kind}
    return [Chart(key, (key,)) for key in sorted(own)[:MOST_OWN_CHARTS]]
