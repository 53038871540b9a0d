"""Secrets that are known by their value, and a search for them that stays quick when they are many."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

LONG = 16
"""A credential of this length is taken to be no ordinary word, and is masked wherever it stands."""
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_.-]+")
_BLOCK = 8
_BLOCKS = re.compile(f".{{{_BLOCK}}}", re.DOTALL)
_FEW = 16
_GENERATION = 5_000


class Values:
    """Each secret is looked for by its core: its longest part that JSON, ``repr`` and URLs all leave as it is.

    A text that holds a long core has one of the core's last eight blocks at a multiple of eight. So one pass over the
    text's own blocks finds any number of cores.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.cores: dict[str, str] = {}
        self.longest = 0
        self._by_block: dict[str, list[str]] = {}
        self._unindexed: list[str] = []
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        if secret in self.cores:
            return
        core = self.cores[secret] = max(_NEVER_ESCAPED.findall(secret), key=len, default="")
        self.longest = max(self.longest, len(secret))
        if len(core) < LONG or len(self.cores) <= _FEW:
            return self._unindexed.append(secret)
        for end in range(len(core), len(core) - _BLOCK, -1):
            self._by_block.setdefault(core[end - _BLOCK : end], []).append(secret)

    def likely_in(self, text: str) -> list[str]:
        """The secrets whose core is in the text."""
        candidates = self._unindexed
        if index := self._by_block:
            candidates = [*candidates, *{one for block in set(_BLOCKS.findall(text)) for one in index.get(block, ())}]
        return [secret for secret in candidates if self.cores[secret] in text] if candidates else []


class Seen:
    """The credentials that this process has sent. Some change with every request, so the oldest are forgotten."""

    def __init__(self) -> None:
        self.generations: tuple[Values, ...] = ()
        self._short: dict[str, None] = {}
        self._lock = threading.Lock()

    def add(self, secret: str) -> None:
        """Mask this secret wherever it appears."""
        with self._lock:
            if not self.generations or len(self.generations[0].cores) >= _GENERATION:
                self.generations = Values(), *self.generations[:1]
            self.generations[0].add(secret)

    def add_sent(self, credential: str) -> None:
        """Mask a credential that a request carried.

        A short one, such as ``ollama``, may be an ordinary word, so it is masked only in headers and URLs.
        """
        if len(credential) >= LONG:
            return self.add(credential)
        with self._lock:
            self._short[credential] = None
            if len(self._short) > _GENERATION:
                del self._short[next(iter(self._short))]

    def has_short(self, value: str) -> bool:
        return value in self._short


seen = Seen()


@lru_cache(maxsize=256)
def _spellings(secret: str) -> frozenset[str]:
    """A secret as it is, and as a URL, ``repr`` and JSON write it, also when one is nested in another."""
    raw = secret.encode("utf-8", "surrogatepass")
    found = {secret, secret.replace("/", "\\/"), quote(raw), quote(raw, safe=""), quote_plus(raw)}
    for _ in range(2):
        for text in list(found):
            in_json = json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
            found |= {*in_json, repr(text)[1:-1], repr(f'"{text}')[2:-1]}
    return frozenset(found)


def places_of(secret: str, text: str) -> Iterator[tuple[int, int]]:
    for spelling in _spellings(secret):
        end = 0
        while (start := text.find(spelling, end)) >= 0:
            end = start + len(spelling)
            yield start, end
