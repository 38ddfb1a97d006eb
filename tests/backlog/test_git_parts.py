import os
import shutil
from pathlib import Path

import pytest

from phasegate.backlog import branch as branches
from phasegate.backlog.branch import Branch, BranchError, branch_name
from phasegate.backlog.merging import Merger
from phasegate.backlog.places import forget_worktree
from phasegate.backlog.repository import OwnRepository
from phasegate.evidence.git import Repository
from phasegate.evidence.import_paths import import_paths
from phasegate.evidence.objects import Objects

import repositories
from backlogs import worktrees
from repositories import git, write


def commit(folder, files):
    write(folder, files)
    repositories.commit(folder)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def merger(project, tmp_path):
    objects = Objects(tmp_path / "objects", project / ".git")
    objects.create()
    return Merger(Repository.find(project), objects)


def merged(merger, *, branch, task):
    """The merge of two changes, and a clone that held the task's files and has been given the merged ones."""
    project = merger.repository.top
    base, tip = git(project, "rev-parse", "HEAD"), commit(project, branch)
    clone = OwnRepository(merger.repository, project.parent / "task")
    clone.check_out(base)
    mine = commit(clone.path, task)
    git(project, "fetch", "-q", clone.path, "HEAD")
    work = merger.tree_of(mine)
    write(clone.path, {".env": "kept"})
    merge = merger.merge(base, work, tip)
    for _ in range(2):
        clone.change_files(merger.objects, work, merge.tree, head=tip)
    assert ((clone.path / ".env").read_text(), git(clone.path, "rev-parse", "HEAD^")) == ("kept", tip)
    return merge, clone.path


def test_a_clean_merge_has_both_changes(merger):
    merge, folder = merged(merger, branch={"a": "a", "list.txt": None}, task={"b": "b"})
    assert (merge.marked, merge.overridden) == ((), ())
    assert (sorted(path.name for path in folder.glob("[a-z]*")), git(folder, "status", "-s")) == (["a", "b"], "?? b")


def test_a_conflict_leaves_markers(merger):
    merge, folder = merged(merger, branch={"list.txt": "ours\n"}, task={"list.txt": "theirs\n"})
    assert (merge.marked, merge.overridden) == (("list.txt",), ())
    assert (folder / "list.txt").read_text().splitlines()[1:4] == ["ours", "=======", "theirs"]


@pytest.mark.parametrize(
    ("branch", "task", "path"),
    [
        ({"logo": "\0ours"}, {"logo": "\0theirs"}, "logo"),
        ({"list.txt": "ours\n"}, {"list.txt": None}, "list.txt"),
        ({"list.txt": None}, {"list.txt": "theirs\n"}, "list.txt"),
        ({"docs": "a file"}, {"docs/page": "in a folder"}, "docs"),
        ({"docs/page": "in a folder"}, {"docs": "a file"}, "docs"),
    ],
)
def test_a_conflict_that_can_have_no_markers_gives_the_branchs_version(merger, branch, task, path):
    merge, folder = merged(merger, branch=branch, task=task)
    assert (merge.marked, merge.overridden) == ((), (path,))
    assert git(folder, "status", "-s") == ""


def test_markers_that_the_work_left_in_are_found_and_those_that_the_branch_has_are_not(merger):
    sample = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"
    commit(merger.repository.top, {"guide": sample})
    merge, _ = merged(merger, branch={}, task={"guide": sample * 2, "code": sample, "page": "Heading\n=======\n"})
    assert merge.marked == ("code",)


def test_a_spoilt_clone_is_made_anew_and_the_checkout_around_it_is_left_alone(project):
    clone, head = OwnRepository(Repository.find(project), project / "build" / "task"), git(project, "rev-parse", "HEAD")
    write(project, {"notes": "untracked"})
    for spoil in ({}, {"list.txt": "edited", "build/out": "ignored"}, {".git/HEAD": None, "stray": ""}):
        write(clone.path, spoil)
        clone.check_out(head)
        assert git(clone.path, "status", "-s", "--ignored") == ""
    assert (git(project, "status", "-s"), worktrees(project)) == ("?? notes", [])


def test_removing_a_worktree_spares_the_users_own_that_is_away(project, tmp_path):
    git(project, "worktree", "add", "--detach", tmp_path / "on-a-stick")
    shutil.rmtree(tmp_path / "on-a-stick")
    git(project, "worktree", "add", "--detach", tmp_path / "task")
    forget_worktree(Repository.find(project), tmp_path / "task")
    assert worktrees(project) == ["on-a-stick"]


def test_any_id_gives_a_branch_of_its_own_that_git_accepts(project):
    ids = [
        "night",
        "a b",
        "a-b",
        "a/b",
        "..",
        "x.lock",
        "x.lock.",
        "-f",
        "@{1}",
        "夜",
        "昼",
        "a" * 300,
        "a" * 301,
        "v1.2",
    ]
    names = [branch_name(run_id) for run_id in ids]
    for name in names:
        git(project, "branch", name)
    assert (names[0], names[-1]) == ("phasegate/night", "phasegate/v1.2")


@pytest.fixture
def branch(project, tmp_path):
    made = Branch(Repository.find(project), "phasegate/night", git(project, "rev-parse", "HEAD"), tmp_path / "record")
    made.recover()
    return made


@pytest.mark.parametrize("writes", [1, 2])
def test_a_move_that_was_cut_off_is_finished_once(project, branch, monkeypatch, writes):
    new, write_whole, left = commit(project, {"a": "a"}), branches.write_whole, [writes]

    def dying(path, data):
        write_whole(path, data)
        left[0] -= 1
        if not left[0]:
            raise KeyboardInterrupt

    monkeypatch.setattr(branches, "write_whole", dying)
    with pytest.raises(KeyboardInterrupt):
        branch.move(new, "T1")
    assert branch.recover() == branch.landed_commit("T1") == git(project, "rev-parse", branch.name) == new
    assert len(git(project, "reflog", branch.name).splitlines()) == 2


def test_the_lock_of_a_git_that_was_killed_does_not_block_the_branch(project, branch, monkeypatch):
    monkeypatch.setattr(branches, "_LOCK_PATIENCE_MS", 1)
    write(project, {".git/refs/heads/phasegate/night.lock": ""})
    branch.move(new := commit(project, {"a": "a"}), "T1")
    assert git(project, "rev-parse", branch.name) == new


def test_a_branch_that_was_moved_or_is_checked_out_is_left_where_it_is(project, branch):
    git(project, "switch", "-q", branch.name)
    with pytest.raises(BranchError, match="is checked out in"):
        branch.move(branch.base, "T1")
    theirs = commit(project, {"a": "a"})
    git(project, "switch", "-q", "main")
    with pytest.raises(BranchError, match=f"is at {theirs[:10]}"):
        branch.move(branch.base, "T1")
    assert (git(project, "rev-parse", branch.name), branch.landed_commit("T1")) == (theirs, None)


def test_the_folders_of_editable_installs_are_found(project, monkeypatch):
    site = ".venv/lib/python3.12/site-packages"
    mapping = f"MAPPING: dict[str, str] = {{'b': {str(project / 'libs/b')!r}}}\n"
    write(
        project, {f"{site}/a.pth": f"import os\n{project}/a/src\n/opt\n", f"{site}/__editable___b_finder.py": mapping}
    )
    write(project, {"pyproject.toml": "", "src/own.py": ""})
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(project / "tools"), "relative"]))
    assert import_paths(Repository.find(project)) == [Path(name) for name in ("tools", "a/src", "libs", "src")]
