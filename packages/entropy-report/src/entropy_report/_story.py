"""What every format says of a run: its verdict, its headline, its cases worst first, and its cautions."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from math import log2

from entropy import Behavior, Divergence, Redactor, Results, Trial, UsageError, Verdict, compare, printable

from ._text import count, percent

KINDS = ("stable", "flaky", "always failing", "ungraded", "undecided", "not run")
_MOST_NOTES = 20
_NO_REASON = "recorded as failed"  # what an imported failure says if its record gave no reason


@dataclass
class CaseStory:
    id: str
    graded: bool
    trials: list[Trial]
    behaviors: list[Behavior]
    divergence: Divergence | None

    def __post_init__(self) -> None:
        self.passed = sum(trial.passed for trial in self.trials)
        self.decided = sum(not trial.undecided for trial in self.trials)

    @property
    def kind(self) -> str:
        """An outage does not make a case flaky."""
        if not self.decided:
            return "undecided" if self.trials else "not run"
        if self.passed == self.decided:
            return "stable" if self.graded else "ungraded"
        return "flaky" if self.passed else "always failing"

    @property
    def at_ceiling(self) -> bool:
        return bool(self.behaviors) and len(self.behaviors[0].trials) == 1

    @cached_property
    def reasons(self) -> list[tuple[str, list[Trial]]]:
        """The trials that did not pass, by their reason, the most frequent first."""
        found: dict[str, list[Trial]] = {}
        for trial in self.trials:
            if not trial.passed:
                found.setdefault(trial.reason or trial.status, []).append(trial)
        return sorted(found.items(), key=lambda item: -len(item[1]))

    @property
    def remark(self) -> str:
        """The most useful thing to say of the case in one line."""
        if self.divergence is not None and self.divergence.kind != "unexplained":
            return str(self.divergence)
        if self.reasons and self.reasons[0][0] != _NO_REASON:
            reason, trials = self.reasons[0]
            return f"{len(trials):,} of {len(self.trials) - self.passed:,}: " * (len(self.reasons) > 1) + reason
        ways = len(self.behaviors)
        if self.reasons:
            return f"fails in {ways:,} different ways" if ways > 1 and not self.passed else _NO_REASON
        return f"{'passes' if self.graded else 'runs'} in {ways:,} different ways" if ways > 1 else ""

    def rank(self) -> tuple[float, float, int]:
        rate = self.passed / len(self.trials) if self.trials else 2
        return self.passed / self.decided if self.decided else 1, rate, -len(self.behaviors)


class Story:
    def __init__(self, results: Results, baseline: Results | None, verdict: Verdict | None) -> None:
        if not isinstance(results, Results) or not isinstance(baseline, Results | None):
            raise UsageError("A report takes Results, also as its baseline. Read a log with Results.load(path).")
        if not isinstance(verdict, Verdict | None):
            raise UsageError("verdict= takes a Verdict, such as Gate(success_rate=0.9).judge(results).")
        self.results = results
        self.verdict = results.verdict if verdict is None else verdict
        self.comparison = None if baseline is None else compare(baseline, results)
        self.divergences = results.explain(unconfirmed=True)
        self.redact = Redactor().shown
        found = {divergence.case_id: divergence for divergence in self.divergences}
        trials: dict[str, list[Trial]] = {name: [] for name in results.case_info}
        for trial in results.trials:
            trials[trial.case_id].append(trial)
        cases = (
            CaseStory(name, info.graded, trials[name], results.behaviors(name), found.get(name))
            for name, info in results.case_info.items()
        )
        self.cases = sorted(cases, key=CaseStory.rank)
        self.kinds = Counter(case.kind for case in self.cases)
        self.fewest_trials = min((len(case.trials) for case in self.cases if case.trials), default=0)

    def line(self, text: str, limit: int) -> str:
        """A user's or an agent's text on one line, without API keys."""
        return printable(self.redact(text), limit)

    @property
    def incomplete(self) -> str | None:
        results = self.results
        if results.complete:
            return None
        return f"{results['total']:,} of {results.planned:,} trials ran: {self.line(results.stop_reason or '', 600)}."

    @property
    def success_title(self) -> str:
        return "Success" if any(case.graded for case in self.cases) else "Ran without error (ungraded)"

    @property
    def outcomes(self) -> str:
        results = self.results
        others = {
            "error": results["errors"] - results["provider_errors"],
            "provider error": results["provider_errors"],
            "timeout": results["timeouts"],
            "check error": results["check_errors"],
        }
        parts = [f"{results['passed']:,}/{results['total']:,} passed"]
        parts += [f"{results['failed']:,} failed"] * (results["failed"] > 0)
        return ", ".join(parts + [count(number, noun) for noun, number in others.items() if number])

    @property
    def spread(self) -> str:
        return ", ".join(f"{self.kinds[kind]:,} {kind}" for kind in KINDS if self.kinds[kind])

    def entropy(self, key: str = "behavioral_entropy") -> str:
        """An entropy in bits, which is only a lower bound if some case never repeated itself."""
        if self.results[key] is None:
            return "unknown"
        if key == "behavioral_entropy":
            bounded = self.results.entropy_at_ceiling
        else:
            seen = ((case.id, sum(len(b.trials) for b in case.behaviors)) for case in self.cases if case.behaviors)
            bounded = any(n == 1 or self.results.cases[name][key] > log2(n) - 1e-9 for name, n in seen)
        return f"{'at least ' * bounded}{self.results[key]:.2f}"

    @property
    def notes(self) -> list[str]:
        results, notes = self.results, []
        if ungraded := results["ungraded_cases"]:
            notes.append(
                f"{count(ungraded, 'case')} {'is' if ungraded == 1 else 'are'} ungraded: with no criterion, a trial "
                "counts as passed if it runs without error, whatever it answers."
            )
        if undecided := sum(len(case.trials) - case.decided for case in self.cases):
            notes.append(
                f"Provider or check errors hide the outcome of {count(undecided, 'trial')}. They count as not passed "
                "in the success rate, and make no case flaky."
            )
        if results.trials and abs(results["success_rate"] - (pooled := results["passed"] / results["total"])) >= 5e-4:
            notes.append(
                f"Success is the mean over cases, whose trial counts differ. Of all trials, {percent(pooled)} passed."
            )
        if ceiling := sum(case.at_ceiling for case in self.cases):
            notes.append(
                f"No behaviour repeated in {count(ceiling, 'case')}, so entropy is at its ceiling there and may be "
                "higher. Run more trials, add a criterion, or group answers by meaning."
            )
        notes += [self.line(note, 600) for note in results.notes[:_MOST_NOTES]]
        if len(results.notes) > _MOST_NOTES:
            notes.append(f"The JSON report has {count(len(results.notes) - _MOST_NOTES, 'more note')}.")
        return notes
