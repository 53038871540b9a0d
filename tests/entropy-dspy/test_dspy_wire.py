"""The wire sees DSPy's own HTTP client, also where a plain function calls it."""

from dataclasses import replace

import dspy
import pytest

from dspy_kit import model
from entropy import Case, Suite, wrap
from entropy.sdk import Interceptor, intercepted
from entropy_replay import replay
from entropy_testing import Drop, Reply

CASES = [Case("Capital?", expected="Oslo")]


@pytest.mark.parametrize(
    ("name", "options", "dialect"),
    [
        ("openai/gpt-4o-mini", {"model_type": "chat"}, "chat"),
        ("openai/gpt-4o-mini", {"model_type": "responses"}, "responses"),
        ("anthropic/claude-sonnet-4-5", {}, "anthropic"),
        ("gemini/gemini-2.5-flash", {}, "gemini"),
    ],
)
def test_each_api_is_read_and_sent_again_after_a_drop(server, name, options, dialect):
    server.script = lambda request: Drop() if request.number == 1 else Reply("Oslo")
    lm = model(server.url, name, **options)
    (trial,) = Suite().run(lambda text: lm(text), CASES, trials=1).trials
    assert [(call.output_text, call.input_tokens) for call in trial.run.llm_calls] == [("Oslo", 11)]
    assert [request.dialect for request in server.conversations] == [dialect] * 2


def test_the_trials_that_its_cache_answers_for_a_plain_function_are_undecided(server):
    server.script, lm = lambda _: Reply("Oslo"), model(server.url, model_type="chat")
    results = Suite(concurrency=1).run(lambda text: lm(text)[0], CASES, trials=4)
    assert [trial.undecided for trial in results.trials] == [False, True, True, True]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_stream_is_recorded_and_replayed(server, is_async):
    class Asks(dspy.Module):
        def forward(self, text):
            return dspy.Prediction(answer=lm(text)[0])

        async def aforward(self, text):
            return dspy.Prediction(answer=(await lm.acall(text))[0])

    async def agent(text):
        return [piece async for piece in dspy.streamify(Asks(), is_async_program=is_async)(text=text)][-1].answer

    server.script, lm = lambda _: Reply("Oslo"), model(server.url, model_type="chat", cache=False)
    recorded = Suite().run(agent, CASES, trials=2)
    assert [(trial.passed, trial.input_tokens) for trial in recorded.trials] == [(True, 11)] * 2
    assert replay(agent, CASES, recorded)["passed"] == 2
    assert [request.stream for request in server.conversations] == [True, True]


def test_a_reply_that_an_interceptor_cuts_off_is_dspys_own_transport_error(server):
    class Cutting(Interceptor):
        def after_model(self, request, reply):
            return replace(reply, body=reply.body[:20], cut=True)

    lm = model(server.url, cache=False)
    error = intercepted(wrap(lambda text: lm(text)), lambda trial: Cutting())("Capital?").error
    assert error.type == "LMTransportError" and len(server.conversations) == 1
