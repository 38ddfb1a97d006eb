"""Concerns in child runs and in a backlog's own states, and the rules that need no real test runner."""

import pytest
from files.projects import REPORTING, agent, moves, objection, watching

from phasegate import Run, drive, testing
from phasegate.runtime.replay import replay
from phasegate.views.run_data import status_data

from backlogs import NO_SETTINGS, commands, files_on, night, step_of, task, work
from repositories import git, repository, write
from support import sample, standard

COMMAND = {"run": "true"}
KEEPS = {"run": REPORTING, "keep_tests": True, "read_only": True}
FILES = {"code": "old\n", "tests": "one\ntwo\n", "a.py": ">>> 1\n1\n", "check.sh": "true\n"}
WEAKER = {"a.py": "\n"}
ACCEPTS = [{"concern": "weaker-tests", "why": "It was a repeat."}]


@pytest.fixture
def project(here, tmp_path_factory, monkeypatch):
    for name, value in (NO_SETTINGS | {"PHASEGATE_WORK": str(tmp_path_factory.mktemp("work"))}).items():
        monkeypatch.setenv(name, value)
    return repository(here, FILES)


def concerns(run):
    return [(each["concern"], each["accepted_by"]) for each in status_data(run)["concerns"]]


def builder(*, has_controller=False, **done):
    """A child machine that works and tests. Its DONE is a command, unless it is given other keys."""
    states = {"INIT": COMMAND, "WORK": {}, "TEST": KEEPS, "DONE": done or COMMAND}
    if has_controller:
        return {"machine": {"extends": "standard", "states": states}}
    ways = {"WORK": "TEST", "TEST": "DONE", "DONE": "COMPLETED"}
    cells = {name: states[name] | {"on": {"SUCCESS": to, "FAILURE": "FAILED"}} for name, to in ways.items()}
    return {"machine": {"initial": "WORK", "states": cells}}


@pytest.mark.parametrize("has_controller", [False, True])
def test_a_child_leaves_its_concerns_to_its_parents_reviewer(project, store, has_controller):
    machine = watching(WORK=builder(has_controller=has_controller), DONE={"manual": True})
    run = drive(Run.start(machine, goal="Tidy.", store=store), {"WORK.WORK": agent(project, WEAKER)})
    assert (run.state, concerns(run)) == ("DONE", [("weaker-tests", None)])
    assert "tests inside a.py were changed" in run.step.prompt
    run.report(sample("SUCCESS"), by="the owner")
    assert (run.state, concerns(run)) == ("COMPLETED", [("weaker-tests", "the owner")])
    assert replay(store, run.id).finding is None


def test_a_child_halts_if_no_run_above_has_a_reviewer(project):
    machine = watching(WORK=builder(), DONE=COMMAND)
    run = drive(Run.start(machine, goal="Tidy."), {"WORK.WORK": agent(project, WEAKER)})
    assert (run.state, moves(run.children[0])[-1]) == ("HALTED", "TEST unreviewed HALTED")


def test_what_a_childs_reviewer_accepts_is_in_the_commits_message(project, store):
    run = night("A", store=store, states={"WORK": builder(read_only=True)})

    def worker(step):
        write(step.cwd, WEAKER)
        return sample("SUCCESS")

    drive(run, {"WORK.WORK": worker, "WORK.DONE": lambda _: sample("SUCCESS") | {"accepts": ACCEPTS}})
    assert "Concern: weaker-tests, accepted by DONE: It was a repeat." in git(project, "log", "-1", "phasegate/night")


@pytest.mark.parametrize("last", [{"parallel": {"a": {}, "b": {}}}, {"parallel": {"a": COMMAND}}, builder()])
def test_paths_reach_the_halt_at_a_join(last):
    machine = watching(DONE=last)
    (script,) = (s for s in testing.paths(machine) if s.name.startswith("join of") and "unreviewed" in s.name)
    assert moves(testing.simulate(machine, script))[-1] == "DONE unreviewed HALTED"


def test_paths_know_that_a_child_cannot_halt_ahead_of_a_reviewer():
    scripts = testing.paths(watching(WORK=builder()))
    assert any(name.startswith("WORK.TEST") and "unreviewed" in name for name in scripts.impossible)
    assert not any("unreviewed" in name for name in scripts.skipped)


