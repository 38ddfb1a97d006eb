"""Which of the root run's tasks a step belongs to, and what follows from that for its tests."""

from phasegate.contract.tasks import MAY_CHANGE_TESTS, Status
from phasegate.execution.context import Context


def tasks_so_far(context: Context) -> list[str]:
    """The ids of the tasks whose work is sure to be in the step's files. Its own is the last."""
    root, *below = context.tree.lineage(context.run)
    if below and below[0].machine.is_task:
        return [*below[0].link.needed, below[0].link.name]
    plan, numbered = root.position.plan, enumerate(root.task_specs(), 1)
    return [task.id for number, task in numbered if plan.status(number) in (Status.DONE, Status.ACTIVE)]


def may_change_tests(context: Context) -> bool:
    """Whether a person has given leave: by a resume, or in a task of their own. A planner's task cannot give it."""
    root, *below = context.tree.lineage(context.run)
    if context.unprotected:
        return True
    is_in_task = root.position.plan.current or (below and below[0].machine.is_task)
    own = tasks_so_far(context)[-1] if is_in_task else None
    if added := next((task for task in root.tally.added if task.id == own), None):
        return added.text.rstrip().endswith(MAY_CHANGE_TESTS)
    if not root.tasks:  # The goal is the only task that the run began with.
        return root.assignment.goal.rstrip().endswith(MAY_CHANGE_TESTS)
    return own in root.assignment.may_change_tests
