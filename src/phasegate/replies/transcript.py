"""Pick an agent program's events out of its output, a piece at a time, however long the output is."""

import io
import re
from collections import deque
from collections.abc import Generator, Iterable
from typing import IO, Any

from phasegate.contract import sizes
from phasegate.contract.events import Result, Usage
from phasegate.contract.faults import rejection
from phasegate.contract.step import Step
from phasegate.replies.json_values import whole_value
from phasegate.replies.programs import envelope_of, is_unmistakable
from phasegate.replies.programs.envelope import Envelope, Exit
from phasegate.replies.programs.unwrap import own_usage, unwrap
from phasegate.text.phrases import without_escapes

LONGEST_EVENT = 2 * sizes.MIB
"""In output past the size of a reply, a longer event is passed over unread."""

_TOO_LARGE = (
    f"The reply is larger than the limit of {sizes.REPLY_BYTES // sizes.MIB} MiB. "
    "Put long material in a file, and send only the report."
)
_PIECE = 2**16
_NOISE_KEPT = sizes.MIB // 4
_MOST_NON_EVENTS = 10_000
_HEAD = 300

# A line that may be JSON, or that may end pretty-printed JSON. Gemini CLI marks its errors with a prefix.
_EDGE = re.compile(r'\n(?:\[ERROR\] )?((?:\[ ?)?\{[ \t]*+(?:".*|$)|[\[\]}][ \t]*+$)', re.MULTILINE)
_QUOTING = re.compile(r"```|~~~|<(?:think|thought|reasoning|tool_|function_)")
_EVENT_KEY = re.compile(r'"(?:type|item|content)"\s*:')
_TOOL_OUTPUT = re.compile(
    r'\{\s*"type":\s*"(?:user|tool_result|tool_use|stream_event|system|item\.started|item\.updated'
    r'|item\.completed",\s*"item":\s*\{(?:"id":\s*"[^"]*",\s*)?"type":\s*"(?!agent_message)\w+)"'
)


class Transcript:
    """A program's output, sorted into its events (`envelope`) and the last of its other lines (`noise`)."""

    def __init__(self, longest: int = sizes.REPLY_BYTES) -> None:
        self.envelope: Envelope | None = None
        self.certain = False
        """Whether it is surely an envelope, and not a reply with a line that looks like an event."""
        self._longest = longest
        self._noise: deque[str] = deque()
        self._noise_size = 0
        self._block: io.StringIO | None = None
        self._non_events = 0
        self._is_prose = False

    @property
    def noise(self) -> str:
        return "".join(self._noise)

    def result(self, step: Step | None, ended: Exit | None = None) -> Result:
        """The outcome or fault in the events. With no events, the output is rejected as too large for a plain reply."""
        if self.envelope is None:
            return Result(rejection([_TOO_LARGE]))
        return unwrap(self.envelope, self.noise, step, ended or Exit())

    def usage_so_far(self, step: Step) -> Usage | None:
        """What this call has used, by the events that have been read."""
        if self.envelope is None:
            return None
        self.envelope.turns(Exit())  # This brings its usage up to date.
        return own_usage(self.envelope, step)

    def read(self, pieces: Iterable[str]) -> None:
        """Each piece is whole lines. Reading stops once it is plain that this is no envelope."""
        for text in pieces:
            text, position = "\n" + without_escapes(text).removesuffix("\n"), 0
            # Looking for a character is far quicker than trying the pattern at every line.
            for edge in _EDGE.finditer(text) if any(mark in text for mark in "{}[]") else ():
                self._between(text[position : edge.start()])
                self._edge(edge[1].rstrip())
                position = edge.end()
                if self._is_prose:
                    return
            self._between(text[position:])
        self._end_block()

    def take(self, value: Any) -> bool:
        """Take an event or an array of events. False if it is neither."""
        taken = False
        for event in value if isinstance(value, list | tuple) else [value]:
            tool = envelope_of(event)
            if tool and not self.envelope and not self._is_prose:
                self.envelope = tool(self._longest)
            if self.envelope and (tool or (isinstance(event, dict) and "type" in event and "code" not in event)):
                taken = True
                self.certain = self.certain or (tool is not None and is_unmistakable(event))
                if tool is None or isinstance(self.envelope, tool):
                    self.envelope.take(event)
        return taken

    def _between(self, text: str) -> None:
        if self._block is None:
            self._keep(text)
        else:
            self._block.write(text)
            if self._block.tell() > self._longest:
                self._end_block()

    def _edge(self, line: str) -> None:
        if self._block is not None and line in ("}", "]"):
            self._block.write(f"\n{line}")
            self._end_block()
        elif line in ("{", "[", "[{"):
            self._end_block()
            self._block = io.StringIO()
            self._block.write(line)
        elif self._block is not None and not self.envelope:
            self._between(f"\n{line}")  # It may be an item of an array, or the `data` of a report.
        else:
            self._end_block()
            self._value(line)

    def _end_block(self) -> None:
        if self._block is not None:
            text, self._block = self._block.getvalue(), None
            self._value(text)

    def _value(self, text: str) -> None:
        is_tool_output = _TOOL_OUTPUT.match(text, 0, _HEAD)
        if self.envelope and is_tool_output and len(text) > _PIECE:
            self.envelope.note_work()
            return
        value = whole_value(text)
        if self.take(value):
            return
        if self.envelope and value is None and _EVENT_KEY.search(text, 0, _HEAD):
            self.envelope.note_work() if is_tool_output else self.envelope.lose()
            return
        self._keep(f"\n{text}")
        self._non_events += 1
        self._is_prose |= not self.envelope and self._non_events > _MOST_NON_EVENTS

    def _keep(self, text: str) -> None:
        if not text:
            return
        # An event that first appears after a fence or a thinking tag is a quotation in a plain reply.
        self._is_prose |= not self.envelope and any(mark in text for mark in "`~<") and bool(_QUOTING.search(text))
        self._noise.append(text[-_NOISE_KEPT:])
        self._noise_size += len(self._noise[-1])
        while self._noise_size - len(self._noise[0]) >= _NOISE_KEPT:
            self._noise_size -= len(self._noise.popleft())


def pieces_of(stream: IO[bytes], encoding: str, longest: int) -> Generator[str, None, None]:
    """A file's text in pieces of whole lines. Only the beginning of a line past `longest` is read."""
    text = io.TextIOWrapper(stream, encoding, errors="replace")
    try:
        while piece := text.read(_PIECE):
            yield piece + _rest_of_line(text, longest)
    finally:
        text.detach()


def _rest_of_line(text: IO[str], longest: int) -> str:
    rest = text.readline(longest)
    if len(rest) < longest or rest.endswith("\n"):
        return rest
    while (dropped := text.readline(_PIECE)) and not dropped.endswith("\n"):
        pass
    return rest[:_HEAD] + "\ufffd\n"  # The mark keeps what is left from passing as JSON.
