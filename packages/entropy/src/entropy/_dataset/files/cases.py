"""One row of a file, made into a case."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, TypeVar, cast

from entropy_core.advice import setting
from entropy_core.cases import Case, Turn
from entropy_core.errors import UsageError
from entropy_core.grading.criteria import Checks, ExpectedTool, as_checks
from entropy_core.grading.matcher import Matcher

from ..._grading.matchers import Which, close_to, contains, excludes, json_subset, matches
from . import hints, values
from .columns import CRITERIA, SETTINGS, Columns
from .source import Cell, Problem, Unquoted, listing, quote

_T = TypeVar("_T")
_TURN_FIELDS = ("input", *CRITERIA, *SETTINGS)
_TURN_COLUMNS = Columns({})
_NO_NAME = re.compile(r"[({]|^(?:true|yes|[0-9]+)$", re.IGNORECASE)  # a call, a flag or a count


@dataclass(frozen=True)
class _Fields:
    """The values of a case or a turn by field, without those that are blank."""

    given: Mapping[str, Any]

    def read(self, field: str, convert: Callable[[Any], _T]) -> _T | None:
        value = self.given.get(field)
        try:
            return None if values.is_blank(value) else convert(value)
        except (Problem, UsageError) as error:
            raise Problem(f"{field}: {error}") from None


def make_case(row: Mapping[str, Any], columns: Columns, numbers: values.Numbers, shared: Mapping[str, Any]) -> Case:
    """The case that a row states, with the ``shared`` keywords. Raises `Problem` if it states none."""
    fields = _Fields(columns.split(row))
    input = fields.read("input", values.as_written)
    turns = fields.read("turns", lambda given: _turns(given, numbers))
    if input is None and not turns:
        raise Problem("the case has no input. Give it one, or delete it.")
    if input is not None and turns:
        raise Problem("the case has both an input and turns. Make the input the first turn.")
    criteria = _criteria(fields, numbers)
    return Case(
        input=input,
        turns=turns or (),
        context=fields.read("context", _context) or {},
        id=fields.read("id", values.text) or "",
        tags=fields.read("tags", lambda given: tuple(map(values.text, values.items(given, separated=True)))) or (),
        metadata=values.data(columns.kept(row)),
        **{**criteria, **shared, "check": _with_shared(criteria["check"], shared["check"])},
    )


def _with_shared(stated: Checks | None, shared: Checks | None) -> Checks | None:
    """The file's own matchers, and then the checks for every case. Among named checks, each is named by its kind."""
    if stated is None or shared is None:
        return stated or shared
    if not isinstance(shared, Mapping):
        return (*as_checks(stated), *as_checks(shared))
    named: dict[str, Any] = {}
    for matcher in as_checks(stated):
        kind = repr(matcher).partition("(")[0]
        names = chain([kind], (f"{kind} {number}" for number in count(2)))
        named[next(name for name in names if name not in named and name not in shared)] = matcher
    return {**named, **shared}


def _criteria(fields: _Fields, numbers: values.Numbers) -> dict[str, Any]:
    for field in ("expected", "one_of", "contains", "excludes"):
        _refuse_foreign(field, fields.given.get(field))
    ignore_case = bool(fields.read("ignore_case", values.flag))
    tolerance = fields.read("tolerance", lambda given: _tolerance(given, numbers)) or (0, 0)
    which = cast(Which, fields.read("which_number", values.text) or "only")
    if any(tolerance) and fields.read("expected", bool) is not None and fields.read("close_to", bool) is None:
        raise Problem(
            "a tolerance applies to close_to, not to expected. Move the number, or pass "
            f"{setting('close_to', 'expected')}."
        )

    checks: list[Matcher | None] = [
        fields.read("contains", lambda given: contains(*_texts(values.items(given)), ignore_case=ignore_case)),
        *(fields.read("matches", lambda given: [matches(p, ignore_case=ignore_case) for p in _texts(given)]) or ()),
        fields.read(
            "close_to", lambda given: close_to(numbers.read(given), tolerance[0], relative=tolerance[1], which=which)
        ),
        fields.read("json_subset", lambda given: json_subset(values.structure(given))),
        fields.read("excludes", lambda given: _excludes(given, ignore_case)),
    ]
    stated = tuple(filter(None, checks))
    return {
        "expected": fields.read("expected", values.as_written),
        "expected_tools": fields.read("expected_tools", _tools),
        "one_of": fields.read("one_of", _options),
        "forbidden_tools": fields.read("forbidden_tools", _tools),
        "check": stated[0] if len(stated) == 1 else stated or None,
    }


