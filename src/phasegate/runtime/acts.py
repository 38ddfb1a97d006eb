"""What a person, or an agent outside the driver, does to a run.

Every front end names an act and gives its fields: the command line, the dashboard, LangGraph, Temporal and `Run`'s own
methods. `parse` checks and masks those, and gives a value. `carry_out` commits that here, and Temporal sends it to
its workflow instead.
"""

import getpass
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from phasegate.contract.arguments import checked_cost, checked_cwd, checked_text
from phasegate.contract.events import Author, Cancel, Note, Result, Resume, Usage
from phasegate.contract.exceptions import InvalidArgument, PersonRequired, RunBusy, StaleStep
from phasegate.contract.faults import Fault, classify
from phasegate.contract.outcomes import Failure, Outcome, Success
from phasegate.contract.step import Step, briefing_of
from phasegate.contract.tasks import GivenTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.items import require_input_lists
from phasegate.execution.runners import Runner
from phasegate.executors import settling
from phasegate.runtime.backlogs import accept_branch_head, giving_up, remove_clones
from phasegate.runtime.bare_data import as_reply
from phasegate.runtime.callbacks import checked_machine
from phasegate.runtime.deadlines import expire
from phasegate.runtime.jobs import clear_leftovers, do, do_chores, do_chores_after_a_commit, next_chore
from phasegate.runtime.live import LiveTree
from phasegate.runtime.steps import step_named, steps_for_a_person
from phasegate.tree.acts import Act, ResumeWith
from phasegate.tree.deadlines import too_late
from phasegate.tree.node import Node
from phasegate.tree.schedule import Job, Work
from phasegate.tree.task_acts import AddTasks, DropTask


@frozen(slots=False)
class Answer:
    """A report on a step, or the exception that its attempt ended in."""

    reply: object
    step_id: str | None = None
    by: str | None = None
    cost: float | None = None
    is_fault: bool = False


def parse(live: LiveTree, run_id: str, name: str, **fields: Any) -> Act | Answer:
    return _PARSERS[name](live, live.tree[run_id], **fields)


def _approve(
    live: LiveTree,
    run: Node,
    by: str,
    note: str | None = None,
    to: str | None = None,
    step_id: str | None = None,
    data: Mapping[str, Any] | None = None,
) -> Answer:
    signed = f"Approved by {by}."
    summary = note if note and note.strip() else signed
    return _verdict(live, run, Success(summary, (), (signed,), (), return_to=to, data=data or {}), by, step_id)


def _reject(live: LiveTree, run: Node, by: str, note: str, to: str | None = None, step_id: str | None = None) -> Answer:
    issues, remedy = [checked_text(note, "The note")], "Do what the review asks."
    return _verdict(
        live, run, Failure(f"Sent back by {by}.", ["A person's review."], issues, remedy, return_to=to), by, step_id
    )


def _verdict(live: LiveTree, run: Node, outcome: Outcome, by: str, step_id: str | None) -> Answer:
    """It is for the step that waits for a person and no other, so that no approval passes over an agent or a gate."""
    steps = [] if step_id else steps_for_a_person(live, run)
    if len(steps) > 1:
        ids = ", ".join(step.id for step in steps)
        raise InvalidArgument(f"{len(steps)} steps of {run.id} wait for a person: {ids}.", "Name one with --step.")
    step = steps[0] if steps else step_named(live, run.id, step_id)
    if step.kind != "manual":
        raise InvalidArgument(
            f"The run {run.id} is in {step.path}, which is not a manual state, so there is nothing to approve.",
            "`phasegate note` gives its next steps a hint.",
        )
    required, code = briefing_of(step).requirements, outcome.code
    if code in required.must_choose and code in required.choices and not outcome.return_to:
        targets = " or ".join(required.choices[code])
        raise InvalidArgument(f"From {step.path}, a {code} can lead to {targets}.", "Pick one with --to.")
    return Answer(outcome, step.id, by)


