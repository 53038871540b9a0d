"""What failing trials did wrong, and what that costs."""

import json
import pickle
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy import (
    AgentRun,
    Case,
    Gate,
    Message,
    Results,
    Suite,
    ToolCall,
    Trial,
    Turn,
    UsageError,
    compare,
    contains,
    current_trial,
    record,
    traced_tool,
)
from forks import ROOT
from refunds import CENTS, shop
from simulated import modes as simulation


def table(results, baseline=None):
    return [(str(mode), len(mode.trials)) for mode in results.failure_modes(baseline)]


def call(name, error=None, result=None, **arguments):
    return ToolCall(name=name, arguments=arguments, error=error, result=result)


def two_ways(good, bad, cases=1):
    """Five trials of each case pass with the first calls, and five fail with the second."""

    def trial(case, index):
        steps = good if index < 5 else bad
        run = AgentRun(output="Done.", events=steps(case) if callable(steps) else steps)
        return Trial(str(case), index, "passed" if index < 5 else "failed", "", run)

    return Results(trial(case, index) for case in range(cases) for index in range(10))


def making(*calls):
    return lambda _: [record(one) for one in calls] and "Done."


@pytest.mark.parametrize("expected", [False, True])
def test_one_bug_in_several_cases_is_one_mode_with_its_cost_and_its_example(expected):
    cents, skips = shop(cents=[1, 2], skips=[3], expected=expected).failure_modes()
    assert (str(cents), cents.kind, cents.tool, cents.argument) == (CENTS, "argument", "refund", "dollars")
    assert (len(cents.trials), cents.cases, cents.points) == (4, ("mugs", "pens"), pytest.approx(4 / 18))
    assert cents.detail == "calls refund with dollars 4800 in place of 48"
    assert cents.example.steps[cents.step].arguments["dollars"] == 4800
    right = cents.reference if expected else cents.reference.steps
    assert right[cents.reference_step].arguments["dollars"] == 48
    assert (str(skips), skips.kind, skips.argument, skips.step) == ("skips refund", "skips", None, int(not expected))


@pytest.mark.parametrize(
    ("good", "bad", "sentence"),
    [
        ([call("pay", sum=5)], [call("pay", sum=0.05)], "calls pay with sum 100 times too small"),
        ([call("pay", sum=5)], [call("pay", sum=-5)], "calls pay with the wrong sign of sum"),
        ([call("pay", sum=5)], [call("pay", sum=15)], "calls pay with the wrong sum"),
        ([call("go", to="São Paulo")], [call("go", to="sao_paulo")], "calls go with to spelt another way"),
        ([call("go", on="2024-05-06")], [call("go", on="06/05/2024")], "calls go with on spelt another way"),
        ([call("go", on="2024-05-06")], [call("go", on="2024-06-05")], "calls go with the wrong on"),
        ([call("go", to={"zip": "N1"})], [call("go", to={})], "calls go without to.zip"),
        ([call("buy", items=[{"n": 2}])], [call("buy", items=[{"n": 20}])], "calls buy with items 10 times too large"),
        (
            [call("list", result='{"ids": ["A1", "B2"]}'), call("drop", id="A1")],
            [call("list", result='{"ids": ["A1", "B2"]}'), call("drop", id="B2")],
            "calls drop with the wrong id, taken from a result of list",
        ),
        ([call("pay", sum=5)], [call("pay", sum=5)] * 2, "repeats a call of pay"),
        ([call("look")], [call("look"), call("wipe")], "calls wipe when it should not"),
        ([call("pay")], [call("pay", error="declined")], "calls pay, but the call fails"),
        ([call("check"), call("pay")], [call("pay"), call("check")], "calls pay before check"),
        ([], [Message("a", "sales", kind="handoff")], "makes a handoff to sales when it should not"),
        ([call("pay")], [call("wipe", error="refused"), call("pay")], "fails for a reason that was not found"),
    ],
)
def test_a_mode_names_the_pattern(good, bad, sentence):
    assert table(two_ways(good, bad)) == [(sentence, 5)]


