"""What the MCP server tells an agent about its tools."""

from typing import Any

from phasegate.contract.outcomes import CLASSES, Code
from phasegate.contract.step import Requirements
from phasegate.definition.machine import Machine
from phasegate.replies.schema import build_schema
from phasegate.replies.strict import Schema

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
