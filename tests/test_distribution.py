"""The wheel, built as pip builds it but with no network, and the pinned versions."""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from contextlib import chdir
from itertools import chain
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from lit_alt import __version__
from tests.helpers import ROOT


def files_in(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {file.relative_to(folder) for file in files if "__pycache__" not in file.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel that was built from the sdist, unpacked."""
    folder = tmp_path_factory.mktemp("distribution")
    with chdir(ROOT):  # As pip does. The README is read from the working folder.
        (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(folder))
    with tarfile.open(sdist) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    source = sdist.removesuffix(".tar.gz")
    with chdir(source):
        (wheel,) = WheelBuilder(source).build(directory=str(folder), versions=["standard"])
    shutil.unpack_archive(wheel, folder / "site", "zip")
    return folder / "site"


def test_the_wheel_holds_the_package_and_its_yaml_files_only(installed):
    expected = files_in(ROOT / "lit_alt") | {Path("py.typed")}
    for folder in "experiments", "configs":
        expected |= {"packaged" / (folder / name) for name in files_in(ROOT / folder)}
    assert files_in(installed / "lit_alt") == expected
    metadata = f"lit_alt-{__version__}.dist-info"
    assert {path.name for path in installed.iterdir()} == {"lit_alt", metadata}


def test_the_wheel_finds_its_own_files(installed):
    def python(*arguments):
        # -S hides every installed package, this checkout among them.
        environment = {**os.environ, "PYTHONPATH": str(installed)}
        command = [sys.executable, "-S", *arguments]
        return subprocess.check_output(command, env=environment, text=True)

    assert python("-m", "lit_alt", "--version") == f"lit_alt {__version__}\n"
    python("-m", "lit_alt", "init", "project")
    assert files_in(Path("project")) == files_in(installed / "lit_alt" / "packaged")


def test_an_editable_install_keeps_no_copy_that_could_go_stale(tmp_path):
    with chdir(ROOT):
        (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["editable"])
    with zipfile.ZipFile(wheel) as archive:
        (link,) = (name for name in archive.namelist() if ".dist-info/" not in name)
        assert archive.read(link).decode().strip() == str(ROOT)


def test_every_requirement_has_a_pin_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if line and not line.startswith("#"))
    for text in chain(project["dependencies"], *project["optional-dependencies"].values()):
        requirement = Requirement(text)
        if requirement.name == project["name"]:  # One extra includes another.
            continue
        assert requirement.name in pins, f"Add {requirement.name} to constraints.txt."
        assert pins[requirement.name] in requirement.specifier
