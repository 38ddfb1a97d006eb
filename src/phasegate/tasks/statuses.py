"""The words by which trackers and headings say whether work is still to do."""

import re
import unicodedata


def plain_name(written: str) -> str:
    """A name with only its letters and digits, so that `In progress` and `in_progress` are the same."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", written).lower())


def names(listed: str) -> tuple[str, ...]:
    """The plain names of a list that is written with commas."""
    return tuple(plain_name(name) for name in listed.split(","))


FINISHED = names(
    "done, complete, completed, finished, closed, resolved, fixed, merged, shipped, released, delivered, deployed,"
    "implemented, passed, passing, verified"
)
DROPPED = names(
    "won't do, won't fix, will not do, not doing, not planned, cancelled, canceled, dropped, rejected, abandoned,"
    "skipped, duplicate, obsolete, superseded, invalid, archive, archived, removed, deleted, tombstone, out of scope,"
    "non-goals"
)
CLOSED = FINISHED + DROPPED
DEFERRED = names("deferred, postponed, on hold, icebox")
OPEN = names(
    "open, opened, reopened, to do, new, pending, backlog, ready, planned, next, up next, not started, unstarted,"
    "not done, incomplete, started, in progress, doing, wip, active, ongoing, partial, hooked, blocked, waiting,"
    "review, in review, testing, qa, failed, failing, draft, proposed, queued, triage, selected for development"
)
