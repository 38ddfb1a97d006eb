# Every target sets up what it needs in .venv. Only python3 and make are assumed.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
export PATH := $(BIN):$(PATH)
unexport PYTHONDONTWRITEBYTECODE PHASEGATE_STORE

.PHONY: test quick lint demo temporal-demo bench temporal-bench soak mutation pictures compat lock

test: $(READY) ## Run the tests. Those that need Chromium, Node.js, Temporal or an agent program are skipped by name without it.
	"$(BIN)/pytest" -n auto --maxprocesses 4 --dist worksteal -q -rs

QUICK := tests/contract tests/definition tests/engine tests/tree tests/storage tests/replies tests/text \
	$(addprefix tests/runtime/test_,run.py drive.py replacing.py) $(addprefix tests/children/test_,join.py keep_going.py) \
	$(addprefix tests/durability/test_,formats.py format_2.py) tests/testing/test_simulate.py tests/evidence/test_reports.py

quick: $(READY) ## Run the tests of the core, in under a minute.
	"$(BIN)/pytest" -n auto --maxprocesses 4 --dist worksteal -q $(QUICK)

lint: $(READY) ## Check the style, the types and the layers.
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy" --strict src
	"$(BIN)/lint-imports"

demo: $(READY) ## Run a backlog of five tasks in a scratch repository.
	@rm -rf build/demo
	"$(BIN)/python" docs/examples/run_demo.py build/demo

bench: $(READY) ## Measure the figures of docs/performance.md, and the cheats of docs/files.md.
	set -e; for name in engine drivers backlog fan_out files dashboard langgraph_threads replies cheats service; do \
		"$(BIN)/python" tests/benchmarks/$$name.py; \
	done

temporal-bench: $(READY) ## Measure the figures of docs/temporal.md.
	"$(BIN)/python" tests/benchmarks/temporal_runs.py

soak: $(READY) ## Kill drivers of plain runs, trees and backlogs, and workers on PostgreSQL, then fuzz the loader and the reply reader.
	"$(BIN)/python" tests/durability/kills.py 1000
	"$(BIN)/python" tests/children/kills.py 200
	"$(BIN)/python" tests/backlog/kills.py 1000
	"$(BIN)/python" tests/service/soak.py 1000
	"$(BIN)/uv" pip install -q --python "$(BIN)/python" --only-binary :all: 'atheris>=3'
	@mkdir -p build
	"$(BIN)/python" tests/soak/fuzz_loader.py -max_total_time=120 -artifact_prefix=build/
	"$(BIN)/python" tests/soak/fuzz_replies.py -max_total_time=120 -artifact_prefix=build/

mutation: $(READY) ## Check that the tests notice each small change to contract/, definition/ and engine/.
	"$(BIN)/python" tests/mutation/run.py

temporal-demo: $(READY) ## Run two tasks on a Temporal server with two workers.
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$(BIN)/python" docs/examples/temporal/demo.py

# uv finds each version among the installed Pythons, or fetches it.
PYTHONS ?= 3.11 3.12 3.13
CORE := tests/contract tests/definition tests/engine tests/tree tests/storage tests/analysis tests/replies tests/execution tests/runtime tests/durability tests/cli tests/testing \
	tests/tasks tests/children tests/evidence

compat: $(READY) ## Run the core tests on each Python, and then with the lowest dependencies that we declare.
	set -e; for pair in $(addprefix highest=,$(PYTHONS)) lowest-direct=$(firstword $(PYTHONS)); do \
		"$(BIN)/uv" venv -q --clear --python "$${pair#*=}" build/compat; \
		"$(BIN)/uv" pip install -q --python build/compat --compile-bytecode --resolution "$${pair%%=*}" -r pyproject.toml; \
		"$(BIN)/uv" pip install -q --python build/compat --compile-bytecode --group test -e .; \
		build/compat/bin/python -V; "$(BIN)/uv" pip freeze -q --python build/compat | xargs; \
		build/compat/bin/pytest -n auto --maxprocesses 4 -q -rs $(CORE); \
	done

pictures: $(READY) ## Redraw the README's diagram and screenshot.
	TZ=UTC "$(BIN)/python" docs/images/redraw.py

lock: $(READY) ## Bring requirements.lock in line with pyproject.toml.
	"$(BIN)/uv" pip compile -q pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements.lock

$(READY): pyproject.toml requirements.lock
	test -x "$(BIN)/uv" || { $(PYTHON) -m venv .venv && "$(BIN)/pip" install -q -c requirements.lock uv; }
	"$(BIN)/uv" pip install -q --python "$(BIN)/python" --compile-bytecode -r requirements.lock -e .
	@touch $@
