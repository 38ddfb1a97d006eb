"""The shell code that is added to a string. It is all on one line, so that the string's lines keep their numbers."""

# A `case` changes neither `$_` nor `PIPESTATUS`. Within `$(...)`, bash 3.2 needs each pattern's opening bracket.
CHECK = "; case $? in (0) ;; (*) {};; esac"
CHECK_ANSWER = " && :; case $? in (0) ;; (1|123) {};; (*) {};; esac"
KEEP_STATUS = "(exit $?) && :"
END_SCRIPT = "set -- $?; _pg_explain $1; exit $1"
NOTE_PLACE = f"case $((_pg_at = {{}}, $?)) in (0) ;; (*) {KEEP_STATUS};; esac; "
NAME_PLACES = """_pg_places=({}); trap '_pg_stopped $? "${{PIPESTATUS[*]}}"' ERR; """
HEED = 'trap "exit 1" USR1; '
_NO_ANSWER = (
    'echo "A condition exited $1, which is an error and not a no, and fails this command.'
    ' If that is fine, give that condition 2>/dev/null." >&2; kill -USR1'
)
HELPERS = {
    # These two say why `-e` or a check ended the string. The last command has no name, as any shell fails with it.
    "_pg_stopped": (
        '_pg_stopped() { case $- in (*e*) case $2 in (*[1-9]*" 0") echo "The parts of a pipe exited $2, and each one'
        ' counts." >&2;; esac; [ -z "${_pg_places[${_pg_at-0}]-}" ] || _pg_explain $1;; esac; }; '
    ),
    "_pg_explain": (
        '_pg_explain() { echo "Any part that fails ends this command. Write a mere condition with if, and put set +e'
        ' first to read a status."; echo "A part of this command exited $1${_pg_places[${_pg_at-0}]-}"; } >&2; '
    ),
    # Its arguments are the statuses that are no failure. 141 says that the reader, such as `head`, had read enough.
    "_pg_signal": (
        HEED + '_pg_signal() { set -- $? "$@"; case $1 in (0|141|"${2-}"|"${3-}") ;; (*) echo "A part of a pipe or a'
        " substitution exited $1, which fails this command. If that is fine, put || true on that part alone, as in"
        ' { lint || true; } | grep E9. At the end of the line it would turn the check off." >&2; kill -USR1 $$;; esac;'
        " }; "
    ),
    # Each keeps the status of a command whose failure would pass the string, but signals one that is no answer.
    "_pg_started": f"{HEED}_pg_started() {{ set -- $?; case $1 in (126|127) {_NO_ANSWER} $$;; esac; return $1; }}; ",
    "_pg_searched": (
        f"{HEED}_pg_searched() {{ set -- $? ${{1-1}}; case $1 in (1|141|$2) ;;"
        f" (*) {_NO_ANSWER} $$;; esac; return $1; }}; "
    ),
    # It prints a script for `xargs` to run, which would give 123 alike for a search's "no" and for its error.
    "_pg_each": (
        f"""{HEED}_pg_each() {{ echo '"$@"; set -- $?; case $1 in (0|1|141) ;;"""
        f" (*) {_NO_ANSWER} $0;; esac; exit $1'; }}; "
    ),
    # Read what a pipe's reader has left, so that its writer can finish. The time limit is for one that never would.
    # It is in the background, since a server that the writer has started may hold the pipe open.
    "_pg_drain": (
        "_pg_drain() { set -- $? $((SECONDS + 10)); ( while [ $SECONDS -le $2 ] &&"
        " [ $(dd bs=65536 count=1 <&3 | wc -c) -gt 0 ]; do :; done & ) 3<&0 >/dev/null 2>&1; return $1; }; "
    ),
    "_pg_cut_off": "_pg_cut_off() { return $(($? == 141 ? 0 : $?)); }; ",
    # A shell heeds a signal only between commands, so `exec` and `exit` go through a function.
    "_pg_call": '_pg_call() { "$@"; }; ',
    # Bash forgets a job that has ended, so each is noted as it starts.
    "_pg_wait": (
        '_pg_wait() { local IFS=" " job left failed=0; for job in ${@:-${_pg_jobs[BASH_SUBSHELL]-}}; do'
        " wait $job || failed=$?; left=${_pg_jobs[BASH_SUBSHELL]-}; _pg_jobs[BASH_SUBSHELL]=${left/ $job / }; done;"
        " return $failed; }; "
    ),
}
NOTE_JOB = ' _pg_jobs[BASH_SUBSHELL]+=" $! ";'
EACH_SEARCH = '/bin/sh -c "$(_pg_each)" $$ '
