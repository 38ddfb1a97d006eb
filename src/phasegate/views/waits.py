"""What runs and tasks wait for, other than a person. The dashboard, `status` and the live line all ask `waits`."""

import re
import time
from collections.abc import Collection, Iterator

from phasegate.contract.clock import read
from phasegate.contract.tasks import Status
from phasegate.runtime.backlog_view import backlog_tasks
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import beside, latest_entries, logs_of, tree_of
from phasegate.storage.folder import turn_name
from phasegate.text.phrases import one_line
from phasegate.tree import schedule
from phasegate.tree.tasks import Tasks
from phasegate.tree.totals import may_attempt

_LIMIT = re.compile(r"(?i)limit|quota|exhausted|too many requests|\b429\b")
_RECENT = 20
_FREE_JOB = "for a free job"


def waits(run: Run) -> dict[str, str]:
    """The words that follow "waits", by the id of each run at or below this one that does.

    A backlog's task that has not started comes last, under the id that its run will have.
    """
    tree = tree_of(run)
    ready = {node.id for node in schedule.ready(tree, tree.root, read(live_of(run).clock))}
    found: dict[str, str] = {}
    for each in beside(run, reversed(tree.unfinished(node_of(run)))):  # A parent comes after its children.
        if node_of(each).position.stop or schedule.awaits_approval(tree, node_of(each)):
            continue
        if children := tree.present.get(each.id):
            below = [found.get(child.id) for child in children.queue()]
            wait = below[0] if below and all(below) else _for_a_retry(each)
        else:
            wait = _for_a_retry(each) or (_within_its_step(each) if each.id in ready else _for_its_turn(each))
        if wait:
            found[each.id] = wait
    tasks = backlog_tasks(run)
    return dict(reversed(found.items())) | (dict(_of_unstarted(tasks)) if tasks else {})


def _for_a_retry(run: Run) -> str | None:
    position = node_of(run).position
    if not schedule.wait_left(position.attempts, live_of(run).clock.now()):
        return None
    faults = [entry.fault for entry in latest_entries(run, _RECENT) if entry.fault]
    is_limit = faults and (faults[-1].retry_at or faults[-1].retry_after) and _LIMIT.search(faults[-1].message)
    until = time.strftime("%a %H:%M:%S", time.localtime(position.attempts.not_before))
    return f"until {until}, {'for a usage limit to end' if is_limit else 'to retry'}"


def _within_its_step(run: Run) -> str | None:
    position = node_of(run).position
    if not run.machine.backlog:
        return None
    if schedule.must_scan(tree_of(run), node_of(run)) and not position.files.checkout.start:
        return "for its clone to be set up"
    is_queued = (logs := logs_of(run)) and (logs / turn_name(position)).exists()
    return "for its turn to land" if is_queued else None


def _for_its_turn(run: Run) -> str | None:
    """A child that is given no step. Once a budget is spent none is, and the run is about to stop."""
    tree, node = tree_of(run), node_of(run)
    if not (node.parent and may_attempt(tree, node, read(live_of(run).clock))):
        return None
    siblings = tree.present.get(node.parent)
    is_held = isinstance(siblings, Tasks) and node.id not in {child.id for child in siblings.queue()}
    return _for_a_landing(siblings) if isinstance(siblings, Tasks) and is_held else _FREE_JOB


def _for_a_landing(tasks: Tasks) -> str | None:
    """While a task resolves a conflict, none starts and no other resolves one."""
    return f"for {resolver.link.name} to land" if (resolver := tasks.resolver) else None


def _of_unstarted(tasks: Tasks) -> Iterator[tuple[str, str]]:
    statuses, first = tasks.statuses(), next(iter(tasks.active), None)
    if tasks.parent.position.stop or tasks.bar:
        any_task = "for a person" + (f", since {tasks.bar}" if tasks.bar else "")
    elif first and tasks.start_one_at_a_time:
        any_task = f"for {first} to show that the base is sound"
    else:
        any_task = _for_a_landing(tasks) or _FREE_JOB
    for name, status in statuses.items():
        if status in (Status.PENDING, Status.BLOCKED):
            needs = [need for need in tasks.schedule.tasks[name].needs if statuses[need] is not Status.DONE]
            yield f"{tasks.parent.id}/{name}", f"for {_named(needs)}, which it needs" if needs else any_task


def _named(names: Collection[str]) -> str:
    return one_line(", ".join(names), 80)


def wait_lines(run: Run) -> list[str]:
    """For `status`: the run's own wait, or a line for each thing that runs below it wait for."""
    found, names = waits(run), dict[str, list[str]]()
    own = found.pop(run.id, None)
    for run_id, wait in found.items():
        names.setdefault(wait, []).append(run_id.removeprefix(f"{run.id}/"))
    return [f"{_named(who)}: {wait}" for wait, who in names.items()] or ([own] if own else [])
