"""What a person can do with a run now. The terminal and the page give the same advice."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve, frozen

from phasegate.contract.error_report import Severity
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.outcomes import Failure, Missing
from phasegate.contract.step import Step, briefing_of
from phasegate.definition import load_machine
from phasegate.definition.machine import COMPLETED, ESCALATED, FAILED, HALTED, RESUMABLE
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.engine.rules import OPEN_ERRORS
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import beside, driver_of, manual_steps, open_steps, root_of, run_of, tree_of
from phasegate.views.summary import worker_wanted

_NOTE = '--note "what you changed"'
_SKIP = '--skip --note "why"'
_MOST_CHILDREN = 10


@frozen
class Commands:
    """The exact commands that go on with a run. `where` holds the options that find it from any folder."""

    run_id: str
    where: tuple[str, ...] = ()
    workflow: str | None = None
    """For a Workflow's run, its `app.py:flow`. A command has its functions only if the person names it."""

    def __call__(self, command: str, options: str = "") -> str:
        if self.workflow and command == "resume" and not options:
            return shlex.join(["phasegate", "run", self.workflow, "--id", self.run_id, *self.where])
        named = ("--workflow", self.workflow) if self.workflow and command in ("approve", "reject", "resume") else ()
        words = ("phasegate", command, shlex.join([self.run_id, *named]), options.strip(), shlex.join(self.where))
        return " ".join(filter(None, words))

    def with_workflow_of(self, run: Run) -> Commands:
        """The same, naming the workflow that the run was started from, if it was. This only prints the name."""
        source = node_of(root_of(run)).assignment.machine_file or ""
        if self.workflow or not re.search(r"\.py:\w+$", source):
            return self
        return evolve(self, workflow=source)

    def of(self, run_id: str) -> Commands:
        """The same for another run of its tree."""
        return evolve(self, run_id=run_id)


def git_command(run: Run, *words: str) -> str:
    """A git command for the repository that the run works in, which can be given from any folder."""
    tree = tree_of(run)
    return shlex.join(["git", "-C", tree.placed(tree.root).cwd, *words])


def can_resume(run: Run) -> bool:
    position = node_of(run).position
    return run.state in RESUMABLE and not (position.branch and position.plan.all_skipped)


def can_skip(run: Run) -> bool:
    """Whether a stopped run is at a task, and that is not the whole of the work."""
    plan = node_of(run).position.plan
    return can_resume(run) and (run.machine.is_task or bool(plan.current and plan.total > 1))


def errors_in_the_way(run: Run, *, skipping: bool = False) -> list[str]:
    """The open P2 errors that a resume must close, since no step is left that could, and no run completes with one."""
    position, passes = node_of(run).position, run.machine.controller
    if skipping:
        plan = position.plan
        is_last = passes and passes.finished == COMPLETED and not plan.has_next and len(plan.skipped) + 1 < plan.total
    else:
        is_last = run.error is not None and run.error.error_code == OPEN_ERRORS
    return [entry.error_code for entry in position.ledger.at(Severity.P2)] if is_last else []


class Leave(NamedTuple):
    """A reason to resume with `--unprotect`, as a button's label and as advice."""

    label: str
    advice: str


def ways_to_unprotect(run: Run) -> Iterator[Leave]:
    if can_resume(run) and _may_be_a_wrong_test(run):
        yield Leave("Let it change tests", "If an old test is itself wrong, let this task change it:")
    if can_resume(run) and _was_caught_with_a_secret(run):
        yield Leave("Let it commit that value", "If that value may be committed, let this task do so:")


def next_steps(run: Run, commands: Commands) -> Iterator[tuple[str, str]]:
    """Each piece of advice, and its command if it has one. A completed run has none."""
    node, waiting, commands = node_of(run), manual_steps(run), commands.with_workflow_of(run)
    resumable = can_resume(run)
    for child in beside(run, tree_of(run).stopped_below(node))[:_MOST_CHILDREN]:
        recovery = child.error.recovery if child.error else ""
        yield f"{child.id} is {child.state}. {recovery}", commands.of(child.id)("resume", _NOTE)
        yield from _other_resumes(child, commands.of(child.id))
        if child.machine.is_task:
            yield "Or leave it out, with any task that needs it:", commands.of(child.id)("resume", _SKIP)
    if run.error and not is_stopped_by_a_child(node.position):
        yield run.error.recovery or "", commands("resume", _NOTE + _closing(run)) if resumable else ""
        yield from _other_resumes(run, commands)
        if can_skip(run):
            closing = _closing(run, skipping=True)
            also = ", which ends the run and closes its open errors" if closing else ""
            yield f"Or leave this task out{also}:", commands("resume", _SKIP + closing)
    if resumable and (file := _edited_machine(root := root_of(run))):
        advice = "The machine file was edited, and the run keeps the machine that it has. To take up the edit:"
        yield advice, commands.of(root.id)("resume", f"--machine {shlex.quote(file)} {_NOTE}{_closing(root)}")
    for step in waiting[:_MOST_CHILDREN]:
        own, who = commands.of(step.run_id), "It" if step.run_id == run.id else step.run_id
        required = briefing_of(step).requirements
        first, *others = [f"--to {shlex.quote(target)}" for target in required.choices.get("SUCCESS", ())] or [""]
        data = _data_option(required.data)
        approve = f"{required.instructions} Then approve" if required.instructions else "Approve"
        yield f"{who} waits for a person. {approve} it:", own("approve", data + first)
        yield from (("Or:", own("approve", data + option)) for option in others)
        yield "Or send it back:", own("reject", '--note "what is wrong"')
        options = '--by "your name" --code SUCCESS --summary "what you did" --check "how you know"'
        if not (data or commands.workflow):
            yield "Or report it in full:", own("report", options)
    if wanted := worker_wanted(run):
        yield wanted, ""
    steps = open_steps(run)
    if run.exit_code is None and (len(waiting) < len(steps) or not steps):
        yield from _ways_to_work(run, steps[0] if steps else None, commands)


