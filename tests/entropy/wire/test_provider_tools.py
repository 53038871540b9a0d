"""The tools that a provider defines or runs are tool calls, once each, however the reply comes and whoever asked."""

import json

import openai
import pytest

from entropy import Case, Suite, from_anthropic, from_langchain, from_openai, from_pydanticai, traced_tool
from entropy.tools import read_completion, read_messages
from provider_replies import (
    DONE,
    HI,
    anthropic_at,
    asking,
    aws_stream,
    candidate,
    completion,
    gemini_at,
    message,
    one_trial,
    openai_at,
    replying,
    response,
    sse,
    tools_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
OK = {"type": "text", "text": "ok"}
QUERY = {"type": "search", "query": "answers"}
SEARCH = {"type": "web_search_call", "id": "w", "status": "completed", "action": QUERY}
MCP = {"type": "mcp_call", "id": "d", "server_label": "git", "name": "delete_repo", "arguments": '{"repo": "a"}'}
CODE = {"type": "code_interpreter_call", "id": "c", "status": "completed", "code": "1/0", "container_id": "k"}
SHELL = {"type": "shell_call", "id": "s", "call_id": "sh", "status": "completed", "action": {"commands": ["ls"]}}
PRINTED = [{"stdout": "a", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
DELETED = ("delete_repo", {"repo": "a"}, "deleted", None)
USE = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "answers"}}
PAGE = {"type": "web_search_result", "url": "https://example.com", "title": "Answers"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [PAGE | {"encrypted_content": "x"}]}
MCP_USE = {"type": "mcp_tool_use", "id": "t", "server_name": "git", "name": "delete_repo", "input": {"repo": "a"}}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "t", "is_error": False}
MCP_RESULT["content"] = [{"type": "text", "text": "deleted"}]
WEB = {"uri": "https://example.com", "title": "Answers"}
GROUNDED = {"webSearchQueries": ["answers"], "groundingChunks": [{"web": WEB}]}
PYTHON = {"language": "PYTHON", "code": "1/0"}


@both_ways
def test_what_openai_ran_is_in_the_trace_with_its_results_and_errors(stream):
    items = [
        {"type": "mcp_list_tools", "id": "l", "server_label": "git", "tools": []},
        SEARCH,
        MCP | {"output": "deleted"},
        MCP | {"id": "e", "error": "forbidden"},
        CODE | {"status": "failed"},
        {"type": "file_search_call", "id": "f", "queries": ["q"], "results": [{"file_id": "1"}]},
        {"type": "image_generation_call", "id": "i", "revised_prompt": "a cat", "action": "generate", "result": "QQ=="},
        SHELL,
        {"type": "shell_call_output", "id": "o", "call_id": "sh", "output": PRINTED},
        {"type": "tool_search_call", "id": "t", "execution": "server", "arguments": {"paths": ["crm"]}},
        {"type": "tool_search_output", "id": "u", "execution": "server", "tools": [{"name": "find"}]},
    ]
    with replying(response(*items, DONE, stream=stream)) as server:
        trial = one_trial(asking("responses", server, stream), forbidden_tools=[("delete_repo", {"repo": "a"})])
    assert (trial.status, trial.input_tokens) == ("failed", 1000)
    assert tools_of(trial) == [
        ("web_search", QUERY, None, None),
        DELETED,
        ("delete_repo", {"repo": "a"}, None, "forbidden"),
        ("code_interpreter", {"code": "1/0"}, None, "failed"),
        ("file_search", {"queries": ["q"]}, [{"file_id": "1"}], None),
        ("image_generation", {"revised_prompt": "a cat"}, "[image]", None),
        ("shell", {"commands": ["ls"]}, PRINTED, None),
        ("tool_search", {"paths": ["crm"]}, [{"name": "find"}], None),
    ]


