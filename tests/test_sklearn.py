"""rollref.sklearn. It needs the `sklearn` extra."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_near, differences
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

import rollref

pytest.importorskip("sklearn")
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rollref.sklearn import ROLLClassifier, _solver, fpr_at_tpr_scorer, tpr_at_fpr_scorer

RATES = [{}, {"fpr": 0.05}, {"tpr": 0.9}]


def data(n=600, features=4, seed=0):
    """Unit normals, with a third of the samples positive and 1.5 away along the diagonal."""
    y = np.arange(n) % 3 == 0
    return np.random.default_rng(seed).normal(size=(n, features)) + 1.5 / features**0.5 * y[:, None], y


X, Y = data()


def expected_failures(model):
    too_few = "it has 3 positives, and the refusal says that tpr=0.75 needs 4"
    return {"check_fit2d_1feature": too_few} if model.tpr else {}


@pytest.mark.filterwarnings("ignore:The least populated class")  # scikit-learn's remark on its own tiny data
@parametrize_with_checks(
    [ROLLClassifier(), ROLLClassifier(fpr=0.25, cv=2), ROLLClassifier(tpr=0.75, cv=2)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("units", [1, [1e-3, 1, 1e3, 30]])
@pytest.mark.parametrize("rates", RATES[:2])
def test_with_no_roll_term_it_is_logistic_regression(C, units, rates):
    ours = ROLLClassifier(roll_weight=0, C=C, **rates).fit(X * units, Y)
    theirs = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X * units, Y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-4)
    assert rates or ours.intercept_ == pytest.approx(theirs.intercept_, rel=1e-5)


@pytest.mark.parametrize("rates", RATES)
def test_it_minimises_the_loss_plus_the_penalty(rates):
    model = ROLLClassifier(C=0.1, **rates).fit(X, Y)

    def objective(point):
        penalty = point[:-1] @ point[:-1] / (2 * 0.1 * Y.size)
        return rollref.roll_with_logits(X @ point[:-1] + point[-1], Y, roll_weight=4, **rates).loss + penalty

    own_intercept = minimize_scalar(lambda b: objective(np.r_[model.coef_[0], b])).x
    assert np.abs(differences(objective, np.r_[model.coef_[0], own_intercept], 1e-5)).max() < 1e-6
    assert rates or model.intercept_[0] == pytest.approx(own_intercept, abs=1e-5)


@pytest.mark.parametrize("rates", RATES)
def test_units_and_offsets_do_not_hinder_the_solver(rates):
    units, offsets = np.array([1e-6, 1, 1e9, 1e3]), np.array([1, 1e6, 0, -1e9])
    plain, moved = (ROLLClassifier(C=np.inf, **rates).fit(x, Y) for x in (X, X * units + offsets))
    assert_near(moved.decision_function(X * units + offsets), plain.decision_function(X), rel=1e-4)
    assert moved.n_iter_ <= plain.n_iter_ + 5


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, pd.DataFrame, np.ndarray.tolist])
def test_any_container_and_class_names_give_the_same_model(kind):
    x, names = np.c_[np.maximum(X, 0), np.zeros(Y.size)], np.where(Y, "spam", "ham")
    plain, other = ROLLClassifier(fpr=0.05).fit(x, Y), ROLLClassifier(fpr=0.05).fit(kind(x), names)
    assert_near(other.decision_function(kind(x)), plain.decision_function(x), rel=1e-5)
    assert_array_equal(other.predict(kind(x)) == "spam", plain.predict(x))


def test_a_sparse_matrix_stays_sparse():
    rows, width = np.arange(20_000), 200_000  # 32 GB if it were filled in
    y = rows % 2
    x = sparse.csr_array((np.ones(rows.size), (rows, 2 * (rows % 50) + y)), shape=(rows.size, width))
    assert_array_equal(ROLLClassifier().fit(x, y).predict(x), y)


def errors_over_those_asked(n, name, rate):
    """The mean true error rate of `predict`, and of the training scores' own threshold. Both have a closed form."""
    found, label = [], int(name == "tpr")
    for seed in range(30):
        x, y = data(n, 40, seed)
        model = ROLLClassifier(**{name: rate}).fit(x, y)
        w = model.coef_[0]
        thresholds = np.array([-model.intercept_[0], np.quantile(x[y == label] @ w, 1 - rate)])
        found.append(ndtr((label * 1.5 / 40**0.5 * w.sum() - thresholds) / np.linalg.norm(w)))
    return (label - np.mean(found, axis=0)) / (label - rate)


