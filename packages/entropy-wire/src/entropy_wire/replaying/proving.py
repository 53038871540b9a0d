"""Show by replay that the agent which resumes a log is the one that began it."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from entropy_core.intercepting.interceptors import ModelReply, ModelRequest
from entropy_core.records.events import ToolCall
from entropy_core.runtime.current import TrialContext
from entropy_core.text.secrets import current_redactor
from entropy_core.text.values import as_text, brief
from entropy_core.trials.trial import Trial

from .player import DRIFTED, Replayer
from .recording import Recording, is_whole
from .sameness import PORT, Difference, changed_words, steady_part, words_in
from .tokens import Evidence

_MOST_REPLAYED = 3
_MOST_TRIED = 30  # logged trials, to find those that are whole
_MOST_READ = 200  # to learn whether a tool's result varies
_STEADY_GRADES = 5  # with so many trials of a case, a grade that none of them had is a change
_CHANGES = "changes"  # in a run's metadata: how each request differed, and in which words, if a tool could be why


class Prover(Replayer):
    """A replayer that goes on after a request has changed, so that a tool which varies hides no later edit."""

    def _beyond_the_record(self, request: ModelRequest, position: int | None) -> ModelReply | Awaitable[ModelReply]:
        nearest = self._nearest(request)
        said, changes = self._what_changed(request, nearest), self._trial.run_metadata.setdefault(_CHANGES, [])
        if nearest is None or request.caller != "agent":
            self._drift(said)
            return self._refuse(request)
        position, found = nearest
        one, prompt = self._exchanges[position], request.prompt
        changes.append([said, None if found.host or min(found.parts, default=2) < 2 else []])
        for index in found.parts:
            if index > 1 and not prompt.messages[index - 2].tool_answers:
                words = changed_words(one.sent[index], current_redactor()(prompt.parts[index]))
                changes.append([self._what_changed(request, (position, Difference(parts=[index]))), sorted(words)])
        return self._serve(request, self._claim(position, request, Difference(times=found.times, tokens=found.tokens)))


def prover(recorded: Mapping[tuple[str, int], Trial], evidence: Evidence, trial: TrialContext) -> Prover:
    return Prover(Recording(recorded[trial.case_id, trial.index]), trial, evidence)


class Proof:
    """Run the trials that ``wanted`` gives with a ``Prover``, and give them to ``take``, until none is wanted.

    Args:
        logged: The trials of the log.
        code_changed: Whether the agent's fingerprint differs, which counts only if an answer does too.
        is_written: Whether a port is written in the user's source. One that is not may differ from run to run.
    """

    def __init__(
        self, logged: Sequence[Trial], code_changed: bool = False, is_written: Callable[[str], bool] = bool
    ) -> None:
        self._logged, self._code_changed, self._is_written = logged, code_changed, is_written
        self.trials = _on_different_paths(logged)
        self._replays: dict[Trial, list[Trial]] = {trial: [] for trial in self.trials}
        self._varying: dict[Trial, bool | None] = {}  # kept, since to find it out reads many traces

    def wanted(self) -> list[Trial]:
        """The trials to replay next. One is replayed twice if the log cannot show whether a tool's result varies."""
        return [
            trial
            for trial, replays in self._replays.items()
            if not replays or (len(replays) == 1 and self._varying[trial] is None)
        ]

    def take(self, replays: Iterable[Trial]) -> None:
        for replay in replays:
            for trial in self.trials:
                if (trial.case_id, trial.index) == (replay.case_id, replay.index):
                    self._replays[trial].append(replay)
                    self._varying[trial] = self._varies(trial)

    def change(self) -> str:
        """What shows that the agent has changed, if anything does."""
        for trial in self.trials:
            if how := self._change_in(trial) or self._new_port(trial):
                return f"the agent changed. A replay of trial {trial.index} of case {brief(trial.case_id)} {how}"
        return ""

    def _change_in(self, trial: Trial) -> str | None:
        replay = self._replays[trial][0]
        changes = replay.run.metadata.get(_CHANGES, [])
        if self._varying[trial]:  # all that follows from such a result may differ too
            varied = set().union(*(words_in(_result(call)) for pair in _differing(trial, replay) for call in pair))
            changes = [change for change in changes if change[1] is None or not varied.issuperset(change[1])]
            if not changes:
                return None
        if changes:
            return f"{DRIFTED}: {changes[0][0]}"
        if replay.reason.startswith(DRIFTED):
            return replay.reason
        grades = [one.passed for one in self._logged if one.case_id == trial.case_id and not one.undecided]
        new_grade = len(grades) >= _STEADY_GRADES and replay.passed not in grades
        if new_grade or (self._code_changed and _ending(trial) != _ending(replay)):
            how = replay.reason or f"it answered {brief(replay.run.output_text)}"
            how = how if replay.path == trial.path else f"its path was {brief(' > '.join(replay.path))}"
            return f"got the same replies and ended otherwise: {how}"
        return None

    def _new_port(self, trial: Trial) -> str | None:
        if ports := set(filter(self._is_written, _ports(self._replays[trial]) - _ports([trial]))):
            ports -= _ports(self._logged[:_MOST_READ])  # an agent may spread its calls over several
        return f"went to another port, {min(ports)}, which your source names" if ports else None

    def _varies(self, trial: Trial) -> bool | None:
        """Whether the first tool's result that differed in the replay varies by itself. ``None`` if it is unknown."""
        first, *again = self._replays[trial]
        if (pair := next(_differing(trial, first), None)) is None:
            return False
        name = pair[0].name
        using = islice((one for one in self._logged if name in one.path), _MOST_READ)
        results = _results_for(_asked(pair[0], trial), using)
        if len(results) < 2:
            results = _results_for(_asked(pair[1], first), [first, *again])
        return len(set(results)) > 1 if len(results) > 1 else None


