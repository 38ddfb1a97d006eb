"""A check of several commands fails when any of them does, and nothing else about a shell string changes."""

import json
import shlex
import subprocess
import sys

import pytest

from phasegate import Run, drive, load_machine
from tests.support import cli, sample, single

pytestmark = pytest.mark.usefixtures("here")

CLAIM = f"echo {shlex.quote(json.dumps(sample('SUCCESS', errors=[])))}"


def driven(keys=None, **state):
    return drive(Run.start(load_machine(single(**state) | (keys or {}))))


@pytest.mark.parametrize("command", ["false | cat", "false; true", "false\ntrue"])
@pytest.mark.parametrize(("key", "stop"), [("run", "FAILED"), ("verify", "ESCALATED")])
def test_a_check_fails_with_any_part_and_in_the_plain_shell_with_the_last(command, key, stop):
    states = [
        driven(keys, **{"run": "true", key: command}).state for keys in ({}, {"shell": "strict"}, {"shell": "plain"})
    ]
    assert states == [stop, stop, "COMPLETED"]


@pytest.mark.parametrize("keys", [{}, {"shell": "strict"}])
@pytest.mark.parametrize(
    "command",
    [
        "false && true\ntrue",
        "false &&  # why\n  true  # it's so\n\ntrue",
        "false && true; true || true",
        "! true; true",
        "false &> log",
        "! [[ a == a ]]",
        "! (( 1 ))",
        "! [ a == a ]",
        "true && { echo bad; exit 1; }\ntrue",
        "false && { echo fine; exit 0; }\ntrue",
        "set +e; false; set -e; false && true; true",
        "[[ a == b ]]\ntrue",
        "(( 0 )); true",
        "(false); true",
        "(false; true) && true",
        "(false; true) || exit 1",
        "{ false; true; } && true",
        "x=$(false; true)",
        'x="$(false | cat)"',
        "x=`false | cat`",
        "export x=$(false)",
        'export "x=$(false)"',
        'export a=1 x="$(false; true)" y=$(true) && true',
        "readonly x=`false`\ntrue",
        "f() { local -r x=$(false); true; }; f",
        "export x=$(declare y=$(false); echo a)",
        "f() { false; true; }; f && true",
        "function f {\n false && true\n true\n}\nf",
        "for x in false true; do $x && true; done",
        "if true; then false && true; true; fi",
        "case a in (b) ;; a|c) ! true; true;; esac",
        "cat <<E && false && true\nit's\nE\ntrue",
        "{ false; true; } || exit 1",
        "{ false; true; } 2>&1 | cat || { echo bad; exit 1; }",
        "for x in false true; do $x; done || exit 1",
        "if ! { false; true; }; then exit 1; fi",
        "! { false; true; } || exit 1",
        "x=`false; true`",
        "echo `false`",
        'echo "`false "a"`"',
        'echo "$(false; echo a)"',
        "x=$(false)$(true)",
        "[[ -z $(false) ]]",
        "(( 1 $(false) ))",
        "x=$(false) true",
        "x=$(echo $(false))",
        'test -z "$(no-such-formatter -l .)"',
        'test -z "$(grep TODO no-such-file)" || { echo bad; exit 1; }',
        'if [ -n "$(exit 2)" ]; then exit 1; fi',
        "for x in $(false); do true; done",
        "(cd .; echo $(false)) | cat; exit 0",
        "cmp <(false) <(false)",
        "exec true $(false)",
        "exit $(false)",
        'eval "$(false)" && true',
        'eval "false; true" && true',
        "eval 'false && true; true' || exit 1",
        'x="false | cat"; eval "$x"',
        "false & true & wait",
        "false & sleep 0.1; true & sleep 0.1; wait; true",
        "false & a=$!; true & wait $a $!",
        "for x in false true; do $x & done; wait",
        "false && exit 0; echo failed >&2",
        "for n in 1 2; do false && break; sleep 0; done; true",
        "n=0; while [ $n -lt 2 ]; do false && exit; n=$((n + 1)); done",
        "for n in 1 2; do false && break; done; true",
        "for n in once twice; do false && break; sleep 0; done",
        'for n in 1; do test -z "$(false)"; sleep 0; done',
        'for n in 1; do if [ -n "$(exit 2)" ]; then exit 1; fi; done',
        'echo "$(false test ./...)"',
        "false test && exit 0; echo failed",
        'false && true; echo "exit $?"',
        "[ -f nope ] && A=1 true; true",
        "[ a ] && x=$(false); true",
        "! false && { false; true; }",
        "f() { echo $(false); }; f || true; f",
        "f() { echo $(false); }; export -f f; bash -c 'f; true'",
        "x=$(false) > out true",
        'test -z "$(false | grep x)"',
        'test -z "$(no-such-linter | sort | grep x | cat)"',
        'test -z "$(grep x no-such-file | grep -v y)"',
        "echo `false | grep x`",
        "! false | grep x",
        "! (false | grep x)",
        "! { echo error; exit 1; } | grep error",
        "! yes | grep -q y",
        "echo a > f; ! diff f /dev/null | grep a",
        "if { echo error; exit 1; } | grep error; then exit 1; fi",
        "has() { false | grep x; }; if has; then exit 1; fi",
        "false | grep x && exit 1; true",
        "echo TODO > f; ! grep TODO f no-such-file",
        "! grep TODO no-such-file",
        "! PATH=/nowhere rg TODO",
        "! no-such-linter .",
        "true; x=$(grep a /dev/null)",
        "x=$(grep a /dev/null); exit $?",
        "x=$(grep a /dev/null) && true; true",
        "x=$(grep a /dev/null) || exit 1; true",
        "if true; then x=$(grep a /dev/null); fi",
        "x=$(false | grep a); true",
        "x=$(false 2>/dev/null | grep a); true",
        "x=$(echo a | grep a | false); true",
        "x=$(echo a | grep a | xargs false); true",
        "x=$(false && grep a /dev/null); true",
        "x=$(false; grep a /dev/null); true",
        "x=$(false grep a); true",
        "x=$(which no-such-linter); $x",
        'echo a > f; x=$(diff f /dev/null); echo "$x"',
        'test -z "$(echo nope | xargs -I{} grep -l a {})"',
        '[ -n "$(grep a nope)" ] && exit 1 || exit 0',
        "sh -c 'false | cat'",
        "sh -c 'false | cat' && exit 0; exit 1",
        "sh -c 'false && true; true' || exit 1",
        '/bin/bash -uc "false && true; true"',
        "bash --norc -o nounset -c 'echo $(false)' name",
        "A=1 timeout 9 env B=2 sh -c 'false; true'",
        'x=false; sh -c "$x | cat"',
        "echo false | xargs -I_ sh -c '_ | cat'",
        """sh -c 'sh -c "false && true; true"'""",
        """eval 'sh -c "false; true"'""",
        """echo "$(sh -c 'false; true')" """,
        "echo a > f; ! sh -c 'false; grep a f'",
        "echo a > f; if sh -c 'false; grep a f'; then exit 1; fi",
        ["sh", "-c", "echo 'a' | false | cat"],
        ["env", "bash", "-c", "false && true; echo 'a'"],
    ],
)
def test_no_form_of_command_hides_a_failure(command, keys):
    assert driven(keys, run=command).state == "FAILED"


