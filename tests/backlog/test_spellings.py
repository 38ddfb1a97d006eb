"""Names that macOS takes for one: those that differ in case, or in how an accent is encoded.

These run on any disk. Git's `core.ignoreCase`, and names that are given in two forms, stand in for such a one.
"""

from pathlib import Path

import pytest

from phasegate import PhasegateError, Run
from phasegate.backlog.places import forget_worktree
from phasegate.evidence.git import Repository
from phasegate.evidence.patterns import matches
from phasegate.evidence.trees import Trees

from backlogs import night, step_of, work, worktrees
from repositories import commit, git, write

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.mark.parametrize(("old", "new", "landed"), [("src/app", "src/App", "src/App"), ("src", "Src", "Src/app")])
def test_a_rename_of_case_alone_lands(project, store, old, new, landed):
    write(project, {"src/app": "code"})
    commit(project)
    git(project, "config", "core.ignoreCase", "true")
    run = night("a", store=store)
    cwd = Path(step_of(run, "a").cwd)
    (cwd / old).rename(cwd / new)
    work(run, "a", {".ENV": "Git ignores this, in any case."})
    files = git(project, "ls-tree", "-r", "--name-only", "phasegate/night").split()
    assert set(files) == {".gitignore", "list.txt", landed}


def test_a_rename_of_case_alone_is_seen_though_the_old_name_still_answers(project, tmp_path):
    git(project, "config", "core.ignoreCase", "true")
    trees = Trees(project, tmp_path / "trees")
    before = trees.take()
    write(project, {"List.txt": (project / "list.txt").read_text()})
    changes = trees.objects.changes(before, trees.take())
    assert {change.path: change.is_new for change in changes} == {"List.txt": True, "list.txt": False}


def test_tasks_whose_ids_differ_only_in_case_share_no_folder_or_ref(project, store):
    run = night("Api", "api", "API", store=store, jobs=3)
    folders = {name: Path(step_of(run, name).cwd) for name in ("Api", "api", "API")}
    assert len({folder.name.lower() for folder in folders.values()}) == 3
    for name, folder in folders.items():
        write(folder, {"mine": name})
    Run.open(store, "night").cancel("No.")
    for name, folder in folders.items():
        assert git(project, "show", f"refs/phasegate/night/tasks/{folder.name}:mine") == name


def test_tasks_that_already_have_such_folders_keep_them(project, store):
    run = night("A", "a", store=store, jobs=2)
    write(project / ".phasegate/runs.db-files/1-night/locks/tasks", {"A": "", "a": ""})
    assert [Path(step_of(run, name).cwd).name for name in "Aa"] == ["A", "a"]


def test_a_run_is_refused_a_branch_that_differs_from_another_only_in_case(project, store):
    git(project, "config", "core.ignoreCase", "true")
    git(project, "branch", "phasegate/Night")
    with pytest.raises(PhasegateError, match="phasegate/Night already"):
        night("a", store=store)


@pytest.mark.parametrize(("ours", "gits"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_a_path_is_recognised_however_its_accents_are_encoded(project, tmp_path, ours, gits):
    assert matches((f"{ours}/*.py",), f"{gits}/test.py")

    trees = Trees(project, tmp_path / "trees", [project / f"{ours}.db"])
    before = trees.take()
    write(project, {f"{gits}.db": "The store."})
    assert trees.take() == before

    git(project, "worktree", "add", "--detach", tmp_path / ours / "task")
    record = project / ".git/worktrees/task/gitdir"
    record.write_text(record.read_text().replace(ours, gits))
    forget_worktree(Repository.find(project), tmp_path / ours / "task")
    assert worktrees(project) == []
