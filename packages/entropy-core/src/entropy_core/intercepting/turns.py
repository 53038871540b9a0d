"""Call the interceptors' methods that are for a whole turn or trial. A sync one runs in a thread."""

from collections.abc import Callable, Iterable
from typing import Any

from ..records.error import describe
from ..records.run import AgentRun
from ..runtime.current import TrialContext
from ..runtime.threads import call_any
from ..text.values import private_copy
from .interceptors import CannotIntercept, Interceptor, InterceptorFailed, overriding


async def before_turn(interceptors: tuple[Interceptor, ...], input: Any) -> Any:
    for interceptor in overriding(interceptors, "before_turn"):
        input = await _ask(interceptor.before_turn, input)
    return input


async def after_turn(interceptors: tuple[Interceptor, ...], run: AgentRun, errors: Iterable[BaseException]) -> AgentRun:
    for error in {id(error): error for error in errors}.values():
        for interceptor in overriding(interceptors, "on_error"):
            await _ask(interceptor.on_error, error)
    for interceptor in reversed(overriding(interceptors, "after_turn")):
        run = await _ask(interceptor.after_turn, run)
        if not isinstance(run, AgentRun):
            raise InterceptorFailed(f"{interceptor.after_turn.__qualname__} must return the run.")
    return run


def with_metadata(run: AgentRun, trial: TrialContext) -> AgentRun:
    """The run with a copy of what has been put in the trial's ``run_metadata``."""
    added = trial.run_metadata
    return run.model_copy(update={"metadata": run.metadata | private_copy(added)}) if added else run


async def finish(interceptors: tuple[Interceptor, ...]) -> str | None:
    """The first reason why the trial should not count."""
    try:
        reasons = [await _ask(interceptor.finish) for interceptor in overriding(interceptors, "finish")]
    except InterceptorFailed as error:
        return str(error)
    return next((str(reason) for reason in reasons if reason), None)


async def _ask(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return await call_any(method, *arguments)
    except CannotIntercept:
        raise
    except Exception as error:
        raise InterceptorFailed(f"{method.__qualname__} raised {describe(error)}") from error
