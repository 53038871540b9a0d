"""What a log's lines hold, across versions."""

import base64
import json
import pickle
import shutil
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

import log_samples
import released_runs
from entropy import Case, EntropyWarning, LogError, Results, Suite, Trial, UsageError, compare
from entropy._logs import traces
from entropy_core.records.exchange import RequestDigests
from log_samples import FULL, lines, logged, rewrite
from processes import run

RELEASED = Path(__file__).parents[1] / "released"
CASES = [Case("a", expected="a")]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.jsonl"


def everything(trial):
    stored = {"_run": trial.run, "_exchanges": trial.exchanges}
    facts = {name: value for name, value in trial.facts._asdict().items() if name != "lossy"}
    return {name: getattr(trial, name) for name in Trial.__slots__ if name != "facts"} | facts | stored


def test_every_field_of_a_trial_reads_back_and_the_writer_changes_none(log):
    plain = everything(log_samples.BARE)
    assert [name for name, value in everything(FULL).items() if value == plain[name]] == []
    before = {name: getattr(FULL, name) for name in Trial.__slots__}
    for given, live, loaded in zip([FULL, log_samples.BARE], *logged(log, [FULL, log_samples.BARE]), strict=True):
        assert everything(given) == everything(live) == everything(loaded)
    assert all(getattr(FULL, name) is value for name, value in before.items())


def test_the_version_2_sample_keeps_opening():
    results = Results.load(Path(__file__).with_name("run-v2.jsonl"))
    assert (results.label, results.commit, results.run_info.variant) == ("prompt v7", "0" * 40, "new")
    full, bare = results.trials
    assert (full.status, full.criterion, full.scores) == ("timeout", "expected 'ok'", {"tone": 0.5, "short": 1})
    assert (full.seed, full.redrawn, full.retries, full.undecided, full.cost) == (2**62, True, 3, True, 0.25)
    assert (full.run.events, full.facts.on_the_wire, full.facts.retried) == (FULL.run.events, True, FULL.facts.retried)
    new_in_3 = {"request": RequestDigests("exact"), "sent": (), "url": "", "lost": False}
    assert full.exchanges == tuple(replace(one, **new_in_3) for one in FULL.exchanges)
    assert (bare.passed, bare.exchanges, bare.scores) == (True, None, {})


def test_the_version_3_sample_keeps_opening():
    full, bare = Results.load(Path(__file__).with_name("run-v3.jsonl")).trials
    assert (full.exchanges, full.facts.clock, full.facts.lost_a_call) == (FULL.exchanges, FULL.facts.clock, True)
    assert (full.run.events, bare.run.llm_calls[1].input_text) == (FULL.run.events, log_samples.LONG_PROMPT)


def test_no_exchanges_differ_from_no_wire(log):
    trials = [FULL.replace(index=0, exchanges=None), FULL.replace(index=1, exchanges=())]
    for found in logged(log, trials):
        assert [trial.exchanges for trial in found] == [None, ()]


def test_exchanges_are_compressed_and_read_only_when_asked_for(log, monkeypatch):
    exchanges = (log_samples.reply(json.dumps({"text": "again and " * 10_000})),) * 5
    with monkeypatch.context() as patch:
        patch.delattr(traces, "exchanges_from")
        (live,), (loaded,) = logged(log, [FULL.replace(exchanges=exchanges)])
        assert loaded.run == FULL.run
    assert log.stat().st_size < 20_000
    assert live.exchanges == loaded.exchanges == exchanges
    copied = pickle.dumps(loaded)
    log.write_text("")
    assert pickle.loads(copied).exchanges == exchanges
    with pytest.raises(LogError, match="rewritten"):
        loaded.exchanges  # noqa: B018


def test_damaged_exchanges_spoil_nothing_else(log):
    logged(log, [FULL])
    rewrite(log, [line | {"exchanges": "AAAA"} if line["type"] == "trial" else line for line in lines(log)])
    (trial,) = Results.load(log).trials
    assert trial.run == FULL.run
    with pytest.raises(LogError, match="damaged"):
        trial.exchanges  # noqa: B018


