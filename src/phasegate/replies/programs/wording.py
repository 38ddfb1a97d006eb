"""The words in which every agent program's events are retold for a person."""

import json
from collections.abc import Mapping
from contextlib import suppress

from phasegate.contract.outcomes import Code
from phasegate.replies.programs.fields import Event, text
from phasegate.text.phrases import one_line

RUNS, EDITS, READS = "Runs", "Edits", "Reads"


def says(words: object) -> list[str]:
    """Later lines are indented, so that an agent's words cannot pass for its deeds. A report is given by its gist."""
    said = text(words).strip()
    with suppress(ValueError, RecursionError):
        if isinstance(report := json.loads(said), dict) and report.get("code") in list(Code):
            return [f"Reports {report['code']}: {_first_text(report, but='code')}"]
    return ["Says: " + said.replace("\n", "\n  ")] if said else []


def does(verb: str, subject: object) -> str:
    return f"{verb}: {one_line(text(subject), 500)}"


def calls(tool: object, given: Event, known: Mapping[str, tuple[str, str]]) -> str:
    """`known` has a verb for some of the program's tools, with the argument that says what it is done to."""
    verb, key = known.get(text(tool), ("", ""))
    return does(verb, given[key]) if verb and key in given else does("Uses", f"{text(tool)} {_first_text(given)}")


def fails(output: object) -> str:
    """A tool call has failed. The last line of its output is usually the summary."""
    return "  " + does("Failed", text(output).strip().rpartition("\n")[2] or "it gave no reason")


def error(message: object) -> str:
    return does("Error", message)


def _first_text(fields: Event, but: str = "") -> str:
    return one_line(next((value for key, value in fields.items() if key != but and text(value)), ""))
