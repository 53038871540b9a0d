"""Named checks, scores, and failures by criterion."""

import asyncio

import numpy as np
import pytest
from scipy import stats

from entropy import (
    AgentRun,
    Case,
    Gate,
    Results,
    Score,
    Suite,
    ToolCall,
    Trial,
    Turn,
    UsageError,
    contains,
    current_trial,
    judged,
    record,
)
from entropy._results.scores import summarize_scores


def echo(text, history=()):
    return text


def only(case, agent=echo):
    (trial,) = Suite().run(agent, [case], trials=1).trials
    return trial


def broken(answer):
    raise RuntimeError("no judge")


def test_every_named_check_runs_and_a_failure_outranks_a_check_error():
    checks = {
        "broken": broken,
        "polite": contains("please"),
        "short": lambda a: len(a) < 9,
        "tone": lambda a: Score(0.7),
    }
    trial = only(Case("hi", check=checks, check_run={"quiet": lambda run: not run.tool_calls}))
    assert (trial.status, trial.criterion, trial.reason) == ("failed", "polite", "polite: expected 'please' in 'hi'")
    assert trial.scores == {"polite": 0, "short": 1, "tone": 0.7, "quiet": 1}
    trial = only(Case("please", check=checks))
    assert (trial.status, trial.reason) == ("check_error", "check broken raised RuntimeError: no judge")


def test_named_checks_run_after_another_criterion_has_failed_and_a_list_stops():
    ran = []
    trial = only(Case("hi", expected="ho", check={"tone": lambda a: Score(0.7)}, check_run=[ran.append]))
    assert (trial.criterion, trial.scores, ran) == ("expected 'ho'", {"tone": 0.7}, [])
    assert (only(Case("hi", check=[lambda a: True, lambda a: False, ran.append])).criterion, ran) == ("check 2", [])


def test_a_score_decides_only_if_it_says_whether_it_passed():
    def tone(answer):
        return Score(0.2, passed=False, reason="cold")

    assert only(Case("hi", expected="hi", check=lambda a: Score(0))).passed
    trial = only(Case("hi", check=tone))
    assert (trial.status, trial.reason, trial.scores) == ("failed", "cold", {"tone": 0.2})
    assert only(Case("hi", check=lambda a: Score(0) and True)).status == "check_error"


@pytest.mark.parametrize("arguments", [(float("nan"),), ("high",), (None,), (0.5, "too long"), (0.5, 0.7)], ids=repr)
def test_a_score_that_is_no_number_or_has_no_bool_is_refused(arguments):
    with pytest.raises(UsageError):
        Score(*arguments)


def test_a_score_of_several_turns_is_their_mean_also_after_a_failed_turn():
    length = {"length": lambda a: Score(len(a))}
    trial = only(Case(turns=[Turn("a", expected="b", check=length), Turn("abc", check=length)]))
    assert (trial.criterion, trial.scores) == ("turn 1: expected 'b'", {"length": 2})


def test_a_case_that_only_measures_is_ungraded_and_passes_no_gate(tmp_path):
    cases = [
        Case("a", id="a", check={"tone": lambda a: Score(0.1)}),
        Case("b", id="b", check=[len, lambda a: Score(1)]),
    ]
    results = Suite().run(echo, cases, trials=40, until=Gate(0.5), log=tmp_path / "run.jsonl")
    for found in (results, Results.load(tmp_path / "run.jsonl"), results.rescore(cases)):
        assert [info.graded for info in found.case_info.values()] == [False, True]
        assert (found.verdict.status, found["ungraded_cases"]) == ("inconclusive", 1)
        assert "1 case is ungraded" in found.summary()
        with pytest.raises(UsageError, match="ungraded"):
            found.assert_passes(0.5)


def test_the_mean_is_over_cases_and_the_summary_says_how_many_trials_had_none(tmp_path):
    def agent(text):
        if text == "0.2" and current_trial().index >= 2:
            raise RuntimeError
        return float(text)

    cases = [Case(text, check={"tone": Score, "high": lambda a: a > 0.5}) for text in ("0.2", "0.8")]
    results = Suite().run(agent, cases, trials=6, log=tmp_path / "run.jsonl")
    for found in (results, Results.load(tmp_path / "run.jsonl")):
        tone, high = found.scores["tone"], found.scores["high"]
        assert (tone.mean, tone.count, tone.missing) == (pytest.approx(0.5), 8, 4)
        assert high.ci[0] < high.mean == 0.5 < high.ci[1]
        assert "Mean scores: tone 0.5 (from 8 trials), high 0.5 (from 8 trials)" in found.summary()
        assert found.summary(full=True).count("8 trials of 2 cases; 4 had none") == 2


def scored(values):
    blank = Trial("a", 0, "passed", "", AgentRun())
    return summarize_scores([blank.replace(scores={"s": value}) for value in case] for case in values)["s"]


def test_the_interval_of_one_case_is_students_or_clopper_and_pearsons():
    values = [0.2, 0.9, 0.4, 0.5, 0.75]
    assert scored([values]).ci == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert scored([[1] * 7 + [0] * 3]).ci == pytest.approx(tuple(stats.binomtest(7, 10).proportion_ci()))
    assert scored([[0.5]]).ci is None


