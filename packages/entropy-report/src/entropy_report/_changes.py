"""A comparison with a baseline, as the sentences and tables that HTML and Markdown share."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from entropy import Change, Comparison, printable

from ._text import count, dollars, duration, label, percent, steps, tokens

_TITLES = {
    "better": "Better than the baseline",
    "worse": "Worse than the baseline",
    "inconclusive": "Inconclusive against the baseline",
}


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: Sequence[int] = ()  # the columns that hold users' names for things
    left_out: int = 0


class Changes:
    def __init__(self, comparison: Comparison, most_rows: int) -> None:
        self._found, self._most = comparison, most_rows
        self.status, self.title = comparison.status, _TITLES[comparison.status]

    @property
    def lead(self) -> str:
        found = self._found
        before, after = (percent(rate or 0.0) for rate in (found.success_rate.baseline, found.success_rate.candidate))
        return (
            f"Success {before} → {after} on {count(len(found.cases), 'shared case')}: {_points(found.difference)} "
            f"points (95% CI {' to '.join(map(_points, found.ci))})."
        ) + f" {count(len(found.regressed_cases), 'case')} regressed." * bool(found.regressed_cases)

    @property
    def tables(self) -> list[Table]:
        found = self._found
        tables = [
            self._cases("Regressed case", found.regressed_cases),
            self._cases("Improved case", found.improved_cases),
        ]
        if found.behavior_changed:
            tables.append(self._paths("Path that appeared", found.appeared_paths))
            tables.append(self._paths("Path that vanished", found.vanished_paths))
        spending = [
            _spent("Tokens in", found.input_tokens, tokens),
            _spent("Tokens out", found.output_tokens, tokens),
            _spent("Cost", found.cost, dollars),
            _spent("Latency", found.latency_ms, duration),
        ]
        known = [row for row in spending if row[1:3] != ("unknown", "unknown")]
        tables.append(Table(("For one trial", "Baseline", "This run", "Change"), known))
        return [table for table in tables if table.rows]

    @property
    def notes(self) -> list[str]:
        found, notes = self._found, []
        if len(found.cases) > 1:
            notes.append(f"On new cases like these: {' to '.join(map(_points, found.ci_new_cases))} points.")
        if not found.regressed_cases:
            notes.append("No single case fell by more than chance explains.")
        if found.behavior_changed:
            where = _listing(found.behavior_changed_cases) or "many cases, a little in each"
            notes.append(f"Behaviour changed in {where}. A rare path may appear or vanish by chance.")
        else:
            notes.append("No change in behaviour was detected.")
        left_out = {
            "only in the baseline": found.baseline_only,
            "only in this run": found.candidate_only,
            "input or criteria changed": found.changed_cases,
        }
        notes += [f"Left out, {why}: {_listing(names)}" for why, names in left_out.items() if names]
        return notes + [printable(note, 600) for note in found.notes]

    def _cases(self, title: str, names: Sequence[str]) -> Table:
        rows = [
            (label(name, 60), *(f"{passed:,}/{total:,}" for passed, total in self._found.cases[name]))
            for name in names[: self._most]
        ]
        return Table((title, "Baseline", "This run"), rows, (0,), len(names) - len(rows))

    def _paths(self, title: str, paths: Mapping[str, Mapping[tuple[str, ...], int]]) -> Table:
        flat = sorted(((n, name, path) for name in paths for path, n in paths[name].items()), key=lambda row: -row[0])
        rows = [
            (printable(" → ".join(steps(path, 8)), 200) or "(no tools)", label(name, 60), f"{n:,}")
            for n, name, path in flat[: self._most // 2]
        ]
        return Table((title, "Case", "Trials"), rows, (0, 1), len(flat) - len(rows))


def _points(share: float) -> str:
    return f"{'−' if share < 0 else '+'}{percent(abs(share))[:-1]}" if abs(share) > 1e-12 else "0.0"


def _listing(names: Sequence[str]) -> str:
    return ", ".join(label(name, 60) for name in names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)


def _spent(title: str, change: Change, show: Callable[[float | None], str]) -> tuple[str, ...]:
    relative = "" if change.relative is None else f"{change.relative:+.0%}".replace("-", "−")
    return title, show(change.baseline), show(change.candidate), relative