def test_what_a_later_release_adds_is_skipped(log):
    logged(log, [FULL])
    header, trial = lines(log)
    exchanges = json.loads(zlib.decompress(base64.b64decode(trial["exchanges"])))
    places = [header, header["settings"], header["settings"]["until"], header["agent"], *header["cases"], trial]
    places += [trial["run"], trial["run"]["error"], *trial["run"]["events"], *trial["retried"], trial["usage"]]
    for place in [*places, *exchanges, exchanges[0]["request"]]:
        place["later"] = {"a": 1}
    trial["exchanges"] = base64.b64encode(zlib.compress(json.dumps(exchanges).encode())).decode()
    trial["run"]["events"].append({"type": "later"})
    trial["behavior"].append("later")
    rewrite(log, [header, {"type": "later"}, trial])
    assert everything(Results.load(log).trials[0]) == everything(FULL)


def test_a_label_is_kept_until_another_is_given(log):
    assert Suite().run(str, CASES, 1, label="v7").label == "v7"
    for label, wanted in [("v7", "v7"), (None, "v7"), ("v8", "v8")]:
        assert Suite().run(str, CASES, 1, log=log, resume=True, label=label).label == wanted
        assert Results.load(log).label == wanted
    with pytest.raises(UsageError, match="label"):
        Suite().run(str, CASES, label=7)


def test_the_git_commit_is_logged_if_there_is_one(tmp_path, monkeypatch):
    def commit_of(name):
        live = Suite().run(str, CASES, 1, log=name).commit
        assert Results.load(name).commit == live
        return live

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert commit_of("no repository") is None
    run("git", "init")
    assert commit_of("no commit") is None
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Start")
    assert commit_of("one") == run("git", "rev-parse", "HEAD").stdout.strip()
    monkeypatch.setenv("PATH", "")
    assert commit_of("no git") is None


def test_a_changed_timeout_gets_a_note(log):
    Suite(timeout=5).run(str, CASES, 1, log=log)
    assert Suite(timeout=5).run(str, CASES, 2, log=log, resume=True).notes == ()
    with pytest.warns(EntropyWarning, match="timeout changed from 5 s to none"):
        Suite(timeout=None).run(str, CASES, 3, log=log, resume=True)
    assert "timeout changed" in str(Results.load(log))


def test_a_version_1_log_that_release_0_3_resumed_holds_trials_of_both_versions_and_advises_rescoring():
    results = Results.load(RELEASED / "chat-resumed-0.3.jsonl")
    assert len(results.trials) == 6 and "version 1 log, which saw fewer calls" in results.notes[-1]
    assert {(trial.exchanges, trial.redrawn) for trial in results.trials[:4]} == {(None, False)}
    assert (results.run_info.version, sum("rescore" in note for note in results.notes)) == (1, 1)
    rescored, today = results.rescore(released_runs.CHAT), released_runs.run("chat", "")
    assert "rescore" in str(compare(results, today).notes)
    assert "rescore" not in str([rescored.notes, compare(rescored, today).notes])


def joined(log, *parts):
    log.write_bytes(b"".join(part.read_bytes() for part in parts))
    return log


@pytest.mark.parametrize("second", ["another shard", "the same run again", "itself", "its resumed copy", "bare trials"])
def test_joined_logs_are_refused(log, tmp_path, second):
    one, two = tmp_path / "one", tmp_path / "two"
    Suite(seed=1).run(str, CASES, 2, log=one)
    if second in ("another shard", "the same run again"):
        Suite(seed=1).run(str, [Case("b")] if second == "another shard" else CASES, 2, log=two)
    elif second == "bare trials":
        rewrite(two, lines(one)[1:])
    else:
        shutil.copy(one, two)
    if second == "its resumed copy":
        Suite(seed=1).run(str, CASES, 3, log=two, resume=True)
    before = joined(log, one, two).read_bytes()
    with pytest.raises(LogError, match="separate runs that were joined: line 5 "):
        Results.load(log)
    with pytest.raises(LogError, match="joined"):
        Suite(seed=1).run(str, CASES, 3, log=log, resume=True, allow_changed=True)
    assert log.read_bytes() == before


@pytest.mark.parametrize("names", ["shop broken-shop", "shop gated", "shop shop", "chat chat", "shop new", "new shop"])
def test_joined_version_1_logs_are_refused(log, tmp_path, names):
    Suite(seed=7).run(str, CASES, 1, log=tmp_path / "new.jsonl")
    paths = [(tmp_path if name == "new" else RELEASED) / f"{name}.jsonl" for name in names.split()]
    with pytest.raises(LogError, match="joined"):
        Results.load(joined(log, *paths))
