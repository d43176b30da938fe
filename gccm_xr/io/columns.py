"""Turn a table's text into numbers, refusing what could be read in two ways."""

import re
from collections.abc import Collection, Hashable, Iterable

import numpy as np
import pandas as pd

MISSING = {
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "<na>", "\\n", "missing"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#null!"),
}
_SPACING = r"\s'\N{RIGHT SINGLE QUOTATION MARK}"
# Anything a person would call a number, with its grouping, currency, per cent or brackets.
NUMBER_LIKE = re.compile(
    r"[-+\N{MINUS SIGN}(<>$€£¥\s]*"
    rf"((\d+|\d{{1,3}}([.,{_SPACING}]\d{{2,3}})*[.,{_SPACING}]\d{{3}})"
    r"([.,]\d*)?|[.,]\d+|inf(inity)?)(e[-+]?\d+)?[-)%$€£¥\s]*",
    re.IGNORECASE,
)
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "--.")
_LABEL = re.compile(r"[A-Za-z_]*\d\w*")  # 12 and 12A, or Earth Engine's hexadecimal index
_INTEGER = re.compile(r"-?[1-9]\d{0,17}|0")


def find_column(columns: Iterable[Hashable], name: str, argument: str) -> str:
    """The column that ``name`` means: itself, or the only one that differs just in case."""
    names = [str(column) for column in columns]
    matches = [name] if name in names else [n for n in names if n.lower() == str(name).lower()]
    if len(matches) != 1:
        raise ValueError(f"{argument}={name!r} is not a column; choose from {names}")
    return matches[0]


def typed_columns(
    cells: pd.DataFrame,
    id: str | None,
    text: Collection[str],
    missing: Collection[str],
    decimal: str | None,
    thousands: str | None,
    dots_are_decimal: bool,
) -> pd.DataFrame:
    """Give each column of ``cells``, whose index is the line number, its type."""
    typed, numeric = {}, {}
    for name, column in cells.items():
        filled = column[[cell.lower() not in missing for cell in column.tolist()]]
        is_text = name in (id, *text)
        if name == id and all(map(_INTEGER.fullmatch, column.tolist())):
            typed[name] = column.astype(np.int64)
        elif not is_text and _holds_numbers(filled.tolist()):
            is_plain = "".join(filled.tolist()).isascii()
            numeric[name] = filled if is_plain else filled.str.translate(_TYPESET)
        elif not is_text and all(cell.lower() in ("true", "false") for cell in filled):
            typed[name] = (filled.str.lower() == "true").astype(int)
        else:  # "NA" may be Namibia, so only an empty cell is missing text
            typed[name] = column.where(column != "", None)

    decimal = decimal or {".": ",", ",": "."}.get(thousands or "")
    patterns = {mark: _number_pattern(mark, thousands) for mark in decimal or ".,"}
    marks = {name: _possible_marks(column, patterns) for name, column in numeric.items()}
    certain = {possible for possible in marks.values() if len(possible) == 1}
    for name, column in numeric.items():
        mark = _settled_mark(column, certain, dots_are_decimal) if marks[name][1:] else marks[name]
        typed[name] = _numbers(column, mark, thousands)
    return pd.DataFrame(typed, index=cells.index, columns=cells.columns)


def _holds_numbers(cells: list[str]) -> bool:
    """Mostly numbers, and not codes such as 01001, whose leading zeros matter, or 12A."""
    if all(map(str.isdigit, cells)):
        return not any(cell[0] == "0" and cell[1:] for cell in cells)
    if all(map(_LABEL.fullmatch, cells)) and not all(map(NUMBER_LIKE.fullmatch, cells)):
        return False
    sample = cells[:: 1 + len(cells) // 1000]
    return 2 * sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in sample) >= len(sample)


def _grouping(decimal: str, thousands: str | None) -> str:
    return f"[{_SPACING}{re.escape(thousands or '.,'.replace(decimal, ''))}]"


def _number_pattern(decimal: str, thousands: str | None) -> re.Pattern[str]:
    group, point = _grouping(decimal, thousands), re.escape(decimal)
    whole = rf"\d++|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
    digits = rf"(?:(?:{whole})(?:{point}\d*+)?+|{point}\d++)"
    return re.compile(rf"[-+]?+(?:{digits}(?:[eE][-+]?\d++)?+|(?i:inf(?:inity)?))|{digits}-")


def _possible_marks(column: pd.Series, patterns: dict[str, re.Pattern[str]]) -> str:
    """The decimal marks with which every cell is a number."""
    cells = column.tolist()
    if marks := "".join(m for m, number in patterns.items() if all(map(number.fullmatch, cells))):
        return marks
    strays = ([not number.fullmatch(cell) for cell in cells] for number in patterns.values())
    stray = column[min(strays, key=sum)]
    raise ValueError(
        f"{_first_cell(stray)}, which is not a plain number like the rest; correct it, or pass "
        f"na_values={stray.iloc[0]!r} if it means missing, or text={column.name!r} to keep text"
    )


def _settled_mark(column: pd.Series, certain: set[str], dots_are_decimal: bool) -> str:
    """Choose for a column such as 1.234 and 12, by the marks that other columns are certain of."""
    cells = "".join(column.tolist())
    if "," not in cells and ("." not in cells or dots_are_decimal):
        return "."
    marked = column[column.str.contains("[.,]")]
    # Three digits after every mark may be decimals pasted from another source.
    pasted = len(marked) == len(column) and not dots_are_decimal
    if len(certain) == 1 and (min(certain) in cells or not pasted):
        return min(certain)
    own, other = ".," if "." in cells else ",."
    raise ValueError(
        f"{_first_cell(marked)}, which reads in two ways; pass decimal={own!r} if it has "
        f"decimals, or decimal={other!r} if the mark groups thousands"
    )


def _numbers(column: pd.Series, decimal: str, thousands: str | None) -> pd.Series:
    cells = "|".join(column.tolist())
    cells = re.sub(_grouping(decimal, thousands), "", cells).replace(decimal, ".")
    numbers = cells.split("|") if cells else []
    if "-|" in cells + "|":  # accounts put the sign last
        numbers = ["-" + cell[:-1] if cell.endswith("-") else cell for cell in numbers]
    is_whole = numbers and all(map(_INTEGER.fullmatch, numbers))
    return pd.Series(numbers, column.index, object).astype(np.int64 if is_whole else np.float64)


def _first_cell(column: pd.Series) -> str:
    return f"column {column.name!r} has {column.iloc[0]!r} on line {column.index[0]}"
