"""What a heading, or a label such as `Tasks:`, says of the lines under it."""

import re
from typing import Literal

from phasegate.tasks.statuses import CLOSED, DEFERRED, names, plain_name

Topic = Literal["work", "notes", "either"]
"""`either` is for a name such as Ideas or Dependencies, under which some people keep work and others notes."""

_TO_DO = r"to-?do'?s?|to do(?! \w)|tasks?|backlog|remaining|pending|open(?!.source)|next(?!\.js)|planned|bugs|fixes"
_WHEN = (
    r"in progress|tonight|today|now|soon|later|urgent|immediate|priorit(?:y|ies)|(?:short|near|mid|medium|long).term"
    r"|(?:phase|stage|sprint|milestone|prio) \d+|p[0-4]"
)
_TITLES = (
    r"to.?do(?:'?s| list)?(?: for \S+)?|\S+ to.?do list|tasks|backlog|(?:known )?bugs|ideas|notes|future"
    r"|(?:high|medium|low)(?:er)? priority"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE_OR_VERSION = rf"(?:v|version |release )?\d+(?:[-/.](?:\d+|x)){{1,3}}|(?:\d\d? )?{_MONTH}(?: \d\d?,?)? \d{{4}}"
_IDEAS = r"ideas?|maybe|someday|future|wish ?list|nice.to.haves?|parking lot|parked|limitations"
_NOTES = names(
    "note, notes, reference, references, links, resources, contents, overview, summary, background, context, about,"
    "introduction, purpose, vision, conventions, guidelines, principles, changelog, assumptions, glossary, legend"
)
_KINDS_OF_NOTES = names(
    "general, other, additional, misc, important, key, useful, related, external, quick, project, executive, design,"
    "technical, implementation, development, dev, coding, guiding"
)
_EITHER = names(
    "question, questions, status, state, approach, description, goal, goals, objective, objectives, scope, decision,"
    "decisions, rules, format, history, log, architecture, stack, structure, specifications, strategy, dependencies,"
    "risks, constraints, metrics, estimates, timeline, progress, statistics, learnings, appendix, example, examples,"
    "template, usage, workflow, flow, contributing, license, licence, definitions, considerations, commands, path,"
    "instructions, deliverable, deliverables, details"
)


def topic_of(words: str) -> Topic | None:
    """None if the words name no known topic."""
    subject = re.split(r"[(:]| [-\u2013\u2014] | (?:for|of|on|by|from|to the) ", words.lower())[0]
    if re.match(r"(?i)\W*(?:how|why|table of contents)\b", words):
        return "notes"
    if not re.search(r"\b(?:to-?dos?|tasks|backlog|bugs|in progress)\b", subject):
        # A short phrase is about its last noun: `Design notes` are notes, and a `Notes page` is not.
        phrases = [re.findall(r"[a-z]+", phrase) for phrase in re.split(r"[&/,]| and ", subject)]
        nouns = {phrase[-1] for phrase in phrases if 0 < len(phrase) < 4}
        if nouns & {*_NOTES, *_EITHER}:
            # `Render context` and `Release notes` may be parts of a product.
            is_general = {word for phrase in phrases for word in phrase[:-1]} <= {*_KINDS_OF_NOTES}
            return "notes" if nouns <= {*_NOTES} and is_general else "either"
    if re.search(rf"(?i)\b(?:{_IDEAS})\b", words) and not re.search(rf"(?i)\b(?:{_TO_DO})\b", words):
        return "either"
    if {*map(plain_name, words.partition("(")[0].split())} & {"no", "not", *CLOSED, *DEFERRED}:
        return "either"
    return "work" if re.search(rf"(?i)\b(?:{_TO_DO}|{_WHEN})\b", words) else None


def is_a_title(words: str) -> bool:
    """Whether a line is nothing but the name of a list, as `Later`, `Done`, `High priority` and a date are."""
    is_listed = plain_name(words) in (*CLOSED, *DEFERRED)
    return is_listed or bool(re.fullmatch(rf"(?i)[\W_]*(?:{_TITLES}|{_WHEN}|{_DATE_OR_VERSION})[\W_]*", words))


def names_a_list_of_work(words: str) -> bool:
    """Whether it says so outright, as `Launch tasks` does, and `Phase 2` or `Next we rest` does not."""
    bare = words.partition("(")[0]
    noun = r"\b(?:tasks|to-?dos?|to do|backlog|remaining|up next|in progress)|^\W*(?:next|open)"
    is_named = re.search(rf"(?i)(?:{noun})(?: items| work| steps| priorities)?\W*$", bare)
    return len(bare) < 50 and bool(is_named) and topic_of(bare) == "work"
