"""Which of a program's base URLs the gateway may stand in for, and what suggests that it calls models elsewhere.

An address is never guessed. The gateway takes over a variable only if the program would have started with it, and if
we know the route that the program would have taken to it.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from entropy_core.errors import UsageError

_USUAL = {"OPENAI_BASE_URL": "https://api.openai.com/v1", "ANTHROPIC_BASE_URL": "https://api.anthropic.com"}
_MODEL_SETTING = re.compile(
    r"(?P<provider>OPENAI|ANTHROPIC|AZURE|GOOGLE|GEMINI|MISTRAL|GROQ|COHERE|CO|OPENROUTER|TOGETHER|DEEPSEEK|XAI"
    r"|FIREWORKS|CEREBRAS|PERPLEXITY|AI_GATEWAY|OLLAMA)(?:_OPENAI|_AI|_GEMINI|_VERTEX|_GENERATIVE_AI)?"
    r"_(?:(?P<key>API_KEY|AUTH_TOKEN)|BASE_URL|API_BASE|API_URL|ENDPOINT|HOST)|AWS_BEARER_TOKEN_BEDROCK"
)
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?([^\s"'#][^\r\n"'#]*)""", re.MULTILINE)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class Upstream(NamedTuple):
    """Where a variable sends the program's calls, and how they get there."""

    value: str
    proxy: str | None = None
    certificates: tuple[Path, ...] = ()


class _Unsure(Exception):
    """A variable must be left alone. The message says why, and what would change that."""


