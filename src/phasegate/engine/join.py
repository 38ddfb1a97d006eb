"""The join: the pure function that turns the results of a state's children into that state's one outcome."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from attrs import frozen

from phasegate.contract import sizes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import ChildStopped
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.contract.outcomes import Failure, Missing, Success
from phasegate.definition.machine import CANCELLED, COMPLETED, ESCALATED, HALTED, STOPS, Delegation
from phasegate.engine.decide import RULES
from phasegate.engine.metrics import Tally, gathered
from phasegate.engine.position import Position, Stop
from phasegate.text.json_data import dumps
from phasegate.text.phrases import counted


@frozen(kw_only=True)
class ChildResult:
    """What a join looks at of one child."""

    id: str
    state: str
    stop: Stop | None = None
    last: Success | Failure | None = None
    """The child's last outcome, if that was a SUCCESS or a FAILURE."""
    deliverables: tuple[str, ...] = ()
    checks_passed: tuple[str, ...] = ()
    errors: tuple[ErrorReport, ...] = ()
    """The child's open errors, each with the origin that the parent is to know it by."""
    resolves: tuple[str, ...] = ()


def child_result(position: Position, tally: Tally, errors: tuple[ErrorReport, ...] | None) -> ChildResult:
    """A child as its parent's join sees it. `errors` is None if an earlier join has passed them up already."""
    last = position.handoff.last
    return ChildResult(
        id=position.run_id,
        state=position.state,
        stop=position.stop,
        last=last if isinstance(last, Success | Failure) else None,
        deliverables=tally.deliverables,
        checks_passed=tally.checks_passed,
        errors=errors or (),
        resolves=() if errors is None else tally.resolves,
    )


def needed(delegation: Delegation, names: Sequence[str]) -> int:
    """How many of these children must complete."""
    return len(names) if delegation.need is None or not names else delegation.need


def join(
    delegation: Delegation,
    names: Sequence[str],
    results: Mapping[str, ChildResult],
    outlasts_stops: bool = False,
    rules: int = RULES,
) -> Success | Failure | ChildStopped | None:
    """The parent's outcome, once no child can do more. None while a child waits for a person.

    `names` has every child, in the order written, and `results` those that were started. With `outlasts_stops`,
    a child that is ESCALATED or HALTED does not stop a parent that has enough without it.
    """
    started = {name: results[name] for name in names if name in results}
    completed = {name: child for name, child in started.items() if child.state == COMPLETED}
    has_enough = len(completed) >= needed(delegation, names)
    stopped = [child for child in started.values() if child.state in (ESCALATED, HALTED)]
    if stopped and not (outlasts_stops and has_enough):
        return child_stopped(stopped, rules=rules)
    if any(child.state not in STOPS for child in started.values()):
        return None
    passed_up: dict[str, Any] = {
        "errors": fitting(report for child in started.values() for report in child.errors),
        "resolves": gathered(code for child in completed.values() for code in child.resolves),
    }
    count = f"{len(completed)} of {counted(len(names), 'child run')} completed"
    lacking = [name for name in names if name not in completed]
    if not has_enough:
        issues = [issue for name in lacking for issue in _issues(name, started.get(name), rules)]
        if needed(delegation, names) > len(names):
            issues = ["The list has too few items."]
        return _failure(f"{count}, and {needed(delegation, names)} must.", issues, passed_up)
    failed, untried = [name for name in lacking if name in started], [name for name in lacking if name not in started]
    summaries = [
        f"{name}: {child.last.summary}" for name, child in completed.items() if isinstance(child.last, Success)
    ]
    try:
        return Success(
            f"{count}.{_naming('Failed', failed)}{_naming('Never tried', untried)}",
            gathered(item for child in completed.values() for item in child.deliverables),
            gathered(item for child in completed.values() for item in child.checks_passed) or [f"{count}."],
            gathered([*summaries, *(issue for name in failed for issue in _issues(name, started[name], rules))]),
            data=_data(delegation, names, completed),
            **passed_up,
        )
    except InvalidOutcome as error:
        return _failure(f"{count}, but their data is too much for one outcome.", error.problems, passed_up)


