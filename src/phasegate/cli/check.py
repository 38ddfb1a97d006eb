"""`check`."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click
from attrs import asdict

from phasegate.analysis.edges import graph_of
from phasegate.analysis.loops import RETRIES, STEP_LIMIT, TASKS, Loop, loops_of, only_steps_bound
from phasegate.analysis.worst_case import worst_case
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, machine_from, say
from phasegate.definition.machine import Machine, State, shown
from phasegate.execution.shell import shell_warnings
from phasegate.text.phrases import counted, one_line

_MOST_ROWS = 40
_BOUNDS = {
    "failure-limit": "failure-limit: {} in a row",
    "timeout-limit": "timeout-limit: {} in a row",
    "stall-limit": "stall-limit: {} in a row with no progress",
    STEP_LIMIT: "step-limit: {} in all",
    RETRIES: "retries: {} attempts at a step",
    TASKS: "the number of tasks",
}


@command("check")
@click.argument("source", metavar="[MACHINE]", default=DEFAULT_MACHINE)
def check(session: Session, source: str) -> None:
    """Load a machine, and show its gates, what bounds each loop, and the most that a task can cost."""
    machine = machine_from(source)
    loops = loops_of(machine)
    if session.json:
        session.print_json(
            {
                "name": machine.name,
                "gates": list(machine.gates),
                "loops": [_loop_data(machine, loop) for loop in loops],
                "warnings": list(_warnings(machine, loops)),
                "worst_case": asdict(worst_case(machine)),
            }
        )
        return
    say(f"The machine {one_line(machine.name)} loads.", "", *_gates(machine), "", *_loops(machine, loops), "")
    if warnings := list(_warnings(machine, loops)):
        say(*(f"Warning: {warning}" for warning in warnings), "")
    say(*_cost(machine))


def _gates(machine: Machine) -> Iterator[str]:
    if not machine.gates:
        yield "Gates: none."
        return
    in_task = graph_of(machine).task_loop
    yield "Gates:"
    yield from _columns(
        [
            (gate, f"{'every task' if gate in in_task else 'the run'} must pass it; {_judge(machine.states[gate])}")
            for gate in machine.gates
        ]
    )


def _judge(state: State) -> str:
    who = "a person decides" if state.kind == "manual" else "an agent decides"
    if state.kind == "run" and state.command:
        who = f"`{one_line(shown(state.command), 60)}` decides"
    checks = len(state.verify) + state.verify_deliverables
    return f"{who}, and {counted(checks, 'check')} can overrule it" if checks else who


def _loops(machine: Machine, loops: list[Loop]) -> Iterator[str]:
    repeats, rounds = defaultdict(list), []
    for loop in loops:
        if loop.state == loop.target:
            repeats[loop.code, _bound(loop)].append(loop.state)
        else:
            rounds.append(loop)
    rows = [(str(loop.way()), _bound(loop)) for loop in rounds[:_MOST_ROWS]]
    for (code, bound), states in repeats.items():
        rows.append((f"{one_line(', '.join(states), 60)}: again after {code}", bound))
    yield "Loops, and what bounds each:" if rows else "Loops: none."
    yield from _columns(rows)
    if len(rounds) > _MOST_ROWS:
        yield f"  and {len(rounds) - _MOST_ROWS:,} more, which --json lists"
    if rows:
        steps = machine.limits.steps
        yield f"  PARTIALs that make progress, and a mix of codes, go on until the step-limit: {steps:,} in all."


def _bound(loop: Loop) -> str:
    return _BOUNDS[loop.bound].format(f"{loop.limit or 0:,}")


def _loop_data(machine: Machine, loop: Loop) -> dict[str, Any]:
    data = asdict(loop, recurse=False, filter=lambda field, _: not field.name.startswith("_"))
    return data | {"only_step_limit": only_steps_bound(machine, loop)}


def _warnings(machine: Machine, loops: list[Loop]) -> Iterator[str]:
    yield from shell_warnings(machine)
    for state in machine.states.values():
        if state.kind == "manual" and state.timeout:
            rest = "It limits only the state's checks." if state.verify else "Take it out."
            yield f"the `timeout` of {state.name} never fires, since a person has no time limit. {rest}"
    bounds = f"only the step limit ({machine.limits.steps:,}) bounds"
    for bound, limit in {loop.bound: loop.limit for loop in loops if only_steps_bound(machine, loop)}.items():
        if bound != STEP_LIMIT:
            yield f"{bounds} the loops of {bound}, since its {limit:,} is never reached. Lower it."
    free = [loop for loop in loops if loop.bound == STEP_LIMIT]
    for loop in free[:_MOST_ROWS]:
        yield f"{bounds} {loop.way()}. If this sends work back, do so on FAILURE, which has a limit of its own."
    if len(free) > _MOST_ROWS:
        yield f"{bounds} {counted(len(free) - _MOST_ROWS, 'more loop')}."


def _cost(machine: Machine) -> Iterator[str]:
    worst = worst_case(machine)
    what = "one task" if machine.controller else "one run"
    yield f"Most agent calls for {what}: {'' if worst.exact else 'at most '}{worst.calls:,}"
    notes = [
        "" if worst.exact else "The machine has too many ways to try them all, so the true figure may be lower.",
        "This counts every attempt in an agent's state, retries included, for the worst mix of codes and overruled",
        "claims. It leaves out `run` and manual states,",
        "the states outside the task," if machine.controller else "",
        "and attempts that a crash cuts off. A resume allows as many again.",
    ]
    yield from textwrap.wrap(" ".join(filter(None, notes)), 100, initial_indent="  ", subsequent_indent="  ")


def _columns(rows: list[tuple[str, str]]) -> Iterator[str]:
    width = max((len(left) for left, _ in rows if len(left) <= 60), default=0)
    for left, right in rows:
        yield from [f"  {left:<{width}}  {right}"] if len(left) <= width else [f"  {left}", f"  {'':<{width}}  {right}"]
