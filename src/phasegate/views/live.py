"""Progress on a terminal: each decision as a line, above a live line for the run, or for each of its tasks."""

import time
from collections.abc import Callable
from typing import IO, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from phasegate.contract.outcomes import Code
from phasegate.runtime.backlog_view import backlog_tasks
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import (
    aim_of,
    beside,
    cost_of,
    last_moved,
    manual_steps,
    open_steps,
    root_of,
    run_of,
    task_text,
    tree_of,
)
from phasegate.text.phrases import dollars, duration, one_line
from phasegate.views import backlog, terminal
from phasegate.views.names import title
from phasegate.views.waits import waits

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
        if (tasks := backlog_tasks(root := root_of(run))) and tasks.active:
            return self._draw_tasks(root, beside(root, tasks.in_order(tasks.active.values())))
        if (step := next(iter(open_steps(run)), None)) is None:
            return ""
        run = run_of(step)
        position = node_of(run).position
        if self._since[0] != position.seq:
            self._since = position.seq, time.monotonic()
        spent = duration(int(time.monotonic() - self._since[1]))
        when = f"waits {wait}" if (wait := waits(run).get(run.id)) else spent
        text = Text(" · ".join([*terminal.progress(run), when]), style="bold")
        if task := one_line(aim_of(step), max(self._console.width - 4, 10)):
            text.append(f"\n  {task}", style="not bold dim")
        self._spinner.text = text
        return self._spinner

    def _draw_tasks(self, run: Run, active: list[Run]) -> RenderableType:
        """A line for each task of a backlog that is under way, those at work first, and then the counts."""
        waiting = waits(run) | {child.id: "for a person" for child in active if manual_steps(child)}
        lines, now = [], live_of(run).clock.now()
        for child in sorted(active, key=lambda child: child.id in waiting)[: max(self._console.height - 4, 1)]:
            doing = f"waits {waiting[child.id]}" if child.id in waiting else duration(int(now - last_moved(child)))
            state, *counts = terminal.progress(child)
            pieces = [child.name or "", state, *(() if child.id in waiting else counts), doing]
            line = Text(" · ".join(pieces), style="bold")
            line.append(f"  {title(child.name or '', task_text(child, 1))}", style="not bold dim")
            line.truncate(self._console.width, overflow="ellipsis")
            lines.append(line)
        spent, is_partial = cost_of(run)
        cost = f" · {dollars(spent, is_partial)}" if spent else ""
        self._spinner.text = Text(backlog.counts(tree_of(run).task_statuses(node_of(run))) + cost)
        return Group(*lines, self._spinner)
