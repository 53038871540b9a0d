"""Two requests are the same only on evidence: the clock, a fresh token, a loopback port or a declared pattern."""

import json
import random
import secrets
import tempfile
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import count, cycle

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy import Case, Results, Suite, UsageError
from entropy_replay import fork, replay
from entropy_testing import Call, ModelServer, Reply
from entropy_wire.replaying.clock import CLOCK, Span, is_the_clock
from entropy_wire.replaying.tokens import LONG_WORD, opaque_part
from model_clients import CLIENTS, ask
from quoting import make_agent
from raw_loops import client_of, say

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
CASES = [Case("go", id="go")]
DAY = 86400
CHANGED = "drifted: message 4 (the result of look) changed in call 1"
SPELLINGS = [
    *("%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%Y"),
    *("%A, %B %d, %Y", "%A %Y-%m-%d", "%a %b %d %Y", "%A", "%B %Y", "the %dth of %B", "%b. %d", "%Y年%m月%d日"),
    *("%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M", "%I:%M %p on %A", "%a %b %d %H:%M:%S %Y", "%Y%m%d_%H%M%S"),
]


def repeating(request):
    """Looks something up, and answers with the result."""
    return Reply(request.results[0]) if request.results else Reply(tool="look", args={})


def recorded(agent, trials=1):
    return Suite().run(agent, CASES, trials)


def reasons(agent, trials, **options):
    return {trial.reason for trial in replay(agent, CASES, trials, **options).trials}


def a_day_older(trial):
    exchanges = tuple(replace(one, started_at=one.started_at - DAY) for one in trial.exchanges)
    return trial.replace(clock=trial.facts.clock._replace(began=trial.facts.clock.began - DAY), exchanges=exchanges)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_yesterdays_recording_replays_today_and_its_replies_have_todays_date(server, spelling):
    def agent_of(days_ago):
        def system():
            said.append((datetime.now() - timedelta(days_ago)).strftime(spelling))
            return f"Be brief.\nToday is {said[-1]}."

        return make_agent(server.url, system=system)

    said, server.script = [], lambda _: Reply(f"It is {said[0]}.")
    (trial,) = recorded(agent_of(1)).trials
    (again,) = replay(agent_of(0), CASES, a_day_older(trial)).trials
    assert (again.reason, again.run.output) == ("", f"It is {said[1]}.")
    assert reasons(agent_of(-40), a_day_older(trial)) == {"drifted: message 1 (the system prompt) changed in call 0"}


@given(
    st.datetimes(datetime(2020, 1, 1), datetime(2033, 1, 1), timezones=st.just(UTC)),
    st.integers(1, 400 * DAY),
    st.sampled_from(SPELLINGS),
    st.sampled_from([-8 * 3600, 0, 19800]),
)
def test_the_clock_of_any_two_runs_is_the_same_in_every_spelling(then, later, spelling, offset):
    moments = [(then + timedelta(seconds=s)).astimezone(timezone(timedelta(seconds=offset))) for s in (0, later)]
    texts = [moment.strftime(spelling) for moment in moments]
    spans = [Span(moment.timestamp() - 0.1, moment.timestamp() + 0.1, offset) for moment in moments]
    assert CLOCK.sub("#", texts[0]) == CLOCK.sub("#", texts[1])
    assert is_the_clock(list(zip(*([found[0] for found in CLOCK.finditer(t)] for t in texts), strict=True)), *spans)


@pytest.mark.parametrize(
    "stamp",
    [time.time, time.time_ns, lambda: datetime.now().isoformat(), lambda: datetime.now(timezone(timedelta(hours=9)))],
    ids=["epoch", "nanoseconds", "local", "another zone"],
)
def test_a_time_within_the_run_is_no_drift_and_an_earlier_one_is(server, tmp_path, stamp):
    server.script, agent = repeating, make_agent(server.url, lambda name: json.dumps({"at": f"logged\n{stamp()}"}))
    Suite().run(agent, CASES, 1, log=tmp_path / "run.jsonl")
    (trial,) = Results.load(tmp_path / "run.jsonl").trials
    assert reasons(agent, trial) == {""}
    assert reasons(agent, trial.replace(clock=trial.facts.clock._replace(began=trial.facts.clock.began + 100))) == {
        CHANGED
    }


