"""Real files of other tools give the figures that their makers publish, with every message and tool call."""

import json

import pytest

from entropy import Results, as_text
from entropy_import import draft_cases
from simulated import modes as simulation


def texts_of(run):
    return "\n".join([run.metadata.get("system", ""), *(text for event in run.events for text in said(event))])


def said(event):
    if event.type == "llm_call":
        return event.input_text, event.output_text
    return (event.text,) if event.type == "message" else (event.error or as_text(event.result),)


def assert_whole(results, runs, key):
    for run in runs:
        trial = results.cases[str(run["task_id"])].trials[run["trial"]]
        asked = [call for message in run[key] for call in message.get("tool_calls") or ()]
        assert [call.id for call in trial.run.tool_calls] == [call["id"] for call in asked]
        answers = [message["content"] for message in run[key] if message["role"] == "tool"]
        assert [call.error or call.result for call in trial.run.tool_calls] == answers
        text, at = texts_of(trial.run), 0
        for message in run[key]:
            at = text.index(message["content"] or "", at)


def test_tau_bench_gives_its_published_pass_hat_k(shared):
    path = shared / "data/tau-bench/gpt-4o-airline.json"
    results = Results.load(path)
    assert [round(results.pass_hat_k(k), 3) for k in (1, 2, 3, 4)] == [0.420, 0.273, 0.220, 0.200]
    assert (results["total"], len(results.cases), results.notes) == (200, 50, ())
    assert_whole(results, json.loads(path.read_bytes()), "traj")


def test_tau2_bench_gives_its_published_pass_rate_and_costs(shared):
    path = shared / "data/tau2-bench/gpt-4.1-telecom.json"
    results, runs = Results.load(path), json.loads(path.read_bytes())["simulations"]
    assert (results.pass_hat_k(1), results["total"], results.complete) == (pytest.approx(0.8), 20, True)
    assert results["cost"] == pytest.approx(sum(run["agent_cost"] for run in runs))
    used = [message["usage"] for run in runs for message in run["messages"] if message["role"] == "assistant"]
    assert results["input_tokens"] == sum(usage["prompt_tokens"] for usage in used)
    assert_whole(results, runs, "messages")


def test_an_inspect_log_gives_the_accuracy_and_tokens_in_its_header(shared):
    results = Results.load(shared / "data/inspect/two-epochs.eval")
    assert [results[key] for key in ("success_rate", "total", "input_tokens", "output_tokens")] == [0.75, 4, 252, 6]
    assert (list(results.cases), results.cases["2"].trials[0].run.output) == (["1", "2"], "No.")


@pytest.mark.parametrize(("with_actions", "least_explained"), [(True, 0.9), (False, 0.6)])
def test_tau_benchs_failures_are_explained_by_the_calls_that_write(shared, with_actions, least_explained):
    counts = simulation.on_tau_bench(shared / "data/tau-bench/gpt-4o-airline.json", with_actions)
    assert counts["explained"] >= least_explained * counts["failures"]
    assert counts["right"] >= 0.95 * counts["claims"]


def test_a_tau_bench_trial_that_was_cut_off_says_so(shared):
    results = Results.load(shared / "data/tau-bench/gpt-4o-airline.json")
    cut = {(trial.case_id, trial.index) for trial in results.trials if "cut off" in trial.reason}
    assert cut == {("33", 0), ("2", 1), ("9", 2), ("9", 3), ("46", 3)}


@pytest.mark.parametrize(
    ("name", "asked", "answers", "path", "tokens"),
    [
        ("otlp_logfire_evals", "Capital of Norway?", ["Oslo", "Cusco", "Mombasa"], (), (33, 21)),
        ("otlp_logfire_structured", "Capital", ['{"city": "Oslo"}', '{"city": "Bergen"}'], (), (22, 14)),
        ("otlp_openinference", "What is the weather", ["Report: It is sunny"] * 2, ("get_weather",), (44, 28)),
        ("tempo_otlp", "list all helm releases", ["There are two"], ("helm_list_releases",), (4648, 129)),
        ("langfuse_trace", "What's the weather", ["The weather in Tokyo"], ("get_weather",), (140, 44)),
        ("atif_trajectory", "Create a file", ["All done!"], ("str_replace_editor", "finish"), (220, 80)),
    ],
)
def test_real_traces_give_their_questions_answers_tools_and_tokens(shared, name, asked, answers, path, tokens):
    results = Results.load(shared / f"data/traces/{name}.json")
    assert results.trials[0].run.input.startswith(asked)
    for trial, answer in zip(results.trials, answers, strict=True):
        assert trial.run.output_text.startswith(answer) and trial.path == path
    assert (results["input_tokens"], results["output_tokens"]) == tokens
    assert results.rescore(draft_cases(results))["passed"] == len(answers)
