"""A run as the JSON object that the CLI prints and the MCP server returns."""

from typing import Any

from attrs import asdict

from phasegate.contract.step import Step
from phasegate.contract.trail import Decision
from phasegate.runtime.run import Run, live_of
from phasegate.runtime.view import driver_of, refusal_of
from phasegate.views.concerns import concerns_data


def run_data(run: Run, decision: Decision | None = None) -> dict[str, Any]:
    """Where the run stands and what to do next. Its cost does not grow with the run.

    The step's secrets are masked if it is for a person. Any other is handed to whoever is to do it.
    """
    data = _standing(run, is_shown=False)
    return data | {"decision": asdict(decision)} if decision else data


def _standing(run: Run, *, is_shown: bool) -> dict[str, Any]:
    step, error = run.step, run.error
    return {
        "id": run.id,
        "machine": run.machine.name,
        "state": run.state,
        "exit_code": run.exit_code,
        "error": error and error.to_dict(),
        "open_errors": [entry.to_dict() for entry in run.open_errors],
        "step": step and _step_data(run, step, is_shown=is_shown or step.kind == "manual"),
    }


def _step_data(run: Run, step: Step, *, is_shown: bool) -> dict[str, Any]:
    data = step.to_dict() | {"schema": step.schema}
    if is_shown:
        secrets = live_of(run).secrets()
        data |= {key: secrets.data(data[key]) for key in ("goal", "task", "tasks", "item", "inputs", "prompt")}
    return data


def status_data(run: Run) -> dict[str, Any]:
    """`run_data`, with the goal, the tasks, the metrics, the driver, the child runs and the concerns."""
    return _standing(run, is_shown=True) | {
        "goal": run.goal,
        "tags": dict(run.tags),
        "tasks": [asdict(task) | {"needs": list(task.needs)} for task in run.tasks],
        "metrics": asdict(run.metrics),
        "driver": driver_of(run),
        "refusal": refusal_of(run),
        "children": _children_of(run),
        "concerns": concerns_data(run),
    }


def _children_of(run: Run) -> list[dict[str, Any]]:
    return [
        {
            "id": child.id,
            "name": child.name,
            "state": child.state,
            "exit_code": child.exit_code,
            "error": child.error and child.error.to_dict(),
            "children": _children_of(child),
        }
        for child in run.children
    ]
