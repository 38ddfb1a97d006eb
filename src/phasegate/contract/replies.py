"""The type of a reply, so that a type checker can tell what belongs there."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Result
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Dumpable, Outcome


class _Completion(Dumpable, Protocol):
    """OpenAI's `ChatCompletion`."""

    @property
    def choices(self) -> object: ...


class _Response(Dumpable, Protocol):
    """OpenAI's `Response`."""

    @property
    def output_text(self) -> str: ...


class _Message(Dumpable, Protocol):
    """Anthropic's `Message`, or the message of a `ChatCompletion`."""

    @property
    def role(self) -> str: ...


class _AIMessage(Dumpable, Protocol):
    """LangChain's. Its `invoke` promises no more than these fields."""

    @property
    def response_metadata(self) -> object: ...


Reply = (
    (Outcome | ErrorReport | Result | Fault)
    | (str | bytes | bytearray | Mapping[str, Any] | Sequence[Mapping[str, Any]])
    | (_Completion | _Response | _Message | _AIMessage)
)
"""What a handler returns, and `report` takes."""
