"""The useful part of a command's output, kept in bounded memory."""

import re

from phasegate.text.phrases import printable

_KEPT = 256 * 1024
_ROOM = 3_500
_ERROR_LINE = re.compile(
    r"^E  |^not ok|\bFAIL(ED|URE)?\b|(Error|Exception)\b|\b(error|fatal|ERROR|FATAL)\b[:\[ ]|panicked|:\d+:\d+: "
)


class Output:
    """The beginning and the end of the output. A compiler's first error is in one, a test's summary in the other."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()

    def add(self, chunk: bytes) -> None:
        if len(self._head) < _KEPT:
            self._head += chunk
        else:
            self._tail += chunk
            del self._tail[:-_KEPT]

    def useful(self) -> str:
        """The whole output if it is short, and otherwise its first error lines and then its end."""
        text = (self._head + self._tail).decode(errors="replace").replace("\r\n", "\n")
        # A progress bar redraws its line; only the last drawing counts.
        lines = [printable(line.rpartition("\r")[2]).rstrip() for line in text.split("\n")]
        lines = [line if len(line) <= 400 else f"{line[:200]} ... {line[-200:]}" for line in lines if line]
        if sum(map(len, lines)) + len(lines) <= _ROOM:
            return "\n".join(lines)
        end = _fitting(lines[::-1], _ROOM // 2)[::-1]
        errors = dict.fromkeys(line for line in lines[: -len(end)] if _ERROR_LINE.search(line))
        return "\n".join([*_fitting(list(errors) or lines[:5], _ROOM // 2), "[...]", *end])


def _fitting(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return lines[:count]
    return lines
