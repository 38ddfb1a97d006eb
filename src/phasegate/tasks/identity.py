"""Know a task again on another night, by a hash of its file's name, the headings above it and its text.

Neither its line nor its box is in the hash, so a task stays the same when it is ticked, or others are put before it.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from phasegate.contract.tasks import Origin
from phasegate.tasks import marks, sections
from phasegate.tasks.items import Item
from phasegate.tasks.outline import outline

MARKDOWN = (".md", ".markdown")


def name_of(path: Path) -> str:
    """The file's path from the top of its checkout, which is the same in every clone. Outside one, its whole path."""
    path = path.resolve()
    top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    return (path.relative_to(top) if top else path).as_posix()


def hash_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def origins(name: str, text: str, items: Sequence[Item]) -> dict[Item, Origin]:
    """For all of a file's items, open or not. Those that are alike in all else are told apart by their order."""
    headings = dict(_headings(text)) if name.lower().endswith(MARKDOWN) and text else {}
    seen, found = Counter[object](), {}
    for item in items:
        words = " ".join(word for line in item.text.split("\n") for word in _without_box(line).split())
        key = (headings.get(item.line, item.list_name or ()), words)
        found[item] = Origin(name, hash_of(name, *key, seen[key]))
        seen[key] += 1
    return found


def _without_box(line: str) -> str:
    return marks.words_of(re.sub(r"^\s*#+", "", line))


def _headings(text: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The first line of each block, with the headings that it is under."""
    for section in sections.split(outline(text, markdown=True)[0]):
        titles = tuple(_without_box(heading.words) for heading in section.headings)
        yield from ((block.line, titles[:-1] if block.level else titles) for block in section.blocks)
