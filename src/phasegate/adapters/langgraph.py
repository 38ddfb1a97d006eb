"""A machine as a LangGraph graph.

The run is a snapshot in the graph's state. A node restores it, makes one attempt or takes one answer from a
person, and goes where the run went. LangGraph runs an interrupted node again from its top, so a node has no
effect of ours before its last `interrupt`: listeners hear of its entries only as it returns.
"""

import inspect
import json
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, NoReturn

from attrs import evolve

from phasegate.adapters.arguments import checked_arguments
from phasegate.contract.clock import Clock
from phasegate.contract.events import Spend
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.extras import needs
from phasegate.contract.faults import describe
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry, Kind, entry_data
from phasegate.definition.machine import CANCELLED, COMPLETED, RESUMABLE, Machine
from phasegate.engine.rules import rules_of
from phasegate.execution.async_runner import on_loop
from phasegate.execution.attempt import timed_out
from phasegate.execution.host import Handler
from phasegate.execution.runners import Runner, blocking
from phasegate.runtime import acts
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
from phasegate.runtime.run import Run, live_of, parse_act
from phasegate.storage.codec import from_data
from phasegate.views.run_data import run_data

with needs("langgraph"):
    from langchain_core.runnables import RunnableConfig, RunnableLambda
    from langchain_core.runnables.config import var_child_runnable_config
    from langgraph.channels import EphemeralValue, UntrackedValue
    from langgraph.errors import GraphBubbleUp, GraphRecursionError
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Command, StateSnapshot, interrupt
    from typing_extensions import TypedDict  # Before Python 3.12, pydantic makes no schema of `typing`'s.

    from phasegate.adapters.langgraph_channel import SNAPSHOT_CHANNEL, no_snapshot, write_for
    from phasegate.adapters.langgraph_forks import afork_of, fork_of, saver_of
    from phasegate.adapters.langgraph_usage import KeptUsage

__all__ = ["RunState", "build_graph", "read_trail"]

_FIRST = "start_run"
_NO_LIMIT = 2**31 - 1
_RESERVED = re.compile(r"__|checkpoint_|configurable$")
_RESUME: dict[str, type] = {"note": str, "to": str, "skip": bool, "resolves": list, "unprotect": bool}
_REPORT: dict[str, type] = {"by": str, "result": object}


class _Input(TypedDict, total=False):
    # They last for one step, so that a thread's next run does not inherit them.
    goal: Annotated[str, EphemeralValue]
    tasks: Annotated[list[str | dict[str, Any]], EphemeralValue]
    inputs: Annotated[dict[str, Any], EphemeralValue]
    run_id: Annotated[str, EphemeralValue]
    cwd: Annotated[str, EphemeralValue]


class RunState(_Input, total=False):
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


class _State(RunState, total=False):
    under_way: Annotated[bool, UntrackedValue]
    """It is never stored, so only the first node of an invocation finds it missing."""


class _CompactState(_State, total=False):
    run: Annotated[dict[str, Any], SNAPSHOT_CHANNEL]


class _Graph(StateGraph[RunState, None, _Input, RunState]):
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
    graph = _Graph(_CompactState if compact else _State, input_schema=_Input, output_schema=RunState)
    graph.add_node(_FIRST, _both_ways(nodes.start, starts=True), destinations=nodes.after(None))
    graph.add_edge(START, _FIRST)
    for state in (*machine.states, *RESUMABLE):
        graph.add_node(nodes.names[state], _both_ways(nodes.advance), destinations=nodes.after(state))
    return graph


