"""Read a check's return value as a pass or a failure. A value that could mean either is never a pass."""

import enum
import inspect
import numbers
import re
import types
from collections.abc import Iterator, Mapping
from typing import Any

from ..closures import code_objects
from ..records.run import AgentRun
from ..text.values import as_text, plain
from .embedded import json_in
from .score import scalar

_PASSES = ("pass", "passed", "true", "yes", "y", "ok", "correct", "success", "valid", "good", "1")
_FAILS = ("fail", "failed", "failure", "false", "no", "n", "incorrect", "wrong", "invalid", "bad", "error", "0")
_WORDS = dict.fromkeys(_PASSES, True) | dict.fromkeys(_FAILS, False)
_LEADING_WORD = re.compile(r"[\s*_`]*(\w+)[*_`]*(?:\s*$|[:.,!]\s|[.!]$|\s+-|\n)")
# The fields in which other evaluation libraries give a result, the most telling first.
_FLAG_FIELDS = ("pass", "pass_", "passed", "passing", "test_pass", "success", "ok", "correct", "is_correct", "valid")
_MAY_BE_DATA = ("value", "result", "grade", "label", "status")
_VERDICT_FIELDS = (*_FLAG_FIELDS, "is_valid", "verdict", "score", *_MAY_BE_DATA)
_REASON_FIELDS = ("reason", "reasoning", "explanation", "comment", "feedback", "message", "error")


class Unclear(Exception):
    """The value is neither a pass nor a failure."""


def read_result(result: Any, check: Any, subject: Any) -> tuple[bool, str]:
    """Whether the check passed, and the reason if it gave one.

    Raises:
        Unclear: If the value says neither.
    """
    result = scalar(result)
    if result is None or isinstance(result, bool):
        return bool(result), ""
    if isinstance(result, BaseException):
        return False, str(result)
    if isinstance(result, Iterator) or inspect.isroutine(result) or hasattr(result, "mismatch"):
        raise Unclear  # a generator or a function is true without having run
    if isinstance(result, numbers.Number | enum.Enum):
        return _verdict(result), ""
    if isinstance(result, str):
        if not result or (result not in literals(check) and _is_quoted(result, subject)):
            return bool(result), ""
        return _verdict(result), ""
    found = _from_fields(result) or _from_items(result)
    if found is None or (found[0] is not True and _is_parsed(result, subject)):
        return bool(result), ""
    if found[0] is None:
        raise Unclear
    return found[0], found[1]


def literals(check: Any) -> list[str]:
    """The texts that are written in a check's own code."""
    code = getattr(check, "__code__", None)
    if not isinstance(code, types.CodeType):
        return []
    constants = [constant for inner in code_objects(code) for constant in inner.co_consts]
    return [constant for constant in constants if isinstance(constant, str) and constant != check.__doc__]


def _verdict(value: Any) -> bool:
    if (said := _said(value)) is None:
        raise Unclear
    return said


def _said(value: Any) -> bool | None:
    """The verdict in a bool, a whole number, or a word such as PASS."""
    value = scalar(value)
    if isinstance(value, enum.Enum):
        return next((said for said in (_said(value.name), _said(value.value)) if said is not None), None)
    if isinstance(value, str):
        word = _LEADING_WORD.match(value)
        return _WORDS.get(word[1].lower()) if word else None
    if isinstance(value, int):
        return bool(value) if value >= 0 else None  # str.find gives -1 for a text that is not there
    if isinstance(value, numbers.Number):
        number = float(value)  # type: ignore[arg-type]
        return bool(number) if number >= 0 and number.is_integer() else None
    return None


def _from_fields(result: Any) -> tuple[bool | None, str] | None:
    """The verdict in a dict or an object, such as ``{"pass": False, "reason": "..."}``."""
    if isinstance(result, Mapping):
        fields = {str(name).lower(): value for name, value in result.items()}
    elif hasattr(type(result), "__bool__"):
        return None
    else:
        fields = {name: getattr(result, name, None) for name in _VERDICT_FIELDS + _REASON_FIELDS}
    reason = next((fields[name] for name in _REASON_FIELDS if isinstance(fields.get(name), str)), "")
    for name in _VERDICT_FIELDS:
        value = scalar(fields.get(name))
        if value is None or callable(value):
            continue
        if name == "score" and value not in (0, 1):
            return None, reason  # of an unknown scale
        said = {"C": True, "I": False}.get(value, _said(value)) if isinstance(value, str) else _said(value)
        if said is not None or name not in _MAY_BE_DATA or isinstance(value, float):
            return said, reason
    if not isinstance(result, Mapping):
        return None
    marks = [scalar(value) for name, value in fields.items() if name not in _REASON_FIELDS]
    if marks and all(isinstance(mark, bool) for mark in marks):
        return all(marks), reason
    return (None, reason) if fields and all(mark is None or isinstance(mark, bool | float) for mark in marks) else None


def _from_items(result: Any) -> tuple[bool | None, str] | None:
    """The verdict in ``(False, "too long")`` or in a list of bools."""
    if not isinstance(result, tuple | list | set) or not result:
        return None
    items = [bool(item) if _is_verdict(item) else scalar(item) for item in result]
    marks = [item for item in items if not isinstance(item, str)]
    if any(isinstance(mark, bool) for mark in marks):
        reason = next((item for item in items if isinstance(item, str)), "")
        return all(mark for mark in marks if isinstance(mark, bool)), reason
    if isinstance(result, tuple) and len(items) <= 2 and isinstance(items[0], int | float) and not _said(items[0]):
        return None, ""  # a score with its reason, or a database's count of (0,)
    verdicts = filter(None, map(_from_fields, marks))
    return next((verdict for verdict in verdicts if not verdict[0]), None)


def _is_verdict(item: Any) -> bool:
    """Whether it is an object with a truth value of its own, such as a ``Score`` or a judge's reply."""
    return hasattr(type(item), "__bool__") and not isinstance(scalar(item), numbers.Number | types.NoneType)


def _is_quoted(text: str, subject: Any) -> bool:
    """Whether a text was taken from what the check was given."""
    if isinstance(subject, AgentRun):
        subject = [subject.output, subject.turn_outputs, subject.events]
    source = as_text(subject).casefold()
    words = re.findall(r"\w+", text.casefold())
    if _said(text) is not None:  # "no" is inside many words
        return set(words) <= set(re.findall(r"\w+", source))
    return all(word in source for word in words)


def _is_parsed(result: Any, subject: Any) -> bool:
    """Whether a structure is the answer itself, as from ``json.loads``, or a part of the run."""
    if isinstance(subject, AgentRun):
        parts = [part for call in subject.tool_calls for part in (call, call.arguments, call.result)]
        items = result if isinstance(result, list | tuple) else [result]
        return all(any(item is part for part in parts) for item in items) or _is_parsed(result, subject.output)
    return plain(result) in (json_in(subject) if isinstance(subject, str) else [plain(subject)])
