"""The exit codes of changes that could hide a regression."""

import pytest

APP = """
import json
from entropy import Case

def old(question): return '{"total": 4}'
def prose(question): return "Sure! The total is 4."
def one_broken(question): return '{"total": 5}' if question == "q0" else old(question)

def check(answer): return json.loads(answer)["total"] == 4

cases = [Case(f"q{n}", check=check, id=f"q{n}", tags=["rest" if n else "flaky"]) for n in range(48)]
fewer = cases[1:]
"""


@pytest.fixture(autouse=True)
def main_branch(cli, project):
    (project / "merging.py").write_text(APP)
    assert cli("run merging:old merging:cases --trials 16 --log main.jsonl").code == 0


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("old merging:cases", 0, "Comparison PASS: nothing is shown to have got worse; a drop of"),
        ("prose merging:cases", 3, "Success 0.0% to 100.0%, 192 trials undecided"),
        ("one_broken merging:cases", 1, "q0 16/16 -> 0/4"),
        ("one_broken merging:cases --min-success 0.8", 1, "Gate PASS"),
        ("one_broken merging:cases --min-success 0.8 --quarantine flaky", 0, "1 quarantined case left out"),
        ("one_broken merging:fewer", 3, "1 case of the baseline is missing"),
        ("one_broken merging:cases --tag rest", 0, "Left out, only in the baseline: q0"),
        ("old merging:cases --case q1", 3, "trials a case in both runs would settle it"),
        ("old merging:cases --case q1 --margin 0.7", 0, "within the margin of 70"),
    ],
)
def test_run_and_compare_and_the_report_agree(cli, project, line, code, said):
    ended = cli(f"run merging:{line} --trials 4 --baseline main.jsonl --log new.jsonl --report new.md")
    assert (ended.code, said in ended.out) == (code, True), ended.out
    assert f"Comparison {['PASS', 'FAIL', '', 'INCONCLUSIVE'][code]}" in (project / "new.md").read_text("utf-8")
    flags = [f"{flag} {line.split(flag)[1]}" for flag in ("--margin", "--quarantine") if flag in line]
    assert cli(f"compare main.jsonl new.jsonl {' '.join(flags)}").code == code


def test_compare_can_choose_the_cases_afterwards(cli):
    cli("run merging:old merging:fewer --trials 4 --log new.jsonl")
    assert [cli(f"compare main.jsonl new.jsonl {flag}").code for flag in ("", "--tag rest")] == [3, 0]


def test_the_trials_that_chose_the_cases_give_no_verdict(cli, project):
    cli("run merging:one_broken merging:cases --trials 3 --log a.jsonl")
    (project / "copy.jsonl").write_bytes((project / "a.jsonl").read_bytes())
    ended = cli("run merging:old merging:cases --failed a.jsonl --baseline copy.jsonl --log b.jsonl")
    assert (ended.code, "are no baseline" in ended.err, (project / "b.jsonl").exists()) == (2, True, False)
    cli("run merging:old merging:cases --failed a.jsonl --log b.jsonl")
    assert cli("compare a.jsonl b.jsonl").code == 2


@pytest.mark.parametrize(
    "judge", ["--baseline main.jsonl", "--min-success 0.5", "--variant new=merging:old --margin 0.1"]
)
def test_a_quarantine_of_every_case_is_refused_before_any_trial(cli, project, judge):
    ended = cli(f"run merging:old merging:cases {judge} --quarantine flaky --quarantine rest --log new")
    assert (ended.code, "--quarantine leaves no case" in ended.err, (project / "new").exists()) == (2, True, False)


def test_an_experiment_prints_one_verdict_with_its_limits(cli):
    variants = "merging:cases --variant big=merging:old --variant mini=merging:one_broken --trials 12"
    ended = cli(f"run {variants} --margin 0.1 --log out")
    assert (ended.code, "mini WORSE: 1 case regressed" in ended.out) == (1, True)
    assert "no worse" not in ended.out.lower() and "lead" not in ended.out.lower()
    ended = cli(f"run {variants} --margin 0.1 --quarantine flaky --max-cost-increase 0.1")
    assert (ended.code, "mini INCONCLUSIVE: cost is unknown" in ended.out, "no worse" in ended.out) == (3, True, False)


def test_a_run_with_no_decided_trial_has_measured_nothing(cli):
    assert cli("run merging:prose merging:cases --trials 1").code == 3
