import asyncio
import threading
import time
from typing import Annotated

import httpx
import pytest
from autogen import AssistantAgent, ConversableAgent, UpdateSystemMessage, UserProxyAgent
from autogen.agentchat.group import ContextVariables
from autogen.tools import ChatContext, Depends

from autogen_checks import NO_RETRY, by_speaker, distinct_requests, said, trials, uses
from autogen_classic_kit import MODEL, config, speaker, weather_agent, with_tool
from entropy import AdapterError, AgentInput, Case, EntropyWarning, LogError, UsageError, current_trial, from_autogen
from entropy_testing import Fault, ModelServer, Reply, get_weather


def test_one_question_is_one_model_call_and_prints_nothing(server, capfd):
    run = from_autogen(speaker(server.url, "bot"))("hi")
    assert (run.output, len(server.requests), run.messages) == ("echo: hi", 1, ())
    assert (run.llm_calls[0].input_text, run.llm_calls[0].agent) == ("system: bot\nuser: hi", "bot")
    assert capfd.readouterr() == ("", "")


def test_the_end_mark_is_not_part_of_the_answer(server):
    server.script = lambda _: Reply("4\n\nTERMINATE")
    assert from_autogen(AssistantAgent("bot", llm_config=config(server.url)))("2+2?").output == "4"


def test_a_used_agent_starts_afresh_and_is_left_as_it_was(server):
    agent = speaker(server.url, "bot", max_consecutive_auto_reply=2)
    user = ConversableAgent("user", human_input_mode="NEVER")
    user.initiate_chat(agent, message="earlier", max_turns=2, silent=True)
    before, client, usage = repr(vars(agent)), repr(vars(agent.client)), str(agent.get_total_usage())
    server.requests.clear()
    assert trials(agent, Case("hi", expected="echo: hi"), n=4)["passed"] == 4
    assert len(distinct_requests(server)) == 1 and "earlier" not in str(server.requests)
    assert (repr(vars(agent)), repr(vars(agent.client)), str(agent.get_total_usage())) == (before, client, usage)


def test_a_cache_seed_does_not_answer_for_the_model(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = lambda request: Reply("AB"[request.number % 2])
    results = trials(
        speaker(server.url, "bot", llm_config=config(server.url) | {"cache_seed": 41}), n=10, concurrency=1
    )
    assert (len(server.requests), results["behavioral_entropy"]) == (10, 1)


def test_trials_are_not_chained_by_the_responses_api(server):
    results = trials(speaker(server.url, "bot", llm_config=config(server.url, api_type="responses")), concurrency=1)
    assert [request.get("previous_response_id") for request in server.requests] == [None] * 3
    assert [(t.run.output, t.run.llm_calls[0].output_text, t.input_tokens) for t in results.trials] == [
        ("echo: hi", "echo: hi", 11)
    ] * 3


def test_each_model_of_a_fallback_list_is_a_call(server):
    server.script = lambda request: Fault(503, NO_RETRY) if request.model == MODEL else Reply("ok")
    models = config(server.url)["config_list"] + config(server.url, model="gpt-4o")["config_list"]
    run = from_autogen(speaker(server.url, "bot", llm_config={"config_list": models}))("hi")
    assert (run.output, [(c.model, bool(c.error)) for c in run.llm_calls]) == ("ok", [(MODEL, True), ("gpt-4o", False)])


def test_an_azure_call_is_named_for_its_model_and_not_its_deployment(server):
    entry = {"model": "my-deployment", "api_type": "azure", "api_version": "2024-10-21", "api_key": "dummy"}

    def answer(request):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "ok"}}
        return httpx.Response(200, json={"id": "1", "model": MODEL, "choices": [choice]})

    agent = speaker(server.url, "bot", llm_config={"config_list": [entry | {"base_url": server.url}]})
    provider = agent.client._clients[0]
    provider._oai_client = provider._oai_client.copy(http_client=httpx.Client(transport=httpx.MockTransport(answer)))
    assert [call.model for call in from_autogen(agent)("hi").llm_calls] == [MODEL]


def test_a_dead_endpoint_is_the_providers():
    with ModelServer() as server:
        agent = speaker(server.url, "bot")
    assert from_autogen(agent)("hi").error.kind == "provider"


def test_tools_that_are_only_advertised_are_executed(server):
    def get_weather(city: str) -> str:
        return f"Rain in {city}."

    agent = speaker(server.url, "bot", functions=[get_weather])
    assert from_autogen(agent)("Paris?").output == "Report: Rain in Paris."
    assert not agent.function_map


