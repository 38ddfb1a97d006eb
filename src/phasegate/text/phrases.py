"""Small pieces of wording that every message shares."""

import re
from collections.abc import Iterable

MASK = "***"

# Each branch is bounded, so that no run of half-written sequences takes quadratic time.
_ESCAPES = r"\x1b\[[0-?]{0,64}[ -/]{0,8}[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def without_escapes(text: str) -> str:
    """The text without its colour codes and other terminal escape sequences."""
    return re.sub(_ESCAPES, "", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """The text without anything that a terminal would act on. Newlines and tabs stay."""
    return re.sub(_CONTROLS, "", without_escapes(text))


def one_line(text: str, limit: int = 200) -> str:
    """The text on a single printable line of at most `limit` characters."""
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def shown_path(path: str) -> str:
    """A path with an escape for each character that cannot be seen, so that it does not pass for another."""
    text = path.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def clip(text: str, limit: int) -> str:
    """The text, or its beginning and its end with a note of what was left out."""
    if len(text) <= limit + 30:  # The note would take the room that it saves.
        return text
    head, tail = limit // 3, limit - limit // 3
    return f"{text[:head]}\n[{len(text) - limit} characters left out]\n{text[-tail:]}"


def masked(text: str, secrets: Iterable[str]) -> str:
    """The text with `MASK` for each secret. The longest go first, since one may hold another."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def counted(number: int, noun: str) -> str:
    """`1 task`, `2 tasks`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def dollars(cost: float, at_least: bool = False) -> str:
    return f"{'at least ' if at_least else ''}${cost:.2f}"


def duration(seconds: float) -> str:
    """`0.4s`, `45s`, `20m`, `1h30m`."""
    if seconds < 10:
        return f"{round(seconds, 1 if seconds >= 1 else 2):g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = ((minutes // 60, "h"), (minutes % 60, "m"), (rest, "s"))
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or else lists what is allowed."""
    import difflib

    known = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower()[:100], known, n=1):
        return f"Did you mean {known[close[0]]!r}?"
    names = list(known.values())
    return f"Use one of: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
