"""What people write round a task's words: a bullet, a box, an id, `[P]` and `(depends on ...)`."""

import re
from collections.abc import Iterable

from phasegate.contract.exceptions import InvalidArgument
from phasegate.tasks.items import Item
from phasegate.tasks.priorities import rank_of
from phasegate.tasks.statuses import CLOSED, plain_name
from phasegate.text.phrases import one_line

BULLET = r"(?:[-*+•\u2013]|\d{1,9}[.)])"
# A capital or a digit in brackets, such as `[P]` or `[1]`, is a label. A star after a box marks an optional task.
BOX = r"(?:\[(?P<mark> {0,2}(?:X|\.{3}|[^\]A-Z\d])?\ufe0f? {0,2})\]\*?(?=\s|$)|\[(?P<tight>[ xX])\](?![(:]))"
_TICKS = ("x", "X", "✓", "✔", "✅", "☑")
_DOUBLED_BULLET = r"(?:[-*] +(?=[-*] \[.\]))?"
_START = re.compile(
    rf"\s*{_DOUBLED_BULLET}(?:{BULLET}(?:\s+|$|(?=\[))|-(?=[A-Z][a-z]))?(?:(?:\*\*)?{BOX}(?:\*\*(?=\s))?\s*)?"
)

_CERTAIN_ID = r"T\d{1,9}(?:\.\d{1,9}){0,9}[a-zA-Z]?"
_ID = rf"(?:{_CERTAIN_ID}|[A-Z]{{1,9}}-\d{{1,9}}[a-z]?|\d{{1,9}}(?:\.\d{{1,9}}){{0,9}}[a-z]?)"
# A bare number needs its full stop: `3. Add tests` has an id, and `3 tests fail` has none.
_LEADING_ID = re.compile(rf"[*_`\[]{{0,3}}(?:(?i:task) #?|(?!\d+[a-z]?(?![.\w])))({_ID})[*_`\].:)]{{0,4}}(?:\s|$)")
_DEPENDS = re.compile(r"(?i:[(;,] ?(?:depends on|blocked by):?\s+)([^()]{1,2000})[()]")
_DEPENDS_LINE = re.compile(rf"(?im)^ *(?:{BULLET} +)?_*(?:depends on|blocked by|dependencies)[_:]* +(.{{1,2000}})$")
_TO = r" ?(?:-|\u2013|\.\.|to|through) ?"
_ID_LIST = re.compile(rf"{_ID}(?:(?:{_TO}|,? and |\s*[,&+/]\s*){_ID})*(?=\s*(?:$|[,;:\u2013\u2014]))")


def words_of(line: str) -> str:
    """The line without its bullet and its box."""
    return _START.sub("", line, count=1)


def number_of(line: str) -> str | None:
    """The line's number in a numbered list."""
    found = re.match(r" *(\d+)[.)]", line)
    return found[1] if found else None


def tick_of(line: str) -> bool | None:
    """Whether the line's box is ticked, or None if it has no box. A box whose words are struck out is ticked."""
    start = _START.match(line)
    mark = start and (start["tight"] or start["mark"])
    if mark is None:
        return False if words_of(line).startswith(("☐", "⬜")) else None
    return mark.strip(" \ufe0f") in _TICKS or is_struck_out(words_of(line))


def mark_of(line: str) -> str:
    """What is in the line's box, such as `-` or `~`. It is empty for an empty box, or none."""
    start = _START.match(line)
    return ((start and start["mark"]) or "").strip()


def is_struck_out(words: str) -> bool:
    """Whether the words are struck out, with nothing after them but a remark such as `(done in 1.2)`."""
    struck = re.fullmatch(r"[*_]*~~[^~]+~~(.*)", words)
    return struck is not None and (not plain_name(struck[1]) or plain_name(struck[1]).startswith(CLOSED))


def is_placeholder(words: str) -> bool:
    """Whether the words only say that there is nothing here, as `(none yet)` and `No known issues` do."""
    nothing = r"none|nothing|empty|tbd|n/a|no (?:\w+ )?(?:issues|tasks|items|bugs|work|blockers)"
    when = r"yet|here|currently|so far|right now|at the moment|at this time|for now|in progress|remaining"
    when += "|pending|open|confirmed|known|planned|outstanding|left"
    return bool(re.fullmatch(rf"(?i)[\W_]*(?:currently )?(?:{nothing})(?: (?:{when}))*[\W_]*", words))


