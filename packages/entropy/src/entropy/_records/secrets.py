"""Recognise API keys and clients, so that they stay out of errors and logs."""

import os
import re
from collections.abc import Iterable

MASK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(?:api[-_]?key|secret(?:[-_]?(?:access[-_]?)?key)?|password|authorization|credentials?"
    r"|(?:access|auth|bearer|api|hf|session)[-_]?token)$",
    re.IGNORECASE,
)
_ENDPOINT_NAME = re.compile(r"base_url|api_base|azure_endpoint|default_headers")
_KEY_SHAPES = re.compile(r"\b(?:sk-[\w-]{12,}|AIza[\w-]{30,})")
_KEY_IN_ERROR = re.compile(
    r"""((?:api[-_ ]?key(?: provided)?|[?&]key|authorization)['"]?\s*[=:]\s*['"]?(?:Bearer )?|Bearer )[\w.~+/*-]{8,}"""
    r"|(://)[^/\s:@]+:[^/\s@]+(?=@)",
    re.IGNORECASE,
)
_NAMED_TEXT = re.compile(r"""(["'])([\w.-]{1,80})\1: ?(?:"((?:[^"\\]|\\.)+)|'((?:[^'\\]|\\.)+))""")


def is_secret_name(name: object) -> bool:
    return isinstance(name, str) and _SECRET_NAME.search(name) is not None


def is_client(attribute_names: Iterable[str]) -> bool:
    """Whether an object with these attributes holds the settings of a connection."""
    return any(_ENDPOINT_NAME.search(name) for name in attribute_names)


class Redactor:
    """Masks the keys held in the environment, and anything shaped like a provider's key."""

    def __init__(self) -> None:
        self._known = [
            value
            for name, value in os.environ.items()
            if len(value) >= 8 and (is_secret_name(name) or name.endswith("_TOKEN"))
        ]

    def __call__(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
        return _KEY_SHAPES.sub(MASK, text) if "sk-" in text or "AIza" in text else text

    def shown(self, text: str) -> str:
        """For text that others will read: also masks what follows a name such as ``"password":`` or ``Bearer``."""
        return mask_quoted_keys(_NAMED_TEXT.sub(_mask_if_secret, self(text)))


def _mask_if_secret(pair: re.Match[str]) -> str:
    return pair[0].removesuffix(pair[3] or pair[4]) + MASK if is_secret_name(pair[2]) else pair[0]


def mask_quoted_keys(text: str) -> str:
    """Errors and reasons quote URLs, headers, data and lines of source, where a key is known by what precedes it."""
    return _KEY_IN_ERROR.sub(lambda match: (match[1] or match[2]) + MASK, text)


def redact_error(text: str) -> str:
    return mask_quoted_keys(Redactor()(text))
