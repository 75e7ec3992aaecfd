"""One self-contained HTML page for a run."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lit_alt.keys import KEYS
from lit_alt.reporting.charts import add_legend, figure_of
from lit_alt.reporting.summary import BOUND_LOSSES, bound_table, caveats, headline

Rows = Sequence[Mapping[str, float]]


class Chart(NamedTuple):
    title: str
    keys: tuple[str, ...]
    percent: bool = False


def _under(prefix: str, names: str) -> tuple[str, ...]:
    return tuple(f"{prefix}/{name}" for name in names.split())


GAP = "heldout − train"
CHARTS = (
    Chart("Error", ("bound/zero_one/train", "heldout/error"), percent=True),
    Chart("Loss", ("train/loss", "heldout/loss", "train/consistency")),
    Chart("The ramp loss's gap, and Theorem 1's bound", (GAP, "bound/ramp/product"), percent=True),
    *(
        Chart(
            f"Bounds on the true {name}",
            _under(f"bound/{loss}", "train heldout direct certified"),
            percent=loss != "clipped_ce",
        )
        for loss, name in BOUND_LOSSES.items()
    ),
    Chart("Variation over cutout centres (estimate)", _under("variation/cutout", "total order1")),
    Chart("Variation over shifts (estimate)", _under("variation/shift", "total order1")),
    Chart("Equation 4 (proxy)", _under("eq4", "variation_term hoeffding_term")),
    Chart("The last layer's variation", _under("head", "variation paper_bound")),
    Chart("The last layer's Rademacher complexity (proxy)", ("rademacher/head",)),
    Chart("Spectral term (proxy)", ("rademacher/log10_spectral_gap",)),
)


def render_report(name: str, config: str, rows: Rows, result: Mapping[str, Any]) -> str:
    templates = Environment(loader=PackageLoader("lit_alt.reporting", "."), autoescape=True)
    return templates.get_template("report.html.j2").render(
        name=name,
        headline=headline(result),
        caveats=caveats(result),
        bound_table=bound_table(result),
        charts=_charts(rows),
        keys=[(name, result[name], key) for name, key in KEYS.items() if name in result],
        hardware=result["hardware"],
        config=config,
    )


def _charts(rows: Rows) -> dict[str, str]:
    """Each chart that has data, by its title."""
    rows = [_with_gap(row) for row in rows]
    return {
        chart.title: _line_chart(chart, rows)
        for chart in CHARTS
        if any(key in row for key in chart.keys for row in rows)
    }


def _with_gap(row: Mapping[str, float]) -> Mapping[str, float]:
    if "bound/ramp/train" not in row:
        return row
    return {**row, GAP: row["bound/ramp/heldout"] - row["bound/ramp/train"]}


def _line_chart(chart: Chart, rows: Rows) -> str:
    """An SVG image as a data address. A band is one standard error to each side."""
    figure, (axes,) = figure_of(chart.title)
    for key in chart.keys:
        if not (measured := [row for row in rows if key in row]):
            continue
        epochs, values, errors = (
            np.array([row.get(name, 0) for row in measured])
            for name in ("epoch", key, f"{key}_stderr")
        )
        marker = "." if len(epochs) <= 40 else ""
        style = "--" if key.endswith(("product", "certified", "direct")) else "-"
        (line,) = axes.plot(epochs, values, marker + style, label=key)
        if errors.any():
            band = values - errors, values + errors
            axes.fill_between(epochs, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if chart.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    add_legend(axes)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
