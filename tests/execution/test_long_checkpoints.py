"""A checkpoint file that is too long for the trail reaches the next attempt whole."""

import pytest

from phasegate import Run, drive, load_machine

from support import cli, single

SAVE = """
    if test -s "$PHASEGATE_CHECKPOINT"; then cp "$PHASEGATE_CHECKPOINT" got; exit 0; fi
    head -c 3000000 /dev/urandom | tee saved > "$PHASEGATE_CHECKPOINT"
"""


def is_whole(folder):
    return (folder / "got").read_bytes() == (folder / "saved").read_bytes()


@pytest.mark.parametrize("is_stored", [True, False])
def test_after_a_timeout(here, store, is_stored):
    run = drive(Run.start(load_machine(single(run=f"{SAVE}exit 124")), store=store if is_stored else None))
    assert (run.state, is_whole(here)) == ("COMPLETED", True)
    assert max(len(entry.checkpoint or "") for entry in run.trail) < 1_000


def test_after_its_driver_was_killed(here, store):
    Run.start(load_machine(single(run=f"{SAVE}kill -KILL $PPID")), id="r", store=store)
    assert cli("resume", "r", "--store", store.path).returncode == -9
    assert (drive(Run.open(store, "r")).state, is_whole(here)) == ("COMPLETED", True)
