"""A backlog on each kind of repository, with the system's git and with the newer one that `.ci/run` installs."""

import os
import shutil
from pathlib import Path

import pytest

from phasegate import Store

from backlogs import files_on, night, step_of, work, worktrees
from repositories import commit, contents, git, repository, write

NEW_GIT = Path(__file__).parents[2] / ".venv/git/bin"
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture(autouse=True, params=["old", "new"])
def which_git(request, monkeypatch, tmp_path):
    if request.param == "new":
        if not (NEW_GIT / "git").exists():
            pytest.skip("conda-forge's git is not in .venv/git")
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/git").symlink_to(NEW_GIT / "git")
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return request.param


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")


def lands(folder, monkeypatch, files, verify):
    """One task writes the files. The user's files, index and settings stay as they were."""

    def own():
        files = {
            path: digest for path, digest in contents(folder).items() if not {".git", ".phasegate"} & {*path.parts}
        }
        return files, git(folder, "ls-files", "-s"), git(folder, "config", "--list"), git(folder, "rev-parse", "HEAD")

    monkeypatch.chdir(folder)
    before = own()
    with Store(folder / ".phasegate/runs.db") as store:
        run = night("A", store=store, verify=verify)
        assert git(step_of(run, "A").cwd, "status", "-s") == ""
        work(run, "A", files)
        assert (run.state, files_on(folder), own()) == ("COMPLETED", sorted(files), before)


def shallow(project, folder):
    git(project, "clone", "-q", "--depth=1", project.as_uri(), folder)


def partial(project, folder):
    git(project, "config", "uploadpack.allowFilter", "true")
    git(project, "clone", "-q", "--filter=blob:none", "--sparse", project.as_uri(), folder)


def sparse(project, folder):
    git(project, "clone", "-q", "--sparse", project, folder)


def linked(project, folder):
    git(project, "switch", "-q", "--detach")
    git(project, "worktree", "add", folder, "main")


def set_apart(project, folder):
    git(project, "clone", "-q", "--separate-git-dir", f"{folder}.git", project, folder)
    git(folder, "config", "core.worktree", folder)


def made_with(option):
    def make(_, folder):
        git(folder.parent, "init", "-q", "-b", "main", option, folder)
        write(folder, {"deep/file": "deep"})
        commit(folder)

    return make


KINDS = {make.__name__: make for make in (shallow, partial, sparse, linked, set_apart)}
KINDS |= {"sha256": made_with("--object-format=sha256"), "reftable": made_with("--ref-format=reftable")}


@pytest.mark.parametrize(
    ("kind", "which_git"),
    [(kind, git) for kind in KINDS for git in ("old", "new") if (kind, git) != ("reftable", "old")],
    indirect=["which_git"],
)
def test_a_task_lands_from_any_kind_of_checkout(project, tmp_path, monkeypatch, kind):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    write(project, {"deep/file": "deep"})
    commit(project)
    KINDS[kind](project, folder := tmp_path / "checkout")
    lands(folder, monkeypatch, {"new": "new"}, ["grep deep deep/file", "git log --oneline"])


@pytest.mark.parametrize("has_own_storage", [False, True])
def test_git_lfs(project, tmp_path, monkeypatch, has_own_storage):
    need("git-lfs")
    git(project, "lfs", "install", "--local")
    if has_own_storage:
        git(project, "config", "lfs.storage", tmp_path / "storage")
    git(project, "lfs", "track", "*.bin")
    write(project, {"old.bin": "old and large"})
    commit(project)
    verify = ["grep large old.bin", "[ ! -e new.bin ] || grep large new.bin", "git lfs prune"]
    lands(project, monkeypatch, {"new.bin": "new and large"}, verify)
    assert git(project, "show", "phasegate/night:new.bin").startswith("version https://git-lfs")
    assert git(project, "cat-file", "--filters", "phasegate/night:new.bin") == "new and large"


def test_git_crypt(project, monkeypatch):
    need("git-crypt")
    git(project, "crypt", "init")
    write(project, {".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "old.key": "old plain"})
    commit(project)
    lands(project, monkeypatch, {"new.key": "new plain"}, ["grep plain old.key", "! grep -L plain *.key | grep ."])
    assert git(project, "cat-file", "blob", "phasegate/night:new.key").startswith("\0GITCRYPT")
    assert git(project, "cat-file", "--filters", "phasegate/night:new.key") == "new plain"


def test_the_repositorys_own_filters_line_endings_and_excludes(project, monkeypatch):
    for way in ("clean", "smudge"):
        git(project, "config", f"filter.rot.{way}", 'tr "a-z" "n-za-m"')
    git(project, "config", "core.autocrlf", "true")
    write(project, {".git/info/attributes": "*.rot filter=rot\n", ".git/info/exclude": "junk\n", "old.rot": "old"})
    commit(project)
    verify = ["grep old old.rot", "git check-ignore junk", "[ $(wc -c < list.txt) = 10 ]"]
    lands(project, monkeypatch, {"new.rot": "new\r\n"}, verify)
    assert git(project, "cat-file", "-s", "phasegate/night:new.rot") == "4"
    assert git(project, "show", "phasegate/night:new.rot") == "arj"


def test_no_hook_runs_from_a_file_or_from_settings(project, store, tmp_path):
    for event in ("reference-transaction", "post-index-change", "post-checkout"):
        write(project, {f".git/hooks/{event}": f"#!/bin/sh\ntouch {tmp_path}/ran"})
        (project / ".git/hooks" / event).chmod(0o755)
        git(project, "config", "--add", "hook.mine.event", event)
    git(project, "config", "hook.mine.command", f"touch {tmp_path}/ran #")
    work(run := night("A", store=store), "A", {"a": ""})
    assert (run.state, (tmp_path / "ran").exists()) == ("COMPLETED", False)


def test_a_submodule_is_filled_and_only_a_move_to_a_commit_that_the_user_has_lands(project, store, tmp_path):
    library = repository(tmp_path / "library", {"lib.txt": "first"})
    write(library, {"lib.txt": "second"})
    commit(library)
    git(project, *LOCAL, "submodule", "add", "-q", library, "library")
    git(project / "library", "checkout", "-q", "HEAD~")
    commit(project)
    shutil.rmtree(library)
    before, second = contents(project / ".git/modules"), git(project / "library", "rev-parse", "main")
    run = night("A", store=store, verify="test -s library/lib.txt")
    inner = Path(step_of(run, "A").cwd, "library")
    work(run, "A", {"library/lib.txt": "edited"})
    assert "library/lib.txt is inside the submodule" in step_of(run, "A").prompt
    commit(inner)
    work(run, "A", {})
    assert "which the project's own copy of it lacks" in step_of(run, "A").prompt
    git(inner, "checkout", "-q", second)
    work(run, "A", {})
    assert (run.state, git(project, "rev-parse", "phasegate/night:library")) == ("COMPLETED", second)
    assert (worktrees(project), contents(project / ".git/modules")) == ([], before)
