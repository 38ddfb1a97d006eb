"""The run page: one HTML file with no script, which needs nothing from the network."""

from __future__ import annotations

from collections.abc import Iterator

from phasegate.engine.metrics import Metrics
from phasegate.runtime.run import Run
from phasegate.text.phrases import duration
from phasegate.views import timeline, verdict
from phasegate.views.advice import Commands
from phasegate.views.drawing import table
from phasegate.views.drawing.clusters import sketch
from phasegate.views.drawing.journeys import journey_of
from phasegate.views.pictures import pictures
from phasegate.views.templating import compact, environment


def page(run: Run, commands: Commands) -> str:
    trail, metrics = run.trail, run.metrics
    rows = {row.entry.seq: row for row in timeline.rows_of(trail)}
    journey = journey_of(run.machine, run)
    rule, sentence = verdict.sentence(run, trail)
    html = (
        environment()
        .get_template("page.html.jinja")
        .render(
            run=run,
            commands=commands,
            trail=trail,
            last_seq=max(rows, default=0),
            rule=rule,
            sentence=sentence,
            ways_on=verdict.advice(run, commands),
            counted_rows=[rows[entry.seq] for entry in verdict.counted_attempts(run, trail)],
            pictures=pictures(sketch(run.machine, journey)),
            tables=table.tables(run.machine, journey),
            folds=timeline.folds_of(run, list(rows.values())),
            partial_lines=timeline.partial_lines(trail),
            metrics=metrics,
            by_state=list(_by_state(metrics)),
        )
    )
    return compact(html)


def _by_state(metrics: Metrics) -> Iterator[list[str]]:
    yield ["state", *metrics.by_code, "time"]
    for state in metrics.by_state | metrics.time_in_state:
        counts = (f"{metrics.by_state.get(state, {}).get(code, 0):,}" for code in metrics.by_code)
        yield [state, *counts, duration(metrics.time_in_state.get(state, 0))]
