"""What a text file's headings say of its tasks: which list each is in, and which phase."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from attrs import evolve

from phasegate.tasks.items import ELSEWHERE, Item
from phasegate.tasks.outline import Block
from phasegate.tasks.statuses import plain_name
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_PHASE = re.compile(r"(?i)\W*((?:phase|stage|milestone|wave|sprint) \d+(?:\.\d+)*)\b")


def split(blocks: Sequence[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """The headings above each stretch of the file, outermost first, and its blocks, from its own heading on."""
    above: list[Block] = []
    section: list[Block] = []
    for block in blocks:
        if block.level:
            yield above, section
            above, section = [*(outer for outer in above if outer.level < block.level), block], []
        section.append(block)
    yield above, section


def span_named(list_name: str | None, blocks: Sequence[Block]) -> range:
    """The lines under the heading of that name, or with no name, all."""
    headings = [block for block in blocks if block.kind == "heading"]
    return range(10**9) if list_name is None else _span(_heading_named(list_name, headings), headings)


def placed(items: Sequence[Item], blocks: Sequence[Block], span: range) -> list[Item]:
    """The items, each with its phase. Those that are not in the span are closed."""
    starts = [block.line for block in blocks if block.kind == "heading" and _PHASE.match(block.words)]
    items = [evolve(item, phase=bisect_right(starts, item.line)) for item in items]
    return [item if item.closed or item.line in span else evolve(item, closed=ELSEWHERE) for item in items]


def _span(heading: Block, headings: Sequence[Block]) -> range:
    ends = (other.line for other in headings if other.line > heading.line and other.level <= heading.level)
    return range(heading.line, next(ends, 10**9))


def _heading_named(name: str, headings: Sequence[Block]) -> Block:
    """The heading with these words, or else the one that starts with them, as `Phase 1` starts `Phase 1: Basket`."""
    start = re.compile(rf"(?i)\W*{re.escape(name.strip('# '))}(?!\w|\.\d)")
    found = [heading for heading in headings if plain_name(heading.words) == plain_name(name)]
    found = found or [heading for heading in headings if start.match(heading.words)]
    if len(found) > 1:
        raise Unreadable(f"has a second heading that fits {name!r}, after line {found[0].line}", found[1].line)
    if not found:
        known = one_line(", ".join(repr(heading.words) for heading in headings), 400) or "none"
        raise Unreadable(f"has no heading {name!r} (its headings are: {known})")
    return found[0]


def refuse_two_levels(items: Sequence[Item], blocks: Sequence[Block]) -> None:
    """Refuse a roadmap that has a box for a phase, and also boxes for its steps, since the work would be done twice."""
    headings = [block for block in blocks if block.kind == "heading"]
    phases = {phase[1].lower(): heading for heading in headings if (phase := _PHASE.match(heading.words))}
    for item in items:
        if (phase := _PHASE.match(item.text)) and (heading := phases.get(phase[1].lower())):
            span = _span(heading, headings)
            if item.line not in span and any(other.line in span for other in items):
                cause = f"has {phase[1]} as a task, and again as the tasks under line {heading.line}"
                raise Unreadable(f"{cause}; pick one heading with --list", item.line)