def has_done_tag(words: str) -> bool:
    """Whether the words end in tags, of which one is `@done` or `@cancelled`."""
    return bool(re.search(r"\s@(?:done|cancell?ed)(?:\([^()]*\))?(?:\s+@\w+(?:\([^()]*\))?){0,9}$", words))


def id_of(words: str) -> str | None:
    found = _LEADING_ID.match(words)
    return found[1] if found else None


def series_of(name: str) -> str:
    """What comes before an id's number, such as `US-` in `US-7`."""
    return re.split(r"\d", name)[0]


def field_in(text: str, name: str) -> str | None:
    """The value of a line such as `**Status:** Done`, unless it comes after a box, and so may be a subtask's."""
    for line in re.sub(r"(?s)```.*?```", "", text).split("\n"):
        if tick_of(line) is not None:
            break
        if found := re.match(rf"(?i)\W*{name}[*_ ]*:[*_` ]*([^|(,;*`\u2013\u2014]+)", line):
            return found[1].strip("_. ")
    return None


def is_optional(line: str) -> bool:
    """Whether the line's box has a star after it."""
    return bool(re.match(rf"\s*{BULLET} *\[.\]\\?\*\s", line))


def _priority_in(text: str) -> float | None:
    """From `(priority: high)` or Org's `[#A]` on the first line, or from a `Priority:` line under it."""
    first, _, rest = text.partition("\n")
    inline = re.search(r"(?i)(?:[(\[]priority: *|\[#(?=[A-D]\]))([^()\[\],]+)", first)
    return rank_of(inline[1] if inline else field_in(rest, "priority") or "")


def marked_item(
    text: str,
    line: int,
    *,
    size: int = 1,
    closed: str | None = None,
    number: str | None = None,
    parts: Iterable[str] = (),
) -> Item:
    """An item with the id and needs that its text gives. `parts` are the first lines of the items under it."""
    spaced = re.sub(r"[^\S\n]", " ", text)  # Text that is copied from a web page has no-break spaces.
    first = spaced.partition("\n")[0]
    written = id_of(first)
    labelled = id_of(field_in(spaced.partition("\n")[2], "id") or "")
    clauses = [_ids_in(clause) for clause in need_clauses(text)]
    return Item(
        line=line,
        text=text,
        size=size,
        closed=closed,
        id=written or number,
        id_is_guess=not re.fullmatch(_CERTAIN_ID, written or ""),
        aliases=tuple(filter(None, [labelled, *map(id_of, parts)])),
        needs=tuple(need for clause in clauses for need in re.findall(_ID, clause)),
        needed_ranges=tuple(pair for clause in clauses for pair in re.findall(rf"({_ID}){_TO}({_ID})", clause)),
        parallel=bool(re.search(r"\[P\](?![`(])", first)),
        priority=_priority_in(spaced),
    )


def need_clauses(text: str) -> list[str]:
    """What follows each `(depends on`, and each `Depends on:` that starts a later line."""
    bare = re.sub(r"(?s)```.*?```|[`*]", "", re.sub(r"[^\S\n]", " ", text))
    return _DEPENDS.findall(bare) + _DEPENDS_LINE.findall(bare.partition("\n")[2])


def names_a_need(text: str) -> bool:
    """Whether the text says that it waits for something, by an id or not."""
    return bool(re.search(r"(?i)\b(?:depends on|blocked (?:by|on))\b[\W_]*+(?!none\b|nothing\b|n/a)\w", text))


def refuse_named_needs(tasks: Iterable[object]) -> None:
    """Refuse a task that is given as bare text and names a need, since it would not wait for it."""
    for text in tasks:
        if isinstance(text, str) and (needs := dict.fromkeys(marked_item(text, 0).needs)):
            raise InvalidArgument(
                f"The task {one_line(text, 60)!r} would not wait for {', '.join(needs)}: a bare text has no needs.",
                "Put it in a file, and give that with --tasks-file. In Python, give a mapping with `text` and `needs`.",
            )


def _ids_in(clause: str) -> str:
    """The parts of a `depends on` clause that name tasks. Among other words, a number may be a version or a count."""
    clause = re.sub(r"(?i)\btasks? #?", "", clause.rstrip("_. "))
    leading = _ID_LIST.match(re.sub(r" ?\([^()]*\)", "", clause))
    certain = re.findall(rf"\b{_CERTAIN_ID}(?:{_TO}{_CERTAIN_ID})?\b", clause)
    return ", ".join([leading[0] if leading else "", *certain])
