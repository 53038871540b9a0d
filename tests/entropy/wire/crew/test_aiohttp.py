"""aiohttp and litellm, which only the crew fork has."""

import asyncio
import json
import threading
import uuid
import warnings

import aiohttp
import litellm
import pytest

from endpoints import endpoint
from entropy import Case, EntropyWarning, Results, Suite, wrap
from entropy.sdk import Interceptor, ModelReply, intercepted
from entropy_replay import fork, replay
from entropy_testing import Drop, Fault, ModelServer, Reply

MESSAGES = [{"role": "user", "content": "hi"}]
WHOLE = Reply("one two three")


def request(stream):
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    return {"model": "gpt-4o-mini", "messages": MESSAGES, **options}


def bare(server, stream, heard=lambda: None):
    async def agent(_):
        async with (
            aiohttp.ClientSession(raise_for_status=True) as session,
            session.post(f"{server.url}/v1/chat/completions", json=request(stream)) as response,
        ):
            if not stream:
                return (await response.json())["choices"][0]["message"]["content"]
            lines = [heard() or line async for line in response.content]
            return WHOLE.text if lines[-2] == b"data: [DONE]\n" else lines

    return agent


def through_litellm(server, stream):
    async def agent(_):
        reply = await litellm.acompletion(**request(stream), api_base=f"{server.url}/v1")
        if not stream:
            return reply.choices[0].message.content
        return "".join([choice.delta.content or "" async for chunk in reply for choice in chunk.choices])

    return agent


def sync_litellm(server, stream):
    def agent(_):
        reply = litellm.completion(**request(stream), api_base=f"{server.url}/v1")
        return (
            "".join(c.delta.content or "" for chunk in reply for c in chunk.choices)
            if stream
            else reply.choices[0].message.content
        )

    return agent


def one_trial(agent, **settings):
    return Suite(**settings).run(agent, [Case("hi", expected=WHOLE.text)], trials=1).trials[0]


@pytest.mark.parametrize("make", [bare, through_litellm, sync_litellm])
@pytest.mark.parametrize("stream", [False, True])
def test_a_call_is_seen_once_resent_and_served_again(make, stream):
    class Recorded(Interceptor):
        def before_model(self, request):
            return ModelReply(exchange.body, content_type=exchange.content_type)

    with ModelServer(script=lambda talk: Fault(503, {"Retry-After": "0"}) if talk.number == 1 else WHOLE) as server:
        agent = wrap(make(server, stream))
        trial = one_trial(agent)
        (exchange,) = trial.exchanges
        again = one_trial(intercepted(agent, lambda _: Recorded()))
    assert (trial.passed, again.passed, trial.output_tokens, trial.retries) == (True, True, 7, 1)
    assert len(server.requests) == 2


def test_a_stream_stays_live():
    heard = threading.Event()
    with ModelServer(script=lambda talk: Reply(WHOLE.text, pause=heard)) as server:
        assert one_trial(bare(server, True, heard.set), timeout=30).passed


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", [Fault(503), Drop(), Drop(WHOLE)])
def test_a_fault_is_the_providers(stream, fault):
    with ModelServer(script=lambda talk: fault) as server:
        assert one_trial(bare(server, stream), retries=0).provider_error


@pytest.mark.parametrize("reply", [ModelReply(b"{}", 503), ModelReply(b"{", cut=True)])
def test_an_injected_fault_raises_as_a_real_one_does(reply):
    failing = type("Failing", (Interceptor,), {"before_model": lambda self, request: reply})
    with ModelServer() as server:
        trial = one_trial(intercepted(wrap(bare(server, False)), lambda _: failing()))
    assert trial.run.error.type == ("ClientPayloadError" if reply.cut else "ClientResponseError")
    assert not trial.provider_error


@pytest.mark.parametrize("make", [bare, through_litellm, sync_litellm])
@pytest.mark.parametrize("stream", [False, True])
def test_a_trial_replays_and_forks(make, stream):
    with ModelServer(script=lambda talk: WHOLE) as server:
        agent, cases = make(server, stream), [Case("hi", expected=WHOLE.text)]
        trial = one_trial(agent)
        assert (replay(agent, cases, trial)["passed"], len(server.requests)) == (1, 1)
        assert (fork(agent, cases, trial, at=0, trials=2)["passed"], len(server.requests)) == (2, 3)


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("size", "of_session", "of_request"),
    [
        (300_000, {}, {}),
        (900_000, {"read_bufsize": 2**22}, {}),
        (900_000, {}, {"read_bufsize": 2**22}),
        (50_000, {"read_bufsize": 2**10}, {}),
    ],
)
def test_a_long_line_is_read_or_refused_as_without_the_wire(size, of_session, of_request, stream, served):
    chunk = {"choices": [{"delta": {"content": "x" * size}, "finish_reason": "stop"}]}
    body = f"data: {json.dumps(chunk)}\n\n".encode()

    class Recorded(Interceptor):
        def before_model(self, request):
            return ModelReply(body, content_type="text/event-stream")

    async def agent(_):
        async with (
            aiohttp.ClientSession(**of_session) as session,
            session.post(f"{server.url}/v1/chat/completions", json=request(stream), **of_request) as response,
        ):
            try:
                return sum([len(line) async for line in response.content])
            except aiohttp.http_exceptions.LineTooLong:
                return "too long"

    with endpoint(lambda _: (body, 200, {"content-type": "text/event-stream"})) as server, warnings.catch_warnings():
        warnings.simplefilter("ignore", EntropyWarning)  # the reply has no usage
        alone = asyncio.run(agent(""))
        trial = one_trial(intercepted(wrap(agent), lambda _: Recorded()) if served else agent)
    assert trial.run.output == alone == ("too long" if size == 50_000 else len(body))
    assert (len(trial.exchanges), len(server.received)) == (1, 2 - served)


def test_the_credentials_of_a_session_a_url_and_a_query_are_masked(tmp_path):
    keys = [f"FAKE{uuid.uuid4().hex}" for _ in range(3)]

    async def agent(_):
        async with aiohttp.ClientSession(headers={"X-Api-Key": keys[0]}) as session:
            await session.get(server.url.replace("//", f"//ann:{keys[1]}@"), params={"token": keys[2]})
        return " ".join(keys)

    with endpoint(lambda _: "") as server:
        Suite().run(agent, [Case("hi")], 1, log=tmp_path / "log")
    assert Results.load(tmp_path / "log").trials[0].run.output == "[redacted] [redacted] [redacted]"
