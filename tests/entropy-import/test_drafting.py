"""``draft_cases`` and ``entropy cases``."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entropy import AgentRun, Dataset, Results, ToolCall, UsageError
from entropy_cli import main
from entropy_import import draft_cases


def traces(*runs, input="Refund order 7", **fields):
    """Each run is a list of (name, arguments, step)."""
    made = [AgentRun(input=input, events=[ToolCall(n, a, step=step) for n, a, step in run]) for run in runs]
    return [{"case_id": "c", "passed": True, "run": run, **fields} for run in made]


def drafted(records):
    return draft_cases(Results.from_records(records))[0].expected_tools


def test_a_case_expects_the_calls_and_arguments_that_never_vary():
    one = [("log", {}, 0), ("find", {"q": "7"}, 1), ("refund", {"order": 7, "to": {"id": 1, "at": 1}, "full": True}, 2)]
    two = [("find", {"q": "#7"}, 0), ("refund", {"order": 7, "to": {"id": 1, "at": 2}, "full": 1}, 1), ("log", {}, 2)]
    assert drafted(traces(one, two)) == ("find", ("refund", {"order": 7, "to": {"id": 1}}))


def test_the_calls_of_one_reply_agree_in_any_order():
    oslo, lima = ("weather", {"city": "Oslo"}), ("weather", {"city": "Lima"})
    assert drafted(traces([(*oslo, 0), (*lima, 0)], [(*lima, 0), (*oslo, 0)])) == (oslo, lima)


def test_failed_traces_failed_calls_and_handoffs_are_not_expected():
    events = [ToolCall("transfer_to_billing"), ToolCall("refund", {"n": 1}, error="no"), ToolCall("refund", {"n": 2})]
    passed = {"case_id": "c", "passed": True, "run": AgentRun(input="Refund", events=events)}
    assert drafted([passed, *traces([], passed=False)]) == (("refund", {"n": 2}),)


def test_secrets_reach_no_case():
    key = "sk-proj-" + "a1B2c3D4" * 6
    results = Results.from_records(traces([("login", {"user": "ann", "token": key}, 0)], input=f"Use {key}"))
    (case,) = draft_cases(results)
    assert (case.input, case.expected_tools) == ("Use [redacted]", (("login", {"user": "ann"}),))
    assert "masked" in case.tags and results.rescore([case])["passed"] == 1


def test_traces_without_inputs_are_refused():
    with pytest.raises(UsageError, match="No trace holds its input"):
        drafted(traces([], input=None))


VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.5, float("nan"), "", "1", "00501", "[1]", "\u2028"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=3,
)
CALLS = st.tuples(st.sampled_from("ab"), st.dictionaries(st.sampled_from("xy"), VALUES), st.none() | st.integers(0, 2))


@settings(max_examples=40)
@given(st.lists(st.lists(CALLS, max_size=5), min_size=1, max_size=3))
def test_every_trace_passes_the_case_that_was_drafted_from_it(runs):
    results = Results.from_records(traces(*runs))
    assert results.rescore(draft_cases(results))["passed"] == len(runs)


def trajectory(*said):
    call = {"tool_call_id": "c", "function_name": "search", "arguments": {"q": said[0]}}
    answer = {"source": "agent", "message": "Ok", "tool_calls": [call]}
    steps = [step for text in said for step in ({"source": "user", "message": text}, answer)]
    return json.dumps({"schema_version": "ATIF-v1.6", "agent": {"name": "a"}, "steps": steps})


def test_the_command_writes_what_run_and_rescore_take_and_never_overwrites(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    odd = ' {"a": 1}\u2028\x1b[2J\ud83d'
    (tmp_path / "t.jsonl").write_text("\n".join(trajectory(*said) for said in (["00501"], ["00501"], [odd, "Bye"])))
    (tmp_path / "drafted_agent.py").write_text(
        "from entropy import ToolCall, record\n"
        "def agent(text, history):\n"
        "    record(ToolCall('search', {'q': history[0]['content'] if history else text}))\n"
        "    return 'Ok'\n"
    )
    assert main(["cases", "t.jsonl", "-o", "cases.jsonl"]) == 0
    assert "Wrote 2 draft cases to cases.jsonl, from 3 trials.\nReview them" in capfd.readouterr().out
    single, conversation = cases = Dataset.load("cases.jsonl")
    assert (single.input, [turn.input for turn in conversation.turns]) == ("00501", [odd, "Bye"])
    assert Results.load("t.jsonl").rescore(cases)["passed"] == 3
    assert main(["run", "drafted_agent:agent", "cases.jsonl", "--trials", "2"]) == 0
    assert "4/4 passed" in capfd.readouterr().out
    (tmp_path / "cases.jsonl").write_text("reviewed")
    assert main(["cases", "t.jsonl"]) == main(["cases", "t.jsonl", "-o", "cases.csv"]) == 2
    assert (tmp_path / "cases.jsonl").read_text() == "reviewed" and not (tmp_path / "cases.csv").exists()
