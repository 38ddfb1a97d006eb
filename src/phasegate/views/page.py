"""The run page: one HTML file with no script, which needs nothing from the network."""

from collections.abc import Iterator, Mapping, Sequence

from phasegate.contract.trail import Entry
from phasegate.engine.metrics import Metrics
from phasegate.runtime.diffs import Diffs
from phasegate.runtime.run import Run
from phasegate.runtime.view import descendants, held_up
from phasegate.text.phrases import duration
from phasegate.views import timeline, verdict
from phasegate.views.advice import Commands
from phasegate.views.drawing import table
from phasegate.views.drawing.clusters import sketch
from phasegate.views.drawing.journeys import journey_of
from phasegate.views.names import name_of
from phasegate.views.pictures import pictures
from phasegate.views.report.build import report_of
from phasegate.views.templating import compact, environment
from phasegate.views.timeline import Row

_MOST_PATCHES = 200
"""Each costs a call to git, and room in the file."""


def page(run: Run, commands: Commands) -> str:
    metrics, journey = run.metrics, journey_of(run.machine, run)
    trails = {each: each.trail for each in (run, *descendants(run))}
    rows = {each: list(timeline.rows_of(trail, name_of(each.id, run))) for each, trail in trails.items()}
    held = held_up(run)
    # If a child stopped the run, its attempts are the ones that say why.
    stopped = next((each for each in held if each.error), run) if run.error else run
    counted = {entry.seq for entry in verdict.counted_attempts(stopped, trails[stopped])}
    rule, sentence = verdict.sentence(run, trails[run])
    template = environment().get_template("page.html.jinja")
    html = template.render(
        run=run,
        commands=commands,
        trail=trails[run],
        open_at={rows[each][-1].anchor for each in (run, *held) if rows[each]},
        rule=rule,
        sentence=sentence,
        next_steps=verdict.advice(run, commands),
        counted_rows=[row for row in rows[stopped] if row.entry.seq in counted],
        pictures=pictures(sketch(run.machine, journey)),
        tables=table.tables(run.machine, journey),
        folds=timeline.folds_of(run, rows[run]),
        children=timeline.child_folds(list(rows.items())[1:], run),
        patches=_patches(trails, rows),
        partial_lines=timeline.partial_lines(trails[run]),
        report=report_of(run, commands),
        metrics=metrics,
        by_state=list(_by_state(metrics)),
    )
    return compact(html)


def _patches(trails: Mapping[Run, Sequence[Entry]], rows: Mapping[Run, Sequence[Row]]) -> dict[str, str]:
    """The latest changes to the files, by the anchors of their rows."""
    diffs = {run: Diffs(run, trail) for run, trail in trails.items()}
    changes = [(run, row) for run, own in rows.items() for row in own if row.entry.changed]
    latest = sorted(changes, key=lambda change: change[1].entry.at)[-_MOST_PATCHES:]
    return {row.anchor: diffs[run].shown(row.entry) for run, row in latest}


def _by_state(metrics: Metrics) -> Iterator[list[str]]:
    yield ["state", *metrics.by_code, "working time"]
    for state in metrics.by_state | metrics.time_in_state:
        counts = (f"{metrics.by_state.get(state, {}).get(code, 0):,}" for code in metrics.by_code)
        yield [state, *counts, duration(metrics.time_worked.get(state, 0))]
