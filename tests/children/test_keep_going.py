"""An `each` that may do without some of its items."""

import pytest

from phasegate import InvalidArgument, Run, drive, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import failure, missing, success


def searched(store, replies, **keys):
    """Drive one item for each reply."""
    state = {"each": "inputs.q", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}} | keys
    run = Run.start(load_machine({"states": {"SEARCH": state}}), inputs={"q": list(range(len(replies)))}, store=store)
    drive(run, lambda step: replies[step.item]())
    assert replay(store, run.id).finding is None
    return run


def joined(run):
    return next(entry.outcome for entry in reversed(run.trail) if entry.outcome)


@pytest.mark.parametrize("jobs", [1, 4])
def test_failed_items_never_stop_the_others(store, jobs):
    run = searched(store, [success, *[failure] * 6, success, failure, success], need=1, keep_going=True, jobs=jobs)
    assert (run.state, len(run.children)) == ("COMPLETED", 10)
    assert joined(run).summary == "3 of 10 child runs completed. Failed: items 2-7, 9."
    assert f"9: {failure().blocking_issues[0]}" in joined(run).observations


def test_a_stopped_item_does_not_halt_a_join_that_has_enough(store):
    run = searched(store, [success, missing, success], need=2, keep_going=True)
    assert (run.state, joined(run).summary) == ("COMPLETED", "2 of 3 child runs completed. Failed: item 2.")


@pytest.mark.parametrize("keys", [{"need": 3, "keep_going": True}, {"need": 1}])
def test_it_halts_a_join_that_lacks_enough_or_does_not_keep_going(store, keys):
    assert searched(store, [success, success, missing], jobs=1, **keys).state == "HALTED"


def test_a_join_may_need_none(store):
    run = searched(store, [failure] * 5, need=0, keep_going=True)
    assert (run.state, joined(run).data) == ("COMPLETED", {"items": [None] * 5})


def test_the_join_names_the_items_that_were_never_tried(store):
    run = searched(store, [success, *[failure] * 3, success, success], need=1, jobs=1)
    assert joined(run).summary == "1 of 6 child runs completed. Failed: items 2-4. Never tried: items 5-6."


def test_no_item_is_paid_for_if_the_list_is_shorter_than_the_need(store):
    run = searched(store, [success] * 3, need=4, keep_going=True)
    assert (run.state, run.children, joined(run).blocking_issues) == ("FAILED", [], ("The list has too few items.",))


def test_typed_data_with_a_failed_item_says_what_to_ask_for(store):
    run = searched(store, [success, failure], need=1, keep_going=True)
    with pytest.raises(InvalidArgument, match=r"list\[T \| None\]"):
        run.data("SEARCH", list[dict])
