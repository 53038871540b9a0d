import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import claude_agent_sdk
import pytest
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, create_sdk_mcp_server, tool

from entropy import (
    Case,
    EntropyWarning,
    Suite,
    UsageError,
    current_trial,
    find_adapter,
    from_claude_agent,
    from_command,
)
from entropy._fingerprints.fingerprint import fingerprint
from entropy_claude_agent._options import environment
from entropy_replay import replay
from entropy_testing import Call, Reply, Usage

PROMPT = {"type": "preset", "preset": "claude_code"}


@pytest.fixture
def repo(tmp_path):
    (folder := tmp_path / "repo").mkdir()
    (folder / "CLAUDE.md").write_text("Be brief.")
    (folder / "notes.txt").write_text("old")
    return folder


@pytest.fixture
def options(server, repo):
    def make(env=(), **given):
        usual = {"model": "claude-sonnet-4-5", "cwd": repo, "permission_mode": "acceptEdits"}
        return ClaudeAgentOptions(**usual | given, env={"ANTHROPIC_BASE_URL": server.url, **dict(env)})

    return make


def asking_for(*calls):
    return lambda request: Reply("Done.") if request.results else Reply(calls=calls)


def one_trial(agent, case=None, **settings):
    return Suite(**settings).run(agent, [case or Case("Go.")], trials=1).trials[0]


def editing(request):
    """Uses the path that the prompt gives, as a real model does."""
    notes = re.search(r"working directory: (\S+)", request.user[0])[1] + "/notes.txt"
    edit = Reply(tool="Edit", args={"file_path": notes, "old_string": "old", "new_string": "new"})
    return [Reply(tool="Read", args={"file_path": notes}), edit, Reply("Done.")][len(request.results)]


EDITED = [Case("Go.", check=lambda _: (current_trial().workspace / "notes.txt").read_text() == "new")]


def test_trials_edit_their_own_copies_leave_nothing_and_replay_until_the_instructions_change(
    server, options, repo, temporary
):
    server.script, agent = editing, options(system_prompt=PROMPT)
    results = Suite().run(agent, EDITED, trials=2)
    assert [(trial.status, trial.path) for trial in results.trials] == [("passed", ("Read", "Edit"))] * 2
    assert results["cost"] == pytest.approx(6 * (11 * 3 + 7 * 15) / 1e6)
    assert all("Be brief." in request.user[0] for request in server.conversations)
    assert agent == options(system_prompt=PROMPT) and (repo / "notes.txt").read_text() == "old"
    assert [*temporary.iterdir(), *Path.home().iterdir()] == []

    assert replay(agent, EDITED, results.trials[0])["passed"] == 1
    (repo / "CLAUDE.md").write_text("Be thorough.")
    assert replay(agent, EDITED, results.trials[0]).trials[0].reason.startswith("drifted: message 2")
    assert len(server.requests) == 6


def test_claude_code_as_a_command_replays(server, repo, tmp_path):
    server.script = editing
    program = Path(claude_agent_sdk.__file__).parent / "_bundled/claude"
    env = environment(ClaudeAgentOptions(env={"ANTHROPIC_BASE_URL": server.url}))
    env |= {"CLAUDE_CONFIG_DIR": tmp_path / "config", "CLAUDE_CODE_TMPDIR": tmp_path}
    env |= {"GOOGLE_API_KEY": "", "GOOGLE_GEMINI_BASE_URL": ""}
    argv = [program, "-p", "--model", "claude-sonnet-4-5", "--permission-mode", "acceptEdits"]
    agent = from_command(argv, workspace=repo, env=env)
    results = Suite().run(agent, EDITED, trials=1)
    assert (results["passed"], replay(agent, EDITED, results)["passed"], len(server.requests)) == (1, 1, 3)


def test_parallel_tools_run_at_once_and_answer_in_the_order_that_was_asked(server, options):
    second_has_run = asyncio.Event()

    @tool("step", "A step.", {"number": int}, annotations=claude_agent_sdk.ToolAnnotations(readOnlyHint=True))
    async def step(arguments):
        if arguments["number"] == 1:
            await asyncio.wait_for(second_has_run.wait(), 10)
            await asyncio.sleep(0.3)
        second_has_run.set()
        return {"content": [{"type": "text", "text": f"{arguments['number']} of trial {current_trial().index}"}]}

    server.script = asking_for(*(Call("mcp__job__step", {"number": number}) for number in (1, 2)))
    servers = {"job": create_sdk_mcp_server("job", tools=[step])}
    agent = options(tools=[], mcp_servers=servers, allowed_tools=["mcp__job__step"])
    trial = one_trial(agent, Case("Go.", forbidden_tools=["step"]))
    assert [result[:12] for result in server.conversations[-1].results] == ["1 of trial 0", "2 of trial 0"]
    assert trial.reason.startswith("expected no call of step; called: mcp__job__step")


