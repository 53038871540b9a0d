"""Which of two CLAUDE.md files gets Claude Code to keep the changelog?

The model is scripted, so this needs no key and its result says nothing of Claude. To ask Claude, take out ``env``.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from claude_agent_sdk import ClaudeAgentOptions

from entropy import Case, Suite, current_trial
from entropy_testing import Call, ModelServer, Reply

INSTRUCTIONS = {"vague": "Keep the project tidy.", "precise": "Note every change in CHANGELOG.md."}


def model(request):
    """Makes the edit, and writes a changelog if its prompt names one."""
    if not request.results:
        return Reply(tool="Read", args={"file_path": "settings.py"})
    if len(request.results) > 1:
        return Reply("Done.")
    calls = [Call("Edit", {"file_path": "settings.py", "old_string": "10", "new_string": "30"})]
    if "CHANGELOG.md" in request.user[0]:
        calls.append(Call("Write", {"file_path": "CHANGELOG.md", "content": "The timeout is now 30 seconds.\n"}))
    return Reply(calls=calls)


def make_project(folder, instructions):
    folder.mkdir()
    (folder / "settings.py").write_text("TIMEOUT = 10\n")
    (folder / "CLAUDE.md").write_text(instructions)
    return folder


def edited_and_noted(answer):
    workspace = current_trial().workspace
    assert (workspace / "settings.py").read_text() == "TIMEOUT = 30\n", "the timeout is not 30"
    assert (workspace / "CHANGELOG.md").exists(), "there is no changelog"
    return True


with ModelServer(script=model) as server, TemporaryDirectory() as folder:
    variants = {
        name: ClaudeAgentOptions(
            cwd=make_project(Path(folder, name), instructions),
            model="claude-sonnet-4-5",
            permission_mode="acceptEdits",
            env={"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"},
        )
        for name, instructions in INSTRUCTIONS.items()
    }
    experiment = Suite().experiment(variants, [Case("Raise the timeout to 30.", check=edited_and_noted)], trials=6)

print(experiment)
assert experiment.leaders == ["precise"]
