"""The message of a commit that lands."""

from collections.abc import Iterator

from phasegate.contract.outcomes import Partial, Success
from phasegate.execution.context import Context
from phasegate.text.phrases import clip, one_line, printable

_LONGEST_PART = 10_000


def task_message(context: Context, task: str) -> str:
    """The task, and what its worker reported each time. Its last report alone may tell only of a small repair."""
    title, _, details = context.secrets.text(task).strip().partition("\n")
    return _message(title, details, "\n\nThen: ".join(dict.fromkeys(_reports(context))))


def state_message(context: Context, state: str, summary: str) -> str:
    """For what a state outside the task loop has changed."""
    return _message(context.secrets.text(f"{state}: {summary}").strip().partition("\n")[0])


def _reports(context: Context) -> Iterator[str]:
    """A SUCCESS that was overruled counts too, since its work stayed in the files."""
    worker = context.machine.controller and context.machine.controller.task
    for entry in context.host.entries(context.run):
        outcome = (entry.claim or entry.outcome) if entry.source == worker else None
        if isinstance(outcome, Success):
            yield outcome.summary.strip()
        elif isinstance(outcome, Partial) and outcome.completed:
            yield "; ".join(outcome.completed)


def _message(title: str, *parts: str) -> str:
    body = (clip(printable(part.strip()), _LONGEST_PART) for part in parts if part.strip())
    return "\n\n".join([one_line(title, 200) or "Do the task", *body])
