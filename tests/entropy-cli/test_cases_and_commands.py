"""Cases from Python, choosing among cases, advice in flags, and the commands of plugins."""

import sys

import click
import pytest

import entropy
import entropy_cli
from entropy import Results
from entropy_cli import _program

SUITE = """
from entropy import Case, Dataset

cases = [Case("a", "A", id="one", tags=["x"]), Case("b", "?", id="two", tags=["x"]), Case("c", "?", id="three")]
number = 3

def make():
    yield from cases

def broken():
    return Dataset.load("questions.csv")
"""


@pytest.fixture(autouse=True)
def suite_file(project):
    (project / "suite.py").write_text(SUITE)
    (project / "questions.csv").write_text("question\na\n")
    yield
    sys.modules.pop("suite", None)


def ran(cli, project, arguments):
    ended = cli(f"run bots:good {arguments} --trials 1 --log chosen.jsonl")
    assert ended.code == 0, ended.err
    return list(Results.load(project / "chosen.jsonl").cases)


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ("suite.py:cases", ["one", "two", "three"]),
        ("suite:make", ["one", "two", "three"]),
        ("suite.py:cases --case three --case one", ["one", "three"]),
        ("suite.py:cases --tag x", ["one", "two"]),
        ("cases.csv --case second", ["second"]),
        ("suite.py:cases --failed all.jsonl", ["two", "three"]),
    ],
)
def test_cases_come_from_python_and_are_chosen(cli, project, arguments, ids):
    cli("run bots:good suite.py:cases --trials 1 --log all.jsonl")
    assert ran(cli, project, arguments) == ids


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("suite.py:cases --case onr", "No case has the id 'onr'. Name one such as 'one'"),
        ("suite.py:cases --tag y", "No case has the tag 'y'"),
        ("suite.py:cases --tag x --case three", "matches no case"),
        ("cases.csv --failed good.jsonl", "no trial failed in good.jsonl"),
        ("suite.py", "as in suite.py:cases"),
        ("suite.py:case", "suite.py has no 'case'"),
        ("suite.py:number", "is a int"),
        ("suite.py:cases --input question", "--input says how to read a file"),
        ("questions.csv", "Pass --input question,"),
        ("suite.py:broken", 'Pass input="question",'),
        ("cases.csv --trials-per-minute 0", "--trials-per-minute must be"),
    ],
)
def test_cases_that_cannot_be_had_are_bad_usage_before_any_trial(cli, project, arguments, message):
    cli("run bots:good cases.csv --trials 1 --log good.jsonl")
    ended = cli(f"run bots:bad {arguments}")
    assert (ended.code, message in ended.err, (project / "called").exists()) == (2, True, False), ended.err


def test_text_from_a_file_that_looks_like_advice_is_left_alone(cli, project):
    (project / "odd.csv").write_text('input,close_to\na,"input=""q"""\n')
    assert """'input="q"' is not a number""" in cli("run bots:good odd.csv").err


def test_advice_on_a_call_in_the_users_module_keeps_its_keywords(cli, project):
    (project / "suite.py").write_text("from entropy import Dataset\ncases = Dataset.load('questions.csv')\n")
    assert 'Pass input="question",' in cli("run bots:good suite.py:cases").err


def test_a_plugin_adds_a_command_from_public_pieces(cli):
    @click.command()
    @click.argument("agent")
    @click.argument("cases")
    @entropy_cli.suite_options
    @entropy_cli.cases_options
    def once(agent, cases, **options):
        """Run each case once."""
        with entropy_cli.reserved_stdout() as stdout:
            suite, dataset = entropy_cli.make_suite(options), entropy_cli.load_cases(cases, options)
            results = suite.run(entropy_cli.load_agent(agent), dataset, trials=1)
            click.echo(f"{results['passed']} passed, seed {results.seed}", stdout)
        return entropy_cli.FINE if results["passed"] else entropy_cli.FAILED

    class Plugin:
        @entropy.hookimpl
        def entropy_commands(self):
            return [once, click.Command("run", callback=lambda: 9)]

    unregister = entropy.register_plugin(Plugin())
    try:
        assert cli("once bots:good cases.csv --seed 7")[:2] == (0, "2 passed, seed 7\n")
        assert cli("once bots:bad cases.csv").code == 1
        assert "Pass --input question," in cli("once bots:good questions.csv").err
        assert "Run each case once." in cli("--help").out
        assert cli("run bots:good cases.csv").code == 0
    finally:
        unregister()
    assert "No such command" in cli("once").err


@pytest.mark.parametrize(
    ("command", "extra"),
    [("replay", "replay"), ("why", "replay"), ("try", "replay"), ("check", "replay"), ("stress", "simulate")],
)
def test_the_command_of_a_sibling_that_is_not_installed_names_its_extra(cli, monkeypatch, command, extra):
    monkeypatch.setattr(_program, "plugin_commands", list)
    ended = cli(f"{command} anything")
    assert (ended.code, f"[{extra}]" in ended.err) == (2, True)
