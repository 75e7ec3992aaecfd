"""Spares jsonargparse the settings that it has parsed before, which took a quarter of the suite.

Only its answers for installed classes are kept. Errors, and classes that a test makes, reach it
every time.
"""

import copy
import json
import re
from unittest import mock

from lightning.pytorch.cli import LightningArgumentParser

CLASS_PATH = re.compile(r"(\w+)(?:\.\w+)*\.[A-Z]")
INSTALLED = {"lightning", "lit_alt", "tests", "torch"}


def remembering_parses():
    parse, answers = LightningArgumentParser.parse_object, {}

    def parse_once(parser, settings, *others, **options):
        if others or options or not _can_be_kept(settings):
            return parse(parser, settings, *others, **options)
        key = parser, json.dumps(settings | {"run_dir": None})
        if key not in answers:
            answers[key] = parse(parser, settings)
        answer = copy.deepcopy(answers[key])
        answer.run_dir = settings.get("run_dir")
        return answer

    return mock.patch.object(LightningArgumentParser, "parse_object", parse_once)


def _can_be_kept(settings):
    """Whether these are a whole run's settings, as plain data, with only installed classes."""
    if not isinstance(settings, dict) or not {"data", "model"} <= settings.keys():
        return False
    try:
        packages = set(CLASS_PATH.findall(json.dumps(settings)))
    except TypeError:
        return False
    return packages <= INSTALLED and isinstance(settings.get("run_dir"), str | None)
