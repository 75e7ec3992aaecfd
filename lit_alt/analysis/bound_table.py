"""Each bound beside the quantity that it bounds."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from lit_alt.keys import ANALYSIS_KEYS, KEYS, Kind
from lit_alt.reporting.summary import BOUND_LOSSES


class Bound(NamedTuple):
    """`observed` is held-out less training loss for a gap, and the held-out loss for a risk."""

    of: str
    method: str
    key: str
    observed: float
    value: float
    kind: Kind
    vacuous: bool


def bounds_in(terms: Mapping[str, float]) -> list[Bound]:
    """A bound is vacuous if it is no less than the range of its loss."""
    rows = []

    def add(of: str, method: str, key: str, observed: float, limit: float) -> None:
        if key in terms:
            value, kind = terms[key], (KEYS | ANALYSIS_KEYS)[key].kind
            vacuous = value >= (0 if "log10" in key else limit)
            rows.append(Bound(of, method, key, observed, value, kind, vacuous))

    for loss, name in BOUND_LOSSES.items():
        prefix = f"bound/{loss}"
        heldout, limit = terms[f"{prefix}/heldout"], terms[f"{prefix}/variation"]
        gaps = {"Theorem 1": f"{prefix}/product", "Theorem 1 by class": f"{prefix}/class_product"}
        if loss == "ramp":
            gaps["Equation 4"] = "eq4/proxy"
            gaps["Rademacher, last layer"] = "rademacher/head_gap"
            gaps["Rademacher, spectral"] = "rademacher/log10_spectral_gap"
        for method, key in gaps.items():
            add(f"gap in {name}", method, key, heldout - terms[f"{prefix}/train"], limit)
        add(f"true {name}", "Theorem 1", f"{prefix}/certified", heldout, limit)
        add(f"true {name}", "Theorem 1 by class", f"{prefix}/class_certified", heldout, limit)
        add(f"true {name}", "held-out alone", f"{prefix}/direct", heldout, limit)
    if "head/product" in terms:
        gap, limit = terms["head/heldout"] - terms["head/train"], terms["head/largest_loss"]
        add("gap in squared loss", "Theorem 3, Z clipped", "head/product", gap, limit)
    return rows


def format_table(bounds: list[Bound]) -> str:
    def line(of: str, method: str, observed: str, value: str, kind: str, vacuous: str) -> str:
        return f"{of:<21}{method:<24}{observed:>9}{value:>11}  {kind:<11}{vacuous}"

    lines = [line("bound on the", "by", "observed", "bound", "kind", "vacuous")]
    for bound in bounds:
        value = (
            Decimal(10) ** Decimal(bound.value) if "log10" in bound.key else Decimal(bound.value)
        )
        numbers = (
            f"{x:.4f}" if abs(x) < 1000 else f"{x:.2e}" for x in (Decimal(bound.observed), value)
        )
        cells = (bound.of, bound.method, *numbers, bound.kind, "yes" if bound.vacuous else "no")
        lines.append(line(*cells))
    return "\n".join(lines)
