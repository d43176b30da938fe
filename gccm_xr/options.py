"""Every keyword of the analyses: its default, its check and its help.

The accessor's defaults and docstrings and the command's flags all come from here, so this file
imports nothing that is slow to load.
"""

import json
import numbers
import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from gccm_xr import checks
from gccm_xr.checks import Check, anything, by_variable, choice, flag, number, several, whole

MAX_E, MAX_K, MAX_SAMPLES, MAX_SURROGATES = 100, 1_000, 10_000, 100_000
PRED_SAMPLE, USUAL_SURROGATES = 20_000, 199
DIRECTIONS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")

# Keywords come in groups, and an analysis takes whole groups.
STATE, STACK, SEARCH, ESTIMATE, CURVE, STORE, ZONES, RUN = range(8)
BY_MAP: Any = object()  # a preset's choice that depends on whether the map is a raster
_SPEDM = {"focal": False, "exclusion": 0, "detrend": True, "pred": "all", "sampling": BY_MAP}
_PAPER = _SPEDM | {"focal": True, "metric": "manhattan", "stack": BY_MAP}
_OF_STATES = {"detrend": False, "average_distance": False, "sampling": "random"}
_BY_ANALYSIS: dict[str, dict[str, Any]] = {
    "cardinality": _OF_STATES,
    "patterns": _OF_STATES | {"relative": True, "weighted": True},
    "multiview": {"standardize": False},
    "sensitivity": {"exclusion": None, "detrend": None},  # there they list the variants
}


class Keyword(NamedTuple):
    default: Any
    group: int
    check: Check
    words: str  # how the command line spells a value; empty for an option that is on or off
    help: str
    needs: tuple[str, Any] | None  # the keyword, and value, without which this one does nothing


def keyword(
    default: Any, group: int, check: Check, words: str, help: str, needs: Any = None
) -> Any:
    declared = Keyword(default, group, check, words, help, needs)
    return field(default=default, repr=False, metadata={"keyword": declared})


def preset_defaults(preset: object, analysis: str = "") -> dict[str, Any]:
    presets: dict[object, dict[str, Any]] = {None: {}, "spedm": _SPEDM, "paper": _PAPER}
    chosen = presets[choice(*presets)("preset", preset)]
    return chosen | _BY_ANALYSIS.get(analysis, {}) if chosen else chosen


def _directions(name: str, value: Any) -> tuple[str, ...]:
    given = checks.as_list(value)
    chosen = DIRECTIONS if given == ["all"] else several(choice(*DIRECTIONS))(name, given)
    return tuple(direction for direction in DIRECTIONS if direction in chosen)


def _sides(name: str, size: Any) -> tuple[int, ...]:
    return tuple(whole(1)(name, side) for side in checks.as_list(size))


def _count_or_units(name: str, value: Any) -> Any:
    return whole(3)(name, value) if isinstance(checks.plain(value), numbers.Number) else value


@dataclass(frozen=True)
class Keywords:
    @classmethod
    def declared(cls) -> dict[str, Keyword]:
        return {item.name: item.metadata["keyword"] for item in fields(cls)}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From those of `given` that are declared here, each checked."""
        values = {}
        for name, declared in cls.declared().items():
            value = given.get(name, declared.default)
            unset = value is BY_MAP or (value is None and declared.default is None)
            values[name] = value if unset else declared.check(name, value)
        return cls(**values)

    @classmethod
    def with_the_rest(cls, given: Mapping[str, Any]) -> tuple[Options, Self]:
        """For an analysis's own keywords, which hide any `Options` of the same names."""
        rest = {name: value for name, value in given.items() if name not in cls.declared()}
        return Options.of(rest), cls.of(given)


