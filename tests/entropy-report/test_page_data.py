import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy import AgentRun, Case, Results, ToolCall, Trial, current_trial, record
from entropy_report import to_html
from report_runs import page_data, run


def nodes(tree):
    yield tree
    for child in tree["children"]:
        yield from nodes(child)


def marks(results):
    tree = page_data(to_html(results))["cases"][0]["detail"]["tree"]
    return {mark: (node["steps"], node["passed"], node["total"]) for node in nodes(tree) for mark in node["marks"]}


def test_cases_come_worst_first():
    cases = page_data(to_html(run()))["cases"]
    assert [(case["id"], case["cells"]) for case in cases] == [
        ("gift", "f" * 20),
        ("late", "pf" * 10),
        ("status", "p" * 20),
    ]


@given(st.lists(st.tuples(st.lists(st.sampled_from("abcdefg"), max_size=7), st.booleans()), min_size=1, max_size=60))
def test_branches_add_up_to_their_trunk(trials):
    results = Results.from_records({"case_id": 1, "tools": tools, "passed": passed} for tools, passed in trials)
    detail = page_data(to_html(results))["cases"][0]["detail"]
    assert (detail["tree"]["passed"], detail["tree"]["total"]) == (results["passed"], results["total"])
    for node in nodes(detail["tree"]):
        assert str(node["example"]) in detail["traces"]
        for key in ("passed", "total") if node["children"] else ():
            assert sum(child[key] for child in node["children"]) == node[key]
    found = [one for one in results.explain(unconfirmed=True) if one.kind != "unexplained"]
    assert sum(len(node["marks"]) for node in nodes(detail["tree"])) == 2 * len(found)


def flaky(good, bad):
    def agent(_):
        passes = current_trial().index % 2 == 0
        for call in good if passes else bad:
            record(call)
        return passes

    return run(agent, [Case("q", expected=True)])


def test_divergence_is_marked_on_its_tool():
    look, refund, faq = ToolCall("look"), ToolCall("refund"), ToolCall("faq")
    assert marks(flaky([look, refund, look], [look, faq, look])) == {
        "passing side": (["refund"], 10, 10),
        "failing side": (["faq"], 0, 10),
    }
    assert marks(flaky([look, refund], [look]))["failing side: stopping"] == ([], 0, 10)


def test_divergence_in_an_argument_is_marked_although_the_paths_agree():
    assert marks(flaky([ToolCall("refund", {"amount": 12})], [ToolCall("refund", {"amount": 48})])) == {
        "passing side: refund(amount=12)": ([], 10, 10),
        "failing side: refund(amount=48)": ([], 0, 10),
    }


@pytest.mark.parametrize("cases", [20, 10_000])
def test_ten_thousand_distinct_long_trials_stay_under_ten_megabytes(cases):
    def trial(number):
        text = f"{number} " + "<" * 5000  # each of these takes six bytes in the page
        trace = AgentRun(input=number, output=text, events=(ToolCall(f"{number}" + "<" * 80, {}, text),))
        return Trial(f"{number % cases}" + "<" * 300, number // cases, "failed", text[:400], trace)

    page = to_html(Results(map(trial, range(10_000))))
    assert len(page.encode()) < 10_000_000
    assert "of 10,000 traces" in page
    rows = page_data(page)["cases"]
    assert sum(len(row["cells"]) for row in rows) == 10_000
    assert all(row["detail"]["traces"] for row in rows[:20])


def test_rare_behaviour_keeps_its_trace_when_most_are_left_out():
    def trial(index):
        events = tuple(ToolCall("read", {}, f"{index} {step} " + "x" * 9000) for step in range(10))
        return Trial("a", index, "passed", "", AgentRun(output="rare" if index == 299 else "usual", events=events))

    traces = page_data(to_html(Results(map(trial, range(300)))))["cases"][0]["detail"]["traces"]
    assert "299" in traces
    assert "298" not in traces


def test_endless_trace_keeps_both_ends_and_says_what_it_left_out():
    events = tuple(ToolCall(f"step{n}", {}, "y" * 1000) for n in range(5000))
    texts = page_data(to_html(Results([Trial("a", 0, "passed", "", AgentRun(events=events))])))["texts"]
    assert {"step0", "step4999", "4,700 events are left out"} <= set(texts)
    assert any("shortened from 1,000 characters" in text for text in texts)