@pytest.mark.parametrize(
    "command",
    [
        "false || echo a; echo b",
        "false && echo a || echo b\necho c",
        "{ false; echo a; } || true; { echo a; echo b; } || echo c; ! { false; false; }; echo c",
        "if false; false && true; then echo a; elif ! true; then echo b; else echo c; fi; echo d",
        "n=0; while [ $n -lt 2 ] && true; do n=$((n + (1 << 0))); done; echo $n",
        "for ((n = 0; n < 2; n++)); do echo $n; done; for x in a b\ndo echo $x\ndone",
        "has()\n{ false && true; }\nif has; then echo a; fi; has || echo b",
        "set +e; false && true; echo $?",
        "[ -f nope ] && { echo bad; exit 1; }\necho a",
        "source /dev/null && echo a",
        "false && exit 1; for x in a b; do [ $x = a ] && continue; echo $x; done",
        "echo 'a;\nb' \"c;\n$(echo \")\"; echo d)\" e\\;f $'g\\';' ${x:-h;i} j#k; echo \\\n l",
        "cat <<'A' - <<-B; echo c\na; 'b\nA\n\tc && d\n\te\n\tB\ncat <<< 'f'\necho g",
        "x=(a # it's\n b); echo ${#x[@]}; [[ a =~ ^(a|b)$ &&\n b ]]; echo done fi",
        'echo "$(false; echo a)" || true; cat <(false || echo b); x=$(false; echo c) printenv x || :',
        'test -z "$(grep a /dev/null; grep b /dev/null)"; echo $(ls nope 2>/dev/null) $(yes | head -1) `id; id`',
        'if [ -z "$(false)" ]; then echo a; fi; echo b > f; echo $(<f) "`echo "c d"`" $((1 + $(echo 2))) $()',
        "eval \"$(echo 'x=1; echo $x')\" && eval 'echo a; echo $x' && eval \"false; echo b\" || true",
        "false & sleep 0.1; echo a",
        "sleep 9 & echo a; kill $(jobs -p); wait; echo b",
        "false & wait $! || echo a; true & (true & wait); wait; echo b",
        "false && exit 0; expr 1; [ -f nope ] && exit 0; echo a",
        "for x in false true; do $x && break; echo again; done; echo a",
        "for x in false true; do { $x; true; } || [ $x = false ]; done; { set +e; false; set -e; true; } || echo a",
        "case a in\n a) echo a\n ;;\n *) echo b\nesac; echo c 2>&1 >&1; true & wait; echo d",
        "a=1; export a=2 b=$a c=~/$(echo ' *  d') e; printenv a b c; export -n \"f=$(echo g)\" 2>&1; echo $f",
        "export x=$(echo a; false) || true; printenv x; set +e; export y=$(false); echo $?",
        'f() { local s=$? x=$(echo "a\nb") \\\n y=($(echo c d)); echo $s "$x" ${y[1]}; }; false || f; echo $x $LINENO',
        "echo export x=$(true); declare -i n=1+$(echo 2); declare n+=$(echo 3); echo $n",
        "echo a; echo $_; true | true; echo ${PIPESTATUS[@]}\necho $LINENO",
        'up() { [ -f up ] || { : > up; return 7; }; echo 200; }; until [ "$(up)" = 200 ]; do sleep 0; done; rm up',
        'for n in 7 0; do if [ "$(exit $n)" ]; then break; fi; [ "$(exit $n)" ] && break; sleep 0; done; echo a',
        'echo a > f; test -z "$(echo f | xargs grep -l TODO)"; echo $(expr 1 - 1) "$(tput nope)"',
        "for f in a b; do grep -q x /dev/null && exit 1; done; if :; then false && { echo bad; exit 1; }; fi; echo a",
        "[ -d nope ] && OUT=out\n[ -f .env ] && . ./.env\n[ '' ] && export A=1\necho a",
        "end() { false; }; for x in a b; do end $x && break; echo $x; done; echo c",
        'f() { echo "v$(exit 128)"; }; f || true; set +e; f; echo a',
        'g() { [ -n "$(false)" ]; }; f() { g; }; if f; then echo a; else echo b; fi',
        'f() { echo "$(echo $1)"; true & wait; }; export -f f; echo a | xargs -I{} bash -ec "f {}" 2>&1',
        'x=$(false; echo $?); false || echo $x "$(echo $?)"; { false; echo $?; } || true',
        "f() { false; x=$?; echo tidy; return $x; }; f || echo $?; false && true; if [ $? = 1 ]; then echo a; fi",
        "if x=$(exit 5) 2>&1 >> f; then echo a; else echo b; fi; exec 3< <(echo c); cat <&3",
        "sleep 9 & echo $! | xargs kill; wait; echo a",
        "f() { x=a; return 9; }; ! f; ! command -v nope; ! sh -c 'exit 2' > /dev/null; echo $x",
        "! grep a /dev/null; ! echo a | grep b; ! grep a /dev/null | grep b; ! grep a nope 2>/dev/null; echo c",
        'echo "$(echo a | grep a)$(echo a | grep b)$(ls nope 2>/dev/null | grep a)$({ false || true; } | grep a)"',
        "if ! grep -q a nope; then echo a; fi; if cat <<E | grep b; then echo c; fi\nb\nE\nfalse | grep a || true",
        "up() { [ -f up ] || { : > up; return 7; }; echo ok; }; until up | grep ok; do sleep 0; done; rm up",
        "if grep -q a nope 2>/dev/null || grep -qs a nope || command -v nope; then exit 1; fi; echo a",
        "if grep -q a nope; then A=1; fi; if nope; then true || exit 1; fi; grep a nope && echo a || echo b",
        "if echo nope | xargs grep -q a; then echo a; fi; echo a > f; ! echo f | xargs -I@ grep b @; echo b",
        "if /bin/sh -c 'exit 3'; then exit 1; else echo $?; fi; if ! nope; then echo a; fi",
        "for n in 1 2; do grep -q a nope && exit 1 || sleep 0; done; [ $(false) ] && exit 1 || echo a",
        "sh -c 'false; echo a' || true; sh -c 'set +e; false; echo b'; echo sh -c 'false; c'; sh -c 'echo $0'",
        """sh -c 'echo "$0 $1" | cat; echo '"'b  c'" d 'e f'; echo `sh -c 'echo g; echo h'`; bash -c "echo $#; :" """,
        "echo a | xargs -I@ sh -c 'echo $(echo @); echo b'; find out -exec sh -c 'echo {}; echo c' \\;",
    ],
)
def test_a_script_that_handles_its_failures_does_what_it_does_in_bash(command, here):
    command = f"exec > out; {command}"
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", command], check=True)
    expected = (here / "out").read_text()
    (here / "out").unlink()
    assert (driven(run=command).state, (here / "out").read_text()) == ("COMPLETED", expected)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("seq 999999 | true", "closed it"),
        ("echo $(exit 7)", "substitution exited 7"),
        ("(exit 7) && true; true", "A part of this command exited 7"),
        ("(exit 7) && exit 0; echo", "A part of this command exited 7"),
        ("grep a /dev/null; test $? -eq 1", "exited 1: grep a /dev/null"),
        ("true\ntest -f nope\ntrue", "exited 1: test -f nope"),
        ("true; echo a | grep -q b; true", "exited 1: echo a | grep -q b"),
        ("for x in a\ndo false\ndone\ntrue", "exited 1: for x in a ..."),
        ("false | cat", "The parts of a pipe exited 1 0"),
        ("! false | grep a", "put || true on that part alone"),
        ("true\n\ntest -f \\\n nope", "`true ⏎ test -f nope` exited 1"),
    ],
)
def test_a_failure_that_prints_nothing_names_its_cause(command, cause):
    outcomes = [entry.outcome for entry in driven(run=command).trail if entry.outcome]
    assert [(outcome.code, cause in str(outcome)) for outcome in outcomes] == [("FAILURE", True)]


