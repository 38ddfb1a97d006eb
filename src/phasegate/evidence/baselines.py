"""The tests that ran before a task, and what a later report has lost of them."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from attrs import field, frozen

from phasegate.evidence.git import GitError
from phasegate.evidence.junit import Case, Ending
from phasegate.evidence.objects import write_whole


@frozen
class Baseline:
    tests: Mapping[str, int] = field(factory=dict)
    """The id of each test that ran, and how many had it."""
    unloaded: frozenset[str] = frozenset()
    """The files that could not be collected."""

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Baseline:
        ran = [case for case in cases if case.ending in (Ending.PASSED, Ending.FAILED)]
        # Pytest lists a test twice if its teardown fails too. Only tests with no class can really share an id.
        tests = {case.id: 1 for case in ran} | Counter(case.id for case in ran if not case.group)
        return cls(tests, frozenset(case.name for case in cases if case.ending is Ending.UNLOADED))

    def __bool__(self) -> bool:
        return bool(self.tests or self.unloaded)

    def __or__(self, other: Baseline) -> Baseline:
        return Baseline(Counter(self.tests) | Counter(other.tests), self.unloaded | other.unloaded)

    def losses(self, cases: Sequence[Case]) -> Iterator[str]:
        """A sentence for each test that no longer runs, and for each file that still holds none that passes."""
        ran = Baseline.of(cases).tests
        plain = {_without_parameters(test) for test in ran}
        skipped = {case.id for case in cases if case.ending is Ending.SKIPPED}
        lost = {}
        for test, count in self.tests.items():
            name = _without_parameters(test)
            if ran.get(test, 0) >= count:
                continue
            if test in skipped:
                lost[test] = f"{test} ran before this task, and is now skipped or expected to fail."
            elif test in ran or name not in plain:
                lost[name] = f"{name} ran before this task, and no longer does."
        yield from lost.values()
        passed = [case for case in cases if case.ending is Ending.PASSED]
        for file in sorted(self.unloaded):
            if not any(self._may_be_in(file, case) for case in passed):
                yield f"{file} could not be collected before this task, and has no test that passes now."

    def _may_be_in(self, file: str, case: Case) -> bool:
        if not case.group:
            # Node's runner does not say which file a test is in, so any further test has to do.
            return case.id not in self.tests
        return f"{case.group}.".startswith(f"{file}.")

    def holders(self, paths: Iterable[str]) -> set[str]:
        """The given paths that the tests' classes name, as a file or as a module."""
        groups = {test.partition("::")[0] for test in self.tests if "::" in test} | self.unloaded
        parts = {part for group in groups for part in (group, *group.split(".")) if "/" in group or part != "test"}
        return {path for path in paths if path in parts or PurePosixPath(path).stem in parts}


def _without_parameters(test: str) -> str:
    """`test_sum[1-2]` as `test_sum`. A title with brackets in its middle, or after a space, stays whole."""
    group, _, name = test.partition("::")
    return f"{group}::{match[1]}" if (match := re.fullmatch(r"([^\s\[]+(?:\(.*?\))?)\[.*\]", name, re.DOTALL)) else test


@frozen
class Baselines:
    """A folder of baselines, each under its digest. A suite can be too large for the trail."""

    folder: Path

    def save(self, baseline: Baseline) -> str:
        data = json.dumps([dict(baseline.tests), sorted(baseline.unloaded)], sort_keys=True).encode()
        digest = hashlib.sha256(data).hexdigest()[:32]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder / digest, data)
        except OSError as error:
            raise GitError(f"The list of tests could not be kept: {error}.") from error
        return digest

    def load(self, digest: str) -> Baseline:
        try:
            tests, unloaded = json.loads((self.folder / digest).read_bytes())
        except (OSError, ValueError) as error:
            raise GitError(f"The list of the tests that ran before this task is lost: {error}.") from error
        return Baseline(tests, frozenset(unloaded))
