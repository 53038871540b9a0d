"""Is the agent good enough?"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal

from .._errors import UsageError
from .._records.values import brief
from .._stats.sequential import is_above, is_below
from .about import CaseInfo
from .results import Results
from .trial import Trial
from .wording import count, percent

_DRAWS = 101
_MOST_ROUNDS = 2**40


@dataclass(frozen=True)
class Verdict:
    """True only on a pass. ``trials_needed`` is about how many more, over all cases, would settle an open one."""

    status: Literal["pass", "fail", "inconclusive"]
    reason: str
    trials_needed: int | None = None

    def __bool__(self) -> bool:
        return self.status == "pass"


class Rounds:
    """For each case, its passes and its certain failures in the whole rounds so far."""

    def __init__(self, cases: int) -> None:
        import numpy as np

        self.count = 0
        self.passed, self.failed = np.zeros(cases), np.zeros(cases)

    def add(self, trials: Sequence[Sequence[Trial]]) -> None:
        """Add the same number of trials for each case."""
        self.count += len(trials[0])
        self.passed += [sum(trial.passed for trial in case) for case in trials]
        self.failed += [sum(not (trial.passed or trial.undecided) for trial in case) for case in trials]


@dataclass(frozen=True)
class Gate:
    """A bar for the success rate on these cases, and with ``case_floor``, a lower one for each case.

    The test is anytime-valid: judging again after more trials does not raise the chance of a wrong verdict.
    """

    success_rate: float
    confidence: float = 0.95
    _: KW_ONLY
    case_floor: float | None = None
    allow_ungraded: bool = False

    def __post_init__(self) -> None:
        for name, low in (("success_rate", 0.0), ("confidence", 0.5), ("case_floor", 0.0)):
            value = getattr(self, name)
            if (value is not None or name != "case_floor") and not (isinstance(value, Real) and low < float(value) < 1):
                raise UsageError(
                    f"{name} must be above {low:g} and below 1, not {value!r}: write 90% as 0.9. "
                    "No number of trials can show a rate of exactly 1."
                )

    def judge(self, results: Results) -> Verdict:
        """Pass, fail or inconclusive, from the whole rounds in the results."""
        if not isinstance(results, Results):
            raise UsageError(
                f"A gate judges Results, not a {type(results).__name__}. Read a log with Results.load(path)."
            )
        self._require_graded(results.case_info.values())
        cases = [tally.trials for tally in results._tallies.values()]
        if not cases:
            raise UsageError("There are no trials to judge.")
        whole = min(next((i for i, trial in enumerate(case) if trial.index != i), len(case)) for case in cases)
        rounds = Rounds(len(cases))
        rounds.add([case[:whole] for case in cases])
        passes, fails = self._test(rounds.passed, rounds.failed, whole)

        trials, passed = whole * len(cases), int(rounds.passed.sum())
        seen = f"{passed:,}/{trials:,} passed"
        if undecided := trials - passed - int(rounds.failed.sum()):
            seen += f", with {count(undecided, 'provider or check error')} counted both ways"
        if left_out := len(results.trials) - trials:
            seen += f"; {count(left_out, 'trial')} outside whole rounds left out"
        bar, floor = f"{self.success_rate * 100:g}%", f"{(self.case_floor or 0) * 100:g}%"
        claim = f"success is above {bar}" + f" and every case above {floor}" * (self.case_floor is not None)
        sure = f"at {self.confidence * 100:g}% confidence ({seen})"
        if passes:
            return Verdict("pass", f"{claim} {sure}")
        if fails:
            return Verdict("fail", f"success is below {bar} {sure}")
        cases_below = self._below_floor(rounds.failed, whole, len(cases))
        if below := [brief(name) for name, low in zip(results.case_info, cases_below, strict=True) if low]:
            more = f" and {len(below) - 5} more" * (len(below) > 5)
            return Verdict("fail", f"below the floor of {floor} {sure}: {', '.join(below[:5])}{more}")
        needed = self._rounds_needed(rounds) * len(cases)
        rate = f"it is {percent(passed / trials)}% so far; " if trials else ""
        return Verdict(
            "inconclusive",
            f"cannot tell whether {claim} {sure}; {rate}about {count(needed, 'more trial')}"
            f"{f' ({needed // len(cases):,} a case)' * (len(cases) > 1)}"
            f"{', free of such errors,' * bool(undecided)} would have an even chance to settle it",
            needed,
        )

    def _require_graded(self, cases: Iterable[CaseInfo]) -> None:
        ungraded = [case.id for case in cases if not case.graded]
        if ungraded and not self.allow_ungraded:
            raise UsageError(
                f"A gate cannot judge ungraded cases, which pass whatever the agent answers ({len(ungraded)} here, "
                f"such as {brief(ungraded[0])}). Add criteria, or pass allow_ungraded=True to gate on errors alone."
            )

    def _test(self, passed: Any, failed: Any, rounds: int) -> tuple[Any, Any]:
        """Whether it passes, and whether the mean fails. The last axis is the cases.

        Undecided trials count against a pass, and against a fail.
        """
        alpha = 1 - self.confidence
        trials, all_passed, all_failed = rounds * passed.shape[-1], passed.sum(-1), failed.sum(-1)
        passes = is_above(all_passed, trials - all_passed, self.success_rate, alpha)
        if self.case_floor is not None:
            # A pass needs every test, so each may use all of alpha. A fail needs any one, so they share it.
            fewest = passed.min(-1)
            passes, alpha = passes & is_above(fewest, rounds - fewest, self.case_floor, alpha), alpha / 2
        return passes, is_below(trials - all_failed, all_failed, self.success_rate, alpha)

    def _below_floor(self, failed: Any, rounds: int, cases: int) -> Any:
        if self.case_floor is None:
            return failed < 0
        return is_below(rounds - failed, failed, self.case_floor, (1 - self.confidence) / 2 / cases)

    def _decides(self, passed: Any, failed: Any, rounds: int) -> Any:
        passes, fails = self._test(passed, failed, rounds)
        return passes | fails | self._below_floor(failed.max(-1), rounds, failed.shape[-1])

    def _rounds_needed(self, rounds: Rounds) -> int:
        """The further rounds that would decide for half of the rates that the trials so far make plausible."""
        import numpy as np
        from scipy.special import betaincinv

        passed, failed = rounds.passed, rounds.failed
        quantiles = (np.arange(_DRAWS) + 0.5) / _DRAWS
        rates = betaincinv(passed.sum() + 0.5, failed.sum() + 0.5, quantiles)[:, None]
        if self.case_floor is not None:
            rates = _case_rates(passed, failed, rates)

        def enough(more: int) -> bool:
            decided = self._decides(passed + rates * more, failed + (1 - rates) * more, rounds.count + more)
            return bool(decided.mean() >= 0.5)

        most = 1
        while most < _MOST_ROUNDS and not enough(most):
            most *= 2
        return bisect_left(range(most), True, most // 2 + 1, key=enough)


def _case_rates(passed: Any, failed: Any, means: Any) -> Any:
    """Plausible rates of each case, a row for each mean. Cases are drawn to the mean as far as they look alike."""
    import numpy as np

    trials = passed + failed
    mean = (passed.sum() + 0.5) / (trials.sum() + 1)
    pairs = (trials * (trials - 1)).sum()
    excess = ((passed - mean * trials) ** 2).sum() / (mean * (1 - mean)) - trials.sum()
    correlation = float(np.clip(excess / pairs, 0.02, 0.9)) if pairs else 0.5
    weight = 1 / correlation - 1
    return np.random.default_rng(0).beta(passed + weight * means, failed + weight * (1 - means))
