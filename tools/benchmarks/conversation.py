"""The log and the memory of one trial whose tool gives 2 KB of random text a turn. Started by tools/benchmark.py."""

import base64
import json
import os
import resource
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx

from entropy import Case, Suite

TURNS = int(sys.argv[1])


def model(request: httpx.Request) -> httpx.Response:
    """In this process, and with no memory of its own: the scripted server keeps every request."""
    turn = request.content.count(b'"tool_call_id"')
    call = {"id": f"call_{turn}", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    said = {"tool_calls": [call]} if turn < TURNS else {"content": "done"}
    usage = {"prompt_tokens": 500 * turn + 10, "completion_tokens": 10}
    return httpx.Response(200, json={"choices": [{"message": {"role": "assistant", **said}}], "usage": usage})


def agent(text: str) -> Any:
    messages = [{"role": "user", "content": text}]
    with httpx.Client(transport=httpx.MockTransport(model), base_url="http://127.0.0.1") as client:
        while True:
            reply = client.post("/v1/chat/completions", json={"model": "gpt-4o-mini", "messages": messages})
            messages.append(said := reply.json()["choices"][0]["message"])
            if "tool_calls" not in said:
                return said["content"]
            page = base64.b64encode(os.urandom(1500)).decode()
            messages.append({"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": page})


with tempfile.TemporaryDirectory() as folder:
    log = Path(folder, "run.jsonl")
    (trial,) = Suite(timeout=None).run(agent, [Case("Read on.", expected="done")], 1, log=log).trials
    assert trial.passed and len(trial.run.llm_calls) == len(trial.exchanges or ()) == TURNS + 1
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"log": log.stat().st_size / 1e6, "mb": peak}))
