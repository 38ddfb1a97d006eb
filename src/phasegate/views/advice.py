"""What a person can do with a run now. The terminal and the page give the same advice."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.outcomes import Failure, Missing
from phasegate.contract.step import Step, briefing_of
from phasegate.definition import load_machine
from phasegate.definition.machine import HALTED, RESUMABLE
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import beside, driver_of, manual_steps, open_steps, root_of, run_of, tree_of
from phasegate.views.summary import worker_wanted

_NOTE = '--note "what you changed"'
_SKIP = '--skip --note "why"'
_MOST_CHILDREN = 10


@frozen
class Commands:
    """The exact commands that go on with a run. `where` holds the options that find it, such as `--store`."""

    run_id: str
    where: tuple[str, ...] = ()
    workflow: str | None = None
    """For a Workflow's run, its `app.py:flow`. A command has its functions only if the person names it."""

    def __call__(self, command: str, options: str = "") -> str:
        if self.workflow and command == "resume" and not options:
            return shlex.join(["phasegate", "run", self.workflow, "--id", self.run_id, *self.where])
        named = ("--workflow", self.workflow) if self.workflow and command in ("approve", "reject", "resume") else ()
        return f"phasegate {command} {shlex.join([self.run_id, *self.where, *named])} {options}".rstrip()

    def with_workflow_of(self, run: Run) -> Commands:
        """The same, naming the workflow that the run was started from, if it was. This only prints the name."""
        source = node_of(root_of(run)).assignment.machine_file or ""
        if self.workflow or not re.search(r"\.py:\w+$", source):
            return self
        with suppress(OSError):  # The working directory may be gone.
            source = source.removeprefix(f"{Path.cwd()}{os.sep}")
        return evolve(self, workflow=source)

    def of(self, run_id: str) -> Commands:
        """The same for another run of its tree."""
        return evolve(self, run_id=run_id)


def next_steps(run: Run, commands: Commands) -> Iterator[tuple[str, str]]:
    """Each piece of advice, and its command if it has one. A completed run has none."""
    node, waiting, commands = node_of(run), manual_steps(run), commands.with_workflow_of(run)
    plan = node.position.plan
    resumable = run.state in RESUMABLE and not (node.position.branch and plan.all_skipped)
    for child in beside(run, tree_of(run).stopped_below(node))[:_MOST_CHILDREN]:
        recovery = child.error.recovery if child.error else ""
        yield f"{child.id} is {child.state}. {recovery}", commands.of(child.id)("resume", _NOTE)
        if child.machine.is_task:
            yield "Or leave it out, with any task that needs it:", commands.of(child.id)("resume", _SKIP)
    if run.error and not is_stopped_by_a_child(node.position):
        yield run.error.recovery or "", commands("resume", _NOTE) if resumable else ""
        if resumable and _may_be_a_wrong_test(run):
            yield "If an old test is itself wrong, let this task change it:", commands("resume", f"--unprotect {_NOTE}")
        if resumable and _was_caught_with_a_secret(run):
            yield "If that value may be committed, let this task do so:", commands("resume", f"--unprotect {_NOTE}")
        if resumable and plan.current and plan.total > 1:
            yield "Or leave this task out:", commands("resume", _SKIP)
    if resumable and (file := _edited_machine(root := root_of(run))):
        advice = "The machine file was edited, and the run keeps the machine that it has. To take up the edit:"
        yield advice, commands.of(root.id)("resume", f"--machine {shlex.quote(file)} {_NOTE}")
    for step in waiting[:_MOST_CHILDREN]:
        own, who = commands.of(step.run_id), "It" if step.run_id == run.id else step.run_id
        required = briefing_of(step).requirements
        first, *others = [f"--to {shlex.quote(target)}" for target in required.choices.get("SUCCESS", ())] or [""]
        data = _data_option(required.data)
        yield f"{who} waits for a person. {required.instructions} Then approve it:", own("approve", data + first)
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
    is_reported = isinstance(last, Missing) and run.state == HALTED and position.plan.current is not None
    return guards and not position.files.unprotected and (is_reported or _was_caught(run))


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
    if (driver := driver_of(run)) == "running":
        yield "A driver is running it. To see its steps so far:", commands("log")
    elif step is None or commands.workflow or run_of(step).machine.states[step.state].executor:
        yield "Its driver died. To pick up where it was:" if driver else "To go on from here:", commands("resume")
    else:
        yield f"It waits for an agent's report on {step.path}. To print the prompt:", commands("next")
        yield "To hand in the reply:", commands("report", "FILE")
