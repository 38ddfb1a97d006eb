"""A run in lines of plain text. Whatever an agent wrote is made printable here."""

import re
import time
from collections.abc import Container, Iterator, Mapping, Sequence

from phasegate.contract.ledger import Ledger
from phasegate.contract.outcomes import Code, Failure, gist
from phasegate.contract.scans import RED_BASE
from phasegate.contract.tasks import Status
from phasegate.contract.trail import RETRY_RULES, Entry, Kind
from phasegate.definition.machine import CANCELLED, COMPLETED, RESUMABLE
from phasegate.engine import budgets
from phasegate.engine.rules import CHILD_STOPPED
from phasegate.runtime.backlog_view import backlog_tasks, clone_folder_of, kept_ref_of
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import aim_of, cost_of, logs_of, present_children, run_of, task_text, tree_of
from phasegate.text.phrases import clip, counted, dollars, duration, one_line, printable
from phasegate.views import backlog
from phasegate.views.advice import Commands, next_steps
from phasegate.views.concerns import concern_lines
from phasegate.views.names import name_of, title
from phasegate.views.report import text as drawn
from phasegate.views.report.model import SKIPPED, Report
from phasegate.views.summary import complaint_of, reason_and_note
from phasegate.views.waits import wait_lines

_MOST_LINES = 40
_MOST_TASKS = 10


def clock_time(at: float, pattern: str = "%H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(at))


def entry_line(entry: Entry, run: Run | None = None) -> str:
    """One entry on one line, but for a red base. With the run, a task or a child is shown by its name."""
    is_below = run is not None and entry.run_id != run.id
    whose = f"{name_of(entry.run_id, run)}: " if run and is_below else ""
    detail = one_line(_detail(entry, None if is_below else run), 240)
    if run and is_below and entry.seq == 2 and (tasks := backlog_tasks(run)):
        task = tasks.schedule.tasks.get(whose.removesuffix(": "))
        detail = f"It starts: {title(task.id, tree_of(run).masked(task.text))}" if task else detail
    denied = f" Denied: {one_line(', '.join(entry.denied), 120)}" if entry.denied else ""
    replaced = " A handler replaced this state's person or command." if entry.replaced else ""
    warning = f" Warning: {one_line(entry.warning, 500)}" if entry.warning else ""
    if entry.warning and entry.findings and RED_BASE in entry.findings.memory:
        sentences = re.split(r"(?<=\.) (?=[A-Z0-9`])", one_line(entry.warning, 1_000))
        warning = "\nWarning: " + "\n  ".join(sentences)
    what = one_line(whose + headline(entry), 250)
    return f"{clock_time(entry.at)}  {what:<31}  {detail}{replaced}{denied}{warning}".rstrip()


def is_plain_look(entry: Entry) -> bool:
    """Whether the entry is of a look at the files that has nothing to tell a person. `log` still shows it."""
    return entry.kind is Kind.LOOK and not (entry.changed or entry.warning or (entry.findings and entry.findings.tests))


def headline(entry: Entry) -> str:
    if entry.kind is Kind.START:
        return f"start in {entry.target}"
    if entry.status:
        return f"task {entry.status}"
    what = f"{entry.source} {entry.code or entry.kind}" if entry.rule not in budgets.RULES else f"{entry.source}"
    return f"{what} -> {entry.target}" if entry.target and entry.rule not in RETRY_RULES else what


def _detail(entry: Entry, run: Run | None) -> str:
    if entry.fault:
        until = f" Waiting until {clock_time(entry.at + entry.wait, '%a %H:%M:%S')}." if entry.wait else ""
        return f"{entry.reason}{until} {' '.join(entry.fault.problems) or entry.fault.message}"
    by = f" (by {entry.by or 'the fallback'})" if entry.by or entry.fallback else ""
    if entry.kind is Kind.ATTEMPT:
        return f"number {entry.attempt}{', after an interruption' if entry.interrupted else ''}{by}"
    if entry.outcome is None:
        controller = run.machine.controller if run and entry.code else None
        if run and entry.task and controller and (entry.source, entry.target) == (controller.name, controller.task):
            return f"Task {entry.task} of {node_of(run).position.plan.total}: {task_text(run, entry.task)}"
        return reason_and_note(entry)
    rule = "" if entry.rule == "table" else f"[{entry.rule}] "
    said = gist(entry.outcome)
    if entry.objections:
        said = f"Claimed SUCCESS, but: {entry.objections[0].splitlines()[0]}"
    elif isinstance(entry.outcome, Failure) and entry.exit_code:
        # A command's last line is usually its summary.
        said = f"{said} {entry.outcome.blocking_issues[-1].splitlines()[-1]}"
    return f"{rule}{one_line(said.strip().splitlines()[0], 120)}{by}"


def quoted(text: str) -> Iterator[str]:
    """Text from outside, behind a bar so that it cannot pass for phasegate's own lines."""
    lines = printable(text).splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"[{len(lines) - _MOST_LINES} lines left out]"]
    return (f"  | {line if len(line) < 500 else one_line(line, 500)}".rstrip() for line in lines)


