import sys
from functools import cache

import pytest
from smolagents import ChatMessage, CodeAgent, Model, Tool, ToolCallingAgent, tool

from entropy import Case, EntropyWarning, Suite, UsageError, find_adapter, from_smolagents, list_adapters
from entropy._fingerprints.fingerprint import fingerprint
from entropy.sdk import intercepted
from entropy_replay import replay
from entropy_testing import Call, Fault, ModelServer, Reply
from parallel_checks import EitherFirst, Replacing, in_any_order, recorded_order
from smolagents_kit import get_weather, make, translated


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@cache
def named(name):
    about = {"description": name, "inputs": {"q": {"type": "string", "description": "q"}}, "output_type": "string"}
    return type("Named", (Tool,), about | {"name": name, "forward": lambda self, q: "found"})()


def team(url, kind=ToolCallingAgent):
    members = [make(url, tools=[named(n)], name=f"ask_{n}", description=n) for n in ("search", "calc")]
    return make(url, kind, tools=[], managed_agents=members)


def as_task(script):
    """A managed agent's argument is called task."""

    def renamed(request):
        reply = script(request)
        calls = [Call(c.name, {"task": "go"}) if "input" in c.args else c for c in reply.all_calls]
        return Reply(reply.text, calls=calls)

    return renamed


def code(*blocks):
    return lambda request: Reply(f"<code>\n{blocks[len(request.assistant)]}\n</code>")


def trials(agent, number=1, **case):
    return Suite(retries=0).run(agent, [Case("go", **case)], trials=number).trials


def test_an_agent_is_found_and_left_unchanged_and_silent(server, capsys):
    server.script = code("seen = get_weather('Oslo')", "final_answer(seen)")
    agent = make(server.url, CodeAgent)
    assert find_adapter(agent).name == "smolagents" and "smolagents" in list_adapters()
    run = from_smolagents(agent)("go")
    assert (type(run.output), run.output) == (str, "It is sunny in Oslo.")
    assert [(call.name, call.arguments) for call in run.tool_calls] == [("get_weather", {"city": "Oslo"})]
    assert (agent.memory.steps, agent.monitor.step_durations, vars(get_weather)) == ([], [], {"is_initialized": True})
    assert "seen" not in agent.python_executor.state and capsys.readouterr().out == ""


def test_each_trial_has_its_own_variables_and_the_cases_context(server):
    server.script = code("notes.append(city)\nfinal_answer(notes)")
    agent = make(server.url, CodeAgent)
    agent.python_executor.send_variables({"notes": ["start"]})
    assert [trial.run.output for trial in trials(agent, 3, context={"city": "Oslo"})] == [["start", "Oslo"]] * 3


def test_the_order_of_calls_in_code_is_behaviour_and_a_managed_agents_calls_lie_within_its_own(server):
    script = translated(lambda r: Reply("ok") if r.results else Reply(tool=r.tools[0], args={"q": "x"}))
    lead = code("ask_search('go')\nask_calc(task='go')\nfinal_answer('done')")
    server.script = lambda request: script(request) if request.tools else lead(request)
    (trial,) = trials(team(server.url, CodeAgent))
    outline = [getattr(event, "name", "model") for event in trial.run.events]
    assert outline == ["model", "ask_search", "model", "search", "model", "ask_calc", "model", "calc", "model"]
    assert list(trial.path) == ["ask_search", "search", "ask_calc", "calc"]
    assert [call.agent for call in trial.run.tool_calls] == [None, "ask_search", None, "ask_calc"]


def test_the_timing_of_parallel_managed_agents_is_no_behaviour(server):
    server.script = translated(as_task(EitherFirst()))
    results = Suite(concurrency=1).run(team(server.url), [Case("go")], trials=2)
    assert [recorded_order(trial) for trial in results.trials] == [["search", "calc"], ["calc", "search"]]
    assert {tuple(trial.path) for trial in results.trials} == {("ask_calc", "ask_search", "calc", "search")}
    sent, replayed = len(server.requests), replay(team(server.url), [Case("go")], results)
    assert [(trial.reason, trial.path) for trial in replayed.trials] == [("", results.trials[0].path)] * 2
    assert len(server.requests) == sent


