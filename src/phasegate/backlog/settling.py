"""Keep a task's status in step with the branch: it is done exactly when its commit is there.

The branch moves before LAND's SUCCESS is stored. A crash, a cancel or a skip can come in between, so a new driver, and
whoever would give a task up, first stores the SUCCESS of each task that has its receipt.
"""

from collections.abc import Iterable, Iterator

from phasegate.backlog.branch import Branch
from phasegate.contract.events import Author, Result, Resume
from phasegate.contract.exceptions import RunStopped
from phasegate.contract.outcomes import Success
from phasegate.definition.backlog import LAND
from phasegate.text.phrases import counted
from phasegate.tree.node import Node


def landed(run: Node, branch: Branch, commit: str | None, flaky: Iterable[str] = ()) -> Success:
    """LAND's SUCCESS."""
    assert run.machine.backlog
    checks = [f"{counted(len(run.machine.backlog.verify), 'command')} passed on a clean checkout."]
    data = {name: value for name, value in {"commit": commit, "flaky": list(flaky)}.items() if value}
    if commit is None:
        return Success(f"It changes nothing on {branch.name}, so there is no commit.", [], checks, [], data=data)
    return Success(f"Landed on {branch.name} as {commit[:10]}.", [], checks, [], data=data)


def unrecorded(branch: Branch, runs: Iterable[Node]) -> Iterator[tuple[str, Resume | Result]]:
    """The events that would complete those of the runs that have landed, each with its run's id."""
    for run in runs:
        stop = run.position.stop
        if (stop.resumes_in if stop else run.state) == LAND and (commit := branch.landed_commit(run.id)):
            if stop:
                yield run.id, Resume("Its commit is on the branch.")
            yield run.id, Result(landed(run, branch, commit), author=Author.ENGINE)


def refuse_if_landed(branch: Branch, run: Node) -> None:
    if commit := branch.landed_commit(run.id):
        raise RunStopped(
            f"The task {run.id} has landed on {branch.name} as {commit[:10]}, so it is too late to give it up.",
            "To take it out, revert that commit once you have merged the branch.",
        )
