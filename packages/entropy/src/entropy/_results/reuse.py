"""What a check did with its baseline's replies. It is kept in the run's info, and in its log."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from entropy_core.log.schema import record_from
from entropy_core.trials.about import RunInfo

from .wording import count


class Retest(NamedTuple):
    """Further trials of a case that looked worse. They are ``fresh``, or on the replies of the trials that failed."""

    passed: int
    may_have_passed: int
    total: int
    fresh: bool


@dataclass
class Reuse:
    """A log's header is written when only the first two are known, so the other defaults must not let a check pass."""

    baseline: dict[str, str]  # for each case, ``mark_of_case`` of the trials that it began from
    stopped_early: bool = False  # the baseline did
    live_calls: int = 0
    reused_calls: int = 0
    hosts: list[str] = field(default_factory=list)  # those whose replies were reused
    changes: list[str] = field(default_factory=list)
    not_live: dict[str, list[int]] = field(default_factory=dict)  # for each case, the trials that made no live call
    whole: list[str] = field(default_factory=list)  # the cases in which each trial made just the calls that it had
    retests: dict[str, Retest] = field(default_factory=dict)
    unfinished: str | None = "the run did not finish"  # why not all that the check needed was run

    @classmethod
    def of(cls, info: RunInfo) -> Reuse | None:
        if info.reuse is None:
            return None
        reuse: Reuse = record_from(cls, info.reuse)
        retests = {} if info.rescored else reuse.retests  # they were graded by the old criteria
        reuse.retests = {name: Retest(*found[:4]) for name, found in retests.items()}
        return reuse

    @property
    def calls(self) -> str:
        reused = f"{count(self.reused_calls, 'model call')} reused, and {self.live_calls:,} live."
        return reused + " Reused replies say nothing new about the provider." * bool(self.reused_calls)
