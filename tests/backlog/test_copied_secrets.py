"""A secret in a file that the backlog copies is masked wherever one of the environment's is."""

import pytest

from phasegate import InvalidArgument, Progress, Run
from phasegate.execution.secret_values import settings_in
from phasegate.runtime.view import logs_of

from backlogs import night, step_of, work
from repositories import write
from support import cli, sample

SECRET = "sk_test_FAKE0123456789"


@pytest.fixture(autouse=True)
def settings(project):
    write(project, {"keys.env": f"STRIPE_KEY={SECRET}\n", ".gitignore": "keys.env\n"})


def test_it_is_masked_in_what_a_step_emits(store):
    run = night("a", store=store, copy=["keys.env"])
    step_of(run, "a").emit(f"The key is {SECRET}.")
    work(run, "a", {"code": "1"})
    assert [item.value for item in run.follow(progress=True) if isinstance(item, Progress)] == ["The key is ***."]


def test_it_is_masked_in_what_teardown_prints(store):
    run = night("a", store=store, copy=["keys.env"], teardown="cat keys.env")
    work(run, "a", {"code": "1"})
    printed = (logs_of(run) / "teardown.log").read_text()
    assert "STRIPE_KEY=***" in printed
    assert SECRET not in printed


def test_it_is_masked_by_another_process_after_the_file_is_replaced(project, store):
    run = night("a", store=store, copy=["keys.env"], states={"TEST": {"run": "cat keys.env", "read_only": True}})
    run.report(sample("SUCCESS"), step_id=step_of(run, "a").id)
    write(project, {"keys.env": "STRIPE_KEY=sk_test_OTHER9876543210\n"})
    assert cli("resume", "night").returncode == 0
    printed = "".join(path.read_text() for path in (project / ".phasegate").rglob("*TEST*.log"))
    assert "STRIPE_KEY=***" in printed
    assert SECRET not in printed


def test_a_task_that_holds_it_cannot_be_added(store):
    run = night("a", store=store, copy=["keys.env"])
    with pytest.raises(InvalidArgument, match="STRIPE_KEY"):
        run.add([{"id": "b", "text": f"Pay with {SECRET}"}])
    assert len(run.tasks) == 1


def test_a_backlog_shows_no_secret_of_a_task(store):
    run = Run.start(night("a", store=store, copy=["keys.env"]).machine, tasks=[f"Pay with {SECRET}"], store=store)
    work(run, "1", {"code": "1"}, "MISSING")
    shown = cli("status", run.id).stdout + cli("log", run.id).stdout + cli("view", run.id, "-o", "-").stdout
    assert ("Pay with ***" in shown, SECRET in shown) == (True, False)


@pytest.mark.parametrize("name", ["database.yml", "app.properties", "service-account.json", "rows.json", "main.py"])
def test_in_a_copied_folder_settings_are_read_and_data_and_code_are_not(project, name):
    write(project, {f"config/{name}": f'"password": "{SECRET}"'})
    assert bool(settings_in(project / "config")) == (name not in ("rows.json", "main.py"))


def test_the_installed_packages_in_a_copied_folder_are_not_read(project):
    write(project, {"env/.env": "A_KEY=1", "env/lib/site-packages/demo/.env": "B_KEY=2"})
    assert settings_in(project / "env") == {("A_KEY", "1")}
