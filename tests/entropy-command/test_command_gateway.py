import asyncio
import gzip
import os
import re
import sys
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from endpoints import endpoint
from entropy import Case, Suite, UsageError, from_command
from entropy.sdk import Interceptor, intercepted
from entropy_replay import fork
from entropy_simulate import disturb, model_cutoff, model_error, tool_error
from entropy_testing import Drop, Fault, Reply
from entropy_wire.gateway.server import Gateway
from entropy_wire.gateway.upstreams import Upstream
from forks import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
CASES = [Case("Weather in Paris?", check=lambda answer: "sunny" in answer, expected_tools=["get_weather"])]
# Streams a chat completion, and tells the address in its argument, if any, of the first piece.
STREAMER = """
const body = JSON.stringify({model: "m", stream: true, messages: [{role: "user", content: "hi"}]});
(async () => {
  const response = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {method: "POST", body});
  let pieces = 0;
  try {
    for await (const piece of response.body) if (!pieces++ && process.argv[1]) await fetch(process.argv[1]);
    console.log("whole");
  } catch { console.log("cut"); }
})();
"""


def node_agent(**options):
    return from_command(["node", ROOT / "tests/support/command_agent.js", "{history}", "{input}"], **options)


def one_trial(agent, cases=CASES, **settings):
    return Suite(**settings).run(agent, cases, trials=1).trials[0]


@pytest.mark.slow
def test_a_program_on_the_real_sdk_is_traced(server):
    source = """
import openai
ask = openai.OpenAI().responses.create
print(ask(model="gpt-4o", input=input()).output_text)
"""
    run = from_command([sys.executable, "-c", source])("hi")
    (call,) = run.llm_calls
    assert (run.output, call.model, call.input_tokens) == ("echo: hi", "gpt-4o", 11)
    assert f"http://{call.host}" == server.url


def test_a_stream_reaches_the_program_before_it_ends(server):
    rest = threading.Event()
    server.script = lambda _: Reply("one two three", pause=rest)
    with endpoint(lambda _: rest.set() or "ok") as told:
        trial = one_trial(from_command(["node", "-e", STREAMER, told.url]), [Case("x", expected="whole")], timeout=30)
    assert (trial.status, trial.run.llm_calls[0].output_text) == ("passed", "one two three")


def test_a_real_cut_is_passed_on_and_is_the_providers(server):
    server.script = lambda _: Drop(Reply("one two three"))
    trial = one_trial(from_command(["node", "-e", STREAMER]), [Case("x", expected="whole")], retries=0)
    assert (trial.run.output, trial.provider_error) == ("cut", True)


def test_an_injected_cut_is_passed_on_and_is_the_agents():
    trial = one_trial(disturb(from_command(["node", "-e", STREAMER]), model_cutoff()), [Case("x", expected="whole")])
    assert (trial.run.output, trial.status) == ("cut", "failed")


def test_an_injected_error_reaches_the_program_and_not_the_model(server):
    error = one_trial(disturb(node_agent(), model_error(503))).run.error
    assert (error.kind, error.type, server.conversations) == ("agent", "CommandFailed", [])


def test_tool_faults_are_refused_with_the_fix():
    with pytest.raises(UsageError, match="cannot reach the tools of node command_agent.js.*model_error"):
        disturb(node_agent(), tool_error())


def test_a_fork_serves_the_first_reply_and_asks_for_the_rest(server):
    trial = one_trial(node_agent())
    assert fork(node_agent(), CASES, trial, at=1, trials=2)["passed"] == 2
    assert [len(request.results) for request in server.conversations] == [0, 1, 1, 1]


def test_an_interceptor_that_raises_ends_the_trial_undecided():
    class Broken(Interceptor):
        def before_model(self, request):
            raise KeyError("oops")

    trial = one_trial(intercepted(node_agent(), lambda _: Broken()))
    assert trial.status == "check_error" and "oops" in trial.reason


def test_a_trial_that_times_out_keeps_its_trace(server):
    done = threading.Event()
    ask = Reply(tool="get_weather", args={"city": "Paris"})
    server.script = lambda request: ask if request.number == 1 else done.wait(60) and Fault(400)
    trial = one_trial(node_agent(), timeout=2)
    done.set()
    assert (trial.status, [call.error is None for call in trial.run.llm_calls]) == ("timeout", [True, False])


def test_without_the_wire_there_is_no_gateway(server):
    agent = from_command(["sh", "-c", "echo $OPENAI_BASE_URL"])
    assert one_trial(agent, wire=False).run.output == server.url + "/v1" != one_trial(agent).run.output


def test_the_wire_sees_the_true_host_and_a_replay_asks_it_nothing(server):
    trial = one_trial(node_agent())
    assert {f"http://{call.host}" for call in trial.run.llm_calls} == {server.url}
    assert fork(node_agent(), CASES, trial, at=2, trials=1)["passed"] == 1
    assert len(server.conversations) == 2


@asynccontextmanager
async def gateway_to(address):
    """Gives the gateway, and what a program would find in place of this address."""
    async with Gateway({"URL": Upstream(address)}) as gateway:
        yield gateway, gateway.variables["URL"]