def test_values_that_agree_within_each_case_leave_room_for_a_rare_one():
    unseen = 1 - 0.025 ** (1 / 20)
    assert scored([[0.2] * 10, [0.8] * 10]).ci == pytest.approx((0.5 - 0.6 * unseen, 0.5 + 0.6 * unseen))
    steady = Suite().run(echo, [Case("hi", check=lambda a: Score(0.7))], trials=3)
    assert "0.700 (it never varied)" in steady.summary(full=True)


def test_a_check_that_hangs_hides_no_failure_and_loses_no_score():
    async def hangs(answer):
        await asyncio.Event().wait()

    checks = {"long": lambda a: len(a) > 2, "hangs": hangs}
    trials = Suite(timeout=1).run(echo, [Case("hi", check=checks), Case("hello", check=checks)], trials=1).trials
    assert [(trial.status, trial.scores) for trial in trials] == [("failed", {"long": 0}), ("check_error", {"long": 1})]


@pytest.mark.parametrize("sizes", [(10, 10, 10), (2, 3, 20), (1,) * 12], ids=str)
def test_the_interval_covers_the_mean_of_these_cases(sizes):
    rng = np.random.default_rng(0)
    shapes = [(2 + case % 3 * 2, 3) for case in range(len(sizes))]
    truth = np.mean([a / (a + b) for a, b in shapes])
    intervals = [scored([rng.beta(*s, n).tolist() for s, n in zip(shapes, sizes, strict=True)]).ci for _ in range(400)]
    assert np.mean([low <= truth <= high for low, high in intervals]) > 0.9


def test_rescoring_replaces_scores_and_shows_checks_the_case():
    results = Suite().run(echo, [Case("hi", check={"old": len})], trials=2)
    case = Case("hi", metadata={"goal": 3}, check={"new": lambda a: len(a) == current_trial().case.metadata["goal"]})
    assert [(t.scores, t.criterion) for t in results.rescore([case]).trials] == [({"new": 0}, "new")] * 2


@pytest.mark.parametrize(
    ("reply", "status", "scores"),
    [
        ("Warm enough.\n7", "passed", {"tone": 0.7}),
        ("<think>9</think>Score: 6/10", "failed", {"tone": 0.6}),
        ('{"score": 10}', "passed", {"tone": 1}),
        ("11", "check_error", {}),
        ("4/5", "check_error", {}),
        ("YES", "check_error", {}),
    ],
)
@pytest.mark.parametrize("in_async_check", [False, True])
def test_a_judge_gives_a_score(reply, status, scores, in_async_check):
    check = judged(lambda prompt: reply, "It is warm", threshold=0.7)

    async def outer(answer):
        return check(answer)

    trial = only(Case("hi", check={"tone": outer if in_async_check else check}))
    assert (trial.status, trial.scores) == (status, scores)


def test_a_judges_score_with_no_threshold_is_refused_by_a_gate_before_any_trial():
    case = Case("hi", check=judged(lambda prompt: "1", "It is warm", score=True))
    with pytest.raises(UsageError, match="ungraded"):
        Suite().run(broken, [case], until=Gate(0.5))


def test_failures_are_grouped_by_criterion_and_not_by_wording():
    def agent(text):
        index = current_trial().index
        record(ToolCall("look" if index else "guess"))
        return f"Refunded, take {index}"

    results = Suite().run(agent, [Case("q", id="a", expected_tools=["look"], check=contains("40"))], trials=6)
    groups = [(failure.criterion, len(failure.trials)) for failure in results.failures("a")]
    assert groups == [("contains('40')", 5), ("expected a call of look", 1)]
    assert results.failures("a")[0].sentence == "expected '40' in 'Refunded, take 1'; it called look (one example)"


def test_a_case_that_always_fails_a_check_of_the_run_shows_what_the_agent_did():
    def refunded(run):
        return False

    results = Suite().run(lambda _: record(ToolCall("look")) or "No.", [Case("q", check_run=refunded)], trials=2)
    assert "check_run refunded returned False; it called look and answered 'No.'" in results.summary()


def test_what_one_trial_did_is_not_said_of_others_that_failed_for_the_same_reason():
    def sentence(*trials):
        records = ({"case_id": "a", "passed": False, "reason": "bad", "tools": t, "output": o} for t, o in trials)
        return Results.from_records(records).failures("a")[0].sentence

    first, said = (["look", "look", "pay"], "No"), "bad; it called look 2 times, pay and answered 'No'"
    assert sentence(first, first) == said
    assert sentence(first, (["look"], "No")) == sentence(first, (first[0], "Yes")) == f"{said} (one example)"


@pytest.mark.parametrize(
    "reason",
    [
        "expected 'a, got b', got '{}'",
        "expected 4, got '{}'",
        "turn 2: expected \"can't\" in '{}'",
        "expected a match of /a/b/ in '{}'",
        "expected a call of refund after look; called: {}",
        "check polite returned False for '{}'",
        "check returned False for '{}'",
    ],
)
def test_trials_with_no_stored_criterion_are_grouped_by_the_start_of_their_reason(reason):
    reasons = [reason.format("one"), reason.format("two"), "expected 'x' in 'one'"]
    results = Results(Trial("a", index, "failed", text, AgentRun()) for index, text in enumerate(reasons))
    assert [len(failure.trials) for failure in results.failures("a")] == [2, 1]


def test_a_real_models_version_1_log_is_grouped_by_criterion(shared):
    failures = Results.load(shared / "data/granite/run.jsonl").failures("refund-damaged")
    groups = [(failure.criterion, len(failure.trials)) for failure in failures]
    assert groups == [("expected '40'", 9), ("expected a call of lookup_order", 1)]
