"""A manual state's `timeout`: when it has passed, the step ends in a TIMEOUT, and the machine decides what follows."""

from collections.abc import Callable
from datetime import UTC, datetime

from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import StaleStep
from phasegate.contract.outcomes import Timeout
from phasegate.tree.node import Node
from phasegate.tree.schedule import awaits_approval
from phasegate.tree.tree import Tree


def deadlines(tree: Tree, entered: Callable[[Node], float | None] = lambda run: run.entered) -> dict[Node, float]:
    """When each step that waits for a person runs out of time. One that a handler has begun is not among them."""
    return {
        run: since + run.time_to_answer
        for run in (() if tree.dry else tree.unfinished(tree.root))
        if run.time_to_answer and awaits_approval(tree, run) and not run.position.attempts.starts
        if (since := entered(run)) is not None
    }


def unanswered(run: Node, deadline: float) -> Result:
    when = datetime.fromtimestamp(deadline, UTC).isoformat(timespec="seconds")
    outcome = Timeout(f"No one answered in {run.state} in time.", when, ["A person's answer."], "No one answered.")
    return Result(outcome, author=Author.ENGINE)


def too_late(run_id: str) -> StaleStep:
    return StaleStep(
        f"The deadline for an answer in the run {run_id} has passed, so the step ended in a TIMEOUT.",
        "`phasegate status` shows where the run now stands.",
    )
