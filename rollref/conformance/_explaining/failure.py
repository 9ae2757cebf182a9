"""A failed case, and the stages that could be at fault."""

from dataclasses import dataclass

from .._cases.case import Case
from .._judging.comparison import Comparison
from .._judging.stages import before
from .._judging.verdict import Verdict


@dataclass
class Failure:
    """`stages` are those that can still be the first wrong one, in order. Evidence narrows them."""

    case: Case
    verdict: Verdict
    comparison: Comparison
    stages: tuple[str, ...] = ()
    evidence: str = ""  # for a stage that the backend hides, how we know that it is the one

    def __post_init__(self) -> None:
        seen_at, answer = str(self.verdict.seen_at), self.comparison.answer
        malformed = answer.defect and answer.defect.stage == seen_at and not answer.defect.computed
        hidden = [] if malformed else [stage for stage in before(seen_at) if stage in answer.hidden]
        self.stages = (*hidden, seen_at)

    @property
    def placed(self) -> bool:
        return len(self.stages) == 1

    def place(self, stage: str, evidence: str = "") -> None:
        self.stages, self.evidence = (stage,), evidence

    def rule_out(self, stage: str) -> None:
        self.stages = tuple(other for other in self.stages if other != stage)
