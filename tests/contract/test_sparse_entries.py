"""The engine's entries hold only the fields that they were given, which must not show."""

import pickle

import attrs

from phasegate import Entry, Run, load_machine
from phasegate.testing import success


def test_an_entry_of_the_engine_is_like_one_made_by_its_class():
    run = Run.start(load_machine("standard"), goal="Export to CSV")
    while run.step:
        run.report(success())
    for entry in run.trail:
        whole = Entry(**vars(entry))  # It refuses a name that is no field.
        assert len(vars(entry)) < len(vars(whole)) == len(attrs.fields(Entry))
        assert entry == whole == pickle.loads(pickle.dumps(entry))
        assert (hash(entry), entry.to_dict()) == (hash(whole), whole.to_dict())
