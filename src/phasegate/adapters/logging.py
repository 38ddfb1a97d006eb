"""A listener for the standard `logging` module, and the fields that it shares with the spans."""

import logging

from phasegate.contract.events import Usage
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import STOPS
from phasegate.text.phrases import one_line

__all__ = ["log_entry"]

_log = logging.getLogger("phasegate.trail")

Fields = dict[str, str | int | float | None]


def log_entry(entry: Entry) -> None:
    """Log an entry to `phasegate.trail`. Every record has every field, so any format can name them."""
    if entry.fault or entry.stop_code:
        level = logging.WARNING
    else:
        level = logging.DEBUG if entry.kind in (Kind.ATTEMPT, Kind.CHECKPOINT) else logging.INFO
    if _log.isEnabledFor(level):
        said = entry.reason or f"{entry.kind.capitalize()} in {entry.source or entry.target}."
        _log.log(level, "Run %s: %s", entry.run_id, one_line(said, 500), extra=fields_of(entry))


def fields_of(entry: Entry) -> Fields:
    """An entry's facts. What an agent or a command wrote is left out: it stays in the trail."""
    usage = entry.usage or Usage()
    return {
        "phasegate.run_id": entry.run_id,
        "phasegate.seq": entry.seq,
        "phasegate.kind": str(entry.kind),
        "phasegate.state": entry.source,
        "phasegate.step": entry.step,
        "phasegate.attempt": entry.attempt,
        "phasegate.task": entry.task,
        "phasegate.code": entry.code and str(entry.code),
        "phasegate.target": entry.target,
        "phasegate.rule": entry.rule,
        "phasegate.overruled": entry.withheld or entry.claim is not None,
        "phasegate.exit_code": _exit_code(entry),
        "phasegate.cost": usage.cost,
        "phasegate.input_tokens": usage.input_tokens,
        "phasegate.output_tokens": usage.output_tokens,
    }


def _exit_code(entry: Entry) -> int | None:
    """The run's if the entry stops it, and otherwise the fault's or the command's."""
    if entry.target in STOPS:
        return entry.stop_code or 0
    return entry.fault.exit_code if entry.fault else entry.exit_code
