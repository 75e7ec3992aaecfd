"""Decides whether a command means the run that a folder holds: by its settings and its origins."""

from contextlib import suppress

from lit_alt.config.loading import changes_from
from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.module.starting_weights import sha256_of, weights_file
from lit_alt.module.starting_weights.files import HUB
from lit_alt.runs.checkpoint import read_checkpoint
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import differences, file_origin
from lit_alt.runs.origins import (
    Origins,
    code_origins,
    edits_since,
    keep_harmless_edits,
    read_harmless_edits,
    teachers_of,
)
from lit_alt.runs.validity import Record

LENGTHS = {"trainer.max_epochs", "trainer.max_steps"}


def stored_record(folder: RunFolder) -> Record | None:
    """Return the result or else the checkpoint of the run in a folder, if it has begun."""
    if folder.is_finished():
        return folder.read_result()
    if folder.checkpoint.exists():
        return read_checkpoint(folder.checkpoint, tensors=False)
    return None


def origins_of(config: Config) -> Origins:
    """Hash the user's own code, and the files of weights that the settings name."""
    files = teachers_of(config.settings)
    if (start := config["model.init_from"]) and not start.startswith(HUB):
        with suppress(InputError):  # A run that has begun does not need the file.
            files["model.init_from"] = weights_file(start)
    hashes = {f"{key}.sha256": file_origin(sha256_of(file)) for key, file in files.items()}
    return code_origins(config.settings) | hashes


def has_same_origins(folder: RunFolder, stored: Record, config: Config, origins: Origins) -> bool:
    return set(_edits(folder, stored, origins).values()) <= _declared_harmless(config)


def check_same_origins(
    folder: RunFolder, stored: Record, config: Config, origins: Origins, flag: str = "--run_dir"
) -> None:
    """Refuse a run whose code or starting weights have changed, or record that this is harmless."""
    edits = _edits(folder, stored, origins)
    if not has_same_origins(folder, stored, config, origins):
        changed = " and ".join(map(_in_words, edits))
        declared = ",".join(sorted({*edits.values(), *_declared_harmless(config)}))
        raise InputError(
            f"{folder.path} holds a different experiment: {changed} has changed since it began.\n"
            f"Give another {flag}. If the change alters no result, add --harmless_edits {declared}"
        )
    if edits:
        keep_harmless_edits(folder, stored["origins"], edits)


def check_same_settings(folder: RunFolder, stored: Record, config: Config) -> None:
    """Compare with the run's checkpoint or result. config.yaml won't do, since people edit it."""
    if not (changes := changes_from(stored["config"], config, "resume")):
        return
    remedy = "Undo these changes to resume it, or give another --run_dir."
    if (
        folder.is_finished()
        and LENGTHS & differences(stored["config"], config.settings, "resume").keys()
    ):
        remedy = (
            "That run has finished, and its schedule with it. To train its weights further, give "
            f"--model.init_from {folder.path} and another --run_dir."
        )
    raise InputError(f"{folder.path} holds a different experiment:\n{changes}\n{remedy}")


def _edits(folder: RunFolder, stored: Record, origins: Origins) -> Origins:
    return edits_since(stored.get("origins", {}), origins, read_harmless_edits(folder))


def _declared_harmless(config: Config) -> set[str]:
    return {name.strip() for name in (config["harmless_edits"] or "").split(",")} - {""}


def _in_words(key: str) -> str:
    part, _, kind = key.rpartition(".")
    return f"the code of {part}" if kind == "code" else f"the file that {part} names"