@pytest.mark.parametrize(
    "command",
    [
        "true",
        "true && true || false\n",
        "echo 'a|b;' \\; # c | d",
        "true &&\n true;",
        "exit $(echo 0)",
        'test "`echo a`" = a',
        "echo -j$(nproc)",
        "echo '<(a) ${b/c}' 'd$' ${e:-f} ${e:+g} == '<<<'",
        "echo 'export -f' $(echo a)",
    ],
)
def test_one_command_needs_no_bash(command, here, monkeypatch):
    monkeypatch.setenv("PATH", str(here))
    assert driven(run=command).state == "COMPLETED"


@pytest.mark.parametrize(
    "command",
    [
        "diff <(echo a) <(echo a)",
        "echo a > f && grep -q --file=<(echo a) f",
        "echo a > >(cat)",
        'grep -q a <<< "a"',
        "x=(a b) && test ${#x[@]} = 2",
        'x=abc && test "${x/b/}" = ac',
        "x=abc && test ${x:1} = bc",
        "test $'\\x61' = a",
        "[ a == a ]",
        "set -euo pipefail && true",
        "pushd . && true",
    ],
)
def test_one_command_in_the_syntax_of_bash_runs_in_bash(command):
    assert driven(run=command).state == "COMPLETED"


@pytest.mark.parametrize(("keys", "command"), [({}, "true; true"), ({"shell": "strict"}, "true")])
def test_a_need_of_bash_with_none_there_halts_before_any_work(keys, command, here, monkeypatch):
    monkeypatch.setenv("PATH", str(here))
    for state in ({"run": command}, {"agent": ["/bin/sh", "-c", "> ran"], "verify": command}):
        run = driven(keys, **state)
        assert (run.state, "no bash" in run.error.message, (here / "ran").exists()) == ("HALTED", True, False)


