import pytest
from autogen import ConversableAgent, GroupChat, GroupChatManager, UserProxyAgent
from autogen.agentchat import initiate_group_chat
from autogen.agentchat.group import (
    AgentTarget,
    ContextVariables,
    OnCondition,
    ReplyResult,
    RevertToUserTarget,
    StringLLMCondition,
)
from autogen.agentchat.group.patterns import AutoPattern, DefaultPattern

from autogen_checks import NO_RETRY, by_speaker, distinct_requests, said, trials
from autogen_classic_kit import config, speaker
from entropy import Case, LogError, UsageError, find_adapter, from_autogen
from entropy_testing import Fault, ModelServer, Reply

WRITING = by_speaker(writer="a draft", critic="APPROVE", editor="edited", others="critic")


def group(url, method="round_robin", names=("writer", "critic"), **options):
    agents = [speaker(url, name) for name in names]
    return GroupChat(agents, **{"speaker_selection_method": method, "max_round": 3} | options)


def test_a_group_chat_gives_its_messages_and_the_last_word(server, capfd):
    server.script = WRITING
    chat = group(server.url)
    run = from_autogen(chat)("write")
    assert [(m.sender, m.recipient, m.text) for m in run.messages] == [
        ("writer", "chat_manager", "a draft"),
        ("critic", "chat_manager", "APPROVE"),
    ]
    assert (run.output, run.metadata["stop_reason"]) == ("APPROVE", "Maximum rounds (3) reached")
    assert from_autogen(chat, answer_from="writer")("write").output == "a draft"
    assert capfd.readouterr() == ("", "")
    with pytest.raises(UsageError, match="writer, critic"):
        from_autogen(chat, answer_from="author")


def test_a_used_manager_starts_afresh_and_is_left_as_it_was(server):
    server.script = WRITING
    manager = GroupChatManager(group(server.url))
    ConversableAgent("boss").initiate_chat(manager, message="earlier", silent=True)
    before = repr([manager.groupchat.messages, [vars(agent) for agent in manager.groupchat.agents]])
    server.requests.clear()
    assert trials(manager, Case("write", expected="APPROVE"), n=16)["passed"] == 16
    assert len(distinct_requests(server)) == 2 and "earlier" not in str(server.requests)
    assert repr([manager.groupchat.messages, [vars(agent) for agent in manager.groupchat.agents]]) == before


def test_the_calls_that_choose_a_speaker_are_recorded(server):
    server.script = WRITING
    manager = GroupChatManager(group(server.url, "auto", max_round=2), llm_config=config(server.url))
    run = from_autogen(manager)("write")
    assert [call.agent for call in run.llm_calls] == ["speaker_selection_agent", "critic"]
    assert (run.output, run.input_tokens, len(server.requests), run.messages[0].recipient) == (
        "APPROVE",
        22,
        2,
        "critic",
    )
    server.script = lambda _: Fault(503, NO_RETRY)
    assert from_autogen(manager)("write").error.kind == "provider"
    with pytest.raises(UsageError, match="Pass its GroupChatManager"):
        from_autogen(manager.groupchat)


def test_speaker_transitions_hold_in_the_copy(server):
    server.script = WRITING
    writer, critic, editor = agents = [speaker(server.url, name) for name in ("writer", "critic", "editor")]
    chat = GroupChat(
        agents,
        max_round=4,
        speaker_selection_method="round_robin",
        allowed_or_disallowed_speaker_transitions={writer: [editor], editor: [critic], critic: [writer]},
        speaker_transitions_type="allowed",
    )
    assert [m.sender for m in from_autogen(chat)("write").messages] == ["writer", "editor", "critic"]


SELECTORS = {
    "globals": "def choose(last, chat): return critic if last is writer else None if last is critic else writer",
    "helper": "def after(last): return {writer: critic, critic: None}.get(last, writer)\n"
    "def choose(last, chat): return after(last)",
    "table": "table = {writer: critic, critic: None}\n"
    "def choose(last, chat, first=writer): return table.get(last, first)",
    "method": "class App:\n"
    "    def __init__(self): self.table, self.first = {writer: critic, critic: None}, writer\n"
    "    def after(self, last): return self.table.get(last, self.first)\n"
    "    def choose(self, last, chat): return self.after(last)\n"
    "choose = App().choose",
    "method and globals": "class App:\n"
    "    def after(self, last): return {writer: critic, critic: None}.get(last, writer)\n"
    "    def choose(self, last, chat): return self.after(last)\n"
    "choose = App().choose",
    "partial": "import functools\n"
    "choose = functools.partial(lambda order, last, chat: order.get(last, order[None]),"
    " {None: writer, writer: critic, critic: None})",
    "module": "import types\nteam = types.ModuleType('team')\nteam.a, team.b = writer, critic\n"
    "def choose(last, chat): return {team.a: team.b, team.b: None}.get(last, team.a)",
}


@pytest.mark.parametrize("source", SELECTORS.values(), ids=SELECTORS)
def test_code_that_names_agents_sees_the_trials_copies(server, source):
    server.script = WRITING
    scope = {"writer": speaker(server.url, "writer"), "critic": speaker(server.url, "critic")}
    agents = [scope["critic"], scope["writer"]]
    exec(source, scope)
    for trial in trials(GroupChat(agents, speaker_selection_method=scope["choose"])).trials:
        assert [m.sender for m in trial.run.messages if m.kind == "message"] == ["writer", "critic"], trial.reason
    assert [scope["critic"], scope["writer"]] == agents


