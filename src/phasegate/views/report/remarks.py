"""Find what deserves a look in a run and its descendants."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve

from phasegate.contract.outcomes import Failure
from phasegate.contract.scans import FILES_CHANGED, RED_BASE
from phasegate.contract.trail import Entry
from phasegate.definition.backlog import LAND
from phasegate.evidence.trees import LARGE_FILE
from phasegate.runtime.backlog_view import failing_on_tip, unlanded_of
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import Trails, descendants
from phasegate.text.phrases import counted, one_line
from phasegate.views.concerns import concerns_of
from phasegate.views.names import name_of
from phasegate.views.report.model import Remark

_MOST_NAMED, _MOST_DETAILS = 20, 5


def remarks(top: Run, trails: Trails) -> Iterator[Remark]:
    """Those about the whole branch come first, then the concerns, and then the rest run by run."""
    runs = [top, *descendants(top)]
    if red := next(filter(None, (node_of(run).position.files.memory.get(RED_BASE) for run in runs)), None):
        yield Remark("Red base", "", one_line(red, 1_000))
    if failing := failing_on_tip(top):
        yield Remark("Failing", "", f"The branch still fails {counted(len(failing), 'test')}: {_named(failing)}.")
    for run_id, task, concern in concerns_of(top):
        whose = name_of(run_id, top) or _task(top, task)
        yield Remark("Concern", whose, one_line(str(concern), 1_200), _few(concern.evidence))
    for run in runs:
        yield from _once_each(_in_the_trail(run, trails[run], name_of(run.id, top)))
        if run.machine.is_task or run.machine.has_backlog:
            yield from _about_files(run, name_of(run.id, top))


def _once_each(found: Iterable[Remark]) -> Iterator[Remark]:
    """Of those with the same details, the last. Their texts may differ, as by how long a command took."""
    alike = defaultdict(list)
    for each in found:
        alike[each.kind, each.whose, tuple(each.details) or each.text].append(each)
    for *earlier, last in alike.values():
        yield evolve(last, text=f"{last.text} ({len(earlier) + 1} times)") if earlier else last


def _in_the_trail(run: Run, trail: Sequence[Entry], name: str) -> Iterator[Remark]:
    for entry in trail:
        whose, outcome = name or _task(run, entry.task), entry.outcome
        if entry.claim and entry.rule == FILES_CHANGED:
            yield Remark("Edited before approval", whose, one_line(entry.reason or "", 1_200))
        elif entry.claim or entry.withheld:
            found = entry.objections or (outcome.blocking_issues if isinstance(outcome, Failure) else ())
            # A patch to undo is an order to the agent. The reader is told why it was given.
            why = outcome.reason if isinstance(outcome, Failure) else entry.reason or ""
            issues = list(dict.fromkeys(why if "\ndiff --git " in issue else issue for issue in found))
            did = f"claimed SUCCESS: {one_line(entry.claim.summary)}" if entry.claim else "was not run"
            yield Remark("Overruled", whose, f"{entry.source} {did}", _few(issues or [entry.reason or ""]))
        elif entry.source == LAND and isinstance(outcome, Failure) and "does not merge cleanly" in outcome.reason:
            yield Remark("Conflict", whose, one_line(outcome.reason, 600))
    landed = node_of(run).position.handoff.outcomes.get(LAND) if run.machine.is_task else None
    if landed and (flaky := landed.data.get("flaky")):
        yield Remark("Flaky", name, f"These failed and then passed on the same commit: {_named(flaky)}")


def _about_files(run: Run, name: str) -> Iterator[Remark]:
    if not (unlanded := unlanded_of(run)):
        return
    if listed := unlanded.listed():
        names = [path if is_kept else f"{path} (left in the clone)" for path, is_kept in listed.items()]
        kept = f"They are kept, with the whole list, in {unlanded.folder.parent}"
        yield Remark("Left out", name, f"It wrote ignored files, which do not land: {_named(names)}", local=kept)
    for folder in unlanded.earlier():
        yield Remark(
            "Left out", name, "It wrote ignored files in an earlier clone.", local=f"They are kept in {folder}"
        )
    if large := unlanded.large():
        yield Remark("Large", name, f"It adds files of over {LARGE_FILE >> 20} MB: {_named(large)}")


def _task(run: Run, number: int | None) -> str:
    return f"task {number}" if number and node_of(run).position.plan.total > 1 else ""


def _few(items: Sequence[str]) -> list[str]:
    more = [f"And {len(items) - _MOST_DETAILS:,} more."] if items[_MOST_DETAILS:] else []
    return [one_line(item, 400) for item in items[:_MOST_DETAILS]] + more


def _named(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(map(one_line, names[:_MOST_NAMED])) + more
