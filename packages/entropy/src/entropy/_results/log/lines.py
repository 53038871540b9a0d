"""The lines of a run log, to and from our objects."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import lru_cache
from sys import intern
from typing import Any

from ..._records.run import AgentRun
from ..._records.secrets import Redactor, mask_quoted_keys
from ..behavior import Signature
from ..trial import NO_USAGE, STATUSES, StoredRun, Trial, Usage
from .codec import TAG, Encoder, decode_object

FORMAT = "entropy-run-log"
VERSION = 1
Line = dict[str, Any]

_dumps = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":")).encode
_decode_tagged = json.JSONDecoder(object_hook=decode_object).decode
_shared_signature = lru_cache(maxsize=4096)(Signature)  # behaviours repeat, and every object costs the collector time


def dump(make: Callable[[Encoder], Line], redact: Redactor) -> tuple[Line, bytes]:
    """Keys are rare, so look for one in the finished line, and only then go through its strings."""
    line = make(Encoder())
    text = _dumps(line)
    if redact(text) != text:
        line = make(Encoder(redact))
        text = _dumps(line)
    return line, f"{text}\n".encode()


def parse(raw: bytes) -> Any:
    text = raw.decode("utf-8-sig")
    return _decode_tagged(text) if TAG in text else json.loads(text)


def trial_line(trial: Trial, encode: Encoder) -> Line:
    path, arguments, answer, prose, custom = trial._signature
    line: Line = {
        "type": "trial",
        "case_id": encode(trial.case_id),
        "index": trial.index,
        "status": trial.status,
        "behavior": [encode(list(path)) if path else (), arguments, answer, prose, custom],
    }
    if trial.reason:
        line["reason"] = encode(mask_quoted_keys(trial.reason))
    if trial.retries:
        line["retries"] = trial.retries
    if trial._usage.calls:
        line["usage"] = trial._usage._asdict()
    if trial._notes:
        line["notes"] = encode(list(trial._notes))
    lossy: dict[str, None] = {}
    line["run"] = _run_object(trial.run, encode, lossy)
    if lossy:
        line["lossy"] = list(lossy)
    return line


def _run_object(run: AgentRun, encode: Encoder, lossy: dict[str, None]) -> Line:
    def part(name: str, value: Any) -> Any:
        encode.lossy = False
        encoded = encode(value)
        if encode.lossy:
            lossy[name] = None
        return encoded

    found = {
        "run_id": encode(run.run_id),
        "input": part("other", run.input),
        "output": part("output", run.output),
        "latency_ms": encode(run.latency_ms),
        "started_at": encode(run.started_at),
    }
    if run.events:
        found["events"] = [
            {
                name: part("arguments" if name == "arguments" else "other", _safe(name, value))
                for name, value in event.__dict__.items()
                if value is not None
            }
            for event in run.events
        ]
    if run.error:
        found["error"] = {name: encode(_safe(name, value)) for name, value in run.error.__dict__.items()}
    if run.turn_outputs:
        found["turn_outputs"] = part("output", list(run.turn_outputs))
    if run.tags or run.metadata:
        found |= {"tags": encode(list(run.tags)), "metadata": part("other", run.metadata)}
    return found


def _safe(name: str, value: Any) -> Any:
    return mask_quoted_keys(value) if name in ("error", "message", "traceback") else value


def trial_from(line: Line, run: StoredRun) -> Trial:
    if line["status"] not in STATUSES or not isinstance(line["index"], int):
        raise ValueError("it has no valid status or index")
    path, *rest = line["behavior"]
    trial = Trial.__new__(Trial)
    trial.case_id, trial.index, trial.status = intern(line["case_id"]), line["index"], line["status"]
    trial.reason, trial.retries = line.get("reason", ""), line.get("retries", 0)
    trial.latency_ms = line["run"].get("latency_ms")
    trial._run = run
    trial._error_kind = line["run"].get("error", {}).get("kind")
    trial._signature = _shared_signature(tuple(path), *rest)
    trial._usage = Usage(**line["usage"]) if "usage" in line else NO_USAGE
    trial._notes = tuple(line.get("notes", ()))
    return trial
