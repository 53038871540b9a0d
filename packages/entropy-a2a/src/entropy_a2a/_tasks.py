"""Send a trial's messages in one context, and follow each task to its end."""

import asyncio
from contextlib import aclosing, suppress
from copy import deepcopy
from typing import Any
from uuid import uuid4

from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Role,
    SendMessageRequest,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
)
from a2a.utils.errors import A2AError

from entropy_core.sdk import RunError, TraceBuilder, as_text, current_trial, off_the_wire

from ._parts import answer_in, as_json, parts_of, text_of
from ._remote import Connection, Remote, RequestFailed

_RUNNING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
_LONGEST_POLL_SECONDS = 1.0
_CANCEL_SECONDS = 2.0


class Context:
    """One trial's conversation with the agent."""

    def __init__(self, remote: Remote) -> None:
        self._connection, self._takes_json = Connection(remote), "application/json" in remote.card.default_input_modes
        self._id, self._task = str(uuid4()), Task()

    async def take_turn(self, input: Any, metadata: dict[str, Any], builder: TraceBuilder) -> None:
        """Send one message, and leave the answer or the error in the builder."""
        self._connection.builder, self._connection.accepted = builder, False
        if self._task.status.state not in _WAITING:
            self._task = Task()
        task, earlier = self._task, deepcopy(list(self._task.artifacts))
        task.ClearField("status")
        parts, ids = parts_of(input, self._takes_json), {"context_id": self._id, "task_id": task.id}
        message = Message(message_id=str(uuid4()), role=Role.ROLE_USER, parts=parts, **ids)
        try:
            reply = await self._send(SendMessageRequest(message=message, metadata=as_json(metadata) or None), builder)
        finally:
            builder.metadata.update(context_id=self._id, task_id=task.id or None)
        state, said = task.status.state, answer_in([(reply or task.status.message).parts], "\n")
        if reply is not None or (state == TaskState.TASK_STATE_INPUT_REQUIRED and _someone_will_reply(builder)):
            builder.output = said
        elif state == TaskState.TASK_STATE_COMPLETED:
            new = [artifact.parts for artifact in task.artifacts if artifact not in earlier]
            builder.output = said if (made := answer_in(new, "")) is None else made
        else:
            name = TaskState.Name(state).removeprefix("TASK_STATE_").title().replace("_", "")
            kind: Any = "approval" if state in _WAITING else "agent"
            builder.error = RunError(type=f"Task{name}", message=as_text(said), kind=kind)
        if builder.output is None and builder.error is None:
            builder.error = RunError(type="NoAnswer", message="the agent gave neither an artifact nor a final message")

    async def _send(self, request: SendMessageRequest, builder: TraceBuilder) -> Message | None:
        """Gives the agent's reply if that is a message. Otherwise the task has stopped running when this returns."""
        task, client = self._task, self._connection.a2a
        events: Any = client.send_message(request)
        async with aclosing(events):
            async for event in events:
                part = getattr(event, event.WhichOneof("payload"))
                self._id = part.context_id or self._id  # a server may choose its own
                if isinstance(part, Message):
                    task.ClearField("status")
                    return part
                if isinstance(part, Task):
                    task.CopyFrom(part)
                elif isinstance(part, TaskArtifactUpdateEvent):
                    task.id = part.task_id
                    self._add_artifact(part, builder)
                else:
                    task.id = part.task_id
                    task.status.CopyFrom(part.status)
                    if task.status.state in _WAITING:  # a server may keep the stream of a waiting task open
                        break
        pause = 0.05
        while task.id and (task.status.state in _RUNNING or not task.HasField("status")):
            await asyncio.sleep(pause := min(pause * 1.5, _LONGEST_POLL_SECONDS))
            task.CopyFrom(await client.get_task(GetTaskRequest(id=task.id)))
        return None

    def _add_artifact(self, update: TaskArtifactUpdateEvent, builder: TraceBuilder) -> None:
        artifacts, new = self._task.artifacts, update.artifact
        known = next((one for one in artifacts if one.artifact_id == new.artifact_id), None)
        if known is None:
            builder.emit_text("\n" * any(text_of(one.parts, "") for one in artifacts) + text_of(new.parts, ""))
            artifacts.append(new)
        elif update.append:
            builder.emit_text(text_of(new.parts, ""))
            known.parts.extend(new.parts)
        else:
            known.CopyFrom(new)

    async def close(self) -> None:
        """Cancel a task that is still open, as after a timeout, so that the agent spends no more on it."""
        try:
            if self._task.id and self._task.status.state in (*_RUNNING, *_WAITING):
                with off_the_wire(), suppress(A2AError, RequestFailed, TimeoutError):  # not every agent can
                    async with asyncio.timeout(_CANCEL_SECONDS):
                        await self._connection.a2a.cancel_task(CancelTaskRequest(id=self._task.id))
        finally:
            await self._connection.aclose()


def _someone_will_reply(builder: TraceBuilder) -> bool:
    case = getattr(current_trial(None), "case", None)
    return case is not None and (case.user is not None or builder.conversation.turn + 1 < len(case.turns))
