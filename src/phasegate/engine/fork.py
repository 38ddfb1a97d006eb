"""Decide the event at which a fork leaves the trail that it copied, and becomes a run of its own."""

from attrs import asdict, evolve

from phasegate.contract.events import Author, Fork
from phasegate.contract.trail import Kind
from phasegate.engine import budgets, watching
from phasegate.engine.model import Model


def fork(model: Model, event: Fork) -> None:
    """The budgets start afresh. The origin keeps its children and its agents' sessions."""
    position, handoff = model.position, evolve(model.position.handoff, sessions=())
    facts = asdict(event) | {"name": model.machine.name, "task": position.plan.current}
    model.record(Kind.FORK, model.state, reason=f"Forked from before {event.origin}.", author=Author.PERSON, **facts)
    budgets.renew(position)
    position.unpriced, position.visit, position.cwd, position.store = False, None, event.cwd, event.store
    if note := event.note:
        handoff = evolve(handoff, notes=(*handoff.notes, note), unread=(*handoff.unread, note))
    position.handoff = handoff
    if model.machine.watches_under(position.rules) and not position.files.tree:
        watching.start(model)
