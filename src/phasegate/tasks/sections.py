"""What a text file's headings say of its tasks: which list each is in, and which phase."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise

from attrs import evolve, frozen

from phasegate.tasks.items import ELSEWHERE, Item
from phasegate.tasks.outline import Block
from phasegate.tasks.statuses import plain_name
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

MARKED, ALL, HEADINGS = "marked", "all", "headings"
"""Names for --list that pick no heading, and say what the tasks are: the marked ones, every item, or each section."""

_PHASE = re.compile(r"(?i)\W*((?:phase|stage|milestone|wave|sprint) \d+(?:\.\d+)*)\b")


@frozen
class Section:
    """What stands between one heading and the next."""

    headings: Sequence[Block]
    """Those above it, outermost first, and last its own."""
    blocks: Sequence[Block]
    """From its own heading on."""

    @property
    def title(self) -> str:
        return one_line(self.headings[-1].words, 60) if self.headings else ""

    @property
    def body(self) -> list[Block]:
        return [block for block in self.blocks if block.kind not in ("heading", "rule")]

    def has_any(self, lines: Collection[int]) -> bool:
        return any(block.line in lines for block in self.blocks)

    @property
    def lists(self) -> int:
        """How many lists it has, with something else between each and the next."""
        return sum(kind == "item" for kind, _ in groupby(block.kind for block in self.body))

    @property
    def labels(self) -> list[str]:
        """The plain lines, such as `Tasks:`, that stand just above its lists."""
        return [one.words for one, after in pairwise(self.blocks) if one.kind == "plain" and after.kind == "item"]


def split(blocks: Sequence[Block]) -> Iterator[Section]:
    above: list[Block] = []
    section: list[Block] = []
    for block in blocks:
        if block.level:
            yield Section(above, section)
            above, section = [*(outer for outer in above if outer.level < block.level), block], []
        section.append(block)
    yield Section(above, section)


def names_a_phase(title: str) -> bool:
    return bool(_PHASE.match(title))


def span_named(list_name: str | None, blocks: Sequence[Block]) -> range:
    """The lines under the heading of that name, or with no heading's name, all."""
    if list_name is None or list_name in (MARKED, ALL, HEADINGS):
        return range(10**9)
    headings = [block for block in blocks if block.kind == "heading"]
    return _span(_heading_named(list_name, headings), headings)


def placed(items: Sequence[Item], blocks: Sequence[Block], span: range) -> list[Item]:
    """The items, each with its phase. Those that are not in the span are closed."""
    starts = [block.line for block in blocks if block.kind == "heading" and names_a_phase(block.words)]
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
