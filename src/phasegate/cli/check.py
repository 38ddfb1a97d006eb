"""`check`."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from attrs import asdict

from phasegate.analysis.files import file_warnings, sealed_gates
from phasegate.analysis.loops import RETRIES, STEP_LIMIT, TASKS, Loop, loops_of, only_steps_bound
from phasegate.analysis.tree import clashing, levels, most_children
from phasegate.analysis.worst_case import calls_in, worst_case
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, machine_from, say, write_json
from phasegate.definition.gates import graph_of
from phasegate.definition.loader import built_in_machines
from phasegate.definition.machine import Machine, State, shown
from phasegate.definition.reviewers import is_reviewer, is_strict
from phasegate.text.phrases import counted, one_line

_Loops = list[tuple[str, Machine, Loop]]
"""Each loop of the tree, with its machine and what stands before the paths of that machine's states."""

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
    loops = [(prefix, level, loop) for prefix, level in levels(machine) for loop in loops_of(level)]
    if session.json:
        data = {
            "name": machine.name,
            "gates": [prefix + gate for prefix, level in levels(machine) for gate in level.gates],
            "sealed_gates": [prefix + gate for prefix, level in levels(machine) for gate in sealed_gates(level)],
            "loops": [_loop_data(*loop) for loop in loops],
            "warnings": list(_warnings(machine, loops)),
            "worst_case": asdict(worst_case(machine)),
        }
        write_json(data)
        return
    file = built_in_machines().get(source)
    say(f"The machine {one_line(machine.name)} loads." + (f" Its file is {file}" if file else ""), "")
    say(*_gates(machine), *_files(machine), "")
    say(*_loops(machine, loops), "")
    if warnings := list(_warnings(machine, loops)):
        say(*(f"Warning: {warning}" for warning in warnings), "")
    say(*_cost(machine))


def _gates(machine: Machine) -> Iterator[str]:
    rows = []
    for prefix, level in levels(machine):
        in_task, run = graph_of(level).task_loop, "each child run" if prefix else "the run"
        for gate in level.gates:
            who = "every task" if gate in in_task else run
            rows.append((prefix + gate, f"{who} must pass it; {_judge(level, level.states[gate])}"))
    yield "Gates:" if rows else "Gates: none."
    yield from _columns(rows)


def _files(machine: Machine) -> Iterator[str]:
    if not machine.watches:
        return
    yield from ("", "Files, and what overrules a SUCCESS:")
    tests = "a test is skipped, or a failing one is removed or rewritten"
    said = {"must_change": "no file changed", "read_only": "a file changed", "keep_tests": tests}
    found: dict[str, list[str]] = defaultdict(list)
    for path, state in machine.every_state():
        protected = one_line(f"an agent changed {' or '.join(state.protect)}", 80)
        keys = [key for key in state.file_keys if key != "protect" or not state.read_only]
        found[path] += (said.get(key, protected) for key in keys)
        found[path] += (f"`{one_line(shown(command), 60)}` fails" for command in state.verify)
        found[path] += [one_line(f"a hidden test from {state.hidden_tests} fails")] if state.hidden_tests else []
    yield from _columns([(path, "; ".join(dict.fromkeys(causes))) for path, causes in found.items() if causes])
    for prefix, level in levels(machine):
        if gates := sealed_gates(level):
            who = "A task" if gates[0] in graph_of(level).task_loop else "A child run" if prefix else "The run"
            yield f"  {who} ends on exactly the files that {' and '.join(prefix + gate for gate in gates)} passed."
    last = (name for name, state in machine.states.items() if is_reviewer(machine, state, strict=is_strict(machine)))
    if reviewers := [name for name in last if name != machine.initial]:
        yield f"  Concerns are reviewed in {' or '.join(reviewers)}. One that is raised later halts the run."
    else:
        yield "  No state reviews concerns, so one halts the run until a person accepts it."


def _judge(machine: Machine, state: State) -> str:
    if machine.backlog and machine.is_landing(state.name):
        commands = " and ".join(f"`{one_line(shown(command), 60)}`" for command in machine.backlog.verify)
        return f"the merged commit must pass {commands}"
    who = "a person decides" if state.kind == "manual" else "an agent decides"
    if state.kind == "run" and state.command:
        who = f"`{one_line(shown(state.command), 60)}` decides"
    if how := state.delegation:
        who = f"{', '.join(how.machines)} must all complete" if how.parallel else "its child runs decide"
    checks = len(state.verify) + state.verify_deliverables
    return f"{who}, and {counted(checks, 'check')} can overrule it" if checks else who


