"""`hidden_tests`: tests that no agent has seen are laid over a copy of the work, and must pass.

Nothing that is recorded or logged holds their text, their messages, their parameters or the path of their folder.
"""

import shutil
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from phasegate.contract import exit_codes
from phasegate.definition.machine import Machine, State
from phasegate.evidence.baselines import Baseline, function_of
from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.evidence.git import GitError, Repository
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.judges.reruns import NotRun, rerun
from phasegate.text.phrases import clip, counted

_OF_TASKS = "tasks"
_MOST_NAMED = 20
_PUT_THERE = "Put the tests in a folder outside the repository, each at the path that it would have inside."


class UnusableHiddenTests(GitError):
    """The machine's owner must mend this. No agent can, and another try would not help."""

    exit_code = exit_codes.EXIT_BLOCKER_DEPENDENCY_UNMET


class Verdict(NamedTuple):
    failures: Sequence[str] = ()
    """What to tell the agent."""
    evidence: str = ""
    """With no failures, a sentence that says how many ran."""


def require_hidden_tests(machine: Machine, start: Path, repository: Repository | None) -> None:
    """Refuse a folder that could never serve. This is said to a person before any run, so it gives the path."""
    for path, state in machine.paths().items():
        if state.hidden_tests and (flaw := _flaw(folder := _folder(state, start), repository)):
            raise UnusableHiddenTests(f"The `hidden_tests` folder of {path}, {folder}, {flaw}.", _PUT_THERE)


def run_hidden_tests(
    attempt: Attempt, context: Context, state: State, tasks: Collection[str], usual: Sequence[Case] | None = None
) -> Verdict:
    """`usual` is the report without them, which is taken if it is not given."""
    if not (files := _files(context, state, tasks)):
        return Verdict(evidence="No hidden test applies to this task.")
    try:
        with rerun(attempt, context, state) as again:
            usual = again.report(None) if usual is None else usual
            for path, file in files.items():
                shutil.copymode(file, again.copy.write(again.prefix + path, file.read_bytes()))
            cases = again.report_of([again.prefix + path for path in files], usual, None)
    except NotRun:
        raise UnusableHiddenTests(
            f"The command of {state.name} ran none of the hidden tests.",
            "Give their files names and places that the test runner collects, then resume.",
        ) from None
    except BadReport as error:
        cause = "They could not be laid over a copy of the work." if error.__cause__ else str(error)
        return Verdict([f"The hidden tests could not be run. {cause} If the work is not the cause, report MISSING."])
    known = {(case.id, case.ending) for case in usual}
    if bad := [case for case in cases if case.ending is not Ending.PASSED and (case.id, case.ending) not in known]:
        return Verdict([_account(bad)])
    if not cases:
        return Verdict(["The report of the hidden tests holds no test."])
    if count := _count(cases, usual, files):
        return Verdict(evidence=f"{counted(count, 'hidden test')} ran and passed.")
    return Verdict(evidence=f"The tests passed with {counted(len(files), 'hidden file')} in place, which added none.")


def _account(bad: Sequence[Case]) -> str:
    functions = Counter(function_of(case.id) for case in bad).items()
    names = [clip(name, 200) + (f" ({count} cases)" if count > 1 else "") for name, count in functions]
    more = f", and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return (
        f"{counted(len(bad), 'hidden test')} did not pass: {', '.join(names[:_MOST_NAMED])}{more}\n"
        "Make the code do what the task asks for every input, not only for those of the tests that you can see."
    )


def _count(cases: Sequence[Case], usual: Sequence[Case], paths: Collection[str]) -> int:
    """The tests that passed and are new, or are in a file that a hidden one took the place of."""
    replaced = {case.group for case in {c.group: c for c in usual}.values() if Baseline.of([case]).holders(paths)}
    passed = Counter(function_of(case.id) for case in cases if case.ending is Ending.PASSED)
    return (passed - Counter(function_of(case.id) for case in usual if case.group not in replaced)).total()


def _folder(state: State, start: Path) -> Path:
    assert state.hidden_tests
    return (start / Path(state.hidden_tests).expanduser()).resolve()


def _flaw(folder: Path, repository: Repository | None) -> str:
    if not folder.is_dir():
        return "is missing"
    if repository and repository.way_to(folder):
        return "is inside the repository"
    return "" if _under(folder) else "has no files"


def _under(root: Path) -> dict[str, Path]:
    files = {file.relative_to(root): file for file in sorted(root.rglob("*")) if file.is_file()}
    return {way.as_posix(): file for way, file in files.items() if "__pycache__" not in way.parts}


def _files(context: Context, state: State, tasks: Collection[str]) -> dict[str, Path]:
    """Each file to lay over the work, by its path from the working directory. A task's own come last."""
    root = context.tree.root
    folder = _folder(state, start := Path(root.position.cwd or root.assignment.cwd))
    if flaw := _flaw(folder, context.clone.repository if context.clone else Repository.find(start)):
        raise UnusableHiddenTests(f"The `hidden_tests` folder of {state.name} {flaw}.", _PUT_THERE)
    files = {way: file for way, file in _under(folder).items() if way.partition("/")[0] != _OF_TASKS}
    for own in (path for task in tasks for path in folder.glob(f"{_OF_TASKS}/*") if path.name == task):
        files |= _under(own)
    return files
