"""Where a flaky case's failing trials leave its passing ones."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from entropy_core.trials.trial import Trial

Kind = Literal[
    "tool", "handoff", "stop", "argument", "tool_error", "order", "timeout", "error", "answer", "unexplained"
]


@dataclass(frozen=True, repr=False)
class Divergence:
    """Trials that take ``good_step`` pass more often than those that take ``bad_step``: an association, not a cause.

    | `kind` | The trials part by |
    |---|---|
    | `tool`, `handoff` | which step comes next, whether a step is taken at all, or how many times |
    | `stop` | answering where others go on |
    | `argument` | whether any call of a tool has some value, also nested, as in `flights[].date` |
    | `tool_error` | whether any call of a tool fails |
    | `order` | which of two steps is first taken; only across cases |
    | `timeout`, `error` | being cut short where others go on; reported only if no other step is confirmed |
    | `answer` | the answer, where the paths agree |
    | `unexplained` | nothing that was recorded; never confirmed |

    Attributes:
        case_id: The case. For a finding across cases, it is the one that the two examples come from.
        prefix: The start of ``Trial.path`` that all the trials compared share before the step. It is empty across
            cases.
        good_step: The side that passes more, as text.
        bad_step: The side that passes less.
        p_value: Corrected for every split tried, in every case.
        confirmed: Whether ``p_value`` is below 0.05.
        kind: What parts the trials, as in the table.
        sentence: The finding on one printable line, which ``print`` shows.
        good_passed: How many trials passed on the good side.
        good_total: How many are on that side. Undecided trials are on neither.
        bad_passed: How many passed on the bad side.
        bad_total: How many are on that side.
        good_example: A trial that took the good step and passed.
        bad_example: A trial that took the bad step and did not pass.
        good_path: The good example's path as far as the step, and with it if it is a call or a handoff.
        bad_path: The same for the bad example.
        cases: For a finding across cases, the ids of the flaky cases with trials on both sides, which are those
            that it counts, the clearest first. Otherwise it is empty.
    """

    case_id: str
    prefix: tuple[str, ...]
    good_step: str
    bad_step: str
    p_value: float
    _: KW_ONLY
    confirmed: bool
    kind: Kind
    sentence: str
    good_passed: int
    good_total: int
    bad_passed: int
    bad_total: int
    good_example: Trial
    bad_example: Trial
    good_path: tuple[str, ...]
    bad_path: tuple[str, ...]
    cases: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON. An example is given by its index."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data |= {name: list(data[name]) for name in ("prefix", "good_path", "bad_path", "cases")}
        return data | {"good_example": self.good_example.index, "bad_example": self.bad_example.index}

    def __str__(self) -> str:
        return self.sentence if self.confirmed else f"unconfirmed: {self.sentence}"

    def __repr__(self) -> str:
        return f"<Divergence {'across cases' if self.cases else f'in {self.case_id!r}'}: {self}>"
