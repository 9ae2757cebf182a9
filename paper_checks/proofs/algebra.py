"""Decide identities and signs that hold for any number of scores.

Exponentials become symbols, sums are split into symbols for their terms, and what is left is a rational function, for
which `cancel` is a decision procedure. The symbols are treated as independent, so a true identity could be missed.

That is sound only within a fragment, and anything outside it is refused with `OutsideFragment`:

- exact numbers, and symbols and undefined functions that commute, joined by + and *, powers, exp and sech;
- sums over the one index j or k, between whole limits that hold neither and cannot run backwards;
- and in a sum, no factor that has both indices, and no divisor that is 0 whenever the sum is empty.
"""

from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from ..judging import require

Expr = Any
j, k = sp.symbols("j k", integer=True)
_LEAVES = sp.Rational, sp.NumberSymbol, sp.Symbol
_OPERATIONS = sp.Add, sp.Mul, sp.Pow, sp.exp, AppliedUndef


class OutsideFragment(ValueError):
    """The expression is of a kind that this module cannot decide. That says nothing of its truth."""


def prove(derived: Expr, printed: Expr, *, wrong: Expr) -> None:
    """Require the identity. So that this could have failed, also require that it does for a plausible slip."""
    require(is_zero(derived - printed), "the printed formula is the derived one")
    require(not is_zero(derived - wrong), "a wrong formula is rejected")


def prove_positive(expression: Expr, *, wrong: Expr) -> None:
    require(is_positive(expression), "the sign is as printed")
    require(not is_positive(wrong), "a wrong sign is rejected")


def is_zero(expression: Expr) -> bool:
    """True only if the expression is 0 wherever it is defined."""
    expression = _with_sigmoids(_in_fragment(expression))
    sums: dict[Expr, Expr] = {}
    while innermost := [total for total in expression.atoms(sp.Sum) if not total.function.has(sp.Sum)]:
        expression = expression.xreplace({total: _split(total, sums) for total in innermost})
    return sp.cancel(sp.together(expression)) == 0


def is_positive(expression: Expr) -> bool:
    """The exponential of a real number is positive, and a sum of positive terms is not negative, even if empty."""
    expression = _in_fragment(expression)
    expression = expression.xreplace(
        {e: sp.Dummy(positive=True) for e in expression.atoms(sp.exp) if e.args[0].is_real}
    )
    sums = {total: sp.Dummy(nonnegative=True) for total in expression.atoms(sp.Sum) if total.function.is_positive}
    return bool(expression.xreplace(sums).is_positive)


def _in_fragment(expression: Expr) -> Expr:
    """The expression with sech written out, unless some part of it lies outside the fragment."""

    def check(part: Expr) -> None:
        if part.is_commutative is False:
            raise OutsideFragment(f"cannot decide an expression whose factors do not commute: {part}")
        if isinstance(part, sp.Sum):
            _check_limits(part)
            check(part.function)
            _check_empty_case(part)
        elif isinstance(part, (sp.Indexed, *_OPERATIONS)):
            for inner in part.indices if isinstance(part, sp.Indexed) else part.args:
                check(inner)
        elif not isinstance(part, _LEAVES):
            raise OutsideFragment(f"cannot decide an expression with {type(part).__name__} in it: {part}")

    expression = sp.sympify(expression).rewrite(sp.sech, sp.exp)
    check(expression)
    return expression


def _check_limits(total: Expr) -> None:
    if len(total.limits) != 1 or total.limits[0][0] not in (j, k):
        raise OutsideFragment(f"a sum must run over j alone or over k alone: {total}")
    _, first, last = total.limits[0]
    if first.has(j, k) or last.has(j, k) or not (first.is_integer and last.is_integer):
        raise OutsideFragment(f"a sum's limits must be whole numbers that hold no index: {total}")
    if not (last - first + 1).is_nonnegative:
        raise OutsideFragment(f"a sum must not run backwards: {total}")


def _length(total: Expr) -> Expr:
    _, first, last = total.limits[0]
    return last - first + 1


def _check_empty_case(total: Expr) -> None:
    """An empty sum is 0 even if its term is undefined, so a divisor that is 0 just then must not be taken outside."""
    for empty in sp.solve(_length(total), dict=True):
        for power in total.function.atoms(sp.Pow):
            divisor = power.base.subs(empty).replace(lambda e: isinstance(e, sp.Sum) and _length(e) == 0, lambda _: 0)
            if not power.exp.is_nonnegative and is_zero(divisor):
                raise OutsideFragment(f"a sum's term is undefined when the sum is empty: {total}")


def _split(total: Expr, sums: dict[Expr, Expr]) -> Expr:
    """A sum with no sum in it, as constants times a symbol for each kind of term. `sums` holds those symbols."""
    _check_limits(total)  # SymPy merges a sum of a sum into one with two indices
    ((index, first, last),) = total.limits
    result = sp.Integer(0)
    for term in sp.Add.make_args(sp.expand(sp.cancel(total.function))):
        constant, varying = term.as_independent(index, as_Add=False)
        if varying.has(k if index == j else j):  # its symbol would hide that it varies with the other index
            raise OutsideFragment(f"a factor of a sum has both indices: {total}")
        if varying == 1:
            result += constant * (last - first + 1)
        else:
            result += constant * sums.setdefault((varying.subs(index, j), first, last), sp.Dummy())
    return result


def _with_sigmoids(expression: Expr) -> Expr:
    """exp(x) = (1 - p)/p, with one symbol p for all exponents that are whole multiples of one x.

    Kernels are then polynomials, whose sums split in only one way. A p that varies with an index is indexed too.
    """
    exponents = sorted((e.args[0] for e in expression.atoms(sp.exp)), key=sp.default_sort_key)
    units: list[Expr] = []
    for x in exponents:
        if multiple := _as_multiple(x, units):
            units[multiple[0]] /= multiple[1].q  # a smaller unit, of which x is a whole multiple too
        else:
            units.append(x)
    names = [sp.Dummy() for _ in units]  # which cannot meet a symbol of the caller's
    odds = {}
    for x in exponents:
        which, power = _as_multiple(x, units)
        indices = tuple(index for index in (j, k) if x.has(index))
        p = sp.IndexedBase(names[which])[indices] if indices else names[which]
        odds[sp.exp(x)] = ((1 - p) / p) ** power
    return expression.xreplace(odds)


def _as_multiple(x: Expr, units: list[Expr]) -> Any:
    """The first unit of which x is a rational multiple, as its place and that ratio; or None."""
    ratios = (sp.cancel(x / unit) for unit in units)
    return next(((place, ratio) for place, ratio in enumerate(ratios) if ratio.is_Rational), None)
