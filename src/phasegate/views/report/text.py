"""A report in lines for a terminal."""

from collections.abc import Iterator, Mapping

from phasegate.contract.tasks import Status
from phasegate.views.report.model import HEADINGS, Report

_MOST_ROWS, _MOST_REMARKS = 60, 40


def table(report: Report) -> Iterator[str]:
    """A line for each task. In a long backlog, those that need a person are sure of theirs."""
    shown = lines = report.lines
    if len(lines) > _MOST_ROWS:
        shown = sorted(lines, key=lambda line: line.status not in (Status.STOPPED, Status.ACTIVE))[:_MOST_ROWS]
    rows = [[heading.upper() for heading in HEADINGS], *(line.cells for line in shown)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from (f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)
    if len(shown) < len(lines):
        yield f"  and {len(lines) - len(shown):,} more, which `phasegate view` lists"
    yield report.total


def remarks(report: Report, stops: Mapping[str, str]) -> Iterator[str]:
    """`stops` has what is printed below for each task that has stopped. It is not given here as well."""
    if report.remarks:
        yield "Worth a look:"
    for remark in report.remarks[:_MOST_REMARKS]:
        yield f"  {remark.kind}{f' ({remark.whose})' if remark.whose else ''}: {remark.text}"
        told = "".join(stops.get(remark.whose, "").split())
        yield from (f"    | {each}" for each in remark.details if "".join(each.split()).rstrip(".") not in told)
        if remark.local:
            yield f"    {remark.local}"
    if more := report.remarks[_MOST_REMARKS:]:
        yield f"  and {len(more):,} more, which `phasegate view` lists"


def branch(report: Report) -> Iterator[str]:
    for advice in report.branch:
        yield advice.sentence
        yield from (f"  {command}" for command in advice.commands)
