"""Read entries back: as the event that led to them, and as the decision that they add up to."""

from collections.abc import Sequence

from phasegate.contract.events import (
    Author,
    Begin,
    Cancel,
    Checkpoint,
    ChildStopped,
    Collect,
    Conclude,
    Event,
    Lift,
    Look,
    Note,
    Result,
    Resume,
    Spend,
    TaskMoved,
    Withhold,
)
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Failure, Missing
from phasegate.contract.sights import Findings, Sight
from phasegate.contract.trail import Decision, Entry, Kind
from phasegate.engine.rules import CHILD_STOPPED


def event_of(entry: Entry) -> Event:
    """The event that an entry records, if it is the first of those that one event gave."""
    sight = None if entry.tree is None else Sight(entry.tree, entry.changed, entry.findings or Findings())
    if sight and entry.kind is Kind.LOOK:
        return Look(sight, entry.warning)
    if entry.kind is Kind.ATTEMPT:
        return Begin(entry.checkpoint, entry.log)
    if entry.kind is Kind.CHECKPOINT:
        return Checkpoint(entry.checkpoint or "")
    if entry.kind is Kind.USAGE and entry.usage:
        return Spend(entry.usage)
    if entry.kind is Kind.COLLECT:
        return Collect(entry.usage, entry.seconds, entry.errors, entry.final)
    if entry.status and entry.task:
        return TaskMoved(entry.task, entry.status, entry.reason or "", entry.errors, entry.resolves)
    if entry.final:
        return Conclude()
    if entry.rule == CHILD_STOPPED and isinstance(entry.outcome, Failure | Missing):
        return ChildStopped(entry.outcome, entry.exit_code)
    if entry.kind is Kind.RESUME and entry.author is Author.ENGINE:
        return Lift(entry.machine)
    if entry.kind is Kind.RESUME:
        return Resume(
            entry.note or "",
            entry.to,
            entry.skip,
            entry.resolves,
            entry.machine,
            entry.cwd,
            entry.store,
            entry.unprotect,
        )
    if entry.kind is Kind.CANCEL:
        return Cancel(entry.note or "")
    if entry.kind is Kind.NOTE:
        return Note(entry.note or "")
    if entry.withheld:
        return Withhold()
    if (content := entry.fault or entry.claim or entry.outcome) is None:
        raise InvalidArgument("It follows from no report, fault or person's act.")
    return Result(
        content,
        usage=entry.usage,
        author=entry.author or Author.AGENT,
        by=entry.by,
        objections=entry.objections,
        exit_code=entry.exit_code,
        checkpoint=entry.checkpoint,
        log=entry.log,
        session=entry.session,
        denied=entry.denied,
        seconds=entry.seconds,
        sight=sight,
        unjudged=entry.unjudged,
        replaced=entry.replaced,
        sent_back=entry.sent_back,
    )


def decision_of(entries: Sequence[Entry]) -> Decision:
    """The decision that the entries of one report or fault add up to."""
    first, last = entries[0], entries[-1]
    accepted = first.fault is None
    deciding = first if accepted and last.code else last
    assert first.source and last.target and deciding.rule and deciding.reason  # noqa: PT018
    return Decision(
        accepted=accepted,
        overruled=first.withheld or first.claim is not None,
        source=first.source,
        code=first.code if accepted else last.code,
        target=last.target,
        rule=deciding.rule,
        reason=deciding.reason,
    )
