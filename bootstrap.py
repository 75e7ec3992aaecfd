"""Set up a fresh clone, with nothing but Python, and run one job in it.

python bootstrap.py quickstart [--key value ...]
python bootstrap.py test [pytest arguments ...]
python bootstrap.py lint
python bootstrap.py install
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PINS = ROOT / "constraints.txt"
JOBS: dict[str, list[list[str]]] = {
    "quickstart": [["python", "-m", "lit_alt", "fit", "--config", "experiments/quickstart.yaml"]],
    "test": [["python", "-m", "pytest"]],
    "lint": [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports"],
        ["mkdocs", "build"],
    ],
    "install": [],
}


def run(program: str, *arguments: str) -> None:
    status = subprocess.call([str(PROGRAMS / program), *arguments], cwd=ROOT)
    if status:
        sys.exit(status)


def install(target: str) -> None:
    """Install the tested versions into .venv, unless that was done here for the same ones."""
    inputs = (
        f"{ROOT} {target}".encode() + (ROOT / "pyproject.toml").read_bytes() + PINS.read_bytes()
    )
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(inputs).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT}. PyTorch is large: the first time takes a few minutes.")
    sys.stdout.flush()
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    options = ["--quiet", "--no-compile", "--constraint", str(PINS)]
    if sys.version_info >= (3, 15):
        print("The tested versions have no wheels for this Python, so it gets the newest ones.")
        options = ["--no-compile", "--only-binary", "numpy,scipy,pyarrow,scikit-learn"]
    run("python", "-m", "pip", "install", *options, "--editable", target)
    stamp.touch()


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file runs before pip can check)
        sys.exit(f"lit_alt needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        sys.exit(
            "PyTorch has no build for Intel Macs since 2.2, and lit_alt needs 2.6. On Apple "
            "silicon, use an arm64 Python. Otherwise use the image in docker/."
        )
    job, *arguments = sys.argv[1:] or [""]
    if job not in JOBS:
        sys.exit(__doc__)
    # Most installed modules are never imported. The rest are compiled on first use, and must be
    # kept, or every process would compile PyTorch again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install("." if job == "quickstart" else ".[dev]")
    for command in JOBS[job]:
        run(*command, *arguments)


if __name__ == "__main__":
    main()