TODAY, TOMORROW = (f"arrives {datetime.now() + timedelta(days):%Y-%m-%d}" for days in (0, 1))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("departs 2026-03-01T09:30", "departs 1970-01-01T00:00"),
        ("pickup at 09:30:00", "pickup at 09:31:07"),
        (TODAY, TOMORROW),
        ("balance 1650000000.25", "balance 1999999999.99"),
        (f"account {uuid.UUID(int=7**40)}", f"account {uuid.UUID(int=7**41)}"),
        ("pay to DE111111111111111111111111", "pay to DE999999999999999999999999"),
        ("commit 3f786850e387550fdab836ed7e6dc881", "commit 89e6c98d92887913cadf06b2adb97f26"),
        ("saved in /tmp/reports/success.txt", "saved in /tmp/reports/failure.txt"),
        ("see https://shop.example:8080/a", "see https://shop.example:9090/a"),
    ],
)
@pytest.mark.parametrize("trials", [1, 3])
def test_changed_data_in_a_tools_result_is_drift(server, old, new, trials):
    server.script = repeating
    results = recorded(make_agent(server.url, lambda name: old), trials)
    assert reasons(make_agent(server.url, lambda name: new), results) == {CHANGED}


@pytest.mark.parametrize(
    "make",
    [
        lambda n: str(1650000000 + n),
        lambda n: f"{10**20 + n * 7919}",
        lambda n: f"2031-01-{n + 1:02}",
        lambda n: f"warehouse-berlin-north-{n}",
        lambda n: f"GB29NWBK6016133192681{n}",
        lambda n: f"ticket_{random.Random(n).getrandbits(40):010x}",
    ],
)
def test_numbers_dates_and_words_are_not_fresh_however_they_vary(server, make):
    numbers = count()
    server.script, agent = repeating, make_agent(server.url, lambda name: make(next(numbers)))
    assert reasons(agent, recorded(agent, 3)) == {CHANGED}


def test_an_id_that_repeats_among_the_trials_is_not_fresh(server):
    accounts = cycle([str(uuid.uuid4()) for _ in range(4)])
    server.script, flaky = repeating, make_agent(server.url, lambda name: next(accounts))
    assert reasons(flaky, recorded(flaky, 5)) == {CHANGED}
    steady = recorded(make_agent(server.url, lambda name: str(uuid.UUID(int=7**40))), 2)
    assert reasons(make_agent(server.url, lambda name: str(uuid.uuid4())), steady) == {CHANGED}


def test_nearly_all_random_tokens_are_opaque():
    rng = random.Random(0)
    for letters in ("0123456789abcdef", "0123456789abcdefghijklmnopqrstuvwxyz"):
        pairs = [["".join(rng.choices(letters, k=16)) for _ in "ab"] for _ in range(2000)]
        assert sum(opaque_part(LONG_WORD, *pair) is not None for pair in pairs) >= 1990


def passing_it_on(request):
    if not request.results:
        return Reply(tool="open", args={})
    ticket = request.results[0].removeprefix("opened ")
    return Reply(f"Closed {ticket}.") if request.results[1:] else Reply(tool="close", args={"ticket": ticket})


def desk(mint):
    opened = []

    def tool(name, ticket=None):
        if name == "open":
            opened.append(str(mint()))
            return f"opened {opened[-1]}"
        return "closed" if ticket == opened[-1] else "no such ticket"

    return tool, opened


@pytest.mark.parametrize("kind", ["uuid", "hex", "urlsafe", "labelled", "folder"])
def test_an_agent_whose_tool_mints_an_id_replays_and_forks(server, tmp_path, kind):
    mint = {
        "uuid": uuid.uuid4,
        "hex": lambda: secrets.token_hex(16),
        "urlsafe": lambda: secrets.token_urlsafe(32),
        "labelled": lambda: f"ticket-{uuid.uuid4()}",
        "folder": lambda: f"{tempfile.mkdtemp(dir=tmp_path)}/notes.txt",
    }[kind]
    server.script, (tool, opened) = passing_it_on, desk(mint)
    agent = make_agent(server.url, tool)
    results = recorded(agent, 2)
    again = replay(agent, CASES, results)
    assert (again["passed"], again.trials[1].run.output, len(server.requests)) == (2, f"Closed {opened[-1]}.", 6)
    forks = fork(agent, CASES, results.trials[0], at=2, trials=3)
    assert (forks["passed"], len(server.requests)) == (3, 9)
    assert server.conversations[-1].results == [f"opened {opened[-1]}", "closed"]


def test_ids_must_map_one_to_one(server):
    def two_ids(second):
        return make_agent(server.url, lambda name: f"{(first := uuid.uuid4())} {second(first)}")

    server.script, same, apart = repeating, two_ids(lambda first: first), two_ids(lambda _: uuid.uuid4())
    assert reasons(same, recorded(apart)) == reasons(apart, recorded(same)) == {CHANGED}
    results = recorded(same)
    stale = results.trials[0].run.output.split()[0]
    assert reasons(two_ids(lambda _: stale), results) == {CHANGED}