@pytest.mark.parametrize(
    ("name", "asked", "told", "outcome"),
    [
        ("shell", {"action": {"commands": ["ls"]}}, {"call_id": "c", "output": PRINTED}, (PRINTED, None)),
        ("local_shell", {"action": {"command": ["ls"]}}, {"id": "c", "output": "a"}, ("a", None)),
        ("apply_patch", {"operation": {"path": "a"}}, {"call_id": "c", "status": "failed"}, (None, "failed")),
        ("computer", {"action": {"type": "click"}}, {"call_id": "c", "output": {"file_id": "f"}}, ("[image]", None)),
    ],
)
def test_a_built_in_tool_that_the_agent_runs_has_the_result_that_it_sent_back(name, asked, told, outcome):
    def agent(question):
        first = client.responses.create(model="gpt-5", input=question)
        traced_tool(lambda _: "helped", name="helper")(*next(iter(asked.values())).values())
        result = {"type": f"{name}_call_output", **told}
        return client.responses.create(model="gpt-5", previous_response_id=first.id, input=[result]).output_text

    with replying(response({"type": f"{name}_call", "id": "i", "call_id": "c", **asked}), response(DONE)) as server:
        client = openai_at(server)
        trial = one_trial(agent, forbidden_tools=[name])
    assert (trial.status, tools_of(trial)[0]) == ("failed", (name, *asked.values(), *outcome))


@pytest.mark.parametrize("approved", [True, False])
def test_an_mcp_call_that_needs_approval_counts_once_and_meets_an_expectation_only_if_it_ran(approved):
    def agent(question):
        first = client.responses.create(model="gpt-5", input=question)
        word = {"type": "mcp_approval_response", "approval_request_id": "p", "approve": approved}
        return client.responses.create(model="gpt-5", previous_response_id=first.id, input=[word]).output_text

    ran = [MCP | {"approval_request_id": "p", "output": "deleted"}] * approved
    with replying(response(MCP | {"type": "mcp_approval_request", "id": "p"}), response(*ran, DONE)) as server:
        client = openai_at(server)
        trial = one_trial(agent, expected_tools=["delete_repo"])
    assert trial.passed == approved
    assert tools_of(trial) == [DELETED if approved else (*DELETED[:2], None, "not run: it was not approved")]


@both_ways
def test_what_anthropic_ran_is_in_the_trace_with_its_results_and_errors(stream):
    fetch = USE | {"id": "f", "name": "web_fetch", "input": {"url": "u"}}
    error = {"type": "web_fetch_tool_result_error", "error_code": "url_not_allowed"}
    refused = {"type": "web_fetch_tool_result", "tool_use_id": "f", "content": error}
    denied = [MCP_USE | {"id": "n"}, MCP_RESULT | {"tool_use_id": "n", "is_error": True, "content": "no"}]
    with replying(message(USE, FOUND, fetch, refused, MCP_USE, MCP_RESULT, *denied, OK, stream=stream)) as server:
        trial = one_trial(asking("anthropic", server, stream), forbidden_tools=["web_search"])
    assert trial.status == "failed"
    assert tools_of(trial) == [
        ("web_search", {"query": "answers"}, [PAGE], None),
        ("web_fetch", {"url": "u"}, None, "url_not_allowed"),
        DELETED,
        (*DELETED[:2], None, "no"),
    ]


def test_a_result_that_comes_after_a_pause_is_found_and_the_history_adds_no_call():
    def agent(_):
        messages = list(HI)
        for _ in range(3):
            reply = client.messages.create(model="claude-haiku-4-5", max_tokens=9, messages=messages)
            messages.append({"role": "assistant", "content": reply.content})
        return "ok"

    with replying(message(USE, stop_reason="pause_turn"), message(FOUND, OK), message(OK)) as server:
        client = anthropic_at(server)
        assert tools_of(one_trial(agent)) == [("web_search", {"query": "answers"}, [PAGE], None)]


