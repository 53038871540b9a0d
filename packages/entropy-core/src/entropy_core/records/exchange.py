"""What passed between a trial and its models, kept so that the trial can be played again."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Caller = Literal["agent", "setup", "check", "user"]
"""Who made a call: the agent, a case's setup, a check such as a judge, or what writes the user's messages."""


class RequestDigests(NamedTuple):
    """What a request said, without its text.

    Attributes:
        exact: A digest of all of it.
        parts: A digest for its settings, one for its tools, and one for each message. A version 2 log has none.
    """

    exact: str
    parts: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One model call that the wire saw, with its last reply. Tries that were sent again are not kept, nor are headers.

    Attributes:
        caller: ``"agent"``, ``"setup"``, ``"check"`` or ``"user"``.
        dialect: ``"chat"``, ``"responses"``, ``"anthropic"``, ``"gemini"``, ``"ollama"`` or ``"bedrock"``.
        request: The digests of the request.
        url: The host and the path that it went to, without the query. A version 2 log has none.
        sent: The JSON text of each of the request's ``parts``.
        status: The reply's HTTP status, or ``None`` if there was no reply.
        content_type: The reply's media type.
        body: The reply, decompressed, as far as it was read.
        ok: Whether the model answered, with no error and no broken connection.
        cut: Whether the connection broke, before the reply or in it.
        lost: Whether the provider failed it before any reply began, and no other call took its place.
        served: Whether an interceptor gave the reply, so that no model was called.
        redacted: Whether the log masked a secret in the body, which is then not what the model sent.
        turn: The turn of the conversation, from 0.
        started_at: When it began, in seconds since 1970.
        ended_at: When its reply ended, if it did.
        waited: The seconds between those two that went to tries which failed, and to waiting for the provider.
            It is below 0 if a reused reply came at once, and counts as long as it first took.
    """

    caller: Caller = "agent"
    dialect: str
    request: RequestDigests
    url: str = ""
    sent: tuple[str, ...] = field(default=(), repr=False)
    status: int | None = 200
    content_type: str = "application/json"
    body: bytes = b""
    ok: bool = True
    cut: bool = False
    lost: bool = False
    served: bool = False
    redacted: bool = False
    turn: int = 0
    started_at: float | None = field(default=None, compare=False)
    ended_at: float | None = field(default=None, compare=False)
    waited: float = field(default=0.0, compare=False)


class Retried(NamedTuple):
    """How many of a trial's calls to one host were sent again after one status, which is ``None`` for no reply."""

    host: str
    status: int | None
    times: int