def test_a_denied_call_never_ran_and_the_users_hooks_still_do(server, options, tmp_path):
    async def note(event, *_):
        noted.append(event["tool_name"])
        return {}

    outside, noted = {"file_path": str(tmp_path / "outside"), "content": "x"}, []
    server.script = asking_for(Call("Write", outside), Call("Read", {"file_path": "gone"}))
    agent = options(hooks={"PostToolUseFailure": [HookMatcher(hooks=[note])]})
    trial = one_trial(agent, Case("Go.", expected_tools=["Write"]))
    assert trial.reason.endswith("called: Write (refused, so it never ran), Read")
    assert noted == ["Read"] and not (tmp_path / "outside").exists()


def delegating(call):
    def script(request):
        inner = Call("Read", {"file_path": "notes.txt"})
        return asking_for(inner if "Look inside" in " ".join(request.user) else call)(request)

    return script


def test_a_sub_agents_calls_count_and_replay_but_for_its_duration(server, options):
    task = {"description": "d", "prompt": "Look inside", "subagent_type": "Explore", "run_in_background": False}
    server.script = delegating(Call("Agent", task))
    trial = one_trial(options())
    assert [(call.name, call.agent) for call in trial.run.tool_calls] == [("Agent", None), ("Read", "Explore")]
    assert trial.output_tokens == 7 * len(server.requests) == 28
    assert replay(options(), [Case("Go.")], trial, varies=r"duration_ms\W+\d+")["passed"] == 1


def test_a_workflows_tools_are_seen_and_off_the_wire_its_tokens_are_unknown(server, options):
    script = "export const meta = {name: 'w', description: 'd'}\nreturn await agent('Look inside')"
    server.script = delegating(Call("Workflow", {"script": script}))
    with pytest.warns(EntropyWarning, match="tokens that none of its messages showed"):
        trial = one_trial(options(allowed_tools=["Workflow"]), Case("Go.", forbidden_tools=["Read"]), wire=False)
    assert (trial.status, trial.path, trial.output_tokens) == ("failed", ("Workflow", "Read"), None)


def test_calls_that_a_settings_file_sends_round_the_gateway_are_counted_and_not_replayed(server, options, repo):
    (repo / ".claude").mkdir()
    (repo / ".claude/settings.json").write_text(json.dumps({"env": {"ANTHROPIC_BASE_URL": server.url}}))
    server.script, case = lambda _: Reply("Hi.", usage=Usage(100, 5, 40)), Case(turns=["One.", "Two."])
    with pytest.warns(EntropyWarning, match="did not come through EntroPy's gateway.*a settings file"):
        trial = one_trial(options(), case)
    assert (trial.input_tokens, trial.output_tokens) == (200, 10)
    assert trial.cost == pytest.approx(2 * (60 * 3 + 40 * 0.3 + 5 * 15) / 1e6) == trial.run.metadata["total_cost_usd"]
    with pytest.raises(UsageError, match="nothing to replay"):
        replay(options(), [case], trial)
    assert len(server.requests) == 2


def test_an_image_goes_in_and_structured_output_comes_out(server, options):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{pixel}"}}
    server.script = asking_for(Call("StructuredOutput", {"dots": 1}))
    schema = {"type": "json_schema", "schema": {"type": "object", "properties": {"dots": {"type": "integer"}}}}
    run = from_claude_agent(options(output_format=schema))([{"role": "user", "content": [image]}])
    assert (run.output, list(run.tool_calls)) == ({"dots": 1}, [])
    assert "image" in [block["type"] for block in server.requests[0]["messages"][0]["content"]]