def test_any_factor_is_named_once_it_holds_for_several_values():
    results = two_ways(lambda case: [call("wait", time=case + 2)], lambda case: [call("wait", time=60 * (case + 2))], 3)
    assert table(results) == [("calls wait with time 60 times too large", 15)]


def test_calls_of_one_reply_have_no_order():
    def reply(*names):
        return [ToolCall(name=name, step=0) for name in names]

    one_by_one = [ToolCall(name="pay", step=0), ToolCall(name="check", step=1)]
    assert [mode.kind for mode in two_ways(one_by_one, reply("pay", "check")).failure_modes()] == ["unexplained"]


@pytest.mark.parametrize(
    ("criteria", "sentences"),
    [
        ({"expected_tools": ["pay", "look"]}, ["calls look before pay"]),
        ({"expected_tools": ["mail"]}, ["skips mail"]),
        ({"forbidden_tools": ["Pay"], "expected": "No."}, ["calls pay when it should not"]),
        ({"expected_tools": ["mail", ("pay", {"sum": 4})]}, ["calls pay with the wrong sum", "skips mail"]),
        ({"expected_tools": ["pay"], "check": contains("5")}, ["fails the check contains('5')"]),
        ({"check_run": lambda run: False}, ["fails, with no passing trial or expected calls to compare it with"]),
    ],
)
def test_with_no_passing_trial_only_what_a_criterion_states_is_claimed(criteria, sentences):
    results = Suite().run(making(call("look"), call("pay", sum=5)), [Case("q", **criteria)], trials=2)
    assert table(results) == [(sentence, 2) for sentence in sentences]


@pytest.mark.parametrize("criterion", [{"expected": "No."}, {"check": contains("No")}])
@pytest.mark.parametrize("wanted", [[("pay", {"sum": Decimal("12.50")})], ["pay", ("pay", {"sum": 3})]])
def test_calls_that_meet_the_expected_ones_are_not_blamed(criterion, wanted):
    agent = making(call("pay", sum=12.5), call("pay", sum=3))
    results = Suite().run(agent, [Case("q", expected_tools=wanted, **criterion)], trials=1)
    assert [mode.kind for mode in results.failure_modes()] == ["answer"]


def test_a_call_that_fails_is_shown_with_its_error():
    (mode,) = two_ways([call("pay", sum=5)], [call("pay", error="declined", sum=6)]).failure_modes()
    assert (mode.detail, mode.step) == ("calls pay, but the call fails: declined", 0)


def test_a_value_that_the_user_gave_is_not_said_to_come_from_a_result():
    listing = call("list", result=["A1", "B2"])
    trials = two_ways([listing, call("drop", id="A1")], [listing, call("drop", id="B2")]).trials
    told = [trial.replace(run=trial.run.model_copy(update={"input": "Keep B2."})) for trial in trials]
    assert table(Results(told)) == [("calls drop with the wrong id", 5)]


def test_records_may_give_their_expected_calls_as_json_and_are_refused_if_those_are_no_calls():
    failed = {"case_id": "a", "passed": False}
    assert table(Results.from_records([failed | {"expected_tools": '["pay"]'}])) == [("skips pay", 1)]
    with pytest.raises(UsageError, match='Record 0: "expected_tools" must list names'):
        Results.from_records([failed | {"expected_tools": [5]}])


def test_a_run_may_be_its_own_baseline():
    results = shop(cents=[1])
    assert table(results, results) == table(results) == [(CENTS, 2)]
    assert compare(results, results).mode_changes == []


def test_a_turns_expected_call_must_come_in_that_turn():
    def agent(text, history):
        record(call("pay" if text == "Hello" else "look"))

    results = Suite().run(agent, [Case(turns=[Turn("Hello"), Turn("Pay", expected_tools=["pay"])])], trials=1)
    assert table(results) == [("skips pay", 1)]


