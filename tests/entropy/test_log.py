import dataclasses
import datetime
import json
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

import entropy
from entropy import (
    AgentRun,
    Case,
    EntropyWarning,
    Gate,
    LLMCall,
    LogError,
    Results,
    Suite,
    ToolCall,
    Turn,
    UsageError,
    current_trial,
    from_factory,
    record,
)
from outages import fail_a_call
from processes import python

CASES = [Case("a", expected="a"), Case("b", expected="b")]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.jsonl"


def flaky(text):
    record(LLMCall(model="gpt-4o-mini", input_tokens=10, output_tokens=2))
    draw = current_trial().rng.random()
    return text if draw < 0.6 else "wrong" if draw < 0.9 else 1 / 0


def lines(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in path.read_text(encoding="ascii").splitlines()]


def outcomes(results):
    figures = {key: value for key, value in results.items() if not key.startswith("latency")}
    return figures, [(t.case_id, t.index, t.status, t.run.output) for t in results.trials]


@pytest.mark.parametrize(
    "options", [{}, {"behavior": lambda run: run.error is None}, {"equivalent": lambda a, b: True}], ids=" ".join
)
def test_a_loaded_log_gives_the_live_results(log, options):
    live = Suite(seed=1, **options).run(flaky, CASES, trials=20, log=log)
    loaded = Results.load(log)
    assert (dict(loaded), loaded.trials, str(loaded)) == (dict(live), live.trials, str(live))
    assert outcomes(live) == outcomes(Suite(seed=1, **options).run(flaky, CASES, trials=20))
    header = lines(log)[0]
    assert (header["version"], header["settings"]["seed"], header["versions"]["entropy"]) == (3, 1, entropy.__version__)


def test_an_early_stop_is_loaded_as_one(log):
    live = Suite().run(str, CASES, trials=100, log=log, until=Gate(0.5))
    loaded = Results.load(log)
    assert (loaded.verdict, dict(loaded), loaded.complete) == (live.verdict, dict(live), True)


def test_a_version_1_log_keeps_opening():
    results = Results.load(Path(__file__).with_name("run-v1.jsonl"))
    counts = ("total", "passed", "failed", "errors", "timeouts", "check_errors", "provider_errors", "retries")
    assert [results[key] for key in counts] == [18, 13, 1, 2, 1, 1, 1, 1]
    assert (results["input_tokens"], results["cost"]) == (25 * 100, pytest.approx(25 * 0.00028))
    assert results.cases["chat"].trials[0].run.turn_outputs == ("hello", "bye")
    assert results.cases["values"].trials[0].run.output == (b"\x00", {1: Decimal("1.5")}, float("inf"), "\ud800")
    assert results.cases["mixed"].trials[0].run.tool_calls[0].arguments == {"city": "Oslo"}
    assert results.cases["mixed"]["behavioral_entropy"] == pytest.approx(1.9219, abs=1e-4)  # 2, 1, 1 and 1
    assert results.verdict.status == "inconclusive"


TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(["$entropy", "\ud83d\ude00", "\u2028"])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    TEXT,
    st.binary(max_size=8),
    st.decimals(allow_nan=False),
    st.uuids(),
    st.dates(),
    st.datetimes(timezones=st.just(datetime.UTC)),
)
VALUES = st.recursive(
    SCALARS | st.sets(st.integers()) | st.frozensets(TEXT),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, TEXT)
def test_any_plain_value_round_trips(tmp_path_factory, value, text):
    log = tmp_path_factory.mktemp("log") / "run.jsonl"
    events = [LLMCall(text, text), ToolCall(text, {text: value}, value)]
    run = AgentRun(input=value, output=value, events=events, metadata={"k": value}, latency_ms=1.0)
    Suite().run(lambda _: run, [Case("x", id=f"id{text}", check=lambda _: False)], trials=1, log=log)
    (trial,) = Results.load(log).trials
    assert (trial.run, trial.case_id, type(trial.run.output)) == (run, f"id{text}", type(value))
    assert len(lines(log)) == 3


@dataclasses.dataclass
class Answer:
    city: str


class Hostile:
    __slots__ = ()

    def __repr__(self):
        raise RuntimeError


