"""A second classifier with which to compare a network: a logistic head on an encoder's features."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lit_alt.errors import InputError
from lit_alt.measures.encoder import Encoder
from lit_alt.theory.margins import margins

FEWEST_FITTED = 10
INVERSE_PENALTIES = 0.001, 0.01, 0.1, 1.0
TUNING_SHARE = 0.2
TIE = -1

Classify = Callable[[Tensor], Tensor]  # From images to a class for each, on the CPU.


def fit_surrogate(encoder: Encoder, images: Tensor, labels: Tensor) -> Classify:
    """Fit and tune a classifier. It depends on no images but these, which are in random order."""
    from sklearn.exceptions import ConvergenceWarning  # scikit-learn is slow to import.
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    cut = round(len(labels) * TUNING_SHARE)
    if len(labels) < FEWEST_FITTED or len(labels[cut:].unique()) < 2:
        raise InputError(
            f"A surrogate needs at least {FEWEST_FITTED} images of several classes to be fitted "
            f"on, and has {len(labels)}. Train on more images."
        )
    low, high = images.amin(dim=(0, 2, 3), keepdim=True), images.amax(dim=(0, 2, 3), keepdim=True)

    def features(some: Tensor) -> Tensor:
        if some.is_floating_point():
            # Stretching each channel to its full range undoes any normalisation.
            share = (some.float() - low) / (high - low).clamp(min=1e-12)
            some = (255 * share).round().clamp(0, 255).to(torch.uint8)
        return encoder.features(some)

    head = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression()),
        {"logisticregression__C": INVERSE_PENALTIES},
        scoring=_brier_score,
        cv=[(list(range(cut, len(labels))), list(range(cut)))],
    )
    # Any head will do: a poor one gives a loose bound, and never a false one.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        head.fit(features(images).numpy(), labels.cpu().numpy())
    return lambda some: torch.from_numpy(head.predict(features(some).numpy()))


def _brier_score(head: Any, features: Any, labels: Any) -> float:
    """Return minus the Brier score. Accuracy often ties, and the log loss needs every class."""
    return -((head.predict_proba(features) - (labels[:, None] == head.classes_)) ** 2).sum()


def winners(logits: Tensor) -> Tensor:
    """Return the class that wins each row outright, or else `TIE`."""
    best = logits.argmax(dim=1)
    return torch.where(margins(logits, best) > 0, best, TIE).cpu()


def differ(first: Tensor, second: Tensor) -> Tensor:
    """Return where two sets of classes differ. A tie agrees with nothing."""
    return (first != second) | (first == TIE)
