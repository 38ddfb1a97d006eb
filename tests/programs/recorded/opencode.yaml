# What opencode printed against the mock model server, in UTC. Written by ../record.py.
work:
  at: 1798221148
  status: 0
  stdout: |
    {"type":"step_start","timestamp":1798221159779,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"id":"prt_2ae555cc9001YmhUAVA1XYowut","messageID":"msg_2ae555433001Bq2wWpbsmpJOqx","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","snapshot":"4b825dc642cb6eb9a060e54bf8d69288fbee4904","type":"step-start"}}
    {"type":"text","timestamp":1798221159780,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"id":"prt_2ae555cd6001IPcXTx0XdjJl6n","messageID":"msg_2ae555433001Bq2wWpbsmpJOqx","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","type":"text","text":"I will add the file.","time":{"start":1798221159638,"end":1798221159710}}}
    {"type":"tool_use","timestamp":1798221159782,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"type":"tool","tool":"write","callID":"call_1","state":{"status":"completed","input":{"filePath":"export.py","content":"ROWS = []\n"},"output":"Wrote file successfully.","metadata":{"diagnostics":{},"filepath":"/project/export.py","exists":false,"truncated":false},"title":"export.py","time":{"start":1798221159691,"end":1798221159747}},"id":"prt_2ae555ce7001XzsIlHxtzLPSp8","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","messageID":"msg_2ae555433001Bq2wWpbsmpJOqx"}}
    {"type":"step_finish","timestamp":1798221159905,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"id":"prt_2ae555dcc001a5nexDcnx0xnGD","reason":"tool-calls","snapshot":"9d57ce8cd502b2508718877a9cb731d745666f48","messageID":"msg_2ae555433001Bq2wWpbsmpJOqx","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","type":"step-finish","tokens":{"total":1080,"input":1000,"output":50,"reasoning":30,"cache":{"write":0,"read":0}},"cost":0.004}}
    {"type":"step_start","timestamp":1798221160290,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"id":"prt_2ae555f36001HH2oZrorv6YEqA","messageID":"msg_2ae555e8d001vEWP0psBXnTAsY","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","snapshot":"9d57ce8cd502b2508718877a9cb731d745666f48","type":"step-start"}}
    {"type":"text","timestamp":1798221160290,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"id":"prt_2ae555f3f001QDvx3NsSjv0yIE","messageID":"msg_2ae555e8d001vEWP0psBXnTAsY","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","type":"text","text":"{\"code\": \"SUCCESS\", \"summary\": \"Added the CSV export and brought its help text up to date.\", \"deliverables\": [\"src/export.py\", \"tests/test_export.py\"], \"checks_passed\": [\"pytest: 42 passed\", \"ruff: clean\"], \"observations\": [\"The old XML export is unused.\"]}","time":{"start":1798221160255,"end":1798221160264}}}
    {"type":"step_finish","timestamp":1798221160455,"sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","part":{"id":"prt_2ae555fea001Vsyh8GTLHWy8Wg","reason":"stop","snapshot":"9d57ce8cd502b2508718877a9cb731d745666f48","messageID":"msg_2ae555e8d001vEWP0psBXnTAsY","sessionID":"ses_d51aabb61ffe7Iw8KLyMoh2V73","type":"step-finish","tokens":{"total":1080,"input":1000,"output":50,"reasoning":30,"cache":{"write":0,"read":0}},"cost":0.004}}
  stderr: ''
bad key:
  at: 1798221148
  status: 1
  stdout: |
    {"type":"error","timestamp":1798221169495,"sessionID":"ses_d51aa8f36ffepUPYvwAfXE6Jxk","error":{"name":"APIError","data":{"message":"Incorrect API key provided.","statusCode":401,"isRetryable":false,"responseHeaders":{"content-type":"application/json","date":"Fri, 25 Dec 2026 17:52:49 GMT","server":"BaseHTTP/0.6 Python/3.11.7"},"responseBody":"{\"error\": {\"message\": \"Incorrect API key provided.\"}}","metadata":{"url":"http://127.0.0.1:8765/v1/chat/completions"}}}}
  stderr: |
    timestamp=2026-12-25T17:52:49.477Z level=ERROR run=fe63f5f5 message="stream error" providerID=mock modelID=model session.id=ses_d51aa8f36ffepUPYvwAfXE6Jxk small=false agent=build mode=primary error.error="AI_APICallError: Incorrect API key provided."
    timestamp=2026-12-25T17:52:49.485Z level=ERROR run=fe63f5f5 message=process session.id=ses_d51aa8f36ffepUPYvwAfXE6Jxk messageID=msg_2ae557c15001gxRqIa1Mx8vNAp error="Incorrect API key provided." stack="AI_APICallError: Incorrect API key provided.\n    at <anonymous> (/$bunfs/root/chunk-rf2sreks.js:6:14263)\n    at async <anonymous> (/$bunfs/root/chunk-rf2sreks.js:6:12773)"
usage limit:
  at: 1798221148
  status: 1
  stdout: |
    {"type":"error","timestamp":1798221184698,"sessionID":"ses_d51aa6dd0ffesK3NvN5iug9xGh","error":{"name":"APIError","data":{"message":"Usage limit reached.","statusCode":429,"isRetryable":true,"responseHeaders":{"content-type":"application/json","date":"Fri, 25 Dec 2026 17:53:04 GMT","retry-after":"10800","server":"BaseHTTP/0.6 Python/3.11.7"},"responseBody":"{\"error\": {\"message\": \"Usage limit reached.\"}}","metadata":{"url":"http://127.0.0.1:8765/v1/chat/completions"}}}}
  stderr: |
    timestamp=2026-12-25T17:52:59.331Z level=ERROR run=35941814 message="stream error" providerID=mock modelID=model session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
    timestamp=2026-12-25T17:53:00.429Z level=ERROR run=35941814 message="stream error" providerID=mock modelID=model session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
    timestamp=2026-12-25T17:53:01.482Z level=ERROR run=35941814 message="stream error" providerID=mock modelID=model session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
    timestamp=2026-12-25T17:53:02.552Z level=ERROR run=35941814 message="stream error" providerID=mock modelID=model session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
    timestamp=2026-12-25T17:53:03.584Z level=ERROR run=35941814 message="stream error" providerID=mock modelID=model session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
    timestamp=2026-12-25T17:53:04.672Z level=ERROR run=35941814 message="stream error" providerID=mock modelID=model session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
    timestamp=2026-12-25T17:53:04.675Z level=ERROR run=35941814 message=process session.id=ses_d51aa6dd0ffesK3NvN5iug9xGh messageID=msg_2ae559fbe001v7KCMvNFkGbly0 error="Usage limit reached." stack="AI_APICallError: Usage limit reached.\n    at <anonymous> (/$bunfs/root/chunk-rf2sreks.js:6:14263)\n    at async <anonymous> (/$bunfs/root/chunk-rf2sreks.js:6:12773)"
usage limit sat out:
  at: 1798221148
  status: 124
  stdout: ''
  stderr: |
    timestamp=2026-12-25T17:53:19.832Z level=ERROR run=9f8bce20 message="stream error" providerID=mock modelID=model session.id=ses_d51aa24f4ffegPa9TwjSwLBwS7 small=false agent=build mode=primary error.error="AI_APICallError: Usage limit reached."
session gone:
  at: 1798221148
  status: 1
  stdout: ''
  stderr: "\e[91m\e[1mError: \e[0mSession not found\n"
