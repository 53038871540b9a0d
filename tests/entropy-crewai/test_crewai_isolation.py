import json

import pytest
from crewai import Crew, Task
from crewai.tools import BaseTool, tool
from crewai.utilities.task_output_storage_handler import TaskOutputStorageHandler

from crewai_agents import WeatherFlow, agent, crew, crew_of, llm, run_as_user
from entropy import Case, EntropyWarning, LogError, Suite, from_crewai
from entropy.sdk import UnsupportedFramework
from entropy_crewai._isolation import Copier
from entropy_testing import ModelServer, Reply, get_weather


def cities(count):
    return [Case(f"In City{n}?", expected=f"Report: It is sunny in City{n}.") for n in range(count)]


def test_a_crew_that_has_run_starts_afresh_and_is_left_as_it_was(server):
    member = agent(server.url, goal="think about {input}")
    given = crew_of(member)
    run_as_user(given, {"input": "Paris", "crew_chat_messages": json.dumps([{"role": "user", "content": "Paris"}])})

    def snapshot():
        parts = (given, member, given.tasks[0], member.llm, member.tools[0])
        plain = [{k: repr(v) for k, v in {**vars(p), **p.__pydantic_private__}.items()} for p in parts]
        return plain, TaskOutputStorageHandler().load()

    before, sent = snapshot(), len(server.requests)
    results = Suite().run(given, cities(4), trials=1)
    assert results["passed"] == 4 and {trial.run.input_tokens for trial in results.trials} == {22}
    assert "Paris" not in json.dumps(server.requests[sent:])
    assert snapshot() == before and before[1]


def test_usage_limits_and_tool_caches_are_for_each_trial(server):
    calls = []

    @tool("get_weather", max_usage_count=1)
    def counted(city: str) -> str:
        """The weather."""
        calls.append(city)
        return get_weather(city)

    given = crew_of(agent(server.url, [counted]), cache=True)
    run_as_user(given, {"input": "In City0?"})
    assert Suite(concurrency=1).run(given, cities(1), trials=3)["passed"] == 3
    assert len(calls) == 4


def test_a_chained_responses_model_does_not_carry_on_from_another_trial(server):
    given = agent(server.url, tools=[], llm=llm(server.url, api="responses", auto_chain=True))
    run_as_user(given, "mine")
    assert given.llm.last_response_id
    assert Suite(concurrency=1).run(given, [Case("x")], trials=2)["passed"] == 2
    assert not any(request.get("previous_response_id") for request in server.requests)


def test_agents_with_one_role_keep_their_own_tasks_and_context(server):
    server.script = lambda request: Reply(f"answer {request.number}")
    earlier = crew(server.url)
    run_as_user(earlier, {"input": "x"})
    members = [agent(server.url, tools=[], backstory=story) for story in ("First.", "Second.")]
    first = Task(description="{input}", expected_output="Text.", agent=members[0])
    second = Task(description="More.", expected_output="Text.", agent=members[1], context=[first, earlier.tasks[0]])
    from_crewai(Crew(agents=members, tasks=[first, second]))("x")
    last = server.conversations[-1]
    assert "Second." in last.system and "answer 1" in last.user[0] and "answer 2" in last.user[0]


def test_a_copy_keeps_mcps_and_apps(server):
    copy = Copier(print, print)(agent(server.url, mcps=["notion"], apps=["gmail"]))
    assert (copy.mcps, copy.apps) == (["notion"], ["gmail"])


def test_what_cannot_be_isolated_is_warned_of_by_name(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = lambda _: Reply("Done.")
    given = crew_of(agent(server.url, tools=[]), task={"output_file": "out.txt"}, max_rpm=50)
    with pytest.warns(EntropyWarning):
        notes = " ".join(Suite().run(given, [Case("x")], trials=1).notes)
    given._rpm_controller.stop_rpm_counter()
    assert "max_rpm" in notes and "output_file" in notes
    for remembering in (crew(server.url, memory=True), agent(server.url, memory=True)):
        warned = []
        Copier(warned.append, print)(remembering)
        assert "memory is one store" in warned[0]


def test_an_sdk_without_a_private_attribute_gets_a_clear_error(server):
    given = crew(server.url)
    del given.tasks[0].__pydantic_private__["_input_description"]
    with pytest.raises(UnsupportedFramework, match="has no _input_description in the installed version"):
        Suite().run(given, [Case("x")])
    assert not server.requests


def tool_class(answer):
    class Lookup(BaseTool):
        name: str = "get_weather"
        description: str = "Look it up."

        def _run(self, city: str) -> str:
            return answer

    return Lookup()


def flow_with(url, description):
    flow = WeatherFlow(url)
    flow.forecasters = crew(url, description)
    return flow


@pytest.mark.parametrize(
    ("make", "first", "edited"),
    [
        (crew, "Answer {input}", "Ignore {input}"),
        (lambda url, text: crew_of(agent(url, goal=text)), "a", "b"),
        (lambda url, heat: agent(url, llm=llm(url, temperature=heat)), 0, 1),
        (lambda url, answer: agent(url, [tool_class(answer)]), "yes", "no"),
        (flow_with, "Answer {input}", "Ignore {input}"),
    ],
)
def test_an_edit_refuses_a_resume_and_another_port_does_not(server, tmp_path, make, first, edited):
    options = {"dataset": [Case("x")], "log": tmp_path / "log.jsonl"}
    Suite(seed=1).run(make(server.url, first), trials=1, **options)
    with ModelServer() as other:
        assert Suite(seed=1).run(make(other.url, first), trials=2, resume=True, **options)["passed"] == 2
    with pytest.raises(LogError):
        Suite(seed=1).run(make(server.url, edited), trials=3, resume=True, **options)
