"""What a run's report shows of its errors on the test images: classes, pairs and pictures."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from lit_alt.reporting.pages.words import counted
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.stored import is_current

MOST_BARS = 10


class Bar(NamedTuple):
    """A row with a bar. `share` is of the longest bar."""

    name: str
    text: str
    share: float


class Mistake(NamedTuple):
    picture: str
    image: str
    label: str
    predicted: str
    confidence: str


class Mistakes(NamedTuple):
    """The contents of mistakes.json in words. `wrong` says how many images were wrong."""

    wrong: str
    confusions: list[Bar]
    worst: list[Mistake]


def class_errors(result: Mapping[str, Any]) -> list[Bar]:
    """List the classes with the highest test error."""
    prefix = "test/class_error/"
    errors = {key: error for key, error in result.items() if key.startswith(prefix) and error}
    worst = sorted(errors, key=errors.__getitem__, reverse=True)[:MOST_BARS]
    return [
        Bar(
            class_name(result, int(key.removeprefix(prefix))),
            f"{errors[key]:.1%}",
            errors[key] / errors[worst[0]],
        )
        for key in worst
    ]


def read_mistakes(folder: RunFolder, result: Mapping[str, Any]) -> Mistakes | None:
    """Read mistakes.json. None if it is absent, damaged, or of other weights than the result."""
    try:
        stored = json.loads(folder.mistakes.read_bytes())
        return _in_words(stored, result) if is_current(stored, result) else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def class_name(result: Mapping[str, Any], label: int) -> str:
    names = result.get("data", {}).get("class_names") or []
    return names[label] if label < len(names) else f"class {label}"


def _in_words(stored: Mapping[str, Any], result: Mapping[str, Any]) -> Mistakes:
    pairs = stored["confusions"][:MOST_BARS]
    confusions = [
        Bar(
            f"{class_name(result, pair['label'])} → {class_name(result, pair['predicted'])}",
            f"{pair['count']:,} of {pair['of']:,}",
            pair["count"] / pairs[0]["count"],
        )
        for pair in pairs
    ]
    worst = [
        Mistake(
            picture=f"data:image/png;base64,{mistake['png']}",
            image=mistake["file"] or f"image {mistake['id']}",
            label=class_name(result, mistake["label"]),
            predicted=class_name(result, mistake["predicted"]),
            confidence="" if mistake["confidence"] is None else f"{mistake['confidence']:.1%}",
        )
        for mistake in stored["mistakes"]
    ]
    wrong = f"{stored['wrong']:,} of {counted(stored['images'], 'test image')}"
    return Mistakes(wrong, confusions, worst)
