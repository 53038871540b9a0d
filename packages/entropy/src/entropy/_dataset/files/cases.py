"""One row of a file, made into a case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ..._errors import UsageError
from ..case import Case, ExpectedTool, Turn
from ..grading import Matcher
from ..matchers import Which, close_to, contains, json_subset, matches
from . import values
from .columns import CRITERIA, SETTINGS, Columns, listing
from .source import Cell, Problem, quote

_T = TypeVar("_T")
_TURN_FIELDS = ("input", *CRITERIA, *SETTINGS)
_TURN_COLUMNS = Columns({})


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


def make_case(row: Mapping[str, Any], columns: Columns, numbers: values.Numbers) -> Case:
    """The case that a row states. Raises `Problem` if it states none."""
    fields = _Fields(columns.split(row))
    input = fields.read("input", values.as_written)
    turns = fields.read("turns", lambda given: _turns(given, numbers))
    if input is None and not turns:
        raise Problem("the case has no input. Give it one, or delete it.")
    if input is not None and turns:
        raise Problem("the case has both an input and turns. Make the input the first turn.")
    return Case(
        input=input,
        turns=turns or (),
        context=fields.read("context", _context) or {},
        id=fields.read("id", values.text) or "",
        tags=fields.read("tags", lambda given: tuple(map(values.text, values.items(given, separated=True)))) or (),
        **_criteria(fields, numbers),
    )


def _criteria(fields: _Fields, numbers: values.Numbers) -> dict[str, Any]:
    ignore_case = bool(fields.read("ignore_case", values.flag))
    tolerance = fields.read("tolerance", lambda given: _tolerance(given, numbers)) or (0, 0)
    which = cast(Which, fields.read("which_number", values.text) or "only")
    if any(tolerance) and fields.read("expected", bool) is not None and fields.read("close_to", bool) is None:
        raise Problem('a tolerance applies to close_to, not to expected. Move the number, or pass close_to="expected".')

    checks: list[Matcher | None] = [
        fields.read("contains", lambda given: contains(*_texts(values.items(given)), ignore_case=ignore_case)),
        *(fields.read("matches", lambda given: [matches(p, ignore_case=ignore_case) for p in _texts(given)]) or ()),
        fields.read(
            "close_to", lambda given: close_to(numbers.read(given), tolerance[0], relative=tolerance[1], which=which)
        ),
        fields.read("json_subset", lambda given: json_subset(values.structure(given))),
    ]
    stated = tuple(filter(None, checks))
    return {
        "expected": fields.read("expected", values.as_written),
        "expected_tools": fields.read("expected_tools", _tools),
        "check": stated[0] if len(stated) == 1 else stated or None,
    }


def _texts(given: object) -> list[str]:
    # A YAML block ends in a line break that nobody means to look for.
    texts = [values.text(item) for item in (given if isinstance(given, list) else [given])]
    return [text.rstrip("\n") or text for text in texts]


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
            'pass context=["context"]; to leave it out, ignore=["context"].'
        )
    return context


def _tools(given: object) -> list[ExpectedTool]:
    tools: list[ExpectedTool] = []
    for item in values.items(given, separated=True):
        match item:
            case str(name) if "(" not in name and "{" not in name:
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
