"""When two texts, or two values, count as the same."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from ..text.values import as_text, plain

# No-break spaces, curly quotes and the hyphens that look like the plain one.
_LOOKALIKES = str.maketrans("\u00a0\u2007\u202f\u2018\u2019\u201c\u201d\u2010\u2011", "   ''\"\"--")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")


def fold(text: str) -> str:
    """One spelling for texts that look the same."""
    return text if text.isascii() else normalize("NFC", text).translate(_LOOKALIKES)


def equals(output: Any, expected: Any) -> bool:
    """Whether an answer is the expected one. Text is compared without its outer whitespace."""
    if isinstance(output, str) and isinstance(expected, str):
        return _same_text(output.strip(), expected.strip())
    if output is None or expected is None:
        return output is expected
    if isinstance(output, str):
        return _spells(output.strip(), expected) or _same_number(output.strip(), expected)
    if isinstance(expected, str):
        # Expected text is not read as a number: the version 1.10 is not 1.1.
        whole = isinstance(output, float) and output.is_integer()
        return _spells(expected.strip(), output) or (whole and expected.strip() == str(int(output)))
    # A file cannot hold a model, a tuple or an array, so these also equal the plain data that they hold.
    output, expected = (side.tolist() if hasattr(side, "tolist") else side for side in (output, expected))
    return same_data(output, expected) or (type(expected) in (dict, list) and same_data(plain(output), plain(expected)))


def same_data(one: Any, other: Any) -> bool:
    """As ``==``, except that at any depth ``True`` is not 1, and texts that look the same are the same."""
    if isinstance(one, str) and isinstance(other, str):
        return fold(one) == fold(other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        one, other = fold_keys(one), fold_keys(other)
        return bool(one.keys() == other.keys()) and all(same_data(item, other[key]) for key, item in one.items())
    if type(one) in (list, tuple) and type(other) is type(one):
        return len(one) == len(other) and all(map(same_data, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return one == other and isinstance(one, bool) == isinstance(other, bool)
    return bool(one == other)


def fold_keys(data: Mapping[Any, Any]) -> dict[Any, Any]:
    return {fold(key) if isinstance(key, str) else key: item for key, item in data.items()}


def _same_text(output: str, expected: str) -> bool:
    if fold(output) == fold(expected):
        return True
    if expected in ("TRUE", "FALSE"):  # a spreadsheet rewrites true and False in capitals
        return output.upper() == expected
    if expected[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return same_data(json.loads(output), json.loads(expected))
    return False


def _spells(text: str, value: Any) -> bool:
    """Whether a text is a way to write a value that is not text."""
    data = plain(value)
    if isinstance(data, bool) and text.lower() == str(data).lower():
        return True
    if isinstance(data, list | dict):
        with suppress(ValueError, RecursionError):
            return same_data(json.loads(text), data)
    return fold(text) in (fold(str(value).strip()), fold(as_text(value).strip()))


def _same_number(text: str, expected: Any) -> bool:
    if isinstance(expected, bool) or not isinstance(expected, int | float | Decimal):
        return False
    return _NUMBER.fullmatch(text) is not None and Decimal(text) == Decimal(str(expected))
