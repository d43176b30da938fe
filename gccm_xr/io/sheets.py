"""A CSV file or an Excel sheet as a DataFrame, without its titles, units and notes."""

import csv
import re
from collections.abc import Collection, Sequence
from itertools import islice
from statistics import mode

import numpy as np
import pandas as pd

from gccm_xr.io.columns import MISSING, NUMBER_LIKE, find_column, typed_columns
from gccm_xr.io.sources import Source, require

WORKBOOK_ENGINES = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd"}
_Rows = dict[int, tuple[str, ...]]  # by line number
_TOP = 100  # lines in which to look for the separator and the header
_RULE = "-=`\N{EN DASH}\N{EM DASH}"
_NOTE = re.compile(r"([#*]|(data )?(source|note)s?\b)[^\t]*\t*", re.IGNORECASE)  # one cell
_SUMMARY = re.compile(r"((grand |sub-? ?)?totals?|sum|mean|average):?", re.IGNORECASE)
_OTHER_HEADER = "count the lines above the real header as skiprows="


def read_sheet(
    source: Source,
    id: str | None,
    *,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8-sig",
    skiprows: int | None = None,
    na_values: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table, indexed by line number. ``open_dataset`` describes the options."""
    if source.path.suffix.lower() in WORKBOOK_ENGINES:
        rows, sep = _workbook_rows(source, sheet, decimal or "."), None
    else:
        rows, sep = _text_rows(source, encoding, sep, skiprows or 0)
    rows = {n: row for n, row in rows.items() if n > (skiprows or 0) and "".join(row).strip(_RULE)}
    if len(rows) < 2:
        raise ValueError("it needs a header and at least one row")
    missing = MISSING | {str(value).lower() for value in np.atleast_1d(na_values)}
    cells = _cells(rows, _header_line(rows, missing) if skiprows is None else min(rows), missing)
    id = None if id is None else find_column(cells, id, "id")
    text = [find_column(cells, name, "text") for name in np.atleast_1d(text).tolist()]
    table = typed_columns(cells, id, text, missing, decimal, thousands, sep in (",", " ", None))
    _refuse_summary_rows(table.drop(columns=text))
    return table


def _workbook_rows(source: Source, sheet: str | int | None, decimal: str) -> _Rows:
    def as_text(cell: object) -> str:
        return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell).strip()

    require(WORKBOOK_ENGINES[source.path.suffix.lower()], "vector")
    with source.open() as file:
        if not file.read(2).startswith((b"PK", b"\xd0\xcf", b"\x09")):  # new, old and oldest
            raise ValueError("it is not a workbook; if it is text, give it the suffix .csv")
        book = pd.read_excel(file, sheet, header=None, dtype=object, na_filter=False)
    sheets = book if sheet is None else {sheet: book}
    sheets = {name: cells.map(as_text) for name, cells in sheets.items()}
    # A sheet of notes has a number here and there; a table has rows of them.
    sizes = {n: sum(_count_numbers(row) > 0 for row in s.values[:_TOP]) for n, s in sheets.items()}
    tables = [name for name in sheets if 10 * sizes[name] >= max(sizes.values())]
    if len(tables) > 1:
        raise ValueError(f"it has the sheets {tables}; choose one, as in sheet={tables[0]!r}")
    return dict(enumerate(map(tuple, sheets[tables[0]].to_numpy()), start=1))


def _text_rows(source: Source, encoding: str, sep: str | None, skip: int) -> tuple[_Rows, str]:
    with source.open("rt", encoding=encoding, newline="") as file:
        try:
            lines = file.readlines()
        except UnicodeError:
            fix = "pass its encoding, such as encoding='cp1252' or encoding='utf-16'"
            raise ValueError(f"it is not {encoding.removesuffix('-sig')} text; {fix}") from None
    if lines and (declared := re.fullmatch(r'"?sep=(.)\W*', lines[0], re.IGNORECASE)):
        sep, lines[0] = sep or declared[1], "\n"
    csv.field_size_limit(2**31 - 1)  # an outline fills megabytes
    sep = sep or _separator(lines[skip : skip + _TOP])
    # The standard reader, because pandas pads short rows and renames repeated headers in silence.
    reader = csv.reader(lines[skip:], delimiter=sep, skipinitialspace=True)
    rows = {skip + reader.line_num: tuple(map(str.strip, row)) for row in reader}  # noqa: B035
    # R's write.table has no name for its row names; but bare decimal commas add a field too.
    filled = [line for line, row in rows.items() if row]
    width = len(rows[filled[-1]]) if filled else 0
    header = max((line for line in filled if len(rows[line]) != width), default=0)
    if header and len(rows[header]) == width - 1 and not _count_numbers(rows[header]):
        has_last_column = any(rows[line][-1] for line in filled if line > header)
        has_own_header = not _count_numbers(rows[filled[filled.index(header) + 1]])
        quoted = lines[header - 1].startswith('"')
        if has_last_column and not has_own_header and (sep != "," or quoted):
            rows[header] = ("", *rows[header])
    return rows, sep


def _separator(lines: list[str]) -> str:
    """The mark that splits most lines alike. The header counts, or decimal commas would tie."""
    alike = {",": 0}
    for mark in "\t;|, ":
        rows = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        widths = [len(row) for row in rows if any(map(str.strip, row))] or [1]
        # Spaces are the last resort, since text has them too.
        if mode(reversed(widths)) > 1 and (mark != " " or not any(alike.values())):
            alike[mark] = widths.count(mode(widths))
    return max(reversed(alike), key=alike.__getitem__)


def _count_numbers(row: Collection[str]) -> int:
    return sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in row)


def _header_line(rows: _Rows, missing: set[str]) -> int:
    """The line with the most names, of those that come before the table's numbers."""
    top = dict(islice(rows.items(), _TOP))
    width, fullest = mode(map(len, top.values())), max(sum(map(bool, row)) for row in top.values())
    ranks = {}
    for line, row in list(top.items())[:-1]:
        filled = {cell for cell in row if cell.lower() not in missing}
        names, fits = len(filled) - _count_numbers(filled), len(row) in (width, width - 1)
        ranks[line] = names > 0, fits, names, len(filled)
        is_data = len(row) == width and _count_numbers(row) and 2 * sum(map(bool, row)) > fullest
        if is_data and len(ranks) > 1:  # the first line may be a title with a year
            break
    return max(ranks, key=ranks.__getitem__)


def _cells(rows: _Rows, at: int, missing: set[str]) -> pd.DataFrame:
    """The rows below the header on line ``at``, under its names."""
    header, body = rows[at], {line: row for line, row in rows.items() if line > at}
    while len(body) > 1 and _NOTE.fullmatch("\t".join(body[next(reversed(body))])):
        body.popitem()
    if all(row[len(header) :] == ("",) for row in body.values()):
        header = (*header, "")
    for line, row in body.items():
        if len(row) != len(header):
            raise ValueError(
                f"line {line} has {len(row)} field(s), but the header on line {at} has "
                f"{len(header)}; complete or remove the row, or {_OTHER_HEADER}"
            )
    cells = pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=object)
    cells = cells.loc[:, [bool(name) or any(column) for name, column in cells.items()]]
    if _count_numbers(header) == sum(map(bool, header)):
        raise ValueError(f"line {at} holds numbers, not column names; add a header")
    if "" in cells.columns[1:]:
        raise ValueError(f"a column has no name on line {at}; name it, or {_OTHER_HEADER}")
    if len(cells) > 1 and not _count_numbers(cells.iloc[0]):
        over_numbers = cells.iloc[0][cells.iloc[1].str.fullmatch(NUMBER_LIKE).to_numpy(bool)]
        if len(set(over_numbers.str.lower()) - missing) > 1:  # their units
            cells = cells.iloc[1:]
    # R and pandas leave their row labels unnamed.
    cells = cells.rename(columns={"": "index_" if "index" in header else "index"})
    if repeated := cells.columns[cells.columns.duplicated()].tolist():
        raise ValueError(f"line {at} names the column {repeated[0]!r} twice; rename one")
    return cells


