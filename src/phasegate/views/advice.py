"""What a person can do with a run now. The terminal and the page give the same advice."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from phasegate.contract.step import briefing_of
from phasegate.definition.machine import RESUMABLE
from phasegate.runtime.approvals import is_for_a_person
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of


class Commands:
    """The exact commands that go on with a run. `where` holds the options that find it, such as `--store`."""

    def __init__(self, run_id: str, where: tuple[str, ...] = ()) -> None:
        self._rest = shlex.join([run_id, *where])

    def __call__(self, command: str, options: str = "") -> str:
        return f"phasegate {command} {self._rest} {options}".rstrip()


def ways_on(run: Run, commands: Commands) -> Iterator[tuple[str, str]]:
    """Each piece of advice, and its command if it has one. A completed run has none."""
    step, plan = run.step, view_of(run).position.plan
    if run.error:
        resumable = run.state in RESUMABLE
        yield run.error.recovery or "", commands("resume", '--note "what you changed"') if resumable else ""
        if resumable and plan.current and plan.total > 1:
            yield "Or leave this task out:", commands("resume", '--skip --note "why"')
    elif step is None:
        return
    elif is_for_a_person(run):
        asked = briefing_of(step).requirements.instructions
        yield f"It waits for a person. {asked} Then approve it:", commands("approve")
        yield "Or send it back:", commands("reject", '--note "what is wrong"')
        options = '--by "your name" --code SUCCESS --summary "what you did" --check "how you know"'
        yield "Or report it in full:", commands("report", options)
    elif (driver := view_of(run).driver) == "running":
        yield "A driver is running it. To see its steps so far:", commands("log")
    elif run.machine.states[step.state].command:
        yield "Its driver died. To pick up where it was:" if driver else "To go on from here:", commands("resume")
    else:
        yield f"It waits for an agent's report on {step.state}. To print the prompt:", commands("next")
        yield "To hand in the reply:", commands("report", "FILE")
