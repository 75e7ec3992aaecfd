"""Says in words what a certificate promises, and what it assumes."""

from collections.abc import Mapping
from typing import Any

from lit_alt.errors import InputError
from lit_alt.keys import CERTIFICATE
from lit_alt.runs.certificates import read_certificates
from lit_alt.runs.folder import RunFolder


def certificate_lines(certificate: Mapping[str, Any]) -> list[str]:
    """Return the contents of a certificate.json as sentences."""
    terms = [
        "The surrogate, {surrogate}, errs on {errors:,} of {n:,} training images that it never "
        "saw: at most {surrogate_term:.2%}.",
        "The two disagree on {disagreements:,} of {u:,} unlabelled images from {images}: at most "
        "{disagreement_term:.2%}.",
    ]
    lines = [_promise(certificate["bound"], certificate["delta"], certificate["grouped"])]
    lines += [term.format(**certificate) for term in terms]
    if certificate["choices"] > 1:
        lines.append(
            f"δ is divided by {certificate['choices']:,}, for the settings among which a sweep's "
            "validation error could choose."
        )
    return lines + [f"Assumed: {assumption}" for assumption in certificate["assumptions"]]


def stored_certificate_lines(folder: RunFolder, result: Mapping[str, Any]) -> list[str]:
    """Return sentences on the certificates of a run's weights, with the promise first."""
    try:
        found = read_certificates(folder, result)
        each = [certificate_lines(certificate) for certificate in found]
    except (InputError, KeyError, TypeError, ValueError):
        return ["The run's certificate is damaged. Delete its file, and certify again."]
    if not each or result.get("certificate", {}).get("of", 1) == 1:
        return each[-1] if each else []
    lines = [best_of_several(result, found[-1]["grouped"])]
    for number, (promise, *details) in enumerate(each, start=1):
        lines += [f"Certificate {number}, had it been the only one: {promise}", *details]
    return list(dict.fromkeys(lines))  # Each assumption once.


def best_of_several(result: Mapping[str, Any], grouped: bool) -> str:
    """Return the promise that holds for the best of a run's certificates."""
    about = result["certificate"]
    promise = _promise(result[CERTIFICATE], about["delta"], grouped)
    return f"{promise} This is the best of {about['of']} certificates, with δ divided among them."


def _promise(bound: float, delta: float, grouped: bool) -> str:
    drawn = "one image of each new group" if grouped else "new images"
    sentence = (
        f"With probability at least {100 * (1 - delta):g}%, the network's true error is at most "
        f"{bound:.2%}, on {drawn} like the training images."
    )
    return f"{sentence} That is vacuous." if bound >= 1 else sentence
