"""The data that the page's script draws from, within a budget of bytes.

Every trial's status is always there. Then come the cases' details, worst case first, then example traces, then the
other traces.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from entropy import Trial

from .._story import CaseStory, Story
from .._text import count, label, span, status, steps
from .traces import Timelines, dump, weight
from .tree import Tree

# A trial's letter in the grid's data: its sign, which needs no colour, and its meaning.
STATUSES = {
    "p": ("✓", "passed"),
    "r": ("○", "ran, ungraded"),
    "f": ("✕", "failed"),
    "e": ("!", "error"),
    "t": ("T", "timeout"),
    "o": ("P", "provider error"),
    "c": ("?", "check error"),
}
_LETTERS = {meaning: letter for letter, (_, meaning) in STATUSES.items()}
_DETAILS_SHARE = 0.6
_MOST_REASONS = 5
_MOST_BEHAVIORS = 20
_FEATURED = 3


class Payload:
    def __init__(self, story: Story, budget: int) -> None:
        self._story = story
        self._rows = [self._row(case) for case in story.cases]
        self.letters = {letter for row in self._rows for letter in row["cells"]}
        size = weight(self._rows)
        budget = max(budget, size + budget // 4)  # however large the grid, the worst cases keep their details
        limit = size + (budget - size) * _DETAILS_SHARE
        examples: list[list[Trial]] = []
        self.details_left_out = 0
        for case, row in zip(story.cases, self._rows, strict=True):
            if case.trials and size < limit:
                row["detail"], wanted = self._detail(case)
                size += weight(row["detail"]) + 10
                examples.append(wanted)
            elif case.trials:
                self.details_left_out += 1
        flaky = [row for row in self._rows if row["kind"] == "flaky" and "detail" in row]
        for row in sorted(flaky, key=lambda row: not row["detail"]["finding"]["confirmed"])[:_FEATURED]:
            row["featured"] = True
        self.traces = self._add_traces(examples, budget - size)

    def json(self) -> str:
        return dump({"cases": self._rows, "texts": list(self._timelines.texts), "statuses": STATUSES})

    def _row(self, case: CaseStory) -> dict[str, Any]:
        results = self._story.results
        row: dict[str, Any] = {
            "id": label(case.id, 200 if len(results.case_info) <= 1000 else 60),
            "kind": case.kind,
            "passed": case.passed,
            "cells": "".join("r" if t.passed and not case.graded else _LETTERS[status(t)] for t in case.trials),
        }
        if not case.graded:
            row["ungraded"] = True
        if case.trials and case.trials[-1].index != len(case.trials) - 1:
            row["indexes"] = [trial.index for trial in case.trials]
        if case.trials and not results.complete:
            row["missing"] = results.cases[case.id].planned - len(case.trials)
        return row

    def _detail(self, case: CaseStory) -> tuple[dict[str, Any], list[Trial]]:
        """What a case's card shows, and the trials whose traces explain it, the most telling first."""
        line, info = self._story.line, self._story.results.case_info[case.id]
        position = {trial.index: at for at, trial in enumerate(case.trials)}
        behavior_of = {trial.index: number for number, found in enumerate(case.behaviors) for trial in found.trials}
        asked = {"Input": info.input, "Expected": info.expected, "Tags": ", ".join(info.tags)}
        behaviors, reasons = case.behaviors[:_MOST_BEHAVIORS], case.reasons[:_MOST_REASONS]
        detail: dict[str, Any] = {
            "remark": line(case.remark, 300),
            "asked": [(name, line(" ".join(text.split()), 400)) for name, text in asked.items() if text],
            "figures": self._figures(case),
            "reasons": [(f"{len(trials):,}", line(text, 300), position[trials[0].index]) for text, trials in reasons],
            "behaviors": [
                (
                    f"{found.passed:,}/{len(found.trials):,}",
                    line(" → ".join(steps(found.path, 30)), 600) or "(no tools)",
                    line(" ".join(found.outcome[:1000].split()), 200),
                    position[found.trials[0].index],
                )
                for found in behaviors
            ],
            "behaviorsTitle": count(len(case.behaviors), "behaviour")
            + f", of which the {len(behaviors)} most frequent" * (len(behaviors) < len(case.behaviors)),
            "behaviorOf": [behavior_of.get(trial.index, -1) for trial in case.trials],
            "traces": {},
        }
        if rest := case.reasons[_MOST_REASONS:]:
            times = sum(len(trials) for _, trials in rest)
            detail["reasons"].append((f"{times:,}", count(len(rest), "other reason"), position[rest[0][1][0].index]))
        wanted = [trials[0] for _, trials in case.reasons[: _MOST_REASONS + 1]]
        if found := case.divergence:
            wanted[:0] = found.bad_example, found.good_example
            doubt = "No divergence found" if found.kind == "unexplained" else "Unconfirmed, may be chance"
            evidence = f"p = {found.p_value:.2g}" if found.p_value >= 0.001 else "p < 0.001"
            detail["finding"] = {
                "confirmed": found.confirmed,
                "title": "Divergence" if found.confirmed else doubt,
                "text": line(found.sentence, 600) + f" (corrected {evidence})" * found.confirmed + ".",
                "good": position[found.good_example.index],
                "bad": position[found.bad_example.index],
            }
        if case.decided:
            tree = Tree(case, behavior_of, line)
            detail["tree"] = tree.data(position)
            wanted += tree.examples
        if undecided := len(case.trials) - case.decided:
            detail["treeNote"] = f"Not drawn: {count(undecided, 'trial')} lost to provider or check errors."
        kinds = {(behavior_of.get(trial.index), trial.status): trial for trial in reversed(case.trials)}
        wanted += [*(found.trials[0] for found in behaviors), *reversed(kinds.values())]
        return detail, list(dict.fromkeys(wanted))

    def _figures(self, case: CaseStory) -> str:
        figures = self._story.results.cases[case.id]
        bits = figures["behavioral_entropy"]
        entropy = "unknown" if bits is None else f"{'at least ' * case.at_ceiling}{bits:.2f} bits"
        return f"95% CI {span(figures['success_rate_ci'])} · entropy {entropy}"

    def _add_traces(self, examples: list[list[Trial]], room: int) -> int:
        """Keep traces while there is room, taking turns among the cases, and give their number."""
        cases = {
            case.id: (case, row) for case, row in zip(self._story.cases, self._rows, strict=True) if "detail" in row
        }
        places = {trial: at for case, _ in cases.values() for at, trial in enumerate(case.trials)}
        # Many short examples say more than a few long ones.
        text_limit = min(10_000, max(500, room // (4 * sum(map(len, examples)) + 1)))
        self._timelines = Timelines(text_limit, self._story.redact)
        others = [sorted(case.trials, key=lambda trial: trial.passed) for case, _ in cases.values()]
        kept = 0
        for trial in chain(_in_turns(examples), _in_turns(others)):
            if self._timelines.size >= room:
                break
            traces = cases[trial.case_id][1]["detail"]["traces"]
            if places[trial] not in traces:
                traces[places[trial]] = self._timelines.add(trial)
                kept += 1
        return kept


def _in_turns(lists: list[list[Trial]]) -> Iterator[Trial]:
    """The first of each list, then the second of each, and so on."""
    turn = 0
    while lists := [trials for trials in lists if len(trials) > turn]:
        yield from (trials[turn] for trials in lists)
        turn += 1
