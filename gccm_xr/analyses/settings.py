"""Every keyword of the analyses, with its default and its validation."""

import difflib
import json
import math
import numbers
import sys
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from gccm_xr.space.embedding import DIRECTIONS, Embedding

PRED_SAMPLE = 20_000
MAX_E = 100
MAX_K = 1_000
MAX_SAMPLES = 10_000
MAX_SIZES = 1_000
MAX_SURROGATES = 100_000
_LARGEST = 2**40

_SPEDM = {"focal": False, "exclusion": 0, "detrend": True, "pred": "all"}
_PRESETS = {"spedm": _SPEDM, "paper": _SPEDM | {"focal": True, "metric": "manhattan"}}
# These say how a call runs, not what it computes.
_STORING = ("store", "storage_options", "overwrite")
_RUNNING = ("progress", *_STORING)


def suggestion(word: Any, known: Iterable[Any]) -> str:
    """The end of an error message: the close matches, or else the choices."""
    names = {str(name).casefold(): name for name in known}
    close = difflib.get_close_matches(str(word).casefold(), names, cutoff=0.5)
    listed = ", ".join(repr(names[name]) for name in close or list(names)[:30])
    return f"did you mean {listed}?" if close else f"choose from {listed}"


def _plain(value: Any) -> Any:
    """A scalar of NumPy or xarray, such as a tuned `best_E`, as Python's own."""
    return np.asarray(value).item() if getattr(value, "ndim", None) == 0 else value


def whole(name: str, value: Any, least: int, most: int = _LARGEST) -> int:
    value = _plain(value)
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= float(value) or float(value) % 1:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
    if float(value) > most:
        raise ValueError(f"{name}={value} is above the limit of {most:,}; ask for less")
    return int(value)  # type: ignore[call-overload]


def positive(name: str, value: Any, zero: bool = False) -> float:
    value = _plain(value)
    if (
        not isinstance(value, numbers.Real)
        or not 0 <= float(value) < math.inf
        or not (value or zero)
    ):
        least = "0 or more" if zero else "above 0"
        raise ValueError(f"{name} must be one finite number, {least}, not {value!r}")
    return float(value)


def choice(name: str, value: Any, *choices: Any) -> Any:
    value = _plain(value)
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}")
    return choices[choices.index(value)]