@pytest.mark.parametrize(("name", "rate"), [("fpr", 0.05), ("tpr", 0.9)])
def test_predict_has_the_rate_on_average_where_the_training_scores_are_optimistic(name, rate):
    ours, naive = errors_over_those_asked(2400, name, rate)
    assert abs(ours - 1) < 1 / 4 < naive - 1


@pytest.mark.parametrize(("name", "rate"), [("fpr", 0.05), ("tpr", 0.9)])
def test_and_with_few_samples_to_a_feature_errs_on_the_safe_side(name, rate):
    ours, naive = errors_over_those_asked(600, name, rate)
    assert 0.5 < ours < 1 < 1.5 < naive


def test_scores_that_tie_with_the_threshold_fall_on_the_safe_side():
    y = np.arange(600) % 2
    x = (np.arange(600) // 2 % 5 < np.where(y, 4, 1))[:, None] * 0.3  # the only FPRs are 0, 0.2 and 1
    assert ROLLClassifier(fpr=0.1).fit(x, y).predict(x[y == 0]).mean() == 0
    assert ROLLClassifier(tpr=0.9).fit(x, y).predict(x[y == 1]).mean() == 1


def test_it_is_deterministic_survives_pickling_and_has_no_probabilities():
    first, second = (ROLLClassifier(fpr=0.05).fit(X, Y) for _ in range(2))
    assert_array_equal(pickle.loads(pickle.dumps(first)).decision_function(X), second.decision_function(X))
    assert not hasattr(first, "predict_proba")


@pytest.mark.parametrize(("rates", "scorer"), [(RATES[1], tpr_at_fpr_scorer(0.05)), (RATES[2], fpr_at_tpr_scorer(0.9))])
def test_in_a_pipeline_in_a_grid_search(rates, scorer):
    pipeline = make_pipeline(StandardScaler(), ROLLClassifier(cv=2, **rates))
    search = GridSearchCV(pipeline, {"rollclassifier__C": [0.01, 1]}, scoring=scorer, cv=3, error_score="raise")
    search = pickle.loads(pickle.dumps(search.fit(X, np.where(Y, "yes", "no"))))
    assert search.best_score_ == pytest.approx(ndtr(1.5 - 1.645) if "fpr" in rates else -ndtr(1.282 - 1.5), abs=0.1)


def test_one_against_the_rest():
    y = np.arange(600) % 3
    x = np.random.default_rng(0).normal(size=(600, 3)) + 4 * np.eye(3)[y]
    assert OneVsRestClassifier(ROLLClassifier(fpr=0.05)).fit(x, y).score(x, y) > 0.98


def test_the_scorers_count_and_take_any_classifier():
    x, y = np.r_[np.arange(100), np.arange(50) + 60.5][:, None], np.repeat(["a", "b"], [100, 50])
    model = LogisticRegression().fit(x, y)
    assert tpr_at_fpr_scorer(0.29)(model, x, y) == 40 / 50  # those above 70
    assert fpr_at_tpr_scorer(0.9)(model, x, y) == -34 / 100  # those above 65.5
    assert tpr_at_fpr_scorer(0.01)(RandomForestClassifier(5, bootstrap=False).fit(x, y), x, y) == 1
    with pytest.raises(ValueError, match="exactly two classes"):
        tpr_at_fpr_scorer(0.1)(model, x[:100], y[:100])
    with pytest.raises(ValueError, match="fpr must lie"):
        tpr_at_fpr_scorer(5)


def test_it_warns_if_it_did_not_converge(monkeypatch):
    monkeypatch.setattr(_solver, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        ROLLClassifier().fit(X, Y)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"sample_weight": np.ones(600)}, "takes no sample_weight"),
        ({}, {"y": np.arange(600) % 3}, "3 classes.*OneVsRestClassifier"),
        ({}, {"X": X * 1e200}, "too large to square"),
        ({"fpr": 0.001}, {}, "fpr=0.001 needs at least 1,000 negatives to set a threshold, but y has 400"),
        ({"tpr": 0.999}, {}, "tpr=0.999 needs at least 1,000 positives"),
        ({"fpr": 0.01, "cv": ShuffleSplit(1, test_size=30, random_state=0)}, {}, "at least 100 held-out negatives"),
        ({"fpr": 0.1}, {"y": np.arange(600) == 0}, "only one class to train on"),
        ({"fpr": 0.1, "tpr": 0.9}, {}, "not both"),
        ({"fpr": [0.1, 0.2]}, {}, "fpr must be one number"),
        ({"C": 0}, {}, "C must be a positive"),
        ({"roll_weight": -1}, {}, "roll_weight must be"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(settings, arguments, message):
    model = ROLLClassifier(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)
