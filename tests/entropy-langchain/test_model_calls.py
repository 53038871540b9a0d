"""Each model call counts once, with its own prompt and tokens, however LangChain runs its callbacks."""

from functools import partial

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda, RunnableParallel

from entropy import from_langchain
from entropy_testing import Reply, Usage, get_weather
from langchain_agents import chat

TEXTS = ["a", "bb", "ccc"]
PROMPTS = [[HumanMessage(text)] for text in TEXTS]


async def agenerate(model, _):
    await model.agenerate(PROMPTS)


async def abatch(model, _):
    await model.abatch(TEXTS)


async def astream(model, _):
    for text in TEXTS:
        async for _chunk in model.astream(text):
            pass


async def in_parallel(model, _):
    await RunnableParallel({text: (lambda _, text=text: text) | model for text in TEXTS}).ainvoke(None)


def generate(model, _):
    model.generate(PROMPTS)


def batch(model, _):
    model.batch(TEXTS)


@pytest.mark.parametrize("use", [generate, agenerate, batch, abatch, astream, in_parallel])
def test_each_call_has_its_own_prompt_and_tokens(server, use):
    server.script = lambda talk: Reply("ok", usage=Usage(len(talk.user[0]), 1), delay=0.05 / len(talk.user[0]))
    model = chat(server.url, stream_usage=True)
    calls = from_langchain(RunnableLambda(partial(use, model)), input_key=None)("go").llm_calls
    assert sorted((call.input_text, call.input_tokens) for call in calls) == [(f"user: {t}", len(t)) for t in TEXTS]
    assert {call.origin for call in calls} == {"reported"}


def test_a_model_in_the_process_and_one_on_the_wire_both_count(server):
    server.script = lambda talk: Reply("ok", usage=Usage(5, 1))
    both = RunnableParallel(local=FakeListChatModel(responses=["ok"], sleep=0.2), remote=chat(server.url))
    calls = from_langchain(both, input_key=None)("hi").llm_calls
    assert sorted((call.host is None, call.input_tokens) for call in calls) == [(False, 5), (True, None)]


def test_a_model_that_wraps_another_counts_once(server):
    inner = chat(server.url).bind_tools([get_weather])

    class Wrapper(BaseChatModel):
        @property
        def _llm_type(self):
            return "wrapper"

        def bind_tools(self, tools, **kwargs):
            return self

        def _generate(self, messages, *args, **kwargs):
            return ChatResult(generations=[ChatGeneration(message=inner.invoke(messages))])

    run = from_langchain(create_agent(Wrapper(), [get_weather]))("Weather in Paris?")
    assert (len(run.llm_calls), run.input_tokens, [call.step for call in run.tool_calls]) == (2, 22, [0])
