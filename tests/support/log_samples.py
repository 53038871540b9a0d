"""Trials with every field that a log keeps. Run with a path, this file writes them to a log there."""

import json
import sys

from entropy import AgentRun, CaseInfo, Gate, LLMCall, Message, Results, RunError, ToolCall, Trial
from entropy._logs.traces import FrugalLogWriter
from entropy_core.log.schema import header_line
from entropy_core.records.exchange import Exchange, RequestDigests, Retried
from entropy_core.records.texts import SharedText
from entropy_core.trials.about import RunInfo
from entropy_core.trials.trial import Clock, Usage
from entropy_wire.wire import HttpWire

REQUEST = {"request": RequestDigests("exact", ("1", "2", "3")), "sent": ("{}", "[]", '"hø"'), "url": "127.0.0.1:9/v1"}
LONG_PROMPT = "system: Be brief.\nuser: hi\nuser: hi"


def reply(body, **fields):
    data = body if isinstance(body, bytes) else body.encode()
    return Exchange(**{"dialect": "chat", "body": data} | REQUEST | fields)


EVENTS = [
    LLMCall("asked", "hi", "hø", 3, 2, origin="wire", response_model="answered", host="127.0.0.1:9", cost=0.25),
    ToolCall("look_up", {"city": "Tromsø"}, "cold", step=0, origin="joined", branch=("fork", "lane"), turn=1),
    Message("a", "b", kind="handoff", branch=("fork", "æ")),
]
BARE = Trial("plain", 0, "passed", "", AgentRun(output="ok"))
FULL = Trial(
    "full",
    1,
    "timeout",
    "timed out",
    AgentRun(input="hi", events=EVENTS, latency_ms=5.0, error=RunError(type="TimeoutError", kind="timeout")),
).replace(
    criterion="expected 'ok'",
    scores={"tone": 0.5, "short": 1},
    seed=2**62,
    seeded_globals=True,
    redrawn=True,
    retries=3,
    in_doubt=True,
    lacks_calls=True,
    forbids="unknown",
    tools_seen="partly",
    notes=("A note.",),
    usage=Usage(1, 3, 2, 0.25),
    budgeted=Usage(1, 3, 2, 0.0),
    on_the_wire=True,
    lost_a_call=True,
    clock=Clock(1798600000.5, 3600),
    retried=(Retried("127.0.0.1:9", 503, 2), Retried("127.0.0.1:9", None, 1)),
    exchanges=(
        reply('{"text": "hø"}'),
        reply(bytes(range(255, -1, -1)), dialect="bedrock", content_type="application/octet-stream", served=True),
        reply("", caller="check", status=None, ok=False, lost=True, turn=1),
    ),
)


def logged(path, trials):
    """Write a log, and give its trials as the run would hold them, and as they load."""
    info = RunInfo("agent", 1, 1, Gate(0.9), label="prompt v7", variant="new", commit="0" * 40)
    cases = [CaseInfo(name) for name in dict.fromkeys(trial.case_id for trial in trials)]
    writer = FrugalLogWriter(path, HttpWire(listens=True))
    try:
        settings = {"seed": 1, "timeout": 300, "equivalent": None}
        writer.begin(header_line(info, cases, settings, {}, {"python": "3.11.7"}))
        return writer.write_trials(trials), Results.load(path).trials
    finally:
        writer.close()


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="ascii").splitlines()]


def rewrite(path, found):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in found))


if __name__ == "__main__":
    calls = [LLMCall(input_text=SharedText(LONG_PROMPT.split("\n")[:size])) for size in (2, 3)]
    logged(sys.argv[1], [FULL, BARE.replace(run=AgentRun(output="ok", events=calls))])
