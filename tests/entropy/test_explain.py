import json

import pytest

from entropy import Case, Message, Results, Suite, ToolCall, current_trial, record
from simulated import explain as simulation
from simulated import made, tau_bench

REFUND = [("P", ["lookup_order", "issue_refund"], 9), ("F", ["lookup_order", "search_faq"], 11)]
SENTENCE = "after lookup_order, issue_refund passes 9/9 and search_faq 0/11"


def finding(*rows, unconfirmed=False):
    (found,) = Results(made(*rows)).explain(unconfirmed=unconfirmed)
    return found


def pay(error=None, **arguments):
    return ToolCall(name="pay", arguments=arguments, error=error)


def test_a_finding_has_its_sentence_counts_examples_and_place():
    found = finding(*REFUND)
    assert (str(found), found.confirmed, found.kind) == (SENTENCE, True, "tool")
    assert (found.prefix, found.good_step, found.bad_step) == (("lookup_order",), "issue_refund", "search_faq")
    assert (found.good_passed, found.good_total, found.bad_passed, found.bad_total) == (9, 9, 0, 11)
    assert (found.good_example.index, found.bad_example.index) == (0, 9)
    assert (found.good_path, found.bad_path) == (found.good_example.path, found.bad_example.path)
    assert found.p_value == pytest.approx(1 / 167_960)
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()


@pytest.mark.parametrize(
    ("good", "bad", "kind", "sentence"),
    [
        ([pay(unit="USD")], [pay(unit="ct")], "argument", "pay(unit='USD') passes 8/8 and pay(unit='ct') 0/8"),
        ([pay(to=[{"n": 1}])], [pay(to=[{"n": 2}])], "argument", "pay(to[].n=1) passes 8/8 and pay(to[].n=2) 0/8"),
        ([pay(tax=True)], [pay()], "argument", "pay(tax=true) passes 8/8 and pay without tax 0/8"),
        ([pay()], [pay("no"), "sorry"], "tool_error", "pay with no error passes 8/8 and pay with an error ('no') 0/8"),
        (["look", "pay"], ["look"], "stop", "after look, pay passes 8/8 and stopping 0/8"),
        (["look", "pay"], ["pay", "look"], "tool", "at the start, look passes 8/8 and pay 0/8"),
        (["look"], ["look"], "answer", "the paths agree and only the answer differs: 'P' passes 8/8 and 'F' 0/8"),
        (
            [Message("triage", "billing", kind="handoff")],
            [Message("triage", "sales", kind="handoff")],
            "handoff",
            "at the start, handoff to billing passes 8/8 and handoff to sales 0/8",
        ),
    ],
)
def test_each_kind_of_step_is_named(good, bad, kind, sentence):
    found = finding(("P", good, 8), ("F", bad, 8))
    assert (found.kind, str(found)) == (kind, sentence)


@pytest.mark.parametrize(
    ("letter", "kind", "step"), [("T", "timeout", "timing out"), ("E", "error", "raising KeyError")]
)
def test_being_cut_short_is_not_stopping_early(letter, kind, step):
    found = finding(("P", ["look", "pay"], 8), (letter, ["look"], 8))
    assert (found.kind, found.good_step, found.bad_step) == (kind, "pay", step)


def test_the_step_that_leads_to_timeouts_comes_before_the_timeouts():
    found = finding(("P", ["fast"], 12), ("P", ["slow", "pay"], 8), ("T", ["slow"], 22))
    assert str(found) == "at the start, fast passes 12/12 and slow 8/30"


@pytest.mark.parametrize("kind", simulation.PLANTS)
def test_a_planted_split_is_found_nine_times_in_ten(kind):
    assert simulation.found_share(kind, 30, 20) >= 0.9
    assert simulation.found_share(kind, 30, 20, wander=True) >= 0.9


@pytest.mark.parametrize(("cases", "trials", "runs", "wander"), [(1, 30, 200, False), (5, 16, 60, True)])
def test_noise_seldom_yields_a_finding(cases, trials, runs, wander):
    assert simulation.false_share(cases, trials, runs, wander) <= 0.05


