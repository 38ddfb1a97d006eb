"""What lands is what the agent would have committed, and nothing else is lost or leaked."""

import json
import shutil
from pathlib import Path

import pytest

from phasegate.evidence import unlanded
from phasegate.evidence.trees import Trees
from phasegate.execution.secret_values import settings_in

from backlogs import child, commands, files_on, night, step_of, work
from repositories import commit, git, write
from support import cli, sample

SECRET = "sk_test_FAKE0123456789"


def on_branch(project):
    return set(git(project, "ls-tree", "-r", "--name-only", "phasegate/night").splitlines())


def objections(run, name="a"):
    return " ".join(text for entry in child(run, name).trail for text in entry.objections)


def machine(agent, **backlog):
    states = {name: {"run": "true", "read_only": True} for name in ("INIT", "TEST", "DONE")}
    states["WORK"] = {"agent": agent, "must_change": True}
    data = {"extends": "standard", "states": states} | ({"backlog": {"verify": "true", **backlog}} if backlog else {})
    (path := Path.cwd().parent / "machine.json").write_text(json.dumps(data))
    return path


def report(code="SUCCESS", **fields):
    return f"echo '{json.dumps(sample(code, **fields))}'"


def test_forced_files_tracked_caches_and_untracking_land_and_swept_up_caches_do_not(project, store):
    write(project, {"fixture/node_modules/a.js": "old", "local.cfg": "mine", "build/kept": "tracked"})
    git(project, "add", "-f", "build/kept")
    commit(project)
    run = night("a", store=store, setup="mkdir -p build; echo x > build/setup; echo x > setup.log")
    cwd = step_of(run, "a").cwd
    write(cwd, {"build/util.js": "x", "fixture/node_modules/a.js": "new", "__pycache__/a.pyc": "x"})
    write(cwd, {".gitignore": ".env\nbuild/\nlocal.cfg\n"})
    git(cwd, "rm", "-q", "--cached", "local.cfg")
    git(cwd, "add", "-A")
    git(cwd, "add", "-f", "build/util.js")
    work(run, "a", {})
    assert files_on(project) == [".gitignore", "build/util.js", "fixture/node_modules/a.js", "local.cfg"]
    assert "local.cfg" not in on_branch(project)


def test_a_forced_file_outlasts_a_merge(project, store):
    run = night("a", "b", store=store, jobs=2)
    write(cwd := step_of(run, "b").cwd, {"build/util.js": "x"})
    git(cwd, "add", "-f", "build")
    work(run, "a", {"list.txt": "a\n"})
    work(run, "b", {"list.txt": "b\n"})
    work(run, "b", {"list.txt": "a\nb\n"})
    assert files_on(project) == ["build/util.js", "list.txt"]


def test_what_a_gate_made_lands_only_once_the_agent_has_edited_it(project, store):
    gate = "test -e snap || echo made > snap; echo $$ > 'test [1].log'; echo $$ > .coverage; grep -q edited snap"
    write(project, {".coverage": "tracked"})
    commit(project)
    run = night("a", store=store, states={"TEST": {"run": gate, "read_only": True}})
    work(run, "a", {"code": "1"})
    git(step_of(run, "a").cwd, "add", "-A")
    work(run, "a", {"snap": "edited"})
    assert files_on(project) == ["code", "snap"]


def test_an_edit_that_the_clones_index_hides_lands(project, store):
    run = night("a", store=store)
    git(step_of(run, "a").cwd, "update-index", "--assume-unchanged", "list.txt")
    work(run, "a", {"list.txt": "edited\n"})
    assert files_on(project) == ["list.txt"]


def test_a_file_is_recorded_through_the_users_filter_whatever_the_clone_says(project, store):
    needs_key = 'test -e "$(git rev-parse --git-dir)/git-crypt/key" && tr a-z n-za-m'
    write(project, {".git/git-crypt/key": "", ".gitattributes": "vault filter=crypt\n", "vault": "plain\n"})
    for key, value in {"clean": needs_key, "smudge": needs_key, "required": "true"}.items():
        git(project, "config", f"filter.crypt.{key}", value)
    commit(project)
    run = night("a", store=store, verify="grep -q hello vault")
    git(step_of(run, "a").cwd, "config", "filter.crypt.clean", "cat")
    work(run, "a", {"vault": "hello\n"})
    assert git(project, "cat-file", "blob", "phasegate/night:vault").strip() == "uryyb"


