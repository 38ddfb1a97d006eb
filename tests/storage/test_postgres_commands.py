"""What other processes meet in a PostgreSQL store: each other, a refusal, or a trail that was edited."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from phasegate import Run

from postgres_server import PASSWORD
from support import cli, play, standard

STARTER = """
import sys
import phasegate.storage.postgres.backend
from phasegate import Run, Store, load_machine

print("Ready.", flush=True)
sys.stdin.read()
with Store(sys.argv[1]) as store:
    Run.start(load_machine("standard"), store=store)
"""


def test_ten_processes_that_start_at_once_make_one_store_in_its_own_schema(postgres, here):
    command, pipes = (
        [sys.executable, "-c", STARTER, postgres.url()],
        dict.fromkeys(["stdin", "stdout"], subprocess.PIPE),
    )
    with ExitStack() as stack:
        ten = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(10)]
        assert all(process.stdout.readline() for process in ten)
        for process in ten:
            process.stdin.close()
    assert [process.returncode for process in ten] == [0] * 10
    assert postgres.sql("SELECT count(*), (SELECT count(*) FROM phasegate.store) FROM phasegate.runs") == [(10, 1)]
    assert postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def refusal(url, **env):
    result = cli("list", env={"PHASEGATE_STORE": url, **env})
    said = result.stdout + result.stderr
    assert (result.returncode > 0, "s3cret" in said, "Traceback" in said) == (True, False, False), said
    return said


@pytest.mark.parametrize(
    ("right", "wrong", "cause", "remedy"),
    [
        ("%2F", "/", "URL cannot be read", "/ as %2F"),
        ("port=5544", "port=5545", "Cannot reach", "Check the URL's host, port and database"),
        ("/postgres?", "/absent?", '"absent" does not exist', "Check the URL's host, port and database"),
        ("s3cret", "s3cret2", "refused the login", "Check the user and the password"),
    ],
)
def test_a_wrong_url_or_password(postgres, here, right, wrong, cause, remedy):
    said = refusal(postgres.url().replace(right, wrong))
    assert (cause in said, remedy in said) == (True, True), said


@pytest.mark.parametrize("module", ["psycopg", "psycopg_pool"])
def test_a_missing_extra(postgres, here, module):
    (here / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    said = refusal(postgres.url(), PYTHONPATH=str(here))
    assert ("`postgres` extra" in said, 'pip install "psycopg' in said) == (True, True), said


@pytest.mark.parametrize("there", ["nothing", "a schema", "a store"])
def test_a_role_that_may_not_make_or_use_the_tables(request, postgres, here, there):
    postgres.sql(f"DROP ROLE IF EXISTS visitor; CREATE ROLE visitor LOGIN PASSWORD '{PASSWORD}'")
    if there == "a schema":
        postgres.sql("CREATE SCHEMA phasegate")
    elif there == "a store":
        request.getfixturevalue("postgres_store")
    said = refusal(postgres.url("visitor"))
    assert ("may not make or use" in said, "CREATE SCHEMA" in said, "grant the role" in said) == (True,) * 3, said


def test_a_newer_schema(postgres, postgres_store):
    postgres.sql("UPDATE phasegate.store SET format = 99")
    said = refusal(postgres.url())
    assert ("has store format 99" in said, "Upgrade phasegate" in said) == (True, True), said


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ("UPDATE phasegate.trail SET at = at + 1 WHERE seq = 2", "Entry 2 does not match its hash"),
        ("DELETE FROM phasegate.trail WHERE seq = 2", "Entry 2 is missing"),
        ("UPDATE phasegate.heads SET position = '[]'", "damaged"),
    ],
)
def test_replay_finds_an_edit(postgres, postgres_store, edit, says):
    play(Run.start(standard(), id="r", tasks=["a"], store=postgres_store), "SUCCESS", "SUCCESS", "FAILURE")
    postgres.sql(edit)
    result = cli("replay", "r", "--store", postgres.url())
    assert (result.returncode, says in result.stdout) == (10, True), result
