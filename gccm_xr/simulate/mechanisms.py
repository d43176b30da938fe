"""Pairs of maps from mechanisms with parts drawn at random. Direction is learnt on them."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft, ndimage
from scipy.special import expit

from gccm_xr.simulate.fields import RandomMaps, Shape, mix, standardize
from gccm_xr.simulate.links import laplacian

Pair = tuple[np.ndarray, np.ndarray]


class Mechanisms(RandomMaps):
    """`textures` are real rasters, larger than `shape`, from which some maps are cut."""

    def __init__(
        self, shape: Shape, seed: np.random.Generator, textures: Sequence[np.ndarray] = ()
    ) -> None:
        super().__init__(shape, seed)
        self._textures = [layer for layer in textures if min(layer.shape) >= max(shape)]

    def between(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return low * (high / low) ** self.rng.random()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def one_of[Drawn](self, *options: tuple[float, Callable[[], Drawn]]) -> Drawn:
        """Call one of the options, by their weights."""
        weights = np.array([weight for weight, _ in options])
        return options[self.rng.choice(len(options), p=weights / weights.sum())][1]()

    def matern(self, shortest: float = 1, longest: float = 40) -> np.ndarray:
        """A Gaussian field of any roughness, stretched a little in any direction."""
        torus = [fft.next_fast_len(side + 24, real=True) for side in self.shape]
        waves = 2 * np.pi * np.add.outer(fft.fftfreq(torus[0]), 1j * fft.rfftfreq(torus[1]))
        waves *= np.exp(1j * self.rng.uniform(0, np.pi))
        stretch, smoothness = 1 + 3 * self.rng.random() ** 3, self.between(0.15, 4)
        squared = waves.real**2 * stretch + waves.imag**2 / stretch
        power = 2 * smoothness / self.between(shortest, longest) ** 2 + squared
        noise = fft.rfft2(self.rng.standard_normal(torus)) * power ** (-(smoothness + 1) / 2)
        return standardize(fft.irfft2(noise, torus)[: self.shape[0], : self.shape[1]])

    def terrain(self) -> np.ndarray:
        """Ridges and valleys, which are rougher in some regions, and often where they are high."""
        broad = self.matern(10, 50)
        relief = sum(np.abs(self.matern(at, at)) * at ** self.rng.uniform(0.4, 1) for at in (2, 6))
        ruggedness = mix(broad, self.matern(6, 40), self.rng.random())
        rough = standardize(relief * np.exp(self.rng.uniform(0.2, 0.9) * ruggedness))
        return broad + self.between(0.2, 2) * rough

    def distance(self) -> np.ndarray:
        """From a few points, or from a winding line such as a river or a coast."""
        features = self.rng.random(self.shape) < self.between(0.3, 12) / np.prod(self.shape)
        if self.chance(0.6):
            side = self.matern(20, 60) > self.rng.normal(0, 0.8)
            features = side ^ ndimage.binary_dilation(side)
        features.flat[self.rng.integers(features.size)] = True
        return ndimage.distance_transform_edt(~features)

    def texture(self) -> np.ndarray:
        for _ in range(20 * bool(self._textures)):
            layer = np.rot90(
                self._textures[self.rng.integers(len(self._textures))], self.rng.integers(4)
            )
            top, left = self.rng.integers(np.subtract(layer.shape, self.shape) + 1)
            part = layer[top : top + self.shape[0], left : left + self.shape[1]]
            if (gaps := np.isnan(part)).mean() < 0.1 and np.nanstd(part):
                return part[tuple(ndimage.distance_transform_edt(gaps, return_indices=True)[1])]
        return self.terrain()

    def source(self) -> np.ndarray:
        """A map that nothing else here drives."""
        layer = self.one_of(
            (8, self.matern),
            (2, lambda: self.matern() + self.between(0.2, 3) * self.matern(0.3, 10)),
            (3, self.terrain),
            (2, self.distance),
            (4, self.texture),
            (0.3, self.patches),
        )
        return self.bent(standardize(layer)) if self.chance(0.25) else standardize(layer)

    def bent(self, values: np.ndarray) -> np.ndarray:
        """An increasing curve of standard values."""
        side, middle = self.rng.choice([1, -1], p=[0.75, 0.25]), self.rng.normal(0, 0.6)
        curve = self.one_of(
            (4, lambda: side * np.exp(side * self.between(0.2, 1.3) * values.clip(-4, 4))),
            (3, lambda: np.tanh(self.between(0.4, 2) * (values - middle))),
            (2, lambda: side * np.logaddexp(0, side * self.between(1, 5) * (values - middle))),
        )
        return standardize(curve)

    def response(self, cause: np.ndarray) -> np.ndarray:
        middle, share = self.rng.normal(0, 0.6), (cause - cause.min()) / (np.ptp(cause) or 1)
        curve = self.one_of(
            (7, lambda: cause),
            (7, lambda: self.bent(cause)),
            (2, lambda: np.exp(-self.between(2, 15) * share)),
            (1, lambda: expit(self.between(4, 30) * (cause - middle))),
            (2, lambda: np.exp(-(((cause - middle) / self.between(0.7, 4)) ** 2))),
            (1, lambda: np.sin(self.between(0.8, 3) * cause + self.rng.uniform(0, 6))),
        )
        return standardize(curve)

    def effect(self, cause: np.ndarray, share: float) -> np.ndarray:
        """A response, which may spread and vary in strength, plus the work of other causes."""
        signal = self.response(cause)
        if self.chance(0.22):
            spread = ndimage.gaussian_filter(signal, self.between(0.4, 3.5))
            if self.chance(0.3):
                spread = ndimage.shift(spread, self.rng.normal(0, 1.2, 2), order=1, mode="nearest")
            signal = spread + self.chance(0.3) * self.rng.random() * signal
        if self.chance(0.3):
            signal = signal * np.exp(self.rng.uniform(0.1, 0.7) * self.matern(8))
        signal = standardize(signal) * self.rng.choice([-1, 1])
        others = [self.source() * self.rng.normal() for _ in range(self.rng.integers(1, 4))]
        others.append(self.chance(0.5) * self.between(0.1, 2) * self.local_noise())
        others.append(self.chance(0.2) * self.between(0.5, 4) * self.matern(60, 200))
        noise = standardize(np.sum(others, axis=0))
        if self.chance(0.15):
            noise = standardize(noise * np.exp(self.rng.normal(0, 0.4) * signal.clip(-3, 3)))
        effect = standardize(mix(signal, noise, share))
        return self.one_of(
            (55, lambda: effect),
            (20, lambda: self.bent(effect)),
            # Causes often multiply, as they do for counts, prices and concentrations.
            (25, lambda: standardize(np.exp(self.between(0.3, 1.6) * effect.clip(-4, 4)))),
        )

    def local_noise(self) -> np.ndarray:
        """What acts on one unit alone, and now and then strongly."""
        return standardize(self.rng.standard_t(self.between(2.5, 30), self.shape))

    def share(self, spread: float = 1.7) -> float:
        return expit(self.rng.normal(0, spread))

    def measured(self, values: np.ndarray, error: float) -> np.ndarray:
        """As a survey would record a map; `error` is the chance of noise or counts."""
        values = standardize(values)
        above = (values - values.min()) / (values.mean() - values.min() or 1)
        return self.one_of(
            (0.8 - error, lambda: values),
            (0.7 * error, lambda: values + self.between(0.03, 1) * self.white()),
            (0.3 * error, lambda: 1.0 * self.rng.poisson(self.between(0.5, 50) * above)),
            (0.07, lambda: ndimage.gaussian_filter(values, self.between(0.5, 2))),
            (0.06, lambda: np.maximum(values, np.quantile(values, self.rng.uniform(0.05, 0.75)))),
            (0.05, lambda: np.round(values * self.between(1, 8))),
        )

    def static(self) -> Pair:
        root = self.source()
        cause = self.effect(root, self.share()) if self.chance(0.1) else root
        acting = cause
        if self.chance(0.35):  # the cause stands in for other broad drivers too
            broad = ndimage.gaussian_filter(cause, self.between(2, 10))
            acting = standardize(cause + self.rng.normal(0.8, 1.2) * standardize(broad))
        effect = self.effect(acting, self.share())
        return self.measured(cause, 0.17), self.measured(effect, 0.3)

    def relief(self) -> Pair:
        """A surface, and what follows how steep it is nearby, such as slope or erosion."""
        surface = self.one_of((3, self.terrain), (2, self.texture), (1, self.source))
        steepness = np.hypot(*np.gradient(surface))
        nearby = standardize(ndimage.gaussian_filter(steepness, self.between(0.3, 2)))
        effect = self.effect(nearby, self.share()) if self.chance(0.5) else nearby
        return self.measured(surface, 0.17), self.measured(effect, 0.3)

    def lattices(self, feedback: bool) -> Pair:
        """Chaotic populations that disperse, and suppress or feed each other."""
        growth, moved = self.rng.uniform(3.6, 3.98, 2), self.rng.uniform(0.02, 0.75, 2)
        coupling = self.rng.uniform(0.05, 0.5) * np.array([feedback, 1])
        state, scaled = self.rng.uniform(0.2, 0.8, (2, *self.shape)), self.chance(0.4)
        arch = self.one_of((3, lambda: _parabola), (1, lambda: _sine), (1, lambda: _skewed_arch))
        for _ in range(self.rng.integers(30, 120)):
            for i, (own, other) in enumerate([state.copy(), state[::-1].copy()]):
                grown = growth[i] * arch(own)
                grown = grown - coupling[i] * other * (grown if scaled else own)
                state[i] = _spread(grown.clip(1e-6, 1), moved[i] / 4)
        return state[0], state[1]

    def populations(self, feedback: bool) -> Pair:
        """Populations that diffuse and crowd themselves, in even or in random surroundings."""
        spread = np.array([self.between(0.05, 3), self.between(0.05, 3)])
        coupling = self.rng.uniform(0.1, 0.8) * np.array([feedback, 1])
        coupling *= self.rng.choice([1, -1], p=[0.7, 0.3])
        state, step = self.rng.random((2, *self.shape)), min(0.3, 0.2 / spread.max())
        rates: Sequence = [0, 0]
        if self.chance(0.5):
            rates = [np.exp(self.between(0.1, 0.6) * self.matern(0.5, 15)) / 2 for _ in spread]
        for _ in range(round(self.between(4, 35) / step)):
            for i in 1, 0:
                change = state[i] * (rates[i] + coupling[i] * state[1 - i] - state[i])
                state[i] = (_spread(state[i], step * spread[i]) + step * change).clip(1e-6, 50)
        return state[0], state[1]

    def forced(self, feedback: bool) -> Pair:
        """Fields that diffuse and fade, under random forcing."""
        memory, reach = self.rng.uniform(0.2, 0.95, 2), self.rng.uniform(0.3, 1.8, 2)
        coupling, grain = self.between(0.2, 1.5), self.rng.uniform(0, 2, 2) * self.chance(0.5)
        curve = self.one_of((2, lambda: np.tanh), (1, lambda: np.sin), (1, lambda: expit))
        state = np.zeros((2, *self.shape))
        for _ in range(15):
            push = coupling * curve(state[::-1]) * np.array([feedback, 1])[:, None, None]
            for i in 0, 1:
                forcing = standardize(ndimage.gaussian_filter(self.white(), grain[i]))
                state[i] = (
                    memory[i] * ndimage.gaussian_filter(state[i], reach[i]) + push[i] + forcing
                )
        return state[0], state[1]

    def hidden_driver(self) -> Pair:
        driver = self.source()
        first, second = (self.effect(driver, self.share(0.9)) for _ in range(2))
        return self.measured(first, 0.15), self.measured(second, 0.15)

    def mutual(self) -> Pair:
        """Two maps at rest, each of which acts on the other about equally."""
        own = np.array([self.source(), self.source()])
        strength = self.rng.uniform(0.25, 0.75) * self.rng.choice([-1, 1], (2, 1, 1))
        curve, state = self.one_of((1, lambda: np.tanh), (1, lambda: np.positive)), own
        for _ in range(20):
            state = own + strength * curve(state[::-1])
        return self.measured(state[0], 0.15), self.measured(state[1], 0.15)

    def directed(self) -> Pair:
        """A cause and its effect."""
        return self.one_of(
            (78, self.static),
            (5, lambda: self.forced(False)),
            (11, lambda: self.lattices(False)),
            (6, lambda: self.populations(False)),
        )

    def undirected(self) -> Pair:
        """Dependent maps, of which neither drives the other more than it is driven."""
        return self.one_of(
            (66, self.hidden_driver),
            (16, self.mutual),
            (8, lambda: self.forced(True)),
            (7, lambda: self.lattices(True)),
            (3, lambda: self.populations(True)),
        )


def _parabola(values: np.ndarray) -> np.ndarray:
    return values * (1 - values)


def _sine(values: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * values) / 4


def _skewed_arch(values: np.ndarray) -> np.ndarray:
    return 1.4 * values * np.exp(1 - 6 * values)


def _spread(values: np.ndarray, share: float) -> np.ndarray:
    """Each cell passes this share to each of its four neighbours."""
    return values + share * laplacian(values)
