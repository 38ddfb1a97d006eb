"""What a person calls a task or a child run. Commands take ids, such as `night/T2/4/1`, which say little."""

import re
from collections.abc import Iterable

from phasegate.contract.tasks import TaskSpec
from phasegate.runtime.run import Run, Task, node_of
from phasegate.runtime.view import tree_of
from phasegate.text.phrases import one_line


def name_of(run_id: str, top: Run) -> str:
    """The way down from `top`, such as `T2 > REVIEW > security` or `BUILD > item 3`. Empty for `top` itself."""
    if run_id == top.id:
        return ""
    nodes = tree_of(top).nodes
    if (node := nodes.get(run_id)) is None or node.parent is None:
        return run_id.removeprefix(f"{top.id}/")
    link, parent = node.link, nodes[node.parent]
    way = [name_of(parent.id, top)]
    if not (node.machine.is_task or (parent.machine.is_branch and parent is not node_of(top))):
        way.append(link.state)  # A branch's one state has the branch's name, which is there already.
    if link.name != link.state or node.machine.is_task:
        way.append(link.name if link.item is None else f"item {link.name}")
    return " > ".join(filter(None, way))


def without_id(task_id: str, text: str) -> str:
    """A task's text, to stand beside its id. That of a tasks file often begins with it."""
    return re.sub(rf"\A\s*{re.escape(task_id)}[:.)]?\s+(?:- )?", "", text)


def title(task_id: str, text: str) -> str:
    """A task's first line, to stand beside its id."""
    return one_line(without_id(task_id, text).strip().partition("\n")[0], 70)


def tasks_named(tasks: Iterable[Task | TaskSpec]) -> str:
    """For a sentence. A number alone would read as a count, and may not be in the tasks file, so it gets its title."""
    names = (f'task {t.id} "{title(t.id, t.text)}"' if t.id[0].isdigit() else t.id for t in tasks)
    return one_line(", ".join(names), 2_000)
