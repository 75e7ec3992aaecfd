"""The bar of a sweep."""

from lit_alt.sweep import progress
from lit_alt.sweep.planning import plan_sweep
from tests.sweep.harness import write_sweep


def test_the_bar_has_a_total_whether_epochs_or_steps_limit_a_run(monkeypatch, capsys):
    monkeypatch.setitem(progress.REDRAW_INTERVAL_S, "file", 0)
    write_sweep(
        seeds=[0], grid={"trainer.max_epochs": [4, -1]}, overrides={"trainer.max_steps": 99}
    )
    by_epochs, by_steps = runs = plan_sweep("small.yaml").runs
    by_epochs.folder.path.mkdir(parents=True)
    with progress.Progress(runs) as bar:
        by_epochs.folder.metrics.write_text("{}\n{}\n")
        bar.update(runs)
        assert "0.5/2 runs" in capsys.readouterr().err
        bar.ended(by_steps)
        bar.update([by_epochs])
        assert "1.5/2 runs" in capsys.readouterr().err
