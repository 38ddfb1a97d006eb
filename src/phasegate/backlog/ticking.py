"""Tick a task's boxes in a tree's copy of its tasks file. This is done after the merge, so it never conflicts."""

from collections.abc import Callable, Sequence

from phasegate.contract.tasks import Origin
from phasegate.evidence.git import git
from phasegate.evidence.objects import Change, Objects
from phasegate.tasks import boxes
from phasegate.tasks.identity import MARKDOWN


def with_tick(objects: Objects, tree: str, task: Origin | None) -> str:
    return _edited(objects, tree, task.file, lambda text: boxes.ticked(text, task)) if task else tree


def without_tick(objects: Objects, tree: str, task: Origin | None, parent: str) -> str:
    """The tree with the task's boxes as they are in the commit `parent`."""
    if not (task and (before := markdown_in(objects, parent, task.file))):
        return tree
    return _edited(objects, tree, task.file, lambda text: boxes.unticked(text, task, before[1]))


def lacking_in(objects: Objects, tree: str, tasks: Sequence[Origin]) -> list[Origin]:
    """Those tasks of Markdown files that the tree's copies lack, so that there is no box to tick."""
    files = {path: markdown_in(objects, tree, path) for path in {task.file for task in tasks}}
    there = {task for path, found in files.items() if found for task in boxes.items_in(path, found[1])}
    return [task for task in tasks if task.file.lower().endswith(MARKDOWN) and task not in there]


def markdown_in(objects: Objects, tree: str, path: str) -> tuple[str, str] | None:
    """A file's mode and text. None unless the tree has it, and it is an ordinary Markdown file."""
    if path.startswith("/") or not path.lower().endswith(MARKDOWN):
        return None
    entry = _git(objects, "ls-tree", "--full-tree", tree, "--", path).split()
    return (entry[0], _git(objects, "cat-file", "blob", entry[2])) if entry and entry[0].startswith("100") else None


def _edited(objects: Objects, tree: str, path: str, edit: Callable[[str], str]) -> str:
    if not (found := markdown_in(objects, tree, path)) or (text := edit(found[1])) == found[1]:
        return tree
    blob = _git(objects, "hash-object", "-w", "--stdin", stdin=text).strip()
    return objects.with_changes(tree, [Change(path, "", f"{found[0]} {blob}")])


def _git(objects: Objects, *arguments: str, stdin: str = "") -> str:
    printed = git(*arguments, cwd=objects.folder, env=objects.env, stdin=stdin.encode(errors="surrogateescape"))
    return printed.decode(errors="surrogateescape")
