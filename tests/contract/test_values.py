"""Records are plain values, which attrs, pickle and copy treat like any other."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import attrgetter

import attrs
import pytest

from phasegate import Entry, InvalidArgument, Run
from phasegate.storage.codec import from_data

from support import play, sample, standard


@pytest.fixture
def run(store):
    run = Run.start(standard(), inputs={"list": [1]}, store=store)
    play(run, "SUCCESS", "Nonsense.", "FAILURE")
    run.resume("Go on.")
    run.report(sample("PARTIAL"), cost=1)
    return run


def test_every_entry_has_one_shape(run):
    assert {(type(entry), *attrs.asdict(entry)) for entry in run.trail} == {(Entry, *attrs.fields_dict(Entry))}
    assert [attrs.evolve(entry, note="Changed.").note for entry in run.trail] == ["Changed."] * len(run.trail)
    assert pickle.loads(pickle.dumps(run.trail)) == run.trail == [from_data(e.to_dict(), Entry) for e in run.trail]


def test_a_step_goes_to_a_process_pool_with_its_prompt(run):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        asked = pool.submit(attrgetter("prompt", "schema", "inputs"), run.step).result()
    assert asked == (run.step.prompt, run.step.schema, {"list": [1]})
    copy = pickle.loads(pickle.dumps(run.step))
    assert copy == run.step
    with pytest.raises(InvalidArgument, match="copy of a step"):
        copy.save_checkpoint("Lost.")
