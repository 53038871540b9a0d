"""Logs that release 0.2.0 wrote keep loading and comparing. They and accounts.json are never edited."""

import json
import shutil
from pathlib import Path

import pytest

import released_runs
from entropy import LogError, Results, compare
from entropy_testing import ModelServer

HERE = Path(__file__).parent
ACCOUNTS = json.loads((HERE / "accounts.json").read_text())

each_log = pytest.mark.parametrize("name", released_runs.TRIALS)


@pytest.fixture(scope="module")
def url():
    with ModelServer() as server:
        yield server.url


def load(name):
    return Results.load(HERE / f"{name}.jsonl")


def assert_includes(found, pinned, where=""):
    """Dicts may have gained keys."""
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert_includes(found[key], value, f"{where}/{key}")
    elif isinstance(pinned, list):
        assert len(found) == len(pinned), where
        for item, value in zip(found, pinned, strict=True):
            assert_includes(item, value, where)
    else:
        assert found == pytest.approx(pinned), where


@each_log
def test_a_released_log_gives_the_figures_and_verdicts_that_it_gave(name):
    assert_includes(released_runs.account(load(name)), ACCOUNTS[name])


def test_released_traces_read_back_whole():
    run = load("shop").cases["flaky"].trials[0].run
    assert run.tool_calls[0].result == {"order": "crash", "total": released_runs.Decimal("9.50")}
    assert (run.llm_calls[0].model, run.output) == ("house-model", "Done: crash")
    assert load("shop").cases["flaky"].trials[1].run.error.message == "no such order"
    assert load("chat").trials[3].run.turn_outputs == ("Hello after 0", "Bye after 2")


def test_two_released_logs_compare_as_they_did():
    pinned = {key: value for key, value in ACCOUNTS["comparison"].items() if key != "notes"}
    assert_includes(compare(load("shop"), load("broken-shop")).to_dict(), pinned)


@each_log
def test_the_same_run_today_has_the_released_ids_digests_and_grades(name, url):
    found, pinned = released_runs.account(released_runs.run(name, url)), ACCOUNTS[name]
    assert list(found["cases"]) == list(pinned["cases"])
    for case, (input_digest, criteria_digest) in pinned["cases"].items():
        assert found["cases"][case][0] == input_digest
        assert found["cases"][case][1] == criteria_digest or case in ("flaky", "order-12-e0af5b42")  # with lambdas
        assert all(a == b for a, b in zip(*(x["statuses"][case].split() for x in (found, pinned)), strict=False))
    assert found["verdict"] == pinned["verdict"]


@each_log
def test_a_released_log_compares_with_todays_run_by_success_alone(name, url):
    comparison = compare(load(name), released_runs.run(name, url))
    assert (comparison.status, list(comparison.cases)) == ("inconclusive", list(ACCOUNTS[name]["cases"]))
    assert (comparison.behavior_compared, comparison.appeared_paths, comparison.cost.baseline) == (False, {}, None)
    assert "only success is compared" in str(comparison) and "No change in behaviour" not in str(comparison)
    assert not comparison.verdict(latency=0.5)


def test_a_tool_call_that_version_1_logged_twice_is_one_step(tmp_path):
    header, *trials = map(json.loads, (HERE / "shop.jsonl").read_text().splitlines()[:-1])
    trial = next(line for line in trials if len(line["behavior"][0]) == 1)
    call = trial["run"]["events"].pop() | {"id": "0"}
    trial["run"]["events"] += [call | {"error": "busy"}, call]
    trial["behavior"][0] *= 2
    (tmp_path / "log").write_text(f"{json.dumps(header, separators=',:')}\n{json.dumps(trial)}\n")
    (loaded,) = Results.load(tmp_path / "log").trials
    assert loaded.path == tuple(step.name for step in loaded.steps) == (call["name"],)


def test_a_released_log_is_not_resumed_and_stays_as_it_was(url, tmp_path):
    log = shutil.copy(HERE / "shop.jsonl", tmp_path)
    with pytest.raises(LogError, match=r"release 0\.2.*Log to another path"):
        released_runs.run("shop", url, 20, log=log, resume=True, allow_changed=True)
    assert Path(log).read_bytes() == (HERE / "shop.jsonl").read_bytes()


@pytest.mark.parametrize(("name", "counts"), [("resumed-1", [5, 2, 2]), ("resumed-2", [6, 3, 2])])
def test_a_log_that_the_release_resumed_is_not_taken_for_joined_logs(name, counts):
    """These went on after outages, with other cases, agents and seeds, and with ids that were masked as secrets."""
    assert [load(name)[key] for key in ("total", "passed", "provider_errors")] == counts


def test_ids_that_the_release_masked_get_a_note():
    assert any("masked part of a case's id" in note for note in load("resumed-2").notes)
    assert load("shop").notes == ()
