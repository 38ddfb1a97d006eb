"""Progress on a terminal: each decision as a line, above a live line for the run, or for each of its tasks."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import IO, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from phasegate.contract.outcomes import Code
from phasegate.runtime.approvals import is_for_a_person
from phasegate.runtime.run import Run
from phasegate.runtime.view import run_of, view_of
from phasegate.text.phrases import dollars, duration, one_line
from phasegate.views import backlog, terminal

_COLOURS = {Code.SUCCESS: "green", Code.FAILURE: "red"}


class LiveProgress:
    """Use as a context manager. `run` gives the run as it now stands."""

    def __init__(self, run: Callable[[], Run], file: IO[str]) -> None:
        self._run, self._spinner = run, Spinner("dots")
        self._since = (0, time.monotonic())
        self._console = Console(file=file, highlight=False)
        self._live = Live(console=self._console, get_renderable=self._draw, transient=True, refresh_per_second=4)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def print(self, line: str, code: Code | None = None, *, dim: bool = False) -> None:
        # A Text is never read as markup.
        text = Text(line, style="dim" if dim else "")
        if code and (start := line.find(f" {code} ")) >= 0:
            text.stylize(_COLOURS.get(code, "yellow"), start, start + len(code) + 1)
        self._console.print(text, soft_wrap=True)

    def _draw(self) -> RenderableType:
        run = self._run()
        if (root := view_of(run).root).machine.has_backlog and view_of(root).active_children:
            return self._draw_tasks(root)
        if (step := next(iter(view_of(run).steps), None)) is None:
            return ""
        run = run_of(step)
        position = view_of(run).position
        if self._since[0] != position.seq:
            self._since = position.seq, time.monotonic()
        spent = duration(int(time.monotonic() - self._since[1]))
        when = f"waiting until {terminal.clock_time(position.attempts.not_before)}" if step.wait else spent
        text = Text(" · ".join([*terminal.progress(run), when]), style="bold")
        if task := one_line(step.task or step.goal, max(self._console.width - 4, 10)):
            text.append(f"\n  {task}", style="not bold dim")
        self._spinner.text = text
        return self._spinner

    def _draw_tasks(self, run: Run) -> RenderableType:
        """A line for each task of a backlog that is under way, those at work first, and then the counts."""
        view = view_of(run)
        lines = []
        for child in sorted(view.active_children, key=is_for_a_person)[: max(self._console.height - 4, 1)]:
            own = view_of(child)
            doing = "waits for a person" if is_for_a_person(child) else duration(int(own.clock.now() - own.updated))
            line = Text(" · ".join([child.name or "", *terminal.progress(child), doing]), style="bold")
            line.append(f"  {backlog.title(child.name or '', own.task(1))}", style="not bold dim")
            line.truncate(self._console.width, overflow="ellipsis")
            lines.append(line)
        metrics = run.metrics
        cost = f" · {dollars(metrics.cost, metrics.cost_is_partial)}" if metrics.cost else ""
        self._spinner.text = Text(backlog.counts(view.task_statuses) + cost)
        return Group(*lines, self._spinner)
