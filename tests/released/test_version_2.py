"""A log that release 0.3 wrote keeps opening whole. It is never edited."""

from pathlib import Path

from entropy import Results, compare

LOG = Path(__file__).with_name("outage-0.3.jsonl")


def test_its_trials_keep_their_grades_and_its_redrawn_trial_is_no_pass():
    results = Results.load(LOG)
    assert [trial.status for trial in results.trials] == ["passed"] * 6 + ["error", "failed"]
    assert [trial.run.output for trial in results.trials] == ["yes"] * 6 + [None, "no"]
    assert [results[key] for key in ("passed", "redrawn", "undecided", "input_tokens")] == [6, 1, 1, 90]
    assert (results["success_rate"], results["success_rate_at_most"]) == (5 / 8, 7 / 8)
    assert (results.label, results.complete, results.verdict.status) == ("v2", True, "inconclusive")
    assert compare(results, results).verdict(quarantine="x").status == "inconclusive"
