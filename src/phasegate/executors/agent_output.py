"""Read what an agent's command printed, in the light of how it ended."""

from typing import IO

from attrs import evolve

from phasegate.contract.events import CUT_OFF, Result, added
from phasegate.contract.faults import Fault
from phasegate.contract.step import Step, source_of
from phasegate.execution.workspace import Ended, Workspace
from phasegate.replies.json_values import whole_value
from phasegate.replies.programs import complaint_in
from phasegate.replies.programs.envelope import Exit
from phasegate.replies.programs.unwrap import own_usage
from phasegate.replies.reader import read_output
from phasegate.replies.transcript import LONGEST_EVENT, Transcript
from phasegate.text.phrases import one_line

_MOST_OTHER_LINES = 10


class UsageReader:
    """Puts the usage that a program states on the step's meter as it is printed, in case the attempt is cut off."""

    def __init__(self, step: Step) -> None:
        self._step, self._transcript, self._unfinished = step, Transcript(LONGEST_EVENT), b""

    def read(self, chunk: bytes) -> None:
        lines, _, rest = (self._unfinished + chunk).rpartition(b"\n")
        if rest.endswith(b"}") and whole_value(rest.decode(errors="replace")) is not None:
            lines, rest = b"\n".join([lines, rest]), b""  # A program's last event may have no end of line.
        self._unfinished = rest if len(rest) < LONGEST_EVENT else b""
        if b"{" not in lines:
            return
        self._transcript.read([lines.decode(errors="replace")])
        if envelope := self._transcript.envelope:
            envelope.turns(Exit())  # This brings its usage up to date.
            if usage := own_usage(envelope, self._step):
                source_of(self._step).meter.set_printed(added(usage, CUT_OFF))


def read_printed(workspace: Workspace, printed: IO[bytes], ended: Ended) -> Result:
    how = Exit(ended.status, ended.status is None, ended.output.rpartition("\n")[2], workspace.context.host.clock.now())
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
