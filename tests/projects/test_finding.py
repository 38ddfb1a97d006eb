"""The commands that are found for each layout of a project."""

import json

import pytest

from phasegate.projects import find_project
from phasegate.projects.project import Folder

from repositories import repository

TEST = {"tests/test_a.py": ""}
BUILT = "[build-system]\nrequires = []\n"
SCRIPT = json.dumps({"scripts": {"test": "mocha"}})
PIP = ".venv/bin/pip install -q"


def found(here, files, member=""):
    return find_project(Folder(repository(here, files) / member, here, for_clones=True))


@pytest.mark.parametrize(
    ("files", "installs"),
    [
        ({}, ["pytest"]),
        ({"pyproject.toml": "not toml"}, ["pytest"]),
        (
            {"pyproject.toml": f"{BUILT}[project.optional-dependencies]\ngpu = ['torch']\ntests = ['pytest']"},
            ["-e '.[tests]' pytest"],
        ),
        (
            {"pyproject.toml": f"{BUILT}[dependency-groups]\ndocs = ['sphinx']\ndev = ['pytest-cov']"},
            ["'pip>=25.1'", "-e . --group dev pytest"],
        ),
        ({"setup.py": "setup(extras_require={'dev': [], 'testing': []})"}, ["-e '.[testing]' pytest"]),
        ({"setup.py": "", "setup.cfg": "[options.extras_require]\ntest =\n  mock"}, ["-e '.[test]' pytest"]),
        (
            {"requirements.txt": "flask", "requirements-dev.txt": "pytest", "requirements-latest.txt": "flask"},
            ["-r requirements.txt -r requirements-dev.txt", "pytest"],
        ),
        ({"setup.py": "", "requirements/tests.txt": "mock"}, ["-r requirements/tests.txt", "-e . pytest"]),
    ],
)
def test_pip_installs_what_the_tests_need(here, files, installs):
    assert found(here, TEST | files).setup.split(f" && {PIP} ")[1:] == installs


@pytest.mark.parametrize(
    ("files", "member", "setup", "tests"),
    [
        (
            TEST | {"uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\ndev = ['pytest']"},
            "",
            "uv sync --extra dev",
            "uv run --extra dev pytest -q",
        ),
        (TEST | {"uv.lock": ""}, "", "uv sync", "uv run --with pytest pytest -q"),
        (
            TEST | {"pyproject.toml": "[tool.poetry.group.ci]\noptional = true\ndependencies = {pytest = '*'}"},
            "",
            "poetry install --with ci --no-root",
            "poetry run pytest -q",
        ),
        (
            {"package.json": SCRIPT, "package-lock.json": "", ".gitignore": "package-lock.json"},
            "",
            "npm install --no-package-lock",
            "npm test",
        ),
        ({"package.json": SCRIPT, "yarn.lock": "__metadata:\n"}, "", "yarn install --immutable", "yarn test"),
        (
            {
                "package.json": SCRIPT,
                "pnpm-lock.yaml": "",
                "pnpm-workspace.yaml": "packages: [a]",
                "a/package.json": "{}",
            },
            "a",
            "(cd .. && pnpm install --frozen-lockfile)",
            "pnpm --dir .. test",
        ),
        (
            {"package.json": '{"workspaces": ["a"]}', "yarn.lock": "", "demo/package.json": SCRIPT},
            "demo",
            "npm install --no-package-lock",
            "npm test",
        ),
        ({"go.work": "go 1.22\nuse (\n\t./a\n\t./b\n)\n"}, "", "go mod download", "go test ./a/... ./b/..."),
        (TEST | {"Cargo.toml": "[workspace]"}, "", "cargo fetch", "cargo test --workspace"),
    ],
)
def test_the_setup_and_the_tests_suit_the_layout(here, files, member, setup, tests):
    project = found(here, files, member)
    assert (project.setup[-len(setup) :], project.tests) == (setup, tests)
