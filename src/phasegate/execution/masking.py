"""Keep the environment's secrets out of the trail and the logs. `secret_values.py` says which values are secret."""

import json
import os
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from os.path import commonprefix
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from attrs import evolve

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Result
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Outcome, outcome_from
from phasegate.definition.machine import Machine
from phasegate.execution.copied_secrets import settings_in
from phasegate.system.passwords import withheld
from phasegate.tree.tree import Tree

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


MASK = "***"

_URL_HOST = re.compile(r"\w+://[^/]*/")
_VOCABULARY = ("code", "status", "severity")
"""Fields that hold only our own words, which a short secret may be a part of."""
_COLOUR = re.compile(rb"\x1b\[[0-9;:]{0,64}[mK]")
_COLOUR_BEGUN = re.compile(rb"\x1b(\[[0-9;:]{0,64})?\Z")


class Secrets:
    """The values to mask, each also as it looks inside JSON and inside an envelope's JSON."""

    def __init__(
        self, *environments: Mapping[str, str], always: Container[str] = (), never: Container[str] = ()
    ) -> None:
        self._names: dict[str, str] = {}
        for name, value in (variable for environment in environments for variable in environment.items()):
            if name in always or name not in never:
                for secret in secrets_in(name, value.strip(), always=name in always):
                    escaped, quoted = json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]
                    forms = (secret, quoted, escaped, json.dumps(escaped)[1:-1], repr(secret)[1:-1])
                    self._names |= dict.fromkeys(forms, name)
        self.values = sorted(self._names, key=lambda form: (-len(form), form))

    def name_of(self, value: str) -> str:
        """The variable that one of `values` comes from."""
        return self._names[value]

    def variables_in(self, data: Mapping[str, Any]) -> list[str]:
        """The names of the variables whose secrets are in the data: in a key, in a text, or as a number."""
        leaves = list(_leaves(data)) if self.values else []
        text = "\0".join(leaf for leaf in leaves if isinstance(leaf, str))
        numbers = {str(leaf) for leaf in leaves if type(leaf) in (int, float)}
        return sorted({name for value, name in self._names.items() if value in text or value in numbers})

    def text(self, text: str, mask: str = MASK) -> str:
        for value in self.values:
            text = text.replace(value, mask)
        return text

    def result(self, result: Result, states: Container[str] = ()) -> None:
        """Mask all that an attempt wrote, but for its `data`, and for a `return_to` that is one of the states."""
        if not self.values:
            return
        content = result.content
        result.content = self._fault(content) if isinstance(content, Fault) else self._outcome(content, states)
        result.objections = result.objections and tuple(map(self.text, result.objections))
        if report := result.unjudged:
            result.unjudged = evolve(report, outcome=self._outcome(report.outcome, states))
        result.checkpoint = result.checkpoint and self.text(result.checkpoint)
        result.denied = tuple(map(self.text, result.denied))
        if result.session and self.text(result.session) != result.session:
            result.session = None

    def _outcome(self, outcome: Outcome, states: Container[str]) -> Outcome:
        if not (outcome.errors or outcome.resolves or outcome.return_to or outcome.extra):
            text = outcome.all_text()
            if self.text(text) == text:
                return outcome
        written = outcome.to_dict()
        masked = self._fields({key: written[key] for key in written if key != "data" and key not in outcome.extra})
        return outcome_from(
            self._data(outcome.extra)
            | masked
            | {"data": outcome.data}
            | ({"return_to": outcome.return_to} if outcome.return_to in states else {})
            | {"resolves": list(map(self.error_code, outcome.resolves))}
            | {"errors": list(map(self._report, outcome.errors))}
        )

    def _fault(self, fault: Fault) -> Fault:
        return evolve(
            fault,
            message=self._quoting(fault.message),
            problems=tuple(map(self._quoting, fault.problems)),
            reply=fault.reply and self.text(fault.reply),
            errors=tuple(map(self._report, fault.errors)),
        )

    def _quoting(self, text: str) -> str:
        """Text that may quote only the beginning of a secret, as a rejection's problems do."""
        text = self.text(text)
        for value in self.values:
            # A URL's host gives nothing away, and other URLs begin the same way.
            known_by = SHORTEST + (host.end() if (host := _URL_HOST.match(value)) else 0)
            first, *rests = text.split(value[:known_by])
            shared = (len(commonprefix([rest, value[known_by:]])) for rest in rests)  # noqa: RUF071 (not paths)
            text = MASK.join([first, *(rest[length:] for rest, length in zip(rests, shared, strict=True))])
        return text

    def _report(self, report: ErrorReport) -> ErrorReport:
        masked = self._fields(report.to_dict())
        return ErrorReport.from_dict(masked | {"error_code": self.error_code(report.error_code)})

    def _fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value if key in _VOCABULARY else self._data(value) for key, value in fields.items()}

    def error_code(self, error_code: str) -> str:
        # An error code must stay kebab-case.
        return self.text(error_code, "masked")

    def _data(self, value: Any) -> Any:
        """JSON data with its keys and texts masked."""
        if isinstance(value, dict):
            return {self.text(key): self._data(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._data(part) for part in value]
        return self.text(value) if isinstance(value, str) else value


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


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


def _unfinished(data: bytes, value: bytes) -> int:
    """Where a beginning of the value starts that runs to the end of the data; or else that end."""
    start = data.find(value[:1], max(0, len(data) - len(value) + 1))
    while start >= 0 and not value.startswith(data[start:]):
        start = data.find(value[:1], start + 1)
    return start if start >= 0 else len(data)


_environment: tuple[dict[Any, Any], object] = ({}, object())
"""A copy of the environment as it was last seen, and a token that stands for that copy in the cache."""


def secrets_of_tree(tree: Tree) -> Secrets:
    """The secrets of a tree of runs: those of its machine, and those in the files that its backlog copies."""
    machine, copies = tree.root.machine, []
    for name in machine.backlog.copy if machine.backlog else ():
        with suppress(OSError):
            copies.append((path := Path(tree.root.assignment.cwd, name), path.stat().st_mtime_ns))
    return secrets_of(machine, tuple(copies))


def secrets_of(machine: Machine | None, copies: tuple[tuple[Path, int], ...] = ()) -> Secrets:
    """The secrets of this process's environment, and of every state's own variables in the machine's tree.

    `copies` are files of further settings, each with the time at which it last changed.
    """
    global _environment
    # Every reply asks, and going through `os.environ` decodes each variable. The dict behind it compares at once.
    raw = getattr(os.environ, "_data", os.environ)
    if raw != _environment[0]:
        _environment = dict(raw), object()
    return _secrets_of(machine, copies, withheld(), _environment[1])


@lru_cache(maxsize=32)
def _secrets_of(
    machine: Machine | None, copies: tuple[tuple[Path, int], ...], passwords: frozenset[str], _environment_token: object
) -> Secrets:
    machines = [machine] if machine else []
    for member in machines:
        machines += (child for how in member.delegations.values() for child in how.machines.values())
    variables = (state.env for member in machines for state in member.states.values())
    always = {name for member in machines for name in member.secrets}
    never = {name for member in machines for name in member.not_secrets}
    copied = (setting for path, _ in copies for setting in settings_in(path))
    stores = ({"the store's PASSWORD": password} for password in passwords)
    return Secrets(*stores, dict(os.environ), *variables, *copied, always=always, never=never)
