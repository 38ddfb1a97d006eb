"""What the next step is told of the steps before it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from attrs import Factory, evolve, frozen

from phasegate.contract.events import Author, Result, Usage, added
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Failure, Outcome, Partial, Success, Timeout

T = TypeVar("T")


@frozen
class Session:
    """An agent program's session that a state's next attempt may continue."""

    state: str
    id: str
    fallback: bool = False
    """Whether it belongs to the state's `fallback`, and not to its `agent`."""
    usage: Usage = Factory(Usage)
    """What has been counted for it so far."""


@frozen(slots=False)
class Handoff:
    outcomes: Mapping[str, Success] = Factory(dict)
    """Each state's latest SUCCESS in this task."""
    before_tasks: Mapping[str, Success] = Factory(dict)
    """Each state's latest SUCCESS before the first task."""
    last: Outcome | None = None
    failures: Mapping[str, Failure] = Factory(dict)
    """Each FAILURE whose state has not passed since, the newest last."""
    checkpoints: Mapping[str, str] = Factory(dict)
    note: str | None = None
    """The latest resume's note, until a step succeeds."""
    remaining: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """All that people have said during this task."""
    unread: tuple[str, ...] = ()
    """The notes that no step of a task has started with. If this task ends first, the next one gets them."""
    sessions: tuple[Session, ...] = ()
    denied: tuple[str, ...] = ()
    """The latest tool calls that an agent's program refused, in this task and since the last resume."""
    sent_back: tuple[str, ...] = ()
    """Each objection with which a person has sent this task back, the newest last."""

    def after(self, state: str, outcome: Outcome, author: Author) -> Handoff:
        """The handoff once a state's outcome has been routed."""
        changes: dict[str, Any] = {"last": outcome, "remaining": ()}
        if isinstance(outcome, Success):
            changes["outcomes"], changes["note"] = {**self.outcomes, state: outcome}, None
            changes["failures"] = _without(self.failures, state)
            changes["checkpoints"] = _without(self.checkpoints, state)
        elif isinstance(outcome, Failure):
            changes["failures"] = {**_without(self.failures, state), state: outcome}
        elif isinstance(outcome, Partial):
            changes["remaining"] = outcome.remaining
        elif isinstance(outcome, Timeout) and author is Author.ENGINE:
            changes["remaining"] = self.remaining  # The engine's own TIMEOUT only quotes what is already kept.
        elif isinstance(outcome, Timeout):
            changes["remaining"] = outcome.remaining
            changes["checkpoints"] = {**self.checkpoints, state: outcome.checkpoint}
        return Handoff(**vars(self) | changes)

    def with_checkpoint(self, state: str, text: str | None) -> Handoff:
        return self if text is None else evolve(self, checkpoints={**self.checkpoints, state: text})


def _without(items: Mapping[str, T], state: str) -> Mapping[str, T]:
    return {key: value for key, value in items.items() if key != state} if state in items else items


_MOST_DENIED = 10


def session_for(handoff: Handoff, state: str, fallback: bool) -> Session | None:
    return next((kept for kept in handoff.sessions if (kept.state, kept.fallback) == (state, fallback)), None)


def after_attempt(handoff: Handoff, state: str, fallback: bool, result: Result) -> Handoff:
    """The handoff with the attempt's session kept or dropped, and with the tool calls that it was denied."""
    if result.denied:
        handoff = evolve(handoff, denied=tuple(dict.fromkeys((*handoff.denied, *result.denied)))[-_MOST_DENIED:])
    if not (handoff.sessions or result.session):
        return handoff
    content, offered = result.content, session_for(handoff, state, fallback)
    if not isinstance(content, (Fault, Partial, Timeout)):
        return without_sessions(handoff, state)
    sessions = [kept for kept in handoff.sessions if kept is not offered]
    if offered and offered.id == result.session:
        sessions.append(evolve(offered, usage=added(offered.usage, result.usage)))
    elif result.session and (not isinstance(content, Fault) or content.problems):
        sessions.append(Session(state, result.session, fallback, added(result.usage)))
    return evolve(handoff, sessions=tuple(sessions))


def after_cut_off(handoff: Handoff, state: str, fallback: bool, usage: Usage) -> Handoff:
    """Note a cut-off attempt's usage on its session, whose running totals will include it, so that it counts once."""
    offered = session_for(handoff, state, fallback)
    sessions = (evolve(kept, usage=added(kept.usage, usage)) if kept is offered else kept for kept in handoff.sessions)
    return evolve(handoff, sessions=tuple(sessions))


def without_sessions(handoff: Handoff, state: str) -> Handoff:
    sessions = tuple(kept for kept in handoff.sessions if kept.state != state)
    return handoff if sessions == handoff.sessions else evolve(handoff, sessions=sessions)