@pytest.mark.parametrize("rest", ["", "/", "/v1/", "/a%2Fb/v1?api-version=1", "?to=a@b"])
@pytest.mark.parametrize("user", ["", "me:p%40ss@"])
async def test_only_the_origin_of_an_address_changes(user, rest):
    async with gateway_to(f"https://{user}localhost:9{rest}") as (_, url):
        assert re.fullmatch(rf"http://{user}127\.0\.0\.1:\d+{re.escape(rest)}", url)


@pytest.mark.parametrize(
    ("line", "host"),
    [("GET http://OTHER/v1/models", "127.0.0.1"), ("CONNECT OTHER", "127.0.0.1"), ("GET /v1/models", "other.test")],
)
async def test_a_request_for_another_host_is_refused(line, host):
    with endpoint(lambda _: "ok") as provider, endpoint(lambda _: "ok") as other:
        async with gateway_to(provider.url) as (_, url):
            reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
            writer.write(f"{line.replace('OTHER', other.host)} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            assert (await reader.read()).split()[1] == b"403"
            writer.close()
    assert provider.received == other.received == []


async def test_any_path_and_method_of_the_host_is_passed_on(monkeypatch):
    with endpoint(lambda _: (b"", 200, {"content-length": "0"})) as provider, endpoint(lambda _: "ok") as other:
        asked = {"GET": "/api/tags", "DELETE": "/v1/files/a%2Fb?x=%20", "PUT": f"//{other.host}/v1", "HEAD": "/"}
        for method in asked:
            monkeypatch.setattr(provider.RequestHandlerClass, f"do_{method}", do_and_note, raising=False)
        async with gateway_to(provider.url + "/v1") as (_, url), httpx.AsyncClient() as client:
            for method, path in asked.items():
                response = await client.request(method, url.removesuffix("/v1") + path)
                assert response.status_code == 200
    assert [request.headers["x-line"] for request in provider.received] == [" ".join(pair) for pair in asked.items()]
    assert (response.headers["content-length"], other.received) == ("0", [])


def do_and_note(handler):
    handler.headers["x-line"] = handler.requestline.rpartition(" ")[0]
    handler.do_POST()


async def test_headers_and_a_redirect_within_the_host_are_passed_on():
    def answer(request):
        zipped = gzip.compress(b"{}"), 201, {"content-encoding": "gzip", "location": "/files/7"}
        return zipped if "new" in request.path else ("", 307, {"location": f"{provider.url}/new?a=%20"})

    with endpoint(answer) as provider:
        async with gateway_to(f"http://me:pw@{provider.host}") as (gateway, url), httpx.AsyncClient() as client:
            url, key = url.replace("me:pw@", ""), {"authorization": "Bearer k"}
            response = await client.post(url + "/old", json=[1], headers=key, follow_redirects=True)
    assert (response.status_code, response.json(), response.headers["location"]) == (201, {}, "/files/7")
    assert str(response.url).startswith(url) and not gateway.doubts
    last = provider.received[1]
    assert (last.path, last.body, last.headers["authorization"]) == ("/new?a=%20", [1], "Bearer k")


@pytest.mark.parametrize("follows", [False, True])
async def test_a_redirect_to_another_host_is_the_programs_to_follow(follows):
    with endpoint(lambda _: "ok") as other, endpoint(lambda _: ("", 307, {"location": other.url})) as provider:
        async with gateway_to(provider.url) as (gateway, url), httpx.AsyncClient(follow_redirects=follows) as client:
            response = await client.post(url, headers={"authorization": "Bearer k"})
    assert response.status_code == (200 if follows else 307) and "redirects" in gateway.doubts.pop()
    assert [request.headers["authorization"] for request in other.received] == [None] * follows


async def test_a_websocket_works_and_is_known_to_be_unseen():
    async def shout(socket):
        async for message in socket:
            await socket.send(f"{socket.request.path} {message.upper()}")

    async with serve(shout, "127.0.0.1", 0) as provider:
        address = f"http://127.0.0.1:{provider.sockets[0].getsockname()[1]}/v1"
        async with gateway_to(address) as (gateway, url), connect(f"ws{url[4:]}/responses") as socket:
            for word in ("a", "b" * 200_000):
                await socket.send(word)
                assert await socket.recv() == f"/v1/responses {word.upper()}"
    assert "WebSocket" in gateway.doubts.pop()


@pytest.mark.parametrize(
    ("own", "path", "sent"),
    [(True, "/messages", "/v1/messages"), (True, "/v1/messages", "/v1/messages"), (False, "/messages", "/messages")],
)
async def test_anthropics_own_address_gets_the_v1_that_the_ai_sdk_would_have_added(own, path, sent, monkeypatch):
    with endpoint(lambda _: "ok") as provider:
        if own:
            monkeypatch.setattr("entropy_wire.gateway.server._ANTHROPIC", provider.url)
        async with gateway_to(provider.url) as (_, url), httpx.AsyncClient() as client:
            await client.post(url + path)
    assert provider.received[0].path == sent


def test_runs_leave_no_file_open():
    agent = node_agent()
    agent("Paris")
    before = len(os.listdir("/dev/fd"))
    assert Suite().run(agent, CASES, trials=8)["passed"] == 8
    assert len(os.listdir("/dev/fd")) < before + 8
