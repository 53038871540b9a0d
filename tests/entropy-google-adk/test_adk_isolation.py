"""What one trial may not pass to another, and what makes an agent the same agent."""

import sys
import threading
import time

import pytest
from google.adk.agents import BaseAgent
from google.adk.apps import App
from google.adk.artifacts.file_artifact_service import FileArtifactService
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner, Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.workflow import Workflow
from google.genai import types
from pydantic import Field

from adk_agents import cast, gemini, player, weather_agent
from entropy import Case, EntropyWarning, LogError, Suite, current_trial, from_google_adk
from entropy_testing import ModelServer, Reply, get_weather, weather_script


def outputs(agent, trials=3):
    return [trial.run.output for trial in Suite(concurrency=1).run(agent, [Case("Paris")], trials=trials).trials]


def said(text):
    return types.Content(role="model", parts=[types.Part(text=text)])


class Counter(BaseAgent):
    calls: int = 0
    seen: dict = Field(default_factory=lambda: {"inputs": []})

    async def _run_async_impl(self, ctx):
        self.calls += 1
        self.seen["inputs"].append(ctx.user_content)
        yield Event(author=self.name, content=said(f"{self.calls} {len(self.seen['inputs'])}"))


def test_user_and_app_state_do_not_cross_trials(server):
    def get_weather(city: str, tool_context: ToolContext) -> int:
        for key in ("visits", "user:visits", "app:visits"):
            tool_context.state[key] = tool_context.state.get(key, 0) + 1
        return sum(tool_context.state[key] for key in ("visits", "user:visits", "app:visits"))

    runner = InMemoryRunner(weather_agent(server.url, tools=[get_weather]))
    assert outputs(runner) == ["Report: 3"] * 3
    assert runner.session_service.sessions == runner.session_service.user_state == {}


def test_a_custom_agents_fields_start_afresh_wherever_it_is(server):
    counter = Counter(name="counter")
    assert outputs(counter) == ["1 1"] * 3
    server.script = lambda r: Reply(r.results[0]) if r.results else Reply(tool="counter", args={"request": "go"})
    assert outputs(player(server, "desk", tools=[AgentTool(counter)])) == ["1 1"] * 3
    assert outputs(Workflow(name="flow", edges=[("START", counter)])) == ["1 1"] * 3
    assert (counter.calls, counter.seen) == (0, {"inputs": []})


def test_a_plugins_cache_does_not_answer_for_other_trials(server):
    class Cache(BasePlugin):
        def __init__(self):
            super().__init__("cache")
            self.replies = {}

        async def before_model_callback(self, **_):
            return self.replies.get("last")

        async def after_model_callback(self, *, callback_context, llm_response):
            self.replies["last"] = llm_response

    server.script = lambda request: Reply(str(request.number))
    app = App(name="app", root_agent=weather_agent(server.url), plugins=[Cache()])
    assert outputs(app) == ["1", "2", "3"]
    assert [(plugin.name, plugin.replies) for plugin in app.plugins] == [("cache", {})]


async def test_each_trial_starts_with_the_runners_memory_and_artifacts_as_they_were(server):
    async def get_weather(city: str, tool_context: ToolContext) -> str:
        memories = (await tool_context.search_memory("Paris")).memories
        await tool_context.add_session_to_memory()
        version = await tool_context.save_artifact("user:notes", types.Part(text="x"))
        return f"{len(memories)} {version}"

    runner = InMemoryRunner(weather_agent(server.url, tools=[get_weather]), app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="ann")
    await runner.session_service.append_event(session, Event(author="assistant", content=said("Paris is wet")))
    await runner.memory_service.add_session_to_memory(session)
    assert outputs(from_google_adk(runner, user_id="ann")) == ["Report: 1 0"] * 3
    assert runner.artifact_service.artifacts == {}


def test_what_cannot_be_copied_is_warned_of_by_name(server, tmp_path):
    class Exporter(BasePlugin):
        async def close(self):
            pass

    app = App(name="app", root_agent=weather_agent(server.url), plugins=[Exporter("export")])
    runner = Runner(app=app, session_service=InMemorySessionService(), artifact_service=FileArtifactService(tmp_path))
    with pytest.warns(EntropyWarning) as caught:
        from_google_adk(runner)
    store, plugin = (str(warning.message) for warning in caught)
    assert "artifact_service (FileArtifactService)" in store
    assert "plugin export (Exporter)" in plugin


