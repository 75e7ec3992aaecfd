"""Tabulates each bound beside the quantity that it bounds."""

from decimal import Decimal
from typing import NamedTuple

from lit_alt.keys import LOSSES
from lit_alt.runs.validity import CERTIFIED, VACUOUS, Record, is_vacuous, status_of
from lit_alt.utils.text_table import aligned


class Bound(NamedTuple):
    """One bound, beside what it bounds.

    `observed` is the held-out loss for a risk, and that minus the training loss for a gap. Under
    label noise, a gap's held-out loss is the one that is expected under the same noise.
    `kind` is that of `lit_alt.keys`, or "not certified" if one of the bound's conditions fails.
    """

    of: str
    method: str
    key: str
    observed: float
    value: float
    kind: str
    vacuous: bool


def kind_in_run(key: str, record: Record) -> str:
    """Return the key's status, with "certified" for a bound that holds but is vacuous."""
    return status_of(key, record).replace(VACUOUS, CERTIFIED)


def bounds_in(terms: Record) -> list[Bound]:
    """List the bounds in a record, which may hold a run's result as well as the terms."""
    rows, has_noise = [], "bound/ramp/noisy_heldout" in terms

    def add(of: str, method: str, key: str, observed: float) -> None:
        if key in terms:
            kind = kind_in_run(key, terms)
            rows.append(Bound(of, method, key, observed, terms[key], kind, is_vacuous(key, terms)))

    for loss, name in LOSSES.items():
        prefix = f"bound/{loss}"
        heldout = terms[f"{prefix}/heldout"]
        like_training = terms.get(f"{prefix}/noisy_heldout", heldout)
        gaps = {"Theorem 1": f"{prefix}/product", "Theorem 1 by class": f"{prefix}/class_product"}
        if has_noise:
            gaps = {"Theorem 1": f"{prefix}/noisy_product"}
        if loss == "ramp":
            gaps["Equation 4"] = "eq4/proxy"
            gaps["Rademacher, last layer"] = "rademacher/head_gap"
            gaps["Rademacher, spectral"] = "rademacher/log10_spectral_gap"
        for method, key in gaps.items():
            add(f"gap in {name}", method, key, like_training - terms[f"{prefix}/train"])
        add(f"true {name}", "Theorem 1", f"{prefix}/certified", heldout)
        add(f"true {name}", "Theorem 1 by class", f"{prefix}/class_certified", heldout)
        add(f"true {name}", "held-out alone", f"{prefix}/direct", heldout)
    if "head/product" in terms and not has_noise:
        gap = terms["head/heldout"] - terms["head/train"]
        add("gap in squared loss", "Theorem 3, Z clipped", "head/product", gap)
    return rows


def format_table(bounds: list[Bound]) -> str:
    rows = [("bound on the", "by", "observed", "bound", "kind", "vacuous")]
    for bound in bounds:
        # As a Decimal, because a spectral bound can be beyond the range of a float.
        value = 10 ** Decimal(bound.value) if "log10" in bound.key else Decimal(bound.value)
        observed, vacuous = _number(Decimal(bound.observed)), "yes" if bound.vacuous else "no"
        rows.append((bound.of, bound.method, observed, _number(value), bound.kind, vacuous))
    return "\n".join(aligned(rows, left=(0, 1, 4, 5)))


def _number(value: Decimal) -> str:
    return f"{value:.4f}" if abs(value) < 1000 else f"{value:.2e}"
