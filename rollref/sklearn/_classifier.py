"""The estimator. It is ours, and not in the thesis."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._batch import Floats, one_rate, positive_number
from .._pickles import classifier_state, public_in
from .._request import RATE_NAMES, objective_of
from .._training.kinds import WithLogits
from .._training.logits import checked_settings
from ._counts import row_weights
from ._features import Features, linear_scores
from ._folds import checked_folds, times_held_out
from ._labels import positive_index
from ._solver import ALONE, AVERAGED, Line, Task, fit_line
from ._threshold import fewest_to_measure, threshold

_FLOATS = [np.float64, np.float32]  # either is kept as it is, and any other becomes the first


@public_in("rollref.sklearn")
class ROLLClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression with a ROLL term, whose `predict` operates at the rate asked.

    If the rows given to `fit` are a sample of those that it will meet, `predict` is on average at that rate, or on its
    safe side. A *line* starts from logistic regression's weights w, and on rows of total weight n minimises::

        roll_with_logits(X @ w + b, y) + |w|^2 / (2 C n)

    With a rate, the model is the mean of one line for each fold of `cv`. With none, it is one line on all the rows. It
    takes two classes, and has no `predict_proba`, since its scores are not calibrated.

    Parameters
    ----------
    fpr, tpr : float, optional
        Give `fpr` for the most TPR at that FPR, or `tpr` for the least FPR at that TPR. With neither, it is trained for
        the AUC, and predicts at a logit of 0.
    roll_weight : float, optional
        The ROLL term's weight. With 0, each line is logistic regression.
    bandwidth : float, optional
        Both classes' bandwidth, in logits.
    C : float, optional
        The inverse of the penalty's strength. As in scikit-learn, the penalty is on the features as they are given.
    cv : int, cross-validation generator or iterable, optional
        The folds, if a rate is given. By default they are both halves of five stratified halvings. A number means that
        many stratified folds. Either way, they are shuffled by a fixed seed, and keep any `groups` whole.
    pos_label : optional
        The positive class. With a rate, labels that are words need it. Among numbers, it is by default the larger.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features)
        The weights. As in scikit-learn, scores are higher for the second class, whichever is positive.
    intercept_ : ndarray of shape (1,)
        It includes the threshold, so `predict` gives the second class where `decision_function` is above 0.
    n_iter_ : int
        The most steps that the solver took for any line.

    Notes
    -----
    A row's held-out score is the mean over the lines that held it out, and the threshold is a quantile of those scores.
    It is never looser than the model's own threshold on the training rows, and lies midway between two training scores.
    For a guarantee on one model, use `rollref.threshold_for_fpr`.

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

    __metadata_request__fit: ClassVar = {"groups": True}  # as scikit-learn's own splitters ask for them

    def __init__(
        self,
        fpr: float | None = None,
        tpr: float | None = None,
        roll_weight: float = 4.0,
        bandwidth: float = 0.5,
        C: float = 1.0,
        cv: Any = None,
        pos_label: Any = None,
    ):
        self.fpr = fpr
        self.tpr = tpr
        self.roll_weight = roll_weight
        self.bandwidth = bandwidth
        self.C = C
        self.cv = cv
        self.pos_label = pos_label

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> ROLLClassifier:
        """Fit to an array, a data frame or a sparse matrix X, and to labels y of any two classes.

        `sample_weight` reaches the loss and the threshold, and its unit affects only the penalty. Rows with one value
        of `groups`, such as one patient's, are held out together.
        """
        objective, given_rate = objective_of(self.fpr, self.tpr)
        rate = None if given_rate is None else one_rate(RATE_NAMES[objective], given_rate)
        loss = WithLogits(objective, *checked_settings(self.roll_weight, self.bandwidth), None, None)
        C = math.inf if math.inf == self.C else positive_number("C", self.C)

        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS)
        classes = _two_classes(y)
        index = 1 if rate is None and self.pos_label is None else positive_index(classes, self.pos_label)
        positive = y == classes[index]
        weights = None if sample_weight is None else row_weights(sample_weight, positive)[0]
        groups = None if groups is None else column_or_1d(groups)
        check_consistent_length(y, groups)

        task = Task(Features(X), positive, weights, loss, rate, C)
        if rate is None:
            line, steps = fit_line(task, np.arange(y.size) if weights is None else np.flatnonzero(weights), ALONE)
        else:
            line, steps = self._mean_line(task, rate, X, y, groups)
        direction = 1 if index else -1
        self.classes_, self.n_iter_ = classes, steps
        self.coef_, self.intercept_ = direction * line.weights[None], np.array([direction * line.intercept])
        return self

    def _mean_line(self, task: Task, rate: float, X: Any, y: Any, groups: Any) -> tuple[Line, int]:
        """Of the folds' lines, with the threshold in its intercept. Any refusal comes before the first is fitted."""
        weights = np.ones(y.size) if task.sample_weight is None else task.sample_weight / task.sample_weight.max()
        if self.tpr is None:
            asked, kind, fixed, error_rate, mirror = f"fpr={rate}", "negatives", ~task.positive, rate, 1
        else:
            asked, kind, fixed, error_rate, mirror = f"tpr={rate}", "positives", task.positive, 1 - rate, -1
        fixed, needed = fixed & (weights > 0), fewest_to_measure(rate)
        if (count := np.count_nonzero(fixed)) < needed:
            raise ValueError(f"{asked} needs at least {needed:,} {kind} to set a threshold, but y has {count:,}")
        folds = checked_folds(self.cv, X, y, task.positive, weights > 0, groups)
        if (count := np.count_nonzero(times_held_out(folds, y.size)[fixed])) < needed:
            raise ValueError(f"{asked} needs at least {needed:,} held-out {kind}, but the folds of cv have {count:,}")

        tolerance = ALONE if len(folds) == 1 else AVERAGED
        lines, steps = zip(*(fit_line(task, fold.training, tolerance) for fold in folds), strict=True)
        found = threshold(task.features, [mirror * line.weights for line in lines], folds, fixed, weights, error_rate)
        return Line(np.mean([line.weights for line in lines], axis=0), -mirror * found), max(steps)

    def decision_function(self, X: Any) -> Floats:
        """Each sample's score. It is above 0 for those that `predict` gives the second of `classes_`."""
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)
        return linear_scores(X, self.coef_[0]) + self.intercept_[0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each sample's class, at the rate asked."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(classifier_state(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.sparse = False, True
        return tags


def _two_classes(y: NDArray[Any]) -> NDArray[Any]:
    check_classification_targets(y)
    classes = np.unique(y)
    if classes.size > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {classes.size} classes, and a rate needs one positive "
            "class and one negative; fit a model for each class, to its own yes/no column"
        )
    if classes.size < 2:
        raise ValueError("y has only one class, and ROLLClassifier needs two")
    return classes
