"""Spans with OpenInference's attributes, as the OpenTelemetry SDK and Phoenix write them."""

import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from entropy import Results

CALL = "llm.output_messages.1.message.tool_calls.0.tool_call"
ASKS = {
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.content": "Use the context. Question: Weather in Oslo?",
    "llm.output_messages.0.message.contents.0.message_content.type": "reasoning",
    "llm.output_messages.0.message.contents.0.message_content.text": "Hmm.",
    f"{CALL}.id": "c",
    f"{CALL}.function.name": "weather",
    f"{CALL}.function.arguments": '{"city": "Oslo"}',
}
ANSWERS = {
    "llm.input_messages.10.message.tool_call_id": "c",
    "llm.input_messages.10.message.content": "sun",
    "llm.output_messages.0.message.contents.0.message_content.type": "text",
    "llm.output_messages.0.message.contents.0.message_content.text": "Sunny.",
}
USAGE = {"llm.model_name": "m", "llm.token_count.prompt": 100, "llm.token_count.completion": 10, "llm.cost.total": 0.5}


def as_console(span):
    return span.to_json()


def as_phoenix_api(span):
    made = json.loads(span.to_json())
    kind = made["attributes"].pop("openinference.span.kind")
    return json.dumps({"data": [made | {"span_kind": kind, "status_code": made.pop("status")["status_code"]}]})


def as_dataframe_row(span):
    made, lists = json.loads(span.to_json()), {}
    row = {f"context.{name}": value for name, value in made["context"].items()} | {"parent_id": made["parent_id"]}
    for name, value in made["attributes"].items():
        if "_messages." in name:
            _, column, index, rest = name.split(".", 3)
            lists.setdefault(f"attributes.llm.{column}", {}).setdefault(index, {})[rest] = value
        else:
            row[f"attributes.{name}"] = value
    times = {"start_time": span.start_time / 1e6, "end_time": span.end_time / 1e6}
    return json.dumps(row | times | {column: list(items.values()) for column, items in lists.items()})


@pytest.fixture
def load(tmp_path):
    def load(root, *inner, form=as_console):
        kept, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(kept))
        tracer = provider.get_tracer("test")
        with tracer.start_as_current_span("app", attributes={"openinference.span.kind": "CHAIN"} | root):
            for kind, name, attributes in inner:
                tracer.start_span(name, attributes={"openinference.span.kind": kind} | attributes).end()
        (tmp_path / "spans").write_text("\n".join(map(form, kept.get_finished_spans())))
        return Results.load(tmp_path / "spans")

    return load


@pytest.mark.parametrize("form", [as_console, as_phoenix_api, as_dataframe_row])
def test_the_question_is_the_applications_and_a_tools_span_is_the_call_that_was_asked_for(load, form):
    tool = ("TOOL", "SimpleTool", {"tool.name": "weather", "input.value": "Oslo", "output.value": "ToolMessage(sun)"})
    inner = ("LLM", "chat", ASKS | USAGE), tool, ("LLM", "chat", ANSWERS | USAGE)
    (trial,) = load({"input.value": "Weather in Oslo?"}, *inner, form=form).trials
    assert (trial.run.input, trial.run.output) == ("Weather in Oslo?", "Sunny.")
    assert [(c.name, c.arguments, c.result) for c in trial.run.tool_calls] == [("weather", {"city": "Oslo"}, "sun")]
    assert (trial.input_tokens, trial.output_tokens, trial.cost) == (200, 20, 1.0)


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        ({"messages": [["user", "Hi"]]}, "Hi"),
        ({"messages": [{"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": "Hi"}}]}, "Hi"),
        ({"user_id": "u", "new_message": {"role": "user", "parts": [{"text": "Hi"}]}}, "Hi"),
        ({"task": "Hi", "stream": False, "images": None}, "Hi"),
        ({"args": [], "kwargs": {"text": "Hi"}}, "Hi"),
        ({"order": 7, "reason": "late"}, {"order": 7, "reason": "late"}),
        ({"ctx": "<workflows.Context object at 0x7f>"}, "From the model"),
    ],
)
def test_a_frameworks_wrapping_is_no_part_of_the_input(load, given, asked):
    call = ("LLM", "chat", {"llm.input_messages.0.message.content": "From the model"})
    assert load({"input.value": json.dumps(given)}, call).trials[0].run.input == asked


def test_content_that_was_hidden_is_not_taken_for_a_question(load):
    hidden = {"input.value": "__REDACTED__", "output.value": "__REDACTED__"}
    results = load(hidden, ("LLM", "chat", hidden | {"llm.input_messages.0.message.content": "__REDACTED__"}))
    assert (results.trials[0].run.input, results.trials[0].run.output) == (None, None)
    assert "without their messages" in results.notes[0]


def test_llamaindexs_helper_is_no_model_call(load):
    results = load({}, ("LLM", "OpenAI._prepare_chat_with_tools", {}), ("LLM", "OpenAI.achat", ASKS | USAGE))
    assert results["input_tokens"] == 100
