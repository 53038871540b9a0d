"""A run as the baseline of a check: whether it may be one, and what each new trial begins from."""

from collections.abc import Collection, Iterable, Mapping

from entropy_core.errors import UsageError
from entropy_core.intercepting.interceptors import Interceptor
from entropy_core.records.exchange import Exchange
from entropy_core.runtime.current import TrialContext
from entropy_core.text.values import printable
from entropy_core.trials.trial import Trial
from entropy_wire.replaying.doubts import Host, hosts_named, is_among
from entropy_wire.replaying.matching import fresh_seed
from entropy_wire.replaying.recording import Recording
from entropy_wire.replaying.reusing import WENT_LIVE, Reuser
from entropy_wire.replaying.tokens import Evidence

from .._dataset.dataset import Dataset
from .._interface import Results
from .._results.marks import mark_of
from .._results.wording import listing

Key = tuple[str, int]
_MASKED = "the baseline's log had masked a secret in a reply, so the case ran fresh"


class Baseline:
    """Reads the recorded calls of the ``cases`` once.

    Raises:
        UsageError: The run could give no verdict, or a biased one.
    """

    def __init__(self, results: Results, cases: Dataset, live: str | Iterable[str], varies: Iterable[str]) -> None:
        ids = {case.id for case in cases}
        self.results, self.live = results, hosts_named(live)
        self.trials = {(trial.case_id, trial.index): trial for trial in results.trials if trial.case_id in ids}
        if not self.trials:
            had = listing(list(results.cases)) or "no trials"
            raise UsageError(f"The baseline has none of these cases (it has {had}). Name a run of the same cases.")
        self.evidence = Evidence(self.trials.values(), varies)
        self.fresh: dict[str, str] = {}  # the cases that reuse nothing, and why
        self.calls: dict[Key, int] = {}  # ``count_replies`` of each trial
        self._urls: set[str] = set()
        for key, trial in self.trials.items():
            exchanges = trial.exchanges or ()
            self.calls[key] = count_replies(exchanges)
            self._urls.update(one.url for one in exchanges if one.url)
            if any(one.redacted for one in exchanges):  # to redraw only that trial would choose by what it said
                self.fresh[trial.case_id] = _MASKED
        if not any(self.calls.values()):
            if reason := next((one.reason for one in self.trials.values() if one.run.error), None):
                raise UsageError(
                    f"The baseline has no recorded model replies to reuse, and a trial of it ended with "
                    f"{printable(reason, 300)}. Mend that, and run the baseline again."
                )
            raise UsageError(
                "The baseline has no recorded model replies to reuse. A version 1 log holds none, nor does an imported "
                "run, one made with the wire off, or one whose agent was not seen to call a model over HTTP. Run the "
                "baseline again, or run the new agent afresh and compare the two runs."
            )
        _require_unchosen(results, cases)

    def notes(self) -> list[str]:
        unused = (host for host in self.live if not any(is_among(url, [host]) for url in self._urls))
        names = sorted(printable(f"{name}:{port}" if port else name) for name, port in unused)
        return [
            f"The baseline made no model call to {name}, which is to stay live. Check its spelling." for name in names
        ]


def count_replies(exchanges: Iterable[Exchange]) -> int:
    """The replies that the agent and its user had."""
    return sum(one.ok and one.caller in ("agent", "user") for one in exchanges)


def _require_unchosen(results: Results, cases: Dataset) -> None:
    info = results.run_info
    if any(choice.by_trials for choice in info.choices) or not (info.trials or info.reuse):
        raise UsageError(
            "The baseline's trials were chosen, as by --failed, a fork or entropy try, and trials that were chosen for "
            "their bad luck look better the next time. Check against a whole run."
        )
    if any(choice.by_trials for choice in cases.choices):
        raise UsageError(
            "These cases were chosen by their failures, and such cases look better the next time. Check all the "
            "cases, or choose them by id or tag."
        )


def begin(
    recorded: Mapping[Key, Trial],
    fresh: Mapping[str, str],
    evidence: Evidence,
    live: Collection[Host],
    wait: bool,
    trial: TrialContext,
) -> Interceptor:
    """The interceptor of a new trial. One with no record to begin from runs fresh."""
    old = recorded.get((trial.case_id, trial.index))
    seed = fresh_seed("check", trial.seed, old and mark_of(old))
    if old is not None and trial.case_id not in fresh:
        return Reuser(Recording(old), trial, evidence, live, wait, seed)
    trial.reseed(seed)
    trial.run_metadata[WENT_LIVE] = fresh.get(trial.case_id, "")
    return Interceptor()
