"""Which session of an agent program the next attempt continues.

A session is kept while its work is unfinished: after a rejected report, a PARTIAL or a TIMEOUT. An attempt that does
not name it again drops it, so a session that is gone is offered only once.
"""

from attrs import evolve

from phasegate.contract.events import Result, Usage, added
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Partial, Timeout
from phasegate.engine.handoff import Handoff, Session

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
    if not isinstance(content, Fault | Partial | Timeout):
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
