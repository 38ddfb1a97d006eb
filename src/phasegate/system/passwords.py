"""Keep the password of a store from the commands that this process starts."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

_BEFORE_HOST = re.compile(r"^([\w+]+://[^:@/]*):([^@/]*)(?=@)")
_NAMED_AS_ONE = re.compile("PASS|SECRET|_PWD", re.IGNORECASE)

_withheld: frozenset[str] = frozenset()


def withhold(passwords: Iterable[str]) -> None:
    global _withheld
    _withheld |= frozenset(filter(None, passwords))


def withheld() -> frozenset[str]:
    return _withheld


def split_passwords(url: str) -> tuple[str, list[str]]:
    """A URL without its passwords, and those as they were written."""
    passwords = [found[2]] if (found := _BEFORE_HOST.match(url)) else []
    start, _, query = _BEFORE_HOST.sub(r"\1", url).partition("?")
    kept = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if unquote(name).lower().endswith("password"):
            passwords.append(value)
        else:
            kept.append(option)
    return f"{start}?{'&'.join(kept)}" if kept else start, passwords


def without_passwords(environment: Mapping[str, str]) -> dict[str, str]:
    """A variable that is such a password is left out, and a URL that has one loses it."""
    variables = dict(environment)
    for name, value in environment.items() if _withheld else ():
        bare, passwords = split_passwords(value) if "://" in value else (value, [])
        if _withheld.intersection(map(unquote, passwords)):
            variables[name] = bare
        elif value in _withheld and _NAMED_AS_ONE.search(name):  # `postgres` can also be a user's name.
            del variables[name]
    return variables
