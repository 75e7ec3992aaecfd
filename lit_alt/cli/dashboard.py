"""`dashboard [DIR]`: the W&B workspace, and the table of a folder's runs."""

from collections.abc import Sequence

from lit_alt.cli.folder_arguments import FolderParser
from lit_alt.reporting.groups import read_study

KEYS = """\
  DIR                         Also log the test errors of these runs, as a W&B table
  --project NAME              By default WANDB_PROJECT, or lit_alt
  --entity NAME               By default WANDB_ENTITY, or your account's"""


class Dashboard:
    def __init__(self, arguments: Sequence[str]) -> None:
        parser = FolderParser("dashboard", "runs/table1", KEYS, needs_folder=False)
        parser.add_argument("--project")
        parser.add_argument("--entity")
        self.options = parser.parse_args(arguments)

    def run(self) -> None:
        options = self.options
        study = read_study(options.folder) if options.folder else None

        from lit_alt.reporting.dashboard import create_dashboard  # wandb is slow to import.

        print(f"W&B workspace: {create_dashboard(study, options.entity, options.project)}")