def test_a_machine_that_says_strict_has_bash_for_every_string(here):
    run = driven(
        {"shell": "strict", "on_stop": "[[ a ]] && > told"}, agent=f"[[ a ]] && {CLAIM}", verify="[[ a ]] && ! :"
    )
    assert (run.state, (here / "told").exists(), "not found" in str(run.trail)) == ("ESCALATED", True, False)


def test_init_writes_no_shell_and_check_warns_of_no_pipe(here):
    cli("init")
    assert "shell" not in json.loads(load_machine("phasegate.yaml").text)
    (here / "phasegate.yaml").write_text(json.dumps(single(run="true | cat")))
    assert "Warning" not in cli("check").stdout + cli("run").stderr


@pytest.mark.parametrize(("keys", "is_lenient"), [({}, True), ({"shell": "strict"}, False)])
def test_an_agent_or_a_hook_is_strict_only_if_the_machine_says_so(keys, is_lenient, here):
    keys = keys | {"on_stop": "false; > stopped", "notify": "false; > told", "retry": {"waits": [0]}}
    run = driven(keys, agent=f"yes | {CLAIM}; > worked", verify="false")
    assert run.error
    assert [(here / name).exists() for name in ("worked", "stopped", "told")] == [is_lenient] * 3


LATE = "{{ echo a; sleep 0.2; seq 99999; exit {}; }}"
"""A writer with more to say after its reader has left."""


