"""Keep with a run the files that a task's agent wrote and that do not land, since its clone is deleted."""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from phasegate.evidence.objects import write_whole
from phasegate.evidence.trees import LARGE_FILE
from phasegate.evidence.work import Work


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

    def earlier(self) -> list[Path]:
        """The folders that hold the copies from each earlier clone of the same name."""
        return sorted(self.folder.parent.glob("earlier-*"))

    def set_aside(self) -> None:
        """The clone is about to be made anew. `keep` would take its files' absence for their deletion."""
        if any(self.listed().values()) and self.folder.is_dir():
            self.folder.rename(self.folder.with_name(f"earlier-{len(self.earlier()) + 1}"))
        self.folder.with_name("list.json").unlink(missing_ok=True)

    def note_large(self, work: Work, new: Iterable[str]) -> None:
        large = [path for path in new if (file := work.cwd / path).is_file() and file.lstat().st_size > LARGE_FILE]
        if large != self.large():
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder.with_name("large.json"), json.dumps(large).encode())

    def keep(self, work: Work) -> None:
        """Bring the copies up to date with the clone, of which a tree has just been taken."""
        before, sizes, room = self.listed(), {}, LARGE_FILE
        for path in work.unlanded(before):
            with suppress(OSError):
                sizes[path] = (work.cwd / path).lstat().st_size
        if not (sizes or before):
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        listed = dict.fromkeys(sorted(sizes), False)
        for path in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[path]
            with suppress(OSError):  # Then the list says that there is no copy, and the clone is not deleted.
                _copy(work.cwd / path, self.folder / path, may_link=room < 0)
                listed[path] = True
        write_whole(self.folder.with_name("list.json"), json.dumps(listed).encode())


def _copy(source: Path, target: Path, *, may_link: bool) -> None:
    """A hard link takes no time or room, but shares a later edit in place, so it is only for what is large."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if may_link and not source.is_symlink():
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target, follow_symlinks=False)
