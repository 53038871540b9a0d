"""What a column is likely to hold, from its name and its values. Where a hint could be wrong, there is none."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from .source import Cell, key

_INPUTS = {"question", "questions", "prompt", "query", "problem", "instruction", "user_input", "message", "messages"}
_ANSWERS = {
    "answer",
    "answers",
    "best_answer",
    "correct_answer",
    "ideal",
    "target",
    "reference",
    "ground_truth",
    "gold",
}
_NEGATION = re.compile(
    r"(?:^|_)(?:not|no(?!_of_|$)|never|un|doesnt|dont|forbid\w*|banned|ban|disallow\w*|prohibit\w*)(?:_|$)"
    r"|^(?:un|not)(?:expect|contain|includ|match|want)"
)
_DEMANDED = {"contain": "contains", "includ": "contains", "match": "matches", "equal": "expected"}
_DEMANDED |= {"tool": "expected_tools", "call": "expected_tools"}
_KINDS = (
    r"i?contains(?:-\w+)?|equals|regex|starts-with|llm-rubric|similar|javascript|python|factuality|levenshtein"
    r"|model-graded-[\w-]+|answer-relevance|context-(?:recall|relevance|faithfulness)|g-eval|rouge-n|bleu|webhook"
)
_BARE_KINDS = r"(?:is|contains)-(?:json|sql|xml|html|refusal|valid-[\w-]+)"
_ASSERTION = re.compile(
    rf"(?:not-)?(?:{_BARE_KINDS}(?:$|:)|(?:{_KINDS}|grade|fn|eval)(?:\([\d.]+\))?:|(?:cost|latency)\([\d.]+\))"
    r"|file://\S+\.(?:py|js)\b"
)
_ASSERTION_TYPE = re.compile(rf"(?:not-)?(?:{_KINDS}|{_BARE_KINDS})")
_WORKED = re.compile(r"\S\s+#### *-?[\d,.]+\s*$")


def likely_input(names: Sequence[str]) -> str | None:
    """The one column whose name says that it is the input."""
    return _only([name for name in names if key(name) in _INPUTS or get_close_matches(key(name), ["input"], 1, 0.8)])


def likely_answer(names: Sequence[str]) -> str | None:
    """The one column whose name says that it is the right answer."""
    return _only([name for name in names if key(name) in _ANSWERS])


def _only(names: Sequence[str]) -> str | None:
    return names[0] if len(names) == 1 else None


def meant_criterion(name: str, among: Sequence[str]) -> str | None:
    """The criterion that an unknown column looks like an attempt at."""
    close = get_close_matches(key(name), among, n=1, cutoff=0.8)
    if close or key(name).startswith("expect"):
        return close[0] if close else "expected"
    demand = re.match(rf"(?:must|should|required)_?({'|'.join(_DEMANDED)})", key(name))
    return _DEMANDED[demand[1]] if demand else None


def meant_prohibition(name: str) -> str | None:
    """The criterion for a column that says what must not happen, such as ``not_contains``."""
    if not is_negated(name):
        return None
    if re.search("tool|call|function", key(name)):
        return "forbidden_tools"
    return "excludes" if re.search("contain|includ|word|phrase|^forbidden$", key(name)) else None


def is_negated(name: str) -> bool:
    return _NEGATION.search(key(name)) is not None


def lists_answers(values: Sequence[object]) -> bool:
    """Whether a column holds lists of texts, which are more likely several right answers than one."""
    return any(
        (isinstance(value, list) and value and all(isinstance(item, str) for item in value))
        or (isinstance(value, Cell) and value.startswith('["'))
        for value in values
    )


def lists_assertions(values: Sequence[object]) -> bool:
    """Whether a column holds promptfoo's assertions as objects, as its ``assert`` does."""
    return any(map(_assertion_type, values))


def _assertion_type(value: object) -> str | None:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(kind := item.get("type"), str):
            whole = "value" in item or re.search(_BARE_KINDS, kind)
            if whole and _ASSERTION_TYPE.fullmatch(kind):
                return kind
    return None


def foreign_notation(value: object) -> str | None:
    """What a value is, and what to do, if it is a criterion in another tool's notation."""
    found = _ASSERTION.match(value) if isinstance(value, str) else None
    if kind := (found[0] if found else _assertion_type(value)):
        return (
            f'promptfoo\'s assertions, such as "{kind}", which are not read. Move each to the column of '
            "its kind, without its prefix: contains (with ignore_case), excludes, matches or expected."
        )
    if isinstance(value, str) and _WORKED.search(value[-100:]):
        return (
            'worked solutions that end in "#### " and a number, which no answer will equal. '
            "Put that number alone in a close_to column, and last in a which_number column."
        )
    return None
