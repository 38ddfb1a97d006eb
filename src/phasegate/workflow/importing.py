"""Find the workflow that a person names as `app.py:flow`. A machine file never leads here."""

from __future__ import annotations

import importlib.util
import re
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from phasegate.contract.exceptions import MachineError, PhasegateError
from phasegate.definition.machine import Machine
from phasegate.execution.host import Handler
from phasegate.text.phrases import one_line, suggestion

if TYPE_CHECKING:
    from phasegate.workflow.workflow import Workflow

_NAMED: dict[Workflow, str] = {}
"""The workflows that have been named to this process, each with a name that holds in any folder."""


def workflow_named(source: str) -> Workflow | None:
    """None if the text is not of the form FILE.py:NAME. Otherwise the file is run, once."""
    if not (parts := re.fullmatch(r"(.+\.py):(\w+)", source)):
        _refuse_near_miss(source)
        return None
    from phasegate.workflow.workflow import Workflow  # Most commands are given none.

    file, name = Path(parts[1]).expanduser(), parts[2]
    if not file.is_file():
        raise MachineError([f"{file} is not a file. Name a Python file and its workflow, as in app.py:flow."])
    flows = {key: value for key, value in vars(_imported(file.resolve())).items() if isinstance(value, Workflow)}
    if name not in flows:
        advice = suggestion(name, flows) if flows else "Declare one at the top level of the file."
        raise MachineError([f"{file} has no Workflow named {name!r}. {advice}"])
    _NAMED[flows[name]] = f"{file.resolve()}:{name}"
    return flows[name]


def _refuse_near_miss(source: str) -> None:
    stem, colon, name = source.rpartition(":")
    if source.endswith(".py"):
        raise MachineError([f"{source} is a Python file. Name its workflow too, as in {source}:flow."])
    if colon and re.fullmatch(r"\w+", name) and Path(f"{stem}.py").is_file() and not Path(source).exists():
        raise MachineError([f"{source} is not a file. Did you mean {stem}.py:{name}?"])


def _named_for(machine: Machine) -> Workflow | None:
    """The named workflow that has this machine, or else another definition under the same name, which lends to it."""
    flows = [flow for flow in _NAMED if flow.machine == machine] or [
        f for f in _NAMED if f.machine.name == machine.name
    ]
    if not flows:
        return None
    flows[-1].machine.lend_to(machine)
    return flows[-1]


def source_for(machine: Machine) -> str | None:
    """How this machine's workflow was named to this process. Nothing that is stored has a say in it."""
    return _NAMED[flow] if (flow := _named_for(machine)) else None


def handlers_for(machine: Machine) -> dict[str, Handler]:
    flow = _named_for(machine)
    return {path: flow.handlers[path] for path in machine.paths() if path in flow.handlers} if flow else {}


@cache
def _imported(file: Path) -> ModuleType:
    """As when Python runs a script, its folder is searched first for what it imports."""
    name = f"{file.stem}_workflow" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(file.parent))
    try:
        spec.loader.exec_module(module)
    except PhasegateError:
        raise
    except Exception as error:
        lines = [
            f":{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        cause = one_line(f"{type(error).__name__}: {error}", 500)
        raise MachineError([f"{file}{''.join(lines[-1:])}: importing it raised {cause}. Put that right."]) from error
    return module