def standing(run: Run, commands: Commands, *, is_waiting: bool = False) -> Iterator[str]:
    """Where the run stands: what happened, what to do, and the command that goes on.

    A driver that `is_waiting` for a person tells this at each stop, so it leaves out the report and the exit code.
    """
    step, error = run.step, run.error
    if run.exit_code is not None:
        code = "" if is_waiting else f" (exit {run.exit_code})"
        yield f"Run {run.id} is {run.state}{code}{f': {error.error_code}' if error else '.'}"
    else:
        yield f"Run {run.id} is in {f'{step.path}, at step {step.id}' if step else run.state}."
    is_backlog = bool(node_of(run).position.branch) and _is_at_rest(run)
    report = _report(run, commands) if is_backlog and not is_waiting else None
    tasks = backlog.rows(run) if is_backlog else []
    if error and run.state == CANCELLED:
        yield from _stop(run)
    if report:
        yield from drawn.table(report) if tasks else ()
        stopped = [row for row in tasks if row.task.status == Status.STOPPED][:_MOST_TASKS]
        stops = {row.task.id: row.run.error.message for row in stopped if row.run and row.run.error}
        yield from drawn.remarks(report, stops)
        yield from _unfinished(run, tasks, {remark.whose for remark in report.remarks if remark.kind == SKIPPED})
    elif is_backlog:
        yield f"{backlog.counts([row.task.status for row in tasks])}. `{commands('status')}` has the whole report."
        yield from _unfinished(run, tasks, {row.task.id for row in tasks if row.task.status == Status.SKIPPED})
    if error:
        is_told = run.state == CANCELLED or (tasks and error.error_code == CHILD_STOPPED)
        yield from () if is_told else _stop(run)
    elif step and step.kind == "manual":
        yield from quoted(clip(aim_of(step), 2_000))
        if clone := clone_folder_of(run_of(step)):
            yield f"Its files are in {clone}"
        if step.feedback:
            yield "It was sent back:"
            yield from quoted("\n".join([step.feedback.reason, *step.feedback.blocking_issues]))
    yield from _loose_ends(run)
    yield from () if report else concern_lines(run)
    for number, (advice, command) in enumerate(next_steps(run, commands)):
        yield f"{'' if number else 'What to do: '}{one_line(advice, 1_200)}"
        if command:
            yield f"  {command}"
    if run.state in RESUMABLE:
        logs = logs_of(run)
        output = f"; the commands' output is in {logs}" if logs and logs.exists() else ""
        yield f"`{commands('log')}` shows every step{output}."
    if report:
        yield from drawn.branch(report)
    if is_waiting:
        yield "Waiting for a person."


def _report(run: Run, commands: Commands) -> Report:
    from phasegate.views.report.build import report_of  # Only a backlog loads any git code.

    return report_of(run, commands)


def _is_at_rest(run: Run) -> bool:
    """Whether nothing more happens until a person acts."""
    return run.exit_code is not None or ((step := run.step) is not None and step.kind == "manual")


def _stop(run: Run) -> Iterator[str]:
    yield from quoted(run.error.message if run.error else "")
    if clone := clone_folder_of(run):
        yield f"Its files are in {clone}"
    elif run.state == CANCELLED and (ref := kept_ref_of(run)):
        yield f"Its unfinished work is kept in {ref}"


def _unfinished(run: Run, tasks: Sequence[backlog.Row], skipped: Container[str]) -> Iterator[str]:
    """Why each task of a backlog that has stopped did so, and where its files are. The report has the `skipped`."""
    unfinished = [row for row in tasks if row.run and row.run.error and row.task.id not in skipped]
    for row in sorted(unfinished, key=lambda row: row.task.status != Status.STOPPED)[:_MOST_TASKS]:
        assert row.run
        if run.state == CANCELLED and row.run.state == CANCELLED:  # The run's own reason is given once, above.
            yield from (f"{row.task.id}'s unfinished work is kept in {at}" for at in _kept_in(row.run))
            continue
        blocked = one_line(", ".join(backlog.blocked_by(row, tasks)))
        yield f"{row.task.id} is {row.run.state}{f', and blocks {blocked}' if blocked else ''}:"
        yield from _stop(row.run)
    for row in tasks:
        if (
            row.run
            and row.task.status == Status.DONE
            and run.exit_code is not None
            and (kept := clone_folder_of(row.run))
        ):
            yield f"{row.task.id} changed a submodule or a nested repository, so its clone is kept: {kept}"
    if (present := backlog_tasks(run)) and present.red_base_advice:
        yield from (one_line(line, 1_000) for line in present.red_base_advice.splitlines()[1:])
    if (
        (bar := present and present.bar)
        and run.state in RESUMABLE
        and any(row.task.status == Status.PENDING for row in tasks)
    ):
        yield f"No further task starts, since {bar}."


