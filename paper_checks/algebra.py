"""Decide identities and signs that hold for any number of scores.

A class is one distinguished score and a `Sum` over the rest. Exponentials become symbols, sums are split into symbols
for their terms, and what is left is a rational function, for which `cancel` is a decision procedure. The symbols are
treated as independent, so a true identity could be missed, but a false one cannot pass.
"""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from .ledger import require

Expr = Any
tau = sp.Symbol("tau", real=True)
j, k = sp.symbols("j k", integer=True)


class Scores(NamedTuple):
    """One class: its score s, the others r[1], ..., r[n - 1], and v = 1/h."""

    s: Expr
    r: Expr
    n: Expr
    v: Expr

    def total(self, term: Any, index: Expr = j) -> Expr:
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


def prove(derived: Expr, printed: Expr, *, wrong: Expr) -> None:
    """Require the identity. So that this could have failed, also require that it does for a plausible slip."""
    require(is_zero(derived - printed), "the printed formula is the derived one")
    require(not is_zero(derived - wrong), "a wrong formula is rejected")


def prove_positive(expression: Expr, *, wrong: Expr) -> None:
    require(is_positive(expression), "the sign is as printed")
    require(not is_positive(wrong), "a wrong sign is rejected")


def is_zero(expression: Expr) -> bool:
    expression = _with_sigmoids(sp.sympify(expression).rewrite(sp.sech, sp.exp))
    symbols: dict[Expr, Expr] = {}

    def split(total: Expr) -> Expr:
        ((index, first, last),) = total.limits
        parts = [
            term.as_independent(index, as_Add=False) for term in sp.Add.make_args(sp.expand(sp.cancel(total.function)))
        ]
        return sum(
            factor
            * (last - first + 1 if rest == 1 else symbols.setdefault((rest.subs(index, j), first, last), sp.Dummy()))
            for factor, rest in parts
        )

    while inner := [total for total in expression.atoms(sp.Sum) if not total.function.has(sp.Sum)]:
        expression = expression.xreplace({total: split(total) for total in inner})
    return sp.cancel(sp.together(expression)) == 0


def is_positive(expression: Expr) -> bool:
    """The exponential of a real number is positive, and a sum of positive terms is not negative, even if empty."""
    expression = expression.rewrite(sp.sech, sp.exp)
    expression = expression.xreplace(
        {e: sp.Dummy(positive=True) for e in expression.atoms(sp.exp) if e.args[0].is_real}
    )
    sums = {total: sp.Dummy(nonnegative=True) for total in expression.atoms(sp.Sum) if total.function.is_positive}
    return bool(expression.xreplace(sums).is_positive)


def evaluator(expression: Expr) -> Any:
    """A function from a dictionary of symbols' values to the expression's value."""
    symbols = sorted({x for x in expression.free_symbols if x.is_Symbol and not isinstance(x, sp.Indexed)}, key=str)
    function = sp.lambdify(symbols, expression, "mpmath")

    def value(values: dict[Expr, Any]) -> float:
        by_name = {str(symbol): number for symbol, number in values.items()}
        return float(function(*(by_name[str(symbol)] for symbol in symbols)))

    return value


def _with_sigmoids(expression: Expr) -> Expr:
    """exp(x) = (1 - p)/p, with one symbol p for all exponents that are whole multiples of one x.

    Kernels are then polynomials, whose sums split in only one way. A p that varies with an index is indexed too.
    """
    bases: list[Expr] = []
    exponents = sorted((e.args[0] for e in expression.atoms(sp.exp)), key=sp.default_sort_key)
    for x in exponents:
        same = [(i, ratio) for i, base in enumerate(bases) if (ratio := sp.cancel(x / base)).is_Rational]
        if not same:
            bases.append(x)
        else:
            bases[same[0][0]] /= same[0][1].q
    odds = {}
    for x in exponents:
        i, power = next((i, ratio) for i, base in enumerate(bases) if (ratio := sp.cancel(x / base)).is_Rational)
        indices = [index for index in (j, k) if x.has(index)]
        p = sp.IndexedBase(f"p{i}")[tuple(indices)] if indices else sp.Symbol(f"p{i}")
        odds[sp.exp(x)] = ((1 - p) / p) ** power
    return expression.xreplace(odds)
