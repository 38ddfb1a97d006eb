"""Which shell runs a command, and what the plain one lets pass."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from phasegate.analysis.tree import levels
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Command, Machine

# Escapes, quoted text and comments, in which `|` and a line's end mean nothing.
_INERT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)(#[^\n]*)""", re.DOTALL)
_PIPE = re.compile(r"(?<![|>])\|(?!\|)")
_CONTINUED = re.compile(r"(&&|\|)\s+")
_OWN_ERREXIT = re.compile(r"set\s+(-[a-z]*e|-o\s+errexit)")


def argv_of(command: Command, machine: Machine) -> Sequence[str]:
    if not isinstance(command, str):
        return command
    if not machine.strict_shell:
        return ["/bin/sh", "-c", command]
    if bash := shutil.which("bash"):
        return [str(Path(bash).absolute()), "-e", "-o", "pipefail", "-c", command]
    raise InvalidArgument(
        "The machine has `shell: strict`, which needs bash, and there is no bash on the PATH.",
        "Install bash, or take the key out of the machine.",
    )


def shell_warnings(machine: Machine) -> Iterator[str]:
    """A sentence for each `run` or `verify` command of the tree that can pass although a part of it fails."""
    for prefix, level in levels(machine):
        yield from _own_warnings(prefix, level)


def _own_warnings(prefix: str, machine: Machine) -> Iterator[str]:
    for state in () if machine.strict_shell else machine.states.values():
        commands = {"run": [state.command] if state.kind == "run" else [], "verify": state.verify}
        if machine.backlog and machine.is_landing(state.name):
            commands = {"setup": [machine.backlog.setup], "verify": machine.backlog.verify}
        for key, listed in commands.items():
            for shape in dict.fromkeys(_lenient_shape(command) for command in listed if isinstance(command, str)):
                if shape:
                    yield (
                        f"a `{key}` command of {prefix}{state.name} has {shape}, and passes whenever its last part "
                        "does. Add `shell: strict` to the machine."
                    )


def _lenient_shape(command: str) -> str | None:
    code = _INERT.sub(lambda match: "" if match[1] else "_", command).strip()
    if _PIPE.search(code) and "pipefail" not in code:
        return "a pipe"
    return "several lines" if "\n" in _CONTINUED.sub("", code) and not _OWN_ERREXIT.match(code) else None
