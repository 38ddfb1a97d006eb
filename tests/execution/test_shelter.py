"""`git clean -x` spares `.phasegate`, and the user's git goes on as it did."""

import shutil

import pytest

from phasegate import Run, Store, drive, load_machine
from phasegate.runtime.view import logs_of

from repositories import git, repository, write
from support import single

CLEANS = load_machine(single(run="git clean -fdx"))


@pytest.fixture
def project(here):
    return repository(here, {"a.txt": "1"})


def test_a_gate_that_cleans_leaves_the_store_and_its_logs(project):
    with Store(".phasegate/runs.db") as store:
        run = drive(Run.start(CLEANS, store=store))
        assert (run.state, len(list(logs_of(run).glob("*.log")))) == ("COMPLETED", 1)
    git(project, "add", "-A")
    assert git(project, "status", "--porcelain") == ""


def test_a_run_that_has_only_started_is_spared_in_a_linked_worktree(project, tmp_path_factory):
    git(project, "worktree", "add", "-q", str(linked := tmp_path_factory.mktemp("linked") / "other"))
    with Store(linked / ".phasegate/runs.db") as store:
        Run.start(CLEANS, store=store, cwd=linked)
    git(linked, "clean", "-fdx")
    git(linked, "add", "-A")
    assert (linked / ".phasegate/runs.db").is_file()


def test_a_repository_that_is_made_anew_takes_its_files_and_spares_the_store(project):
    with Store(".phasegate/runs.db") as store:
        run = Run.start(CLEANS, store=store)
        shutil.rmtree(project / ".git")
        git(project, "init", "-q")
        git(project, "add", "-A")
        assert (git(project, "ls-files").split(), drive(run).state) == (["a.txt"], "COMPLETED")
    assert (project / ".phasegate/runs.db").is_file()


def test_the_trees_of_a_run_in_memory_are_spared(project):
    Run.start(load_machine(single(must_change=True)))
    git(project, "clean", "-fdx")
    assert (project / ".phasegate/trees").is_dir()


def test_a_folder_of_the_users_own_is_not_hidden(project):
    write(project, {".phasegate/machine.yaml": "extends: task"})
    with Store(".phasegate/runs.db") as store:
        Run.start(CLEANS, store=store)
    assert ".phasegate/machine.yaml" in git(project, "status", "--porcelain", "-uall")


def test_it_leaves_no_link_that_would_dangle_in_a_copy_of_the_project(project):
    with Store(".phasegate/runs.db") as store:
        drive(Run.start(CLEANS, store=store))
    assert (project / ".phasegate" / "runs.db").exists()
    assert not [path for path in (project / ".phasegate").rglob("*") if path.is_symlink()]
