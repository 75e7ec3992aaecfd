"""The slow imports, which the fork server of tests/forked.py does once for all its processes."""

import gc
import importlib

MODULES = [
    "lit_alt.cli.run_commands",
    "lit_alt.cli.sweep_command",
    "lit_alt.evaluation.predict",
    "lit_alt.sweep.warm_up",
    "torch._dynamo",
    "tests.forked",
]

gc.disable()
for name in MODULES:
    importlib.import_module(name)
gc.freeze()
gc.enable()
