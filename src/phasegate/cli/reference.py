"""`schema` and `exit-code`."""

import json
import sys

import click

from phasegate.cli.session import Session, command, say, write_json, write_line
from phasegate.contract import exit_codes
from phasegate.contract.step import Requirements


@command("schema")
@click.argument("subject", type=click.Choice(["outcome", "machine"]))
def schema(session: Session, subject: str) -> None:
    """Print the JSON Schema of a reply or of a machine file."""
    from phasegate.definition.keys import machine_schema
    from phasegate.replies.schema import build_schema

    wanted = machine_schema() if subject == "machine" else build_schema(Requirements(), resolves=True)
    write_line(json.dumps(wanted, indent=2), sys.stdout)


@command("exit-code")
@click.argument("code", metavar="N", type=int)
def exit_code(session: Session, code: int) -> None:
    """Explain an exit code."""
    description, hint = exit_codes.get_exit_code_description(code), exit_codes.get_recovery_hint(code)
    retryable = exit_codes.is_retryable(code)
    if session.json:
        write_json({"code": code, "description": description, "recovery": hint, "retryable": retryable})
    else:
        say(description, *([hint] if hint else []), *(["It is safe to retry."] if retryable else []))
