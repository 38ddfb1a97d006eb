"""Check the filters by which a user finds runs."""

from collections.abc import Mapping

from phasegate.contract.arguments import checked_tags, checked_text
from phasegate.contract.exceptions import InvalidArgument
from phasegate.storage.backend import Filter


def checked_filter(
    state: str | None,
    machine: str | None,
    tags: Mapping[str, str] | None,
    waiting: bool | None,
    after: str | None,
    limit: int | None,
) -> Filter:
    if limit is not None and (type(limit) is not int or not 0 < limit < 2**62):
        raise InvalidArgument(f"`limit` must be a whole number of at least 1, not {limit!r}.")
    for name, text in (("machine", machine), ("after", after)):
        if text is not None:
            checked_text(text, f"`{name}`")
    return Filter(state, machine, checked_tags(tags), None if waiting is None else bool(waiting), after, limit)
