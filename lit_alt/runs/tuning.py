"""Tells from a sweep's manifest whether validation images may have chosen one of its runs."""

from pathlib import Path
from typing import Any

from lit_alt.config.settings import setting
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import differences, digest, experiment_settings
from lit_alt.runs.manifest import SweepFolder


def tuning_choices(folder: RunFolder) -> int:
    """Count the experiments of a run's sweep among which its validation error could choose."""
    path = folder.path.resolve()
    entries = SweepFolder(path.parent).read_manifest()[1]
    if not (folder.is_finished() and any(Path(e.folder).name == path.name for e in entries)):
        return 1
    result = folder.read_result()
    if not result["sizes"]["val"]:
        return 1
    config = result["config"]
    rivals = [config, *(entry.config for entry in entries if _is_rival(config, entry.config))]
    return len({digest(experiment_settings(rival)) for rival in rivals})


def _is_rival(config: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether another experiment is the same method on the same images, with other settings."""
    return not any(
        key == "model.regularizer.class_path"
        or (key.startswith("data.") and not setting(key).recipe)
        for key in differences(config, other, "pool")
    )
