from functools import partial
from typing import get_args

import pytest
from anthropic import Anthropic, AsyncAnthropic, AsyncAnthropicBedrock, beta_tool
from anthropic.lib.tools import ToolError
from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types import Model

from anthropic_agents import make
from canned_http import canned
from entropy import Case, Suite, UsageError, find_adapter, from_anthropic
from entropy_testing import Call, ModelServer, Reply, get_weather
from tool_loop_checks import in_order, run


def message(*content, stop="end_turn", **usage):
    usage = {"input_tokens": 20, "output_tokens": 5} | usage
    head = {"id": "m", "type": "message", "role": "assistant", "model": "claude-test"}
    return head | {"content": list(content), "stop_reason": stop, "usage": usage}


def text(words):
    return {"type": "text", "text": words}


def answering(*responses, **options):
    http, received = canned(*responses)
    client = AsyncAnthropic(base_url="http://127.0.0.1", api_key="dummy", http_client=http, max_retries=0)
    return from_anthropic(client, model="claude-test", **options), received


@pytest.mark.filterwarnings("ignore:The model:DeprecationWarning")
def test_a_bare_client_is_found_and_sends_only_the_defaults():
    with ModelServer() as server:
        binding = find_adapter(Anthropic(base_url=server.url, api_key="dummy"))
        assert (binding.name, binding()("Hi").output) == ("anthropic", "echo: Hi")
    assert server.requests == [
        {"model": "claude-sonnet-4-6", "max_tokens": 1024, "messages": [{"role": "user", "content": "Hi"}]}
    ]


def test_bedrocks_client_is_found():
    client = AsyncAnthropicBedrock(base_url="http://127.0.0.1", api_key="dummy", aws_region="none")
    assert find_adapter(client)().name == "anthropic"


async def test_tokens_written_to_the_cache_are_input_too():
    agent, _ = answering(message(text("Hi"), cache_read_input_tokens=80, cache_creation_input_tokens=300))
    (call,) = (await run(agent, "Hi")).llm_calls
    assert (call.input_tokens, call.cached_tokens, call.cache_write_tokens) == (400, 80, 300)


@pytest.mark.parametrize("kind", [Anthropic, AsyncAnthropic])
async def test_a_large_max_tokens_is_streamed_and_counted_once(kind):
    with ModelServer() as server:
        trace = await run(make(server.url, kind=kind, max_tokens=64_000), "Paris?")
    assert (trace.output, trace.input_tokens) == ("Report: It is sunny in Paris.", 22)
    assert [request.stream for request in server.conversations] == [True, True]


async def test_a_streamed_reply_goes_into_the_history_as_a_plain_one_does():
    def script(request):
        return Reply("Done.") if request.results else Reply("Looking.", tool="get_weather", args={"city": "Paris"})

    histories = []
    for streamed in (False, True):
        with ModelServer(script=script) as server:
            await run(make(server.url), "Paris?", streamed)
        histories.append(server.requests[1]["messages"])
    assert histories[0] == histories[1]


async def test_every_kind_of_function_is_described_and_run():
    async def total(amounts: list) -> dict:
        """Add amounts.

        Args:
            amounts: In cents.
        """
        amounts.append(0)
        return {"sum": sum(amounts)}

    def greet(greeting: str, name: str) -> list:
        """Greet someone."""
        return [text(f"{greeting}, {name}")]

    @beta_tool(name="refuse")
    def strict() -> str:
        raise ToolError("Not today.")

    calls = [Call("total", {"amounts": [1, 2]}), Call("greet", {"name": "Ann"}), Call("refuse")]
    with ModelServer(script=in_order(Reply(calls=calls), Reply("Done."))) as server:
        trace = await run(make(server.url, tools=[total, partial(greet, greeting="Hello"), strict]), "Go")
    offered = server.requests[0]["tools"]
    assert offered[0]["input_schema"]["properties"]["amounts"]["description"] == "In cents."
    assert (offered[1]["description"], list(offered[1]["input_schema"]["properties"])) == ("Greet someone.", ["name"])
    assert [(block["content"], block.get("is_error")) for block in server.requests[1]["messages"][2]["content"]] == [
        ('{"sum": 3}', None),
        ([text("Hello, Ann")], None),
        ("Not today.", True),
    ]
    assert server.conversations[1].calls[0] == calls[0]
    assert (trace.output, trace.tool_calls[0].result) == ("Done.", {"sum": 3})


