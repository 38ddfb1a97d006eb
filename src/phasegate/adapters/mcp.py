"""An MCP server that lets an agent work through the runs of one machine."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from importlib.metadata import version
from typing import Any

from phasegate.adapters.arguments import checked_arguments
from phasegate.adapters.external_agents import run_commands, take_report, verdict
from phasegate.contract.error_report import ErrorReport, Severity, Status
from phasegate.contract.exceptions import InvalidArgument, PersonRequired, PhasegateError, RunBusy, RunNotFound
from phasegate.contract.extras import needs
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.contract.step import Requirements, briefing_of
from phasegate.definition.machine import RESUMABLE, STOPS, Machine
from phasegate.execution.async_runner import off_loop
from phasegate.execution.runners import Runner, in_thread
from phasegate.replies.schema import build_schema
from phasegate.replies.strict import Schema
from phasegate.runtime.run import Run
from phasegate.runtime.view import driver_of, entries_of, run_of, step_named
from phasegate.storage.store import Store
from phasegate.text.phrases import duration, one_line, suggestion
from phasegate.views.run_data import run_data, status_data

with needs("mcp"):
    import anyio
    from mcp import types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

__all__ = ["build_server"]

_HEARTBEAT = 5.0
"""The seconds between progress notices while a command runs. They keep a client from giving up on the call."""

INSTRUCTIONS = (
    "phasegate takes you through a workflow one step at a time. Call start_run, do what `step.prompt` says, and "
    "give the report that it asks for to report_outcome. Repeat until `step` is null or its `kind` is manual. "
    "Report what really happened: claims are checked, and the workflow decides what comes next."
)

KINDS: dict[str, type] = {"goal": str, "tasks": list, "run": str, "step": str, "result": object}
"""What each argument must be. Any `result` is taken, since a bad one is a rejection that the trail records."""


def tools_for(machine: Machine) -> list[dict[str, Any]]:
    run = {"type": "string", "description": "The `id` that start_run returned."}
    start: Schema = {"goal": {"type": "string", "description": "What the run is for."}}
    tasks = "The goal's parts, in order." if machine.controller else "Leave it out: this workflow takes none."
    start["tasks"] = {"type": "array", "items": {"type": "string"}, "description": tasks}
    step = {"type": "string", "description": "The `step.id` that this answers. It keeps a repeat from counting twice."}
    return [
        _tool("start_run", f"Start a run of {machine.name}, and get its first step. {machine.description}", start),
        _tool("next_step", "Get a run's current step and its prompt, after any commands that are due.", {"run": run}),
        _tool(
            "report_outcome",
            "Report how the current step went. Returns the decision and the next step.",
            {"run": run, "result": _any_result(machine), "step": step},
        ),
        _tool("run_status", "Get a run's state, tasks, errors and metrics.", {"run": run}, read_only=True),
    ]


def _tool(name: str, description: str, properties: Schema, *, read_only: bool = False) -> dict[str, Any]:
    required = [name for name in properties if name not in ("tasks", "step")]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    hints = {"read_only_hint": read_only}
    return {"name": name, "description": description.strip(), "input_schema": schema, "annotations": hints}


def _any_result(machine: Machine) -> Schema:
    """An outcome for whichever state. The tools are listed once, so the finer points are left to `step.schema`."""
    choices: dict[str, tuple[str, ...]] = {}
    required = [machine.requirements(state, True) for state in machine.states]
    for code, targets in (cell for each in required for cell in each.choices.items()):
        choices[code] = tuple(dict.fromkeys([*choices.get(code, ()), *targets]))
    widest = Requirements(choices=choices, planned_tasks=max(each.planned_tasks for each in required))
    strict = build_schema(widest, resolves=True)["properties"]["result"]["anyOf"]
    forms = [
        form | {"required": ["code", *dict(CLASSES[code].required)], "additionalProperties": True}
        for code, form in zip(Code, strict, strict=True)
    ]
    return {"anyOf": forms, "description": "Give `tasks` or `return_to` only where the step's prompt offers it."}


def build_server(machine: Machine, store: Store) -> Server[Any]:
    """The SDK's low-level server, for any transport. Its runs work in the current folder."""
    tools = {tool["name"]: tool for tool in tools_for(machine)}

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool(**tool) for tool in tools.values()])

    async def call_tool(context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        return await _patiently(context, lambda runner: _Call(machine, store, runner).answer(tools, call))

    return Server(
        "phasegate",
        version=version("phasegate"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve(machine: Machine, store: Store) -> None:
    """Serve over standard input and output until the client goes."""
    server = build_server(machine, store)

    async def main() -> None:
        lines = _Lines(open(0, encoding="utf-8", errors="replace", closefd=False))  # noqa: SIM115
        async with stdio_server(lines) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(main())


class _Lines(anyio.AsyncFile[str]):
    """The SDK's own read cannot be cancelled, so a server that is told to end would hang until its input closed."""

    async def readline(self) -> str:
        return await asyncio.wrap_future(in_thread(self.wrapped.readline))


async def _patiently(
    context: ServerRequestContext[Any], work: Callable[[Runner], Coroutine[Any, Any, types.CallToolResult]]
) -> types.CallToolResult:
    task, waited = asyncio.create_task(off_loop(work)), 0.0
    try:
        while not (await asyncio.wait([task], timeout=_HEARTBEAT))[0]:
            waited += _HEARTBEAT
            await context.session.report_progress(waited)
        return task.result()
    finally:
        # A call that is cancelled ends its command and frees the run before the server goes on, or exits.
        if not task.done():
            if not task.cancelling():  # A second cancel would cut that short.
                task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])


class _Call:
    """One call of a tool. Each tool is the method of its name."""

    def __init__(self, machine: Machine, store: Store, runner: Runner) -> None:
        self.machine, self.store, self.runner = machine, store, runner
        self.run: Run | None = None

    async def answer(self, tools: dict[str, Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in tools:
                raise InvalidArgument(f"There is no tool {one_line(call.name)!r}.", suggestion(call.name, tools))
            schema = tools[call.name]["input_schema"]
            kinds = {name: KINDS[name] for name in schema["properties"]}
            tool: Callable[..., Awaitable[types.CallToolResult]] = getattr(self, call.name)
            return await tool(**checked_arguments(call.arguments or {}, kinds, schema["required"]))
        except PhasegateError as error:
            return self._refusal(error)

    async def start_run(self, goal: str, tasks: list[str] | None = None) -> types.CallToolResult:
        # The start of a run that watches the files may run the tests, for a baseline.
        run = self.run = await self.runner.at_length(
            lambda: Run.start(self.machine, goal=goal, tasks=tasks or (), store=self.store)
        )
        await run_commands(self.runner, run)
        return _result(_allowed(run), run_data(run))

    async def next_step(self, run: str) -> types.CallToolResult:
        opened = self._open(run)
        await run_commands(self.runner, opened)
        return _result(_allowed(opened), run_data(opened))

    async def report_outcome(self, run: str, result: object, step: str | None = None) -> types.CallToolResult:
        opened = self._open(run)
        seen = step_named(opened, step)
        decision = await take_report(self.runner, opened, result, seen.id)
        again = None if decision.accepted else run_of(seen).step
        rejected = briefing_of(again).rejected if again else None
        said = " ".join([verdict(decision), *(rejected.problems if rejected else ()), _allowed(opened)])
        return _result(said, run_data(opened, decision), failed=not decision.accepted)

    async def run_status(self, run: str) -> types.CallToolResult:
        opened = self._open(run)
        return _result(_allowed(opened), status_data(opened))

    def _open(self, run_id: str) -> Run:
        if (run := self._own(run_id)) is None:
            named = (r.id for r in self.store.runs() if r.machine == self.machine.name and r.state not in STOPS)
            live = ", ".join(filter(self._own, list(named)[-5:]))
            raise RunNotFound(
                f"This server has no run {one_line(run_id)!r}.",
                f"Give the id that start_run returned{f' (under way: {live})' if live else ''}, or call start_run.",
            )
        self.run = run
        return run

    def _own(self, run_id: str) -> Run | None:
        """The run, if it follows this machine, or did until a person gave it a mended one."""
        try:
            run = Run.open(self.store, run_id)
        except RunNotFound:
            return None
        is_own = run.machine == self.machine or next(iter(entries_of(run))).machine == self.machine.digest
        return run if is_own else None

    def _refusal(self, error: PhasegateError) -> types.CallToolResult:
        # The usual remedies for these two are a person's.
        remedy = "" if isinstance(error, PersonRequired | RunBusy) else error.recovery
        if self.run:
            remedy = f"{remedy} {_allowed(self.run)}".strip()
        remedy = remedy or "Put that right, and call again."
        report = ErrorReport(Status.BLOCKED, error.error_code, error.message, remedy, severity=Severity.P1)
        return _result(f"{error.message} {remedy}", report.to_dict(), failed=True)


def _allowed(run: Run) -> str:
    """Where the run stands, and what the agent may do now."""
    step, where = run.step, f"Run {run.id} is"
    if run.state in RESUMABLE:
        return f"{where} {run.state}. Only a person can resume it: stop, and tell the user what `error` says."
    if run.exit_code is not None:
        return f"{where} {run.state}. There is nothing more to do."
    if step is None or driver_of(run) == "running":
        return f"{where} busy in {run.state}. Wait, and then call next_step."
    if step.kind == "manual":
        return f"{where} in {step.path}, which a person must report. Stop, and tell the user."
    if step.kind == "run":
        return f"{where} in {step.path}, which is a command. Call next_step to have it run."
    wait = f"Wait {duration(step.wait)} first. " if step.wait else ""
    return f"{where} in {step.path}, at step {step.id}. {wait}Do what `step.prompt` says, then call report_outcome."


def _result(text: str, data: dict[str, Any], *, failed: bool = False) -> types.CallToolResult:
    # A lone surrogate in someone's text must not break the connection.
    text, encoded = (part.encode(errors="replace").decode() for part in (text, json.dumps(data, ensure_ascii=False)))
    # The JSON is given as text too, for the clients that show a model nothing else.
    return types.CallToolResult(
        content=[types.TextContent(text=text), types.TextContent(text=encoded)],
        structured_content=json.loads(encoded),
        is_error=failed,
    )
