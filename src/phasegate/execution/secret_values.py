"""Which values are secret: among the variables, and among the settings in the files that a backlog copies."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

SHORTEST = 8

_SECRET_NAME = re.compile(
    r"((?<!PUBLIC_)(?<!PUBLISHABLE_)KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|_PWD|(\b|_)(SSH|DB|PG)?PASS)"
    r"S?(?![A-Z])|(\b|_)PAT(?![A-Z])|(\b|_)(AUTH|AUTHORIZATION|WEBHOOK|WEBHOOK_UR[IL])$"
)
_ABOUT_A_SECRET = re.compile(
    r"(?!.*(WEBHOOK|SECRET_UR[IL]$)).*_(UR[IL]|ENDPOINT|HOST|PATH|FILE|DIR|PREFIX|SUFFIX|NAME|ALIAS|FIELD|COLUMN|HEADER"
    r"|TYPE|FORMAT|ALGORITHM|SCOPE|AUDIENCE|ISSUER|REGION|BUCKET|TABLE|MODEL|PROVIDER|BACKEND|TTL|EXPIRY|LIMIT)S?"
)
"""A name such as `OAUTH_TOKEN_URL`, which says where a secret is or what it is like."""
_LOOKUP_KEY = re.compile(
    r"(\b|_)(PARTITION|SORT|RANGE|PRIMARY|FOREIGN|UNIQUE|ROW|SHARD|INDEX|GROUP|JOIN|LOOKUP|CACHE|ROUTING|IDEMPOTENCY"
    r"|S3|OBJECT|STATE|PROJECT|ISSUE)_?KEYS?(?![A-Z])"
)
"""The kind of key that finds a thing and unlocks nothing, as in `PARTITION_KEY`."""
_RANDOM = re.compile(r"[A-Za-z0-9]{20}|(?=[A-Za-z0-9]{8})[A-Za-z]*[0-9]+[A-Za-z]|[0-9]{12}")
"""A run of characters that is no word: it is very long, or has digits among its letters."""
_ORDINARY = re.compile(r"[a-z]{,11}|[0-9]{,11}")
"""A word or a number, such as `postgres`, which honest work is full of."""
_HOST_OR_TENANT = re.compile(r"^\w+://[^/]*(/[0-9a-f-]{36}(?=/))?")
_URL_PASSWORD = re.compile(
    r"://[^\s/:]*:([^\s/]+)@|[?&;](?:\w*(?:password|token|secret|signature)|(?:api|access)[_-]?key|sig)=([^\s&;]+)",
    re.IGNORECASE,
)
_URL_USER_OR_KEY = re.compile(r"://([^\s/:@]+):?@|[?&;]key=([^\s&;]+)", re.IGNORECASE)
"""Places in a URL that hold a token as often as they hold a name."""


def secrets_in(name: str, value: str, *, always: bool) -> Iterator[str]:
    """What to mask of one variable. `always` says that the machine lists it under `secrets`."""
    passwords = [found[1] or found[2] for found in _URL_PASSWORD.finditer(value)]
    passwords += filter(_RANDOM.search, (found[1] or found[2] for found in _URL_USER_OR_KEY.finditer(value)))
    parts = [*passwords, *map(unquote, passwords)]
    if always or _is_named_as_a_secret(name.upper(), value) or "PRIVATE KEY-----" in value:
        # A key is often printed a line at a time. Its lines with spaces are only the frame around it.
        parts += [value, *(line for line in map(str.strip, re.split(r"\n|\\n", value)) if " " not in line)]
    yield from (part for part in parts if len(part) >= SHORTEST and not _ORDINARY.fullmatch(part))
    if always and value:
        yield from (value, *passwords)


def _is_named_as_a_secret(name: str, value: str) -> bool:
    """A harmless name is believed only of a value made of words: a `PRIMARY_KEY` may be a column or a credential."""
    if not _SECRET_NAME.search(name):
        return False
    is_harmless = _ABOUT_A_SECRET.fullmatch(name) or not _SECRET_NAME.search(_LOOKUP_KEY.sub("", name))
    return not is_harmless or bool(_RANDOM.search(_HOST_OR_TENANT.sub("", value)))


_LARGEST = 2**20
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?[ \t]*(?:=|:(?!//))[ \t]*"""
    r"""(?:"(?P<double>(?:\\.|[^"\\])*)"|'(?P<single>[^']*)'|(?P<bare>[^\s{\[].*?)(?=[ \t]+\#|$))""",
    re.MULTILINE,
)
"""A name and its value, as `.env`, INI, TOML, YAML and JSON files write them."""
_SETTINGS_FILE = re.compile(
    r"^\.env|^\.\w+rc$|^id_[a-z0-9]+$|secret|credential|(config|settings|account|auth|token|key)[\w.-]*\.json$"
    r"|\.(env|pem|key|ya?ml|toml|ini|cfg|conf|properties|tfvars)$",
    re.IGNORECASE,
)
"""The files that are read in a copied folder, which may as well be full of code or data."""
_INSTALLED = {"node_modules", "site-packages"}
"""These hold other people's files, and far too many to walk at every step."""

Settings = frozenset[tuple[str, str]]
"""Names with their values. A name may have several."""


def settings_in(*paths: Path) -> Settings:
    """The settings of these files, and of the settings files in these folders."""
    found: Settings = frozenset()
    for file in (file for path in paths for file in (path, *_settings_files(path))):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LARGEST:
                found |= _settings(file.name, file.read_text(encoding="utf-8", errors="replace"))
    return found


def _settings_files(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        if Path(folder).name in _INSTALLED:
            inner.clear()
        yield from (Path(folder, name) for name in names if _SETTINGS_FILE.search(name))


@lru_cache(maxsize=256)
def _settings(file_name: str, text: str) -> Settings:
    """A private key goes by its file's name."""
    if text.lstrip().startswith("-----BEGIN"):
        return frozenset([(file_name, text)])
    found = ((each["name"], each["double"] or each["single"] or each["bare"] or "") for each in _SETTING.finditer(text))
    return frozenset((name, value) for name, value in found if not value.startswith("${"))
