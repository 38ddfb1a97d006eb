"""Masking never alters `data`, and takes only secrets for secrets."""

import pytest

from phasegate import InvalidOutcome, MachineError, Run, drive, load_machine
from phasegate.testing import failure, success

from support import single, standard

SECRET = "sk-live-0123456789"
ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


def as_recorded(text, **keys):
    run = Run.start(standard(**keys))
    run.report(success(summary=text))
    return run.trail[1].outcome.summary


@pytest.mark.parametrize("outcome", [success, failure])
@pytest.mark.parametrize("secret", [SECRET, 'pä"ss\\word-1'])
@pytest.mark.parametrize("place", [lambda s: {"a": [{"b": f"use {s} here"}]}, lambda s: {s: 1}])
def test_data_with_a_secret_is_rejected_by_the_variables_name(outcome, secret, place, store, monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", secret)
    run = Run.start(standard(), store=store)
    assert not run.report(outcome(data=place(secret))).accepted
    assert "secret variable STRIPE_KEY" in run.step.prompt
    assert "***" in run.trail[-1].fault.reply
    stored = b"".join(path.read_bytes() for path in store.path.parent.rglob("*") if path.is_file())
    assert secret[-6:].encode() not in stored


def test_a_secret_is_found_as_a_number_but_not_inside_one(monkeypatch):
    monkeypatch.setenv("DOOR", "4711")
    run = Run.start(standard(secrets=["DOOR"]))
    assert [run.report(success(data={"n": number})).accepted for number in (4711, 147110)] == [False, True]


def test_a_person_is_refused_at_once(monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", SECRET)
    run = Run.start(load_machine(single(manual=True)))
    with pytest.raises(InvalidOutcome, match="STRIPE_KEY"):
        run.report(success(data={"key": SECRET}), by="Reviewer")
    assert run.step.attempt == 1


def test_a_join_keeps_its_data_whatever_its_branches_are_called(monkeypatch):
    monkeypatch.setenv("DOOR", "left")
    machine = load_machine({"secrets": ["DOOR"], "states": {"BOTH": {"parallel": {"left": {}}, "on": ENDS}}})
    run = drive(Run.start(machine), {"BOTH.left": lambda step: success(data={"n": 1})})
    assert (run.state, run.outcome().data) == ("COMPLETED", {"left": {"n": 1}})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "customer_id"),
        ("TABLE_PRIMARY_KEY", "orderNumber"),
        ("S3_KEY_PREFIX", "customer-uploads/2030"),
        ("OAUTH_TOKEN_URL", "https://login.example.test/token"),
        ("OAUTH_TOKEN_URL", "https://dev-ab12cd34.example.test/0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f/oauth2/v2.0/token"),
        ("DB_PASSWORD_FILE", "/run/secrets/db_password"),
        ("API_KEY_HEADER", "X-Api-Key"),
        ("STRIPE_PUBLISHABLE_KEY", "pk_test_a1b2c3d4e5"),
        ("REMOTE", "ssh://build_user@git.example.test/a?key=customer_id"),
    ],
)
def test_a_setting_that_is_only_named_like_a_secret_is_left_alone(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    run = Run.start(standard())
    run.report(success(summary=value, data={"text": value}))
    assert (run.trail[1].outcome.summary, run.trail[1].outcome.data) == (value, {"text": value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "plain-words") for name in ("STRIPE_KEY", "OPENAI_API_KEY", "SECRET_KEY_BASE", "SECRET_SORT_KEY")),
        *((name, "plain-words") for name in ("AWS_SECRET_ACCESS_KEY", "VAULT_SECRET_ID", "PROJECT_API_KEY")),
        *((name, "https://chat.test/hooks/plain") for name in ("SLACK_WEBHOOK_URL", "SECRET_URL")),
        *((name, "c2VjcmV0a2V5MTIz==") for name in ("COSMOS_PRIMARY_KEY", "PAGERDUTY_ROUTING_KEY", "SSH_KEY_FILE")),
        ("TOKEN_URL", "https://login.test/a1b2c3d4e5f6"),
    ],
)
def test_a_real_secret_is_still_masked(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert as_recorded(value) == "***"


@pytest.mark.parametrize("name", ["OAUTH_TOKEN_URL", "REMOTE"])
@pytest.mark.parametrize("url", ["https://{}@a.test/", "https://me:{}@a.test/", "https://a.test/?x=1&access_token={}"])
def test_a_token_inside_a_url_is_masked(name, url, monkeypatch):
    monkeypatch.setenv(name, url.format("ghp_a1b2c3d4e5"))
    assert as_recorded("Used ghp_a1b2c3d4e5") == "Used ***"


def test_a_machine_can_say_that_a_variable_is_no_secret(monkeypatch):
    monkeypatch.setenv("LICENCE_KEY", "apache-2.0")
    states = {"BOTH": {"parallel": {"a": {}}, "on": ENDS}}
    run = Run.start(load_machine({"not_secrets": ["LICENCE_KEY"], "states": states}))
    drive(run, {"BOTH.a": lambda step: success(data={"licence": "apache-2.0"})})
    assert run.outcome().data == {"a": {"licence": "apache-2.0"}}
    assert as_recorded("apache-2.0") == "***"


def test_a_variable_cannot_be_in_both_lists():
    with pytest.raises(MachineError, match="'DOOR' is under `secrets` too"):
        standard(secrets=["DOOR"], not_secrets=["DOOR"])


def test_a_secret_that_changes_in_mid_run_is_masked(monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", "first-value")
    assert as_recorded("first-value second-value") == "*** second-value"
    monkeypatch.setenv("STRIPE_KEY", "second-value")
    assert as_recorded("first-value second-value") == "first-value ***"
