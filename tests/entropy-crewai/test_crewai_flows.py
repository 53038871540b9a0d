import asyncio
import json

import pytest
from crewai.flow.conversational import ConversationConfig
from crewai.flow.flow import Flow, listen, start
from crewai.flow.persistence import SQLiteFlowPersistence, persist
from pydantic import BaseModel

from crewai_agents import WeatherFlow, agent, crew, crew_of, llm, run_as_user
from entropy import AgentInput, Case, EntropyWarning, LogError, Suite, from_crewai
from entropy_testing import Reply, get_weather

CITIES = [Case(f"In City{n}?", expected=f"Report: It is sunny in City{n}.") for n in range(4)]


class Topic(BaseModel):
    topic: str = ""
    notes: list[str] = []


class Noting(Flow[Topic]):
    @start()
    def note(self):
        self.state.notes.append(self.state.topic)
        return self.state.notes


def test_each_trial_gets_the_state_as_it_was_prepared():
    flow = Noting()
    flow.state.notes.append("prepared")
    results = Suite().run(from_crewai(flow, input_key="topic"), [Case("a", expected=["prepared", "a"])], trials=3)
    assert results["passed"] == 3 and flow.state.notes == ["prepared"]
    assert results.trials[0].run.metadata["state"] == {"topic": "a", "notes": ["prepared", "a"]}


def test_a_flow_that_has_run_starts_from_its_initial_state():
    flow = Noting()
    run_as_user(flow, {"topic": "mine"})
    assert from_crewai(flow)({"topic": "a"}).output == ["a"] and flow.state.notes == ["mine"]


def test_attributes_that_an_earlier_run_may_have_changed_are_warned_of(server):
    flow = WeatherFlow(server.url)
    run_as_user(flow, {"input": "Paris"})
    with pytest.warns(EntropyWarning, match="has run before"):
        from_crewai(flow)("In City1?")


def test_input_that_the_state_has_no_place_for_is_an_error():
    assert "could go to any of the fields of the flow's state: topic, notes" in from_crewai(Noting())("a").error.message
    assert "'subject' would be ignored" in from_crewai(Noting())({"subject": "a"}).error.message
    assert from_crewai(Noting())(AgentInput("a", {"notes": ["n"]})).output == ["n", "a"]


def test_a_flow_that_never_reads_its_input_is_an_error():
    class Counting(Flow):
        @start()
        def count(self):
            return len(self.state.get("topic", ""))

    assert "never read" in from_crewai(Counting())("four").error.message
    assert from_crewai(Counting(), input_key="topic")("four").output == 4


def test_a_crew_and_a_list_in_the_class_body_are_copied(server):
    class Shared(Flow):
        forecasters = crew(server.url)
        asked = []  # noqa: RUF012

        @start()
        def answer(self):
            self.asked.append(self.state["input"])
            return self.forecasters.kickoff({"input": self.asked[0]})

    assert Suite().run(Shared(), CITIES, trials=1)["passed"] == 4
    assert Shared.asked == [] and Shared.forecasters.tasks[0].output is None


@pytest.mark.parametrize("shared", ["crew", "agent"])
def test_trials_take_turns_with_a_crew_or_agent_from_outside_the_flow(server, shared):
    member = agent(server.url)
    outside = crew_of(member)

    class Reaching(Flow):
        @start()
        def answer(self):
            return (outside if shared == "crew" else crew_of(member)).kickoff({"input": self.state["input"]})

    with pytest.warns(EntropyWarning, match="Trials share a CrewAI crew"):
        assert Suite().run(Reaching(), CITIES, trials=1)["passed"] == 4


def test_a_flow_may_copy_its_crew_again(server):
    class Each(Flow):
        forecasters = crew(server.url)

        @start()
        def answer(self):
            return [out.raw for out in self.forecasters.kickoff_for_each([{"input": "City1"}, {"input": "City2"}])]

    run = from_crewai(Each())({})
    assert run.output == [f"Report: It is sunny in City{n}." for n in (1, 2)] and len(run.llm_calls) == 4


def test_async_methods_share_one_loop_and_their_calls_are_recorded(server):
    loops = set()

    class Async(Flow):
        forecasters = crew(server.url)

        @start()
        async def answer(self):
            loops.add(asyncio.get_running_loop())
            return await self.forecasters.akickoff({"input": self.state["input"]})

    results = Suite().run(Async(), CITIES, trials=1)
    assert (results["passed"], results["input_tokens"], len(loops)) == (4, 88, 1)


def test_a_bare_model_call_and_the_tool_that_it_runs_are_recorded(server):
    schema = {"name": "get_weather", "description": "Weather.", "parameters": {"type": "object", "properties": {}}}

    class Bare(Flow):
        @start()
        def answer(self):
            tools = [{"type": "function", "function": schema}]
            return llm(server.url).call(self.state["input"], tools, available_functions={"get_weather": get_weather})

    run = from_crewai(Bare())("In City2?")
    assert (len(run.llm_calls), run.tool_calls[0].result, run.tool_calls[0].step) == (1, "It is sunny in City2.", 0)


def test_a_persisted_flow_has_a_new_id_in_each_trial(tmp_path):
    @persist(SQLiteFlowPersistence(str(tmp_path / "flows.db")))
    class Kept(Flow):
        @start()
        def count(self):
            self.state["runs"] = self.state.get("runs", 0) + 1
            return self.state["id"], self.state["runs"]

    outputs = [trial.run.output for trial in Suite().run(Kept(), [Case({})], trials=3).trials]
    assert len(set(outputs)) == 3 and {runs for _, runs in outputs} == {1}
    with pytest.warns(EntropyWarning, match="persistence"):
        from_crewai(Kept())({"id": "same"})


def test_a_conversational_flow_keeps_history_within_a_trial_only(server):
    server.script = lambda request: Reply(f"{len(request.user)} so far")

    class Chat(Flow):
        conversational = True
        conversational_config = ConversationConfig(llm=llm(server.url))

    cases = [Case(turns=[f"City{n}", "And then?"], expected="2 so far") for n in (1, 2)]
    assert Suite().run(Chat(), cases, trials=1)["passed"] == 2
    with pytest.warns(EntropyWarning, match="Trials share a CrewAI crew, agent"):
        assert Suite().run(agent(server.url, tools=[], conversational=True).as_flow(), cases, trials=1)["passed"] == 2
    assert not any("City1" in text and "City2" in text for text in map(json.dumps, server.requests))


def test_a_declared_flow_runs():
    steps = {"echo": {"start": True, "do": {"call": "expression", "expr": "state.input + '!'"}}}
    flow = Flow.from_declaration(contents={"schema": "crewai.flow/v1", "name": "Declared", "methods": steps})
    assert from_crewai(flow)("hi").output == "hi!"


def test_an_edited_method_refuses_a_resume(tmp_path):
    def make(word):
        class Two(Flow):
            @start()
            def first(self):
                return self.state["input"]

            @listen(first)
            def second(self, text):
                return self._joined(text)

            def _joined(self, text):
                return text + word

        return Two()

    options = {"dataset": [Case("x")], "log": tmp_path / "log.jsonl"}
    Suite(seed=1).run(make("a"), trials=1, **options)
    assert Suite(seed=1).run(make("a"), trials=2, resume=True, **options)["passed"] == 2
    with pytest.raises(LogError, match="code"):
        Suite(seed=1).run(make("b"), trials=3, resume=True, **options)
