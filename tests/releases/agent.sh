# A stand-in for every agent and test tool of the fixtures. Each fixture holds a copy of it.
# While RECORDING is set, some steps stop or hang, which leaves the run half done. Later they succeed.

prompt=$(cat)
root=${PHASEGATE_RUN%%/*}
echo "$PHASEGATE_STEP_ID $PHASEGATE_STATE" >> "$FIXTURE/calls"

told() { case $prompt in *"$1"*) ;; *) return 1 ;; esac; }
await() { until "$@"; do sleep 0.1; done; }
landed() { git cat-file -e "phasegate/backlog:title" 2> /dev/null; }

succeed() {
  echo '{"code": "SUCCESS", "summary": "Done.", "deliverables": [], "checks_passed": ["Read it."], "observations": [],
         "data": {"item": "'"$PHASEGATE_ITEM"'"}}'
  exit
}
fail() {
  echo '{"code": "FAILURE", "reason": "It is torn.", "attempted": ["Reading it"], "blocking_issues": ["It is torn."],
         "remediation": "Mend it."}'
  exit
}
miss() {
  echo '{"code": "MISSING", "missing": ["The key"], "searched": ["Here"], "needed_for": "This", "alternatives": []}'
  exit
}
hang() {
  echo "row 40" > "$PHASEGATE_CHECKPOINT"
  echo $$ >> "$FIXTURE/hanging"
  exec sleep 600
}

if [ "$PHASEGATE_STATE" = TEST ]; then
  [ -z "$PHASEGATE_JUNIT" ] || {
    echo "<testsuite>"; sed 's|.*|<testcase classname="shop" name="&"/>|' cases; echo "</testsuite>"
  } > "$PHASEGATE_JUNIT"
  exit
fi

if [ -s "$PHASEGATE_CHECKPOINT" ]; then
  echo "$PHASEGATE_RUN $(cat "$PHASEGATE_CHECKPOINT")" >> "$FIXTURE/handed"
elif [ -n "$RECORDING" ]; then
  case $root:$PHASEGATE_STATE:$PHASEGATE_TASK$PHASEGATE_ITEM in
    plain:WORK:Second | lost:WORK:First | cancelled:WORK:First | tree-killed:slow:) hang ;;
    retry:WORK:First) [ "$PHASEGATE_ATTEMPT" != 1 ] || { echo "No report."; exit; } ;;
    watched-killed:WORK:First) echo weakened > test_old; hang ;;
    *:stuck: | *:READ:locked | backlog*:WORK:Stopped) told "It is there now." || miss ;;
    barred:*:torn) told "It is there now." || fail ;;
    backlog*:WORK:Killed) echo "half of it" > draft; hang ;;
    backlog:WORK:Mending) if grep -q '^<<<<<<<' title; then touch "$FIXTURE/mending"; hang; else await landed; fi ;;
    backlog:WORK:Queued) await test -e "$FIXTURE/mending" ;;
  esac
fi

case $root:$PHASEGATE_STATE:$PHASEGATE_TASK$PHASEGATE_ITEM in
  tree*:READ:torn) fail ;;
  watched*:WORK:*)
    ! told path-violation || git checkout -q test_old
    ! told "no longer does" || git checkout -q cases
    echo "$PHASEGATE_TASK" >> "work-$PHASEGATE_TASK" ;;
  concerned:WORK:*) echo "# $PHASEGATE_TASK" >> check.sh ;;
  backlog*:WORK:Landed | backlog:WORK:Mending | backlog:WORK:Queued)
    kept=$(grep -v '^[<=>|]\{7\}' title; echo "$PHASEGATE_TASK")
    echo "$kept" | sort -u > title ;;
  backlog*:WORK:*) echo done > "$PHASEGATE_TASK" ;;
esac
succeed
