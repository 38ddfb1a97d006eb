"""What a judge is, and what it is given to examine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from attrs import frozen

from phasegate.contract.events import Result
from phasegate.contract.outcomes import Success
from phasegate.definition.machine import DEFAULT_TIMEOUT, State
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.text.phrases import clip

if TYPE_CHECKING:
    from phasegate.judges.watcher import Watcher

T = TypeVar("T")

_MOST_OBJECTIONS = 100


class Judge:
    """One rule. It overrides only the methods that it needs, and keeps nothing on itself.

    To remember something, it puts a short text under its own name in `watcher.memory`. That is recorded with the
    scan, and is there at each later step of the run, as it is in `context.position.files.memory`.
    """

    def may_object(self, state: State, has_checks: bool) -> bool:
        """False if it has nothing to say in this state. A step that no judge may object to skips them all."""
        return True

    def runs_code(self, attempt: Attempt) -> bool:
        """Whether `examine` runs the user's code on a claim. What that writes does not count as the task's work."""
        return False

    def briefing(self, context: Context) -> Iterable[str]:
        """Paragraphs for the prompt's rules for the files."""
        return ()

    def prepare(self, attempt: Attempt, watcher: Watcher) -> str | None:
        """Do what must come before the work, and give a warning for the person, if there is one.

        It is called at each scan between attempts: at the start, after a resume, and before a command or child runs.
        """
        return None

    async def examine(self, trial: Trial) -> None:
        """Judge an attempt that has ended, and call `trial.object` with whatever stands against its claim."""


@frozen
class Trial:
    """An attempt that has ended, as it goes from one judge to the next."""

    attempt: Attempt
    result: Result
    watcher: Watcher | None = None
    """The files, if the machine watches them. Its methods call git, so use them inside `blocking`."""

    @property
    def claim(self) -> Success | None:
        return self.result.content if isinstance(self.result.content, Success) else None

    @property
    def base_of_work(self) -> str:
        """In a backlog, the commit that the claimed work began from. Empty if no work is claimed."""
        is_work = self.claim and not self.attempt.state.read_only
        return self.attempt.context.position.files.checkout.base if is_work else ""

    @property
    def time_limit(self) -> float:
        """The seconds that one check may take. A check that does not finish in time has failed."""
        return self.attempt.state.timeout or DEFAULT_TIMEOUT

    async def blocking(self, work: Callable[[], T]) -> T:
        """Do slow work, such as git's, without holding up an event loop. It ends early if the step is overtaken."""
        from phasegate.evidence.waiting import ended_by

        return await self.attempt.runner.at_length(ended_by(self.attempt.watch)(work))

    def concern(self, name: str, *evidence: str) -> None:
        """Raise a concern, if there is any evidence. The claim stands, but a reviewer must accept the concern."""
        if self.watcher:
            self.watcher.concern(name, evidence, self.watcher.state.name)

    def object(self, rule: str, objections: Iterable[str]) -> None:
        """Overrule the claim in the name of a rule, if there are any objections. The agent is told each of them."""
        result, secrets = self.result, self.attempt.context.secrets
        if found := [clip(secrets.text(objection), 5_000) for objection in objections]:
            result.objections = (*result.objections, *found)[:_MOST_OBJECTIONS]
            result.objectors += (rule,)
