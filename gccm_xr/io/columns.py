"""Turn a CSV file's text into numbers, refusing what could be read in two ways."""

import re
from collections.abc import Collection
from itertools import islice

import numpy as np
import pandas as pd

_MISSING = {
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "<na>", "\\n", "missing"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#null!"),
}
_MINUS = "\N{MINUS SIGN}"
_GROUPING = r"[.,\s'\N{RIGHT SINGLE QUOTATION MARK}]"
# Anything a person would call a number, with its grouping, currency, per cent or brackets.
_NUMBER_LIKE = re.compile(
    rf"[-+{_MINUS}(<>$€£¥\s]*"
    rf"((\d{{1,3}}({_GROUPING}\d{{2,3}})*{_GROUPING}\d{{3}}|\d+)"
    r"([.,]\d*)?|[.,]\d+|inf(inity)?)(e[-+]?\d+)?[-)%$€£¥\s]*",
    re.IGNORECASE,
)
_ONE_MARK = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TRUTH = re.compile("true|false", re.IGNORECASE)
_CODE = re.compile(r"0\d+")
_INTEGER = re.compile(r"-?[1-9]\d{0,17}|0")


def is_number_like(cell: str) -> bool:
    """Whether a cell shows a number in any convention."""
    return _NUMBER_LIKE.fullmatch(cell) is not None


def typed_columns(
    cells: pd.DataFrame,
    *,
    comma_separated: bool,
    id: str | None,
    text: Collection[str],
    na_values: Collection[str],
    decimal: str | None,
    thousands: str | None,
) -> pd.DataFrame:
    """Give each column of ``cells``, whose index is the line number, its type."""
    missing = _MISSING | {str(value).lower() for value in na_values}
    filled = {
        name: column[[cell.lower() not in missing for cell in column.tolist()]]
        for name, column in cells.items()
        if name != id and name not in text
    }
    numeric = {
        name: _replaced(column, _MINUS, "-")
        for name, column in filled.items()
        if _holds_numbers(column)
    }
    if decimal is None:
        decimal = {".": ",", ",": "."}.get(thousands or "") or _decimal_mark(
            list(numeric.values()), comma_separated
        )

    typed = {}
    for name, column in cells.items():
        if name in numeric:
            typed[name] = _numbers(numeric[name], decimal, thousands).reindex(cells.index)
        elif name in filled and _all_match(filled[name], _TRUTH) and len(filled[name]):
            typed[name] = (filled[name].str.lower() == "true").astype(int).reindex(cells.index)
        elif name == id and _all_match(column, _INTEGER):
            typed[name] = column.astype(np.int64)
        else:  # "NA" may be Namibia, so only an empty cell is missing text
            typed[name] = column.where(column != "", None)
    return pd.DataFrame(typed)


def _all_match(column: pd.Series, pattern: re.Pattern[str]) -> bool:
    return all(map(pattern.fullmatch, column.tolist()))


def _replaced(column: pd.Series, old: str, new: str) -> pd.Series:
    if old == new or old not in "".join(column.tolist()):
        return column
    return column.map(lambda cell: cell.replace(old, new))


def _holds_numbers(column: pd.Series) -> bool:
    """Mostly numbers, and not codes such as 01001, whose leading zeros matter."""
    cells = column.tolist()
    if all(map(str.isdigit, cells)) and any(map(_CODE.fullmatch, cells)):
        return False
    half = (len(cells) + 1) // 2
    return len(list(islice(filter(_NUMBER_LIKE.fullmatch, cells), half))) == half


def _decimal_mark(columns: list[pd.Series], comma_separated: bool) -> str:
    """The mark of the first number that can be read in one way only."""
    doubt = None
    for column in columns:
        for line, cell in column.items():
            if match := _ONE_MARK.fullmatch(cell):
                if not _MAYBE_THOUSANDS.fullmatch(cell):
                    return match[1]
                if match[1] == "," or not comma_separated:
                    doubt = doubt or _cell_at(column, line)
    if doubt:
        raise ValueError(
            f"{doubt}, which may have decimals or a thousands separator; "
            "pass decimal='.' or decimal=',', and thousands= if there is one"
        )
    return "."


def _numbers(column: pd.Series, decimal: str, thousands: str | None) -> pd.Series:
    whole = r"\d++"
    if thousands:
        mark = r"\s" if thousands.isspace() else re.escape(thousands)
        whole += rf"|[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}"
    point = re.escape(decimal)
    digits = rf"(?:(?:{whole})(?:{point}\d*+)?+|{point}\d++)"
    number = re.compile(rf"[-+]?+(?:{digits}(?:[eE][-+]?\d++)?+|(?i:inf(?:inity)?))")
    if not _all_match(column, number):
        line = next(line for line, cell in column.items() if not number.fullmatch(cell))
        fix = (
            f"not a plain number with the decimal mark {decimal!r}; pass decimal= and thousands=, "
            "remove other symbols"
            if is_number_like(column[line])
            else "among numbers; remove the row if it is not data, pass na_values= if it is missing"
        )
        raise ValueError(
            f"{_cell_at(column, line)}, {fix}, or keep the column with text=[{column.name!r}]"
        )
    if thousands:
        column = column.map(lambda cell: re.sub(mark, "", cell))
    if len(column) and _all_match(column, _INTEGER):
        return column.astype(np.int64)
    return _replaced(column, decimal, ".").astype(np.float64)


def _cell_at(column: pd.Series, line: object) -> str:
    return f"column {column.name!r} has {column[line]!r} on line {line}"