class Upstreams:
    """What a program's environment and its ``.env`` files say of its model calls.

    Attributes:
        watched: The variables that the gateway may take over.
    """

    def __init__(self, env: Mapping[str, str], argv: Sequence[str], cwd: Path) -> None:
        self._env, self._cwd, self._in_files = env, cwd, _dotenv_values(argv, cwd)
        self._settings = self._in_files | dict(env)
        self.watched: dict[str, Upstream] = {}
        self._left_alone: dict[str, str] = {}
        named = env.get("ENTROPY_WATCH", "").replace(",", " ").split()
        for variable in [*named, *_USUAL]:
            if env.get(variable, "").strip():
                try:
                    self.watched[variable] = self._upstream(variable)
                except _Unsure as unsure:
                    self._left_alone[variable] = f"{variable} was left alone, since {unsure}"
            elif variable in named:
                raise UsageError(f"ENTROPY_WATCH names {variable}, which is not set. Give its address in env= too.")

    def doubts(self, used: Collection[str], headers: Collection[str]) -> list[str]:
        """Each reason to think that a call went round the gateway, with its fix.

        Args:
            used: The variables whose addresses got a request.
            headers: The values of those requests' headers.
        """
        found = [*self._left_alone.values(), *self._other_settings(headers)]
        in_files = [variable for variable in self.watched if variable in self._in_files]
        if in_files and not set(in_files) & set(used):
            found.append(
                f"No call came to {in_files[0]}, which a .env file sets too. If the program lets that file override "
                "its environment, or does not use the variable, take it out of the file"
            )
        if not (found or self.watched):
            found.append(
                f"No base URL is set. Pass the one that the program calls, such as {_example('OPENAI_BASE_URL')}"
            )
        return found

    def _upstream(self, variable: str) -> Upstream:
        value, url = self._env[variable].strip(), httpx.URL()
        with suppress(httpx.InvalidURL):
            url = httpx.URL(value)
        if url.scheme not in ("http", "https") or not url.host:
            raise _Unsure("it is no http or https URL. Set it to one")
        if url.scheme == "https" and self._settings.get("NODE_TLS_REJECT_UNAUTHORIZED") == "0":
            raise _Unsure("the gateway checks certificates. Set NODE_EXTRA_CA_CERTS, not NODE_TLS_REJECT_UNAUTHORIZED")
        # Python's clients obey the proxy variables and Node's ignore them, so they do not tell us the route.
        proxy = self._env.get("ENTROPY_PROXY") if not self._is_exempt(url) else None
        if not proxy and (name := self._proxy_variable(url)):
            raise _Unsure(
                f"only some programs obey {name}. If this one does, set ENTROPY_PROXY to the same address. If not, add "
                f"{url.host} to NO_PROXY"
            )
        if name := self._proxy_variable(httpx.URL("http://127.0.0.1")):
            raise _Unsure(f"{name} would get the requests for EntroPy's gateway. Add 127.0.0.1 to NO_PROXY")
        trusted = (self._cwd / self._settings[name] for name in _CERTIFICATES if self._settings.get(name))
        return Upstream(value, proxy or None, tuple(trusted))

    def _proxy_variable(self, url: httpx.URL) -> str | None:
        if self._is_exempt(url):
            return None
        names = (name for name, value in self._settings.items() if value)
        return next((name for name in names if name.lower() in (f"{url.scheme}_proxy", "all_proxy")), None)

    def _is_exempt(self, url: httpx.URL) -> bool:
        """Clients differ in which spelling of NO_PROXY they read, so each that is set must list the host."""
        lists = [self._settings[name] for name in ("no_proxy", "NO_PROXY") if self._settings.get(name)]
        return bool(lists) and all(proxy_bypass_environment(url.netloc.decode(), {"no": hosts}) for hosts in lists)

    def _other_settings(self, headers: Collection[str]) -> Iterator[str]:
        """The providers' addresses that are not watched, and their keys that no watched address accounts for."""
        found = [match for name in sorted(self._settings) if (match := _MODEL_SETTING.fullmatch(name))]
        found = [match for match in found if self._settings[match[0]].strip()]
        addresses = [*self.watched, *(match[0] for match in found if not match["key"])]
        # One provider's key is often sent to another's variable. A value that two names share tells us of neither.
        values = [self._settings[match[0]].strip() for match in found]
        sent = {word for header in headers for word in header.split() if values.count(word) == 1}
        for match, value in zip(found, values, strict=True):
            name, provider = match[0], match["provider"]
            unused = f'If it does not use that, pass env={{"{name}": ""}}'
            if name in self.watched or name in self._left_alone or value in sent:
                continue
            if provider is None:
                yield f"The program has {name}, and calls to Bedrock are not watched. {unused}"
            elif not match["key"]:
                steps = [] if name in self._env else [f"copy {name} from its .env file into env="]
                steps += [] if name in _USUAL else [f"add {name} to the variable ENTROPY_WATCH"]
                step = " and ".join(steps)
                yield f"The program has {name}, which is not watched. To see those calls, {step}. {unused}"
            elif not any(address.startswith((f"{provider}_", f"GOOGLE_{provider}_")) for address in addresses):
                variable = f"{provider}_BASE_URL"
                step = "set the variable that its SDK takes an address from, and add that name to ENTROPY_WATCH"
                step = f"pass the address that it calls, such as {_example(variable)}" if variable in _USUAL else step
                yield f"The program has {name}, and no base URL for it. To see those calls, {step}. {unused}"


def _example(variable: str) -> str:
    return f'env={{"{variable}": "{_USUAL[variable]}"}}'


def _dotenv_values(argv: Sequence[str], cwd: Path) -> dict[str, str]:
    """What the program may load for itself. It is only evidence, since we cannot know whether or how it does."""
    files = [cwd / part.rpartition("=")[2] for part in argv if re.search(r"\.env(\.\w+)*$", part)]
    for folder in {cwd, *((cwd / part).parent for part in argv if os.path.isfile(cwd / part))}:
        files += [path for path in folder.glob(".env.*") if path.suffix not in (".example", ".sample", ".template")]
        files += [above / ".env" for above in (folder, *folder.parents) if os.path.isfile(above / ".env")][:1]
    values: dict[str, str] = {}
    for path in filter(os.path.isfile, files):
        with suppress(OSError):
            values |= {name: value.strip() for name, value in _ASSIGNMENT.findall(path.read_text("utf-8", "replace"))}
    return values
