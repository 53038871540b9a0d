"""Langfuse's downloads, replies of its API, and exports."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy import Case, Results, UsageError

ASK = {"role": "user", "content": "Weather in Oslo?"}
CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "weather", "arguments": '{"n": 1}'}}]}
TRACE = {"id": "t", "timestamp": "2025-01-01T10:00:00.000Z", "input": None, "output": None, "latency": 9}
SCORE = {"id": "s", "traceId": "t", "name": "toxicity", "value": 0, "source": "EVAL", "dataType": "NUMERIC"}


def observation(second, type, trace="t", **fields):
    times = {"startTime": f"2025-01-01T10:00:0{second}.000Z", "endTime": f"2025-01-01T10:00:0{second + 1}.000Z"}
    return {"id": f"o{second}", "traceId": trace, "type": type, **times, **fields}


USAGE = {"usageDetails": {"input": 60, "input_cached_tokens": 40, "output": 10, "total": 110}, "totalCost": 0.25}
ROWS = [
    observation(0, "GENERATION", input={"messages": [ASK]}, output=CALL, **USAGE),
    observation(1, "TOOL", name="weather", input={"args": [], "kwargs": {"n": 1}}, output="sun"),
    observation(2, "GENERATION", input=[ASK, CALL], output="Sunny.", **USAGE),
]
AS_TEXT = [row | {side: json.dumps(row[side]) for side in ("input", "output")} for row in ROWS]
BARE = [row | {"input": None, "output": None} for row in ROWS]


def snake(row):
    row = {re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key): value for key, value in row.items()}
    return row | {key: row[key].replace("T", " ").removesuffix("Z") for key in row if "time" in key}


@pytest.fixture
def load(tmp_path):
    def load(*files, **options):
        for number, lines in enumerate(files):
            (tmp_path / f"{number}.json").write_text("\n".join(map(json.dumps, lines)))
        return Results.load(tmp_path if files[1:] else tmp_path / "0.json", **options)

    return load


@pytest.mark.parametrize(
    "files",
    [
        [[{"trace": TRACE | {"observations": BARE, "scores": [SCORE]}, "observations": AS_TEXT}]],
        [[TRACE | {"observations": ROWS, "scores": [SCORE]}]],
        [[{"data": AS_TEXT[1:], "meta": {}}], [{"data": AS_TEXT[:1]}], [{"data": [SCORE]}]],
        [[snake(TRACE)], list(map(snake, AS_TEXT)), [snake(SCORE)]],
    ],
    ids=["download", "trace of the API", "pages of the API", "export"],
)
def test_each_form_gives_the_same_trial(load, files):
    (trial,) = load(*files).trials
    assert (trial.run.input, trial.run.output, trial.scores) == ("Weather in Oslo?", "Sunny.", {"toxicity": 0})
    assert [(c.name, c.arguments, c.result, c.step) for c in trial.run.tool_calls] == [("weather", {"n": 1}, "sun", 0)]
    assert (trial.input_tokens, trial.output_tokens, trial.cost) == (200, 20, 0.5)


def test_a_score_decides_a_pass_only_if_it_is_chosen(load):
    results = load([*ROWS, SCORE])
    assert results["ungraded_cases"] == 1 and "scorer=: 'toxicity'" in results.notes[0]
    assert load([*ROWS, SCORE], scorer="toxicity")["failed"] == 1
    category = SCORE | {"name": "verdict", "dataType": "CATEGORICAL", "value": 0, "stringValue": "pass"}
    assert load([*ROWS, category], scorer="verdict")["passed"] == 1


def test_a_trace_that_the_chosen_scorer_did_not_sample_is_no_pass(load):
    unscored = observation(4, "GENERATION", "other", input="Hi", output="Hello")
    results = load([*ROWS, unscored, SCORE | {"name": "right", "value": 1}], scorer="right")
    assert ([trial.status for trial in results.trials], results["success_rate"]) == (["passed", "check_error"], 0.5)


def test_a_session_is_a_conversation_that_passes_only_if_every_turn_does(load):
    turns = [
        observation(n, "GENERATION", str(n), sessionId="s", input=text, output="Ok") for n, text in enumerate("ab")
    ]
    scores = [SCORE | {"name": "right", "traceId": str(n), "value": n} for n in range(2)]
    (trial,) = load([*turns[::-1], *scores], scorer="right").trials
    assert (trial.run.input, trial.passed) == (["a", "b"], False)


@pytest.mark.parametrize(
    ("fields", "figures"),
    [
        ({"usageDetails": {}, "usage": {"input": 0, "output": 0}, "totalCost": 0}, (None, None)),
        ({"usageDetails": {"input": 100, "input_cached_tokens": 40, "output": 1, "total": 101}}, (100, None)),
        ({"usage": {"input": 7, "output": 1, "unit": "TOKENS"}, "calculatedTotalCost": 0.5}, (7, 0.5)),
        ({"usage": {"input": 7, "output": 1, "unit": "CHARACTERS"}}, (None, None)),
    ],
)
def test_tokens_count_once_and_what_langfuse_does_not_know_is_unknown(load, fields, figures):
    (trial,) = load([observation(0, "GENERATION", **fields)]).trials
    assert (trial.input_tokens, trial.cost) == figures


def test_a_root_observation_that_failed_is_an_error_whatever_the_model_said(load):
    root = observation(5, "SPAN", level="ERROR", statusMessage="KeyError: lost")
    (trial,) = load([TRACE, root, ROWS[2] | {"parentObservationId": "o5"}]).trials
    assert (trial.status, trial.run.error.type) == ("error", "KeyError")


def test_a_list_of_traces_without_observations_gives_answers_and_says_what_it_lacks(load):
    results = load([{"data": [TRACE | {"input": '"Hi"', "output": '"Hello"', "observations": ["o1"]}]}])
    assert [(t.run.input, t.run.output, t.latency_ms, t.input_tokens) for t in results.trials] == [
        ("Hi", "Hello", 9000, None)
    ]
    assert "no model call" in results.notes[0]
    assert results.rescore([Case("Hi", expected="Hello")])["passed"] == 1
    with pytest.raises(UsageError, match="its tools cannot be graded"):
        results.rescore([Case("Hi", expected_tools=["greet"])])


WORDS = st.sampled_from(
    [
        "role",
        "user",
        "content",
        "messages",
        "choices",
        "args",
        "kwargs",
        "type",
        "data",
        "lc",
        "id",
        "parts",
        "tool_calls",
    ]
)
DATA = st.recursive(
    WORDS | st.sampled_from([None, 1, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(["AGENT", "GENERATION", "TOOL"]), DATA, DATA)
def test_whatever_data_an_application_recorded_its_trace_opens(tmp_path_factory, type, input, output):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps([observation(0, type, input=input, output=output), ROWS[2]]))
    assert Results.load(path)["total"] == 1
