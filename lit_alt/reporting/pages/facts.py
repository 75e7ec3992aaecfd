"""Says what was run: the method, the data, the network and the training."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from lit_alt.reporting.pages.words import counted, stated
from lit_alt.reporting.summary import VIEWS
from lit_alt.runs.identity import METHOD, OPTIMIZER, Settings, is_under
from lit_alt.runs.names import DATA_SETS, data_name, method_name, spelled
from lit_alt.runs.stored import StoredRun
from lit_alt.study.setting_lines import varied_settings
from lit_alt.utils.grouping import partition

# Phrases, by their subject.
Facts = dict[str, list[str]]

BACKBONE = "model.backbone"
MOST_VALUES, MOST_VARIED = 6, 8
# These are named if a run sets them.
RECIPE = (
    f"{OPTIMIZER}.lr",
    f"{OPTIMIZER}.weight_decay",
    "data.batch_size",
    "data.policy",
    "model.label_smoothing",
    "model.mixup",
    "model.cutmix",
)


def run_facts(run: StoredRun) -> Facts:
    """Describe a run. Until it has finished, only its settings are known."""
    if not run.config:
        return {}
    facts = {"Method": _method(run.settings)} | _shared_by_methods(run)
    if run.result.get("trained_elsewhere"):
        del facts["Method"]
    elif hardware := run.result.get("hardware"):
        devices = f"{hardware.get('world_size')} × {hardware.get('device')}"
        facts["Hardware"] = [devices, f"precision {hardware.get('precision')}"]
    return facts


def study_facts(runs: Sequence[StoredRun]) -> Facts:
    """Describe what the runs share, each method's own settings, and the settings that vary."""
    described = [run for run in runs if run.result] or runs
    facts = _common([_shared_by_methods(run) for run in described])
    varied = [
        _values(key, values)
        for key, values in varied_settings(runs).items()
        if not is_under(key, (METHOD,))
    ]
    if len(varied) > MOST_VARIED:
        varied[MOST_VARIED:] = [f"and {len(varied) - MOST_VARIED} more"]
    facts["Varied"] = varied
    trained = [run for run in runs if not run.result.get("trained_elsewhere")]
    for own in partition(trained, lambda run: method_name(run.settings)):
        values = {key: [value] for key, value in _arguments(own[0].settings, METHOD).items()}
        values |= {k: v for k, v in varied_settings(own).items() if is_under(k, (METHOD,))}
        facts[method_name(own[0].settings)] = [_values(key, v) for key, v in values.items()]
    return {subject: phrases for subject, phrases in facts.items() if phrases}


def data_title(run: StoredRun) -> str:
    """Name a run's data set. Your own images go by their folder too."""
    name = data_name(run.settings)
    if run.settings["data.class_path"] in DATA_SETS or not run.data_root:
        return name
    return f"{name} ({PurePath(run.data_root).name})"


def _shared_by_methods(run: StoredRun) -> Facts:
    facts = {"Data": _data(run), "Held-out": _heldout(run), "Network": _network(run.settings)}
    if not run.result.get("trained_elsewhere"):
        facts["Training"] = _training(run)
    return {subject: phrases for subject, phrases in facts.items() if phrases}


def _common(of_runs: Sequence[Facts]) -> Facts:
    """Keep the phrases that are true of every run."""
    return {
        subject: [p for p in phrases if all(p in own.get(subject, ()) for own in of_runs)]
        for first in of_runs[:1]
        for subject, phrases in first.items()
    }


def _method(settings: Settings) -> list[str]:
    arguments = _arguments(settings, METHOD).items()
    return [method_name(settings), *(_values(key, [value]) for key, value in arguments)]


def _data(run: StoredRun) -> list[str]:
    phrases = [data_title(run)]
    if classes := run.result.get("data", {}).get("num_classes"):
        phrases.append(f"{classes:,} classes")
    if sizes := run.result.get("sizes"):
        phrases.append(counted(sizes["train"], "training image"))
        if sizes["labelled"] < sizes["train"]:
            phrases.append(counted(sizes["labelled"], "label"))
        phrases.append(counted(sizes["test"], "test image"))
    return phrases


def _heldout(run: StoredRun) -> list[str]:
    if not (sizes := run.result.get("sizes")):
        return []
    if sizes["val"]:
        return ["means the validation split", counted(sizes["val"], "image")]
    return ["means the test split"]


def _network(settings: Settings) -> list[str]:
    name = str(settings.get(f"{BACKBONE}.class_path", "")).rpartition(".")[2]
    arguments = _arguments(settings, BACKBONE).items()
    phrases = [name, *(_values(key.removeprefix(f"{BACKBONE}."), [v]) for key, v in arguments)]
    if start := settings.get("model.init_from"):
        phrases.append(f"with the weights of {PurePath(str(start)).name}")
    if views := VIEWS.get(settings.get("model.test_views", "")):
        phrases.append(f"averaged over {views}")
    return [phrase for phrase in phrases if phrase]


def _training(run: StoredRun) -> list[str]:
    settings, result, phrases = run.settings, run.result, []
    if result:
        phrases += [counted(result["epoch"] + 1, "epoch"), counted(result["steps"], "step")]
    if optimizer := settings.get(f"{OPTIMIZER}.class_path"):
        phrases.append(optimizer.rpartition(".")[2])
    named = (key for key in RECIPE if settings.get(key))
    phrases += [f"{key.rpartition('.')[2]}={spelled(settings[key])}" for key in named]
    if groups := run.config["model"].get("param_groups"):
        phrases.append(f"other values for {' and '.join(groups)}")
    return phrases


def _arguments(settings: Settings, section: str) -> Settings:
    """Return the arguments of a section's class, without those that are off."""
    return {
        key: value
        for key, value in settings.items()
        if key.startswith(f"{section}.") and key != f"{section}.class_path"
        if value is not None and value is not False
    }


def _values(key: str, values: Sequence[Any]) -> str:
    """Write a setting with the values that it takes, as in "weight=0.1 / 0.3"."""
    parts = [stated(key, value).partition("=") for value in values]
    texts = [text for _, _, text in parts]
    if len(texts) > MOST_VALUES:
        texts[MOST_VALUES - 1 : -1] = ["…"]
    return f"{parts[0][0]}={' / '.join(texts)}"
