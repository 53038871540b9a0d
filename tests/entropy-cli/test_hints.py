"""The hints that a run prints name flags on the command line."""

import signal
import subprocess
import sys

import pytest

from entropy._running import progress

INTERRUPTED = """
import os, signal, time

def agent(question):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(200)
"""
STATEFUL = """
class Agent:
    def __call__(self, question):
        return question.upper()

agent = Agent()
"""


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("", "To make a run resumable, pass --log.\n"),
        ("--log run.jsonl", "run the same again with --resume. The log is"),
        ("--variant new=stop:agent", "Pass --log to make an experiment resumable."),
        ("--variant new=stop:agent --log logs", "run the same again with --resume. The logs are"),
    ],
)
def test_an_interrupted_run_advises_flags(project, flags, hint):
    (project / "stop.py").write_text(INTERRUPTED)
    (project / "one.csv").write_text("input,expected\na,A\n")
    ended = subprocess.run(
        [sys.executable, "-m", "entropy_cli", *f"run stop:agent one.csv --concurrency 1 {flags}".split()],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a runner in the background ignores it
    )
    assert ended.returncode == 3
    assert hint in ended.stderr


def test_a_slow_serial_run_advises_the_flag(cli, project, monkeypatch):
    monkeypatch.setattr(progress, "_SLOW_SECONDS", 0)
    (project / "bots.py").write_text(STATEFUL)
    assert "If it does not, --concurrency 16 is faster." in cli("run bots:agent cases.csv").err
