"""A view of the run in Weights & Biases, which never prompts and never stops training."""

import logging
import os
import secrets
import shlex
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import wandb
from lightning.pytorch.loggers import Logger
from lightning.pytorch.loggers.logger import rank_zero_experiment
from lightning.pytorch.utilities import rank_zero_only

from lit_alt.keys import describe
from lit_alt.reporting.wandb_client import (
    CONNECT_TIMEOUT_S,
    FINISH_TIMEOUT_S,
    PROJECT,
    VIEWS,
    first_line,
    is_of_deleted_run,
    run_settings,
)
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.validity import CERTIFIED, status_of
from lit_alt.utils.files import write_text

log = logging.getLogger(__name__)


class WandbRunLogger(Logger):
    """Online where there are credentials and a server; otherwise offline, in the run's folder.

    Lightning's WandbLogger prompts for a key, and fails the run if the server is down.
    """

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        super().__init__()
        self._folder = folder.resolve()
        self._config = config
        self._last_epoch = -1
        # With no checkpoint, training starts afresh, and its rows must not join an earlier try's.
        self._needs_new_id = not RunFolder(folder).checkpoint.exists()

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def version(self) -> None:
        return None

    @property
    def save_dir(self) -> str:
        return str(self._folder)

    @property
    @rank_zero_experiment
    def experiment(self) -> Any:
        with self._off_on_failure():
            if run := self._run:
                return run
        return self._start("disabled")

    @rank_zero_only
    def log_hyperparams(
        self, params: dict[str, Any] | Namespace, *args: Any, **kwargs: Any
    ) -> None:
        with self._off_on_failure():
            if run := self._run:
                run.config.update(params, allow_val_change=True)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with self._off_on_failure():
            run = self._run
            # A resume sends every row again. Skip those that the server already has.
            if run and metrics.get("epoch", self._last_epoch + 1) > self._last_epoch:
                run.log(with_gaps(metrics))

    @rank_zero_only
    def log_views(self, picture: Path) -> None:
        with self._off_on_failure():
            if run := self._run:
                run.log({VIEWS: wandb.Image(str(picture))})

    @rank_zero_only
    def close(self, result: Mapping[str, Any] | None) -> str | None:
        """End the run, as failed if there is no result. Returns a line on where to see it."""
        run = vars(self).get("_run")
        if run is None or run.disabled:
            return None
        with self._off_on_failure():
            sync = "wandb sync" if run.offline else "wandb sync --include-online"
            upload = f"To upload: {sync} {shlex.quote(run.settings.sync_dir)}"
            where = f"W&B ran offline. {upload}" if run.offline else f"W&B: {run.url}"
            values = with_gaps(result or {})
            bounds = (key for key in values if describe(key).kind == CERTIFIED)
            run.summary.update(values | {f"status/{k}": status_of(k, values) for k in bounds})
            try:
                run.finish(exit_code=0 if result else 1)
            except TimeoutError:
                return f"W&B stopped answering, and may lack some rows. {upload}"
            return where
        return None

    @contextmanager
    def _off_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The client has a process of its own, and fails in many ways.
            log.warning(f"W&B is off for this run: {first_line(error)}")
            self._run = None
            with suppress(Exception):  # Or else it fails again at exit, with a traceback.
                wandb.teardown(exit_code=1)

    @cached_property
    def _run(self) -> wandb.Run | None:
        run = self._start_online() or self._start("offline")
        run.define_metric("*", step_metric="epoch")
        if run.resumed:
            self._last_epoch = run.summary.get("epoch", -1)
        return run

    def _start_online(self) -> wandb.Run | None:
        try:
            mode = wandb.setup(wandb.Settings(silent=True)).settings.mode
            if mode == "disabled":
                return self._start("disabled")
            if mode == "online" and wandb.login(prompt=False, verify=False):
                try:
                    return self._start("online")
                except wandb.Error as error:
                    if not is_of_deleted_run(error):
                        raise
                    self._needs_new_id = True
                    return self._start("online")
        except wandb.Error as error:
            log.warning(f"W&B is not available, so the run is logged offline: {first_line(error)}")
            wandb.teardown()
        return None

    def _start(self, mode: Literal["online", "offline", "disabled"]) -> wandb.Run:
        if mode == "disabled":
            return wandb.init(mode="disabled")
        return wandb.init(
            mode=mode,
            dir=self._folder,
            id=self._run_id(),
            resume="allow" if mode == "online" else None,
            name=os.environ.get("WANDB_NAME", self.name),
            project=wandb.setup().settings.project or PROJECT,
            config=self._config,
            settings=wandb.Settings(**run_settings(CONNECT_TIMEOUT_S, FINISH_TIMEOUT_S)),
        )

    def _run_id(self) -> str:
        """Return the W&B run's id. The folder lists those used, and a resume continues the last."""
        path = self._folder / "wandb" / "run_id"
        used = path.read_text().split() if path.exists() else []
        if self._needs_new_id or not used:
            given = os.environ.get("WANDB_RUN_ID")
            used.append(given if given and given not in used else secrets.token_hex(6))
            write_text(path, "\n".join(used))
            self._needs_new_id = False
        return used[-1]
