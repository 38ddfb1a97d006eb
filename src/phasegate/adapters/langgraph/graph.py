"""The graph of a machine, and what its nodes do."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import evolve
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from phasegate.adapters.langgraph.channel import no_snapshot, write_for
from phasegate.adapters.langgraph.forks import afork_of, fork_of, saver_of
from phasegate.adapters.langgraph.interrupts import Carried, ask_person, guarded, handler_raised, pass_on
from phasegate.adapters.langgraph.state import CompactState, Input, NodeState, RunState, storable
from phasegate.adapters.langgraph.usage import KeptUsage
from phasegate.contract.clock import Clock
from phasegate.contract.events import Spend
from phasegate.contract.trail import Entry
from phasegate.definition.machine import CANCELLED, COMPLETED, RESUMABLE, Machine
from phasegate.engine.rules import rules_of
from phasegate.execution.async_runner import on_loop
from phasegate.execution.host import Handler
from phasegate.execution.runners import Runner, blocking
from phasegate.runtime.backlogs import refuse_backlog
from phasegate.runtime.callbacks import (
    Checks,
    Handlers,
    Listener,
    checked_checks,
    checked_handlers,
    checked_listeners,
    checked_machine,
    require_doers,
    tell,
)
from phasegate.runtime.driver import driving
from phasegate.runtime.jobs import do_chores
from phasegate.runtime.run import Run, live_of

_FIRST = "start_run"
_NO_LIMIT = 2**31 - 1
_RESERVED = re.compile(r"__|checkpoint_|configurable$")


class _Graph(StateGraph[RunState, None, Input, RunState]):
    def compile(self, *arguments: Any, **options: Any) -> Any:
        # The machine's limits end every run, and LangGraph's default would cut a long list of tasks short.
        return super().compile(*arguments, **options).with_config(recursion_limit=_NO_LIMIT)


def build_graph(
    machine: Machine,
    handlers: Handler | Handlers | None = None,
    *,
    replace: Iterable[str] = (),
    listeners: Iterable[Listener] = (),
    checks: Checks | None = None,
    clock: Clock | None = None,
    compact: bool = False,
    history: bool = False,
) -> StateGraph[RunState, None, Any, RunState]:
    """A graph to compile, with a node for each working state and each stop that a person can lift.

    `handlers` and `replace` are those of `drive`.
    With `compact`, the nodes of a long run store only what they changed, so each checkpoint needs those before it.
    With that or with `history`, the state holds the task's earlier outcomes, for `step.history`.
    """
    checked = checked_handlers(checked_machine(machine), handlers, replace)
    nodes = _Nodes(machine, checked, listeners, checks, clock, compact, history or compact)
    graph = _Graph(CompactState if compact else NodeState, input_schema=Input, output_schema=RunState)
    graph.add_node(_FIRST, _both_ways(nodes.start, starts=True), destinations=nodes.after(None))
    graph.add_edge(START, _FIRST)
    for state in (*machine.states, *RESUMABLE):
        graph.add_node(nodes.names[state], _both_ways(nodes.advance), destinations=nodes.after(state))
    return graph


class _Nodes:
    def __init__(
        self,
        machine: Machine,
        handlers: Handlers,
        listeners: Iterable[Listener],
        checks: Checks | None,
        clock: Clock | None,
        compact: bool,
        history: bool,
    ) -> None:
        # Bad arguments are refused now, and not in the middle of a thread.
        self.machine, self.listeners, self.clock = machine, checked_listeners(listeners), clock
        refuse_backlog(machine)
        require_doers(machine, handlers)
        self.handlers = {state: guarded(handler, handler_raised) for state, handler in handlers.items()}
        self.checks = {
            state: [guarded(check, pass_on) for check in given]
            for state, given in checked_checks(machine, checks).items()
        }
        self.names, self.compact, self.history = _node_names(machine), compact, history
        self._leads: dict[str | None, dict[str, None]] = {None: {machine.initial: None}}
        for rule in rules_of(machine):
            self._leads.setdefault(rule.source, {})[rule.target] = None

    def after(self, state: str | None) -> tuple[str, ...]:
        """The nodes that can follow, for drawing. A run passes through its controller, so that has no node."""
        targets = [t for lead in self._leads[state] for t in ([lead] if lead in self.names else self._leads[lead])]
        return tuple(dict.fromkeys(self.names[t] for t in targets if t in self.names and t != CANCELLED))

    async def start(self, state: RunState, fork: str, _: KeptUsage, runner: Runner) -> Command[str]:
        given: dict[str, Any] = {key: value for key, value in state.items() if key in Input.__annotations__}
        run_id = given.pop("run_id", None)
        given = {key: value for key, value in given.items() if value is not None}
        entries: list[Entry] = []
        given |= {"id": run_id, "listeners": [entries.append], "checks": self.checks, "clock": self.clock}
        # The start of a run that watches the files may run the tests, for a baseline.
        run = await runner.at_length(partial(Run.start, self.machine, **given))
        return await runner.briefly(lambda: self._leave(run, entries, fork))

    async def advance(self, state: RunState, fork: str, kept: KeptUsage, runner: Runner) -> Command[str]:
        """Every state's node. The run says which state it is in, so a `goto` from outside skips no gate."""
        entries: list[Entry] = []
        if not (snapshot := state.get("run")) or "changes" in snapshot:
            raise no_snapshot()
        run = Run.restore(self.machine, snapshot, listeners=[entries.append], checks=self.checks, clock=self.clock)
        live = live_of(run)
        live.update(partial(evolve, fork=fork))
        live.emit_refusal = "In LangGraph, `step.emit` has no reader. Use its own `get_stream_writer()`."
        earlier = await kept.earlier(state)
        kept.watch(live, entries)
        try:
            # `build_graph` has refused each handler that may not stand in.
            with driving(run, self.handlers, replace=self.handlers) as driver:
                for run_id, used in earlier:
                    await live.unblocked(runner, partial(live.commit, run_id, Spend(used)))
                # If that reached a limit, the node ends: the answer that it holds is for no other question.
                if has_moved := any(live.tree[run_id].position.stop for run_id, _ in earlier):
                    await do_chores(live, runner, as_driver=True)
                else:
                    has_moved = await driver.do_one(runner)
            if not has_moved and self.names[run.state] != END:
                await ask_person(run, runner)
        except Carried as carried:
            raise carried.args[0] from None
        return await runner.briefly(lambda: self._leave(run, entries, fork, snapshot))

    def _leave(self, run: Run, entries: list[Entry], fork: str, before: dict[str, Any] | None = None) -> Command[str]:
        update = RunState(
            run=run.snapshot(history=self.history),
            entries=[entry.to_dict() for entry in entries],
            state=run.state,
            exit_code=run.exit_code,
            outcome=None if run.exit_code is None else run.outcome().to_dict(),
        )
        stored = storable(update) | {"under_way": True} | ({"fork": fork} if fork else {})
        # A thread at rest may be pruned to its last checkpoint, so that one holds the whole run.
        if self.compact and before and not self._rests(run):
            stored["run"] = write_for(before, stored["run"])
        tell(self.listeners, entries, self.machine)
        return Command(update=stored, goto=self.names[run.state])

    def _rests(self, run: Run) -> bool:
        """Whether the run has ended, or only a person can move it."""
        return all(step.kind == "manual" and step.path not in self.handlers for step in run.steps)


