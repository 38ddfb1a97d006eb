import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from phasegate.evidence import trees as trees_module
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.patterns import matches
from phasegate.evidence.trees import Trees

from repositories import commit, contents, git, repository, write

FILES = {"a.py": "one\n", "sub/b.py": "two\n", ".gitignore": "*.log\n.env\nbuild/\n"}


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", FILES)


@pytest.fixture
def trees(project, tmp_path):
    return Trees(project, tmp_path / "run")


def changed(trees, edit):
    """The paths in which the trees before and after an edit differ."""
    before = trees.take()
    edit() if callable(edit) else write(trees.cwd, edit)
    return [change.path for change in trees.objects.changes(before, trees.take())]


def test_the_tree_is_the_one_that_a_commit_would_have(project, trees):
    assert trees.take() == git(project, "rev-parse", "HEAD^{tree}")
    write(project, {"a.py": "1\n", "new/c.py": "three\n", "sub/b.py": None, "x.log": "ignored"})
    edited = trees.take()
    commit(project)
    assert edited == git(project, "rev-parse", "HEAD^{tree}") == trees.take()


@pytest.mark.parametrize("option", ["--no-split-index", "--split-index", "--index-version=4", "--untracked-cache"])
def test_nothing_is_written_to_the_repository(project, trees, option):
    write(project, {"a.py": "stashed\n"})
    git(project, "stash")
    write(project, {"staged.py": "x\n", ".git/hooks/post-index-change": "#!/bin/sh\ntouch hooked\n"})
    git(project, "add", "staged.py")
    git(project, "update-index", option)
    (project / ".git/hooks/post-index-change").chmod(0o755)
    before = contents(project / ".git")
    assert changed(trees, {"a.py": "edited\n", "new.py": "new\n"}) == ["a.py", "new.py"]
    assert contents(project / ".git") == before
    assert not (project / "hooked").exists()


def test_a_hooks_variables_do_not_reach_git(project, trees, monkeypatch):
    before = contents(project / ".git")
    for name, path in (("GIT_INDEX_FILE", ".git/index"), ("GIT_DIR", "nowhere"), ("GIT_WORK_TREE", "sub")):
        monkeypatch.setenv(name, str(project / path))
    assert changed(trees, {"a.py": "edited\n"}) == ["a.py"]
    assert contents(project / ".git") == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_cannot_hide_behind_a_bit_in_the_index(project, trees, flag):
    git(project, "update-index", flag, "a.py")
    assert changed(trees, {"a.py": "edited\n"}) == ["a.py"]


def test_edits_of_the_same_size_in_the_same_second_are_seen(project, trees):
    assert [changed(trees, {"a.py": f"{n:03}\n"}) for n in range(5)] == [["a.py"]] * 5


def test_what_was_ignored_at_the_start_stays_left_out(project, trees):
    write(project, {".env": "secret", "build/out": "x", "logs/only.log": "x"})
    edit = {".gitignore": "", ".env": "other", "build/more": "x", "logs/new.py": "x"}
    assert changed(trees, edit) == [".gitignore", "logs/new.py"]


def test_a_file_cannot_be_hidden_by_ignoring_it_later(project, trees):
    write(project, {"untracked.py": "x"})
    assert changed(trees, {".git/info/exclude": "*.py", "untracked.py": "edited"}) == ["untracked.py"]


def test_caches_are_left_out_even_if_they_are_tracked(project, trees):
    write(project, {".coverage": "1"})
    commit(project)
    caches = {".coverage": "2", "sub/__pycache__/b.pyc": "x", "node_modules/x/index.js": "x", ".coverage.host.1": ""}
    assert changed(trees, caches) == []
    assert trees.take() == git(project, "rev-parse", "HEAD^{tree}")


def test_the_runs_own_files_are_left_out(project):
    trees = Trees(project, project / "runs.db-files" / "1", own=[project / "runs.db"])
    assert changed(trees, {"runs.db": "x", "runs.db-files/1/log": "x"}) == []


def test_a_file_that_the_driver_prints_to_is_left_out_from_then_on(project, trees):
    take = f"from phasegate.evidence.trees import *; print(Trees(Path('.'), Path({str(trees.folder)!r})).take())"
    with (project / "out.txt").open("w") as out:
        subprocess.run([sys.executable, "-c", take], cwd=project, stdout=out, check=True)
    assert trees.take() == (project / "out.txt").read_text().strip() == git(project, "rev-parse", "HEAD^{tree}")


def test_a_path_that_is_left_out_stays_as_it_was_even_once_it_is_committed(project, trees):
    write(project, {"old.xml": "1"})
    before = trees.take()
    write(project, {"old.xml": "22", "new.xml": "1"})
    trees.leave_out(trees.objects.changes(before, trees.take()))
    write(project, {"old.xml": "333", "new.xml": "22"})
    commit(project)
    assert trees.take() == before


def test_a_subfolder_sees_only_its_own_files(project, tmp_path):
    trees = Trees(project / "sub", tmp_path / "run")
    assert trees.take() == git(project, "rev-parse", "HEAD:sub")
    assert changed(trees, {"../a.py": "x", "../c.py": "x", "b.py": "x", "d/e.py": "x"}) == ["b.py", "d/e.py"]
    assert changed(trees, {"b.py": None, "d/e.py": None}) == ["b.py", "d/e.py"]


def test_a_repository_with_no_commit_and_no_file_has_a_tree(tmp_path):
    (tmp_path / "new").mkdir()
    git(tmp_path / "new", "init")
    assert changed(Trees(tmp_path / "new", tmp_path / "run"), {"a.py": "x"}) == ["a.py"]