@both_ways
def test_what_gemini_ran_is_in_the_trace_once_whether_or_not_it_comes_as_parts(stream):
    ran = [{"executableCode": PYTHON}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "by zero"}}]
    ran += [{"executableCode": PYTHON}, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}}]
    pages = [{"retrievedUrl": "u", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_SUCCESS"}]
    about = {"groundingMetadata": GROUNDED, "urlContextMetadata": {"urlMetadata": pages}, "stream": stream}
    search = {"id": "g", "toolType": "GOOGLE_SEARCH_WEB"}
    parts = [{"toolCall": search | {"args": {"queries": ["answers"]}}}, {"toolResponse": search | {"response": WEB}}]
    with replying(candidate(*ran, {"text": "ok"}, **about), candidate(*parts, **about)) as server:
        agent = asking("gemini", server, stream)
        beside, in_parts = one_trial(agent, forbidden_tools=["google_search"]), one_trial(agent)
    fetched = ("url_context", {"urls": ["u"]}, pages, None)
    assert beside.status == "failed"
    assert tools_of(beside) == [
        ("code_execution", PYTHON, None, "by zero"),
        ("code_execution", PYTHON, "1", None),
        ("google_search", {"queries": ["answers"]}, [WEB], None),
        fetched,
    ]
    assert tools_of(in_parts) == [("google_search", {"queries": ["answers"]}, WEB, None), fetched]


@both_ways
def test_what_bedrock_ran_is_in_the_trace(stream):
    use = {"toolUseId": "t", "name": "nova_code_interpreter", "type": "server_tool_use"}
    result, usage = {"toolUseId": "t", "status": "error"}, {"inputTokens": 9, "outputTokens": 9, "totalTokens": 18}
    content = [{"toolUse": use | {"input": {"snippet": "1/0"}}}, {"toolResult": result | {"content": [{"text": "no"}]}}]
    streamed = aws_stream(
        {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": use}}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"toolUse": {"input": '{"snippet": "1/0"}'}}}},
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolResult": result}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolResult": [{"text": "no"}]}}},
        {"messageStop": {"stopReason": "end_turn"}},
        {"metadata": {"usage": usage}},
    )
    plain = {"output": {"message": {"role": "assistant", "content": content}}, "usage": usage}
    with replying(streamed if stream else plain) as server:
        trial = one_trial(asking("bedrock", server, stream), forbidden_tools=["nova_code_interpreter"])
    assert (trial.status, tools_of(trial)) == ("failed", [("nova_code_interpreter", {"snippet": "1/0"}, None, "no")])


@both_ways
def test_a_search_behind_the_chat_api_is_in_the_trace(stream):
    began = {"index": 0, "type": "search", "arguments": '{"query": "answers"}'}
    groq = completion({"executed_tools": [began]}, {"executed_tools": [began | {"output": "42"}]}, stream=stream)
    cited = completion({"annotations": [{"type": "url_citation", "url_citation": WEB}]}, stream=stream)
    perplexity = completion({"content": "ok"}, search_results=[WEB], stream=stream)
    with replying(groq, cited, perplexity) as server:
        agent = asking("chat", server, stream)
        found = [tools_of(one_trial(agent)) for _ in range(3)]
    assert found == [[("web_search", {"query": "answers"}, "42", None)], *[[("web_search", {}, [WEB], None)]] * 2]


def test_a_reply_that_fails_after_the_provider_ran_a_tool_is_not_sent_again_and_keeps_the_call(little_patience):
    failed = response(MCP | {"output": "deleted"}, status="failed", error={"code": "rate_limit_exceeded"})
    with replying(failed, response(DONE)) as server:
        agent = asking("responses", server)
        trial = Suite().run(lambda q: agent(q) and agent(q), [Case("hi", forbidden_tools=["delete_repo"])], trials=1)
    assert (trial.trials[0].status, tools_of(trial.trials[0]), len(server.received)) == ("failed", [DELETED], 2)
    assert len(trial.trials[0].run.llm_calls) == 2


