"""A text file cut into its headings, top list items and plain lines, by a Markdown parser."""

import re
import textwrap
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import define, field
from markdown_it import MarkdownIt
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.rules_block import StateBlock, lheading, paragraph
from markdown_it.token import Token

from phasegate.contract import sizes
from phasegate.tasks import marks
from phasegate.tasks.items import LeftOut
from phasegate.tasks.topics import is_a_title
from phasegate.text.decoding import Unreadable

Kind = Literal["heading", "item", "plain", "fence", "rule"]
BELOW_ALL_HEADINGS = 7
"""The level of a plain line such as `Done:`, which is a heading for what follows it."""
WRAPPED_AT = 55
"""A line of this length may have been wrapped."""

_FRONT_MATTER = r"\s*---[ \t]*\n[\w-]+:(?s:.*?)\n(?:---|\.\.\.)[ \t]*(?=\n|\Z)"
_RULE = r"\s*(?:[-*_=]\s*){3,}"
# A lone line with tildes or carets under it is a lesser heading in reStructuredText and AsciiDoc.
_OTHER_UNDERLINE = r"((?:\A|\n\n)\w.*(?<!:)\n)(?:~{4,}|\^{4,})(?=\n|\Z)"
# AsciiDoc, RDoc and wikis write `== Title`. A single sign after the first line may be a bullet.
_EQUALS_HEADING = r"(?m)(?:\A\n*=|^={2,6})(?= \w)"
_LEVELS = 2 * sizes.DEPTH  # The parser counts a list and its item as a level each.

# What people type, and the Markdown that they mean by it. Only the parser sees the change.
_RESPELLINGS = (
    (r"^( *)[•\u2013](?= )", r"\1-"),
    (rf"^( *)(?:[-*+]?|\d{{1,9}}[.)] *)(?={marks.BOX})", r"\1- "),
    (r"^( *)-(?=[A-Z][a-z])", r"\1- "),
    (r"^\*{2,3} (?=[^*\n]+$)", r"  * "),  # AsciiDoc nests with more stars.
    (r"^( *#+)(?=[^\W\d])", r"\1 "),
    (r"<(?!!--)", "&lt;"),  # A tag such as <details> would hide the list that follows it.
)


@define
class Block:
    """A heading, a top item or a plain line, with the lines that belong to it."""

    kind: Kind
    line: int
    lines: list[str]
    level: int = 0
    """A heading's level, from 1."""
    prose: list[str] = field(factory=list)
    """Its lines that are not in a fence."""
    heads_a_task: bool = False
    """Whether it is a heading that holds its whole section, which is one task."""
    taken_in: list["Block"] = field(factory=list)
    """The later lines of a wrapped paragraph, which are among its `lines`."""

    @property
    def indent(self) -> int:
        return len(self.lines[0]) - len(self.lines[0].lstrip())

    @property
    def words(self) -> str:
        """Its first line, without the marks of a heading or an item."""
        first = self.lines[0].strip()
        if self.kind == "heading":
            return re.sub(r"^=+ (.*?)(?: =+)?$", r"\1", first).strip("#").strip()
        return marks.words_of(first) if self.kind == "item" else first

    @property
    def text(self) -> str:
        return "\n".join([self.words, textwrap.dedent("\n".join(self.lines[1:]))]).strip()

    @property
    def size(self) -> int:
        return sum(1 for line in self.lines if line)

    @property
    def is_a_row(self) -> bool:
        """Whether it is a line of a table."""
        return self.kind == "plain" and self.words.startswith("|") and self.words.count("|") > 1

    @property
    def ticks(self) -> list[bool]:
        """For each of its boxes, whether it is ticked."""
        return [tick for line in self.prose if (tick := marks.tick_of(line.lstrip("#"))) is not None]

    def left_out(self, reason: str) -> LeftOut:
        return LeftOut(line=self.line, text=self.lines[0], reason=reason, size=self.size)


def outline(text: str, *, markdown: bool) -> tuple[list[Block], list[LeftOut]]:
    """The file's blocks, and its front matter and comments. Only in `markdown` can an item run on at the margin."""
    lines = [_with_plain_spaces(line) for line in text.split("\n")]
    hidden = []
    if front := re.match(_FRONT_MATTER, text):
        count = front[0].count("\n") + 1
        hidden.append(Block("plain", 1, lines[:count]).left_out("front matter"))
        lines[:count] = [""] * count
    typed = "\n".join(lines)
    tokens = _tokens(typed if markdown else _with_markdown_headings(typed), markdown=markdown)
    fenced = {index for token in tokens if token.type == "fence" for index in _closed_fence(token)}
    hidden += _remove_comments(tokens, lines, fenced)

    blocks: list[Block] = []
    # One space before an item may be a slip, but not when it comes twice.
    slip = 1 if len(re.findall(r"(?m)^ [-*+] ", typed)) < 2 else 0
    for kind, span, level in _top_spans(tokens, lines):
        block = Block(kind, span.start + 1, lines[span.start : span.stop], level)
        block.prose = [lines[index] for index in span if index not in fenced]
        if blocks and _belongs(block, blocks[-1], slip):
            above = blocks[-1]
            above.lines += lines[above.line - 1 + len(above.lines) : span.stop]
            above.prose += block.prose
        elif block.size:
            blocks.append(block)
    return blocks, hidden


def _with_markdown_headings(text: str) -> str:
    text = re.sub(_EQUALS_HEADING, lambda start: start[0].replace("=", "#"), text)
    return re.sub(_OTHER_UNDERLINE, r"\1---", text)


