"""Refuse settings that make no sense."""

import math
import operator
from numbers import Real
from typing import Any

from .advice import setting
from .errors import UsageError


def require_whole(name: str, value: Any, least: int | None = None) -> int:
    """Check a setting that must be a whole number.

    Args:
        name: The setting's name, for the message.
        value: What was given.
        least: The lowest value allowed, if there is one.

    Returns:
        The value as an ``int``.

    Raises:
        UsageError: It is no whole number, or is too low. A bool is refused.
    """
    if isinstance(value, bool) or not hasattr(value, "__index__") or (least is not None and value < least):
        bound = "" if least is None else f" of at least {least}"
        raise UsageError(f"{setting(name, python=name)} must be a whole number{bound}, not {value!r}.")
    return operator.index(value)


def require_number(name: str, value: Any, *, above: float = -math.inf, least: float = -math.inf) -> float:
    """Check a setting that must be a finite number.

    Args:
        name: The setting's name, for the message.
        value: What was given.
        above: A number that it must exceed.
        least: The lowest value allowed.

    Returns:
        The value as a ``float``.

    Raises:
        UsageError: It is no finite number, or is too low. A bool is refused.
    """
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and number > above and number >= least):
        bound = f"above {above:g}" if above > least else f"of at least {least:g}"
        raise UsageError(f"{setting(name, python=name)} must be a number {bound}, not {value!r}.")
    return number
