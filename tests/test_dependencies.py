"""pyproject.toml and constraints.txt, against what the code imports."""

import ast
import sys
import tomllib
from importlib import metadata
from itertools import product
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
SOURCE = ["graftlab", "engine", "annotation", "train", "webapp"]
# A Space installs `spaces` itself, and nothing else imports it.
NOT_DECLARED = {"graftlab", "spaces", *sys.stdlib_module_names}
SYSTEMS = [("linux", "Linux", "posix"), ("darwin", "Darwin", "posix"), ("win32", "Windows", "nt")]


def imported_by(folders):
    """Each top-level module, with a file that imports it."""
    found = {}
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0]: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found[node.module.partition(".")[0]] = path
    return found


def declared(*extras):
    lines = [*PROJECT["dependencies"], *(line for extra in extras for line in EXTRAS[extra])]
    return [r for r in map(Requirement, lines) if r.name != "graftlab"]


@pytest.fixture(scope="module")
def pins():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    return {canonicalize_name(name): version for name, version in pairs}


@pytest.mark.parametrize(
    ("folders", "extras"), [(SOURCE, ["harness", "postgres"]), (["scripts", "tests"], EXTRAS)]
)
def test_every_imported_package_is_declared(folders, extras):
    names = {canonicalize_name(requirement.name) for requirement in declared(*extras)}
    own = {
        path.stem
        for folder in folders
        if folder not in SOURCE
        for path in (ROOT / folder).rglob("*")
    }
    providers = metadata.packages_distributions()
    missing = {
        module: str(path)
        for module, path in imported_by(folders).items()
        if module not in NOT_DECLARED | own
        and not names & set(map(canonicalize_name, providers.get(module, ())))
    }
    assert missing == {}


def test_each_declared_package_has_a_tested_version_in_its_range(pins):
    for requirement in declared(*EXTRAS):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
    assert [version for version in pins.values() if "+" in version] == []  # as in 2.13.0+cpu


def test_the_tested_versions_fit_together_on_other_pythons_and_systems(pins):
    conflicts = set()
    for package in metadata.distributions():
        about = package.metadata
        if pins.get(canonicalize_name(about["Name"])) != about["Version"].partition("+")[0]:
            continue
        needs = [Requirement(line) for line in about.get_all("Requires-Dist", ())]
        for python, system in product(["3.11", "3.12", "3.13", "3.14"], SYSTEMS):
            place = dict(zip(("sys_platform", "platform_system", "os_name"), system, strict=True))
            place |= {"python_version": python, "python_full_version": f"{python}.9", "extra": ""}
            if f"{python}.9" not in SpecifierSet(about.get("Requires-Python", "")):
                conflicts.add((about["Name"], python))
            for need in needs:
                pin = pins.get(canonicalize_name(need.name))
                if (
                    pin
                    and (not need.marker or need.marker.evaluate(place))
                    and pin not in need.specifier
                ):
                    conflicts.add((about["Name"], str(need)))
    assert conflicts == set()
