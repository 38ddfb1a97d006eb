"""What `keep_tests` asks of a commit at LAND, where it meets work that the task's own gates never saw."""

from collections.abc import Iterator

from attrs import evolve

from phasegate.backlog.clone import clone_of
from phasegate.backlog.verifying import Verifier
from phasegate.contract.outcomes import Failure
from phasegate.definition.machine import Machine, State
from phasegate.evidence.baselines import Baseline, function_of
from phasegate.execution.attempt import Attempt
from phasegate.judges.hidden_tests import run_hidden_tests
from phasegate.judges.suites import base_of, reports_of
from phasegate.judges.task_at_hand import tasks_so_far

_MOST_NAMED = 20


def tests_failure(attempt: Attempt, verifier: Verifier, parent: str, commit: str) -> Failure | None:
    """`commit` has passed `verify`, and `parent` is the tip."""
    context = attempt.context
    if not any(state.keep_tests for state in context.machine.paths().values()):
        return None
    if issues := _switched_off(attempt, parent, commit) or _hidden(attempt, verifier, commit):
        return Failure(
            "Merged with what other tasks have landed, this work does not pass all the tests that it must.",
            ["Ran the tests on a clean checkout"],
            [context.secrets.text(issue) for issue in issues[:_MOST_NAMED]],
            "Make them pass with the merged files, which the next step is given.",
        )
    return None


def _switched_off(attempt: Attempt, parent: str, commit: str) -> list[str]:
    """The tests that have landed since the task's base, and do not pass in its commit."""
    context, issues = attempt.context, []
    assert context.machine.backlog
    load = reports_of(context).load
    for command in context.machine.backlog.verify:
        base, ahead = (Baseline.of(load(each, command)) for each in (base_of(context), parent))
        landed = ahead.tests.keys() - ahead.failed - (base.tests.keys() - base.failed)
        for test, case in ahead.not_passing(load(commit, command)).items():
            if test in landed:
                issues.append(f"{test if case else function_of(test)} has landed meanwhile, and does not pass here.")
    return list(dict.fromkeys(issues))


def _hidden(attempt: Attempt, verifier: Verifier, commit: str) -> list[str]:
    context, clone = attempt.context, clone_of(attempt.context)
    if not any(state.hidden_tests for state in context.machine.paths().values()):
        return []
    root = context.tree.root
    landed = [task.id for task in root.task_specs() if clone.branch.landed_commit(f"{root.id}/{task.id}")]
    tasks = [*landed, *(tasks_so_far(context) if context.machine.is_task else ())]
    with verifier.ready_scratch(clone, commit) as scratch:
        issues: list[str] = []
        for machine, state in _with_hidden_tests(context.machine):
            # A child's command runs with the folder, the variables and the shell that its own machine gives it.
            there = evolve(context, clone=scratch, run=evolve(context.run, machine=machine))
            issues += run_hidden_tests(attempt, there, state, tasks).failures
        return list(dict.fromkeys(issues))


def _with_hidden_tests(machine: Machine) -> Iterator[tuple[Machine, State]]:
    """Each state that has hidden tests, in the machine or in one below it, with the machine that it belongs to."""
    yield from ((machine, state) for state in machine.states.values() if state.hidden_tests)
    for how in machine.delegations.values():
        for child in how.machines.values():
            yield from _with_hidden_tests(child)