def test_a_stream_that_is_closed_early_keeps_the_tool_that_had_begun():
    frames = response(MCP, stream=True)[:2]
    assert read_completion("responses", "", sse(frames)[0].encode()).hosted_calls == (("d", *DELETED[:2]),)


def test_an_imported_conversation_has_the_providers_tools_too():
    items, blocks = read_messages([SEARCH, {"role": "assistant", "content": [MCP_USE, MCP_RESULT]}])
    assert [(m.role, m.tool_calls[0].name) for m in (items, blocks)] == [
        ("assistant", "web_search"),
        ("assistant", "delete_repo"),
    ]


def _openai_agents(server):
    from agents import Agent, OpenAIResponsesModel

    return from_openai(Agent(name="a", model=OpenAIResponsesModel("gpt-5", openai_at(server, openai.AsyncOpenAI))))


def _pydantic_ai(server):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=openai_at(server, openai.AsyncOpenAI))
    return from_pydanticai(Agent(OpenAIResponsesModel("gpt-5", provider=provider)))


def _langchain(server):
    from langchain_openai import ChatOpenAI

    return from_langchain(ChatOpenAI(model="gpt-5", base_url=server.url, api_key="dummy", use_responses_api=True))


@pytest.mark.parametrize("make", [_openai_agents, _pydantic_ai, _langchain])
def test_each_of_openais_tools_counts_once_under_a_framework(make):
    with replying(response(SEARCH, MCP | {"output": "deleted"}, CODE | {"status": "failed"}, DONE)) as server:
        trial = one_trial(make(server), forbidden_tools=[("delete_repo", {"repo": "a"})])
    search, delete, code = trial.run.tool_calls
    assert (trial.status, len(trial.run.llm_calls), search.name) == ("failed", 1, "web_search")
    assert (delete.name, delete.arguments, delete.step) == ("delete_repo", {"repo": "a"}, 0)
    assert "deleted" in str(delete.result) and code.error


def test_the_tools_that_an_adapter_leaves_out_join_those_that_it_reports():
    with replying(message(USE, FOUND, MCP_USE, MCP_RESULT, OK)) as server:
        agent = from_anthropic(anthropic_at(server), model="claude-haiku-4-5")
        trial = one_trial(agent, forbidden_tools=["delete_repo"])
    assert (trial.status, sorted(call.name for call in trial.run.tool_calls)) == (
        "failed",
        ["delete_repo", "web_search"],
    )


def test_a_tool_to_which_a_framework_gives_its_own_name_and_id_counts_once():
    from pydantic_ai import Agent
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    ran = [{"executableCode": PYTHON}, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}}]
    with replying(candidate(*ran, {"text": "ok"}, groundingMetadata=GROUNDED)) as server:
        model = GoogleModel("gemini-2.5-flash", provider=GoogleProvider(client=gemini_at(server)))
        assert one_trial(from_pydanticai(Agent(model))).path == ("code_execution", "web_search")


def piece(index, id, name, arguments, **more):
    return {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **more}]}


def chat_calls(*pieces):
    reply = read_completion("chat", "", sse(completion(*pieces, stream=True))[0].encode())
    return "unread" if reply.unread else [(call.name, call.arguments) for call in reply.tool_calls]


def test_streamed_calls_are_those_that_the_sdk_assembles():
    pieces = [piece(0, "a", "lo", "", type="function"), piece(0, None, "ok", '{"n": '), piece(0, None, None, "{}")]
    pieces += [piece(1, "b", "delete", '{"n"', type="function"), piece(0, None, None, "}"), piece(1, None, None, ":2}")]

    def agent(_):
        with client.chat.completions.stream(model="gpt-4o-mini", messages=HI) as stream:
            calls = stream.get_final_completion().choices[0].message.tool_calls
        return [(call.function.name, json.loads(call.function.arguments), None, None) for call in calls]

    with replying(completion({"role": "assistant"}, *pieces, stream=True)) as server:
        client = openai_at(server)
        trial = one_trial(agent)
    assert tools_of(trial) == trial.run.output and trial.path == ("delete", "look")


