"""What a check returns when it measures an answer."""

import math
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from ..errors import UsageError
from ..text.values import brief


def scalar(value: Any) -> Any:
    """The one item of a NumPy scalar or array, and any other value as it is."""
    return value.item() if getattr(value, "size", None) == 1 and hasattr(value, "item") else value


@dataclass(frozen=True)
class Score:
    """A measure of an answer, for a check to return. It decides the trial only if ``passed`` is given.

    The value is kept in ``trial.scores`` under the check's name, and ``results.scores`` has its mean.

    Attributes:
        value: A finite number, on any scale. A bool is 0 or 1.
        passed: Whether the answer is good enough, or ``None`` to measure it and no more.
        reason: Why. It becomes the trial's reason if ``passed`` is false.

    Raises:
        UsageError: If the value is not a finite number, or ``passed`` is not a bool.

    Example:
        >>> Case("Capital of Norway?", expected="Oslo", check={"words": lambda a: Score(len(a.split()))})
    """

    value: float
    passed: bool | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        value, passed = scalar(self.value), scalar(self.passed)
        if not isinstance(value, Real | Decimal) or not math.isfinite(value):
            raise UsageError(f"A Score takes a finite number as its value, not {brief(value)}.")
        if passed not in (None, True, False):
            raise UsageError(f"passed= takes True, False or None, not {brief(passed)}. Give text as reason=.")
        object.__setattr__(self, "value", float(value))
        object.__setattr__(self, "passed", None if passed is None else bool(passed))
        object.__setattr__(self, "reason", str(self.reason or ""))

    def __bool__(self) -> bool:
        # Otherwise `score and other` would pass whatever the score.
        if self.passed is None:
            raise UsageError("This Score is neither a pass nor a failure. Compare its value, or give it passed=.")
        return self.passed
