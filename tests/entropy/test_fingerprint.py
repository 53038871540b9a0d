"""What counts as an edit to a check or to an agent that the wire does not see."""

import ast
import linecache
import pstats
import runpy
import sys
import time
from decimal import Decimal
from operator import methodcaller

import pytest

from entropy import Case, LogError, Suite, compare
from entropy._fingerprints.fingerprint import fingerprint
from entropy._logs.headers import changes
from log_samples import lines

SOURCE = '''
import dataclasses, datetime, enum, functools, re, time
import pydantic

STARTED = time.time()
DEADLINE = STARTED + 60
DAY = datetime.datetime.now(datetime.UTC).isoformat()
LIMIT = 2 * 100
BALANCE = 1798237891.5
WORDS = {"refund", "cancel"}
RULES = {"strict": True, "page": "https://shop.example/returns", "server": "http://127.0.0.1:1/v1"}
PATTERN = re.compile("order", re.I)
MESSAGE, API_KEY = "too long", "one"
seen = []

class Tone(enum.Enum):
    WARM = "warm"

@dataclasses.dataclass
class Policy:
    days: int = 30

    @property
    def weeks(self):
        return self.days // 7

class Answer(pydantic.BaseModel):
    total: int

POLICY = Policy(14)

@functools.cache
def helper(text, width=8):
    return f"{text!r:>{width}} {text=}" "." if text else helper("x")

def make(least):
    began = time.monotonic()

    def check(answer: str) -> bool:
        """It is short."""
        assert len(answer) < LIMIT, MESSAGE
        seen.append([word for word in WORDS if PATTERN.search(word)])
        values = STARTED, DEADLINE, DAY, began, BALANCE, RULES, API_KEY, POLICY.weeks, Tone.WARM, Answer
        return helper(answer).count("a") > least and values

    return check

check = make(3)
'''


@pytest.fixture
def load(tmp_path):
    def load(source=SOURCE):
        path = tmp_path / f"checks{len(list(tmp_path.iterdir()))}.py"
        path.write_text(source)
        module = sys.modules[path.stem] = type(sys)(path.stem)
        module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(module))
        return module

    yield load
    for path in tmp_path.glob("checks*.py"):
        del sys.modules[path.stem]


def edit(old, new):
    assert old in SOURCE
    return SOURCE.replace(old, new)


def test_every_version_of_python_gives_this_digest(load):
    assert fingerprint(load(edit(", Answer\n", "\n")).check) == "code:a73d494e3ea291f6f40d"


@pytest.mark.parametrize(
    "source",
    [
        SOURCE,
        "# A comment.\n\n" + SOURCE,
        ast.unparse(ast.parse(SOURCE)),
        edit('        """It is short."""\n', ""),
        edit("(answer: str) -> bool", "(answer)"),
        edit("LIMIT, MESSAGE", 'LIMIT, f"{answer} is long"'),
        edit("too long", "not short"),
        edit('"one"', '"two"'),
        edit("127.0.0.1:1", "127.0.0.1:2"),
        edit("2 * 100", "200"),
        "from __future__ import annotations" + SOURCE,
    ],
    ids=range(11),
)
def test_these_are_no_edits(load, source):
    before, after = load(), load(source)
    after.check("it has run")
    assert fingerprint(before.check) == fingerprint(after.check)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("< LIMIT", "<= LIMIT"),
        ("2 * 100", "2 * 101"),
        ("1798237891.5", "1798237892.5"),
        ("+ 60", "+ 61"),
        ('"cancel"', '"delete"'),
        ("True", "False"),
        ("shop.example", "other.example"),
        (", re.I", ""),
        ('"warm"', '"cold"'),
        ("Policy(14)", "Policy(21)"),
        ("// 7", "// 5"),
        ("total: int", "total: str"),
        ("width=8", "width=9"),
        ("!r", "!s"),
        ("make(3)", "make(4)"),
    ],
)
def test_these_are_edits(load, old, new):
    assert fingerprint(load().check) != fingerprint(load(edit(old, new)).check)


@pytest.mark.parametrize("use", ["from {} import LIMIT, STARTED", "import {} as config"])
def test_a_threshold_in_another_module_counts_and_its_clock_does_not(load, use):
    def digest(source):
        names = "config.LIMIT, config.STARTED" if "config" in use else "LIMIT, STARTED"
        return fingerprint(load(f"{use.format(load(source).__name__)}\ncheck = lambda answer: ({names})").check)

    assert digest(SOURCE) == digest(SOURCE) != digest(edit("2 * 100", "5"))


def test_a_value_that_mixes_a_clock_with_something_else_counts(load):
    source = "import time\nLIMIT = {}\nEND = LIMIT + 0 * time.time()\ncheck = lambda answer: END"
    assert fingerprint(load(source.format(1)).check) != fingerprint(load(source.format(2)).check)


