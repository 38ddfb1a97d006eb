"""The usual names for the fields of a record, and the role of each."""

from phasegate.tasks.statuses import names, plain_name

# Where a record has several names of one row, the earlier comes first.
_FIELDS = {
    "id": names("number, issue key, id, task id, story id, issue id, ticket id, item id, key, ticket, ref"),
    "title": names(
        "title, task name, task title, story title, summary, story summary, summary/description, text, task, name,"
        "subject, user story, story, content"
    ),
    "description": names(
        "description, task description, story description, desc, body, narrative, prompt, behavior, behaviour,"
        "user visible behavior, expected behavior, goal, objective, details, instructions, design, steps, notes, note"
    ),
    "criteria": names(
        "acceptance criteria, acceptance, acceptance test, acceptance tests, criteria, success criteria, done when,"
        "definition of done, test strategy, requirements, validation steps, verification steps, verification,"
        "validation, expected result"
    ),
    "subtasks": names(
        "subtasks, tasks, children, stories, user stories, checklist, issues, tickets, sub issues, todos, items, cards"
    ),
    "status": names("status, state, task status"),
    "done": names(
        "done, passes, passed, complete, completed, closed, finished, checked, resolved, is done, is completed"
    ),
    "status category": names("status category, state type, status type"),
    "done at": names("closed at, completed at, done at, completed date, completion date, date completed"),
    "dropped": names(
        "archived, archived at, is archived, canceled, cancelled, canceled at, cancelled at, deleted, deleted at,"
        "is deleted, skip, skipped, disabled, is template"
    ),
    "enabled": names("enabled"),
    "put off": names("deferred, on hold"),
    "not before": names("defer until, deferred until, not before, wait, wait until, snoozed until"),
    "needs": names(
        "needs, dependencies, depends on, depends, deps, blocked by, requires, after, predecessors, prerequisites,"
        "dependency, dependency ids, blockers, prereqs, waits on, waits for, waiting on,"
        "inward issue link (blocks)"
    ),
    "blocks": names("blocks, blocking, dependents, outward issue link (blocks)"),
    "parent": names("parent, parent id, parent task id, parent task, parent issue, parent key, epic link"),
    "type": names("issue type, type"),
    "labels": names("labels, tags"),
    "priority": names("priority, prio, priority level"),
    "order": names("order, ordinal, sort order, execution order, sequence, position"),
}
# A field that is not in the table, and whose name has one of these words, may decide what runs and when.
WEIGHTY = (
    r"(?:status|depends(?:on)?|dependencies|deps|blocked(?:by)?|prerequisites?|priority|done|skip)(?:ids?)?$"
    r"|^(?:depends|blockedby|issuelinks$|idlist$|columnid$)"
)
# These are the title where no usual field is.
OTHER_TITLES = names("item, work item, action item, to do, issue, problem, bug, idea, feature, feature name, action")
_PLACES = {name: (role, rank) for role, listed in _FIELDS.items() for rank, name in enumerate(listed)}
# A sentence in a field that is not in the table goes with the task, if the field's name says that it is about the work.
ABOUT_THE_WORK = (
    r"problem|issue|behaviou?r|expected|actual|repro|context|spec|scope|constraint|requirement|criteri|verif|test|steps"
    r"|approach|implementation|^(?:proposed|suggested)|^(?:solution|fix|action|why)$|recommend|deliverable|description"
)
ABOUT_THE_PAST = r"comment|history|logs?$|evidence|events|activity|commits|attachments|labels|assignees"


def role_of(name: str) -> str | None:
    """What a field of this name holds, or None if it is not read."""
    return "id" if name.strip() == "#" else _PLACES.get(plain_name(name), (None, 0))[0]


def holds_wording(name: str) -> bool:
    """Whether a field of this name is enough to say what a task is."""
    return role_of(name) in ("title", "description")


def rank_in_role(name: str) -> int:
    """Its place among the names that have its role."""
    return _PLACES.get(plain_name(name), (None, 0))[1]
