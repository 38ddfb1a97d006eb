"""The concern `large-file`: the work adds a file that would stay in the repository's history for good."""

from collections.abc import Iterator

from phasegate.evidence.objects import Change
from phasegate.judges.file_concern import FileConcern
from phasegate.judges.watcher import Watcher

_MB, _MOST_MB = 1_000_000, 10


class LargeFile(FileConcern):
    name = "large-file"

    def evidence(self, watcher: Watcher, changes: list[Change]) -> Iterator[str]:
        added = [change for change in changes if change.is_new]
        sizes = watcher.trees.objects.sizes(change.new.split()[1] for change in added) if added else []
        for change, size in zip(added, sizes, strict=True):
            if size > _MOST_MB * _MB:
                yield f"{change.path} is new, and has {size / _MB:,.1f} MB."
