"""Codes for missing data that nothing declares: values that repeat far from all the others.

Two maps with the same sea coded in them would be linked, whatever they show on land. The limits
here lie between those that pass the layers of the tests' real data and simulated counts, classes
and capped values, and those that find the codes of MODIS, Earth Engine and the US census.
"""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr.data.decoding import BEFORE_RESAMPLING, HISTORY, KEPT, History
from gccm_xr.data.extremes import AT_EACH_END, Extremes, extremes_of, merge_extremes
from gccm_xr.tasks import apart, reduce, task

_MOST_AT_AN_END = 20
_TAIL = 8  # the outermost distinct values of the data, which show how it thins out
_FEWEST_LEVELS = 10  # fewer may be classes, whose numbers lie anywhere


def _is_chosen(value: float) -> bool:
    """Whether a number looks chosen: the top of an integer type, nines, or one digit repeated."""
    size = float(f"{abs(value):.7g}" if value % 1 else abs(value))
    if value <= -88 and len(set(f"{size:.12g}") - {"."}) == 1:
        return True
    tops = [2**bits for bits in (7, 8, 15, 16, 31, 32)] if value % 1 == 0 else []
    tops += [10**digits - 1e-3 for digits in range(2 if value < 0 else 3, 12)]
    # Single precision rounds large codes.
    return any(-1e-7 * top * (top > 2**24) <= top - size <= min(8, top / 40) for top in tops)


def _are_codes(outside: Extremes, data: Extremes) -> bool:
    """Whether all of `outside` are codes, beside `data`, which start at their nearer end."""
    edge, levels = data.values[0], len(data.values)
    span = abs(data.values[-1] - edge)
    tail_width = abs(data.values[:_TAIL][-1] - edge)
    tail_count = np.median(data.counts[:_TAIL])
    repeats = outside.counts.sum()
    # A product's codes count down from a chosen one, as 240 to 255 do.
    distances = abs(outside.values - edge)
    in_cluster = np.ptp(distances) < distances.min() / 4 and any(map(_is_chosen, outside.values))

    def is_code(value: float, count: int) -> bool:
        gap = abs(value - edge)
        if levels == 1:  # 0 and 255 make a mask
            return (_is_chosen(value) or abs(value) > 1e30 > abs(edge)) and not 0 < value <= 256
        may_be_a_cap = value > 0 and len(outside.values) == 1
        piled_apart = repeats >= max(5, 3 * tail_count) and gap > tail_width * (1 + may_be_a_cap)
        if in_cluster or _is_chosen(value):
            # One large value may be the true peak of a skewed variable, but hardly twice.
            no_peak = value < 0 or repeats > 1 or gap > 10 * span
            if piled_apart or (no_peak and gap > abs(value) / 2):
                return True
        piled = count >= 5 and (edge >= 0 or count >= 3 * tail_count)
        if value % 1 == 0 and value < 0 and piled and gap > tail_width:
            return True
        # Any other number must stand farther off than the data reach.
        # On a map of regions every value repeats, so it must outnumber all of the tail's.
        spans, pile = gap / span, count / data.counts[:_TAIL].max()
        apart = spans >= 1 and levels >= _FEWEST_LEVELS
        return (apart and pile >= 2 and pile * spans >= 10) or spans > 1e6

    return all(itertools.starmap(is_code, zip(*outside, strict=True)))


@np.errstate(over="ignore")
def _count_codes(extremes: Extremes) -> int:
    """How many of the first values are codes. They may ascend or descend."""
    values, counts = extremes
    looks_chosen = _is_chosen(values[0])
    for k in range(min(len(values) - 1, _MOST_AT_AN_END), 0, -1):
        tail = values[k : k + (2 if looks_chosen else _TAIL)]
        if abs(values[k] - values[k - 1]) > abs(tail[-1] - tail[0]):
            outside, data = Extremes(values[:k], counts[:k]), Extremes(values[k:], counts[k:])
            if _are_codes(outside, data):
                return k
    return 0


