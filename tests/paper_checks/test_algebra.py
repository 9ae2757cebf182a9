"""`is_zero` may miss a true identity, but whatever it accepts must hold."""

import numpy as np
import pytest
from samples import thinned

sp = pytest.importorskip("sympy")
from paper_checks.proofs.algebra import OutsideFragment, is_positive, is_zero, j, k  # noqa: E402

m, n = sp.Symbol("m", integer=True), sp.Symbol("n", integer=True, positive=True)
r, x = sp.IndexedBase("r", real=True), sp.Symbol("x", real=True)


def total(term, index, last=n - 1):
    return sp.Sum(term, (index, 1, last))


@pytest.mark.parametrize(
    "false_identity",
    [
        total(sp.exp(r[m]), m) - (n - 1) * sp.exp(r[m]),
        total(r[j] * total(sp.exp(r[j] * r[k]), k), j) - total(r[j], j) * total(sp.exp(r[j] * r[j]), j),
        total(r[j] * total(r[k], k, j), j) - total(r[j], j) * total(r[k], k, j),
        sp.Sum(1, (j, 3, 1)) + 1,
        total(1 / (n - 1), j) - 1,
        total(r[j] / total(r[k], k), j) - 1,
        sp.Symbol("a", commutative=False) * sp.Symbol("b", commutative=False)
        - sp.Symbol("b", commutative=False) * sp.Symbol("a", commutative=False),
        sp.Product(sp.exp(r[j]), (j, 1, n)) - sp.exp(r[j]) ** n,
        sp.Float(0.1) * (x + 1) ** 2 - (x + 2) * x / 10,
    ],
)
def test_what_lies_outside_the_fragment_is_refused(false_identity):
    with pytest.raises(OutsideFragment):
        is_zero(false_identity)


def test_a_symbol_of_the_callers_is_never_taken_for_a_sigmoid():
    assert not is_zero(1 / (1 + sp.exp(x)) - sp.Symbol("p0"))


def test_a_backward_sum_has_no_sign():
    with pytest.raises(OutsideFragment):
        is_positive(1 + sp.Sum(sp.exp(r[j]), (j, 5, 1)))


def value(expression, at):
    """By plain loops, with SymPy used only to walk the tree."""
    if isinstance(expression, sp.Sum):
        *inner, (index, first, last) = expression.limits
        term = sp.Sum(expression.function, *inner) if inner else expression.function
        return sum(value(term, at | {index: i}) for i in range(int(value(first, at)), int(value(last, at)) + 1))
    if isinstance(expression, sp.Indexed):
        return at[r][int(value(expression.indices[0], at))]
    if expression.is_Atom:
        return float(at.get(expression, expression))
    return float(expression.func(*(value(part, at) for part in expression.args)))


def candidate(rng):
    """Two sides that are equal, or that a careless treatment of indices would take to be."""

    def pick(options):
        return options[rng.integers(len(options))]

    def term(index, other):
        forms = [r[index], sp.exp(r[index]), 1 / (1 + sp.exp(x - r[index])), sp.exp(2 * r[index]), sp.exp(x)]
        return pick([*forms, sp.exp(r[index] * r[other]), r[index] * r[other], sp.exp(r[index] - r[other])])

    a, b, c = (pick([j, j, k, k, m]) for _ in range(3))
    f, g, last = term(a, b), term(pick([a, b]), c), pick([n - 1, n - 1, n, b if b != a else n])
    return pick(
        [
            (total(f + x * g, a, last), total(f, a, last) + x * total(g, a, last)),
            (total(f, a, last), total(f.subs(a, c), c, last)),
            (total(f, a, last), last * f),
            (total(f * g, a, last), total(f, a, last) * g),
            (total(g * total(f, a, last), b), total(g, b) * total(f, a, last)),
            (total(g * total(f, a), b), total(g, b) * total(f.subs(b, a), a)),
        ]
    )


@pytest.mark.parametrize("seed", thinned(range(8), 8))
def test_whatever_is_accepted_holds_numerically(seed):
    rng, outcomes = np.random.default_rng(seed), []
    for _ in range(60):
        left, right = candidate(rng)
        try:
            outcomes.append(is_zero(left - right))
        except OutsideFragment:
            outcomes.append(None)
        if outcomes[-1]:
            at = {r: rng.normal(size=8), x: rng.normal(), n: 5, j: 2, k: 3, m: 1}
            assert value(left, at) == pytest.approx(value(right, at), rel=1e-9), (left, right)
    assert set(outcomes) == {True, False, None}
