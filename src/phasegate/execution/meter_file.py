"""A meter's figure in a file, so that the next driver can count what a killed one's attempt had used.

The file holds numbers alone. It is removed only after its figure is committed, so whoever finds it asks the trail
whether that has happened.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress

from attrs import astuple, evolve, frozen

from phasegate.contract.events import CUT_OFF, Usage, added
from phasegate.contract.trail import Entry
from phasegate.storage.folder import RunFolder

EntriesAfter = Callable[[int], Iterable[Entry]]
_NAME = "usage.json"


@frozen
class MeterFile:
    folder: RunFolder

    def write(self, seq: int, usage: Usage) -> None:
        """`seq` is the run's last entry as the attempt began."""
        with suppress(OSError):  # The meter still has the figure, and a full disk is for the commit to report.
            partial = self.folder.make_logs() / f"{_NAME}.partial"
            partial.write_text(json.dumps([seq, *astuple(usage)]), encoding="ascii")
            partial.replace(self.folder.logs / _NAME)

    def uncounted(self, entries_after: EntriesAfter) -> Usage | None:
        """The figure, unless an entry has carried it since. More may have been used after it was written."""
        try:
            seq, *figures = json.loads((self.folder.logs / _NAME).read_bytes())
        except (OSError, ValueError):
            return None
        stated = evolve(Usage(*figures), unpriced=0)
        if any(entry.usage and evolve(entry.usage, unpriced=0) == stated for entry in entries_after(seq)):
            return None
        return added(stated, CUT_OFF)

    def remove(self) -> None:
        with suppress(OSError):
            (self.folder.logs / _NAME).unlink()