def _data_among(extremes: Extremes, keep_low: bool, keep_high: bool) -> slice:
    """The part of the ascending values that leaves only codes on either side."""
    values, counts = extremes
    start, stop = 0, len(values)
    for _ in range(2):  # without the codes at one end, those at the other stand out
        if not keep_low:
            start += _count_codes(Extremes(values[start:stop], counts[start:stop]))
        if not keep_high:
            stop -= _count_codes(Extremes(values[start:stop][::-1], counts[start:stop][::-1]))
        if stop - start == len(values):
            break
    return slice(start, stop)


@dataclass(frozen=True)
class Coding:
    """What is known of a variable's numbers."""

    name: Hashable
    dtype: np.dtype
    history: History
    kept: np.ndarray  # extremes that are said to be data, as stored or as they are now

    @classmethod
    def of(cls, name: Hashable, array: xr.DataArray) -> Coding:
        history = array.encoding.get(HISTORY, History())
        return cls(name, array.dtype, history, np.ravel(array.attrs.get(KEPT, [])))

    def stored(self, values: np.ndarray) -> np.ndarray:
        scale, offset, *_ = self.history
        stored = (values - offset) / scale
        is_packed = (scale, offset) != (1, 0) and np.allclose(stored, stored.round(), 0, 0.05)
        return stored.round() if is_packed else stored

    def split(self, extremes: Extremes) -> tuple[np.ndarray, np.ndarray]:
        """Of the extreme values, the codes and the data."""
        values, stored = extremes.values, self.stored(extremes.values)
        if len(values) < 2:
            return values[:0], values
        order = np.argsort(stored)  # a scale may be negative
        both = np.array([values, stored])[:, order[[0, -1]], None]
        kept = np.isclose(both, self.kept, rtol=1e-6, atol=0)
        ascending = Extremes(stored[order], extremes.counts[order])
        data = order[_data_among(ascending, bool(kept[:, 0].any()), bool(kept[:, 1].any()))]
        return np.delete(values, data), values[np.sort(data)]

    def range_to_apply(self, extremes: Extremes, n: int) -> tuple[float, float]:
        """The declared limits that these n values bear out, and infinities for the others."""
        lows, highs = np.reshape(self.history.ranges, (-1, 2)).T
        from_the_top = Extremes(-extremes.values[::-1], extremes.counts[::-1])
        low, high = (
            self._lower_limit(extremes, lows, n),
            -self._lower_limit(from_the_top, -highs, n),
        )
        if np.isnan([low, high]).any():
            ends, declared = self.stored(extremes.values[[0, -1]]), self.kept
            raise ValueError(
                f"{self.name!r} has many values outside the valid_range that it declares, and they "
                f"do not look like fill values. Open the file with keep={_written(ends)} if they "
                f"are data, or with keep={_written(declared[-1:])} to confirm the range. "
                "In Python, you can also delete the attribute, or mask them with .where"
            )
        return low, high

    def _lower_limit(self, extremes: Extremes, limits: np.ndarray, n: int) -> float:
        """NaN if the values cannot tell."""
        values, counts = (part[:AT_EACH_END] for part in extremes)
        if not n or not len(limits) or np.isclose(limits, values[0], rtol=1e-6, atol=0).any():
            return -np.inf
        outside = values.searchsorted(limits - 1e-6 * abs(limits.clip(-1e300, 1e300)))
        for limit, k in zip(limits, outside, strict=True):
            if 0 < k < len(values) and k <= _MOST_AT_AN_END:
                piled = counts[k - 1] >= max(5, 3 * np.median(counts[k : k + _TAIL]))
                if piled or values[k] - values[k - 1] > np.ptp(values[k : k + _TAIL]):
                    return limit  # the values break off there
        if not outside.all() or not self.history.as_read:
            return -np.inf
        few_strays = outside[0] < len(values) and counts[: outside[0]].sum() < n / 100
        return limits[0] if few_strays else np.nan