def _refuse_foreign(field: str, given: object) -> None:
    written = given
    if isinstance(given, Cell) and given.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            written = json.loads(given)
    if cause := hints.foreign_notation(written):
        column = "one_of" if field == "expected" else field
        literal = "json_subset" if isinstance(written, dict | list) else f'{column}, as a list such as ["grade: A"]'
        raise Problem(f"{field} holds {cause} If it is meant as it stands, put it in {literal}.")


def _texts(given: object) -> list[str]:
    # A YAML block ends in a line break that nobody means to look for.
    texts = [values.text(item) for item in (given if isinstance(given, list) else [given])]
    return [text.rstrip("\n") or text for text in texts]


def _excludes(given: object, ignore_case: bool) -> Matcher | None:
    texts = [] if given == "[]" else _texts(values.items(given))
    # A list that is looked for whole is never found, so it would exclude nothing.
    marks = r"[,;|\n]." if isinstance(given, Cell | Unquoted) else r"""\A\[\s*["']"""
    if texts == [given] and re.search(marks, texts[0]):
        raise Problem(f'{quote(given)} may be one text or several. Write a list, as in ["a", "b"] or ["a, b"].')
    return excludes(*texts, ignore_case=ignore_case) if texts else None


def _options(given: object) -> list[Any] | None:
    """The right answers. A table writes them as JSON, or with | between them."""
    if isinstance(given, Cell) and given.startswith("["):
        given = values.structure(given)
    elif isinstance(given, Cell):
        if "|" not in given and re.search(r"[,;\n]", given):
            raise Problem(f'{quote(given)} may be one answer or several. Write a list, as in ["a", "b"] or a|b.')
        given = [option.strip() for option in given.split("|") if option.strip()]
    return [values.as_written(option) for option in (given if isinstance(given, list) else [given])] or None


def _tolerance(given: object, numbers: values.Numbers) -> tuple[float, float]:
    """The absolute and the relative tolerance."""
    if isinstance(given, str) and given.endswith("%"):
        return 0, numbers.read(given[:-1]) / 100
    return numbers.read(given), 0


def _context(given: object) -> dict[str, Any]:
    context = values.structure(given) if not isinstance(given, str) or given.startswith("{") else given
    if not isinstance(context, dict):
        raise Problem(
            f'{quote(given)} is not an object such as {{"user": "ann"}}. To send a column\'s text under its name, '
            f"pass {setting('context', ['context'])}; to leave it out, {setting('ignore', ['context'])}."
        )
    return context


def _tools(given: object) -> list[ExpectedTool]:
    tools: list[ExpectedTool] = []
    for item in values.items(given, separated=True):
        match item:
            case str(name) if not _NO_NAME.search(name):
                tools.append(str(name))
            case {"name": str(name), **rest} if not rest:
                tools.append(str(name))
            case [str(name), dict(arguments)]:
                tools.append((str(name), values.data(arguments)))
            case {"name": str(name), "arguments": dict(arguments), **rest} if not rest:
                tools.append((str(name), values.data(arguments)))
            case _:
                raise Problem(f'{quote(item)} is no tool. Write a name, or {{"name": "search", "arguments": {{...}}}}.')
    return tools


def _turns(given: object, numbers: values.Numbers) -> list[Turn]:
    turns = values.structure(given) if isinstance(given, Cell) and given.startswith("[") else given
    if not isinstance(turns, list):
        raise Problem(f'{quote(given)} is not a list. Write one such as ["Hello", "And then?"].')
    made = []
    for number, turn in enumerate(turns, 1):
        try:
            made.append(_turn(turn if isinstance(turn, dict) else {"input": turn}, numbers))
        except Problem as problem:
            raise Problem(f"turn {number}: {problem}") from None
    return made


def _turn(turn: Mapping[str, Any], numbers: values.Numbers) -> Turn:
    if unknown := [name for name in turn if not set(_TURN_COLUMNS.fields(name)) & set(_TURN_FIELDS)]:
        raise Problem(f"{listing(unknown)} cannot be read. Give the user's text, or use {listing(_TURN_FIELDS)}.")
    fields = _Fields(_TURN_COLUMNS.split(turn))
    if (input := fields.read("input", values.as_written)) is None:
        raise Problem("it has no input. Give it one.")
    return Turn(input, **_criteria(fields, numbers))
