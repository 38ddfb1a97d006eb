"""What a step's own code says that it has used, until the entry that ends the attempt takes it."""

from __future__ import annotations

import threading

from phasegate.contract.arguments import checked_cost
from phasegate.contract.events import Usage, added
from phasegate.contract.exceptions import InvalidArgument


class Meter:
    def __init__(self) -> None:
        self.used: Usage | None = None
        self._lock = threading.Lock()

    def add(self, usage: Usage | None) -> None:
        with self._lock:
            self.used = self.plus(usage)

    def plus(self, usage: Usage | None) -> Usage | None:
        """The usage together with what has been metered."""
        return added(self.used, usage) if self.used and usage else self.used or usage

    def clear(self) -> None:
        self.used = None


def checked_usage(cost: object, input_tokens: object, output_tokens: object) -> Usage | None:
    """None stands for a figure that is not known, as it does in the SDKs' own records."""
    usage = Usage(None if cost is None else checked_cost(cost), _count(input_tokens), _count(output_tokens))
    return None if usage == Usage() else usage


def _count(tokens: object) -> int | None:
    if tokens is None or (type(tokens) is int and 0 <= tokens < 2**53):
        return tokens
    raise InvalidArgument(f"A count of tokens must be a whole number from 0, not {tokens!r}.")