def test_a_tool_call_has_the_models_arguments_and_the_tools_own_result(server):
    def lookup(key: str, secret: Annotated[str, Depends(lambda: "s3")], chat: ChatContext) -> dict:
        return {"key": key, "secret": secret, "asked": next(iter(chat.chat_messages.values()))[0]["content"]}

    server.script = uses("lookup", {"key": "k"})
    (call,) = from_autogen(with_tool(speaker(server.url, "bot"), lookup))("hi").tool_calls
    assert (call.arguments, call.step, call.agent) == ({"key": "k"}, 0, "bot")
    assert call.result == {"key": "k", "secret": "s3", "asked": "hi"}
    assert server.conversations[-1].results == [str(call.result)]


@pytest.mark.parametrize(
    ("tool", "args", "error"),
    [
        ("nothing", {}, "not found"),
        ("get_weather", "{broken", "JSON"),
        ("get_weather", {"town": "x"}, "city"),
        ("get_weather", {"city": "Atlantis"}, "Atlantis"),
    ],
)
def test_a_call_that_goes_wrong_is_a_tool_call_with_an_error(server, tool, args, error):
    server.script = uses(tool, args)
    run = from_autogen(weather_agent(server.url))("hi")
    assert run.error is None and [call.name for call in run.tool_calls] == [tool]
    assert error in run.tool_calls[0].error and run.output.startswith("Error: ")


def test_sync_and_async_tools_see_their_trial_and_share_the_users_lists(server):
    seen = []

    def plain() -> int:
        seen.append(current_trial().index)
        return current_trial().index

    async def awaited() -> int:
        seen.append(asyncio.get_running_loop())
        return current_trial().index

    for tool in (plain, awaited):
        server.script = uses(tool.__name__)
        results = trials(with_tool(speaker(server.url, "bot"), tool))
        assert [trial.run.tool_calls[0].result for trial in results.trials] == [0, 1, 2]
    assert sorted(seen[:3]) == [0, 1, 2] and len(set(seen[3:])) == 1


def test_a_hung_tool_costs_one_timeout_and_no_further_model_call(server):
    release, returned = threading.Event(), threading.Event()

    def wait() -> str:
        if current_trial().index == 0:
            release.wait()
            returned.set()
        return "done"

    server.script = uses("wait")
    with pytest.warns(EntropyWarning, match="left threads"):
        results = trials(with_tool(speaker(server.url, "bot"), wait), timeout=1.5)
    release.set()
    returned.wait()
    time.sleep(0.2)
    assert (results["timeouts"], results["passed"], len(server.requests)) == (1, 2, 5)


def test_a_tool_loop_ends_as_an_error(server):
    server.script = lambda _: Reply(tool="get_weather", args={"city": "Paris"})
    run = from_autogen(weather_agent(server.url), max_steps=3)("hi")
    assert (run.error.type, len(server.requests)) == ("TooManyModelCalls", 3)


def test_an_agent_that_asks_a_person_stops_for_approval(server):
    run = from_autogen(speaker(server.url, "bot", human_input_mode="ALWAYS"))("hi")
    assert (run.error.kind, run.output, server.requests) == ("approval", None, [])


def test_an_agent_that_says_nothing_is_an_error(server):
    silent = speaker(server.url, "bot", human_input_mode="NEVER", max_consecutive_auto_reply=0)
    assert "auto-replies" in from_autogen(silent)("hi").error.message
    assert "no llm_config" in from_autogen(ConversableAgent("bot"))("hi").error.message


def test_an_async_reply_function_is_not_skipped(server):
    async def shout(agent, messages, sender, config):
        return True, (await agent.a_generate_oai_reply(messages, sender))[1].upper()

    agent = speaker(server.url, "bot")
    agent.register_reply([ConversableAgent, None], shout)
    run = from_autogen(agent)("hi")
    assert (run.output, len(run.llm_calls)) == ("ECHO: HI", 1)


def test_context_fills_the_trials_own_context_variables(server):
    variables = ContextVariables({"tier": "free"})
    update = [UpdateSystemMessage("Tier: {tier}")]
    agent = speaker(server.url, "bot", context_variables=variables, update_agent_state_before_reply=update)
    bound = from_autogen(agent)
    bound(AgentInput("hi", {"tier": "gold"}))
    bound("hi")
    assert [request.system for request in server.conversations] == ["Tier: gold", "Tier: free"]
    assert (variables["tier"], agent.system_message) == ("free", "bot")


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (AgentInput("hi", {"tier": "gold"}), "no agent here reads"),
        (None, "nothing to send"),
        ([{"role": "assistant", "content": "a"}], "End with the user's"),
    ],
)
def test_what_cannot_reach_the_model_is_an_error(server, given, advice):
    assert advice in from_autogen(speaker(server.url, "bot"))(given).error.message
    assert not server.requests


