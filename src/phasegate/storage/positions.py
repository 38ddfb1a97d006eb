"""A position as the store has it, at a size that does not grow with the run.

Its outcomes are already in the trail, so it names their entries. Its ledger has a row for each error, which is written
only when that error changes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

from attrs import Factory, evolve, frozen

from phasegate.contract.ledger import Ledger
from phasegate.contract.trail import Entry
from phasegate.engine.position import Position
from phasegate.storage.codec import from_data, to_data
from phasegate.text.json_data import dumps

_BY_STATE = ("outcomes", "before_tasks", "failures")
_NO_ERRORS = Ledger()


@frozen
class StoredPosition:
    position: Position
    numbers: dict[str, Any] = Factory(dict)
    """The entry of `last`, and for each group of outcomes, each state's entry."""

    def after(self, position: Position, entries: Sequence[Entry]) -> StoredPosition:
        """The next one. An outcome that this one does not hold came with the entries."""
        old, new = self.position.handoff, position.handoff
        newest = next((entry.seq for entry in entries if entry.outcome), None)

        def number(state: str, outcome: object) -> Any:
            held = (self.numbers[group][state] for group in _BY_STATE if getattr(old, group).get(state) is outcome)
            return next(held, newest)

        numbers = {group: {state: number(state, o) for state, o in getattr(new, group).items()} for group in _BY_STATE}
        last = new.last and (self.numbers["last"] if new.last is old.last else newest)
        return StoredPosition(position, numbers | {"last": last})

    def text(self) -> str:
        bare = copy(self.position)
        bare.handoff, bare.ledger = (
            evolve(bare.handoff, last=None, outcomes={}, before_tasks={}, failures={}),
            _NO_ERRORS,
        )
        numbers = {group: [*self.numbers[group].items()] for group in _BY_STATE} | {"last": self.numbers["last"]}
        return dumps(to_data(bare) | {"entries": {name: held for name, held in numbers.items() if held}})

    def changed_errors(self, ledger: Ledger) -> list[tuple[int, str]]:
        """The number and text of each entry that the next ledger has changed or added."""
        if ledger is self.position.ledger:
            return []
        changed = ledger.entries.changed_since(self.position.ledger.entries)
        return [(number, dumps(to_data(entry))) for number, entry in changed]


def read_position(text: str, errors: Iterable[str], outcome_at: Callable[[int], str]) -> StoredPosition:
    """Raises ValueError if it is damaged."""
    try:
        data = json.loads(text)
        named, handoff = data.pop("entries"), data.setdefault("handoff", {})
        numbers = {group: dict(named.get(group, ())) for group in _BY_STATE}
        for group, by_state in numbers.items():
            handoff[group] = {state: json.loads(outcome_at(seq)) for state, seq in by_state.items()}
        handoff["last"] = json.loads(outcome_at(named["last"])) if "last" in named else None
        data["ledger"] = {"entries": list(map(json.loads, errors))}
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"its position, or an outcome that it names, cannot be read: {error!r}") from error
    return StoredPosition(from_data(data, Position), numbers | {"last": named.get("last")})
