"""A run as plain JSON data, with the children that its step still needs, for hosts that keep state themselves."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from attrs import evolve

from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import InvalidArgument, StoreError
from phasegate.contract.tasks import StoredTask, packed
from phasegate.definition.machine import COMPLETED, STOPS, Machine, machine_from_text
from phasegate.engine.counters import Counters
from phasegate.engine.handoff import Handoff
from phasegate.engine.metrics import Tally, TaskResult
from phasegate.engine.position import Position
from phasegate.storage.codec import from_data, to_data
from phasegate.text.phrases import one_line
from phasegate.tree.children import machine_for
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

FORMAT = 3


def write_snapshot(tree: Tree, summed: Callable[[Node], Node]) -> dict[str, Any]:
    """`summed` gives a run with its tally and its tasks' results up to date."""
    machine = tree.root.machine
    return {"format": FORMAT, "machine": machine.name, "routing": machine.routing} | data_of(tree, tree.root, summed)


def data_of(tree: Tree, run: Node, summed: Callable[[Node], Node] = lambda run: run) -> dict[str, Any]:
    children = [data_of(tree, child, summed) for child in tree.present_children(run)]
    return data_of_one(tree, summed(run)) | ({"children": children} if children else {})


def data_of_one(tree: Tree, run: Node) -> dict[str, Any]:
    """A run without its children."""
    position, results = run.position, run.results if run.machine.has_steps_after_tasks else ()
    if run.parent and run.state == COMPLETED:
        # A join needs its result. To judge the files, it also needs who was asked, and what each of them accepted.
        is_review = any(above.position.files.concerns for above in tree.ancestors(run))
        handoff = Handoff(last=position.handoff.last, outcomes=position.handoff.outcomes if is_review else {})
        visited = position.visited if tree.root.machine.watches else {}
        position = evolve(position, handoff=handoff, counters=Counters(), visited=visited)
        results = ()
    data = {
        "brief": to_data(tree.own_assignment(run)),
        "tasks": [to_data(task) for task in packed(run.task_specs())],
        "position": to_data(position),
        "tally": to_data(run.tally),
    }
    if results:
        data["results"] = [to_data(result) for result in results]
    if run.time_to_answer and run.entered is not None:
        data["entered"] = run.entered
    if run.history is not None:
        data["history"] = list(run.history)
    if run.parent and run.machine != machine_for(tree[run.parent].machine, run.link.state, run.link.name):
        data["mended"] = [run.machine.text, run.machine.name]
    return data


def nodes_from(data: Mapping[str, Any], machine: Machine | None, parent: Node | None = None) -> Iterator[Node]:
    """The run that `data_of` wrote, and then its descendants. By default a child's machine is found in its parent's."""
    tasks, position = from_data(data.get("tasks"), tuple[StoredTask, ...]), from_data(data.get("position"), Position)
    if not 0 <= position.plan.finished <= position.plan.started <= position.plan.total == len(tasks):
        raise ValueError("its tasks do not add up")
    assignment, tally = from_data(data.get("brief"), Assignment), from_data(data.get("tally"), Tally)
    if parent:
        if (link := assignment.link) is None:
            raise ValueError("a child run has no link to its parent")
        mended = machine_from_text(*data["mended"]) if "mended" in data else None
        assignment = parent.handed_down(assignment)
        machine = machine or mended or machine_for(parent.machine, link.state, link.name)
    if machine is None:
        raise ValueError(f"its machine has no place for {position.run_id}")
    results = from_data(data.get("results", ()), tuple[TaskResult, ...])
    history = from_data(data["history"], tuple[str, ...]) if "history" in data else None
    # Before format 3, the time of the last entry is the nearest that is known.
    entered, parent_id = from_data(data.get("entered", tally.at), float), parent.id if parent else None
    yield (run := Node(machine, assignment, position, tasks, parent_id, tally, results, history, entered))
    for child in data.get("children", ()):
        yield from nodes_from(child, None, run)


def without_decimals(data: Any) -> Any:
    """The data with each large whole number as it was, before a host that has no room for one made it a `Decimal`."""
    if isinstance(data, dict):
        return {key: without_decimals(part) for key, part in data.items()}
    if isinstance(data, list):
        return [without_decimals(part) for part in data]
    return int(data) if isinstance(data, Decimal) and data.as_tuple().exponent == 0 else data


def read_snapshot(machine: Machine, data: Mapping[str, Any]) -> Tree:
    """Refuses data that is not a snapshot, is newer than this release, or does not fit the machine."""
    version = data.get("format") if isinstance(data, Mapping) else None
    if type(version) is not int or version < 1:
        raise StoreError("This is not a phasegate snapshot: it has no format version.", "Pass what `snapshot()` gave.")
    if version > FORMAT:
        raise StoreError(
            f"The snapshot has format {version}, and this phasegate reads up to format {FORMAT}.",
            "Upgrade phasegate to restore it.",
        )
    try:
        name, routing = from_data(data.get("machine"), str), from_data(data.get("routing"), str)
        if routing != machine.routing:
            raise InvalidArgument(
                f"The snapshot's machine, {name}, has other states, cells or checks than this {machine.name}.",
                "Restore it with the machine that the run follows. To change that, resume with a mended one.",
            )
        root, *below = nodes_from(without_decimals(data), machine)
        if root.state not in (*machine.states, *STOPS):
            raise ValueError("its state is not one of the machine's")
    except InvalidArgument:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise StoreError(f"The snapshot is damaged ({one_line(str(error))}).", "Restore an earlier one.") from error
    return Tree(root.id).with_nodes([_upgraded(root) if version == 1 else root, *below])


def _upgraded(run: Node) -> Node:
    """Format 1 kept the FAILUREs' order in an object's keys. If those were sorted, `last` may still tell the newest."""
    handoff = run.position.handoff
    failures = dict(sorted(handoff.failures.items(), key=lambda item: item[1] == handoff.last))
    return evolve(run, position=evolve(run.position, handoff=evolve(handoff, failures=failures)))
