"""Read the JUnit XML that a test command wrote. The code under test could have written anything there."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from attrs import frozen

from phasegate.text.phrases import one_line, printable

MOST_BYTES = 256 * 2**20

_SCRIPT = r".*\.[cm]?[jt]sx?"
_NODE_CLASS = "test"
"""Node's runner gives every test this class, and nests suites in its place."""


class Ending(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    """Skipped, or expected to fail."""
    UNLOADED = auto()
    """The case is not a test, but a file that could not be collected."""


@frozen
class Case:
    group: str
    """Its class or file. Empty if the tool names neither."""
    name: str
    ending: Ending
    message: str = ""

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name


class BadReport(ValueError):
    """There is no report that can be read. The message is a sentence that says why."""


def read_report(path: Path) -> list[Case]:
    """The cases in a file, or in the `.xml` files of a folder."""
    files = [file for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path]) if file.is_file()]
    try:
        size = sum(file.stat().st_size for file in files)
        if not size:
            raise BadReport("The command wrote no test report to the path in PHASEGATE_JUNIT.")
        if size > MOST_BYTES:
            raise BadReport(f"The test report is larger than the limit of {MOST_BYTES // 2**20} MiB.")
        return [case for file in files for case in _cases(_parse(file.read_bytes()), ())]
    except (OSError, ParseError, RecursionError) as error:
        raise BadReport(f"The test report cannot be read as JUnit XML: {one_line(str(error))}.") from None


class _NoEntities(TreeBuilder):
    def doctype(self, *_: object) -> None:
        # Only a document type can declare entities, which is how a small file takes all the memory.
        raise ParseError("it declares a document type")


def _parse(data: bytes) -> Element:
    parser = XMLParser(target=_NoEntities())
    # Node's runner writes colour codes as they are, which XML forbids.
    parser.feed(printable(data.decode(json.detect_encoding(data), "replace")).lstrip())
    root: Element = parser.close()
    return root


def _cases(element: Element, suites: tuple[str, ...]) -> Iterator[Case]:
    tag = element.tag.rpartition("}")[2]
    if tag != "testcase":
        within = (*suites, element.get("name", "")) if tag == "testsuite" else suites
        for child in element:
            yield from _cases(child, within)
    elif name := element.get("name"):
        yield from _case(element, name, suites)


def _case(element: Element, name: str, suites: tuple[str, ...]) -> Iterator[Case]:
    group, (ending, message) = element.get("classname", ""), _ending(element)
    if group == _NODE_CLASS:
        group, is_file = "", name.startswith("/") and re.fullmatch(_SCRIPT, name) is not None
    else:
        # These are the forms of pytest, Vitest and go-junit-report.
        is_file = message.startswith("collection ") and not group
        is_file |= (name == group and re.fullmatch(_SCRIPT, name) is not None) or name == "[build failed]"
    if is_file and ending is Ending.FAILED:
        yield Case("", group or name, Ending.UNLOADED, _last_line(element) if not group else message)
    elif not is_file:
        yield Case(group, name if group else " > ".join([*suites, name]), ending, message)


def _ending(element: Element) -> tuple[Ending, str]:
    marks = {child.tag.rpartition("}")[2]: child for child in element}
    for tag, ending in (("skipped", Ending.SKIPPED), ("failure", Ending.FAILED), ("error", Ending.FAILED)):
        if (mark := marks.get(tag)) is not None:
            return ending, one_line(mark.get("message") or mark.text or "", 300)
    return Ending.SKIPPED if element.get("status") in ("notrun", "disabled", "skipped") else Ending.PASSED, ""


def _last_line(element: Element) -> str:
    """Where pytest gives the cause of a failed import."""
    return one_line("".join(element.itertext()).strip().rpartition("\n")[2].removeprefix("E "), 300)
