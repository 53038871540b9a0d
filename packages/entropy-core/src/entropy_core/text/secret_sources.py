"""Pick the secrets out of an environment variable, and the credentials out of a request."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from .secret_shapes import (
    SIGNING_PARAMETER,
    USERINFO,
    VAGUE_PARAMETER,
    is_credential_name,
    is_opaque,
    is_secret_name,
    login_in,
    shaped,
)
from .secret_values import LONG

_SECRET_VARIABLE = re.compile(r"(?:_(?:TOKEN|PAT|PASS|PWD)|PASSWD|PASSPHRASE)$", re.IGNORECASE)
_URL = re.compile(r"://[^\s/]*(?P<path>[^\s?#]*)")
_KEY_IN_PATH = re.compile(r"(?![0-9a-f]{40}$)[\w:-]*?[A-Za-z0-9]{20}[\w-]*")  # 40 hex digits name a commit
_CREDENTIAL_HEADER = re.compile(r"(?:key|token|auth|signature|jwt|cookie)$")
_PLAIN_HEADER = re.compile(r"idempot|websocket|page|next|continuation|partition|routing|cache|sort|client-?token")
_SCHEME = re.compile(r"(?:bearer|basic) ", re.IGNORECASE)
_PAIR = re.compile(r"""([\w.-]+)="?([^\s",;]+)""")
_NAME_OR_PATH = re.compile(r"[_./:\s]")


def in_variable(name: str, value: str) -> Iterator[str]:
    """The whole value, if its name is a secret's, and the credentials in a URL or a connection string."""
    if len(value) < 8:
        return
    # Not every `_KEY` is one: think of `SORT_KEY=created_at`.
    is_key = name.upper().endswith("_KEY") and (len(value) >= LONG or any(map(str.isdigit, value)))
    if is_key or is_secret_name(name) or _SECRET_VARIABLE.search(name):
        yield value
    parts = [value[start:end] for start, end in shaped(value)] if "=" in value else []
    parts += _in_userinfo(value)
    for url in _URL.finditer(value):
        steps = url["path"].strip("/").split("/")
        parts += [step for step in steps if _KEY_IN_PATH.fullmatch(step) and is_opaque(step)]
        if "hook" in f"{name} {url[0]}".lower() and (len(steps[-1]) >= LONG or is_opaque(steps[-1], 8)):
            parts.append(steps[-1])
    # A password that is a word, as in postgres:postgres@localhost, is masked only in its URL.
    for part in parts:
        if len(part) >= LONG or (len(part) >= 8 and not (part.isalpha() and part.islower())):
            yield from (part, unquote(part))


def in_request(url: str, headers: Iterable[tuple[object, object]], to_a_model: bool) -> Iterator[str]:
    """The credentials in a request's URL and headers, of any length."""
    if "@" in url:
        yield from map(unquote, _in_userinfo(url))
    if "?" in url:
        for name, value in parse_qsl(url.partition("?")[2].partition("#")[0]):
            if _is_credential_parameter(name, value, to_a_model):
                yield from {value, value.replace(" ", "+")}  # base64 is often put in a URL as it is
    for header, given in headers:
        name, value = _text(header).lower(), _text(given).strip()
        if _is_credential_header(name) or _SCHEME.match(value):
            yield from _in_header(name, value)


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _in_userinfo(text: str) -> Iterator[str]:
    for found in USERINFO.finditer(text):
        user, _, password = (found[1] or found[2]).partition(":")
        yield from _in_login(user, password)


def _in_login(user: str, password: str) -> list[str]:
    """A user's name is no secret, but some services take the key in its place."""
    return [part for part in (password, user if is_opaque(user) and "@" not in unquote(user) else "") if part]


def _is_credential_parameter(name: str, value: str, to_a_model: bool) -> bool:
    if VAGUE_PARAMETER.fullmatch(name):
        return to_a_model or is_opaque(value) or (len(value) >= LONG and not _NAME_OR_PATH.search(value))
    return is_credential_name(name) or SIGNING_PARAMETER.fullmatch(name) is not None


@lru_cache(maxsize=512)
def _is_credential_header(name: str) -> bool:
    return is_credential_name(name) or bool(_CREDENTIAL_HEADER.search(name) and not _PLAIN_HEADER.search(name))


def _in_header(name: str, value: str) -> Iterator[str]:
    scheme, _, rest = value.partition(" ")
    if name == "cookie" or "," in rest:  # pairs, as in Digest and in AWS's signatures, of which most are plain
        yield from (part for _, part in _PAIR.findall(value) if is_opaque(part))
    elif rest and (name.endswith("authorization") or _SCHEME.match(value)):
        yield rest.strip()
        if scheme.lower() == "basic" and (login := login_in(rest.strip())):
            yield from _in_login(*login) if login[1] else login[:1]
    elif value:
        yield value
