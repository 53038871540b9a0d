"""Stop each variant of an experiment once it is shown to be worse than the first, or no worse by a margin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from entropy_core.engine.collector import Collector
from entropy_core.engine.scheduler import Batch

from .._analysis.margin import is_no_worse, is_settled
from .._analysis.pairing import Paired
from .._results.outcomes import may_have_passed, surely_passed
from .._stats.paired import Flips, count_flips, total

_NO_FLIPS = Flips(0, 0, 0)


@dataclass
class _Variant:
    collector: Collector
    rounds: range = range(0)  # its latest batch
    # Against the first variant, with unknown outcomes counted against this one, and in its favour.
    least: Flips = _NO_FLIPS
    most: Flips = _NO_FLIPS


@dataclass(frozen=True)
class MarginRule:
    margin: float
    judged: Sequence[int]  # the positions of the cases that are not in quarantine

    def batches(self, runs: Sequence[Collector], trials: int, slots: int) -> Iterator[Batch]:
        first = _Variant(runs[0])
        # A resumed variant is judged on all that it has, and not on how it began.
        unsettled = [_Variant(run, range(min(run.rounds_logged, trials))) for run in runs[1:]]
        while unsettled:
            first.rounds = range(first.rounds.stop, max(one.rounds.stop for one in [first, *unsettled]))
            yield {one.collector: one.rounds for one in [first, *unsettled]}
            unsettled = [one for one in unsettled if self._needs_more(runs, one, trials)]
            stride = max(1, slots // (len(first.collector.cases) * (1 + len(unsettled))))
            end = min(min((one.rounds.stop for one in unsettled), default=0) + stride, trials)
            for one in unsettled:
                one.rounds = range(one.rounds.stop, max(one.rounds.stop, end))
        runs[0].stopped_early = first.rounds.stop < trials and runs[0].has(range(first.rounds.stop))

    def _needs_more(self, runs: Sequence[Collector], variant: _Variant, trials: int) -> bool:
        pair, rounds = (runs[0], variant.collector), variant.rounds
        if not all(run.has(rounds) for run in pair):
            return False
        old, new = ([trial for case in self.judged for trial in run.judged(case, rounds)] for run in pair)
        variant.least = total([variant.least, count_flips(map(may_have_passed, old), map(surely_passed, new))])
        variant.most = total([variant.most, count_flips(map(surely_passed, old), map(may_have_passed, new))])
        settled = is_settled(variant.least, variant.most, self.margin, len(runs))
        if settled and not (is_no_worse(variant.least, self.margin) and self._has_an_open_case(pair, rounds.stop)):
            variant.collector.stopped_early = rounds.stop < trials
            return False
        return rounds.stop < trials

    def _has_an_open_case(self, pair: tuple[Collector, Collector], rounds: int) -> bool:
        """Whether a case has gone from all passes to none, and more rounds could confirm that or clear it."""
        before, after = ({str(case): run.judged(case, range(rounds)) for case in self.judged} for run in pair)
        pairs = Paired(before, after, anytime=True).at_worst()
        return bool(pairs.collapsed(1)) and not pairs.regressed()