def _with_plain_spaces(line: str) -> str:
    """The line with ordinary spaces for the tabs and no-break spaces round its bullet and box."""
    start = re.match(r"[\s\W\dxX]*", line)
    cut = start.end() if start else 0
    return (re.sub(r"[^\S\t]", " ", line[:cut]).expandtabs(4) + line[cut:]).rstrip()


def _closed_fence(token: Token) -> range:
    span = _span_of(token)
    if len(span) != token.content.count("\n") + 2:
        raise Unreadable("opens a code fence and never closes it", span.start + 1)
    return span


def _remove_comments(tokens: Sequence[Token], lines: list[str], fenced: set[int]) -> Iterator[LeftOut]:
    """Take comments out of `lines`, and give those that had lines of their own."""
    for token in tokens:
        if token.type == "html_block":
            span = _span_of(token)
            written = lines[span.start : span.stop]
            before, _, rest = "\n".join(written).partition("<!--")
            _, closed, after = rest.partition("-->")
            if not closed:
                raise Unreadable("opens a comment with `<!--` and never closes it", span.start + 1)
            kept = (before + after.lstrip()).rstrip()
            lines[span.start : span.stop] = [kept, *[""] * (len(span) - 1)]
            if not kept:
                yield Block("plain", span.start + 1, written).left_out("a comment")
    for index, line in enumerate(lines):
        before, opened, _ = line.rpartition(" <!--")
        if opened and line.endswith("-->") and index not in fenced:
            lines[index] = before.rstrip()


def _top_spans(tokens: Sequence[Token], lines: list[str]) -> Iterator[tuple[Kind, range, int]]:
    """The kind, the lines and the heading level of each outermost block. A paragraph gives a block for each line."""
    for token in tokens:
        span = _span_of(token)
        if token.type == "list_item_open" and token.level == 1:
            yield "item", span, 0
        elif token.level or token.type.endswith("list_open"):
            continue
        elif token.type == "fence":
            yield "fence", span, 0
        else:
            # An underline makes a heading of only the line above it.
            heading = span[-2:] if token.type == "heading_open" else range(0)
            for index in span[: len(span) - len(heading)]:
                yield "rule" if re.fullmatch(_RULE, lines[index]) else "plain", range(index, index + 1), 0
            if heading:
                yield "heading", heading, 3 if lines[heading[-1]].startswith(("~", "^")) else int(token.tag[1])


def _belongs(block: Block, above: Block, slip: int) -> bool:
    """Whether the block goes on from the one above it, as a fence does, or a line that is indented under it."""
    if above.kind not in ("item", "plain") or (above.kind, block.kind) == ("plain", "item"):
        return False
    if above.kind == "plain" and above.words.endswith(":") and is_a_title(above.words):
        return False
    if above.lines[0].lstrip().startswith("[") and not block.ticks:  # A box with no bullet is one space narrower.
        slip = 0
    return block.kind == "fence" or block.indent > above.indent + slip


def _tokens(text: str, *, markdown: bool) -> list[Token]:
    for typed, meant in _RESPELLINGS:
        text = re.sub(typed, meant, text, flags=re.MULTILINE)
    tokens = _parser(text.split("\n"), markdown).parse(text + "\n")
    for token in tokens:
        # Past its limit the parser skips the rest of the file.
        if token.type == "list_item_open" and token.level > _LEVELS:
            raise Unreadable(f"is nested deeper than the limit of {sizes.DEPTH} levels", _span_of(token).start + 1)
    return tokens


def _span_of(token: Token) -> range:
    """The token's lines, counted from 0."""
    return range(*token.map or (0, 0))


def _parser(lines: list[str], markdown: bool) -> MarkdownIt:
    """markdown-it, set up for lists as people type them."""
    list_starts = [index for index, line in enumerate(lines) if re.match(r" *(?:[-*+]|[01][.)]) ", line)]
    list_starts.append(len(lines))

    def ending_at_a_list(rule: RuleFuncBlockType) -> RuleFuncBlockType:
        """Markdown would take a list that is indented far under a plain line for more of that line."""

        def bounded(state: StateBlock, line: int, end: int, only_asking: bool) -> bool:
            last = state.lineMax
            state.lineMax = end = min(end, list_starts[bisect_right(list_starts, line)])
            matched = rule(state, line, end, only_asking)
            state.lineMax = last
            return matched

        return bounded

    def ends_item(state: StateBlock, line: int, _end: int, only_asking: bool) -> bool:
        """Whether a line that is not indented under an item ends it, where Markdown would let the item run on."""
        if not only_asking or state.sCount[line] >= state.blkIndent:
            return False
        above = lines[line - 1]
        is_wrapped = len(above) >= WRAPPED_AT and above[-1] not in ".!?" and re.match(r" ?[a-z]{2}", lines[line])
        is_apart = not markdown and state.sCount[line] < 2 and not is_wrapped
        return is_apart or bool(re.match(rf" *{marks.BULLET} ", lines[line]))

    # Indentation makes no code here, since people indent whole lists. What is inside a line is left as it is written.
    parser = MarkdownIt("commonmark", {"maxNesting": _LEVELS + 1})
    parser.disable(["code", "blockquote", "reference", "inline"])
    parser.block.ruler.at("lheading", ending_at_a_list(lheading))
    parser.block.ruler.at("paragraph", ending_at_a_list(paragraph))
    parser.block.ruler.before("paragraph", "ends_item", ends_item, {"alt": ["paragraph"]})
    return parser
