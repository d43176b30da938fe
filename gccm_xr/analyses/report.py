"""What the report of a result says."""

import json
import os
from contextlib import suppress

import xarray as xr

from gccm_xr.analyses.figures import KINDS
from gccm_xr.analyses.summary import analysis_of, summary
from gccm_xr.io.report import write_html
from gccm_xr.plot.backends import render
from gccm_xr.plot.maps import NoLocations
from gccm_xr.plot.panels import pairs
from gccm_xr.plot.text import direction

_USED = ("E", "k", "exclusion")  # by link, since their settings may be "auto"
_SCORES = "rho is the correlation of predictions and observations; mae and rmse are their errors."
_TITLES_AND_NOTES = {
    "xmap": (
        "Geographical convergent cross mapping",
        [
            f"The link {direction('X', 'Y')} is scored by predicting X from the local pattern of "
            "Y. rho_full is that skill with the whole library; pearson is the plain correlation.",
            "verdict compares the pair with unrelated maps of the same smoothness, and is "
            '"linked" when q_value, the p_value adjusted for the number of pairs, is at most 0.05. '
            "Linked means dependent: a common driver also links two maps. "
            '"no link detected" does not show that there is none.',
            "converges is the published reading: rho rises with the library (rho_gain) and is "
            "significant for independent units. Unrelated smooth maps often converge too.",
            "leads marks a converging link whose rho clearly exceeds the reverse link's "
            "(rho_asymmetry), unless no link was detected. It is weak evidence of direction: "
            "unequal smoothness or noise can reverse it.",
        ],
    ),
    "tune": ("Choosing the embedding", [_SCORES, "best marks the highest rho."]),
    "predict": ("Cross-mapped predictions", [_SCORES, "Values are less any removed trend."]),
    "false_neighbors": (
        "False neighbours",
        ["false_share is the share of nearest neighbours that one more ring pulls apart."],
    ),
}
_PARTIAL_NOTES = [
    "Each verdict here is about a direct link given the controls, which the column test names: "
    "the link test compares what the controls leave of both maps. A driver that is not among them "
    "can still link a pair.",
    "rho_partial (dashed; rho_partial_full for the whole library) is the skill that remains given "
    "the predictions through the controls. It often stays above 0 for an indirect link, so it "
    "decides nothing. rho_full, rho_gain, converges, rho_asymmetry and pearson are not adjusted "
    "for the controls.",
]
_CAPTIONS = {
    "curves": (
        "Convergence",
        "Mean skill by library size, with one standard deviation over the libraries. The strip "
        "holds the link test, which has its own settings: compare its markers with its grey bars, "
        "not with the curves.",
    ),
    "asymmetry": ("Asymmetry", "A link's rho minus its reverse's, with a 95% interval."),
    "matrix": ("All pairs", "Skill with the whole library, for each link from row to column."),
    "surface": ("Skill", "rho of each combination, with the best marked."),
    "scatter": ("Observed and predicted", "Perfect predictions would lie on the diagonal."),
    "map": ("Residuals", "Observed minus predicted."),
    "share": ("Share by E", "Outer rings vary little, so the share falls even for noise."),
}


def report(result: xr.Dataset, path: str | os.PathLike) -> None:
    analysis, result = analysis_of(result), result.compute()
    kinds, table = dict(KINDS[analysis]), summary(result, _USED).reset_index()
    if analysis == "xmap":
        table = table.assign(link=list(map(direction, table.cause, table.effect)))
        table = table.drop(columns=["cause", "effect"])
        if result.rho_asymmetry.isnull().all():
            del kinds["asymmetry"]
        if len(pairs(result)) == 1:
            del kinds["matrix"]
    title, notes = _TITLES_AND_NOTES[analysis]
    if "rho_partial" in result:
        title, notes = "Partial cross mapping", [*_PARTIAL_NOTES, *notes]
    settings = dict(result.attrs)
    settings = json.loads(settings.pop("settings", "{}")) | settings
    settings = {name: "default" if value is None else value for name, value in settings.items()}
    figures = []
    for kind, draw in kinds.items():
        with suppress(NoLocations):
            figures.append((*_CAPTIONS[kind], render(draw(result), "svg").decode()))
    write_html(path, title=title, table=table, notes=notes, figures=figures, settings=settings)
