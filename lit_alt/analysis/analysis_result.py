"""What `analyze` returns, and the files that it can write."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lit_alt.analysis import pictures
from lit_alt.analysis.bound_table import Bound, bounds_in, format_table, kind_in_run
from lit_alt.measures.scores import Scores
from lit_alt.measures.surfaces import Surfaces
from lit_alt.measures.terms import TermSettings
from lit_alt.reporting.figures.style import save_figure
from lit_alt.runs.folder import FORMAT_VERSION
from lit_alt.runs.validity import broken_conditions
from lit_alt.theory.spectral import Layer
from lit_alt.utils.files import check_is_ours, write_text
from lit_alt.utils.version import __version__

FIGURES = "margins", "signed_curve", "cutout_loss", "variation_by_class"
KINDS = "exact: true of these two samples. certified: with probability 1 − δ. proxy: no guarantee."


def check_may_save(folder: Path) -> None:
    """Refuse a folder in which an analysis would replace a file that lit_alt did not write."""
    check_is_ours(folder / "analysis.json", b'"lit_alt":')
    if not (folder / "analysis.json").exists():
        for path in _figure_files(folder):
            check_is_ours(path)


def _figure_files(folder: Path) -> list[Path]:
    return [folder / "analysis" / f"{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")]


@dataclass(frozen=True, repr=False)
class Analysis:
    """The measurements of one network. Printing it gives the table of bounds.

    Attributes:
        terms: Every value, by the names of `lit_alt.keys`.
        train: The margin, cross-entropy and label of each training image. Likewise `heldout`.
        surfaces: The sampled images' ramp losses over cutout centres and shifts.
        layers: A WideResNet's certified operator norms and (2,1)-norms, by layer.
        notes: What was skipped or assumed, and why.
        run: The record of the run that was measured, which decides whether bounds are certified.
    """

    terms: dict[str, float]
    settings: TermSettings
    train: Scores
    heldout: Scores
    surfaces: Surfaces | None
    layers: dict[str, Layer]
    notes: list[str]
    run: dict[str, Any] = field(default_factory=dict)

    @property
    def bounds(self) -> list[Bound]:
        # The run's record also has the terms of its training, perhaps under other settings.
        return [bound for bound in bounds_in(self.run | self.terms) if bound.key in self.terms]

    def __repr__(self) -> str:
        terms, settings = self.terms, self.settings
        heading = (
            f"{terms['bound/train_count']:,} training and {terms['bound/heldout_count']:,} "
            f"held-out images, γ = {settings.gamma:g}, δ = {settings.delta:g}"
        )
        chance = (
            f"The ramp loss's D* is {terms['bound/ramp/discrepancy']:.4f}. Dealing the same images "
            f"at random gives {terms['bound/ramp/shuffled_discrepancy']:.4f}."
        )
        return "\n".join([heading, "", format_table(self.bounds), "", KINDS, chance, *self.notes])

    def figures(self) -> dict[str, Figure]:
        train, heldout, clip = self.train, self.heldout, self.terms["bound/clipped_ce/variation"]
        area = "true minus noisy" if "bound/ramp/noisy_heldout" in self.terms else "the gap"
        drawn = {
            "margins": pictures.margins(train, heldout, self.settings.gamma),
            "signed_curve": pictures.signed_curves(train, heldout, self.settings.gamma, clip, area),
        }
        if self.surfaces:
            drawn["cutout_loss"] = pictures.cutout_losses(self.surfaces)
            names = self.run.get("data", {}).get("class_names")
            drawn["variation_by_class"] = pictures.variation_by_class(
                self.terms, self.surfaces, names
            )
        return drawn

    def save(self, folder: Path | str, **about: Any) -> None:
        """Write analysis.json with `about` added, and each figure to analysis/ as PNG and PDF."""
        folder, drawn = Path(folder).expanduser(), self.figures()
        check_may_save(folder)
        for path in _figure_files(folder):  # An earlier analysis may have drawn others.
            path.unlink(missing_ok=True)
        surfaces, known = self.surfaces, self.run | self.terms
        record = {
            "format_version": FORMAT_VERSION,
            "lit_alt": __version__,
            **about,
            **dict(sorted(self.terms.items())),
            "kinds": {key: kind_in_run(key, known) for key in sorted(self.terms)},
            "broken_conditions": broken_conditions(known),
            "bounds": [bound._asdict() for bound in self.bounds],
            "settings": asdict(self.settings),
            "grids": surfaces
            and {"cutout": surfaces.cutout.shape[1:], "shift": surfaces.shift.shape[1:]},
            "layers": {name: layer._asdict() for name, layer in self.layers.items()},
            "figures": [f"analysis/{name}.png" for name in drawn],
            "notes": self.notes,
        }
        write_text(folder / "analysis.json", json.dumps(record, allow_nan=False, indent=2) + "\n")
        for path in _figure_files(folder):
            if path.stem in drawn:
                save_figure(drawn[path.stem], path)
