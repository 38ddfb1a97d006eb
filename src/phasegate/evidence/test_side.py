"""The *test side* of a project: its tests, their data, and the test runner's settings. All the rest is its code."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Self

from attrs import evolve, frozen

from phasegate.evidence.baselines import Baseline
from phasegate.evidence.git import git
from phasegate.evidence.held_tests import Held, finder_for
from phasegate.evidence.objects import Change, Objects
from phasegate.evidence.patterns import matches

PATTERNS = (
    "test/", "tests/", "__tests__/", "testdata/", "__fixtures__/", "__snapshots__/", "__mocks__/",
    "/spec/", "/specs/", "/testing/", "/test.py", "/test.[jt]s", "/test.[cm][jt]s",
    "test_*.py", "*_test.py", "*_test.go", "tests.py", "*.test.*", "*.spec.*", "*.snap", "*.ambr", "*.golden",
    "conftest.py", "sitecustomize.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml",
    "vitest.config.*", "vitest.workspace.*", "vitest.setup.*", "jest.config.*", "jest.setup.*", ".mocharc.*",
)  # fmt: skip

_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
"""The files that hold a runner's keys among others."""
_PYTEST_SECTION = re.compile(r"^\[(?:tool[.:])?pytest[\].].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_PACKAGE_KEYS = ("jest", "jest-junit", "mocha")


@frozen
class Edit:
    """Makes a file what `entry` says: a mode and an object id, as in a `Change`. A `text` stands in for that object."""

    path: str
    entry: str
    text: str | None = None

    @property
    def removes(self) -> bool:
        return self.text is None and not int(self.entry.split()[0])


@frozen
class Sides:
    """Splits changes between the test side and the code."""

    objects: Objects
    extra: tuple[str, ...] = ()
    """The machine's own `tests` patterns."""
    subfolder: str = ""
    """The way to the working directory, from which patterns start."""
    reported: frozenset[str] = frozenset()
    """Files that no pattern names, in which a report's tests were found."""

    def is_test(self, path: str) -> bool:
        return path in self.reported or matches((*PATTERNS, *self.extra), path.removeprefix(self.subfolder))

    def with_files_of(self, reports: Sequence[Baseline], changes: Sequence[Change]) -> Self:
        """Add the changed files that hold these reports' tests and no code, unless a `!` pattern takes them away."""
        taken_away = tuple(pattern[1:] for pattern in self.extra if pattern.startswith("!"))
        found = set()
        for change in changes:
            if not (self.is_test(change.path) or matches(taken_away, change.path.removeprefix(self.subfolder))):
                # An old file is judged as it was, so that no edit can move it to the other side.
                held = self.held(change.path, change.new if change.is_new else change.old, reports)
                if held.text and not held.is_beside_code:
                    found.add(change.path)
        return evolve(self, reported=frozenset(found))

    def held(self, path: str, entry: str, reports: Sequence[Baseline]) -> Held:
        """Which of these reports' tests are in one side of a change."""
        if not (find := finder_for(path)):
            return Held()
        tests = [test for report in reports for test in report.tests]
        return find(path, self.text(entry), tests, [file for report in reports for file in report.unloaded])

    def text(self, entry: str) -> str:
        """What one side of a change holds. Empty if that is no ordinary file."""
        if not entry.startswith("100"):
            return ""
        blob = git("cat-file", "blob", entry.split()[1], cwd=self.objects.folder, env=self.objects.env)
        return blob.decode(errors="replace")

    def old_tests(self, changes: Sequence[Change]) -> list[Edit]:
        """The edits that put the test side back as it was. None if it has not changed."""
        edits = []
        for change in changes:
            if self.is_test(change.path):
                edits.append(Edit(change.path, change.old))
            elif (text := self._with_new_keys(evolve(change, old=change.new, new=change.old))) is not None:
                edits.append(Edit(change.path, change.old, text))
        return edits

    def old_code(self, changes: Sequence[Change]) -> list[Edit]:
        """The edits that put all but the test side back as it was."""
        return [Edit(c.path, c.old, self._with_new_keys(c)) for c in changes if not self.is_test(c.path)]

    def _with_new_keys(self, change: Change) -> str | None:
        """The old text of a shared file, with the runner's keys from the new. None if those are the same in both."""
        if (name := PurePosixPath(change.path).name) not in _SHARED:
            return None
        rest, keys = self.text(change.old), self.text(change.new)
        try:
            if _runner_keys(name, rest) == (wanted := _runner_keys(name, keys)):
                return None
            if name == "package.json":
                others = {key: value for key, value in json.loads(rest or "{}").items() if key not in _PACKAGE_KEYS}
                return json.dumps(others | wanted)
            mixed = "\n".join([_PYTEST_SECTION.sub("", rest), *_PYTEST_SECTION.findall(keys)])
            # TOML can also set these keys from outside their section.
            return mixed if _runner_keys(name, mixed) == wanted else keys
        except (ValueError, AttributeError):  # One of them is malformed, so its keys cannot be told from the rest.
            return keys


def _runner_keys(name: str, text: str) -> dict[str, object]:
    if name == "package.json":
        return {key: value for key, value in json.loads(text or "{}").items() if key in _PACKAGE_KEYS}
    if name == "pyproject.toml":
        return {"pytest": tomllib.loads(text).get("tool", {}).get("pytest")}
    return {"pytest": "".join(_PYTEST_SECTION.findall(text)).split()}
