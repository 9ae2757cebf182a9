"""An answer beside all that it is judged by."""

from typing import Any, NamedTuple

from ..._batch import Floats
from .._precision import Precision
from .answer import Answer, cast_to_16_bits
from .reference import Reference
from .rounding import Rounding


class Comparison(NamedTuple):
    """A diagnosis tries a mistake by replacing the model or the answer, and judging again."""

    model: Reference
    answer: Answer
    limits: Precision
    rounding: Rounding

    @property
    def thresholds(self) -> Floats:
        """The answer's own if it has them, and else the model's."""
        return self.model.right_thresholds if self.answer.thresholds is None else self.answer.thresholds

    def wanted(self) -> tuple[float, Floats]:
        """The right loss and gradient at those thresholds."""
        return self.model.right_answer if self.answer.thresholds is None else self.model.at(self.answer.thresholds)

    def answering(self, **changes: Any) -> "Comparison":
        """With some of the answer's values replaced."""
        return self._replace(answer=self.answer._replace(**changes))

    def at_own_bandwidths(self) -> "Comparison":
        """With the model under the bandwidths that the backend used, if it showed them."""
        fitted = self.answer.fitted
        if fitted is None or not self.model.case.family.has_bandwidths or cast_to_16_bits(fitted, self.limits):
            return self
        model = self.model.with_bandwidths(fitted[:, 0])
        return self._replace(model=model, rounding=self.rounding.with_known_bandwidths())