def test_lambdas_on_one_line_are_told_apart(load):
    checks = load("checks = lambda a: a < 1, lambda a: a > 1, lambda a: lambda a: a < 1, lambda: 1, lambda: 2").checks
    digests = [fingerprint(check) for check in checks]
    assert len(set(digests)) == 5
    assert fingerprint(checks[2](0)) == digests[0] == fingerprint(lambda a: a < 1)


def test_the_asserts_that_pytest_rewrites_count_as_they_were_written(load):
    def check(answer):
        assert answer.strip() == "yes", "it said no"

    plain = load("def check(answer):\n    assert answer.strip() == 'yes'").check
    assert check.__code__.co_names != plain.__code__.co_names
    assert fingerprint(check) == fingerprint(plain)


@pytest.mark.parametrize("later", ["def check(answer):\n    return answer > 2", "def check(", ""])
def test_a_file_that_was_edited_since_its_import_is_not_believed(load, tmp_path, later):
    running = [load(f"def check(answer):\n    return answer {sign} 1").check for sign in "<>"]
    for path in tmp_path.iterdir():
        path.write_text(later)
    digests = {*map(fingerprint, running), fingerprint(load("def check(answer):\n    return answer > 2").check)}
    assert len(digests) == 3


def test_an_edit_elsewhere_in_the_file_since_its_import_changes_nothing(load, tmp_path):
    running = load()
    (tmp_path / "checks0.py").write_text("def added():\n    return 1\n" + SOURCE)
    assert fingerprint(running.check) == fingerprint(load().check)


def test_a_notebooks_cell_counts_as_a_file_does(load, monkeypatch):
    source, names = "import re\ndef check(answer):\n    return re.match('a', answer)\n", {}
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(source), None, source.splitlines(True), "<cell-1>"))
    for statement in ast.parse(source).body:
        exec(compile(ast.Module([statement], []), "<cell-1>", "exec"), names)
    assert fingerprint(names["check"]) == fingerprint(load(source).check)


def test_code_with_no_source_is_the_same_only_if_it_is():
    def digest(text, limit=1):
        return fingerprint(eval(text, {"LIMIT": limit}))

    assert digest("lambda a: a < LIMIT") == digest("\nlambda a:  a < LIMIT")
    assert len({digest("lambda a: a < LIMIT"), digest("lambda a: a > LIMIT"), digest("lambda a: a < LIMIT", 2)}) == 3


@pytest.mark.parametrize(
    "make",
    [
        lambda n: lambda answer: answer == n,
        lambda n: lambda answer, price=Decimal(n): answer == price,
        lambda n: methodcaller("startswith", str(n)),
        lambda n: {n}.__contains__,
        lambda n: str(n).__eq__,
    ],
)
def test_the_data_that_a_check_was_made_from_counts(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_the_state_of_a_librarys_dataclass_is_not_a_setting():
    def reading(state):
        return lambda: state

    assert fingerprint(reading(pstats.StatsProfile(1.0, {}))) == fingerprint(reading(pstats.StatsProfile(2.0, {})))


def test_what_a_setup_resets_is_state_to_the_check_that_reads_it():
    rows = []

    def setup():
        rows.clear()
        yield

    cases = [Case("a", setup=setup, check=lambda answer: rows == ["a"])]
    assert compare(*(Suite().run(lambda text: rows.append(text), cases, 2) for _ in "ab")).changed_cases == []


def test_an_agent_and_a_check_that_read_the_clock_resume_and_compare(tmp_path):
    def run(trials, **options):
        app = runpy.run_path(str(path))
        return Suite().run(app["agent"], [Case("a", check=app["check"])], trials, **options)

    path, log = tmp_path / "app.py", tmp_path / "run.jsonl"
    path.write_text("import time\nSTARTED = time.time()\nagent = lambda q: STARTED\ncheck = lambda a: a == STARTED")
    first = run(1, log=log)
    time.sleep(0.02)
    second = run(2, log=log, resume=True)
    assert second["passed"] == len({trial.run.output for trial in second.trials}) == 2
    assert compare(first, run(1)).changed_cases == []


def test_the_agent_can_be_left_out_of_the_changes(tmp_path):
    logs = [tmp_path / name for name in "ab"]
    for log, agent in zip(logs, (str.upper, str.lower), strict=True):
        Suite(seed=1).run(agent, [Case("a")], 1, log=log)
    old, new = (lines(log)[0] for log in logs)
    assert (changes(old, new), changes(old, new, agent=False)) == (["the agent changed (code)"], [])
    with pytest.raises(LogError):
        Suite(seed=1).run(str.lower, [Case("a")], 2, log=logs[0], resume=True)
