"""Repeat a marked test until its gate decides, and report it once."""

import warnings

import pytest

from entropy import Redactor, RunError, TrialContext
from entropy.sdk import Attempts

from ._figures import attach, headline
from ._phases import Phase, Phases, in_unittest_fixture
from ._settings import Settings
from ._tally import Tally

_LOOP_ERRORS = ("Event loop is closed", "different event loop", "attached to a different loop")
_LOOP_ADVICE = (
    "a client outlived its event loop, which says nothing of the agent. Make the client in a function-scoped fixture, "
    'or keep one loop with @pytest.mark.asyncio(loop_scope="session")'
)


class Repetition:
    def __init__(self, item: pytest.Function, nextitem: pytest.Item | None, settings: Settings) -> None:
        self._item, self._nextitem, self._settings = item, nextitem, settings
        self._phases, self._tally = Phases(item), Tally(item, settings)
        self._seconds = {"setup": 0.0, "call": 0.0, "teardown": 0.0}
        self._attempts = Attempts(settings.retries, settings.wire)

    def run(self) -> None:
        item = self._item
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        wait: float | None = 0.0
        with self._attempts:
            while wait is not None:
                with self._attempts.begin(TrialContext(self._settings.seed, item.nodeid, len(self._tally.trials))):
                    wait = self._attempt(wait)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def _attempt(self, wait: float) -> float | None:
        """Run the test once. Gives the seconds to wait before the next time, or ``None`` once it is reported."""
        setup = last = self._timed(self._phases.setup(after=wait))
        if setup.error is None:
            last = self._timed(self._phases.call())
        error = None if last.error is None else self._attempts.error_of(last.error)

        if error is not None and (why := self._ends_the_test(last, error)) is not None:
            self._note(last, why)
            self._finish([setup] if last is setup else [setup, last])
            return None
        if (again := self._attempts.restart_after(error)) is None:
            self._tally.add(last, error, self._attempts.finish)
            if self._tally.finished:
                ready = setup if setup.error is None else self._phases.run("setup", lambda: None)
                self._finish([ready, self._judge()])
                return None

        teardown = self._timed(self._phases.teardown(keep=self._item.parent))
        if teardown.error is None:
            return again or 0.0
        self._note(teardown, "a fixture's teardown raised, so later trials could not start clean")
        self._log(setup)
        if (wider := self._phases.teardown_wider_scopes(self._nextitem)).error is not None:
            teardown.report.sections.append(("a later teardown raised too", wider.report.longreprtext))
        self._log(teardown)
        return None

    def _ends_the_test(self, phase: Phase, error: RunError) -> str | None:
        """Why this exception is the test's own result, and no trial's."""
        assert phase.error is not None
        if isinstance(phase.error, pytest.skip.Exception | pytest.xfail.Exception):
            # After the first trial, skipping the whole test would hide the failures so far.
            return None if self._tally.trials else ""
        if any(text in error.traceback + error.message for text in _LOOP_ERRORS):
            return _LOOP_ADVICE
        if error.type == "Failed" and "pytest-timeout" in error.message and not self._times_each_call():
            return "pytest-timeout's limit is for all trials together. To limit each one, give it func_only=True"
        if (phase.call.when == "setup" or in_unittest_fixture(phase.error)) and error.kind != "provider":
            return "a fixture raised, which says nothing of the agent"
        return None

    def _times_each_call(self) -> bool:
        marker = self._item.get_closest_marker("timeout")
        return bool((marker.kwargs if marker else {}).get("func_only", self._item.config.getini("timeout_func_only")))

    def _note(self, phase: Phase, why: str) -> None:
        if why:
            done = self._tally.trials
            so_far = f"{sum(trial.passed for trial in done)}/{len(done)} trials had passed"
            phase.report.sections.append(("entropy", f"Stopped with no verdict when {so_far}: {why}."))

    def _judge(self) -> Phase:
        """The one result of the test. It goes through pytest's hooks, so an xfail mark applies to the verdict."""
        tally, settings = self._tally, self._settings
        results, verdict = tally.results, tally.verdict
        example = next(iter(tally.groups), None)
        reason = verdict.reason
        action = settings.on_inconclusive if verdict.status == "inconclusive" else verdict.status
        if verdict.status == "inconclusive" and tally.outage:
            reason = f"stopped because the provider keeps failing; {reason}"
            action = "fail" if action in ("pass", "warn") else action
        first_line = f"Gate {verdict.status.upper()}: {reason}"

        def conclude() -> None:
            if action == "warn":
                warnings.warn(pytest.PytestWarning(first_line), stacklevel=1)
            elif action == "skip":
                raise pytest.skip.Exception(first_line, _use_item_location=True)
            elif action == "xfail":
                pytest.xfail(first_line)
            elif action == "fail":
                # A trial's own exception is what xfail(raises=) and --pdb should see.
                if example and not example.undecided and example.phase.error:
                    raise example.phase.error
                pytest.fail(first_line, pytrace=False)

        summary = f"{headline(results)}, needs {settings.gate.success_rate * 100:g}%"
        attach(self._item, results, verdict, summary, seed=settings.seed, retries=results["retries"])
        if details := tally.details():
            self._item.user_properties.append(("entropy.failures", details))
        phase = self._phases.run("call", conclude)
        if phase.report.failed and phase.error is not None:
            parts = [f"{first_line}\n{headline(results)}", details]
            parts.append(f"To repeat the same values of current_trial(), pass --entropy-seed={settings.seed}.")
            if example:
                parts.append(f"Trial {example.index}:\n{example.phase.report.longreprtext}")
                phase.report.sections = example.phase.report.sections
            phase.report.longrepr = "\n\n".join(filter(None, parts))
        return phase

    def _finish(self, phases: list[Phase]) -> None:
        for phase in phases:
            self._log(phase)
        stopping = self._item.session.shouldfail or self._item.session.shouldstop
        self._log(self._timed(self._phases.teardown(keep=None if stopping else self._nextitem)))

    def _timed(self, phase: Phase) -> Phase:
        self._seconds[phase.report.when or "call"] += phase.call.duration
        return phase

    def _log(self, phase: Phase) -> None:
        phase.report.duration = self._seconds[phase.report.when or "call"]
        _mask(phase.report)
        self._item.ihook.pytest_runtest_logreport(report=phase.report)
        if phase.report.failed and phase.error is not None:
            self._item.ihook.pytest_exception_interact(node=self._item, call=phase.call, report=phase.report)


def _mask(report: pytest.TestReport) -> None:
    """Mask the failure and the captured output, which go to the terminal and to JUnit XML."""
    if report.failed or report.sections:
        redact = Redactor()
        report.sections = [(title, redact(text)) for title, text in report.sections]
        if report.failed and (masked := redact(report.longreprtext)) != report.longreprtext:
            report.longrepr = masked
