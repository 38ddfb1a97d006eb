"""The environment's secrets are worked out again whenever the environment has changed, and only then."""

import os

import pytest

from phasegate.execution.masking import secrets_of

from support import standard

VALUE = "ghp_a1b2c3d4e5"


def test_an_environment_that_is_as_it_was_is_not_decoded(monkeypatch):
    machine = standard()
    first = secrets_of(machine)
    with monkeypatch.context() as patch:
        patch.setattr(os.environ, "decodevalue", None)
        assert secrets_of(machine) is first


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setenv("LATE_TOKEN", VALUE),
        lambda patch: patch.setitem(os.environb, b"LATE_TOKEN", VALUE.encode()),
        lambda patch: patch.setattr(os, "environ", {"LATE_TOKEN": VALUE}),
    ],
    ids=["text", "bytes", "replaced"],
)
def test_each_way_of_changing_the_environment_is_noticed(change, monkeypatch):
    machine = standard()
    assert secrets_of(machine).text(VALUE) == VALUE
    with monkeypatch.context() as patch:
        change(patch)
        assert secrets_of(machine).text(VALUE) == "***"
    assert secrets_of(machine).text(VALUE) == VALUE
