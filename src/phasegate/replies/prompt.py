"""The prompt: what to do first, then what is known, then how to reply.

A prompt must never read as a report, or an agent that echoes it would advance. So the shapes of a
reply are not valid JSON, and they and any text that could hold a report go in block quotes, which the reader skips.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from phasegate.contract import sizes
from phasegate.contract.outcomes import Code, Failure, Missing, Outcome, Success, Timeout
from phasegate.contract.results import FinishedTask
from phasegate.contract.scans import Checkout
from phasegate.contract.step import Briefing, Requirements, Step, briefing_of
from phasegate.replies.schema import written_out
from phasegate.text.json_data import dumps
from phasegate.text.phrases import clip, duration, one_line, printable

_REPORT_LIKE = r"(?i)success|fail|partial|time.?out|missing|blocked|error|result|response|status|code|```|~~~|[<{\\]"
_MOST_ITEMS = 30
_LONGEST_ISSUE = 4_000

MOST_DATA = 200_000
"""The most characters that a prompt holds of one outcome's `data`, and of the tasks' summaries."""

_CODES = """\
End your reply with exactly one JSON object, in one of these five shapes. Put your own values in place of each \
<...>, leave out the > at the start of the line, and give every field. A list needs at least one item, unless it \
says that it may be empty.

When the step is done and you have checked it, with at least one deliverable or check:
> {"code": "SUCCESS", "summary": <text>, "deliverables": <list of text, may be empty>, \
"checks_passed": <list of text, may be empty>, "observations": <list of text, may be empty>}

When you tried, and the step cannot pass as things stand:
> {"code": "FAILURE", "reason": <text>, "attempted": <list of text>, "blocking_issues": <list of text>, \
"remediation": <text>}

When some is done, and another turn would do more:
> {"code": "PARTIAL", "completed": <list of text, may be empty>, "remaining": <list of text>, \
"percent": <number from 0 to 100>, "reason": <text>}

When you ran out of time:
> {"code": "TIMEOUT", "last_operation": <text>, "timed_out_at": <text>, "remaining": <list of text>, \
"checkpoint": <text that says where to pick up>}

When you need something that only a person can provide:
> {"code": "MISSING", "missing": <list of text>, "searched": <list of text>, "needed_for": <text>, \
"alternatives": <list of text, may be empty>}
"""

_ERRORS = """\
To flag a problem beside your result, add `errors`, a list of objects. Each has `status` (success, partial, failed \
or blocked), a kebab-case `error_code`, `message` and `severity` (P1 stops the run, P2 must be fixed before the task \
ends, P3 is cosmetic)."""

_CONCERNS = "Each of these may well be right, and must not pass unseen. If one is not right, report FAILURE."
_END_OF_SUCCESS = '"observations": <list of text, may be empty>'
_ACCEPTS_FIELD = ', "accepts": <list with one {"concern": <name>, "why": <text>} for each concern>'
_ACCEPTS = (
    "A SUCCESS also needs `accepts`, a list with an object for each concern: its name as `concern`, and as `why` the "
    "reason that the task calls for it."
)

# A command may ignore the session that it is offered, so neither wording assumes that the agent remembers.
_IN_SESSION = (
    "Do not redo the work that you did in this conversation. If you cannot see that work here, look at it as it "
    "stands, and report what you find."
)
_AFRESH = (
    "This step has been tried before, perhaps in a conversation that you cannot see. Look at the work as it stands, "
    "do whatever is left, and report what you find. Claim only what you have checked yourself."
)


def build_prompt(step: Step) -> str:
    return "\n\n".join(part for part in _parts(step) if part) + "\n"


def reply_format(step: Step) -> str:
    """The prompt's last section."""
    codes, conditions = _CODES, _conditions(briefing_of(step).requirements, bool(step.errors))
    if briefing_of(step).files.concerns:
        codes = codes.replace(_END_OF_SUCCESS, _END_OF_SUCCESS + _ACCEPTS_FIELD)
        conditions = iter([_ACCEPTS, *conditions])
    return _section("How to reply", "\n".join([codes, *conditions, _ERRORS]))


