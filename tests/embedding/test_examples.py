"""The two examples for people who embed phasegate, run as their docstrings say."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from phasegate import Run, Store

from support import ROOT

EXAMPLES = ROOT / "docs/examples"


def test_the_pipeline_carries_typed_data_from_end_to_end(here):
    result = subprocess.run([sys.executable, EXAMPLES / "typed_pipeline.py"], capture_output=True, text=True)
    section = "## Tides\nThe Moon pulls on the sea.\n"
    assert result.stdout == f"COMPLETED in 2030\n2 claims checked\n{section}\n{section}", result.stderr


@contextmanager
def serving(folder=EXAMPLES, app="web_service:app"):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = ["--app-dir", folder, "--fd", str(listener.fileno()), app]
        with subprocess.Popen([sys.executable, "-m", "uvicorn", *arguments], pass_fds=[listener.fileno()]) as server:
            try:
                address = f"http://127.0.0.1:{listener.getsockname()[1]}"
                with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                    client.server = server
                    yield client
            finally:
                server.terminate()


def events_until(client, url, target, seen=0):
    """The moves that a browser would hear of, and the last event's id."""
    moves = []
    with client.stream("GET", f"{url}/events", headers={"Last-Event-ID": str(seen)}) as stream:
        for field, _, value in (line.partition(": ") for line in stream.iter_lines()):
            if field == "id":
                seen = int(value)
            elif field == "data" and (move := json.loads(value).get("target")):
                moves.append(move)
                if move == target:
                    break
    return moves, seen


def test_a_second_process_finishes_the_run_of_one_that_is_killed(here):
    (here / "stuck.py").write_text(
        f"import sys, pathlib, time; sys.path.append({str(EXAMPLES)!r})\n"
        "from web_service import app, handlers\n"
        "handlers['DRAFT'] = lambda step: (pathlib.Path('began').touch(), time.sleep(120))\n"
    )
    with serving(here, "stuck:app") as doomed:
        url = f"/runs/{doomed.post('/runs', json={'goal': 'Answer'}).json()['id']}"
        deadline = time.monotonic() + 60
        while not (here / "began").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        with serving() as client:
            assert client.get(url).json()["state"] == "DRAFT"
            doomed.server.kill()
            moves, seen = events_until(client, url, "APPROVE")
            client.post(f"{url}/review", json={"step_id": client.get(url).json()["step"]["id"], "by": "editor"})
            assert moves + events_until(client, url, None, seen)[0] == ["DRAFT", "APPROVE", "SEND", "COMPLETED"]


def test_the_service_starts_streams_takes_reviews_and_outlives_a_restart(here):
    with serving() as client:
        run_id = client.post("/runs", json={"goal": "Answer the complaint"}).json()["id"]
        url = f"/runs/{run_id}"
        moves, seen = events_until(client, url, "APPROVE")
        assert moves == ["DRAFT", "APPROVE"]
        first = client.get(url).json()["step"]
        assert first["outcomes"]["DRAFT"]["data"]["subject"] == "Your refund"

        sent_back = client.post(f"{url}/review", json={"step_id": first["id"], "by": "editor", "objection": "Cold."})
        assert sent_back.json()["target"] == "DRAFT"
        moves, seen = events_until(client, url, "APPROVE", seen)
        assert moves == ["DRAFT", "APPROVE"]
        stale = client.post(f"{url}/review", json={"step_id": first["id"], "by": "editor"})
        assert (stale.status_code, stale.json()) == (409, {"error": "stale-step"})
        assert client.get("/runs/unknown/events").status_code == 404

        client.post(f"{url}/review", json={"step_id": client.get(url).json()["step"]["id"], "by": "editor"})
        assert events_until(client, url, None, seen)[0] == ["SEND", "COMPLETED"]
        assert client.get(url).json()["metrics"]["input_tokens"] > 0

    with Store("letters.db") as store:
        Run.start(Run.open(store, run_id).machine, goal="Left at work", id="left", store=store)
    with serving() as client:
        assert events_until(client, "/runs/left", "APPROVE")[0] == ["DRAFT", "APPROVE"]