def _other_resumes(run: Run, commands: Commands) -> Iterator[tuple[str, str]]:
    for way in ways_to_unprotect(run):
        yield way.advice, commands("resume", f"--unprotect {_NOTE}")
    if run.machine.is_task and run.state in (FAILED, ESCALATED):
        yield "Or start it again, with none of its files:", commands("resume", '--fresh --note "what to try"')


def _closing(run: Run, *, skipping: bool = False) -> str:
    return "".join(f" --resolves {shlex.quote(code)}" for code in errors_in_the_way(run, skipping=skipping))


def _data_option(schemas: Sequence[Mapping[str, Any]]) -> str:
    """`--data` with a blank for each field that is required, or nothing if none is."""
    blanks = {}
    for schema in schemas:
        record = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
        for name in record.get("required", ()):
            field = record.get("properties", {}).get(name)
            blanks[json.dumps(name)] = (
                '"..."' if isinstance(field, Mapping) and field.get("type") == "string" else "..."
            )
    fields = ", ".join(f"{name}: {blank}" for name, blank in blanks.items())
    return f"--data {shlex.quote(f'{{{fields}}}')} " if blanks else ""


def _edited_machine(root: Run) -> str | None:
    """The file that the run's machine came from, if it now holds one that the run has never followed."""
    file, backlog = node_of(root).assignment.machine_file, root.machine.backlog
    with suppress(OSError, PhasegateError):
        if file and Path(file).stat().st_mtime > tree_of(root).started:
            edited = load_machine(file)
            digests = {edited.digest, edited.with_jobs(backlog.jobs).digest if backlog else ""}  # As after `--jobs`.
            return None if any(entry.machine in digests for entry in root.trail) else file
    return None


def _may_be_a_wrong_test(run: Run) -> bool:
    """Whether the agent took the honest way out, or was overruled for a protected file or a lost test."""
    position = node_of(run).position
    last, guards = position.handoff.last, any(s.protect or s.keep_tests for s in run.machine.states.values())
    is_in_task = run.machine.is_task or position.plan.current is not None
    is_reported = isinstance(last, Missing) and run.state == HALTED and is_in_task and _is_about_guards(run, last)
    return guards and not position.files.unprotected and (is_reported or _was_caught(run))


def _is_about_guards(run: Run, missing: Missing) -> bool:
    """Whether it speaks of a test or a protected file. Where the agent searched says nothing of that."""
    from phasegate.evidence.patterns import matches  # Only a run that has halted loads the matcher.

    said = " ".join((*missing.missing, missing.needed_for, *missing.alternatives))
    patterns = tuple(pattern for state in run.machine.states.values() for pattern in state.protect)
    names_a_file = any(matches(patterns, word) for word in re.findall(r"[\w./-]*\w", said))
    return names_a_file or bool(re.search(r"(?i)(?<!la)test|specs?\b|assert|protect", said))


def _was_caught_with_a_secret(run: Run) -> bool:
    return "no_secrets" in next((entry.objectors for entry in reversed(run.trail) if entry.outcome), ())


def _was_caught(run: Run) -> bool:
    """Whether `protect` or `keep_tests` overruled the run's latest outcome, or that of a child which failed it."""
    entry = next((entry for entry in reversed(run.trail) if entry.outcome), None)
    if not (entry and isinstance(entry.outcome, Failure) and (state := run.machine.states.get(entry.source or ""))):
        return False
    if not entry.claim:
        failed = (child for child in run.children if child.error) if state.delegation else ()
        return any(node_of(child).link.step == entry.step and _was_caught(child) for child in failed)
    if entry.objectors:
        return not {"protect", "keep_tests"}.isdisjoint(entry.objectors)
    return bool(
        (entry.findings and entry.findings.violations) or (state.keep_tests and entry.objections)
    )  # Old trails.


def _ways_to_work(run: Run, step: Step | None, commands: Commands) -> Iterator[tuple[str, str]]:
    has_doer = commands.workflow or "--temporal" in commands.where
    if (driver := driver_of(run)) == "running":
        yield "A driver is running it. To see its steps so far:", commands("log")
    elif step is None or has_doer or run_of(step).machine.states[step.state].executor:
        yield "Its driver died. To pick up where it was:" if driver else "To go on from here:", commands("resume")
    else:
        yield f"It waits for an agent's report on {step.path}. To print the prompt:", commands("next")
        yield "To hand in the reply:", commands("report", "FILE")
