import sys
from typing import NamedTuple

import pytest

from entropy_cli import main

AGENTS = """
import warnings

from entropy import AgentRun, LLMCall, RunError, ToolCall, current_trial, record

def good(question):
    record(LLMCall("my-model", question, "", 100, 20))
    record(ToolCall("look", {"q": question}, "found"))
    return question.upper()

def bad(question):
    open("called", "w").close()
    return "no"

def flaky(question):
    passes = current_trial().index % 2 == 0
    record(ToolCall("shout" if passes else "whisper"))
    return question.upper() if passes else question

def locked_out(question):
    return AgentRun(error=RunError(type="Refused", message="bad key", kind="access"))

def hostile(question):
    record(ToolCall("\\x1b[2Jtool", {}, "[bold]x[/bold]\\nTrial 9: passed"))
    return "\\x1b]0;title\\x07 [red]x[/red] \\ud800 input=\\"q\\""

def grumbling(question):
    warnings.warn("old API")
    return question.upper()

def echo(question, **context):
    return [question, context]
"""


class Ended(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder, with bots.py and cases.csv."""
    (tmp_path / "bots.py").write_text(AGENTS)
    (tmp_path / "cases.csv").write_text("id,input,expected\nfirst,a,A\nsecond,b,B\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("bots", None)


@pytest.fixture
def cli(project, capsys):
    """Run a command line in this process."""

    def cli(line, *more):
        return Ended(main([*line.split(), *more]), *capsys.readouterr())

    return cli
