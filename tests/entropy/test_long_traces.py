"""Answers from traces that are long, rarely repeat, and have few trials a case."""

import itertools
import json
import re
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from entropy import Message, Results, ToolCall, Trial, UsageError, compare
from entropy._stats.exact import fisher
from entropy._stats.strata import least_pooled_p, pooled_p
from entropy.sdk import tool_changes
from entropy_report import to_html, to_markdown
from simulated import entropies, long_traces, made, tau_bench


def suite(*rows, cases=12):
    return Results(trial for case in range(cases) for trial in made(*rows, case=f"c{case}"))


def pay(error=None, **arguments):
    return ToolCall(name="pay", arguments=arguments, error=error)


def test_a_finding_across_cases_has_its_counts_cases_and_examples():
    results = suite(("P", ["look"], 2), ("F", ["look", "wipe"], 2))
    assert results.explain() == []
    (found,) = results.explain(across_cases=True)
    assert str(found) == (
        "wipe passes 0/24 trials and skipping wipe 24/24, counting only the 12 cases that show both; "
        "it does worse in 12 of them"
    )
    assert (found.kind, found.bad_step, found.good_passed, found.bad_total) == ("tool", "wipe", 24, 24)
    assert found.p_value == pytest.approx(2 / 6**12)
    assert found.cases == tuple(results.cases)
    assert found.good_example.case_id == found.bad_example.case_id == found.case_id
    assert (found.good_path, found.bad_path) == (("look",), ("look", "wipe"))
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()
    assert f"Across cases, {found}" in results.summary(full=True)


@pytest.mark.parametrize(
    ("good", "bad", "kind", "start"),
    [
        (["check", "pay"], ["pay"], "tool", "check passes 24/24 trials and skipping check 0/24"),
        (["pay"], ["pay"] * 3, "tool", "pay 2 or more times passes 0/24 trials and pay fewer times 24/24"),
        (
            [pay(unit="USD")],
            [pay(unit="ct")],
            "argument",
            "pay(unit='USD') passes 24/24 trials and pay with any other unit",
        ),
        ([pay()], [pay("no")], "tool_error", "pay with an error passes 0/24 trials and pay with no error 24/24"),
        (["check", "pay"], ["pay", "check"], "order", "check before pay passes 24/24 trials and pay before check 0/24"),
        ([], [Message("a", "sales", kind="handoff")], "handoff", "handoff to sales passes 0/24"),
    ],
)
def test_each_kind_of_step_is_found_across_cases(good, bad, kind, start):
    (found,) = suite(("P", good, 2), ("F", bad, 2)).explain(across_cases=True)
    assert found.kind == kind
    assert found.sentence.startswith(start)


def test_an_argument_whose_value_never_repeats_is_found_by_being_given():
    codes = itertools.count()
    (found,) = suite(("P", [pay()], 2), ("F", lambda _: [pay(code=next(codes))], 2)).explain(across_cases=True)
    assert (found.bad_step, found.good_step) == ("pay with code", "pay without code")


def test_a_tool_that_only_hard_cases_need_is_not_blamed():
    hard = [t for n in range(30) for t in made(("P", ["dig"], 1), ("F", ["dig"], 3), case=f"hard{n}")]
    easy = [t for n in range(30) for t in made(("P", [], 3), ("F", [], 1), case=f"easy{n}")]
    assert Results(hard + easy).explain(across_cases=True, unconfirmed=True) == []


def test_work_across_cases_grows_with_the_trials_and_not_with_their_square(monkeypatch):
    codes, looks = itertools.count(), itertools.count()
    results = suite(*((status, lambda _: [pay(code=next(codes))], 150) for status in "PF"), cases=2)
    monkeypatch.setattr(Trial, "passed", property(lambda trial: next(looks) >= 0 and trial.status == "passed"))
    assert results.explain(across_cases=True) == []
    assert next(looks) < 20 * len(results.trials)


def test_one_case_is_no_finding_across_cases():
    one = made(("P", [], 20), ("F", ["wipe"], 20))
    other = made(("P", ["wipe"], 1), ("F", [], 1), case="b")
    assert Results(one + other).explain(across_cases=True) == []


def test_a_crash_is_not_skipping_the_later_tools_but_a_tool_that_crashes_is_found():
    assert suite(("P", ["look", "pay"], 2), ("E", ["look"], 2)).explain(across_cases=True) == []
    (found,) = suite(("P", ["look"], 2), ("E", ["look", "wipe"], 2)).explain(across_cases=True)
    assert found.bad_step == "wipe"


def test_outages_are_left_out_across_cases():
    assert suite(("P", [], 2), ("F", [], 1), ("O", ["wipe"], 2)).explain(across_cases=True) == []


def test_the_pooled_test_is_the_exact_tail_of_the_sum():
    pairs = [((3, 4), (1, 5)), ((1, 2), (1, 2)), ((2, 2), (0, 1)), ((2, 2), (3, 3))]
    shares = [
        [
            sum(chosen)
            for chosen in itertools.combinations([1] * (a[0] + b[0]) + [0] * (a[1] + b[1] - a[0] - b[0]), a[1])
        ]
        for a, b in pairs
    ]
    sums = list(map(sum, itertools.product(*shares)))
    assert pooled_p(pairs) == pytest.approx(fmean(total >= 8 for total in sums))
    assert least_pooled_p(pairs) == pytest.approx(sums.count(max(sums)) / len(sums))
    assert pooled_p(pairs[:1]) == pytest.approx(fisher(*pairs[0]))


