"""What a heading, or a label such as `Tasks:`, says of the lines under it."""

import re
from typing import Literal

from phasegate.tasks.statuses import FINISHED, names, plain_name

Topic = Literal["work", "ideas", "notes"]

_TO_DO = r"to-?do'?s?|to do(?! \w)|tasks?|backlog|remaining|pending|open(?!.source)|next(?!\.js)|planned|bugs|fixes"
_WHEN = (
    r"in progress|tonight|today|now|soon|later|urgent|priority|(?:short|near|mid|medium|long).term"
    r"|(?:phase|stage|sprint|milestone|prio) \d+|p[0-4]"
)
_IDEAS = r"ideas?|maybe|someday|future|wish ?list|nice.to.haves?|parking lot|parked|known (?:issues|gaps|limitations)"
_NOTES = names(
    "note, notes, question, questions, reference, references, links, resources, contents, status, approach, overview,"
    "summary, background, context, description, introduction, about, purpose, goal, goals, objective, objectives,"
    "vision, scope, decision, decisions, rules, conventions, guidelines, principles, format, changelog, history, log,"
    "architecture, stack, structure, specifications, strategy, dependencies, risks, assumptions, constraints, metrics,"
    "estimates, timeline, progress, statistics, learnings, glossary, appendix, example, examples, template, usage,"
    "workflow, contributing, license, licence, state, definitions, considerations, commands, instructions, path,"
    "legend, flow"
)


def topic_of(words: str) -> Topic | None:
    """None if the words name no known topic."""
    if re.search(rf"(?i)\b(?:{_IDEAS})\b", words) and not re.search(rf"(?i)\b(?:{_TO_DO})\b", words):
        return "ideas"
    if _names_notes(words):
        return "notes"
    is_denied = re.search(rf"(?i)\b(?:not?|{'|'.join(FINISHED)})\b", words.partition("(")[0])
    return "work" if re.search(rf"(?i)\b(?:{_TO_DO}|{_WHEN})\b", words) and not is_denied else None


def names_a_list_of_work(words: str) -> bool:
    """Whether it says so outright, as `Launch tasks` does, and `Phase 2` or `Next we rest` does not."""
    bare = words.partition("(")[0]
    ending = r"(?i)(?:\b(?:tasks|to-?dos?|to do|backlog|remaining|up next|in progress)|^\W*(?:next|open))"
    return len(bare) < 50 and topic_of(bare) == "work" and bool(re.search(rf"{ending}(?: items| work| steps)?\W*$", bare))


def _names_notes(words: str) -> bool:
    """A phrase is about its last noun: `Design notes` are notes, and a `Notes page` is not."""
    subject = re.split(r"[(:]| [-\u2013\u2014] | (?:for|of|on|by|from) ", words.lower())[0]
    if re.match(r"\W*(?:how|why|table$)\b", subject):
        return True
    phrases = [re.findall(r"[a-z]+", phrase) for phrase in re.split(r"[&/,]| and ", subject)]
    is_work = re.search(r"\b(?:to-?dos?|tasks|backlog|bugs|in progress)\b", subject)
    return not is_work and any(0 < len(phrase) < 4 and plain_name(phrase[-1]) in _NOTES for phrase in phrases)
