"""Says in words what a certificate promises, and what it assumes."""

from collections.abc import Mapping
from typing import Any


def certificate_lines(certificate: Mapping[str, Any]) -> list[str]:
    """Return the contents of a certificate.json as sentences."""
    vacuous = " That is vacuous." if certificate["bound"] >= 1 else ""
    lines = [
        "With probability at least {confidence:g}%, the network's true error is at most "
        "{bound:.2%}." + vacuous,
        "The surrogate, {surrogate}, errs on {errors:,} of {n:,} training images that it never "
        "saw: at most {surrogate_term:.2%}.",
        "The two disagree on {disagreements:,} of {u:,} unlabelled images from {images}: at most "
        "{disagreement_term:.2%}.",
    ]
    confidence = 100 * (1 - certificate["delta"])
    return [
        *(line.format(confidence=confidence, **certificate) for line in lines),
        *(f"Assumed: {assumption}" for assumption in certificate["assumptions"]),
    ]
