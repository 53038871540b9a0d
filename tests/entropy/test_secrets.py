"""Secrets stay out of all that we write, and ids stay whole. Every secret here is made up."""

import json
import uuid
import warnings

import httpx
import openai
import pytest
import urllib3
from hypothesis import given
from hypothesis import strategies as st

from endpoints import endpoint
from entropy import Case, Redactor, Results, Suite, ToolCall, compare, printable, record
from entropy_report import write_report
from entropy_testing import Fault, ModelServer, Reply
from entropy_wire.dialects import read_completion
from log_samples import FULL, logged, reply

SECRETS = {
    "OPENAI_API_KEY": "sk-proj-FAKE1111" + "abcd" * 40,
    "GITHUB_TOKEN": "ghp_FAKE2222" + "x" * 28,
    "AZURE_OPENAI_KEY": "FAKE3333aaaabbbbcccc",
    "DB_PASSWORD": "FAKE\"pw'\\4444",
    "SMTP_PASSWORD": "FAKEpäss5555",
}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_in_the_environment_shows_nowhere_whole_escaped_or_cut(name, log, monkeypatch):
    secret = SECRETS[name]
    monkeypatch.setenv(name, secret)

    def agent(text):
        record(ToolCall("call", {"plain": secret, "json": json.dumps({"x": secret})}, repr([secret])))
        if text == "raises":
            raise ValueError([secret])
        return {"x": secret} if text == "data" else f"{'.' * (105 if text == 'cut' else 0)} {secret}"

    def explains(answer):
        raise AssertionError(f"got {answer!r}")

    cases = [Case(text, expected="ok") for text in ("whole", "cut", "data", "raises")]
    cases += [Case("check", check=explains), Case(f"{'.' * 490} {secret}", id="preview", expected="ok")]
    shown = {}
    for results in (Suite().run(agent, cases, 2), Suite().run(agent, cases, 2, log=log, label=secret)):
        with pytest.raises(AssertionError) as failure:
            results.assert_passes(0.9)
        shown |= {"summary": str(results), "failure": str(failure.value), "trials": repr(results.trials)}
        for kind in ("html", "md", "csv", "json"):
            write_report(results, log.with_suffix(f".{kind}"))
            shown[kind] = log.with_suffix(f".{kind}").read_text("utf-8")
        assert [place for place, text in shown.items() if "FAKE" in text] == []
    assert "FAKE" not in log.read_text()


def test_a_password_inside_an_argument_that_is_json_text_is_masked(log):
    def agent(text):
        record(ToolCall("login", {"body": json.dumps({"user": "ann", "password": 'hun"ter2'})}))

    (trial,) = Suite().run(agent, [Case("x")], 1, log=log).trials
    assert json.loads(trial.run.tool_calls[0].arguments["body"]) == {"user": "ann", "password": "[redacted]"}


@given(st.text(min_size=1), st.sampled_from(["password", "apiKey", "x-api-key", "client_secret"]), st.integers(1, 3))
def test_a_named_value_is_masked_at_any_depth_of_json_and_the_rest_is_kept(secret, name, depth):
    found = {"before": "key", name: secret, "tokens": "after"}
    for _ in range(depth):
        found = json.dumps(found)
    assert Redactor().finds_in_json(json.dumps(found)) or secret == "[redacted]"
    found = Redactor()(found)
    for _ in range(depth):
        found = json.loads(found)
    assert found == {"before": "key", name: "[redacted]", "tokens": "after"}


def test_a_variable_that_is_no_secret_is_left_alone(monkeypatch):
    monkeypatch.setenv("SORT_KEY", "created_at")
    monkeypatch.setenv("PWD", "/home/project")
    assert Redactor()("created_at /home/project sk-SK-greeting-01") == "created_at /home/project sk-SK-greeting-01"


