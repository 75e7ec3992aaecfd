"""Fills the pages' templates, and embeds pictures in them."""

import base64
import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.figure import Figure

from lit_alt.reporting import tables
from lit_alt.reporting.chart_list import (
    SECTIONS,
    Chart,
)

# Data URLs, by their titles.
Pictures = dict[str, str]


def render_page(template: str, **values: Any) -> str:
    loader = PackageLoader("lit_alt.reporting.pages")
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.tests["best"] = lambda cell: isinstance(cell, tables.Best)
    page = templates.get_template(template).render(**values)
    return page.encode(errors="backslashreplace").decode()  # A path need not be valid UTF-8.


def chart_sections(draw: Callable[[Chart], Figure | None]) -> dict[str, Pictures]:
    return {
        section: svg_urls((chart.title, draw(chart)) for chart in charts)
        for section, charts in SECTIONS.items()
    }


def svg_urls(titled: Iterable[tuple[str, Figure | None]]) -> Pictures:
    return {title: svg_url(figure) for title, figure in titled if figure}


def svg_url(figure: Figure) -> str:
    """Encode a figure compactly: text stays text, and a path's points are rounded."""
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    text = re.sub(
        r' d="[^"]*"', lambda d: re.sub(r"(\.\d)\d+| (?=\n)", r"\1", d[0]), svg.getvalue()
    )
    return _data_url("image/svg+xml", re.sub(r"\n +", "\n", text).encode())


def png_url(path: Path | None) -> str | None:
    try:
        return _data_url("image/png", path.read_bytes()) if path else None
    except OSError:
        return None


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
