import asyncio
import threading
from collections import Counter

import pytest
from a2a.helpers import get_data_parts, new_data_part, new_text_message
from a2a.types import Part
from starlette.responses import JSONResponse, PlainTextResponse

from a2a_kit import echo
from entropy import Case, Suite, UsageError, find_adapter, from_a2a
from entropy._fingerprints.fingerprint import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
KINDS = [{}, {"streaming": False}, {"binding": "HTTP+JSON"}, {"version": "0.3"}]
every_kind = pytest.mark.parametrize("options", KINDS, ids=["streamed", "blocking", "rest", "0.3"])


def trial(agent, input="go", suite=None, **case):
    return (suite or Suite()).run(from_a2a(agent.url), [Case(input, **case)], trials=1).trials[0]


def saying(task, text):
    return task.new_agent_message([Part(text=text)])


def test_an_agent_is_found_by_its_card_its_address_or_its_cards_address(agent):
    assert find_adapter(agent.card).name == "a2a"
    for given in (agent.card, agent.url, f"{agent.url}/", f"{agent.url}/.well-known/agent-card.json"):
        bound = from_a2a(given)
        assert (bound.name, bound("hi").output) == ("Echo", "echo: hi")


@pytest.mark.parametrize(
    ("app", "said"),
    [
        (PlainTextResponse("", 401), r"no agent card \(HTTP 401\)"),
        (PlainTextResponse("<html>"), "is not a card"),
        (JSONResponse([1]), "is not a card"),
        (JSONResponse({"url": "127.0.0.1:9", "preferredTransport": "GRPC"}), "no address for JSONRPC"),
        (JSONResponse({"url": "/rpc"}), "the one in its card, is not valid"),
        (JSONResponse({"url": "http://127.0.0.1:9"}), "127.0.0.1:9, which would get your headers"),
    ],
)
def test_a_card_that_cannot_be_used_is_refused_before_any_trial(host, app, said):
    host.app = app
    with pytest.raises(UsageError, match=said):
        from_a2a(host.url, headers={"Authorization": "Bearer dummy"})


@pytest.mark.parametrize(("url", "headers"), [("localhost:9", {}), (None, {}), ("http://127.0.0.1:9", {"Key": None})])
def test_bad_arguments_are_refused(url, headers):
    with pytest.raises(UsageError, match="not valid|takes a"):
        from_a2a(url, headers=headers)


@pytest.mark.parametrize("by_message", [False, True])
def test_each_trial_is_a_new_context_that_lasts_through_its_turns(agent, by_message):
    agent.reply = (lambda request: new_text_message(f"echo: {request.get_user_input()}")) if by_message else None
    results = Suite().run(agent.card, [Case(turns=["a", "b"], expected="echo: b")], trials=4)
    contexts = Counter(request.context_id for request in agent.requests)
    assert results["passed"] == 4 and list(contexts.values()) == [2] * 4
    assert {trial.run.metadata["context_id"] for trial in results.trials} == set(contexts)


@every_kind
def test_the_answer_is_the_artifacts_and_not_the_progress(host, options):
    async def script(request, task):
        await task.start_work(saying(task, "Thinking of Rome"))
        await task.add_artifact([Part(text="Draft")], "a")
        await task.add_artifact([Part(text="Os")], "a")
        await task.add_artifact([Part(text="lo")], "a", append=True)
        await task.add_artifact([Part(text="Norway")], "b")
        await task.complete(saying(task, "Done"))

    agent = host.agent(**options)
    agent.script = script
    assert trial(agent).run.output == "Oslo\nNorway"


@pytest.mark.parametrize(
    ("parts", "output"),
    [
        ([], "Done"),
        ([new_data_part({"order": 7})], {"order": 7}),
        ([Part(text="Here"), new_data_part([1.5])], ["Here", [1.5]]),
        ([Part(url="file:///a.pdf", filename="a.pdf")], {"url": "file:///a.pdf", "filename": "a.pdf"}),
    ],
)
def test_data_and_files_are_answers_too(agent, parts, output):
    async def script(request, task):
        if parts:
            await task.add_artifact(parts)
        await task.complete(saying(task, "Done"))

    agent.script = script
    assert repr(trial(agent).run.output) == repr(output)


@every_kind
@pytest.mark.parametrize(
    ("end", "error", "kind"),
    [
        ("failed", "TaskFailed", "agent"),
        ("reject", "TaskRejected", "agent"),
        ("cancel", "TaskCanceled", "agent"),
        ("requires_input", "TaskInputRequired", "approval"),
        ("requires_auth", "TaskAuthRequired", "approval"),
    ],
)
def test_a_task_that_fails_or_waits_is_an_error_whatever_it_made(host, options, end, error, kind):
    async def script(request, task):
        await task.add_artifact([Part(text="Oslo")])
        await getattr(task, end)(saying(task, "Because"))

    agent = host.agent(**options)
    agent.script = script
    ended = trial(agent, expected="Oslo")
    assert (ended.status, str(ended.run.error), ended.run.error.kind) == ("error", f"{error}: Because", kind)
    assert len(agent.requests) == 1 and not ended.undecided


async def crash(request, task):
    raise RuntimeError("The database is down.")


@pytest.mark.parametrize("script", [crash, lambda request, task: task.complete()], ids=["crash", "silence"])
def test_no_answer_never_passes(agent, script):
    agent.script = script
    ended = trial(agent, check=lambda answer: "sorry" not in str(answer))
    assert (ended.status, ended.run.error.kind, len(agent.requests)) == ("error", "agent", 1)


