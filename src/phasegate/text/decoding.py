"""Turn bytes into text. They are UTF-8, unless a byte-order mark says otherwise; nothing is guessed."""

import codecs
import io
from pathlib import Path
from typing import IO

# One of UTF-32's marks starts with one of UTF-16's, so it comes first.
_MARKS = {"utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)}


class Unreadable(ValueError):
    """Text that cannot be read. The message completes a sentence about its file."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class TooLarge(Unreadable):
    """Text that is past a limit of size."""


def encoding_of(start: bytes) -> str:
    return next((name for name, marks in _MARKS.items() if start.startswith(marks)), "utf-8-sig")


def decode(data: bytes, *, errors: str = "strict") -> str:
    """The text, without its byte-order mark and with plain newlines."""
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), errors).read()


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes. Raises `OSError` or `Unreadable`."""
    try:
        with path.open("rb") as stream:
            text = decode(read_limited(stream, limit))
    except UnicodeDecodeError as error:
        cause = f"is not UTF-8, or UTF-16 with a byte-order mark (byte 0x{error.object[error.start]:02x})"
        raise Unreadable(f"{cause}; save it as UTF-8", error.object.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        cause = "holds a NUL character, so it is not a text file, or is UTF-16 with no byte-order mark"
        raise Unreadable(f"{cause}; save it as UTF-8")
    return text


def read_limited(stream: IO[bytes], limit: int) -> bytes:
    """All of a stream, reading no further than it takes to see that it is past the limit."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise TooLarge(f"is larger than the limit of {limit // 2**20} MiB")
    return data
