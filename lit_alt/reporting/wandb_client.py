"""What the logger and the dashboard share in their use of W&B's client."""

import os
from typing import Any

PROJECT = "lit_alt"
VIEWS = "views"  # The key under which a run logs its sample views.
CONNECT_TIMEOUT_S = 8.0
FINISH_TIMEOUT_S = 15.0
LONGEST_REASON = 150


def run_settings(connect_s: float, finish_s: float) -> dict[str, Any]:
    """Return a run's settings. A timeout is left out if the user's own variable sets it."""
    timeouts = {"init_timeout": connect_s, "finish_timeout": finish_s}
    kept = {name: s for name, s in timeouts.items() if f"WANDB_{name.upper()}" not in os.environ}
    return {"silent": True, "console": "off", "finish_timeout_raises": True, **kept}


def is_of_deleted_run(error: Exception) -> bool:
    """Whether the server refused an id, as it does for good once that id's run is deleted."""
    return "deleted" in str(error)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:LONGEST_REASON] or type(error).__name__
