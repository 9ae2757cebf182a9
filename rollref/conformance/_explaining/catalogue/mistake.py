"""What a known mistake is."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ..._judging.comparison import Comparison
from ..._judging.reference import Reference
from ..._judging.verdict import PASSED, UNDECIDED

# A reference that makes the mistake, an answer with it taken out, or None where it cannot arise.
Allowance = Reference | Comparison | None
F = TypeVar("F", bound=Callable[..., Allowance])


class Mistake(NamedTuple):
    name: str
    advice: str
    stages: tuple[str, ...]  # where it can first show
    allow_for: Callable[[Comparison], Allowance]
    variant: str = ""  # tells apart the ways to make one mistake
    # For a pattern that other errors also fit now and then: it must explain this many failures for each that it leaves.
    odds: int | None = None
    fits_by_chance: bool = False  # other errors often look like it in one case, so it takes several to name it
    far_out: bool = False  # it shows in gaps and tails, where few cases can pass, so undecided ones confirm it too
    kde_only: bool = False

    @property
    def confirming(self) -> tuple[str, ...]:
        """The verdicts that confirm it, on a failed case that is judged again with it allowed for."""
        return (PASSED, UNDECIDED) if self.far_out else (PASSED,)


LISTED: list[Mistake] = []
PATTERN_ODDS = 3  # a pattern that is real explains nearly all, and one met by chance a few


def mistake(name: str, advice: str, *stages: str, variants: Sequence[Any] = (), **traits: Any) -> Callable[[F], F]:
    """List a function that allows for a mistake. With variants, it takes each in turn before the comparison."""

    def record(function: F) -> F:
        ways: dict[str, Any] = {repr(variant): partial(function, variant) for variant in variants} or {"": function}
        LISTED.extend(Mistake(name, advice, stages, way, variant, **traits) for variant, way in ways.items())
        return function

    return record
