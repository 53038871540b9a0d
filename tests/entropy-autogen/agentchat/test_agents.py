import asyncio
import subprocess
import sys
import threading

import pytest
from autogen_agentchat.agents import AssistantAgent, BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.tools import AgentTool
from autogen_core.memory import ListMemory, Memory, MemoryContent, MemoryQueryResult, UpdateContextResult
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_core.models import UserMessage
from autogen_core.tools import BaseTool, FunctionTool, StaticWorkbench
from autogen_ext.models.cache import ChatCompletionCache
from autogen_ext.models.replay import ReplayChatCompletionClient
from pydantic import BaseModel

from autogen_agentchat_kit import client, speaker, weather_agent, with_tools
from autogen_checks import NO_RETRY, by_speaker, said, trials, uses
from entropy import AdapterError, AgentInput, Case, EntropyWarning, LogError, UsageError, current_trial, from_autogen
from entropy_testing import Call, Fault, ModelServer, Reply, Usage, get_weather


def test_listing_adapters_imports_no_autogen():
    code = "import sys, entropy\n"
    code += "print('autogen' in entropy.list_adapters(), {'autogen', 'autogen_core'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True set()\n"


@pytest.mark.parametrize(
    ("options", "problem"),
    [({"agent": len}, "not a builtin"), ({"max_steps": 0}, "max_steps"), ({"sender": "me"}, "classic")],
)
def test_bad_arguments_are_refused(server, options, problem):
    with pytest.raises(UsageError, match=problem):
        from_autogen(**{"agent": speaker(server.url, "bot")} | options)


def test_an_sdk_without_a_private_attribute_is_refused(server):
    agent = speaker(server.url, "bot")
    del agent._model_context._messages
    with pytest.raises(AdapterError, match="_messages"):
        from_autogen(agent)


async def test_a_used_agent_starts_from_its_initial_messages_and_is_left_as_it_was(server):
    context = BufferedChatCompletionContext(9, initial_messages=[UserMessage(content="example", source="user")])
    model = client(server.url)
    agent = speaker(server.url, "bot", model, model_context=context)
    await agent.run(task="earlier")
    before = await agent.save_state(), model.total_usage()
    run = await from_autogen(agent).run("hi")
    assert (run.output, run.messages) == ("echo: hi", ())
    assert run.llm_calls[0].input_text == "system: bot\nuser: example\nuser: hi"
    assert (await agent.save_state(), model.total_usage()) == before


def test_a_cache_does_not_answer_for_the_model(server):
    server.script = lambda request: Reply("AB"[request.number % 2])
    results = trials(speaker(server.url, "bot", ChatCompletionCache(client(server.url))), n=10, concurrency=1)
    assert (len(server.requests), results["behavioral_entropy"]) == (10, 1)


def test_each_trial_replays_from_the_start():
    agent = AssistantAgent("bot", ReplayChatCompletionClient(["one", "two"]))
    assert [t.run.turn_outputs for t in trials(agent, Case(turns=["a", "b"])).trials] == [("one", "two")] * 3


def test_a_list_memory_is_the_trials_own_even_to_tools(server):
    memory = ListMemory(memory_contents=[MemoryContent(content="given", mime_type="text/plain")])

    async def remember() -> int:
        await memory.add(MemoryContent(content="new", mime_type="text/plain"))
        return len(memory.content)

    server.script = uses("remember")
    results = trials(with_tools(server.url, remember, memory=[memory]), concurrency=1)
    assert ([trial.run.output for trial in results.trials], len(memory.content)) == (["2"] * 3, 1)
    assert "given" in str(server.requests[0])


def test_a_store_that_cannot_be_copied_is_named(server):
    class VectorStore(Memory):
        async def update_context(self, model_context):
            return UpdateContextResult(memories=MemoryQueryResult(results=[]))

        query = add = clear = close = None

    with pytest.warns(EntropyWarning, match="VectorStore of bot"):
        results = trials(speaker(server.url, "bot", memory=[VectorStore()]), n=1)
    assert any("VectorStore" in note for note in results.notes)


