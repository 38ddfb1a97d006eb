"""Turn a recorded run into a pytest test."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from attrs import evolve

from phasegate.analysis.samples import BUILDERS
from phasegate.contract.events import Author, Cancel, Result, Resume, Usage, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.faults import Fault, PermanentError, TransientError
from phasegate.contract.outcomes import Failure, Outcome, Success
from phasegate.contract.scans import NO_CHANGE, PATH_VIOLATION, STALE_GATE
from phasegate.contract.trail import Entry, Kind
from phasegate.definition import load_machine
from phasegate.definition.loader import built_in_machines
from phasegate.definition.machine import STOPS, Machine, State
from phasegate.engine.entries import event_of
from phasegate.execution.masking import Secrets
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import descendants
from phasegate.testing.items import attempt, cancel, is_act, overruled, rejected, resume, using, withheld
from phasegate.testing.made_up import inputs_for
from phasegate.testing.simulation import play as play_on
from phasegate.testing.simulation import simulate
from phasegate.testing.source import INDENT, Call, source
from phasegate.text.json_data import thaw

_FROM_THE_TOP = {"load_machine", "PermanentError", "TransientError"}

_ONLY_IN_TURN = (
    "A script answers the children one after another, and cannot single one out or overrule a join. "
    "Print the test of one child instead, by its id."
)

_MOVES = "[(e.source, e.code, e.target, e.rule) for e in run.trail if e.rule]"

# Each is an expression of the printed test, and the same as a function.
_FACTS: dict[str, Callable[[Run], object]] = {
    "moves": lambda run: [(e.source, e.code, e.target, e.rule) for e in run.trail if e.rule],
    "(run.state, run.exit_code)": lambda run: (run.state, run.exit_code),
    "[task.status for task in run.tasks]": lambda run: [task.status for task in run.tasks],
    "[(e.error_code, e.severity) for e in run.open_errors]": lambda run: [
        (e.error_code, e.severity) for e in run.open_errors
    ],
    "[e.wait for e in run.trail if e.wait]": lambda run: [e.wait for e in run.trail if e.wait],
}


def as_test(run: Run, machine_file: str | None = None) -> str:
    """The source of a test that plays a stored run again.

    The test holds the run's machines, unless it is to load `machine_file` in their place.
    """
    trail, secrets = run.trail, live_of(run).secrets()

    def machine(digest: str | None) -> object:
        return None if machine_file or not digest else _machine(live_of(run).backend.machine(digest), secrets)

    first = Call(load_machine, machine_file) if machine_file else machine(trail[0].machine)
    given = secrets.data(thaw(node_of(run).assignment.inputs))
    options = {
        "goal": run.goal or None,
        "tasks": [task.text for task in run.tasks] if trail[0].tasks else None,
        "inputs": {key: given[key] for key in inputs_for(run.machine) if key in given} or None,
    }
    if run.machine.delegations:
        script = _one_after_another(run, Call(simulate, first, [], **options).make(), machine)
    else:
        script = _script(run, trail, machine)
    play = Call(simulate, first, list(script), **options)
    facts, again = {text: fact(run) for text, fact in _FACTS.items()}, play.make()
    if differing := [text for text, fact in _FACTS.items() if fact(again) != facts[text]]:
        remedy = _ONLY_IN_TURN if run.machine.delegations else "Please report this, with the run's `log --json`."
        raise InvalidArgument(
            f"A script of run {run.id} does not give the same {differing[0]}, so its test would fail.",
            "Leave out --machine." if machine_file else remedy,
        )
    names = play.names()
    return "\n".join(
        [
            '"""A recorded run, played again with no agent and no command."""',
            "",
            f"from phasegate import {', '.join(sorted(names & _FROM_THE_TOP))}",
            f"from phasegate.testing import {', '.join(sorted(names - _FROM_THE_TOP))}",
            "",
            "",
            f"def test_run_{re.sub(r'[^0-9a-z]+', '_', run.id.lower())}():",
            INDENT + source(play, 1, "run = "),
            "",
            f"{INDENT}moves = {_MOVES}",
            *(INDENT + source(value, 1, f"assert {text} == ") for text, value in facts.items()),
        ]
    )


def _machine(machine: Machine, secrets: Secrets) -> Call:
    is_built_in = machine.name in built_in_machines() and load_machine(machine.name) == machine
    return Call(load_machine, machine.name if is_built_in else secrets.data(json.loads(machine.text)))


def _script(run: Run, trail: list[Entry], machine: Callable[[str | None], object]) -> Iterator[Call]:
    live, followed = live_of(run), run.machine
    for entry in trail:
        if entry.machine and live.folder(run.id):
            followed = live.backend.machine(entry.machine)
        event = event_of(entry) if _is_an_input(entry) else None
        if isinstance(event, Result):
            yield _answer(_with_its_choice(event, followed.states[str(entry.source)]), entry)
        elif isinstance(event, Withhold):
            yield Call(withheld)
        elif isinstance(event, Cancel):
            yield Call(cancel, event.note)
        elif isinstance(event, Resume):
            skip, resolves = event.skip or None, list(event.resolves) or None
            yield Call(resume, event.note, to=event.to, skip=skip, resolves=resolves, machine=machine(event.machine))


def _one_after_another(run: Run, again: Run, machine: Callable[[str | None], object]) -> Iterator[Call]:
    """The items of a whole tree, in the order in which a simulation of it asks for them."""
    family = (run, *descendants(run))
    left = {each.id.removeprefix(run.id): deque(_script(each, _given_to(each), machine)) for each in family}
    with suppress(InvalidArgument, RunStopped):
        while True:
            step = again.step
            acts = (calls for calls in left.values() if calls and is_act(calls[0].make()))
            if not (calls := (step and left.get(step.run_id.removeprefix(again.id))) or next(acts, None)):
                return
            play_on(again, [calls[0].make()])
            yield calls.popleft()


def _given_to(run: Run) -> list[Entry]:
    """A run's entries, less what its children made of it: the joins, and each going on after a child's stop."""
    made = (Kind.TRANSITION, Kind.COLLECT)
    return [
        entry
        for entry in run.trail
        if not (entry.kind in made and entry.source in run.machine.delegations)
        and not (entry.kind is Kind.RESUME and entry.author is Author.ENGINE)
    ]


def _is_an_input(entry: Entry) -> bool:
    """False for what merely follows: a controller pass, a spent budget, and the FAILURE after the last fault."""
    if entry.kind is Kind.TRANSITION:
        return bool(entry.steps)
    return entry.kind is not Kind.START


def _with_its_choice(result: Result, state: State) -> Result:
    """An old trail may hold a SUCCESS that took its first target by default. In a script it must name that."""
    claim, targets = result.content, state.on[Success.code]
    if isinstance(claim, Success) and not claim.return_to and len(targets) > 1 and claim.code in state.must_choose:
        return evolve(result, content=evolve(claim, return_to=targets[0]))
    return result


def _answer(result: Result, entry: Entry) -> Call:
    content, exit_code = result.content, result.exit_code if entry.target in STOPS else None
    if not isinstance(content, Fault):
        call = _outcome(content)
        by = _objecting_key(entry)
        call = Call(overruled, *result.objections, claim=call, by=by) if result.objections or by else call
    elif content.problems:
        call = Call(rejected, *content.problems, errors=[report.to_dict() for report in content.errors] or None)
    else:
        error = PermanentError if content.permanent else TransientError
        asked = None if content.permanent else content.asked_wait(entry.at)
        call = Call(error, content.message, retry_after=asked or None)
        exit_code = content.exit_code if content.exit_code != error.exit_code else None
    usage = result.usage or Usage()
    cost, tokens = usage.cost, (usage.input_tokens or 0) + (usage.output_tokens or 0)
    if tokens or result.seconds:
        call = Call(using, call, tokens=tokens or None, seconds=result.seconds)
    return Call(attempt, call, cost=cost, exit_code=exit_code) if cost or exit_code else call


def _objecting_key(entry: Entry) -> str | None:
    """The key for the files that overruled the entry's claim. The first that did decides where it leads."""
    word = entry.outcome.reason.partition(":")[0] if entry.claim and isinstance(entry.outcome, Failure) else ""
    return {NO_CHANGE: "must_change", STALE_GATE: "read_only", PATH_VIOLATION: "protect"}.get(word)


def _outcome(outcome: Outcome) -> Call:
    fields = outcome.to_dict()
    extra = {key: fields.pop(key) for key in outcome.extra}
    return Call(BUILDERS[fields.pop("code")], **fields, extra=extra or None)
