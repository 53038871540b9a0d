import asyncio
import time

import pytest
from autogen_agentchat.agents import MessageFilterAgent, MessageFilterConfig, SocietyOfMindAgent, UserProxyAgent
from autogen_agentchat.conditions import (
    ExternalTermination,
    HandoffTermination,
    MaxMessageTermination,
    SourceMatchTermination,
    TextMentionTermination,
    TimeoutTermination,
)
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow, RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_core import SingleThreadedAgentRuntime

from autogen_agentchat_kit import client, speaker
from autogen_checks import NO_RETRY, by_speaker, distinct_requests, said, trials, uses
from entropy import Case, Dataset, EntropyWarning, LogError, Suite, current_trial, from_autogen
from entropy_testing import Call, Fault, ModelServer, Reply, get_weather

WRITING = by_speaker(writer="a draft", critic="APPROVE", others="critic")


def pair(url):
    return [speaker(url, "writer"), speaker(url, "critic")]


def team(url, word="APPROVE"):
    condition = TextMentionTermination(word) | MaxMessageTermination(5)
    return RoundRobinGroupChat(pair(url), name="desk", termination_condition=condition)


def test_a_team_gives_its_messages_and_the_last_word(server):
    server.script = WRITING
    run = from_autogen(team(server.url))("write")
    assert [(m.sender, m.recipient, m.text) for m in run.messages] == [
        ("writer", "desk", "a draft"),
        ("critic", "desk", "APPROVE"),
    ]
    assert run.output == "APPROVE" and "APPROVE" in run.metadata["stop_reason"]
    assert from_autogen(team(server.url), answer_from="writer")("write").output == "a draft"


def test_a_last_word_that_only_ends_the_chat_is_not_the_answer(server):
    server.script = by_speaker(writer="a draft", critic="TERMINATE")
    assert from_autogen(team(server.url, "TERMINATE"))("write").output == "a draft"


def test_a_team_that_stops_on_the_input_has_not_answered(server):
    run = from_autogen(team(server.url))("say APPROVE")
    assert (run.error.type, server.requests) == ("NoAnswer", [])


async def test_a_used_team_starts_afresh_and_is_left_as_it_was(server):
    server.script = WRITING
    used = team(server.url)
    await used.run(task="earlier")
    before = await used.save_state()
    server.requests.clear()
    results = await Suite().arun(used, Dataset([Case("write", expected="APPROVE")]), trials=16, progress=False)
    assert results["passed"] == 16
    assert len(distinct_requests(server)) == 2 and "earlier" not in str(server.requests)
    assert await used.save_state() == before


def test_a_timeout_condition_counts_from_the_start_of_the_trial(server):
    condition = TimeoutTermination(60)
    condition._start_time = time.monotonic() - 100
    server.script = WRITING
    assert (
        from_autogen(RoundRobinGroupChat(pair(server.url), termination_condition=condition, max_turns=2))("a").output
        == "APPROVE"
    )


def test_a_tool_stops_only_its_own_trials_team(server):
    stop = ExternalTermination()

    def finish() -> str:
        if current_trial().index == 0:
            stop.set()
        return "done"

    server.script = lambda _: Reply(tool="finish")
    chat = RoundRobinGroupChat([speaker(server.url, "bot", tools=[finish])], termination_condition=stop, max_turns=2)
    assert [len(trial.run.tool_calls) for trial in trials(chat).trials] == [1, 2, 2]


async def test_the_selectors_calls_are_recorded_but_not_streamed(server):
    server.script = WRITING
    bound = from_autogen(SelectorGroupChat(pair(server.url), client(server.url), name="desk", max_turns=1))
    events = [event async for event in bound.run_stream("write")]
    assert [call.agent for call in events[-1].data.llm_calls] == ["desk", "critic"]
    assert "".join(event.data for event in events if event.type == "text_delta") == "APPROVE"


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_an_outage_anywhere_in_a_team_is_the_providers_own_exception(server, failing, caplog):
    server.script = lambda r: Fault(429, NO_RETRY | {"Retry-After": "2"}) if r.number == failing else WRITING(r)
    chat = SelectorGroupChat(pair(server.url), client(server.url), max_turns=2, allow_repeated_speaker=True)
    error = from_autogen(chat)("write").error
    assert (error.type, error.kind, error.retry_after) == ("RateLimitError", "provider", 2)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_nested_teams_are_isolated_and_recorded(server):
    server.script = by_speaker(writer="a draft", critic="APPROVE", others="summary")
    inner = SocietyOfMindAgent("mind", team(server.url), client(server.url))
    outer = RoundRobinGroupChat([inner], name="outer", max_turns=1)
    for trial in trials(outer).trials:
        assert [call.agent for call in trial.run.llm_calls] == ["writer", "critic", "mind"]
        assert [(m.sender, m.recipient) for m in trial.run.messages][1:] == [("critic", "desk"), ("mind", "outer")]
        assert trial.run.output == "summary"
    assert len(distinct_requests(server)) == 3
    server.script = lambda _: Fault(401)
    assert from_autogen(outer)("write").error.type == "AuthenticationError"


