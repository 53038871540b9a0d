"""Where a flaky case's failing trials leave its passing ones."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from .trial import Trial

Kind = Literal["tool", "handoff", "stop", "argument", "tool_error", "timeout", "error", "answer", "unexplained"]


@dataclass(frozen=True, repr=False)
class Divergence:
    """Trials that take ``good_step`` pass more often than those that take ``bad_step``: an association, not a cause.

    ``prefix``, ``good_path`` and ``bad_path`` are nodes in the tree of the case's ``Trial.path``.
    """

    case_id: str
    prefix: tuple[str, ...]
    """The path that all the trials compared share before the step."""
    good_step: str
    bad_step: str
    p_value: float
    """Corrected for every split tried, in every case."""
    _: KW_ONLY
    confirmed: bool
    kind: Kind
    sentence: str
    """The finding on one printable line."""
    good_passed: int
    good_total: int
    bad_passed: int
    bad_total: int
    good_example: Trial
    """A trial that took the good step and passed."""
    bad_example: Trial
    """A trial that took the bad step and did not pass."""
    good_path: tuple[str, ...]
    """The example's path as far as the step, and with it if it is a call or a handoff."""
    bad_path: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON. An example is given by its index."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data |= {name: list(data[name]) for name in ("prefix", "good_path", "bad_path")}
        return data | {"good_example": self.good_example.index, "bad_example": self.bad_example.index}

    def __str__(self) -> str:
        return self.sentence if self.confirmed else f"unconfirmed: {self.sentence}"

    def __repr__(self) -> str:
        return f"<Divergence in {self.case_id!r}: {self}>"
