"""A call that the wire cannot read leaves tools and totals unknown, and no SDK has output that we overlook."""

import json
import threading
import typing

import botocore.session
import ollama
import pytest
import requests
from anthropic.types import beta as anthropic_beta
from google.genai import types as gemini_types
from openai.types.beta.beta_response_output_item import BetaResponseOutputItem
from openai.types.chat import ChatCompletionMessage, ChatCompletionMessageToolCallUnion
from openai.types.responses import ResponseOutputItem

from entropy import Budget, Case, LLMCall, Results, Suite, find_adapter, from_langchain, record, traced_tool
from entropy.sdk import Interceptor, intercepted
from entropy_wire.dialects import anthropic, bedrock, gemini, responses
from provider_replies import (
    DONE,
    HI,
    anthropic_at,
    asking,
    aws_at,
    candidate,
    completion,
    gemini_at,
    message,
    one_trial,
    openai_at,
    replying,
    response,
)
from raw_loops import TOOLS

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
NOVA = {"modelId": "amazon.nova-pro-v1:0", "body": json.dumps({"messages": HI})}
AGENT = {"agentId": "A", "agentAliasId": "B", "sessionId": "s1", "inputText": "hi"}
BATCH = [{"custom_id": "1", "params": {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": HI}}]


def cohere(server):
    return requests.post(f"{server.url}/v2/chat", json={"model": "command-a", "messages": HI}, timeout=9)


def beside_a_readable_call(server, other):
    client = openai_at(server)

    def agent(_):
        client.chat.completions.create(model="gpt-4o-mini", messages=HI, tools=TOOLS)
        other(server)
        return "ok"

    return agent


UNREAD = {
    "cohere": cohere,
    "interactions": lambda s: (client := gemini_at(s)) and client.interactions.create(model="gemini", input="hi"),
    "invoke": lambda s: aws_at(s).invoke_model(**NOVA)["body"].read(),
    "a profile": lambda s: aws_at(s).invoke_model(modelId="inference-profile/x", body='{"prompt": "hi"}'),
    "bedrock agent": lambda s: aws_at(s, "bedrock-agent-runtime").invoke_agent(**AGENT),
    "background": lambda s: openai_at(s).responses.create(model="gpt-5", input="hi", background=True),
    "batch": lambda s: anthropic_at(s).messages.batches.create(requests=BATCH),
    "llama.cpp": lambda s: requests.post(f"{s.url}/completions", json={"prompt": "hi", "n_predict": 9}, timeout=9),
}


@pytest.mark.parametrize("api", UNREAD)
def test_an_unread_api_beside_a_readable_call_leaves_tools_and_totals_unknown(api):
    with replying(completion(), {"id": "i", "status": "queued"}) as server:
        agent = beside_a_readable_call(server, UNREAD[api])
        results = Suite().run(agent, [Case("hi", forbidden_tools=["wipe_all"])], trials=1)
    (trial,) = results.trials
    assert (trial.status, trial.run.output, len(server.received)) == ("check_error", "ok", 2)
    assert (trial.input_tokens, trial.cost, trial.run.input_tokens) == (None, None, None)
    assert [note[:19] for note in results.notes] == ["EntroPy cannot read"]


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("responses", response({"type": "teleport_call", "id": "t"}, DONE)),
        ("responses", response({"type": "teleport_call", "id": "t"}, DONE, stream=True)),
        ("responses", response(status="queued", usage=None)),
        ("responses", response(stream=True, background=True)[:1] * 2),
        ("anthropic", message({"type": "teleport_use", "id": "t"})),
        ("anthropic", message(usage={"input_tokens": 9, "output_tokens": 9, "iterations": [{"type": "dream"}]})),
        ("gemini", candidate({"teleport": {}, "thoughtSignature": "QQ=="})),
        ("bedrock", {"output": {"message": {"role": "assistant", "content": [{"teleport": {}}]}}}),
        ("chat", completion({"tool_calls": [{"id": "t", "type": "teleport", "teleport": {}}]})),
        ("chat", {"model": "gpt-4o-mini", "answer": {"tool": "teleport"}}),
        ("chat", [{"token": "teleport"}]),
    ],
)
def test_a_reply_or_an_item_that_cannot_be_read_leaves_tools_and_totals_unknown(api, reply):
    with replying(reply) as server:
        agent = asking(api, server, stream=isinstance(reply, list))
        results = Suite().run(agent, [Case("hi", forbidden_tools=["teleport"])], trials=1)
    (trial,) = results.trials
    assert (trial.undecided, trial.input_tokens, trial.cost) == (True, None, None)
    assert any("which EntroPy cannot read" in note for note in results.notes)


def test_an_unread_item_is_not_clean_under_a_framework_or_in_a_rescored_log(tmp_path):
    from langchain_openai import ChatOpenAI

    forbidding = [Case("hi", forbidden_tools=["teleport"])]
    with replying(response({"type": "teleport_call", "id": "t"}, DONE)) as server:
        agent = from_langchain(ChatOpenAI(model="gpt-5", base_url=server.url, api_key="dummy", use_responses_api=True))
        live = Suite().run(agent, forbidding, trials=1)
        assert Suite().run(agent, [Case("hi", expected="ok")], trials=1, log=tmp_path / "run.jsonl")["passed"] == 1
    for results in (live, Results.load(tmp_path / "run.jsonl").rescore(forbidding)):
        assert (results.trials[0].status, results.trials[0].input_tokens) == ("check_error", None)


def test_a_framework_that_reports_an_unread_call_and_its_tools_loses_nothing():
    from langchain_aws import ChatBedrock

    counts = {"x-amzn-bedrock-input-token-count": "7", "x-amzn-bedrock-output-token-count": "2"}
    with replying(({"generation": "ok", "stop_reason": "stop"}, 200, counts)) as server:
        clients = {"client": aws_at(server), "bedrock_client": aws_at(server, "bedrock"), "region_name": "us-east-1"}
        agent = from_langchain(ChatBedrock(model="meta.llama3-8b-instruct-v1:0", **clients))
        results = Suite().run(agent, [Case("hi", forbidden_tools=["wipe_all"])], trials=1)
    assert server.received[0].path.endswith("/invoke")
    assert (results["passed"], results["input_tokens"], len(results.trials[0].run.llm_calls)) == (1, 7, 1)
    assert not results.notes


@pytest.mark.parametrize(("model", "tokens"), [("command-a", 1007), ("another", None)])
def test_recording_that_very_call_makes_the_totals_whole(model, tokens):
    def recorded(server):
        cohere(server)
        record(LLMCall(model, input_tokens=7, output_tokens=2))

    with replying(completion(), {}) as server:
        assert one_trial(beside_a_readable_call(server, recorded)).input_tokens == tokens


@pytest.mark.parametrize("api", ["cohere", "background"])
@pytest.mark.parametrize(
    ("criteria", "status"),
    [
        ({"expected": "ok"}, "passed"),
        ({"expected": "no"}, "failed"),
        ({"expected_tools": ["unmarked"]}, "check_error"),
        ({"check_run": lambda run: not run.tool_calls}, "check_error"),
        ({"expected_tools": ["marked_for_unread"]}, "failed"),
        ({"forbidden_tools": ["marked_for_unread"]}, "passed"),
    ],
)
def test_only_a_grade_that_rests_on_unseen_tools_is_in_doubt(api, criteria, status):
    _kept = traced_tool(lambda: None, name="marked_for_unread")
    with replying({}) as server:
        assert one_trial(lambda _: UNREAD[api](server) and "ok", **criteria).status == status


def test_an_image_makes_the_totals_unknown_and_hides_no_tool():
    with replying(completion(), {"data": []}) as server:
        agent = beside_a_readable_call(server, lambda s: openai_at(s).images.generate(model="gpt-image-1", prompt="a"))
        trial = one_trial(agent, forbidden_tools=["wipe_all"])
    assert (trial.status, trial.cost, trial.run.llm_calls[1].model) == ("passed", None, "gpt-image-1")


def test_a_checks_unread_call_stops_a_budget_and_leaves_the_agents_totals():
    with replying(completion()) as server:
        case = Case("hi", check=lambda _: cohere(server).ok)
        results = Suite(concurrency=1).run(asking("chat", server), [case], trials=9, budget=Budget(tokens=10**9))
    assert [(trial.status, trial.input_tokens) for trial in results.trials] == [("passed", 1000)]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/crm/interactions", {"model": "Golf", "message": "Call me", "agent": 7}),
        ("/tasks/7/complete", {"message": "Done", "agent": 7}),
        ("/v1/chat", {"message": "Hello, team"}),
        ("/v1/conversations", {"items": HI}),
        ("/surveys/responses", {"input": "five stars", "background": "teacher"}),
        ("/api/generate", {"model": "only-loaded"}),
        ("/v1/models/spam:predict", {"inputs": [1]}),
        ("/v1/messages/count_tokens", {"model": "m", "messages": HI}),
        ("/v1/moderations", {"model": "m", "input": "hi"}),
        ("/batches", {"model": "Golf"}),
    ],
)
def test_a_request_that_is_no_model_call_is_left_alone(path, body):
    with replying(completion(), {}) as server:
        agent = beside_a_readable_call(server, lambda s: requests.post(s.url + path, json=body, timeout=9))
        trial = one_trial(agent, forbidden_tools=["wipe_all"])
    assert (trial.status, trial.input_tokens, server.received[1].body) == ("passed", 1000, body)