def _refuse_summary_rows(table: pd.DataFrame) -> None:
    numbers = table.select_dtypes("number").astype(float)
    for name, column in table.drop(columns=numbers.columns).items():
        counts = column.value_counts()
        for label in filter(_SUMMARY.fullmatch, counts.index.tolist()):
            line = (column == label).idxmax()
            if label.lower().startswith(("mean", "average")):
                off = (numbers.loc[line] - numbers.mean()).abs() / numbers.std()
                is_summary = counts[label] == 1 and off.median() < 0.05
            else:  # a class, as in total and dissolved, has several rows that are like the rest
                own, rest = numbers[column == label], numbers[column != label]
                is_alike = ((own.mean() - rest.mean()).abs() < rest.std()).mean() > 0.75
                is_summary = counts[label] <= max(1, len(table) / 6 * (not is_alike))
            if is_summary and len(counts) + column.hasnans > 1:
                raise ValueError(
                    f"line {line} is a summary row ({label!r} in column {name!r}); "
                    f"remove it, or pass text={name!r} if it is a unit"
                )
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    # Sums of few terms, of one sign's cancelling terms or in few columns arise by chance.
    telling = ((above.abs() > 0).sum() >= 4) & (last.abs() > above.abs().max())
    is_sum = telling & np.isclose(last, above.sum(), rtol=1e-4)
    if is_sum.any() and 2 * is_sum.sum() >= last.notna().sum():
        raise ValueError(f"line {table.index[-1]} is the total of the rows above it; remove it")
