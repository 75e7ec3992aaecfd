"""Importing this does the work that every `fit` would repeat, so that a worker's runs share it.

Nothing here may compute with tensors or touch a GPU: the threads of OpenMP, autograd and CUDA do
not survive a fork.
"""

import importlib
from contextlib import suppress

from lit_alt.config.loading import check_settings

# What a run imports only when it needs it.
LATE_IMPORTS = (
    "lit_alt.reporting.pages.run_page",
    "lit_alt.reporting.wandb_logger",
    "lit_alt.training.fit",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
)

for name in LATE_IMPORTS:
    importlib.import_module(name)
with suppress(ImportError):  # Where it is installed, W&B imports it to log a picture.
    importlib.import_module("pandas")

# Checking any settings builds the parser.
NETWORK = {"class_path": "WideResNet", "init_args": {"depth": 10, "width": 1}}
MODEL = {"backbone": NETWORK, "regularizer": {"class_path": "Standard"}}
check_settings({"data": {"class_path": "Digits"}, "model": MODEL})
