"""Seeded maps whose causal links are known.

Rasters are on the dimensions ``("y", "x")``, with cells of size 1 and north first. A Dataset's
``attrs["links"]`` lists its direct links, such as ``"cause->effect"``, or is ``"none"``.
Every ``seed`` is an int, a sequence of ints or a `numpy.random.Generator`.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr
from scipy import fft, ndimage, sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

__all__ = [
    "autoregression",
    "chain",
    "common_driver",
    "field",
    "independent",
    "logistic_lattice",
    "reaction_diffusion",
    "static",
]

Seed = int | Sequence[int] | np.random.Generator
Shape = tuple[int, int]

_GAUSSIAN_KIND = re.compile(r"(exp|gau|pow|aniso)(\d*\.?\d+)")
_RESPONSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": lambda cause: np.tanh(1.5 * cause),
    "spill": lambda cause: ndimage.gaussian_filter(np.tanh(1.5 * cause), sigma=2),
    "square": lambda cause: cause**2,
    "sine": lambda cause: np.sin(2.5 * cause),
}


def field(shape: Shape = (64, 64), kind: str = "exp8", *, seed: Seed = 0) -> xr.DataArray:
    """Draw one random map.

    Parameters
    ----------
    shape : (int, int)
        Rows and columns.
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
    seed : int, sequence of int or numpy.random.Generator
        The same seed gives the same map.

    Returns
    -------
    xarray.DataArray
        Named ``field``.
    """
    return _dataset("none", field=_Maps(shape, seed).draw(kind))["field"]


def independent(
    shape: Shape = (64, 64), kinds: str | tuple[str, str] = "exp8", *, seed: Seed = 0
) -> xr.Dataset:
    """Draw two unrelated maps, between which any link found is false.

    Parameters
    ----------
    shape, seed
        As in `field`.
    kinds : str or (str, str)
        The `field` kind of both maps, or of each.

    Returns
    -------
    xarray.Dataset
        Variables ``a`` and ``b``.
    """
    maps = _Maps(shape, seed)
    a, b = map(maps.draw, _pair("kinds", kinds))
    return _dataset("none", a=a, b=b)


def static(
    shape: Shape = (64, 64),
    *,
    link: str = "tanh",
    cause: str = "exp8",
    noise: str = "exp2",
    share: float = 0.5,
    cause_noise: float = 0.0,
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw an effect that is a function of its cause, plus noise.

    effect = sqrt(share) * f(cause) + sqrt(1 - share) * noise, with f(cause) standardised.

    Parameters
    ----------
    shape, seed
        As in `field`.
    link : {"tanh", "spill", "square", "sine"}
        f is tanh(1.5 x), the same blurred over 2 cells, x^2 or sin(2.5 x).
    cause, noise : str
        Their `field` kinds.
    share : float
        The share of the effect's variance that the cause explains, if the noise has variance 1.
    cause_noise : float
        Standard deviation of white measurement error, added to the cause after it has acted.

    Returns
    -------
    xarray.Dataset
        Variables ``cause`` and ``effect``.
    """
    _check_range("cause_noise", cause_noise)
    maps = _Maps(shape, seed)
    source = maps.draw(cause)
    effect = _mix(_respond(link, source), maps.draw(noise), share)
    measured = source + cause_noise * maps.white()
    return _dataset("cause->effect" if share else "none", cause=measured, effect=effect)


