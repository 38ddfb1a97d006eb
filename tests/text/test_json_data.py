import copy
import pickle

import pytest

from phasegate import Run

from support import standard

INPUTS = {"targets": [{"name": "api", "ports": [80]}]}


def test_a_deep_copy_of_the_inputs_can_be_changed_at_every_level():
    step = Run.start(standard(), inputs=INPUTS).step
    mine = copy.deepcopy(step.inputs)
    mine["region"] = "north"
    mine["targets"][0]["ports"].append(443)
    assert mine == {"targets": [{"name": "api", "ports": [80, 443]}], "region": "north"}
    assert (type(mine), type(mine["targets"])) == (dict, list)
    assert step.inputs == INPUTS


def test_the_inputs_stay_read_only_through_pickling():
    inputs = pickle.loads(pickle.dumps(Run.start(standard(), inputs=INPUTS).step.inputs))
    with pytest.raises(TypeError, match="read-only"):
        inputs["targets"].clear()
