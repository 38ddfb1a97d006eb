"""A record from a tracker or a spreadsheet, read as one item by the roles of its fields."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve

from phasegate.tasks import statuses
from phasegate.tasks.fields import (
    ABOUT_THE_PAST,
    ABOUT_THE_WORK,
    OTHER_TITLES,
    WEIGHTY,
    holds_wording,
    rank_in_role,
    role_of,
)
from phasegate.tasks.items import BLOCKED, DONE, POSTPONED, Contents, Item
from phasegate.tasks.marks import marked_item
from phasegate.tasks.priorities import PHASES, phase_in, rank_of
from phasegate.tasks.statuses import names, plain_name
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_YES = ("true", "yes", "y", "x", "1", "✓", "✔", "✅", "☑", "[x]")
_NO = ("false", "no", "n", "0", "☐", "❌", "[ ]")
_NOTHING = ("", "none", "na", "null")
_UNWANTED = names("won't fix, won't do, duplicate, invalid")
_NO_WORK = names("label, milestone, sprint, section, heading, note, comment")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
# Go writes the year 1 for no date.
_DATE = r"(?!0001)(?:\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}|(?:\w+,? )?(?:[A-Z]\w+ \d\d?|\d\d? [A-Z]\w+),? \d{4}).*"


def add_item(found: Contents, value: Any, line: int) -> None:
    """Add a text or a record as one item. Its numbers must be text, as they were written."""
    if isinstance(value, Mapping):
        _add_record(found, Record(value, line))
    elif isinstance(value, list):
        raise Unreadable("has an item that is a list, where a task's text or record should be", line)
    elif text := _as_text(value):
        item = marked_item(text, line)
        found.items.append(evolve(item, closed=DONE) if re.search(r"(?i)^done: |^.*: done\Z", text) else item)
    else:
        raise Unreadable("has an empty item", line)


def _add_record(found: Contents, record: Record) -> None:
    found.items.append(item := record.item())
    found.unread_fields.update(name for part in (record, *record.subtasks()) for name in part.unread())
    has_status = any(role_of(name) in ("status", "done") for name in record.given)
    for name, value in record.given.items():
        if not role_of(name):
            is_weighty = re.search(WEIGHTY, plain_name(name)) and _is_set(_as_text(value))
            if is_weighty or (not item.closed and _may_decide(plain_name(name), value, has_status)):
                cause = f"has the field {one_line(name, 40)!r}, which is not known, and may decide what runs or when"
                raise Unreadable(f"{cause}; rename it, to `status`, `needs`, `priority` or `notes` say", record.line)


def _as_usual(given: Mapping[str, Any]) -> dict[str, Any]:
    """The fields, without the wrapping that a tracker's API puts round them, and with a title if one serves as that."""
    usual = dict(given)
    if isinstance(usual.get("fields"), Mapping):
        usual = {**usual.pop("fields"), **usual}
    for name, value in usual.items():
        if isinstance(value, Mapping) and role_of(name) in ("status", "priority", "type"):
            usual[name] = value.get("name", value)
    if "title" not in map(role_of, usual):
        others = [name for name in usual if plain_name(name) in OTHER_TITLES and isinstance(usual[name], str)]
        for name in sorted(others, key=lambda name: OTHER_TITLES.index(plain_name(name))):
            if re.fullmatch(r"#?[A-Za-z]{0,10}[-_]?[\d.]+", usual[name]):
                if "id" not in map(role_of, usual):
                    usual["id"] = usual.pop(name)
            elif plain_name(usual[name]) not in (*_NOTHING, *_YES, *_NO, *OTHER_TITLES, "task"):
                usual["title"] = usual.pop(name)
                break
    return usual


def _may_decide(name: str, value: Any, has_status: bool) -> bool:
    """Whether a field that is not known looks as if it closed an open record, or held tasks of its own."""
    if isinstance(value, list):
        roles = [set(map(role_of, part)) for part in value if isinstance(part, Mapping)]
        return any("title" in each and each & {"status", "done", "needs"} for each in roles)
    text, name = _as_text(value).lower(), name.removeprefix("is")
    if name in ("open", "opened", "active", "ready") and text in _NO:
        return True
    if name in statuses.CLOSED + statuses.DEFERRED and _is_set(text):
        return True
    # With no status to go by, any flag may be the one that says done, and so may a column of a board.
    is_telling = text in ("true", "false", "yes", "no", "100%") or plain_name(text) in statuses.CLOSED
    return not has_status and (is_telling or (name in ("progress", "percentcomplete") and text == "100"))


