import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasegate import Run, drive, load_machine
from phasegate.execution.masking import Secrets
from phasegate.execution.stream_masking import StreamMasker

from support import error, sample, single, standard

SECRET = "sk-live-0123456789"


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", SECRET)


def everything_in(store):
    return b"".join(path.read_bytes() for path in store.path.parent.rglob("*") if path.is_file())


def as_recorded(text, **keys):
    """What becomes of text in a report."""
    run = Run.start(standard(**keys))
    run.report(sample("SUCCESS", summary=text))
    return run.trail[1].outcome.summary


SECRET_NAMES = "GH_TOKEN PGPASSWORD apikey SECRET_KEY_BASE MYSQL_PWD DB_PASS GH_PAT SSHPASS NPM_AUTH SLACK_WEBHOOK_URL"
OTHER_NAMES = "PWD OLDPWD KEYBOARD TOKENIZERS_PARALLELISM HOME GOPATH SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_ASKPASS"


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        *((name, "1234567x", True) for name in SECRET_NAMES.split()),
        *((name, "1234567x", False) for name in OTHER_NAMES.split()),
        *(("GH_TOKEN", value, False) for value in ("123456x", "postgres", "10000000", "a" * 11, "1" * 11)),
        *(("GH_TOKEN", value, True) for value in ("Postgres", "a" * 12, "1" * 12)),
    ],
)
def test_what_counts_as_a_secret(name, value, masked, monkeypatch):
    monkeypatch.setenv(name, value)
    assert as_recorded(value) == ("***" if masked else value)