def _resume(
    live: LiveTree,
    run: Node,
    note: str,
    to: str | None = None,
    skip: bool = False,
    resolves: Iterable[str] = (),
    machine: Machine | None = None,
    cwd: str | os.PathLike[str] | None = None,
    unprotect: bool = False,
    fresh: bool = False,
) -> Resume | ResumeWith:
    listed, secrets = [resolves] if isinstance(resolves, str) else resolves or (), live.secrets()
    codes = tuple(secrets.error_code(checked_text(code, "An error code")) for code in listed)
    to = None if to is None else checked_text(to, "The state to resume in")
    digest = None if machine is None else checked_machine(machine).digest
    cwd = None if cwd is None else checked_cwd(cwd)
    store = str(live.backend.path) if cwd and live.backend.path else None
    if machine:
        require_input_lists(machine, run.assignment.inputs)
    if (machine or cwd) and not live.tree.dry:
        require_repository(machine or run.machine, cwd or live.tree.placed(run).cwd)
    event = Resume(_masked(live, note), to, bool(skip), codes, digest, cwd, store, bool(unprotect), bool(fresh))
    return ResumeWith(event, machine) if machine else event


def _add(live: LiveTree, run: Node, tasks: Iterable[GivenTask], first: bool = False) -> AddTasks:
    if isinstance(tasks, str | bytes | Mapping) or not isinstance(tasks, Iterable):
        raise InvalidArgument(f"`tasks` must be a list of tasks, not {type(tasks).__name__}.")
    given = tuple(tasks)
    texts = [task.get("text") if isinstance(task, Mapping) else getattr(task, "text", task) for task in given]
    if held := live.secrets().variables_in(texts):
        raise InvalidArgument(
            f"A task holds a secret ({held[0]}), and an added task enters the trail, which is shown and sent on.",
            "Name the variable in the task, in place of its value.",
        )
    return AddTasks(given, bool(first))


def _masked(live: LiveTree, note: str) -> str:
    return live.secrets().text(checked_text(note, "The note"))


_PARSERS: dict[str, Callable[..., Act | Answer]] = {
    "report": lambda live, run, **fields: Answer(**fields),
    "approve": _approve,
    "reject": _reject,
    "resume": _resume,
    "add": _add,
    "drop": lambda live, run, task, note: DropTask(task, _masked(live, note)),
    "cancel": lambda live, run, note: Cancel(_masked(live, note)),
    "note": lambda live, run, note: Note(_masked(live, note)),
}


async def carry_out(live: LiveTree, run_id: str, act: Act | Answer, runner: Runner) -> list[Entry]:
    """Gives the entries that an answer made in its own run's trail."""
    if isinstance(act, Answer):
        entries = await _answer(live, run_id, act, runner)
        await do_chores_after_a_commit(live, runner)
        return entries
    await runner.at_length(partial(_commit, live, run_id, act))
    if not isinstance(act, Note | AddTasks):
        await do_chores_after_a_commit(live, runner)
    if isinstance(act, Cancel) and live.backend.driver(live.tree) != "running":
        await runner.at_length(partial(remove_clones, live))
    return []


def _commit(live: LiveTree, run_id: str, act: Act) -> None:
    if isinstance(act, Resume | ResumeWith):
        accept_branch_head(live)
    event = act.resume if isinstance(act, ResumeWith) else act
    is_skip = isinstance(event, Resume) and (event.skip or event.fresh)  # Either gives up the task's work.
    with giving_up(live, run_id, is_skip=is_skip) if is_skip or isinstance(act, Cancel) else nullcontext():
        change = live.commit(run_id, act, anywhere=isinstance(act, Cancel | Note | AddTasks | DropTask))
    if isinstance(act, Cancel) and live.backend.driver(live.tree) != "running":
        clear_leftovers(
            live, {commit.after.id: commit.after for commit in change.commits if commit.after.is_over}.values()
        )


