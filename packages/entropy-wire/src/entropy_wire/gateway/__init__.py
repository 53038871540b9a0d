"""Show the wire the model calls of another process. This needs httpx and h11, which the adapters that use it bring."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from .server import Gateway, new_client
from .upstreams import Upstreams

_T = TypeVar("_T")


class ProgramGateway:
    """The gateway for one run of one program. ``entropy_core.sdk.find_gateway`` gives it, and describes it."""

    def __init__(self, env: Mapping[str, str], argv: Sequence[str], cwd: Path) -> None:
        self._upstreams = Upstreams(env, argv, cwd)
        self._gateway = Gateway(self._upstreams.watched)
        self.used = self._gateway.used

    def prepare(self) -> None:
        for upstream in self._upstreams.watched.values():
            new_client(upstream)

    async def serve(self, run: Callable[[Mapping[str, str]], Awaitable[_T]]) -> _T:
        async with self._gateway as gateway:
            return await gateway.serve(run(gateway.variables))

    def doubts(self) -> list[str]:
        return [*self._upstreams.doubts(self.used, self._gateway.headers), *sorted(self._gateway.doubts)]
