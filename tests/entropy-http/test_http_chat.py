"""The adapter reads chat replies by itself, since it needs the core alone. It must agree with the wire."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy.tools import read_completion
from entropy_http._answers import NoAnswer
from entropy_http._chat import read_chat

STREAM = "text/event-stream"
COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")


def stream(*deltas, end="stop"):
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": end}]
    return "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)


@given(
    st.lists(st.text(max_size=5), max_size=4),
    st.lists(st.tuples(st.sampled_from("ab"), st.dictionaries(st.text(max_size=3), st.integers())), max_size=3),
    st.integers(0, 12),
    st.booleans(),
)
def test_a_streams_text_and_tool_calls_are_put_together(texts, calls, cut, one_index):
    deltas = [{"content": text} for text in texts]
    for number, (name, arguments) in enumerate(calls):
        index, text = 0 if one_index else number, json.dumps(arguments)
        first = {"index": index, "id": f"call{number}", "function": {"name": name, "arguments": text[:cut]}}
        deltas += [
            {"tool_calls": [piece]} for piece in (first, {"index": index, "function": {"arguments": text[cut:]}})
        ]
    answer, asked = read_chat(STREAM, stream(*deltas), {})
    assert answer == "".join(texts)
    assert [(call.name, call.arguments) for call in asked] == calls


@pytest.mark.parametrize(
    "usage",
    [
        {},
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        {"prompt_tokens": 30, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 10}},
        {"prompt_tokens": 30, "completion_tokens": 4, "prompt_cache_hit_tokens": 10},
        {"prompt_tokens": 30, "completion_tokens": 4, "total_tokens": 134},
        {"prompt_tokens": 30, "completion_tokens": 4, "total_tokens": 44, "cache_read_input_tokens": 10},
        {"prompt_tokens": 30, "completion_tokens": 4, "total_tokens": 41, "cache_creation_input_tokens": 7},
    ],
)
def test_usage_is_counted_as_the_wire_counts_it(usage):
    body, about = json.dumps({"choices": [{"message": {"content": "x"}}], "usage": usage}), {}
    read_chat("application/json", body, about)
    reply = read_completion("chat", "application/json", body.encode())
    assert [about.get(name) for name in COUNTS] == [getattr(reply, name) for name in COUNTS]


@pytest.mark.parametrize("tail", ["", 'data: {"error": {"message": "overloaded"}}\n\n'])
def test_a_stream_that_stops_short_or_fails_is_no_answer(tail):
    with pytest.raises(NoAnswer):
        read_chat(STREAM, stream({"content": "Half of"}, end=None) + tail, {})
