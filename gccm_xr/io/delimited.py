"""A CSV file as a DataFrame, refusing rows that are not units: titles, notes and totals."""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from gccm_xr.io.columns import is_number_like, typed_columns
from gccm_xr.io.sources import Source

_TOTAL_LABEL = re.compile(r"((grand |sub-? ?)?totals?|sum|mean|average):?", re.IGNORECASE)
_ONLY_DASHES = re.compile("[-=\N{EN DASH}\N{EM DASH}]+")
_TITLE_FIX = "if lines come before the header, remove them or pass skiprows="


def read_csv(
    source: Source,
    id: str | None,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8-sig",
    skiprows: int = 0,
    na_values: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table, indexed by line number. ``open_dataset`` describes the options."""
    with source.open("rt", encoding=encoding, newline="") as file:
        try:
            lines = file.readlines()[skiprows:]
        except UnicodeError:
            lines = None
    if lines is None or (lines and "\0" in lines[0]):
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text; save it as UTF-8, "
            "or pass encoding=, such as 'cp1252' or 'utf-16'"
        )
    sep = sep or _separator(lines)
    cells = _cells(lines, sep, skiprows)
    text = [find_column(cells.columns, name, "text") for name in np.atleast_1d(text).tolist()]
    _refuse_labelled_totals(cells.drop(columns=text))
    table = typed_columns(
        cells,
        comma_separated=sep == ",",
        id=None if id is None else find_column(cells.columns, id, "id"),
        text=text,
        na_values=np.atleast_1d(na_values).tolist(),
        decimal=decimal,
        thousands=thousands,
    )
    _refuse_unlabelled_total(table)
    return table


def find_column(columns: Iterable[Hashable], name: str, argument: str) -> str:
    """The column that ``name`` means: itself, or the only one that differs just in case."""
    names = [str(column) for column in columns]
    matches = [name] if name in names else [n for n in names if n.lower() == str(name).lower()]
    if len(matches) != 1:
        raise ValueError(f"{argument}={name!r} is not a column; choose from {names}")
    return matches[0]


def _separator(lines: list[str]) -> str:
    """The header decides, since decimal commas outnumber the separators below it."""
    first = [re.sub(r'"[^"]*"', "", line) for line in lines[:50] if line.strip()] or [""]
    in_every_line = [mark for mark in "\t;|," if all(mark in line for line in first)]
    return in_every_line[0] if in_every_line else max(",;\t|", key=first[0].count)


def _cells(lines: list[str], sep: str, skiprows: int) -> pd.DataFrame:
    # The standard reader, because pandas pads short rows and renames repeated headers in silence.
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    numbered = ((skiprows + reader.line_num, tuple(map(str.strip, row))) for row in reader)
    rows = {line: row for line, row in numbered if any(row)}
    if len(rows) < 2:
        raise ValueError("it needs a header and at least one row")
    header_line = next(iter(rows))
    header = rows.pop(header_line)
    for line, row in rows.items():
        if len(row) != len(header):
            raise ValueError(
                f"line {line} has {len(row)} field(s) split at {sep!r}, but the header on line "
                f"{header_line} has {len(header)}; complete or remove the row, or, {_TITLE_FIX}"
            )
        if _ONLY_DASHES.fullmatch("".join(row)):
            raise ValueError(
                f"line {line} holds only dashes, like a rule or a units row; remove it"
            )
    cells = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    cells = cells.loc[:, [bool(name) or any(column) for name, column in cells.items()]]
    return cells.set_axis(_column_names(list(cells.columns), header_line), axis="columns")


def _column_names(header: list[str], line: int) -> list[str]:
    if all(is_number_like(name) for name in header if name):
        raise ValueError(f"line {line} holds numbers, not column names; add a header")
    if "" in header[1:]:
        raise ValueError(
            f"column {header.index('', 1) + 1} has no name on line {line}; "
            f"name it, or, {_TITLE_FIX}"
        )
    if len(header) == 1 and len(header[0].split()) > 1:
        raise ValueError(f"line {line} has the single column {header[0]!r}; pass sep=")
    header = [header[0] or "index", *header[1:]]  # R and pandas leave their row labels unnamed
    if repeated := [name for name, count in Counter(header).items() if count > 1]:
        raise ValueError(f"line {line} names the column {repeated[0]!r} twice; rename one")
    return header


def _refuse_labelled_totals(cells: pd.DataFrame) -> None:
    for name, column in cells.items():
        labels = list(filter(_TOTAL_LABEL.fullmatch, column.tolist()))
        if 0 < len(labels) < len(column):
            raise ValueError(
                f"line {(column == labels[0]).idxmax()} is a summary row ({labels[0]!r} in column "
                f"{name!r}); remove it, or pass text=[{name!r}] if it is a unit"
            )


def _refuse_unlabelled_total(table: pd.DataFrame) -> None:
    numbers = table.select_dtypes("number")
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    # Sums of few terms, of one sign's cancelling terms or in few columns arise by chance.
    telling = ((above.abs() > 0).sum() >= 4) & (last.abs() > above.abs().max())
    is_sum = telling & np.isclose(last.astype(float), above.sum().astype(float), rtol=1e-4)
    if is_sum.any() and 2 * is_sum.sum() >= last.notna().sum():
        raise ValueError(
            f"line {table.index[-1]} is the total of the rows above it "
            f"(in column {is_sum.idxmax()!r}); remove it"
        )
