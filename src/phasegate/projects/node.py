"""JavaScript projects, with npm, pnpm or Yarn."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml
from attrs import evolve, frozen

from phasegate.projects.project import REPORT, Folder, Project


@frozen
class _Manager:
    name: str
    lock: str
    locked: str
    """The command that installs just what the lock file says."""
    unlocked: str
    add: str
    elsewhere: str
    """The option that runs it in another folder."""
    test_members: str
    caches: tuple[str, ...]


_NPM = _Manager(
    name="npm",
    lock="package-lock.json",
    locked="npm ci",
    unlocked="npm install --no-package-lock",
    add="npm install",
    elsewhere="--prefix",
    test_members="npm test --workspaces --if-present",
    caches=('"$(npm config get cache)"',),
)
_PNPM = _Manager(
    name="pnpm",
    lock="pnpm-lock.yaml",
    locked="pnpm install --frozen-lockfile",
    unlocked="pnpm install --no-lockfile",
    add="pnpm add",
    elsewhere="--dir",
    test_members="pnpm --recursive test",
    caches=('"$(pnpm store path)"', '"${XDG_CACHE_HOME:-$HOME/.cache}/pnpm"'),
)
_YARN_1 = _Manager(
    name="yarn",
    lock="yarn.lock",
    locked="yarn install --frozen-lockfile",
    unlocked="yarn install --no-lockfile",
    add="yarn add",
    elsewhere="--cwd",
    test_members="yarn workspaces run test",
    caches=(),  # It turns to the temporary folder by itself.
)
_YARN = evolve(
    _YARN_1,
    locked="yarn install --immutable",
    unlocked="yarn install --no-immutable",
    test_members="yarn workspaces foreach --all run test",
    caches=('"$(yarn config get globalFolder)"',),
)


def find(folder: Folder) -> Project | None:
    if not folder.files("package.json"):
        return None
    root = folder.workspace(_members)
    manager, way = _manager(root), folder.way_to(root)
    if _test_script(folder):
        tests = f"{manager.name} test"
    elif _test_script(root):
        tests = f"{manager.name} {manager.elsewhere} {way} test"
    elif _members(folder):
        tests = manager.test_members
    else:
        return None
    install = manager.locked if root.keeps(manager.lock) else manager.unlocked
    return Project(
        tests,
        # In a member's folder, npm would leave out the tools that the root declares.
        install if root == folder else f"(cd {way} && {install})",
        _reporting(folder if _test_script(folder) else root, tests),
        tuple(dict.fromkeys((manager.add, f"{manager.name} install"))),
        (*manager.caches, *folder.outside(root)),
    )


def _package(folder: Folder, *keys: str) -> Any:
    return folder.value("package.json", *keys, parse=json.loads)


def _members(folder: Folder) -> list[str]:
    with suppress(yaml.YAMLError):
        if listed := folder.value("pnpm-workspace.yaml", "packages", parse=yaml.safe_load):
            return list(listed)
    return _package(folder, "workspaces", "packages") or _package(folder, "workspaces") or []


def _manager(root: Folder) -> _Manager:
    named = str(_package(root, "packageManager") or "")
    is_modern = re.match(r"yarn@(?!1\.)", named) or root.files(".yarnrc.yml") or root.says("yarn.lock", "^__metadata:")
    managers = (_PNPM, _YARN if is_modern else _YARN_1, _NPM)
    found = [manager for manager in managers if named.startswith(f"{manager.name}@")]
    found += [manager for manager in managers if root.files(manager.lock)]
    return found[0] if found else _PNPM if root.files("pnpm-workspace.yaml") else _NPM


def _test_script(folder: Folder) -> str:
    script = str(_package(folder, "scripts", "test") or "")
    return "" if script.startswith('echo "Error') else script  # That is what `npm init` writes.


def _reporting(folder: Folder, tests: str) -> str | None:
    """The command with its runner's option for a report. None if the runner has none, or is not known."""
    script, passing_on = _test_script(folder), f"{tests} --" if tests.startswith("npm ") else tests

    def script_ends_in(tool: str) -> bool:
        """Options that are passed on reach only the script's last command."""
        return re.search(rf"(?:^|[ ;&]){tool}(?: [^&|;]*)?$", script) is not None

    if script_ends_in("vitest"):
        return f"{passing_on} --reporter=default --reporter=junit --outputFile.junit={REPORT}"
    if script_ends_in("jest"):
        return f"{passing_on} --json --outputFile={REPORT}"
    if script_ends_in("mocha"):
        return f"{passing_on} --reporter xunit --reporter-option output={REPORT}"
    if script_ends_in("node [^&|;]*--test") and not folder.says("package.json", "--test-reporter"):
        # Node reads no option that follows a file's name, so these cannot be passed on.
        to_screen = "--test-reporter=spec --test-reporter-destination=stdout"
        to_file = r"--test-reporter=junit --test-reporter-destination=\"$PHASEGATE_JUNIT\""
        return f'NODE_OPTIONS="$NODE_OPTIONS {to_screen} {to_file}" {tests}'
    return None
