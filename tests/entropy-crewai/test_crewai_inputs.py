import json

import pytest
from crewai import Crew, Task
from crewai.project import CrewBase, before_kickoff
from crewai.project import agent as agent_method
from crewai.project import crew as crew_method
from crewai.project import task as task_method
from pydantic import BaseModel

from crewai_agents import WeatherFlow, agent, crew, crew_of
from entropy import AgentInput, Case, Suite, UsageError, find_adapter, from_crewai
from entropy_testing import Reply


class Forecast(BaseModel):
    sky: str


def test_each_kind_is_found_and_named(server):
    found = [find_adapter(given) for given in (crew(server.url), agent(server.url), WeatherFlow(server.url))]
    assert [(b.name, b().name) for b in found] == [("crewai", n) for n in ("crew", "forecaster", "WeatherFlow")]
    assert from_crewai(agent(server.url), name="mine").name == "mine"


def test_wrong_arguments_are_refused(server):
    with pytest.raises(UsageError, match="not the class WeatherFlow"):
        from_crewai(WeatherFlow)
    for option in ("max_model_calls", "input_key"):
        with pytest.raises(UsageError, match=option):
            from_crewai(agent(server.url), **{option: 0})


@pytest.mark.parametrize(
    ("description", "input", "options", "prompt"),
    [
        ("On {topic}.", "rain", {}, "On rain."),
        ('On {topic}, as {"a": 1}.', "rain", {}, 'On rain, as {"a": 1}.'),
        ("On {topic} in {year}.", {"topic": "rain", "year": 1999}, {}, "On rain in 1999."),
        ("On {topic} in {year}.", AgentInput("rain", {"year": 1999}), {}, "On rain in 1999."),
        ("On {topic}.", AgentInput("rain", {"topic": "sun"}), {"input_key": "topic"}, "On rain."),
        ("Always the same.", {}, {}, "Always the same."),
    ],
)
def test_input_and_context_fill_the_placeholders(server, description, input, options, prompt):
    run = from_crewai(crew_of(agent(server.url, tools=[]), description), **options)(input)
    assert run.error is None and prompt in server.conversations[0].user[0]


@pytest.mark.parametrize(
    ("description", "input", "message"),
    [
        ("No placeholder.", "rain", "The input would be ignored"),
        ("{topic} {year}", "rain", "could go to any of the crew's {placeholders}: topic, year"),
        ("{input} {year}", "rain", "no value for {year}"),
        ("{topic}", {}, "no value for {topic}"),
        ("{topic}", {"topic": "rain", "yaer": 1}, "'yaer' would be ignored"),
        ("{input}", AgentInput("rain", {"user": 7}), "'user' would be ignored"),
    ],
)
def test_input_that_cannot_reach_the_model_is_an_error(server, description, input, message):
    assert message in from_crewai(crew(server.url, description))(input).error.message
    assert not server.requests


def test_an_agents_context_fills_its_own_placeholders(server):
    bound = from_crewai(agent(server.url, tools=[], goal="serve {user}"))
    assert bound(AgentInput("hi", {"user": "Ada"})).error is None
    assert "serve Ada" in server.conversations[0].system
    assert "'mood' would be ignored" in bound(AgentInput("hi", {"user": "Ada", "mood": "sad"})).error.message


def test_an_agent_takes_a_list_of_messages(server):
    said = [("user", "I am Ada."), ("assistant", "Hello."), ("user", "Who am I?")]
    from_crewai(agent(server.url, tools=[]))([{"role": role, "content": text} for role, text in said])
    assert (server.conversations[0].user[0], server.conversations[0].assistant) == ("I am Ada.", ["Hello."])


def test_an_agents_later_turn_has_its_tool_calls_and_one_system_prompt(server):
    Suite().run(agent(server.url), [Case(turns=["In City1?", "In City2?", "In City3?"])], trials=1)
    last = server.conversations[-1]
    assert last.results == [f"It is sunny in City{n}." for n in (1, 2, 3)]
    assert [message["role"] for message in last.body["messages"]].count("system") == 1


@pytest.mark.parametrize(
    ("option", "output"), [("output_pydantic", Forecast(sky="blue")), ("output_json", {"sky": "blue"})]
)
def test_structured_output_is_the_answer(server, option, output):
    server.script = lambda _: Reply(json.dumps({"sky": "blue"}))
    run = from_crewai(crew_of(agent(server.url, tools=[]), task={option: Forecast}))("Sky?")
    assert run.output == output and not run.tool_calls and len(run.llm_calls) == len(server.requests)


def test_a_crew_that_streams_gives_its_answer(server):
    assert from_crewai(crew(server.url, stream=True))("In City1?").output == "Report: It is sunny in City1."


@pytest.mark.filterwarnings("ignore:.*config file not found")
def test_a_crewbase_crew_may_rewrite_its_inputs_and_resumes(server, tmp_path):
    url = server.url

    @CrewBase
    class Project:
        agents_config = tasks_config = None

        @before_kickoff
        def shout(self, inputs):
            return {"loud": inputs["quiet"].upper()}

        @agent_method
        def member(self):
            return agent(url, tools=[])

        @task_method
        def job(self):
            return Task(description="Say {loud}.", expected_output="That.", agent=self.member())

        @crew_method
        def crew(self):
            return Crew(agents=self.agents, tasks=self.tasks)

    for trials in (1, 2):
        bound = from_crewai(Project().crew(), input_key="quiet")
        results = Suite(seed=1).run(bound, [Case("hi")], trials, log=tmp_path / "log.jsonl", resume=trials > 1)
    assert results["passed"] == 2 and ["Say HI." in c.user[0] for c in server.conversations] == [True, True]
