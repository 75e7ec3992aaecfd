"""A dict in place of a sweep file."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import lit_alt
from lit_alt.errors import InputError
from lit_alt.regularizers import VAT
from lit_alt.sweep.planning import plan_sweep
from tests.sweep.harness import OUT, OVERRIDES, QUICKSTART, listed_runs, write_sweep

SMALL = {"experiments": [QUICKSTART], "seeds": [0], "overrides": OVERRIDES}


def test_a_dict_of_python_values_gives_the_runs_of_its_file():
    rates, methods = [1e-5, 0.1], ["lit_alt.regularizers.vat.VAT"]
    write_sweep(seeds=[0, 1], grid={"model.optimizer.lr": rates, "model.regularizer": methods})
    grid = {"model.optimizer.lr": np.array(rates), "model.regularizer": (VAT,)}
    sweep = SMALL | {"experiments": [Path(QUICKSTART)], "seeds": range(2), "grid": grid}
    expected = plan_sweep("small.yaml", out=OUT).runs
    assert len(expected) == 4
    assert plan_sweep(sweep, out=OUT).runs == expected
    assert plan_sweep({"extends": "small.yaml", "seeds": [1]}, out=OUT).runs == expected[2:]


def test_agents_get_a_dict_as_a_file():
    sweep = SMALL | {"grid": {"model.optimizer.lr": ["5e-4", 1e-5]}}
    assert lit_alt.run_sweep(sweep, out=OUT, launcher="wandb") == []
    command = yaml.safe_load((OUT / "wandb_sweep.yaml").read_text())["command"]
    (file,) = (word.removeprefix("--config=") for word in command if word.startswith("--config="))
    planned = [(run.folder.path.name, run.settings) for run in plan_sweep(file, out=OUT).runs]
    assert planned == [(run["folder"], run["config"]) for run in listed_runs()]


@pytest.mark.parametrize(
    ("sweep", "out", "expected"),
    [
        (SMALL, None, 'Give one, as in out="runs/my_sweep"'),
        ({}, OUT, "experiments must hold|seeds must hold"),
        (SMALL | {"seed": 1}, OUT, "Did you mean seeds"),
        (SMALL | {"experiments": ["absent.yaml"]}, OUT, "absent.yaml, which is not in the working"),
        (SMALL | {"grid": {"model.regularizer": [VAT()]}}, OUT, "cannot be a VAT object"),
        ([SMALL], OUT, "a sweep file's path, or a dict"),
    ],
)
def test_bad_input(sweep, out, expected):
    with pytest.raises(InputError, match=expected):
        lit_alt.run_sweep(sweep, out=out)
    assert not list(Path().iterdir())
