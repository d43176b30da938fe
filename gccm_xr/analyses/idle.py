"""Refusing keywords that would do nothing in a call, since whoever gave one expects an effect."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from gccm_xr.analyses.inputs import find
from gccm_xr.analyses.settings import Settings
from gccm_xr.analyses.study import Study


def refuse_idle(
    study: Study, options: Mapping[str, Any], embedded: Sequence[Hashable], controls: int = 0
) -> None:
    """`options` are as given; `embedded` variables have states; a link has at most `controls`."""
    problems = [*_idle_keywords(study), *_idle_entries(study, options, embedded)]
    if options.get("chained") and controls == 1:
        problems.append("chained=True needs two or more controls to chain; leave it out")
    if problems:
        raise ValueError(". Also, ".join(problems))


def _idle_keywords(study: Study) -> Iterator[str]:
    settings = study.settings
    no_store = settings.store is None
    windows = "sampling='window'" if study.space.regular else "the windows of a raster"
    if settings.stride_ratio and settings.sampling != "window":
        yield f"stride_ratio={settings.stride_ratio:g} needs {windows}; otherwise leave it out"
    if settings.samples and settings.sampling != "random":
        yield f"samples={settings.samples} needs sampling='random'; otherwise leave it out"
    if settings.theta != Settings.theta and settings.algorithm != "smap":
        yield f"theta={settings.theta:g} needs algorithm='smap'; otherwise leave it out"
    if settings.overwrite and no_store:
        yield "overwrite=True replaces only a store; name one with store=, or leave it out"
    if settings.storage_options and no_store:
        yield "storage_options reach only a store; name one with store=, or leave them out"


def _idle_entries(
    study: Study, options: Mapping[str, Any], embedded: Sequence[Hashable]
) -> Iterator[str]:
    """Entries of a mapping by variable."""
    searched = {find(study.ds, name) for name in embedded}
    masks = [("mask", argument) for argument in study.settings.masks()]
    analysed = {find(study.ds, name) for name in study.arrays if name not in masks}
    for keyword in "E", "tau", "k":
        if not isinstance(options.get(keyword), Mapping):
            continue
        entries = {find(study.ds, name): value for name, value in options[keyword].items()}
        # The automatic exclusion suits the rings of a whole pair, so a mapping may describe both.
        pairwise = keyword != "k" and study.settings.exclusion == "auto" and searched & {*entries}
        for name, value in entries.items():
            used = name in (analysed if pairwise else searched)
            if not used and value != getattr(Settings, keyword):
                yield (
                    f"{keyword} is given for {name!r}, but this call embeds only "
                    f"{', '.join(map(repr, embedded))}; leave that entry out"
                )
