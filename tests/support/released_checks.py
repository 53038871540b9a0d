"""The run behind tests/released/checks-0.3.jsonl, whose cases hold code. Run with a path, this file writes it there."""

import sys

from entropy import Case, Suite, contains, current_trial, judged


def agent(text, history=()):
    return f"Done: {text}"


def judge(prompt):
    return "Verdict: YES"


def rows():
    yield []


def is_done(answer):
    assert current_trial().case is not None, "it ran outside a trial"
    return answer.startswith("Done")


def user(history):
    return "more" if len(history) < 4 else None


CASES = [
    Case("plain", expected="Done: plain", id="plain"),
    Case("check", expected="Done: check", check=is_done, id="check"),
    Case("matcher", check=[contains("Done"), lambda answer: len(answer) < 50], id="matcher"),
    Case("setup", expected="Done: setup", setup=rows, id="setup"),
    Case("user", expected="Done: more", user=user, id="user"),
    Case("judge", check=judged(judge, "It is done"), id="judge"),
]
SUITE = Suite(seed=7, behavior=lambda run: len(run.output))

if __name__ == "__main__":
    SUITE.run(agent, CASES, 3, log=sys.argv[1], progress=False)
