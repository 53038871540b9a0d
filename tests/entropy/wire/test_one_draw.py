"""A trial is one draw, and a fault is the provider's only with evidence."""

import itertools
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import openai
import pytest
import requests

from endpoints import endpoint
from entropy import AgentRun, Case, RunError, Suite, compare
from entropy_testing import Drop, Fault, ModelServer, Raw, Reply
from raw_loops import client_of, say, text_of

pytestmark = [pytest.mark.usefixtures("little_patience"), pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")]
YES = [Case("q", expected="yes")]


def every_other(*answers):
    turns = itertools.cycle(answers)
    return lambda talk: next(turns)


@pytest.mark.parametrize("title", [Fault(404), Fault(503), Reply("late", delay=0.3)], ids=["404", "503", "timeout"])
@pytest.mark.parametrize("title_first", [False, True])
def test_an_optional_call_that_fails_gives_no_second_draw_and_hides_no_reason(title, title_first):
    answers = every_other(Reply("yes"), Reply("no"))
    with ModelServer(script=lambda talk: title if talk.model == "titler" else answers(talk)) as server:
        client = client_of(server, max_retries=0)

        def ask_for_a_title():
            with suppress(openai.APIError):
                say(client, "a title", "titler", timeout=0.05)

        def agent(text):
            if title_first:
                ask_for_a_title()
            answer = text_of(say(client, text))
            if not title_first:
                ask_for_a_title()
            return answer

        results = Suite().run(agent, YES, trials=8)
        assert sum(talk.model != "titler" for talk in server.conversations) == 8
    assert (results["success_rate"], results["undecided"]) == (0.5, 4 if title_first else 0)
    assert {trial.reason for trial in results.trials} == {"", "expected 'yes', got 'no'"}
    assert not compare(Suite().run(lambda _: "yes", YES, trials=40), results).verdict()


class HTTPException(Exception):
    status_code = 503


@pytest.mark.parametrize("returned", [False, True])
def test_an_applications_own_status_is_its_own_error(returned):
    calls = itertools.count()

    def agent(text):
        if next(calls) % 5 >= 2:
            return "yes"
        if returned:
            return AgentRun(error=RunError(type="Busy", status_code=503))
        raise HTTPException

    results = Suite().run(agent, YES, trials=20)
    assert [results[key] for key in ("success_rate", "errors", "undecided", "retries")] == [0.6, 8, 0, 0]


def test_streams_that_break_give_a_range_that_holds_the_true_rate():
    """A right trial takes one call and a wrong one four, and every seventh stream breaks."""
    first_answers = itertools.cycle(["yes", "no"])

    def script(talk):
        reply = Reply(next(first_answers) if talk.user[-1] == "q" else "more")
        return Drop(reply) if talk.number % 7 == 0 else reply

    with ModelServer(script=script) as server:
        client = client_of(server)

        def ask(text):
            return "".join(
                piece.choices[0].delta.content or "" for piece in say(client, text, stream=True) if piece.choices
            )

        def agent(text):
            if (answer := ask(text)) == "no":
                for _ in range(3):
                    ask("again")
            return answer

        results = Suite().run(agent, YES, trials=40)
    assert results["success_rate"] <= 0.5 < results["success_rate_at_most"]
    assert (results.complete, results["retries"], results["redrawn"]) == (True, 0, 0)


RESPONSE_FAILED = {"status": "failed", "output": [], "error": {"code": "invalid_prompt", "message": "Blocked."}}


@pytest.mark.parametrize(
    "fault",
    [
        Raw({"detail": "KeyError in planner"}, 500),
        Raw({"error": {"message": "The model produced invalid content.", "type": "model_error"}}, 500),
        Raw({"error": {"message": "Request too large for gpt-4o", "code": "rate_limit_exceeded"}}, 429),
        Raw({"error": {"message": "This model's maximum context length is 8192 tokens"}}, 200),
    ],
    ids=["own service", "garbled", "too large", "too long"],
)
def test_a_fault_that_is_not_known_to_be_transient_is_sent_once_and_is_the_agents(fault):
    with ModelServer(script=every_other(fault, Reply("yes"))) as server:
        client = client_of(server, max_retries=0)
        results = Suite().run(lambda text: text_of(say(client, text)), YES, trials=10)
    assert (len(server.requests), results["success_rate"], results["errors"], results["undecided"]) == (10, 0.5, 5, 0)


def test_a_policy_error_under_status_200_is_sent_once():
    with ModelServer(script=every_other(Raw(RESPONSE_FAILED), Reply("yes"))) as server:
        client = client_of(server)
        results = Suite().run(
            lambda text: client.responses.create(model="gpt-5", input=text).output_text, YES, trials=4
        )
    assert (len(server.requests), results["success_rate"], results["undecided"]) == (4, 0.5, 0)


def test_the_agents_own_client_retries_its_own_services_500_as_in_production():
    with ModelServer(script=every_other(Fault(500, {"retry-after-ms": "1"}), Reply("yes"))) as server:
        client = client_of(server, max_retries=1)
        results = Suite().run(lambda text: text_of(say(client, text)), YES, trials=3)
    assert (len(server.requests), results["passed"], results["retries"]) == (6, 3, 0)


def test_a_500_from_a_providers_own_host_is_sent_again():
    class ToOurServer(httpx.HTTPTransport):
        def handle_request(self, request):
            return super().handle_request(httpx.Request("POST", server.url + request.url.path, content=request.content))

    with ModelServer(script=every_other(Fault(500), Reply("yes"))) as server:
        client = httpx.Client(transport=ToOurServer(), base_url="http://api.openai.com", trust_env=False)

        def agent(text):
            reply = client.post(
                "/v1/chat/completions", json={"model": "m", "messages": [{"role": "user", "content": text}]}
            )
            return reply.json()["choices"][0]["message"]["content"]

        results = Suite().run(agent, YES, trials=2)
    assert (len(server.requests), results["passed"], results["retries"]) == (4, 2, 2)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/tickets/7/completions", {"messages": ["Refund sent"]}),
        ("/tickets/open/completions", {"messages": ["Refund sent"]}),
        ("/surveys/7/responses", {"model": "Model Y", "input": "Great car"}),
        ("/api/chat", {"model": "support", "messages": [{"role": "user", "content": "refund me"}]}),
    ],
)
def test_a_post_that_only_looks_like_a_model_call_is_sent_once(path, body):
    with endpoint(lambda _: ({"detail": "timed out after the commit"}, 502)) as server:
        results = Suite().run(lambda _: requests.post(server.url + path, json=body).raise_for_status(), YES, trials=2)
    assert (len(server.received), results["errors"], results["undecided"]) == (2, 2, 0)


