"""A run as plain JSON data, for hosts that keep state themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import define

from phasegate.contract.arguments import Brief
from phasegate.contract.exceptions import InvalidArgument, StoreError
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Handoff, Position
from phasegate.runtime.live import Core
from phasegate.storage.codec import from_data, to_data
from phasegate.text.phrases import one_line

FORMAT = 2


@define
class Snapshot:
    format: int
    machine: str
    routing: str
    brief: Brief
    tasks: tuple[str, ...]
    position: Position
    tally: Tally


def take(core: Core) -> dict[str, Any]:
    snapshot = Snapshot(
        FORMAT, core.machine.name, core.machine.routing, core.brief, core.all_tasks(), core.position, core.tally()
    )
    data: dict[str, Any] = to_data(snapshot)
    return data


def read(machine: Machine, data: Mapping[str, Any]) -> Snapshot:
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
        snapshot = from_data(dict(data), Snapshot)
        position, plan = snapshot.position, snapshot.position.plan
        if not 0 <= plan.finished <= plan.started <= plan.total == len(snapshot.tasks):
            raise ValueError("its tasks do not add up")
        if snapshot.routing == machine.routing and position.state not in (*machine.states, *STOPS):
            raise ValueError("its state is not one of the machine's")
    except ValueError as error:
        raise StoreError(f"The snapshot is damaged ({one_line(str(error))}).", "Restore an earlier one.") from error
    if snapshot.routing != machine.routing:
        raise InvalidArgument(
            f"The snapshot's machine, {snapshot.machine}, has other states, cells or checks than this {machine.name}.",
            "Restore it with the machine that the run follows. To change that, resume with a mended one.",
        )
    if version == 1:
        _settle_feedback(snapshot.position.handoff)
    return snapshot


def _settle_feedback(handoff: Handoff) -> None:
    """Format 1 kept the FAILUREs' order in an object's keys. If those were sorted, `last` may still tell the newest."""
    handoff.failures = dict(sorted(handoff.failures.items(), key=lambda item: item[1] == handoff.last))
