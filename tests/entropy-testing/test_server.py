"""What the server does in any dialect."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from entropy_testing import Fault, ModelServer, Reply, get_weather

HELLO = [{"role": "user", "content": "hello"}]
TOOLS = [{"type": "function", "function": {"name": "get_weather"}}]


def chat(server, messages=HELLO, retries=0, **options):
    with openai.OpenAI(base_url=server.url + "/v1", api_key="dummy", max_retries=retries) as client:
        return client.chat.completions.create(model="m", messages=messages, **options).choices[0].message


def test_the_default_script_echoes_where_there_is_no_tool():
    with ModelServer() as server:
        assert chat(server).content == "echo: hello"


def test_the_default_script_looks_up_each_turns_own_city():
    messages = []
    with ModelServer() as server:
        for city in ("City1", "City2"):
            messages.append({"role": "user", "content": f"weather in {city}?"})
            messages.append(chat(server, messages, tools=TOOLS))
            (call,) = messages[-1].tool_calls
            assert call.function.arguments == f'{{"city": "{city}"}}'
            messages.append({"role": "tool", "tool_call_id": call.id, "content": get_weather(city)})
            messages.append(chat(server, messages, tools=TOOLS))
            assert messages[-1].content == f"Report: It is sunny in {city}."
    assert [len(request.new_results) for request in server.conversations] == [0, 1, 0, 1]


def test_every_nth_request_fails_and_is_kept():
    with ModelServer(0, 2, fail_status=503, fail_headers={"Retry-After": "9"}) as server:
        chat(server)
        with pytest.raises(openai.InternalServerError) as caught:
            chat(server)
        chat(server)
    assert (caught.value.status_code, caught.value.response.headers["retry-after"]) == (503, "9")
    assert [request.number for request in server.conversations] == [1, 2, 3]


@pytest.mark.parametrize(
    ("script", "error"),
    [
        (lambda request: request.results[0], IndexError),
        (lambda request: "text", TypeError),
        (lambda request: Reply(tool="a", args={"set": {1}}), TypeError),
        (lambda request: pytest.fail("no"), pytest.fail.Exception),
    ],
)
def test_a_broken_script_is_one_clear_500_and_fails_the_test(script, error):
    with (
        pytest.raises(error, match="script on request 1"),
        ModelServer(script=script) as server,
        pytest.raises(openai.InternalServerError) as caught,
    ):
        chat(server, retries=2)
    assert "script raised" in str(caught.value)
    assert len(server.requests) == len(server.errors) == 1


@pytest.mark.parametrize("options", [{"latency": 0.3}, {"script": lambda _: Reply("late", delay=0.3)}])
def test_answers_wait_as_long_as_asked(options):
    with ModelServer(**options) as server:
        start = time.monotonic()
        chat(server)
        assert time.monotonic() - start >= 0.3


def test_closing_ends_a_request_that_would_wait_for_ever():
    arrived = threading.Event()
    with ThreadPoolExecutor() as pool:
        with ModelServer(script=lambda _: arrived.set() or Fault(delay=3600)) as server:
            pending = pool.submit(chat, server)
            assert arrived.wait(30)
        assert isinstance(pending.exception(30), openai.APIError)


def test_a_wrong_path_is_named():
    with ModelServer() as server, openai.OpenAI(base_url=server.url, api_key="dummy") as client:
        with pytest.raises(openai.NotFoundError, match="nothing at /embeddings"):
            client.embeddings.create(model="m", input="x")
        assert server.requests == []


def test_a_script_given_by_position_is_refused():
    with pytest.raises(ValueError, match="script="):
        ModelServer(lambda request: Reply("hi"))
