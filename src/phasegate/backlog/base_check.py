"""Run `setup` and `verify` on the starting commit before any agent is paid, so that none is blamed for what was there.

The check is part of making the run's first clone. A red result is put in the scan's memory, from which the scheduler
starts one task alone (see tree/tasks.py) and `notify` is told.
"""

from attrs import evolve

from phasegate.backlog.branch import BranchError
from phasegate.backlog.clone import clone_of
from phasegate.backlog.verifying import Verdict, Verifier, setup_failed
from phasegate.contract.events import Scanned
from phasegate.contract.scans import RED_BASE
from phasegate.evidence.reports import failures
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.text.phrases import counted, one_line


def is_due(context: Context) -> bool:
    """Whether the clone that is being made is the run's first."""
    root = context.tree.root
    starts_with_tasks = root.machine.initial not in root.machine.states
    if root.position.plan.finished or (context.run is not root and not starts_with_tasks):
        return False
    return not any(run.position.files.checkout.base for run in context.tree.nodes.values())


def checked(attempt: Attempt, made: Scanned) -> Scanned:
    """The event of making that clone, with what the check found. Raises `BranchError` if `setup` fails."""
    context, findings = attempt.context, made.scan.findings
    assert context.machine.backlog and findings.checkout  # noqa: PT018
    commit = findings.checkout.base
    verdict = Verifier(attempt, context.machine.backlog).check_start(clone_of(context), commit)
    if verdict.failed and verdict.in_setup:
        raise BranchError(setup_failed(commit, verdict.failed))
    if not verdict.failed:
        known = f"The base already fails {counted(len(verdict.known), 'test')}, which no task is blamed for: "
        return evolve(made, warning=context.secrets.text(known + _listed(verdict.known))) if verdict.known else made
    red = context.secrets.text(f"The base is red: `verify` fails on {commit[:10]}, before any task. {_why(verdict)}")
    if context.machine.backlog.known_failures:
        red += (
            " `known_failures` needs one program that writes a report to $PHASEGATE_JUNIT, in which some test passes."
        )
    scan = evolve(made.scan, findings=evolve(findings, memory={**findings.memory, RED_BASE: red}))
    return Scanned(scan, f"{red} One task runs alone, since it may mend that.")


def _why(verdict: Verdict) -> str:
    assert verdict.failed
    if failing := failures(verdict.cases):
        return f"{counted(len(failing), 'test')} failed: {_listed(failing)}"
    output = one_line(verdict.failed.output[-200:], 200)
    return verdict.failed.headline() + (f" It printed: {output}" if output else "")


def _listed(tests: list[str] | tuple[str, ...]) -> str:
    return f"{one_line(', '.join(tests), 300)}."
