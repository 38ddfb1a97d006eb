"""`run.fork`: refuse what cannot be forked, make sure of the files, and store the new run."""

import re
import shlex
from functools import partial

from phasegate.contract.arguments import checked_id, checked_text
from phasegate.contract.clock import read
from phasegate.contract.events import Fork
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Machine
from phasegate.engine.items import require_input_lists
from phasegate.execution.context import Context
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import blocking
from phasegate.runtime.acts import require_repository
from phasegate.runtime.callbacks import checked_checks, checked_machine, tell
from phasegate.runtime.jobs import do_chores_after_a_commit
from phasegate.runtime.live import LiveTree
from phasegate.storage.memory import MemoryBackend
from phasegate.text.phrases import one_line
from phasegate.tree.fork import copied, forked
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


def fork(
    live: LiveTree, run_id: str, step_id: str | int, machine: Machine | None, note: str | None, id: str | None
) -> LiveTree:
    """The fork, in its origin's store. It has the origin's listeners, checks and clock."""
    live.refresh()
    origin = live.tree[run_id]
    machine = origin.machine if machine is None else checked_machine(machine)
    _require_forkable(live, origin, machine)
    step, checks, context = step_number(run_id, step_id), checked_checks(machine, live.checks), live.context(run_id)
    require_input_lists(machine, origin.assignment.inputs)
    note = None if note is None else secrets_of(machine).text(context.secrets.text(checked_text(note, "The note")))
    commits = copied(origin, list(live.entries(origin)), step, checked_id(id), live.backend.machine)
    run, at = commits[-1].after, origin.position
    event = Fork(f"{run_id}:{step}", machine.digest, note, at.cwd, at.store)
    change = forked(commits, event, machine, Tree(run.id, dry=live.tree.dry), read(live.clock))
    has_files = machine.watches and not live.tree.dry
    if has_files:
        require_repository(machine, str(context.cwd))
        _require_files(context, run.position.files.tree, step)
    backend = live.backend if live.backend.is_shared else MemoryBackend()
    new = LiveTree(backend, change.tree, live.listeners, checks, live.clock)
    with backend.writing():
        backend.commit(change)
        if has_files and context.trees_folder.is_dir():
            _copy_trees(context, new.context(run.id))
    tell(new.listeners, change.entries[run.position.seq :], new.tree.root.machine)
    new.send_notices()
    if has_files:
        blocking(partial(do_chores_after_a_commit, new))
    return new


def step_number(run_id: str, step_id: str | int) -> int:
    if found := re.fullmatch(rf"(?:{re.escape(run_id)}:)?([0-9]{{1,15}})", str(step_id)):
        return int(found[1])
    if found := re.match(rf"{re.escape(run_id)}/([0-9]+)/", str(step_id)):
        message = f"{one_line(str(step_id))} is a step of a child run, which cannot be forked."
        raise InvalidArgument(message, f"Fork at {run_id}:{found[1]}, which starts the children again.")
    message = f"{one_line(str(step_id))!r} is not a step of the run {run_id}."
    raise InvalidArgument(message, f"Give its number, or its id, such as {run_id}:1.")


def _require_forkable(live: LiveTree, run: Node, machine: Machine) -> None:
    if live.backend.has_copies:
        raise InvalidArgument(
            f"This is a copy of the run {run.id}, from a snapshot or from Temporal, so it cannot be forked.",
            "Keep a snapshot from before the step, use LangGraph's time travel, or start a new run.",
        )
    if live.tree.root.machine.backlog or machine.backlog:
        raise InvalidArgument(
            "A backlog cannot be forked, since its tasks have landed on a branch.",
            "Use `phasegate resume RUN/TASK` for a task that has stopped, or start a new run with the tasks to redo.",
        )
    if run.parent:
        step = live.tree.lineage(run)[1].link.step
        message = f"{run.id} is a child run, which cannot be forked."
        raise InvalidArgument(message, f"Fork {live.tree.root_id} at step {step}, which starts the children again.")


def _require_files(origin: Context, wanted: str, step: int) -> None:
    """Refuse unless the files are the tree `wanted`. Only a person changes them, with the patch that this leaves."""
    from phasegate.judges.watcher import trees_of  # Only a machine that watches the files loads any git code.

    trees = trees_of(origin)
    if not wanted:
        return
    if not trees.has([wanted]):
        message = f"The files from before step {step} can no longer be read from {trees.folder}."
        raise InvalidArgument(message, "Start a new run.")
    if (now := trees.take()) != wanted:
        (patch := trees.folder / f"back-to-step-{step}-from-{now[:12]}.patch").write_bytes(trees.patch(now, wanted))
        command = shlex.join(["git", "-C", str(origin.cwd), "apply", str(patch)])
        raise InvalidArgument(
            f"The files are no longer as they were before step {step}.",
            f"This puts them back, and the same with -R undoes that: {command}",
        )


def _copy_trees(origin: Context, fork: Context) -> None:
    """The fork's diffs and baselines must outlast the pruning of its origin."""
    if fork.folder:
        fork.folder.make_logs()
    import shutil

    shutil.copytree(
        origin.trees_folder, fork.trees_folder, ignore=shutil.ignore_patterns("*.patch"), dirs_exist_ok=True
    )