def test_a_user_proxy_opens_the_chat_and_its_turn_is_an_approval(server):
    server.script = WRITING
    agents = [UserProxyAgent("admin", code_execution_config=False), speaker(server.url, "writer")]
    run = from_autogen(GroupChat(agents, speaker_selection_method="round_robin"))("write")
    assert (run.error.kind, run.output, len(run.llm_calls)) == ("approval", None, 1)
    assert "admin" in run.error.message and server.requests[0]["messages"][-1]["name"] == "admin"


def test_manual_selection_is_an_approval(server):
    assert from_autogen(group(server.url, "manual"))("write").error.kind == "approval"


def test_two_agents_that_never_stop_end_as_an_error(server):
    user = ConversableAgent("user", human_input_mode="NEVER", default_auto_reply="go on")
    run = from_autogen(speaker(server.url, "bot"), sender=user, max_steps=4)("hi")
    assert (run.error.type, len(server.requests)) == ("TooManyModelCalls", 4)


def desk(url, condition="It is about money."):
    def refund(amount: int, context_variables: ContextVariables) -> ReplyResult:
        context_variables["paid"] += amount
        return ReplyResult(message=f"paid {context_variables['paid']}", context_variables=context_variables)

    triage, billing = speaker(url, "triage"), speaker(url, "billing", functions=[refund])
    triage.handoffs.add_llm_condition(OnCondition(target=AgentTarget(billing), condition=StringLLMCondition(condition)))
    return DefaultPattern(triage, [triage, billing], context_variables=ContextVariables({"paid": 0}))


DESK = by_speaker(
    triage=lambda r: Reply(tool=r.tools[0]),
    billing=lambda r: (
        r.results[-1] if r.body["messages"][-1]["role"] == "tool" else Reply(tool="refund", args={"amount": 5})
    ),
)


def test_a_pattern_records_handoffs_and_keeps_its_variables_to_the_trial(server):
    server.script = DESK
    pattern = desk(server.url)
    assert find_adapter(pattern).name == "autogen"
    for trial in trials(pattern, Case(turns=["refund", "again"], context={"paid": 100}), n=2).trials:
        assert trial.run.turn_outputs == ("paid 105", "paid 110"), trial.reason
        assert [m for m in said(trial.run) if m[2] == "handoff"] == [("triage", "billing", "handoff")]
        assert [(call.name, call.agent, call.arguments) for call in trial.run.tool_calls] == [
            ("refund", "billing", {"amount": 5})
        ] * 2
        assert [call.agent for call in trial.run.llm_calls] == ["triage"] + ["billing"] * 4
    assert pattern.context_variables["paid"] == 0 and not pattern.agents[0].llm_config.get("tools")


def test_a_pattern_that_has_run_is_still_isolated(server):
    server.script = DESK
    pattern = desk(server.url)
    initiate_group_chat(pattern, "refund")
    assert [trial.run.output for trial in trials(pattern, "refund", n=2).trials] == ["paid 10"] * 2
    assert pattern.context_variables["paid"] == 5


def test_a_pattern_that_turns_back_to_the_user_has_answered(server):
    server.script = WRITING
    writer, user = speaker(server.url, "writer"), ConversableAgent("me", human_input_mode="ALWAYS")
    pattern = DefaultPattern(writer, [writer], user_agent=user, group_after_work=RevertToUserTarget())
    assert trials(pattern, Case(turns=["a", "b"]), n=1).trials[0].run.turn_outputs == ("a draft", "a draft")


def test_every_request_of_an_automatic_pattern_is_recorded(server):
    server.script = by_speaker(writer="a draft", critic="TERMINATE", others="critic")
    agents = [speaker(server.url, name) for name in ("writer", "critic")]
    run = from_autogen(AutoPattern(agents[0], agents, group_manager_args={"llm_config": config(server.url)}))("write")
    assert (run.output, len(run.llm_calls), len(server.requests)) == ("a draft", 3, 3)


@pytest.mark.parametrize(
    ("build", "edit", "script"),
    [(group, {"max_round": 2}, WRITING), (desk, {"condition": "Never."}, DESK)],
    ids=["group", "pattern"],
)
def test_a_resume_is_refused_when_the_chats_rules_change(server, tmp_path, build, edit, script):
    log, server.script = tmp_path / "run.jsonl", script
    trials(build(server.url), n=1, log=log)
    with ModelServer(script=script) as other:
        assert trials(build(other.url), n=2, log=log, resume=True)["passed"] == 2
    with pytest.raises(LogError):
        trials(build(server.url, **edit), log=log, resume=True)


def test_a_model_that_picks_either_of_two_speakers_has_one_bit(server):
    picks = iter(["writer", "critic"] * 2)
    server.script = by_speaker(writer="the same", critic="the same", others=lambda _: next(picks))
    manager = GroupChatManager(group(server.url, "auto", max_round=2), llm_config=config(server.url))
    results = trials(manager, n=4)
    assert {trial.path for trial in results.trials} == {("handoff to writer",), ("handoff to critic",)}
    assert results["path_entropy"] == 1