def test_errors_are_grouped_by_type_and_tool_and_are_not_skipping_the_later_calls():
    @traced_tool
    def look(key):
        return {}[key]

    def agent(text):
        index = current_trial().index
        return look(f"key {index}") if index < 2 else int(text)

    results = Suite().run(agent, [Case("q", expected_tools=["pay"])], trials=3)
    assert table(results) == [("raises KeyError in look", 2), ("raises ValueError", 1)]
    assert [(mode.kind, mode.tool, mode.step) for mode in results.failure_modes()] == [
        ("error", "look", 0),
        ("error", None, None),
    ]


def test_wrong_answers_are_grouped_by_check_and_not_by_each_cases_value():
    cases = [Case(f"q{n}", expected=f"a{n}") for n in range(3)] + [Case("r", check={"polite": lambda _: False})]
    assert table(Suite().run(str, cases, trials=2)) == [
        ("gives another answer than the expected one", 6),
        ("fails the check polite", 2),
    ]


def test_a_baselines_passing_trials_stand_in_where_the_run_has_none():
    broken = shop(cents=range(6))
    assert [mode.kind for mode in broken.failure_modes()] == ["unexplained"]
    assert table(broken, shop()) == [(CENTS, 12)]
    assert CENTS in broken.summary(baseline=shop())
    with pytest.raises(UsageError, match="Results.load"):
        broken.failure_modes("main.jsonl")


def test_records_that_name_no_tools_are_no_reference():
    bare = Results.from_records({"case_id": name, "passed": True} for name in ("mugs", "pens") * 6)
    assert [mode.kind for mode in shop(cents=range(6)).failure_modes(bare)] == ["unexplained"]


@pytest.mark.parametrize("expected", [False, True])
def test_a_log_its_records_and_a_copy_give_the_modes_of_the_live_run(tmp_path, expected):
    live = shop(cents=[1, 2], skips=[3], expected=expected, log=tmp_path / "run.jsonl")
    loaded = Results.load(tmp_path / "run.jsonl")
    assert [mode.to_dict() for mode in loaded.failure_modes()] == [mode.to_dict() for mode in live.failure_modes()]
    assert table(Results.from_records(live.to_records())) == table(pickle.loads(pickle.dumps(live))) == table(live)


def test_a_part_is_judged_by_what_the_whole_run_shows():
    results, _ = simulation.simulate(0, 30, 4, bug=0.1, unrelated=0, expected=False)
    for name, case in results.cases.items():
        whole = {str(mode) for mode in results.failure_modes() if name in mode.cases}
        assert {str(mode) for mode in case.failure_modes()} == whole
        assert sum(mode.points for mode in case.failure_modes()) == pytest.approx(1 - case["success_rate"])


@pytest.mark.parametrize("log", sorted(ROOT.glob("tests/released/[!a]*.jsonl")), ids=lambda path: path.name)
def test_the_modes_of_an_older_log_add_up(log):
    results = Results.load(log)
    assert sum(mode.points for mode in results.failure_modes()) == pytest.approx(1 - results["success_rate_at_most"])


def test_a_real_models_version_1_log_has_its_calls_read_from_its_reasons(shared):
    assert table(Results.load(shared / "data/granite/run.jsonl"))[:4] == [
        ("leaves an expected text out of its answer", 18),
        ("calls issue_refund with the wrong amount", 17),
        ("gives an answer that does not match the expected pattern", 12),
        ("skips search_faq", 12),
    ]


def test_secrets_in_arguments_stay_masked(tmp_path):
    key = "sk-" + "a1B2" * 10
    calls = [call("login", password="hunter2hunter2"), call("fetch", url=key)]
    wanted = [("login", {"password": "correct-horse"}), ("fetch", {"url": key.upper()})]
    log = tmp_path / "run.jsonl"
    cases = [Case(name, expected_tools=[(name, arguments)]) for name, arguments in wanted]
    for results in (Suite().run(making(*calls), cases, trials=1, log=log), Results.load(log)):
        assert {(mode.kind, mode.tool) for mode in results.failure_modes()} == {
            ("argument", "login"),
            ("argument", "fetch"),
        }
        said = results.summary() + json.dumps([mode.to_dict() for mode in results.failure_modes()]) + log.read_text()
        assert [secret for secret in (key, "hunter2hunter2", "correct-horse") if secret in said] == []


