"""The template environment that the run page and the dashboard share. Whatever it is given stays text."""

import json
import re
from collections.abc import Iterator
from functools import cache

import jinja2

from phasegate.contract.outcomes import Outcome
from phasegate.judges.watcher import MOST_CHANGED
from phasegate.text.phrases import clip, counted, duration, one_line, printable, shown_path
from phasegate.views import changes
from phasegate.views.concerns import concerns_of
from phasegate.views.drawing.sketch import COLOURS, TONES
from phasegate.views.report.model import HEADINGS
from phasegate.views.terminal import clock_time

_LONGEST_TEXT = 6_000
_LONGEST_LIST = 50


@cache
def environment(*packages: str) -> jinja2.Environment:
    """The Jinja environment with the run page's templates, and those of `packages`."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in ("phasegate.views", *packages)]),
        autoescape=True,
        auto_reload=False,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals.update(
        colours=COLOURS,
        tones=TONES,
        counted=counted,
        concerns_of=concerns_of,
        report_headings=HEADINGS,
        most_changed=MOST_CHANGED,
    )
    made.filters.update(
        fields=_fields,
        patch_lines=changes.lines_of,
        open_at_first=changes.open_at_first,
        as_arguments=changes.as_arguments,
        shown_path=shown_path,
        shortened=_shortened,
        one_line=one_line,
        duration=duration,
        clock_time=clock_time,
        number="{:,}".format,
    )
    return made


def compact(html: str) -> str:
    """Each gap between two tags would be a node for the browser to build, and a long run has very many."""
    return re.sub(r">\n\s*<", "><", html)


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
