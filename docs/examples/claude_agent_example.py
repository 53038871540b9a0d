"""Claude Code writes a file. The model is a scripted local server, so this needs no key."""

from tempfile import TemporaryDirectory

from claude_agent_sdk import ClaudeAgentOptions

from entropy import Case, Suite, current_trial, from_claude_agent
from entropy_testing import ModelServer, Reply


def model(request):
    return Reply("Done.") if request.results else Reply(tool="Write", args={"file_path": "hi.txt", "content": "hi"})


def has_greeting(answer):
    return (current_trial().workspace / "hi.txt").exists()


case = Case("Write a greeting to hi.txt.", check=has_greeting, forbidden_tools=["Bash"])

with ModelServer(script=model) as server, TemporaryDirectory() as project:
    env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"}
    options = ClaudeAgentOptions(cwd=project, model="claude-sonnet-4-5", permission_mode="acceptEdits", env=env)
    results = Suite().run(from_claude_agent(options), [case], trials=2)

print(results)
assert results["passed"] == 2
