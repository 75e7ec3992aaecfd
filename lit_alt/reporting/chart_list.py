"""Which keys are drawn together, in the HTML reports and in the W&B workspace."""

from collections.abc import Iterable
from typing import NamedTuple

from lit_alt.keys import GAP_BOUND, LOSSES, SPACES, describe

MOST_OWN_CHARTS = 12
# The terms that the gap is drawn against, with a point for each run.
SCATTERED = ("variation/cutout/total", GAP_BOUND, "rademacher/head")


class Chart(NamedTuple):
    """Keys against the epoch. A key that ends in class_Y stands for that key of every class."""

    subject: str
    keys: tuple[str, ...]

    @property
    def title(self) -> str:
        kind = describe(self.keys[-1]).kind
        return f"{self.subject} ({kind})" if kind in ("estimate", "proxy") else self.subject

    @property
    def main_keys(self) -> tuple[str, ...]:
        """The keys to draw when several methods share the chart, which leaves room for two."""
        return self.keys[:2]

    @property
    def is_by_class(self) -> bool:
        return self.keys[0].endswith("/class_Y")


def _under(prefix: str, names: str) -> tuple[str, ...]:
    return tuple(f"{prefix}/{name}" for name in names.split())


SECTIONS = {
    "Error curves": (
        Chart("Error", ("heldout/error", "bound/zero_one/train")),
        Chart("Loss", ("heldout/loss", "train/loss", "train/consistency")),
    ),
    "Gap against bounds": (
        Chart("The ramp loss's gap, and Theorem 1's bound", ("gap/ramp", GAP_BOUND)),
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
