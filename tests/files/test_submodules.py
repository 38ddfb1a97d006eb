"""The files of a submodule or a nested repository are watched like any others."""

import shutil

import pytest
from files.projects import moves, plain_project, watching, worked

from phasegate.evidence.trees import Trees

from repositories import commit, contents, git, repository, write

FILES = {"a.py": "one\n", "sub/b.py": "two\n", ".gitignore": "*.log\n"}
SUBMODULE = ("-c", "protocol.file.allow=always", "submodule", "-q")


@pytest.fixture
def project(tmp_path):
    return plain_project(tmp_path / "project")


@pytest.fixture
def lib(project, tmp_path):
    """A submodule, which has one of its own at `deep`."""
    origin = repository(tmp_path / "origin", FILES)
    git(origin, *SUBMODULE, "add", repository(tmp_path / "deep", FILES), "deep")
    commit(origin)
    git(project, *SUBMODULE, "add", origin, "lib")
    git(project, *SUBMODULE, "update", "--init", "--recursive")
    commit(project)
    return project / "lib"


@pytest.fixture
def trees(project, tmp_path):
    return Trees(project, tmp_path / "run")


def since(trees, tree):
    return [change.path for change in trees.objects.changes(tree, trees.take())]


@pytest.mark.parametrize("path", ["lib", "lib/deep", "nested", "lib/nested"])
def test_each_edit_is_named_and_nothing_is_written_to_a_repository(project, lib, trees, path):
    folder = repository(project / path, FILES) if "nested" in path else project / path
    before = contents(project)
    clean = trees.take()
    write(folder, {"a.py": "1\n", "new.py": "x", "sub/b.py": None, "x.log": "", "__pycache__/a.pyc": ""})
    assert since(trees, clean) == [f"{path}/a.py", f"{path}/new.py", f"{path}/sub/b.py"]
    edited = trees.take()
    write(folder, {"a.py": "2\n"})
    assert since(trees, edited) == [f"{path}/a.py"]
    write(folder, {"x.log": None, "__pycache__/a.pyc": None})
    git(project, "apply", stdin=trees.patch(trees.take(), clean))
    assert trees.take() == clean
    assert contents(project) == before


def test_a_commit_there_is_no_change_and_hides_none(lib, trees):
    clean = trees.take()
    commit(lib)
    assert trees.take() == clean
    write(lib, {"a.py": "1\n"})
    commit(lib)
    assert since(trees, clean) == ["lib/a.py"]


def test_an_empty_submodule_is_watched_once_it_is_filled(project, lib, trees):
    git(project, *SUBMODULE, "deinit", "-f", "lib")
    empty = trees.take()
    git(project, *SUBMODULE, "update", "--init")
    assert since(trees, empty) == ["lib/.gitignore", "lib/.gitmodules", "lib/a.py", "lib/sub/b.py"]


def test_a_new_repository_is_a_change_even_in_the_place_of_a_file(project, trees):
    write(project, {"was_a_file": "x"})
    before = trees.take()
    write(project, {"was_a_file": None, "fresh/x.py": "x"})
    repository(project / "was_a_file", {"y.py": "y"})
    git(project / "fresh", "init")
    assert since(trees, before) == ["fresh/x.py", "was_a_file", "was_a_file/y.py"]


def test_the_submodule_says_which_of_its_files_are_ignored(project, lib, trees):
    write(project, {".gitignore": "a.py\nlib\n", ".git/modules/lib/info/exclude": "secret\n", "lib/secret": "x"})
    clean = trees.take()
    write(lib, {"a.py": "1\n", "secret": "y"})
    assert since(trees, clean) == ["lib/a.py"]


def test_a_submodule_that_is_odd_damaged_or_deleted_can_be_compared(project, lib, trees):
    (lib / "sub").rename(lib / "moved")
    (lib / "sub").symlink_to("moved")
    write(lib, {"a.py": None, "deep/.git": None, "deep/.git/junk": ""})
    before = trees.take()
    shutil.rmtree(lib)
    shutil.rmtree(project / ".git/modules")
    counts = trees.objects.line_counts(before, trees.take())
    assert counts["lib/moved/b.py"] == counts["lib/sub"] == counts["lib/deep/a.py"] == (0, 1)


def test_a_folder_of_the_repository_watches_only_the_submodules_in_it(project, lib, tmp_path):
    git(project, *SUBMODULE, "add", tmp_path / "deep", "app/own")
    trees = Trees(project / "app", tmp_path / "run")
    clean = trees.take()
    write(project, {"lib/a.py": "1\n", "app/own/a.py": "1\n"})
    assert since(trees, clean) == ["own/a.py"]
    assert "own/a.py" in trees.tracked()


def test_an_index_that_holds_a_submodule_as_a_commit_shows_no_false_change(project, lib, trees):
    repository(project / "nested", FILES)
    trees.take()
    (home,) = (index.parent for index in trees.folder.glob("*/index"))
    write(home, {"enters": None, "tree": None, "index": (project / ".git/index").read_bytes()})
    assert trees.take() == git(project, "rev-parse", "HEAD^{tree}")


def test_work_in_a_submodule_counts_and_a_reviewers_edit_there_is_overruled(project, lib):
    run = worked(project, watching(), {"lib/a.py": "1\n"}, reviews=[{"lib/sub/b.py": "2\n"}])
    steps = [(e.objectors, e.changed) for e in run.trail if e.step and e.changed]
    assert steps == [((), ("lib/a.py",)), (("read_only",), ("lib/sub/b.py",))]


def test_what_a_read_only_command_makes_in_a_submodule_breaks_no_seal(project, lib):
    machine = watching(TEST={"run": "echo $$ > lib/built"})
    assert "TEST SUCCESS DONE" in moves(run := worked(project, machine, {"code": "new\n"}))
    assert not any(entry.objectors for entry in run.trail)
