"""A PostgreSQL store's URL, kept apart from its password."""

import re
from typing import Self
from urllib.parse import unquote

from attrs import field, frozen

from phasegate.contract.exceptions import InvalidArgument
from phasegate.system.passwords import split_passwords

SCHEMES = ("postgresql://", "postgres://")

_HOST = r"(\[[^]@/?]*\]|[^:@/?,]*)(:\d*)?"
_WELL_FORMED = re.compile(rf"\w+://([^@/?]*@)?{_HOST}(,{_HOST})*(/[^@?]*)?(\?[^@]*)?")
"""In any other URL, a piece of the password could be taken for a host or a port, and be quoted in an error."""


def wrong_url() -> InvalidArgument:
    return InvalidArgument(
        "The store's URL cannot be read. It is not repeated here, since it may hold a password.",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only PostgreSQL's own options after a `?`."
        " In a name or a password, write @ as %40, / as %2F, ? as %3F, % as %25 and a space as %20.",
    )


@frozen
class Url:
    """As text, it has no password."""

    shown: str
    whole: str = field(repr=False)
    passwords: tuple[str, ...] = field(repr=False)
    """Each as the server knows it, and as the URL spells it."""

    @classmethod
    def of(cls, text: str) -> Self:
        if not (_WELL_FORMED.fullmatch(text) and text.isprintable()):
            raise wrong_url()
        shown, passwords = split_passwords(text)
        return cls(shown, text, tuple(dict.fromkeys([*map(unquote, passwords), *passwords])))

    def __str__(self) -> str:
        return self.shown
