import gzip
import itertools
import socket
import threading

import pytest

from endpoints import endpoint
from entropy import Case, Suite, from_http

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
CASES = [Case("hi", expected="ok")]


def busy(seconds):
    return "slow down", 429, {"Retry-After": str(seconds)}


@pytest.mark.parametrize("path", ["/chat", "/v1/chat/completions"])
@pytest.mark.parametrize("reply", [("boom", 500), ("boom", 503, {"Retry-After": "0"}), ("boom", 404), None])
def test_the_endpoints_failure_is_the_agents_and_is_sent_once(reply, path):
    body = {"model": "m", "messages": [{"role": "user", "content": "{input}"}]}
    with endpoint(lambda request: reply if request.number % 2 else "ok") as server:
        results = Suite(concurrency=1).run(from_http(server.url + path, body=body), CASES, trials=4)
    assert (results["success_rate"], results["provider_errors"], len(server.received)) == (0.5, 0, 4)
    error = results.trials[0].run.error
    assert (error.kind, error.status_code) == ("agent", reply and reply[1])
    assert error.message.endswith(": boom") if reply else "broke off" in error.message


def test_a_429_is_waited_out_off_the_trials_clock():
    with endpoint(lambda request: busy(1.2) if request.number == 1 else "ok") as server:
        (trial,) = Suite(timeout=1).run(from_http(server.url), CASES, trials=1).trials
    assert (trial.status, trial.redrawn, len(server.received)) == ("passed", False, 2)
    assert trial.run.latency_ms < 1000


def test_with_no_retries_a_429_is_not_waited_out_and_is_not_the_agents():
    with endpoint(lambda _: busy(7)) as server:
        (trial,) = Suite(retries=0).run(from_http(server.url), CASES, trials=1).trials
    assert (trial.provider_error, trial.run.error.retry_after, len(server.received)) == (True, 7, 1)


def test_a_429_that_outlasts_the_bound_is_not_the_agents_and_later_trials_do_not_wait_again(monkeypatch):
    monkeypatch.setattr("entropy_http._throttle.PATIENCE_SECONDS", 0.5)
    with endpoint(lambda _: busy(0)) as server:
        results = Suite(retries=1, concurrency=1).run(from_http(server.url), CASES, trials=6)
    assert results["provider_errors"] == 6
    assert 12 < len(server.received) < 40  # waiting anew in each of the 12 attempts would make about 120


@pytest.mark.parametrize("status", [401, 403])
def test_refused_credentials_stop_the_run_and_are_not_the_agents(status):
    with endpoint(lambda _: ("who?", status)) as server:
        results = Suite(concurrency=1).run(from_http(server.url), CASES, trials=50)
    assert results["provider_errors"] == results["total"] == len(server.received) == 5
    assert f"HTTP {status}: who?" in results.stop_reason


def test_a_refused_connection_stops_the_run_and_is_not_the_agents():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        agent = from_http(f"http://127.0.0.1:{unheard.getsockname()[1]}")
        results = Suite(concurrency=1).run(agent, CASES, trials=50)
    assert results["provider_errors"] == results["total"] == 5
    assert "could not be reached" in results.stop_reason


def test_a_failed_handshake_is_not_the_agents():
    with endpoint(lambda _: "ok") as server:
        error = from_http(f"https://{server.host}")("hi").error
    assert (error.kind, server.received) == ("access", [])


def test_an_endpoint_that_hangs_times_out():
    done = threading.Event()
    with endpoint(lambda _: done.wait(60) and None) as server:
        (trial,) = Suite(timeout=0.2).run(from_http(server.url), CASES, trials=1).trials
        done.set()
    assert trial.status == "timeout"


@pytest.mark.parametrize("model", [None, "m"])
@pytest.mark.parametrize(
    "reply", [itertools.repeat(b" " * 1000), (gzip.compress(b" " * 10**6), 200, {"content-encoding": "gzip"})]
)
def test_a_reply_is_not_read_past_its_limit(reply, model):
    with endpoint(lambda _: reply) as server:
        error = from_http(server.url, model=model, max_bytes=50_000)("hi").error
    assert error.kind == "agent" and "over 50,000 bytes" in error.message


def test_a_redirect_is_followed_on_the_same_host():
    with endpoint(lambda r: r.body["input"] if r.path == "/b" else ("", 307, {"location": "/b"})) as server:
        assert from_http(server.url + "/a", headers={"X-Key": "k"})("hi").output == "hi"
    assert server.received[1].headers["x-key"] == "k"


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_to_another_host_is_not_followed(status):
    with (
        endpoint(lambda _: "ok") as other,
        endpoint(lambda _: ("", status, {"location": other.url + "/?t=x"})) as server,
    ):
        error = from_http(server.url)("hi").error
    assert other.received == []
    assert error.kind == "access" and f"{other.url}. Give" in error.message


def test_a_loop_of_redirects_ends():
    with endpoint(lambda _: ("", 308, {"location": "/"})) as server:
        assert "redirect" in from_http(server.url)("hi").error.message
    assert len(server.received) == 6
