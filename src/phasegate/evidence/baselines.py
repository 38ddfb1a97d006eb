"""The tests that ran before a task, and how each of them fares in a later report."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from attrs import field, frozen

from phasegate.evidence.cases import Case, Ending
from phasegate.evidence.git import GitError
from phasegate.evidence.objects import write_whole
from phasegate.evidence.patterns import is_source


@frozen
class Baseline:
    tests: Mapping[str, int] = field(factory=dict)
    """The id of each test that ran, and how many had it."""
    unloaded: frozenset[str] = frozenset()
    """The files that could not be collected."""
    failed: frozenset[str] = frozenset()
    """The tests among `tests` that failed."""
    tree: str = ""
    """The files that it was taken on. Empty for those that the task started from."""
    added: Mapping[str, Baseline] = field(factory=dict)
    """The baselines taken later in the task, as after a state that writes tests, by the state that each came before."""
    skips: Mapping[str, int] = field(factory=dict)
    """How many cases of each function were skipped, or expected to fail."""

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Baseline:
        ran = [case for case in cases if case.ending in (Ending.PASSED, Ending.FAILED)]
        # Pytest lists a failed test twice if its teardown fails too.
        failed = frozenset(case.id for case in ran if case.ending is Ending.FAILED)
        tests = dict.fromkeys(failed, 1) | Counter(c.id for c in ran if not (c.group and c.id in failed))
        unloaded = frozenset(case.name for case in cases if case.ending is Ending.UNLOADED)
        return cls(tests, unloaded, failed, skips=_skips(cases))

    def __bool__(self) -> bool:
        return bool(self.tests or self.unloaded or any(self.added.values()))

    @property
    def count(self) -> int:
        return sum(self.tests.values())

    def not_passing(self, cases: Sequence[Case]) -> dict[str, Case | None]:
        """Each of these tests that does not pass in a report, with its case there, or None if it is absent.

        An id can hold an address or a line number. So where one is absent, the test passes if its function has as many
        cases as before, and those with new ids all pass. It was skipped only if more of its function's cases are.
        """
        by_id, strangers = defaultdict(list), defaultdict(list)
        for case in cases:
            by_id[case.id].append(case)
            if case.id not in self.tests:
                strangers[function_of(case.id)].append(case)
        absent = Counter(function_of(test) for test in Counter(self.tests).elements() if test not in by_id)
        found: dict[str, Case | None] = {}
        more_skipped = _skips(cases) - Counter(self.skips)
        for test, count in self.tests.items():
            name = function_of(test)
            own, wanted = (by_id[test], count) if test in by_id else (strangers[name], absent[name])
            if failure := next((case for case in own if case.ending is Ending.FAILED), None):
                found[test] = failure
            elif sum(case.ending is Ending.PASSED for case in own) < wanted:
                skipped = next((case for case in own if case.ending is Ending.SKIPPED), None)
                found[test] = skipped if test in by_id or name in more_skipped else None
        return found

    def may_be_in(self, file: str, test: str) -> bool:
        """Whether a test may be one of those in a file that some report could not collect."""
        group, has_group, _ = test.partition("::")
        # Node's runner does not say which file a test is in.
        return f"{group}.".startswith(f"{file}.") if has_group else file not in self.unloaded or test not in self.tests

    def holders(self, paths: Iterable[str]) -> set[str]:
        """The given paths that the tests' classes name, as a file or as a module."""
        groups = {test.partition("::")[0] for test in self.tests if "::" in test} | self.unloaded
        names = groups | {re.sub(r"(\.[A-Z]\w*)+$", "", group) for group in groups}

        def modules(path: str) -> set[str]:
            parts = PurePosixPath(path).with_suffix("").parts
            return {".".join(parts[start:]) for start in range(len(parts))}

        return {path for path in paths if path in groups or (is_source(path) and modules(path) & names)}


def _skips(cases: Sequence[Case]) -> Counter[str]:
    return Counter(function_of(case.id) for case in cases if case.ending is Ending.SKIPPED)


def function_of(test: str) -> str:
    """A test's id without its parameters or its line. A title with brackets in its middle, or after a space, stays."""
    test = re.sub(r" ?\(line \d+\)", "", test)
    group, _, name = test.partition("::")
    match = re.fullmatch(r"([^\s\[]+(?:\(.*?\))?)\[.*\]|((?:Test|Fuzz)\w*)/.*", name, re.DOTALL)
    return f"{group}::{match[1] or match[2]}" if match else test


@frozen
class Baselines:
    """A folder of baselines, each under its digest. A suite can be too large for the trail."""

    folder: Path

    def save(self, baseline: Baseline) -> str:
        data = json.dumps(_row(baseline), sort_keys=True).encode()
        digest = hashlib.sha256(data).hexdigest()[:32]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder / digest, data)
        except OSError as error:
            raise GitError(f"The list of tests could not be kept: {error}.") from error
        return digest

    def load(self, digest: str) -> Baseline:
        try:
            return _from_row(*json.loads((self.folder / digest).read_bytes()))
        except (OSError, ValueError) as error:
            raise GitError(f"The list of the tests that ran before this task is lost: {error}.") from error


def _row(baseline: Baseline) -> list[object]:
    added = [[state, _row(later)] for state, later in baseline.added.items()]
    tests, skips = dict(baseline.tests), dict(baseline.skips)
    return [tests, sorted(baseline.unloaded), sorted(baseline.failed), baseline.tree, added, skips]


def _from_row(
    tests: Any, unloaded: Any, failed: Any = (), tree: str = "", added: Any = (), skips: Any = ()
) -> Baseline:
    """A row of format 2 does not say which tests failed. All are then held to the rules for those that passed."""
    later = {state: _from_row(*row) for state, row in added}
    return Baseline(tests, frozenset(unloaded), frozenset(failed), tree, later, dict(skips))