def read_trail(history: Iterable[StateSnapshot]) -> list[Entry]:
    """The trail of a thread's latest run, from `get_state_history`. Branches left by time travel are not in it."""
    found: dict[int, Entry] = {}
    wanted = None
    for checkpoint in history:
        if wanted not in (None, checkpoint.config["configurable"]["checkpoint_id"]):
            continue
        own = checkpoint.values.get("run", {}).get("position", {}).get("run_id")
        entries = [from_data(data, Entry) for data in checkpoint.values.get("entries", ()) if data["run_id"] == own]
        found |= {entry.seq: entry for entry in entries}
        if not checkpoint.parent_config or any(entry.kind is Kind.START for entry in entries):
            break
        wanted = checkpoint.parent_config["configurable"]["checkpoint_id"]
    return [found[seq] for seq in sorted(found)]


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
        self.handlers = {state: _guarded(handler, _handler_raised) for state, handler in handlers.items()}
        self.checks = {
            state: [_guarded(check, _pass_on) for check in given]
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
        given: dict[str, Any] = {key: value for key, value in state.items() if key in _Input.__annotations__}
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
        earlier, kept.watched = await kept.earlier(state, fork), (live, entries)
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
                await _ask_person(run, runner)
        except _Carried as carried:
            raise carried.args[0] from None
        return await runner.briefly(lambda: self._leave(run, entries, fork, snapshot))

    def _leave(self, run: Run, entries: list[Entry], fork: str, before: dict[str, Any] | None = None) -> Command[str]:
        update = RunState(
            run=run.snapshot(history=self.history),
            entries=[entry_data(entry) for entry in entries],
            state=run.state,
            exit_code=run.exit_code,
            outcome=None if run.exit_code is None else run.outcome().to_dict(),
        )
        stored = _storable(update) | {"under_way": True} | ({"fork": fork} if fork else {})
        # A thread at rest may be pruned to its last checkpoint, so that one holds the whole run.
        if self.compact and before and not self._rests(run):
            stored["run"] = write_for(before, stored["run"])
        tell(self.listeners, entries)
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

        _restore_recursion_limit()
        fork, kept = fork_of(state, config, starts=starts), KeptUsage(config, ask)
        try:
            return blocking(partial(work, state, fork, kept))
        except BaseException:
            blocking(lambda _: kept.keep())
            raise

    async def ainvoke(state: RunState, config: RunnableConfig) -> Command[str]:
        async def ask(method: str, *arguments: object) -> Any:
            return await getattr(saver_of(config), f"a{method}")(*arguments)

        _restore_recursion_limit()
        fork, kept = await afork_of(state, config, starts=starts), KeptUsage(config, ask)
        try:
            return await on_loop(partial(work, state, fork, kept))
        except BaseException:
            await on_loop(lambda _: kept.keep())  # A second cancel waits for this.
            raise

    return RunnableLambda(invoke, ainvoke, name="phasegate")


def _restore_recursion_limit() -> None:
    """A graph that is invoked inside this node inherits its config, and the machine's limits would not end that one."""
    config = (var_child_runnable_config.get() or {}).copy()
    if config.get("recursion_limit") == _NO_LIMIT:
        del config["recursion_limit"]
        var_child_runnable_config.set(config)


def _storable(data: object) -> Any:
    """A checkpointer fails on a whole number past 64 bits, which an agent's `data` may hold. It becomes text."""
    return json.loads(json.dumps(data), parse_int=lambda digits: int(digits) if abs(int(digits)) < 2**63 else digits)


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


async def _ask_person(run: Run, runner: Runner) -> None:
    """Interrupt until an answer moves the run. Raising would wedge the thread: LangGraph replays its answers."""
    form = '{"by": "your name", "result": an outcome}' if run.step else '{"note": "what you changed"}'
    question = run_data(run) | {"answer": f'Resume with {form}, or with {{"cancel": "why"}}.', "problem": None}
    asked = live_of(run).tree.version
    while True:
        answer = interrupt(_storable(question))
        try:
            return await _take(run, answer, runner)
        except PhasegateError as error:
            if live_of(run).tree.version != asked:  # It came too late, and the step has ended in a TIMEOUT.
                return None
            question = question | {"problem": str(error)}


async def _take(run: Run, answer: object, runner: Runner) -> None:
    if isinstance(answer, Mapping) and answer.get("cancel") is not None:
        act = parse_act(run, "cancel", note=checked_arguments(answer, {"cancel": str}, ["cancel"])["cancel"])
    elif run.step:
        given = checked_arguments(answer, _REPORT, _REPORT)
        act = parse_act(run, "report", reply=given["result"], by=given["by"])
    else:
        act = parse_act(run, "resume", **checked_arguments(answer, _RESUME, ["note"]))
    await acts.carry_out(live_of(run), run.id, act, runner)


class _Carried(BaseException):
    """Takes an interrupt past the driver, to which every `Exception` of a handler or a check is a failure."""


def _guarded(function: Callable[..., Any], on_error: Callable[[Step, Exception], object]) -> Callable[..., Any]:
    """A handler or a check, plain or async, whose exceptions go to `on_error`."""

    async def awaited(step: Step, reply: Awaitable[object]) -> object:
        try:
            return await reply
        except Exception as error:
            return on_error(step, error)

    def call(step: Step, *claim: object) -> object:
        try:
            reply = function(step, *claim)
        except Exception as error:
            return on_error(step, error)
        return awaited(step, reply) if inspect.isawaitable(reply) else reply

    call.__name__ = getattr(function, "__name__", type(function).__name__)
    return call


def _handler_raised(step: Step, error: Exception) -> object:
    causes = list(_leaves(error))
    if all(isinstance(cause, GraphRecursionError) for cause in causes):
        return timed_out(step, f"The agent reached a limit. {describe(causes[0])}", time.time())
    return _pass_on(step, error)


def _pass_on(_: Step, error: Exception) -> NoReturn:
    """Raise the error again, or carry the interrupt that is in it."""
    for cause in _leaves(error):
        if isinstance(cause, GraphBubbleUp):
            raise _Carried(cause) from None
    raise error


def _leaves(error: Exception) -> Iterator[Exception]:
    """The error itself, or each one that a `TaskGroup` has wrapped in it."""
    if isinstance(error, ExceptionGroup):
        for part in error.exceptions:
            yield from _leaves(part)
    else:
        yield error
