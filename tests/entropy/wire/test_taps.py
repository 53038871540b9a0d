"""Each HTTP client and each dialect, and what the taps must leave alone."""

import asyncio
import gzip
import json
import ssl
import subprocess
import sys
import threading

import httpx
import httpx2
import openai
import pytest
import requests
import respx
import trustme
import urllib3
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from entropy import Case, Suite, wrap
from entropy.sdk import Interceptor, ModelReply, intercepted
from entropy_testing import Drop, Fault, ModelServer, Raw, Reply
from model_clients import CLIENTS, ask
from processes import python
from raw_loops import client_of, openai_loop, say, text_of

pytestmark = pytest.mark.filterwarnings("ignore:.*no known price", "ignore:.*no token usage")
BODY = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "hi"}]}
REPLY = {
    "choices": [{"message": {"role": "assistant", "content": "hello"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 3, "completion_tokens": 2},
}
EVERY_API = pytest.mark.parametrize(("dialect", "stream"), [(name, way) for name in CLIENTS for way in (False, True)])


def one_trial(agent, **settings):
    return Suite(**settings).run(agent, [Case("hi")], trials=1).trials[0]


def said(dialect, server, stream):
    return "".join(ask(dialect, server, stream).pieces)


@EVERY_API
def test_each_api_is_read_resent_and_served_again(dialect, stream):
    def script(talk):
        return Fault(503, {"Retry-After": "0"}) if talk.number == 1 else Reply("one two three", "get_weather", {"a": 1})

    class Recorded(Interceptor):
        def before_model(self, request):
            return ModelReply(exchange.body, content_type=exchange.content_type)

    with ModelServer(script=script) as server:
        agent = wrap(lambda _: said(dialect, server, stream))
        trial = one_trial(agent)
        (exchange,) = trial.exchanges
        again = one_trial(intercepted(agent, lambda _: Recorded()))
    call, tool = trial.run.events
    assert (trial.run.output, call.output_text, again.run.output) == ("one two three",) * 3
    assert (call.input_tokens, call.output_tokens, tool.name, tool.arguments) == (11, 7, "get_weather", {"a": 1})
    assert (exchange.dialect, trial.retries, trial.redrawn, len(server.requests)) == (dialect, 1, False, 2)


@pytest.mark.parametrize("dialect", CLIENTS)
def test_streams_stay_live(dialect):
    heard = threading.Event()  # the server sends no more until the agent has had the first piece
    with ModelServer(script=lambda talk: Reply("one two three", pause=heard)) as server:
        trial = one_trial(lambda _: "".join(ask(dialect, server, True, heard.set).pieces), timeout=30)
    assert trial.run.output == trial.run.llm_calls[0].output_text == "one two three"


@pytest.mark.parametrize("dialect", CLIENTS)
@pytest.mark.parametrize("how", [{}, {"cleanly": True}, {"error": Fault(503)}], ids=["broken", "short", "error"])
def test_a_stream_that_breaks_is_never_drawn_again(dialect, how, quick_restarts):
    whole = Reply("one two three")
    with ModelServer(script=lambda talk: Drop(whole, **how) if talk.number == 1 else whole) as server:
        results = Suite().run(lambda _: said(dialect, server, True), [Case("hi", expected=whole.text)], trials=1)
    no_code = dialect == "ollama" and "error" in how  # nothing shows that it was an overload
    assert (results["passed"], results["undecided"], len(server.requests)) == (0, 0 if no_code else 1, 1)


def test_a_stream_that_the_agent_closes_early_is_recorded_and_is_no_fault():
    def agent(text):
        with say(client, text, stream=True) as stream:
            return next(piece for chunk in stream if (piece := chunk.choices[0].delta.content))

    with ModelServer(script=lambda talk: Reply("one two three", pause=0.05)) as server:
        client = client_of(server)
        trial = one_trial(agent)
    assert (trial.status, trial.retries, trial.run.llm_calls[0].error) == ("passed", 0, None)
    assert trial.run.llm_calls[0].output_text.startswith(trial.run.output)


def test_an_async_stream_is_recorded():
    async def agent(text):
        stream = await say(client, text, stream=True, stream_options={"include_usage": True})
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream if chunk.choices])

    with ModelServer() as server:
        client = client_of(server, openai.AsyncOpenAI)
        trial = one_trial(agent)
    assert (trial.run.output, trial.run.llm_calls[0].output_text, trial.output_tokens) == ("echo: hi", "echo: hi", 7)


def post_with(library, url, body):
    if library is urllib3:
        return urllib3.request("POST", url, json=body).data
    return library.post(url, json=body).content


