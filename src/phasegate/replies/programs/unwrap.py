"""Turn an agent program's events into an outcome or a fault, with the session, the usage and any denied tool calls."""

from attrs import asdict

from phasegate.contract import sizes
from phasegate.contract.events import Author, Result, Usage
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import NO_CHECKPOINT, Outcome, Success, Timeout
from phasegate.contract.step import Step, briefing_of
from phasegate.replies.error_reply import joined, work_of
from phasegate.replies.message import read_data, read_message, without_echo
from phasegate.replies.programs.envelope import Ending, Envelope, Exit, Message, Turn, TurnLimit
from phasegate.replies.prose import errors_in, speaks_against_success
from phasegate.replies.raw_report import DENIED, two_codes
from phasegate.replies.spelling import plain
from phasegate.text.json_data import dumps
from phasegate.text.phrases import counted


def unwrap(envelope: Envelope, noise: str, step: Step | None, ended: Exit) -> Result:
    """`noise` is what was printed between the events. No error that the agent reported is lost, however it ended."""
    ending, content = _final_ending(envelope.turns(ended), noise, envelope.name, step)
    read = ending.text.strip() if isinstance(ending, Message) and ending.structured is None else None
    unread = (without_echo(plain(text), step) for text in (envelope.text, noise) if text.strip() != read)
    errors = [*envelope.errors, *(report for text in unread for report in errors_in(text))]
    return Result(
        joined(content, errors),
        own_usage(envelope, step),
        Author.ENGINE if isinstance(ending, TurnLimit) else Author.AGENT,
        session=envelope.session,
        denied=tuple(dict.fromkeys(envelope.denied)),
        last_words=envelope.last_words().strip(),
    )


def _final_ending(turns: list[Turn], noise: str, program: str, step: Step | None) -> tuple[Ending, Outcome | Fault]:
    """The ending of the turn that decides the attempt, and its outcome or fault.

    It is that of the last turn that was prompted. One that the program then started by itself, as when a background
    task ends, replaces it only with a report.
    """
    read = [(turn.ending, _read(turn.ending, program, step)) for turn in turns]
    asked = max((number for number, turn in enumerate(turns) if turn.prompted), default=0)
    reports = {
        number: (ending, content)
        for number, (ending, content) in enumerate(read)
        if isinstance(ending, Message) and isinstance(content, Outcome)
    }
    if max(reports, default=-1) < asked:
        return read[-1]
    ending, content = reports[max(reports)]
    sent = ending.text or dumps(content.to_dict())
    if len(codes := {said.code for _, said in reports.values()}) > 1:
        return ending, rejection([two_codes(codes)], sent, content.errors)
    others = [other for other, _ in read[asked:] if other is not ending or ending.structured is not None]
    beside = [noise, *(other.text for other in others if isinstance(other, Message))]
    if isinstance(content, Success) and any(speaks_against_success(plain(text)) for text in beside if text):
        return ending, rejection([DENIED], sent, content.errors)
    return ending, content


def _read(ending: Ending, program: str, step: Step | None) -> Outcome | Fault:
    if isinstance(ending, Fault):
        return ending
    if isinstance(ending, TurnLimit):
        return _out_of_turns(program, ending.turns, step)
    if ending.structured is not None:
        return read_data(ending.structured, step).content
    content = read_message(ending.text, step).content
    if isinstance(content, Fault) and content.problems:
        for at in ending.restarts:
            fragment, again = (read_message(text, step).content for text in (ending.text[:at], ending.text[at:]))
            if isinstance(fragment, Fault) and isinstance(again, Outcome):
                return joined(again, fragment.errors)
    return content


def _out_of_turns(program: str, turns: int | None, step: Step | None) -> Timeout:
    # What was left last time is the best word on what is left now, if there is room for it.
    left = step.remaining if step and sum(map(len, step.remaining)) < sizes.OUTCOME_BYTES // 16 else ()
    return Timeout(
        f"{program} reached its turn limit.",
        f"after {counted(turns, 'turn')}" if turns else "at the turn limit",
        left or (work_of(step),),
        NO_CHECKPOINT,
    )


def own_usage(envelope: Envelope, step: Step | None) -> Usage | None:
    """What this call used. A running total that has fallen has started again, and counts whole."""
    if not (envelope.usage and step and step.session and step.session == envelope.session):
        return envelope.usage
    used, counted_before = asdict(envelope.usage), asdict(briefing_of(step).session_usage)
    for name in envelope.running_totals:
        if used[name] is not None and used[name] >= (before := counted_before[name] or 0):
            used[name] = round(used[name] - before, 9)
    return Usage(**used)