def _on_different_paths(logged: Sequence[Trial]) -> list[Trial]:
    """Up to three whole trials, which between them use the most tools, paths and cases."""
    left = [
        t for t in logged if t.facts.on_the_wire and not (t.undecided or t.facts.lacks_calls) and t.status != "timeout"
    ]
    chosen: list[Trial] = []
    for _ in range(_MOST_TRIED):
        if len(chosen) == _MOST_REPLAYED:
            break
        tools = {name for trial in chosen for name in trial.path}
        paths, cases = {trial.path for trial in chosen}, {trial.case_id for trial in chosen}
        news = [(len(set(t.path) - tools), t.path not in paths, t.case_id not in cases) for t in left]
        if not any(best := max(news, default=(0, False, False))):
            break
        if is_whole(trial := left.pop(news.index(best))):
            chosen.append(trial)
    return chosen


def _differing(logged: Trial, replay: Trial) -> Iterator[tuple[ToolCall, ToolCall]]:
    """Each call of a tool whose result differs in more than a time or a token, as it was and as it is."""
    for old, new in zip(logged.steps, replay.steps, strict=False):
        if not (isinstance(old, ToolCall) and isinstance(new, ToolCall) and old.name == new.name):
            continue
        if steady_part(_result(old), logged) != steady_part(_result(new), replay):
            yield old, new


def _results_for(asked: tuple[str, str], trials: Iterable[Trial]) -> list[str]:
    """What a tool gave for the same arguments in each of these trials, the first time."""
    results = []
    for trial in trials:
        calls = (call for call in trial.run.tool_calls if call.name == asked[0] and _asked(call, trial) == asked)
        results += [steady_part(_result(call), trial) for call in islice(calls, 1)]
    return results


def _asked(call: ToolCall, trial: Trial) -> tuple[str, str]:
    return call.name, steady_part(as_text(call.arguments), trial)


def _result(call: ToolCall) -> str:
    return call.error or as_text(call.result)


def _ports(trials: Iterable[Trial]) -> set[str]:
    """The loopback ports at which these trials' agent called a model."""
    urls = (one.url for trial in trials for one in trial.exchanges or () if one.caller == "agent")
    return {port for url in urls for port in PORT.findall(url)}


def _ending(trial: Trial) -> tuple[str, tuple[str, ...], str]:
    return trial.status, trial.path, steady_part(trial.run.output_text, trial)
