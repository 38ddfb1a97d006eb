"""How a concern is shown, and which of them a report accepts."""

import pytest

from phasegate.contract.concerns import Concern, accepts_in, answers_in
from phasegate.testing import success


def test_a_concern_says_whether_it_is_accepted():
    raised, accepted = Concern("large-file"), Concern("large-file", ("It has 10 MB.",), "", "DONE", "It is meant.")
    assert (str(raised), str(accepted)) == ("large-file, open", "large-file, accepted by DONE: It is meant.")
    assert raised.to_dict() == {"concern": "large-file", "evidence": [], "accepted_by": None, "why": None}
    facts = {"evidence": ["It has 10 MB."], "accepted_by": "DONE", "why": "It is meant."}
    assert accepted.to_dict() == {"concern": "large-file", **facts}


@pytest.mark.parametrize(
    ("given", "answers", "accepts"),
    [
        ({"concern": " a ", "why": "Meant."}, [("a", "Meant.")], {"a": "Meant."}),
        ([{"concern": "a", "why": " "}, {"concern": "b", "why": 1}], [("a", " "), ("b", 1)], {}),
        (["a", {"concern": 1, "why": "Meant."}], [], {}),
        (None, [], {}),
    ],
)
def test_only_a_name_with_a_reason_accepts(given, answers, accepts):
    claim = success(extra={"accepts": given})
    assert (answers_in(claim), accepts_in(claim)) == (answers, accepts)
