"""One agent: its input, its calls, its failures and its answer."""

import subprocess
import sys

import pytest
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig
from google.adk.apps import App
from google.adk.apps.app import EventsCompactionConfig
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool, LongRunningFunctionTool, ToolContext
from google.genai import types
from pydantic import BaseModel

from adk_agents import outline, weather_agent
from entropy import AgentInput, Case, EntropyWarning, Suite, UsageError, find_adapter, from_google_adk
from entropy_testing import Drop, Fault, Reply, get_weather
from entropy_testing._server.dialects.gemini import Gemini as Dialect


class Forecast(BaseModel):
    city: str
    degrees: int


def says(text):
    return LlmResponse(content=types.Content(role="model", parts=[types.Part(text=text)]))


def first(server, reply):
    server.script = lambda request: reply if request.number == 1 else Reply("Done.")


def test_listing_adapters_imports_no_framework():
    code = "import sys, entropy; assert 'google-adk' in entropy.list_adapters(); assert 'google.adk' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_agent_is_found_and_named(server):
    binding = find_adapter(weather_agent(server.url))
    assert (binding.name, binding().name) == ("google-adk", "assistant")
    assert from_google_adk(weather_agent(server.url), name="mine").name == "mine"


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("text", {}, "not a str"),
        (LlmAgent, {}, "not the class LlmAgent"),
        (None, {"max_model_calls": 0}, "max_model_calls must be a whole number"),
        (None, {"run_config": {"max_model_calls": 1}}, "RunConfig, not a dict"),
        (None, {"run_config": RunConfig(support_cfc=True)}, "Live API"),
    ],
)
def test_bad_arguments_are_refused(server, given, options, message):
    with pytest.raises(UsageError, match=message):
        from_google_adk(given or weather_agent(server.url), **options)


async def test_a_tool_call_has_its_step_arguments_and_own_result(server, run):
    def get_weather(city: str, tool_context: ToolContext) -> list[str]:
        return [city, "sun"]

    result = await run(weather_agent(server.url, tools=[get_weather]))
    (call,) = result.tool_calls
    assert (call.arguments, call.result, call.step, call.agent) == ({"city": "Paris"}, ["Paris", "sun"], 0, "assistant")
    assert result.llm_calls[1].input_text.endswith(
        'user: Weather in Paris?\nassistant: get_weather({"city": "Paris"})\ntool: ["Paris", "sun"]'
    )


