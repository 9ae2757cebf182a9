"""A failed case, and the stages that could be at fault."""

from dataclasses import dataclass

from .._cases.case import Case
from .._judging.comparison import Comparison
from .._judging.stages import before
from .._judging.verdict import Verdict
from .catalogue.mistake import Mistake


@dataclass
class Failure:
    """`stages` are those that can still be the first wrong one, in order. Evidence narrows them."""

    case: Case
    verdict: Verdict
    comparison: Comparison
    stages: tuple[str, ...] = ()
    mistake: Mistake | None = None  # the known one that explains it

    def __post_init__(self) -> None:
        seen_at, answer = str(self.verdict.seen_at), self.comparison.answer
        malformed = answer.defect and answer.defect.stage == seen_at and not answer.defect.computed
        hidden = [] if malformed else [stage for stage in before(seen_at) if stage in answer.hidden]
        self.stages = (*hidden, seen_at)

    @property
    def placed(self) -> bool:
        return len(self.stages) == 1

    @property
    def inferred(self) -> bool:
        """Whether its stage rests on indirect evidence alone: an earlier one is hidden, and no known mistake fits."""
        return not self.mistake and bool(set(before(str(self.verdict.seen_at))) & set(self.comparison.answer.hidden))