def nested(inner):
    return st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["x", "[]"]), inner)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    nested,
    max_leaves=3,
)
CALLS = st.lists(
    st.tuples(st.sampled_from("abc"), st.dictionaries(st.sampled_from(["x", "y", "", "[]"]), VALUES)), max_size=3
)
STATUSES = st.sampled_from(["passed", "passed", "failed", "failed", "error", "timeout", "check_error"])


@given(st.lists(st.tuples(st.integers(0, 7), STATUSES, CALLS, st.integers(0, 9)), min_size=1, max_size=30), CALLS)
def test_every_failure_is_in_a_mode_the_points_add_up_and_the_summary_is_short(rows, expected):
    results = Results.from_records(
        {"case_id": case, "passed": status == "passed", "status": status, "tools": calls, "redrawn": not luck}
        | {"expected_tools": expected if case % 2 else None, "reason": "one\ntwo", f"score.s{luck}": 1}
        for case, status, calls, luck in rows
    )
    modes = results.failure_modes()
    failing = {trial for trial in results.trials if not (trial.passed or trial.undecided or trial.redrawn)}
    assert {trial for mode in modes for trial in mode.trials} == failing
    assert sum(mode.points for mode in modes) == pytest.approx(1 - results["success_rate_at_most"])
    assert [round(mode.points, 9) for mode in modes] == sorted((round(mode.points, 9) for mode in modes), reverse=True)
    assert all(mode.step is None or 0 <= mode.step <= len(mode.example.path) for mode in modes)
    assert json.loads(json.dumps([mode.to_dict() for mode in modes], allow_nan=False)) is not None
    assert len(results.summary().splitlines()) <= 25
    for name in results.cases:
        assert all(
            len({trial.status for trial in one.trials} & {"passed", "failed"}) < 2 for one in results.behaviors(name)
        )


@pytest.mark.parametrize("expected", [True, False])
def test_five_planted_bugs_are_found_among_harmless_tools(expected):
    results, planted = simulation.simulate(1, 30, 4, bug=0.05, unrelated=0, expected=expected)
    shares = simulation.recalls(results.failure_modes(), planted)
    assert len(shares) == 5 and min(shares) >= 0.9
    assert list(filter(simulation.is_harmless, results.failure_modes()[:5])) == []


def test_failures_that_have_nothing_to_do_with_the_tools_are_seldom_blamed_on_one():
    runs = [simulation.simulate(seed, 30, 4, bug=0, unrelated=0.3, expected=False)[0] for seed in range(5)]
    assert sum(map(simulation.blamed_share, runs)) / len(runs) <= 0.05


def changes(baseline, candidate):
    return [(one.status, str(one.mode), one.confirmed) for one in compare(baseline, candidate).mode_changes]


def test_a_comparison_says_which_modes_are_new_gone_larger_or_smaller():
    few, many = shop(cents=[1], trials=20), shop(cents=range(1, 12), trials=20)
    assert changes(few, many) == [("larger", CENTS, True)]
    assert changes(many, few) == [("smaller", CENTS, True)]
    assert changes(few, shop(cents=[2, 3], trials=20)) == []
    assert changes(shop(trials=20), few) == [("new", CENTS, False)]
    swapped = compare(many, shop(skips=range(1, 12), trials=20))
    assert {(one.status, str(one.mode)) for one in swapped.mode_changes} == {("gone", CENTS), ("new", "skips refund")}
    assert "new: skips refund (22 of 60 trials, was 0 of 60)" in swapped.summary()
    assert json.loads(json.dumps(swapped.to_dict()))["mode_changes"][0]["confirmed"]


