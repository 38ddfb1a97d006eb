"""Read entries back: as the event that led to them, and as the decision that they add up to.

One event gives one or more entries, and the first of them holds all of the event's fields. That is what lets a trail
be decided again. The entry's `kind` names the event, with two exceptions: a resume is the engine's or a person's, as
its `author` says, and a transition follows from a report unless it has one of three marks.
"""

from collections.abc import Sequence

from attrs import evolve

from phasegate.contract import events
from phasegate.contract.events import Author
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Failure, Missing
from phasegate.contract.scans import Findings, Scan
from phasegate.contract.trail import Decision, Entry, Kind
from phasegate.engine.rules import CHILD_STOPPED

_RESUME_FIELDS = ("to", "skip", "resolves", "machine", "cwd", "store", "unprotect", "fresh")
_RESULT_FIELDS = (*events.FACTS, "by", "objections", "objectors", "exit_code")


def event_of(entry: Entry) -> events.Event:
    """The event that an entry records, if it is the first of those that one event gave."""
    if entry.inherited:
        entry = evolve(entry, usage=entry.inherited)
    scan = None if entry.tree is None else Scan(entry.tree, entry.changed, entry.findings or Findings())
    match entry.kind:
        case Kind.LOOK if scan:
            return events.Scanned(scan, entry.warning)
        case Kind.ATTEMPT:
            return events.Begin(entry.checkpoint, entry.log)
        case Kind.CHECKPOINT:
            return events.Checkpoint(entry.checkpoint or "")
        case Kind.USAGE if entry.usage:
            return events.Spend(entry.usage)
        case Kind.COLLECT:
            return events.Collect(entry.usage, entry.seconds, entry.errors, entry.final)
        case Kind.TASK if entry.status and entry.task:
            reason = entry.reason or ""
            return events.TaskMoved(entry.task, entry.status, reason, entry.errors, entry.resolves, entry.only_waits)
        case Kind.RESUME if entry.author is Author.ENGINE:
            return events.ChildResumed(entry.machine)
        case Kind.RESUME:
            return events.Resume(entry.note or "", **{name: getattr(entry, name) for name in _RESUME_FIELDS})
        case Kind.FORK:
            return events.Fork(entry.origin or "", entry.machine, entry.note, entry.cwd, entry.store)
        case Kind.CANCEL:
            return events.Cancel(entry.note or "")
        case Kind.ADD:
            return events.Add(entry.added, entry.first)
        case Kind.DROP if entry.task:
            return events.Drop(entry.task, entry.note or "")
        case Kind.NOTE:
            return events.Note(entry.note or "")
        case Kind.TRANSITION if entry.final:
            return events.Conclude()
        case Kind.TRANSITION if entry.rule == CHILD_STOPPED and isinstance(entry.outcome, Failure | Missing):
            return events.ChildStopped(entry.outcome, entry.exit_code)
        case Kind.TRANSITION if entry.withheld:
            return events.Withhold()
    if (content := entry.fault or entry.claim or entry.outcome) is None:
        raise InvalidArgument("It follows from no report, fault or person's act.")
    fields = {name: getattr(entry, name) for name in _RESULT_FIELDS}
    return events.Result(content, author=entry.author or Author.AGENT, scan=scan, **fields)


def decision_of(entries: Sequence[Entry]) -> Decision:
    """The decision that the entries of one report or fault add up to."""
    first, last = entries[0], entries[-1]
    accepted = first.fault is None
    deciding = first if accepted and last.code else last
    assert first.source and last.target and deciding.rule and deciding.reason  # noqa: PT018
    return Decision(
        accepted=accepted,
        overruled=first.withheld or first.claim is not None or bool(first.findings and first.findings.unapproved),
        source=first.source,
        code=first.code if accepted else last.code,
        target=last.target,
        rule=deciding.rule,
        reason=deciding.reason,
    )
