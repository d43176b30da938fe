"""Rows of measurements as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(rows[0])
    cells = ([str(row[column]) for column in columns] for row in rows)
    return "".join(
        f"| {' | '.join(line)} |\n" for line in (columns, ["---"] * len(columns), *cells)
    )
