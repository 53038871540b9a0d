"""Give each trial its own copy of a folder, and remove it when the trial ends."""

import asyncio
import hashlib
import os
import tempfile
import uuid
import weakref
from concurrent.futures import Future, wait
from pathlib import Path

from entropy_core.errors import AdapterError, UsageError
from entropy_core.records.error import RunError
from entropy_core.records.run import AgentRun
from entropy_core.runtime.current import current_trial
from entropy_core.runtime.threads import DaemonExecutor, run_in_thread
from entropy_core.tracing.builder import TraceBuilder
from entropy_core.tracing.conversation import Conversation
from entropy_core.tracing.scope import active_scope

from ._copying import copy_folder, entries, remove_folder


class Workspace:
    """A folder of the user's. ``entropy_core.sdk.find_workspace`` gives it, and describes it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not (isinstance(folder, str | os.PathLike) and os.path.isdir(folder)):
            raise UsageError(f"The workspace {str(folder)!r} is not a folder. Give the one that each trial is to copy.")
        self.folder = Path(folder).resolve()
        try:
            entries(self.folder)
        except OSError as error:
            raise UsageError(self._failure(error)) from None

    def digest(self) -> str:
        whole = hashlib.sha256()
        for path, source, link in entries(self.folder):
            if {".git", "__pycache__"}.isdisjoint(path.parts):  # reading a folder with git or Python changes these
                whole.update(os.fsencode(f"{path}\0{link}\0"))
                if link is None and source.is_file():
                    with source.open("rb") as file:
                        whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()

    async def copy(self, builder: TraceBuilder) -> Path:
        # An agent that the trial's own agent calls has a conversation that ends before the checks, so use the trial's.
        scope, key = active_scope.get(), f"copy of {self.folder}"
        of_the_trial = scope.builder if scope is not None else None
        conversation = (of_the_trial or builder).conversation
        if key not in conversation.state:
            conversation.state[key] = self._start_copy(conversation)
        try:
            with builder.waiting():
                copy: Path = await asyncio.shield(asyncio.wrap_future(conversation.state[key]))
        except OSError as error:  # such as a full disk, which says nothing of the agent
            failure = RunError(type="NotCopied", message=self._failure(error), kind="access")
            raise AdapterError(failure.message, AgentRun(error=failure)) from None
        if of_the_trial is not None:  # a judge's copy must not take the place of the agent's
            vars(current_trial()).setdefault("workspace", copy)
        return copy

    def _start_copy(self, conversation: Conversation) -> Future[Path]:
        # A replay knows a UUID for fresh wherever it stands, also in a name that a program makes of this path.
        parent = Path(tempfile.gettempdir(), f"entropy-{uuid.uuid4()}").resolve()

        def make() -> Path:
            parent.mkdir(0o700)
            copy_folder(self.folder, parent / "workspace")
            return parent / "workspace"

        def remove() -> None:
            wait([making])
            remove_folder(parent)
            at_exit.detach()

        making = DaemonExecutor().submit(make)
        at_exit = weakref.finalize(making, remove_folder, parent)  # in case Ctrl-C cuts the clean-up short
        conversation.on_close(lambda: run_in_thread(remove))
        return making

    def _failure(self, error: OSError) -> str:
        return f"The workspace {self.folder} cannot be copied: {error}."
