"""Numbers as they are written in text."""

import re
from decimal import Context, Decimal, localcontext
from functools import cache
from unicodedata import normalize

# What may stand between groups of thousands, beside a comma or a point: spaces of four widths, and apostrophes.
_GAP = r"[ \u00a0\u2009\u202f'\u2019_]"
_MINUS = r"[-\u2010-\u2013\u2212\ufe63]"
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥\u058f\u09f3\u0e3f\u20a0-\u20c0\ufdfc\uffe0\uffe1\uffe5\uffe6]|Rs\.?|USD|EUR|GBP|INR)"
_MARKUP = r"[*_`\\]{0,4}"
_NUMERAL = re.compile(
    rf"""
    (?:
        (?<![A-Za-z0-9%)])(?P<sign>{_MINUS})                  # not the dash of 3-5
        {_MARKUP}(?:{_CURRENCY}[ \u00a0]?{_MARKUP})?
    )?
    (?(sign)|(?<![A-Za-z0-9]))(?<![0-9][.,])                  # not the 2 of CO2, nor of v1.2
    (?P<digits>
        (?:[1-9][0-9]{{0,2}}(?:{_GAP}[0-9]{{3}}(?![0-9]))+|[0-9]+|(?<![\w.)])\.[0-9]+)
        (?:[.,][0-9]+)*
    )
    (?P<exponent>[eE][-+]?[0-9]{{1,4}}(?![0-9]))?
    """,
    re.VERBOSE,
)
# The power of a unit, as in m^2, m**2, s^-1 and \text{m}^{2}. Two more stars make bold type, as in is**2**.
_UNIT_POWER = re.compile(rf"(?<=[^\W\d_]|[}})])(?:\^[{{(]?{_MINUS}?[0-9]+|(?<=[a-z])\*\*-?[0-9](?![0-9.,]*\*\*|[0-9]))")
# The groups of two are India's: 1,00,000.
_WELL_FORMED = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]+)?")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．－", "0123456789.-")
_SWAP_MARKS = str.maketrans(".,", ",.")

_SCALES = {
    word: Decimal(scale)
    for scale, words in {
        "12": "dozen",
        "1e2": "hundred 百",
        "1e3": "thousand grand tausend 千",
        "1e4": "万 萬",
        "1e5": "lakh lakhs",
        "1e6": "million millions millionen millón millones milioni milhões mio mln mn",
        "1e7": "crore crores",
        "1e8": "亿 億",
        "1e9": "billion billions milliard milliards milliarde milliarden mrd bln bn",
        "1e12": "trillion trillions trn tn",
        "1e15": "quadrillion",
    }.items()
    for word in words.split()
}
_LETTERS = {"k": 3, "m": 6, "mm": 6, "mil": 6, "b": 9, "t": 12}  # as powers of ten
_PARTS = {
    "half": 2,
    "third": 3,
    "quarter": 4,
    "fifth": 5,
    "tenth": 10,
    "hundredth": 100,
    "thousandth": 1000,
    "millionth": 10**6,
}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3}
_SPACE = r"(?:[ \u00a0\u2009\u202f*_`$~]|\\[,; ]|\\text\{){0,6}"  # with Markdown's and LaTeX's marks
_SCALE = "|".join(word if word > "\u2e80" else rf"{word}(?![^\W\d_])" for word in _SCALES)
_PART = "|".join(_PARTS)
_POWER = rf"(?:\^|\*\*(?=-?[0-9]+(?![0-9.,]*\*\*)))[{{(]?(?P<NAME>(?:{_MINUS}|\+)?[0-9]{{1,4}}(?:\.[0-9]+)?)[}})]?"
ARITHMETIC = Context(prec=100, traps=[])


