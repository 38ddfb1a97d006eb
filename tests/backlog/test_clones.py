"""A task's repository is its own: what is done there neither reaches the user's nor takes from it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from phasegate import PhasegateError, Run

from backlogs import child, commands, files_on, night, statuses, step_of, work, worktrees
from repositories import commit, contents, git, repository, write
from support import sample, standard


def test_a_clone_is_outside_the_checkout_and_nothing_is_left(project, store):
    write(project, {"build/module": "the user's"})
    run = night("A", store=store, verify="d=$PWD; while [ $d != / ]; do [ ! -e $d/build ]; d=$(dirname $d); done")
    folder, place = Path(step_of(run, "A").cwd), Path(os.environ["PHASEGATE_WORK"])
    assert folder.is_relative_to(place)
    assert not any(part.startswith(".") for part in folder.relative_to(place).parts)
    assert (list(project.glob("*/**/list.txt")), git(folder, "branch", "--show-current")) == ([], "main")
    work(run, "A", {"a": ""})
    assert (run.state, list(place.iterdir())) == ("COMPLETED", [])


def test_a_work_folder_inside_the_checkout_is_refused(project, store, monkeypatch):
    monkeypatch.setenv("PHASEGATE_WORK", "build/work")
    with pytest.raises(PhasegateError, match="inside the checkout"):
        night("A", store=store)
    assert (store.runs(), (project / "build").exists()) == ([], False)


def test_another_shell_finds_the_clones_and_a_cancel_removes_them(project, store, monkeypatch, tmp_path):
    run, place = night("A", store=store), Path(os.environ["PHASEGATE_WORK"])
    write(step_of(run, "A").cwd, {"half": ""})
    monkeypatch.setenv("PHASEGATE_WORK", str(tmp_path / "elsewhere"))
    Run.open(store, "night").cancel("No.")
    assert (files_on(project, "refs/phasegate/night/tasks/A"), list(place.iterdir())) == (["half"], [])


def test_no_git_command_in_a_clone_changes_the_users_repository_or_another_clone(project, store, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "origin")
    git(project, "remote", "add", "origin", tmp_path / "origin")
    git(project, "remote", "add", "web", "https://me:hunter2@example.invalid/shop.git")
    git(project, "config", "credential.helper", "store")
    git(project, "tag", "v1")
    write(project, {"list.txt": "the user's stashed work"})
    git(project, "stash")
    run = night("A", "B", store=store, jobs=2)
    a, b = (step_of(run, name).cwd for name in "AB")
    before = contents(project / ".git"), contents(tmp_path / "origin")
    write(a, {"list.txt": "A's"})
    git(a, "stash")
    assert (git(b, "stash", "list"), git(b, "describe", "--tags", "--abbrev=0")) == ("", "v1")
    assert git(a, "remote", "get-url", "web") == "https://example.invalid/shop.git"
    assert "credential" not in Path(a, ".git/config").read_text()
    for command in ("stash pop", "commit -a --amend -m Mine", "tag -d v1", "config user.name A", "gc -q --prune=now"):
        git(a, *command.split())
    for target in ("origin", project):
        git(a, "push", target, "HEAD:refs/heads/pushed", check=False)
    assert (contents(project / ".git"), contents(tmp_path / "origin")) == before
    work(run, "A", {})
    assert git(project, "show", "phasegate/night:list.txt") == "A's"


def test_a_head_that_left_the_base_is_overruled_with_the_way_back(project, store):
    run = night("A", "B A", "C B", store=store)
    work(run, "A", {"a": "a"})
    git(step_of(run, "B").cwd, "checkout", "-qb", "feature", "main")
    work(run, "B", {"b": "b"})
    git(folder := step_of(run, "C").cwd, "reset", "--hard", "HEAD~2")
    work(run, "C", {"c": "c"})
    base = git(project, "rev-parse", "phasegate/night")[:12]
    assert f"git merge {base}" in step_of(run, "C").prompt
    commit(folder)
    git(folder, "merge", base)
    work(run, "C", {})
    assert (run.state, files_on(project)) == ("COMPLETED", ["a", "b", "c"])


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_nested_repository_is_overruled_unless_setup_made_it(project, store, is_committed):
    run = night("A", store=store, setup="git init -q tool")
    folder = Path(step_of(run, "A").cwd)
    repository(folder / "app", {"main.py": ""})
    if is_committed:
        git(folder, "add", "app")
        git(folder, "commit", "-m", "Add the app")
    work(run, "A", {})
    prompt = step_of(run, "A").prompt
    assert ("app/ is a git repository of its own" in prompt, "tool/" in prompt) == (True, False)
    shutil.rmtree(folder / "app/.git")
    git(folder, "rm", "-q", "--cached", "--ignore-unmatch", "app")
    work(run, "A", {})
    assert (run.state, files_on(project), worktrees(project)) == ("COMPLETED", ["app/main.py"], [])


@pytest.mark.parametrize("damage", ["rm -rf .git", "echo torn > .git/index"])
def test_damaged_git_data_halts_the_task_and_a_resume_goes_on_with_its_files(project, store, damage):
    run = night("A", store=store, states={"WORK": {"run": f"[ -e a ] || {{ echo mine > a; {damage}; }}"}})
    commands(run)
    assert (run.state, statuses(run), worktrees(project)) == ("HALTED", "A:stopped", ["A"])
    assert "is damaged. Its files are kept. Resume" in child(run, "A").error.message
    run.resume("Go on.")
    assert (commands(run).state, git(project, "show", "phasegate/night:a")) == ("COMPLETED", "mine")


def test_a_fault_in_making_a_clone_waits_as_long_as_it_says(project, store, clock):
    write(project, {".gitattributes": "list.txt filter=broken\n"})
    commit(project)
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        git(project, "config", f"filter.broken.{key}", value)
    machine = standard(backlog={"verify": "true"}, retry={"waits": [20, 300]}, INIT={"run": "true"})
    began = clock.now()
    run = commands(Run.start(machine, tasks=["Do it"], store=store, clock=clock))
    assert run.state == "HALTED"
    assert clock.now() - began >= 320


def test_clones_at_work_have_their_own_slots_and_build_folders_and_are_torn_down(project, store, tmp_path, monkeypatch):
    for name in ("CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.setenv(name, str(tmp_path / "shared"))
    told = 'echo "$PHASEGATE_SLOT $CARGO_TARGET_DIR ${UV_PROJECT_ENVIRONMENT-none} $UV_LINK_MODE"'
    up, down = tmp_path / "up", tmp_path / "down"
    keys = {"setup": f"{told} | tee .env >> {up}", "teardown": f"{told} | cmp - .env && cat .env >> {down}; exit 1"}
    run = night("A", "B", store=store, jobs=2, **keys)
    a, b = (Path(step_of(run, name).cwd, ".env").read_text().split() for name in "AB")
    assert (sorted([a[0], b[0]]), a[2:], len({a[1], b[1], str(tmp_path / "shared")})) == (
        ["1", "2"],
        ["none", "copy"],
        3,
    )
    work(run, "A", {"a": ""})
    work(run, "B", {"b": ""})
    assert (run.state, sorted(down.read_text().splitlines())) == ("COMPLETED", sorted(up.read_text().splitlines()))


@pytest.fixture
def users_venv(tmp_path, monkeypatch):
    """An active environment with a package, and a stand-in for pip, which installs where its own Python is."""
    venv = tmp_path / "env"
    subprocess.run([shutil.which("python3"), "-m", "venv", "--without-pip", venv], check=True)
    write(next(venv.glob("lib/*/site-packages")), {"theirs.py": ""})
    install = "import sys, sysconfig\nopen(f'{sysconfig.get_path(\"purelib\")}/{sys.argv[2]}.py', 'w')\n"
    write(venv, {"bin/pip": f"#!{venv}/bin/python\n{install}"})
    (venv / "bin/pip").chmod(0o755)
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    return venv


def test_what_is_installed_in_a_clone_stays_there(project, store, users_venv, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Importing a package may cache its bytecode beside it.
    before = contents(users_venv)
    run = night(
        "A",
        store=store,
        setup="pip install declared",
        verify=["python -c 'import theirs, declared'", "! python -c 'import undeclared'"],
        states={"WORK": {"run": "pip install undeclared && python -c 'import undeclared' && touch a"}},
    )
    assert (commands(run).state, files_on(project), contents(users_venv)) == ("COMPLETED", ["a"], before)


def test_a_clones_own_venv_takes_the_place_of_the_users(project, store, users_venv):
    verify = ['[ "$VIRTUAL_ENV" = "$PWD/.venv" ]', "python -c 'import sys; print(sys.prefix)' | grep -x $PWD/.venv"]
    run = night("A", store=store, setup="python -m venv --without-pip .venv", verify=verify)
    run.report(sample("SUCCESS"), step_id=step_of(run, "A").id)
    assert commands(run).state == "COMPLETED"


@pytest.mark.skipif(not shutil.which("node"), reason="node is not on PATH")
def test_node_finds_neither_the_users_modules_from_a_clone_nor_a_clones_tests_from_the_checkout(project, store):
    write(project, {".gitignore": "node_modules\n", "node_modules/theirs/index.js": "", "a.test.js": "", "use.js": ""})
    commit(project)
    run = night("A", store=store, verify=[["node", "-e", "require('./use')"]])
    work(run, "A", {"use.js": "require('theirs')", "b.test.js": "throw 1"})
    assert ("Cannot find module 'theirs'" in step_of(run, "A").prompt, files_on(project)) == (True, [])
    assert subprocess.run(["node", "--test"], cwd=project, capture_output=True).returncode == 0


@pytest.mark.parametrize("checkout", ["{project}", '"$(git rev-parse --path-format=absolute --git-common-dir)/.."'])
def test_a_link_to_the_users_venv_gives_their_packages_and_takes_no_install(project, store, users_venv, checkout):
    (project / ".venv").symlink_to(users_venv)
    run = night(
        "A",
        store=store,
        setup=f"ln -s {checkout.format(project=project)}/.venv .venv",
        verify=".venv/bin/python -c 'import theirs'",
        states={"WORK": {"run": ".venv/bin/pip install undeclared && touch a"}},
    )
    assert (commands(run).state, files_on(project), list(users_venv.rglob("undeclared*"))) == ("COMPLETED", ["a"], [])


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_copied_venv_runs_the_clones_code_and_takes_its_installs(project, store, tmp_path, is_linked):
    write(project, {".gitignore": ".venv\n", "lib/mine.py": "made = False\n"})
    commit(project)
    venv = tmp_path / "env" if is_linked else project / ".venv"
    subprocess.run([shutil.which("python3"), "-m", "venv", "--without-pip", venv], check=True)
    write(next(venv.glob("lib/*/site-packages")), {"mine.pth": f"{project}/lib\n"})
    # A stand-in for a script such as pip or pytest. With -E, only the environment's own files lead it to the code.
    script = "import mine, sys\nassert mine.made\nopen(f'{sys.prefix}/installed', 'w')\n"
    write(venv, {"bin/tool": f"#!{venv}/bin/python -EB\n{script}"})
    (venv / "bin/tool").chmod(0o755)
    if is_linked:
        (project / ".venv").symlink_to(venv)
    states = {"WORK": {"run": "echo 'made = True' > lib/mine.py"}}
    run = night("A", store=store, copy=[".venv"], verify="! grep -q True lib/mine.py || tool", states=states)
    assert (commands(run).state, (venv / "installed").exists()) == ("COMPLETED", False)


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not on PATH")
@pytest.mark.parametrize(
    ("users", "projects", "own"),
    [("shared", None, "target"), (None, "../shared", "target"), ("shared", "out", "out")],
)
def test_a_build_folder_that_cargos_settings_share_is_the_clones_own(
    project, store, tmp_path, monkeypatch, users, projects, own
):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / ".cargo"))
    write(project, {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n', "src/lib.rs": ""})
    for folder, named in ((tmp_path, users), (project, projects)):
        write(folder, {".cargo/config.toml": f'[build]\ntarget-dir = "{named}"\n' if named else ""})
    commit(project)
    asked = f'cargo metadata --offline --no-deps --format-version 1 | grep -F "\\"$PWD/{own}\\""'
    run = night("A", store=store, verify=asked, states={"WORK": {"run": "touch a"}})
    assert (commands(run).state, files_on(project)) == ("COMPLETED", ["a"])
