"""Transfers, sub-agents, workflow agents and workflows."""

import asyncio

import pytest
from google.adk.agents import BaseAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.events import Event, RequestInput
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool, ToolContext, exit_loop
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import Workflow, node

from adk_agents import cast, outline, player
from entropy import Case, Suite, from_google_adk
from entropy_testing import Drop, Fault, Reply, get_weather

pytestmark = pytest.mark.filterwarnings("ignore:.*Agent is deprecated:DeprecationWarning")

LOOK_UP = Reply(tool="get_weather", args={"city": "Oslo"})
ASK_EXPERT = Reply(tool="expert", args={"request": "Oslo?"})
TRANSFER = Reply(tool="transfer_to_agent", args={"agent_name": "expert"})
EXPERT_AT_WORK = ["model expert", "tool get_weather", "model expert"]


async def test_a_transfer_is_one_handoff_and_no_tool_call(server, run):
    cast(server, desk=TRANSFER, expert=(LOOK_UP, "Sun."))
    result = await run(player(server, "desk", sub_agents=[player(server, "expert", tools=[get_weather])]))
    assert outline(result) == ["model desk", "handoff desk>expert", *EXPERT_AT_WORK]
    assert (result.output, result.tool_calls[0].step, result.input_tokens) == ("Sun.", 1, 33)


async def test_a_tool_that_transfers_is_a_tool_call_and_a_handoff(server):
    def escalate(tool_context: ToolContext) -> str:
        tool_context.actions.transfer_to_agent = "expert"
        return "passed on"

    cast(server, desk=Reply(tool="escalate"), expert="Sun.")
    desk = player(server, "desk", tools=[escalate], sub_agents=[player(server, "expert")])
    result = await from_google_adk(desk).run("hi")
    assert outline(result) == ["model desk", "tool escalate", "handoff desk>expert", "model expert"]


def test_the_next_turn_goes_to_the_agent_that_took_over_but_the_next_trial_does_not(server):
    cast(server, desk=TRANSFER, expert="Sun.")
    desk = player(server, "desk", sub_agents=[player(server, "expert")])
    results = Suite(concurrency=1).run(desk, [Case(turns=["Today?", "Tomorrow?"])], trials=2)
    wanted = ["model desk", "handoff desk>expert", "model expert", "model expert"]
    assert [outline(trial.run) for trial in results.trials] == [wanted, wanted]


def desk_with_expert(server, how):
    if how == "tool":
        return player(server, "desk", tools=[AgentTool(player(server, "expert", tools=[get_weather]))])
    return player(server, "desk", sub_agents=[player(server, "expert", tools=[get_weather], mode=how)])


async def test_an_agent_tool_is_a_tool_call_with_its_own_calls(server, run):
    cast(server, desk=(ASK_EXPERT, "It is sunny."), expert=(LOOK_UP, "Sun."))
    result = await run(desk_with_expert(server, "tool"))
    assert outline(result) == ["model desk", "tool expert", *EXPERT_AT_WORK, "model desk"]
    assert [(call.step, call.result) for call in result.tool_calls] == [(0, "Sun."), (1, "It is sunny in Oslo.")]
    assert result.input_tokens == 11 * len(server.requests)


@pytest.mark.parametrize("how", ["single_turn", "task"])
async def test_a_sub_agent_given_a_task_is_a_delegation_with_its_own_calls(server, run, how):
    report = Reply(tool="finish_task", args={"result": "Sun."}) if how == "task" else "Sun."
    cast(server, desk=(ASK_EXPERT, "It is sunny."), expert=(LOOK_UP, report))
    result = await run(desk_with_expert(server, how))
    assert outline(result) == ["model desk", "delegation desk>expert", *EXPERT_AT_WORK, "model desk"]
    assert (result.output, result.messages[0].text, result.tool_calls[0].step) == ("It is sunny.", "Oslo?", 1)
    assert result.messages[0].step == 0
    assert result.input_tokens == 11 * len(server.requests)


@pytest.mark.parametrize("how", ["tool", "single_turn", "task"])
@pytest.mark.parametrize("fault", [Fault(503), Drop()], ids=["503", "dropped"])
async def test_an_outage_under_a_sub_agent_is_the_providers(server, how, fault):
    cast(server, desk=(ASK_EXPERT, "I do not know."), expert=fault)
    result = await from_google_adk(desk_with_expert(server, how)).run("hi")
    assert result.error.kind == "provider"


async def test_an_agent_tool_that_shuts_plugins_out_is_still_recorded(server):
    seen = set()

    class Spy(BasePlugin):
        async def before_model_callback(self, *, callback_context, llm_request):
            seen.add(callback_context.agent_name)

    cast(server, desk=(ASK_EXPERT, "Done."), expert=(LOOK_UP, "Sun."))
    tool = AgentTool(player(server, "expert", tools=[get_weather], output_key="report"), include_plugins=False)
    app = App(name="app", root_agent=player(server, "desk", tools=[tool]), plugins=[Spy("spy")])
    result = await from_google_adk(app, output_key="report").run("hi")
    assert outline(result) == ["model desk", "tool expert", *EXPERT_AT_WORK, "model desk"]
    assert (seen, tool.include_plugins, result.output) == ({"desk"}, False, "Sun.")


