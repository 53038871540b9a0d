"""A suite whose figures go into a test's report."""

from typing import Any

import pytest

from entropy import Results, Suite, current_trial, printable

from ._figures import attach, headline


class ReportingSuite(Suite):
    def __init__(self, item: pytest.Item, seed: int | None = None, **settings: Any) -> None:
        self._item, self._trial = item, current_trial(None)
        if self._trial is not None:  # with one seed, every trial of a marked test would be the same run
            seed = self._trial.seed
        elif item.config.getoption("entropy_seed") is not None:
            seed = item.config.getoption("entropy_seed")
        super().__init__(seed, **settings)

    def run(self, *args: Any, **options: Any) -> Results:
        __tracebackhide__ = True
        return self._report(super().run(*args, **options))

    async def arun(self, *args: Any, **options: Any) -> Results:
        __tracebackhide__ = True
        return self._report(await super().arun(*args, **options))

    def _report(self, results: Results) -> Results:
        if self._trial is None and results.trials:
            summary = f"{printable(results.agent_name, 60)}: {headline(results)}"
            if not results.complete:
                summary += f", INCOMPLETE ({results.planned} planned)"
            if results["ungraded_cases"]:
                summary += f", {results['ungraded_cases']} of {len(results.case_info)} cases ungraded"
            more = {key: results[key] for key in ("behavioral_entropy", "input_tokens", "output_tokens", "cost")}
            attach(self._item, results, results.verdict, summary, seed=results.seed, **more)
        return results
