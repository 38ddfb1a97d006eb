"""Keep every payload under Temporal's limit of 2 MiB. What does not fit is refused, never trimmed."""

from attrs import evolve

from phasegate.adapters.temporal.messages import Saved, size_of
from phasegate.contract.events import Result
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import rejection
from phasegate.contract.sizes import MIB

KIB = 2**10

START = MIB
"""The machine, the goal, the inputs and the tasks."""
RESULT = 256 * KIB
TEXT = 64 * KIB
"""A checkpoint or a note."""
CARRIED = 1536 * KIB
"""The run after a report. The rest is room for what is never refused: faults, checkpoints and a stop."""
RESUMED = 1792 * KIB
PAGE = MIB
BATCH = MIB
"""The orders that go to child workflows in one request, which Temporal limits to 4 MiB. One more may pass this."""

_ADVICE = "Put long material in a file, and send only the report."


def require_room(run: Saved, limit: int) -> None:
    if (size := size_of(run)) > limit:
        raise InvalidArgument(
            f"The run's machine, goal, inputs, tasks, children and results come to {size // KIB:,} KiB, "
            f"and the limit on Temporal is {limit // KIB:,} KiB.",
            "Put long material in files and name them, or share the tasks among several runs.",
        )


def short(text: str, what: str) -> str:
    if size_of(text) > TEXT:
        raise InvalidArgument(
            f"{what} is larger than the limit of {TEXT // KIB} KiB on Temporal.", "Put it in a file, and name the file."
        )
    return text


def sendable(result: Result) -> Result:
    """The result, or a rejection if it is too large to send. Its cost counts either way."""
    if size_of(evolve(result, checkpoint=None)) <= RESULT:
        return result
    errors = result.content.errors if size_of(list(result.content.errors)) <= TEXT else ()
    problem = f"The report is larger than the limit of {RESULT // KIB} KiB on Temporal. {_ADVICE}"
    return evolve(result, content=rejection([problem], errors=errors), objections=(), exit_code=None)


def overflowing(result: Result) -> Result:
    """The rejection of a result that the run has no room for."""
    problem = f"With this report the run would carry more than {CARRIED // KIB:,} KiB, the limit on Temporal. {_ADVICE}"
    return Result(rejection([problem]), result.usage, by=result.by, log=result.log, session=result.session)
