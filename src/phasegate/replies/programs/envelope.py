"""The base class for reading an envelope: the events that an agent program prints around the agent's message.

It takes the events one at a time, and keeps only what decides the attempt. A program's own "success" says that it
ran, and nothing about the task. Words are matched only in the program's own errors, never in the agent's.
"""

import re
import time
from typing import ClassVar

from attrs import frozen

from phasegate.contract import exit_codes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Usage
from phasegate.contract.faults import Fault, http_fault, rejection
from phasegate.replies.error_reply import well_formed
from phasegate.replies.programs.fields import Event, text
from phasegate.replies.prose import errors_in

USAGE_LIMIT_WAIT = 3600.0
"""The seconds that a usage limit asks for when it names no time."""
CUT_SHORT = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
"""Each service's word for a reply that ran out of tokens."""

# A command line may take the id as an argument, so it can be neither an option nor two words.
_SESSION_ID = re.compile(r"\w[\w.:-]{0,199}", re.ASCII)


@frozen
class Exit:
    """How a program's process ended, as far as that is known."""

    status: int | None = None
    out_of_time: bool = False
    """Whether it was ended at its time limit."""
    last_line: str = ""
    """The last line that it printed, on either stream."""
    at: float | None = None

    @property
    def was_killed(self) -> bool:
        """Whether it may have been: a shell gives 128 and the signal's number, and `timeout` gives 124."""
        return self.out_of_time or (self.status or 0) < 0 or self.status in (124, *range(129, 160))

    def now(self) -> float:
        return time.time() if self.at is None else self.at


@frozen
class Message:
    text: str
    structured: object = None
    """The reply as data, if the program was given a schema."""
    restarts: tuple[int, ...] = ()
    """The places in the text where the program may have begun its reply again."""


@frozen
class TurnLimit:
    turns: int | None = None


Ending = Message | TurnLimit | Fault


@frozen
class Turn:
    ending: Ending
    prompted: bool = True
    """False for a turn that the program started by itself."""


class Envelope:
    name: ClassVar[str]

    def __init__(self, longest: int) -> None:
        self.longest = longest
        self.closing: Event | None = None
        self.usage: Usage | None = None
        self.running_totals: tuple[str, ...] = ()
        """The fields of `usage` that count from the start of the session, and not of this call."""
        self.session: str | None = None
        """The session, if it is worth continuing."""
        self.denied: list[str] = []
        """The tool calls that the program refused the agent."""
        self.last_error = ""
        self.worked = False
        """Whether a tool has run since the agent last spoke."""
        self.errors: list[ErrorReport] = []
        """The errors that were reported in earlier messages, whose text is no longer kept."""
        self.message, self.lost = bytearray(), False

    @classmethod
    def prints(cls, event: Event) -> bool:
        """Whether the event is one that only this program would print."""
        raise NotImplementedError

    @classmethod
    def complaint(cls, ended: Exit) -> Fault | None:
        """The fault that the program states in a last plain line."""
        return None

    @classmethod
    def retell(cls, event: Event) -> list[str] | None:
        """What the event tells a person who watches, which may be nothing. None if it is not this program's."""
        raise NotImplementedError

    def take(self, event: Event) -> None:
        raise NotImplementedError

    def close(self, event: Event, ended: Exit) -> Ending:
        """How the turn ended, according to the program's closing event."""
        raise NotImplementedError

    def turns(self, ended: Exit) -> list[Turn]:
        """How each turn ended, in order."""
        if self.closing is not None:
            return [Turn(self.close(self.closing, ended))]
        if self.last_error:
            return [Turn(self.failed(self.error(self.last_error)))]
        return [Turn(self.failed(f"{self.name}'s output ends with no closing event."))]

    def note_session(self, session: object) -> None:
        if _SESSION_ID.fullmatch(text(session)):
            self.session = text(session)

    def note_work(self) -> None:
        self.worked = True

    def begin_message(self) -> None:
        self.keep_errors(errors_in(self.text))
        self.message, self.lost = bytearray(), False

    def keep_errors(self, *reported: list[ErrorReport]) -> None:
        if any(reported):
            self.errors = well_formed([self.errors, *reported])

    def say(self, words: str) -> None:
        """Add to the agent's message. What it said before its last piece of work was only commentary."""
        if self.worked:
            self.begin_message()
        self.closing, self.worked = None, False
        self.lost = self.lost or len(self.message) + len(words) > self.longest
        if not self.lost:
            self.message += words.encode(errors="surrogatepass")

    def lose(self) -> None:
        """Note an event that could not be read. An earlier message must not stand in for it."""
        self.closing, self.lost, self.worked = None, True, False

    @property
    def text(self) -> str:
        return self.message.decode(errors="surrogatepass")

    def last_words(self) -> str:
        return self.text

    def said(self) -> Message | Fault:
        if self.lost:
            limit = self.longest // 2**20
            return rejection([f"The last message is damaged, or larger than the limit of {limit} MiB."])
        return Message(self.text)

    @classmethod
    def error(cls, *details: object) -> str:
        detail = next((words for words in map(text, details) if words.strip()), "it gave no reason")
        return f"{cls.name} reported an error: {detail}"

    def failed(self, message: str) -> Fault:
        return Fault(message, exit_codes.EXIT_EXEC_AGENT_FAILED)

    def outgrown(self, message: str) -> Fault:
        """The fault of a session too long for the model. The next attempt starts a new one."""
        self.session = None
        return self.failed(message)


def cut_short(said: str | None = None) -> Fault:
    return rejection(["The reply was cut off at the model's token limit. Send a shorter one."], said)


def usage_limit(message: str, resets_at: float | None = None) -> Fault:
    return http_fault(429, message, retry_after=None if resets_at else USAGE_LIMIT_WAIT, retry_at=resets_at or None)
