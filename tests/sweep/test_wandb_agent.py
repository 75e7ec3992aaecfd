"""The real `wandb sweep` and `wandb agent`, against a stand-in server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from lit_alt.cli import main
from tests.forked import PATIENCE_S
from tests.helpers import result_of, serving
from tests.reporting.wandb_stand_ins import WandbServer
from tests.sweep.harness import OUT, SWEEP, listed_runs, write_sweep


class SweepServer(WandbServer):
    """Keeps a sweep in `server.sweep`, and hands an agent the last point of its grid."""

    def graphql(self, query, variables):
        server = self.server
        if "upsertSweep" in query:
            server.sweep = variables["config"]
            project = {"id": "p", "name": "lit_alt", "entity": {"id": "e", "name": "team"}}
            sweep = {"name": "sweep7", "project": project}
            return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}
        if "SweepWithRuns" in query:
            return {"project": {"sweep": {"config": server.sweep, "runs": {"edges": []}}}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "agent"}}}
        if "agentHeartbeat" in query:
            sweep, is_busy = yaml.safe_load(server.sweep), json.loads(variables["runState"])
            point = {
                key: {"value": axis["values"][-1]} for key, axis in sweep["parameters"].items()
            }
            trial = {"type": "run", "run_id": "trial3", "program": sweep["program"], "args": point}
            return {"agentHeartbeat": {"commands": json.dumps([] if is_busy else [trial])}}
        return super().graphql(query, variables)


def wandb(server, *arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    account = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40, "PATH": path}
    done = subprocess.run(
        [sys.executable, "-m", "wandb", *arguments],
        env=os.environ | account,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_an_agent_trains_a_run_of_the_grid_as_its_trial():
    write_sweep(grid={"data.labelled_size": [100, None]})
    command = [*SWEEP, "--launcher=wandb", "--seeds=4", "--trainer.logger", "true"]
    assert main(command) == 0
    with serving(SweepServer) as server:
        server.rows, server.upserts = [], []
        assert "wandb agent team/lit_alt/sweep7" in wandb(server, "sweep", "out/wandb_sweep.yaml")
        output = wandb(server, "agent", "--count=1", "team/lit_alt/sweep7")

    left, trained = listed_runs()
    assert (OUT / trained["folder"] / "result.json").exists(), output
    assert result_of(OUT / trained["folder"])["config"] == trained["config"]
    assert (trained["experiment"], trained["seed"]) == ("quickstart,labelled_size=null", 4)
    assert (server.upserts[0]["name"], server.upserts[0]["sweep"]) == ("trial3", "sweep7")
    assert [row["epoch"] for row in server.rows if "train/loss" in row] == [0, 1]

    assert main(command) == 0
    remainder = yaml.safe_load((OUT / "wandb_sweep.yaml").read_text())
    assert remainder["parameters"] == {"run": {"values": [left["folder"]]}}
