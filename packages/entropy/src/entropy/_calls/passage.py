"""The way of a request that a tap has caught: into a trial's record, through its interceptors, and to the provider."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._records.error import describe
from .._records.routes import is_embedding, unread_api
from . import strays
from .builder import active_branch, open_builder
from .dialects import PromptReader, dialect_for
from .embeddings import Embedding, embedding_model
from .interceptors import Interceptor, InterceptorFailed, ModelReply, ModelRequest, overriding
from .sending import Link, Sender, beneath_a_tap
from .trial_calls import TrialCalls, active_calls, active_pool
from .unread import UnreadCall, unread_request
from .wire_call import WireCall


def may_call_a_model(method: str, path: str) -> bool:
    """Whether a request may be a model call which no other tap has."""
    if method != "POST" or beneath_a_tap.get():
        return False
    return bool(dialect_for(path) or is_embedding(path) or unread_api(path))


def catch(origin: str, path: str, body: bytes) -> Passage | Embedding | UnreadCall | None:
    """The passage for a request, or ``None`` if it is to be left alone. ``origin`` is its scheme and host."""
    calls = active_calls.get()
    if calls is not None and not calls.wire:
        return None
    calls = None if calls is None or calls.outlived() else calls
    if (dialect := dialect_for(path)) is None and is_embedding(path):
        model = embedding_model(path, body)
        if model and calls is None:
            strays.report_model_call()
        return Embedding(calls, model) if model and calls is not None else None
    if dialect is None or (prompt := (calls or PromptReader()).read(dialect, path, body)) is None:
        return _catch_unread(calls, origin.partition("//")[2], path, body)
    if calls is None or strays.is_anothers(calls, prompt):
        strays.report_model_call()
        strays.tell_interceptors(prompt)
        return None
    calls.refuse_if_abandoned()
    call = WireCall(prompt, origin + path, origin.partition("//")[2], calls.caller, calls.turn)
    call.branch, call.pool = active_branch.get(), active_pool.get()
    if (builder := open_builder(calls)) is not None:
        builder._see(call)
    calls.seen.append(call)
    return Passage(calls, call, body, calls.interceptors if builder is None else builder._interceptors)


def _catch_unread(calls: TrialCalls | None, host: str, path: str, body: bytes) -> UnreadCall | None:
    if (found := unread_request(host, path, body)) is None:
        return None
    api, prompt = found
    if calls is None:
        strays.report_model_call()
        strays.tell_interceptors(prompt)
        return None
    calls.refuse_if_abandoned()
    builder = open_builder(calls)
    strays.tell_interceptors(prompt, calls.interceptors if builder is None else builder._interceptors)
    return UnreadCall(calls, builder, api, prompt.model)


class Passage:
    def __init__(self, calls: TrialCalls, call: WireCall, body: bytes, interceptors: tuple[Interceptor, ...]) -> None:
        self._calls, self._call, self._body, self._interceptors = calls, call, body, interceptors

    async def through(self, link: Link) -> Any:
        """The response for the client to give its caller."""
        call = self._call
        try:
            if self._interceptors:
                await self._intercept(link)
            else:
                await Sender(self._calls, call, link).send(whole=not call.prompt.stream)
        except BaseException as error:
            call.cancelled = isinstance(error, asyncio.CancelledError)
            if call.cancelled:
                call.error = call.fault = None  # those were of an earlier try
            call.end(describe(error))
            raise
        if call.status is not None and 300 <= call.status < 400:  # the client follows it with a new request
            call.repeated = True
        strays.note_task(self._calls)
        if not call.following:
            call.end()
        return link.response

    async def _intercept(self, link: Link) -> None:
        call, outer = self._call, self._interceptors
        request = ModelRequest(call.prompt, call.host, self._body, call.caller, call.turn)
        given: ModelReply | None = None
        for depth, interceptor in enumerate(self._interceptors):
            if given := await self._ask(link, interceptor.before_model, request):
                call.served, outer = True, self._interceptors[:depth]
                if given.recorded:
                    await self._show(link, self._interceptors[depth + 1 :], request, replace(given, cut=False))
                await link.waits.sleep(0)  # parallel work takes turns at a real call too
                break
        readers = overriding(outer, "after_model")
        if given is None:
            await Sender(self._calls, call, link).send(whole=bool(readers) or not call.prompt.stream)
            if call.fault is not None or call.status is None or 300 <= call.status < 400:
                return
        for interceptor in reversed(readers):
            reply = given or ModelReply(call.body, call.status or 200, call.content_type)
            given = await self._ask(link, interceptor.after_model, request, reply) or given
        if given is not None:
            call.replace(given)
            await link.serve(given)

    async def _show(self, link: Link, inner: tuple[Interceptor, ...], request: ModelRequest, reply: ModelReply) -> None:
        """Ask the interceptors all that they would be asked of a real call, and ignore their answers."""
        if inner and not await self._ask(link, inner[0].before_model, request):
            await self._show(link, inner[1:], request, reply)
            await self._ask(link, inner[0].after_model, request, reply)

    async def _ask(self, link: Link, method: Callable[..., Any], *arguments: Any) -> ModelReply | None:
        try:
            given = await link.waits.resolve(method(*arguments))
            if not isinstance(given, ModelReply | None):
                raise TypeError(f"it returned a {type(given).__name__}, not a ModelReply or None")
        except Exception as error:
            self._calls.broken = f"{method.__qualname__} raised {describe(error)}"
            raise InterceptorFailed(self._calls.broken) from error
        return given
