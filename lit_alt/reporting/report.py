"""One self-contained HTML page for a run."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lit_alt.keys import KEYS
from lit_alt.reporting.summary import BOUND_LOSSES, bound_table, caveats, headline

Rows = Sequence[Mapping[str, float]]
Curves = dict[str, dict[float, float]]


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

    def curves(*keys: str) -> Curves:
        return {key: {row["epoch"]: row[key] for row in rows if key in row} for key in keys}

    losses = curves("train/loss", "heldout/loss", "train/consistency")
    panels = {"Error": curves("bound/zero_one/train", "heldout/error"), "Loss": losses}
    for loss, name in BOUND_LOSSES.items():
        terms = (f"bound/{loss}/{term}" for term in ("train", "heldout", "direct", "certified"))
        panels[f"The {name}, and bounds on its true value"] = curves(*terms)
    train, heldout = curves("bound/ramp/train", "bound/ramp/heldout").values()
    panels["The ramp loss's gap, and Theorem 1's bound"] = {
        "heldout − train": {epoch: heldout[epoch] - train[epoch] for epoch in train},
        **curves("bound/ramp/product"),
    }
    return {
        title: _line_chart(title, panel, percent=panel is not losses)
        for title, panel in panels.items()
        if any(panel.values())
    }


def _line_chart(title: str, curves: Curves, percent: bool) -> str:
    """An SVG image as a data address."""
    figure = Figure(figsize=(5.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, points in curves.items():
        if points:
            is_bound = label.endswith(("product", "certified", "direct"))
            marker = "." if len(points) <= 40 else ""
            style = "--" if is_bound else "-"
            axes.plot(list(points), list(points.values()), marker + style, label=label)
    axes.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if percent:
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, fontsize="small")
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
