"""The estimator. It is ours, and not in the thesis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._batch import Floats, one_rate, positive_number
from .._pickles import public_in
from .._request import objective_of
from .._training.logits import checked_settings
from ._solver import COARSE, FINE, fit_line
from ._threshold import HeldOutThreshold


@public_in("rollref.sklearn")
class ROLLClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression with a ROLL term, whose `predict` operates at the rate asked.

    It starts from logistic regression's weights w, and on the n training samples minimises::

        roll_with_logits(X @ w + b, y) + |w|^2 / (2 C n)

    It has no `predict_proba`, since its scores are not calibrated. It takes two classes, and no sample weights.

    Parameters
    ----------
    fpr, tpr : float, optional
        Give `fpr` for the most TPR at that FPR, or `tpr` for the least FPR at that TPR. With neither, it is trained for
        the AUC, and predicts at a logit of 0.
    roll_weight : float, optional
        The ROLL term's weight. With 0, `coef_` is that of `LogisticRegression(C=C)`.
    bandwidth : float, optional
        Both classes' bandwidth, in logits.
    C : float, optional
        The inverse of the penalty's strength. As in scikit-learn, the penalty is on the features as they are given.
    cv : int, cross-validation generator or iterable, optional
        The folds that set the threshold, if a rate is given. A number means stratified folds, shuffled by a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted. The second is the positive class.
    coef_ : ndarray of shape (1, n_features)
        The weights.
    intercept_ : ndarray of shape (1,)
        It includes the threshold, so `predict` flags the samples whose `decision_function` is above 0.
    n_iter_ : int
        The solver's steps on the whole training set.

    Notes
    -----
    The training scores' own threshold is too optimistic, since the weights were fitted to them. So each fold's held-out
    scores are measured from that fold's own training threshold, and the quantile of them all moves the final threshold.
    The rate then holds on average over training sets. A fold trains on less and overfits more, so with few samples to a
    feature it errs on the safe side. For a guarantee, use `rollref.threshold_for_fpr`.

    Examples
    --------
    >>> import numpy as np
    >>> from rollref.sklearn import ROLLClassifier
    >>> rng, y = np.random.default_rng(0), np.arange(20_000) % 2
    >>> x = rng.normal(size=(20_000, 3)) + y[:, None]
    >>> model = ROLLClassifier(fpr=0.1).fit(x[:10_000], y[:10_000])
    >>> print(f"{model.predict(x[10_000::2]).mean():.1f}")  # the FPR on new negatives
    0.1
    """

    def __init__(
        self,
        fpr: float | None = None,
        tpr: float | None = None,
        roll_weight: float = 4.0,
        bandwidth: float = 0.5,
        C: float = 1.0,
        cv: Any = 5,
    ):
        self.fpr = fpr
        self.tpr = tpr
        self.roll_weight = roll_weight
        self.bandwidth = bandwidth
        self.C = C
        self.cv = cv

    def fit(self, X: Any, y: Any, **refused: Any) -> ROLLClassifier:
        """Fit to an array, a data frame or a sparse matrix X, and to labels y of any two classes."""
        for name, value in refused.items():
            if name != "sample_weight":
                raise TypeError(f"ROLLClassifier.fit() got an unexpected keyword argument {name!r}")
            if value is not None:
                raise ValueError("ROLLClassifier takes no sample_weight, since ROLL counts a class's samples alike")
        settings, C = self._loss_settings(), math.inf if math.inf == self.C else positive_number("C", self.C)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        classes, positive = _two_classes(y)

        def refit(rows: NDArray[Any]) -> Floats:
            return fit_line(X[rows], positive[rows], C, settings, COARSE)[0].weights

        name = "fpr" if "fpr" in settings else "tpr"
        threshold = HeldOutThreshold(X, positive, name, settings[name], self.cv) if name in settings else None
        line, steps = fit_line(X, positive, C, settings, FINE)
        intercept = -threshold.of(line.weights, refit) if threshold else line.intercept

        self.classes_, self.n_iter_ = classes, steps
        self.coef_, self.intercept_ = line.weights[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Floats:
        """Each sample's score. It is above 0 for those that `predict` calls positive."""
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return X @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each sample's class, at the rate asked."""
        flagged = self.decision_function(X) > 0
        return self.classes_[flagged.astype(int)]

    def _loss_settings(self) -> dict[str, Any]:
        objective_of(self.fpr, self.tpr)  # which refuses both at once
        weight, bandwidth = checked_settings(self.roll_weight, self.bandwidth)
        rates = {
            name: one_rate(name, rate) for name, rate in [("fpr", self.fpr), ("tpr", self.tpr)] if rate is not None
        }
        return {"roll_weight": weight, "bandwidth": bandwidth, **rates}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.sparse = False, True
        return tags


def _two_classes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The two labels, and which samples have the second."""
    check_classification_targets(y)
    classes, coded = np.unique(y, return_inverse=True)
    if classes.size > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {classes.size} classes, and a rate needs one positive "
            "class and one negative; use OneVsRestClassifier"
        )
    if classes.size < 2:
        raise ValueError("y has only one class, and ROLLClassifier needs two")
    return classes, coded == 1