class Counting(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self, model=None, tool=None):
        super().__init__("counter", "Counts what it has heard.")
        self.heard, self.model, self.tool = [], model, tool

    async def on_messages(self, messages, cancellation_token):
        self.heard += messages
        if self.model:
            await self.model.create([message.to_model_message() for message in self.heard])
            await self.tool.run_json({"city": "Paris"}, cancellation_token)
        return Response(chat_message=TextMessage(content=str(len(self.heard)), source=self.name))

    async def on_reset(self, cancellation_token):
        self.heard.clear()


def test_an_agent_of_the_users_own_class_is_reset_and_recorded(server):
    agent = Counting(client(server.url), FunctionTool(get_weather, "Weather."))
    agent.heard.append(TextMessage(content="earlier", source="user"))
    for trial in trials(agent).trials:
        assert (trial.run.output, [event.type for event in trial.run.events]) == ("1", ["llm_call", "tool_call"])
    assert len(agent.heard) == 1


def test_an_object_that_such_an_agent_holds_is_named():
    agent = Counting()
    agent.flag = threading.Event()
    with pytest.warns(EntropyWarning, match=r"counter\.flag \(a Event\)"):
        from_autogen(agent)


class Verdict(BaseModel):
    ok: bool


def test_structured_output_is_the_users_object(server):
    server.script = lambda _: Reply('{"ok": true}', usage=Usage(100, 5, cached=80))
    run = from_autogen(speaker(server.url, "bot", output_content_type=Verdict))("hi")
    assert (run.output, run.llm_calls[0].cached_tokens) == (Verdict(ok=True), 80)


def test_structures_arrive_as_json_and_messages_as_they_are(server):
    bound = from_autogen(speaker(server.url, "bot"))
    bound({"order": 7})
    bound([TextMessage(content="a", source="ann"), TextMessage(content="b", source="bob")])
    assert [request.user for request in server.conversations] == [['{"order": 7}'], ["a", "b"]]


def test_context_is_refused_and_never_dropped(server):
    run = from_autogen(speaker(server.url, "bot"))(AgentInput("hi", {"tier": "gold"}))
    assert "context (tier)" in run.error.message and not server.requests


def test_a_dead_endpoint_is_the_providers():
    with ModelServer() as server:
        agent = speaker(server.url, "bot")
    assert from_autogen(agent)("hi").error.kind == "provider"


def test_without_reflection_the_tools_result_is_the_answer(server):
    run = from_autogen(speaker(server.url, "bot", tools=[get_weather]))("Paris?")
    assert (run.output, len(run.llm_calls)) == (get_weather("Paris"), 1)


@pytest.mark.parametrize(
    ("tool", "args", "error"),
    [
        ("nothing", {}, "not found"),
        ("get_weather", "{broken", "Expecting"),
        ("get_weather", {"town": "x"}, "ValidationError"),
        ("get_weather", {"city": "Atlantis"}, "Atlantis"),
    ],
)
def test_a_call_that_goes_wrong_is_a_tool_call_with_an_error(server, tool, args, error):
    server.script = uses(tool, args)
    run = from_autogen(weather_agent(server.url))("hi")
    assert run.error is None and [(call.name, call.step) for call in run.tool_calls] == [(tool, 0)]
    assert error in run.tool_calls[0].error


def test_a_tool_object_keeps_its_own_state_and_its_own_result(server):
    class Judge(BaseTool):
        calls = 0

        async def run(self, args, cancellation_token):
            self.calls += 1
            return args

    tool = Judge(Verdict, Verdict, "judge", "Judges.")
    server.script = uses("judge", {"ok": True})
    results = trials(speaker(server.url, "bot", workbench=StaticWorkbench([tool])))
    assert ([t.run.tool_calls[0].result for t in results.trials], tool.calls) == ([Verdict(ok=True)] * 3, 3)


