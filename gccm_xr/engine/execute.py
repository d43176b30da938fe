"""Running searches: their pieces, in as few passes over the data as memory allows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from gccm_xr.engine.atlas import Atlas
from gccm_xr.engine.libraries import Sampling
from gccm_xr.engine.plan import Arrays, Outcome, Piece, Plan
from gccm_xr.engine.search import Queries, Search
from gccm_xr.engine.tasks import log, run


class Checkpoints(Protocol):
    """Somewhere to keep finished pieces."""

    def begin(self) -> Mapping[str, Arrays]: ...

    def save(self, name: str, result: Arrays) -> None: ...


def _passes(pieces: Mapping[str, Piece]) -> Iterator[tuple[str, dict[str, Piece]]]:
    for stage in dict.fromkeys(piece.stage for piece in pieces.values()):
        together: dict[str, Piece] = {}
        load = 0.0
        for name, piece in pieces.items():
            if piece.stage == stage:
                if together and load + piece.load > 1:
                    yield stage, together
                    together, load = {}, 0.0
                together[name] = piece
                load += piece.load
        yield stage, together


def complete(pieces: Mapping[str, Piece], progress: bool, checkpoints: Checkpoints | None) -> None:
    """Compute the pieces that are not saved yet, and collect all of them in their given order."""
    saved = checkpoints.begin() if checkpoints and pieces else {}
    results = {name: saved[name] for name in pieces if name in saved}
    missing = {name: piece for name, piece in pieces.items() if name not in results}
    if results:
        log.info("resuming: %d of %d pieces are done", len(pieces) - len(missing), len(pieces))
    for stage, together in _passes(missing):
        built = {name: piece.build() for name, piece in together.items()}
        tasks = {name: result for name, (result, _) in built.items()}
        steps = [step for _, some in built.values() for step in some]
        results |= run(stage, tasks, progress, steps, checkpoints.save if checkpoints else None)
    for name, piece in pieces.items():
        piece.collect(results[name])


def cross_map(
    atlas: Atlas,
    searches: Sequence[Search],
    predicted: Sequence[Queries],
    sampling: Sampling | None,
    progress: bool,
    checkpoints: Checkpoints | None = None,
    also: Mapping[str, Piece] | None = None,
    name: str = "search",
) -> list[Outcome]:
    """Run each search on its libraries, in the same passes as any other pieces in `also`."""
    plans = [Plan(atlas, *job, sampling) for job in zip(searches, predicted, strict=True)]
    pieces = dict(also or {})
    for i, plan in enumerate(plans):
        pieces |= {f"{name}-{i}-{j}": piece for j, piece in enumerate(plan.pieces())}
    complete(pieces, progress, checkpoints)
    return [plan.outcome() for plan in plans]
