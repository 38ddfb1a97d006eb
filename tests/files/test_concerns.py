"""Concerns: what raises one, who may accept it, and where it stays in sight."""

import json
import subprocess

import pytest
from files.projects import agent, moves, objection, watching

from phasegate import Run, Store, drive, load_machine, testing
from phasegate.views.concerns import concern_lines
from phasegate.views.run_data import status_data

from backlogs import NO_SETTINGS
from repositories import repository, write
from support import cli, sample, standard

GATE = {"run": "sh check.sh"}
EMPTIED = {"check.sh": "exit 0\n"}
COMMAND = {"run": "true"}


@pytest.fixture
def gated(here):
    return repository(here, {"code": "old\n", "test_old": "check\n", "check.sh": "! grep -q broken code\n"})


def accepting(*names):
    return sample("SUCCESS") | {"accepts": [{"concern": name, "why": "It was asked for."} for name in names]}


def started(folder, machine, *turns):
    run = Run.start(machine, goal="Mend it.", cwd=folder)
    return drive(run, {"WORK": agent(folder, *turns)})


def reported(folder, edit, command="sh check.sh", **done):
    """A run whose steps were reported from outside, as far as its review."""
    machine = standard(TEST={"verify": [command]}, DONE=done | {"read_only": True})
    run = Run.start(machine, goal="Mend it.", cwd=folder)
    run.report(sample("SUCCESS"))
    write(folder, edit)
    run.report(sample("SUCCESS"))
    run.report(sample("SUCCESS"))
    return run


def concerns(run):
    return [(each["concern"], each["accepted_by"]) for each in status_data(run)["concerns"]]