class Record:
    """The fields of one task, by their roles."""

    def __init__(self, given: Mapping[str, Any], line: int) -> None:
        given = _as_usual(given)
        self.given, self.line = given, line
        self.roles: dict[str | None, list[Any]] = {}
        for name in sorted(given, key=rank_in_role):
            if _as_text(given[name]):
                self.roles.setdefault(role_of(name), []).append(given[name])

    def texts(self, role: str) -> list[str]:
        return [_as_text(value) for value in self.roles.get(role, ())]

    def parts(self, role: str) -> list[Any]:
        """The items of the fields that have this role. A value that is no list is one item."""
        return [part for value in self.roles.get(role, ()) for part in (value if isinstance(value, list) else [value])]

    def item(self) -> Item:
        ids = [_as_id(text) for text in self.texts("id")]
        subtask_ids = [_as_id(text) for subtask in self.subtasks() for text in subtask.texts("id")]
        return Item(
            line=self.line,
            text=self.text(),
            closed=self.closed(),
            id=ids[0] if ids else None,
            # Task Master calls the first subtask of task 2 `2.1`.
            aliases=(*ids[1:], *(f"{ids[0]}.{part}" if ids and part.isdigit() else part for part in subtask_ids)),
            needs=tuple(self.needs()),
            blocks=tuple(self.needs_in(self.roles.get("blocks", []))),
            parent=self.parent(),
            is_epic=self.is_epic(),
            priority=self.priority(),
            order=self.order(),
            phase=self.phase(),
        )

    def unread(self) -> list[str]:
        read = [*self.other_wording(), *list(self.phase_fields())[:1]]
        return [name for name in self.given if not role_of(name) and name not in read]

    def other_wording(self) -> list[str]:
        """The fields that are not known, and that hold sentences which are likely to be part of the work."""
        return [
            name
            for name, value in self.given.items()
            if not (role_of(name) or re.search(ABOUT_THE_PAST, plain_name(name)))
            and (isinstance(value, list) or re.search(ABOUT_THE_WORK, plain_name(name)))
            and _has_sentence(value)
        ]

    def phase_fields(self) -> dict[str, int]:
        """Those such as `sprint` that hold a number, with its place. Jira lists each sprint that a task has been in."""
        values = {name: value for name, value in self.given.items() if re.fullmatch(PHASES, plain_name(name))}
        texts = {name: _as_text(v.get("title") if isinstance(v, Mapping) else v) for name, v in values.items()}
        places = {name: phase_in(text.rpartition("\n")[2], is_bare=True) for name, text in texts.items()}
        return {name: place for name, place in places.items() if place}

    def phase(self) -> int:
        said = [phase_in(text, is_bare=False) for text in self.texts("title") + self.labels()]
        return next(filter(None, [*self.phase_fields().values(), *said]), 0)

    def is_epic(self) -> bool:
        is_typed = any(plain_name(kind) in ("epic", "typeepic") for kind in self.texts("type") + self.labels())
        return is_typed or any(re.match(r"(?i)\W*epic[ \d]*[:\]]", title) for title in self.texts("title"))

    def labels(self) -> list[str]:
        texts = [_as_text(part.get("name") if isinstance(part, Mapping) else part) for part in self.parts("labels")]
        return [label.strip() for text in texts for label in re.split(r"[,;|\n]", text)]

    def links(self, kind: str) -> list[Mapping[str, Any]]:
        return [part for part in self.parts("needs") if isinstance(part, Mapping) and _kind_of(part) == kind]

    def parent(self) -> str | None:
        named = [link.get("depends_on_id") or link.get("id") for link in self.links("parent-child")]
        for value in self.roles.get("parent", ()):
            named += Record(value, self.line).texts("id") if isinstance(value, Mapping) else [value]
        return _as_id(_as_text(named[0])) if named else None

    def order(self) -> float | None:
        written = next(iter(self.texts("order")), "")
        if re.fullmatch(_NUMBER, written):
            return self.number(written, "order")
        if plain_name(written) in _NOTHING:
            return None
        raise Unreadable(f"has {one_line(written, 40)!r} for its place in the order; write a number", self.line)

    def priority(self) -> float | None:
        written = next(iter(self.texts("priority")), "")
        if plain_name(written) in (*_NOTHING, "nopriority"):
            ranks = [rank_of(label) for label in self.labels() if re.match(r"(?i)p\d$|priority\b|.* priority$", label)]
            return min((rank for rank in ranks if rank is not None), default=None)
        if not re.fullmatch(_NUMBER, written):
            if (rank := rank_of(written)) is None:
                cause = f"has the priority {one_line(written, 40)!r}, which is not known"
                raise Unreadable(f"{cause}; write a number, or `high`, `medium` or `low`", self.line)
            return rank
        return self.number(written, "priority")

    def number(self, written: str, role: str) -> float:
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):
            raise Unreadable(f"has the {role} {written}, whose comma may mark thousands; write it without", self.line)
        return float(written.replace(",", "."))

    def text(self) -> str:
        parts = list(dict.fromkeys(self.texts("title") + self.texts("description")))
        if not parts and not (any(map(holds_wording, self.given)) and self.closed()):
            raise Unreadable(self.why_wordless(), self.line)
        parts += [f"{name}:\n{_as_text(self.given[name])}" for name in self.other_wording()]
        if criteria := self.texts("criteria"):
            parts.append("\n".join(["Acceptance criteria:", *criteria]))
        if subtasks := [_bulleted(f"[{'x' if part.closed() else ' '}] {part.text()}") for part in self.subtasks()]:
            parts.append("\n".join(["Subtasks:", *subtasks]))
        return "\n\n".join(parts)

    def why_wordless(self) -> str:
        fields = one_line(", ".join(self.given), 100)
        lists = [name for name, value in self.given.items() if isinstance(value, list)]
        if lists and len(self.given) == 1:
            cause = f"has a list under {fields!r}, which may be one task's steps or several tasks"
            return f"{cause}; write one task as `title` and `subtasks`, or list each by itself"
        way = "name one `title`"
        if "title" in map(role_of, self.given):
            way = "fill one in, or remove the record"
        elif lists := [name for name in self.other_wording() if name in lists]:
            way = f"if {lists[0]!r} lists tasks, rename it `tasks`, and otherwise name a field `title`"
        return f"has a record with no title or description (its fields are: {fields}); {way}"

    def subtasks(self) -> list[Record]:
        records = (part if isinstance(part, Mapping) else {"title": part} for part in self.parts("subtasks"))
        return [Record(record, self.line) for record in records]

    def closed(self) -> str | None:
        """Why the record is not to be done, or None if it is."""
        return self.finished() or self.set_aside()

    def set_aside(self) -> str | None:
        """Why a record that is open is still not for now."""
        for name, value in self.given.items():
            role, text = role_of(name), _as_text(value).lower()
            is_set = _is_set(text)
            if (role == "dropped" and is_set) or (role == "enabled" and text in _NO):
                return f"its field {name!r} says so"
            if is_set and (role == "put off" or (role == "not before" and self.is_in_future(name, text))):
                return POSTPONED
        if "blocked" in map(plain_name, self.texts("status") + self.labels()) and not any(self.needs()):
            return BLOCKED
        if self.links("conditional-blocks"):
            return "to be done only if another task fails"
        if kinds := [kind for kind in self.texts("type") if plain_name(kind) in _NO_WORK]:
            return f"its type is {kinds[0]!r}"
        unwanted = [label for label in self.labels() if plain_name(label) in _UNWANTED]
        return f"its label is {unwanted[0]!r}" if unwanted else None

    def is_in_future(self, name: str, written: str) -> bool:
        try:
            return statuses.is_in_future(written)
        except ValueError:
            cause = f"has {one_line(written, 40)!r} for {name!r}; write a date such as 2030-01-31"
            raise Unreadable(cause, self.line) from None

    def finished(self) -> str | None:
        # A field such as `completed` may hold a record of when and how.
        flags = ["yes" if isinstance(value, Mapping) else _as_text(value) for value in self.roles.get("done", ())]
        said = [self.by_status(text) for text in self.texts("status")] + [self.by_flag(flag) for flag in flags]
        if any(said) and not all(said) and set(said) <= {DONE, None}:
            raise Unreadable("has a record that one field calls done and another open; make them agree", self.line)
        subtasks = [part.closed() for part in self.subtasks()]
        if said:
            reason = next(filter(None, said), None)
            return f"{DONE}, though a subtask is open" if reason == DONE and not all(subtasks) else reason
        is_dated = any(map(_is_set, self.texts("done at")))
        return DONE if is_dated or (subtasks and all(subtasks)) else None

    def by_status(self, status: str) -> str | None:
        if plain_name(status) in _NOTHING:
            return DONE if status in _YES else None
        try:
            return statuses.reason_to_close(status)
        except LookupError as unknown:
            # A tracker lets a team name its own statuses, and says in another field what kind each is.
            if categories := self.texts("status category"):
                return Record({}, self.line).by_status(categories[0])
            raise Unreadable(str(unknown), self.line) from None

    def by_flag(self, flag: str) -> str | None:
        if flag.lower() in _YES or re.fullmatch(_DATE, flag):
            return DONE
        return None if flag.lower() in _NO else self.by_status(flag)

    def needs(self) -> Iterator[str]:
        """Its own needs, and those of its open subtasks. In a subtask, a bare number names one beside it."""
        yield from self.needs_in(self.roles.get("needs", []))
        for subtask in self.subtasks():
            if not subtask.closed():
                yield from (need for need in subtask.needs() if not need.isdigit())

    def needs_in(self, value: Any) -> Iterator[str]:
        if isinstance(value, list):
            for part in value:
                yield from self.needs_in(part)
        elif isinstance(value, Mapping):
            yield from self.needs_in_link(value)
        else:
            # Spaces part `T1 T2`, and not `Task 1`. A remark in brackets after a number is no part of an id.
            bare = re.sub(r"(?<=\d) +\([^()]*\)", "", _as_text(value))
            for piece in re.split(r"[,;|\n]| and |(?<=\d) +(?=\S{0,20}\d)", bare):
                if plain_name(piece) not in _NOTHING:
                    yield _as_id(piece)

    def needs_in_link(self, link: Mapping[str, Any]) -> Iterator[str]:
        """The need in a link to another record. Beads has links of other types too, such as `related`."""
        other = Record(link, self.line)
        if _kind_of(link) not in ("blocks", "waits-for") or other.closed() == DONE:
            return
        target = link.get("depends_on_id") or link.get("nodes", other.texts("id")[:1] or None)
        if target is None:
            raise Unreadable("has a dependency with no id; name a task by its id, or move that to `notes`", self.line)
        yield from self.needs_in(target)


def _kind_of(link: Mapping[str, Any]) -> str:
    """The type of a link, with `blocks` for each name that says a need."""
    kind = str(link.get("dependency_type") or link.get("type") or "blocks")
    return "blocks" if role_of(kind) == "needs" else kind


def _has_sentence(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = [part for name, part in value.items() if holds_wording(name)]
    return any(map(_has_sentence, value)) if isinstance(value, list) else len(_as_text(value).split()) > 2


def _is_set(text: str) -> bool:
    """Whether a field says yes, or gives a date or another value."""
    return text in _YES or (plain_name(text) not in _NOTHING + _NO and not text.startswith("0001-"))


def _as_id(text: str) -> str:
    """The id in `#12`, or in the `12.0` that a spreadsheet makes of 12."""
    return re.sub(r"^(\d+)\.0$", r"\1", text.strip().removeprefix("#"))


def _as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "\n".join(f"{name}: {_as_text(part)}" for name, part in value.items())
    if isinstance(value, list):
        return "\n".join(_bulleted(text) for text in map(_as_text, value) if text)
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def _bulleted(text: str) -> str:
    return "- " + textwrap.indent(text, "  ").lstrip()
