"""A trial's exchanges, to and from the packed text in its line."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from .._calls.dialects import redact_body
from .._identity.secrets import Redactor
from .._records.exchange import Exchange, RequestDigests
from .repeats import Packer, unpack

_DEFAULTS = {field.name: field.default for field in fields(Exchange)}


def with_exchanges(line: str, exchanges: Sequence[Exchange], redact: Redactor) -> str:
    """A trial's finished line with its exchanges. They are masked first: a mask in packed text would ruin it."""
    packed = ""
    if exchanges:
        digests = {text: digest for one in exchanges for text, digest in zip(one.sent, one.request.parts, strict=True)}
        parts = Packer(lambda text: {"digest": digests[text], "json": redact(text)})
        objects = [_exchange_object(exchange, parts, redact) for exchange in exchanges]
        packed = base64.b64encode(zlib.compress(json.dumps(objects, separators=(",", ":")).encode(), 3)).decode()
    return f'{line[:-1]},"exchanges":"{packed}"}}'


def _exchange_object(exchange: Exchange, parts: Packer, redact: Redactor) -> dict[str, Any]:
    body, changed = redact_body(exchange.dialect, exchange.content_type, exchange.body, redact)
    if changed:
        exchange = replace(exchange, redacted=True)
    found = {name: value for name, value in vars(exchange).items() if name != "sent" and value != _DEFAULTS[name]}
    request = {"exact": exchange.request.exact, "pieces": parts.pack(exchange.sent)}
    return found | {"request": request, "url": redact(exchange.url), "body": body.decode("utf-8", "surrogateescape")}


def exchanges_from(line: dict[str, Any]) -> tuple[Exchange, ...]:
    try:
        objects = json.loads(zlib.decompress(base64.b64decode(line["exchanges"])))
    except zlib.error as error:
        raise ValueError(str(error)) from None
    requests = unpack(found["request"].get("pieces", ()) for found in objects)  # version 2 has none
    return tuple(map(_exchange_from, objects, requests))


def _exchange_from(found: dict[str, Any], parts: list[dict[str, str]]) -> Exchange:
    found["request"] = RequestDigests(found["request"]["exact"], tuple(part["digest"] for part in parts))
    found |= {"sent": tuple(part["json"] for part in parts), "body": found["body"].encode("utf-8", "surrogateescape")}
    return Exchange(**{name: value for name, value in found.items() if name in _DEFAULTS})
