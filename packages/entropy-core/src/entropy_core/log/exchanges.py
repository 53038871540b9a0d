"""A trial's exchanges, as the packed text in its line."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from ..records.exchange import Exchange
from ..text.secrets import Redactor
from ..tracing.wire import Wire
from .repeats import Packer

_DEFAULTS = {field.name: field.default for field in fields(Exchange)}


def with_exchanges(line: str, exchanges: Sequence[Exchange], redact: Redactor, wire: Wire) -> str:
    """A trial's finished line with its exchanges. They are masked first: a mask in packed text would ruin it."""
    packed = ""
    if exchanges:
        digests = {text: digest for one in exchanges for text, digest in zip(one.sent, one.request.parts, strict=True)}
        parts = Packer(lambda text: {"digest": digests[text], "json": redact(text)})
        objects = [_exchange_object(exchange, parts, redact, wire) for exchange in exchanges]
        packed = base64.b64encode(zlib.compress(json.dumps(objects, separators=(",", ":")).encode(), 3)).decode()
    return f'{line[:-1]},"exchanges":"{packed}"}}'


def _exchange_object(exchange: Exchange, parts: Packer, redact: Redactor, wire: Wire) -> dict[str, Any]:
    body, changed = wire.mask_reply(exchange, redact)
    if changed:
        exchange = replace(exchange, redacted=True)
    found = {name: value for name, value in vars(exchange).items() if name != "sent" and value != _DEFAULTS[name]}
    request = {"exact": exchange.request.exact, "pieces": parts.pack(exchange.sent)}
    return found | {"request": request, "url": redact(exchange.url), "body": body.decode("utf-8", "surrogateescape")}