def test_linked_worktrees_share_the_objects_and_outlive_their_folders(project, trees, tmp_path):
    git(project, "worktree", "add", "--detach", str(tmp_path / "linked"))
    linked = Trees(tmp_path / "linked", trees.folder)
    write(linked.cwd, {"a.py": "linked\n"})
    before, after = trees.take(), linked.take()
    git(project, "worktree", "remove", "--force", str(linked.cwd))
    assert b"+linked" in Trees(linked.cwd, trees.folder).patch(before, after)
    assert trees.objects.line_counts(before, after) == {"a.py": (1, 1)}


def test_threads_can_take_trees_at_once(project, trees):
    write(project, {"new.py": "x"})
    with ThreadPoolExecutor(6) as pool:
        taken = set(pool.map(lambda _: Trees(project, trees.folder).take(), range(12)))
    commit(project)
    assert taken == {git(project, "rev-parse", "HEAD^{tree}")}


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_file_outside_a_sparse_cone_is_seen(project, trees, index):
    git(project, "sparse-checkout", "set", "--cone", index, "other")
    assert changed(trees, {"sub/b.py": "back\n", "far/c.py": "x"}) == ["far/c.py", "sub/b.py"]


def test_a_merge_in_progress_has_a_tree(project, trees):
    git(project, "checkout", "-b", "other")
    for text, branch in (("theirs\n", "main"), ("ours\n", "main")):
        write(project, {"a.py": text})
        commit(project)
        git(project, "checkout", branch)
    git(project, "merge", "other", check=False)
    assert changed(trees, {"a.py": "both\n"}) == ["a.py"]
    assert changed(Trees(project / "sub", trees.folder), {"b.py": "x"}) == ["b.py"]


def test_special_files_are_passed_over(project, trees):
    def edit():
        write(project, {"a.py": None})
        os.mkfifo(project / "a.py")
        os.mkfifo(project / "pipe")

    assert changed(trees, edit) == ["a.py"]


def test_a_new_repository_in_a_watched_folder_hides_no_edit(project, tmp_path):
    first = Trees(project / "sub", tmp_path / "run").take()
    git(project / "sub", "init")
    write(project, {"sub/b.py": "edited", "sub/c.py": "new"})
    trees = Trees(project / "sub", tmp_path / "run")
    assert [change.path for change in trees.objects.changes(first, trees.take())] == ["b.py", "c.py"]


def test_files_folders_and_links_can_replace_each_other(project, trees):
    def edit():
        write(project, {"a.py": None})
        write(project, {"a.py/inner": "x"})
        shutil.move(project / "sub", project / "moved")
        (project / "sub").symlink_to("moved")

    assert changed(trees, edit) == ["a.py", "a.py/inner", "moved/b.py", "sub", "sub/b.py"]


@pytest.mark.parametrize("where", [".", "sub"])
def test_git_applies_a_patch_of_any_names_and_contents(project, tmp_path, where):
    trees = Trees(project / where, tmp_path / "run")
    before = trees.take()
    edit = {"é t\tb\n.py": "x\n", "-rf": "x", ":(top)*": "x", "data.bin": b"\0\1\2", os.fsdecode(b"\xff"): b"\xff\n"}
    write(trees.cwd, edit | {".gitattributes": "* -diff\n"})
    after = trees.take()
    counts = trees.objects.line_counts(before, after, ["data.bin", "-rf", ":(top)*"])
    assert counts == {"data.bin": None, "-rf": (1, 0), ":(top)*": (1, 0)}
    git(trees.cwd, "apply", "-R", stdin=trees.patch(before, after))
    assert trees.take() == before


def test_changes_can_be_carried_into_another_tree(project, trees):
    start = trees.take()
    write(project, {"a.py": "mine\n"})
    before = trees.take()
    write(project, {"sub/b.py": None, "c.py": "theirs\n"})
    after = trees.take()
    carried = trees.objects.with_changes(start, trees.objects.changes(before, after))
    assert [change.path for change in trees.objects.changes(carried, after)] == ["a.py"]
    assert trees.objects.has([start, carried])
    assert not trees.objects.has([start, "1" * 40])


def test_a_large_new_file_is_warned_of(trees, caplog, monkeypatch):
    monkeypatch.setattr(trees_module, "LARGE_FILE", 10)
    changed(trees, {"dump.sql": "x" * 11})
    assert "dump.sql" in caplog.text


def test_a_folder_outside_a_repository_or_ignored_by_it_is_refused(project, tmp_path):
    write(tmp_path, {"plain/a": "", "project/build/deep/a": ""})
    for folder, cause in (("plain", "no repository"), ("project/build", "ignores"), ("project/build/deep", "ignores")):
        with pytest.raises(RepositoryNotFound, match=cause) as refused:
            Trees(tmp_path / folder, tmp_path / "run").take()
        assert refused.value.exit_code == 3


def test_a_failure_of_git_is_never_an_empty_answer(project, trees, monkeypatch):
    trees.take()
    shutil.rmtree(project / ".git")
    with pytest.raises(GitError, match="not a git repository"):
        trees.take()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(GitError, match="could not be run"):
        trees.take()


@pytest.mark.parametrize(
    "patterns",
    [["test_*.py"], ["/test_a.py"], ["tests/"], ["tests/*.py"], ["**/deep/*"], ["*.py", "!src/*"], ["tests"]],
)
def test_patterns_match_what_git_would_ignore(project, patterns):
    paths = ["test_a.py", "tests/test_a.py", "tests/deep/b.py", "src/tests/c.txt", "src/a.py", "tests.py"]
    write(project, {".gitignore": "\n".join(patterns)})
    ignored = git(project, "check-ignore", "--no-index", *paths).splitlines()
    assert [path for path in paths if matches(tuple(patterns), path)] == ignored
