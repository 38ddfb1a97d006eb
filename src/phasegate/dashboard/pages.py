"""The dashboard's pages, drawn with the run page's own templates."""

import shlex
import time
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

from phasegate.analysis.edges import Edge, edges_taken
from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.dashboard import activity, board, headlines
from phasegate.dashboard.acts import mark_of
from phasegate.dashboard.offers import Offers
from phasegate.dashboard.site import Site
from phasegate.definition.machine import Machine
from phasegate.runtime.backlog_view import clone_folder_of, kept_ref_of
from phasegate.runtime.callbacks import require_doers
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import cost_of, open_steps, root_of, run_of, tree_of
from phasegate.storage.backend import EVERY_RUN, Filter
from phasegate.text.phrases import duration
from phasegate.views import summary, terminal
from phasegate.views.drawing import table
from phasegate.views.drawing.clusters import sketch
from phasegate.views.drawing.journeys import journey_of
from phasegate.views.names import name_of, without_id
from phasegate.views.pictures import pictures
from phasegate.views.report.build import report_of
from phasegate.views.summary import summarized
from phasegate.views.templating import compact, environment
from phasegate.views.waits import waits


class Page(NamedTuple):
    html: str
    has_output: bool = False
    """Whether it shows a command's output, which changes with no commit."""


def runs(site: Site, only: str | None, page: int, wanted: Filter = EVERY_RUN) -> Page:
    if only not in (None, *board.TITLES):
        raise InvalidArgument(f"`group` in the address must be one of {', '.join(board.TITLES)}.")
    tags = [f"{name}={value}" for name, value in wanted.tags.items()]
    given = {"machine": wanted.machine, "tag": tags, "waiting": wanted.waiting and "on"}
    filters = urlencode({name: value for name, value in given.items() if value}, doseq=True)
    render = partial(_render, site, "runs", titles=board.TITLES, only=only, page=page, given=given, filters=filters)
    if site.store is None:
        return Page(render(groups=[]))
    with site.drawing() as (store, watchlist):
        return Page(render(groups=list(board.groups(store, watchlist, only, page, wanted))))


def run(site: Site, run_id: str, before: int | None, *, whole_board: bool) -> Page:
    with site.drawing() as (_, watchlist):
        return _run(site, watchlist.look_at(run_id), before, whole_board)


def _run(site: Site, run: Run, before: int | None, whole_board: bool) -> Page:
    summary = summarized(run)
    # A driver that waits at a stop counts too.
    driver = live_of(run).backend.driver(tree_of(run))
    work = [activity.work_of(own) for own in map(run_of, open_steps(run)) if own not in summary.held_up]
    waiting = waits(run)
    rows, older = activity.timeline_page(run, before)
    journey = journey_of(run.machine, run, partial(_edges, run))
    html = _render(
        site,
        "run",
        run=run,
        summary=summary,
        driver=driver,
        due=live_of(run).backend.due(tree_of(run)),
        work=work,
        offers=Offers(root_of(run)),
        waiting=waiting,
        columns=board.columns(run, summary.held_up, waiting, is_driven=driver == "running", whole=whole_board),
        children=board.children(run, whole=whole_board),
        cost_of=cost_of,
        pictures=pictures(sketch(run.machine, journey)),
        tables=table.tables(run.machine, journey),
        rows=rows,
        before=before,
        older=older,
    )
    return Page(html, driver == "running" and any(each.began for each in work))


def _can_be_driven(run: Run) -> bool:
    try:
        require_doers(run.machine)
    except InvalidArgument:
        return False
    return True


def _edges(top: Run, machine: Machine, runs: Sequence[Run]) -> Counter[Edge]:
    taken: Counter[Edge] = Counter()
    for entry, count in live_of(top).backend.moves(tree_of(top), list(map(node_of, runs))):
        taken.update(dict.fromkeys(edges_taken(machine, [entry]), count))
    return taken


def fold(site: Site, template: str, values: dict[str, Any]) -> Page:
    """A part of a page, which is fetched only once someone unfolds it."""
    return Page(_render(site, template, **values))


def report(site: Site, run_id: str) -> Page:
    """A part too: it reads the whole trail and calls git, so it is fetched again only when the run has moved."""
    run = site.open(run_id)
    return Page(_render(site, "report_part", report=report_of(run, site.commands(run))))


def problem(site: Site, error: PhasegateError) -> str:
    return _render(site, "problem", error=error)


@cache
def style() -> str:
    return environment("phasegate.dashboard").get_template("style.css.jinja").render()


def _render(site: Site, name: str, **values: Any) -> str:
    template = environment("phasegate.dashboard").get_template(f"{name}.html.jinja")
    return compact(template.render(_HELPERS | values, site=site))


def _link(run_id: str, **query: object) -> str:
    return f"run?{urlencode({'id': run_id, **query})}"


def _since(at: float) -> str:
    """How long ago, in a unit or two."""
    seconds = max(time.time() - at, 0)
    if seconds >= 86_400:
        return f"{seconds // 86_400:.0f}d"
    return duration(int(seconds) if seconds < 600 else seconds // 60 * 60)


_HELPERS = {
    "link": _link,
    "since": _since,
    "cd_command": lambda folder: shlex.join(["cd", str(folder)]),
    "name_of": name_of,
    "without_id": without_id,
    "about": summary.about,
    "mark_of": mark_of,
    "is_attended": board.is_attended,
    "can_be_driven": _can_be_driven,
    "waits": waits,
    "node_of": node_of,
    "root_of": root_of,
    "clone_folder_of": clone_folder_of,
    "kept_ref_of": kept_ref_of,
    "headline": headlines.headline,
    "changed_files": headlines.changed_files,
    "reason_of": summary.reason_of,
    "subject_of": summary.subject_of,
    "label_of": summary.label_of,
    "deciding_entry": activity.deciding_entry,
    "edited_while_asked": activity.edited_while_asked,
    "progress": terminal.progress,
}
