import asyncio
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode

import entropy_otel
from entropy import (
    AgentRun,
    Case,
    Dataset,
    EntropyWarning,
    LLMCall,
    Message,
    RunError,
    Suite,
    ToolCall,
    Turn,
    current_trial,
    record,
)
from entropy_otel._timeline import timeline

T0 = 1_700_000_000
EVENTS = (
    LLMCall("gpt-4o", "user: SECRET", "", 100, 5, 250, cached_tokens=80, cache_write_tokens=3, started_at=T0 + 0.25),
    ToolCall("search", {"q": "SECRET"}, {"hits": ["SECRET"]}, latency_ms=125, id="c1", agent="a", started_at=T0 + 0.5),
    Message("a", "b", "SECRET", "handoff", started_at=T0 + 0.75),
    LLMCall("claude-x", "user: SECRET", "SECRET", 120, 7, 500, started_at=T0 + 1),
)


@pytest.fixture
def spans_of(provider, exporter):
    def run(agent, case=None, trials=1, content=False, **settings):
        entropy_otel.enable(provider, capture_content=content)
        results = Suite(**settings).run(agent, Dataset([case or Case("q")]), trials=trials, progress=False)
        assert not [note for note in results.notes if "observer" in note]
        return exporter.get_finished_spans()

    return run


def returning(events=EVENTS, **fields):
    def researcher(text):
        return AgentRun(
            **{"input": text, "output": "SECRET", "latency_ms": 2000, "started_at": T0} | fields, events=events
        )

    return researcher


def everything(spans):
    return "".join(span.to_json() for span in spans).lower()


def as_json(value):
    return json.loads(json.dumps(value, default=dict))


