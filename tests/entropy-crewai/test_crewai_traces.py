import pytest
from crewai import BaseLLM, Crew, Process, Task
from crewai.tools.tool_failure import ToolFailure

from crewai_agents import agent, crew, crew_of, llm, run_as_user
from entropy import Case, EntropyWarning, Suite, current_trial, from_crewai
from entropy_testing import Call, Drop, Fault, Reply, get_weather, weather_script


def asking(*calls, then="Done."):
    return lambda request: Reply(then) if request.results else Reply(calls=calls)


def delegating(coworker="forecaster", tool="delegate_work_to_coworker", inner=weather_script):
    field = "task" if tool.startswith("delegate") else "question"
    manager = asking(Call(tool, {field: "Look up City3", "context": "None.", "coworker": coworker}))
    return lambda request: manager(request) if tool in request.tools else inner(request)


def team(url):
    return crew_of(agent(url, tools=[], role="boss", allow_delegation=True), others=[agent(url)])


def test_a_tool_call_has_the_tools_own_result_its_step_and_its_agent(server):
    def seed_of(city: str) -> dict:
        """Numbers."""
        return {"index": current_trial().index}

    server.script = asking(Call("seed_of", {"city": "Oslo"}))
    run = Suite().run(crew_of(agent(server.url, [seed_of])), [Case("x")], trials=2).trials[1].run
    (call,) = run.tool_calls
    assert (call.arguments, call.result, call.step, call.agent) == ({"city": "Oslo"}, {"index": 1}, 0, "forecaster")
    assert [(c.model, c.agent, c.output_text) for c in run.llm_calls] == [
        ("gpt-4o-mini", "forecaster", text) for text in ("", "Done.")
    ]
    assert run.llm_calls[1].input_text.startswith("system: ") and "\ntool: " in run.llm_calls[1].input_text


def test_each_kind_of_failed_call_is_one_tool_call_with_an_error(server):
    def refuse(city: str) -> str:
        """Say no."""
        return ToolFailure(message="Not today.")

    calls = [
        Call("get_weather", {"city": "Atlantis"}),
        Call("get_weather", "{broken"),
        Call("get_tides", {"city": "Oslo"}),
        Call("get_weather", "{broken too"),
        Call("get_weather", {"town": "Oslo"}),
        Call("refuse", {"city": "Oslo"}),
    ]
    server.script = lambda request: Reply(calls=calls[len(request.results) :][:1], text="Done.")
    run = from_crewai(crew_of(agent(server.url, [get_weather, refuse])))("x")
    assert [(call.name, call.step) for call in run.tool_calls] == [(c.name, step) for step, c in enumerate(calls)]
    wanted = ["under water", "JSON", "not found", "JSON", "validation failed", "Not today."]
    assert all(text in call.error for text, call in zip(wanted, run.tool_calls, strict=True))
    assert run.tool_calls[1].arguments == {"input": "{broken"} and run.output == "Done."


def test_a_tools_503_that_ends_the_run_is_not_retried(server):
    server.script = asking(Call("get_weather", {"city": "Atlantis"}))
    results = Suite().run(crew_of(agent(server.url, tool_failure_policy="raise")), [Case("x")], trials=1)
    assert (results["errors"], results["provider_errors"], len(server.requests)) == (1, 0, 1)


def test_tools_are_recorded_for_a_model_without_native_tool_calls(server, monkeypatch):
    def count(city: str) -> int:
        """Count letters."""
        return len(city)

    steps = ["count", "get_tides"]
    server.script = lambda request: Reply(
        f'Thought: hm\nAction: {steps[request.number - 1]}\nAction Input: {{"city": "Oslo"}}'
        if request.number <= len(steps)
        else "Thought: ok\nFinal Answer: Four."
    )
    member = agent(server.url, [count])
    monkeypatch.setattr(type(member.llm), "supports_function_calling", lambda _: False)
    run = from_crewai(crew_of(member))("x")
    assert [(c.name, c.result, c.step, bool(c.error)) for c in run.tool_calls] == [
        ("count", 4, 0, False),
        ("get_tides", None, 1, True),
    ]
    assert run.tool_calls[0].arguments == {"city": "Oslo"} and run.output == "Four."


