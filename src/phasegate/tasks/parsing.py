"""markdown-it, set up for lists as people type them."""

import re
from bisect import bisect_right

from markdown_it import MarkdownIt
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.rules_block import StateBlock, lheading, paragraph
from markdown_it.token import Token

from phasegate.contract import sizes
from phasegate.tasks import marks
from phasegate.text.decoding import Unreadable

_LEVELS = 2 * sizes.DEPTH  # The parser counts a list and its item as a level each.

# What people type, and the Markdown that they mean by it. Only the parser sees the change.
_RESPELLINGS = (
    (r"^( *)[•\u2013](?= )", r"\1-"),
    (rf"^( *)(?:[-*+]?|\d{{1,9}}[.)] *)(?={marks.BOX})", r"\1- "),
    (r"^( *#+)(?=[^\W\d])", r"\1 "),
    (r"<(?!!--)", "&lt;"),  # A tag such as <details> would hide the list that follows it.
)


def parsed(text: str, *, markdown: bool) -> list[Token]:
    """The text's block tokens. Only in `markdown` can an item run on at the margin."""
    for typed, meant in _RESPELLINGS:
        text = re.sub(typed, meant, text, flags=re.MULTILINE)
    tokens = _parser(text.split("\n"), markdown).parse(text + "\n")
    for token in tokens:
        # Past its limit the parser skips the rest of the file.
        if token.type == "list_item_open" and token.level > _LEVELS:
            raise Unreadable(f"is nested deeper than the limit of {sizes.DEPTH} levels", span_of(token).start + 1)
    return tokens


def span_of(token: Token) -> range:
    """The token's lines, counted from 0."""
    return range(*token.map or (0, 0))


def _parser(lines: list[str], markdown: bool) -> MarkdownIt:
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
        return bool(re.match(rf" *{marks.BULLET} ", lines[line])) or (not markdown and state.sCount[line] < 2)

    # Indentation makes no code here, since people indent whole lists. What is inside a line is left as it is written.
    parser = MarkdownIt("commonmark", {"maxNesting": _LEVELS + 1})
    parser.disable(["code", "blockquote", "reference", "inline"])
    parser.block.ruler.at("lheading", ending_at_a_list(lheading))
    parser.block.ruler.at("paragraph", ending_at_a_list(paragraph))
    parser.block.ruler.before("paragraph", "ends_item", ends_item, {"alt": ["paragraph"]})
    return parser
