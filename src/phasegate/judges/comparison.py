"""The three reports that a change to the tests is judged by.

BASE is of the old tests on the old code, NEW of the new tests on the new code, and OLD of the old tests on the new
code. OLD is what tells a renamed test from a broken promise.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from attrs import frozen

from phasegate.evidence.baselines import Baseline, function_of
from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.evidence.objects import Change
from phasegate.evidence.test_side import Sides
from phasegate.execution.attempt import Attempt
from phasegate.judges.inline_tests import renamed_tests
from phasegate.judges.moved_tests import moves, with_old_ids
from phasegate.judges.reruns import rerun
from phasegate.judges.watcher import Watcher


@frozen(slots=False)
class Comparison:
    sides: Sides
    tree: str
    """The files that BASE was taken on."""
    changes: Sequence[Change]
    """What has changed since BASE."""
    renamed: Mapping[str, str]
    """The new name of each Rust test that has changed in nothing else."""
    base: Baseline
    new: Sequence[Case]
    old: Sequence[Case]
    """NEW stands in for it if the test side has not changed, or if there is a `problem`."""
    problem: str = ""
    """Why OLD could not be taken."""

    @cached_property
    def broken(self) -> dict[str, Case | None]:
        """The tests of BASE that do not pass in OLD."""
        return self.base.not_passing(self.old)

    @cached_property
    def skipped(self) -> set[str]:
        """The tests of BASE that NEW skips."""
        found = self.base.not_passing(self.new)
        skipped = {test for test, case in found.items() if case and case.ending is Ending.SKIPPED}
        # Where rows are numbered, taking one out can pass its id to a row that was always skipped.
        fewer = Counter(map(function_of, self.base.tests)) - Counter(map(function_of, self.now.tests))
        shifted = fewer.keys() - (Counter(self.now.skips) - Counter(self.base.skips))
        return {test for test in skipped if test in self.broken or function_of(test) not in shifted}

    @cached_property
    def now(self) -> Baseline:
        return Baseline.of(self.new)

    @cached_property
    def unloaded(self) -> list[Case]:
        """The files that OLD could not collect."""
        return [case for case in self.old if case.ending is Ending.UNLOADED]

    def fate(self, test: str) -> str:
        """What became of a broken test, as the end of a sentence."""
        if (case := self.broken[test]) and case.ending is Ending.FAILED:
            return f"as it was then, it fails on the new code: {case.lines or case.message}"
        if file := self.file_of(test):
            return f"as it was then, its file cannot be loaded with the new code: {file.message}"
        return "is skipped on the new code." if case else "no longer does."

    def file_of(self, test: str) -> Case | None:
        """The file that kept a test from running in OLD, if one did."""
        files = (file for file in self.unloaded if self.base.may_be_in(file.name, test))
        return None if self.broken[test] else next(files, None)

    def sentence(self, test: str) -> str:
        name = test if self.broken[test] else function_of(test)
        return f"{name} ran before this task, and {self.fate(test)}"


def compare(attempt: Attempt, watcher: Watcher, base: Baseline, new: Sequence[Case]) -> Comparison:
    """Take OLD, if the test side has changed."""
    context, objects, tree = watcher.context, watcher.trees.objects, base.tree or watcher.files.start
    changes = watcher.since(tree)
    sides = watcher.sides.with_files_of([base, Baseline.of(new)], changes)
    edits, renamed = sides.old_tests(changes), renamed_tests(sides, changes)
    had_tests = base.tests or base.unloaded or any(not c.is_new and sides.is_test(c.path) for c in changes)

    def beside(old: Sequence[Case]) -> Comparison:
        moved = moves(base, old, renamed)
        return Comparison(sides, tree, changes, renamed, base, with_old_ids(new, moved), with_old_ids(old, moved))

    if not (edits and had_tests):
        return beside(new)
    try:
        with rerun(attempt, context, watcher.state) as again:
            again.copy.edit(objects, edits, again.tree_prefix)
            paths = [again.tree_prefix + path for path in objects.paths(tree) if sides.is_test(path)]
            if not (old := again.report_of(paths, new, "old-tests")):
                raise BadReport("Their report holds no test.")
            return beside(old)
    except BadReport as error:
        return Comparison(sides, tree, changes, renamed, base, new, new, str(error))