def test_ids_tags_and_paths_match_on_a_machine_whose_password_is_a_word_in_them(tmp_path, monkeypatch):
    def agent(text):
        record(ToolCall("reset_password"))
        return "ok"

    cases = [Case("Reset my password", expected="ok", tags=["password"])]
    cases += [Case("a", id=name, expected=name) for name in ("sk-SK-greeting-01", "sk-SK-greeting-02")]
    cases += [Case("a", id=f"sk-shaped-like-a-key-{number}") for number in (1, 2)]
    Suite(seed=1).run(agent, cases, 20, log=tmp_path / "laptop")
    monkeypatch.setenv("DB_PASSWORD", "password")
    Suite(seed=1).run(agent, cases, 10, log=tmp_path / "ci")
    live = Suite(seed=1).run(agent, cases, 20, log=tmp_path / "ci", resume=True)
    laptop, ci = Results.load(tmp_path / "laptop"), Results.load(tmp_path / "ci")
    comparison = compare(laptop, ci)
    assert list(comparison.cases) == list(ci.cases) == [case.id for case in cases]
    assert (dict(ci), comparison.behavior_changed) == (dict(live), False)
    assert (ci.case_info[cases[0].id].tags, ci.trials[0].path) == (("password",), ("reset_password",))
    assert ci.trials[0].run.input == "Reset my [redacted]"


def test_a_key_that_a_stream_split_is_masked_and_its_exchange_says_so(log, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "FAKE-split-in-pieces")
    pieces = ["It is FAKE-s", "plit-in", "-pieces."]
    chunks = [json.dumps({"choices": [{"index": 0, "delta": {"content": piece}}]}) for piece in pieces]
    stream = reply("".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]), content_type="text/event-stream")
    clean = reply('{"choices": [{"message": {"content": "AIza is no key"}}]}')
    for (trial,) in logged(log, [FULL.replace(exchanges=(stream, clean))]):
        masked, untouched = trial.exchanges
        assert read_completion("chat", masked.content_type, masked.body).text == "It is [redacted]."
        assert (masked.redacted, untouched) == (True, clean)


@pytest.mark.filterwarnings("ignore:Calls to m gave no token usage")
def test_a_logged_run_keeps_what_its_model_streamed_without_the_key(log, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "FAKE key in four")
    with ModelServer(script=lambda request: Reply("It is FAKE key in four pieces")) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="FAKE-in-a-header")

        def agent(text):
            stream = client.chat.completions.create(
                model="m", messages=[{"role": "user", "content": text}], stream=True
            )
            return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)

        assert Suite().run(agent, [Case("x", expected="It is FAKE key in four pieces")], 1, log=log)["passed"] == 1
    (exchange,) = Results.load(log).trials[0].exchanges
    assert read_completion("chat", exchange.content_type, exchange.body).text == "It is [redacted] pieces"
    assert (exchange.redacted, b"FAKE" in exchange.body + log.read_bytes()) == (True, False)


def test_replies_lose_what_traces_lose(log):
    use = {"type": "tool_use", "id": "1", "name": "login", "input": {"user": "ann", "password": "FAKE1"}}
    call = {"id": "1", "function": {"name": "login", "arguments": '{"user": "ann", "password": "FAKE2"}'}}
    exchanges = (
        reply(json.dumps({"content": [use]}), dialect="anthropic"),
        reply(json.dumps({"choices": [{"message": {"tool_calls": [call]}}]})),
        reply('{"error": {"message": "Incorrect API key provided: FAKE3456789"}}', status=401, ok=False),
    )
    (trial,), _ = logged(log, [FULL.replace(exchanges=exchanges)])
    assert [(found.redacted, b"FAKE" in found.body) for found in trial.exchanges] == [(True, False)] * 3
    for found in trial.exchanges[:2]:
        (asked,) = read_completion(found.dialect, found.content_type, found.body).tool_calls
        assert asked.arguments == {"user": "ann", "password": "[redacted]"}


