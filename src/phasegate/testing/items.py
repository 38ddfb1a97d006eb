"""The items of a script that a code or a reply cannot express."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, frozen

from phasegate.analysis.samples import OBJECTIONS
from phasegate.contract.arguments import checked_cost, checked_text
from phasegate.contract.error_report import ErrorReport, sort_reports
from phasegate.contract.events import Cancel, Withhold
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import Success
from phasegate.definition import load_machine
from phasegate.definition.machine import Machine
from phasegate.text.phrases import suggestion
from phasegate.workflow.workflow import Workflow

MachineSource = Machine | Workflow | str | os.PathLike[str] | Mapping[str, Any]


@frozen
class Answer:
    """A scripted reply, with its attempt's cost, exit code and failed checks."""

    reply: object
    objections: tuple[str, ...] = ()
    cost: float | None = None
    exit_code: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    by: str | None = None
    """The state's key that overrules it, such as `protect`."""
    concern: str | None = None
    """The concern that a judge raises about it."""


@frozen
class Picking:
    """A bare code that picks a target from its cell."""

    code: str
    target: str


@frozen
class Resumption:
    note: str
    to: str | None = None
    skip: bool = False
    resolves: Iterable[str] = ()
    machine: Machine | None = None


def overruled(*objections: str, claim: Success | None = None, by: str | None = None) -> Answer:
    """A SUCCESS that fails the state's checks. Each objection is what one check found.

    With `by`, it is that key of the state which objects: `must_change`, `read_only`, `protect` or `keep_tests`.
    """
    if by is not None and str(by) not in OBJECTIONS:
        raise InvalidArgument(f"No key {by!r} judges the work.", suggestion(str(by), OBJECTIONS))
    if not isinstance(claim, Success | None):
        raise InvalidArgument(f"Only a SUCCESS can be overruled, not {type(claim).__name__}.", "Use `success(...)`.")
    found = tuple(checked_text(objection, "An objection") for objection in objections)
    return Answer(claim or Success.code, found or (() if by else ("A check failed.",)), by=by)


def concern(name: str = "old-tests-fail", *, claim: Success | None = None) -> Answer:
    """A SUCCESS about which a judge raises this concern. A reviewer's bare SUCCESS then accepts it."""
    return Answer(claim or Success.code, concern=checked_text(name, "A concern's name"))


def rejected(*problems: str, errors: Iterable[ErrorReport | Mapping[str, Any]] = ()) -> Fault:
    """A report that is not a valid outcome. `errors` are the well-formed error reports in it."""
    reports, wrong = sort_reports(list(errors))
    if wrong:
        raise InvalidArgument(" ".join(wrong))
    named = [checked_text(problem, "A problem") for problem in problems]
    return rejection(named or ["It is not a valid outcome."], errors=reports)


def withheld() -> Withhold:
    """A `run` command that is not started, because an open P2 or a broken seal would overrule its SUCCESS."""
    return Withhold()


def attempt(reply: object, *, cost: float | None = None, exit_code: int | None = None) -> Answer:
    """A reply or an exception, with its cost in US dollars and the exit code that its command's status was read as."""
    if is_act(reply):
        raise InvalidArgument("A resume, a cancel or a withheld command is no attempt.", "Make it an item of its own.")
    if exit_code is not None and (type(exit_code) is not int or not 0 < exit_code < 256):
        raise InvalidArgument(f"`exit_code` must be a whole number from 1 to 255, not {exit_code!r}.")
    answer = reply if isinstance(reply, Answer) else Answer(reply)
    cost = answer.cost if cost is None else checked_cost(cost)
    return evolve(answer, cost=cost, exit_code=exit_code or answer.exit_code)


def using(reply: object, *, tokens: int | None = None, seconds: float | None = None) -> Answer:
    """An attempt that uses this many tokens, or this much of a driver's time."""
    if not isinstance(tokens, int | None) or not isinstance(seconds, int | float | None):
        raise InvalidArgument("`tokens` must be a whole number, and `seconds` a number.")
    return evolve(attempt(reply), tokens=tokens, seconds=seconds)


def resume(
    note: str = "Go on.",
    *,
    to: str | None = None,
    skip: bool = False,
    resolves: Iterable[str] = (),
    machine: MachineSource | None = None,
) -> Resumption:
    """A person resumes the stopped run, as with `Run.resume`."""
    codes = (resolves,) if isinstance(resolves, str) else tuple(resolves)
    return Resumption(note, to, skip, codes, None if machine is None else machine_of(machine))


def cancel(note: str = "No longer wanted.") -> Cancel:
    """A person cancels the run."""
    return Cancel(note)


def is_act(item: object) -> bool:
    """Whether the item is something that a person or the driver does, and no answer to a step."""
    return isinstance(item, Resumption | Cancel | Withhold)


def machine_of(source: MachineSource) -> Machine:
    if isinstance(source, Workflow):
        return source.machine
    return source if isinstance(source, Machine) else load_machine(source)


def checked_script(script: Iterable[object]) -> Iterable[object]:
    if isinstance(script, str | bytes | Mapping) or not isinstance(script, Iterable):
        raise InvalidArgument(f"A script is a list of items, not {type(script).__name__}.", "Put it in a list.")
    return script


def checked_item(item: object) -> object:
    if callable(item):
        # Read as a reply, a forgotten call would pass for an agent's nonsense.
        name = getattr(item, "__name__", type(item).__name__)
        raise InvalidArgument(f"The script holds `{name}` itself.", f"Call it: `{name}(...)`.")
    return item
