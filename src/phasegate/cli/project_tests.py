"""Find a project's test command, the form of it that writes a JUnit report, and the set-up that it needs."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

_REPORT = '"$PHASEGATE_JUNIT"'


def find_tests(folder: Path) -> str | None:
    """The command that runs the project's tests, if its files show one."""
    python = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")
    if any(any(folder.glob(pattern)) for pattern in python) or _has(folder / "pyproject.toml", "pytest"):
        runners = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", ".venv/bin/pytest": ".venv/bin/"}
        return next((runner for name, runner in runners.items() if _has(folder / name)), "") + "pytest -q"
    if _has(folder / "package.json", r'"test"\s*:\s*"(?!echo \\"Error)'):
        managers = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
        return next((manager for name, manager in managers.items() if _has(folder / name)), "npm") + " test"
    others = (("Cargo.toml", "", "cargo test"), ("go.mod", "", "go test ./..."), ("Makefile", "^test *:", "make test"))
    return next((command for name, pattern, command in others if _has(folder / name, pattern)), None)


def with_report(folder: Path, tests: str) -> str | None:
    """The command with its tool's option for JUnit XML. None if the tool has none, or is not known."""
    if "pytest" in tests:
        return f"{tests} --continue-on-collection-errors --junitxml={_REPORT}"
    if tests.split()[0] not in ("npm", "pnpm", "yarn"):
        return None
    package, passing_on = folder / "package.json", f"{tests} --" if tests == "npm test" else tests

    def script_ends_in(tool: str) -> bool:
        """Options that are passed on reach only the script's last command."""
        return _has(package, rf'"test"\s*:\s*"(?:[^"]*[ ;&])?{tool}(?: (?:[^"\\&|;]|\\.)*)?"')

    if script_ends_in("vitest"):
        return f"{passing_on} --reporter=default --reporter=junit --outputFile.junit={_REPORT}"
    if script_ends_in("jest") and _has(package, '"jest-junit"'):
        return f"JEST_JUNIT_OUTPUT_FILE={_REPORT} {passing_on} --reporters=default --reporters=jest-junit"
    if script_ends_in(r'node [^"&|;]*--test') and not _has(package, "--test-reporter"):
        # Node reads no option that follows a file's name, so these cannot be passed on.
        to_screen = "--test-reporter=spec --test-reporter-destination=stdout"
        to_file = r"--test-reporter=junit --test-reporter-destination=\"$PHASEGATE_JUNIT\""
        return f'NODE_OPTIONS="$NODE_OPTIONS {to_screen} {to_file}" {tests}'
    return None


def find_setup(folder: Path, tests: str | None, subfolder: str) -> list[str]:
    """The commands that make a new worktree ready for the tests. `subfolder` leads from the repository's root."""
    checkout = '"$(git rev-parse --path-format=absolute --git-common-dir)/.."'
    by_runner = {
        "uv": "uv sync",
        "poetry": "poetry install",
        ".venv/bin/pytest": f"ln -s {checkout}/{shlex.quote(f'{subfolder}.venv')} .venv",
        "npm": "npm ci" if _has(folder / "package-lock.json") else "npm install --no-package-lock",
        "pnpm": "pnpm install --frozen-lockfile",
        "yarn": "yarn install --frozen-lockfile",
    }
    has_submodules = _has(folder / ("../" * subfolder.count("/")) / ".gitmodules")
    commands = ["git submodule update --init --recursive" if has_submodules else None]
    return list(filter(None, [*commands, by_runner.get(tests.split()[0]) if tests else None]))


def _has(file: Path, pattern: str = "") -> bool:
    with suppress(OSError):
        return re.search(pattern, file.read_text(errors="replace"), re.MULTILINE) is not None
    return False
