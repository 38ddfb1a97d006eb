"""Why a block of a text file is no open task: it is ticked, its words or its heading say so, or it is a legend."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest

from attrs import evolve

from phasegate.tasks import marks, sections
from phasegate.tasks.items import DONE, POSTPONED, Item
from phasegate.tasks.outline import BELOW_ALL_HEADINGS, Block
from phasegate.tasks.statuses import CLOSED, DEFERRED, FINISHED, OPEN, names, plain_name, reason_to_close
from phasegate.tasks.topics import topic_of
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_PADDING = r"(?i)\([^()]*\)|\b(?:recently|already|tasks?|items?|work|features?|issues?)\b|\d"
_LEGENDS = names(
    "legend, status legend, task legend, key, status key, task states, symbols, notation, markers, task template,"
    "task format, how to use this file"
)
_CRITERIA = (
    r"(?:phase)?\d*(?:(?:exit|acceptance|success|completion|done|validation)criteria|definitionof(?:done|ready)"
    r"|donewhen|successmetrics|(?:validation|verification|qa|qualityassurance)checklist)"
)
NOTES = "notes: a list with no boxes"
PLACEHOLDER = "a placeholder"
ARE_CRITERIA = "criteria, which say when work is done"
_SET_ASIDE = (
    r"(?i)(?:[(\[]|[-\u2013\u2014] )[*_]*(deferred|postponed|on hold|cancell?ed|won'?t (?:do|fix)|skipped|dropped"
    r"|abandoned|obsolete|superseded|out of scope|not planned|not needed)"
    r"[*_]*(?:$|[:;,)\]]| (?:to|until|by|for|[-\u2013\u2014]) )"
)
_CALLED_DONE = rf"(?i)(?:[(\[✅]|[-:\u2013\u2014] )[\W_]*(?:{'|'.join(FINISHED)})[\W_]*$"
_TAGGED_DONE = r"^\W*DONE\b(?!\?)|(?i:^[(\[]done[)\]]|(?:[(\[]|\s[-\u2013\u2014]+ )[*_]*done[*_!.)\]]*$)"
_MEANING = re.compile(r"\[([^\] xX])\]`?[ =:\u2013\u2014-]*([^,;|·\[(`]*)")

Reasons = Sequence[tuple[Block, str | None]]
"""Blocks, each with the reason if what stands above it closes it."""


def with_closing_reasons(blocks: Sequence[Block]) -> Iterator[tuple[Block, str | None]]:
    """Each block, with the reason if it is under a heading such as Done or Won't do."""
    above: list[tuple[int, str | None]] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        # A plain line such as `Done:` is a heading for the list that follows it.
        is_label = block.kind == "plain" and following is not None and following.kind == "item"
        if level := BELOW_ALL_HEADINGS if is_label else block.level:
            above = [(outer, reason) for outer, reason in above if outer < level]
            name = plain_name(re.sub(_PADDING, "", block.words))
            is_set_aside = block.level and not block.heads_a_task and re.search(_SET_ASIDE, block.words)
            if name in CLOSED + DEFERRED or is_set_aside or plain_name(block.words) in _LEGENDS:
                above.append((level, f"under the heading {one_line(block.words, 40)!r}"))
            elif re.match(_CRITERIA, plain_name(block.words)):
                above.append((level, (above[-1][1] if above else None) or ARE_CRITERIA))
            elif name in OPEN:
                above.append((level, None))
        yield block, above[-1][1] if above else None


def with_legend_applied(pairs: Reasons) -> Iterator[tuple[Block, str | None]]:
    """The blocks and their reasons, where words such as `[-] Cancelled` close every item with that mark."""
    closing = (*CLOSED, *DEFERRED, "future", "later")
    meanings = {
        mark: words.strip()
        for block, _ in pairs
        for mark, words in _MEANING.findall(block.lines[0])
        if all(plain_name(name) in closing for name in re.split(r"/| or ", words))
    }
    for block, reason in pairs:
        meaning = meanings.get(marks.mark_of(block.lines[0])) if block.kind == "item" else None
        yield block, reason or (meaning and f"the legend calls its mark {meaning!r}")


