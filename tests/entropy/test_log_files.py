"""A log among other programs and processes, and within the system's limits."""

import os
import shutil

import pytest

import entropy_core
from entropy import Case, LogError, Results, Suite, current_trial
from entropy_core.log import writer
from processes import python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork, resource limits, and open files that can move")
CASES = [Case("a", expected="a")]


def replace(log):
    os.replace(shutil.copy(log, log.with_name("copy")), log)


@pytest.mark.parametrize("meddle", [replace, os.remove])
def test_a_log_that_is_replaced_in_mid_run_is_an_error_and_loses_no_trial(tmp_path, meddle):
    log, suite = tmp_path / "run.jsonl", Suite()

    def agent(text):
        if current_trial().index == 10:
            meddle(log)
        return text

    with pytest.raises(LogError, match="moved, deleted or replaced") as caught:
        suite.run(agent, CASES, 100, log=log)
    (saved,) = tmp_path.glob("run-recovered-*.jsonl")
    assert str(saved) in str(caught.value)
    assert Results.load(saved)["total"] == suite.results["total"] > 10
    assert Suite().run(agent, CASES, 100, log=saved, resume=True)["passed"] == 100


def test_a_run_stops_soon_after_its_log_is_emptied(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_CHECK_SECONDS", 0)
    log, calls = tmp_path / "run.jsonl", []

    def agent(text):
        calls.append(text)
        if len(calls) == 10:
            log.write_text("")

    with pytest.raises(LogError, match="Another program changed"):
        Suite().run(agent, CASES, 100, log=log)
    assert len(calls) <= 11


def test_an_agent_that_changes_folder_keeps_its_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Suite().run(lambda _: os.chdir("/"), [Case("a")], 3, log="run.jsonl")
    assert Results.load(tmp_path / "run.jsonl")["passed"] == 3


def test_an_agents_process_pool_does_not_hold_the_log(tmp_path):
    source = """
        import multiprocessing, os, sys
        from concurrent.futures import ProcessPoolExecutor
        from entropy import *

        pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

        def holds_the_lock():
            from entropy_core.log.files import _locked
            return [file.closed for file in _locked] != [True]

        def agent(text):
            try:
                Suite().run(str, [Case("b")], log=sys.argv[1], resume=True)
            except LogError as error:
                return pool.submit(holds_the_lock).result(), str(error)[:22]

        for trials in (2, 4):
            cases = [Case("a", check=lambda found: found == (False, "Another run is writing"))]
            print(Suite().run(agent, cases, trials, log=sys.argv[1], resume=True)["passed"])
    """
    assert python(source, tmp_path / "run.jsonl").stdout.split() == ["2", "4"]


def test_more_results_can_be_kept_than_files_can_be_open(tmp_path):
    source = """
        import os, resource
        from entropy import *

        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        kept = []
        for number in range(70):
            kept.append(Suite().run(str, [Case(str(number))], 1, log=f"{number}.jsonl"))
        os.remove("0.jsonl")
        os.rename("69.jsonl", "moved.jsonl")
        os.chdir("/")
        assert [results.trials[0].run.output for results in kept[:-1]] == list(map(str, range(69)))
        try:
            kept[-1].trials[0].run
        except LogError as error:
            print(error)
    """
    assert "If the log was moved, load it again" in python(source, cwd=tmp_path).stdout


def test_a_log_of_the_core_alone_opens_and_does_not_resume(tmp_path):
    entropy_core.Suite().run(str, CASES, 2, log=(log := tmp_path / "run.jsonl"))
    assert Results.load(log)["passed"] == 2
    before = log.read_bytes()
    with pytest.raises(LogError, match="written by entropy_core's Suite"):
        Suite().run(str, CASES, 3, log=log, resume=True)
    assert log.read_bytes() == before