def test_an_ordinary_word_or_number_reaches_the_next_agent_whole(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("DATABASE_URL", "postgres://postgres:postgres@db/app")
    monkeypatch.setenv("MAX_TOKENS", "10000000")
    run = Run.start(standard())
    run.report(sample("SUCCESS", tasks=["Load 10000000 rows in db/postgres.py"]))
    assert run.step.task == "Load 10000000 rows in db/postgres.py"


def test_a_variable_that_the_machine_names_is_masked_whatever_it_holds(monkeypatch):
    monkeypatch.setenv("DOOR", "4711")
    monkeypatch.setenv("BLANK", " ")
    keys = {"secrets": ["DOOR", "BLANK", "UNSET", "WORD"], "TEST": {"env": {"WORD": "postgres"}}}
    assert as_recorded("4711 and postgres", **keys) == "*** and ***"
    assert as_recorded("4711 and postgres") == "4711 and postgres"


@pytest.mark.parametrize("value", ["SUCCESS", "partial", "P3", "1", "e", "-"])
def test_a_short_named_secret_leaves_a_report_valid(value, monkeypatch):
    monkeypatch.setenv("DOOR", value)
    for code in ("SUCCESS", "PARTIAL", "TIMEOUT", "MISSING", "FAILURE"):
        run = Run.start(standard(secrets=["DOOR"]))
        run.report(sample(code, errors=[error(severity="P3", message=value)]))
        assert (run.trail[1].outcome.code, [entry.message for entry in run.open_errors]) == (code, ["***"])


@pytest.mark.parametrize(
    ("url", "text", "recorded"),
    [
        ("postgres://app:Tr0ub4dor@db:5432/app", "{} or Tr0ub4dor", "postgres://app:***@db:5432/app or ***"),
        ("redis://:p%40ss-w0rd@cache", "{} or p@ss-w0rd", "redis://:***@cache or ***"),
        ("amqp://me@corp:p@ss-w0rd@queue/a@b", "{}", "amqp://me@corp:***@queue/a@b"),
        ("jdbc:mysql://db/app?user=app&password=Tr0ub4dor&ssl=1", "Tr0ub4dor", "***"),
        ("https://registry.test:8443/@scope/package", "{}", "https://registry.test:8443/@scope/package"),
    ],
)
def test_a_password_inside_a_url_is_masked_whatever_the_variable_is_called(url, text, recorded, monkeypatch):
    monkeypatch.setenv("BACKEND", url)
    assert as_recorded(text.format(url)) == recorded


def test_a_secret_url_does_not_hide_other_urls_in_a_fault(monkeypatch):
    monkeypatch.setenv("CHAT_WEBHOOK_URL", hook := "https://chat.test/T0123456/B0123456789")
    run = Run.start(standard())
    run.fault(ConnectionError(f"See https://chat.test/help about {hook[:-3]}"))
    assert run.trail[-1].fault.message.endswith("See https://chat.test/help about ***")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n"])
@pytest.mark.parametrize("name", ["DEPLOY_KEY", "IDENTITY"])
def test_each_line_of_a_private_key_is_masked(name, newline, monkeypatch):
    lines = ["-----BEGIN PRIVATE KEY-----", "Ab0+" * 16, "Cd1/" * 5, "-----END PRIVATE KEY-----"]
    monkeypatch.setenv(name, newline.join(lines))
    assert as_recorded(" > ".join(lines)) == f"{lines[0]} > *** > *** > {lines[3]}"


def test_a_states_secret_stays_masked_once_the_run_has_moved_on(store):
    run = Run.start(standard(INIT={"env": {"DB_PASSWORD": "correct horse"}}), store=store)
    run.report(sample("SUCCESS"))
    run.report(sample("SUCCESS", summary="Used correct horse"))
    assert run.trail[-1].outcome.summary == "Used ***"


def test_a_secret_is_masked_wherever_a_report_a_fault_or_a_person_puts_it(store):
    run = Run.start(standard(), store=store, checks={"INIT": lambda *_: f"Found {SECRET}"})
    leak = error(SECRET, "P3", message=SECRET, files=[SECRET], origin=SECRET)
    run.step.save_checkpoint(SECRET)
    run.report(json.dumps(sample("SUCCESS", summary="", observations=["x" * 1_900 + SECRET * 900], errors=[leak])))
    run.fault(ConnectionError(f"GET /?key={SECRET}"))
    run.report(sample("SUCCESS", data={SECRET: [SECRET]}, errors=[leak]))
    run.report(sample("SUCCESS", summary=SECRET, errors=[leak], resolves=[SECRET], **{SECRET: 1}))
    run.report(sample("FAILURE", attempted=[SECRET]))
    run.resume(f"Rotated {SECRET}", resolves=[SECRET])
    run.cancel(SECRET)
    assert SECRET[:9].encode() not in everything_in(store)
    assert [entry.claim.summary for entry in run.trail if entry.claim] == ["***"]


def test_a_commands_output_is_masked_in_the_log_and_checked_before_it_is_masked(store, here):
    (here / "reply").write_text(json.dumps(sample("SUCCESS", deliverables=[f"{SECRET}.txt"])))
    in_two_writes = "printf sk-; sleep 0.1; echo ${SERVICE_API_KEY#sk-}"
    agent = f'touch "$SERVICE_API_KEY.txt"; (env; {in_two_writes}) >&2; cat reply'
    run = drive(Run.start(load_machine(single(agent=agent, verify_deliverables=True, verify="env")), store=store))
    assert (run.state, run.trail[-1].outcome.deliverables) == ("COMPLETED", ("***.txt",))
    assert b"SERVICE_API_KEY=***" in everything_in(store)
    assert b"0123456789" not in everything_in(store)


def test_a_states_own_variables_are_masked_too(store):
    run = drive(
        Run.start(load_machine(single(run="echo $DB_PASSWORD", env={"DB_PASSWORD": "correct horse"})), store=store)
    )
    assert run.trail[-1].outcome.observations == ("***",)


def test_a_secret_with_quotes_is_masked_inside_an_envelope():
    secret = 'pass"word\\1'
    assert "word" not in Secrets({"PASSWORD": secret}).text(json.dumps({"result": json.dumps({"summary": secret})}))


@given(st.lists(st.sampled_from(["abababab", "ababababc", "cabbages!", "ab", "c", " "]), max_size=12), st.data())
def test_however_a_stream_is_cut_no_secret_gets_through(pieces, data):
    secrets = Secrets({"A_KEY": "abababab", "B_KEY": "ababababc", "C_KEY": "cabbages!"}, always=["A_KEY", "B_KEY"])
    text, masker, written = "".join(pieces).encode(), StreamMasker(secrets), b""
    while text:
        cut = data.draw(st.integers(1, len(text)))
        written, text = written + masker.feed(text[:cut]), text[cut:]
    written = (written + masker.feed(b"")).decode()
    assert not any(value in written for value in secrets.values)
    assert "***" in written or written == "".join(pieces)


def test_a_secret_that_is_quoted_in_part_or_given_as_a_state_is_masked(store, monkeypatch):
    monkeypatch.setenv("LONG_TOKEN", long := "tok-" + "0123456789" * 10)
    run = Run.start(standard(), store=store)
    for reply in ({"code": long}, sample("SUCCESS", errors=[error(status=long)]), sample("SUCCESS", return_to=long)):
        run.report(reply)
    assert (run.state, b"0123456789" in everything_in(store)) == ("WORK", False)


def test_colour_codes_do_not_hide_a_secret():
    masker, text = StreamMasker(Secrets({"A_KEY": SECRET})), b"\x1b[01;31m\x1b[Ksk-live\x1b[m\x1b[K-0123456789!"
    assert b"".join(masker.feed(text[start : start + 1]) for start in range(len(text) + 1)) == b"***!"
