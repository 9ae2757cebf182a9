"""The thesis's quantities in SymPy, for any number of scores."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from .algebra import Expr, j, k

tau = sp.Symbol("tau", real=True)


class Scores(NamedTuple):
    """One class: its score s, the others r[1], ..., r[n - 1], and v = 1/h."""

    s: Expr
    r: Expr
    n: Expr
    v: Expr

    def total(self, term: Any, index: Expr = j) -> Expr:
        """The sum of term(score) over the class."""
        return term(self.s) + sp.Sum(term(self.r[index]), (index, 1, self.n - 1))

    @property
    def mean(self) -> Expr:
        return self.total(lambda x: x, k) / self.n

    @property
    def variance(self) -> Expr:
        return self.total(lambda x: (x - self.mean) ** 2) / self.n

    @property
    def cdf(self) -> Expr:
        return self.total(lambda x: sigma(tau - x, self.v)) / self.n

    @property
    def kernel(self) -> Expr:
        return sigma_prime(tau - self.s, self.v)

    @property
    def kernels(self) -> Expr:
        return self.total(lambda x: sigma_prime(tau - x, self.v))

    @property
    def silverman(self) -> Expr:
        """v by Silverman's rule."""
        return 1 / (sp.Rational(106, 100) * sp.sqrt(self.variance) * self.n ** sp.Rational(-1, 5))

    def moved(self, expression: Expr, move: Any) -> Expr:
        """With every score x replaced by move(x)."""
        return expression.xreplace({x: move(x) for x in (self.s, self.r[j], self.r[k])})

    def given(self, scores: np.ndarray, i: int) -> dict[Expr, Any]:
        """Values for the symbols, with score i as the distinguished one."""
        return {self.s: scores[i], self.r: np.roll(scores, -i), self.n: scores.size}


B0, B1 = (
    Scores(
        sp.Symbol(f"s{y}", real=True),
        sp.IndexedBase(f"r{y}", real=True),
        sp.Symbol(f"n{y}", integer=True, positive=True),
        sp.Symbol(f"v{y}", positive=True),
    )
    for y in (0, 1)
)


def sigma(x: Expr, v: Expr) -> Expr:
    return 1 / (1 + sp.exp(-v * x))


def sigma_prime(x: Expr, v: Expr) -> Expr:
    return v * sp.exp(-v * x) / (1 + sp.exp(-v * x)) ** 2


def along(expression: Expr, rates: dict[Expr, Expr]) -> Expr:
    """The chain rule: the expression's rate of change when each symbol changes at its rate."""
    return sum(expression.diff(symbol) * rate for symbol, rate in rates.items())


def threshold_moves(cdf: Expr, rates: dict[Expr, Expr]) -> Expr:
    """The implicit function theorem: how tau must move for the CDF to stay at 1 - alpha."""
    return -along(cdf, rates) / cdf.diff(tau)


def evaluator(expression: Expr) -> Any:
    """A function from a dictionary of symbols' values to the expression's value."""
    symbols = sorted({x for x in expression.free_symbols if x.is_Symbol and not isinstance(x, sp.Indexed)}, key=str)
    function = sp.lambdify(symbols, expression, "mpmath")

    def value(values: dict[Expr, Any]) -> float:
        by_name = {str(symbol): number for symbol, number in values.items()}
        return float(function(*(by_name[str(symbol)] for symbol in symbols)))

    return value
