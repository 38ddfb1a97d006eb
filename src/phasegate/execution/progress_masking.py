"""Mask what a step emits. A model's tokens may spell a secret between them, so texts are masked as one stream."""

from os.path import commonprefix
from typing import Any

from phasegate.execution.masking import Secrets

_TELLING = 4
"""How much of a secret's beginning is worth waiting over. Any text ends in the first letter of something."""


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
            return [self._secrets._data(value)]  # It overtakes any text that is held.
        self._held.append(value)
        tail = (self._sent + "".join(self._held))[-self._longest :]
        return [] if any(_ends_in_part_of(tail, secret) for secret in self._secrets.values) else self.rest()

    def rest(self) -> list[str]:
        """What is held back, for when no more text will come."""
        texts, self._held = self._held, []
        whole = self._sent + "".join(texts)
        if (masked := self._secrets.text(whole)) != whole:
            texts = [masked[len(commonprefix([masked, self._sent])) :]]  # noqa: RUF071 (not paths)
        self._sent = masked[-self._longest :]
        return texts


def _ends_in_part_of(text: str, secret: str) -> bool:
    start = text.find(secret[:_TELLING], max(len(text) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[:_TELLING], start + 1)
    return start >= 0