@every_kind
@pytest.mark.parametrize("simulated", [False, True])
def test_the_next_turn_answers_a_task_that_asks_for_input(host, options, simulated):
    async def script(request, task):
        if request.current_task is not None:
            return await task.complete(saying(task, f"Booked {request.get_user_input()}"))
        await task.add_artifact([Part(text="Oslo or Rome")])
        await task.requires_input(saying(task, "Where to?"))

    agent = host.agent(**options)
    agent.script = script
    user = {"user": lambda history: "Oslo" if history[-1]["content"] == "Where to?" else None}
    ended = trial(agent, "Book", **user) if simulated else trial(agent, None, turns=["Book", "Oslo"])
    assert ended.run.turn_outputs == ("Where to?", "Booked Oslo")
    assert len({request.task_id for request in agent.requests}) == 1 and not agent.cancelled


@pytest.fixture
def unfinished(host):
    """An agent that answers the first request while its task is still running."""

    async def slowly(request, task):
        await task.start_work()
        await asyncio.sleep(0.15)
        await echo(request, task)

    async def at_once(request, context):
        request.configuration.return_immediately = True
        return await send(request, context)

    agent = host.agent(streaming=False)
    agent.script, send, agent.handler.on_message_send = slowly, agent.handler.on_message_send, at_once
    return agent


def test_a_running_task_is_polled_to_its_end(unfinished):
    assert trial(unfinished).run.output == "echo: go" and len(unfinished.posts) > 1


def test_a_refusal_after_the_agent_has_the_message_is_no_second_chance(unfinished):
    unfinished.faults[2] = PlainTextResponse("", 403)
    assert trial(unfinished).run.error.kind == "agent" and len(unfinished.requests) == 1


def test_a_task_that_times_out_is_cancelled(agent):
    agent.script = lambda request, task: asyncio.sleep(30)
    assert trial(agent, suite=Suite(timeout=0.5)).run.error.kind == "timeout"
    assert agent.cancelled == [agent.requests[0].task_id]


async def test_text_is_streamed_before_the_task_ends(agent):
    async def script(request, task):
        await task.add_artifact([Part(text="Os")], "a")
        if await asyncio.to_thread(heard.wait, 5):
            await task.add_artifact([Part(text="lo")], "a", append=True)
        await task.complete()

    agent.script, heard, pieces = script, threading.Event(), []
    async for event in from_a2a(agent.card).run_stream("go"):
        if event.type == "text_delta":
            pieces.append(event.data)
            heard.set()
    assert pieces == ["Os", "lo"]


@pytest.mark.parametrize(
    ("status", "retries", "kind", "posts"),
    [(503, 2, "agent", 1), (429, 2, None, 2), (429, 0, "provider", 1), (401, 0, "access", 1), (307, 0, "access", 1)],
)
def test_only_a_429_is_sent_again(agent, status, retries, kind, posts):
    agent.faults[1] = PlainTextResponse("No.", status, {"Retry-After": "0", "Location": "/other"})
    error = trial(agent, suite=Suite(retries=retries)).run.error
    assert (error and error.kind, len(agent.posts)) == (kind, posts)


def test_an_agent_that_cannot_be_reached_was_not_tried(agent):
    agent.card.supported_interfaces[0].url = "http://127.0.0.1:9"
    error = from_a2a(agent.url)("go").error
    assert error.kind == "access" and "127.0.0.1:9, which the card names" in error.message


def test_headers_are_sent_and_never_logged(agent, tmp_path):
    key, log = "q7Zr2LmX9vKd4TnB", tmp_path / "run.jsonl"
    bound, agent.faults[1] = from_a2a(agent.url, headers={"X-Api-Key": key}), PlainTextResponse(f"Bad {key}", 500)
    Suite(wire=False).run(bound, [Case("go")], trials=1, log=log)
    assert agent.posts[0]["x-api-key"] == key
    assert "HTTP 500: Bad" in log.read_text() and key not in log.read_text()


def test_data_images_and_the_context_reach_the_agent(agent):
    trial(agent, {"order": 7}, context={"user": "ann", "account": 2**60 + 1})
    agent.card.default_input_modes.append("application/json")
    trial(agent, {"order": 7})
    trial(agent, [{"role": "user", "content": [{"type": "image", "image": "data:image/png;base64,QUJD"}]}])
    as_text, as_data, image = agent.requests
    assert (as_text.get_user_input(), as_text.metadata) == ('{"order": 7}', {"user": "ann", "account": str(2**60 + 1)})
    assert get_data_parts(as_data.message.parts) == [{"order": 7}]
    assert list(image.message.parts) == [Part(raw=b"ABC", media_type="image/png")]


def test_a_forbidden_tool_cannot_be_ruled_out(agent):
    assert trial(agent, forbidden_tools=["refund"]).status == "check_error"


def test_a_new_version_on_the_card_is_another_agent(agent):
    first, again = fingerprint(from_a2a(agent.url)), fingerprint(from_a2a(agent.url))
    agent.card.version = "2"
    assert first == again != fingerprint(from_a2a(agent.url))


def test_the_thoughts_and_tool_results_of_an_adk_agent_are_not_its_answer(agent):
    from google.adk.a2a.converters.part_converter import convert_genai_part_to_a2a_part
    from google.genai import types

    thought = types.Part(text="Perhaps Rome.", thought=True)
    result = types.Part.from_function_response(name="cities", response={"all": ["Oslo", "Rome"]})

    async def script(request, task):
        await task.add_artifact(list(map(convert_genai_part_to_a2a_part, [thought, result, types.Part(text="Oslo")])))
        await task.complete()

    agent.script = script
    assert trial(agent).run.output == "Oslo"