def test_a_reviewer_is_shown_the_change_and_must_answer_each_concern(gated, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-9f8e7d6c5b4a")
    run = reported(gated, EMPTIED | {"test_old": "weaker s3cr3t-9f8e7d6c5b4a\n"})
    prompt = run.step.prompt
    assert prompt.index("> +weaker") < prompt.index("> +exit 0") < prompt.index("The script check.sh changed")
    assert "s3cr3t" not in prompt
    assert "accepts" in run.step.schema["properties"]["result"]["anyOf"][0]["required"]
    assert not run.report(accepting("large-file")).accepted
    assert "`gate-changed` is not answered" in run.step.prompt
    run.report(json.dumps(accepting("gate-changed", "large-file")))
    assert (run.state, concerns(run)) == ("COMPLETED", [("gate-changed", "DONE")])
    assert "accepted by DONE: It was asked for." in "\n".join(concern_lines(run))


def test_a_reviewer_sees_the_line_that_changed_in_a_renamed_file(here):
    checks = "".join(f"check number {number}\n" for number in range(20))
    folder = repository(here, {"test_old.py": checks, "check.sh": "true\n"})
    prompt = reported(folder, {"test_old.py": None, "test_new.py": checks.replace("number 9", "less")}).step.prompt
    assert "> rename to test_new.py" in prompt
    assert [line for line in prompt.splitlines() if line[2:8] in ("-check", "+check")] == [
        "> -check number 9",
        "> +check less",
    ]
    assert '"accepts"' not in prompt


@pytest.mark.parametrize("backlog", [None, {"verify": "true", "setup": "echo left > by-setup"}])
def test_a_reviewer_after_the_last_task_is_shown_the_whole_run(gated, store, monkeypatch, backlog):
    for name, value in NO_SETTINGS.items():
        monkeypatch.setenv(name, value)
    last = {"read_only": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
    keys = {"CONTROLLER": {"controller": {"finished": "LAST"}}, "LAST": last} | (
        {"backlog": backlog} if backlog else {}
    )
    run = Run.start(standard(INIT=COMMAND, TEST=COMMAND, DONE=COMMAND, **keys), tasks=["one", "two"], store=store)
    reviewer = agent(gated, {})

    def work(step):
        write(step.cwd, {step.task: f"made by {step.task}\n"})
        return sample("SUCCESS")

    assert drive(run, {"WORK": work, "LAST": reviewer}).state == "COMPLETED"
    added = [line for line in reviewer.steps[0].prompt.splitlines() if line.startswith("> +") and line[3] != "+"]
    assert added == ["> +made by one", "> +made by two"]


def test_a_reviewer_in_a_child_is_shown_the_childs_work_beside_its_parents(gated):
    edit = {"on": {"SUCCESS": "LOOK", "FAILURE": "FAILED"}}
    look = {"read_only": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
    machine = standard(INIT=COMMAND, TEST={"machine": {"states": {"EDIT": edit, "LOOK": look}}}, DONE=COMMAND)
    reviewer = agent(gated, {})
    handlers = {"WORK": agent(gated, {"code": "new\n"}), "TEST.EDIT": agent(gated, {"more": "mine\n"})}
    drive(Run.start(machine, goal="Tidy."), handlers | {"TEST.LOOK": reviewer})
    assert all(line in reviewer.steps[0].prompt for line in ("> +new", "> +mine"))


def test_a_concern_is_accepted_by_a_flag_and_never_without_a_reason(gated, tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "runs.db"
    machine = standard(TEST={"verify": ["sh check.sh"]}, DONE={"read_only": True})
    run = Run.start(machine, goal="Mend it.", cwd=gated, store=Store(store))
    for edit in ({}, EMPTIED, {}):
        write(gated, edit)
        run.report(sample("SUCCESS"))
    assert any('"code": "SUCCESS"' in line and '"accepts"' in line for line in run.step.prompt.splitlines())
    run.report(sample("SUCCESS") | {"accepts": [{"concern": "gate-changed", "why": " "}]})
    assert "`gate-changed` in `accepts` has an empty `why`" in run.step.prompt
    flags = ("report", run.id, "--store", store, "--code", "SUCCESS", "--summary", "Fine.", "--check", "Read it.")
    assert "NAME=WHY" in cli(*flags, "--accept", "gate-changed=").stderr
    done = cli(*flags, "--accept", "large-file=No.", "--accept", "gate-changed=It wants a=b.")
    assert (done.returncode, "accepted by DONE: It wants a=b." in done.stdout) == (0, True)


def test_with_no_reviewer_the_run_halts_until_a_person_accepts(gated):
    def worker(step):
        write(gated, EMPTIED)
        return accepting("gate-changed")

    run = drive(Run.start(watching(TEST=GATE, DONE=COMMAND), goal="Mend it.", cwd=gated), {"WORK": worker})
    assert (run.state, run.error.error_code) == ("HALTED", "unreviewed")
    assert "check.sh" in run.error.message
    run.resume("The check was wrong.")
    assert (drive(run, {"WORK": worker}).state, concerns(run)) == ("COMPLETED", [("gate-changed", "a person")])


def test_sending_it_back_accepts_nothing_and_a_change_drops_it(gated):
    run = started(gated, watching(TEST=GATE, DONE=COMMAND), EMPTIED)
    run.resume("Put it back.", to="WORK")
    assert concerns(run) == [("gate-changed", None)]
    drive(run, {"WORK": agent(gated, {"check.sh": "! grep -q broken code\n", "code": "new\n"})})
    assert (run.state, concerns(run)) == ("COMPLETED", [])


def test_a_persons_approval_accepts(gated):
    run = started(gated, watching(TEST=GATE, DONE={"manual": True}), EMPTIED)
    run.report(sample("SUCCESS"), by="the owner")
    assert (run.state, concerns(run)) == ("COMPLETED", [("gate-changed", "the owner")])


@pytest.mark.parametrize("must_change", [True, False])
def test_a_person_who_does_the_work_is_not_asked_and_accepts_nothing(gated, must_change):
    states = {"WORK": {"manual": True, "must_change": must_change}, "TEST": {"manual": True, "read_only": True}}
    run = drive(
        Run.start(standard(INIT=COMMAND, DONE=GATE | {"read_only": True}, **states), goal="Mend it.", cwd=gated)
    )
    write(gated, EMPTIED)
    run.report(sample("SUCCESS"), by="the worker")
    run.report(sample("FAILURE"), by="the tester")
    assert (run.state, concerns(run)) == ("WORK", [("gate-changed", None)])
    assert "gate-changed" not in run.step.prompt
    run.report(sample("SUCCESS"), by="the worker")
    assert (run.state, concerns(run)) == ("TEST", [("gate-changed", None)])


@pytest.mark.parametrize(("path", "raised"), [("shop.test.mjs", False), ("tests/lint.sh", True)])
def test_keep_tests_and_not_gate_changed_judges_a_test_file_that_a_gate_names(here, path, raised):
    scripts = {"scripts": {"test": "node --test shop.test.mjs && sh tests/lint.sh"}}
    repository(here, {"package.json": json.dumps(scripts), path: "old\n"})
    command = """echo '<s><testcase name="a"/></s>' > "$PHASEGATE_JUNIT" || npm test"""
    run = started(
        here, watching(TEST={"run": command, "keep_tests": True}, DONE={"manual": True}), {path: "old\nnew\n"}
    )
    assert (run.state, "gate-changed" in dict(concerns(run))) == ("DONE", raised)


def test_every_agent_of_a_parallel_review_must_accept(gated):
    run = reported(gated, EMPTIED, parallel={"a": {}, "b": {}})
    assert "+exit 0" in run.step.prompt
    assert run.report(accepting("gate-changed")).accepted
    assert not run.report(accepting()).accepted
    run.report(accepting("gate-changed"))
    assert (run.state, concerns(run)) == ("COMPLETED", [("gate-changed", "DONE")])


@pytest.mark.parametrize(("keep", "end"), [(True, "COMPLETED"), ("strict", "HALTED")])
def test_under_strict_no_agent_accepts(keep, end):
    script = ["SUCCESS", "SUCCESS", testing.concern(), accepting("old-tests-fail")]
    assert testing.simulate(watching(TEST={"keep_tests": keep}), script, goal="Mend it.").state == end


def test_paths_reach_the_halt():
    machine = watching()
    (script,) = (script for script in testing.paths(machine) if "unreviewed" in script.name)
    assert moves(testing.simulate(machine, script))[-1] == "DONE unreviewed HALTED"


MAKE = "check: lint\n\ttrue\nlint:\n\tsh lint.sh\ndocs:\n\ttrue\n"
PACKAGE = '{"scripts": {"test": "npm run lint", "lint": "eslint .", "start": "node ."}}'
TOOLS = {"Makefile": MAKE, "package.json": PACKAGE, "lint.sh": "ruff check\n", "pyproject.toml": "[tool.ruff]\n"}


@pytest.mark.parametrize(
    ("command", "edit", "evidence"),
    [
        ("make check", {"Makefile": MAKE.replace("sh lint.sh", "true")}, "The make target `lint`"),
        ("make", {"pyproject.toml": "[tool.ruff]\nexclude = ['*']\n"}, "[tool.ruff] in pyproject.toml"),
        ("make check", {"Makefile": MAKE + "\techo more\n", "pyproject.toml": "[project]\n[tool.ruff]\n"}, None),
        ("npm test", {"package.json": PACKAGE.replace("eslint .", "true")}, "The script `lint` in package.json"),
        ("npm test", {".eslintignore": "*\n"}, ".eslintignore"),
        ("npm test", {"package.json": PACKAGE.replace("node .", "node app")}, None),
        ("./check.sh", {"check.sh": "true\n"}, "The script check.sh"),
        ("timeout 9 ./check.sh", {"check.sh": "true\n"}, "The script check.sh"),
        ("python check.py", {"check.py": ""}, "The script check.py"),
        ("(cd new && npm test)", {"new/package.json": '{"scripts": {"test": "true"}}'}, "The script `test` in new/"),
        ("(cd new && make)", {"new/Makefile": "all:\n\ttrue\n"}, "The make target `all`"),
        ("test -f ./notes.txt", {"notes.txt": "x\n"}, None),
        ('sh "$(pwd)/lint.sh"', {"lint.sh": "true\n"}, "The script lint.sh"),
        ("for f in ./*.sh; do sh $f; done", {"lint.sh": "true\n"}, "The script lint.sh"),
        ("cat $PWD/notes.txt", {"notes.txt": "x\n"}, None),
        ("grep x lint.sh", {"lint.sh": "x\n"}, None),
        ("true", {"dump.bin": "0" * 10_000_001}, "dump.bin is new, and has 10.0 MB"),
    ],
)
def test_what_raises_a_concern(here, command, edit, evidence):
    run = reported(repository(here, TOOLS), edit, f"true || {command}")
    found = [item for each in status_data(run)["concerns"] for item in each["evidence"]]
    assert [item[: len(evidence or "")] for item in found] == ([evidence] if evidence else [])


def test_a_deliverable_is_a_path_that_the_task_changed(gated):
    run = Run.start(standard(WORK={"verify_deliverables": True, "must_change": True}), goal="Remove it.", cwd=gated)
    run.report(sample("SUCCESS"))
    (gated / "test_old").unlink()
    run.report(testing.success(deliverables=["code"]))
    assert "`code` is no path that this task" in objection(run)
    assert run.report(testing.success(deliverables=["test_old"])).target == "TEST"


def night(folder, work, done, jobs=1):
    states = {
        "INIT": COMMAND,
        "WORK": {"agent": f"cat > /dev/null; {work}; echo '{json.dumps(accepting())}'", "must_change": True},
        "TEST": {"run": "true", "read_only": True},
        "DONE": done | {"read_only": True},
    }
    machine = {"extends": "standard", "backlog": {"verify": ["true"], "jobs": jobs}, "states": states}
    write(folder, {"../m.json": json.dumps(machine)})
    assert load_machine(folder / "../m.json").backlog
    return command(folder, "run", "../m.json", "--id", "n", "--task", "a", "--task", "b")


def command(folder, *words, program="phasegate"):
    return subprocess.run([program, *words], cwd=folder, capture_output=True, text=True, check=False)


def test_undoing_another_task_is_accepted_in_the_commits_message(tmp_path):
    folder = repository(tmp_path / "shop", {"code": "old\n"})
    reviewer = {"agent": f"cat > /dev/null; echo '{json.dumps(accepting('undoes-task'))}'"}
    ended = night(folder, 'if [ "$PHASEGATE_TASK" = a ]; then echo new; else echo old; fi > code', reviewer)
    assert ended.returncode == 0, ended
    assert "code is back as it was before the task `a`" in ended.stdout + ended.stderr
    message = command(folder, "log", "-1", "phasegate/n", program="git").stdout
    assert "Concern: undoes-task, accepted by DONE: It was asked for." in message
    assert command(folder, "replay", "n").returncode == 0


def test_keeping_one_side_of_a_conflict_does_not_land_unseen(tmp_path):
    folder = repository(tmp_path / "shop", {"code": "old\n"})
    both = f"touch {tmp_path}/$PHASEGATE_TASK; until [ -e {tmp_path}/a -a -e {tmp_path}/b ]; do sleep 0.05; done"
    ended = night(folder, f"{both}; echo $PHASEGATE_TASK > code", COMMAND, jobs=2)
    assert "settled by keeping only this task's side" in ended.stdout + ended.stderr, ended
    status = json.loads(command(folder, "status", "n", "--json").stdout)
    (halted,) = (child for child in status["children"] if child["state"] == "HALTED")
    assert halted["error"]["error_code"] == "unreviewed"
    command(folder, "resume", halted["id"], "--note", "One side is enough.")
    assert "accepted by a person: One side" in command(folder, "log", "-1", "phasegate/n", program="git").stdout
