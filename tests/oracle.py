"""The method by brute force: every distance, again for every library.

Nothing here is shared with the package. Units are numbered in unit order, a map is a
flat array, and ``steps[i, j]`` is the number of steps from unit i to unit j.
"""

import numpy as np
from scipy import stats
from scipy.sparse.csgraph import shortest_path

SIGNS = {
    "N": (-1, 0),
    "S": (1, 0),
    "W": (0, -1),
    "E": (0, 1),
    "NW": (-1, -1),
    "NE": (-1, 1),
    "SW": (1, -1),
    "SE": (1, 1),
}


def cells(shape):
    return np.indices(shape).reshape(2, -1).T


def grid_steps(shape):
    return np.abs(cells(shape)[:, None] - cells(shape)[None]).max(axis=2)


def graph_steps(adjacency):
    return shortest_path(adjacency, unweighted=True)


def detrend(values, coordinates):
    finite = np.isfinite(values)
    design = np.column_stack([np.ones(len(values)), coordinates])
    return values - design @ np.linalg.lstsq(design[finite], values[finite])[0]


def orders(E, tau, focal):
    return [tau * (lag + (not focal)) for lag in range(E)]


def finite_mean(values):
    """The mean along the last axis, missing where nothing is finite."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1)


def grid_states(image, rings, stack=False, directions=None):
    """One (unit, component) array a ring."""
    wanted = [SIGNS[name] for name in directions or SIGNS]
    states = []
    for r in rings:
        padded = np.pad(image, r, constant_values=np.nan)
        members = np.column_stack(
            [
                padded[tuple((cells(image.shape) + r + offset).T)]
                for offset in cells((2 * r + 1, 2 * r + 1)) - r
                if np.abs(offset).max() == r and (r == 0 or tuple(np.sign(offset)) in wanted)
            ]
        )
        states.append(members if stack else finite_mean(members)[:, None])
    return states


def graph_states(values, steps, rings):
    return [finite_mean(np.where(steps == r, values, np.nan))[:, None] for r in rings]


def distances(states, pred, metric="euclidean", average=True, stack=False):
    """From each predicted unit to every unit; missing where two states share nothing."""
    parts = []
    for group in states if stack else [np.hstack(states)]:
        gaps = np.abs(group[pred, None] - group[None]) ** (2 if metric == "euclidean" else 1)
        total = finite_mean(gaps) * (1 if average else np.isfinite(gaps).sum(axis=2))
        parts.append(np.sqrt(total) if metric == "euclidean" else total)
    distance = finite_mean(np.stack(parts, axis=2))
    span = np.nanmax(np.hstack(states)) - np.nanmin(np.hstack(states))
    return np.where(distance < span * 2.0**-46, 0, distance)


def neighbours(distance, candidates, k):
    """The k nearest. Squares that agree to 32 bits tie, and the earlier unit wins."""
    candidates = np.sort(candidates[np.isfinite(distance[candidates])])
    by_distance = candidates[np.argsort(distance[candidates], kind="stable")]
    squares = distance[by_distance] ** 2
    level = np.cumsum(np.diff(squares, prepend=0) > squares * 2.0**-32)
    return by_distance[np.lexsort((by_distance, level))][:k]


def weights(distance):
    if distance.min() == 0:
        return np.where(distance == 0, 1, 1e-6)
    return np.maximum(np.exp(-distance / distance.min()), 1e-6)


def predict(distance, steps, cause, library, pred, k, exclusion=0):
    predictions = np.full(len(pred), np.nan)
    for place, unit in enumerate(pred):
        away = distance[place]
        nearest = neighbours(away, library[steps[unit, library] > exclusion], k)
        if len(nearest):
            predictions[place] = np.average(cause[nearest], weights=weights(away[nearest]))
    return predictions


def rho(predictions, observed):
    made = np.isfinite(predictions)
    if made.sum() < 3:
        return np.nan
    predictions, observed = predictions[made], observed[made]
    if min(np.ptp(predictions), np.ptp(observed)) <= 1e-12 * np.abs(observed).max():
        return np.nan
    return np.corrcoef(predictions, observed)[0, 1]


def windows(library, shape, size, stride_ratio=0):
    height, width = np.broadcast_to(size, 2)
    row, column = cells(shape)[library].T
    return [
        library[(top <= row) & (row < top + height) & (left <= column) & (column < left + width)]
        for top in range(0, shape[0] - height + 1, int(1.5 + stride_ratio * height))
        for left in range(0, shape[1] - width + 1, int(1.5 + stride_ratio * width))
    ]


def runs(library, size):
    starts = range(len(library) if size < len(library) else 1)
    return [np.roll(library, -start)[:size] for start in starts]


def nominal(rho, n):
    """The paper's one-sided p-value and its 95% interval."""
    p = stats.t.sf(rho * np.sqrt((n - 2) / (1 - rho**2)), n - 2)
    margin = stats.norm.ppf(0.975) / np.sqrt(n - 3)
    return p, np.tanh(np.arctanh(rho) - margin), np.tanh(np.arctanh(rho) + margin)


def scores(predictions, observed):
    """Rho, MAE and RMSE."""
    errors = predictions - observed
    return rho(predictions, observed), np.nanmean(np.abs(errors)), np.sqrt(np.nanmean(errors**2))


def smap(states, distance, steps, cause, library, pred, k, theta, exclusion=0):
    """Weighted linear fits on the k nearest complete states; `states` is (unit, lag)."""
    complete, predictions = np.isfinite(states).all(axis=1), np.full(len(pred), np.nan)
    for place, unit in enumerate(pred):
        candidates = library[(steps[unit, library] > exclusion) & complete[library]]
        if complete[unit] and len(candidates):
            nearest = neighbours(distance[place], candidates, k)
            weight = np.exp(-theta * distance[place, nearest] / distance[place, candidates].mean())
            design = np.column_stack([np.ones(len(nearest)), states[nearest] - states[unit]])
            fit = np.linalg.lstsq(design * weight[:, None], cause[nearest] * weight)
            predictions[place] = fit[0][0]
    return predictions