def _both_ways(
    work: Callable[[RunState, str, KeptUsage, Runner], Coroutine[Any, Any, Command[str]]], *, starts: bool = False
) -> RunnableLambda[RunState, Command[str]]:
    """One node for `invoke` and `ainvoke`."""

    def invoke(state: RunState, config: RunnableConfig) -> Command[str]:
        async def ask(method: str, *arguments: object) -> Any:
            return getattr(saver_of(config), method)(*arguments)

        def send(*arguments: Any) -> None:
            if saver := saver_of(config):
                with suppress(Exception):  # It would matter only after a kill, and is no fault of the handler's.
                    saver.put_writes(*arguments)

        _restore_recursion_limit()
        kept = KeptUsage(config, fork := fork_of(state, config, starts=starts), ask, send)
        try:
            return blocking(partial(work, state, fork, kept))
        except BaseException:
            blocking(lambda _: kept.keep())
            raise

    async def ainvoke(state: RunState, config: RunnableConfig) -> Command[str]:
        async def ask(method: str, *arguments: object) -> Any:
            return await getattr(saver_of(config), f"a{method}")(*arguments)

        loop, sent = asyncio.get_running_loop(), list[Future[Any]]()

        def send(*arguments: Any) -> None:
            sent.append(asyncio.run_coroutine_threadsafe(ask("put_writes", *arguments), loop))

        _restore_recursion_limit()
        kept = KeptUsage(config, fork := await afork_of(state, config, starts=starts), ask, send)
        try:
            return await on_loop(partial(work, state, fork, kept))
        except BaseException:
            await on_loop(lambda _: kept.keep())  # A second cancel waits for this.
            raise
        finally:
            # No write outlasts its node. One that failed would have mattered only after a kill.
            await asyncio.gather(*map(asyncio.wrap_future, sent), return_exceptions=True)

    return RunnableLambda(invoke, ainvoke, name="phasegate")


def _restore_recursion_limit() -> None:
    """A graph that is invoked inside this node inherits its config, and the machine's limits would not end that one."""
    config = (var_child_runnable_config.get() or {}).copy()
    if config.get("recursion_limit") == _NO_LIMIT:
        del config["recursion_limit"]
        var_child_runnable_config.set(config)


def _node_names(machine: Machine) -> dict[str, str]:
    """Each state's node: its own name, unless LangGraph refuses that."""
    names = {COMPLETED: END, CANCELLED: END} | {stop: stop for stop in RESUMABLE}
    taken = {_FIRST, *names, *machine.states}
    for state in machine.states:
        name = re.sub("[:|]", "_", state)
        name = f"state_{name}" if _RESERVED.match(name) or name == _FIRST else name
        while name != state and name in taken:
            name += "_"
        taken.add(name)
        names[state] = name
    return names
