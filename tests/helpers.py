"""Small runs, and ways to read what they leave."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import torch

from lit_alt.cli import main
from lit_alt.cli.flags import parse_flags
from lit_alt.cli.process_setup import set_up_process
from lit_alt.config.loading import load_config
from lit_alt.training.build import build

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
EXPERIMENTS = ROOT / "experiments"
QUICKSTART = EXPERIMENTS / "quickstart.yaml"
TINY = [
    f"--config={QUICKSTART}",
    "--model.backbone.width=1",
    "--data.train_size=130",
    "--data.test_size=61",
    "--trainer.max_epochs=2",
    "--trainer.accelerator=cpu",
    "--trainer.logger=false",
]


TINY_OVERRIDES = dict(parse_flags(TINY).overrides)


def config_of(arguments):
    set_up_process()
    flags = parse_flags(list(map(str, arguments)))
    return load_config(flags.files, flags.overrides)


def parts_of(arguments):
    """What `fit` would build from these flags."""
    return build(config_of(arguments))


def fit_arguments(folder, *flags):
    return ["fit", *TINY, f"--run_dir={folder}", *map(str, flags)]


def fit(folder, *flags):
    assert main(fit_arguments(folder, *flags)) == 0
    return Path(folder)


def error_of(capsys, arguments, status=2):
    """The message of a command that must fail, and briefly."""
    capsys.readouterr()
    assert main(list(map(str, arguments))) == status
    message = capsys.readouterr().err.partition("error: ")[2]
    assert 0 < len(message.splitlines()) <= 12
    return message


def run_process(arguments, status=0, **environment):
    """Run the command in a new interpreter. Unless its imports matter, tests.forked is quicker."""
    done = subprocess.run(
        [sys.executable, "-m", "lit_alt", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def without_charts():
    """Leave the charts out of reports: drawing them takes longer than a tiny run's training."""
    return mock.patch("lit_alt.reporting.pages.run_page.chart_sections", return_value={})


def result_of(folder):
    return json.loads((Path(folder) / "result.json").read_text())


def rows_of(folder):
    return [json.loads(line) for line in (Path(folder) / "metrics.jsonl").read_text().splitlines()]


def untimed(rows):
    return [{key: row[key] for key in row if not key.startswith("time/")} for row in rows]


def weights_of(folder):
    return torch.load(Path(folder) / "checkpoints" / "last.ckpt", weights_only=True)["state_dict"]


def assert_same_run(first, second):
    torch.testing.assert_close(weights_of(first), weights_of(second), rtol=0, atol=0)
    assert untimed(rows_of(first)) == untimed(rows_of(second))


def printed_metrics(output):
    lines = (line.split() for line in output.replace("\r", "\n").splitlines())
    return {words[0]: float(words[1]) for words in lines if len(words) == 2 and "/" in words[0]}


@contextmanager
def serving(handler):
    """An HTTP server on a free loopback port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