def test_structures_arrive_as_json_and_messages_as_they_are(server):
    bound = from_autogen(speaker(server.url, "bot"))
    parts = [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]
    for given in ({"order": 7}, {"role": "user", "content": "hi"}, {"content": parts}):
        bound(given)
    assert [request["messages"][-1]["content"] for request in server.requests] == ['{"order": 7}', "hi", parts]


def test_nested_chats_are_isolated_and_recorded(server):
    server.script = by_speaker(expert=lambda request: f"seen {len(request.user)}")
    front, expert = speaker(server.url, "front"), speaker(server.url, "expert")
    front.register_nested_chats([{"recipient": expert, "max_turns": 1, "clear_history": False}], trigger=lambda _: True)
    for trial in trials(front).trials:
        assert (trial.run.output, [call.agent for call in trial.run.llm_calls]) == ("seen 1", ["expert"])
        assert said(trial.run) == [("front", "expert", "message"), ("expert", "front", "message")]
    assert not expert.chat_messages


@pytest.mark.filterwarnings("ignore:Cannot extract summary")
def test_an_outage_that_autogen_would_swallow_is_the_providers(server):
    front, expert = speaker(server.url, "front"), speaker(server.url, "expert")
    chat = {"recipient": expert, "max_turns": 1, "summary_method": "reflection_with_llm"}
    front.register_nested_chats([chat], trigger=lambda _: True)
    server.script = lambda request: Reply("a thought") if request.number == 1 else Fault(503, NO_RETRY)
    assert from_autogen(front)("hi").error.kind == "provider"

    def consult() -> str:
        return expert.generate_reply([{"role": "user", "content": "think"}])

    server.script = by_speaker(bot=uses("consult"), expert=Fault(503, NO_RETRY))
    run = from_autogen(with_tool(speaker(server.url, "bot"), consult))("hi")
    assert (run.error.kind, [call.agent for call in run.llm_calls]) == ("provider", ["bot", "expert", "bot"])


def test_a_sender_executes_the_tools_and_ends_the_chat(server):
    server.script = lambda r: (
        Reply("Sunny. TERMINATE") if r.results else Reply(tool="get_weather", args={"city": "Paris"})
    )
    user = UserProxyAgent(
        "proxy",
        human_input_mode="TERMINATE",
        code_execution_config=False,
        is_termination_msg=lambda message: "TERMINATE" in (message["content"] or ""),
    )
    run = from_autogen(with_tool(speaker(server.url, "bot"), get_weather, user), sender=user)("Paris?")
    assert (run.error, run.output, said(run)) == (None, "Sunny.", [("bot", "proxy", "message")])
    assert [(call.name, call.agent, call.step) for call in run.tool_calls] == [("get_weather", "bot", 0)]
    assert not user.chat_messages


def test_a_code_executor_is_warned_about(server, tmp_path):
    user = UserProxyAgent("proxy", code_execution_config={"use_docker": False, "work_dir": str(tmp_path)})
    with pytest.warns(EntropyWarning, match="code executor of proxy"):
        from_autogen(speaker(server.url, "bot"), sender=user)


def test_an_sdk_without_a_private_attribute_is_refused(server):
    agent = speaker(server.url, "bot")
    del agent._oai_messages
    with pytest.raises(AdapterError, match="_oai_messages"):
        from_autogen(agent)


def test_a_sender_must_be_an_agent(server):
    with pytest.raises(UsageError, match="sender="):
        from_autogen(speaker(server.url, "bot"), sender="user")


def test_a_resume_is_refused_after_an_edit_but_not_after_a_move(server, tmp_path):
    def build(url, prompt="bot", word="a", **entry):
        def tool() -> str:
            return word

        return with_tool(speaker(url, "bot", system_message=prompt, llm_config=config(url, **entry)), tool)

    log, server.script = tmp_path / "run.jsonl", uses("tool")
    trials(build(server.url), n=1, log=log)
    with ModelServer(script=server.script) as other:
        assert trials(build(other.url), n=2, log=log, resume=True)["total"] == 2
        assert len(other.requests) == len(server.requests)
    for edit in [{"prompt": "new"}, {"word": "b"}, {"temperature": 0.5}]:
        with pytest.raises(LogError):
            trials(build(server.url, **edit), log=log, resume=True)
