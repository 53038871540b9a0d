"""An adapter opens a span for a model call, and the wire fills it from the request that is sent inside."""

import asyncio
import contextvars

import openai
import pytest

from entropy import Case, Suite
from entropy.sdk import BaseAdapter
from entropy_testing import Fault, ModelServer, Reply, Usage
from raw_loops import client_of

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")


def echo(talk):
    """A reply's input tokens are the length of the question, and the shortest question is answered last."""
    if talk.user[0] == "fail":
        return Fault(400)
    return Reply(talk.user[0], usage=Usage(len(talk.user[0]), 1), delay=0.05 / len(talk.user[0]))


def calls_of(work, **settings):
    """The model calls of a trial whose adapter runs ``await work(builder, ask)``."""
    with ModelServer(script=echo) as server:
        client = client_of(server, openai.AsyncOpenAI)

        async def ask(text):
            await client.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": text}])

        class Adapter(BaseAdapter):
            async def _invoke(self, input):
                builder = self._create_builder()
                await work(builder, ask)
                return builder.build()

        return Suite(**settings).run(Adapter(), [Case("x")], trials=1).trials[0].run.llm_calls


def usage(calls):
    return [(call.agent, call.input_tokens) for call in calls]


def test_a_span_needs_only_the_agents_name():
    async def work(builder, ask):
        with builder.start_llm_call(agent="writer") as call:
            await ask("abc")
        call.finish()

    (call,) = calls_of(work)
    assert (call.agent, call.model, call.input_text, call.output_text) == ("writer", "gpt-4o-mini", "user: abc", "abc")
    assert (call.input_tokens, call.output_tokens) == (3, 1) and call.cost


def test_spans_that_are_open_at_once_each_get_their_own_request():
    async def work(builder, ask):
        async def one(name):
            call = builder.start_llm_call(agent=name)
            await asyncio.sleep(0.05 / len(name))  # so that requests go out in the opposite order
            await ask(name)
            call.finish()

        await asyncio.gather(*map(one, ["a", "bb", "ccc"]))

    assert usage(calls_of(work)) == [("a", 1), ("bb", 2), ("ccc", 3)]


def test_each_request_of_a_span_is_a_call_of_its_agent():
    async def work(builder, ask):
        call = builder.start_llm_call(agent="writer")
        with pytest.raises(openai.BadRequestError):
            await ask("fail")
        await ask("a")
        await ask("bb")
        call.finish()

    calls = calls_of(work)
    assert usage(calls) == [("writer", None), ("writer", 1), ("writer", 2)]
    assert [bool(call.error) for call in calls] == [True, False, False]


def test_a_model_off_the_wire_does_not_take_the_request_of_a_parallel_lane():
    async def work(builder, ask):
        async def local():
            with builder.lane("fork", "local"):
                call = builder.start_llm_call(agent="local")
                await answered.wait()
                call.finish("abc")

        async def remote():
            with builder.lane("fork", "remote"):
                await ask("abc")
                answered.set()

        answered = asyncio.Event()
        await asyncio.gather(local(), remote())

    assert usage(calls_of(work)) == [("local", None), (None, 3)]


def test_a_model_off_the_wire_keeps_its_usage_if_another_is_called_inside_its_span():
    async def work(builder, ask):
        call = builder.start_llm_call("in-house", agent="local")
        await ask("abc")
        call.finish(input_tokens=50, output_tokens=9)

    assert usage(calls_of(work)) == [("local", 50), (None, 3)]


@pytest.mark.parametrize("ending", ["finish", "fail"])
def test_a_span_that_was_opened_in_another_context_counts_once(ending):
    async def work(builder, ask):
        call = contextvars.copy_context().run(builder.start_llm_call, agent="writer")
        await ask("abc")
        getattr(call, ending)("the framework's own words")

    assert usage(calls_of(work)) == [("writer", 3)]


def test_spans_that_are_opened_together_for_a_batch_count_once_each():
    async def work(builder, ask):
        calls = {text: builder.start_llm_call(agent=text) for text in ["a", "bb", "ccc"]}
        await asyncio.gather(*map(ask, calls))
        for text, call in calls.items():
            call.finish(text)

    assert usage(calls_of(work)) == [("a", 1), ("bb", 2), ("ccc", 3)]


def test_with_the_wire_off_a_span_has_the_adapters_usage_and_error():
    async def work(builder, ask):
        for text in ("abc", "fail"):
            with builder.start_llm_call(agent="writer") as call:
                await ask(text)
            call.finish(input_tokens=4, output_tokens=2)

    first, second = calls_of(work, wire=False)
    assert (first.input_tokens, first.error) == (4, None) and "BadRequestError" in second.error
