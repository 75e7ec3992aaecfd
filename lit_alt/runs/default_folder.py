"""The run folder of a command that names none."""

import glob
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from lit_alt.errors import InputError
from lit_alt.runs.escaping import escaped
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import differences, without_added_defaults
from lit_alt.runs.stored import stored_config

log = logging.getLogger(__name__)

RUNS = Path("runs")
HASH_LENGTH = 8

Config = dict[str, Any]


def default_folder(
    name: str,
    config: Config,
    add_defaults: Callable[[Config], Config],
    what_was_corrected: Callable[[Config, Config], str] = lambda stored, given: "",
) -> Path:
    """A folder that is the same for the same settings, so that a repeated command resumes.

    The hash changes when Lightning or a user's class gains an argument. An earlier folder is
    then recognised by its settings, after `add_defaults` has filled in the new argument. If a
    correction has changed the command's settings, its earlier folder is named in a warning.
    """
    text = OmegaConf.to_yaml(escaped(without_added_defaults(config)))
    own = RUNS / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:HASH_LENGTH]}"
    siblings = sorted(RUNS.glob(f"{glob.escape(name)}-{'[0-9a-f]' * HASH_LENGTH}"))
    if own in siblings:
        return own
    earlier = {sibling: stored_config(RunFolder(sibling)) for sibling in siblings}
    for sibling, stored in earlier.items():
        # Adding defaults is slow and imports the run's classes, so most siblings are spared it.
        changed = differences(stored, config, "exact").values()
        if stored and all(then is None or isinstance(then, list) for then, _ in changed):
            with suppress(InputError):  # Another run's faults are not this command's.
                if not differences(add_defaults(stored), config, "exact"):
                    return sibling
    for sibling, stored in earlier.items():
        if stored and (corrected := what_was_corrected(stored, config)):
            log.warning(f"This starts a new run, and leaves {sibling} as it is.\n{corrected}")
    return own
