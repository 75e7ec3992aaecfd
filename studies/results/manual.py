"""Fills each marked block of docs/results.md with its tables, and draws its figure."""

import re
from pathlib import Path
from typing import Any

import yaml

from lit_alt.errors import InputError
from lit_alt.reporting.figures.style import save_figure
from lit_alt.reporting.formats import markdown_grid
from lit_alt.utils.files import write_text

from .kept_runs import read_runs
from .layouts import Means, Measures, matching

PAGE, PLAN = Path("docs/results.md"), Path("results/tables.yaml")
BLOCK = re.compile(r"(<!-- results: (\S+) -->\n).*?(<!-- end of results -->)", re.DOTALL)
KINDS: dict[str, Any] = {"means": Means, "measures": Measures}
COMMIT_DIGITS = 7


class Block:
    """One entry of results/tables.yaml, which describes the arguments."""

    def __init__(
        self,
        folder: Path,
        name: str,
        file: str | None = None,
        kind: str = "means",
        where: dict[str, Any] | None = None,
        figure: str | None = None,
        **arguments: Any,
    ) -> None:
        self.file, self.figure_text = f"{file or name}.csv", figure
        self.figure_path = f"figures/{name}.png"
        runs = matching(read_runs(folder / self.file), where or {})
        self.layout: Means | Measures = KINDS[kind](runs, **arguments)

    def markdown(self) -> str:
        tables = self.layout.tables()
        notes = [note for table in tables for note in table.notes]
        parts = [*map(markdown_grid, tables), " ".join([*notes, self._source()])]
        if self.figure_text:
            parts.append(f"![{self.figure_text}]({self.figure_path})")
        return "\n\n".join(parts)

    def _source(self) -> str:
        results = [run.result for run in self.layout.runs]
        commits = sorted({result["commit"][:COMMIT_DIGITS] for result in results})
        machines = sorted({result["hardware"] for result in results})
        return f"From `results/{self.file}`: commit {', '.join(commits)}; {'; '.join(machines)}."


def read_blocks(root: Path) -> dict[str, Block]:
    blocks = {}
    for name, entry in (yaml.safe_load((root / PLAN).read_bytes()) or {}).items():
        try:
            blocks[name] = Block(root / PLAN.parent, name, **entry)
        except InputError as error:
            raise InputError(f"{PLAN}, {name}: {error}") from error
    return blocks


def filled(page: str, blocks: dict[str, Block]) -> str:
    """Return the page with each marked block as the CSV files give it."""
    if unmatched := {match[2] for match in BLOCK.finditer(page)} ^ blocks.keys():
        raise InputError(
            f"Each entry of {PLAN} needs its two markers in {PAGE}, and each block there needs an "
            f"entry. These lack one or the other: {', '.join(sorted(unmatched))}."
        )
    return BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]].markdown()}\n\n{match[3]}", page)


def publish(root: Path) -> None:
    blocks, page = read_blocks(root), root / PAGE
    write_text(page, filled(page.read_text(encoding="utf-8"), blocks))
    for block in blocks.values():
        if block.figure_text:
            save_figure(block.layout.figure(), page.parent / block.figure_path)
