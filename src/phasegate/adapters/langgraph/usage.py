"""Keep what an attempt had used when its LangGraph node was interrupted, raised or was cancelled.

Such a node writes no state. So the figure becomes a pending write of the checkpoint that the node ran from, under a
task id that LangGraph does not know, and so passes over. The node that finishes counts them all, and leads to a new
checkpoint, which has none. The writes are a stored format: each is a run's id and the fields of a `Usage`.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any
from uuid import uuid4

from attrs import asdict, define
from langchain_core.runnables import RunnableConfig

from phasegate.adapters.langgraph.forks import checkpoint_of
from phasegate.contract.events import Usage, added
from phasegate.contract.trail import Entry, Kind
from phasegate.runtime.live import LiveTree

_CHANNEL = "phasegate_usage"


@define
class KeptUsage:
    """For one call of a node. `ask` calls the checkpointer's method of a given name, or that method's async twin."""

    config: RunnableConfig
    ask: Callable[..., Awaitable[Any]]
    watched: tuple[LiveTree, Sequence[Entry]] | None = None
    """The node's runs, and the entries that it has made so far."""

    async def earlier(self, state: Mapping[str, Any], fork: str) -> list[tuple[str, Usage]]:
        """What each earlier call of the node used, and for which run. Only an invocation's first node has had any."""
        found, place = [], None if state.get("under_way") else checkpoint_of(self.config)
        while place and (saved := await self.ask("get_tuple", place)):
            if saved.checkpoint["channel_values"].get("entries") != state.get("entries"):
                break
            found += [value for _, channel, value in saved.pending_writes or () if channel == _CHANNEL]
            # `update_state` and a replay copy the checkpoint without its writes. A new branch leaves those behind.
            goes_on = saved.metadata.get("source") != "loop" and fork == state.get("fork", "")
            place = saved.parent_config if goes_on else None
        return [(run_id, Usage(**figures)) for run_id, figures in found]

    async def keep(self) -> None:
        """Store what this call's attempt has used. A plain handler outlives a cancel, so its meter is read too."""
        if self.watched and (place := checkpoint_of(self.config)):
            live, entries = self.watched
            for begun in [entry for entry in entries if entry.kind is Kind.ATTEMPT][:1]:
                since = [entry.usage for entry in entries if entry.run_id == begun.run_id and entry.seq > begun.seq]
                if (used := added(live.meter(begun.run_id).used, *since)) != Usage():
                    await self.ask("put_writes", place, [(_CHANNEL, [begun.run_id, asdict(used)])], str(uuid4()))
