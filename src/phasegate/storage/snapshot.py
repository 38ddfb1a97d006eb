"""A run as plain JSON data, for hosts that keep state themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import InvalidArgument, StoreError
from phasegate.contract.tasks import StoredTask
from phasegate.definition.machine import STOPS, Machine, machine_from_text
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Position
from phasegate.engine.task_results import TaskResult
from phasegate.storage.codec import from_data, to_data
from phasegate.text.phrases import one_line

FORMAT = 3


@frozen
class Snapshot:
    assignment: Assignment
    tasks: tuple[StoredTask, ...]
    position: Position
    tally: Tally
    children: tuple[Snapshot, ...] = ()
    """The child runs that its present step still needs."""
    mended: Machine | None = None
    """A child's machine, if a person has given it another than the one that its parent's definition holds."""
    results: tuple[TaskResult, ...] = ()
    """What its tasks have achieved, if a state after them is to be told."""


def write_snapshot(machine: Machine, snapshot: Snapshot) -> dict[str, Any]:
    return {"format": FORMAT, "machine": machine.name, "routing": machine.routing} | data_of(snapshot)


def data_of(snapshot: Snapshot) -> dict[str, Any]:
    optional = {
        "children": [data_of(child) for child in snapshot.children],
        "results": [to_data(result) for result in snapshot.results],
        "mended": snapshot.mended and [snapshot.mended.text, snapshot.mended.name],
    }
    return {
        "brief": to_data(snapshot.assignment),
        "tasks": [to_data(task) for task in snapshot.tasks],
        "position": to_data(snapshot.position),
        "tally": to_data(snapshot.tally),
    } | {key: value for key, value in optional.items() if value}


def snapshot_from(data: Mapping[str, Any]) -> Snapshot:
    tasks, position = from_data(data.get("tasks"), tuple[StoredTask, ...]), from_data(data.get("position"), Position)
    if not 0 <= position.plan.finished <= position.plan.started <= position.plan.total == len(tasks):
        raise ValueError("its tasks do not add up")
    children = tuple(map(snapshot_from, data.get("children", ())))
    if not all(child.assignment.link for child in children):
        raise ValueError("a child run has no link to its parent")
    mended = machine_from_text(*data["mended"]) if "mended" in data else None
    assignment, tally = from_data(data.get("brief"), Assignment), from_data(data.get("tally"), Tally)
    results = from_data(data.get("results", ()), tuple[TaskResult, ...])
    return Snapshot(assignment, tasks, position, tally, children, mended, results)


def read_snapshot(machine: Machine, data: Mapping[str, Any]) -> Snapshot:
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
        snapshot = snapshot_from(data)
        if routing == machine.routing and snapshot.position.state not in (*machine.states, *STOPS):
            raise ValueError("its state is not one of the machine's")
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise StoreError(f"The snapshot is damaged ({one_line(str(error))}).", "Restore an earlier one.") from error
    if routing != machine.routing:
        raise InvalidArgument(
            f"The snapshot's machine, {name}, has other states, cells or checks than this {machine.name}.",
            "Restore it with the machine that the run follows. To change that, resume with a mended one.",
        )
    return _upgraded(snapshot) if version == 1 else snapshot


def _upgraded(snapshot: Snapshot) -> Snapshot:
    """Format 1 kept the FAILUREs' order in an object's keys. If those were sorted, `last` may still tell the newest."""
    handoff = snapshot.position.handoff
    failures = dict(sorted(handoff.failures.items(), key=lambda item: item[1] == handoff.last))
    return evolve(snapshot, position=evolve(snapshot.position, handoff=evolve(handoff, failures=failures)))