@pytest.mark.parametrize("library", [httpx, httpx2, requests, urllib3])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_reaches_the_agent_whole_whether_or_not_we_can_read_it(library, stream, packed):
    for body, tokens in [(json.dumps(REPLY).encode(), 2), (b"\xff<html>", None)]:
        raw = Raw(gzip.compress(body), headers={"Content-Encoding": "gzip"}) if packed else Raw(body)
        with ModelServer(script=lambda talk, raw=raw: raw) as server:
            url = f"{server.url}/v1/chat/completions"
            trial = one_trial(lambda _, url=url: post_with(library, url, BODY | {"stream": stream}))
        assert (trial.run.output, trial.output_tokens, trial.status) == (body, tokens, "passed")


@pytest.mark.parametrize("library", [httpx, requests])
def test_other_traffic_and_traffic_outside_a_trial_are_untouched(library):
    with ModelServer(script=lambda talk: Fault(503)) as server:
        url = f"{server.url}/v1/chat/completions"
        trial = one_trial(lambda _: library.post(url, json={"ticket": 7}).status_code)
        outside = library.post(url, json=BODY)
    assert (trial.run.events, trial.exchanges, trial.retries) == ((), (), 0)
    assert (len(server.requests), "x-should-retry" in outside.headers) == (2, False)


def test_the_patches_last_only_while_trials_run():
    """In a process of its own, since the taps stay in for as long as another test's abandoned trial runs on."""
    said = python("""
        import sys, httpx, urllib3
        from concurrent.futures import ThreadPoolExecutor
        from entropy import Case, Suite

        def patched(_=None):
            methods = httpx.Client._send_single_request, urllib3.HTTPConnectionPool.urlopen, ThreadPoolExecutor.submit
            return [*map(id, methods), sum("entropy" in repr(finder) for finder in sys.meta_path)]

        def in_a_trial(**options):
            return Suite(**options).run(patched, [Case("x")], trials=1).trials[0].run.output

        before = patched()
        print(len(set(in_a_trial()) - set(before)), in_a_trial(wire=False) == patched() == before)
    """)
    assert said.stdout == "4 True\n"


def test_a_client_that_is_first_imported_in_a_trial_is_tapped_and_no_other_is_imported():
    program = f"""
import sys, entropy
def agent(_):
    import requests
    return requests.post(sys.argv[1], json={BODY}).status_code
print(entropy.Suite().run(agent, [entropy.Case("x")], trials=1).trials[0].output_tokens, "httpx" in sys.modules)
"""
    with ModelServer() as server:
        command = [sys.executable, "-c", program, f"{server.url}/v1/chat/completions"]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "7 False\n"


@pytest.mark.parametrize("trusted", [True, False])
def test_it_works_over_tls_and_a_bad_certificate_is_not_resent(trusted, quick_restarts):
    authority, serving, asking = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    if trusted:
        authority.configure_trust(asking)
    server = ModelServer()
    server.socket, server.url = serving.wrap_socket(server.socket, server_side=True), "https" + server.url[4:]
    with server:
        client = client_of(server, max_retries=0, http_client=openai.DefaultHttpxClient(verify=asking))
        trial = one_trial(openai_loop(client), retries=1)
    assert (trial.path, trial.provider_error, trial.retries) == (
        (("get_weather",), False, 0) if trusted else ((), True, 1)
    )


def test_it_works_beside_opentelemetry():
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    HTTPXClientInstrumentor().instrument(tracer_provider=provider)
    try:
        with ModelServer() as server:
            trial = one_trial(lambda _: httpx.post(f"{server.url}/v1/chat/completions", json=BODY).status_code)
    finally:
        HTTPXClientInstrumentor().uninstrument()
    assert (trial.output_tokens, len(spans.get_finished_spans())) == (7, 1)


@pytest.mark.parametrize("mock", ["transport", "httpcore", "httpx"])
@pytest.mark.parametrize("failure", [httpx.Response(503), httpx.ConnectError("down")])
def test_a_mock_is_recorded_and_never_retried(mock, failure):
    url, replies = "http://127.0.0.1:9/v1/chat/completions", [failure, httpx.Response(200, json=REPLY)]

    def answer(request):
        if isinstance(reply := replies.pop(0), Exception):
            raise reply
        return reply

    def agent(_):
        client = httpx.Client(transport=httpx.MockTransport(answer)) if mock == "transport" else httpx
        try:
            client.post(url, json=BODY).raise_for_status()
        except httpx.HTTPError:
            return client.post(url, json=BODY).status_code

    with respx.mock(using=mock if mock != "transport" else "httpcore", assert_all_called=False) as router:
        router.post(url).mock(side_effect=answer)
        trial = one_trial(agent)
    assert (trial.run.output, trial.retries, trial.output_tokens, len(trial.run.events)) == (200, 0, 2, 1)


def test_a_sync_client_on_the_event_loop_is_seen():
    async def agent(text):
        await asyncio.sleep(0)
        return text_of(say(client, text))

    with ModelServer(
        script=lambda talk: Fault(429, {"Retry-After": "0"}) if talk.number < 3 else Reply("ok")
    ) as server:
        client = client_of(server)
        assert one_trial(agent).output_tokens == 7
