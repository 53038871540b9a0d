"""What a comparison of two runs found, as data and as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from .._records.values import printable
from .wording import count, dollars, duration, listing, percent

Paths = Mapping[str, Mapping[tuple[str, ...], int]]
_MOST_ROWS = 5


@dataclass(frozen=True)
class Change:
    """A figure in each of two runs; ``None`` where it is unknown."""

    baseline: float | None
    candidate: float | None

    @property
    def difference(self) -> float | None:
        return None if self.baseline is None or self.candidate is None else self.candidate - self.baseline

    @property
    def relative(self) -> float | None:
        """The difference as a share of the baseline."""
        return self.difference / self.baseline if self.difference is not None and self.baseline else None


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison:
    """The candidate against the baseline, on the cases that they share. Print it for a summary."""

    status: Literal["better", "worse", "inconclusive"]
    difference: float
    """The candidate's success rate less the baseline's."""
    ci: tuple[float, float]
    """95% interval for the difference on these cases. It leaves out 0 exactly when the status is decided."""
    ci_new_cases: tuple[float, float]
    success_rate: Change
    cases: Mapping[str, tuple[tuple[int, int], tuple[int, int]]]
    """For each case compared, (passed, total) in the baseline and in the candidate."""
    regressed_cases: list[str]
    improved_cases: list[str]
    behavior_changed: bool
    behavior_changed_cases: list[str]
    """The cases whose behaviour changed enough to show on its own."""
    appeared_paths: Paths
    """For each case, the paths that only the candidate took, and how often. A rare one may be chance."""
    vanished_paths: Paths
    input_tokens: Change
    """Like the next two, the mean for one trial, averaged over cases."""
    output_tokens: Change
    cost: Change
    latency_ms: Change
    """The median trial's, averaged over cases."""
    baseline_only: list[str]
    candidate_only: list[str]
    changed_cases: list[str]
    """Left out, like the last two, because their input or criteria differ."""
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in data.items():
            if isinstance(value, Change):
                data[name] = asdict(value) | {"difference": value.difference}
            elif isinstance(value, list | tuple):
                data[name] = list(value)
            elif name.endswith("_paths"):
                data[name] = [{"case_id": case, "path": list(path), "trials": n} for case, path, n in _flat(value)]
        data["cases"] = {
            case: {"baseline": {"passed": b[0], "total": b[1]}, "candidate": {"passed": c[0], "total": c[1]}}
            for case, (b, c) in self.cases.items()
        }
        return data

    def summary(self) -> str:
        """The verdict and what changed, in a screenful of plain text."""
        before, after = (percent(rate or 0.0) for rate in (self.success_rate.baseline, self.success_rate.candidate))
        lines = [
            f"{self.status.upper()}: success {before}% -> {after}%, {_points(self.difference)} points "
            f"(95% CI {_span(self.ci)}) on {count(len(self.cases), 'case')}"
        ]
        if len(self.cases) > 1:
            lines.append(f"On new cases like these: {_span(self.ci_new_cases)} points")
        lines += self._spending()
        for label, names in (("Regressed", self.regressed_cases), ("Improved", self.improved_cases)):
            lines += _section(label, [self._case_row(name) for name in names])
        lines += ["", *self._behavior()]
        left_out = [
            f"Left out, {why}: {listing(names)}"
            for why, names in (
                ("only in the baseline", self.baseline_only),
                ("only in the candidate", self.candidate_only),
                ("input or criteria changed", self.changed_cases),
            )
            if names
        ]
        if notes := [*left_out, *(printable(note, 400) for note in self.notes)]:
            lines += ["", *notes]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()

    def _case_row(self, name: str) -> str:
        before, after = (f"{passed}/{total}" for passed, total in self.cases[name])
        return f"{printable(name, 40)}   {before} -> {after}"

    def _spending(self) -> list[str]:
        parts = [
            f"{label} {show(change.baseline)} -> {show(change.candidate)}"
            + ("" if change.relative is None else f" ({change.relative:+.0%})")
            for label, change, show in (
                ("tokens in", self.input_tokens, _whole),
                ("out", self.output_tokens, _whole),
                ("cost", self.cost, _price),
                ("latency", self.latency_ms, duration),
            )
            if change.baseline is not None and change.candidate is not None
        ]
        return [f"Per trial: {', '.join(parts)}"] if parts else []

    def _behavior(self) -> list[str]:
        if not self.behavior_changed:
            return ["No change in behaviour was detected."]
        where = self.behavior_changed_cases
        lines = [f"Behaviour changed in {listing(where)}" if where else "Behaviour changed, a little in many cases"]
        for label, paths in (
            ("Paths that appeared", self.appeared_paths),
            ("Paths that vanished", self.vanished_paths),
        ):
            rows = [
                f"{printable(case, 40)}   {count(n, 'trial')}   {printable(' > '.join(path), 70) or '(no tools)'}"
                for case, path, n in _flat(paths)
            ]
            lines += _section(label, rows)[1:]
        return lines


def _flat(paths: Paths) -> list[tuple[str, tuple[str, ...], int]]:
    rows = [(case, path, n) for case, found in paths.items() for path, n in found.items()]
    return sorted(rows, key=lambda row: -row[2])


def _section(label: str, rows: Sequence[str]) -> list[str]:
    more = [f"... and {len(rows) - _MOST_ROWS:,} more"] * (len(rows) > _MOST_ROWS)
    return ["", f"{label}:", *(f"  {row}" for row in [*rows[:_MOST_ROWS], *more])] if rows else []


def _price(cost: float) -> str:
    """One trial's cost needs more digits than a run's."""
    return f"${cost:.3g}" if 1e-4 <= cost < 1 else dollars(cost)


def _whole(number: float) -> str:
    return f"{number:,.0f}"


def _points(share: float) -> str:
    return f"{'-' if share < 0 else '+'}{percent(abs(share))}" if abs(share) > 1e-12 else "0.0"


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(_points, interval))
