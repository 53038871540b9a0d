"""A resume is proved by replay."""

import random
import runpy
import uuid
from contextlib import nullcontext
from datetime import datetime
from itertools import count

import pytest

from entropy import Case, EntropyWarning, Gate, LogError, Results, Suite, current_trial, hookimpl, register_plugin
from entropy_testing import ModelServer, Reply
from quoting import make_agent
from raw_loops import client_of, say, text_of

pytestmark = pytest.mark.filterwarnings("ignore:m has no known price")
CASES = [Case("hi", id="greeting", expected="done"), Case("bye", id="parting", expected="done")]


class Shop:
    """An agent whose texts are in files, where no look at its code sees them."""

    def __init__(self, folder, server):
        self.folder, self.server, self.log, self.ran = folder, server, folder / "run.jsonl", []
        self.write(
            system="Be kind. It is {now}, in session {id}.", tool="10", summary="Sum up.", url=server.url, end=""
        )
        numbers, client = count(), client_of(server)

        def read(name):
            values = {
                "now": datetime.now(),
                "id": uuid.uuid4(),
                "unseeded": random.random(),
                "draw": current_trial().rng.random(),
            }
            flaky = random.Random(number := next(numbers)).choice(["2031-01-01", "2031-02-02", "2031-03-03"])
            return (folder / name).read_text().format(**values, counter=number, flaky=flaky)

        def tool(name):
            self.ran.append(name)
            return read("tool")

        def agent(text):
            make_agent(read("url"), tool, read("system"))(text)
            return text_of(say(client, read("summary"))) + read("end")

        self.agent = agent

    def write(self, **texts):
        for name, text in texts.items():
            (self.folder / name).write_text(text)

    def run(self, trials, suite=None, **options):
        return (suite or Suite()).run(self.agent, CASES, trials=trials, log=self.log, resume=True, **options)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    def script(talk):
        return Reply(tool="look", args={}) if talk.user[0] in ("hi", "bye") and not talk.results else Reply("done")

    monkeypatch.setattr("entropy._running.resuming.fingerprint", lambda value: "unseen")
    with ModelServer(script=script) as server:
        yield Shop(tmp_path, server)


@pytest.mark.parametrize("trials", [5, 8], ids=["complete", "more trials"])
@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"system": "Be rude."}, r"message 1 \(the system prompt\) changed in call 0"),
        ({"tool": "11"}, r"message 4 \(the result of look\) changed in call 1"),
        ({"tool": "{counter}"}, r"message 4 \(the result of look\) changed in call 1"),
        ({"summary": "Be long."}, r"message 1 \(the user's message\) changed in call 2"),
        ({"url": "http://localhost:9"}, "the host or the path changed in call 0"),
        ({"end": "!"}, "got the same replies and ended otherwise"),
    ],
)
def test_an_edit_is_refused_before_anything_is_sent_or_logged(shop, edit, said, trials):
    shop.run(5)
    before = shop.log.read_bytes()
    shop.write(**edit)
    with pytest.raises(LogError, match=f"the agent changed.*{said}.*allow_changed"):
        shop.run(trials)
    assert (len(shop.server.requests), shop.log.read_bytes()) == (30, before)


async def test_a_gates_old_pass_is_not_repeated_for_an_edited_agent(shop):
    assert shop.run(30, until=Gate(0.5)).verdict.status == "pass"
    shop.write(system="Be rude.")
    with pytest.raises(LogError, match="the agent changed"):
        await Suite().arun(shop.agent, CASES, 30, log=shop.log, resume=True, until=Gate(0.5))


def test_an_experiment_with_an_edited_variant_changes_no_log(shop):
    def run(trials):
        variants = {"plain": lambda text: "done", "shop": shop.agent}
        return Suite().experiment(variants, CASES, trials, log=shop.folder / "logs", resume=True)

    run(1)
    before = [path.read_bytes() for path in sorted((shop.folder / "logs").iterdir())]
    shop.write(tool="11")
    with pytest.raises(LogError, match="the result of look"):
        run(2)
    assert [path.read_bytes() for path in sorted((shop.folder / "logs").iterdir())] == before


def test_a_resume_says_that_it_replays_and_counts_none_of_it(shop, capsys):
    class Observer:
        @hookimpl
        def entropy_trial_finished(self, trial):
            told.append(trial.index)

    shop.write(system="Be kind.")
    shop.run(4)
    assert capsys.readouterr().err == ""
    told, shop.ran[:] = [], []
    unregister = register_plugin(Observer())
    try:
        results = shop.run(5)
    finally:
        unregister()
    assert "replaying 2 logged trials" in capsys.readouterr().err
    assert (len(shop.ran), told, results["total"], len(shop.server.requests)) == (4, [4, 4], 10, 30)