def test_toolsets_are_left_open(server):
    closed = []

    class Station(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return [FunctionTool(get_weather)]

        async def close(self):
            closed.append(self)

    look_up = Reply(tool="get_weather", args={"city": "Oslo"})
    cast(server, desk=(Reply(tool="expert", args={"request": "go"}), "Done."), expert=(look_up, "Sun."))
    desk = player(server, "desk", tools=[Station(), AgentTool(player(server, "expert", tools=[Station()]))])
    results = Suite().run(desk, [Case("hi", expected_tools=["get_weather"])], trials=2)
    assert (results["passed"], closed) == (2, [])


MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("station", log_level="CRITICAL")
@server.tool()
def get_weather(city: str) -> str:
    if city == "City0":
        raise ValueError("no station")
    return "sun"
server.run()
"""


async def test_an_mcp_toolset_is_warned_of_and_its_errors_are_tool_errors(server):
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from mcp import StdioServerParameters

    program = StdioServerParameters(command=sys.executable, args=["-c", MCP_SERVER])
    toolset = McpToolset(connection_params=StdioConnectionParams(server_params=program, timeout=60), errlog=None)
    try:
        with pytest.warns(EntropyWarning, match="share the connection of an McpToolset"):
            results = await Suite().arun(weather_agent(server.url, tools=[toolset]), [Case("City0"), Case("City1")], 2)
    finally:
        await toolset.close()
    assert [[bool(call.error) for call in t.run.tool_calls] for t in results.trials] == [[True]] * 2 + [[False]] * 2


@pytest.mark.filterwarnings("ignore:Trials that timed out")
def test_a_hung_sync_tool_costs_one_timeout_and_its_trial_calls_the_model_no_more(server):
    release, together = threading.Event(), threading.Barrier(6, timeout=20)

    def get_weather(city: str) -> int:
        together.wait()  # more than ADK's own pool would run at once
        if current_trial().index == 0:
            release.wait(30)
        return current_trial().index

    results = Suite(timeout=4).run(weather_agent(server.url, tools=[get_weather]), [Case("hi")], trials=6)
    release.set()
    time.sleep(0.1)
    assert [trial.run.output for trial in results.trials] == [None, *(f"Report: {n}" for n in range(1, 6))]
    assert (results["timeouts"], len(server.requests)) == (1, 11)


def team(url, prompt="Know things.", model="gemini-2.5-flash", tool=get_weather, temperature=0.0):
    config = types.GenerateContentConfig(temperature=temperature)
    expert = weather_agent(
        url, name="expert", instruction=prompt, model=gemini(url, model), tools=[tool], generate_content_config=config
    )
    desk = weather_agent(url, tools=[AgentTool(expert), AgentTool(Counter(name="counter"))])
    return Workflow(name="flow", edges=[("START", desk)])


def asks_the_expert(talk):
    return (
        Reply(tool="expert", args={"request": "Paris"})
        if "expert" in talk.tools and not talk.results
        else weather_script(talk)
    )


def other_weather(city: str) -> str:
    return "rain"


def test_an_agent_rebuilt_against_another_server_resumes_and_an_edited_one_does_not(server, tmp_path):
    log, cases = tmp_path / "run.jsonl", [Case("hi")]
    agent, server.script = team(server.url), asks_the_expert
    Suite().run(agent, cases, trials=1, log=log)
    Suite().run(agent, cases, trials=2, log=log, resume=True)
    with ModelServer(script=asks_the_expert) as other:
        assert Suite().run(team(other.url), cases, trials=3, log=log, resume=True)["passed"] == 3
        assert len(other.requests) == 4
    edits = [("prompt", "Guess."), ("model", "gemini-2.5-pro"), ("tool", other_weather), ("temperature", 1.0)]
    for setting, value in edits:
        with pytest.raises(LogError):
            Suite().run(team(server.url, **{setting: value}), cases, trials=3, log=log, resume=True)
