"""The words by which trackers and headings say whether work is still to do."""

import re
import unicodedata
from datetime import date

from phasegate.tasks.items import DONE, POSTPONED
from phasegate.text.phrases import one_line


def plain_name(written: str) -> str:
    """A name with only its letters and digits, so that `In progress` and `in_progress` are the same."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", written).lower())


def names(listed: str) -> tuple[str, ...]:
    """The plain names of a list that is written with commas."""
    return tuple(plain_name(name) for name in listed.split(","))


def is_in_future(written: str) -> bool:
    """Whether a date, year first, with or without its time, is after today. Raises `ValueError` for any other text."""
    day = re.match(r"(\d{4})[-/]?(\d\d)[-/]?(\d\d)", written)
    if not day:
        raise ValueError(written)
    return tuple(map(int, day.groups())) > date.today().timetuple()[:3]


FINISHED = names(
    "done, complete, completed, finished, closed, resolved, fixed, merged, shipped, released, delivered, deployed,"
    "implemented, passed, passing, verified"
)
DROPPED = names(
    "won't do, won't fix, will not do, not doing, not planned, cancelled, canceled, dropped, rejected, abandoned,"
    "skipped, duplicate, obsolete, superseded, invalid, archive, archived, removed, deleted, tombstone, out of scope,"
    "non-goals, pinned"
)
IN_REVIEW = names("in review, needs review, awaiting review, ready for review, under review, in code review")
CLOSED = FINISHED + DROPPED + IN_REVIEW
DEFERRED = names("deferred, postponed, on hold, icebox")
OPEN = names(
    "open, opened, reopened, to do, new, pending, backlog, ready, planned, planning, next, up next, not started,"
    "unstarted, not done, incomplete, started, in progress, doing, wip, active, ongoing, partial, hooked, blocked,"
    "waiting, review, testing, qa, failed, failing, draft, proposed, queued, in queue, triage,"
    "selected for development, ready for dev, ready for development, unresolved, available, unclaimed, claimed,"
    "assigned"
)


def reason_to_close(status: str) -> str | None:
    """Why a task with this status is not to be done, or None if it is open. Raises `LookupError` if that is unknown."""
    name = plain_name(status)
    if name in FINISHED:
        return DONE
    if name in (*IN_REVIEW, "review", "codereview"):
        return "finished, and waiting for review"
    if name in DROPPED:
        return f"its status is {one_line(status, 40)!r}"
    if name in (*DEFERRED, "later", "future", "someday", "parked", "paused"):
        return POSTPONED
    if name in OPEN:
        return None
    cause = f"has the status {one_line(status, 40)!r}, which is not known"
    raise LookupError(f"{cause}; write `open`, `done` or `deferred`")
