"""Keep the environment's secrets out of the trail and the logs. `secret_values.py` says which values are secret."""

import json
import os
import re
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from os.path import commonprefix
from typing import Any

from attrs import evolve

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Result
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Outcome, outcome_from
from phasegate.definition.machine import Machine
from phasegate.execution.secret_values import SHORTEST, Settings, secrets_in
from phasegate.system.environment import environment_version
from phasegate.system.passwords import withheld
from phasegate.text.json_data import EMPTY
from phasegate.text.phrases import MASK

_URL_HOST = re.compile(r"\w+://[^/]*/")
_VOCABULARY = ("code", "status", "severity")
"""Fields that hold only our own words, which a short secret may be a part of."""


class Secrets:
    """The values to mask, each also as it looks inside JSON and inside an envelope's JSON."""

    def __init__(
        self,
        *environments: Mapping[str, str],
        always: Container[str] = (),
        never: Container[str] = (),
        known: Mapping[str, str] = EMPTY,
    ) -> None:
        """`known` is what `held_in` found earlier, perhaps in another process."""
        found = {secret: name for secret, name in known.items() if name in always or name not in never}
        for name, value in (variable for environment in environments for variable in environment.items()):
            if name in always or name not in never:
                found |= dict.fromkeys(secrets_in(name, value.strip(), always=name in always), name)
        self._names: dict[str, str] = {}
        for secret, name in found.items():
            escaped, quoted = json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]
            forms = (secret, quoted, escaped, json.dumps(escaped)[1:-1], repr(secret)[1:-1])
            self._names |= dict.fromkeys(forms, name)
        self.values = sorted(self._names, key=lambda form: (-len(form), form))

    def name_of(self, value: str) -> str:
        """The variable that one of `values` comes from."""
        return self._names[value]

    def variables_in(self, data: object) -> list[str]:
        """The names of the variables whose secrets are in the data."""
        return sorted(set(self.held_in(data).values()))

    def held_in(self, data: object) -> dict[str, str]:
        """Each secret that is in a key, a text or a number of this JSON data, with its variable's name."""
        leaves = list(_leaves(data)) if self.values else []
        text = "\0".join(leaf for leaf in leaves if isinstance(leaf, str))
        numbers = {str(leaf) for leaf in leaves if type(leaf) in (int, float)}
        return {value: name for value, name in self._names.items() if value in text or value in numbers}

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
            self.data(outcome.extra)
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
        return {key: value if key in _VOCABULARY else self.data(value) for key, value in fields.items()}

    def error_code(self, error_code: str) -> str:
        # An error code must stay kebab-case.
        return self.text(error_code, "masked")

    def data(self, value: Any) -> Any:
        """JSON data with its keys and texts masked."""
        if isinstance(value, dict):
            return {self.text(key): self.data(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self.data(part) for part in value]
        return self.text(value) if isinstance(value, str) else value


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def secrets_of(machine: Machine | None, settings: Settings = frozenset(), known: Mapping[str, str] = EMPTY) -> Secrets:
    """The secrets of this process's environment, and of every state's own variables in the machine's tree.

    `settings` are those of the files that a backlog copies, and `known` is an assignment's `secrets`.
    """
    return _secrets_of(machine, settings, tuple(known.items()), withheld(), environment_version())


@lru_cache(maxsize=32)
def _secrets_of(
    machine: Machine | None,
    settings: Settings,
    known: tuple[tuple[str, str], ...],
    passwords: frozenset[str],
    _environment: object,
) -> Secrets:
    machines = [machine] if machine else []
    for member in machines:
        machines += (child for how in member.delegations.values() for child in how.machines.values())
    variables = (state.env for member in machines for state in member.states.values())
    always = {name for member in machines for name in member.secrets}
    never = {name for member in machines for name in member.not_secrets}
    copied = ({name: value} for name, value in sorted(settings))
    stores = ({"the store's PASSWORD": password} for password in passwords)
    return Secrets(*stores, dict(os.environ), *variables, *copied, always=always, never=never, known=dict(known))
