"""How each analysis is shown: its table, figures and report. A new one adds an entry to `VIEWS`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from gccm_xr.analyses.findings import (
    directions_in_words,
    network_in_words,
    sensitivity_in_words,
    slopes_in_words,
)
from gccm_xr.plot.panels import (
    direct_link,
    direction,
    has_preset,
    mark_best,
    pairs,
    predicted_link,
)

SCORES = ["rho", "mae", "rmse"]
TUNED = ("E", "tau", "k", "theta")


class Kind(NamedTuple):
    heading: str
    caption: str
    reported: Callable[[xr.Dataset], bool] = lambda result: True


class View(NamedTuple):
    title: str
    mark: str  # a variable that tells the analysis where xarray has dropped the attributes
    columns: Sequence[str]  # those that the result lacks are left out
    kinds: Mapping[str, Kind]  # the first is the default
    notes: Sequence[str]
    rows: Sequence[str] = ()  # dimensions that label rows and panels, even after a selection
    derive: Callable[[xr.Dataset], xr.Dataset] = lambda result: result  # adds computed columns
    scored_only: bool = False  # whether the table leaves out rows without scores
    report_columns: Sequence[str] = ()
    plot_options: Mapping[str, bool] = {}
    findings: Callable[[xr.Dataset], list[str]] = lambda result: []  # sentences for the report
    figures: str = ""  # the module of gccm_xr.plot that draws it, if it has its own
    maps: Sequence[str] = ()  # the variables that lie on the map
    one_row_a_pair: bool = False


def _with_test(result: xr.Dataset) -> xr.Dataset:
    describe = np.vectorize(lambda *pair: direct_link(result, *pair), [object])
    return result.assign(test=(result.cause.dims, describe(result.cause, result.effect)))


def _with_link(result: xr.Dataset) -> xr.Dataset:
    return result.drop_dims(set(result.dims) - set(result.rho.dims)).expand_dims(
        link=np.array(["->".join(predicted_link(result))], object)
    )


_ERRORS = "rho is the correlation of predictions and observations; mae and rmse are their errors."
_LINK_NOTES = [
    f"The link {direction('X', 'Y')} is scored by predicting X from the local pattern of "
    "Y. rho_full is that skill with the whole library; pearson is the plain correlation.",
    "verdict asks whether the local details of the two maps go together, and is "
    '"linked" when q_value, the p_value adjusted for the number of pairs, is at most 0.05. '
    "Linked means dependent: a common driver also links two maps. "
    '"no link detected" does not show that there is none. '
    "sign is mixed where one map rises with the other over part of its range and falls elsewhere.",
    "direction names the cause of a linked pair, where a model trained on simulated mechanisms is "
    "sure enough. direction_support is its probability that this link's cause drives its effect; "
    'the rest of a pair\'s two is "neither, or both". It is evidence, and no proof.',
]
_PUBLISHED_NOTES = [
    "converges is the published reading: rho rises with the library (rho_gain) and is "
    "significant for independent units. Unrelated smooth maps often converge too.",
    "leads marks a converging link whose rho clearly exceeds the reverse link's "
    "(rho_asymmetry), unless no link was detected. It follows smoothness and noise more than "
    "causation.",
]
_PARTIAL_NOTES = [
    "Each verdict here is about a direct link given the controls, which the column test names: "
    "the link test compares what the controls leave of both maps. A driver that is not among them "
    "can still link a pair.",
    "rho_partial (dashed; rho_partial_full for the whole library) is the skill that remains given "
    "the predictions through the controls. It often stays above 0 for an indirect link, so it "
    "decides nothing. The other scores of the curves, and pearson, are not adjusted for the "
    "controls.",
]
_CURVES = (
    "Mean skill by library size, with one standard deviation over the libraries. The strip holds "
    "the link test, on a scale of its own: a pair is linked if a marker lies above the dashed line."
)
_EVIDENCE = (
    "Each line asks whether the local details of one map follow the other in some way. A pair is "
    "linked if any has a q of at most 0.05, which allows for the number of lines and of pairs."
)
_DIRECTION = (
    "Each clue is a group of statistics that tend to differ between a cause and its effect. Their "
    "parts add up to the log odds of one link against its reverse."
)
_MATRIX = "Skill with the whole library, for each link from row to column."
_SHARE = "Outer rings vary little, so the share falls even for noise."
_SCATTER = "Perfect predictions would lie on the diagonal."
_VERDICT = ["verdict", "p_value", "q_value", "sign", "direction", "direction_support"]
_READING = ["rho_full", "rho_partial_full", "rho_gain", "rho_asymmetry", "pearson", "n_lib"]
_XMAP = View(
    title="Geographical convergent cross mapping",
    mark="rho_full",
    rows=["link"],
    columns=["cause", "effect", *_VERDICT, *_READING],
    kinds={
        "curves": Kind("Convergence", _CURVES),
        "evidence": Kind("Evidence of a link", _EVIDENCE),
        "direction": Kind("Direction", _DIRECTION),
        "asymmetry": Kind("Asymmetry", "A link's rho minus its reverse's, with a 95% interval."),
        "matrix": Kind("All pairs", _MATRIX, lambda result: len(pairs(result)) > 1),
    },
    notes=_LINK_NOTES,
    findings=directions_in_words,
    report_columns=["E", "k", "exclusion"],  # by link, since their settings may be "auto"
)
_SLOPE = ["slope", "slope_low", "slope_high"]
_SLOPE_NOTE = (
    "slope is the change of the effect for one unit of the cause, with its 95% limits. It compares "
    "each unit with its surroundings, so broad patterns have little say. Noise in the cause "
    "flattens it, and it misses effects that spread far."
)
_RESPONSE = View(
    title="Response",
    mark="curve",
    rows=["link"],
    columns=["cause", "effect", *_SLOPE, "p_difference", "n_units"],
    kinds={
        "response": Kind(
            "By level and by place",
            "The curve has a 95% band. The map shows the slope around each unit.",
        ),
        "curve": Kind("By level", "The curve alone.", lambda result: False),
        "map": Kind("By place", "The map alone.", lambda result: False),
        "slopes": Kind(
            "By zone or slice",
            "Each slope with its 95% interval.",
            lambda result: "p_difference" in result,
        ),
        "scale": Kind(
            "By scale",
            "A slope that grows with the scale points to noise in the cause, to "
            "spillover, or to a broad hidden driver.",
        ),
    },
    notes=[_SLOPE_NOTE, "That the cause drives the effect is assumed here, and not tested."],
    findings=slopes_in_words,
    figures="response",
    maps=["local_slope", "local_slope_error"],
)
_NETWORK = View(
    title="Network of direct links",
    mark="direct",
    rows=["link"],
    columns=[
        "cause",
        "effect",
        "direct",
        "q_value",
        "separated_by",
        "direction",
        "direction_support",
        "direction_basis",
        "sign",
        *_SLOPE,
        "slope_given",
    ],
    kinds={
        "network": Kind(
            "Network", "Causes lie above their effects. A dashed link has no direction."
        )
    },
    notes=[
        "A link is direct if none of the controls that were tried explains it away, with q_value "
        "at most 0.05. A driver that is not among the variables can still link a pair.",
        "separated_by names the variables that explain a link away. It is empty for a pair that is "
        "not linked even without controls.",
        "direction_basis is what an arrow rests on most: the knowledge that was given, clues in "
        "the two maps, a collider (two separate maps that both drive a third), or other arrows.",
        _SLOPE_NOTE,
    ],
    findings=network_in_words,
    figures="network",
    one_row_a_pair=True,
)
_CHANCE = (
    "Unrelated maps do not score 0. 95% of surrogates stay within the null level, and p_value "
    "counts those that reach the score. A low p shows that the maps depend on each other, and not "
    "which drives which."
)
_BY_SIZE = Kind("By library size", "The mean, with one standard deviation over the libraries.")
_CARDINALITY = View(
    title="Cross mapping cardinality",
    mark="score_null_high",
    rows=["link"],
    columns=["cause", "effect", "score", "score_null_high", "p_value", "q_value", "n_lib"],
    kinds={
        "scores": Kind("Scores", "Each beside the range of unrelated maps."),
        "curves": _BY_SIZE,
    },
    notes=[
        "score is 1 if the effect's nearest states are the cause's too, and 0 by chance.",
        _CHANCE,
    ],
    figures="scores",
)
_PATTERNS = _CARDINALITY._replace(
    title="Pattern causality",
    mark="strength_null_high",
    rows=["link", "kind"],
    columns=[
        "cause",
        "effect",
        "strength",
        "strength_null_high",
        "strength_p_value",
        "p_value",
        "q_value",
    ],
    kinds={
        **_CARDINALITY.kinds,
        "map": Kind("By place", "The kind of each unit whose pattern was foretold."),
    },
    notes=[
        "strength says how well the cause's states foretell the effect's rises and falls, "
        "where those are the cause's own (positive), their opposite (negative) or others (dark).",
        _CHANCE,
    ],
    maps=["local_kind", "local_strength"],
)
_PREDICT = View(
    title="Cross-mapped predictions",
    mark="residual",
    columns=SCORES,
    kinds={
        "scatter": Kind("Observed and predicted", _SCATTER),
        "map": Kind("Residuals", "Observed minus predicted."),
    },
    notes=[_ERRORS, "Values are less any removed trend."],
    derive=_with_link,
    maps=["observed", "predicted", "residual", "trend"],
)
_MULTIVIEW = _PREDICT._replace(
    title="Multiview predictions",
    mark="view_rho",
    columns=[*SCORES, "rho_null_high", "p_value"],
    kinds={"views": Kind("Views", "The skill of each in the library."), **_PREDICT.kinds},
    notes=[*_PREDICT.notes, _CHANCE],
)
_SENSITIVITY = View(
    title="Sensitivity",
    mark="coarsen",
    rows=["link", "variant"],
    columns=["cause", "effect", "rho_full", "verdict", "q_value", "direction"],
    kinds={"variants": Kind("Variants", "The dotted lines mark the skill of the first.")},
    notes=[
        "Each variant changes one setting. The link test has its own fixed settings, so only "
        "coarsening or a transform can change the verdict or the direction.",
        "Skill that falls as the exclusion grows came from nearby units, and not from a link.",
    ],
    findings=sensitivity_in_words,
    figures="sensitivity",
)
VIEWS = {
    "sensitivity": _SENSITIVITY,  # before xmap, whose mark it also holds
    "cardinality": _CARDINALITY,
    "patterns": _PATTERNS,
    "multiview": _MULTIVIEW,  # before predict, whose mark it also holds
    "response": _RESPONSE,
    "network": _NETWORK,
    "partial": _XMAP._replace(  # before xmap, whose mark it also holds
        title="Partial cross mapping",
        mark="rho_partial",
        columns=["cause", "effect", "test", *_VERDICT, *_READING],
        notes=[*_PARTIAL_NOTES, *_LINK_NOTES],
        derive=_with_test,
        plot_options={"direct": True},
    ),
    "xmap": _XMAP,
    "tune": View(
        title="Choosing the embedding",
        mark="best_E",
        rows=TUNED,
        columns=[*SCORES, "score", "best"],
        kinds={"surface": Kind("Skill", "The skill of each combination, with the best marked.")},
        notes=[_ERRORS, "best marks the highest rho or score."],
        derive=mark_best,
        scored_only=True,
    ),
    "predict": _PREDICT,
    "false_neighbors": View(
        title="False neighbours",
        mark="false_share",
        rows=["E"],
        columns=["false_share"],
        kinds={"share": Kind("Share by E", _SHARE)},
        notes=["false_share is the share of nearest neighbours that one more ring pulls apart."],
    ),
}


def view_of(result: xr.Dataset) -> View:
    marked = [view for view in VIEWS.values() if view.mark in result]
    if not marked:
        raise ValueError(
            "this Dataset is not a result; call ds.gccm.xmap or another analysis first"
        )
    view = VIEWS.get(str(result.attrs.get("analysis")), marked[0])
    if "leads" in result and has_preset(result):
        columns, notes = [*view.columns, "converges", "leads"], [*view.notes, *_PUBLISHED_NOTES]
        return view._replace(columns=columns, notes=notes)
    return view


def loaded(result: xr.Dataset) -> xr.Dataset:
    """In memory, but for its maps, which may be too large."""
    maps = [name for name in view_of(result).maps if name in result]
    return result.drop_vars(maps).compute().assign({name: result[name].variable for name in maps})
