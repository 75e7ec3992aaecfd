"""A user's script, which Lightning runs again for the second rank."""

import json
from pathlib import Path

import pytest

from tests.forked import run_python
from tests.helpers import QUICKSTART, TINY_OVERRIDES, result_of

SCRIPT = f"""
import json, os, pathlib, torch.distributed as dist, lit_alt
from lit_alt.errors import InputError

destroy = dist.destroy_process_group
dist.destroy_process_group = lambda: (dist.barrier(), destroy())  # Collective, as under NCCL.

def fit(folder, devices, seed=0):
    own = {{"trainer.devices": devices, "trainer.max_epochs": 1, "bounds.every_n_epochs": 0}}
    own |= {{"seed_everything": seed, "model.backbone": "tests.plugins.NoBatchNorm"}}
    return lit_alt.fit({str(QUICKSTART)!r}, {TINY_OVERRIDES!r} | own, run_dir=folder)

first = fit("first", 2)
seen = {{"stored": lit_alt.load_run("first").result["steps"], "test": first.test()}}
rank = os.environ["LOCAL_RANK"]
if rank == "0":
    first.validate()
seen["errors"] = [fit(*run).result["test/error"] for run in [("one", 1), ("second", 2, 1)]]
seen["again"] = fit("first", 2).result["test/loss"] == first.result["test/loss"]
try:
    fit("three", 3)
except InputError as error:
    seen["refusal"] = str(error)
pathlib.Path(rank).write_text(json.dumps(seen))
"""


def test_a_script_fits_several_times_and_uses_its_runs():
    Path("script.py").write_text(SCRIPT)
    run_python(["script.py"], ranks=2)
    seen, by_second_rank = (json.loads(Path(rank).read_text()) for rank in "01")
    assert seen == by_second_rank
    assert seen["stored"] == 3
    assert seen["again"]
    assert seen["test"]["test/count"] == 61
    assert seen["test"]["test/error"] == pytest.approx(result_of("first")["test/error"])
    assert seen["errors"] == [result_of(name)["test/error"] for name in ("one", "second")]
    ranks = [result_of(name)["hardware"]["world_size"] for name in ("first", "one", "second")]
    assert ranks == [2, 1, 2]
    assert "already runs as 2 ranks" in seen["refusal"]
