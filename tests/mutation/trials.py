"""Try mutants against the quick tests. Each gets a forked process, and no file is changed.

One that acts at import time gets a whole pytest session. Any other is swapped into a session that has already
collected, and meets only the tests that run its lines.
"""

import functools
import gc
import importlib
import multiprocessing
import os
import resource
import signal
import sys
import time
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from unittest import mock

import pytest
from _pytest.runner import runtestprotocol
from mutants import MUTATED, PACKAGE, files

ROOT = PACKAGE.parents[1]
TESTS = [f"tests/{package}" for package in MUTATED] + ["tests/children/test_join.py"]
QUIET = ["-x", "-q", "--assert=plain", "--tb=no", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
QUIET += ["-k", "not threads and not process_pool", "--ignore=tests/engine/test_properties.py"]

CPU_SECONDS = 10
"""A mutant that takes longer is in an endless loop, which counts as being caught."""

SURVIVED, KILLED, NOT_SWAPPED = 0, 1, 77


def survivors(mutants, jobs):
    """The mutants that pass every test."""
    os.chdir(ROOT)
    sys.path.insert(0, str(PACKAGE.parent))
    # Every session would compile the sources, and import these, anew.
    sys.dont_write_bytecode = False
    for library in ("attrs", "cattrs", "hypothesis", "jsonschema", "psutil", "sqlite3", "transitions", "yaml"):
        importlib.import_module(library)
    verdicts = multiprocessing.Array("b", [NOT_SWAPPED] * len(mutants), lock=False)
    if _wait(_fork(lambda: pytest.main([*TESTS, *QUIET], [_Swapper(mutants, verdicts, jobs)])))[1]:
        sys.exit("The tests must pass before anything is mutated.")
    rest = [number for number, verdict in enumerate(verdicts) if verdict == NOT_SWAPPED]
    _each(rest, lambda number: _import_and_test(mutants[number]), verdicts, jobs)
    return [mutant for mutant, verdict in zip(mutants, verdicts, strict=True) if verdict == SURVIVED]


def _fork(work):
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    status = KILLED
    try:
        status = int(work())
        sys.stdout.flush()
    finally:
        os._exit(status)


def _wait(pid=-1):
    pid, status = os.waitpid(pid, 0)
    return pid, os.waitstatus_to_exitcode(status)


def _each(numbers, trial, verdicts, jobs):
    def confined(number):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        return trial(number)

    gc.freeze()
    waiting, running = list(reversed(numbers)), {}
    while waiting or running:
        if waiting and len(running) < jobs:
            number = waiting.pop()
            running[_fork(functools.partial(confined, number))] = number
            continue
        pid, status = _wait()
        verdicts[running.pop(pid)] = status
        if running and waiting and len(waiting) % 100 == 0:
            print(f"{time.strftime('%X')} {len(waiting)} of {len(numbers)} to go", file=sys.stderr, flush=True)


def _import_and_test(mutant):
    get_code = SourceFileLoader.get_code

    def mutated(loader, name):
        return (
            compile(mutant.source(), loader.path, "exec") if loader.path == str(mutant.path) else get_code(loader, name)
        )

    with mock.patch.object(SourceFileLoader, "get_code", mutated):
        _import_all()
        # Collecting is most of the cost, and a package's own tests catch most of its mutants.
        own = f"tests/{mutant.path.parent.name}"
        for tests in ([own], [other for other in TESTS if other != own]):
            if pytest.main([*tests, *QUIET], [_EndAtFailure()]):
                return KILLED
    return SURVIVED


def _import_all():
    return [
        importlib.import_module(f"phasegate.{path.parent.name}.{path.stem}".removesuffix(".__init__"))
        for path in files()
    ]


class _EndAtFailure:
    """Describing a failure would take longer than finding it."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            os._exit(KILLED)


class _Swapper:
    """A pytest plugin that runs each test once to see its lines, and then tries the mutants."""

    def __init__(self, mutants, verdicts, jobs):
        self.mutants, self.verdicts, self.jobs = mutants, verdicts, jobs
        self.paths = set(map(str, files()))
        with self.traced() as self.at_import:
            modules = _import_all()
        self.caches = [value for module in modules for value in vars(module).values() if hasattr(value, "cache_clear")]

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
        self.tests = []
        for item in session.items:
            self.forget()
            with self.traced() as lines:
                reports = runtestprotocol(item)
            self.tests.append((sum(report.duration for report in reports), item, lines))
        if session.testsfailed or not self.tests:
            return True
        self.tests.sort(key=lambda test: test[0])
        self.last_kill = multiprocessing.Array("i", len(self.tests), lock=False)
        self.functions = [
            f for f in gc.get_objects() if type(f) is FunctionType and f.__code__.co_filename in self.paths
        ]
        swappable = [n for n, m in enumerate(self.mutants) if m.in_function and self.at_import.isdisjoint(_lines(m))]
        with session.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            _each(swappable, self.swap_and_test, self.verdicts, self.jobs)
        return True

    def swap_and_test(self, number):
        mutant = self.mutants[number]
        codes = dict(
            _pairs(*(compile(text, mutant.path, "exec") for text in (mutant.path.read_text(), mutant.source())))
        )
        try:
            for function in self.functions:
                if function.__code__.co_filename == str(mutant.path):
                    function.__code__ = codes.get(function.__code__, function.__code__)
        except ValueError:
            return NOT_SWAPPED
        self.forget()
        self.tests[0][1].config.pluginmanager.register(_EndAtFailure())
        wanted = _lines(mutant)
        chosen = [index for index, (*_, lines) in enumerate(self.tests) if not lines.isdisjoint(wanted)]
        # A line with no code of its own, such as part of a constant, shows up in no trace.
        for index in sorted(chosen or range(len(self.tests)), key=lambda index: -self.last_kill[index]):
            before, self.last_kill[index] = self.last_kill[index], number + 1
            runtestprotocol(self.tests[index][1], log=False)
            self.last_kill[index] = before
        return SURVIVED


def _lines(mutant):
    return {(str(mutant.path), line) for line in mutant.lines}


def _pairs(old, new):
    """Each piece of code in a module, and its mutated twin."""
    yield old, new
    inner = [[constant for constant in code.co_consts if isinstance(constant, CodeType)] for code in (old, new)]
    if len(inner[0]) == len(inner[1]):
        for pair in zip(*inner, strict=True):
            yield from _pairs(*pair)
