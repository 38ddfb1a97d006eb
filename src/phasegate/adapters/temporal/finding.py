"""Find the run that a name stands for: a root's id, a child's id, or on the command line a prefix."""

import re
from collections.abc import Iterator
from contextlib import suppress

from temporalio.client import Client

from phasegate.adapters.temporal.messages import ID_PREFIX, WORKFLOW, Standing
from phasegate.adapters.temporal.remote import Remote
from phasegate.adapters.temporal.server import calling
from phasegate.contract.exceptions import RunNotFound
from phasegate.text.phrases import one_line


async def find(client: Client, name: str, *, by_prefix: bool = False) -> tuple[Remote, Standing]:
    """A root's id wins over a child's, and either over a prefix."""
    try:
        return (remote := Remote(client, name)), await remote.standing()
    except RunNotFound as error:
        absent = error
    for root, rest in _splits(name):
        with suppress(RunNotFound):
            return (remote := Remote(client, root, root + rest)), await remote.standing()
    for start, rest in [(name, ""), *_splits(name)] if by_prefix else ():
        if start == "last":
            raise RunNotFound(
                "`last` names no run on Temporal, where the latest may be someone else's.", "Give the run's id."
            )
        if len(found := await _beginning_with(client, start)) > 1:
            raise RunNotFound(f"{one_line(start)!r} begins several ids: {', '.join(found)}.", "Give more of the id.")
        if found:
            return (remote := Remote(client, found[0], found[0] + rest if rest else None)), await remote.standing()
    raise absent


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a root's and some `/STEP/NAME` parts, the longest root first."""
    root = name
    while child := re.fullmatch(r"(.+)/[0-9]+/[^/]+", root):
        root = child[1]
        yield root, name.removeprefix(root)


async def _beginning_with(client: Client, name: str) -> list[str]:
    # Only plain characters go into the query.
    if not re.fullmatch(r"[\w .:/@-]+", name):
        return []
    query = f"WorkflowType = '{WORKFLOW}' AND WorkflowId STARTS_WITH '{ID_PREFIX}{name}'"
    with calling():
        listed = client.list_workflows(f"{query} AND ExecutionStatus != 'ContinuedAsNew'", limit=6)
        ids = {execution.id.removeprefix(ID_PREFIX) async for execution in listed}
    return sorted(run_id for run_id in ids if run_id.startswith(name))
