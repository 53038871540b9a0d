import json
import re

import entropy


def test_report_writes_each_format_and_fails_only_for_its_own_gate(cli, project):
    assert cli("run bots:flaky cases.csv --log run.jsonl --min-success 0.99").code == 1
    assert cli("report run.jsonl -o r.html -o r.md -o r.csv -o r.json").code == 0
    assert json.loads((project / "r.json").read_text())["verdict"]["status"] == "fail"
    assert cli("report run.jsonl --min-success 0.99").code == 1
    ended = cli("report run.jsonl --min-success 0.5 -o r.md")
    assert ended.code == 3
    assert [line[:10] for line in ended.out.splitlines()[:2]] == ["Gate INCON", "Success 50"]
    assert "Gate INCONCLUSIVE" in (project / "r.md").read_text("utf-8")


def test_report_overwrites_neither_the_log_nor_a_dataset(cli, project):
    cli("run bots:good cases.csv --log run.json")
    before = [(project / name).read_bytes() for name in ("run.json", "cases.csv")]
    assert cli("report run.json -o run.json").code == 2
    assert cli("report run.json -o cases.csv").code == 2
    assert [(project / name).read_bytes() for name in ("run.json", "cases.csv")] == before


def test_compare_fails_when_worse_and_passes_when_shown_no_worse(cli, project):
    cli("run bots:good cases.csv --log good.jsonl")
    cli("run bots:bad cases.csv --log bad.jsonl")
    cli("run bots:good cases.csv --log cut.jsonl --budget-tokens 500")
    worse = cli("compare good.jsonl bad.jsonl --json -o r.html")
    assert (worse.code, json.loads(worse.out)["difference"]) == (1, -1)
    assert "Worse than the baseline" in (project / "r.html").read_text("utf-8")
    better = cli("compare bad.jsonl good.jsonl")
    assert (better.code, better.out[:6]) == (0, "BETTER")
    assert [cli(f"compare good.jsonl good.jsonl {flags}").code for flags in ("", "--margin 0.25")] == [3, 0]
    cut = cli("compare good.jsonl cut.jsonl")
    assert (cut.code, "incomplete" in cut.out) == (3, True)
    assert "WORSE" in cli("report bad.jsonl --baseline good.jsonl").out


def test_show_gives_behaviours_the_divergence_and_traces(cli):
    cli("run bots:flaky cases.csv --trials 20 --log run.jsonl")
    out = cli("show run.jsonl fir").out
    for part in ("Case first", "shout passes 10/10", "0/10 passed  whisper", "Trial 1: failed", "Trial 0: passed"):
        assert part in out
    assert cli("show run.jsonl first --trial 7").out.startswith("Trial 7: failed")
    assert cli("show run.jsonl").out.split()[-6:] == ["first", "10/20", "a", "second", "10/20", "b"]
    assert "such as first" in cli("show run.jsonl frist").err
    assert "no trial 20" in cli("show run.jsonl first --trial 20").err


def test_escapes_and_markup_in_an_agents_text_are_shown(cli):
    ran = cli("run bots:hostile cases.csv --log run.jsonl")
    for out in (ran.out, cli("show run.jsonl first").out, cli("show run.jsonl first --trial 0").out):
        assert r"\x1b]0;title\x07 [red]x[/red] \ud800" in out
        assert 'input="q"' in out
        assert "\x1b" not in out
        assert "\nTrial 9" not in out


def test_version_and_help(cli):
    assert cli("--version")[:2] == (0, f"entropy {entropy.__version__}\n")
    ended = cli("run --help")
    assert (ended.code, "--min-success" in ended.out) == (0, True)


def test_failures_lists_every_mode_and_ends_with_a_command_that_works(cli):
    assert cli("run bots:flaky cases.csv --trials 10 --log run.jsonl").out.endswith("entropy failures run.jsonl\n")
    ended = cli("failures run.jsonl")
    assert ended.code == 0
    assert "skips shout\n  cost       25.0 points of success, in 10 trials\n  2 cases    first, second" in ended.out
    assert "trial 1 of case first, at step 1 of 1 (whisper)\n  reference  trial 0, which passed" in ended.out
    assert "tool whisper" in cli(ended.out.rpartition(": entropy ")[2]).out
    modes = json.loads(cli("failures run.jsonl --json").out)
    assert {(mode["kind"], mode["tool"]) for mode in modes} == {("adds", "whisper"), ("skips", "shout")}
    assert modes[0]["example"] == {"case_id": "first", "index": 1}


def test_failures_says_so_when_there_are_none_and_takes_a_baseline(cli):
    cli("run bots:good cases.csv --log good.jsonl")
    cli("run bots:bad cases.csv --log bad.jsonl")
    assert cli("failures good.jsonl").out.endswith("There are no failure modes.\n")
    assert cli("failures good.jsonl --json").out == "[]\n"
    (suggested,) = re.findall("Next: entropy (.*)", cli("report bad.jsonl --baseline good.jsonl").out)
    said = cli(suggested).out
    assert "skips look" in said and "trial 0 of the baseline, which passed" in said
    assert cli("failures missing.jsonl").code == 2


def test_failures_cannot_steer_the_terminal(cli):
    cli("run bots:hostile cases.csv --log run.jsonl")
    said = cli("failures run.jsonl").out
    assert "\\x1b" in said and "\x1b" not in said
