"""Tags, labels and records, and what the summary says of them."""

import csv
import io
import json
import math
import shlex

import pytest

from entropy import (
    AgentRun,
    Case,
    LLMCall,
    Message,
    Results,
    Score,
    Suite,
    ToolCall,
    Trial,
    UsageError,
    current_trial,
    record,
)
from entropy.sdk import Wording
from entropy_report import to_csv, to_html, to_json, to_markdown
from log_samples import logged, reply
from simulated import made, scored, tau_bench

CASES = [
    Case(
        "late", id="late", tags=["refunds", "hard"], check={"right": lambda a: a["ok"], "tone": lambda a: Score(0.25)}
    ),
    Case("broken", id="broken", tags=["refunds"], check=lambda answer: True),
    Case("hello", id="hello"),
]


def agent(question):
    index = current_trial().index
    record(LLMCall("gpt-4o", "", "", 100, 10))
    record(ToolCall("lookup", {"order": index % 3}))
    record(Message("triage", "billing", kind="handoff"))
    if question == "broken" and index == 0:
        raise KeyError("order")
    return {"ok": index % 2 == 0, "why": f"an answer that is far longer than forty characters, number {index}"}


@pytest.fixture(scope="module")
def results():
    return Suite(seed=1).run(agent, CASES, trials=4, label="prompt v7")


def test_by_tag_gives_the_results_of_the_cases_with_each_tag(results):
    parts = results.by_tag()
    assert {tag: list(part.cases) for tag, part in parts.items()} == {"hard": ["late"], "refunds": ["late", "broken"]}
    assert (parts["refunds"]["success_rate"], parts["refunds"].scores["tone"].mean) == (0.625, 0.25)
    assert isinstance(parts["hard"], Results) and parts["hard"].verdict is None
    assert scored(a="PF").by_tag() == {}


def test_the_full_summary_has_the_label_the_scores_and_the_tags_worst_first(results):
    lines = results.summary(full=True).splitlines()
    assert lines[0] == "Run prompt v7"
    assert [line.split()[1:3] for line in lines if line.startswith("Score ")] == [["right", "0.500"], ["tone", "0.250"]]
    hard, refunds = (line for line in lines if line.startswith("Tag "))
    assert hard.startswith("Tag hard      50.0% (95% CI") and refunds.endswith("5/8 trials passed, in 2 cases")


def test_records_are_flat_and_alike(results):
    records = results.to_records()
    assert len(records) == 12 and len({tuple(record) for record in records}) == 1
    assert {type(value) for record in records for value in record.values()} <= {str, int, float, bool, type(None)}
    assert [records[0][key] for key in ("score.tone", "label", "path")] == [
        0.25,
        "prompt v7",
        "lookup > handoff to billing",
    ]


def as_pandas_gives_them(records):
    """Empty cells are NaN, and whole numbers are floats."""
    return [
        {
            key: math.nan if value is None else float(value) if type(value) is int else value
            for key, value in row.items()
        }
        for row in records
    ]


@pytest.mark.parametrize("carry", [list, as_pandas_gives_them, lambda records: records[::-1]])
def test_records_read_back_with_every_figure(results, carry):
    back = Results.from_records(carry(results.to_records()))
    assert [key for key in results if back[key] != pytest.approx(results[key])] == []
    assert back.scores == results.scores
    assert {c.id: (c.tags, c.graded) for c in back.case_info.values()} == {
        c.id: (tuple(c.tags), c.graded) for c in CASES
    }
    unlabelled = [record | {"label": None} for record in results.to_records()]
    assert sorted(back.to_records(), key=str) == sorted(unlabelled, key=str)


def test_every_status_and_error_kind_reads_back():
    trials = list(scored(a="PFOCTET").trials)
    trials[1], trials[6] = trials[1].replace(redrawn=True, retries=2), trials[6].replace(in_doubt=True)
    back = Results.from_records(Results(trials).to_records())

    def facts(trial):
        return trial.status, trial.run.error, trial.undecided, trial.provider_error, trial.redrawn, trial.retries

    assert list(map(facts, back.trials)) == list(map(facts, trials))
    assert dict(back) == dict(Results(trials))


def test_unknown_usage_stays_unknown_after_the_round_trip():
    runs = [AgentRun(events=(call,)) for call in (LLMCall(input_tokens=5, output_tokens=1), LLMCall())]
    records = Results(Trial("a", n, "passed", "", run) for n, run in enumerate(runs)).to_records()
    assert Results.from_records(records)["input_tokens"] is None


