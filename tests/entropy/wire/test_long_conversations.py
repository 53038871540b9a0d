"""A message is kept once, however many calls repeat it."""

import json
import pickle
import random

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endpoints import endpoint
from entropy import AgentRun, Case, LLMCall, Results, Suite, record
from entropy._logs.lines import unpack
from entropy_core.log.repeats import Packer

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")


def pages(turns):
    rng = random.Random(0)
    return [rng.randbytes(1000).hex() for _ in range(turns)]


def on_the_wire(url, turns):
    def agent(_):
        with httpx.Client(verify=False) as client:
            messages = []
            for turn, page in enumerate(pages(turns)):
                messages.append({"role": "user", "content": page})
                system = {"role": "system", "content": f"Turn {turn}."}
                client.post(f"{url}/v1/chat/completions", json={"model": "m", "messages": [system, *messages]})

    return agent


def prompts(turns):
    lines = [f"user: {page}" for page in pages(turns)]
    return ("\n".join([f"system: Turn {turn}.", *lines[: turn + 1]]) for turn in range(turns))


def reported(url, turns):
    return lambda _: [record(LLMCall("m", prompt)) for prompt in prompts(turns)] and None


@pytest.mark.parametrize("make", [on_the_wire, reported])
def test_the_log_and_the_trace_grow_with_the_conversation_and_read_as_they_did(tmp_path, make):
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    reply = {"choices": [{"message": {"role": "assistant", "content": "ok"}}], "usage": usage}
    with endpoint(lambda _: reply) as server:
        (live,) = Suite().run(make(server.url, 60), [Case("go")], 1).trials
        Suite().run(make(server.url, 60), [Case("go")], 1, log=tmp_path / "run.jsonl")
    (loaded,) = Results.load(tmp_path / "run.jsonl").trials
    assert (tmp_path / "run.jsonl").stat().st_size < 60 * 2000 * 2.5
    for trial in (live, loaded):
        assert len(pickle.dumps(trial)) < 60 * 2000 * 3.5  # a pickle holds each object once, as memory does
        assert [call.input_text for call in trial.run.llm_calls] == list(prompts(60))
    if make is on_the_wire:
        assert [json.loads(part)["content"] for part in loaded.exchanges[-1].sent[3:]] == pages(60)


def test_a_shared_prompt_is_plain_text_wherever_it_is_read():
    run = Suite().run(reported(None, 2), [Case("go")], 1).trials[0].run
    call, text = run.llm_calls[1], list(prompts(2))[1]
    read = call.input_text, dict(call)["input_text"], call.model_dump()["input_text"]
    assert [(type(one), one) for one in read] == [(str, text)] * 3
    plain = LLMCall(**call.model_dump())
    assert (call, hash(call), repr(call)) == (plain, hash(plain), repr(plain))
    assert AgentRun.model_validate_json(run.model_dump_json()) == run
    assert call.model_copy(update={"input_text": "other"}).input_text == "other"
    with pytest.raises(ValueError, match="valid string"):
        LLMCall(input_text=7)


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=8), max_size=6))
def test_any_calls_read_back_from_their_pieces(calls):
    assert unpack(list(map(Packer(str).pack, calls))) == calls


@pytest.mark.parametrize(
    "call",
    [
        lambda n: [f"It is {n}.", *map(str, range(n))],
        lambda n: [text for turn in range(n) for text in ("read()", str(turn))],
        lambda n: ["ok"] * n,
        lambda n: [f"{n % 3} {turn}" for turn in range(n // 3)],
        lambda n: ["system", *map(str, range(n // 2, n))],
    ],
    ids=["a changing system prompt", "a repeated call", "one message", "three lanes", "a trimmed history"],
)
def test_a_call_takes_a_few_pieces_however_long_the_conversation(call):
    assert max(len(pieces) for pieces in map(Packer(str).pack, map(call, range(200)))) <= 4
