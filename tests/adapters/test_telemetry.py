"""Spans, counters and log records. The SDK keeps them in memory: nothing is exported."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from phasegate import PermanentError, Run, drive, load_machine
from phasegate.adapters import opentelemetry
from phasegate.adapters.logging import log_entry

from scenarios import FAILURE, MISSING, NO_EVIDENCE, SUCCESS
from support import play, single, standard


class Seen(SpanProcessor):
    def __init__(self):
        self.started, self.spans, self.reader, self.provider = [], [], InMemoryMetricReader(), TracerProvider()
        self.provider.add_span_processor(self)
        meters = MeterProvider([self.reader])
        self.listener = opentelemetry.Telemetry(tracer_provider=self.provider, meter_provider=meters)

    def on_start(self, span, parent_context=None):
        self.started.append(span)

    def on_end(self, span):
        self.spans.append(span)

    def open(self):
        return len(self.started) - len(self.spans)

    def table(self, *names):
        return [(span.name, *(span.attributes.get(f"phasegate.{name}") for name in names)) for span in self.spans]

    def counts(self, name):
        metrics = self.reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        points = next(metric for metric in metrics if metric.name == name).data.data_points
        return {tuple(point.attributes.values()): point.value for point in points}


@pytest.fixture
def seen(caplog):
    yield Seen()
    assert not [record for record in caplog.records if record.name != "phasegate.trail"]


def test_a_run_and_each_attempt_have_a_span(seen):
    run = Run.start(standard(), listeners=[seen.listener])
    play(run, SUCCESS, NO_EVIDENCE, SUCCESS, FAILURE, MISSING)
    assert seen.table("state", "code", "rule", "exit_code") == [
        ("invoke_agent INIT", "INIT", "SUCCESS", "table", None),
        ("invoke_agent WORK", "WORK", None, "retry", 22),
        ("invoke_agent WORK", "WORK", "SUCCESS", "table", None),
        ("invoke_agent TEST", "TEST", "FAILURE", "table", None),
        ("invoke_agent WORK", "WORK", "MISSING", "missing", 6),
        (f"invoke_workflow {run.machine.name}", "WORK", "MISSING", "missing", 6),
    ]
    *attempts, whole = seen.spans
    assert {span.parent.span_id for span in attempts} == {whole.context.span_id}
    assert [span.attributes.get("error.type") for span in seen.spans] == [
        None,
        "rejection",
        None,
        "FAILURE",
        None,
        "missing",
    ]
    assert (whole.attributes["gen_ai.operation.name"], whole.attributes["phasegate.run_id"]) == (
        "invoke_workflow",
        run.id,
    )
    assert seen.open() == 0


def test_outcomes_faults_and_stops_are_counted(seen):
    play(Run.start(standard(), listeners=[seen.listener]), SUCCESS, NO_EVIDENCE, SUCCESS, FAILURE, *[SUCCESS] * 3)
    assert seen.counts("phasegate.outcomes") == {
        ("INIT", "SUCCESS", "table"): 1,
        ("WORK", "SUCCESS", "table"): 2,
        ("TEST", "FAILURE", "table"): 1,
        ("TEST", "SUCCESS", "table"): 1,
        ("DONE", "SUCCESS", "table"): 1,
    }
    assert seen.counts("phasegate.faults") == {("WORK", "rejection", 22): 1}
    assert seen.counts("phasegate.stops") == {("COMPLETED", "table", 0): 1}
    assert seen.spans[-1].status.is_ok


@pytest.mark.parametrize("driven", [True, False])
def test_spans_take_the_trails_times_and_leave_out_a_retrys_wait(seen, clock, driven):
    replies, began = iter([NO_EVIDENCE, SUCCESS]), clock.now()

    def work(step):
        clock.advance(5)
        step.save_checkpoint("Half way.")
        clock.advance(5)
        return next(replies)

    run = Run.start(load_machine(single() | {"retry": {"waits": [7]}}), listeners=[seen.listener], clock=clock)
    while not driven and (step := run.step):
        clock.sleep(step.wait)
        run.report(work(step))
    drive(run, {"WORK": work})
    times = [(span.start_time / 1e9 - began, span.end_time / 1e9 - began) for span in seen.spans]
    assert times == [(0, 10), (17, 27), (0, 27)]


def test_a_fault_that_halts_is_one_attempt_and_a_resume_opens_a_new_span(seen):
    run = Run.start(load_machine(single()), listeners=[seen.listener])
    run.fault(PermanentError("Bad key."))
    run.resume("New key.")
    run.report(SUCCESS, cost=0.25)
    assert seen.table("exit_code", "cost") == [
        ("invoke_agent WORK", 7, None),
        ("invoke_workflow single", 7, None),
        ("invoke_agent WORK", 0, 0.25),
        ("invoke_workflow single", 0, None),
    ]


def test_a_commands_exit_code_is_on_its_attempt(seen, here):
    run = Run.start(standard(TEST={"run": "false", "exit_codes": "pytest"}), listeners=[seen.listener])
    drive(run, dict.fromkeys(("INIT", "WORK", "DONE"), lambda step: SUCCESS))
    assert [code for name, code in seen.table("exit_code") if name == "invoke_agent TEST"] == [11, 11, 15]


def test_a_run_opened_midway_gets_a_span_under_the_callers(seen, store):
    Run.start(standard(), id="r", store=store).report(SUCCESS)
    with seen.provider.get_tracer("test").start_as_current_span("request") as request:
        play(Run.open(store, "r", listeners=[seen.listener]), SUCCESS, SUCCESS, SUCCESS)
    assert [span.name for span in seen.spans][2:] == ["invoke_agent DONE", "invoke_workflow", "request"]
    assert seen.spans[3].parent.span_id == request.get_span_context().span_id


@pytest.mark.parametrize("then", ["drive", "cancel", "close"])
def test_an_attempt_that_was_cut_off_has_a_span(seen, then):
    def interrupted(step):
        raise KeyboardInterrupt

    run = Run.start(load_machine(single()), listeners=[seen.listener])
    with pytest.raises(KeyboardInterrupt):
        drive(run, {"WORK": interrupted})
    if then == "drive":
        drive(run, {"WORK": lambda step: SUCCESS})
    elif then == "cancel":
        run.cancel("No.")
    seen.listener.close()
    assert (seen.spans[0].attributes["error.type"], len(seen.spans), seen.open()) == (
        "interrupted",
        2 + (then == "drive"),
        0,
    )


def test_one_listener_keeps_concurrent_runs_apart(seen):
    def one(number):
        play(Run.start(standard(), id=str(number), listeners=[seen.listener]), *[SUCCESS] * 4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one, range(20)))
    pairs = {(span.attributes["phasegate.run_id"], span.context.trace_id) for span in seen.spans}
    assert (len(seen.spans), len(pairs), len({trace for _, trace in pairs}), seen.open()) == (100, 20, 20, 0)


def test_runs_that_are_dropped_leak_no_spans(seen, monkeypatch):
    monkeypatch.setattr(opentelemetry, "MOST_OPEN", 3)
    with seen.listener as listener:
        for run_id in "aabcdefg":
            Run.start(standard(), id=run_id, listeners=[listener])
        assert seen.open() == 3
    assert [run_id for _, run_id in seen.table("run_id")] == list("aabcdefg")


def test_log_records_have_the_spans_fields_and_none_of_the_agents_text(seen, caplog):
    caplog.set_level(logging.DEBUG, "phasegate.trail")
    replies = iter([NO_EVIDENCE, MISSING])
    drive(
        Run.start(load_machine(single()), id="r", listeners=[seen.listener, log_entry]),
        {"WORK": lambda _: next(replies)},
    )
    form = logging.Formatter("%(levelname)s %(phasegate.kind)s %(phasegate.code)s %(phasegate.exit_code)s")
    assert [form.format(record) for record in caplog.records] == [
        "INFO start None None",
        "DEBUG attempt None None",
        "WARNING rejection None 22",
        "DEBUG attempt None None",
        "WARNING transition MISSING 6",
    ]
    logged = {name: value for name, value in vars(caplog.records[-1]).items() if "." in name and value is not None}
    assert logged == {name: value for name, value in seen.spans[1].attributes.items() if name.startswith("phasegate.")}
    assert "schema.sql" not in caplog.text + str(logged)


def test_an_attempts_span_has_its_tokens_by_the_genai_conventions(seen):
    counts = {"input_tokens": 100, "output_tokens": 7}
    reply = {"type": "ai", "content": json.dumps(SUCCESS), "usage_metadata": counts}
    play(Run.start(load_machine(single()), listeners=[seen.listener]), NO_EVIDENCE, reply)
    used = [{key: value for key, value in span.attributes.items() if ".usage." in key} for span in seen.spans]
    assert used == [{}, {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 7}, {}]


def test_the_spans_count_each_token_once_in_a_tree_and_when_cut_off(seen):
    def handler(step):
        step.add_usage(input_tokens=5)
        return SUCCESS if step.state == "WORK" else 1 / 0

    machine = single(each="inputs.items")
    machine["states"]["WORK"]["on"]["SUCCESS"] = "LAST"
    machine["states"]["LAST"] = {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
    run = Run.start(load_machine(machine), inputs={"items": [1, 2]}, listeners=[seen.listener])
    with pytest.raises(ZeroDivisionError):
        drive(run, {"WORK": handler, "LAST": handler}, raise_errors=True)
    counted = sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in seen.spans)
    assert counted == run.metrics.input_tokens == 15
