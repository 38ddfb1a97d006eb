"""`mcp` and `hook`: the commands through which an agent that works outside takes its steps."""

import sys

import click

from phasegate.adapters import claude_code
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, machine_from, write_json


@command("mcp")
@click.argument("machine", default=DEFAULT_MACHINE)
def mcp(session: Session, machine: str) -> None:
    """Serve MACHINE to an agent, as an MCP server on standard input and output."""
    loaded = machine_from(machine)
    from phasegate.adapters.mcp import serve

    serve(loaded, session.store())


@command("hook")
@click.argument("name", metavar="RUN")
def hook(session: Session, name: str) -> None:
    """Be Claude Code's Stop or SubagentStop hook: report the last message, and block with the next prompt."""
    event = claude_code.read_event(b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read())
    run = session.open(name)
    write_json(claude_code.answer(run, event, session.commands(run)))