@pytest.mark.parametrize("tool", ["delegate_work_to_coworker", "ask_question_to_coworker"])
def test_delegation_is_one_message_and_the_coworkers_calls_follow_it(server, tool):
    server.script = delegating("Forecaster", tool)
    run = from_crewai(team(server.url))("x")
    assert [(e.type, getattr(e, "agent", None)) for e in run.events] == [
        ("llm_call", "boss"),
        ("message", None),
        *((kind, "forecaster") for kind in ("llm_call", "tool_call", "llm_call")),
        ("llm_call", "boss"),
    ]
    (message,) = run.messages
    assert (message.sender, message.recipient, message.kind) == ("boss", "forecaster", "delegation")
    assert message.text == "Look up City3" and run.tool_calls[0].step == 1 and run.input_tokens == 44


def test_delegation_to_nobody_is_a_failed_tool_call(server):
    server.script = delegating("ghost")
    run = from_crewai(team(server.url))("x")
    assert not run.messages and "coworker mentioned not found" in run.tool_calls[0].error


def test_a_coworkers_outage_is_the_providers_and_not_a_wrong_answer(server):
    server.script = delegating(inner=lambda _: Fault(503))
    run = from_crewai(team(server.url))("x")
    assert (run.error.kind, run.error.status_code, run.output, len(server.requests)) == ("provider", 503, None, 3)
    server.script = delegating(inner=lambda _: Fault(400))
    assert from_crewai(team(server.url))("x").output == "Done."


def test_a_hierarchical_crew_delegates_before_and_after_a_run_of_its_own(server):
    server.script = delegating()
    task = Task(description="{input}", expected_output="A short answer.")
    given = Crew(agents=[agent(server.url)], tasks=[task], process=Process.hierarchical, manager_llm=llm(server.url))
    bound = from_crewai(given)
    for _ in range(2):
        results = Suite().run(bound, [Case("x", expected="Done.", expected_tools=["get_weather"])], trials=3)
        assert results["passed"] == 3
        assert [(m.sender, m.recipient) for m in results.trials[0].run.messages] == [("Crew Manager", "forecaster")]
        run_as_user(given, {"input": "mine"})


def test_tasks_that_run_at_once_are_all_recorded(server):
    members = [agent(server.url, role=role) for role in ("north", "south", "editor")]
    tasks = [
        Task(description=f"City{n} {{input}}", expected_output="Text.", agent=member, async_execution=n < 2)
        for n, member in enumerate(members)
    ]
    run = from_crewai(Crew(agents=members, tasks=tasks))("x")
    assert len(run.llm_calls) == len(server.requests) == 6
    assert all(run.llm_calls[call.step].agent == call.agent for call in run.tool_calls) and len(run.tool_calls) == 3


def test_crewais_own_retry_is_in_the_trace(server):
    server.script = lambda request: Fault(500) if request.number == 1 else Reply("Fine.")
    run = from_crewai(crew_of(agent(server.url, max_retry_limit=2)))("x")
    assert [bool(call.error) for call in run.llm_calls] == [True, False] and run.output == "Fine."


@pytest.mark.parametrize(
    ("fault", "kind", "wait"),
    [
        (Fault(429, {"Retry-After": "3"}), "provider", 3),
        (Fault(401), "access", None),
        (Drop(Reply("Half")), "provider", None),
    ],
)
async def test_faults_are_known_in_a_stream(server, fault, kind, wait):
    server.script = lambda _: fault
    run = [event async for event in from_crewai(crew(server.url)).run_stream("x")][-1].data
    assert (run.error.kind, run.error.retry_after) == (kind, wait) and server.conversations[0].stream


def test_a_dead_endpoint_is_the_providers():
    assert from_crewai(crew("http://127.0.0.1:9"))("x").error.kind == "provider"


def test_a_runaway_ends_as_an_error(server):
    server.script = lambda request: Reply(tool="get_weather", args={"city": f"City{request.number}"})
    run = from_crewai(crew_of(agent(server.url, max_retry_limit=2)), max_model_calls=3)("x")
    assert (run.error.type, len(run.llm_calls), len(server.requests)) == ("TooManyModelCalls", 3, 3)


def test_an_answer_forced_by_max_iter_is_tagged(server):
    server.script = lambda r: Reply(tool="get_weather", args={"city": "Oslo"}) if r.tools else Reply("A guess.")
    run = from_crewai(crew_of(agent(server.url, max_iter=1)))("x")
    assert (run.output, list(run.tags)) == ("A guess.", ["forced_final_answer"])


def test_a_model_that_emits_no_events_is_warned_of(server):
    class Silent(BaseLLM):
        def call(self, messages, *args, **kwargs):
            return "Final Answer: 4"

    with pytest.warns(EntropyWarning, match="reported no model call"):
        run = from_crewai(agent(server.url, tools=[], llm=Silent(model="mine")))("x")
    assert (run.output, run.input_tokens) == ("4", None)
