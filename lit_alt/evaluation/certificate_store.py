"""Keeps each certificate with its run, and the best of them, with δ divided, for tables."""

import json

from filelock import FileLock

from lit_alt.keys import CERTIFICATE
from lit_alt.runs.certificates import Certificate, read_certificates
from lit_alt.runs.folder import FORMAT_VERSION, RunFolder
from lit_alt.runs.stored import add_values
from lit_alt.theory.concentration import surrogate_certificate
from lit_alt.utils.files import check_is_ours, write_error, write_text

# Certificates that agree in these are one, at perhaps another δ.
EVIDENCE = ("surrogate", "images", "errors", "n", "disagreements", "u")


def check_can_keep(folder: RunFolder) -> None:
    """Refuse, before any work is done, to replace a file of the user's or a damaged record."""
    for path in folder.certificate, folder.certificates:
        check_is_ours(path, b'"format_version"')
    read_certificates(folder, folder.read_result())


def keep_certificate(folder: RunFolder, latest: Certificate) -> None:
    """Add a certificate to those of the run's weights."""
    try:
        with FileLock(folder.path / ".certificates.lock"):
            earlier = read_certificates(folder, folder.read_result())
            kept = [one for one in earlier if _key(one) != _key(latest)] + [latest]
            record = {"format_version": FORMAT_VERSION, "certificates": kept}
            write_text(folder.certificates, json.dumps(record, indent=2) + "\n")
            write_text(folder.certificate, json.dumps(latest, indent=2) + "\n")
            add_values(folder, _best_of(kept, latest["delta"]))
    except OSError as error:
        raise write_error(folder.certificates, error) from error


def _best_of(certificates: list[Certificate], delta: float) -> dict[str, object]:
    """Return the values for tables: the least bound that holds however the best was picked."""
    count = len({_evidence(one) for one in certificates})

    def bound(one: Certificate) -> float:
        counts = one["errors"], one["n"], one["disagreements"], one["u"]
        return surrogate_certificate(*counts, delta / (count * one["choices"]))

    best = min(certificates, key=bound)
    label = {"delta": delta, "surrogate": best["surrogate_label"], "of": count}
    return {CERTIFICATE: bound(best), "certificate": label}


def _evidence(certificate: Certificate) -> tuple[object, ...]:
    return tuple(certificate[name] for name in EVIDENCE)


def _key(certificate: Certificate) -> tuple[object, ...]:
    return *_evidence(certificate), certificate["delta"]
