"""What a trial recorded of its model calls, and whether that is enough to play it again."""

from collections.abc import Sequence

from entropy_core.records.exchange import Exchange
from entropy_core.records.run import AgentRun
from entropy_core.trials.trial import Trial

from ..dialects import Completion, read_completion

_WHO = {"agent": "", "setup": "the setup's ", "check": "a check's ", "user": "the user's "}


class Recording:
    """The model calls of one trial, in the order in which they began.

    Args:
        trial: The recorded trial.

    Attributes:
        trial: The same.
        exchanges: Its model calls.
        steps: The positions in ``exchanges`` of the agent's calls that were answered. A failed call is no step.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.exchanges: Sequence[Exchange] = trial.exchanges or ()
        self.steps = [at for at, one in enumerate(self.exchanges) if one.caller == "agent" and one.ok]

    def prefix(self, replies: int) -> int:
        """How many exchanges a fork keeps along with this many of the agent's replies.

        Args:
            replies: How many replies it keeps.
        """
        if replies < len(self.steps):
            return self.steps[replies]
        return self.steps[-1] + 1 if self.steps else 0

    def name(self, position: int) -> str:
        """Such as "call 2" or "a check's call 0". Each caller's calls count from 0.

        Args:
            position: The call's position in ``exchanges``.
        """
        caller = self.exchanges[position].caller
        return f"{_WHO[caller]}call {sum(one.caller == caller and one.ok for one in self.exchanges[:position])}"

    def reply(self, step: int) -> Completion:
        """What the model told the agent.

        Args:
            step: The number of the reply, from 0.
        """
        one = self.exchanges[self.steps[step]]
        return read_completion(one.dialect, one.content_type, one.body)


def unseen_model(run: AgentRun) -> str | None:
    """The name of a model that answered in this run, though the wire saw no call to it."""
    unseen = (call for call in run.llm_calls if call.host is None and call.error is None)
    return next((call.model or "a model" for call in unseen), None)


def is_whole(trial: Trial) -> bool:
    """Whether the record holds each of the trial's model calls, with the reply that it really got."""
    if trial.facts.lacks_calls or any(one.redacted for one in trial.exchanges or ()):
        return False
    return unseen_model(trial.run) is None


def seconds_taken(one: Exchange) -> float:
    """How long a reply took, without the waits for a provider that was failing. It is 0 if that is not known."""
    return one.ended_at - one.started_at - one.waited if one.started_at and one.ended_at else 0.0
