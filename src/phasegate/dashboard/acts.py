"""What the dashboard's buttons do. Each names what was on the screen, and does nothing if that has changed.

What it names depends on what the act is about. An answer or a resume is about one step or stop. A note, a cancel and a
waiting task's skip are about the run, however many steps it has made meanwhile. A new task is about the list of tasks.
"""

import threading
from collections import defaultdict
from typing import Any

from phasegate.contract.exceptions import InvalidArgument, StaleStep
from phasegate.dashboard.approvals import approve
from phasegate.dashboard.offers import Offers
from phasegate.dashboard.site import Site
from phasegate.runtime.run import Run, carry_out, node_of, parse_act
from phasegate.runtime.view import root_of, tree_of
from phasegate.text.phrases import one_line
from phasegate.views.advice import errors_in_the_way

_ACTS: dict[str, tuple[str, dict[str, Any], str]] = {
    # The button: its act, that act's fields, and what is said afterwards.
    "approve": ("approve", {}, "Approved {}"),
    "reject": ("reject", {}, "Sent back {}"),
    "resume": ("resume", {}, "Resumed {}"),
    "accept": ("resume", {}, "Accepted the concerns of {}"),
    "resolve": ("resume", {}, "Closed the errors, and resumed {}"),
    "unprotect": ("resume", {"unprotect": True}, "Resumed {}, with its protection lifted for this task"),
    "fresh": ("resume", {"fresh": True}, "{} starts afresh from the branch's tip"),
    "skip": ("resume", {"skip": True}, "Skipped the task in {}"),
    "drop": ("drop", {}, "Skipped {}"),
    "add": ("add", {}, "Added the task {}, to start last"),
    "add-first": ("add", {"first": True}, "Added the task {}, to start first"),
    "note": ("note", {}, "The next steps of {} will be told your note"),
    "cancel": ("cancel", {}, "Cancelled {}"),
}
_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
"""A second click waits for the first, and then finds that the run has moved on."""


def mark_of(run: Run) -> str:
    """Names the run, the length of its list of tasks, and the step or the stop that it is at, with `|` between them.

    A person's act changes the last, and an attempt's start does not. The first tells a pruned run from its namesake.
    """
    position = node_of(run).position
    place = f"stop {position.seq}" if position.stop else f"step {position.step}, {len(position.handoff.notes)} notes"
    return f"{tree_of(run).started}|{position.plan.total}|{place}"


def act(site: Site, run_id: str, name: str, seen: str, note: str, to: str, data: str) -> str:
    """Do it, and say what came of it.

    `to` is the state that the button picks, or empty. For an act that leaves tasks out, it is their `Offers.token`.
    """
    if name not in _ACTS:
        raise InvalidArgument(f"There is no act {one_line(name)!r}.")
    kind, fields, done = _ACTS[name]
    with _turns[run_id]:
        run = site.open(run_id)
        _require_as_seen(run, kind, seen, note)
        subject, others = run.id, []
        if name in ("skip", "drop", "cancel"):
            task = to.partition("/")[0] if name == "drop" else Offers.task_of(run)
            others = _going_with(run, task, to)
            subject = f"{run.id}/{task}" if name == "drop" else subject
        if name == "approve":
            approve(site, run, note, to, data)
        else:
            carry_out(run, parse_act(run, kind, **fields, **_fields(site, run, name, note, to)))
    said = done.format(run.tasks[-1].id if kind == "add" else subject)
    return f"{said}, and with it {one_line(', '.join(others), 2_000)}." if others else f"{said}."


def _require_as_seen(run: Run, kind: str, seen: str, note: str) -> None:
    parts = {"note": 1, "cancel": 1, "drop": 1, "add": 2}.get(kind, 3)
    if mark_of(run).split("|")[:parts] != seen.split("|")[:parts]:
        raise StaleStep(f"{run.id} has moved on since you looked, so nothing was changed.", "Look at it again.")
    if kind == "note" and node_of(run).position.handoff.notes[-1:] == (note,):
        raise StaleStep(f"{run.id} has that note already, so nothing was changed.")


def _going_with(run: Run, task: str | None, token: str) -> list[str]:
    """The tasks that are left out with this one. They must be those that the person was asked about."""
    others = Offers(root_of(run)).going_with(task)
    if others and token != Offers.token(task, others):
        raise StaleStep(
            f"The tasks that go with {task} are now {one_line(', '.join(others), 2_000)}, so nothing was changed.",
            "Try again if they may all go.",
        )
    return others


def _fields(site: Site, run: Run, name: str, note: str, to: str) -> dict[str, Any]:
    match name:
        case "reject":
            return {"note": note, "by": site.person, "to": to or None}
        case "resume":
            return {"note": note, "to": to or None}
        case "skip" | "resolve":
            return {"note": note, "resolves": errors_in_the_way(run, skipping=name == "skip")}
        case "drop":
            return {"note": note, "task": to.partition("/")[0]}
        case "add" | "add-first":
            return {"tasks": [note]}
    return {"note": note}
