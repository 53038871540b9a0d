"""A comparison passes only when it is shown to be fine."""

import pytest

from entropy import Case, Dataset, Gate, Results, Suite, UsageError, compare, current_trial
from simulated import compare as simulation
from simulated import scored

CASES = Dataset(Case(name, expected="yes", id=name, tags=[tag]) for name, tag in zip("abcd", "xxyy", strict=True))


def run(agent=lambda _: "yes", cases=CASES, trials=20, **options):
    return Suite(seed=1).run(agent, cases, trials, **options)


def breaks(*names):
    return lambda name: "no" if name in names else "yes"


def many(trials, **others):
    return scored(**{f"c{number}": "P" * trials for number in range(47)}, **others)


def test_a_pass_states_the_largest_drop_that_is_still_possible():
    found = compare(run(), run())
    assert found.verdict().reason.endswith(
        f"of {-found.ci[0] * 100:.1f} points is still possible, within the margin of 20"
    )
    assert [found.verdict(margin=-found.ci[0] + step).status for step in (1e-6, -1e-6)] == ["pass", "inconclusive"]


@pytest.mark.parametrize("letters", ["PPPPP", "PPPPF"])
def test_too_few_trials_are_inconclusive_and_the_number_advised_settles_it(letters):
    verdict = compare(scored(a=letters, b=letters), scored(a=letters, b=letters)).verdict()
    each = 5 + verdict.trials_needed // 2
    assert (verdict.status, f"about {each} trials a case" in verdict.reason) == ("inconclusive", True)

    def at(trials):
        passed = round(trials * letters.count("P") / 5)
        results = scored(**dict.fromkeys("ab", "P" * passed + "F" * (trials - passed)))
        return compare(results, results).verdict().status

    assert (at(each), at(each * 2 // 3)) == ("pass", "inconclusive")


@pytest.mark.parametrize(("trials", "status"), [(2, "pass"), (3, "inconclusive"), (4, "fail")])
def test_a_case_that_falls_from_all_passes_to_none_needs_three_trials_to_hold_a_merge(trials, status):
    verdict = compare(many(trials, z="P" * trials), many(trials, z="F" * trials)).verdict()
    assert verdict.status == status
    assert status == "pass" or f"z {trials}/{trials} -> 0/{trials}" in verdict.reason


@pytest.mark.parametrize("lost", ["O", "C"])
@pytest.mark.parametrize(("trials", "letters"), [(10, "x" * 10), (10, "PP" + "x" * 8), (3, "xxx"), (3, "Fxx")])
def test_undecided_trials_that_would_be_a_regression_as_failures_are_no_pass(lost, trials, letters):
    verdict = compare(many(trials, z="P" * trials), many(trials, z=letters.replace("x", lost))).verdict()
    assert (verdict.status, "a regression in z could be hidden by the candidate's" in verdict.reason) == (
        "inconclusive",
        True,
    )


def test_a_few_undecided_trials_do_not_hold_a_merge_but_a_baselines_outage_can():
    assert compare(many(10, z="P" * 10), many(10, z="P" * 9 + "O")).verdict()
    assert "the baseline's 10 undecided" in compare(many(10, z="O" * 10), many(10, z="F" * 10)).verdict().reason


@pytest.mark.parametrize(
    "edited",
    [
        [],
        [Case("d.", expected="yes")],
        [Case("d.", expected="yes", id="d")],
        [Case("d", id="d")],
    ],
    ids=["deleted", "another default id", "another input", "no criterion"],
)
def test_a_case_of_the_baseline_that_is_not_put_to_the_test_is_no_pass(edited):
    verdict = compare(run(), run(cases=[*CASES[:3], *edited])).verdict()
    assert (verdict.status, "1 case of the baseline is missing" in verdict.reason) == ("inconclusive", True)


def test_cases_that_the_user_left_out_are_not_missed_also_in_a_log(tmp_path):
    baseline = run()
    run(cases=CASES.select(tags="x"), log=tmp_path / "x.jsonl")
    assert compare(baseline, Results.load(tmp_path / "x.jsonl")).verdict()
    assert compare(baseline, run(cases=CASES[:2]).select(["a", "b"])).verdict()
    assert compare(baseline, run().by_tag()["y"]).verdict()
    assert "missing" in compare(baseline, run(cases=CASES[1:].select(tags="x"), trials=60)).verdict().reason


def test_new_criteria_pass_only_if_no_baseline_could_have_done_much_better():
    edited = [*CASES[:3], Case("d", one_of=["yes", "aye"], id="d")]
    assert compare(run(breaks("d")), run(cases=edited)).verdict()
    verdict = compare(run(breaks("d")), run(breaks("d"), edited)).verdict()
    assert (verdict.status, "baseline.rescore(dataset)" in verdict.reason) == ("inconclusive", True)
    assert compare(run(breaks("d")).rescore(edited), run(breaks("d"), edited)).verdict()


def test_the_advice_for_an_edited_check_with_a_setup_works():
    def rows():
        yield []

    def check(answer):
        assert current_trial().state == [], "wrong rows"

    def reworded(answer):
        assert current_trial().state == [], "expected no rows"

    def edited(answer):
        assert not current_trial().state, "wrong rows"

    before, same, after = (
        [Case(name, setup=rows, check=one, id=name) for name in "abc"] for one in (check, reworded, edited)
    )
    assert compare(run(cases=before), run(cases=same)).verdict()
    with pytest.raises(UsageError, match=r"To compare them, run the baseline's agent again on today's cases\.$"):
        compare(run(cases=before), run(cases=after))
    assert compare(run(cases=after), run(cases=after)).verdict()


def test_trials_that_chose_the_cases_are_no_baseline_for_them(tmp_path):
    first = run(breaks("a", "b"), log=tmp_path / "first.jsonl")
    chosen = first.failed_cases(CASES)
    assert [case.id for case in chosen] == ["a", "b"]
    run(cases=chosen, log=tmp_path / "again.jsonl")
    again = Results.load(tmp_path / "again.jsonl")
    for pair in [(first, again), (again, Results.load(tmp_path / "first.jsonl"))]:
        with pytest.raises(UsageError, match="chosen for their bad luck"):
            compare(*pair)
    assert compare(run(breaks("a", "b"), chosen), again).verdict()


def test_quarantined_cases_are_shown_and_decide_nothing():
    found = compare(run(), run(breaks("c")))
    assert (found.regressed_cases, found.verdict().status, found.verdict(quarantine="x").status) == (
        ["c"],
        "fail",
        "fail",
    )
    assert found.verdict(quarantine="y").reason.endswith("2 quarantined cases left out")
    found.assert_no_worse(quarantine=["y", "no such tag"])
    assert compare(run(), run(cases=CASES[:2])).verdict(quarantine="y")
    with pytest.raises(UsageError, match="leaves no case to judge"):
        found.verdict(quarantine=["x", "y"])


def test_a_gate_runs_quarantined_cases_and_does_not_judge_them(tmp_path):
    results = run(breaks("c", "d"), trials=100, until=Gate(0.8, quarantine="y"), log=tmp_path / "run.jsonl")
    assert (results.verdict.status, results["success_rate"]) == ("pass", 0.5) and results["total"] < 100
    assert Results.load(tmp_path / "run.jsonl").verdict == results.verdict
    results.assert_passes(0.8, quarantine="y")
    with pytest.raises(UsageError, match="leaves no case to judge"):
        run(lambda _: pytest.fail("a trial ran"), until=Gate(0.8, quarantine=["x", "y"]))


@pytest.mark.parametrize(
    ("agent", "ceiling", "status", "rounds"),
    [(breaks(), 50, "pass", 20), (breaks(), 8, "pass", 8), (str, 50, "fail", 1)],
)
def test_against_a_baseline_a_gate_fails_early_and_passes_only_after_as_many_trials(agent, ceiling, status, rounds):
    results = run(agent, trials=ceiling, until=Gate(0.6).against(run()))
    assert (results.verdict.status, results["total"] <= 4 * 2 if rounds == 1 else results["total"] == 4 * rounds) == (
        status,
        True,
    )


def test_a_gate_that_stopped_sooner_than_its_baseline_is_no_pass():
    stopped = run(trials=50, until=Gate(0.6))
    verdict = Gate(0.6).against(run()).judge(stopped)
    assert (verdict.status, verdict.trials_needed) == ("inconclusive", 80 - stopped["total"])


@pytest.mark.parametrize("margin", [0, 20, "5%"])
def test_a_margin_that_makes_no_sense_is_refused(margin):
    with pytest.raises(UsageError, match="margin"):
        compare(run(), run()).verdict(margin=margin)


@pytest.mark.parametrize("margin", [0.05, 0.4])
@pytest.mark.parametrize(
    "agent", [breaks(), breaks("q0"), lambda name: "no" if name == "q0" and current_trial().index > 2 else "yes"]
)
def test_an_experiments_one_verdict_is_that_of_compare_on_its_logs(margin, agent, tmp_path):
    cases = [Case(f"q{number}", expected="yes", id=f"q{number}") for number in range(24)]
    experiment = Suite(seed=1).experiment({"old": breaks(), "new": agent}, cases, 12, margin=margin, log=tmp_path)
    logs = {Results.load(path).run_info.variant: Results.load(path) for path in tmp_path.glob("*.jsonl")}
    verdict = compare(logs["old"], logs["new"]).verdict()
    assert experiment.verdicts["new"] == {"pass": "no_worse", "fail": "worse"}.get(verdict.status, verdict.status)
    assert verdict.reason in experiment.summary() and "lead" not in experiment.summary().lower()


def test_an_experiment_runs_on_until_a_broken_case_is_confirmed_unless_it_is_in_quarantine():
    cases = [Case(number, expected="yes", id=f"q{number}", tags=["flaky"] * (not number)) for number in range(48)]
    variants = {"old": breaks(), "new": breaks(0)}
    assert Suite().experiment(variants, cases, 30, margin=0.3).verdicts == {"new": "worse"}
    assert Suite().experiment(variants, cases, 30, margin=0.3, quarantine="flaky").verdicts == {"new": "no_worse"}
    plain = Suite().experiment(variants, cases, 8)
    assert (plain.verdicts, plain.leaders, "q0 8/8 -> 0/8" in plain.summary()) == ({}, ["old"], True)


def test_an_unchanged_agent_passes_nine_comparisons_in_ten():
    found = simulation.shares(simulation.SAME["8 cases at 1, 1, 1, 1, 0, 0.55, 0.65 and 0.7, 10 trials"], 300)
    assert found.exits_0 >= 0.9 and found.exits_1 <= 0.05


def test_a_drop_of_30_points_in_few_trials_never_passes():
    assert simulation.shares(simulation.CHANGED["2 cases, 5 trials, 100% to 70%"], 100).exits_0 == 0


def test_the_headline_is_a_range_with_undecided_trials_and_no_success_without_a_criterion():
    results = scored(a="P" * 30 + "F" * 21 + "O" * 5 + "C" * 4)
    assert results.summary().startswith("Success 50.0% to 65.0%, 9 trials undecided (95% CI 36.8-76.9)")  # SciPy's
    ungraded = run(cases=[Case("a")], until=Gate(0.5, allow_ungraded=True))
    experiment = Suite().experiment({"a": str, "b": str}, [Case("a")])
    assert "Ran without error 100.0%" in ungraded.summary()
    for text in (
        ungraded.summary(),
        experiment.summary().partition("\n")[0],
        str(compare(ungraded, ungraded)).partition("\n")[0],
    ):
        assert "success" not in text.lower()
