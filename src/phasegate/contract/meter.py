"""What an attempt has used so far, until the entry that ends the attempt takes it."""

import threading
from collections.abc import Callable

from phasegate.contract.arguments import checked_cost
from phasegate.contract.events import Usage, added
from phasegate.contract.exceptions import InvalidArgument


class Meter:
    """Adds up what a handler says it has used and what an agent's command has printed. Any thread may add."""

    def __init__(self) -> None:
        self.on_change: Callable[[Usage], None] | None = None
        """Called with each new total, so that it can be kept where it outlasts the process."""
        self._added: Usage | None = None
        self._printed: Usage | None = None
        self._lock = threading.Lock()

    @property
    def used(self) -> Usage | None:
        return _sum(self._added, self._printed)

    def add(self, usage: Usage | None) -> None:
        with self._lock:
            self._set(_sum(self._added, usage), self._printed)

    def set_printed(self, usage: Usage | None) -> None:
        """Take all that the attempt's command has stated so far, in place of what it had stated before."""
        with self._lock:
            self._set(self._added, usage)

    def _set(self, by_code: Usage | None, printed: Usage | None) -> None:
        before, self._added, self._printed = self.used, by_code, printed
        if self.on_change and self.used != before:
            self.on_change(self.used or Usage())

    def plus(self, usage: Usage | None) -> Usage | None:
        """The usage together with what has been metered."""
        return _sum(self.used, usage)

    def clear(self) -> None:
        self._added = self._printed = None


def _sum(one: Usage | None, other: Usage | None) -> Usage | None:
    return added(one, other) if one and other else one or other


def checked_usage(cost: object, input_tokens: object, output_tokens: object) -> Usage | None:
    """A caller's figures as a `Usage`. None stands for one that is not known, as it does in the SDKs' own records."""
    usage = Usage(None if cost is None else checked_cost(cost), _count(input_tokens), _count(output_tokens))
    return None if usage == Usage() else usage


def _count(tokens: object) -> int | None:
    if tokens is None or (type(tokens) is int and 0 <= tokens < 2**53):
        return tokens
    raise InvalidArgument(f"A count of tokens must be a whole number from 0, not {tokens!r}.")
