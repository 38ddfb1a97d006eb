"""Try mutants against the quick tests, in forked processes. No file is changed.

One that acts at import time gets pytest sessions of its own. Any other is swapped into a session that has already
collected, and meets only the tests that run its lines.
"""

import functools
import gc
import importlib
import math
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType
from unittest import mock

import pytest
from _pytest.runner import runtestprotocol
from mutants import MUTATED, PACKAGE, files

ROOT = PACKAGE.parents[1]
TESTS = [
    *(str(path.relative_to(ROOT)) for name in MUTATED for path in sorted(ROOT.glob(f"tests/{name}/test_*.py"))),
    *(f"tests/children/test_{name}.py" for name in ("join", "keep_going")),
    *(f"tests/embedding/test_{name}.py" for name in ("typed_data", "data_classes", "history", "progress", "usage")),
    *(f"tests/runtime/test_{name}.py" for name in ("run", "fork", "objections", "replacing")),
    "tests/embedding/test_task_results.py",
    "tests/files/test_without_a_repository.py",
    "tests/testing/test_simulate.py",
    "tests/tree/test_tasks.py",
    "tests/workflow/test_workflow.py",
]
TESTS.remove("tests/engine/test_properties.py")
SLOW = ("threads", "process_pool", "the_worst_case", "generated_paths_reach", "the_schema_admits")
QUIET = ["-q", "--assert=plain", "--tb=no", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
QUIET += ["-k", f"not ({' or '.join(SLOW)})"]

CPU_SECONDS, SECONDS = 4, 90
"""A mutant under which one test takes longer is in an endless loop or wait, which counts as being caught."""

LIBRARIES = ["attrs", "cattrs", "hypothesis", "jsonschema", "psutil", "transitions", "yaml"]
LIBRARIES += ["agents", "aiohttp", "anthropic", "botocore", "google.genai", "requests"]
"""Imported once. Some take seconds, and a session that spent its time limit on them would seem to catch a mutant."""

UNTRIED, KILLED, SURVIVED = range(3)


class Trials:
    """`patience` is the CPU time after which a mutant that no test has caught yet is said to survive."""

    def __init__(self, mutants, jobs, on_survival, patience=math.inf, tests=TESTS):
        self.mutants, self.jobs, self.on_survival = mutants, jobs, on_survival
        self.patience, self.tests = patience, tests
        self.verdicts = multiprocessing.Array("b", len(mutants), lock=False)
        self.last_kill = multiprocessing.Array("i", len(tests), lock=False)

    def survivors(self):
        os.chdir(ROOT)
        sys.path.insert(0, str(PACKAGE.parent))
        # Every session would compile the sources anew.
        sys.dont_write_bytecode = False
        for library in LIBRARIES:
            importlib.import_module(library)
        if _wait(_fork(lambda: _session(self.tests, _Swapper(self)))):
            sys.exit("The tests must pass before anything is mutated.")
        if rest := [number for number, verdict in enumerate(self.verdicts) if verdict == UNTRIED]:
            self.require_fair_sessions()
            self.each(rest, self.import_and_test)
        return [mutant for mutant, verdict in zip(self.mutants, self.verdicts, strict=True) if verdict == SURVIVED]

    def require_fair_sessions(self):
        """A session that fails by itself would seem to catch every mutant."""
        unchanged = replace(self.mutants[0], new=self.mutants[0].old)
        control = Trials([unchanged], 1, lambda _: None, tests=self.tests)
        control.each([0], control.import_and_test)
        if control.verdicts[0] != SURVIVED:
            sys.exit("The tests must pass one file at a time too.")

    def each(self, numbers, trial):
        """A worker goes on while `trial` says that it is fit to. A mutant that ends its worker has been caught."""
        taken = multiprocessing.Value("i")

        def work():
            resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
            while True:
                with taken.get_lock():
                    index, taken.value = taken.value, taken.value + 1
                if index >= len(numbers):
                    return 0
                if index % 200 == 0:
                    print(f"{time.strftime('%X')} {index} of {len(numbers)}", file=sys.stderr, flush=True)
                number = numbers[index]
                self.verdicts[number] = KILLED
                with _silence():
                    self.verdicts[number], is_fit = trial(number)
                if self.verdicts[number] == SURVIVED:
                    self.on_survival(self.mutants[number])
                if not is_fit:
                    return 0

        gc.freeze()
        running = 0
        while running or taken.value < len(numbers):
            if running < self.jobs and taken.value < len(numbers):
                _fork(work)
                running += 1
            else:
                _wait()
                running -= 1

    def import_and_test(self, number):
        mutant, get_code, judge = self.mutants[number], SourceFileLoader.get_code, _Judge()

        def mutated(loader, name):
            is_mutated = loader.path == str(mutant.path)
            return compile(mutant.source(), loader.path, "exec") if is_mutated else get_code(loader, name)

        with mock.patch.object(SourceFileLoader, "get_code", mutated):
            _limit_time()
            # Collecting is most of the cost, so the files are taken one at a time, the latest to catch one first.
            own, began = f"tests/{mutant.path.parent.name}", time.process_time()
            for index in sorted(range(len(self.tests)), key=lambda i: (-self.last_kill[i], own not in self.tests[i])):
                if _session([self.tests[index], "-x"], judge):
                    self.last_kill[index] = number + 1
                    return KILLED, False
                if time.process_time() - began > self.patience:
                    break
        return SURVIVED, False


def _session(arguments, plugin):
    """Run pytest in a folder of its own, or it would spend a test's time limit on clearing up after other sessions."""
    with tempfile.TemporaryDirectory() as scratch:
        return pytest.main([*arguments, *QUIET, f"--basetemp={scratch}"], [plugin])


def _fork(work):
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    status = 1
    try:
        status = int(work())
        sys.stdout.flush()
    finally:
        os._exit(status)


def _wait(pid=-1):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@contextmanager
def _silence():
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("w") as nowhere:
        for stream in kept:
            os.dup2(nowhere.fileno(), stream)
    yield
    sys.stdout.flush()
    for stream, copy in kept.items():
        os.dup2(copy, stream)
        os.close(copy)


def _limit_time():
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.alarm(SECONDS)


def _import_all():
    return [
        importlib.import_module(f"phasegate.{path.parent.name}.{path.stem}".removesuffix(".__init__"))
        for path in files()
    ]


class _Judge:
    """A pytest plugin that limits each test's time, and passes over one that starts a process."""

    def __init__(self):
        self.is_limited, self.starts_a_process = True, False
        sys.addaudithook(self.hear)

    def hear(self, event, _):
        if event == "subprocess.Popen":
            self.starts_a_process = True
            pytest.skip("It is not quick.")

    def pytest_runtest_setup(self):
        self.starts_a_process = False
        if self.is_limited:
            _limit_time()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        """Describing a failure would take longer than finding it."""
        is_skipped = self.starts_a_process or (call.excinfo and call.excinfo.errisinstance(pytest.skip.Exception))
        outcome = "skipped" if is_skipped else "failed" if call.excinfo else "passed"
        why = {"skipped": ("", 0, ""), "failed": call.excinfo and call.excinfo.typename}.get(outcome)
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, why, call.when)