def extremes_before_resampling(arrays: Mapping[Hashable, xr.DataArray]) -> dict[Hashable, Delayed]:
    """Resampling blends codes with data, so they are sought in the cells that it reads."""
    extremes = {}
    for name, array in arrays.items():
        if (source := array.encoding.get(BEFORE_RESAMPLING)) is None:
            continue
        for dim in source.indexes.keys() & array.coords.keys() - source.dims[-2:]:
            if (selected := source[dim].isin(array[dim].values)).any():  # the slices that are left
                source = source.isel({dim: selected})
        chunks = apart(source.data.to_delayed().ravel().tolist())
        extremes[name] = reduce(merge_extremes, [task(extremes_of, chunk) for chunk in chunks])
    return extremes


def _written(values: np.ndarray) -> str:
    """As a Python literal, with the fewest digits that tell the numbers."""

    def word(value: float) -> str:
        if value % 1 == 0 and abs(value) < 1e15:
            return str(int(value))
        if abs(value) > 3.39e38:  # all that lie out there are masked together
            return f"{value:.7g}"
        return str(np.float32(value) if float(np.float32(value)) == value else value)

    words = list(map(word, np.unique(values).tolist()))
    return f"[{','.join(words)}]" if words[1:] else words[0]


def refuse_fill_codes(layers: Iterable[tuple[Coding, Extremes]]) -> None:
    """Raise if any layer holds codes, with the one `nodata` that mends them all."""
    found = [(coding, *coding.split(extremes)) for coding, extremes in layers]
    if not any(len(codes) for _, codes, _ in found):
        return
    every = np.concatenate([coding.stored(codes) for coding, codes, _ in found])
    by_name = {coding.name: np.array(coding.history.nodata) for coding, *_ in found}
    given = set(map(tuple, by_name.values()))
    for coding, codes, _ in found:
        by_name[coding.name] = np.r_[by_name[coding.name], coding.stored(codes)]
    nodata = _written(np.concatenate(list(by_name.values())))
    if len(given) > 1 or any(_may_hold(coding.stored(data), every) for coding, _, data in found):
        entries = (f"{name!r}:{_written(codes)}" for name, codes in by_name.items() if len(codes))
        nodata = "{" + ",".join(entries) + "}"

    coding, codes, data = next(each for each in found if len(each[1]))
    variable, tests, bounds = f"ds[{coding.name!r}]", [], []
    for side, bound, beyond, edge in (
        (">", "valid_min", codes[codes < data[0]][::-1], data[0]),
        ("<", "valid_max", codes[codes > data[-1]], data[-1]),
    ):
        if len(beyond):
            tests.append(f".where({variable} {side} {beyond[0] / 2 + edge / 2:.7g})")
            bounds.append(f"{variable}.attrs[{bound!r}] = {float(_written(beyond[-1:]))!r}")
    stored, others = coding.stored(codes), coding.stored(data)
    raise ValueError(
        f"{coding.name!r} holds {_written(stored)}, far from its other values "
        f"({others.min():.5g} to {others.max():.5g}, as stored): it looks "
        f"like an undeclared fill value. Open the file with nodata={nodata} to mask it, or with "
        f"keep={_written(every)} if it is data. In Python, {variable} = {variable}{''.join(tests)} "
        f"masks it too, unless the map was resampled, and {'; '.join(bounds)} keeps it"
    )


def _may_hold(data: np.ndarray, codes: np.ndarray) -> bool:
    """Whether a layer with these extreme values may have one of the codes as a true value."""
    for _ in "low", "high":  # an end that stands a little apart is most likely the code again
        apart = len(data) > _TAIL and abs(data[1] - data[0]) > np.ptp(data[1:_TAIL]) / 2
        data = (data[1:] if apart else data)[::-1]
    between = len(data) and (data % 1 == 0).all() and (codes > data.min()) & (codes < data.max())
    return bool(np.isin(codes, data).any() or np.any(between))
