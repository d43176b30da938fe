"""Single random maps, on a raster or a graph."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr
from scipy import fft, sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

Seed = int | Sequence[int] | np.random.Generator
Shape = tuple[int, int]

_GAUSSIAN_KIND = re.compile(r"(exp|gau|pow|aniso)(\d*\.?\d+)")


def field(shape: Shape = (64, 64), kind: str = "exp8", *, seed: Seed = 0) -> xr.DataArray:
    """Draw one random map, named ``field``.

    Parameters
    ----------
    kind : str
        Gaussian fields of mean 0 and variance 1, where the number may be any above 0:

        - ``"white"``: independent cells.
        - ``"exp8"``, ``"gau6"``: covariance exp(-d / 8) or exp(-d^2 / (2 * 6^2)) at d cells.
        - ``"aniso8"``: as ``"exp8"`` along one oblique axis, and 8 times shorter across it.
        - ``"pow3"``: power spectrum k^-3.

        And maps that are not Gaussian or not stationary:

        - ``"logn"``: lognormal, exp(1.5 g).
        - ``"zero"``: max(g - 1, 0), about 84% zeros.
        - ``"counts"``: Poisson counts on the smooth intensity exp(g).
        - ``"classes"``: five equally common levels, 0 to 4.
        - ``"patch"``: 30 constant Voronoi patches with a little noise.
        - ``"hetero"``: the standard deviation rises 20-fold from west to east.
        - ``"mixed"``: smooth in the west and rough in the east.
        - ``"trend"``: a strong slope from west to east.
    """
    return as_dataset("none", field=RandomMaps(shape, seed).draw(kind))["field"]


def autoregression(
    adjacency: sparse.sparray | sparse.spmatrix | np.ndarray, rho: float = 0.95, *, seed: Seed = 0
) -> np.ndarray:
    """Draw autocorrelated values on a graph: v = rho * (neighbours' mean of v) + white noise.

    The result has one value a unit, with mean 0 and variance 1.

    Parameters
    ----------
    adjacency : sparse matrix or numpy.ndarray
        (n, n); row i holds the weights of unit i's neighbours. An island gets noise alone.
    rho : float
        Strength of the autocorrelation, strictly between -1 and 1.
    """
    if not -1 < rho < 1:
        raise ValueError(f"rho must lie strictly between -1 and 1, not {rho!r}")
    weights = sparse.csr_array(adjacency, dtype=np.float64)
    n = weights.shape[0]
    if weights.shape != (n, n):
        raise ValueError(f"adjacency must be square, not of shape {weights.shape}")
    totals = weights.sum(axis=1)
    mean = sparse.diags_array(1 / np.where(totals, totals, 1)) @ weights
    noise = np.random.default_rng(seed).standard_normal(n)
    return standardize(spsolve((sparse.eye_array(n) - rho * mean).tocsc(), noise))


class RandomMaps:
    """Random maps of one shape, drawn one after another from one stream."""

    def __init__(self, shape: Shape, seed: Seed) -> None:
        if np.shape(shape) != (2,) or np.asarray(shape).dtype.kind not in "iu" or min(shape) < 2:
            raise ValueError(f"shape must be (rows, columns), both 2 or more, not {shape!r}")
        self.shape = shape
        self.rng = np.random.default_rng(seed)

    def draw(self, kind: str) -> np.ndarray:
        if (match := _GAUSSIAN_KIND.fullmatch(str(kind))) and float(match[2]) > 0:
            return self.gaussian(match[1], float(match[2]))
        eastward = np.linspace(-1, 1, self.shape[1])
        rough_share = (1 + np.tanh(5 * eastward)) / 2
        recipes: dict[str, Callable[[], np.ndarray]] = {
            "white": self.white,
            "logn": lambda: np.exp(1.5 * self.draw("exp8")),
            "zero": lambda: np.maximum(self.draw("exp5") - 1, 0),
            "counts": lambda: self.rng.poisson(np.exp(self.draw("exp8"))).astype(np.float64),
            "classes": self.classes,
            "patch": self.patches,
            "hetero": lambda: np.exp(1.5 * eastward) * self.draw("exp5"),
            "mixed": lambda: mix(self.draw("gau6"), self.draw("exp1"), 1 - rough_share),
            "trend": lambda: 4 * eastward + self.draw("exp5"),
        }
        if kind not in recipes:
            raise ValueError(
                f"unknown kind of field {kind!r}; choose from {', '.join(recipes)}, or exp, gau, "
                "aniso or pow followed by a positive number, as in 'exp8'"
            )
        return recipes[kind]()

    def white(self) -> np.ndarray:
        return self.rng.standard_normal(self.shape)

    def gaussian(self, family: str, scale: float) -> np.ndarray:
        # Filtered on a torus twice the size and cropped, so that opposite edges are unrelated.
        rows, columns = self.shape
        torus = fft.next_fast_len(2 * rows, real=True), fft.next_fast_len(2 * columns, real=True)
        noise = fft.rfft2(self.rng.standard_normal(torus))
        smooth = fft.irfft2(noise * np.sqrt(_power_spectrum(torus, family, scale)), torus)
        return standardize(smooth[:rows, :columns])

    def classes(self) -> np.ndarray:
        smooth = self.draw("exp8")
        return np.digitize(smooth, np.quantile(smooth, [0.2, 0.4, 0.6, 0.8])).astype(np.float64)

    def patches(self) -> np.ndarray:
        centres = self.rng.uniform(0, self.shape, (30, 2))
        _, patch = cKDTree(centres).query(np.moveaxis(np.indices(self.shape), 0, -1))
        return self.rng.standard_normal(len(centres))[patch] + 0.1 * self.white()


def _power_spectrum(torus: Shape, family: str, scale: float) -> np.ndarray:
    if family == "pow":
        frequency = np.hypot.outer(fft.fftfreq(torus[0]), fft.rfftfreq(torus[1]))
        return np.power(frequency, -scale, out=np.zeros_like(frequency), where=frequency > 0)
    south, east = (fft.ifftshift(np.arange(size) - size // 2) for size in torus)
    offset = np.add.outer(south, 1j * east) / scale  # complex, so that a product turns it
    if family == "aniso":
        turned = offset * np.exp(-1j * np.radians(30))
        offset = turned.real + 8j * turned.imag
    distance = np.abs(offset)
    covariance = np.exp(-(distance**2) / 2 if family == "gau" else -distance)
    # A covariance cut off at the torus's edge can have slightly negative power.
    return np.maximum(fft.rfft2(covariance).real, 0)


def mix(signal: np.ndarray, noise: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    return np.sqrt(share) * signal + np.sqrt(1 - share) * noise


def standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def as_dataset(links: str, **maps: np.ndarray) -> xr.Dataset:
    rows, columns = next(iter(maps.values())).shape
    return xr.Dataset(
        {name: (("y", "x"), values) for name, values in maps.items()},
        coords={"y": np.arange(rows - 1.0, -1, -1), "x": np.arange(float(columns))},
        attrs={"links": links},
    )
