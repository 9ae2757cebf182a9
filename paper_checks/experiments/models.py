"""Three small models in NumPy, and the optimiser that moves them. With these, the experiments need no framework."""

from itertools import pairwise

import numpy as np

HIDDEN = 16
_EPSILON = 1e-8  # Adam's usual one, as are its decay rates of 0.9 and 0.999


class Adam:
    """Moves the weights that it is given, in place."""

    def __init__(self, weights: list[np.ndarray], learning_rate: float):
        self._weights, self._rate, self._steps = weights, learning_rate, 0
        self._means = [np.zeros_like(w) for w in weights]
        self._squares = [np.zeros_like(w) for w in weights]

    def step(self, slopes: list[np.ndarray]) -> None:
        self._steps += 1
        for w, mean, square, g in zip(self._weights, self._means, self._squares, slopes, strict=True):
            mean += 0.1 * (g - mean)
            square += 0.001 * (g * g - square)
            w -= self._rate * mean / (1 - 0.9**self._steps) / (np.sqrt(square / (1 - 0.999**self._steps)) + _EPSILON)


class TanhNetwork:
    """One hidden layer. `slopes` differentiates the last call of `scores`."""

    def __init__(self, inputs: int, rng: np.random.Generator):
        first, second = rng.normal(0, inputs**-0.5, (inputs, HIDDEN)), rng.normal(0, HIDDEN**-0.5, HIDDEN)
        self.weights = [first, np.zeros(HIDDEN), second, np.zeros(1)]

    def scores(self, x: np.ndarray) -> np.ndarray:
        self._x, self._hidden = x, np.tanh(x @ self.weights[0] + self.weights[1])
        return self._hidden @ self.weights[2] + self.weights[3]

    def slopes(self, grad: np.ndarray) -> list[np.ndarray]:
        """The loss's gradient in the weights, from that in the scores."""
        inner = np.outer(grad, self.weights[2]) * (1 - self._hidden**2)
        return [self._x.T @ inner, inner.sum(axis=0), grad @ self._hidden, grad.sum(keepdims=True)]


class ReLUNetwork:
    """Hidden layers of these widths, with He's first weights. It has the methods of `TanhNetwork`."""

    def __init__(self, inputs: int, widths: tuple[int, ...], rng: np.random.Generator):
        self.weights: list[np.ndarray] = []
        for fan_in, fan_out in pairwise((inputs, *widths, 1)):
            self.weights += [rng.normal(0, (2 / fan_in) ** 0.5, (fan_in, fan_out)), np.zeros(fan_out)]

    def scores(self, x: np.ndarray) -> np.ndarray:
        self._inputs = [x]
        for matrix, bias in zip(self.weights[:-2:2], self.weights[1:-2:2], strict=True):
            self._inputs.append(np.maximum(self._inputs[-1] @ matrix + bias, 0))
        return (self._inputs[-1] @ self.weights[-2] + self.weights[-1]).ravel()

    def slopes(self, grad: np.ndarray) -> list[np.ndarray]:
        found: list[np.ndarray] = []
        by_output = grad[:, None]
        for x, matrix in zip(self._inputs[::-1], self.weights[-2::-2], strict=True):
            found = [x.T @ by_output, by_output.sum(axis=0), *found]
            by_output = (by_output @ matrix.T) * (x > 0)
        return found


class Linear:
    """w . x + b, with the methods of `TanhNetwork`."""

    def __init__(self, direction: np.ndarray):
        self.weights = [direction.copy(), np.zeros(1)]

    def scores(self, x: np.ndarray) -> np.ndarray:
        self._x = x
        return x @ self.weights[0] + self.weights[1]

    def slopes(self, grad: np.ndarray) -> list[np.ndarray]:
        return [grad @ self._x, grad.sum(keepdims=True)]
