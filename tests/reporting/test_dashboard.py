"""The real W&B clients, against a server on this machine."""

import json

import pytest
import wandb

from lit_alt.cli import main
from lit_alt.reporting import wandb_dashboard
from lit_alt.runs.names import wandb_groups
from tests.helpers import error_of, fit, serving
from tests.reporting.edited_runs import CHARTS
from tests.reporting.wandb_stand_ins import MADE_UP_KEY, DashboardServer

pytestmark = pytest.mark.usefixtures("fresh_client")


@pytest.fixture
def server(monkeypatch):
    with serving(DashboardServer) as server:
        server.rows, server.upserts, server.views, server.files = [], [], [], {}
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
        yield server
        wandb.teardown()


def uploaded(server, ending):
    (content,) = (content for path, content in server.files.items() if path.endswith(ending))
    return content


def test_every_key_of_the_saved_workspace_is_one_that_a_run_logs(server, capsys):
    folder = fit(
        "run", "--trainer.logger=true", "--trainer.max_epochs=1", "--bounds.variation_images=30"
    )
    history = {key for row in server.rows for key in row}
    summary = json.loads(uploaded(server, "wandb-summary.json"))
    config = json.loads(server.upserts[0]["config"])
    assert uploaded(server, ".png") == (folder / "views.png").read_bytes()

    assert main(["dashboard"]) == 0
    assert "/team/lit_alt?nw=" in capsys.readouterr().out
    (view,) = server.views
    spec = json.loads(view["spec"])["section"]
    groups = [key["name"].removesuffix(".value") for key in spec["runSets"][0]["grouping"]]
    assert [config[key]["value"] for key in groups[:2]] == ["Digits", "Dual-cutout (code)"]
    assert groups[2] in config

    panels = {}
    for section in spec["panelBankConfig"]["sections"]:
        for panel in section["panels"]:
            panels.setdefault(panel["viewType"], []).append(panel["config"])
    lines, (bars,) = panels.pop("Run History Line Plot"), panels.pop("Bar Chart")
    assert [line["chartTitle"] for line in lines] == [chart.title for chart in CHARTS]
    for line in lines:
        assert line["metrics"]
        assert {line["xAxis"], *line["metrics"]} <= history
        assert not any(map(line.get, ("expressions", "metricRegex")))
        assert line["groupBy"].removesuffix(".value") == groups[2]
    assert summary["status/bound/ramp/certified"] == "vacuous"
    assert set(bars["metrics"]) <= set(summary)
    for scatter in panels.pop("Scatter Plot"):
        assert {scatter[axis].removeprefix("summary:") for axis in ("xAxis", "yAxis")} <= set(
            summary
        )
    assert set(panels.pop("Media Browser")[0]["mediaKeys"]) <= history
    assert list(panels) == ["Weave"]


def test_a_folders_table_is_logged_under_the_panels_key(server, runs):
    for seed, error in enumerate([0.1, 0.2, 0.3]):
        runs.add("code", seed, error)
    runs.plan_run("standard", 0, "absent")
    assert main(["dashboard", str(runs.root), "--project=mine", "--entity=us"]) == 0
    table = json.loads(uploaded(server, ".table.json"))
    assert [row[1:6] for row in table["data"]] == [
        ["Standard", None, None, 0, 1],
        ["Dual-cutout (code)", 20, 10, 3, 0],
    ]
    (view,), (row,) = server.views, server.rows
    assert (view["entityName"], view["projectName"]) == ("us", "mine")
    (key,) = (key for key in row if not key.startswith("_"))
    assert f'"val":"{key}"' in view["spec"]

    def ids():
        return {upsert["name"] for upsert in server.upserts if upsert.get("name")}

    assert main(["dashboard", str(runs.root)]) == 0
    assert len(ids()) == 1
    server.deleted, server.refusal = ids(), 410
    assert main(["dashboard", str(runs.root)]) == 0
    assert len(ids()) == 2


def test_only_seeds_of_one_experiment_share_a_group(runs):
    first, second, other = (
        wandb_groups(runs.config("code", seed, {"model.optimizer.lr": lr}))
        for seed, lr in [(0, 0.1), (1, 0.1), (0, 0.2)]
    )
    assert first == second != other


def test_no_key_is_a_short_error(capsys):
    assert "wandb login" in error_of(capsys, ["dashboard"])


def test_so_is_no_server(capsys, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    monkeypatch.setattr(wandb_dashboard, "CONNECT_TIMEOUT_S", 1)
    assert "WANDB_BASE_URL" in error_of(capsys, ["dashboard"], status=1)
