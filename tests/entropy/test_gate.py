import asyncio

import pytest

from entropy import Case, Gate, Results, Suite, UsageError, current_trial
from simulated import gate as simulation
from simulated import scored

CASES = [Case(f"q{number}", expected="yes") for number in range(10)]


def agent_at(rate):
    async def agent(text):
        return "yes" if current_trial().rng.random() < rate else "no"

    return agent


def test_only_a_pass_is_true():
    verdicts = [Gate(0.8).judge(scored(a=letters)) for letters in ("P" * 40, "PF" * 20, "P" * 5)]
    assert [(v.status, bool(v)) for v in verdicts] == [("pass", True), ("fail", False), ("inconclusive", False)]
    assert [v.trials_needed is None for v in verdicts] == [True, True, False]


@pytest.mark.parametrize("name", simulation.AT_THRESHOLD)
def test_at_the_threshold_each_wrong_verdict_is_rare(name):
    gate, rates, outages = simulation.AT_THRESHOLD[name]
    ended = simulation.stops(gate, rates, 500 // len(rates), 1000, outages)
    assert ended.passes.mean() <= 0.05
    assert ended.fails.mean() <= 0.05


def test_at_the_floor_each_wrong_verdict_is_rare():
    for gate, rates in simulation.AT_FLOOR:
        ended = simulation.stops(gate, rates, 100, 1000)
        assert max(ended.passes.mean(), ended.fails.mean()) <= 0.05


@pytest.mark.parametrize(("rate", "status"), [(0.95, "pass"), (0.5, "fail")])
def test_a_clear_agent_is_decided_in_70_trials_on_average(rate, status):
    runs = [Suite(seed).run(agent_at(rate), CASES, trials=100, until=Gate(0.8)) for seed in range(30)]
    assert {run.verdict.status for run in runs} == {status}
    assert all(run.complete and run["total"] % 10 == 0 for run in runs)
    assert sum(run["total"] for run in runs) / len(runs) <= 70


def test_a_run_stops_at_the_first_round_that_decides():
    results = Suite(3).run(agent_at(0.9), CASES, trials=100, until=Gate(0.8))
    rounds = results["total"] // 10
    verdicts = [Gate(0.8).judge(Results(t for t in results.trials if t.index < n)) for n in range(1, rounds + 1)]
    assert [verdict.status for verdict in verdicts] == ["inconclusive"] * (rounds - 1) + ["pass"]


def test_an_undecided_run_goes_to_its_ceiling():
    results = Suite(0).run(lambda text: "yes", CASES[:2], trials=3, until=Gate(0.9))
    assert (results["total"], results.verdict.status) == (6, "inconclusive")
    assert "Gate INCONCLUSIVE" in results.summary()


def test_quick_failures_do_not_bias_the_verdict():
    async def agent(text):
        if text == "q0":
            return "no"
        await asyncio.sleep(0.01)
        return "yes"

    results = Suite(concurrency=32).run(agent, CASES, trials=100, until=Gate(0.7))
    assert (results.verdict.status, results["success_rate"]) == ("pass", 0.9)


def test_only_whole_rounds_are_judged():
    verdict = Gate(0.8).judge(scored(easy="P" * 100, hard="F"))
    assert verdict.status == "inconclusive"
    assert "1/2 passed; 99 trials outside whole rounds left out" in verdict.reason


def test_the_interval_is_valid_after_an_early_stop():
    reported, fixed_length = simulation.coverage_after_stop(0.8, 1000)
    assert reported >= 0.95 > fixed_length


def test_a_stopped_run_reports_the_wider_interval_also_when_loaded(tmp_path):
    stopped = Suite(1).run(agent_at(0.95), CASES, trials=100, until=Gate(0.8), log=tmp_path / "run.jsonl")
    loaded = Results.load(tmp_path / "run.jsonl")
    assert stopped["success_rate_ci"][0] < Results(stopped.trials)["success_rate_ci"][0]
    assert (loaded["success_rate_ci"], loaded.verdict) == (stopped["success_rate_ci"], stopped.verdict)


@pytest.mark.parametrize("lost", ["O", "C"])
def test_outages_and_check_errors_never_decide(lost):
    verdict = Gate(0.8).judge(scored(a=("P" + lost) * 50))
    assert verdict.status == "inconclusive"
    assert "50 provider or check errors counted both ways" in verdict.reason
    assert Gate(0.8).judge(scored(a=lost * 50)).status == "inconclusive"
    assert Gate(0.8).judge(scored(a="P" * 99 + lost)).status == "pass"
    assert Gate(0.8).judge(scored(a=("F" + lost) * 50)).status == "fail"


@pytest.mark.parametrize("fault", ["T", "E"])
def test_the_agents_own_timeouts_and_errors_are_failures(fault):
    assert Gate(0.8).judge(scored(a=("P" + fault) * 50)).status == "fail"


def test_a_floor_fails_one_bad_case_that_the_mean_would_hide():
    results = scored(broken="F" * 30, **{f"c{number}": "P" * 30 for number in range(19)})
    assert Gate(0.8).judge(results)
    verdict = Gate(0.8, case_floor=0.5).judge(results)
    assert verdict.status == "fail"
    assert verdict.reason.endswith(": 'broken'")


def test_a_floor_must_be_shown_for_every_case():
    def judged(trials):
        return Gate(0.8, case_floor=0.7).judge(scored(**{f"c{number}": "P" * trials for number in range(20)}))

    assert (judged(3).status, judged(20).status) == ("inconclusive", "pass")


@pytest.mark.parametrize("gate", [Gate(0.8), Gate(0.8, case_floor=0.5)])
def test_trials_needed_settles_about_half_of_open_verdicts(gate):
    shares = [simulation.settled(gate, [rate] * 10, 5, 40) for rate in (0.7, 0.75, 0.85, 0.9)]
    assert 0.35 <= sum(shares) / 4 <= 0.7


def test_trials_needed_grows_with_the_evidence_that_the_rate_is_at_the_threshold():
    few, many = (Gate(0.8).judge(scored(a="PPPPF" * times)).trials_needed for times in (4, 200))
    assert 20 < few < 1000 < many


def test_ungraded_cases_are_refused_before_any_trial_unless_allowed():
    calls = []
    with pytest.raises(UsageError, match="allow_ungraded=True"):
        Suite().run(calls.append, [Case("q")], until=Gate(0.5))
    assert not calls
    results = Suite().run(str, [Case("q")], trials=20)
    with pytest.raises(UsageError, match="ungraded"):
        Gate(0.5).judge(results)
    assert Gate(0.5, allow_ungraded=True).judge(results)


@pytest.mark.parametrize(
    "settings",
    [{"success_rate": bad} for bad in (90, 1, 0, "0.9", None, float("nan"))] + [{"confidence": 95}, {"case_floor": 1}],
)
def test_a_setting_that_is_no_share_is_named(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Gate(**{"success_rate": 0.9, **settings})


def test_a_gate_needs_results():
    with pytest.raises(UsageError, match="Results.load"):
        Gate(0.9).judge("run.jsonl")
    with pytest.raises(UsageError, match="no trials"):
        Gate(0.9).judge(Results([]))
