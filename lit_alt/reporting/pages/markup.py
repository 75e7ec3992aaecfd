"""Fills the pages' templates, lays tables out in them, and embeds pictures."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from lit_alt.reporting.cells import Best
from lit_alt.reporting.chart_list import SECTIONS, Chart
from lit_alt.reporting.formats import narrow_parts
from lit_alt.reporting.tables import Table

# Data URLs, by their titles.
Pictures = dict[str, str]

# Every release's pages hold this, and so may be replaced.
PAGE_MARK = "· lit_alt</title>".encode()
# A table's cell of up to this many characters is never wrapped, and nor is a heading's word.
SHORT_TEXT = 16
# The most characters that fit side by side on a phone, and on a tablet.
PHONE_CHARACTERS, TABLET_CHARACTERS = 44, 76


def render_page(template: str, **values: Any) -> str:
    page = _templates().get_template(template).render(**values)
    return page.encode(errors="backslashreplace").decode()  # A path need not be valid UTF-8.


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("lit_alt.reporting.pages"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    templates.filters |= {"narrow_parts": narrow_parts, "screen": _narrowest_screen}
    templates.tests |= {"best": lambda cell: isinstance(cell, Best), "short": _is_short}
    return templates


def chart_sections(draw: Callable[[Chart], Figure | None]) -> dict[str, Pictures]:
    """Draw the charts of every section."""
    return {
        section: svg_urls((chart.title, draw(chart)) for chart in charts)
        for section, charts in SECTIONS.items()
    }


def svg_urls(titled: Iterable[tuple[str, Figure | None]]) -> Pictures:
    return {title: svg_url(figure) for title, figure in titled if figure}


def svg_url(figure: Figure) -> str:
    """Encode a figure compactly, with no background. Text stays text, and points are rounded."""
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser's fonts draw the text.
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    text = re.sub(r' d="[^"]*"', lambda path: _rounded(path[0]), svg.getvalue())
    return _data_url("image/svg+xml", re.sub(r"\n +", "\n", text).encode())


def png_url(path: Path) -> str | None:
    try:
        return _data_url("image/png", path.read_bytes())
    except OSError:
        return None


def _rounded(path: str) -> str:
    return re.sub(r"(\.\d)\d+", r"\1", path).replace(" \n", "\n")


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _is_short(text: str) -> bool:
    return len(text) <= SHORT_TEXT


def _narrowest_screen(table: Table) -> str:
    """Name the narrowest screen that holds a table's columns. On less, its rows become blocks."""
    characters = 0
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        longest = max(map(len, [*heading.split(), *cells]))
        characters += min(longest, SHORT_TEXT) + 2
    if characters <= PHONE_CHARACTERS:
        return "phone"
    return "tablet" if characters <= TABLET_CHARACTERS else "laptop"
