"""A command's output for a person to read: an agent program's events become what the agent says, runs and edits."""

import json
from contextlib import suppress

from phasegate.replies.programs import PROGRAMS
from phasegate.text.phrases import printable


def readable(output: str) -> str:
    """The output as printable lines. An event with nothing to tell is left out, and any other line stays."""
    return "\n".join(told for line in output.split("\n") for told in readable_lines(line))


def readable_lines(line: str) -> list[str]:
    return [piece for told in _retold(line) for piece in printable(told).split("\n")]


def may_be_an_event(line: str) -> bool:
    return line.startswith('{"')


def _retold(line: str) -> list[str]:
    if may_be_an_event(line):
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
            for program in PROGRAMS:
                if (told := program.retell(event)) is not None:
                    return told
    return [line.rstrip("\r").rpartition("\r")[2]]  # A progress bar writes over its own line.
