"""Tell a fork of a LangGraph thread from a thread that merely goes on, so that a fork's steps get ids of their own.

LangGraph does not tell a node which it is. But a thread that goes on, even after a crash or an interrupt, has the state
that its latest node left, and a fork has an older one. So the first node of each invocation compares the two. It names
a fork after a checkpoint, not at random, so that it comes to the same name if it is run again.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

_LEFT_BY_NODES: dict[str, Any] = {"filter": {"source": "loop"}, "limit": 2}


def fork_of(state: Mapping[str, Any], config: RunnableConfig, *, starts: bool) -> str:
    """The name of the fork that a node is on, or "" if there has been none. `starts` says that it starts a run."""
    saver = _saver_to_ask(state, config)
    newest = list(saver.list(_thread(config), **_LEFT_BY_NODES)) if saver else []
    return _named(state, config, newest, starts)


async def afork_of(state: Mapping[str, Any], config: RunnableConfig, *, starts: bool) -> str:
    saver = _saver_to_ask(state, config)
    newest = [saved async for saved in saver.alist(_thread(config), **_LEFT_BY_NODES)] if saver else []
    return _named(state, config, newest, starts)


def saver_of(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    return config["configurable"].get("__pregel_checkpointer")


def checkpoint_of(config: RunnableConfig) -> RunnableConfig | None:
    """The checkpoint that a node runs from, or None if its graph has no checkpointer."""
    if not saver_of(config):
        return None
    thread = _thread(config)["configurable"]
    here = config["configurable"]["checkpoint_map"][thread["checkpoint_ns"]]
    return {"configurable": thread | {"checkpoint_id": here}}


def _saver_to_ask(state: Mapping[str, Any], config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    return None if state.get("under_way") else saver_of(config)


def _thread(config: RunnableConfig) -> RunnableConfig:
    """A node's namespace is its graph's, with a last part of its own."""
    given = config["configurable"]
    namespace = given["checkpoint_ns"].rpartition("|")[0]
    return {"configurable": {"thread_id": given["thread_id"], "checkpoint_ns": namespace}}


def _named(state: Mapping[str, Any], config: RunnableConfig, newest: Sequence[CheckpointTuple], starts: bool) -> str:
    inherited: str = state.get("fork", "")
    if not _saver_to_ask(state, config):
        return inherited
    above = dict(config["configurable"]["checkpoint_map"])
    here = above.pop(_thread(config)["configurable"]["checkpoint_ns"])
    if starts and above and state.get("run_id"):
        # A parent's fork starts its subgraph afresh, under the same run id. Only the parent's checkpoint differs.
        return _name(max(above.values()))
    # A new input has just made a checkpoint of its own, which shows nothing of what went before.
    latest = next((saved for saved in newest if not (starts and saved.checkpoint["id"] == here)), None)
    # A thread's earlier run may have had the id that a new input gives.
    may_repeat = bool(state.get("run_id") and state.get("entries")) if starts else _is_set_back(state)
    if latest is None or (_led_to(latest, state) and not may_repeat):
        return inherited
    # Ids rise with time. An answer to an old interrupt makes no checkpoint, so `here` would be the same for each.
    return _name(max(here, latest.checkpoint["id"]))


def _name(checkpoint_id: str) -> str:
    return hashlib.sha256(checkpoint_id.encode()).hexdigest()[:12]


def _is_set_back(state: Mapping[str, Any]) -> bool:
    """Whether the snapshot is from before the latest node's entries, as after an `update_state` of `run` alone."""
    runs = [state.get("run") or {}]
    for run in runs:
        runs += run.get("children", ())
    reached = {at["run_id"]: at["seq"] for run in runs if (at := run.get("position"))}
    entries = state.get("entries") or ()
    are_ahead = [entry["seq"] > reached[entry["run_id"]] for entry in entries if entry["run_id"] in reached]
    return any(are_ahead) or bool(entries and not are_ahead)


def _led_to(saved: CheckpointTuple, state: Mapping[str, Any]) -> bool:
    """Whether the state is the checkpoint's, or that of a node which ran from it and was cut off after its writes."""
    written = {key: value for _, key, value in saved.pending_writes or ()}
    candidates = [saved.checkpoint["channel_values"], *([written] if "entries" in written else [])]
    return any(all(values.get(key) == state.get(key) for key in ("entries", "fork")) for values in candidates)