def test_the_correction_counts_every_case():
    rows = ("P", ["x"], 4), ("F", ["y"], 4)
    assert finding(*rows).p_value == pytest.approx(2 / 70)
    assert not Results(t for name in "ab" for t in made(*rows, case=name)).explain()


def test_fresh_ids_make_no_split_and_hide_none():
    found = finding(("P", lambda n: [pay(id=n, unit="USD")], 8), ("F", lambda n: [pay(id=n, unit="ct")], 8))
    assert (found.good_step, found.bad_step) == ("pay(unit='USD')", "pay(unit='ct')")
    found = finding(("P", lambda n: [pay(id=n)], 8), ("F", lambda n: [pay(id=n)], 8))
    assert found.kind == "answer"
    assert "as do some arguments" in str(found)


def test_an_argument_with_no_bearing_does_not_hide_that_the_answer_differs():
    found = finding(("P", lambda n: [pay(page=n % 2)], 9), ("F", lambda n: [pay(page=n % 2)], 9), unconfirmed=True)
    assert (found.kind, found.confirmed) == ("answer", False)


def test_values_are_short_printable_and_never_secret():
    rows = [(letter, [pay(api_key=letter, note=f"\x1b[2J{letter}" + "x" * 5000)], 8) for letter in "PF"]
    text = str(finding(*rows))
    assert len(text) < 140
    assert "\x1b" not in text
    assert "api_key" not in text


def test_outages_and_check_errors_are_left_out():
    assert str(finding(*REFUND, ("O", ["lookup_order"], 20), ("C", REFUND[0][1], 5))) == SENTENCE
    assert Results(made(("P", ["x"], 9), ("O", [], 9))).explain(unconfirmed=True) == []


def test_few_trials_give_only_an_unconfirmed_candidate_after_the_findings():
    few = made(("P", ["x"], 2), ("F", ["y", "z", "cancel"], 2), case="few")
    results = Results([*few, *made(*REFUND), *made(("F", ["x"], 5), case="never")])
    assert [found.case_id for found in results.explain()] == ["a"]
    _, second = results.explain(unconfirmed=True)
    assert str(second) == "unconfirmed: at the start, x passes 2/2 and y 0/2; only the second goes on to cancel"


def test_trials_that_nothing_tells_apart_are_said_to_be_so():
    results = Results.from_records({"case_id": 1, "passed": n % 2} for n in range(40))
    assert results.explain() == []
    assert [found.kind for found in results.explain(unconfirmed=True)] == ["unexplained"]


async def forking(text):
    good = current_trial().index % 2
    record(pay(unit="USD" if good else "ct"))
    return good


def test_a_logged_run_is_explained_alike(tmp_path):
    live = Suite().run(forking, [Case("q", expected=1)], trials=60, log=tmp_path / "run.jsonl")
    (found,) = Results.load(tmp_path / "run.jsonl").explain()
    assert str(found).endswith("pay(unit='USD') passes 30/30 and pay(unit='ct') 0/30")
    assert [found] == live.explain()


def test_tau_bench_confirms_nothing_and_its_candidates_name_the_wrong_action(shared):
    results = tau_bench(shared)
    assert results.explain() == []
    found = {candidate.case_id: candidate for candidate in results.explain(unconfirmed=True)}
    assert len(found) == 26
    assert found["31"].bad_step == "cancel_reservation(reservation_id='D1EW9B')"
    assert found["45"].bad_step == "skipping send_certificate"
    assert found["47"].sentence.endswith("only the second goes on to cancel_reservation")
    for candidate in found.values():
        assert candidate.good_example.passed
        assert not candidate.bad_example.passed
        for path, trial in ((candidate.good_path, candidate.good_example), (candidate.bad_path, candidate.bad_example)):
            assert trial.path[: len(path)] == path
            assert path[: len(candidate.prefix)] == candidate.prefix
