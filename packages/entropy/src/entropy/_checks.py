"""Refuse settings that make no sense."""

import math
import operator
from numbers import Real
from typing import Any

from ._errors import UsageError


def require_whole(name: str, value: Any, least: int | None = None) -> int:
    """The setting called ``name`` as an ``int``, or a ``UsageError`` if it is not one of at least ``least``."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or (least is not None and value < least):
        raise UsageError(
            f"{name} must be a whole number{'' if least is None else f' of at least {least}'}, not {value!r}."
        )
    return operator.index(value)


def require_number(name: str, value: Any, *, above: float = -math.inf, least: float = -math.inf) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and number > above and number >= least):
        bound = f"above {above:g}" if above > least else f"of at least {least:g}"
        raise UsageError(f"{name} must be a number {bound}, not {value!r}.")
    return number