class _Swapper(_Judge):
    """A pytest plugin that runs each test once to see its lines, and then tries the mutants."""

    def __init__(self, trials):
        super().__init__()
        self.trials, self.is_limited = trials, False
        self.paths = {str(mutant.path) for mutant in trials.mutants}
        with self.traced() as self.at_import:
            modules = _import_all()
        self.caches = {value for module in modules for value in vars(module).values() if hasattr(value, "cache_clear")}

    @contextmanager
    def traced(self):
        lines = set()

        def note(frame, event, _):
            if frame.f_code.co_filename in self.paths:
                lines.add((frame.f_code.co_filename, frame.f_lineno))
                return note
            return None

        sys.settrace(note)
        try:
            yield lines
        finally:
            sys.settrace(None)

    def forget(self):
        """What a cache holds was made by other code, and would hide both lines and mutants."""
        for cache in self.caches:
            cache.cache_clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        costed, cases = [], Counter()
        for item in session.items:
            self.forget()
            began = time.process_time()
            with self.traced() as lines:
                reports = _run(item, log=True)
            if all(report.passed for report in reports):
                # The tenth case of one test is less likely to catch something new than the first of another.
                cases[item.function] += 1
                costed.append(((time.process_time() - began) * cases[item.function], item, lines))
        if session.testsfailed or not costed:
            return True
        self.tests, self.is_limited = [test[1:] for test in sorted(costed, key=lambda test: test[0])], True
        self.last_kill = multiprocessing.Array("i", len(self.tests), lock=False)
        self.functions = [
            f for f in gc.get_objects() if type(f) is FunctionType and f.__code__.co_filename in self.paths
        ]
        mutants = enumerate(self.trials.mutants)
        swappable = [n for n, m in mutants if m.in_function and self.at_import.isdisjoint(_lines(m))]
        with session.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            self.trials.each(swappable, self.swap_and_test)
        return True

    def swap_and_test(self, number):
        mutant = self.trials.mutants[number]
        codes = dict(_pairs(_compiled(mutant.path), compile(mutant.source(), mutant.path, "exec")))
        originals = {f: f.__code__ for f in self.functions if f.__code__.co_filename == str(mutant.path)}
        try:
            self.swap({function: codes.get(code, code) for function, code in originals.items()})
        except ValueError:
            return UNTRIED, False
        killer = self.first_to_fail(mutant)
        self.swap(originals)
        if killer is None:
            return SURVIVED, True
        self.last_kill[killer] = number + 1
        # If the test fails without the mutant too, some mutant has left harm behind, and this one is tried afresh.
        return (KILLED, True) if self.passes(killer) else (UNTRIED, False)

    def swap(self, codes):
        for function, code in codes.items():
            function.__code__ = code
        self.forget()

    def first_to_fail(self, mutant):
        wanted, own = _lines(mutant), f"tests/{mutant.path.parent.name}"
        chosen = [index for index, (_, lines) in enumerate(self.tests) if not lines.isdisjoint(wanted)]
        began = time.process_time()
        # A line with no code of its own, such as part of a constant, shows up in no trace.
        chosen = chosen or range(len(self.tests))
        for index in sorted(chosen, key=lambda i: (-self.last_kill[i], own not in self.tests[i][0].nodeid)):
            if not self.passes(index):
                return index
            if time.process_time() - began > self.trials.patience:
                break
        return None

    def passes(self, index):
        return not any(report.failed for report in _run(self.tests[index][0], log=False))


def _run(item, log):
    """The session's fixtures are kept. One makes a numbered folder, which takes longer for each that is there."""
    return runtestprotocol(item, log, nextitem=item.session)


def _lines(mutant):
    return {(str(mutant.path), line) for line in mutant.lines}


@functools.cache
def _compiled(path):
    return compile(path.read_text(), path, "exec")


def _pairs(old, new):
    """Each piece of code in a module, and its mutated twin."""
    yield old, new
    inner = [[constant for constant in code.co_consts if isinstance(constant, CodeType)] for code in (old, new)]
    if len(inner[0]) == len(inner[1]):
        for pair in zip(*inner, strict=True):
            yield from _pairs(*pair)
