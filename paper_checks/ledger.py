"""What a claim is, and how one is run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

HOLDS, CONDITION, NOT_AS_WRITTEN, EMPIRICAL = "holds", "holds with a condition", "does not hold as written", "empirical"
WITNESS, SAMPLES, EXPERIMENT = "witness", "samples", "experiment"
BASES = {
    WITNESS: "one computed example settles the verdict, up to rounding",
    SAMPLES: "agreement on the examples tried, which is evidence and not proof",
    EXPERIMENT: "an observation on these data and seeds",
}


class Table(NamedTuple):
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    digits: int = 6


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


class Outcome(NamedTuple):
    claim: Claim
    confirmed: bool | None  # None: a slow claim that was not run
    evidence: str
    table: Table | None = None


class Contradiction(Exception):
    """A computation disagrees with the recorded verdict."""


CLAIMS: list[Claim] = []


def claim(label: str, verdict: str, basis: str, true_version: str = "", slow: bool = False) -> Callable[[Check], Check]:
    """Record a check. Its docstring is the statement; its name is the label, then a topic if the label has several."""

    def record(check: Check) -> Check:
        stem, _, topic = check.__name__.partition("__")
        if stem != re.sub(r"\W", "_", label).lower() or bool(true_version) != (verdict in (CONDITION, NOT_AS_WRITTEN)):
            raise ValueError(f"{check.__name__} must be named after {label}, and give a true version if it needs one")
        name = f"{label}/{topic.replace('_', '-')}" if topic else label
        statement = " ".join((check.__doc__ or "").split())
        CLAIMS.append(Claim(name, label, verdict, basis, statement, true_version, slow, check))
        return check

    return record


def run(item: Claim) -> Outcome:
    try:
        found = item.check()
    except Exception as error:  # a check that crashes confirms nothing, and the others still run
        return Outcome(item, False, f"{type(error).__name__}: {error}")
    return Outcome(item, True, found) if isinstance(found, str) else Outcome(item, True, *found)


def require(condition: Any, what: str) -> None:
    if not np.all(condition):
        raise Contradiction(f"expected that {what}")


def agree(found: Any, wanted: Any, *, rel: float = 1e-6, floor: float = 0.0) -> str:
    """Require each entry to be within `rel` of the wanted one, plus `floor`. Returns what was found, for printing.

    Wanted numbers written out in the checks come from separate computations: mpmath at 50 digits, or KDEpy for ISJ.
    """
    if not np.all(np.abs(np.subtract(found, wanted)) <= rel * np.abs(wanted) + floor):
        raise Contradiction(f"computed {show(found, 9)} but expected {show(wanted, 9)}")
    return show(np.where(np.abs(found) <= floor, 0.0, found))


def show(values: Any, digits: int = 6) -> str:
    flat = np.ravel(values)
    return ", ".join(f"{value:.{digits}g}" for value in flat[:8]) + (", ..." if flat.size > 8 else "")