def test_a_trial_has_a_copy_of_the_configuration_that_it_is_given_and_no_telemetry(server, options, tmp_path):
    (config := tmp_path / "config").mkdir()
    (config / "CLAUDE.md").write_text("Speak Norwegian.")
    server.script = asking_for(Call("Bash", {"command": "echo $DISABLE_TELEMETRY $CLAUDE_CONFIG_DIR"}))
    assert one_trial(options({"CLAUDE_CONFIG_DIR": str(config)}, allowed_tools=["Bash"])).passed
    assert "Speak Norwegian." in server.conversations[0].user[0]
    assert re.match(r"1 \S+/entropy-[\w-]+/config", server.conversations[1].results[0])
    assert os.listdir(config) == ["CLAUDE.md"]


def test_a_timeout_ends_the_running_tool_and_keeps_the_trace(server, options, tmp_path):
    server.script = asking_for(Call("Bash", {"command": f"echo $$ > {tmp_path}/pid; exec sleep 60"}))
    trial = one_trial(options(allowed_tools=["Bash"]), timeout=4)
    assert (trial.status, trial.path, trial.output_tokens) == ("timeout", ("Bash",), 7)
    state = subprocess.run(["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text().strip()], capture_output=True)
    assert state.stdout.strip()[:1] in (b"", b"Z")


@pytest.mark.parametrize(
    ("given", "kind", "said"),
    [
        ({"max_turns": 1}, "agent", "maximum number of turns"),
        ({"env": {"ANTHROPIC_API_KEY": ""}}, "access", "does not have your login. Set ANTHROPIC_API_KEY"),
        ({"extra_args": {"no-such-flag": None}}, "access", "unknown option '--no-such-flag'"),
        ({"cli_path": "/no/claude"}, "access", "not found at: /no/claude"),
    ],
)
def test_a_run_with_no_answer_is_an_error_that_says_whose(server, options, given, kind, said):
    server.script = asking_for(Call("Read", {"file_path": "notes.txt"}))
    run = from_claude_agent(options(**given))("Go.")
    assert (run.output, run.error.kind) == (None, kind) and said in run.error.message


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"resume": "abc"}, "a session of its own"),
        ({"continue_conversation": True}, "a session of its own"),
        ({"cwd": "nowhere"}, "'nowhere' is not a folder"),
        ({"env": {"CLAUDE_CONFIG_DIR": "nowhere"}}, "CLAUDE_CONFIG_DIR in options.env is not a folder"),
    ],
)
def test_options_that_trials_cannot_use_are_refused(options, given, said):
    with pytest.raises(UsageError, match=said):
        from_claude_agent(options(**given))


def test_options_are_found_and_nothing_else_is_taken(options):
    assert find_adapter(options()).name == "claude-agent"
    with pytest.raises(UsageError, match="takes ClaudeAgentOptions, and this is a dict"):
        from_claude_agent({"model": "m"})


def test_a_key_for_the_host_in_the_users_own_settings_is_not_sent_to_another(monkeypatch, repo):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/settings.json").write_text('{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}')
    with pytest.raises(UsageError, match="Set ANTHROPIC_BASE_URL in options.env"):
        from_claude_agent(ClaudeAgentOptions(cwd=repo))
    from_claude_agent(ClaudeAgentOptions(cwd=repo, setting_sources=["project"]))


def test_what_is_not_copied_is_told(options, tmp_path):
    with pytest.warns(EntropyWarning, match="no cwd, so each trial runs in an empty folder"):
        from_claude_agent(options(cwd=None))
    with pytest.warns(EntropyWarning, match=f"trials share {tmp_path}/home and"):
        from_claude_agent(options(add_dirs=[tmp_path / "home", tmp_path / "repo"]))


def test_the_fingerprint_follows_the_prompt_the_folder_and_the_tools_code_and_not_the_key(options, repo):
    async def yes(_):
        return "yes"

    async def no(_):
        return "no"

    def digests(handler=yes, **given):
        servers = {"job": create_sdk_mcp_server("job", tools=[tool("step", "A step.", {})(handler)])}
        return fingerprint(from_claude_agent(options(mcp_servers=servers, **given)))

    first = digests()
    assert first == digests(env={"ANTHROPIC_API_KEY": "another"})
    assert len({digests(hooks={"Stop": [HookMatcher(hooks=[hook])]}) for hook in (lambda: 1, lambda: 2)}) == 2
    assert first not in (digests(system_prompt="Be rude."), digests(max_turns=3), digests(no))
    (repo / "CLAUDE.md").write_text("Be thorough.")
    assert first != digests()