def nested(depth):
    value = ()
    for _ in range(depth):
        value = [value]
    return value


CYCLE = [1]
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("output", "loaded"),
    [
        (np.array([[1, 2]]), [[1, 2]]),
        (Answer("Oslo"), {"city": "Oslo"}),
        (CYCLE, [1, "<cycle>"]),
        (Hostile(), "<Hostile>"),
        ({Answer: 1}, {"<Answer>": 1}),
    ],
    ids=["array", "dataclass", "cycle", "hostile", "odd key"],
)
def test_other_values_are_logged_as_plain_data_and_not_rescored(log, output, loaded):
    live = Suite().run(lambda _: output, [Case("x")], trials=1, log=log)
    assert live.trials[0].run.output is output
    assert live.rescore([Case("x", check=lambda found: found is output)])["passed"] == 1
    assert Results.load(log).trials[0].run.output == lines(log)[1]["run"]["output"] == loaded
    with pytest.raises(UsageError, match="logged lossily"):
        Results.load(log).rescore([Case("x", check=bool)])
    assert Results.load(log).rescore([Case("x", expected_tools=["t"])])["failed"] == 1


def test_extreme_values_are_logged(log):
    Suite().run(lambda _: [float("nan"), 10**5000, nested(5000)], [Case("x")], trials=1, log=log)
    nan, huge, _ = Results.load(log).trials[0].run.output
    assert (nan != nan, huge == 10**5000, len(lines(log))) == (True, True, 3)


def test_deep_dicts_with_number_keys_are_logged(log):
    value = 0
    for _ in range(95):
        value = {1: value}
    Suite().run(lambda _: value, [Case("x")], trials=1, log=log)
    assert Results.load(log).trials[0].run.output == value


def test_keys_and_client_settings_never_reach_the_log(log, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "from-the-environment")
    client = openai.OpenAI(api_key="in-the-client", base_url="http://127.0.0.1:9/private-gateway")

    def agent(text, **context):
        record(ToolCall("call", {"api_key": "in-an-argument", "client": client}, "sk-shaped-like-a-key"))
        if current_trial().index:
            raise ValueError("refused from-the-environment with api_key=in-an-error")
        return {"client": client, "text": "from-the-environment"}

    cases = [Case({"api_key": "in-the-input"}, context={"password": "in-the-context"}, expected="no")]
    Suite().run(agent, cases, trials=2, log=log)
    text = log.read_text()
    secrets = "from-the-environment in-the-client private-gateway in-an-argument shaped-like in-an-error in-the-context"
    assert [secret for secret in [*secrets.split(), "in-the-input"] if secret in text] == []
    assert Results.load(log)["total"] == 2


def test_rescoring_calls_no_agent_and_keeps_errors(log):
    live = Suite(seed=1).run(flaky, CASES, trials=20, log=log)
    again = Results.load(log).rescore([Case(case.input, expected="wrong") for case in CASES])
    assert (again["passed"], again["failed"], again["errors"]) == (live["failed"], live["passed"], live["errors"])
    assert live["passed"] != live["failed"]
    with pytest.raises(UsageError, match="has no case"):
        live.rescore(CASES[:1])
    with pytest.raises(UsageError, match="input of case"):
        live.rescore([Case("other", id=case.id) for case in CASES])


def test_turns_are_rescored(log):
    Suite().run(lambda text, history: text, [Case(turns=["a", "b"])], trials=1, log=log)
    found = Results.load(log).rescore([Case(turns=[Turn("a", expected="b"), "b"])]).trials[0]
    assert found.reason == "turn 1: expected 'b', got 'a'"


def test_results_outlive_their_log_and_their_process(log):
    results = Suite().run(str, CASES, trials=1, log=log)
    log.unlink()
    assert [trial.run.output for trial in pickle.loads(pickle.dumps(results.trials))] == ["a", "b"]


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("content", ["precious", '{"input": "a"}\n', '{"input": "a"}', "{precious"])
def test_another_file_is_never_overwritten(log, content, resume):
    log.write_text(content)
    with pytest.raises(LogError, match="not an EntroPy run log" if resume else "never overwritten"):
        Suite().run(str, CASES, log=log, resume=resume)
    assert log.read_text() == content


