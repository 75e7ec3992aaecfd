"""Reads a run's certificates: all from certificates.json, or one from certificate.json."""

import json
from collections.abc import Mapping
from typing import Any

from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.migrations import upgraded_certificate
from lit_alt.runs.stored import is_current

Certificate = dict[str, Any]

NUMBERS = ("bound", "delta", "errors", "n", "disagreements", "u")


def read_certificates(folder: RunFolder, result: Mapping[str, Any]) -> list[Certificate]:
    """Return the certificates of the result's weights, with the latest last."""
    path = folder.certificates if folder.certificates.exists() else folder.certificate
    try:
        stored = json.loads(path.read_bytes())
        found = [upgraded_certificate(one) for one in stored.get("certificates", [stored])]
        if not all(isinstance(one[key], int | float) for one in found for key in NUMBERS):
            raise ValueError("A value is not a number.")
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and certify again.") from error
    return [one for one in found if is_current(one, result)]