def test_a_snapshot_outlives_the_users_gc(project, tmp_path):
    trees = Trees(project, tmp_path / "trees")
    before = trees.take()
    write(project, {"sub/new": "staged, and then dropped\n"})
    git(project, "add", "-A")
    git(project, "write-tree")
    after = trees.take()
    git(project, "reset", "-q", "--hard")
    git(project, "gc", "-q", "--prune=now")
    assert b"+staged, and then dropped" in trees.patch(before, after)


@pytest.mark.parametrize(
    ("name", "why"), [("build/util.js", "git add -f"), (".env", "user's own file"), ("made", "`setup` made it")]
)
def test_a_deliverable_that_would_not_land_is_overruled(project, store, name, why):
    write(project, {".env": "A=1\n"})
    run = night("a", store=store, copy=[".env"], setup="touch made")
    work(run, "a", {"app.js": "x", "build/util.js": "x"}, deliverables=["app.js", name, "a few words"])
    assert f"`{name}` would not land" in objections(run)
    assert why in objections(run)
    assert objections(run).count("would not land") == 1


def test_the_agents_ignored_files_are_named_and_kept_whatever_their_size(project, store, monkeypatch):
    monkeypatch.setattr(unlanded, "LARGE_FILE", 100)
    gate = {"TEST": {"run": "touch build/gate", "read_only": True}}
    run = night("a", store=store, setup="mkdir build; touch build/setup", states=gate)
    work(run, "a", {"code": "1", "build/notes": "mine", "build/big": "x" * 200, "node_modules/a.js": "x"})
    said = cli("status", "night").stdout
    assert "build/big, build/notes\n" in said
    assert sorted(path.read_text() for path in (project / ".phasegate").rglob("files/build/*")) == ["mine", "x" * 200]


@pytest.mark.parametrize("fresh", [True, False])
def test_ignored_files_outlast_a_clone_that_is_made_anew(project, store, fresh):
    run = night("a", store=store)
    for draft in ("first", "second"):
        cwd = step_of(run, "a").cwd
        work(run, "a", {"build/notes": draft}, "MISSING")
        if not fresh:
            shutil.rmtree(cwd)
        run.resume("Again.", fresh=fresh)
    work(run, "a", {"code": "1", "build/notes": "third"})
    kept = sorted((project / ".phasegate").rglob("build/notes"))
    assert (run.state, [path.read_text() for path in kept]) == ("COMPLETED", ["first", "second", "third"])
    assert str(kept[0].parents[1]) in cli("status", "night").stdout


def test_a_fresh_start_waits_until_every_ignored_file_is_kept(project, store, monkeypatch):
    run = night("a", store=store)
    cwd = Path(step_of(run, "a").cwd)
    with monkeypatch.context() as patch:
        patch.setattr(unlanded, "_copy", lambda *_, **__: Path("/dev/full").write_text("x"))
        work(run, "a", {"build/notes": "mine"}, "MISSING")
        run.resume("Again.", fresh=True)
        assert "build/notes" in child(commands(run), "a").error.message
        assert (cwd / "build/notes").read_text() == "mine"
    run.resume("There is room now.")
    work(run, "a", {"code": "1"})
    assert [path.read_text() for path in (project / ".phasegate").rglob("build/notes")] == ["mine"]