async def _answer(live: LiveTree, run_id: str, answer: Answer, runner: Runner) -> list[Entry]:
    if next_chore(live):
        await do_chores(live, runner)
    step, tree = await live.unblocked(runner, lambda: (_step_to_answer(live, run_id, answer), live.tree))
    if isinstance(answer.reply, BaseException) and answer.is_fault:
        result = Result(classify(answer.reply))
    else:
        result = await _read(live, step, answer, runner)
    if settling.needs_a_job(live, tree, run := tree[step.run_id], result):
        live.require_current(step)
        change = await do(live, Job(Work.CHECK, tree, step.run_id, result=result), runner)
    else:
        result = settling.masked(result, step, live.secrets(), run.machine)
        change = await live.unblocked(runner, partial(live.commit, step.run_id, result, step))
    assert change
    return list(change.commits[0].entries)


async def _read(live: LiveTree, step: Step, answer: Answer, runner: Runner) -> Result:
    if live.tree[step.run_id].machine.states[step.state].is_built_in:
        message = f"Only the engine does {step.state}, so it takes no report."
        raise PersonRequired(message, "`phasegate resume` drives the run on.")
    if answer.by is None and step.kind != "agent":
        raise PersonRequired(
            f"{step.path} is done by {'a person' if step.kind == 'manual' else 'its command'}, "
            "so it takes no report from an agent.",
            "A person can report it by giving their name (`by=`, or --by).",
        )
    reply = as_reply(answer.reply, step, live.tree.root.machine, answer.by) if answer.by else answer.reply
    result = await settling.read(runner, reply, step)
    if answer.by is not None:
        result.by, result.author = checked_text(answer.by, "The person's name"), Author.PERSON
        if isinstance(result.content, Fault):
            raise result.content.as_exception(live.clock.now())
    if answer.cost is not None:
        result.usage = evolve(result.usage or Usage(), cost=checked_cost(answer.cost))
    return result


def _step_to_answer(live: LiveTree, run_id: str, answer: Answer) -> Step:
    """A reply that names no step must not land on one that a driver has moved to, and is doing."""
    step = step_named(live, run_id, step_id := answer.step_id)
    # A person may stand in for a workflow's command by naming its step, and never for its function.
    is_closed = step.kind == "agent" or (step.kind == "run" and step_id is None)
    if answer.by is not None and is_closed and _is_a_workflows(live):
        raise StaleStep(
            f"The run {run_id} is in {step.path}, which its workflow does, so that step takes no answer from a person.",
            "If this answers an earlier step, it is late or a repeat. If it answers another branch, give `step_id`.",
        )
    if step.kind == "manual" and step.timeout and expire(live, step.run_id):
        raise too_late(step.run_id)
    is_for_a_person = step.kind == "manual" and not live.tree[step.run_id].position.attempts.starts
    if step_id is None and not is_for_a_person and live.driver(live.tree[run_id]) == "running":
        raise RunBusy(
            f"A driver is at work on {step.path} in the run {run_id}.",
            "Wait for it, or name the step that this answers with `step_id`.",
        )
    return step


def _is_a_workflows(live: LiveTree) -> bool:
    root = live.tree.root
    was_started_as_one = re.search(r"\.py:\w+$", root.assignment.machine_file or "")
    return not live.tree.dry and bool(was_started_as_one or root.machine.is_a_workflows)


def require_repository(machine: Machine, cwd: str) -> None:
    """Refuse a working directory in which the machine could see no file, or could not find its hidden tests."""
    if machine.watches:
        from phasegate.evidence.git import Repository
        from phasegate.judges.hidden_tests import require_hidden_tests

        require_hidden_tests(machine, Path(cwd), Repository.find(Path(cwd)))


def user_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise InvalidArgument("This system has no name for its user.", "Give yours with --by.") from None
