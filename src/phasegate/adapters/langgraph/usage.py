"""Keep what an attempt had used when its LangGraph node was interrupted, raised, was cancelled or was killed.

Such a node writes no state. So each new total becomes a pending write of the checkpoint that the node ran from, under a
task id that LangGraph does not know, and so passes over. The node that finishes counts the last total of each earlier
call, and leads to a new checkpoint, which has none. The writes are a stored format: each is a run's id and the fields
of a `Usage`, and may go on with the call's id, the total's number in that call, and the fork's name.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any
from uuid import uuid4

from attrs import asdict, define, field
from langchain_core.runnables import RunnableConfig

from phasegate.adapters.langgraph.forks import checkpoint_of
from phasegate.contract.events import CUT_OFF, Usage, added
from phasegate.contract.trail import Entry, Kind
from phasegate.runtime.live import LiveTree

_CHANNEL = "phasegate_usage"


@define
class KeptUsage:
    """For one call of a node. `ask` calls the checkpointer's method of a given name, or that method's async twin."""

    config: RunnableConfig
    fork: str
    ask: Callable[..., Awaitable[Any]]
    send: Callable[..., object]
    """Calls the checkpointer's `put_writes` from any thread. Under `ainvoke` it does not wait."""
    _watched: tuple[LiveTree, Sequence[Entry]] | None = None
    _call: str = field(factory=lambda: uuid4().hex)
    _numbers: Iterator[int] = field(factory=count)

    def watch(self, live: LiveTree, entries: Sequence[Entry]) -> None:
        """`entries` will be those that the node makes."""
        self._watched, live.on_usage = (live, entries), self._keep_so_far

    async def earlier(self, state: Mapping[str, Any]) -> list[tuple[str, Usage]]:
        """What each earlier call of the node used, and for which run. Only an invocation's first node has had any."""
        found, place = [], None if state.get("under_way") else checkpoint_of(self.config)
        while place and (saved := await self.ask("get_tuple", place)):
            if saved.checkpoint["channel_values"].get("entries") != state.get("entries"):
                break
            found += [value for _, channel, value in saved.pending_writes or () if channel == _CHANNEL]
            # `update_state` and a replay copy the checkpoint without its writes. A new branch leaves those behind.
            goes_on = saved.metadata.get("source") != "loop" and self.fork == state.get("fork", "")
            place = saved.parent_config if goes_on else None
        # A write with no call's id is the only one of its call.
        writes: list[Any] = [(*write, number, 0, self.fork)[:5] for number, write in enumerate(found)]
        writes.sort(key=lambda write: write[3])
        last = {call: (run_id, Usage(**used)) for run_id, used, call, _, fork in writes if fork == self.fork}
        return list(last.values())

    def _keep_so_far(self, run_id: str, used: Usage) -> None:
        """If this total stays the last, the process was killed, and more may have been used."""
        if place := checkpoint_of(self.config):
            self.send(place, *self._write(run_id, added(used, CUT_OFF)))

    def _write(self, run_id: str, used: Usage) -> tuple[list[tuple[str, list[object]]], str]:
        return [(_CHANNEL, [run_id, asdict(used), self._call, next(self._numbers), self.fork])], str(uuid4())

    async def keep(self) -> None:
        """Store what this call's attempt has used. A plain handler outlives a cancel, so its meter is read too."""
        if self._watched and (place := checkpoint_of(self.config)):
            live, entries = self._watched
            for begun in [entry for entry in entries if entry.kind is Kind.ATTEMPT][:1]:
                since = [entry.usage for entry in entries if entry.run_id == begun.run_id and entry.seq > begun.seq]
                if (used := added(live.meter(begun.run_id).used, *since)) != Usage():
                    await self.ask("put_writes", place, *self._write(begun.run_id, used))