def _kept_in(run: Run) -> list[str]:
    return [str(at)] if (at := clone_folder_of(run) or kept_ref_of(run)) else []


def _loose_ends(run: Run) -> Iterator[str]:
    position = node_of(run).position
    if lines := Ledger(tuple(run.open_errors)).view():
        yield "Open errors:"
        yield from (f"  | {one_line(line, 1_000)}" for line in lines)
    if position.plan.skipped and not position.branch:
        yield "Skipped tasks:"
        yield from (f"  {number}. {one_line(task_text(run, number))}" for number in position.plan.skipped)
    if run.state == COMPLETED and (left := position.plan.total - position.plan.started):
        yield f"{counted(left, 'task')} never started: a SUCCESS led to COMPLETED, and not to the controller."


def progress(run: Run) -> Iterator[str]:
    """The task, the state, the attempt and the streaks, as pieces of one line."""
    position, limits = node_of(run).position, run.machine.limits
    if (task := position.plan.current) and not run.machine.is_task:
        yield f"task {task}/{position.plan.total}"
    yield position.state + (f", attempt {position.attempt}" if position.attempt > 1 else "")
    counters = position.counters
    for code, limit in ((Code.FAILURE, limits.failures), (Code.TIMEOUT, limits.timeouts)):
        streak = max((counters.streak(state, code) for state in counters.by_state), default=0)
        yield f"{code.lower()}s {streak}/{limit}"
    if stalls := counters.stalls(position.state):
        yield f"stalls {stalls}/{limits.stalls}"
    yield f"steps {counters.steps}/{limits.steps}"
    if most := limits.cost or limits.task_cost:
        spent = position.spent if limits.cost else position.task_spent
        yield f"{dollars(spent, position.unpriced or cost_of(run)[1])}/{dollars(most)}"
    if limits.tokens:
        yield f"tokens {position.tokens:,}/{limits.tokens:,}"


def figures(run: Run) -> Iterator[str]:
    """The metrics, for `status`."""
    m = run.metrics
    if m.tasks_total:
        left = f", about {duration(m.time_left)} left" if m.time_left else ""
        skipped = f", {m.tasks_skipped} skipped" if m.tasks_skipped and run.state != CANCELLED else ""
        yield f"Tasks:  {m.tasks_done} of {m.tasks_total} done{skipped}{left if run.state != CANCELLED else ''}"
    codes = ", ".join(f"{count} {code}" for code, count in m.by_code.items() if count)
    yield f"Steps:  {m.steps}{f' ({codes})' if codes else ''}; overruled {m.overruled}; retries {m.retries}"
    if m.time_worked:
        yield f"Time:   {', '.join(f'{state} {duration(seconds)}' for state, seconds in m.time_worked.items())}"
    tokens = (m.input_tokens or 0) + (m.output_tokens or 0)
    cost = "unknown" if m.cost is None else dollars(m.cost, m.cost_is_partial)
    yield f"Cost:   {cost}, {counted(tokens, 'token')}" if tokens else f"Cost:   {cost}"


def _children(run: Run, indent: str) -> Iterator[str]:
    """A line for each child of the run's present step, or else of its last, above that child's own children."""
    if not (children := present_children(run)):
        earlier = run.children
        children = [child for child in earlier if node_of(child).link.step == node_of(earlier[-1]).link.step]
    shown = children if len(children) <= _MOST_LINES // 2 else [child for child in children if child.state != COMPLETED]
    for child in shown:
        state = child.state if child.exit_code is not None else f"in {child.state}"
        why = f" ({child.error.error_code})" if child.error else ""
        yield f"  {indent}{child.id}  {state}{why}  {one_line(name_of(child.id, run))}"
        yield from (f"  {indent}  | {one_line(said, 400)}" for said in filter(None, [complaint_of(child)]))
        yield from _children(child, f"{indent}  ") if child.state != COMPLETED else ()
    if len(shown) < len(children):
        yield f"  {indent}{len(children) - len(shown)} are COMPLETED."


def tags_line(tags: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in tags.items())


def status(run: Run, commands: Commands) -> Iterator[str]:
    step = run.step
    if run.goal:
        yield f"Goal:   {one_line(run.goal)}"
    if run.tags:
        yield f"Tags:   {one_line(tags_line(run.tags), 500)}"
    if step:
        if step.task and step.task != step.goal:
            yield f"Task:   {one_line(aim_of(step))}"
        yield f"Now:    {'; '.join(progress(run))}"
    for number, line in enumerate(wait_lines(run)[:_MOST_TASKS]):
        yield f"{'' if number else 'Waits:':<8}{line}"
    yield from figures(run)
    if node_of(run).position.branch:
        yield from () if _is_at_rest(run) or not run.tasks else drawn.table(_report(run, commands))
    elif children := list(_children(run, "")):
        yield from ("Children:", *children)
    yield ""
    yield from standing(run, commands)
