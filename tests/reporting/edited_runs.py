"""Folders of runs, made by editing copies of one real run's record."""

import copy
import csv
import html
import io
import json
import re
import shutil
from contextlib import redirect_stdout

from lit_alt.cli import main
from lit_alt.reporting.chart_list import SECTIONS
from tests.helpers import result_of

CHARTS = [chart for charts in SECTIONS.values() for chart in charts]
METHODS = {
    "standard": ("Standard", {}),
    "single": ("SingleCutout", {"size": 3, "masks": "per_batch"}),
    "code": ("DualCutout", {"size": 3, "distance": "logit_mse", "masks": "per_batch"}),
    "text": ("DualCutout", {"size": 3, "distance": "softmax_l2", "masks": "per_image"}),
    "pi": ("PiModel", {}),
    "vat": ("VAT", {}),
}


def table_of(folder, form="terminal", *flags):
    with redirect_stdout(io.StringIO()) as output:
        assert main(["table", str(folder), f"--format={form}", *flags]) == 0
    return output.getvalue()


def records_of(folder, quantity="test/error", *flags):
    records = csv.DictReader(io.StringIO(table_of(folder, "csv", *flags).removeprefix("\ufeff")))
    return [record for record in records if record["quantity"] == quantity]


def change(config, key, value):
    """`key` as the command line spells it."""
    *sections, name = key.split(".")
    for section in sections:
        config = config[section]
    (config if name in config else config.get("init_args", config))[name] = value


class EditedRuns:
    def __init__(self, real, root):
        self.real, self.root, self.plan = real, root, []
        root.mkdir()

    def config(self, method, seed, settings=None):
        config = result_of(self.real)["config"] | {"seed_everything": seed}
        name, arguments = METHODS[method]
        regularizer = {"class_path": f"lit_alt.regularizers.{name}", "init_args": arguments}
        config["model"]["regularizer"] = copy.deepcopy(regularizer)
        for key, value in (settings or {}).items():
            change(config, key, value)
        return config

    def add(self, method, seed, error=0.1, settings=None, values=None, name=None):
        folder = self.root / (name or f"{method}/run{len(list(self.root.rglob('*.jsonl')))}")
        folder.mkdir(parents=True)
        for file in "metrics.jsonl", "views.png":
            shutil.copy(self.real / file, folder)
        own = {"test/error": error, "seed": seed, "config": self.config(method, seed, settings)}
        result = result_of(self.real) | own | (values or {})
        (folder / "result.json").write_text(json.dumps(result))
        return folder

    def plan_run(self, method, seed, name, settings=None):
        config = self.config(method, seed, settings)
        self.plan.append({"folder": name, "experiment": method, "seed": seed, "config": config})
        sweep = {"format_version": 1, "name": "sweep", "runs": self.plan}
        (self.root / "sweep.json").write_text(json.dumps(sweep))

    def column(self, name, quantity="test/error", *flags):
        return [record[name] for record in records_of(self.root, quantity, *flags)]


def page_of(folder, *flags):
    assert main(["report", str(folder), *flags]) == 0
    return (folder / "report.html").read_text(encoding="utf-8")


def text_of(page):
    """The words of a page, on one line."""
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page)).split())
