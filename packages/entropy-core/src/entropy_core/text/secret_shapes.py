"""Find the secrets in a text that are known by their look, or by what stands before them."""

import base64
import re
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase

from .secret_values import LONG, seen

Span = tuple[int, int]
_ANY_CASE = re.IGNORECASE | re.ASCII

# Fingerprints leave out what these names hold, so a further name here would change the fingerprints of old logs.
_SECRET_NAME = re.compile(
    r"(?:api[-_]?key|secret(?:[-_]?(?:access[-_]?)?key)?|password|authorization|credentials?"
    r"|(?:access|auth|bearer|api|hf|session)[-_]?token)$",
    re.IGNORECASE,
)
_CREDENTIAL_NAME = re.compile(
    r"(?:(?:refresh|private|security|bot|(?<![a-z])id)[-_]?token|(?:access|account|private|subscription)[-_]?key"
    r"|api key(?: provided)?|passwd)$",
    _ANY_CASE,
)
SIGNING_PARAMETER = re.compile(r"token|jwt|pwd|sig|(?:[\w-]*[-_])?signature", _ANY_CASE)
VAGUE_PARAMETER = re.compile(r"key|code|appid|auth", _ANY_CASE)
"""These hold a credential at one service, and plain data at the next."""

_KEY = re.compile(
    r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
    r"(?:sk-(?!SK\b)[\w-]{12,}|AIza[\w-]{30,}"  # sk-SK is Slovak
    r"|(?:gsk_|gh[pousr]_|hf_|xai-|[sr]k_live_)[A-Za-z0-9]{20,}|(?:github_pat_|xox[abpr]-)[\w-]{20,}"
    r"|eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+)",
    re.ASCII,
)
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/\w+/\w+/\w+/|discord(?:app)?\.com/api/webhooks/\d+/|api\.telegram\.org/bot)([\w:/-]{16,})",
    re.ASCII,
)
USERINFO = re.compile(r"""://(?:([^\s/:?#"<>\\{]*+:(?!\d+[?#,;'])[^\s/"<>\\{]+)|([\w.~%+=-]++))@""")
_SCHEME = re.compile(r"(bearer|basic) ([\w.~+/*-]++=*+)", _ANY_CASE)
# The end of a name that may be a secret's, up to its value. In JSON inside JSON, quotes have backslashes.
_NAMED = re.compile(
    r"(?P<end>key(?: provided)?|token|secret|passw(?:or)?d|pwd|authorization|credentials?|sig(?:nature)?"
    r"""|code|appid|auth|jwt)(?P<close>\\*+["'])? ?(?P<sign>[=:])\s*+(?:b?(?P<open>\\*+["']))?""",
    _ANY_CASE,
)
_WHOLE_NAME = re.compile(r"([?&]|&amp;|\\u0026)?([\w-]+(?: key(?: provided)?)?)$", _ANY_CASE)
_VALUE = re.compile(
    r"(?:(bearer|basic|token|bot|negotiate|api-?key) )?(?!AWS4-)"
    r"""((?:[^\s"'`\\&,;()<>\[\]{}]|\\/)++)(?![(\[{])""",
    _ANY_CASE,
)
_PLACEHOLDER = re.compile(r"(?i:your.*|token|key|x+)|\$[A-Z_]*|%s|[.*…]*|[A-Z_]*(?:KEY|TOKEN)(?:_HERE)?")
_VARIABLE = re.compile(r"[a-z]*[._][\w.]*|[a-z]*(?:key|token|secret|password|credentials?)", _ANY_CASE)
_ENOUGH = 100
_WORD = re.compile(r"[A-Za-z][a-z]*")
_RUN = re.compile(r"[A-Za-z0-9]{4,}")
_HUMP = re.compile(r"[a-z][A-Z]")

# What each pattern above needs, in a text without its case, quotes, backslashes and spaces.
_FLAT = bytes.maketrans(f"{ascii_uppercase}=_".encode(), f"{ascii_lowercase}:-".encode())
_NAME_HINT = re.compile(
    rb":(?://[^/]*?@|(?<=[deghlnsty]:)(?:(?<=(?:key|pwd|sig|jwt):)|(?<=(?:code|auth):)"
    rb"|(?<=(?:token|appid|ecret|sword|asswd|vided|ntial|tials|ature):)|(?<=ization:)))"
)
_PREFIX_HINT = re.compile(rb"-(?:(?<=(?:sk|hf)-)|(?<=(?:gh[pousr]|xai)-)|(?<=(?:live|-pat|xox.)-))")
_WORD_HINTS = b"bearer", b"basic", b"aiza", b".eyj", b"hooks", b".org/bot"
_NEEDLESS_ESCAPE = re.compile(r"\\u00[2-7]")  # Go writes & so, and Gson =


