"""JUnit XML, in the dialects of pytest, Vitest, jest-junit, Mocha, Node, gotestsum, Maven and Gradle."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from attrs import evolve

from phasegate.evidence.cases import Case, Ending
from phasegate.evidence.runners.scripts import is_script, within_package
from phasegate.text.phrases import clip, one_line

FORM = re.compile(r"\A<")

_DEEPEST = 200
_COLOUR = re.compile(r"#x1B\[[\d;]*m")
"""A colour code, as pytest spells it out."""
_NODE_CLASS = "test"
"""Node's runner gives every test this class, and nests suites in its place."""
_STAND_IN = re.compile(
    r"\[(build|setup) failed\]|TestMain|initializationError|executionError|classMethod"
    r'|(.* )?"(before|after) (all|each)" hook.*'
)
"""The names under which Go's tools, Gradle and Mocha list a failure that is no test's."""
_JEST_JUNIT = ["name", "errors", "failures", "skipped", "timestamp", "time", "tests"]
"""The attributes of a suite in jest-junit's order, which none of its options changes."""


def cases(text: str) -> list[Case]:
    parser = XMLParser(target=_NoEntities())
    parser.feed(text)
    root = parser.close()
    if root.tag == "testsuites" and len(root) and all(suite.keys() == _JEST_JUNIT for suite in root):
        return _of_jest_junit(root)
    return _without_retries(_with_hooks_marked(list(_cases(root, ()))))


def _of_jest_junit(root: Element) -> list[Case]:
    """It lists no retries, so one id twice is two tests.

    It lists a `test.todo` as a pass, and leaves it out of the counts. So they show how many there are, but not which.
    Each adds a skipped case, and so one more of them is one more skipped test.
    """
    listed = list(_cases(root, ()))
    ran = sum(
        int(suite.attrib["tests"]) - int(suite.attrib["failures"]) - int(suite.attrib["skipped"]) for suite in root
    )
    todos = sum(case.ending is Ending.PASSED for case in listed) - max(ran, 0)
    listed += [Case("", f"`test.todo` number {number + 1}", Ending.SKIPPED) for number in range(todos)]
    return [evolve(case, omits_files=True) for case in listed]


class _NoEntities(TreeBuilder):
    def doctype(self, *_: object) -> None:
        # Only a document type can declare entities, which is how a small file takes all the memory.
        raise ParseError("it declares a document type")


def _cases(element: Element, suites: tuple[str, ...], depth: int = 0) -> Iterator[Case]:
    if depth > _DEEPEST:
        raise ParseError(f"it is nested more than {_DEEPEST} deep")
    tag = element.tag.rpartition("}")[2]
    if tag != "testcase":
        within = (*suites, element.get("name", "")) if tag == "testsuite" else suites
        for child in element:
            yield from _cases(child, within, depth + 1)
    elif name := element.get("name"):
        yield from _case(element, name, suites)


def _case(element: Element, name: str, suites: tuple[str, ...]) -> Iterator[Case]:
    group, file, (ending, said) = element.get("classname", ""), element.get("file", ""), _ending(element)
    message = one_line(said, 300)
    if suites[-1:] == ("Mocha Tests",) and file:
        group, name, is_file = within_package(file), f"{group} {name}".lstrip(), False
    elif group == _NODE_CLASS:
        # Node 20 gives a file's whole path, and later ones its path from the working directory.
        is_file = is_script(name) and (name.startswith("/") or file.endswith(f"/{name}") or message == "test failed")
        group, name = "", within_package(file or name) if is_file else name
    else:
        is_file = (message.startswith("collection ") and not group) or (name == group and is_script(name))
    if ending is Ending.FAILED and (is_file or _STAND_IN.fullmatch(name)):
        yield Case("", group or name, Ending.UNLOADED, message if group else _last_line(element))
    elif not is_file:
        yield Case(group, name if group else " > ".join([*suites, name]), ending, message, lines=clip(said, 600))


def _ending(element: Element) -> tuple[Ending, str]:
    marks = {child.tag.rpartition("}")[2]: child for child in element}
    if (skipped := marks.get("skipped")) is not None and skipped.get("type") == "todo":
        marks = {"skipped": skipped}  # Node's way to say that the failure was expected.
    for tag, ending in (("failure", Ending.FAILED), ("error", Ending.FAILED), ("skipped", Ending.SKIPPED)):
        if (mark := marks.get(tag)) is not None:
            return ending, _COLOUR.sub("", mark.get("message") or mark.text or "").strip()
    return Ending.SKIPPED if element.get("status") in ("notrun", "disabled", "skipped") else Ending.PASSED, ""


def _last_line(element: Element) -> str:
    """Where pytest gives the cause of a failed import."""
    return one_line(_COLOUR.sub("", "".join(element.itertext())).strip().rpartition("\n")[2].removeprefix("E "), 300)


def _with_hooks_marked(listed: list[Case]) -> list[Case]:
    """Vitest lists a failed hook as a case with the name of its suite."""
    parts = ((case.group, case.name.split(" > ")) for case in listed if is_script(case.group))
    suites = {(group, " > ".join(names[:end])) for group, names in parts for end in range(1, len(names))}
    return [
        Case("", case.group, Ending.UNLOADED, case.message)
        if case.ending is Ending.FAILED and (case.group, case.name) in suites
        else case
        for case in listed
    ]


def _without_retries(listed: list[Case]) -> list[Case]:
    """Some runners list each try of a test. In JavaScript, one name twice is two tests."""
    last_pass = {case.id: place for place, case in enumerate(listed) if case.ending is Ending.PASSED}
    return [
        case
        for place, case in enumerate(listed)
        if case.ending is not Ending.FAILED
        or not case.group
        or is_script(case.group)
        or last_pass.get(case.id, 0) <= place
    ]
