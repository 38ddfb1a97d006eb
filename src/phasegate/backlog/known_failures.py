"""`known_failures`: a gate's red command passes if its tests fail only where they do on the task's base."""

from attrs import evolve

from phasegate.backlog.clone import clone_of
from phasegate.backlog.landing import GIT_ERRORS, as_fault
from phasegate.backlog.verifying import Verifier
from phasegate.contract.events import Author, Result
from phasegate.contract.outcomes import Failure, Success
from phasegate.evidence.reports import failures, known_failures, regressions
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.judges.suites import base_of, binding, may_be_excused, report_on_base
from phasegate.text.phrases import clip, counted, one_line


def excuse(attempt: Attempt, result: Result) -> None:
    """Put a SUCCESS in place of a FAILURE that was read from a command's status, or else say what is new in it."""
    context, state, failure = attempt.context, attempt.state, result.content
    is_red = isinstance(failure, Failure) and result.author is Author.ENGINE
    # A SUCCESS that owes `data` can only be the command's own.
    if not (is_red and may_be_excused(context, state.command)) or state.data or state.lists:
        return
    assert isinstance(failure, Failure) and context.tree.root.machine.backlog  # noqa: PT018
    if not failures(cases := attempt.workspace.cases()):
        return
    try:
        with ended_by(attempt.watch):
            verifier = Verifier(attempt, context.tree.root.machine.backlog)
            before = report_on_base(context, state) or verifier.run_state(clone_of(context), base_of(context))
    except GIT_ERRORS as error:
        result.content = as_fault(error, context)
        return
    before = binding(before, state)
    if known := known_failures(before, cases):
        summary = f"It passes but for {counted(len(known), 'known failure')}: {one_line(', '.join(known), 2_000)}."
        checks = ["Every test that passes on the branch passed, and no other test has begun to fail."]
        result.content, result.exit_code = Success(summary, [], checks, [], errors=failure.errors), None
    elif news := clip("\n".join(regressions(before, cases)), 5_000):
        result.content = evolve(failure, blocking_issues=[news, *failure.blocking_issues])
