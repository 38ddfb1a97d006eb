"""Mask what arrives in pieces: a command's output, and what a step emits. A secret may be split between pieces."""

import os
import re
from os.path import commonprefix
from typing import Any, AnyStr

from phasegate.execution.masking import Secrets
from phasegate.text.phrases import MASK

_COLOUR = re.compile(rb"\x1b\[[0-9;:]{0,64}[mK]")
_COLOUR_BEGUN = re.compile(rb"\x1b(\[[0-9;:]{0,64})?\Z")
_TELLING = 4
"""How much of a secret's beginning is worth waiting over. Any text ends in the first letter of something."""


class StreamMasker:
    """Masks output as it arrives, holding back whatever may be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._values = [os.fsencode(value) for value in secrets.values]
        self._pattern = re.compile(b"|".join(map(re.escape, self._values)))
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        """What is safe to write so far. An empty chunk ends the stream."""
        # Colour codes go first: a tool that highlights part of a secret would otherwise hide it from us.
        data, ending = _COLOUR.sub(b"", self._held + chunk), b""
        if chunk and (begun := _COLOUR_BEGUN.search(data, max(len(data) - 70, 0))):
            data, ending = data[: begun.start()], begun[0]
        cut = min((_unfinished(data, value) for value in self._values if chunk), default=len(data))
        pieces, done = [], 0
        for found in self._pattern.finditer(data) if any(value in data for value in self._values) else ():
            if found.start() >= cut:
                break
            pieces += [data[done : found.start()], MASK.encode()]
            done = found.end()
        self._held = data[max(cut, done) :] + ending
        return b"".join([*pieces, data[done:cut]])


class ProgressMasker:
    """Texts come out as they went in, unless they hold a secret: then those that share it come out as one."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._longest = secrets, max(map(len, secrets.values), default=0)
        self._sent = ""
        """The end of the text that has been let through."""
        self._held: list[str] = []

    def feed(self, value: Any) -> list[Any]:
        """The values that are now safe to send."""
        if not self._longest:
            return [value]
        if not isinstance(value, str):
            return [self._secrets.data(value)]  # It overtakes any text that is held.
        self._held.append(value)
        tail = (self._sent + "".join(self._held))[-self._longest :]
        may_go_on = any(_unfinished(tail, secret, _TELLING) < len(tail) for secret in self._secrets.values)
        return [] if may_go_on else self.rest()

    def rest(self) -> list[str]:
        """What is held back, for when no more text will come."""
        texts, self._held = self._held, []
        whole = self._sent + "".join(texts)
        if (masked := self._secrets.text(whole)) != whole:
            texts = [masked[len(commonprefix([masked, self._sent])) :]]  # noqa: RUF071 (not paths)
        self._sent = masked[-self._longest :]
        return texts


def _unfinished(data: AnyStr, secret: AnyStr, shortest: int = 1) -> int:
    """Where a beginning of the secret starts that runs to the end of the data; or else that end."""
    start = data.find(secret[:shortest], max(0, len(data) - len(secret) + 1))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:shortest], start + 1)
    return start if start >= 0 else len(data)
