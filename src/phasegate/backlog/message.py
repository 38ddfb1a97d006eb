"""The message of a commit that lands. Its trailers let a later night know what is done (history.py)."""

import re
from collections.abc import Iterator

from phasegate.contract.outcomes import Partial, Success
from phasegate.contract.tasks import TaskSpec
from phasegate.execution.context import Context
from phasegate.judges.reviews import concerns_told
from phasegate.tasks.identity import hash_of
from phasegate.text.phrases import clip, one_line, printable

TASK_TRAILER = "Phasegate-Task:"
_LONGEST_PART = 10_000


def task_of(context: Context) -> TaskSpec | None:
    """The backlog's task that the run does. None for the root."""
    specs = context.tree.root.task_specs() if context.machine.is_task else ()
    return next((task for task in specs if task.id == context.run.link.name), None)


def hash_of_task(task: TaskSpec) -> str:
    return task.origin.hash if task.origin else hash_of(task.id, task.text)


def hashes_in(message: str) -> list[str]:
    """The tasks that a message names. A squashed commit has its parts' messages, which may be indented."""
    return re.findall(rf"(?m)^[ \t]*{TASK_TRAILER} ([0-9a-f]+)\s*$", message)


def task_message(context: Context, task: str) -> str:
    """The task, and what its worker reported each time. Its last report alone may tell only of a small repair."""
    title, _, details = context.secrets.text(task).strip().partition("\n")
    concerns = "\n".join(concerns_told(context.run))
    return _message(context, title, details, "\n\nThen: ".join(dict.fromkeys(_reports(context))), concerns)


def state_message(context: Context, state: str, summary: str) -> str:
    """For what a state outside the task loop has changed."""
    title = context.secrets.text(f"{state}: {summary}").strip().partition("\n")[0]
    return _message(context, title, "\n".join(concerns_told(context.run)))


def _reports(context: Context) -> Iterator[str]:
    """A SUCCESS that was overruled counts too, since its work stayed in the files."""
    worker = context.machine.controller and context.machine.controller.task
    for entry in context.host.entries(context.run):
        outcome = (entry.claim or entry.outcome) if entry.source == worker else None
        if isinstance(outcome, Success):
            yield outcome.summary.strip()
        elif isinstance(outcome, Partial) and outcome.completed:
            yield "; ".join(outcome.completed)


def _message(context: Context, title: str, *parts: str) -> str:
    body = (clip(printable(part.strip()), _LONGEST_PART) for part in parts if part.strip())
    text = "\n\n".join([one_line(title, 200) or "Do the task", *body])
    text = re.sub(rf"(?m)^(?=[ \t]*{TASK_TRAILER})", "> ", text)  # A report that quotes a trailer lands no other task.
    trailer = f"\n{TASK_TRAILER} {hash_of_task(task)}" if (task := task_of(context)) else ""
    return f"{text}\n\nPhasegate-Run: {context.tree.root_id}{trailer}"
