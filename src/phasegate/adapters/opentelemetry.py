"""A listener that turns trails into OpenTelemetry spans and counters."""

import threading
from collections import OrderedDict
from typing import Any, Self

from attrs import define

from phasegate.adapters.logging import fields_of
from phasegate.contract.extras import needs
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import STOPS

with needs("opentelemetry"):
    from opentelemetry import metrics, trace

__all__ = ["Telemetry"]

MOST_OPEN = 1_000
"""The most runs with an open span. No entry says that a run was dropped, so the one longest silent is ended."""


@define
class _Followed:
    span: trace.Span
    last: Entry
    """The latest entry that started or ended an attempt."""
    joining: str = ""
    """The number of the latest step that child runs have been seen to do."""


class Telemetry:
    """A listener for any number of runs and threads. Close it, or use it in a `with`, to end the open spans."""

    def __init__(
        self,
        *,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._tracer = trace.get_tracer("phasegate", tracer_provider=tracer_provider)
        meter = metrics.get_meter("phasegate", meter_provider=meter_provider)
        self._outcomes = meter.create_counter("phasegate.outcomes", "{outcome}", "Accepted outcomes, as routed.")
        self._faults = meter.create_counter("phasegate.faults", "{attempt}", "Attempts that gave no usable outcome.")
        self._stops = meter.create_counter("phasegate.stops", "{stop}", "Stops that runs have reached.")
        self._runs: OrderedDict[str, _Followed] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, entry: Entry) -> None:
        fields = _attributes(entry)
        with self._lock:
            if entry.kind is Kind.USAGE and entry.run_id not in self._runs:
                return  # The run has stopped, and its spans have ended.
            run = self._follow(entry)
            if entry.fault or entry.steps:
                self._attempt(run, entry, fields)
            elif entry.kind in (Kind.ATTEMPT, Kind.CANCEL, Kind.USAGE):
                self._cut_off(run, entry.at, _tokens(fields))
            if entry.kind not in (Kind.CHECKPOINT, Kind.NOTE, Kind.ADD, Kind.DROP):
                run.last = entry
            if entry.target in STOPS:
                run.span.set_attributes(_some(fields, "state", "code", "target", "rule", "exit_code"))
                if entry.stop_code:
                    _mark_failed(run.span, entry.rule)
                self._stops.add(1, _some(fields, "target", "rule", "exit_code"))
                self._end(entry.run_id)

    def close(self) -> None:
        """End the spans of the runs that have not stopped. One that goes on later gets a new span."""
        with self._lock:
            for run_id in list(self._runs):
                self._end(run_id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, entry: Entry) -> _Followed:
        if entry.run_id in self._runs and entry.kind in (Kind.START, Kind.RESUME):
            self._end(entry.run_id)  # Its stop was seen by someone else, or its id is being used again.
        if entry.run_id not in self._runs:
            if len(self._runs) >= MOST_OPEN:
                self._end(next(iter(self._runs)))
            span = self._open("workflow", entry.name, entry.at)
            span.set_attribute("phasegate.run_id", entry.run_id)
            # What came before is unknown, so the run is taken to start here.
            self._runs[entry.run_id] = _Followed(span, Entry(entry.run_id, 0, entry.at, Kind.START))
        self._runs.move_to_end(entry.run_id)
        parent, _, step = entry.run_id.rpartition("/")[0].rpartition("/")
        if parent in self._runs:
            self._runs[parent].joining = step
        return self._runs[entry.run_id]

    def _attempt(self, run: _Followed, entry: Entry, fields: dict[str, Any]) -> None:
        """Record the span of an attempt that has ended. With no `attempt` entry, it began with its step."""
        span = self._open("agent", entry.source, min(run.last.at + (run.last.wait or 0), entry.at), run.span)
        # A join's tokens are its children's, whose own spans have them.
        span.set_attributes(fields if str(entry.step) == run.joining else fields | _tokens(fields))
        if entry.fault:
            _mark_failed(span, entry.kind)
            self._faults.add(1, _some(fields, "state", "kind", "exit_code"))
        else:
            if entry.code is Code.FAILURE:
                _mark_failed(span, entry.code)
            self._outcomes.add(1, _some(fields, "state", "code", "rule"))
        span.end(_nanoseconds(entry.at))

    def _cut_off(self, run: _Followed, at: float, tokens: dict[str, Any] | None = None) -> None:
        if run.last.kind is Kind.ATTEMPT:
            span = self._open("agent", run.last.source, run.last.at, run.span)
            span.set_attributes(_attributes(run.last) | (tokens or {}))
            _mark_failed(span, "interrupted")
            span.end(_nanoseconds(at))

    def _end(self, run_id: str) -> None:
        run = self._runs.pop(run_id)
        self._cut_off(run, run.last.at)
        run.span.end(_nanoseconds(run.last.at))

    def _open(self, what: str, name: str | None, at: float, parent: trace.Span | None = None) -> trace.Span:
        """A span named by the GenAI conventions."""
        return self._tracer.start_span(
            f"invoke_{what} {name or ''}".rstrip(),
            trace.set_span_in_context(parent) if parent else None,
            attributes={"gen_ai.operation.name": f"invoke_{what}"} | ({f"gen_ai.{what}.name": name} if name else {}),
            start_time=_nanoseconds(at),
        )


def _attributes(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in fields_of(entry).items() if value is not None}


def _tokens(fields: dict[str, Any]) -> dict[str, Any]:
    """An attempt's tokens, by the names that the GenAI conventions give them."""
    counts = _some(fields, "input_tokens", "output_tokens")
    return {key.replace("phasegate.", "gen_ai.usage."): count for key, count in counts.items()}


def _some(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: fields[key] for name in names if (key := f"phasegate.{name}") in fields}


def _mark_failed(span: trace.Span, cause: str | None) -> None:
    span.set_attribute("error.type", str(cause))
    span.set_status(trace.StatusCode.ERROR)


def _nanoseconds(at: float) -> int:
    return round(at * 1e6) * 1_000
