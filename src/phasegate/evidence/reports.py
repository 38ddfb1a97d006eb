"""The test reports of a backlog's commits, and whether a later report fails only where one of them did."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from phasegate.evidence.cases import OMITS_FILES, Case, Ending
from phasegate.evidence.git import GitError
from phasegate.evidence.objects import write_whole


@frozen
class Reports:
    """What each suite reported on each commit. A *suite* is any JSON value that says which command ran, and how."""

    folder: Path

    def save(self, commit: str, suite: object, cases: Sequence[Case]) -> None:
        """The first report stands, so that an outage later on cannot add to a commit's known failures."""
        if cases and not (path := self._path(commit, suite)).exists():
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                write_whole(path, json.dumps([(case.group, case.name, case.ending.name) for case in cases]).encode())
            except OSError as error:
                raise GitError(f"The test report could not be kept: {error}.") from error

    def load(self, commit: str, suite: object) -> list[Case]:
        """Empty if there is none."""
        with suppress(FileNotFoundError):
            rows = json.loads(self._path(commit, suite).read_bytes())
            return [Case(group, name, Ending[ending]) for group, name, ending in rows]
        return []

    def _path(self, commit: str, suite: object) -> Path:
        return self.folder / f"{commit}-{hashlib.sha256(json.dumps(suite).encode()).hexdigest()[:16]}"


def failures(cases: Sequence[Case]) -> list[str]:
    """The ids of the tests that failed, and of the files that could not be collected."""
    return list(dict.fromkeys(case.id for case in cases if case.is_red))


def regressions(before: Sequence[Case], cases: Sequence[Case]) -> Iterator[str]:
    """A sentence for each test that fails and did not before, and for each that passed and is now absent or skipped."""
    known, failing = set(failures(before)), failures(cases)
    if failing and any(case.omits_files for case in cases):
        yield OMITS_FILES
    new = [test for test in failing if test not in known]
    yield from (f"{test} fails, and does not on the branch." for test in new)
    lost = (_passed(before) - _passed(cases)).keys() - set(new)
    yield from (f"{test} passes on the branch, and did not pass here." for test in sorted(lost))


def known_failures(before: Sequence[Case], cases: Sequence[Case]) -> list[str]:
    """The failures that explain a red command, if it is no worse than before. Empty if it is, or if nothing passed."""
    return failures(cases) if _passed(cases) and not any(regressions(before, cases)) else []


def _passed(cases: Sequence[Case]) -> Counter[str]:
    return Counter(case.id for case in cases if case.ending is Ending.PASSED)