def test_a_newer_format_is_refused_by_name(log):
    Suite().run(str, CASES, trials=1, log=log)
    log.write_text(log.read_text().replace('"version":3', '"version":4'))
    with pytest.raises(LogError, match="format version 4"):
        Results.load(log)


def test_a_damaged_line_is_named(log):
    Suite().run(str, CASES, trials=1, log=log)
    log.write_text(log.read_text().replace('"status":"passed"', '"status":', 1))
    with pytest.raises(LogError, match="line 2"):
        Results.load(log)


def test_a_log_cut_anywhere_resumes_to_the_same_results(log):
    whole = outcomes(Suite(seed=1).run(flaky, CASES, trials=3, log=log))
    data = log.read_bytes()
    for size in [0, 5, data.index(b"\n"), *range(50, len(data), 197), len(data) - 1]:
        log.write_bytes(data[:size])
        assert outcomes(Suite(seed=1).run(flaky, CASES, trials=3, log=log, resume=True)) == whole
        assert outcomes(Results.load(log)) == whole
        assert sum(line["type"] == "trial" for line in lines(log)) == 6


def test_resuming_runs_only_what_is_missing_or_was_lost_to_the_provider(log, monkeypatch):
    ran = []

    def agent(text):
        ran.append(current_trial().index)
        if current_trial().index == 1 and os.environ["OUTAGE"]:
            fail_a_call(503)
        record(LLMCall(input_tokens=10, output_tokens=1))
        return 1 / 0 if current_trial().index == 2 else text

    monkeypatch.setenv("OUTAGE", "yes")
    first = Suite(retries=0).run(agent, CASES[:1], trials=3, log=log, resume=True)
    monkeypatch.setenv("OUTAGE", "")
    second = Suite(concurrency=2).run(agent, CASES[:1], trials=5, log=log, resume=True)
    assert sorted(ran[3:]) == [1, 3, 4]
    assert [second[key] for key in ("total", "passed", "provider_errors", "input_tokens")] == [5, 4, 0, 50]
    assert (dict(Results.load(log)), second.seed) == (dict(second), first.seed)


AGENT = """
PROMPT = "Be brief."
CONFIG = {"model": "small", "max_tokens": 100}
URL, API_KEY = "http://127.0.0.1:1", "one"
calls, state = [], {"down": True, "last": ""}
count, by_text = 0, {"a": [], "b": []}

class Spy:
    def __init__(self):
        self.seen = 0

class Proxy:
    def __getattribute__(self, name):
        raise RuntimeError("outside its context")

spy, request = Spy(), Proxy()

def helper(text):
    return text + ""

def plain(text, temperature=0.5):
    global count
    count += 1
    calls.append(text)
    state["last"] = text
    by_text[text].append(request is None)
    spy.seen += 1
    return PROMPT, CONFIG, URL, API_KEY, helper(text)

class Bot:
    def __init__(self):
        self.calls, self.prompt = 0, PROMPT

    def __call__(self, text):
        self.calls += 1
        return plain(text)

bot = Bot()
"""


def defined(source):
    namespace = {"__name__": "user_agent"}
    exec(compile(source, "user_agent.py", "exec"), namespace)
    return [namespace["plain"], namespace["bot"], from_factory(namespace["Bot"])]


@pytest.mark.parametrize("kind", range(3))
@pytest.mark.parametrize(
    "edit", [("brief", "rude"), ("small", "large"), ("100", "200"), ('text + ""', "text * 2"), ("0.5", "0.9")]
)
def test_an_edited_agent_is_refused(log, edit, kind):
    Suite().run(defined(AGENT)[kind], CASES, trials=1, log=log)
    before, edited = log.read_bytes(), defined(AGENT.replace(*edit))[kind]
    with pytest.raises(LogError, match="the agent changed"):
        Suite().run(edited, CASES, trials=2, log=log, resume=True)
    assert log.read_bytes() == before
    with pytest.warns(EntropyWarning, match="trials mix"):
        assert Suite().run(edited, CASES, trials=2, log=log, resume=True, allow_changed=True)["total"] == 4
    assert "trials mix" in str(Results.load(log))