@pytest.mark.parametrize(
    "form",
    [
        "{} | grep -q a",
        "{} | LC_ALL=C grep -E --max-count=1 a",
        "{} | head -1",
        "{} | cat | head -1 | grep -qx a",
        "{} | sed 1q",
        "{} | awk '{{ exit }}'",
        "{} | {{ read -r line; test $line = a; }}",
        "yes | {} | head -1",
        "x=$({} | head -1); test $x = a",
        "if {} | grep -q a; then exit 0; fi; exit 1",
    ],
)
def test_a_writer_whose_reader_leaves_early_is_judged_by_its_own_status(form):
    assert [driven(run=form.format(LATE.format(status))).state for status in (0, 3)] == ["COMPLETED", "FAILED"]


@pytest.mark.parametrize(
    ("command", "state"),
    [
        (f"{shlex.quote(sys.executable)} -c 'for n in range(99999): print(n)' | grep -q 5", "COMPLETED"),
        ("seq 99999 | grep -q a", "FAILED"),
        ("! seq 99999 | grep 1 | head -1", "FAILED"),
        ("yes | head -1", "COMPLETED"),
        ("yes | true", "COMPLETED"),
        ("yes | false", "FAILED"),
        ("yes | grep -m1 y", "COMPLETED"),
        ("cat /dev/urandom | LC_ALL=C tr -dc a-z | head -c 8", "COMPLETED"),
        (": > log; while sleep 0.05; do echo ready; done >> log & tail -f log | grep -q ready", "COMPLETED"),
        ("tail -f nope | head -1", "FAILED"),
        ("{ sleep 60 & echo started; } | grep -q started", "COMPLETED"),
    ],
)
def test_a_reader_that_leaves_early_keeps_its_answer_and_waits_for_no_endless_writer(command, state):
    assert driven(run=command, timeout="8s").state == state