def child_stopped(stopped: Sequence[ChildResult], others: Sequence[str] = (), rules: int = RULES) -> ChildStopped:
    """The parent's stop, which names each of these children with its own message."""

    def line(child: ChildResult, message: str) -> str:
        # Temporal makes a trail anew from its history, so a run under the first rules keeps their words.
        command = f' To go on: phasegate resume {shlex.quote(child.id)} --note "..."' if rules == 1 else ""
        return f"{child.id} is {child.state}.{command}\n{message}"

    lines = _fitted([line(child, child.stop.error.message) for child in stopped if child.stop])
    lines += others
    if any(child.state != HALTED for child in stopped):
        remedy = "Put right what stopped each child run"
        return ChildStopped(Failure("A child run needs a person.", ["The child runs"], lines, remedy))
    first = stopped[0].stop
    return ChildStopped(
        Missing(lines, ["The child runs"], "The child runs to go on", []), first.exit_code if first else None
    )


def fitting(reports: Iterable[ErrorReport]) -> list[ErrorReport]:
    """Errors for a parent run, P1 first. Those that would not fit are counted in one, as severe as any of them."""
    ordered, room = sorted(reports, key=lambda report: report.severity), sizes.OUTCOME_BYTES // 4
    for index, report in enumerate(ordered):
        room -= len(dumps(report.to_dict()).encode())
        if room < 0:
            message = f"{counted(len(ordered) - index, 'more error')} did not fit in this report."
            rest = ErrorReport("partial", "more-errors", message, "See the run's own errors.", severity=report.severity)
            return [*ordered[:index], rest]
    return ordered


def _naming(heading: str, items: Sequence[str]) -> str:
    """A sentence that names items by their numbers, with each unbroken row of them as a range."""
    rows = [[name for _, name in row] for _, row in groupby(enumerate(items), lambda pair: int(pair[1]) - pair[0])]
    ranges = ", ".join(row[0] if len(row) == 1 else f"{row[0]}-{row[-1]}" for row in rows)
    return f" {heading}: {'items' if items[1:] else 'item'} {ranges}." if items else ""


def _issues(name: str, child: ChildResult | None, rules: int) -> list[str]:
    if child is None:
        return [f"{name}: It was not started."]
    if isinstance(last := child.last, Failure) and child.state != CANCELLED:
        said = last.blocking_issues
        if rules > 2:
            said = tuple(dict.fromkeys([last.reason, *said, f"Remedy: {last.remediation}"]))
        return [f"{name}: {text}" for text in said]
    return [f"{name}: {child.stop.error.message if child.stop else child.state}"]


def _failure(reason: str, issues: Sequence[str], passed_up: Mapping[str, Any]) -> Failure:
    return Failure(reason, ["The child runs"], _fitted(issues), "Put right what each of them found.", **passed_up)


def _fitted(texts: Sequence[str]) -> list[str]:
    """The texts, each clipped to an equal share of an outcome's room, so that every child is heard."""
    room = min(max(sizes.ISSUES_TEXT // len(texts), 60), 5_000)
    kept = [text if len(text) <= room else f"{text[: room - 3]}..." for text in texts[: sizes.ISSUES]]
    return kept + [f"({len(texts) - sizes.ISSUES} more)"] * (len(texts) > sizes.ISSUES)


def _data(delegation: Delegation, names: Sequence[str], completed: Mapping[str, ChildResult]) -> Mapping[str, Any]:
    data = {name: child.last.data if isinstance(child.last, Success) else {} for name, child in completed.items()}
    if delegation.each:
        return {"items": [data.get(name) for name in names]}
    return data if delegation.parallel else data[names[0]]
