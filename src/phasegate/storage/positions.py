"""A position as it is stored, at a size that does not grow with the run.

Its outcomes are already in the trail, so it names their entries. Its ledger has a row for each error,
which is written only when that error changes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from attrs import define, evolve

from phasegate.contract.ledger import Ledger
from phasegate.contract.trail import Entry
from phasegate.engine.position import NO_ERRORS, NO_HANDOFF, Position
from phasegate.storage.codec import from_data, to_data
from phasegate.text.json_data import EMPTY, dumps

_BY_STATE = ("outcomes", "before_tasks", "failures")


@define
class Head:
    hash: bytes
    """That of the trail's last entry."""
    position: Position
    places: dict[int, int]
    """For the `id` of each outcome that the position holds, the number of its entry."""

    def encode(self, position: Position, entries: Sequence[Entry]) -> tuple[str, dict[int, int]]:
        """The next position's text, and its places."""
        known, places = self.places | {id(entry.outcome): entry.seq for entry in entries}, {}
        handoff, bare = position.handoff, position.copy()
        bare.handoff, bare.ledger = NO_HANDOFF, NO_ERRORS
        if handoff.checkpoints or handoff.note or handoff.notes or handoff.remaining:
            bare.handoff = evolve(handoff, outcomes=EMPTY, before_tasks=EMPTY, last=None, failures=EMPTY)

        def place(outcome: object) -> int:
            seq = places[id(outcome)] = known[id(outcome)]
            return seq

        data = to_data(bare)
        named: dict[str, Any] = {"last": place(handoff.last)} if handoff.last else {}
        data["entries"] = named
        for name in _BY_STATE:
            if outcomes := getattr(handoff, name):
                named[name] = {state: place(outcome) for state, outcome in outcomes.items()}
        return dumps(data), places

    def changed_errors(self, ledger: Ledger) -> list[tuple[int, str]]:
        """The number and text of each entry that the next ledger has changed or added."""
        pairs = enumerate(zip_longest(ledger.entries, self.position.ledger.entries), 1)
        return [(number, dumps(to_data(new))) for number, (new, old) in pairs if new is not old]


def decode(digest: bytes, text: str, errors: Iterable[str], outcome_at: Callable[[int], str]) -> Head:
    """Raises ValueError if it is damaged."""
    try:
        data = json.loads(text)
        named: Mapping[str, Any] = data.pop("entries")
        handoff = data.setdefault("handoff", {})
        for name, where in named.items():
            if name == "last":
                handoff[name] = json.loads(outcome_at(where))
            else:
                handoff[name] = {state: json.loads(outcome_at(seq)) for state, seq in where.items()}
        if entries := list(map(json.loads, errors)):
            data["ledger"] = {"entries": entries}
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"its position, or an outcome that it names, cannot be read: {error!r}") from error
    position = from_data(data, Position)
    places = {id(position.handoff.last): named["last"]} if "last" in named else {}
    for name in _BY_STATE:
        places |= {id(outcome): named[name][state] for state, outcome in getattr(position.handoff, name).items()}
    return Head(digest, position, places)