# fmt: off
@dataclass(frozen=True)
class Options(Keywords):
    """What was asked. "auto" and presets resolve into a new copy."""

    E: Any = keyword(3, STATE, by_variable(checks.or_auto(whole(1, MAX_E))), "[NAME=]N",
        "Rings in a state, for all variables or for each. 'auto' takes the best E of tune.")
    tau: Any = keyword(1, STATE, by_variable(whole(1)), "[NAME=]N", "Steps between rings.")
    k: Any = keyword(None, ESTIMATE, by_variable(whole(1)), "[NAME=]N",
        "Nearest neighbours; by default E + 2, or the whole library for an S-map.")
    focal: bool = keyword(True, STATE, flag, "", "Start a state with the unit's own value.")
    stack: bool = keyword(False, STACK, flag, "",
        "Keep every cell of a ring rather than their mean. Rasters only.")
    directions: Any = keyword(None, STATE, _directions, "WORD ...",
        f"The parts of a ring to keep, of {' '.join(DIRECTIONS)}; by default all. Rasters only.")
    metric: Any = keyword("euclidean", SEARCH, choice("euclidean", "manhattan"), "WORD",
        "The distance between states: 'euclidean' or 'manhattan'.")
    average_distance: bool = keyword(True, ESTIMATE, flag, "",
        "Divide a distance by the number of components that the two states share.")
    detrend: Any = keyword("auto", STATE, choice("auto", True, False), "[auto]",
        "Remove a plane. 'auto' spares a variable in which one value fills over a fifth.")
    algorithm: str = keyword("simplex", ESTIMATE, checks.word, "WORD",
        "The estimator, such as 'simplex', a weighted mean, or 'smap', a weighted linear fit.")
    theta: float = keyword(1, ESTIMATE, number(zero=True), "N",
        "How fast an S-map's weights fall with distance; 0 is one global fit.",
        needs=("algorithm", "smap"))
    exclusion: Any = keyword("auto", SEARCH, checks.or_auto(whole(0)), "N",
        "Units within so many steps are no candidates. 'auto' is twice the pair's outermost "
        "ring plus 2, lowered until the median unit keeps half the library.")
    sampling: Any = keyword("random", CURVE, choice("random", "window", "run"), "WORD",
        "Libraries are 'random' draws, each 'window' of a raster, or each 'run' of units.")
    lib_sizes: Any = keyword(None, CURVE, several(_sides), "SIZE ...",
        "Numbers of units or, for windows, sides or (rows, columns); by default about ten.")
    samples: int | None = keyword(None, CURVE, whole(1, MAX_SAMPLES), "N",
        "Random libraries of each size; by default 100, or fewer above 2,500 units.",
        needs=("sampling", "random"))
    stride_ratio: float = keyword(0, CURVE, number(zero=True), "N",
        "Windows start every floor(1.5 + stride_ratio * side) cells.",
        needs=("sampling", "window"))
    lib: Any = keyword(None, SEARCH, anything, "UNITS",
        "The units that may join a library: a mask, its name, positions or (row, column) pairs.")
    pred: Any = keyword(None, SEARCH, _count_or_units, "UNITS",
        "The units to predict: as for lib, or a count, or 'all'. By default those of lib, of "
        f"which every analysis but predict takes a seeded {PRED_SAMPLE:,} at most.")
    graph: Any = keyword(None, STATE, anything, "PATH",
        "A table's neighbours, if not from its geometry: a GAL file, a libpysal Graph or W, or "
        "a SciPy sparse matrix.")
    by: Any = keyword(None, ZONES, anything, "ZONES",
        "Analyse each zone apart: a variable of classes, a raster of regions, or polygons.")
    surrogates: int | None = keyword(None, CURVE, whole(0, MAX_SURROGATES), "N",
        "Unrelated maps that a test draws, by default 199; 0 skips the test.")
    bidirectional: bool = keyword(True, CURVE, flag, "", "Also score each reverse link.")
    seed: int = keyword(0, RUN, whole(0, 2**128), "N", "The seed of every random draw.")
    progress: bool | None = keyword(None, RUN, flag, "",
        "Show a progress bar; by default in terminals and notebooks.")
    store: Any = keyword(None, STORE, anything, "PATH",
        "A Zarr store for the result. The same call resumes it, or reads it if complete.")
    storage_options: Mapping[str, Any] | None = keyword(None, STORE, anything, "KEY=VALUE ...",
        "fsspec options for URLs. They are never saved.", needs=("store", ...))
    overwrite: bool = keyword(False, STORE, flag, "",
        "Replace a stored result, once the new one is complete.", needs=("store", ...))
    preset: Any = keyword(None, STATE, checks.word, "WORD",
        "The defaults of 'spedm' or of the 'paper', which explicit keywords override.")
    # fmt: on

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        options = super().of(preset_defaults(given.get("preset")) | dict(given))
        return replace(options, directions=options.directions or DIRECTIONS)

    def for_map(self, raster: bool, may_stack: bool) -> Self:
        """With what depends on the kind of map settled, and the keywords checked together."""
        sampling, stack = self.sampling, self.stack
        if sampling is BY_MAP:
            sampling = "window" if raster else "run"
        if sampling == "window" and not raster:
            raise ValueError("sampling='window' needs a raster; use 'random' or 'run' for a table")
        if stack is True and not may_stack:
            raise ValueError(f"algorithm={self.algorithm!r} fits ring means; pass stack=False")
        stack = raster and may_stack if stack is BY_MAP else stack
        sizes = self.lib_sizes and _library_sizes(self.lib_sizes, sampling)
        settled = replace(self, sampling=sampling, stack=stack, lib_sizes=sizes)
        settled._refuse_idle(raster)
        return settled

    def _refuse_idle(self, raster: bool) -> None:
        """Whoever gives a keyword expects it to have an effect."""
        for name, declared in self.declared().items():
            if declared.needs and getattr(self, name) not in (declared.default, {}):
                other, wanted = declared.needs
                if getattr(self, other) is None or wanted not in (..., getattr(self, other)):
                    need = f"{other}=" if wanted is ... else f"{other}={wanted!r}"
                    need = "the windows of a raster" if wanted == "window" and not raster else need
                    raise ValueError(f"{name} needs {need}; otherwise leave it out")

    def of_variable(self, keyword: str, name: Hashable) -> Any:
        value = getattr(self, keyword)
        return value.get(name, getattr(Options, keyword)) if isinstance(value, dict) else value

    def is_auto(self, name: Hashable) -> bool:
        return bool(self.of_variable("E", name) == "auto")

    @property
    def shows_progress(self) -> bool:
        interactive = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        return interactive if self.progress is None else self.progress

    @property
    def n_surrogates(self) -> int:
        return USUAL_SURROGATES if self.surrogates is None else self.surrogates

    @property
    def most_predicted(self) -> int | None:
        """The size of the sample to predict, or None for every unit."""
        if self.pred is None:
            return PRED_SAMPLE
        return self.pred if isinstance(self.pred, int) else None

    @property
    def masks(self) -> dict[str, Any]:
        """Those of `lib` and `pred` that select units."""
        sampled = isinstance(self.pred, int) or (isinstance(self.pred, str) and self.pred == "all")
        masks = {"lib": self.lib, "pred": None if sampled else self.pred}
        return {name: mask for name, mask in masks.items() if mask is not None}

    def as_json(self, **resolved: Any) -> str:
        """What decides the result. Masks and graphs are in the data's fingerprint instead."""
        record = {}
        for name, declared in self.declared().items():
            value = getattr(self, name)
            if isinstance(value, dict):
                value = dict(sorted((str(variable), entry) for variable, entry in value.items()))
            if name in (*self.masks, "by") and not isinstance(value, str | None):
                value = "given"
            if declared.group != STORE and name != "progress":
                record[name] = value
        record["graph"] = None if self.graph is None else "given"
        return json.dumps(record | resolved, default=str, ensure_ascii=False)


