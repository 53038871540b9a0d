"""A file's values, given the type that their field needs."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

from entropy_core.advice import setting

from ..._grading.numerals import read_number
from .json_text import describe, parse_json
from .source import Cell, Problem, Unquoted, quote

_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?P<fraction>(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?)")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def is_blank(value: object) -> bool:
    """Whether a value says nothing. Outside a table, ``""`` is a value."""
    return value is None or (isinstance(value, Cell) and not value.strip())


def data(value: Any) -> Any:
    """A fresh copy of a value in JSON's types. Unquoted YAML is a number or a boolean only as JSON would write one."""
    if isinstance(value, dict):
        return {name: data(item) for name, item in value.items()}
    if isinstance(value, list):
        return [data(item) for item in value]
    if isinstance(value, Unquoted):
        if number := _JSON_NUMBER.fullmatch(value):
            return float(value) if number["fraction"] else int(value)
        return _BOOLEANS.get(value, str(value))
    return str(value) if isinstance(value, str) else value


def as_written(value: Any) -> Any:
    """As `data`, for a value that may be sent or compared as text: the version 1.10 must not become 1.1."""
    typed = data(value)
    return str(value) if isinstance(value, Unquoted) and type(typed) in (int, float) and str(typed) != value else typed


def text(value: object) -> str:
    """Text, or a number in its place."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Problem(f"{quote(value)} is not text. Put it in quotes.")
    return str(value)


def flag(value: object) -> bool:
    """True or false."""
    if (word := str(value).lower()) not in _FLAGS:
        raise Problem(f"{quote(value)} is neither true nor false. Write one of those.")
    return _FLAGS[word]


def structure(value: object) -> Any:
    """A list or an object, which may be written as JSON text."""
    return _decode(value) if isinstance(value, str) else data(value)


def items(value: object, *, separated: bool = False) -> list[Any]:
    """A list, or one item alone. A table writes a list as JSON or, if ``separated``, with , ; or | between names."""
    # "[1]" is more likely a citation to look for than a list, and ['a'] a list as Python prints it.
    if isinstance(value, str) and (
        value.startswith(("[", "{")) if separated else isinstance(value, Cell) and re.match(r"\[\s*[\"'{]", value)
    ):
        value = _decode(value)
    if isinstance(value, str) and separated:
        return [name.strip() for name in re.split(r"[,;|\n]", value) if name.strip()]
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Numbers:
    """Reads a file's numbers. ``decimal`` is the user's word on the decimal mark, if they gave it."""

    decimal: str | None = None
    semicolons: bool = False

    def read(self, value: object) -> int | float:
        """A number, refusing one whose value depends on a decimal mark that we were not told."""
        if isinstance(value, Unquoted):
            value = data(value)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value
        written = text(value).strip()
        point, comma = (read_number(written, mark) for mark in ".,")
        # Semicolons between cells are the sign of a region where 1.234 is over a thousand.
        in_doubt = comma is not None and comma != point and ("," in written or self.semicolons)
        if self.decimal is None and in_doubt:
            raise Problem(
                f"{quote(written)} depends on the decimal mark. Pass {setting('decimal', ',')} or "
                f"{setting('decimal', '.')}."
            )
        number = comma if self.decimal == "," else point
        if number is None or not math.isfinite(number):
            raise Problem(
                f"{quote(written)} is not a number. Write one such as 1234{self.decimal or '.'}5, with no unit."
            )
        return int(number) if number == int(number) else float(number)


def _decode(value: str) -> Any:
    try:
        return parse_json(value)
    except json.JSONDecodeError as error:
        raise Problem(f"in {quote(value)}, {describe(error)}") from None
