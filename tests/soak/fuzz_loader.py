"""An atheris target: any bytes give a machine that runs, or a `MachineError`. Takes libFuzzer's flags."""

import json
import sys
import tempfile
from pathlib import Path

import atheris

from phasegate.testing.simulation import play

with atheris.instrument_imports(include=["phasegate"]):
    import phasegate
    from phasegate.definition import loader

SAMPLES = json.loads((Path(__file__).parents[1] / "cases" / "outcomes.json").read_text())
EVERY_KEY = """\
extends: standard
limits: {failures: 2, cost: 1.5}
retry: {waits: [0, 1m], max_wait: 1h30m}
on_stop: [notify, now]
states:
  INIT: &tool {run: "true", exit_codes: {2: MISSING, 75: retry}, env: {A: b}, cwd: src}
  WORK: {agent: go, timeout: 20m, verify: [a, [b, c]], verify_deliverables: true}
  TEST: {<<: *tool, exit_codes: pytest}
  DONE: {manual: yes, halt_on_missing: false, on: {FAILURE: [TEST, WORK]}}
"""


def check(path, data):
    path.write_bytes(data)
    try:
        machine = phasegate.load_machine(path)
    except phasegate.MachineError:
        return
    assert phasegate.load_machine(json.loads(machine.text)).states == machine.states
    run = phasegate.Run.start(machine)
    # A fuzzed command must never be started.
    play(run, [])  # From here on it starts no command.
    for byte in data[:20]:
        if run.step:
            run.report(list(SAMPLES.values())[byte % 5], by="the fuzzer")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        (corpus / "every-key").write_text(EVERY_KEY)
        for name, source in loader.built_in_machines().items():
            (corpus / name).write_bytes(source.read_bytes())
            (corpus / f"{name}.json").write_text(phasegate.load_machine(name).text)
        atheris.Setup([*sys.argv, str(corpus)], lambda data: check(Path(scratch, "machine.yaml"), data))
        atheris.Fuzz()