def may_have_a_shape(text: str) -> bool:
    """Quickly, whether ``shaped`` may find anything in the text, or in a string inside it at any depth of JSON."""
    flat = text.encode("utf-8", "surrogatepass").translate(_FLAT, b"\\\"' ")
    if _NAME_HINT.search(flat) or _PREFIX_HINT.search(flat) or _NEEDLESS_ESCAPE.search(text):
        return True
    return max(map(flat.find, _WORD_HINTS)) >= 0


def is_secret_name(name: object) -> bool:
    return isinstance(name, str) and _SECRET_NAME.search(name) is not None


def is_credential_name(name: str) -> bool:
    """Whether a field of this name holds a credential. Not every token is one: think of ``page_token``."""
    return is_secret_name(name[-40:]) or _CREDENTIAL_NAME.search(name[-40:]) is not None


def is_opaque(value: str, shortest: int = LONG) -> bool:
    """Whether it looks random. Words and numbers that are joined by punctuation do not, as in ``24-month-plan``."""
    return len(value) >= shortest and any(
        not run.isdigit() and (not run.isalpha() or len(_HUMP.findall(run)) > 3) for run in _RUN.findall(value)
    )


def login_in(encoded: str) -> tuple[str, str] | None:
    """The user and the password, if this is what follows ``Basic`` in a header."""
    try:
        user, colon, password = base64.b64decode(encoded, validate=True).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if colon and (user + password).isprintable() else None


def shaped(text: str) -> Iterator[Span]:
    """Where the text has secrets. The spans may overlap."""
    yield from (found.span() for found in _KEY.finditer(text))
    yield from (found.span(1) for found in _WEBHOOK.finditer(text))
    for found in USERINFO.finditer(text):
        if found[1] or is_opaque(found[2]):
            yield found.span(1 if found[1] else 2)
    for found in _SCHEME.finditer(text):
        value = found[2].rstrip(".")
        if is_opaque(value) or (len(value) >= 8 and login_in(value)) or _is_bearer_token(found[1], value):
            yield found.start(2), found.start(2) + len(value)
    done = 0
    for found in _NAMED.finditer(text):
        if found.start() >= done and (span := _named_value(text, found)):
            done = span[1]
            yield span


def _is_bearer_token(scheme: str, value: str) -> bool:
    return scheme.lower() == "bearer" and (is_opaque(value, 8) or seen.has_short(value))


def _named_value(text: str, found: re.Match[str]) -> Span | None:
    whole = _WHOLE_NAME.search(text, max(found.start() - 40, 0), found.end("end"))
    assert whole is not None
    name, in_url = whole[2], bool(whole[1]) and found["sign"] == "=" and found.end("sign") == found.end()
    if found["close"] and found["open"] and found["sign"] == ":":
        end = _closing_quote(text, found.end(), found["open"]) if is_credential_name(name) else 0
        return (found.end(), end) if end > found.end() else None
    if not (in_url or is_credential_name(name) or name == "Signature"):
        return None
    # Judge by the start: reading each value to its end would take quadratic time on a text with no spaces.
    if not (given := _VALUE.match(text, found.end(), found.end() + _ENOUGH)):
        return None
    if _PLACEHOLDER.fullmatch(value := _trimmed(given[2], in_url)):
        return None
    if in_url:
        secret = _is_secret_parameter(name, value)
    elif name.lower().endswith("authorization"):  # also a word of insurers and banks
        secret = is_opaque(value) or seen.has_short(value) or (bool(given[1]) and _is_sent(given[1], value))
    elif ("-" in name or name.endswith("provided")) and found["sign"] == ":" and not found["close"]:
        secret = _is_sent("", value)
    else:
        assigned = bool(found["open"]) or (found[0].endswith("=") and not _VARIABLE.fullmatch(value))
        secret = is_opaque(value, 8) or (assigned and len(value) >= 8)
    if not secret:
        return None
    given = _VALUE.match(text, found.end()) or given
    return given.start(2), given.start(2) + len(_trimmed(given[2], in_url))


def _trimmed(value: str, in_url: bool) -> str:
    return (value.partition("#")[0] if in_url else value).rstrip(".:")


def _is_secret_parameter(name: str, value: str) -> bool:
    if SIGNING_PARAMETER.fullmatch(name):
        return len(value) >= 8 or seen.has_short(value)
    if VAGUE_PARAMETER.fullmatch(name):
        return is_opaque(value, LONG if name.lower() == "code" else 8) or seen.has_short(value)
    return is_credential_name(name)


def _is_sent(scheme: str, value: str) -> bool:
    """Whether what follows a header's name is its value, and not the next word of a sentence."""
    return scheme.lower() == "bearer" or len(value) >= LONG or seen.has_short(value) or not _WORD.fullmatch(value)


def _closing_quote(text: str, start: int, opening: str) -> int:
    """Where a quoted value ends. Each level of nesting doubles the backslashes, and gives each quote one more."""
    own = len(opening) - 1
    for found in re.compile(rf"(?<!\\)(\\*+){opening[-1]}").finditer(text, start):
        if len(found[1]) % (2 * own + 2) == own:
            return found.end() - len(opening)
    return len(text)