def test_a_fork_sends_nothing_when_an_id_has_changed_for_good(server):
    server.script = repeating
    (trial,) = recorded(make_agent(server.url, lambda name: str(uuid.UUID(int=7**40)))).trials
    forks = fork(make_agent(server.url, lambda name: str(uuid.UUID(int=7**41))), CASES, trial, at=1, trials=3)
    assert ({one.reason for one in forks.trials}, len(server.requests)) == ({CHANGED}, 2)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("dialect", CLIENTS)
def test_each_providers_client_reads_the_new_id_in_a_served_reply(server, dialect, stream):
    def agent(_):
        say(client, ticket := str(uuid.uuid4()))
        seen = ask(dialect, server, stream)
        return ("".join(seen.pieces), seen.calls) == (f"See {ticket}.", [("get_weather", {"city": ticket})])

    def script(_):
        ticket = server.conversations[0].user[0]
        return Reply(f"See {ticket}.", calls=[Call("get_weather", {"city": ticket})])

    server.script, client = script, client_of(server)
    (again,) = replay(agent, CASES, recorded(agent)).trials
    assert (again.reason, again.run.output, len(server.requests)) == ("", True, 2)


def test_parallel_results_under_each_others_ids_are_drift(server):
    def agent_of(order):
        def agent(text):
            messages = [{"role": "user", "content": text}]
            asked = client.chat.completions.create(model="m", messages=messages).choices[0].message
            ids = [call.id for call in asked.tool_calls][::order]
            messages += [
                asked,
                *({"role": "tool", "tool_call_id": id, "content": n} for id, n in zip(ids, "19", strict=True)),
            ]
            return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

        return agent

    calls, client = [Call("balance", {"who": who}) for who in ("ann", "bob")], client_of(server)
    server.script = lambda talk: Reply("done") if talk.results else Reply(calls=calls)
    assert reasons(agent_of(-1), recorded(agent_of(1), 2)) == {
        "drifted: message 3 (the result of balance) changed in call 1"
    }


def test_another_host_is_drift_and_another_loopback_port_is_not(server):
    results = recorded(make_agent(server.url))
    with ModelServer() as other:
        assert reasons(make_agent(other.url), results) == {""}
        renamed = make_agent(other.url.replace("127.0.0.1", "localhost"))
        assert (reasons(renamed, results), other.requests) == ({"drifted: the host or the path changed in call 0"}, [])


def test_a_changed_image_is_drift_and_is_not_kept(server):
    def agent(_):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{secrets.token_hex(10_000)}"}}
        client_of(server).chat.completions.create(model="m", messages=[{"role": "user", "content": [image]}])

    results = recorded(agent)
    assert reasons(agent, results) == {"drifted: message 1 (the user's message) changed in call 0"}
    assert len(results.trials[0].exchanges[0].sent[2]) < 200


def test_what_is_declared_to_vary_is_no_drift_and_the_rest_still_is(server):
    def agent_of(price):
        return make_agent(server.url, lambda name: json.dumps({"price": price, "took": next(numbers)}))

    server.script, numbers, took = repeating, count(), r'"took": (\d)+'
    results = recorded(agent_of(5))
    assert reasons(agent_of(5), results) == reasons(agent_of(6), results, varies=took) == {CHANGED}
    assert (
        reasons(agent_of(5), results, varies=[took]) == reasons(agent_of(5), results, suite=Suite(varies=took)) == {""}
    )
    assert fork(agent_of(5), CASES, results.trials[0], 1, 2, varies=took)["passed"] == 2
    for bad in ("(", 7, [None]):
        with pytest.raises(UsageError, match="regular expressions"):
            Suite(varies=bad)


def test_the_clock_beside_a_masked_secret_is_no_drift_unless_the_secret_changed(server, tmp_path):
    def agent_of(password):
        return make_agent(server.url, lambda name: json.dumps({"password": password, "at": time.time()}))

    server.script = lambda talk: Reply("done") if talk.results else Reply(tool="look", args={})
    Suite().run(agent_of("hunter2"), CASES, 1, log=tmp_path / "run.jsonl")
    logged = Results.load(tmp_path / "run.jsonl")
    assert "hunter2" not in "".join(logged.trials[0].exchanges[1].sent)
    assert (reasons(agent_of("hunter2"), logged), reasons(agent_of("hunter3"), logged)) == ({""}, {CHANGED})


@pytest.mark.parametrize(
    ("setting", "reason"),
    [("client_metadata", ""), ("response_format", "drifted: the model or its settings changed in call 0")],
)
def test_the_order_of_keys_counts_unless_they_are_only_the_clients_labels(server, setting, reason):
    def agent_with(keys):
        body = {"model": "m", "messages": [{"role": "user", "content": "go"}], setting: dict.fromkeys(keys, "x")}
        return lambda _: httpx.post(f"{server.url}/v1/chat/completions", json=body).status_code

    assert reasons(agent_with("ba"), recorded(agent_with("ab"))) == {reason}