def _parts(step: Step) -> Iterator[str]:
    briefing = briefing_of(step)
    limit = f" You have {duration(step.timeout)}." if step.timeout else ""
    yield f"You are doing the {one_line(step.path or step.state)} step of a workflow.{limit}"
    if rejected := briefing.rejected:
        yield _section(
            "The last report was rejected",
            f"{_IN_SESSION if step.session else _AFRESH} Your report must put these right:",
            quoted(_bullets(rejected.problems, most=None)),
            *(("What was sent:", quoted(rejected.reply)) if rejected.reply else ()),
        )
    if briefing.files.unjudged:
        yield "Git failed, so the last report could not be checked. Do not redo the work: send the report again."
    if step.interrupted:
        yield "An earlier try at this step was cut off. See what it already did before you repeat anything."
    yield _section("Instructions", _given(briefing.requirements.instructions))
    yield _section("Your task", _given(step.task or ""))
    if step.goal != step.task:
        yield _section("The overall goal" if step.task else "Goal", _given(step.goal))
    if step.item not in (None, step.goal):
        yield _section("Your item", quoted(step.item if isinstance(step.item, str) else dumps(step.item)))
    inputs = (f"{name} = {value if isinstance(value, str) else dumps(value)}" for name, value in step.inputs.items())
    yield _section("Inputs", quoted("\n".join(inputs)))
    title = "A person's note" if len(step.notes) == 1 else "Notes from people, the newest last"
    yield _section(title, *map(_given, step.notes))
    for state, failure in reversed(list(briefing.failures.items())):
        yield _section(f"Put this right first (from {one_line(state)})", quoted(_failure(failure)))
    yield _section("Why people have sent this task back", *_objections(briefing))
    if isinstance(step.last, Missing):
        yield _section("What the last step lacked", quoted(_bullets(step.last.missing)))
    if isinstance(step.last, Timeout):
        yield _section("Where time ran out", quoted(clip(step.last.last_operation, 2_000)))
    yield _section("Still to do", quoted(_bullets(step.remaining)))
    yield _section("Pick up from this checkpoint", quoted(clip(step.checkpoint or "", 8_000)))
    errors = (f"{e.severity} {e.error_code}: {e.message} {e.recovery}" for e in step.errors)
    yield _section("Open errors", quoted(_bullets(errors)))
    needed = (f"{task}: {summary}" for task, summary in briefing.needed.items())
    yield _section("Tasks that this one builds on, which are done", quoted(_bullets(needed)))
    results = (_result(state, outcome) for state, outcome in step.outcomes.items())
    yield _section("Earlier results", quoted("\n".join(results)))
    yield _section("What the tasks achieved", quoted("\n".join(_tasks(step.tasks))))
    yield _section("Files that this task has changed", quoted_list(briefing.files.changed))
    yield _section("Where to work", *_clone(step.cwd, briefing.files.checkout))
    yield _section("Rules for the files", *briefing.rules)
    if concerns := briefing.files.concerns:
        listed = (quoted(f"{c.name}:\n{_bullets(c.evidence, limit=3_000, most=None)}") for c in concerns)
        yield _section("Concerns", _CONCERNS, *listed)
    yield reply_format(step)


def _objections(briefing: Briefing) -> Iterator[str]:
    shown = {issue for failure in briefing.failures.values() for issue in failure.blocking_issues[: _fit(failure)]}
    if others := [objection for objection in briefing.sent_back if objection not in shown]:
        yield "All of these objections still hold. The newest is last."
        yield quoted(_bullets(others, limit=_LONGEST_ISSUE, most=None))


def _clone(cwd: str, checkout: Checkout | None) -> Iterator[str]:
    if checkout is None:
        return
    yield f"Work only in this folder, which is in a git repository of your own:\n{quoted(cwd)}"
    yield "The files as you leave them are committed for you, but for those that git ignores."
    if checkout.marked:
        yield (
            "A merge with the work of other tasks put conflict markers in these files. The first side is theirs, and "
            f"the second is this task's. Keep what both meant.\n{quoted(_bullets(checkout.marked))}"
        )
    if checkout.overridden:
        yield (
            "These files could not be merged, so they became the branch's version. This task's is in "
            f"{checkout.kept}, for `git show`.\n{quoted(_bullets(checkout.overridden))}"
        )