def common_driver(
    shape: Shape = (64, 64),
    *,
    driver: str = "exp8",
    noise: str | tuple[str, str] = "exp2",
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw two maps that depend on a third, and not on each other.

    a = driver + noise and b = standardised tanh(1.5 driver) + other noise.

    Parameters
    ----------
    shape, seed
        As in `field`.
    driver : str
        Its `field` kind.
    noise : str or (str, str)
        The `field` kind of the noise in both maps, or in each.

    Returns
    -------
    xarray.Dataset
        Variables ``driver``, ``a`` and ``b``.
    """
    maps = _Maps(shape, seed)
    source = maps.draw(driver)
    noise_a, noise_b = map(maps.draw, _pair("noise", noise))
    a, b = source + noise_a, _respond("tanh", source) + noise_b
    return _dataset("driver->a, driver->b", driver=source, a=a, b=b)


def chain(
    shape: Shape = (64, 64),
    *,
    link: str = "tanh",
    cause: str = "exp8",
    noise: str = "exp2",
    share: float = 0.7,
    direct: float = 0.0,
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw a cause that acts on its effect through a mediator, each step as in `static`.

    Parameters
    ----------
    shape, seed
        As in `field`.
    link, cause, noise, share
        As in `static`, for both steps.
    direct : float
        Strength of a direct link, from 0 to 1: the effect follows
        (1 - direct) * f(mediator) + direct * f(cause), standardised.

    Returns
    -------
    xarray.Dataset
        Variables ``cause``, ``mediator`` and ``effect``.
    """
    _check_range("direct", direct, 1)
    maps = _Maps(shape, seed)
    source = maps.draw(cause)
    response = _respond(link, source)
    mediator = _mix(response, maps.draw(noise), share)
    signal = _standardize((1 - direct) * _respond(link, mediator) + direct * response)
    effect = _mix(signal, maps.draw(noise), share)
    strengths = {"cause->mediator": 1, "mediator->effect": 1 - direct, "cause->effect": direct}
    links = ", ".join(name for name, strength in strengths.items() if strength * share)
    return _dataset(links or "none", cause=source, mediator=mediator, effect=effect)


def logistic_lattice(
    shape: Shape = (64, 64),
    *,
    coupling: float = 0.25,
    dispersal: float | tuple[float, float] = 0.4,
    growth: float | tuple[float, float] = 3.8,
    steps: int = 200,
    seed: Seed = 0,
) -> xr.Dataset:
    """Run two chaotic logistic lattices, one of which suppresses the other.

    Each step, x <- D[r x (1 - x)] and y <- D[y (r - r y - coupling x)], where x is the cause,
    y the effect, and D passes a share of each cell to its four neighbours. Edges reflect.

    Parameters
    ----------
    shape, seed
        As in `field`.
    coupling : float
        Strength of the link; 0 gives unrelated maps.
    dispersal : float or (float, float)
        The share that D moves, from 0 to 1, for both lattices or for (cause, effect).
    growth : float or (float, float)
        r, up to 4, likewise.
    steps : int
        Steps from uniform noise to the maps returned.

    Returns
    -------
    xarray.Dataset
        Variables ``cause`` and ``effect``.
    """
    _check_range("coupling", coupling)
    _check_range("dispersal", dispersal, 1)
    _check_range("growth", growth, 4)
    _check_range("steps", steps)
    moved, rate = _pair("dispersal", dispersal), _pair("growth", growth)
    maps = _Maps(shape, seed)
    cause, effect = maps.uniform(0.2, 0.8), maps.uniform(0.2, 0.8)
    for _ in range(steps):
        # The floor keeps a suppressed cell from going negative and diverging.
        effect = np.clip(effect * (rate[1] * (1 - effect) - coupling * cause), 1e-6, 1)
        cause = rate[0] * cause * (1 - cause)
        cause += moved[0] / 4 * _laplacian(cause)
        effect += moved[1] / 4 * _laplacian(effect)
    return _dataset("cause->effect" if coupling else "none", cause=cause, effect=effect)


def reaction_diffusion(
    shape: Shape = (64, 64),
    *,
    coupling: float = 0.25,
    diffusion: float | tuple[float, float] = 0.5,
    duration: float = 30.0,
    seed: Seed = 0,
) -> xr.Dataset:
    """Run two diffusing populations, one of which feeds the other.

    dx/dt = a lap(x) - x^2 and dy/dt = b lap(y) - y^2 + coupling x y, where x is the cause and
    y the effect. Nothing flows over the edges.

    Parameters
    ----------
    shape, seed
        As in `field`.
    coupling : float
        Strength of the link; 0 gives unrelated maps.
    diffusion : float or (float, float)
        a and b, in squared cells per unit of time.
    duration : float
        Time from uniform noise to the maps returned.

    Returns
    -------
    xarray.Dataset
        Variables ``cause`` and ``effect``.
    """
    _check_range("coupling", coupling)
    _check_range("diffusion", diffusion)
    _check_range("duration", duration)
    spread = _pair("diffusion", diffusion)
    # Euler steps are stable while diffusion * dt stays under 1/4.
    dt = 0.03 if 0.03 * max(spread) <= 0.2 else 0.2 / max(spread)
    maps = _Maps(shape, seed)
    cause, effect = maps.uniform(0, 1), maps.uniform(0, 1)
    for _ in range(round(duration / dt)):
        effect += dt * (spread[1] * _laplacian(effect) + effect * (coupling * cause - effect))
        cause += dt * (spread[0] * _laplacian(cause) - cause**2)
    return _dataset("cause->effect" if coupling else "none", cause=cause, effect=effect)


def autoregression(
    adjacency: sparse.sparray | sparse.spmatrix | np.ndarray, rho: float = 0.95, *, seed: Seed = 0
) -> np.ndarray:
    """Draw autocorrelated values on a graph: v = rho * (neighbours' mean of v) + white noise.

    Parameters
    ----------
    adjacency : sparse matrix or numpy.ndarray
        (n, n); row i holds the weights of unit i's neighbours. An island gets noise alone.
    rho : float
        Strength of the autocorrelation, strictly between -1 and 1.
    seed
        As in `field`.

    Returns
    -------
    numpy.ndarray
        One value a unit, with mean 0 and variance 1.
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
    return _standardize(spsolve((sparse.eye_array(n) - rho * mean).tocsc(), noise))


class _Maps:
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
            "mixed": lambda: _mix(self.draw("gau6"), self.draw("exp1"), 1 - rough_share),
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

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.shape)

    def gaussian(self, family: str, scale: float) -> np.ndarray:
        # Filtered on a torus twice the size and cropped, so that opposite edges are unrelated.
        rows, columns = self.shape
        torus = fft.next_fast_len(2 * rows, real=True), fft.next_fast_len(2 * columns, real=True)
        noise = fft.rfft2(self.rng.standard_normal(torus))
        smooth = fft.irfft2(noise * np.sqrt(_power_spectrum(torus, family, scale)), torus)
        return _standardize(smooth[:rows, :columns])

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
    offset = np.add.outer(south, 1j * east) / scale
    if family == "aniso":
        turned = offset * np.exp(-1j * np.radians(30))
        offset = turned.real + 8j * turned.imag
    distance = np.abs(offset)
    covariance = np.exp(-(distance**2) / 2 if family == "gau" else -distance)
    # A covariance cut off at the torus's edge can have slightly negative power.
    return np.maximum(fft.rfft2(covariance).real, 0)


def _respond(link: str, cause: np.ndarray) -> np.ndarray:
    if link not in _RESPONSES:
        raise ValueError(f"unknown link {link!r}; choose from {', '.join(_RESPONSES)}")
    return _standardize(_RESPONSES[link](cause))


def _mix(signal: np.ndarray, noise: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    _check_range("share", share, 1)
    return np.sqrt(share) * signal + np.sqrt(1 - share) * noise


def _standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _laplacian(values: np.ndarray) -> np.ndarray:
    return ndimage.laplace(values, mode="nearest")


def _pair(name: str, value: object) -> list:
    if np.shape(np.asarray(value)) not in {(), (2,)}:
        raise ValueError(f"{name} must be one value or a pair, not {value!r}")
    return np.broadcast_to(np.asarray(value), 2).tolist()


def _check_range(name: str, value: object, most: float = np.inf) -> None:
    values = np.asarray(value)
    if not np.all(np.isfinite(values) & (values >= 0) & (values <= most)):
        limit = f"between 0 and {most}" if np.isfinite(most) else "finite and 0 or more"
        raise ValueError(f"{name} must be {limit}, not {value!r}")


def _dataset(links: str, **maps: np.ndarray) -> xr.Dataset:
    rows, columns = next(iter(maps.values())).shape
    return xr.Dataset(
        {name: (("y", "x"), values) for name, values in maps.items()},
        coords={"y": np.arange(rows - 1.0, -1, -1), "x": np.arange(float(columns))},
        attrs={"links": links},
    )
