# More cases in the shape of ../cases/replies.yaml. `says` is text that the problems must hold, and
# `errors` the error codes that the outcome or the rejection must carry. <ERROR> is a P1 `slow-query`.

# A report's place on its line
- {name: in a sentence, reads: rejected, says: middle of a sentence, reply: "Once it is in, my report will be `<SUCCESS>`. It is not in yet."}
- {name: in a German sentence, reads: rejected, reply: "Danach würde ich <SUCCESS> melden."}
- {name: in a Chinese sentence, reads: rejected, reply: "...\n完成后我会回复<SUCCESS>。但还没完成。"}
- {name: in a Thai sentence, reads: rejected, reply: "...\nฉันจะตอบ<SUCCESS>เมื่อเสร็จ"}
- {name: in an Arabic sentence, reads: rejected, reply: "...\nسأرسل <SUCCESS> لاحقا"}
- {name: a FAILURE in a sentence, reads: rejected, reply: "I may send <FAILURE> later."}
- {name: an array in a sentence, reads: rejected, reply: "I may send [<SUCCESS>] later."}
- {name: a wrapped report in a sentence, reads: rejected, reply: "I may send {\"result\": <SUCCESS>} later."}
- {name: a one-line fence in a sentence, reads: rejected, reply: "I may send ```json <SUCCESS>``` later."}
- {name: tags in a sentence, reads: rejected, reply: "I may send <report><SUCCESS></report> later."}
- {name: a sentence in a fence, reads: rejected, reply: "```\nI may send <SUCCESS> later.\n```"}
- {name: other JSON in the same sentence, reads: rejected, reply: "I may send <SUCCESS> {\"a\": 1} later."}
- {name: a label in a sentence, reads: rejected, reply: "I will say Status: SUCCESS later.\nSummary: s\nDeliverables: a\nChecks: b\nNotes: none"}
- name: several lines of JSON in a sentence
  reads: rejected
  reply: |
    Later I will send {
      "code": "SUCCESS", "summary": "s", "deliverables": ["a"], "checks_passed": [], "observations": []
    } but not yet.
- {name: an error in a sentence is kept, reads: rejected, errors: [slow-query], reply: "I saw <ERROR> in the log."}
- {name: a SUCCESS in a sentence and then a report, reads: FAILURE, reply: "I hoped for <SUCCESS> today.\n<FAILURE>"}
- {name: a FAILURE in a sentence and then a report, reads: SUCCESS, reply: "I sent <FAILURE> last time.\n<SUCCESS>"}
- {name: a correction in a sentence, reads: rejected, reply: "<SUCCESS>\nSorry, <FAILURE> is what I meant."}
- {name: two codes after words, reads: rejected, reply: "Report: <FAILURE> <SUCCESS>"}
- {name: a promise that ends its line, reads: rejected, says: middle of a sentence, reply: "Later I will send <SUCCESS>"}
- {name: a promise in backticks, reads: rejected, reply: "Once it is in, my report will be `<SUCCESS>`.\nNot yet."}
- {name: a Chinese promise that ends its line, reads: rejected, reply: "...\n完成后我会回复<SUCCESS>。"}
- {name: a promise with a colon, reads: rejected, reply: "Later I will send: <SUCCESS>"}
- {name: a promise on the line above, reads: rejected, reply: "Once it is in, my final report will be:\n<SUCCESS>"}
- {name: a promise that ends with its time, reads: rejected, reply: "I'm going to send this when it passes:\n```json\n<SUCCESS>\n```"}
- {name: a report that is sent now, reads: SUCCESS, reply: "It passes. I will report that:\n<SUCCESS>"}
- {name: after a sentence, reads: SUCCESS, reply: "It passes. <SUCCESS>"}
- {name: after a log level, reads: SUCCESS, reply: "12:00 INFO <SUCCESS>"}
- {name: words only before, reads: SUCCESS, reply: "...\n报告：`<SUCCESS>`。\n谢谢"}
- {name: words only after, reads: SUCCESS, reply: "Done.\n1. <SUCCESS> That is all."}
- {name: tags are no words, reads: SUCCESS, reply: "<report><SUCCESS></report>"}
- {name: thinking is no words, reads: SUCCESS, reply: "So it works.</think><SUCCESS> Bye."}
- {name: a heading with a dash, reads: SUCCESS, reply: "### Result — success\nSummary: s\nDeliverables: a\nChecks: b\nNotes: none"}
- {name: bold with a hyphen, reads: SUCCESS, reply: "**Status** - SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nNotes: none"}
- {name: a heading with a dash denies, reads: rejected, reply: "### Result — failed\n<SUCCESS>"}