def test_parallel_calls_keep_their_own_results(server):
    async def nap(seconds: float) -> float:
        await asyncio.sleep(seconds)
        return seconds

    calls = [Call("nap", {"seconds": 0.05}), Call("nothing"), Call("nap", {"seconds": 0})]
    server.script = lambda request: Reply("done") if request.results else Reply(calls=calls)
    run = from_autogen(with_tools(server.url, nap))("hi")
    assert [(call.result, bool(call.error)) for call in run.tool_calls] == [(0.05, False), (None, True), (0, False)]


def test_a_hung_sync_tool_costs_one_timeout_and_the_others_see_their_trial(server):
    release = threading.Event()

    def wait() -> int:
        if current_trial().index == 0:
            release.wait()
        return current_trial().index

    server.script = uses("wait")
    with pytest.warns(EntropyWarning, match="left threads"):
        results = trials(with_tools(server.url, wait), timeout=1.5)
    release.set()
    assert [(trial.status, trial.run.output) for trial in results.trials] == [
        ("timeout", None),
        ("passed", "1"),
        ("passed", "2"),
    ]


def test_an_agent_used_as_a_tool_is_a_tool_call(server):
    server.script = by_speaker(bot=uses("expert", {"task": "think"}), expert="a thought")
    agent = with_tools(server.url, AgentTool(speaker(server.url, "expert"), return_value_as_last_message=True))
    for trial in trials(agent).trials:
        assert (trial.run.output, said(trial.run)) == ("a thought", [])
        assert ([call.agent for call in trial.run.llm_calls], trial.path) == (["bot", "expert", "bot"], ("expert",))
        assert [(call.arguments, call.result) for call in trial.run.tool_calls] == [({"task": "think"}, "a thought")]
    assert {tuple(r.user) for r in server.conversations if r.system == "expert"} == {("think",)}


@pytest.mark.parametrize(("status", "kind"), [(503, "provider"), (400, None)])
def test_a_delegates_outage_is_the_providers_and_its_other_errors_go_to_the_model(server, status, kind):
    server.script = by_speaker(bot=uses("expert", {"task": "think"}), expert=Fault(status, NO_RETRY))
    run = from_autogen(with_tools(server.url, AgentTool(speaker(server.url, "expert"))))("hi")
    assert (run.error and run.error.kind, len(server.requests)) == (kind, 3)
    assert [(call.name, str(status) in call.error) for call in run.tool_calls] == [("expert", True)]


def test_a_method_that_names_an_outer_client_is_recorded(server):
    model = client(server.url)

    class Asking(Counting):
        async def on_messages(self, messages, cancellation_token):
            await model.create([messages[0].to_model_message()])
            return await super().on_messages(messages, cancellation_token)

    run = from_autogen(Asking())("hi")
    assert (run.output, run.input_tokens) == ("1", 11)


def test_an_agent_that_a_tool_calls_is_isolated_and_recorded(server):
    expert = speaker(server.url, "expert")

    async def consult() -> str:
        return (await expert.run(task="think")).messages[-1].content

    server.script = by_speaker(bot=uses("consult"), expert="a thought")
    for trial in trials(with_tools(server.url, consult), concurrency=1).trials:
        assert [call.agent for call in trial.run.llm_calls] == ["bot", "expert", "bot"]
    assert len({str(r.body) for r in server.conversations if r.system == "expert"}) == 1


def test_a_resume_is_refused_after_an_edit_but_not_after_a_move(server, tmp_path):
    def build(url, prompt="bot", word="a", **settings):
        def tool() -> str:
            return word

        return speaker(url, "bot", client(url, **settings), system_message=prompt, tools=[tool], max_tool_iterations=2)

    log, server.script = tmp_path / "run.jsonl", uses("tool")
    trials(build(server.url), n=1, log=log)
    with ModelServer(script=server.script) as other:
        assert trials(build(other.url), n=2, log=log, resume=True)["total"] == 2
        assert len(other.requests) == len(server.requests)
    for edit in [{"prompt": "new"}, {"word": "b"}, {"temperature": 0.5}]:
        with pytest.raises(LogError):
            trials(build(server.url, **edit), log=log, resume=True)
