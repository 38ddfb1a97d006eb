"""The run page: one HTML file with no script, which needs nothing from the network."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import jinja2
from attrs import evolve
from markupsafe import Markup

from phasegate.contract.extras import MissingExtra
from phasegate.contract.outcomes import Outcome
from phasegate.engine.metrics import Metrics
from phasegate.runtime.run import Run
from phasegate.text.phrases import clip, counted, duration, one_line, printable
from phasegate.views import timeline, verdict
from phasegate.views.advice import Commands
from phasegate.views.drawing import dot, table
from phasegate.views.drawing.clusters import sketch
from phasegate.views.drawing.journeys import journey_of
from phasegate.views.drawing.sketch import COLOURS, TONES, Sketch
from phasegate.views.terminal import clock_time

_LONGEST_TEXT = 6_000
_LONGEST_LIST = 50
_MOST_ARROWS = 120
"""Past this, the table is easier to read than the picture."""


def page(run: Run, commands: Commands) -> str:
    trail, metrics = run.trail, run.metrics
    rows = {row.entry.seq: row for row in timeline.rows_of(trail)}
    journey = journey_of(run.machine, run)
    pictures = _pictures(sketch(run.machine, journey))
    rule, sentence = verdict.sentence(run, trail)
    html = _template().render(
        run=run,
        commands=commands,
        trail=trail,
        last_seq=max(rows, default=0),
        rule=rule,
        sentence=sentence,
        ways_on=verdict.advice(run, commands),
        counted_rows=[rows[entry.seq] for entry in verdict.counted_attempts(run, trail)],
        pictures=pictures,
        tables=table.tables(run.machine, journey),
        folds=timeline.folds_of(run, list(rows.values())),
        partial_lines=timeline.partial_lines(trail),
        metrics=metrics,
        by_state=list(_by_state(metrics)),
    )
    # Each gap between two tags would be a node for the browser to build, and a long run has very many.
    return re.sub(r">\n\s*<", "><", html)


def _pictures(drawn: Sketch) -> dict[str, Markup]:
    """The diagram for a wide screen and for a narrow one, if it can be drawn."""
    pictures = {}
    with suppress(MissingExtra):
        if len(drawn.arrows) <= _MOST_ARROWS:
            for name, shape in (("wide", drawn), ("narrow", _path_alone(drawn))):
                svg = dot.render(shape, "svg").decode()
                # Graphviz has escaped the names. Its ids would clash, and its titles would show as tooltips.
                svg = re.sub(r'<title>.*?</title>|<!--.*?-->|(?<=<g) id="\w+"', "", svg[svg.index("<svg") :])
                pictures[name] = Markup(svg)
    return pictures


def _path_alone(drawn: Sketch) -> Sketch:
    """A phone has room only for the edges that were taken, from top to bottom."""
    arrows = [evolve(arrow, back=False) for arrow in drawn.arrows if arrow.taken]
    ends = {end for arrow in arrows for end in (arrow.source, arrow.target)}
    return evolve(drawn, nodes=[n for n in drawn.nodes if n.id in ends or n.here], arrows=arrows, across=False)


def _by_state(metrics: Metrics) -> Iterator[list[str]]:
    yield ["state", *metrics.by_code, "time"]
    for state in metrics.by_state | metrics.time_in_state:
        counts = (f"{metrics.by_state.get(state, {}).get(code, 0):,}" for code in metrics.by_code)
        yield [state, *counts, duration(metrics.time_in_state.get(state, 0))]


def _fields(outcome: Outcome) -> Iterator[tuple[str, str | list[str]]]:
    """Each field that has something in it, by a name for people."""
    data = outcome.to_dict()
    data["errors"] = [f"{e.severity} {e.error_code}: {e.message}" for e in outcome.errors]
    for name, value in data.items():
        if name != "code" and value not in ([], None):
            is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
            shown = value if is_texts or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield name.replace("_", " "), shown


def _shortened(value: str | list[str] | tuple[str, ...]) -> str | list[str]:
    if isinstance(value, str):
        return clip(value, _LONGEST_TEXT)
    items = [clip(item, _LONGEST_TEXT) for item in value[:_LONGEST_LIST]]
    return [*items, f"[{len(value) - len(items):,} more left out]"] if len(value) > len(items) else items


def _printable(value: object) -> object:
    """Escaping leaves in overrides of the text's direction, and half surrogate pairs that no file can hold."""
    return printable(value) if type(value) is str and not value.isprintable() else value


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("phasegate.views"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(colours=COLOURS, tones=TONES, counted=counted)
    environment.filters.update(
        fields=_fields,
        shortened=_shortened,
        one_line=one_line,
        duration=duration,
        clock_time=clock_time,
        number="{:,}".format,
    )
    return environment.get_template("page.html.jinja")