def test_at_most_three_trials_are_replayed_and_they_take_different_paths(shop):
    shop.server.script = lambda talk: Reply("done") if talk.results else Reply(tool=next(tools, "a"), args={})
    tools, agent = iter("aaabacad"), make_agent(shop.server.url, lambda name: shop.ran.append(name) or "ok")
    for _ in range(2):
        Suite().run(agent, CASES[:1], 8, log=shop.log, resume=True)
    assert shop.ran[8:] == ["a", "b", "c"]


@pytest.mark.parametrize("logged", [1, 4])
@pytest.mark.parametrize("result", ["ticket {counter}", "{id} at {now}", "{draw}", "{unseeded}"])
def test_a_tool_that_varies_by_itself_is_no_change_and_hides_none(shop, result, logged):
    shop.write(tool=result)
    Suite().run(shop.agent, CASES[:1], logged, log=shop.log)
    assert Suite().run(shop.agent, CASES[:1], logged, log=shop.log, resume=True)["passed"] == logged
    shop.write(summary="Be long.")
    with pytest.raises(LogError, match="changed in call 2"):
        Suite().run(shop.agent, CASES[:1], logged, log=shop.log, resume=True)


def test_a_flaky_date_is_no_change(shop):
    shop.write(tool="{flaky}")
    assert [shop.run(trials)["total"] for trials in (4, 5, 6)] == [8, 10, 12]


def test_a_timestamp_does_not_make_a_changed_price_a_result_that_varies(shop):
    shop.write(tool="10 at {now}, by {id}")
    shop.run(3)
    shop.write(tool="11 at {now}, by {id}")
    with pytest.raises(LogError, match="the result of look"):
        shop.run(4)


def test_a_prompt_that_varies_by_itself_must_be_declared(shop):
    shop.write(system="You are visitor {counter}.")
    shop.run(2)
    with pytest.raises(LogError, match="declare it with varies="):
        shop.run(3)
    assert shop.run(3, Suite(varies=r"visitor \d+"))["total"] == 6


def test_an_allowed_change_is_noted_and_the_next_resume_goes_by_the_trials_since(shop):
    shop.run(2)
    shop.write(system="Be rude.")
    with pytest.warns(EntropyWarning, match="trials mix.*the system prompt"):
        shop.run(3, allow_changed=True)
        shop.run(4)
    loaded = Results.load(shop.log)
    assert (loaded["total"], sum("trials mix" in note for note in loaded.notes)) == (8, 1)
    shop.write(system="Be kind.")
    with pytest.raises(LogError, match="the agent changed"):
        shop.run(5)


def test_code_that_changes_nothing_sent_resumes_unless_the_answer_changes(tmp_path):
    def first(text):
        return text_of(say(client, text))

    def tidied(text):
        reply = say(client, text)
        return text_of(reply)

    def shouting(text):
        return text_of(say(client, text)).upper()

    with ModelServer() as server:
        client, options = client_of(server), {"log": tmp_path / "run.jsonl", "resume": True}
        Suite().run(first, [Case("hi")], 1, **options)
        assert Suite().run(tidied, [Case("hi")], 2, **options)["total"] == 2
        with pytest.raises(LogError, match="ended otherwise"):
            Suite().run(shouting, [Case("hi")], 3, **options)


@pytest.mark.parametrize("written", [True, False], ids=["in the source", "from the environment"])
def test_another_loopback_port_is_a_change_only_if_the_source_names_it(tmp_path, monkeypatch, written):
    def run(trials):
        with ModelServer() as server:
            monkeypatch.setenv("MODEL_URL", server.url)
            url = repr(server.url) if written else "os.environ['MODEL_URL']"
            (app := tmp_path / f"app{trials}.py").write_text(
                f"import os, quoting\nURL = {url}\ndef agent(text): return quoting.make_agent(URL)(text)"
            )
            agent = runpy.run_path(str(app))["agent"]
            return Suite().run(agent, CASES, trials, log=tmp_path / "run.jsonl", resume=True)

    run(1)
    with pytest.raises(LogError, match="another port") if written else nullcontext():
        assert run(2)["total"] == 4


def test_an_agent_that_spreads_its_calls_over_written_ports_resumes(tmp_path):
    with ModelServer() as one, ModelServer() as other:
        (app := tmp_path / "app.py").write_text(
            f"import itertools, quoting\nURLS = itertools.cycle({[one.url, other.url]})\n"
            "def agent(text): return quoting.make_agent(next(URLS))(text)"
        )
        agent, options = runpy.run_path(str(app))["agent"], {"log": tmp_path / "run.jsonl", "resume": True}
        Suite().run(agent, CASES[:1], 3, **options)
        assert Suite().run(agent, CASES[:1], 4, **options)["total"] == 4


def test_ctrl_c_during_the_replay_leaves_the_log_as_it_was(shop):
    def interrupted(text):
        raise KeyboardInterrupt

    shop.run(1)
    before = shop.log.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        Suite().run(interrupted, CASES, 2, log=shop.log, resume=True)
    assert shop.log.read_bytes() == before