def test_a_request_of_botocore_that_waited_is_signed_again():
    import boto3
    from botocore.config import Config

    ages, limited = [], threading.Event()

    def answer(request):
        signed = datetime.strptime(request.headers["X-Amz-Date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
        ages.append(signed)
        if not limited.is_set():
            limited.set()
            time.sleep(1.1)  # a signature has the time in whole seconds
            return {"message": "Busy"}, 503
        return {
            "output": {"message": {"role": "assistant", "content": [{"text": "yes"}]}},
            "stopReason": "end_turn",
        }

    with endpoint(answer) as server:
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
        client = boto3.client(
            "bedrock-runtime", endpoint_url=server.url, config=Config(retries={"total_max_attempts": 1}), **keys
        )

        def agent(text):
            reply = client.converse(
                modelId="amazon.nova-pro-v1:0", messages=[{"role": "user", "content": [{"text": text}]}]
            )
            return reply["output"]["message"]["content"][0]["text"]

        (trial,) = Suite().run(agent, YES, trials=1).trials
    assert (trial.passed, len(ages), ages[1] > ages[0]) == (True, 2, True)


def test_a_signature_that_expired_in_our_wait_is_no_refused_key():
    script = every_other(Fault(429), Raw({"message": "Signature expired: 1 is now earlier than 2"}, 403), Reply("yes"))
    with ModelServer(script=script) as server:
        client = client_of(server)
        (trial,) = Suite().run(lambda text: text_of(say(client, text)), YES, trials=1).trials
    assert (trial.passed, trial.redrawn, len(server.requests)) == (True, False, 3)
