"""A report as Markdown for a pull request.

Every text from outside stands in a code span. Backslashes would stop links and HTML, but GitHub would still notify an
@name and close the issue of a "fixes #123". Inside code it does none of these.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from phasegate.runtime.backlog_view import clone_of
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import descendants, tree_of
from phasegate.text.phrases import one_line
from phasegate.views.report.build import report_of
from phasegate.views.report.model import HEADINGS


def markdown(run: Run) -> str:
    text = "\n".join(_lines(run)) + "\n"
    for folder, short in sorted(_folders(run).items(), key=lambda pair: -len(pair[0])):
        text = re.sub(rf"(?<![\w.~-]){re.escape(folder)}(?![\w-])", short, text)
    return text


def _folders(top: Run) -> dict[str, str]:
    """The folders of this computer that an agent or a test may have named, each with what stands for it."""
    clones = map(clone_of, (top, *descendants(top)))
    node = node_of(top)
    work = [node.assignment.cwd, tree_of(top).placed(node).cwd, *(str(clone.top) for clone in clones if clone)]
    folders = {str(Path.home()): "~"} | dict.fromkeys(work, ".")
    return {folder: short for folder, short in folders.items() if len(folder) > 1}


def _lines(run: Run) -> Iterator[str]:
    report = report_of(run, None)
    yield f"## Run {_code(run.id)} is {run.state if run.exit_code is not None else 'not finished'}"
    if run.goal:
        yield from ("", f"Goal: {_code(run.goal)}")
    if run.error:
        yield from ("", f"Why it stopped: {_code(run.error.message.splitlines()[0])}")
    yield from ("", f"| {' | '.join(HEADINGS)} |", "|---" * len(HEADINGS) + "|")
    for line in report.lines:
        cells = (_code(line.task), *line.cells[1:-1], _code(line.title))
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield from ("", report.total)
    if report.remarks:
        yield from ("", "### Worth a look", "")
    for remark in report.remarks:
        yield f"- **{remark.kind}**{f' ({_code(remark.whose)})' if remark.whose else ''}: {_code(remark.text)}"
        yield from (f"  - {_code(detail)}" for detail in remark.details)
    if run.open_errors:
        yield from ("", "### Open errors", "")
        yield from (f"- **{error.severity}**: {_code(error.message)}" for error in run.open_errors)
    for advice in report.branch:
        # Only the words that are more than letters, such as a branch's name, can be read as anything else.
        words = (word if re.fullmatch(r"[A-Za-z0-9]+[.,:]?", word) else _word(word) for word in advice.sentence.split())
        yield from ("", " ".join(words))
        if advice.commands:
            yield from ("", *(f"    {one_line(command, 2_000)}" for command in advice.commands))


def _word(word: str) -> str:
    name = word.rstrip(".,:")
    return _code(name) + word[len(name) :]


def _code(text: str) -> str:
    """The text on one line, between more backticks than it has in a row."""
    if not (line := one_line(text, 2_000)):
        return ""
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
