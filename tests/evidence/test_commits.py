import pytest

from phasegate.evidence.commits import changes_to
from phasegate.evidence.git import GitError
from phasegate.evidence.objects import Objects

from repositories import git, repository, write


class Branch:
    def __init__(self, folder):
        (folder / "project").mkdir()
        self.project = repository(folder / "project", {"a": "0", "b": "0"})
        self.objects = Objects(folder / "objects", self.project / ".git")
        self.objects.create()
        self.first = git(self.project, "rev-parse", "HEAD")

    def commit(self, title, **files):
        write(self.project, files)
        git(self.project, "add", "-A")
        git(self.project, "commit", "-q", "--allow-empty", "-m", title)
        return git(self.project, "rev-parse", "HEAD")

    def changes(self, last, paths="ab"):
        return [(title, change.path) for title, change in changes_to(set(paths), self.objects, self.first, last)]


@pytest.fixture
def branch(tmp_path):
    return Branch(tmp_path)


def test_the_changes_to_some_paths_come_latest_first(branch):
    one, _, three = branch.commit("One\tmore", a="1", b="1"), branch.commit("Two"), branch.commit("Three", a="3", c="3")
    assert branch.changes(three) == [("Three", "a"), ("One\tmore", "a"), ("One\tmore", "b")]
    assert (branch.changes(one, "b"), branch.changes(branch.first)) == ([("One\tmore", "b")], [])


def test_git_prints_each_commit_once_however_many_tasks_ask(branch, monkeypatch):
    printed, ask = [], Objects.git
    monkeypatch.setattr(Objects, "git", lambda *arguments: printed.append(ask(*arguments)) or printed[-1])
    for number in range(1, 6):
        last = branch.commit("Landed", a=str(number))
        assert len(branch.changes(last)) == len(branch.changes(last)) == number
    assert [output.count(b"Landed") for output in printed] == [1] * 5


def test_commits_that_a_merge_hid_are_read_when_they_are_wanted(branch):
    side = branch.commit("Side", b="1")
    git(branch.project, "checkout", "-q", "--detach", branch.first)
    branch.commit("Main", a="1")
    git(branch.project, "merge", "-q", "--no-ff", "-m", "Merge", side)
    assert branch.changes(git(branch.project, "rev-parse", "HEAD")) == [("Merge", "b"), ("Main", "a")]
    git(branch.project, "checkout", "-q", "--detach", side)
    assert branch.changes(branch.commit("Later", a="2")) == [("Later", "a"), ("Side", "b")]


def test_a_branch_that_was_rewritten_from_before_its_start_has_only_its_own_changes(branch):
    root, branch.first = branch.first, branch.commit("Start", a="1")
    dropped = branch.commit("Dropped", a="2")
    assert branch.changes(dropped) == [("Dropped", "a")]
    git(branch.project, "reset", "-q", "--hard", root)
    (branch.project / ".git/objects" / dropped[:2] / dropped[2:]).unlink()
    assert branch.changes(branch.commit("Anew", b="1")) == [("Anew", "b")]


def test_a_commit_that_is_lost_is_an_error(branch):
    branch.changes(branch.commit("One", a="1"))
    with pytest.raises(GitError):
        branch.changes("1" * 40)