def test_a_managed_agents_tool_is_intercepted(server):
    server.script = translated(as_task(in_any_order))
    agent = from_smolagents(team(server.url))
    assert agent.tool_names() == {"ask_search", "ask_calc", "search", "calc"}
    run = intercepted(agent, lambda trial: Replacing())("go")
    assert [call.result for call in run.tool_calls if call.name == "search"] == ["replaced"]
    assert "replaced" in server.conversations[2].results[0]


def test_a_managed_agents_swallowed_outage_is_the_providers(server):
    ask = translated(lambda r: Reply("no luck") if r.results else Reply(tool="ask_calc", args={"task": "go"}))
    server.script = lambda request: Fault(503) if "calc" in request.tools else ask(request)
    (trial,) = trials(team(server.url), expected="42")
    assert (trial.provider_error, trial.run.error.status_code) == (True, 503)


@pytest.mark.parametrize("name", ["search", "get_weather", "ask_calc"])
def test_code_that_calls_a_tool_with_wrong_arguments_has_not_called_it(server, name):
    server.script = code(f"{name}(query='x')", "final_answer('done')")
    member = make(server.url, name="ask_calc", description="Adds.")
    agent = make(server.url, CodeAgent, [named("search"), get_weather], managed_agents=[member])
    (trial,) = trials(agent, expected_tools=[name])
    assert (trial.status, [call.name for call in trial.run.tool_calls]) == ("failed", [name])
    assert "TypeError" in server.conversations[1].user[-1]


@pytest.mark.parametrize(("steps", "tags"), [(1, ["forced_final_answer"]), (2, [])])
def test_an_answer_forced_by_max_steps_is_tagged(server, steps, tags):
    server.script = code("print(1)", "final_answer('done')")
    run = from_smolagents(make(server.url, CodeAgent, max_steps=steps))("go")
    assert "done" in run.output and list(run.tags) == tags


def test_an_agent_that_streams_leaves_a_terminals_stdout_alone(server, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    seen, script = [], code("final_answer('done')")
    server.script = lambda request: seen.append(sys.stdout) or script(request)
    run = from_smolagents(make(server.url, CodeAgent, stream_outputs=True))("go")
    assert (run.output, run.input_tokens, seen) == ("done", 11, [sys.stdout])


class Local(Model):
    def __init__(self, text):
        super().__init__(model_id="local")
        self.text = text

    def generate(self, messages, **options):
        return ChatMessage("assistant", f"<code>\n{self.text}\n</code>")


def test_a_model_that_uses_no_http_gets_a_note():
    with pytest.warns(EntropyWarning, match="no model call that EntroPy could see"):
        results = Suite().run(CodeAgent([get_weather], Local("final_answer(get_weather('Oslo'))")), [Case("go")], 1)
    assert "no model call" in "".join(results.notes) and list(results.trials[0].path) == ["get_weather"]


def test_an_agent_that_a_tool_shares_is_named():
    inner = CodeAgent([], Local("final_answer(1)"))

    @tool
    def consult(q: str) -> str:
        """Ask.

        Args:
            q: What.
        """
        return inner.run(q)

    with pytest.warns(EntropyWarning, match="tool consult uses an agent that all trials share"):
        assert not from_smolagents(CodeAgent([consult], Local(""))).isolated


def test_what_cannot_be_run_is_refused():
    with pytest.raises(UsageError, match="not a str"):
        from_smolagents("agent")
    with pytest.raises(UsageError, match="runs its code in a function"):
        from_smolagents(CodeAgent([], Local(""), executor=lambda code: None))
    linked = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://127.0.0.1:9/a.png"}}]}]
    with pytest.raises(UsageError, match="data: URL"):
        Suite().run(CodeAgent([], Local("")), [Case(linked)])


def test_the_fingerprint_follows_the_definition_and_not_the_address():
    def of(url="http://127.0.0.1:9", settings=(), **options):
        agent = make(url, **options)
        agent.model.kwargs.update(settings)
        return fingerprint(from_smolagents(agent).fingerprint())

    changes = [{"instructions": "Shout."}, {"tools": []}, {"max_steps": 3}, {"settings": {"max_tokens": 9}}]
    assert of("http://127.0.0.1:10") == of() and of() not in [of(**change) for change in changes]
