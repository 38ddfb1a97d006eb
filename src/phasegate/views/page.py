"""The run page: one HTML file with no script, which needs nothing from the network."""

from collections.abc import Iterator

from phasegate.engine.metrics import Metrics
from phasegate.runtime.run import Run
from phasegate.runtime.view import Trails, descendants, held_up
from phasegate.text.phrases import duration
from phasegate.views import timeline, verdict
from phasegate.views.advice import Commands
from phasegate.views.drawing import table
from phasegate.views.drawing.clusters import sketch
from phasegate.views.drawing.journeys import from_trails, journey_of
from phasegate.views.names import name_of
from phasegate.views.page_contents import Contents
from phasegate.views.pictures import pictures
from phasegate.views.report.build import report_of
from phasegate.views.templating import compact, environment


def page(run: Run, commands: Commands) -> str:
    metrics, trails = run.metrics, Trails()
    journey = journey_of(run.machine, run, from_trails(trails.__getitem__))
    rows = {each: list(timeline.rows_of(trails[each], name_of(each.id, run))) for each in (run, *descendants(run))}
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
        contents=Contents(run, trails, rows),
        has_trees=any(entry.tree for trail in trails.values() for entry in trail),
        partial_lines=timeline.partial_lines(trails[run]),
        report=report_of(run, commands, trails),
        metrics=metrics,
        by_state=list(_by_state(metrics)),
    )
    return compact(html)


def _by_state(metrics: Metrics) -> Iterator[list[str]]:
    yield ["state", *metrics.by_code, "working time"]
    for state in metrics.by_state | metrics.time_in_state:
        counts = (f"{metrics.by_state.get(state, {}).get(code, 0):,}" for code in metrics.by_code)
        yield [state, *counts, duration(metrics.time_worked.get(state, 0))]