def test_an_edited_passed_wins_and_other_tools_columns_are_still_ignored():
    (edited,) = scored(a="E").to_records()
    assert Results.from_records([edited | {"passed": True}]).trials[0].status == "passed"
    foreign = {"case_id": 1, "passed": False, "status": "done", "tags": 3, "cost": "high", "trial": 7, "graded": "B"}
    (trial,) = (found := Results.from_records([foreign])).trials
    assert (trial.status, trial.index, trial.cost, found["ungraded_cases"]) == ("failed", 0, None, 0)


def test_the_records_of_two_runs_join_without_losing_a_trial():
    joined = Results.from_records(scored(a="PF").to_records() * 2)
    assert [(trial.index, trial.passed) for trial in joined.trials] == [(0, True), (1, False), (2, True), (3, False)]


def test_a_score_that_is_no_number_is_refused_with_its_place():
    with pytest.raises(UsageError, match="Record 0: 'score.tone' must be a finite number"):
        Results.from_records([{"case_id": 1, "passed": True, "score.tone": "warm"}])


def test_real_runs_read_back_with_every_figure(shared):
    loaded = Results.load(shared / "data/granite/run.jsonl")
    # A version 1 log keeps the interval that it was given, and records get today's.
    for found, other in ((tau_bench(shared), []), (loaded, ["success_rate_ci"])):
        back = Results.from_records(found.to_records())
        assert [key for key in found if back[key] != found[key]] == other


def test_every_format_has_the_label_and_all_but_the_page_have_tags_and_scores(results):
    row = next(csv.DictReader(io.StringIO(to_csv(results))))
    assert (row["tags"], row["score.tone"], row["label"]) == ("refunds, hard", "0.25", "prompt v7")
    document = json.loads(to_json(results))
    assert (document["label"], document["scores"]["right"]["mean"]) == ("prompt v7", 0.5)
    assert (document["tags"]["refunds"]["passed"], document["cases"]["late"]["tags"]) == (5, ["refunds", "hard"])
    markdown = to_markdown(results)
    assert all(text in markdown for text in ("Run `prompt v7`", "| `hard` | 50.0% (", "| `tone` | 0.250"))
    assert "prompt v7" in to_html(results)


def test_a_case_with_one_trial_is_neither_stable_nor_always_failing():
    assert Wording(scored(a="P", b="F", c="PO")).spread == "3 cases tried once"
    mixed = scored(a="PP", b="F", c="FF", d="OO")
    assert "1 stable case, 1 always failing, 1 tried once, 1 undecided" in mixed.summary()
    assert Wording(mixed).spread in to_markdown(mixed)


def test_varying_arguments_are_not_a_bare_zero():
    varying = Results(made(("P", lambda n: [ToolCall("find", {"q": n})], 4)))
    for text in (varying.summary(), to_markdown(varying), to_html(varying)):
        assert "ntropy 0.00 bits, but arguments vary" in text
    assert "arguments vary" not in Results(made(("P", ["find"], 4))).summary()


def test_path_distance_leads_only_when_entropy_is_at_its_ceiling():
    assert "Entropy 1.00 bits; path distance 0.33" in Results(made(("P", "ab", 2), ("P", "ac", 2))).summary()
    assert "Path distance 0.50; entropy at least 1.00 bits" in Results(made(("P", "ab", 1), ("P", "ac", 1))).summary()


def why_commands(path, case, exchanges, **sources):
    trials = [trial.replace(exchanges=exchanges) for trial in made(("P", [], 2), ("F", [], 2), case=case)]
    logged(path, trials)
    lines = Results.load(path).summary(**sources).splitlines()
    return [shlex.split(line.partition("To test a cause: ")[2]) for line in lines if "entropy why" in line]


@pytest.mark.parametrize(("case", "flag"), [("it's $(late)", ["--case", "it's $(late)"]), ("-x", ["--case=-x"])])
def test_the_summary_points_to_entropy_why_in_words_that_a_shell_reads_back(tmp_path, case, flag):
    log = tmp_path / "my run.jsonl"
    found = why_commands(log, case, (reply("{}"),), agent="app.py:agent", cases="all cases.csv")
    assert found == [["entropy", "why", str(log), "app.py:agent", "all cases.csv", *flag]]


def test_the_summary_does_not_point_to_entropy_why_where_it_cannot_work(tmp_path):
    assert why_commands(tmp_path / "blind.jsonl", "a", None) == []
    assert why_commands(tmp_path / "no-calls.jsonl", "a", ()) == []
    assert why_commands(tmp_path / "control.jsonl", "a\x1b[2J", (reply("{}"),)) == []
    unlogged = Results(trial.replace(exchanges=(reply("{}"),)) for trial in scored(a="PF").trials)
    assert "entropy why" not in unlogged.summary()
