"""Which shell runs a command, and how strictly."""

import json
import shlex
import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Command, Machine
from phasegate.execution.script import Script


def argv_of(command: Command, machine: Machine, *, is_check: bool = True) -> Sequence[str]:
    """A check is a `run`, `verify` or `setup` command. Its status is a verdict, so it fails when any part of it does.

    An agent or a hook runs in `/bin/sh`, unless the machine says `shell: strict`, which puts every string in bash.
    """
    needs_bash, is_strict = False, is_check and machine.strict_shell
    if not isinstance(command, str):
        calls_shell = is_strict and any(Path(word).name in ("sh", "bash") for word in command)
        if not (calls_shell and _checked(line := shlex.join(command))[1]):
            return command
        command = line
    if is_strict:
        command, needs_bash = _checked(command)
    if needs_bash:
        return _in_bash(
            command,
            "A string of several commands, or in bash's own syntax, needs bash to fail when it should",
            "join the commands with `&&`. With `shell: plain`, only the last one counts.",
        )
    if _is_all_in_bash(machine):
        return _in_bash(
            command, "The machine has `shell: strict`, which needs bash", "take the key out of the machine."
        )
    return ["/bin/sh", "-c", command]


@lru_cache(maxsize=256)
def _checked(command: str) -> tuple[str, bool]:
    """The string as a shell is to run it, and whether that must be bash."""
    script = Script(command)
    return script.checked(), script.needs_bash


@lru_cache(maxsize=256)
def _is_all_in_bash(machine: Machine) -> bool:
    return bool(json.loads(machine.text).get("shell") == "strict")


def _in_bash(command: str, need: str, other_way: str) -> Sequence[str]:
    if bash := shutil.which("bash"):
        return [str(Path(bash).absolute()), "-e", "-o", "pipefail", "-c", command]
    raise InvalidArgument(f"{need}, and there is no bash on the PATH.", f"Install bash, or {other_way}")
