"""Read what an agent's command printed, in the light of how it ended."""

from typing import IO

from attrs import evolve

from phasegate.contract.events import Result
from phasegate.contract.faults import Fault
from phasegate.execution.workspace import Ended, Workspace
from phasegate.replies.programs import complaint_in
from phasegate.replies.programs.envelope import Exit
from phasegate.replies.reader import read_output
from phasegate.text.phrases import one_line

_MOST_OTHER_LINES = 10


def read_printed(workspace: Workspace, printed: IO[bytes], ended: Ended) -> Result:
    how = Exit(ended.status, ended.status is None, ended.output.rpartition("\n")[2], workspace.context.clock.now())
    printed.seek(0)
    result = read_output(printed, workspace.step, how)
    if isinstance(result.content, Fault) and (complaint := complaint_in(how)):
        result.content = evolve(complaint, errors=result.content.errors)
    return result


def in_words(workspace: Workspace, printed: Result, ended: Ended) -> Ended:
    """The ending with the agent's last words in place of its program's events, if it printed any."""
    if printed.last_words is None:
        return ended
    # They are masked first, so that the cut cannot split a secret.
    words = one_line(workspace.context.secrets.text(printed.last_words), 1_000)
    others = [line for line in ended.output.splitlines() if not line.startswith(("{", "[...]"))]
    said = f"The agent last said: {words}" if words else "The agent had said nothing yet."
    return evolve(ended, output="\n".join([*others[-_MOST_OTHER_LINES:], said]))
