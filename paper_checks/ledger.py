"""What a claim is, and how one is run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

HOLDS, CONDITION, NOT_AS_WRITTEN, EMPIRICAL = "holds", "holds with a condition", "does not hold as written", "empirical"
PROOF, ENCLOSURE, WITNESS, SAMPLES, EXPERIMENT = "proof", "enclosure", "witness", "samples", "experiment"
BASES = {
    PROOF: "shown by SymPy for symbolic scores and class sizes, and then evaluated against the code",
    ENCLOSURE: "certified by interval arithmetic, so the true value lies within the bounds computed",
    WITNESS: "one computed example settles the verdict, up to rounding",
    SAMPLES: "agreement on the examples tried, which is evidence and not proof",
    EXPERIMENT: "an observation on these data and seeds",
}
_NEEDS = {PROOF: ("sympy", "SymPy"), ENCLOSURE: ("flint", "python-flint")}


class Table(NamedTuple):
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    digits: int = 6
    figure: Callable[[], Any] | None = None


class Change(NamedTuple):
    """A sentence that its author would want to rewrite."""

    where: str
    why: str


Check = Callable[[], str | tuple[str, Table]]


@dataclass(frozen=True)
class Claim:
    id: str
    label: str
    verdict: str
    basis: str
    statement: str
    true_version: str
    slow: bool
    check: Check
    note: str  # something to know, which is no fault of the statement
    change: Change | None


class Outcome(NamedTuple):
    claim: Claim
    confirmed: bool | None  # None: not run
    evidence: str
    table: Table | None = None

    @property
    def verdict(self) -> str:
        return {True: self.claim.verdict, False: "CONTRADICTED", None: "not run"}[self.confirmed]


class Contradiction(Exception):
    """A computation disagrees with the recorded verdict."""


CLAIMS: list[Claim] = []


def claim(
    label: str,
    verdict: str,
    basis: str,
    true_version: str = "",
    slow: bool = False,
    *,
    note: str = "",
    change: Change | None = None,
) -> Callable[[Check], Check]:
    """Record a check. Its docstring is the statement; its name is the label, then a topic if the label has several."""

    def record(check: Check) -> Check:
        stem, _, topic = check.__name__.partition("__")
        if stem != re.sub(r"\W", "_", label).lower() or bool(true_version) != (verdict in (CONDITION, NOT_AS_WRITTEN)):
            raise ValueError(f"{check.__name__} must be named after {label}, and give a true version if it needs one")
        name = f"{label}/{topic.replace('_', '-')}" if topic else label
        if any(other.id == name for other in CLAIMS):
            raise ValueError(f"two claims are named {name}")
        statement = " ".join((check.__doc__ or "").split())
        CLAIMS.append(Claim(name, label, verdict, basis, statement, true_version, slow, check, note, change))
        return check

    return record


def run(item: Claim, slow: bool = False) -> Outcome:
    if item.slow and not slow:
        return Outcome(item, None, "Not run: needs --slow.")
    if item.basis in _NEEDS and not find_spec(_NEEDS[item.basis][0]):
        return Outcome(item, None, f"Not run: needs {_NEEDS[item.basis][1]}, from the proofs extra.")
    try:
        found = item.check()
    except Exception as error:  # a check that crashes confirms nothing, and the others still run
        return Outcome(item, False, f"{type(error).__name__}: {error}")
    return Outcome(item, True, found) if isinstance(found, str) else Outcome(item, True, *found)


def require(condition: Any, what: str) -> None:
    """Only truth values count: NaN is truthy, and an empty list has no false entry."""
    found = np.asarray(condition)
    if not (found.dtype == bool and found.size and found.all()):
        raise Contradiction(f"expected that {what}")


def agree(found: Any, wanted: Any, names: str = "", *, rel: float = 1e-6, floor: float = 0.0, digits: int = 6) -> str:
    """Require each entry to be within `rel` of the wanted one, plus `floor`. Returns what was found, for printing.

    Wanted numbers written out in the checks come from separate computations: mpmath at 50 digits, or KDEpy for ISJ.
    """
    error = np.abs(np.subtract(found, wanted))
    if not (error.size and np.isfinite(error).all() and np.all(error <= rel * np.abs(wanted) + floor)):
        raise Contradiction(f"computed {show(found, digits=9)} but expected {show(wanted, digits=9)}")
    return show(np.where(np.abs(found) <= floor, 0.0, found), names, digits)


def show(values: Any, names: str = "", digits: int = 6) -> str:
    """`names` has a phrase for each value, between semicolons, with {} where the value goes."""
    texts = [f"{value:.{digits}g}" for value in np.ravel(values)]
    if names:
        return ", ".join(name.strip().replace("{}", text) for name, text in zip(names.split(";"), texts, strict=True))
    return ", ".join(texts[:8]) + ", ..." * (len(texts) > 8)
