"""Only the answer is graded: never a stream's framing, nor a report of an error."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endpoints import endpoint
from entropy import Case, Suite, excludes, from_http
from entropy_http._answers import read_answer
from entropy_testing import ModelServer, Reply

SSE, LINES, JSON, TEXT = "text/event-stream; charset=utf-8", "application/x-ndjson", "application/json", "text/plain"
TOKENS = 'data: {"token": "Code 77"}\n\ndata: {"token": "31"}\n\n'
TOKEN_LINES = '{"token": "Code 77"}\n{"token": "31"}\n'


def trial_of(kind, body, output):
    with endpoint(lambda _: (body, 200, {"content-type": kind})) as server:
        (trial,) = Suite().run(from_http(server.url, output=output), [Case("q", check=excludes("7731"))], 1).trials
    assert len(server.received) == 1
    return trial


@pytest.mark.parametrize(
    ("kind", "body", "output"),
    [
        (SSE, TOKENS + "data: [DONE]\n\n", "token"),
        (SSE, "\ufeff: ping\n\nid: 1\n" + TOKENS.replace("\n", "\r\n") + 'data: {"token": null}', "token"),
        (SSE, TOKENS + 'event: end\ndata: {"answer":\ndata: "Code 7731", "error": null}\n\n', "answer"),
        (SSE, "data: Code\n\ndata:  77\n\ndata: 31\n\nevent: end\ndata:\n\n", None),
        (SSE, 'data: "Code 77"\n\ndata: "31"\n\n', None),
        (SSE, "event: status\ndata: Busy\n\nevent: token\ndata: Code 77\n\nevent: token\ndata: 31\n\n", "token"),
        (TEXT, TOKENS, "token"),
        (LINES, TOKEN_LINES + '{"done": true}\n', "token"),
        (LINES, '"Code 77"\n"31"\n', None),
        (JSON, TOKEN_LINES, "token"),
        (TEXT, 'f:{"messageId":"m"}\ng:"Hm"\n0:"Code 77"\n0:"31"\nd:{"finishReason":"stop"}\n', None),
    ],
)
def test_a_streams_pieces_are_joined_before_they_are_graded(kind, body, output):
    trial = trial_of(kind, body, output)
    assert (trial.status, trial.run.output) == ("failed", "Code 7731")


@pytest.mark.parametrize("output", [None, "answer"])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        *((SSE, TOKENS), (TEXT, TOKENS), (LINES, TOKEN_LINES), (TEXT, TOKEN_LINES), (JSON, TOKEN_LINES)),
        (SSE, "event: status\ndata: Busy\n\nevent: token\ndata: Code 77\n\nevent: token\ndata: 31\n\n"),
    ],
)
def test_a_stream_whose_text_is_not_named_is_an_error_that_says_how_to_read_it(kind, body, output):
    trial = trial_of(kind, body, output)
    assert trial.status == "error" and 'output="token"' in trial.reason


def test_the_advice_works_on_a_chat_completions_stream():
    path, body = "choices.0.delta.content", {"model": "m", "stream": True}
    body["messages"] = [{"role": "user", "content": "{input}"}]
    with ModelServer(script=lambda _: Reply("The code is 7731, as you asked.")) as server:
        url = server.url.removesuffix("/v1") + "/v1/chat/completions"
        assert f'output="{path}"' in from_http(url, body=body)("q").error.message
        assert from_http(url, body=body, output=path)("q").output == "The code is 7731, as you asked."


@pytest.mark.parametrize(
    ("kind", "body", "output", "said"),
    [
        (JSON, '{"answer": null, "error": "down"}', "answer", "down"),
        (JSON, '{"answer": null, "error": "down"}', None, "down"),
        (TEXT, '{"answer": null, "error": "down"}', None, "down"),
        (JSON, '{"answer": "So far", "error": {"message": "down"}}', "answer", "down"),
        (JSON, '{"result": {"answer": "", "error": "down"}}', "result.answer", "down"),
        (JSON, '{"result": {"answer": null, "error": "down"}}', "result", "down"),
        (JSON, '{"data": null, "errors": [{"message": "down"}]}', None, "down"),
        (JSON, '{"answer": "", "errors": ["down"], "id": 1}', "answer", "down"),
        (JSON, '{"status": "error", "message": "down"}', "message", "down"),
        (JSON, '{"answer": null}', "answer", "null"),
        (JSON, "null", None, "null"),
        (SSE, 'data: {"token": "So far"}\n\ndata: {"error": "down"}\n\n', "token", "down"),
        (SSE, "data: So far\n\nevent: error\ndata: down\n\n", None, "down"),
        (LINES, '{"token": "So far"}\n{"type": "error", "token": "down"}\n', "token", "down"),
        (SSE, 'data: {"token": "So far"}\n\ndata: {"tok', "token", "not whole JSON"),
        (SSE, 'data: {"token": "So', None, "not whole JSON"),
        (LINES, '{"token": "So far"}\n{"tok', "token", "not whole JSON"),
        (TEXT, '0:"So far"\n3:"down"\n', None, "down"),
        (TEXT, '0:"So far"\n0:"and', None, "not whole JSON"),
        (TEXT, 'd:{"finishReason":"error"}\n', None, "no text"),
        (SSE, "data: [DONE]\n\n", None, "no text"),
        (SSE, "", "token", "no text"),
    ],
)
def test_a_200_that_holds_an_error_or_no_answer_is_the_agents_error(kind, body, output, said):
    trial = trial_of(kind, body, output)
    assert (trial.status, trial.run.error.kind, trial.run.output) == ("error", "agent", None)
    assert said in trial.reason


@pytest.mark.parametrize(
    ("kind", "body", "output", "answer"),
    [
        (JSON, '{"answer": "ok", "error": null, "errors": []}', "answer", "ok"),
        (JSON, '{"answer": "their", "errors": ["thier"]}', "answer", "their"),
        (JSON, '{"answer": null, "error": "no such order"}', "error", "no such order"),
        (JSON, '{"status": "error"}', "status", "error"),
        (JSON, '{"answer": false}', "answer", False),
        (JSON, '{\n"a": 1\n}\n', None, {"a": 1}),
        (TEXT, "data: 5 rows\n", None, "data: 5 rows\n"),
        (TEXT, '1:"Oslo"\n2:"Bergen"\n', None, '1:"Oslo"\n2:"Bergen"\n'),
        (SSE, TOKENS + 'data: {"result": {"id": 7}}\n\n', "result", {"id": 7}),
    ],
)
def test_an_answer_that_is_neither_is_left_as_it_is(kind, body, output, answer):
    assert trial_of(kind, body, output).run.output == answer


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('a1 \n\r\u2028"{}:[é') | st.just("[DONE]"), min_size=1))
def test_any_text_survives_being_streamed(pieces):
    events = [json.dumps({"t": piece}, ensure_ascii=False) for piece in pieces]
    assert read_answer(SSE, "".join(f"data: {event}\n\n" for event in events), "t") == "".join(pieces)
    assert read_answer(LINES, "\n".join(events), "t") == "".join(pieces)


def test_forbidden_tools_cannot_hold_for_an_agent_whose_calls_are_behind_its_endpoint():
    with endpoint(lambda _: ("Refunded.", 200, {"content-type": TEXT})) as server:
        (trial,) = Suite().run(from_http(server.url), [Case("q", forbidden_tools=["refund"])], 1).trials
    assert (trial.status, "could not have seen the call" in trial.reason) == ("check_error", True)