async def test_a_model_given_by_name_is_recorded(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        monkeypatch.delenv(name, raising=False)
    result = await from_google_adk(LlmAgent(name="named", model="gemini-2.5-pro")).run("hi")
    assert (result.output, [call.model for call in result.llm_calls]) == ("echo: hi", ["gemini-2.5-pro"])


async def test_thinking_counts_as_output_and_is_no_part_of_the_answer(server, monkeypatch):
    plain = Dialect.body

    def thinking(self, reply, request):
        body = plain(self, reply, request)
        body["candidates"][0]["content"]["parts"].insert(0, {"text": "Hmm.", "thought": True})
        body["usageMetadata"] |= {"thoughtsTokenCount": 100, "totalTokenCount": 118}
        return body

    monkeypatch.setattr(Dialect, "body", thinking)
    result = await from_google_adk(weather_agent(server.url, tools=[])).run("hi")
    assert (result.output, result.input_tokens, result.output_tokens) == ("echo: hi", 11, 107)


async def test_a_blocked_reply_is_an_error_that_keeps_its_tokens(server, monkeypatch):
    blocked = {
        "candidates": [{"finishReason": "SAFETY"}],
        "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 9},
    }
    monkeypatch.setattr(Dialect, "body", lambda *_: blocked)
    result = await from_google_adk(weather_agent(server.url)).run("hi")
    assert (result.error.message, result.error.kind) == ("assistant gave no answer (SAFETY).", "agent")
    assert (result.input_tokens, result.output_tokens) == (9, 0)


async def test_a_model_that_says_nothing_gives_an_empty_answer(server, run):
    server.script = lambda _: Reply("")
    result = await run(weather_agent(server.url))
    assert (result.output, result.error) == ("", None)


@pytest.mark.parametrize(
    ("fault", "kind", "wait"),
    [
        (Fault(429, {"Retry-After": "7"}), "provider", 7),
        (Fault(503), "provider", None),
        (Fault(500), "agent", None),
        (Fault(401), "access", None),
        (Drop(Reply("Half of it")), "provider", None),
    ],
)
async def test_a_providers_fault_is_known(server, run, fault, kind, wait):
    server.script = lambda _: fault
    result = await run(weather_agent(server.url))
    assert (result.error.kind, result.error.retry_after) == (kind, wait)
    assert [bool(call.error) for call in result.llm_calls] == [True]


async def test_a_tools_503_is_the_agents_error(server, run):
    first(server, Reply(tool="get_weather", args={"city": "Atlantis"}))
    result = await run(weather_agent(server.url))
    assert result.error.kind == "agent"
    assert "under water" in result.tool_calls[0].error


@pytest.mark.parametrize(
    ("tool", "says"), [("teleport", "not found"), ("transfer_to_agent", "not found"), ("get_weather", "mandatory")]
)
async def test_unknown_tools_and_bad_arguments_are_calls_with_an_error(server, tool, says):
    first(server, Reply(tool=tool, args={"town": "Oslo"}))
    result = await from_google_adk(weather_agent(server.url)).run("hi")
    (call,) = result.tool_calls
    assert (call.name, call.arguments, call.step, result.output) == (tool, {"town": "Oslo"}, 0, "Done.")
    assert says in call.error


async def test_an_error_that_a_callback_handles_stays_in_the_trace(server):
    first(server, Reply(tool="get_weather", args={"city": "Atlantis"}))
    agent = weather_agent(server.url, on_tool_error_callback=lambda **_: {"status": "unknown"})
    result = await from_google_adk(agent).run("hi")
    assert (result.output, [bool(call.error) for call in result.tool_calls]) == ("Done.", [True])


async def test_the_request_and_the_reply_are_recorded_as_they_crossed_the_wire(server):
    class Censor(BasePlugin):
        async def after_model_callback(self, **_):
            return says("censored")

    def redact(callback_context, llm_request):
        llm_request.contents[0].parts[0].text = "redacted"

    agent = weather_agent(server.url, tools=[], before_model_callback=redact)
    result = await from_google_adk(App(name="app", root_agent=agent, plugins=[Censor("censor")])).run("secret")
    (call,) = result.llm_calls
    assert call.input_text.endswith("user: redacted")
    assert (call.output_text, call.input_tokens, result.output) == ("echo: redacted", 11, "censored")


async def test_a_callback_that_answers_for_the_model_is_no_model_call_and_is_warned_of(server):
    agent = weather_agent(server.url, before_model_callback=lambda **_: says("From the cache."))
    with pytest.warns(EntropyWarning, match="before_model_callback answered in place of the model of assistant"):
        result = await from_google_adk(agent).run("hi")
    assert (result.output, result.events, server.requests) == ("From the cache.", (), [])


def test_the_calls_that_compact_history_are_counted(server):
    config = EventsCompactionConfig(compaction_interval=1, overlap_size=0)
    app = App(name="app", root_agent=weather_agent(server.url, tools=[]), events_compaction_config=config)
    server.script = lambda request: Reply("ok" if request.system else "summary")
    (trial,) = Suite().run(app, [Case(turns=["a long story " * 50, "and more " * 50])], trials=1).trials
    assert [call.output_text for call in trial.run.llm_calls] == ["ok", "summary", "ok", "summary"]
    assert (len(server.requests), trial.run.output, config.summarizer) == (4, "ok", None)


@pytest.mark.parametrize("tools", [[], [get_weather]])
async def test_structured_output_is_the_users_object_and_no_tool_call(server, run, tools):
    def script(request):
        if "set_model_response" in request.tools:
            return Reply(tool="set_model_response", args={"city": "Oslo", "degrees": 3})
        return Reply('{"city": "Oslo", "degrees": 3}')

    server.script = script
    result = await run(weather_agent(server.url, tools=tools, output_schema=Forecast))
    assert (result.output, outline(result)) == (Forecast(city="Oslo", degrees=3), ["model assistant"])


async def test_a_reply_that_breaks_the_schema_is_an_error(server):
    result = await from_google_adk(weather_agent(server.url, tools=[], output_schema=Forecast)).run("hi")
    assert result.error.type == "ValidationError"


async def test_a_tool_that_skips_summarization_gives_the_answer(server):
    def get_weather(city: str, tool_context: ToolContext) -> str:
        tool_context.actions.skip_summarization = True
        return "Sun."

    assert (await from_google_adk(weather_agent(server.url, tools=[get_weather])).run("hi")).output == "Sun."


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"city": "Oslo"}, '{"city": "Oslo"}'),
        (types.Content(role="user", parts=[types.Part(text="Oslo")]), "Oslo"),
        ([types.Part(text="Oslo")], "Oslo"),
    ],
)
async def test_input_that_is_not_text_reaches_the_model(server, given, sent):
    await from_google_adk(weather_agent(server.url, tools=[])).run(given)
    assert server.conversations[0].user == [sent]


@pytest.mark.parametrize("given", ["", b"\x89PNG", AgentInput("hi", {"tone": "dry"})])
async def test_what_cannot_reach_the_model_is_an_error(server, given):
    result = await from_google_adk(weather_agent(server.url, tools=[], instruction="Mind your tone.")).run(given)
    assert (result.error.type, server.requests) == ("UsageError", [])


async def test_the_context_is_the_sessions_state(server):
    agent = weather_agent(server.url, tools=[], instruction="Be {tone} with {user:name}, {temp:when}.")
    await from_google_adk(agent).invoke("hi", **{"tone": "dry", "user:name": "Ann", "temp:when": "now"})
    assert "Be dry with Ann, now." in server.conversations[0].system


async def test_a_tool_that_needs_confirmation_stops_the_run(server, run):
    result = await run(weather_agent(server.url, tools=[FunctionTool(get_weather, require_confirmation=True)]))
    assert (result.error.kind, result.output) == ("approval", None)
    assert 'get_weather({"city": "Paris"})' in result.error.message
    assert "approval" in result.tool_calls[0].error


@pytest.mark.parametrize(("status", "kind"), [(None, "approval"), ("filed", None)])
async def test_a_long_running_tool_stops_the_run_unless_it_responds(server, status, kind):
    def get_weather(city: str):
        return status

    result = await from_google_adk(weather_agent(server.url, tools=[LongRunningFunctionTool(get_weather)])).run("hi")
    assert (result.error and result.error.kind, result.output) == (kind, status and "Report: filed")


async def test_a_runaway_agent_is_stopped_even_if_it_catches_the_error(server):
    server.script = lambda _: Reply(tool="get_weather", args={"city": "Oslo"})
    agent = weather_agent(server.url, on_model_error_callback=lambda **_: says("Sorry."))
    result = await from_google_adk(agent, max_model_calls=3).run("hi")
    assert "made 3 model calls" in result.error.message
    assert len(server.requests) == len(result.llm_calls) == 3


async def test_the_run_config_is_used(server):
    result = await from_google_adk(weather_agent(server.url), run_config=RunConfig(max_llm_calls=1)).run("hi")
    assert (result.error.type, len(server.requests)) == ("LlmCallsLimitExceededError", 1)