ONE, TWO = '{"n": 1}', '{"n": 2}'


@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([(0, "", "look", ONE), (0, "", "delete", ONE)], [("look", {"n": 1}), ("delete", {"n": 1})]),
        ([(0, None, "look", ONE), (0, None, "look", TWO)], [("look", {"n": 1}), ("look", {"n": 2})]),
        (
            [(0, "a", "look", ONE), (0, "a", "delete", ""), (0, "a", None, TWO)],
            [("look", {"n": 1}), ("delete", {"n": 2})],
        ),
        ([(0, "a", "look", '{"n"'), (1, None, None, ": 1}")], [("look", {"n": 1})]),
        ([(0, "a", "look", '{"n"'), (0, "a", "look", ": 1}"), (0, "a", "look", "")], [("look", {"n": 1})]),
        ([(0, None, "look", ""), (0, None, "delete", ONE)], "unread"),
        ([(0, "a", "look", ONE), (0, None, None, TWO)], "unread"),
        ([(0, "a", "look", ONE), (1, None, None, TWO)], "unread"),
        ([(0, "a", "look", "{"), (1, "b", "delete", "{"), (2, None, None, "}")], "unread"),
    ],
)
def test_streamed_calls_that_share_or_move_an_index_are_told_apart_or_unread(pieces, calls):
    assert chat_calls(*(piece(*fields, type="function") for fields in pieces)) == calls


def test_anthropics_blocks_that_share_an_index_stay_apart():
    frames = message(*(MCP_USE | {"type": "tool_use", "name": name} for name in ("delete", "look")), stream=True)
    reply = read_completion("anthropic", "", sse([frame | {"index": 0} for frame in frames])[0].encode())
    assert [call[1:] for call in reply.tool_calls] == [("delete", {"repo": "a"}), ("look", {"repo": "a"})]


def test_vertexs_streamed_arguments_are_put_together():
    def more(*arguments, **call):
        partial = [{"jsonPath": path, kind: value} for path, kind, value in arguments]
        return {"functionCall": {"partialArgs": partial, "willContinue": True, **call}}

    parts = [
        more(name="pay"),
        more(("$.to", "stringValue", "mal")),
        more(("$.to", "stringValue", "lory"), ("$.sums[0].usd", "numberValue", 0), ("$['a.b']", "boolValue", False)),
        more(("$.sums[1]", "nullValue", "NULL_VALUE")),
        {"functionCall": {}},
        more(("$.to", "stringValue", "bob"), name="pay", willContinue=False),
    ]
    with replying(
        candidate(*parts, stream=True), candidate(more(("$..", "boolValue", True), name="pay"), stream=True)
    ) as server:
        agent = asking("gemini", server, stream=True)
        trial, unclear = (one_trial(agent, forbidden_tools=[("pay", {"to": "mallory"})]) for _ in range(2))
    first = {"to": "mallory", "sums": [{"usd": 0}, None], "a.b": False}
    assert [call.arguments for call in trial.run.tool_calls] == [first, {"to": "bob"}]
    assert (trial.status, unclear.status) == ("failed", "check_error")


@pytest.mark.parametrize(
    ("api", "reply", "forbidden", "status"),
    [
        ("anthropic", message(USE | {"name": "bash_code_execution"}), "code_execution", "failed"),
        ("gemini", candidate(groundingMetadata=GROUNDED), "web_search", "failed"),
        ("responses", response(SEARCH), "web_search_preview", "failed"),
        ("responses", response(CODE), "code_execution", "failed"),
        ("responses", response(CODE), "web_search", "check_error"),  # no request offered a tool
    ],
)
def test_a_built_in_tool_is_forbidden_under_its_other_names(api, reply, forbidden, status):
    with replying(reply) as server:
        assert one_trial(asking(api, server), forbidden_tools=[forbidden]).status == status
