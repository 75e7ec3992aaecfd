"""Turns logits into a margin and a loss for each image."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from lit_alt.errors import InputError
from lit_alt.theory.margins import cross_entropies, margins


class Scores(NamedTuple):
    """Each image's margin, cross-entropy and label, on the CPU."""

    margins: Tensor
    cross_entropies: Tensor
    labels: Tensor

    @classmethod
    def of(cls, logits: Tensor, labels: Tensor) -> "Scores":
        logits, labels = logits.detach().cpu().double(), labels.cpu()
        if ((labels < 0) | (labels >= logits.shape[1])).any():
            raise InputError(
                f"Labels run from {int(labels.min())} to {int(labels.max())}, and the network has "
                f"{logits.shape[1]} logits. Number the classes from 0, one for each logit."
            )
        return cls(margins(logits, labels), cross_entropies(logits, labels), labels)

    @classmethod
    def join(cls, parts: Iterable["Scores"]) -> "Scores":
        nothing = cls.of(torch.empty(0, 2), torch.empty(0, dtype=torch.long))
        return cls(*map(torch.cat, zip(nothing, *parts, strict=True)))

    def select(self, rows: Tensor | slice) -> "Scores":
        return Scores(*(column[rows] for column in self))

    @property
    def are_finite(self) -> bool:
        return bool(self.margins.isfinite().all() and self.cross_entropies.isfinite().all())
