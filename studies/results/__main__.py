"""The command line: `keep` writes a study's CSV file, and `publish` updates the manual."""

import argparse
from pathlib import Path

from lit_alt.errors import InputError

from .kept_runs import keep_runs
from .manual import publish


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m studies.results", description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(), help="holds results/ and docs/")
    commands = parser.add_subparsers(dest="command", required=True)
    keep = commands.add_parser("keep", help="replace results/NAME.csv with these folders' runs")
    keep.add_argument("name")
    keep.add_argument("folders", nargs="+", type=Path)
    keep.add_argument("--commit", help="the commit of any runs that recorded none")
    keep.add_argument("--add", action="store_true", help="also keep the file's other runs")
    commands.add_parser("publish", help="rewrite the tables of docs/results.md, and their figures")
    options = parser.parse_args(arguments)
    try:
        if options.command == "keep":
            path = options.root / "results" / f"{options.name}.csv"
            count = keep_runs(options.folders, path, options.commit, options.add)
            print(f"Wrote {count} runs to {path}")
        else:
            publish(options.root)
    except InputError as error:
        raise SystemExit(f"error: {error}") from error


if __name__ == "__main__":
    main()