async def test_options_and_context_are_arguments_of_the_request():
    with ModelServer() as server:
        agent = make(server.url, tools=None, stop_sequences=["END"], extra_body={"temperature": 0.5})
        trace = await run(agent, "Hi", system="Be rude.", model="claude-other")
        await run(agent, "Hi")
    first, second = server.requests
    assert (first["system"], first["stop_sequences"], first["temperature"]) == ("Be rude.", ["END"], 0.5)
    assert (trace.llm_calls[0].model, second["system"]) == ("claude-other", "Be concise.")


async def test_a_paused_turn_goes_on_and_server_tools_are_recorded():
    use = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "Oslo"}}
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    result = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": failure}
    search = {"type": "web_search_20250305", "name": "web_search"}
    agent, received = answering(message(use, result, stop="pause_turn"), message(text("Cold.")), tools=[search])
    trace = await run(agent, "Oslo?")
    assert (trace.output, received[1]["tools"], received[1]["messages"][1]["content"]) == (
        "Cold.",
        [search],
        [use, result],
    )
    assert [(c.name, c.arguments, c.error) for c in trace.tool_calls] == [("web_search", use["input"], "unavailable")]


async def test_a_tool_call_that_was_cut_off_is_not_run():
    use = {"type": "tool_use", "id": "t", "name": "get_weather", "input": {"city": "Par"}}
    trace = await run(answering(message(use, stop="max_tokens"), tools=[get_weather])[0], "Paris?")
    assert ("cut off at max_tokens=1024" in trace.error.message, len(trace.tool_calls)) == (True, 0)


async def test_an_answer_that_was_cut_off_says_so():
    trace = await run(answering(message(text("It is"), stop="max_tokens"))[0], "Paris?")
    assert (trace.output, trace.metadata["stop_reason"]) == ("It is", "max_tokens")


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ([{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}], "provider"),
        ([{"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}], "agent"),
        ([], "provider"),
    ],
)
async def test_a_stream_that_ends_badly_under_status_200_is_no_answer(ending, kind):
    start = [
        {"type": "message_start", "message": message(stop=None)},
        {"type": "content_block_start", "index": 0, "content_block": text("It is")},
    ]
    trace = await run(answering(start + ending)[0], "Hi", streamed=True)
    assert (trace.error.kind, trace.output) == (kind, None)


def opaque(client: Anthropic) -> str: ...


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"temperature": 0}, "'temperature' cannot reach the model.*extra_body"),
        ({"max_model_calls": 0}, "max_model_calls must be"),
        ({"tools": get_weather}, "Pass a list"),
        ({"tools": [{"name": "a", "input_schema": {}}]}, r"tools\[0\] is a dict"),
        ({"tools": [lambda: 1]}, "has no name"),
        ({"tools": [get_weather, get_weather]}, "Two tools are called 'get_weather'"),
        ({"tools": [opaque]}, r"\(opaque\) cannot be described"),
    ],
)
def test_bad_options_are_refused(options, problem):
    with pytest.raises(UsageError, match=problem):
        answering(**options)


def test_what_is_not_a_client_is_refused():
    with pytest.raises(UsageError, match="takes a client.*not a str"):
        from_anthropic("claude")


def test_the_default_model_is_one_that_the_sdk_lists_and_has_not_retired(monkeypatch):
    def default():
        with ModelServer() as server:
            return from_anthropic(Anthropic(base_url=server.url, api_key="dummy"))("Hi").llm_calls[0].model

    listed, usual = get_args(get_args(Model)[0]), default()
    assert usual in listed and usual not in DEPRECATED_MODELS
    monkeypatch.setitem(DEPRECATED_MODELS, usual, "today")
    assert default() in listed and default() not in DEPRECATED_MODELS


def test_anthropics_own_messages_go_as_they_are_and_a_system_message_lasts_through_the_turns():
    cached = {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]}
    rule = {"role": "system", "content": "In French."}
    with ModelServer() as server:
        Suite().run(make(server.url, tools=[]), [Case(turns=[[rule, cached], "More"])], trials=1)
        with pytest.raises(UsageError, match="system messages alone"):
            Suite().run(make(server.url), [Case([rule])], trials=1)
    assert [request["messages"][0] for request in server.requests] == [cached, cached]
    assert [[block["text"] for block in r["system"]] for r in server.requests] == [["Be concise.", "In French."]] * 2
