"""The commands that train or evaluate one run."""

from collections.abc import Mapping
from typing import Any

from lit_alt import api
from lit_alt.cli.flags import Flags, parse_flags
from lit_alt.cli.process_setup import is_first_rank
from lit_alt.config.loading import given_values, load_config
from lit_alt.config.parser import show_and_exit
from lit_alt.errors import InputError
from lit_alt.evaluation import evaluate
from lit_alt.evaluation.adopt import adopt
from lit_alt.evaluation.export import export as export_network
from lit_alt.evaluation.predict import predict as predict_images
from lit_alt.evaluation.trained import (
    WITHOUT_TRAINING,
    WITHOUT_TRAINING_OR_MEASURES,
    Trained,
    open_trained,
)
from lit_alt.runs.folder import RunFolder
from lit_alt.utils.text_table import aligned


def fit(arguments: list[str]) -> None:
    flags = _flags(arguments)
    if flags.print_config:
        show_and_exit([flags.print_config], load_config(flags.files, flags.overrides).settings)
    api.fit(flags.files, flags.overrides)


def validate(arguments: list[str]) -> None:
    _print_metrics(evaluate.validate(_open(_flags(arguments), stand_ins=WITHOUT_TRAINING)[0]))


def test(arguments: list[str]) -> None:
    trained, own = _open(_flags(arguments), "images", "name")
    _print_metrics(evaluate.test(trained, own.get("images"), own.get("name")))


def predict(arguments: list[str]) -> None:
    trained, own = _open(_flags(arguments), "images", "out")
    predict_images(trained, own.get("images"), own.get("out"))


def analyze(arguments: list[str]) -> None:
    flags = _flags(with_run_dir(arguments))
    places = given_values(flags.files, flags.overrides, ("run_dir", "ckpt_path"))
    if places.keys() != {"run_dir"}:
        raise InputError("analyze takes a run's folder, and its last checkpoint: analyze RUN_DIR.")
    folder = RunFolder(places["run_dir"])
    may_be_new = bool(flags.files) or "model.init_from" in dict(flags.overrides)
    if not (may_be_new or folder.config.is_file() or folder.checkpoint.is_file()):
        raise InputError(f"There is no run in {folder.path}. Give a folder that fit wrote.")
    print(evaluate.analyze(_open(flags)[0]))
    print(f"\nResults are in {folder.path}\n  analysis.json, analysis/*.png and *.pdf, report.html")


def export(arguments: list[str]) -> None:
    trained, own = _open(_flags(with_run_dir(arguments)), "out")
    print(f"model.pt2 and model.json are in {export_network(trained, own.get('out'))}")


def with_run_dir(arguments: list[str]) -> list[str]:
    """Turn a folder that comes before the flags into the value of --run_dir."""
    if arguments and not arguments[0].startswith("-"):
        return ["--run_dir", *arguments]
    return arguments


def _flags(arguments: list[str]) -> Flags:
    """Parse the flags, unless one such as `--data.help` asks about a class."""
    for index, argument in enumerate(arguments):
        if argument.startswith("--") and argument.partition("=")[0].endswith(".help"):
            show_and_exit(arguments[index:])
    return parse_flags(arguments)


def _open(
    flags: Flags, *own_keys: str, stand_ins: Mapping[str, Any] = WITHOUT_TRAINING_OR_MEASURES
) -> tuple[Trained, dict[str, str]]:
    """Open the run that the flags name. Also returns the values of the command's own keys."""
    keys = "run_dir", "ckpt_path", *own_keys
    own = given_values(flags.files, flags.overrides, keys)
    run_dir, ckpt_path = own.get("run_dir"), own.get("ckpt_path")
    if run_dir and not (ckpt_path or flags.print_config):
        adopt(flags.files, flags.overrides, run_dir, keys)
    if flags.print_config:
        stand_ins = {}
    trained = open_trained(run_dir, ckpt_path, flags.files, flags.overrides, keys, stand_ins)
    if flags.print_config:
        show_and_exit([flags.print_config], trained.config.settings)
    return trained, own


def _print_metrics(metrics: Mapping[str, float]) -> None:
    if is_first_rank():
        print(*aligned([(key, f"{value:.6g}") for key, value in sorted(metrics.items())]), sep="\n")
