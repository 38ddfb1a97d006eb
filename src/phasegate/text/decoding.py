"""Turn a file's bytes into text, however an editor or a shell saved them."""

import json
from typing import IO


class Unreadable(ValueError):
    """Text that cannot be read. The message completes a sentence about its file."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def decode(data: bytes, *, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32 as text, with no byte-order mark and with plain newlines."""
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"is not UTF-8 or UTF-16 text (byte 0x{error.object[error.start]:02x}); save it as UTF-8",
            error.object.count(b"\n", 0, error.start) + 1,
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_limited(stream: IO[bytes], limit: int) -> bytes:
    """All of a stream, reading no further than it takes to see that it is past the limit."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise Unreadable(f"is larger than the limit of {limit // 2**20} MiB")
    return data