async def test_a_sequence_answers_with_its_last_reply_or_the_output_key(server, run):
    cast(server, writer="Draft.", critic="Fine.")
    both = SequentialAgent(
        name="both", sub_agents=[player(server, "writer", output_key="draft"), player(server, "critic")]
    )
    result = await run(both)
    assert (result.output, outline(result)) == ("Fine.", ["model writer", "model critic"])
    assert (await run(both, output_key="draft")).output == "Draft."
    assert "no output_key 'final' (found: draft)" in (await run(both, output_key="final")).error.message


@pytest.mark.parametrize("slow", ["north", "south"])
async def test_a_parallel_agents_answer_does_not_depend_on_which_branch_ends_last(server, slow):
    cast(server, plan="Go.", **{name: Reply(name.upper(), delay=0.1 * (name == slow)) for name in ("north", "south")})
    fan = ParallelAgent(name="fan", sub_agents=[player(server, "north"), player(server, "south")])
    result = await from_google_adk(SequentialAgent(name="all", sub_agents=[player(server, "plan"), fan])).run("hi")
    assert list(result.output.items()) == [("north", "NORTH"), ("south", "SOUTH")]


async def test_an_outage_in_a_parallel_branch_is_the_providers(server):
    cast(server, north="Sun.", south=Fault(503))
    fan = ParallelAgent(name="fan", sub_agents=[player(server, "north"), player(server, "south")])
    assert (await from_google_adk(fan).run("hi")).error.kind == "provider"


async def test_a_loop_answers_with_the_last_reply_before_its_exit(server):
    cast(server, writer="Draft.", critic=Reply("Good enough.", tool="exit_loop"))
    loop = LoopAgent(name="loop", sub_agents=[player(server, "writer"), player(server, "critic", tools=[exit_loop])])
    assert (await from_google_adk(loop).run("hi")).output == "Draft."


async def test_a_loop_that_calls_no_model_is_stopped():
    class Idle(BaseAgent):
        async def _run_async_impl(self, ctx):
            yield Event(author=self.name)

    result = await from_google_adk(LoopAgent(name="loop", sub_agents=[Idle(name="idle")]), max_events=20).run("hi")
    assert "stopped after 20 events" in result.error.message


async def test_a_workflow_answers_with_its_output(server, run):
    def measure(node_input: str) -> dict:
        return {"report": node_input, "length": len(node_input)}

    cast(server, expert=(LOOK_UP, "Sun."))
    result = await run(Workflow(name="flow", edges=[("START", player(server, "expert", tools=[get_weather]), measure)]))
    assert (result.output, outline(result)) == ({"report": "Sun.", "length": 4}, EXPERT_AT_WORK)
    assert (result.tool_calls[0].step, server.conversations[0].user) == (0, ["Weather in Paris?"])


async def test_a_slower_branch_does_not_replace_a_workflows_output(server):
    async def slow():
        await asyncio.sleep(0.3)
        return "log line"

    def discard(node_input: str) -> None:
        pass

    cast(server, expert="Sun.")
    flow = Workflow(name="flow", edges=[("START", player(server, "expert")), ("START", slow, discard)])
    assert (await from_google_adk(flow).run("hi")).output == "Sun."


async def test_a_tool_node_is_a_tool_call():
    def parse(node_input: str) -> dict:
        return {"city": node_input}

    result = await from_google_adk(Workflow(name="flow", edges=[("START", parse, FunctionTool(get_weather))])).run(
        "Oslo"
    )
    (call,) = result.tool_calls
    assert (call.arguments, call.step, call.agent, result.output) == (
        {"city": "Oslo"},
        None,
        None,
        "It is sunny in Oslo.",
    )


async def test_an_agent_made_during_the_run_is_recorded(server):
    @node(rerun_on_resume=True)
    async def hire(ctx, node_input: str):
        return await ctx.run_node(player(server, "expert", tools=[get_weather]), node_input)

    cast(server, expert=(LOOK_UP, "Sun."))
    result = await from_google_adk(Workflow(name="flow", edges=[("START", hire)])).run("hi")
    assert (result.output, outline(result)) == ("Sun.", EXPERT_AT_WORK)


async def test_a_workflow_that_asks_for_input_stops_for_approval():
    def ask():
        yield RequestInput(message="Refund 40 euros?")

    result = await from_google_adk(Workflow(name="flow", edges=[("START", ask)])).run("hi")
    assert (result.error.kind, result.error.message) == ("approval", "stopped for human approval: Refund 40 euros?")
