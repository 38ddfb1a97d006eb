# What gemini printed against the mock model server, in UTC. Written by ../record.py.
work:
  at: 1798221082
  status: 0
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:51:30.905Z","session_id":"6ca45df4-9f6e-45d1-bb07-d2be2296d70d","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:51:30.913Z","role":"user","content":"Add the export."}
    {"type":"message","timestamp":"2026-12-25T17:51:31.072Z","role":"assistant","content":"I will add the file.","delta":true}
    {"type":"tool_use","timestamp":"2026-12-25T17:51:31.319Z","tool_name":"write_file","tool_id":"write_file__write_file_1798221091078_0","parameters":{"file_path":"export.py","content":"ROWS = []\n"}}
    {"type":"tool_result","timestamp":"2026-12-25T17:51:31.675Z","tool_id":"write_file__write_file_1798221091078_0","status":"success"}
    {"type":"message","timestamp":"2026-12-25T17:51:31.786Z","role":"assistant","content":"{\"code\": \"SUCCESS\", \"summary\": \"Added the CSV export and brought its help text up to date.\", \"deliverables\": [\"src/export.py\", \"tests/test_export.py\"], \"checks_passed\": [\"pytest: 42 passed\", \"ruff: clean\"], \"observations\": [\"The old XML export is unused.\"]}","delta":true}
    {"type":"result","timestamp":"2026-12-25T17:51:31.802Z","status":"success","stats":{"total_tokens":2160,"input_tokens":2000,"output_tokens":100,"cached":0,"input":2000,"duration_ms":902,"tool_calls":1,"models":{"gemini-2.5-pro":{"total_tokens":2160,"input_tokens":2000,"output_tokens":100,"cached":0,"input":2000}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
bad key:
  at: 1798221082
  status: 144
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:51:38.489Z","session_id":"71e9267b-b8ba-4170-84e5-165f2eb2462b","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:51:38.499Z","role":"user","content":"Add the export."}
    {"type":"result","timestamp":"2026-12-25T17:51:38.848Z","status":"error","error":{"type":"Error","message":"[API Error: API key not valid. Please pass a valid API key.]"},"stats":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0,"duration_ms":0,"tool_calls":0,"models":{"gemini-2.5-pro":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
    Error when talking to Gemini API Full report available at: /tmp/gemini-client-error-Turn.run-sendMessageStream-2026-12-25T17-51-38-813Z.json _ApiError: {"error":{"code":400,"message":"API key not valid. Please pass a valid API key.","details":[]}}
      status: 400
    }
signed out:
  at: 1798221082
  status: 145
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:51:44.463Z","session_id":"55f85af9-80c3-4dc7-8713-fcf08858534b","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:51:44.468Z","role":"user","content":"Add the export."}
    {"type":"result","timestamp":"2026-12-25T17:51:44.730Z","status":"error","error":{"type":"Error","message":"[API Error: Request had invalid authentication credentials.]"},"stats":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0,"duration_ms":0,"tool_calls":0,"models":{"gemini-2.5-pro":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
    Error when talking to Gemini API Full report available at: /tmp/gemini-client-error-Turn.run-sendMessageStream-2026-12-25T17-51-44-701Z.json _ApiError: {"error":{"code":401,"message":"Request had invalid authentication credentials.","details":[]}}
      status: 401
    }
usage limit:
  at: 1798221082
  status: 173
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:51:50.537Z","session_id":"05a3282e-7f23-4fef-8897-07cfded98e63","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:51:50.547Z","role":"user","content":"Add the export."}
    {"type":"result","timestamp":"2026-12-25T17:51:51.045Z","status":"error","error":{"type":"Error","message":"[API Error: Quota exceeded.\nSuggested retry after 10800s.]\nPlease wait and try again later. To increase your limits, request a quota increase through AI Studio, or switch to another /auth method"},"stats":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0,"duration_ms":0,"tool_calls":0,"models":{"gemini-2.5-pro":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
    Error when talking to Gemini API Full report available at: /tmp/gemini-client-error-Turn.run-sendMessageStream-2026-12-25T17-51-50-982Z.json TerminalQuotaError: Quota exceeded.
    Suggested retry after 10800s.
      cause: { code: 429, message: 'Quota exceeded.', details: [ [Object] ] },
      retryDelayMs: 10800000,
      reason: undefined,
      status: 429
    }
usage limit with no time:
  at: 1798221082
  status: 173
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:51:58.219Z","session_id":"d3e0f2ab-7248-45d3-8785-1e672bdcc733","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:51:58.229Z","role":"user","content":"Add the export."}
    {"type":"result","timestamp":"2026-12-25T17:51:58.492Z","status":"error","error":{"type":"Error","message":"[API Error: You have exhausted your daily quota on this model.]\nPlease wait and try again later. To increase your limits, request a quota increase through AI Studio, or switch to another /auth method"},"stats":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0,"duration_ms":0,"tool_calls":0,"models":{"gemini-2.5-pro":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
    Error when talking to Gemini API Full report available at: /tmp/gemini-client-error-Turn.run-sendMessageStream-2026-12-25T17-51-58-464Z.json TerminalQuotaError: You have exhausted your daily quota on this model.
      cause: { code: 429, message: 'Quota exceeded.', details: [ [Object] ] },
      retryDelayMs: undefined,
      reason: undefined,
      status: 429
    }
too long:
  at: 1798221082
  status: 144
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:52:07.972Z","session_id":"ac46729a-66ed-404c-a1a9-276eda20f7c9","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:52:07.977Z","role":"user","content":"Add the export."}
    {"type":"result","timestamp":"2026-12-25T17:52:08.306Z","status":"error","error":{"type":"Error","message":"[API Error: The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).]"},"stats":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0,"duration_ms":0,"tool_calls":0,"models":{"gemini-2.5-pro":{"total_tokens":0,"input_tokens":0,"output_tokens":0,"cached":0,"input":0}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
    Error when talking to Gemini API Full report available at: /tmp/gemini-client-error-Turn.run-sendMessageStream-2026-12-25T17-52-08-263Z.json _ApiError: {"error":{"code":400,"message":"The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).","details":[]}}
      status: 400
    }
cut stream:
  at: 1798221082
  status: 0
  stdout: |
    {"type":"init","timestamp":"2026-12-25T17:52:13.869Z","session_id":"06578c39-43cd-4be6-ac99-a45a163192dc","model":"gemini-2.5-pro"}
    {"type":"message","timestamp":"2026-12-25T17:52:13.875Z","role":"user","content":"Add the export."}
    {"type":"message","timestamp":"2026-12-25T17:52:14.055Z","role":"assistant","content":"{\"code\": \"SUCCESS\", \"s","delta":true}
    {"type":"message","timestamp":"2026-12-25T17:52:15.251Z","role":"assistant","content":"{\"code\": \"SUCCESS\", \"summary\": \"Added the CSV export and brought its help text up to date.\", \"deliverables\": [\"src/export.py\", \"tests/test_export.py\"], \"checks_passed\": [\"pytest: 42 passed\", \"ruff: clean\"], \"observations\": [\"The old XML export is unused.\"]}","delta":true}
    {"type":"result","timestamp":"2026-12-25T17:52:15.267Z","status":"success","stats":{"total_tokens":1080,"input_tokens":1000,"output_tokens":50,"cached":0,"input":1000,"duration_ms":1403,"tool_calls":0,"models":{"gemini-2.5-pro":{"total_tokens":1080,"input_tokens":1000,"output_tokens":50,"cached":0,"input":1000}}}}
  stderr: |
    Warning: 256-color support not detected. Using a terminal with at least 256-color support is recommended for a better visual experience.
    Ripgrep is not available. Falling back to GrepTool.
no key:
  at: 1798221082
  status: 41
  stdout: ''
  stderr: |
    When using Gemini API, you must specify the GEMINI_API_KEY environment variable.
    Update your environment and try again (no reload needed if using .env)!
session gone:
  at: 1798221082
  status: 42
  stdout: ''
  stderr: |
    Error resuming session: Invalid session identifier "019aaaaa-0000-7000-8000-000000000000".
      Searched for sessions in /home/.gemini/tmp/project/chats.
      Use --list-sessions to see available sessions, then use --resume {number}, --resume {uuid}, or --resume latest.