@pytest.mark.parametrize("state", ["INIT", "TIDY"])
def test_a_change_outside_the_tasks_lands_only_once_its_concern_is_accepted(project, store, state):
    states = {
        "CONTROLLER": {"controller": {"task": "WORK", "finished": "TIDY"}},
        "TIDY": COMMAND | {"on": {"SUCCESS": "LAST", "FAILURE": "FAILED"}},
        "LAST": COMMAND | {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
    }
    states[state] = states.get(state, {}) | {"run": "echo 'exit 0' > check.sh"}
    run = commands(night("A", store=store, verify="sh check.sh", states=states))
    if state == "TIDY":
        work(run, "A", {"a": ""})
    assert (moves(run)[-1], concerns(run)) == (f"{state} unreviewed HALTED", [("gate-changed", None)])
    assert "check.sh" not in (files_on(project) if git(project, "branch", "--list", "phasegate/*") else ())
    run.resume("The check was wrong.")
    if state == "INIT":
        work(run, "A", {"a": ""})
    assert (commands(run).state, concerns(run)) == ("COMPLETED", [("gate-changed", "a person")])
    assert "gate-changed, accepted by a person" in git(project, "log", "-1", "phasegate/night", "--", "check.sh")
    assert replay(store, run.id).finding is None


@pytest.mark.parametrize(("words", "is_stopped"), [(" (may change tests)", False), ("", True)])
def test_a_person_can_give_leave_in_a_task_that_they_add(project, store, words, is_stopped):
    run = night("A", store=store, jobs=2, states={"TEST": KEEPS})
    run.add([task("B") | {"text": f"Drop a test.{words}"}])
    assert "You may change, skip" not in step_of(run, "A").prompt
    work(run, "B", {"tests": "one\n"})
    assert (bool(run.children[1].metrics.overruled), bool(concerns(run))) == (is_stopped, not is_stopped)


def test_a_task_after_a_skipped_one_is_told_of_the_red_base(project, store):
    run = night("A", "B", store=store, verify="test -e mended")
    step_of(run, "A")
    run.children[0].cancel("Not needed.")
    assert "The base is red" in step_of(run, "B").prompt


CHECK = "    #[test]\n    fn doubles() {\n        assert_eq!(double(3), 6);\n    }\n"


@pytest.mark.parametrize(
    "tests",
    [
        f"#[cfg(test)]\nmod tests {{\n{CHECK}}}\n",
        "#[cfg(all(test, unix))]\n#[allow(unused)]\npub(crate) mod tests {\n    fn six() -> u8 { double(3), 6 }\n}\n",
        "#[test]\nfn doubles() {\n    assert_eq!(double(3), 6);\n}\n",
        "/// ```\n/// assert_eq!(double(3), 6);\n/// ```\n",
    ],
)
@pytest.mark.parametrize(("old", "new", "expected"), [("6", "5", [("weaker-tests", None)]), ("x * 2", "x + x", [])])
def test_a_changed_line_of_a_test_inside_rust_code_is_a_concern(here, tests, old, new, expected):
    source = (
        f"#[cfg(test)]\nmod more;\n{tests}#[cfg(test)]\nuse more::{{a, b}};\nfn double(x: u8) -> u8 {{\n    x * 2\n}}\n"
    )
    repository(here, FILES | {"src/lib.rs": source})
    worker = agent(here, {"src/lib.rs": source.replace(old, new)})
    run = drive(Run.start(watching(TEST=KEEPS, DONE={"manual": True})), {"WORK": worker})
    assert (run.state, concerns(run)) == ("DONE", expected)


def test_a_new_link_is_a_deliverable_and_what_it_leads_to_is_not(project):
    run = Run.start(standard(WORK={"verify_deliverables": True, "must_change": True}), goal="Link it.")
    run.report(sample("SUCCESS"))
    (project / "link").symlink_to("code")
    run.report(testing.success(deliverables=["code"]))
    assert "`code` is no path that this task" in objection(run)
    assert run.report(testing.success(deliverables=["link"])).target == "TEST"


def test_a_reviewer_is_shown_old_snapshots_first_and_told_only_of_files_that_held_tests(here):
    names = ("a.py", "requirements/tests.txt", "z.snap", "tests/test_z.py")
    repository(here, dict.fromkeys(("code", *names), "old\n"))
    worker, reviewer = agent(here, {name: f"new {name}\n" for name in names}), agent(here, {})
    drive(Run.start(watching()), {"WORK": worker, "DONE": reviewer})
    prompt = reviewer.steps[0].prompt
    assert prompt.index("+new z.snap") < prompt.index("+new a.py")
    assert [line for line in prompt.splitlines() if "held tests before)" in line] == [
        "> - tests/test_z.py (+1 -1, held tests before)"
    ]


@pytest.mark.parametrize(("later", "state", "by"), [("true", "COMPLETED", "DONE"), ("echo x >> code", "HALTED", None)])
def test_a_parents_change_drops_what_a_child_accepted(project, store, later, state, by):
    machine = watching(WORK=builder(read_only=True), TEST={"run": later, "read_only": False}, DONE=COMMAND)
    handlers = {"WORK.WORK": agent(project, WEAKER), "WORK.DONE": lambda _: sample("SUCCESS") | {"accepts": ACCEPTS}}
    run = drive(Run.start(machine, goal="Tidy.", store=store), handlers)
    assert (run.state, concerns(run)) == (state, [("weaker-tests", by)])
    assert replay(store, run.id).finding is None