@cache
def _amounts() -> re.Pattern[str]:
    """A numeral, with all that stands by it and changes its value. It is slow to compile, and few runs need it."""
    return re.compile(
        rf"""
        (?P<root>(?:√|sqrt)[ ({{]{{0,2}})?
        (?P<money>(?<![A-Za-z]){_CURRENCY}[ \u00a0]?{_MARKUP})?
        {_NUMERAL.pattern}
        (?:
            {_POWER.replace("NAME", "power")}
          | (?<![0-9]/[0-9])(?<![0-9]/[0-9]{{2}})                 # not the date 1/5/2024
            (?:(?:[ ]and[ ]|[ -])(?P<over>[0-9]{{1,3}}))?
            [ ]?/[ ]?(?P<under>[0-9]+(?:[.,][0-9]+)*+)(?![0-9]|/[0-9])
          | (?ai:{_SPACE}(?:-|(?!{_SCALE})[a-z]+[ ](?=and[ ]a[ ]half(?![ -]\w)))?   # "5 hours and a half", too
                and[ -](?P<count>{"|".join(_COUNTS)})[ -](?P<mixed>{_PART})s?\b)
          | (?ai:[ -](?!quarter)(?P<part>{_PART})s?\b(?![ -](?!of\b)\w))   # not coins, nor "5 fifth graders"
        )?
        (?:{_SPACE}(?:[x×*·⋅]|\\times|\\cdot){_SPACE}10{_POWER.replace("NAME", "tens")})?
        (?P<scales>(?i:(?:{_SPACE}-?(?:{_SCALE}))*))
        (?:(?P<gap>[ \u00a0]?)(?P<letter>(?ai:{"|".join(_LETTERS)}))(?![^\W_]|[-'’]\w)(?P<coin>[ ]?{_CURRENCY})?)?
        (?P<unread>[ ]?(?:π|\\?pi\b|√|\\?sqrt|and[ ]a[ ]half(?![ -]\w)))?
        """,
        re.VERBOSE,
    )


def find_numbers(text: str, decimal: str) -> list[tuple[str, Decimal | None]]:
    """Each amount in a text with its value, or with ``None`` where it cannot be read as one number."""
    with localcontext(ARITHMETIC):
        return [(match[0], _amount(match, decimal)) for match in _amounts().finditer(_respelt(text))]


def _respelt(text: str) -> str:
    """The text with one spelling for digits, signs, fractions and powers, and without the powers of units."""
    text = text.translate(_FULL_WIDTH).replace("{,}", ",")  # the comma is LaTeX's
    text = re.sub(r"(?<=[0-9])(?=[¼-¾⅐-⅞]|\\[dt]?frac)", " ", text)
    text = re.sub(r"\\[dt]?frac\{(-?[0-9]+)\}\{([0-9]+)\}", r"\1/\2", text)
    text = re.sub(r"(?<=[0-9])⁻?[⁰¹²³⁴-⁹]+", lambda power: "^" + normalize("NFKC", power[0]), text)
    text = re.sub("[¼-¾⅐-⅞]", lambda fraction: normalize("NFKC", fraction[0]), text).replace("\u2044", "/")
    text = re.sub(r"(?i)(?<![0-9] )(?<!plus or )\b(?:minus|negative) ", "-", text)
    return _UNIT_POWER.sub("", text)


def _amount(match: re.Match[str], decimal: str) -> Decimal | None:
    value, under = _value(match["digits"], decimal), _value(match["under"] or "1", decimal)
    if value is None or under is None or match["root"] or match["unread"]:
        return None
    value = Decimal(f"{value:f}{match['exponent'] or ''}")
    if match["power"]:
        value **= _signed(match["power"])
    elif match["over"]:
        value += int(match["over"]) / under
    elif match["under"]:
        value /= under
    elif match["mixed"]:
        value += Decimal(_COUNTS[match["count"].casefold()]) / _PARTS[match["mixed"].casefold()]
    elif match["part"]:
        value /= _PARTS[match["part"].casefold()]
    if match["tens"]:
        value *= 10 ** _signed(match["tens"])
    for word in re.findall(_SCALE, match["scales"].casefold()):
        value *= _SCALES[word]
    if _is_scale(match):
        value = value.scaleb(_LETTERS[match["letter"].casefold()])
    return value.copy_negate() if match["sign"] else value


def _is_scale(match: re.Match[str]) -> bool:
    """Whether the letter after a numeral multiplies it, as in 5k, 5M and $5m. In 5m and 5 K it is a unit."""
    if not (letter := match["letter"]):
        return False
    money = match["money"] or match["coin"] or (match["sign"] and re.search(_CURRENCY, match[0]))
    return bool(money) or letter == "k" or (letter in ("K", "M", "B", "T") and not match["gap"])


def _signed(text: str) -> Decimal:
    return Decimal(re.sub(_MINUS, "-", text))


def read_number(text: str, decimal: str) -> Decimal | None:
    """The value of a text that is one numeral and nothing else."""
    match = _NUMERAL.fullmatch(text.translate(_FULL_WIDTH).strip().removeprefix("+"))
    if not match or (value := _value(match["digits"], decimal)) is None:
        return None
    return Decimal(f"{'-' if match['sign'] else ''}{value:f}{match['exponent'] or ''}")


def _value(digits: str, decimal: str) -> Decimal | None:
    digits = re.sub(_GAP, "", digits)
    if decimal == ",":
        digits = digits.translate(_SWAP_MARKS)
    return Decimal(digits.replace(",", "")) if _WELL_FORMED.fullmatch(digits) else None
