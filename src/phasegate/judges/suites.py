"""The test reports that a backlog keeps of its commits, as one step finds them."""

import shlex

from phasegate.definition.machine import Command, State
from phasegate.evidence.baselines import Baselines, function_of
from phasegate.evidence.cases import Case, Ending
from phasegate.evidence.reports import Reports
from phasegate.execution.context import Context

_BETWEEN_PROGRAMS = ";&|()\n"


def reports_of(context: Context) -> Reports:
    return Reports(context.trees_folder / "reports")


def baselines_of(context: Context) -> Baselines:
    return Baselines(context.trees_folder / "baselines")


def binding(before: list[Case], state: State) -> list[Case]:
    """What `known_failures` holds a state's report to. `keep_tests` has its own rules for a test that is gone."""
    return [case for case in before if not (state.keep_tests and case.ending is Ending.PASSED)]


def without_retired(before: list[Case], context: Context) -> list[Case]:
    """An earlier report without the tests whose ids the task's `keep_tests` gates have already let go."""
    files, load, retired = context.position.files, baselines_of(context).load, set()
    for state in files.passed.keys() & files.baselines.keys():
        retired |= set(map(function_of, load(files.baselines[state]).tests.keys() - load(files.passed[state]).tests))
    return [case for case in before if case.ending is not Ending.PASSED or function_of(case.id) not in retired]


def suite_of(state: State) -> object:
    """A state runs the same suite as an entry of `verify` if it has the same command, and no `cwd` or `env`."""
    return [state.command, state.cwd, sorted(state.env.items())] if state.cwd or state.env else state.command


def base_of(context: Context) -> str:
    """The commit that the step's work starts from. Empty outside a backlog."""
    bases = (run.position.files.checkout.base for run in reversed(context.tree.lineage(context.run)))
    return next(filter(None, bases), "")


def report_on_base(context: Context, state: State) -> list[Case]:
    """What the state's command reported on that commit. Empty if that is not known."""
    return reports_of(context).load(base, suite_of(state)) if (base := base_of(context)) else []


def may_be_excused(context: Context, command: Command | None) -> bool:
    """Whether known failures may explain the command's status. With several programs, a report speaks for only one."""
    backlog = context.tree.root.machine.backlog
    return bool(backlog and backlog.known_failures and command and _is_one_program(command))


def _is_one_program(command: Command) -> bool:
    if not isinstance(command, str):
        return True
    words = shlex.shlex(command.strip().replace("\\\n", " ").replace("2>&1", ""), punctuation_chars=_BETWEEN_PROGRAMS)
    words.whitespace, words.commenters = " \t", ""
    try:
        return not any(word[0] in _BETWEEN_PROGRAMS for word in words)
    except ValueError:  # A quotation is not closed.
        return False