@pytest.mark.parametrize("passed", [1, 980, 1030, 1200, 1999])
def test_the_pooled_test_is_exact_where_its_tails_round_to_nothing(passed):
    one = hypergeom(4000, 2000, 2000).pmf(range(2001))
    tail = np.convolve(np.convolve(one, one), one)[3 * passed :].sum()
    assert pooled_p([((passed, 2000), (2000 - passed, 2000))] * 3) == pytest.approx(tail, rel=1e-6, abs=0)


@pytest.mark.slow
def test_a_planted_tool_is_found_and_noise_is_not():
    assert long_traces.found_share("tool", 0.9, 12) >= 0.9
    assert long_traces.false_share(20, 40) <= 0.05


def test_a_step_is_counted_with_the_trials_that_broke_after_it():
    rows = ("P", ["search", "open_page"], 12), ("E", ["search", "open_page"], 6), ("F", ["search"], 12)
    (found,) = Results(made(*rows)).explain()
    assert "open_page passes 12/18" in found.sentence
    assert (found.good_total, found.bad_total) == (18, 12)


def twenty_steps(*extra):
    return lambda n: [*(f"tool{(n * step) % 7}" for step in range(10)), *(["a"] * n), *(["b"] * (10 - n)), *extra]


def test_a_tool_added_to_paths_that_never_repeat_is_named():
    before, after = (suite(("P", twenty_steps(*extra), 10), cases=3) for extra in ((), ("delete_db",)))
    found = compare(before, after)
    assert (found.behavior_changed, found.behavior_changed_cases) == (True, ["c0", "c1", "c2"])
    assert [(use.tool, use.case_id) for use in found.tool_changes] == [("delete_db", c) for c in (None, *before.cases)]
    assert "all cases   uses delete_db in 30 of 30 trials, was 0" in found.summary()
    assert "uses delete_db in 30 of 30 trials, was 0" in to_markdown(after, baseline=before)
    assert json.loads(json.dumps(found.to_dict()))["tool_changes"] == found.to_dict()["tool_changes"]
    assert compare(before, before).tool_changes == []


def test_a_tool_that_is_called_more_often_is_named_with_its_counts():
    before, after = (Results(made(("P", ["find"] * n, 6), ("P", ["find"] * (n + 1), 6))) for n in (1, 4))
    (found,) = compare(before, after).tool_changes
    assert (str(found), found.baseline, found.baseline_calls) == ("uses find 4.5 times a trial, was 1.5", (12, 12), 1.5)


def test_the_changes_of_one_case_are_described_even_if_they_could_be_chance():
    before = Results(made(("P", ["search", "open_page"], 24), ("F", ["search"], 6)))
    after = Results(
        made(("P", ["search", "open_page"], 11), ("P", ["open_page"], 1), ("F", ["search"], 18), ("O", [], 5))
    )
    assert list(map(str, tool_changes(before, after, "a"))) == [
        "skips open_page in 18 of 30 trials, was 6",
        "unconfirmed: skips search in 1 of 30 trials, was 0",
    ]
    assert tool_changes(before, Results(made(("P", ["search"], 10))), "a")[0].sentence.endswith("was 6 of 30")
    with pytest.raises(UsageError, match="Both runs need a trial of case 'b'"):
        tool_changes(before, after, "b")


@pytest.mark.slow
def test_tools_raise_few_false_alarms_and_miss_no_added_tool():
    assert long_traces.changed_shares("Nothing", 4, 6, 40)[0] <= 0.05
    assert long_traces.changed_shares("delete_db in every trial", 4, 6, 5) == (1, 1)
    assert long_traces.paired_share(0.0, 40) <= 0.05
    assert long_traces.paired_share(1.0, 5) == 1


def edits(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("abc", max_size=9), min_size=2, max_size=7))
def test_path_distance_is_the_mean_edit_distance_over_the_longer_path(paths):
    expected = fmean(edits(a, b) / max(len(a), len(b), 1) for a, b in itertools.combinations(paths, 2))
    assert Results(made(*(("P", path, 1) for path in paths)))["path_distance"] == pytest.approx(expected)


def test_path_distance_weighs_cases_equally_and_skips_outages_and_lone_trials():
    trials = [*made(("P", "kitten", 1), ("F", "sitting", 1), ("O", "", 3)), *made(("P", "x", 9), case="b")]
    lone = made(("P", "xyz", 1), case="c")
    assert Results(trials + lone)["path_distance"] == pytest.approx(3 / 7 / 2)
    assert Results(lone)["path_distance"] is None


def test_path_distance_of_very_many_paths_comes_from_trials_spread_over_the_run():
    trials = made(("P", lambda n: ["a", str(n)], 500), ("P", lambda n: ["b", str(n)], 500))
    assert Results(trials)["path_distance"] == pytest.approx(0.75, abs=0.002)


def test_path_distance_does_not_follow_the_number_of_trials_as_entropy_does():
    (few_bits, few), (many_bits, many) = entropies.long_paths(4, 100), entropies.long_paths(16, 25)
    assert many_bits - few_bits > 1.9
    assert few == pytest.approx(many, abs=0.02)


def test_tau_bench_leads_with_path_distance(shared):
    results = tau_bench(shared)
    assert "Path distance 0.46; entropy at least " in results.summary()
    assert results.explain(across_cases=True) == []
    assert results.explain(across_cases=True, unconfirmed=True)[0].bad_step == "search_direct_flight"


def test_the_sentence_and_the_tree_of_the_report_count_a_step_alike():
    rows = ("P", ["search", "open_page"], 12), ("E", ["search", "open_page"], 6), ("F", ["search"], 12)
    results = Results(made(*rows, ("E", ["search"], 2)))
    page = to_html(results)
    assert "open_page passes 12/18" in str(results.explain()[0]) and "open_page passes 12/18" in page
    assert re.search(r'"steps":\["open_page"\][^{]*"passed":12,"total":18,"marks":\["passing side"\]', page)