def message(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def test_a_trial_is_an_agent_span_over_its_calls(spans_of):
    *calls, root = spans_of(returning())
    assert [(span.name, span.kind) for span in (root, *calls)] == [
        ("invoke_agent researcher", SpanKind.INTERNAL),
        ("chat gpt-4o", SpanKind.CLIENT),
        ("execute_tool search", SpanKind.INTERNAL),
        ("chat claude-x", SpanKind.CLIENT),
    ]
    assert root.parent is None
    assert [span.parent for span in calls] == [root.context] * 3
    assert dict(calls[0].attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 80,
        "gen_ai.usage.cache_write.input_tokens": 3,
        "entropy.turn": 0,
        "entropy.position": 0,
    }
    assert dict(calls[1].attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "search",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.agent.name": "a",
        "entropy.turn": 0,
        "entropy.position": 1,
    }
    assert (root.attributes["gen_ai.usage.input_tokens"], root.attributes["gen_ai.usage.output_tokens"]) == (220, 12)
    handoff = root.events[0].attributes
    assert [handoff[f"entropy.message.{part}"] for part in ("kind", "sender", "recipient")] == ["handoff", "a", "b"]


def test_attribute_names_are_those_of_the_conventions(spans_of):
    spans = spans_of(returning(), Case("q", expected="no"), content=True)
    used = {name for span in spans for part in (span, *span.events) for name in part.attributes if "gen_ai" in name}
    # The package stops at the release before 0.1.0, which renamed cache_creation.
    known = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI")}
    assert used - known == {"gen_ai.usage.cache_write.input_tokens"}


def test_spans_have_the_times_of_the_calls_and_not_of_the_export(spans_of):
    spans = spans_of(returning())
    times = [(round(s.start_time / 1e6) - T0 * 1000, (s.end_time - s.start_time) / 1e6) for s in spans]
    assert times == [(250, 250), (500, 125), (1000, 500), (0, 2000)]
    assert not any("entropy.time_estimated" in span.attributes for span in spans)


def test_calls_with_no_start_follow_each_other_and_say_so(spans_of):
    *calls, root = spans_of(returning((LLMCall("m", latency_ms=300), ToolCall("t", latency_ms=200), ToolCall("u"))))
    assert [((s.start_time - root.start_time) / 1e6, (s.end_time - root.start_time) / 1e6) for s in calls] == [
        (0, 300),
        (300, 500),
        (500, 500),
    ]
    assert all(span.attributes["entropy.time_estimated"] for span in calls)


def test_a_run_with_no_start_ends_when_it_is_exported(spans_of):
    before = time.time_ns()
    (root,) = spans_of(returning((), started_at=None))
    assert before <= root.end_time <= time.time_ns()
    assert root.end_time - root.start_time == 2e9


moments = st.none() | st.floats() | st.floats(T0, T0 + 9)
lengths = st.none() | st.floats() | st.floats(0, 9000)


@given(moments, lengths, st.lists(st.tuples(moments, lengths), max_size=5))
def test_any_times_give_calls_that_lie_within_the_run(began, length, calls):
    events = tuple(ToolCall("t", started_at=start, latency_ms=took) for start, took in calls)
    whole, parts = timeline(AgentRun(started_at=began, latency_ms=length, events=events))
    assert whole.start <= whole.end < 2**64
    assert all(whole.start <= part.start <= part.end <= whole.end for part in parts)


def test_unknown_figures_are_left_out_and_never_zero(spans_of):
    call, root = spans_of(returning((LLMCall("local"),)))
    assert not [name for span in (call, root) for name in span.attributes if "usage" in name or "cost" in name]
    assert call.attributes["gen_ai.provider.name"] == "unknown"


def test_the_mean_score_is_the_success_rate(spans_of):
    async def agent(_):
        index = current_trial().index
        if index == 2:
            raise KeyError("x")
        await asyncio.sleep(60 * (index == 3))
        return ["1", "0", "", "", "not a number"][index]

    spans = spans_of(agent, Case("q", check=lambda answer: int(answer) == 1), trials=5, timeout=1, concurrency=5)
    spans = sorted(spans, key=lambda span: span.attributes["entropy.trial.index"])
    assert {span.events[-1].name for span in spans} == {"gen_ai.evaluation.result"}
    grades = [span.events[-1].attributes for span in spans]
    assert [g["gen_ai.evaluation.score.label"] for g in grades] == ["pass", "fail", "error", "timeout", "check_error"]
    assert [g["gen_ai.evaluation.score.value"] for g in grades] == [1, 0, 0, 0, 0]
    assert [g.get("error.type") for g in grades] == [None] * 4 + ["check_error"]
    # A wrong answer or a broken check is no failure of the agent's operation.
    assert [span.attributes.get("error.type") for span in spans] == [None, None, "KeyError", "TimeoutError", None]
    assert [span.status.status_code is StatusCode.ERROR for span in spans] == [False, False, True, True, False]
    assert len({span.context.trace_id for span in spans}) == 5


def test_the_grade_survives_more_messages_than_a_span_holds(spans_of):
    (root,) = spans_of(returning((Message("a", "b"),) * 200))
    assert root.dropped_events and root.events[-1].name == "gen_ai.evaluation.result"


def test_a_retried_trial_is_exported_once(spans_of):
    outage = RunError(type="RateLimitError", kind="provider", retry_after=0, status_code=429)
    runs = iter([AgentRun(error=outage, events=[LLMCall(error="HTTP 429")]), AgentRun(output="ok")])
    (root,) = spans_of(lambda _: next(runs))
    assert (root.attributes["entropy.trial.status"], root.attributes["entropy.trial.retries"]) == ("passed", 1)


def raising(text):
    record(ToolCall("lookup", error="KeyError: SECRET"))
    record(ToolCall("lookup", error="Secret: no such customer"))
    record(LLMCall("m", error="SECRET"))
    raise ValueError("SECRET")


@pytest.mark.parametrize("content", [False, True])
@pytest.mark.parametrize(
    ("agent", "case"),
    [
        (returning(), Case("SECRET question", expected="other SECRET")),
        (raising, Case("q")),
        (lambda _: "SECRET", Case("q", check=int)),
        (lambda _: "a", Case("SECRET")),
    ],
    ids=["wrong answer", "errors", "check error", "case id"],
)
def test_nothing_that_was_said_is_exported_unless_asked_for(spans_of, agent, case, content):
    assert ("secret" in everything(spans_of(agent, case, content=content))) == content


def test_failed_calls_keep_the_type_of_their_error(spans_of):
    spans = spans_of(raising)
    assert [span.attributes["error.type"] for span in spans] == ["KeyError", "_OTHER", "_OTHER", "ValueError"]
    assert {span.status.status_code for span in spans} == {StatusCode.ERROR}


def test_cases_can_be_told_apart_without_their_words(provider, exporter):
    entropy_otel.enable(provider)
    dataset = Dataset([Case("secret a"), Case("secret a"), Case("secret b"), Case("secret c", id="refund-late")])
    Suite().run(len, dataset, trials=1, progress=False)
    ids = [span.attributes["entropy.case.id"] for span in exporter.get_finished_spans()]
    assert len(set(ids)) == 4 and ids[-1] == "refund-late"
    assert all(case.id.endswith(shown) and "secret" not in shown for case, shown in zip(dataset, ids, strict=True))


def test_content_is_structured_as_the_conventions_ask(spans_of):
    _, tool, chat, root = spans_of(returning(), Case("q", expected="Oslo"), content=True)
    assert as_json(root.attributes["gen_ai.input.messages"]) == [message("user", "q")]
    assert as_json(root.attributes["gen_ai.output.messages"]) == [message("assistant", "SECRET")]
    assert as_json(chat.attributes["gen_ai.input.messages"]) == [message("user", "user: SECRET")]
    assert as_json(tool.attributes["gen_ai.tool.call.arguments"]) == {"q": "SECRET"}
    assert as_json(tool.attributes["gen_ai.tool.call.result"]) == {"hits": ["SECRET"]}
    assert root.events[0].attributes["entropy.message.text"] == "SECRET"
    assert "Oslo" in root.events[-1].attributes["gen_ai.evaluation.explanation"]


def test_a_conversation_is_one_span_with_its_turns(spans_of):
    def agent(text, history=()):
        record(ToolCall("shout"))
        return text.upper()

    *calls, root = spans_of(agent, Case(turns=["a", Turn("b")]), content=True)
    assert [span.attributes["entropy.turn"] for span in calls] == [0, 1]
    said = [message("user", "a"), message("assistant", "A"), message("user", "b")]
    assert as_json(root.attributes["gen_ai.input.messages"]) == said
    assert as_json(root.attributes["gen_ai.output.messages"]) == [message("assistant", "B")]


def test_values_that_otlp_cannot_hold_become_text(spans_of):
    tool, _ = spans_of(returning((ToolCall("t", {"n": 2**70, "s": "é\ud800"}, {3, 1}),)), content=True)
    assert as_json(tool.attributes["gen_ai.tool.call.arguments"]) == {"n": str(2**70), "s": "é?"}
    assert as_json(tool.attributes["gen_ai.tool.call.result"]) == [1, 3]


def test_trials_join_a_span_that_is_open_around_the_run(spans_of, provider):
    with provider.get_tracer("test").start_as_current_span("nightly") as outer:
        spans = spans_of(str.upper, trials=3)
    assert [span.parent for span in spans] == [outer.get_span_context()] * 3


def test_a_provider_that_raises_is_noted_and_harms_no_trial(provider):
    class Broken(SpanProcessor):
        def on_start(self, span, parent_context=None):
            raise OSError("disk full")

    provider.add_span_processor(Broken())
    entropy_otel.enable(provider)
    with pytest.warns(EntropyWarning, match="disk full"):
        results = Suite().run(str.upper, Dataset([Case("a", expected="A")]), trials=3, progress=False)
    assert results["passed"] == 3
    assert sum("otel" in note and "disk full" in note for note in results.notes) == 1


def test_content_is_exported_with_its_secrets_masked(spans_of, monkeypatch):
    def agent(text):
        monkeypatch.setenv("SHOP_API_KEY", key := "FAKE-shop-key")
        record(LLMCall("m", f"user: {key}", key, 1, 1))
        record(ToolCall("fetch", {"password": "FAKE", "n": 1}, [key], error="https://a.test/?token=FAKE12345"))
        record(Message("a", "b", key))
        return key

    exported = everything(spans_of(agent, Case("q", expected="ok"), content=True))
    assert "fake" not in exported and "token=[redacted]" in exported
