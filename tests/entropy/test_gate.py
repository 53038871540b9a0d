import asyncio
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entropy import Case, Gate, Results, Suite, UsageError, current_trial
from entropy._stats.stratified import StratifiedEvidence
from simulated import agents, scored
from simulated import gate as simulation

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


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_interval_is_valid_after_an_early_stop():
    reported, fixed_length = simulation.coverage_after_stop([0.8] * 10, 0.8, 200)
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
    assert "50 undecided trials counted both ways" in verdict.reason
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
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("name", "alone", "with_prior"), [("MIXED8", 160, 135), ("MIXED50", 400, 270), ("FLAT10", 125, 125)]
)
def test_knowing_each_case_saves_trials(name, alone, with_prior):
    rates, threshold = simulation.SCENARIOS[name]
    assert simulation.mean_trials(rates, threshold, 300) <= alone
    assert simulation.mean_trials(rates, threshold, 300, prior=simulation.PRIORS["A fresh prior"]) <= with_prior


@pytest.mark.parametrize("prior", [*simulation.PRIORS, "Same seed"])
def test_no_prior_makes_a_wrong_verdict_common(prior):
    options = {"prior": simulation.PRIORS.get(prior, lambda rates: rates), "same_seed": prior == "Same seed"}
    assert max(simulation.wrong_verdicts(agents.MIXED8, 240, 600, **options)) <= 0.05


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.05, 0.97), st.floats(0.55, 0.999), st.integers(2, 60), st.sampled_from(list(simulation.PRIORS)))
def test_an_agent_that_always_passes_never_costs_more_than_with_cases_pooled(threshold, confidence, cases, prior):
    run = Gate(threshold, confidence), [1.0] * cases, 1000, 1
    ended = simulation.stops(*run, prior=simulation.PRIORS[prior])
    assert ended.passes.all()
    assert ended.trials <= simulation.stops(*run, pooled=True).trials


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.05, 0.95), min_size=2, max_size=2), st.lists(st.integers(0, 10), min_size=2, max_size=2))
def test_at_the_threshold_the_mean_evidence_over_every_outcome_is_at_most_1(rates, earlier):
    outcomes = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool).reshape(256, 4, 2)
    prior = np.tile(earlier, (256, 1)), np.full((256, 2), 10)
    evidence = StratifiedEvidence((256, 2), np.mean(rates), 0.05, prior)
    evidence.add(outcomes)
    chances = np.where(outcomes, rates, 1 - np.array(rates)).prod((1, 2))
    assert (chances @ np.exp(evidence._logs) <= 1 + 1e-9).all()


MIXED_CASES = [Case(rate, expected="yes", id=str(number)) for number, rate in enumerate(agents.MIXED50)]


async def mixed(rate):
    """Passes exactly 80% of each round."""
    trial = current_trial()
    return "yes" if (trial.index + int(trial.case_id)) % 2 < 2 * rate else "no"


def test_a_prior_saves_trials_and_the_log_keeps_its_counts(tmp_path):
    prior, log = Suite(100).run(mixed, MIXED_CASES), tmp_path / "run.jsonl"
    results = Suite(1).run(mixed, MIXED_CASES, 50, until=Gate(0.75, prior=prior), log=log)
    assert (results.verdict.status, Gate(0.75).judge(Results(results.trials)).status) == ("pass", "inconclusive")
    assert Results.load(log).verdict == Gate(0.75).judge(results) == results.verdict
    assert Suite(1).run(mixed, MIXED_CASES, 50, until=Gate(0.75), log=log, resume=True).verdict == results.verdict
    kept = json.loads(log.read_text().partition("\n")[0])["settings"]["until"]["prior"]["counts"]
    assert (kept["0"], kept["35"]) == ([10, 0], [0, 10])


def test_a_prior_is_no_evidence():
    prior = scored(a="P" * 500, b="P" * 500, other="F")
    assert Gate(0.8, prior=prior).judge(scored(a="PP", b="PP", new="PP")).status == "inconclusive"
    assert Gate(0.8, prior=prior).judge(scored(a="F" * 9, b="F" * 9)).status == "fail"
    with pytest.raises(UsageError, match=r"Results\.load"):
        Gate(0.8, prior="last.jsonl")


def test_a_short_prior_of_the_same_seed_cannot_give_away_the_trials():
    results = Suite(1).run(agent_at(0.5), [Case(str(number), expected="yes") for number in range(300)], 2)
    threshold = results["success_rate"] - 0.03
    assert Gate(threshold, prior=results).judge(results) == Gate(threshold).judge(results)
    assert not Gate(threshold).judge(results)


def test_a_version_1_run_keeps_the_pooled_test_and_interval(tmp_path):
    log = tmp_path / "run.jsonl"
    results = Suite(1).run(mixed, MIXED_CASES, 10, log=log)
    Path(log).write_text(log.read_text().replace('"version":3', '"version":1', 1))
    old = Results.load(log)
    assert (Gate(0.75).judge(results).status, Gate(0.75).judge(old).status) == ("pass", "inconclusive")
    assert np.ptp(old["success_rate_ci"]) > 0.07 > 0.05 > np.ptp(results["success_rate_ci"])


def test_a_redrawn_trial_cannot_carry_a_verdict():
    def redrawn(letters):
        return Results(trial.replace(redrawn=trial.index % 2 == 0) for trial in scored(a=letters, b=letters).trials)

    verdict = Gate(0.8).judge(redrawn("P" * 50))
    assert verdict.status == Gate(0.2).judge(redrawn("F" * 50)).status == "inconclusive"
    assert "50 redrawn trials counted both ways" in verdict.reason
    assert Gate(0.3).judge(redrawn("P" * 50))
    results = redrawn("P" * 50)
    assert (results["redrawn"], results["success_rate"]) == (50, 0.5)
    assert results["success_rate_ci"][0] < 0.5
    assert results.pass_hat_k_ci(2)[0] < 0.25
    assert "Success 50.0% to 100.0%, 50 trials redrawn" in results.summary()


@pytest.mark.parametrize(("until", "meaning"), [(None, "it is too narrow"), (Gate(0.9), "holds however often")])
def test_a_run_that_was_topped_up_says_what_its_interval_means(tmp_path, until, meaning):
    first = Suite().run(mixed, MIXED_CASES[:2], 2, log=tmp_path / "run")
    Suite().run(mixed, MIXED_CASES[:2], 4, log=tmp_path / "run", resume=True, until=until)
    assert "topped up" not in first.summary()
    assert meaning in Results.load(tmp_path / "run").summary()
