"""What a thread stores: the graph's state, and the trail that its checkpoints add up to."""

import json
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any

from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.types import StateSnapshot
from typing_extensions import TypedDict  # Before Python 3.12, pydantic makes no schema of `typing`'s.

from phasegate.adapters.langgraph.channel import SNAPSHOT_CHANNEL
from phasegate.contract.trail import Entry, Kind
from phasegate.storage.codec import from_data
from phasegate.storage.snapshot import without_decimals


class Input(TypedDict, total=False):
    # They last for one step, so that a thread's next run does not inherit them.
    goal: Annotated[str, EphemeralValue]
    tasks: Annotated[list[str | dict[str, Any]], EphemeralValue]
    inputs: Annotated[dict[str, Any], EphemeralValue]
    run_id: Annotated[str, EphemeralValue]
    cwd: Annotated[str, EphemeralValue]


class RunState(Input, total=False):
    """The graph's state. A parent graph declares the keys that it wants to give or get."""

    run: dict[str, Any]
    """The run's snapshot, which `Run.restore` takes."""
    entries: list[dict[str, Any]]
    """What the latest node added to the run's trail, and to its children's."""
    state: str
    exit_code: int | None
    outcome: dict[str, Any] | None
    """`run.outcome()`, while the run is stopped."""
    fork: str
    """After time travel, the name of the new branch. It is part of each `step.id` there."""


class NodeState(RunState, total=False):
    under_way: Annotated[bool, UntrackedValue]
    """It is never stored, so only the first node of an invocation finds it missing."""


class CompactState(NodeState, total=False):
    run: Annotated[dict[str, Any], SNAPSHOT_CHANNEL]


def storable(data: object) -> Any:
    """A checkpointer fails on a whole number past 64 bits, but takes it as a `Decimal`, which no JSON data holds."""
    return json.loads(json.dumps(data), parse_int=lambda text: int(text) if abs(int(text)) < 2**63 else Decimal(text))


def read_trail(history: Iterable[StateSnapshot]) -> list[Entry]:
    """The trail of a thread's latest run, from `get_state_history`. Branches left by time travel are not in it."""
    found: dict[int, Entry] = {}
    wanted = None
    for checkpoint in history:
        if wanted not in (None, checkpoint.config["configurable"]["checkpoint_id"]):
            continue
        own = checkpoint.values.get("run", {}).get("position", {}).get("run_id")
        stored = without_decimals(checkpoint.values.get("entries", ()))
        entries = [from_data(data, Entry) for data in stored if data["run_id"] == own]
        found |= {entry.seq: entry for entry in entries}
        if not checkpoint.parent_config or any(entry.kind is Kind.START for entry in entries):
            break
        wanted = checkpoint.parent_config["configurable"]["checkpoint_id"]
    return [found[seq] for seq in sorted(found)]
