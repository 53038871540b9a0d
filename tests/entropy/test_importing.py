"""Records and files that other tools made."""

import pytest

from entropy import LogError, Results, UsageError, hookimpl, register_plugin
from entropy.sdk import ImportedRun
from entropy_core import plugins

ASK = {"role": "user", "content": "Refund 7."}
DONE = {"role": "assistant", "content": "Done."}
ARGS = {"order": 7}
CALL = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
USES = {
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": ARGS}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
    ],
    "function_call": [
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"role": "function", "name": "refund", "content": "ok"},
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
    ],
    "langchain": [
        {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c", "name": "refund", "args": ARGS}]}},
        {"type": "tool", "tool_call_id": "c", "content": "ok"},
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": {"result": "ok"}}}]},
    ],
    "bedrock": [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "refund", "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "ok"}]}}]},
    ],
    "tau2": [
        {"role": "assistant", "tool_calls": [{"id": "c", "name": "refund", "arguments": ARGS}]},
        {"role": "tool", "id": "c", "content": "ok", "error": False},
    ],
    "inspect": [
        {"role": "assistant", "tool_calls": [{"id": "c", "function": "refund", "arguments": ARGS}]},
        {"role": "tool", "tool_call_id": "c", "function": "refund", "content": "ok"},
    ],
}


def trial_of(**record):
    return Results.from_records([{"case_id": 1, "passed": True, **record}]).trials[0]


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_tool_calls_are_kept_in_every_form_of_message(use):
    run = trial_of(messages=[ASK, *use, DONE]).run
    assert [(event.type, event.turn) for event in run.events] == [("llm_call", 0), ("tool_call", 0), ("llm_call", 0)]
    assert [(call.name, call.arguments, call.result) for call in run.tool_calls] == [("refund", ARGS, "ok")]
    assert (run.input, run.output) == ("Refund 7.", "Done.")


@pytest.mark.parametrize("call", [{"name": "refund", "args": ARGS}, {"name": "refund", "input": ARGS}, CALL])
def test_arguments_are_kept_under_any_usual_key(call):
    assert [(call.name, call.arguments) for call in trial_of(tools=[call]).run.tool_calls] == [("refund", ARGS)]


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "refund", "parameters": {}}},
        {"type": "function", "name": "refund"},
        {"name": "refund", "input_schema": {}},
        {"name": "refund", "description": "Refund an order."},
        {"toolSpec": {"name": "refund"}},
        {"type": "web_search"},
    ],
)
def test_a_tools_definition_is_no_call(definition):
    assert trial_of(messages=[ASK, DONE], tools=[definition]).path == ()


@pytest.mark.parametrize(
    "record",
    [
        {"input_tokens": 30, "output_tokens": 4, "cost": 0.5},
        {"usage": {"prompt_tokens": 30, "completion_tokens": 4}, "cost": 0.5, "messages": [ASK, DONE]},
        {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 4}, "cost": 0.5},
        {"messages": [ASK, DONE | {"usage": {"prompt_tokens": 15, "completion_tokens": 2}, "cost": 0.25}] * 2},
        {"messages": [ASK, DONE | {"usage_metadata": {"input_tokens": 30, "output_tokens": 4}}], "cost": 0.5},
    ],
)
def test_tokens_and_cost_are_kept(record):
    trial = trial_of(**record)
    assert (trial.input_tokens, trial.output_tokens, trial.cost) == (30, 4, 0.5)


def test_the_customers_last_message_and_the_system_prompt_are_kept():
    run = trial_of(messages=[{"role": "system", "content": "Be brief."}, ASK, DONE, ASK | {"content": "Thanks"}]).run
    assert [(event.type, event.turn) for event in run.events] == [("llm_call", 0), ("message", 1)]
    assert (run.metadata, run.output, run.messages[0].text) == ({"system": "Be brief."}, "Done.", "Thanks")


def test_a_conversation_that_ends_with_a_tools_result_has_no_earlier_reply_as_its_answer():
    run = trial_of(messages=[ASK, DONE | {"content": "Which order?"}, ASK, *USES["anthropic"]]).run
    assert (run.output, run.events[-1].result) == (None, "ok")


def test_a_structured_answer_is_kept_as_text():
    assert trial_of(messages=[ASK, DONE | {"content": {"refunded": True}}]).run.output == '{"refunded": true}'


def test_ids_that_merge_and_trials_that_repeat_get_a_note():
    def notes(*pairs):
        return Results.from_records({"case_id": id, "trial": n, "passed": True} for id, n in pairs).notes

    assert notes((1, 0), (1, 1), ("a", 0)) == ()
    assert "such as '1', are given both as text and" in notes((1, 0), ("1", 1))[0]
    assert "Trial '0' of case '1' is given more than once" in notes((1, 0), (1, 0))[0]


def test_a_plugin_opens_its_own_kind_of_file(tmp_path, monkeypatch):
    class Tally:
        @hookimpl
        def entropy_open_results(self, path):
            marks = path.read_text()
            records = [{"case_id": "a", "passed": mark == "+"} for mark in marks]
            return ImportedRun(records, agent_name="tally", trials=4) if set(marks) <= set("+-") else None

        @hookimpl
        def entropy_result_formats(self):
            return ["tallies"]

    monkeypatch.setattr("importlib_metadata.entry_points", lambda group: [])
    monkeypatch.setattr(plugins, "_manager", None)
    register_plugin(Tally())
    (tmp_path / "tally").write_text("++-")
    results = Results.load(tmp_path / "tally")
    assert (results.agent_name, results["passed"], results["total"], results.complete) == ("tally", 2, 3, False)
    (tmp_path / "other").write_text("?")
    with pytest.raises(LogError, match=r"can be opened are tallies\..*install the import extra: .*\[import\]"):
        Results.load(tmp_path / "other")


def test_a_tool_call_with_no_name_is_refused():
    with pytest.raises(UsageError, match="Record 0: a tool call .* has no name"):
        trial_of(messages=[ASK, DONE | {"tool_calls": [{"id": "c", "function": {"arguments": "{}"}}]}])