def as_list(value: Any) -> list[Any]:
    """One item or several, as a list."""
    value = value.tolist() if isinstance(value, np.ndarray) else _plain(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def wholes(name: str, values: Any, most: int = _LARGEST) -> list[int]:
    """One or several positive whole numbers, ascending and once each."""
    if isinstance(values, Mapping):
        raise TypeError(f"{name} is a range to try here, so give numbers, not {values!r}")
    given = values if isinstance(values, range) else as_list(values)
    if not 0 < len(given) <= MAX_SIZES:
        raise ValueError(f"{name} has {len(given):,} values; give 1 to {MAX_SIZES:,}")
    return sorted({whole(name, value, 1, most) for value in given})


def _is_word(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


@dataclass
class Settings:
    """The keywords of `xmap`, which documents them."""

    E: Any = 3
    tau: Any = 1
    k: Any = None
    focal: bool = True
    stack: bool = False
    directions: Any = None
    metric: str = "euclidean"
    average_distance: bool = True
    detrend: bool | str = "auto"
    algorithm: str = "simplex"
    theta: float = 1
    exclusion: Any = "auto"
    sampling: str = "random"
    lib_sizes: Any = None
    samples: int | None = None
    stride_ratio: float = 0
    lib: Any = None
    pred: Any = None
    graph: Any = None
    surrogates: int | None = None
    bidirectional: bool = True
    seed: int = 0
    progress: Any = None
    store: Any = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    overwrite: bool = False
    preset: str | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any], raster: bool) -> "Settings":
        preset = choice("preset", options.get("preset"), None, *_PRESETS)
        defaults: dict[str, Any] = {}
        if preset:
            defaults = _PRESETS[preset] | {"sampling": "window" if raster else "run"}
            defaults["stack"] = raster and preset == "paper" and options.get("algorithm") != "smap"
        settings = cls(**defaults | dict(options))
        if settings.sampling == "window" and not raster:
            raise ValueError("sampling='window' needs a raster; use 'random' or 'run' for a table")
        return settings

    def __post_init__(self) -> None:
        for name in "focal", "stack", "average_distance", "bidirectional", "overwrite":
            setattr(self, name, choice(name, getattr(self, name), True, False))
        self.metric = choice("metric", self.metric, "euclidean", "manhattan")
        self.sampling = choice("sampling", self.sampling, "random", "window", "run")
        self.detrend = choice("detrend", self.detrend, "auto", True, False)
        self.algorithm = choice("algorithm", self.algorithm, "simplex", "smap")
        self.theta = positive("theta", self.theta, zero=True)
        if self.algorithm == "smap" and self.stack:
            raise ValueError("algorithm='smap' fits ring means; pass stack=False")
        if self.progress is None:
            self.progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self.progress = choice("progress", self.progress, True, False)

        self.E = self._by_variable("E", MAX_E)
        self.tau = self._by_variable("tau", _LARGEST)
        self.k = self.k if self.k is None else self._by_variable("k", self.most_k)
        self.seed = whole("seed", self.seed, 0, 2**128)
        if isinstance(self.exclusion, str) and self.exclusion != "auto":
            raise ValueError(
                f"exclusion must be 'auto' or a number of steps, not {self.exclusion!r}"
            )
        if self.exclusion != "auto":
            self.exclusion = whole("exclusion", self.exclusion, 0)
        if self.samples is not None:
            self.samples = whole("samples", self.samples, 1, MAX_SAMPLES)
        if self.surrogates is not None:
            self.surrogates = whole("surrogates", self.surrogates, 0, MAX_SURROGATES)
        if isinstance(_plain(self.pred), numbers.Number):
            self.pred = whole("pred", self.pred, 3)
        self.stride_ratio = positive("stride_ratio", self.stride_ratio, zero=True)
        self.directions = self._directions()
        self.lib_sizes = None if self.lib_sizes is None else self._sizes()

    def _by_variable(self, name: str, most: int) -> Any:
        def one(value: Any) -> Any:
            return value if name == "E" and _is_word(value, "auto") else whole(name, value, 1, most)

        value = getattr(self, name)
        return (
            {key: one(v) for key, v in value.items()} if isinstance(value, Mapping) else one(value)
        )

    def _directions(self) -> tuple[str, ...]:
        if self.directions is None or _is_word(self.directions, "all"):
            return tuple(DIRECTIONS)
        given = [choice("directions", word, *DIRECTIONS) for word in as_list(self.directions)]
        if not given:
            raise ValueError(f"directions is empty; choose from {', '.join(DIRECTIONS)}")
        return tuple(word for word in DIRECTIONS if word in given)

    def _sizes(self) -> list[Any]:
        given = self.lib_sizes if isinstance(self.lib_sizes, range) else as_list(self.lib_sizes)
        if not given or len(given) > MAX_SIZES:
            raise ValueError(f"lib_sizes has {len(given):,} sizes; give 1 to {MAX_SIZES:,}")
        sizes = set()
        for size in given:
            sides = tuple(whole("lib_sizes", side, 1) for side in as_list(size))
            if len(sides) not in ((1, 2) if self.sampling == "window" else (1,)):
                raise ValueError(
                    f"lib_sizes holds {size!r}; a size is a number of units or, with "
                    "sampling='window', a side or (rows, columns)"
                )
            sizes.add((sides[0], sides[-1]))
        if self.sampling != "window":
            return sorted(size for size, _ in sizes)
        if len(dict(sizes)) < len(sizes):
            raise ValueError(
                f"lib_sizes {sorted(sizes)} has two windows with the same rows, which label the "
                "result; ask for them in separate calls"
            )
        return sorted(sizes)

    def of_variable(self, keyword: str, name: Hashable) -> Any:
        value = getattr(self, keyword)
        return value.get(name, getattr(Settings, keyword)) if isinstance(value, dict) else value

    def is_auto(self, name: Hashable) -> bool:
        return bool(self.of_variable("E", name) == "auto")

    def embedding(self, name: Hashable) -> Embedding:
        E, tau = self.of_variable("E", name), self.of_variable("tau", name)
        return Embedding(E, tau, self.focal, self.stack, self.directions)

    @property
    def most_k(self) -> int:
        """An S-map's k may stand for all of a library."""
        return _LARGEST if self.algorithm == "smap" else MAX_K

    def fewest(self, name: Hashable) -> int:
        """The number of units that a library must exceed."""
        if self.algorithm == "smap":
            return self.of_variable("E", name) + 2
        return self.neighbours(name, 0)

    def neighbours(self, name: Hashable, n: int) -> int:
        """k, with a library of n units."""
        usual = n if self.algorithm == "smap" else self.default_k(self.of_variable("E", name))
        return self.of_variable("k", name) or usual

    def default_k(self, E: int) -> int:
        return E + (1 if self.preset == "paper" else 2)

    @property
    def most_predicted(self) -> int | None:
        """The size of the sample to predict, or None for every unit."""
        if self.pred is None:
            return PRED_SAMPLE
        return self.pred if isinstance(self.pred, int) else None

    def masks(self) -> dict[str, Any]:
        """Those of `lib` and `pred` that select units."""
        sampled = isinstance(self.pred, int) or _is_word(self.pred, "all")
        masks = {"lib": self.lib, "pred": None if sampled else self.pred}
        return {name: mask for name, mask in masks.items() if mask is not None}

    def as_json(self, **resolved: Any) -> str:
        """What decides the result. Masks and graphs are in the data's fingerprint instead."""
        record = {name: getattr(self, name) for name in KEYWORDS if name not in _RUNNING}
        for name, value in record.items():
            if isinstance(value, dict):
                record[name] = dict(sorted((str(key), v) for key, v in value.items()))
        given = [name for name, mask in self.masks().items() if not isinstance(mask, str)]
        record |= dict.fromkeys(given + ["graph"] * (self.graph is not None), "given")
        return json.dumps(record | resolved, default=str, ensure_ascii=False)


KEYWORDS = tuple(item.name for item in fields(Settings))
_CURVE = ("sampling", "lib_sizes", "samples", "stride_ratio", "surrogates", "bidirectional")
STORED_KEYWORDS = tuple(name for name in KEYWORDS if name not in _CURVE)
FULL_LIBRARY_KEYWORDS = tuple(name for name in STORED_KEYWORDS if name not in _STORING)


def check_keywords(analysis: str, options: Iterable[str], known: Iterable[str]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"{analysis} has no keyword {name!r}; {suggestion(name, known)}")