def test_a_regression_in_an_argument_alone_is_a_change_of_behaviour():
    before, after = shop(trials=20), shop(cents=range(10), trials=20)
    assert after.cases["mugs"]["behavioral_entropy"] == before.cases["mugs"]["behavioral_entropy"] + 1
    assert compare(before, after).behavior_changed
    assert "No change in behaviour" not in compare(before, after).summary()


def test_the_summary_has_the_modes_each_failing_case_once_and_the_next_command(tmp_path):
    log = tmp_path / "my run.jsonl"
    lines = shop(cents=[1, 2], skips=[3], log=log).summary().splitlines()
    assert [" ".join(line.split()) for line in lines[3:]] == [
        "",
        "Why it fails Trials Cases Points",
        f"{CENTS} 4 2 22.2",
        "skips refund 2 2 11.1",
        "",
        "Worst cases Trials passed For example",
        "mugs 3/6 calls refund with dollars 4800 in place of 48",
        "pens 3/6 calls refund with dollars 1250 in place of 12.5",
        "",
        f"Next: entropy failures '{log}'",
    ]


def test_the_summary_keeps_to_25_lines_when_it_has_everything_to_say():
    records = [
        {"case_id": n % 40, "passed": False, "criterion": f"check {n % 13}", "trial": 0, "score.tone": 1, "cost": 1}
        | {"status": "check_error" if n == 7 else "failed", "redrawn": n == 8, "graded": n != 9, "latency_ms": 5}
        for n in range(130)
    ]
    results = Results.from_records(records)
    assert len(results.summary().splitlines()) == 24  # a command may add a verdict
    assert "8 smaller modes" in results.summary() and "Mean scores: tone 1" in results.summary()
    notes = tuple(f"Note {number}." for number in range(30))
    info = replace(results.run_info, notes=notes, label="v2", trials=9, until=Gate(success_rate=0.9))
    crowded = Results.of(results.trials, results.case_info.values(), info)
    assert len(crowded.summary().splitlines()) == 25
    assert "more notes in the full summary" in crowded.summary() and "Worst 1 of 40 cases" in crowded.summary()
    assert all(note in crowded.summary(full=True) for note in notes)


def test_an_argument_that_decides_elsewhere_is_not_blamed_in_a_case_whose_passing_trials_vary_it():
    usual = two_ways([call("pay", to="A")], [call("pay", to="B")], cases=20).trials
    runs = [AgentRun(events=[call("pay", to=f"fresh {index}")]) for index in range(4)]
    fresh = [Trial("fresh", index, "passed" if index else "failed", "", run) for index, run in enumerate(runs)]
    assert table(Results([*usual, *fresh])) == [
        ("calls pay with the wrong to", 100),
        ("fails for a reason that was not found", 1),
    ]


def test_a_wrong_call_before_a_crash_shares_the_trial_with_the_error():
    def agent(text):
        record(call("pay", sum=500))
        raise ValueError

    modes = Suite().run(agent, [Case("q", expected_tools=[("pay", {"sum": 5}), "mail"])], trials=1).failure_modes()
    assert [(mode.kind, mode.points) for mode in modes] == [("argument", 0.5), ("error", 0.5)]


def test_one_missing_call_among_many_of_a_tool_is_no_wrong_argument():
    calls = [call("add", item=f"item {number}") for number in range(12)]
    (mode,) = two_ways(calls, calls[1:]).failure_modes()
    assert mode.detail == 'skips add: {"item": "item 0"}'


def test_the_figures_stand_and_the_modes_are_unknown_when_the_log_is_rewritten(tmp_path):
    results = shop(cents=[1], log=tmp_path / "run.jsonl")
    (tmp_path / "run.jsonl").write_text("")
    assert "Success 88.9%" in results.summary() and "Why it fails is not known" in results.summary()
    assert compare(shop(), results).to_dict()["mode_changes"] is None
