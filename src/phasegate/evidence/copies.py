"""A throwaway copy of a checkout, with its ignored dependencies, in which tests can be run on other files.

The checkout itself is only read. Whatever in the copy would lead back to it is pointed at the copy.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from phasegate.evidence.cargo import shared_build_folders
from phasegate.evidence.git import TIME_LIMIT, git, joined, run_git
from phasegate.evidence.objects import WHOLE_INDEX, Objects
from phasegate.evidence.test_side import Edit
from phasegate.evidence.waiting import raise_if_ended

_CP = ("cp", "-a", "--reflink=auto") if sys.platform == "linux" else ("cp", "-a")
"""A program does the copying, since this process would lose SQLite's locks by closing a file of a store."""
_NOT_INHERITED = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE)|CARGO_(BUILD_)?(TARGET|BUILD)_DIR")
_LARGEST_SCRIPT = 2**20


@frozen
class Copy:
    """Its methods may raise `OSError` and `GitError`."""

    original: Path
    top: Path

    def moved(self, text: str) -> str:
        """The text with each path into the original as one into the copy."""
        return re.sub(rf"(?<![\w.-]){re.escape(str(self.original))}(?![\w.-])", lambda _: str(self.top), text)

    def environment(self, given: Mapping[str, str], imports: Iterable[Path]) -> dict[str, str]:
        """The variables for a command in the copy. `imports` are the folders that Python must look in first."""
        kept = ((name, value) for name, value in given.items() if not _NOT_INHERITED.fullmatch(name))
        env = {name: value if name.startswith("PHASEGATE_") else self.moved(value) for name, value in kept}
        if paths := [str(self.top / folder) for folder in imports]:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, env.get("PYTHONPATH")]))
        cwd = Path(env.get("PWD", self.top))
        env |= dict.fromkeys(shared_build_folders(env, self.top, cwd), str(self.top / "target"))
        return env | {"UV_NO_SYNC": "1", "PYTHONDONTWRITEBYTECODE": "1"}

    def edit(self, objects: Objects, edits: Sequence[Edit], prefix: str) -> None:
        """`prefix` is the way from the top to where the edits' paths start."""
        self.remove(prefix + edit.path for edit in edits)
        if stored := [edit for edit in edits if edit.text is None and not edit.removes]:
            env = objects.env | {"GIT_WORK_TREE": str(self.top), "GIT_INDEX_FILE": f"{self.top}.index"}
            entries = joined(f"{edit.entry}\t{prefix}{edit.path}" for edit in stored)
            git(*WHOLE_INDEX, "update-index", "-z", "--index-info", cwd=self.top, env=env, stdin=entries)
            git(*WHOLE_INDEX, "checkout-index", "-a", "-f", cwd=self.top, env=env)
        for edit in edits:
            if edit.text is not None:
                self.write(prefix + edit.path, edit.text.encode())

    def write(self, path: str, data: bytes) -> Path:
        if not self._holds(file := self.top / path):
            raise OSError(f"{path} is behind a link that leads out of the copy")
        self.remove([path])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return file

    def remove(self, paths: Iterable[str]) -> None:
        """What is written in a file's place has a fresh time, so that no tool reuses what it built from the other."""
        for file in filter(self._holds, (self.top / path for path in paths)):
            if file.is_symlink() or file.is_file():
                file.unlink()
            # Python trusts its bytecode if the source has the same size and was written in the same second.
            shutil.rmtree(file.parent / "__pycache__", ignore_errors=True)

    def _holds(self, file: Path) -> bool:
        return Path(os.path.realpath(file.parent)).is_relative_to(self.top)

    def repoint(self) -> None:
        """Mend the links and the virtual environments, which would otherwise run the original's files."""
        for folder, folders, files in os.walk(self.top):
            for link in filter(Path.is_symlink, (Path(folder, name) for name in (*folders, *files))):
                source = self.original / link.relative_to(self.top)
                target = self.moved(os.path.normpath(source.parent / link.readlink()))
                if target != os.path.normpath(link.parent / link.readlink()):
                    link.unlink()
                    link.symlink_to(target)
            if "pyvenv.cfg" in files:
                self.repoint_venv(Path(folder))

    def repoint_venv(self, venv: Path) -> None:
        """Its scripts name the Python that runs them, and its editable installs name their code."""
        for pattern in ("bin/*", "lib/*/site-packages/*.pth", "lib/*/site-packages/__editable__*.py"):
            for file in venv.glob(pattern):
                self._rewrite(file)

    def _rewrite(self, file: Path) -> None:
        if self._holds(file) and file.is_file() and not file.is_symlink() and file.stat().st_size < _LARGEST_SCRIPT:
            text = os.fsdecode(file.read_bytes())
            if "\0" not in text and (moved := self.moved(text)) != text:
                file.write_bytes(os.fsencode(moved))


@contextmanager
def copy_of(original: Path, without: Collection[Path] = ()) -> Iterator[Copy]:
    """`original` is the top of a checkout. The copy has git data of its own, which borrows the original's objects."""
    original = original.resolve()
    with tempfile.TemporaryDirectory(prefix="phasegate-copy-", ignore_cleanup_errors=True) as scratch:
        copy = Copy(original, Path(scratch).resolve() / (original.name or "top"))
        # Few suites ask git anything, so one that git cannot serve is still run.
        if not run_git("clone", "-q", "--shared", "-n", str(original), str(copy.top), cwd=Path(scratch)).returncode:
            run_git("config", "--remove-section", "remote.origin", cwd=copy.top)
            run_git("read-tree", "HEAD", cwd=copy.top)
        _copy(original, copy.top, {original / ".git", copy.top.parent, *(path.resolve() for path in without)})
        copy.repoint()
        yield copy


def _copy(source: Path, target: Path, without: Collection[Path]) -> None:
    raise_if_ended()
    target.mkdir(exist_ok=True)
    entries = [entry for entry in source.iterdir() if entry not in without]
    parents = [entry for entry in entries if any(path.is_relative_to(entry) for path in without)]
    if whole := [str(entry) for entry in entries if entry not in parents]:
        complaint = "it did not finish in time"
        with suppress(subprocess.TimeoutExpired):
            ended = subprocess.run([*_CP, *whole, str(target)], capture_output=True, timeout=TIME_LIMIT, check=False)
            complaint = (ended.stderr.decode(errors="replace") or "`cp` failed") if ended.returncode else ""
        if complaint:
            raise OSError(complaint)
    for parent in parents:
        _copy(parent, target / parent.name, without)
