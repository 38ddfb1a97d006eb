"""A run's concerns and its children's, as a person or a script is shown them."""

from collections.abc import Iterator
from typing import Any

from phasegate.contract.concerns import OF_THE_FILES, Concern
from phasegate.definition.machine import COMPLETED
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import tree_of
from phasegate.text.phrases import one_line

_MOST_EVIDENCE = 5


def concerns_of(run: Run) -> list[tuple[str, int | None, Concern]]:
    """Each concern, past or present, with its run's id and its task's number."""
    if not run.machine.watches:
        return []
    position = node_of(run).position
    own = [(concern.task, concern) for concern in position.files.earlier_concerns]
    own += [(position.plan.current, concern) for concern in position.files.concerns if not run.machine.is_branch]
    if run.state == COMPLETED:  # A join passes the rest to its parent.
        is_top = run.parent is None or run.machine.is_task
        own = [
            (task, c)
            for task, c in own
            if (c.accepted_by and (is_top or c.name in OF_THE_FILES)) or (not is_top and _awaits_join(run, c))
        ]
    below = [found for child in run.children for found in concerns_of(child)]
    return [(run.id, None if run.machine.is_task else task, concern) for task, concern in own] + below


def _awaits_join(child: Run, concern: Concern) -> bool:
    """Whether the child's parent has yet to take the concern over."""
    tree, node = tree_of(child), node_of(child)
    parent = tree[node.parent or ""]
    is_taken = any(held.name == concern.name and concern.why in held.why for held in parent.position.files.concerns)
    return not is_taken and any(each.id == node.id for each in tree.present_children(parent))


def concerns_data(run: Run) -> list[dict[str, Any]]:
    return [{"run": run_id, "task": task, **concern.to_dict()} for run_id, task, concern in concerns_of(run)]


def concern_lines(run: Run) -> Iterator[str]:
    if found := concerns_of(run):
        yield "Concerns:"
    for run_id, task, concern in found:
        whose = f"{run_id}: " if run_id != run.id else f"task {task}: " if task else ""
        yield f"  {whose}{one_line(str(concern), 1_200)}"
        yield from (f"    | {one_line(item, 400)}" for item in concern.evidence[:_MOST_EVIDENCE])
        if len(concern.evidence) > _MOST_EVIDENCE:
            yield "    | `status --json` has the rest."