def test_a_graph_with_a_filtered_agent_records_each_thing_once(server):
    server.script = by_speaker(writer="Paris", critic=uses("get_weather", {"city": "Paris"}))
    critic = speaker(server.url, "critic", tools=[get_weather])
    nodes = [speaker(server.url, "writer"), MessageFilterAgent("critic", critic, MessageFilterConfig(per_source=[]))]
    graph = DiGraphBuilder().add_node(nodes[0]).add_node(nodes[1]).add_edge(*nodes).build()
    for trial in trials(GraphFlow(nodes, graph)).trials:
        kinds = [getattr(event, "kind", event.type) for event in trial.run.events]
        assert kinds == ["handoff", "llm_call", "message", "handoff", "llm_call", "tool_call", "message"]
        assert trial.run.output == trial.run.tool_calls[0].result == get_weather("Paris")


def swarm(url):
    agents = [speaker(url, "triage", handoffs=["billing", "user"]), speaker(url, "billing")]
    return Swarm(agents, termination_condition=HandoffTermination("user") | SourceMatchTermination(["billing"]))


def test_a_handoff_is_one_message_and_no_tool_call(server):
    server.script = by_speaker(triage=Reply(tool="transfer_to_billing"), billing="refunded")
    run = from_autogen(swarm(server.url))("refund")
    assert (run.output, run.tool_calls) == ("refunded", ())
    assert said(run) == [("triage", "billing", "handoff"), ("billing", "Swarm", "message")]


def test_a_silent_handoff_to_the_user_is_an_approval(server):
    server.script = by_speaker(triage=Reply(tool="transfer_to_user"))
    run = from_autogen(swarm(server.url))("refund")
    assert (run.error.kind, run.output) == ("approval", None)


def test_a_swarm_that_asks_the_user_a_question_carries_on_with_the_next_turn(server):
    def triage(request):
        asking = "A7" not in request.user
        return Reply("Which order?", calls=[Call("transfer_to_user")]) if asking else Reply(tool="transfer_to_billing")

    server.script = by_speaker(triage=triage, billing="refunded")
    (trial,) = trials(swarm(server.url), Case(turns=["refund", "A7"]), n=1).trials
    assert trial.run.turn_outputs == ("Which order?", "refunded")


@pytest.mark.parametrize("ask", [None, input, lambda prompt: input(prompt).strip()])
def test_a_user_proxy_on_stdin_is_an_approval(server, ask):
    run = from_autogen(RoundRobinGroupChat([speaker(server.url, "writer"), UserProxyAgent("me", input_func=ask)]))("a")
    assert (run.error.kind, len(run.llm_calls)) == ("approval", 1)


def test_a_scripted_user_proxy_runs_in_its_trial(server):
    me = UserProxyAgent("me", input_func=lambda _: str(current_trial().index))
    results = trials(RoundRobinGroupChat([speaker(server.url, "writer"), me], max_turns=2))
    assert [trial.run.output for trial in results.trials] == ["0", "1", "2"]


def test_a_team_with_no_way_to_end_ends_as_an_error(server):
    run = from_autogen(RoundRobinGroupChat(pair(server.url)), max_steps=5)("hi")
    assert (run.error.type, len(server.requests)) == ("TooManyModelCalls", 5)
    parrots = [UserProxyAgent(name, input_func=lambda _: "again") for name in "ab"]
    assert from_autogen(RoundRobinGroupChat(parrots), max_steps=5)("hi").error.type == "StepLimitExceeded"


async def test_a_timeout_stops_the_team_and_leaves_no_task(server):
    server.script = lambda _: Reply("slow", delay=1.5)
    before = asyncio.all_tasks()
    chat = RoundRobinGroupChat(pair(server.url))
    results = await Suite(timeout=0.8).arun(chat, Dataset([Case("hi")]), trials=2, progress=False)
    sent = len(server.requests)
    await asyncio.sleep(1)
    assert (results["timeouts"], len(server.requests), asyncio.all_tasks() - before) == (2, sent, set())


def test_a_given_runtime_is_replaced_with_a_warning(server):
    server.script = WRITING
    with pytest.warns(EntropyWarning, match="runtime of its own"):
        bound = from_autogen(RoundRobinGroupChat(pair(server.url), max_turns=1, runtime=SingleThreadedAgentRuntime()))
    assert bound("write").output == "a draft"


def test_a_resume_is_refused_when_the_teams_rules_change(server, tmp_path):
    log, server.script = tmp_path / "run.jsonl", WRITING
    trials(team(server.url), n=1, log=log)
    with ModelServer(script=WRITING) as other:
        assert trials(team(other.url), n=2, log=log, resume=True)["passed"] == 2
    with pytest.raises(LogError):
        trials(team(server.url, "DONE"), log=log, resume=True)
