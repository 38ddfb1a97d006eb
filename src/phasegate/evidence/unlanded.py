"""Keep with a run the files that a task's agent wrote and that do not land, since its clone is deleted."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from phasegate.evidence.objects import write_whole
from phasegate.evidence.trees import LARGE_FILE
from phasegate.evidence.work import Work

MOST_KEPT = 50 * 2**20
"""The bytes that are kept for each task. The smallest files come first."""


@frozen
class Unlanded:
    folder: Path
    """Holds the copies, each under its path in the clone."""

    @classmethod
    def of(cls, trees_folder: Path, clone_name: str) -> "Unlanded":
        return cls(trees_folder.parent / "ignored" / clone_name / "files")

    def listed(self) -> dict[str, bool]:
        """Each path, and whether there is a copy."""
        with suppress(FileNotFoundError):
            return dict(json.loads(self.folder.with_name("list.json").read_bytes()))
        return {}

    def large(self) -> list[str]:
        """The new files that do land, and are so large that git was probably meant to ignore them."""
        with suppress(FileNotFoundError):
            return list(json.loads(self.folder.with_name("large.json").read_bytes()))
        return []

    def note_large(self, work: Work, new: Iterable[str]) -> None:
        large = [path for path in new if (file := work.cwd / path).is_file() and file.lstat().st_size > LARGE_FILE]
        if large != self.large():
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder.with_name("large.json"), json.dumps(large).encode())

    def keep(self, work: Work) -> None:
        """Bring the copies up to date with the clone, of which a tree has just been taken."""
        before, sizes, room = self.listed(), {}, MOST_KEPT
        for path in work.unlanded(before):
            with suppress(OSError):
                sizes[path] = (work.cwd / path).lstat().st_size
        if not (sizes or before):
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        listed = dict.fromkeys(sorted(sizes), False)
        for path in sorted(sizes, key=sizes.__getitem__):
            if (room := room - sizes[path]) >= 0:
                with suppress(OSError):  # Then the list says that there is no copy.
                    (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(work.cwd / path, self.folder / path, follow_symlinks=False)
                    listed[path] = True
        write_whole(self.folder.with_name("list.json"), json.dumps(listed).encode())
