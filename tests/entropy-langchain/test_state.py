import asyncio
import threading

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langsmith import tracing_context
from langsmith.utils import tracing_is_enabled

from entropy import Case, EntropyWarning, LogError, Suite, from_langchain
from entropy_testing import ModelServer, Reply
from langchain_agents import chat, converse


@pytest.fixture
def global_cache():
    set_llm_cache(cache := InMemoryCache())
    yield cache
    set_llm_cache(None)


@pytest.mark.parametrize("own", [False, True])
def test_trials_bypass_a_warm_cache_and_leave_it_as_it_was(server, global_cache, own):
    server.script = lambda request: Reply("AB"[request.number % 2])
    cache = InMemoryCache() if own else None
    model = chat(server.url, cache=cache)
    cached = model.invoke("hi").text
    results = Suite().run(model, [Case("hi")], trials=10)
    assert (len(server.requests), results["behavioral_entropy"]) == (11, 1)
    assert model.cache is cache and get_llm_cache() is global_cache
    assert (model.invoke("hi").text, len(server.requests)) == (cached, 11)


async def test_code_outside_a_trial_keeps_its_cache_meanwhile(server, global_cache):
    model, started, done = chat(server.url), asyncio.Event(), asyncio.Event()

    async def wait(_):
        started.set()
        await done.wait()

    trial = asyncio.create_task(from_langchain(RunnableLambda(wait)).run("hi"))
    await started.wait()
    await model.ainvoke("hi")
    await model.ainvoke("hi")
    done.set()
    assert (await trial).error is None
    assert len(server.requests) == 1


def test_a_cache_that_cannot_be_reached_is_named_and_its_tokens_are_not_counted(server):
    cache = InMemoryCache()
    agent = from_langchain(RunnableLambda(lambda x: chat(server.url, cache=cache).invoke(x["input"])))
    assert agent("hi").input_tokens == 11
    with pytest.warns(EntropyWarning, match="answered from its cache"):
        assert agent("hi").input_tokens is None


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_message_history_lasts_for_one_trial(server):
    history = InMemoryChatMessageHistory()
    history.add_user_message("from before")
    prompt = ChatPromptTemplate([("placeholder", "{past}"), ("human", "{text}")])
    chain = RunnableWithMessageHistory(
        prompt | chat(server.url), lambda _: history, input_messages_key="text", history_messages_key="past"
    )
    results = converse(chain, "one", "two", trials=4)
    assert sorted(request.user for request in server.conversations) == [["one"]] * 4 + [["one", "two"]] * 4
    assert (results.notes, len(history.messages)) == ((), 1)


def test_a_history_that_the_users_code_keeps_is_warned_about():
    history = InMemoryChatMessageHistory()
    with pytest.warns(EntropyWarning, match="InMemoryChatMessageHistory"):
        from_langchain(RunnableLambda(lambda x: history.add_user_message(x["input"])))("hi")


def test_a_nested_call_with_callbacks_of_its_own_is_recorded_once(server):
    model = chat(server.url)
    runnable = RunnableLambda(lambda x: model.invoke(x["input"], {"callbacks": [BaseCallbackHandler()]}))
    assert [call.input_text for call in from_langchain(runnable)("hi").llm_calls] == ["user: hi"]


def test_a_thread_that_outlives_its_timeout_calls_no_more_models(server):
    model, release, ended = chat(server.url), threading.Event(), threading.Event()

    def slow(x):
        try:
            release.wait(30)
            model.invoke("late")
        finally:
            ended.set()

    with pytest.warns(EntropyWarning, match="threads running"):
        assert Suite(timeout=0.5).run(RunnableLambda(slow), [Case("hi")], trials=1)["timeouts"] == 1
    release.set()
    assert ended.wait(30)
    assert server.requests == []


def test_langsmith_is_off_unless_asked_for():
    class Probe(Runnable):
        """It starts no callbacks, and so no LangSmith client."""

        def invoke(self, input, config=None):
            return tracing_is_enabled()

    with tracing_context(enabled=True):
        assert [from_langchain(Probe(), tracing=tracing)("hi").output for tracing in (False, True)] == [False, True]


async def test_a_stream_has_its_tokens_and_leaves_the_model_as_it_was(server):
    model = chat(server.url)
    events = [event async for event in from_langchain(model).run_stream("hello there")]
    assert sum(event.type == "text_delta" for event in events) == 3
    assert (events[-1].data.input_tokens, model.stream_usage) == (11, None)


def test_a_resume_is_refused_after_an_edit_but_not_after_a_change_of_server(server, tmp_path):
    def run(url, text="Q: {input}", trials=2, resume=True, **options):
        chain = ChatPromptTemplate.from_template(text) | chat(url, **options)
        return Suite(seed=1).run(chain, [Case("hi")], trials, log=tmp_path / "run.jsonl", resume=resume)

    run(server.url, trials=1, resume=False)
    with pytest.raises(LogError):
        run(server.url, "Question: {input}")
    with pytest.raises(LogError):
        run(server.url, temperature=0.3)
    with ModelServer() as other:
        assert run(other.url, api_key="another")["passed"] == 2
        assert len(other.requests) == 1