def is_legend(blocks: Sequence[Block]) -> bool:
    """Whether a list only says what its marks mean, as `[ ] To do` and `[x] Done` do."""
    if all(block.words.startswith("= ") for block in blocks):
        return True
    said = [plain_name(block.words) for block in blocks if block.size == 1]
    return len(said) == len(blocks) > 1 and set(said) <= {*OPEN, *CLOSED, *DEFERRED} and bool(set(said) & {*FINISHED})


def by_their_headings(items: Sequence[Item], blocks: Sequence[Block]) -> list[Item]:
    """The items of a file with no marks, where a heading such as `Notes` or `Search (done)` closes those under it."""
    reasons: dict[int, str] = {}
    for part in list(sections.split(blocks))[2:]:  # The file's own title closes nothing.
        if any(re.search(_CALLED_DONE, heading.words) for heading in part.headings):
            reasons |= {block.line: DONE for block in part.body}
        elif topic_of(part.title) == "notes":
            reasons |= {block.line: NOTES for block in part.body}
    return [evolve(item, closed=item.closed or reasons.get(item.line)) for item in items]


def criteria_as_tasks(items: Sequence[Item], blocks: Sequence[Block]) -> list[Item]:
    """A lone list of criteria is the file's work. Several belong to tasks that nothing marks."""
    titles = [block for block in blocks if block.kind != "item" and re.match(_CRITERIA, plain_name(block.words))]
    if items and (
        len(titles) > 1 or any(block.level and items[0].line < block.line < items[-1].line for block in blocks)
    ):
        cause = "has lists of criteria, and nothing marks their tasks; head each task as in `## Task 1: Add tests`"
        raise Unreadable(cause, items[0].line if len(titles) < 2 else titles[0].line)
    return [evolve(item, closed=None) for item in items]


def is_done(block: Block) -> bool:
    if marks.has_done_tag(block.words):
        return True
    if block.ticks:
        # An optional box that was left open does not reopen a task that is ticked.
        first, *rest = (line.lstrip("#") for line in block.prose)
        required = (marks.tick_of(line) for line in rest if not marks.is_optional(line))
        return all(block.ticks) or (marks.tick_of(first) is True and False not in required)
    if block.kind == "heading" and ("✅" in block.words or re.search(_CALLED_DONE, block.words)):
        return True
    is_tagged = block.size == 1 and re.search(_TAGGED_DONE, block.words)
    return bool(is_tagged) or marks.is_struck_out(block.words) or block.words.startswith("✅")


def closed_by_words(text: str) -> str | None:
    """Why an item is no task, if it starts as `Acceptance:` does, says `(deferred)`, or has a closing `Status:`."""
    label, colon, _ = text.partition("\n")[0].partition(":")
    if colon and re.fullmatch(f"acceptance|{_CRITERIA}", plain_name(label)):
        return ARE_CRITERIA
    if said := re.search(_SET_ASIDE, text.partition("\n")[0]):
        return POSTPONED if plain_name(said[1]) in DEFERRED else f"it says {said[1]!r}"
    if marks.is_placeholder(text):
        return PLACEHOLDER
    with suppress(LookupError):  # A status that is not known is refused before the task can run.
        return closed_by_status(text)
    return None


def closed_by_status(text: str) -> str | None:
    """By a `Status:` line under its first. Raises `LookupError` for one that is not known."""
    status = marks.field_in(text.partition("\n")[2], "status")
    if not status:
        return None
    # What follows a known status, as in `Done in 1.2`, is a remark.
    words = status.split()
    for count in range(min(len(words), 4), 0, -1):
        with suppress(LookupError):
            return reason_to_close(" ".join(words[:count]))
    return DONE if status == "✅" else reason_to_close(status)
