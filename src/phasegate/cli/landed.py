"""Leave out the tasks that earlier nights have landed, and say where git and the tasks file disagree."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from phasegate.backlog.history import Earlier, earlier_nights, reverted
from phasegate.backlog.ticking import lacking_in
from phasegate.cli.session import say
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import TaskSpec
from phasegate.evidence.objects import Objects
from phasegate.runtime.backlog_view import clone_of
from phasegate.runtime.run import Run
from phasegate.tasks.file import Reading
from phasegate.text.phrases import counted, one_line
from phasegate.views.names import tasks_named, title


def without_landed(tasks: Sequence[TaskSpec], cwd: Path, *, error: bool = True) -> tuple[TaskSpec, ...]:
    """The tasks that are still to do. A need of one that has landed is met. `error` picks the stream to say so on."""
    earlier = earlier_nights(cwd, tasks)
    if lines := [*_landed_lines(tasks, earlier.landed), *_unmerged_lines(tasks, earlier)]:
        say(*lines, error=error)
    left = (task for task in tasks if task.id not in earlier.landed)
    return tuple(evolve(task, needs=tuple(n for n in task.needs if n not in earlier.landed)) for task in left)


def still_to_do(tasks: Sequence[TaskSpec], cwd: Path) -> tuple[TaskSpec, ...]:
    """The same for a new run, which with no tasks would take its goal for one."""
    if not (left := without_landed(tasks, cwd)):
        raise InvalidArgument("Every open task has landed already.", "Add a task, or do them again with --again.")
    return left


def say_reverted(reading: Reading, cwd: Path, *, error: bool = True, starting: bool = False) -> None:
    """Name each task that its file has as done, though its work was taken out again.

    A tick is a person's word, so the task is not done again. But no work is `starting` on top of what is not there.
    """
    found = reverted(cwd, reading.done) if reading.done else []
    remedy = "To have one done again, untick it. If it is done or no longer wanted, reword or remove it."
    if starting and (needed := tasks_named(task for task in found if task.id.lower() in reading.needed)):
        raise InvalidArgument(f"Open tasks need work that is marked as done, but reverted in git: {needed}.", remedy)
    if found:
        lines = (f"  {one_line(task.id)}  {title(task.id, task.text)}" for task in found)
        say("Marked as done, but reverted in git:", *lines, remedy, error=error)


def say_unticked(run: Run, tasks: Sequence[TaskSpec]) -> None:
    """Name the files in which `tick` will not find some of these tasks."""
    if run.machine.backlog and run.machine.backlog.tick and (clone := clone_of(run)):
        shared = clone.repository.common_dir
        origins = [task.origin for task in tasks if task.origin]
        if lacking := lacking_in(Objects(shared / "objects", shared), clone.branch.tip(), origins):
            files = one_line(", ".join(dict.fromkeys(task.file for task in lacking)), 200)
            say(
                f"`tick` will miss {counted(len(lacking), 'task')} that the branch has no committed copy of: {files}.",
                "Tick those yourself. Next time, commit the tasks to this repository before the run starts.",
                error=True,
            )


def _landed_lines(tasks: Sequence[TaskSpec], landed: Mapping[str, str]) -> Iterator[str]:
    if landed:
        yield f"A backlog leaves out {counted(len(landed), 'task')} already landed, unless it is run with --again:"
    for task in tasks:
        if commit := landed.get(task.id):
            yield f"  {task.id} landed as {commit[:10]}: {title(task.id, task.text)}"


def _unmerged_lines(tasks: Sequence[TaskSpec], earlier: Earlier) -> Iterator[str]:
    unmerged = earlier.unmerged
    for branch in dict.fromkeys(unmerged.values()):
        names = tasks_named(task for task in tasks if unmerged.get(task.id) == branch)
        if branch in earlier.taken_from:
            yield f"HEAD took some tasks of the branch {branch}, but not {names}. A backlog does that work again."
        else:
            remedy = "Merge it first, or that work is done again."
            yield f"The branch {branch} already has {names}, but is not merged. {remedy}"