def _library_sizes(sizes: Sequence[tuple[int, ...]], sampling: str) -> list[Any]:
    """Numbers of units, or the (rows, columns) of windows."""
    for sides in sizes:
        if len(sides) != 1 and (len(sides), sampling) != (2, "window"):
            raise ValueError(
                f"lib_sizes holds {sides}; a size is a number of units or, with "
                "sampling='window', a side or (rows, columns)"
            )
    windows = sorted({(sides[0], sides[-1]) for sides in sizes})
    if len(dict(windows)) < len(windows):
        raise ValueError(
            f"lib_sizes {windows} has two windows with the same rows, which label the result; "
            "ask for them in separate calls"
        )
    return windows if sampling == "window" else [rows for rows, _ in windows]


# fmt: off
@dataclass(frozen=True)
class PartialOptions(Keywords):
    chained: bool = keyword(False, CURVE, flag, "",
        "Predict through the controls in turn, as a path that given lists from the cause to the "
        "effect, rather than through each alone.")


@dataclass(frozen=True)
class TuneOptions(Keywords):
    E: Any = keyword(None, STATE, several(whole(1, MAX_E)), "N ...",
        "Numbers of rings to try; by default 2 to 10 as far as the map allows, or 3 for an S-map.")
    tau: Any = keyword(None, STATE, several(whole(1)), "N ...", "Steps to try; by default 1.")
    k: Any = keyword(None, ESTIMATE, several(whole(1)), "N ...",
        "Numbers of neighbours to try; by default the usual one of each E.")
    theta: Any = keyword(None, ESTIMATE, several(number(zero=True)), "N ...",
        "Tune an S-map, with these as a fourth axis; algorithm='smap' alone tries 0 to 8.")
    algorithm: str | None = keyword(None, ESTIMATE, checks.word, "WORD",
        "The estimator: by default 'simplex', or 'smap' if theta is given. 'cardinality' and "
        "'patterns' tune those analyses, and need a target.")