@pytest.mark.parametrize("kind", range(3))
def test_running_commenting_or_changing_the_key_is_no_edit(log, kind):
    agent = defined(AGENT)[kind]
    moved = defined("# A comment.\n" + AGENT.replace('"one"', '"two"').replace(":1", ":2"))[kind]
    for trials, same in enumerate([agent, agent, moved], 1):
        assert Suite().run(same, CASES, trials=trials, log=log, resume=True)["total"] == 2 * trials


@pytest.mark.parametrize(
    ("suite", "cases", "message"),
    [
        (Suite(seed=2), CASES, "seed changed from 1 to 2"),
        (Suite(seed=1), CASES[:1], "cases were removed"),
        (Suite(seed=1), [*CASES, Case("c", id="new")], "cases were added .'new'"),
        (Suite(seed=1), [CASES[0], Case("b", expected="B")], "criteria of cases changed"),
        (Suite(seed=1), [CASES[0], Case("B", expected="b", id=CASES[1].id)], "input of cases changed"),
        (Suite(seed=1, behavior=repr), CASES, "behavior="),
    ],
)
def test_resuming_says_what_changed(log, suite, cases, message):
    Suite(seed=1).run(str, CASES, trials=1, log=log)
    with pytest.raises(LogError, match=message):
        suite.run(str, cases, trials=2, log=log, resume=True)
    assert Suite(seed=1).run(str, CASES[::-1], trials=2, log=log, resume=True)["total"] == 4


def test_a_trial_is_in_the_log_before_the_next_one_starts(log):
    async def agent(text):
        return log.read_bytes().count(b'"type":"trial"')

    assert [trial.run.output for trial in Suite().run(agent, [Case("x")], trials=4, log=log).trials] == [0, 1, 2, 3]


def test_a_table_that_checks_refer_to_counts_as_their_criteria(log):
    def cases(last):
        table = {str(n): n for n in range(1000)} | {"last": last}
        return [Case(name, check=lambda output: output in table) for name in "abc"]

    Suite().run(str, cases(1), trials=1, log=log)
    assert Suite().run(str, cases(1)[::-1], trials=2, log=log, resume=True)["total"] == 6
    with pytest.raises(LogError, match="criteria of cases changed"):
        Suite().run(str, cases(2), trials=3, log=log, resume=True)


SCRIPT = textwrap.dedent("""
    import os, sys, time
    from entropy import *

    def agent(text):
        if current_trial().index >= 10 and "STALL" in os.environ:
            time.sleep(600)
        return text if current_trial().rng.random() < 0.7 else "wrong"

    cases = [Case(text, expected=text) for text in "ab"]
    Suite(seed=3, concurrency=4).run(agent, cases, trials=30, log=sys.argv[1], resume=True)
""")


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_killed_process_resumes_to_the_results_of_an_unbroken_one(log, stop):
    source = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SCRIPT
    command, env = [sys.executable, "-c", source, log], os.environ | {"STALL": "1"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") == 21):
                time.sleep(0.02)
            with pytest.raises(LogError, match="Another run is writing"):
                Suite().run(str, CASES, log=log, resume=True)
            process.send_signal(getattr(signal, stop))
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    if stop == "SIGINT":
        assert all(text in said for text in ("INCOMPLETE: 20 of 60", "resume=True", "KeyboardInterrupt"))
    assert (Results.load(log)["total"], Results.load(log)["complete"]) == (20, False)
    unbroken = log.with_name("unbroken.jsonl")
    python(SCRIPT, log)
    python(SCRIPT, unbroken)
    assert outcomes(Results.load(log)) == outcomes(Results.load(unbroken))


@posix
def test_a_full_disk_stops_the_run_and_loses_nothing_logged(log):
    limited = (
        "import resource, sys; sys.dont_write_bytecode = True; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    )
    done = python(limited + SCRIPT, log, check=False)
    assert "LogError: Cannot write the run log" in done.stderr
    assert 0 < Results.load(log)["total"] < 60
    python(SCRIPT, log)
    assert Results.load(log)["total"] == 60