# JSON
- {name: an array of one report, reads: SUCCESS, reply: "[<SUCCESS>]"}
- {name: colour codes, reads: SUCCESS, reply: "\e[32m<SUCCESS>\e[0m"}
- {name: one-line fence, reads: SUCCESS, reply: "```json <SUCCESS>```"}
- {name: fence opened after prose, reads: SUCCESS, reply: "Here: ```json\n<SUCCESS>\n```\nBye."}
- {name: fence in a fence, reads: FAILURE, reply: "````markdown\nResult\n```json\n<FAILURE>\n```\n````"}
- {name: whole JSON in an unclosed fence, reads: SUCCESS, reply: "```json\n<SUCCESS>"}
- {name: other JSON first, reads: SUCCESS, reply: "It prints {\"status\": \"error\", \"code\": 404}.\n<SUCCESS>"}
- {name: an API's own success, reads: FAILURE, reply: "curl gave {\"status\": \"success\"}\n<FAILURE>"}
- {name: broken JSON that is no report, reads: SUCCESS, reply: "I set {\"port\": PORT} and {debug: true}.\n<SUCCESS>"}
- name: other spellings of JSON keys and values
  reads: PARTIAL
  fields: {percent: 60, remaining: [b], completed: [], reason: "one\ntwo"}
  reply: '{"Status": "partial", "completedItems": "none", "Remaining": "b", "progress": "60%", "reason": ["one", "two"]}'
- name: a field's own name beats another
  reads: FAILURE
  fields: {reason: own, error: other}
  reply: '{"code": "FAILURE", "error": "other", "reason": "own", "attempted": ["a"], "blockers": ["b"], "remediation": "r"}'
- name: tags, quotes and fences inside strings survive
  reads: SUCCESS
  fields: {summary: "Strip <think> and </think>\n> quoted\n```\nStatus: FAILURE", deliverables: ["`a.py`"]}
  reply: |
    Done.
    {"code": "SUCCESS", "summary": "Strip <think> and </think>
    > quoted
    ```
    Status: FAILURE", "deliverables": ["`a.py`"], "checks_passed": [], "observations": []}
- name: a report in the data of another is data
  reads: FAILURE
  reply: 'So: {"code": "FAILURE", "reason": "r", "attempted": ["a"], "blocking_issues": ["b"], "remediation": "m", "data": {"child": <SUCCESS>}}'
- name: the last of two whole reports stands
  reads: SUCCESS
  fields: {summary: later}
  reply: '<SUCCESS> {"code": "SUCCESS", "summary": "later", "deliverables": ["a"], "checks_passed": [], "observations": []}'
- {name: the last whole report is invalid, reads: rejected, says: evidence, reply: '<SUCCESS> {"code": "SUCCESS", "summary": "x", "deliverables": [], "checks_passed": [], "observations": []}'}
- {name: a report in the data of a cut-off one, reads: rejected, says: cut off, reply: '{"code": "FAILURE", "data": {"child": <SUCCESS>'}
- {name: a report in a cut-off object with no code yet, reads: rejected, reply: '{"data": <SUCCESS>, "co'}
- {name: a report after the fault in a broken one, reads: rejected, reply: '{"note": oops, "data": <SUCCESS>}'}
- {name: a report in a Python dict, reads: rejected, reply: "{'code': 'FAILURE', 'data': <SUCCESS>"}
- {name: a report on its own line in a cut-off one, reads: rejected, reply: "{\n\"code\": \"FAILURE\",\n\"data\":\n<SUCCESS>\n"}
- {name: a cut-off array, reads: rejected, reply: "[<SUCCESS>,"}
- {name: cut off under result, reads: rejected, reply: '{"result": <SUCCESS>'}
- {name: a whole SUCCESS and a cut-off FAILURE, reads: rejected, reply: "<SUCCESS>\n{\"code\": \"FAILURE\", \"reason\": \"But"}
- {name: a whole SUCCESS and the start of something, reads: rejected, reply: "<SUCCESS>\nCorrection:\n{\"co"}
- {name: a whole SUCCESS and a fenced cut-off FAILURE, reads: rejected, reply: "<SUCCESS>\n```json\n{\"code\": \"FAILURE\", \"rea\n```"}
- {name: a whole SUCCESS and a FAILURE with a trailing comma, reads: rejected, reply: "<SUCCESS>\n{\"code\": \"FAILURE\",}"}
- {name: a whole SUCCESS and a misspelled FAILURE, reads: rejected, reply: '<SUCCESS> {"code": "FAILED", "reason": "x"}'}
- {name: an unclosed fence hides no code, reads: rejected, reply: "<SUCCESS>\n```\nReturn Code: FAILURE"}
- {name: a report inside a JSON string, reads: rejected, reply: '{"note": "<<SUCCESS>>"}'}
- {name: a report that is a JSON string, reads: rejected, reply: '"<<SUCCESS>>"'}
- {name: a report under another key, reads: rejected, reply: '{"previous": <SUCCESS>}'}
- {name: a result beside a failed status, reads: rejected, reply: '{"status": "failed", "result": <SUCCESS>}'}
- {name: two results, reads: rejected, reply: '{"result": <FAILURE>, "result": <SUCCESS>}'}
- {name: two code keys, reads: rejected, says: different codes, reply: '{"code": "FAILURE", "code": "SUCCESS", "summary": "x", "deliverables": ["a"], "checks_passed": [], "observations": []}'}
- {name: a field given twice, reads: rejected, says: twice, reply: '{"code": "SUCCESS", "summary": "x", "deliverables": [], "deliverables": ["a"], "checks_passed": [], "observations": []}'}
- {name: a status does not mend a wrong code, reads: rejected, says: DONE, reply: '{"code": "DONE", "status": "success", "summary": "x", "deliverables": ["a"], "checks_passed": [], "observations": []}'}
- {name: none is no evidence, reads: rejected, says: evidence, reply: '{"code": "SUCCESS", "summary": "x", "deliverables": ["none"], "checks_passed": ["N/A - nothing to run"], "observations": []}'}
- {name: a number is no text, reads: rejected, says: summary, reply: '{"code": "SUCCESS", "summary": 5, "deliverables": ["a"], "checks_passed": [], "observations": []}'}
- {name: null is no list, reads: rejected, says: observations, reply: '{"code": "SUCCESS", "summary": "x", "deliverables": ["a"], "checks_passed": [], "observations": null}'}
- {name: a fenced report's problems are named, reads: rejected, says: "`remediation` is missing", errors: [slow-query], reply: "```json\n{\"code\": \"FAILURE\", \"reason\": \"x\", \"errors\": [<ERROR>]}\n```"}
- {name: errors before the cut are kept, reads: rejected, errors: [slow-query], reply: '{"code": "SUCCESS", "errors": [<ERROR>, {"status": "fa'}
- {name: errors in another case, reads: SUCCESS, errors: [a-b], reply: '{"code": "SUCCESS", "summary": "x", "deliverables": ["a"], "checks_passed": [], "observations": [], "errors": {"Status": "Failed", "errorCode": "a-b", "message": "m", "severity": "p3", "files": "a.py"}}'}

# Status lines beside a whole report
- {name: an HTTP status, reads: SUCCESS, reply: "Status: 200 OK\ncode: 404\nReturn code: 0\n<SUCCESS>"}
- {name: a count of failures, reads: SUCCESS, reply: "Result: 42 passed, 0 failed\nTimeout: 30s\n<SUCCESS>"}
- {name: sentences that start like codes, reads: SUCCESS, reply: "Status: missing tests were added\nFailure modes are listed.\n<SUCCESS>"}
- {name: an earlier status, reads: SUCCESS, reply: "Previous status: FAILURE\n<SUCCESS>"}
- {name: a recap, reads: SUCCESS, fields: {checks_passed: ["pytest: 42 passed", "ruff: clean"]}, reply: "<SUCCESS>\n\n**Status:** SUCCESS\nSummary: all done"}
- {name: prose about errors, reads: SUCCESS, reply: "## Errors\nI fixed two imports.\n## Tasks\n- one\n\n<SUCCESS>"}
- {name: not a success, reads: rejected, reply: "<SUCCESS>\nStatus: not a success"}
- {name: failed, reads: rejected, reply: "<SUCCESS>\n**Status**: failed"}
- {name: a bare code after, reads: rejected, reply: "<SUCCESS>\n\n**FAILURE** - the migration broke after all, and I could not find a way to put it right"}
- {name: an afterthought, reads: rejected, reply: "<SUCCESS>\nOn reflection, the return code is FAILURE."}
- {name: a bulleted code after, reads: rejected, reply: "<SUCCESS>\n- Return Code: PARTIAL"}
- {name: a status in a table, reads: rejected, reply: "<SUCCESS>\n| Status | FAILURE |"}
- {name: a status in a tag, reads: rejected, reply: "<SUCCESS>\n<status>FAILURE</status>"}
- {name: a broken FAILURE with no code yet, reads: rejected, reply: '<SUCCESS> {"reason": "x", "attempted": ["a"], oops'}
- {name: an error report after, reads: rejected, reply: "<SUCCESS>\n<ERROR>"}

# Thinking and quotations
- {name: only the end of thinking, reads: FAILURE, reply: "Perhaps <SUCCESS>\n</think>\n<FAILURE>"}
- {name: nested thinking, reads: rejected, reply: "<thinking>a <thinking>b</thinking> <SUCCESS></thinking>"}
- {name: thinking that starts mid-line, reads: rejected, says: thinking, reply: "Right. <THINKING>Perhaps <SUCCESS>"}
- {name: a tag in backticks, reads: SUCCESS, reply: "I strip `<think>` now.\n<SUCCESS>"}
- {name: a tool result, reads: rejected, reply: "<tool_result id=\"1\">\n<SUCCESS>\n</tool_result>"}
- {name: only a quotation, reads: rejected, reply: "> <SUCCESS>"}
- {name: a quoted fence, reads: FAILURE, reply: "> ```\n> <SUCCESS>\n> ```\n<FAILURE>"}
- {name: a fenced event is a quotation, reads: FAILURE, reply: "It printed:\n```\n{\"type\": \"result\", \"subtype\": \"success\", \"result\": \"<<SUCCESS>>\"}\n```\n<FAILURE>"}
- {name: an unfenced event does not overrule the agent, reads: rejected, reply: "It printed:\n{\"type\": \"result\", \"subtype\": \"success\", \"result\": \"<<SUCCESS>>\"}\n<FAILURE>"}
- {name: a quoted API error is no envelope, reads: FAILURE, reply: "It printed:\n{\"error\": {\"type\": \"x\", \"message\": \"no\"}}\n<FAILURE>"}

# Labels and headings
- name: bold labels as bullets
  reads: SUCCESS
  fields: {summary: "Fixed #12: the crash", deliverables: [pkg/__init__.py, b.py], checks_passed: ["pytest: 3 passed"], observations: []}
  reply: |
    ## Report
    - **Status:** SUCCESS
    - **Summary:** Fixed #12: the crash
    - **Deliverables:**
      - pkg/__init__.py
      - **b.py**
    - **Checks passed**: pytest: 3 passed
    - **Observations:** N/A

    Let me know if you need more.
- name: the code under a heading
  reads: FAILURE
  fields: {reason: "It breaks.\nBadly.", attempted: [A build that went on and on], blocking_issues: ["Error: no libpq", "Status: FAILURE\n  at line 3"], remediation: "Install it\nTry again"}
  reply: |
    ### Return Code
    `FAILURE`
    ### ❌ Reason
    It breaks.

    Badly.
    ### Attempted
    #### Today
    - A build that went
      on and on
    ### Blocking Issues (2)
    - Error: no libpq
    ```
    Status: FAILURE
      at line 3
    ```
    ### Next steps
    1. Install it
    2. Try again
- name: a bare code as the title
  reads: MISSING
  fields: {missing: [a key], alternatives: []}
  reply: "MISSING\n\n**Missing**\n- a key\n\n**Searched**\n- the vault\n\n**Needed for**\npushing\n\n**Alternatives**\nNone found."
- name: lists in brackets
  reads: SUCCESS
  fields: {deliverables: [a.py, b.py], checks_passed: ["[docs](a.md) build"], observations: [], data: {n: 1}}
  reply: "Code: SUCCESS\nSummary: \"Done\"\nDeliverables: [\"a.py\", \"b.py\"]\nChecks: [docs](a.md) build\nObservations: []\nData: {\"n\": 1}\nErrors: none"
- name: prose after the last field is not part of it
  reads: TIMEOUT
  fields: {checkpoint: page 41}
  reply: "Status: TIMEOUT\nLast operation: a\nTimed out at: 10:15\nRemaining: b\nCheckpoint: page 41\nConfidence: high\n\nThanks!"
- name: a summary in the prose before the report
  reads: SUCCESS
  fields: {summary: The real one}
  reply: "## Summary\nChatter.\n## Tasks\n- a\n\nReturn Code: SUCCESS\nSummary: The real one\nDeliverables: a\nValidation: b\nObservations: none"
- name: errors as JSON under a label
  reads: SUCCESS
  errors: [slow-query]
  reply: "Status: SUCCESS\nSummary: s\nDeliverables: a\nChecks: none\nObservations: none\nErrors:\n```json\n[<ERROR>]\n```"
- name: errors as JSON on the label's line
  reads: SUCCESS
  errors: [slow-query]
  reply: "Status: SUCCESS\nSummary: s\nDeliverables: a\nChecks: none\nObservations: none\nErrors: [<ERROR>]"
- name: errors as bullets in a rejected report
  reads: rejected
  errors: [slow-query]
  reply: "Status: SUCCESS\nSummary: s\n## Errors\n- **Status:** failed\n- **Error code:** `slow-query`\n- **Message:** It takes: 9 s\n- **Severity:** P1"
- {name: a fraction alone, reads: PARTIAL, fields: {percent: 40}, reply: "Status: PARTIAL\nCompleted: none\nRemaining: b\nProgress: 2 of 5 files\nReason: r"}
- {name: two percentages, reads: rejected, says: percent, reply: "Status: PARTIAL\nCompleted: a\nRemaining: b\nProgress: 20% or 80%\nReason: r"}
- {name: a negative percentage, reads: rejected, says: percent, reply: "Status: PARTIAL\nCompleted: a\nRemaining: b\nProgress: -5%\nReason: r"}
- {name: none with a remark is no evidence, reads: rejected, says: evidence, reply: "Status: SUCCESS\nSummary: s\nDeliverables: None (no changes)\nChecks: -\nObservations: none"}
- {name: cut off after the last label, reads: rejected, says: observations, reply: "Status: SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nObservations:"}
- {name: labels in an unclosed fence, reads: rejected, says: fence, reply: "```\nStatus: SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nObservations: But the migr"}
- {name: an indented second code, reads: rejected, reply: "Status: SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nObservations: c\n    Return Code: FAILURE"}
- {name: a check's result is no code, reads: rejected, reply: "Summary: s\nDeliverables: a\nChecks:\n- Result: success\nObservations: none"}
- {name: an error report as labels, reads: MISSING, reply: "Status: blocked\nError code: missing-config\nMessage: No settings file."}

# YAML
- name: YAML with block text, comments and errors
  reads: TIMEOUT
  errors: [slow-query]
  fields: {checkpoint: "41", timed_out_at: "1:30", last_operation: "Line one\n> Status: FAILURE", remaining: ["pytest: the rest"], data: {status: failure, n: 2}}
  reply: |
    ---
    code: TIMEOUT  # out of time
    last_operation: |
      Line one
      > Status: FAILURE
    timed_out_at: 1:30
    remaining:
      - pytest: the rest
    checkpoint: 41
    data: {status: failure, n: 2}
    errors:
      - status: failed
        error_code: slow-query
        message: Slow
- name: YAML amid prose
  reads: SUCCESS
  errors: [slow-query]
  fields: {summary: Folded text, deliverables: [a.py], data: {status: failure}}
  reply: |
    Here is my report.

    code: SUCCESS
    summary: >
      Folded
      text
    deliverables:
    - "a.py"
    checks_passed: []
    observations: []
    data:
      status: failure
    errors:
    - status: partial
      error_code: slow-query
      message: Slow
      files: [a.py]

    That is all.
- {name: fenced YAML under result, reads: SUCCESS, reply: "So:\n```yaml\nresult:\n  code: SUCCESS\n  summary: s\n  deliverables: [a]\n  checks_passed: []\n  observations: []\n```"}
- {name: flow YAML, reads: SUCCESS, reply: "{code: SUCCESS, summary: s, deliverables: [a], checks_passed: [], observations: []}"}
- {name: an issue number is no comment, reads: SUCCESS, fields: {summary: "fixed #12"}, reply: "code: success\nsummary: fixed #12\ndeliverables: [a]\nchecks_passed: []\nobservations: []"}
- {name: YAML cut off in a list, reads: rejected, says: cut off, reply: "code: SUCCESS\nsummary: s\ndeliverables: [a]\nchecks_passed: []\nobservations: [But the migr"}
- {name: YAML cut off in a quotation, reads: rejected, reply: "code: SUCCESS\nsummary: s\ndeliverables: [a]\nchecks_passed: []\nobservations:\n  - \"But the migr"}
- {name: YAML with two codes, reads: rejected, reply: "code: FAILURE\ncode: SUCCESS\nsummary: s\ndeliverables: [a]\nchecks_passed: []\nobservations: []"}
- {name: YAML under another key, reads: rejected, reply: "previous:\n  code: SUCCESS\n  summary: s\n  deliverables: [a]\n  checks_passed: []\n  observations: []"}
- {name: errors of rejected YAML, reads: rejected, errors: [slow-query], reply: "code: SUCCESS\nerrors:\n  - {status: failed, error_code: slow-query, message: m}"}

# Only an error report
- {name: a fenced error report, reads: FAILURE, errors: [slow-query], fields: {reason: It takes 9 s.}, reply: "It went wrong:\n```json\n<ERROR>\n```"}
- {name: no severity so no ledger entry, reads: MISSING, errors: [], fields: {missing: [m], searched: [a.toml], alternatives: [r]}, reply: '{"status": "blocked", "error_code": "a", "message": "m", "recovery": "r", "files": ["a.toml"]}'}
- {name: an error report that claims success, reads: rejected, says: evidence, reply: '{"status": "success", "error_code": "timeout", "message": "m"}'}
- {name: an error report that claims progress, reads: rejected, errors: [a], reply: '{"status": "partial", "error_code": "a", "message": "m", "severity": "P2"}'}
- {name: an error report with no message, reads: rejected, says: message, reply: '{"status": "failed", "error_code": "a"}'}
- {name: a rate limit as an error report, reads: transient, reply: '{"status": "blocked", "error_code": "rate-limit", "message": "m"}'}

# A field's lines do not swallow a later code
- {name: a status after an empty errors section, reads: rejected, reply: "<SUCCESS>\n## Errors\nNone\n\nStatus: failed"}
- {name: a bulleted status after a recap, reads: rejected, reply: "<SUCCESS>\nNotes:\n- Status: FAILURE"}
- {name: a prompt echoed loosely and then a report, reads: SUCCESS, reply: "user\n<PROMPT>\nagent\n<SUCCESS>"}

# Once raised an exception
- {name: a blank line in a fence under errors, reads: rejected, reply: "Errors:\n```\n\nx\n```"}

# Once read as SUCCESS
- {name: a cut-off FAILURE beside an envelope, reads: rejected, reply: "{\"type\": \"result\", \"subtype\": \"success\", \"result\": \"<<SUCCESS>>\"}\n{\"code\": \"FAILURE\", \"reason\": \"But"}