@dataclass(frozen=True)
class FalseNeighborOptions(Keywords):
    E: Any = keyword(None, STATE, several(whole(1, MAX_E)), "N",
        "The most rings, by default 10 or as far as the map allows. Shares are for 1 to E - 1.")
    ratio: float = keyword(10, SEARCH, number(zero=False), "N",
        "A neighbour is false if its gap in the next ring is this many times its distance.")
    spread: float = keyword(2, SEARCH, number(zero=False), "N",
        "It is also false if that gap is this many standard deviations of the variable.")


@dataclass(frozen=True)
class PatternOptions(Keywords):
    relative: bool = keyword(False, STATE, flag, "",
        "Divide each step from ring to ring by the size of the inner ring's value.")
    weighted: bool = keyword(False, ESTIMATE, flag, "",
        "Weigh a foretold pattern by the size of its steps against the cause's. Without relative, "
        "that depends on the maps' units.")


@dataclass(frozen=True)
class MultiviewOptions(Keywords):
    view_size: int | None = keyword(None, STATE, whole(1, MAX_E), "N",
        "Rings in a view, from any of the variables; by default 3.")
    top: int | None = keyword(None, ESTIMATE, whole(1), "N",
        "Views whose predictions are averaged; by default the square root of their number.")
    standardize: bool = keyword(True, STATE, flag, "",
        "Measure each variable in its standard deviations, so that its units do not matter.")


@dataclass(frozen=True)
class SensitivityOptions(Keywords):
    E: Any = keyword(None, STATE, several(whole(1, MAX_E)), "N ...", "Numbers of rings to try.")
    tau: Any = keyword(None, STATE, several(whole(1)), "N ...", "Steps between rings to try.")
    k: Any = keyword(None, ESTIMATE, several(whole(1, MAX_K)), "N ...", "Neighbours to try.")
    exclusion: Any = keyword(None, SEARCH, several(whole(0)), "N ...", "Radii to try.")
    detrend: Any = keyword(None, STATE, several(flag), "SWITCH ...", "True, False or both.")
    coarsen: Any = keyword(None, STATE, several(whole(1)), "N ...",
        "Sides of the squares of cells to average. Rasters only.")
    transform: Any = keyword(None, STATE, several(choice("none", "rank")), "WORD ...",
        "'rank' replaces both maps by their ranks.")
# fmt: on


def _taking(*groups: int, also: str = "", own: type[Keywords] = Keywords) -> dict[str, Keyword]:
    declared = Options.declared().items()
    shared = {name: each for name, each in declared if each.group in groups or name in also.split()}
    return shared | own.declared()


_CROSS_MAP = STATE, STACK, SEARCH, ESTIMATE, RUN
_OF_TWO_STATES = STATE, SEARCH, RUN, CURVE, STORE, ZONES
KEYWORDS = {
    "xmap": _taking(*_CROSS_MAP, CURVE, STORE, ZONES),
    "partial": _taking(*_CROSS_MAP, CURVE, STORE, ZONES, own=PartialOptions),
    "response": _taking(RUN, STORE, ZONES),
    "network": _taking(RUN, STORE, ZONES, also="graph"),
    "cardinality": _taking(*_OF_TWO_STATES, also="k average_distance"),
    "patterns": _taking(*_OF_TWO_STATES, also="k average_distance", own=PatternOptions),
    "multiview": _taking(
        STATE, SEARCH, RUN, STORE, ZONES, also="average_distance surrogates", own=MultiviewOptions
    ),
    "sensitivity": _taking(RUN, STORE, also="graph surrogates preset", own=SensitivityOptions),
    "tune": _taking(*_CROSS_MAP, STORE, own=TuneOptions),
    "predict": _taking(*_CROSS_MAP),
    "false_neighbors": _taking(STATE, SEARCH, RUN, STORE, own=FalseNeighborOptions),
    "embed": _taking(STATE, STACK),
    "plot_states": _taking(STATE, STACK),
}