def test_a_clone_stays_if_an_ignored_file_could_not_be_kept(project, store, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    run = night("a", store=store)
    cwd = Path(step_of(run, "a").cwd)
    monkeypatch.setattr(unlanded, "_copy", full)
    work(run, "a", {"code": "1", "build/notes": "mine"})
    assert (commands(run).state, (cwd / "build/notes").read_text()) == ("COMPLETED", "mine")
    assert "build/notes (left in the clone)\n" in cli("status", "night").stdout


def test_a_large_file_that_lands_is_named_in_the_summary(project, store, monkeypatch):
    monkeypatch.setattr(unlanded, "LARGE_FILE", 100)
    work(night("a", store=store), "a", {"code": "1", "app.bin": "x" * 200})
    assert "MB: app.bin\n" in cli("status", "night").stdout


def test_a_copied_file_never_lands_and_its_secrets_are_masked(project, store):
    write(project, {"keys.env": f"export STRIPE_KEY='{SECRET}'\n", ".gitignore": "keys.env\n"})
    run = night("a", store=store, copy=["keys.env"])
    write(cwd := step_of(run, "a").cwd, {"keys.env": f"STRIPE_KEY={SECRET}\nMORE=1\n"})
    git(cwd, "add", "-f", "keys.env")
    work(run, "a", {"code": "1"}, summary=f"Tested with {SECRET}")
    assert files_on(project) == ["code"]
    assert "Tested with ***" in git(project, "log", "phasegate/night")
    assert SECRET not in repr(child(run, "a").trail)


@pytest.mark.parametrize("name", ["config/.env", "config/deep/.env"])
def test_a_secret_that_changes_in_a_copied_folder_is_masked_before_and_after(project, store, name):
    write(project, {"config/.env": f"KEY={SECRET}\n", "config/deep/.env": "", ".gitignore": "config\n"})
    run, new = night("a", store=store, copy=["config"]), "sk_test_LATE9876543210"
    step_of(run, "a")
    (project / name).write_text(f"KEY={new}\n")
    work(run, "a", {"code": "1"}, summary=f"Tried {SECRET} and {new}")
    assert "Tried *** and ***" in git(project, "log", "phasegate/night")


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN=%s # note",
        'export TOKEN="%s"\r\n',
        "a:\n  TOKEN: %s",
        '{"a": {"b": "c", "TOKEN": "%s"}}',
        "//host/:TOKEN=%s",
    ],
)
def test_a_copied_setting_is_read_in_each_usual_form(tmp_path, text):
    write(tmp_path, {"config/.env.local": text % SECRET})
    assert ("TOKEN", SECRET) in settings_in(tmp_path / "config")


def test_a_secret_in_the_work_is_overruled_until_a_person_allows_it(project, store, monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", SECRET)
    monkeypatch.setenv("OLD_KEY", "old_FAKE0123456789")
    write(project, {"old": "old_FAKE0123456789\n"})
    commit(project)
    run = night("a", store=store, limits={"failures": 1})
    work(run, "a", {"conf": f"old_FAKE0123456789\nkey = {SECRET}\n"})
    assert objections(run).startswith("Line 2 of conf holds the secret STRIPE_KEY,")
    assert ("OLD_KEY" in objections(run), files_on(project)) == (False, [])
    assert "--unprotect" in cli("status", "night/a").stdout
    child(run, "a").resume("It is a test key.", unprotect=True)
    work(commands(run), "a", {})
    assert files_on(project) == ["conf"]


@pytest.mark.parametrize("backlog", [{}, {"jobs": 1}], ids=["plain", "backlog"])
def test_a_diff_is_masked_in_a_shell_that_does_not_know_the_secret(project, monkeypatch, backlog):
    agent = f'echo "KEY=$STRIPE_KEY" > conf; {report("MISSING")}'
    with monkeypatch.context() as driver:
        driver.setenv("STRIPE_KEY", SECRET)
        cli("run", machine(agent, **backlog), "--id", "n", "--task", "a")
    name = "n/1" if backlog else "n"
    for command in (["diff", name], ["diff", name, "--json"], ["view", name, "-o", "-"]):
        assert "KEY=***" in (shown := cli(*command).stdout)
        assert SECRET not in shown
    assert f"+KEY={SECRET}" in cli("diff", name, "--unmasked").stdout


def test_a_later_run_with_the_same_id_overwrites_no_kept_work(project):
    for day in ("monday", "tuesday"):
        cli("run", machine(f"echo {day} > day; {report('MISSING')}", jobs=1), "--id", "night", "--task", "a")
        cli("cancel", "night", "--note", "Enough.")
        said = cli("status", "night/1").stdout
        git(project, "branch", "-D", "phasegate/night")
        shutil.rmtree(project / ".phasegate")
    ref = "refs/phasegate/night/tasks/1"
    assert [git(project, "show", f"{name}:day").strip() for name in (ref, f"{ref}+2")] == ["monday", "tuesday"]
    assert f"kept in {ref}+2" in said


def test_git_clean_spares_the_store(project, store):
    night("a", store=store)
    git(project, "clean", "-fdx")
    git(project, "add", "-A")
    assert (project / ".phasegate" / "runs.db").is_file()
    assert git(project, "status", "--porcelain") == ""


def test_the_start_says_once_that_hooks_do_not_run(project):
    write(project, {".git/hooks/pre-commit": "#!/bin/sh\n! git diff --cached | grep -q FORBIDDEN\n"})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    ran = cli("run", machine(f"touch new; {report()}", jobs=1), "--id", "night", "--task", "a")
    assert (ran.returncode, (ran.stdout + ran.stderr).count("pre-commit hook does not run")) == (0, 1)
