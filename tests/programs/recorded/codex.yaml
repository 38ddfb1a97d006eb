# What codex printed against the mock model server, in UTC. Written by ../record.py.
work:
  at: 1798221073
  status: 0
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-0f09-7881-ab63-b161f8b34c87"}
    {"type":"turn.started"}
    {"type":"item.completed","item":{"id":"item_0","type":"agent_message","text":"I will add the file."}}
    {"type":"item.started","item":{"id":"item_1","type":"file_change","changes":[{"path":"/project/export.py","kind":"add"}],"status":"in_progress"}}
    {"type":"item.completed","item":{"id":"item_1","type":"file_change","changes":[{"path":"/project/export.py","kind":"add"}],"status":"completed"}}
    {"type":"item.completed","item":{"id":"item_2","type":"agent_message","text":"{\"code\": \"SUCCESS\", \"summary\": \"Added the CSV export and brought its help text up to date.\", \"deliverables\": [\"src/export.py\", \"tests/test_export.py\"], \"checks_passed\": [\"pytest: 42 passed\", \"ruff: clean\"], \"observations\": [\"The old XML export is unused.\"]}"}}
    {"type":"turn.completed","usage":{"input_tokens":2000,"cached_input_tokens":0,"cache_write_input_tokens":0,"output_tokens":160,"reasoning_output_tokens":0}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
bad key:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-11c5-7c62-803e-a6b73a15aed4"}
    {"type":"turn.started"}
    {"type":"error","message":"unexpected status 401 Unauthorized: Incorrect API key provided., url: http://127.0.0.1:8765/v1/responses"}
    {"type":"turn.failed","error":{"message":"unexpected status 401 Unauthorized: Incorrect API key provided., url: http://127.0.0.1:8765/v1/responses"}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
usage limit:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-1384-7282-8d89-bfee60c11c8a"}
    {"type":"turn.started"}
    {"type":"error","message":"You’ve hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), visit https://chatgpt.com/settings/usage to purchase more credits or try again at 8:51 PM."}
    {"type":"turn.failed","error":{"message":"You’ve hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), visit https://chatgpt.com/settings/usage to purchase more credits or try again at 8:51 PM."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
usage limit of days:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-155a-7273-9169-5d6fdb17e323"}
    {"type":"turn.started"}
    {"type":"error","message":"You’ve hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), visit https://chatgpt.com/settings/usage to purchase more credits or try again at Dec 28th, 2026 5:51 PM."}
    {"type":"turn.failed","error":{"message":"You’ve hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), visit https://chatgpt.com/settings/usage to purchase more credits or try again at Dec 28th, 2026 5:51 PM."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
usage limit with no time:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-1751-7011-913c-d40d38355128"}
    {"type":"turn.started"}
    {"type":"error","message":"You’ve hit your usage limit. Try again later."}
    {"type":"turn.failed","error":{"message":"You’ve hit your usage limit. Try again later."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
rate limit:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-1921-7ac1-a290-455615a66b22"}
    {"type":"turn.started"}
    {"type":"error","message":"exceeded retry limit, last status: 429 Too Many Requests"}
    {"type":"turn.failed","error":{"message":"exceeded retry limit, last status: 429 Too Many Requests"}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
no credit:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-1af4-71b2-8760-a57bf3d7b614"}
    {"type":"turn.started"}
    {"type":"error","message":"Quota exceeded. Check your plan and billing details."}
    {"type":"turn.failed","error":{"message":"Quota exceeded. Check your plan and billing details."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
bad request:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-1da5-77e3-b580-40f71e2f5247"}
    {"type":"turn.started"}
    {"type":"error","message":"{\"error\": {\"type\": \"invalid_request_error\", \"message\": \"No such model.\"}}"}
    {"type":"turn.failed","error":{"message":"{\"error\": {\"type\": \"invalid_request_error\", \"message\": \"No such model.\"}}"}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
server error:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-2098-7e83-8e14-2ec26fa43337"}
    {"type":"turn.started"}
    {"type":"error","message":"We’re currently experiencing high demand, which may cause temporary errors."}
    {"type":"turn.failed","error":{"message":"We’re currently experiencing high demand, which may cause temporary errors."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
too long:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-23fc-7842-b574-564c643674a0"}
    {"type":"turn.started"}
    {"type":"error","message":"Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying."}
    {"type":"turn.failed","error":{"message":"Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
no key:
  at: 1798221073
  status: 1
  stdout: |
    {"type":"thread.started","thread_id":"01a2ae54-2717-76e0-acd1-531616282c0a"}
    {"type":"turn.started"}
    {"type":"error","message":"Missing environment variable: `MOCK_API_KEY`."}
    {"type":"turn.failed","error":{"message":"Missing environment variable: `MOCK_API_KEY`."}}
  stderr: |
    WARNING: This thread is configured to ask a human for approval. `codex exec` runs non-interactively and immediately rejects approval requests it receives.
    - To review requests yourself, run this turn from the TUI.
    - To change the thread's saved reviewer, pass `--config 'approvals_reviewer="auto_review"'` to `codex exec resume`.
    - To disable approval prompts for this and future turns, pass `--config 'approval_policy="never"'` to `codex exec resume`.
no repository:
  at: 1798221073
  status: 1
  stdout: ''
  stderr: |
    Not inside a trusted directory and --skip-git-repo-check was not specified.
session gone:
  at: 1798221073
  status: 1
  stdout: ''
  stderr: |
    Error: thread/resume: thread/resume failed: no rollout found for thread id 019aaaaa-0000-7000-8000-000000000000 (code -32600)
