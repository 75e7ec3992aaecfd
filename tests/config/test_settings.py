"""The table of settings agrees with the parser, and decides what counts as the same run."""

import pytest

from lit_alt.config.settings import NO_DEFAULT, SETTINGS, Setting
from lit_alt.runs.identity import differences, flatten, without_added_defaults
from tests.helpers import QUICKSTART, config_of


def test_each_default_is_the_parsers():
    parsed = dict(flatten(config_of([f"--config={QUICKSTART}"]).settings))
    stated = {key: row.default for key, row in SETTINGS.items() if row.default is not NO_DEFAULT}
    assert len(both := stated.keys() & parsed.keys()) > 15
    assert {key: parsed[key] for key in both} == {key: stated[key] for key in both}


@pytest.mark.parametrize(
    ("key", "counts_for"),
    [
        ("trainer.logger.name", ["exact"]),
        ("bounds.every_n_epochs", ["exact", "resume"]),
        ("seed_everything", ["exact", "resume", "evaluate"]),
        ("model.optimizer.lr", ["exact", "resume", "pool"]),
        ("model.backbone.depth", ["exact", "resume", "pool", "evaluate"]),
    ],
)
def test_a_difference_counts_by_what_it_affects(key, counts_for):
    purposes = "exact", "resume", "pool", "evaluate"
    assert [p for p in purposes if differences({key: 1}, {key: 2}, p)] == counts_for


def test_a_key_that_one_class_always_had_stays_in_its_folder_names(monkeypatch):
    monkeypatch.setitem(SETTINGS, "data.border", Setting(default=None, named_beside="image_size"))
    own = {"data": {"init_args": {"image_size": 8, "border": None}}}
    assert without_added_defaults(own) == own
    assert without_added_defaults({"data": {"init_args": {"border": None}}}) == {}
