"""What a gate decided."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    """What a gate or a comparison decided. It is true only on a pass.

    Attributes:
        status: ``"pass"``, ``"fail"`` or ``"inconclusive"``.
        reason: A sentence that says why.
        trials_needed: If it is inconclusive for want of trials, the further ones, over all cases, that have about an
            even chance to settle it. Otherwise it is ``None``.
    """

    status: Literal["pass", "fail", "inconclusive"]
    reason: str
    trials_needed: int | None = None

    def __bool__(self) -> bool:
        return self.status == "pass"
