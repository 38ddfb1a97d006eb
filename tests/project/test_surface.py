"""The public surface. A line may be added to surface.txt, and never changed or removed.

`python tests/project/test_surface.py` prints the surface as it stands.
"""

import enum
import importlib
import inspect
import json
import sys
import tempfile
from pathlib import Path

import attrs
import click

sys.path.insert(0, str(Path(__file__).parents[1]))

import phasegate
from phasegate.cli.app import app
from phasegate.definition.keys import machine_schema
from phasegate.definition.loader import built_in_machines

from support import cli, error, sample

ADAPTERS = ["langgraph", "logging", "mcp", "openai_agents", "opentelemetry", "pydantic_ai", "temporal"]
MODULES = [
    "phasegate",
    "phasegate.exit_codes",
    "phasegate.testing",
    *(f"phasegate.adapters.{name}" for name in ADAPTERS),
]
# The rest of a machine is the engine's own business.
MACHINE = {"name", "description", "initial", "states", "gates", "limits", "as_transitions"}
# These are exported so that an annotation can name them. Their members may change.
ONLY_NAMED = {"Answer", "Cancel", "Fault", "Findings", "Report", "Result", "Resumption", "State", "States", "Withhold"}


def signature(function):
    def plain(parameter):
        simple = parameter.default is parameter.empty or isinstance(parameter.default, str | int | float | tuple | None)
        return parameter.replace(annotation=parameter.empty, default=parameter.default if simple else ...)

    parameters = [plain(p) for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return f"{'async ' * inspect.iscoroutinefunction(function)}{inspect.Signature(parameters)}"


def members(path, cls):
    if issubclass(cls, enum.Enum):
        yield from (f"{path}.{member.name}" for member in cls)
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("phasegate")]
    if issubclass(cls, Exception):
        yield f"{path} < {', '.join(base.__name__ for base in cls.__bases__)}"
    if cls in (*phasegate.Outcome.__args__, phasegate.ErrorReport) or cls.__name__ in BUILT_BY_USERS:
        yield f"{path} {signature(cls)}"
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    # A class without slots has its fields only on its instances.
    names |= {name for name in (attrs.fields_dict(cls) if attrs.has(cls) else ()) if not name.startswith("_")}
    for name in sorted(names & MACHINE if cls is phasegate.Machine else names - INTERNAL):
        value = getattr(cls, name, None)
        yield f"{path}.{name} {signature(value) if inspect.isroutine(value) else ''}".rstrip()


BUILT_BY_USERS = {"Store", "TransientError", "PermanentError", "FakeClock", "ScriptedAgent", "Telemetry", "Runs"}
INTERNAL = {"required", "all_text", "entries", "at"}


def python():
    for name in MODULES:
        module = importlib.import_module(name)
        for attribute in getattr(module, "__all__", None) or [key for key in vars(module) if key[0] != "_"]:
            value, path = getattr(module, attribute), f"{name}.{attribute}"
            if inspect.isclass(value):
                yield from (path, *(() if attribute in ONLY_NAMED else members(path, value)))
            else:
                number = value if type(value) is int else ""
                yield f"{path} {signature(value) if inspect.isroutine(value) else number}".rstrip()
    yield from (f"entry {name}" for name in attrs.fields_dict(phasegate.Entry))


def commands():
    context = click.Context(app)
    for name in app.list_commands(context):
        for place, parameter in enumerate(app.get_command(context, name).params):
            words = parameter.opts if isinstance(parameter, click.Option) else [f"argument {place + 1}"]
            yield from (f"cli {name} {word}{' (required)' * parameter.required}" for word in words)
        yield f"cli {name}"


def keys(path, value):
    """Each key's path. Those under a key whose own keys are the user's are left out."""
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    elif isinstance(value, dict) and not path.endswith(
        ("schema", "inputs", "outcomes", "by_state", "time_in_state", "time_worked")
    ):
        for key, part in value.items():
            yield from (f"{path} {key}", *keys(f"{path} {key}", part))


def printed():
    report = json.dumps(sample("FAILURE", errors=[error()]))
    session = [
        "init",
        "check standard",
        "start standard --task t",
        "next last",
        "report last",
        "status last",
        "log last",
        "list",
        "replay last",
        "resume last --note n",
        "cancel last --note n",
        "simulate standard SUCCESS",
        "exit-code 1",
        "status unknown",
    ]
    with tempfile.TemporaryDirectory() as folder:
        for line in session:
            output = cli(*line.split(), "--json", cwd=folder, stdin=report).stdout
            for document in output.splitlines() if line == "log last" else [output]:
                yield from keys(f"json {'error' if 'unknown' in line else line.split()[0]}", json.loads(document))


def machine_keys(path, schema):
    for option in schema.get("anyOf", ()):
        yield from machine_keys(path, option)
    for key, part in schema.get("properties", {}).items():
        yield from (f"{path} {key}", *machine_keys(f"{path} {key}", part))
    if isinstance(schema.get("additionalProperties"), dict):
        yield from machine_keys(f"{path} *", schema["additionalProperties"])


def surface():
    machines = (
        f"built-in {name} {state}" for name in built_in_machines() for state in phasegate.load_machine(name).states
    )
    return sorted({*python(), *commands(), *printed(), *machine_keys("machine", machine_schema()), *machines})


def test_the_public_surface_is_as_pinned():
    assert surface() == Path(__file__).with_name("surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
