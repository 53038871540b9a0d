import dataclasses
import enum
import threading

import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy import (
    AdapterError,
    AgentRun,
    LLMCall,
    Message,
    RunError,
    ToolCall,
    Trace,
    TraceBuilder,
    UsageError,
    as_text,
    printable,
)


def test_a_run_needs_only_input_and_output():
    first, second = AgentRun(run_id="", input="a", output={"n": 1}), AgentRun(input="a", output="b")
    assert Trace is AgentRun
    assert len({first.run_id, second.run_id, ""}) == 3
    assert AgentRun(run_id="mine").run_id == "mine"
    assert (first.input_text, first.output_text, first.final_output) == ("a", '{"n": 1}', {"n": 1})


@pytest.mark.parametrize("record", [AgentRun(), LLMCall(), ToolCall("t"), Message("a", "b")])
def test_records_are_frozen(record):
    with pytest.raises(pydantic.ValidationError):
        record.started_at = 1.0


def test_views_derive_from_one_ordered_tuple():
    events = LLMCall("m", "q", "", 10, 2), ToolCall("t", {"a": 1}), Message("a", "b"), LLMCall("m", "q", "x", 20, 3)
    run = AgentRun(events=list(events))
    assert run.events == events
    assert (run.llm_calls, run.tool_calls, run.messages) == ((events[0], events[3]), events[1:2], events[2:3])
    assert (run.input_tokens, run.output_tokens) == (30, 5)


def test_unknown_usage_is_none_and_never_a_partial_sum():
    known = LLMCall(input_tokens=10, output_tokens=2)
    assert AgentRun().input_tokens is None
    assert AgentRun(events=[known, LLMCall()]).input_tokens is None
    assert AgentRun(events=[known, LLMCall(error="429")]).input_tokens == 10


def test_raise_for_error():
    AgentRun(output="fine").raise_for_error()
    run = AgentRun(error=KeyError("gone"))
    with pytest.raises(AdapterError, match="KeyError: 'gone'") as raised:
        run.raise_for_error()
    assert raised.value.trace is run


def test_calls_keep_the_place_where_they_started():
    builder = TraceBuilder("default")
    builder.start_llm_call().finish("", input_tokens=1, output_tokens=1, tool_call_ids=["a", "b"])
    slow, quick = builder.start_tool_call("slow", '{"x": 1}', id="a"), builder.start_tool_call("quick", "{x", id="b")
    quick.finish(1)
    slow.fail(ValueError("no"))
    slow.finish("only the first ending counts")
    builder.start_llm_call("other")
    run = builder.build()
    assert [(c.name, c.arguments, c.step, c.error) for c in run.tool_calls] == [
        ("slow", {"x": 1}, 0, "ValueError: no"),
        ("quick", {"input": "{x"}, 0, None),
    ]
    assert [(c.model, c.error is None) for c in run.llm_calls] == [("default", True), ("other", False)]


def test_a_built_run_is_the_same_as_a_validated_one():
    builder = TraceBuilder(input="q")
    builder.add_tool_call(ToolCall("t"))
    run = builder.build()
    assert run == AgentRun.model_validate_json(run.model_dump_json()) == run.model_copy(update={"input": "q"})
    assert list(vars(run)) == list(AgentRun.model_fields)


def test_usage_reported_as_zeros_is_unknown():
    builder = TraceBuilder()
    builder.start_llm_call().finish("hi", input_tokens=0, output_tokens=0)
    assert builder.build().input_tokens is None


def test_a_tool_that_mutates_its_arguments_does_not_rewrite_the_trace():
    builder, arguments = TraceBuilder(), {"items": [1], "lock": threading.Lock()}
    builder.start_tool_call("t", arguments).finish()
    arguments["items"].append(2)
    assert builder.build().tool_calls[0].arguments["items"] == [1]


def test_only_events_can_be_added():
    with pytest.raises(UsageError, match="not dict"):
        TraceBuilder().add({"name": "t"})


@pytest.mark.parametrize(
    "text",
    [
        "Incorrect API key provided: hunter2hunter2",
        "GET /v1?key=hunter2hunter2 failed",
        "Authorization: Bearer hunter2hunter2",
        "http://me:hunter2hunter2@localhost/v1",
        "bad sk-hunter2hunter2",
    ],
)
def test_errors_do_not_keep_keys(text):
    error = RunError.from_exception(ValueError(text))
    assert "hunter2" not in error.message + error.traceback


def test_structures_read_as_json():
    class Colour(enum.Enum):
        RED = "red"

    @dataclasses.dataclass
    class Answer:
        colour: Colour
        scores: object

    assert as_text(Answer(Colour.RED, np.array([1, 2]))) == '{"colour": "red", "scores": [1, 2]}'
    assert [as_text(value) for value in (None, 4, Colour.RED, "é")] == ["", "4", "red", "é"]


@given(st.text(st.characters(), max_size=30), st.integers(5, 20))
def test_printable_text_is_one_safe_line(text, limit):
    shown = printable(text + "\x1b[2J\n\ud800", limit)
    assert len(shown) <= limit
    assert shown.encode().decode().splitlines() == [shown]
    assert "\x1b" not in shown
