"""Find the recorded call that a request repeats. Replays, forks and checks all build on this."""

import threading
from hashlib import blake2b

from entropy_core.intercepting.interceptors import Interceptor, ModelReply, ModelRequest
from entropy_core.records.exchange import Exchange
from entropy_core.runtime.current import TrialContext

from ..dialects import Prompt
from .order import ReplyOrder
from .recording import Recording
from .sameness import Difference, Sameness
from .tokens import Evidence

FORKED = "forked"  # in a run's metadata: each call at which it took a fresh seed, and that seed
_NO_PAUSE = {"retry-after-ms": "1"}  # the wait for a recorded failure to pass is not worth repeating


def fresh_seed(*parts: object) -> int:
    """A seed for where a trial goes live. The suite's own will not do: the recorded trial may have had that one.

    Args:
        *parts: What makes it differ from every other.
    """
    return int.from_bytes(blake2b(" ".join(map(str, parts)).encode(), digest_size=8).digest()) >> 1


class Matcher(Interceptor):
    """Gives the new trial the recorded one's seed, and keeps track of which recorded calls it has repeated."""

    def __init__(self, recording: Recording, trial: TrialContext, evidence: Evidence) -> None:
        self._recording, self._exchanges, self._trial = recording, recording.exchanges, trial
        self._kept = self._keeps()
        self._sameness = Sameness(recording, evidence)
        self._unclaimed = list(range(len(self._exchanges)))
        self._order = ReplyOrder(self._exchanges[: self._kept])
        self._lock = threading.RLock()
        self._recorded_run = recording.trial.run  # of a logged trial, each asking reads the file
        if recording.trial.seed is not None:
            trial.reseed(recording.trial.seed)

    def _keeps(self) -> int:
        """How many of the first exchanges are to be served."""
        return len(self._exchanges)

    def _match(self, request: ModelRequest) -> int | None:
        """Find the recorded call with the same request, and mark it as used."""
        now = request.prompt.digests
        own = [at for at in self._unclaimed if self._exchanges[at].caller == request.caller]
        for at in sorted(own, key=lambda at: self._exchanges[at].request.exact != now.exact):
            if (found := self._explained(at, request)) is not None:
                return self._claim(at, request, found)
        # Some frameworks tell a later agent what parallel ones did, in an order that a millisecond can decide.
        for at in filter(self._order.follows_parallel_calls, own):
            one = self._exchanges[at]
            if _only_texts_moved(one, request.prompt) and self._sameness.same_place(one, request):
                return self._claim(at, request, Difference())
        return None

    def _explained(self, position: int, request: ModelRequest) -> Difference | None:
        one, now = self._exchanges[position], request.prompt.digests
        if one.request.exact != now.exact and len(one.request.parts) != len(now.parts):
            return None
        found = self._sameness.compare(one, request)
        return found if found.explained else None

    def _claim(self, position: int, request: ModelRequest, found: Difference) -> int:
        self._sameness.accept(self._exchanges[position], request, found)
        self._unclaimed.remove(position)
        return position

    def _nearest(self, request: ModelRequest) -> tuple[int, Difference] | None:
        """The unused recorded call that agrees with a request for the most messages, and how the two differ."""
        size = len(request.prompt.parts)

        def likeness(pair: tuple[int, Difference]) -> tuple[int, bool]:
            return min(size, len(self._exchanges[pair[0]].sent), *pair[1].parts), not pair[1].count

        own = (at for at in self._unclaimed if self._exchanges[at].caller == request.caller)
        pairs = ((at, self._sameness.compare(self._exchanges[at], request)) for at in own)
        return max(pairs, key=likeness, default=None)

    def _reply(self, position: int) -> ModelReply:
        one = self._exchanges[position]
        for forking in self._recorded_run.metadata.get(FORKED, ()):  # the recorded trial is itself a fork
            if position in self._recording.steps[forking["call"] : forking["call"] + 1]:
                self._reseed(forking["call"], forking["seed"])
        body, headers = self._sameness.reply_for_today(one), {} if one.ok else _NO_PAUSE
        return ModelReply(body, one.status or 200, one.content_type, headers, one.cut, recorded=True)

    def _continues_an_old_token(self, request: ModelRequest) -> bool:
        """Whether a request goes on from a stored conversation, which holds a token that the tools have replaced."""
        return bool(self._sameness.tokens) and '"previous_response_id":"' in request.prompt.parts[0]

    def _reseed(self, call: int, seed: int) -> None:
        self._trial.reseed(seed)
        self._trial.run_metadata.setdefault(FORKED, []).append({"call": call, "seed": seed})


def _only_texts_moved(recorded: Exchange, prompt: Prompt) -> bool:
    """Whether two requests hold the same messages, with the tools' calls and results in the same order."""
    before, now = recorded.request.parts, prompt.digests.parts
    messages = zip(now[2:], prompt.messages, strict=True)  # the settings and the tools come first
    fixed = [part for part, message in messages if message.tool_calls or message.tool_answers]
    return sorted(before) == sorted(now) and [part for part in before if part in fixed] == fixed