def everything_shown(agent, cases, log):
    """Run with a log or without, and give the results and all the text that comes of them."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        results = Suite(retries=0).run(agent, cases, 2, log=log if log.suffix else None)
    shown = [str(results), repr(results.trials), *(str(warning.message) for warning in warned)]
    for kind in ("html", "md", "csv", "json"):
        write_report(results, log.with_suffix(f".{kind}"))
        shown.append(log.with_suffix(f".{kind}").read_text("utf-8"))
    if log.suffix:
        shown += [log.read_text(), *(repr(trial.exchanges) for trial in Results.load(log).trials)]
    return results, "\n".join(shown)


TOOL_REQUESTS = {
    "httpx header": lambda url, key: httpx.get(url, headers={"X-Shop-Token": key}),
    "httpx login": lambda url, key: httpx.get(url.replace("//", f"//ann:{key}@")),
    "httpx query": lambda url, key: httpx.get(url, params={"key": key}),
    "urllib3 header": lambda url, key: urllib3.request("GET", url, headers={"Authorization": f"Token {key}"}),
    "urllib3 login": lambda url, key: urllib3.request("GET", url, headers=urllib3.make_headers(basic_auth=f"{key}:")),
    "urllib3 pool": lambda url, key: urllib3.connection_from_url(url, headers={"api-key": key}).urlopen("GET", "/"),
    "urllib3 query": lambda url, key: urllib3.request("GET", url, fields={"token": key}),
}


@pytest.mark.parametrize("name", ["run.jsonl", "no-log"])
def test_a_credential_that_a_tool_sent_shows_nowhere_and_is_graded_as_it_was(name, tmp_path):
    with endpoint(lambda request: "ok") as server:

        def agent(way):
            TOOL_REQUESTS[way](server.url, key := f"FAKE{uuid.uuid4().hex}")
            record(ToolCall("fetch", {"with": key}, f"used {key}"))
            return key

        cases = [Case(way, expected="ok") for way in TOOL_REQUESTS]
        cases.append(Case("httpx header", id="sees-it", check=lambda answer: answer.startswith("FAKE")))
        results, shown = everything_shown(agent, cases, tmp_path / name)
    assert len(server.received) == 16 and "FAKE" not in shown and "[redacted]" in shown
    assert (results["passed"], len(results.behaviors("sees-it"))) == (2, 2)


@pytest.mark.parametrize("name", ["run.jsonl", "no-log"])
def test_a_key_that_a_401_echoes_shows_nowhere(name, tmp_path):
    key = f"FAKE{uuid.uuid4().hex}"
    with ModelServer(script=lambda request: Fault(401, message=f"Nobody has {key} here")) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=key)

        def agent(text):
            return client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])

        _, shown = everything_shown(agent, [Case("x", expected="ok")], tmp_path / name)
    assert "FAKE" not in shown and "Nobody has [redacted] here" in shown


@pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
def test_a_short_key_that_is_also_a_word_stays_in_the_answer_and_the_reply(log):
    with ModelServer(script=lambda request: Reply("Run ollama on the Basic plan")) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="ollama")

        def agent(text):
            answer = client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
            return answer.choices[0].message.content

        Suite().run(agent, [Case("x")], 1, log=log)
    (trial,) = Results.load(log).trials
    assert (trial.run.output, trial.exchanges[0].redacted) == ("Run ollama on the Basic plan", False)


def test_a_variable_that_the_agent_sets_after_the_log_is_opened_is_masked(log, monkeypatch):
    def agent(text):
        monkeypatch.setenv("SHOP_API_KEY", "FAKE-from-a-dotenv")
        return "FAKE-from-a-dotenv"

    Suite().run(agent, [Case("x")], 1, log=log)
    assert Results.load(log).trials[0].run.output == "[redacted]"


@pytest.mark.parametrize("wrap", [str.encode, lambda text: text + "\ud83d"], ids=["bytes", "a lone surrogate"])
def test_a_secret_in_a_value_that_is_logged_as_base64_is_masked(tmp_path, monkeypatch, wrap):
    monkeypatch.setenv("SHOP_API_KEY", key := "a-long-made-up-value-1234")
    Suite().run(lambda _: wrap(f"key {key} "), [Case("go")], 1, log=tmp_path / "run.jsonl")
    assert Results.load(tmp_path / "run.jsonl").trials[0].run.output == wrap("key [redacted] ")


@pytest.mark.parametrize("limit", [None, 20, 60])
def test_no_part_of_a_secret_is_printable(monkeypatch, limit):
    monkeypatch.setenv("SHOP_API_KEY", key := "a-long-made-up-value-1234")
    assert printable(f"it is {key}", limit) == "it is [redacted]"