def _loops(machine: Machine, loops: _Loops) -> Iterator[str]:
    repeats, rounds = defaultdict(list), []
    for prefix, _, loop in loops:
        if loop.state == loop.target:
            repeats[loop.code, _bound(loop)].append(prefix + loop.state)
        else:
            rounds.append((prefix, loop))
    rows = [(_way(prefix, loop), _bound(loop)) for prefix, loop in rounds[:_MOST_ROWS]]
    for (code, bound), states in repeats.items():
        rows.append((f"{one_line(', '.join(dict.fromkeys(states)), 60)}: again after {code}", bound))
    yield "Loops, and what bounds each:" if rows else "Loops: none."
    yield from _columns(rows)
    if len(rounds) > _MOST_ROWS:
        yield f"  and {len(rounds) - _MOST_ROWS:,} more, which --json lists"
    if rows:
        steps = machine.limits.steps
        yield f"  PARTIALs that make progress, and a mix of codes, go on until the step-limit: {steps:,} in all."
    for prefix, level in levels(machine):
        if level.limits.steps != machine.limits.steps and not level.is_branch:
            yield f"  In {prefix[:-1]}, the step-limit is {level.limits.steps:,} for each child run."


def _way(prefix: str, loop: Loop) -> str:
    return f"in {prefix[:-1]}: {loop.way()}" if prefix else str(loop.way())


def _bound(loop: Loop) -> str:
    return _BOUNDS[loop.bound].format(f"{loop.limit or 0:,}")


def _loop_data(prefix: str, machine: Machine, loop: Loop) -> dict[str, Any]:
    data = asdict(loop, recurse=False, filter=lambda field, _: not field.name.startswith("_"))
    paths = {"state": prefix + loop.state, "target": prefix + loop.target}
    return data | paths | {"only_step_limit": only_steps_bound(machine, loop)}


def _warnings(machine: Machine, loops: _Loops) -> Iterator[str]:
    for prefix, level in levels(machine):
        yield from file_warnings(level, prefix)
    yield from _hidden_test_warnings(machine)
    for path in clashing(machine):
        yield (
            f"several children of {path} work at once in one folder, and may change the same files. "
            "Set `jobs: 1`, or `read_only: true` if they only look."
        )
    yield from _loop_warnings([found for found in loops if only_steps_bound(*found[1:])])


def _hidden_test_warnings(machine: Machine) -> Iterator[str]:
    if any(state.hidden_tests for state in machine.paths().values()):
        from phasegate.evidence.git import Repository, RepositoryNotFound
        from phasegate.judges.hidden_tests import UnusableHiddenTests, require_hidden_tests

        repository = None
        with suppress(RepositoryNotFound):
            repository = Repository.find(Path.cwd())
        try:
            require_hidden_tests(machine, Path.cwd(), repository)
        except UnusableHiddenTests as error:
            yield f"a run would not start here. {one_line(str(error), 1_000)}"


def _loop_warnings(loops: _Loops) -> Iterator[str]:
    def bounds(machine: Machine) -> str:
        return f"only the step limit ({machine.limits.steps:,}) bounds"

    yield from dict.fromkeys(
        f"{bounds(level)} the loops of {loop.bound}, since its {loop.limit:,} is never reached. Lower it."
        for _, level, loop in loops
        if loop.bound != STEP_LIMIT
    )
    free = [found for found in loops if found[2].bound == STEP_LIMIT]
    advice = "If this sends work back, do so on FAILURE, which has a limit of its own."
    for prefix, level, loop in free[:_MOST_ROWS]:
        yield f"{bounds(level)} {loop.way()}{f' in {prefix[:-1]}' if prefix else ''}. {advice}"
    if len(free) > _MOST_ROWS:
        yield f"only the step limit bounds {counted(len(free) - _MOST_ROWS, 'more loop')}."


def _cost(machine: Machine) -> Iterator[str]:
    worst = worst_case(machine)
    what = "one task" if machine.controller else "one run"
    yield f"Most agent calls for {what}: {'' if worst.exact else 'at most '}{worst.calls:,}"
    yield from _columns(
        [
            (f"each visit to {prefix}{name}", _children_cost(level, level.states[name]))
            for prefix, level in levels(machine)
            for name in level.delegations
        ]
    )
    why = "The machine has too many ways to try them all"
    if machine.delegations:
        why = "Every child run is counted at its worst"
    notes = [
        "" if worst.exact else f"{why}, so the true figure may be lower.",
        "This counts every attempt in an agent's state, retries included, for the worst mix of codes and overruled",
        "claims. It leaves out `run` and manual states,",
        "the states outside the task," if machine.controller else "",
        "and attempts that a crash cuts off. A resume allows as many again.",
    ]
    yield from textwrap.wrap(" ".join(filter(None, notes)), 100, initial_indent="  ", subsequent_indent="  ")


def _children_cost(machine: Machine, state: State) -> str:
    calls, items = calls_in(machine, state), most_children(machine, state)
    return f"{calls:,}, from {items:,} items of {calls // items:,}" if items > 1 else f"{calls:,}"


def _columns(rows: list[tuple[str, str]]) -> Iterator[str]:
    width = max((len(left) for left, _ in rows if len(left) <= 60), default=0)
    for left, right in rows:
        yield from [f"  {left:<{width}}  {right}"] if len(left) <= width else [f"  {left}", f"  {'':<{width}}  {right}"]