def test_a_writer_that_is_not_known_to_be_endless_is_cut_off_and_does_not_pass():
    run = driven(run="seq 999999999999 | head -1", timeout="60s")
    assert (run.state, "closed it" in run.error.message) == ("FAILED", True)


@pytest.mark.parametrize(
    "form",
    [
        "if {}; then echo bad; exit 1; fi",
        "if false; then :; elif {}; then echo bad && false; fi",
        "if ! {}; then echo clean; else exit 1; fi",
        "if false || {}; then exit 1; fi",
        "if (cd . && {}); then exit 1; fi",
        "if {} | cat; then exit 1; fi",
        "found() {{ {}; }}; if found; then exit 1; fi",
        "failed=0; if {}; then failed=1; fi; exit $failed",
        "{} && exit 1 || exit 0",
        "{} && exit 1; echo clean",
        "{} && echo bad && exit 1 || true",
        "{} && {{ echo bad; exit 1; }}; true",
        "eval '{} && exit 1; true'",
        "! {}",
        "! (cd . && {})",
    ],
)
@pytest.mark.parametrize(
    ("no", "yes", "crash"),
    [
        ("grep b f", "grep a f", "grep a nope"),
        ("echo f | xargs grep b", "echo f | xargs grep a", "echo nope | xargs -r -n 1 grep a"),
        ("/bin/sh three", "/bin/sh /dev/null", "no-such-linter f"),
        ("[ 95 -lt 90 ]", "[ 85 -lt 90 ]", "[ 85.5 -lt 90 ]"),
    ],
)
def test_a_crash_is_not_the_no_that_lets_a_check_pass(form, no, yes, crash, here):
    (here / "f").write_text("a\n")
    (here / "three").write_text("exit 3\n")
    assert [driven(run=form.format(asked)).state for asked in (no, yes, crash)] == ["COMPLETED", "FAILED", "FAILED"]


@pytest.mark.parametrize(
    "form",
    [
        'n=$(grep -c TODO {})\ntest "$n" -eq 0',
        'out=$(grep -n TODO {}); test -z "$out"',
        'out=`grep -n TODO {} | grep -v noqa | sort`; test -z "$out"',
        'n="$(cat {} | grep TODO | wc -l)"; echo $n; [ "$n" -le 0 ]',
        "out=$(grep TODO {}); rc=$?; [ $rc -eq 1 ]",
        "out=$(grep TODO {}); [ $? -ne 0 ]",
        'out=$(echo {} | xargs grep -l TODO); test -z "$out"',
        'out=$(grep TODO {} 2>/dev/null); test -z "$out"',
        'out=$(diff {} dirty); test -n "$out"',
        "if true; then n=$(grep -c TODO {}); fi; test $n = 0",
        "for f in {}; do n=$(grep -c TODO $f); done; test $n = 0",
        "f() {{ n=$(grep -c TODO {}); test $n = 0; }}; f",
    ],
)
def test_an_assignment_may_store_that_a_search_found_nothing(form, here):
    (here / "clean").write_text("a\n")
    (here / "dirty").write_text("TODO\n")
    states = [driven(run=form.format(name)).state for name in ("clean", "dirty", "nope")]
    assert states == ["COMPLETED", "FAILED", "FAILED"]


@pytest.mark.parametrize("command", ["true; false", "true | false", "set +e; false | cat; true; false"])
def test_a_failure_that_any_shell_would_give_is_not_explained(command):
    outcomes = [entry.outcome for entry in driven(run=command).trail if entry.outcome]
    assert [list(outcome.blocking_issues) for outcome in outcomes] == [["It printed nothing."]]


def test_the_hint_for_a_linter_that_exits_1_leaves_the_check_on():
    form = "! {{ (echo {}; exit 1) || true; }} | grep E9"
    assert [driven(run=form.format(found)).state for found in ("E501", "E999")] == ["COMPLETED", "FAILED"]
