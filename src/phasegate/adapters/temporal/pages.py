"""One execution's part of a tree's trail, a page at a time."""

from __future__ import annotations

from temporalio import workflow

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.held_tree import HeldTree
from phasegate.adapters.temporal.messages import Page, size_of
from phasegate.contract.trail import Entry
from phasegate.runtime.snapshots import of_child_alone
from phasegate.storage.snapshot import data_of


def page_after(held: HeldTree, after: int) -> Page:
    page, room = Page(held.before + 1, workflow.info().continued_run_id, ()), limits.PAGE
    for entry in held.entries[max(after - held.before, 0) :]:
        part = _with_what_it_names(held, entry)
        if (room := room - size_of(part)) < 0 and page.entries:
            break
        page.entries += part.entries
        page.machines += part.machines
        page.children += part.children
    return page


def _with_what_it_names(held: HeldTree, entry: Entry) -> Page:
    """The workflow stops carrying a machine that was mended and a child that was joined, so the trail has them."""
    part, run = Page(0, None, (entry,)), held.member(entry.run_id)
    if entry.machine and not run.parent:
        part.machines = ((held.machines[entry.machine].text, held.machines[entry.machine].name),)
    if entry.seq == run.position.seq and run.parent:
        part.children = ((run.machine.digest, data_of(of_child_alone(run))),)
    return part
