import uuid

import pytest

from endpoints import endpoint
from entropy import Case, Results, Suite, from_http
from entropy_testing import ModelServer, Reply


def shout(request):
    return {"reply": [request.body["text"].upper()]}


FLAGS = ["--body", '{"text": "{input}"}', "--output", "reply.0", "--header", "X-Key: a:header-secret"]


def everything_written(project, ended):
    return "".join([ended.out, ended.err, *(f"{path} {path.read_text()}" for path in project.rglob("*.jsonl"))])


def test_a_url_is_run_with_its_body_output_and_headers(cli, project):
    with endpoint(lambda request: shout(request) if request.body["text"] == "a" else ("no", 500)) as server:
        ended = cli(f"run {server.url}/ask?key=url-secret cases.csv --trials 2 --log run.jsonl", *FLAGS)
    assert ended.code == 0 and "50.0%" in ended.out
    assert [request.headers["x-key"] for request in server.received] == ["a:header-secret"] * 4
    assert "-secret" not in everything_written(project, ended)


def test_with_a_model_a_url_gets_chat_completions(cli):
    with ModelServer(script=lambda request: Reply(request.user[-1].upper())) as server:
        ended = cli(f"run {server.url}/v1 cases.csv --trials 1 --model bot")
    assert "100.0%" in ended.out
    assert [request.model for request in server.conversations] == ["bot", "bot"]


def test_urls_may_be_variants_and_are_not_their_names(cli, project):
    with endpoint(shout) as server:
        variants = f"--variant new={server.url}/new --variant local=bots:good"
        ended = cli(f"run {server.url}/old?key=url-secret cases.csv {variants} --trials 1 --log runs", *FLAGS)
    assert ended.code == 0 and server.host in ended.out
    assert sorted(request.path[:4] for request in server.received) == ["/new", "/new", "/old", "/old"]
    assert "-secret" not in everything_written(project, ended)


def test_a_url_can_be_stressed(cli):
    with endpoint(shout) as server:
        assert cli(f"stress {server.url} cases.csv --trials 1 --only reformatted", *FLAGS).code == 0
    assert len(server.received) == 4


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("bots:good cases.csv --model m", "--model says how to call an AGENT that is a URL"),
        ("URL cases.csv --body {text:1}", "--body is not JSON"),
        ('URL cases.csv --body {"a":1}', "--body has no place for the input"),
        ("URL cases.csv --header a-secret", "has no colon"),
        ("URL cases.csv --variant URL?key=a-secret", "needs a name"),
        ("htp://me:a-secret@host cases.csv", "URL is not valid"),
    ],
)
def test_a_bad_flag_is_refused_before_any_request(cli, line, said):
    with endpoint(shout) as server:
        ended = cli("run " + line.replace("URL", server.url))
    assert (ended.code, server.received) == (2, [])
    assert said in ended.err and "-secret" not in ended.err


@pytest.mark.parametrize("wire", [True, False])
def test_a_credential_that_an_endpoint_echoes_in_its_answer_is_masked(wire, tmp_path):
    keys = [f"FAKE{uuid.uuid4().hex}" for _ in range(2)]
    with endpoint(lambda request: " ".join(keys)) as server:
        agent = from_http(f"{server.url}/?code={keys[0]}", headers={"X-Key": keys[1]})
        Suite(wire=wire).run(agent, [Case("a")], 1, log=tmp_path / "log")
    assert Results.load(tmp_path / "log").trials[0].run.output == "[redacted] [redacted]"
