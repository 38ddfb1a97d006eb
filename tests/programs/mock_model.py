"""A mock model server, and a command run beside it: `mock_model.py FOLDER COMMAND...`.

It speaks just enough of three wire formats. Each request takes the next move in FOLDER/moves.json, and the last move
repeats. A move has one or more of these keys:

    say      the text of the model's message
    edit     a file's name and its new text
    run      a shell command
    cut      the stream breaks off after what was said
    hang     the stream stays open after what was said, and the file FOLDER/hung appears
    refuse   an HTTP status, the error object and any headers

The requests go to FOLDER/requests.jsonl.
"""

import fcntl
import itertools
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8765
"""Every run has a network of its own, so the port is always free."""

INPUT, OUTPUT, THINKING = 1000, 50, 30
"""The tokens of every answer. Thinking comes on top of the output."""

_calls = (f"call_{number}" for number in itertools.count(1))


def responses(move):
    """OpenAI's Responses API, for Codex."""
    items = []
    if "say" in move:
        content = [{"type": "output_text", "text": move["say"]}]
        items.append({"type": "message", "role": "assistant", "id": next(_calls), "content": content})
    if "edit" in move:
        name, text = move["edit"]
        added = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {name}\n{added}*** End Patch\n"
        items.append({"type": "custom_tool_call", "name": "apply_patch", "call_id": next(_calls), "input": patch})
    if "run" in move:
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": move["run"], "login": False})}
        items.append({"type": "function_call", "call_id": next(_calls)} | call)
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT + THINKING, "total_tokens": INPUT + OUTPUT + THINKING}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def generated_content(move):
    """Google's Gemini API, for Gemini CLI."""
    parts = [{"text": move["say"]}] if "say" in move else []
    if "edit" in move:
        name, text = move["edit"]
        parts.append({"functionCall": {"name": "write_file", "args": {"file_path": name, "content": text}}})
    if "run" in move:
        parts.append({"functionCall": {"name": "run_shell_command", "args": {"command": move["run"]}}})
    usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "thoughtsTokenCount": THINKING}
    return [
        *({"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts),
        {
            "candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "STOP"}],
            "usageMetadata": usage | {"totalTokenCount": sum(usage.values())},
        },
    ]


def chat_completion(move):
    """OpenAI's Chat Completions API, for opencode."""
    deltas, calls = [{"role": "assistant", "content": move["say"]}] if "say" in move else [], []
    if "edit" in move:
        name, text = move["edit"]
        calls.append({"name": "write", "arguments": json.dumps({"filePath": name, "content": text})})
    if "run" in move:
        calls.append({"name": "bash", "arguments": json.dumps({"command": move["run"], "description": "Run it"})})
    for index, call in enumerate(calls):
        deltas.append({"tool_calls": [{"index": index, "id": next(_calls), "type": "function", "function": call}]})
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT + THINKING, "total_tokens": INPUT + OUTPUT + THINKING}
    return [
        *({"id": "c", "choices": [{"index": 0, "delta": delta}]} for delta in deltas),
        {
            "id": "c",
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": usage | {"completion_tokens_details": {"reasoning_tokens": THINKING}},
        },
    ]


FORMATS = {"/responses": responses, ":streamGenerateContent": generated_content, "/completions": chat_completion}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        events_of = next((write for mark, write in FORMATS.items() if mark in self.path), None)
        if events_of is None:
            self.send_error(404)
            return
        with self.server.requests.open("a") as file:
            print(json.dumps(json.loads(body)), file=file)
        move = next(self.server.moves)
        if "refuse" in move:
            status, error, headers = move["refuse"]
            self.begin(status, {"Content-Type": "application/json"} | headers)
            self.wfile.write(json.dumps({"error": error}).encode())
            return
        self.begin(200, {"Content-Type": "text/event-stream"})
        events = events_of(move)
        for event in events[:-1] if "cut" in move or "hang" in move else events:
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        if "hang" in move:
            self.server.requests.with_name("hung").touch()
            self.rfile.read(1)  # This returns when the client has gone.

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def bring_up_loopback():
    """A new network namespace has every interface down and no route. Anywhere else, nothing is run."""
    get_flags, set_flags, up = 0x8913, 0x8914, 1
    with socket.socket() as handle:
        for _, name in socket.if_nameindex():
            flags = struct.unpack_from("16xH", fcntl.ioctl(handle, get_flags, struct.pack("16s24x", name.encode())))[0]
            if flags & up:
                sys.exit(f"The interface {name} is up. Run this under `unshare --net`.")
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def main(folder, *command):
    bring_up_loopback()
    moves = json.loads(Path(folder, "moves.json").read_text())
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.moves, server.requests = itertools.chain(moves, itertools.repeat(moves[-1])), Path(folder, "requests.jsonl")
    server.requests.write_text("")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