def _conditions(required: Requirements, has_errors: bool) -> Iterator[str]:
    if required.verify_deliverables:
        yield "Each deliverable must be a path inside the working directory, and one must be a file."
    if required.verify:
        yield f"A SUCCESS stands only if these commands then pass:\n{quoted(_bullets(required.verify))}\n"
    if required.planned_tasks and required.linked_tasks:
        yield (
            f"To split the goal, add `tasks` to a SUCCESS: a list of up to {required.planned_tasks} objects, each with "
            "`text`, a short `id`, and `needs`, the ids of those that must be done first. The others may run at once."
        )
    elif required.planned_tasks:
        yield f"To split the goal, add `tasks` to a SUCCESS: a list of up to {required.planned_tasks} texts, in order."
    for code, (default, *others) in required.choices.items():
        verb = "picks the next state" if code == Code.SUCCESS else "says where the work goes back to"
        needed, unless = (" is required, and", "") if code in required.must_choose else ("", " (the default)")
        yield f"With {code}, `return_to`{needed} {verb}: {default}{unless} or {' or '.join(others)}."
        if ways := [f"{target}: {words}" for target, words in required.when.get(code, {}).items() if words.strip()]:
            yield f"When to pick which:\n{quoted_list(ways)}\n"
    for schema in written_out(required):
        yield f"A SUCCESS also needs `data`, an object that meets this JSON Schema:\n{quoted(dumps(schema))}\n"
    for key, most in required.lists.items():
        yield (
            f"A SUCCESS needs `data`, an object whose `{key}` is a list of at most {most} items. It may be empty. "
            "Each item is handed on by itself, so make it complete."
        )
    if has_errors:
        yield "Add `resolves`, a list with the code of each open error that you have fixed."


def _fit(failure: Failure) -> int:
    """How many of its issues are shown. They go by length, so that no child of a join crowds out another."""
    lengths = accumulate(min(len(issue), _LONGEST_ISSUE) for issue in failure.blocking_issues[: sizes.ISSUES])
    return sum(length <= sizes.ISSUES_TEXT for length in lengths)


def _failure(failure: Failure) -> str:
    issues = _bullets(failure.blocking_issues, limit=_LONGEST_ISSUE, most=_fit(failure))
    return f"{clip(failure.reason, 2_000)}\n{issues}\n{clip(failure.remediation, 2_000)}{_data(failure)}"


def _result(state: str, outcome: Success) -> str:
    lines = [f"{state}: {clip(outcome.summary, 2_000)}"]
    for label, items in (("Delivered", outcome.deliverables), ("Noted", outcome.observations)):
        if items:
            lines.append(f"  {label}: {clip('; '.join(items), 1_000)}")
    return "\n".join(lines) + _data(outcome)


def _tasks(tasks: Sequence[FinishedTask]) -> Iterator[str]:
    room = MOST_DATA
    for number, task in enumerate(tasks, 1):
        said = [f"  {state}: {one_line(outcome.summary, 2_000)}" for state, outcome in task.outcomes.items()]
        lines = "\n".join([f"{number}. {one_line(task.text, 500)} ({task.status})", *said])
        if (room := room - len(lines)) < 0:
            yield f"NOT WHOLE: there is no room here for tasks {number} to {len(tasks)}."
            return
        yield lines


def _data(outcome: Outcome) -> str:
    if not outcome.data:
        return ""
    if len(text := dumps(outcome.data)) <= MOST_DATA:
        return f"\n  Data: {text}"
    return (
        f"\n  Data, NOT WHOLE: it has {len(text):,} characters, and these are only the first {MOST_DATA:,}. "
        f"If this step needs the rest, say that it is missing.\n  {text[:MOST_DATA]}"
    )


def _section(title: str, *paragraphs: str) -> str:
    return f"## {title}\n" + "\n\n".join(paragraphs) if any(paragraphs) else ""


def quoted(text: str) -> str:
    """The text in a block quote, so that it cannot be taken for a report."""
    return "\n".join(f"> {line}".rstrip() for line in printable(text).strip().splitlines())


def quoted_list(items: Iterable[str]) -> str:
    """Every item as a bullet, in a block quote so that none can be taken for a report."""
    return quoted(_bullets(items, most=None))


def _bullets(items: Iterable[str], *, limit: int = 1_000, most: int | None = _MOST_ITEMS) -> str:
    lines = ["- " + clip(item, limit).strip().replace("\n", "\n  ") for item in items]
    if most and len(lines) > most:
        lines[most:] = [f"- and {len(lines) - most} more"]
    return "\n".join(lines)


def _given(text: str) -> str:
    """Text that a person wrote. It is put in a block quote if it could be taken for part of a report."""
    text = printable(text).strip()
    return quoted(text) if re.search(_REPORT_LIKE, text) else text
