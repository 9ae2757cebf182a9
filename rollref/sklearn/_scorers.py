"""The counted rates as scorers, for scikit-learn's model selection."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from .._batch import one_rate
from .._pickles import public_in
from . import _counts
from ._labels import positive_index


@public_in("rollref.sklearn")
def tpr_at_fpr_scorer(fpr: float, pos_label: Any = None) -> Any:
    """A scorer for `GridSearchCV` and its kin: the highest TPR of any threshold whose FPR is at most `fpr`.

    Parameters
    ----------
    fpr : float
        Strictly between 0 and 1.
    pos_label : optional
        The positive class. Labels that are words need it. Among numbers, it is by default the larger.

    Returns
    -------
    callable
        It takes any fitted classifier of two classes, features, labels and optionally `sample_weight`, which metadata
        routing passes to it unless its `set_score_request` says otherwise.

    Examples
    --------
    >>> from rollref.sklearn import ROLLClassifier, tpr_at_fpr_scorer
    >>> x, y = [[0], [1], [3], [2], [4]], [0, 0, 0, 1, 1]
    >>> tpr_at_fpr_scorer(0.25)(ROLLClassifier().fit(x, y), x, y)
    0.5
    """
    return _Scorer("fpr", fpr, pos_label)


@public_in("rollref.sklearn")
def fpr_at_tpr_scorer(tpr: float, pos_label: Any = None) -> Any:
    """A scorer: minus the lowest FPR of any threshold whose TPR is at least `tpr`, since higher must be better.

    Parameters
    ----------
    tpr : float
        Strictly between 0 and 1.
    pos_label : optional
        The positive class. Labels that are words need it. Among numbers, it is by default the larger.

    Returns
    -------
    callable
        It takes any fitted classifier of two classes, features, labels and optionally `sample_weight`, which metadata
        routing passes to it unless its `set_score_request` says otherwise.

    Examples
    --------
    >>> from rollref.sklearn import ROLLClassifier, fpr_at_tpr_scorer
    >>> x, y = [[0], [1], [3], [2], [4]], [0, 0, 0, 1, 1]
    >>> round(fpr_at_tpr_scorer(0.9)(ROLLClassifier().fit(x, y), x, y), 4)
    -0.3333
    """
    return _Scorer("tpr", tpr, pos_label)


class _Scorer:
    """Not one of `make_scorer`'s, since those share their cached scores whatever class each takes as positive."""

    def __init__(self, rate_name: str, rate: float, pos_label: Any):
        self._rate_name, self._rate, self._pos_label = rate_name, one_rate(rate_name, rate), pos_label
        self._maker = tpr_at_fpr_scorer if rate_name == "fpr" else fpr_at_tpr_scorer
        self._weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y_true: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        if len(classes := estimator.classes_) != 2:
            raise ValueError(f"a rate needs a classifier of exactly two classes, but this one has {len(classes)}")
        index = positive_index(classes, self._pos_label)
        if hasattr(estimator, "decision_function"):
            scores = (1 if index else -1) * estimator.decision_function(X)
        else:
            scores = estimator.predict_proba(X)[:, index]
        options = {"pos_label": classes[index], "sample_weight": sample_weight}
        if self._rate_name == "fpr":
            return _counts.tpr_at_fpr(y_true, scores, fpr=self._rate, **options)
        return -_counts.fpr_at_tpr(y_true, scores, tpr=self._rate, **options)

    def set_score_request(self, *, sample_weight: bool | str | None) -> _Scorer:
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of each of several scorers, if routing is off."""
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return self._maker, (self._rate, self._pos_label), {"sample_weight": self._weight_request}

    def __setstate__(self, requests: dict[str, Any]) -> None:
        self.set_score_request(**requests)

    def __repr__(self) -> str:
        pos_label = "" if self._pos_label is None else f", pos_label={self._pos_label!r}"
        return f"{self._maker.__name__}({self._rate}{pos_label})"
