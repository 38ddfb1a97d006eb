"""What an attempt uses and sends while it is under way, and the clock that times it."""

import time
from dataclasses import make_dataclass

import attrs
import pydantic
import pytest

from phasegate import InvalidArgument
from phasegate.contract.clock import SYSTEM_CLOCK, read
from phasegate.contract.events import Usage
from phasegate.contract.meter import Meter
from phasegate.contract.progress import KEPT, checked_progress


def test_a_meter_adds_the_latest_printed_total_to_what_code_has_added_and_tells_each_change():
    meter, told = Meter(), []
    assert (meter.used, meter.on_change, meter.plus(None)) == (None, None, None)
    meter.on_change = told.append
    meter.set_printed(Usage(1))
    meter.set_printed(None)
    meter.set_printed(Usage(2))
    meter.add(Usage(10))
    meter.add(None)
    meter.set_printed(Usage(3))
    assert told == [Usage(1), Usage(), Usage(2), Usage(12), Usage(13)]


@pytest.mark.parametrize(
    "cls", [make_dataclass("A", ["n"]), attrs.make_class("A", ["n"]), pydantic.create_model("A", n=int)]
)
def test_progress_may_hold_a_programs_own_objects(cls):
    assert checked_progress([cls(n=1)]) == [{"n": 1}]


def test_progress_is_json_of_a_bounded_size():
    assert (len(checked_progress("x" * 65_534)), KEPT) == (65_534, 2_000)
    for value, why in (("x" * 65_535, "up to 65,536"), (b"x", "type bytes is not"), (float("nan"), "JSON data")):
        with pytest.raises(InvalidArgument, match=why):
            checked_progress(value)


def test_the_systems_stopwatch_is_not_its_date():
    assert time.monotonic() <= read(SYSTEM_CLOCK).stopwatch <= time.monotonic()