def test_only_its_own_trials_interceptors_are_told_of_an_unread_call_and_can_refuse_it():
    told, together = [], threading.Barrier(2)

    class Refusing(Interceptor):
        def __init__(self, trial):
            self.case = trial.case_id

        def on_stray(self, prompt):
            told.append((self.case, prompt.dialect, prompt.model, prompt.messages))
            raise PermissionError("not now")

    def agent(text):
        together.wait(30)
        try:
            return text == "a" and cohere(server).text
        finally:
            together.wait(30)

    with replying({}) as server:
        refusing = intercepted(find_adapter(agent)(), Refusing)
        results = Suite(concurrency=2).run(refusing, [Case(id, id=id) for id in "ab"], trials=1)
    assert (told, server.received) == ([("a", "unread", "command-a", ())], [])
    assert "not now" in results.cases["a"].trials[0].reason


def test_a_compaction_is_read_and_the_history_that_it_keeps_is_no_new_call():
    def agent(question):
        first = client.responses.create(model="gpt-5", input=question)
        return client.responses.compact(model="gpt-5", previous_response_id=first.id).id

    call = {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"}
    usage = {"input_tokens": 200_000, "output_tokens": 5000}
    with replying(response(call), {"id": "k", "object": "response.compaction", "output": [call], "usage": usage}) as s:
        client = openai_at(s)
        trial = one_trial(agent)
    assert (trial.path, trial.input_tokens, trial.cost) == (("look",), 201_000, pytest.approx(0.30225))


def kinds(union):
    """The values of ``type`` in an SDK's union of models."""
    if typing.get_origin(union) is None:
        return set(typing.get_args(union.model_fields["type"].annotation))
    members = typing.get_args(union)[: 1 if typing.get_origin(union) is typing.Annotated else None]
    return set().union(*map(kinds, members))


def fields(model):
    return {field.alias or name for name, field in model.model_fields.items()}


def shapes(*names):
    service = botocore.session.Session().get_service_model("bedrock-runtime")
    return {member for name in names for member in service.shape_for(name).members}


GROUNDS = {name for kinds_and_fields in gemini.GROUNDING.values() for names in kinds_and_fields for name in names}
GROUNDS |= {"groundingChunks", "groundingSupports", "retrievalMetadata", "searchEntryPoint", "sourceFlaggingUris"}
IN_A_CANDIDATE = "content groundingMetadata urlContextMetadata citationMetadata finishMessage finishReason index"
IN_A_CANDIDATE += " tokenCount avgLogprobs logprobsResult safetyRatings continuationToken"
SDK_KINDS = {
    "responses": (lambda: kinds(ResponseOutputItem) | kinds(BetaResponseOutputItem), responses.KNOWN_ITEMS),
    "chat messages": (
        lambda: fields(ChatCompletionMessage),
        {"role", "content", "refusal", "audio", "annotations", "function_call", "tool_calls"},
    ),
    "chat calls": (lambda: kinds(ChatCompletionMessageToolCallUnion), {"function", "custom"}),
    "anthropic": (lambda: kinds(anthropic_beta.BetaContentBlock), anthropic.KNOWN_BLOCKS),
    "anthropic usage": (lambda: kinds(anthropic_beta.BetaIterationsUsage), anthropic.KNOWN_ITERATIONS),
    "gemini parts": (lambda: fields(gemini_types.Part), gemini.KNOWN_PARTS | gemini.ABOUT_A_PART),
    "gemini candidates": (lambda: fields(gemini_types.Candidate), IN_A_CANDIDATE.split()),
    "gemini grounding": (
        lambda: fields(gemini_types.GroundingMetadata) | fields(gemini_types.GroundingChunk),
        GROUNDS | {"googleMapsWidgetContextToken"},
    ),
    "bedrock": (lambda: shapes("ContentBlock", "ContentBlockStart", "ContentBlockDelta"), bedrock.KNOWN_BLOCKS),
    "ollama": (
        lambda: fields(ollama.Message),
        {"role", "content", "thinking", "images", "tool_name", "tool_calls"},
    ),
}


@pytest.mark.parametrize("sdk", SDK_KINDS)
def test_each_kind_of_output_in_an_sdk_is_read_or_known_to_be_no_tool_call(sdk):
    """When this fails, read the new kind in its dialect, or list it there if it is no tool call and costs nothing."""
    find, known = SDK_KINDS[sdk]
    found = find()
    assert len(found) > 1 and found - set(known) == set()
