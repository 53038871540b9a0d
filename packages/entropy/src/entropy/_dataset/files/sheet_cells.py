"""The text of a sheet's cell. Where what it shows and what it stores could be graded differently, it is refused."""

import re
from datetime import date, time
from decimal import Decimal
from typing import Any

from .source import Problem, quote

_DIGITS = 15  # all that a spreadsheet keeps of a number
_PLAIN_NUMBER = re.compile(r"(?P<grouped>#,##)?(?P<whole>0+)(?:\.(?P<places>0+))?%?")
_PLAIN_TIME = re.compile(r"(?P<day>yyyy-mm-dd)? ?(?:(?P<hour>hh?):mm(?P<seconds>:ss)?)?")
_RETYPE = "Format the column as Text and type the value again"


def cell_text(cell: Any, fields: list[str], decimal: str) -> str:
    """A cell as its sheet's CSV would have it, for a column that feeds these fields."""
    value = cell.value
    if cell.data_type == "e":
        raise Problem(f"it holds the error {value}. Mend its formula, or type the value.")
    if value is None or isinstance(value, str):
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        is_amount = bool(fields) and set(fields) <= {"close_to", "tolerance"}
        return _number(value, cell.number_format, is_amount).replace(".", decimal)
    return _time(value, cell.number_format)


def _number(value: float, style: str, is_amount: bool) -> str:
    percent = "%" if "%" in re.sub(r'"[^"]*"|\\.', "", style) else ""
    number = (Decimal(f"{value:.{_DIGITS}g}") * (100 if percent else 1)).normalize()
    if not is_amount and abs(value) >= 10**_DIGITS:
        raise Problem(f"a spreadsheet keeps only {_DIGITS} digits of a number such as {number:f}. {_RETYPE}.")
    if is_amount or style.lower() in ("general", "@"):
        return f"{number:f}{percent}"
    if (plain := _PLAIN_NUMBER.fullmatch(style)) and not (plain["grouped"] and abs(number) >= 1000):
        places = len(plain["places"] or "")
        width = (number < 0) + len(plain["whole"]) + bool(places) + places
        if Decimal(shown := f"{number:0{width}.{places}f}") == number:
            return shown + percent
    raise Problem(
        f"it stores {number:f}{percent}, and its format {quote(style)} shows something else. {_RETYPE}, "
        "or format it as General."
    )


def _time(value: Any, style: str) -> str:
    plain = _PLAIN_TIME.fullmatch(style.lower().replace("\\", "").removesuffix(";@"))
    if plain and isinstance(value, date if plain["day"] else time):
        hour = f"{getattr(value, 'hour', 0):0{len(plain['hour'] or '')}}"
        clock = plain["hour"] and f"{hour}:%M{':%S' if plain['seconds'] else ''}"
        return str(value.strftime(" ".join(filter(None, [plain["day"] and "%Y-%m-%d", clock]))))
    raise Problem(
        f"it stores the date or time {value}, and not the text that was typed. {_RETYPE}, or format it as yyyy-mm-dd."
    )
