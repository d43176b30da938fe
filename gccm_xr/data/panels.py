"""Panels in long form, which list each unit once a period, and must not be pooled."""

import re
import warnings

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.data.geometry import Layout, read_layout

_TIME_NAME = re.compile(
    r"year|date|time|month|period|season|quarter|decade|epoch|campaign"
    r"|(?<![a-z])(t|yr|day|doy|week|hour|wave|round|jahr|datum|ann[eé]e|anno|a[nñ]o)(?![a-z])"
)
# Columns that tell apart the rows at one place within one map.
_WITHIN_PLACE = re.compile(
    r"(rep|dup|sample|core|plot|depth|horizon|floor|store?y|flat|ap(ar)?t)(?!.*(year|date|time))"
    r"|built|birth"
)
# Shares of rows at a repeated place. A second survey of a quarter of the sites reaches the first.
_MANY, _NEARLY_ALL = 0.4, 0.9


def check_one_map(layout: Layout, columns: xr.Dataset) -> None:
    """Refuse rows that are several periods of the same places, given their other `columns`."""
    places = _place_codes(layout.xy)
    if (repeated := _share_repeated(places)) < _MANY:
        return
    refuse_panel(places, columns.to_dataframe())
    if repeated > _NEARLY_ALL:
        message = (
            f"locations repeat: {len(places):,} rows lie at {places.max() + 1:,} places; average "
            "the rows at each, or name the column that tells them apart with time="
        )
        if layout.shapes is not None:
            raise ValueError(message)
        warnings.warn(f"analysed as one map, though {message}", stacklevel=2)


def refuse_panel(places: np.ndarray, table: pd.DataFrame) -> None:
    """Raise if most `places` (a code a row) repeat, once for each value of some column."""
    repeated = _share_repeated(places)
    if repeated < _MANY or places.max() == 0:
        return
    names = [name for name in table if not _WITHIN_PLACE.search(str(name).lower())]
    names = [name for name in names if table[name].head(100).map(pd.api.types.is_scalar).all()]
    times = [name for name in names if _is_time(table[name])]
    # A column of dates may leave most (place, period) pairs empty. Any other has to fill them.
    likely = [name for name in times if _filled(places, table[[name]]) >= 0.1]
    if repeated > _NEARLY_ALL:
        likely += [name for name in names if _filled(places, table[[name]]) >= 0.6]
    if likely:
        fix = f"open it with time={likely[0]!r} to analyse each period's map"
    elif len(times) > 1 and _filled(places, table[times]) >= 0.1:
        fix = f"combine {times} in one column, and open it with that as time="
    elif whole := [name for name in times if _filled(places, table[[name]], repeats=0.5) >= 0.9]:
        fix = f"keep one row a unit and period, and open it with time={whole[0]!r}"
    else:
        return
    raise ValueError(
        f"locations repeat: {len(places):,} rows lie at {places.max() + 1:,} places, as in a panel "
        f"in long form, which is not one map; {fix}"
    )


def units_by_place(rows: xr.Dataset) -> np.ndarray:
    """The same code for the rows that lie at the same place."""
    if (layout := read_layout(rows, "unit")) is None:
        raise ValueError("the rows have no locations; name the column of their units with id=")
    return _place_codes(layout.xy)


def _place_codes(xy: np.ndarray) -> np.ndarray:
    """A code for each location, in order of appearance. Centroids may differ by rounding."""
    step = 1e-9 * np.abs(xy).max() or 1.0
    # Shifted, so that round coordinates do not fall on the edge between two steps.
    x, y = np.floor(xy / step + 0.37).T
    return pd.factorize(x + 1j * y)[0]


def _share_repeated(places: np.ndarray) -> float:
    return float(np.mean(np.bincount(places)[places] > 1))


def _is_time(column: pd.Series) -> bool:
    """By its name, or by holding dates or years."""
    if _TIME_NAME.search(str(column.name).lower()) or column.dtype.kind == "M":
        return True
    return all(re.fullmatch(r"(19|20)\d\d(\.0|[-/Q].*)?", str(cell)) for cell in column.head(20))


def _filled(places: np.ndarray, columns: pd.DataFrame, repeats: float = 0.01) -> float:
    """The share of (place, period) pairs with a row; 0 if over `repeats` of the rows repeat one."""
    periods = columns.groupby(list(columns), dropna=False, sort=False).ngroup().to_numpy()
    pairs = len(pd.unique(places * (periods.max() + 1) + periods))
    if periods.max() == 0 or pairs < (1 - repeats) * len(places):
        return 0.0
    return pairs / ((places.max() + 1) * (periods.max() + 1))
