"""rollref.sklearn. It needs the `sklearn` extra."""

import pickle
import tracemalloc
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_near, differences
from scipy import sparse
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, ndtr

import rollref
from paper_checks.experiments.datasets import split

pytest.importorskip("sklearn")
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_validate
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rollref.sklearn import ROLLClassifier, _solver, fpr_at_tpr, fpr_at_tpr_scorer, tpr_at_fpr, tpr_at_fpr_scorer

RATES = [{}, {"fpr": 0.05}, {"tpr": 0.9}]


def data(n=600, features=4, seed=0):
    """Unit normals, with a third of the samples positive and 1.5 away along the diagonal."""
    y = np.arange(n) % 3 == 0
    return np.random.default_rng(seed).normal(size=(n, features)) + 1.5 / features**0.5 * y[:, None], y


X, Y = data()
WEIGHTS = np.arange(600) % 7 % 4
FIRST, LAST = np.arange(400), np.arange(400, 600)


def logistic_regression(x, y, C, weights=1.0):
    """Scaling the weights sets the penalty, in releases of scikit-learn with the parameter C and without."""
    return LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(
        x, y, sample_weight=C * weights * np.ones(y.size)
    )


def expected_failures(model):
    failures = {}
    if version("scikit-learn").startswith("1.6."):
        other_labels = "in 1.6, it makes the labels binary by the first row's, which differs between its two fits"
        failures = {f"check_sample_weight_equivalence_on_{kind}_data": other_labels for kind in ("dense", "sparse")}
    if model.fpr or model.tpr:
        failures["check_classifiers_classes"] = "it gives labels that are words, and no pos_label"
    too_few = "it has 3 positives, and the refusal says that tpr=0.75 needs 4"
    return failures | ({"check_fit2d_1feature": too_few} if model.tpr else {})


@pytest.mark.filterwarnings("ignore:The least populated class")  # scikit-learn's remark on its own tiny data
@parametrize_with_checks(
    [ROLLClassifier(), ROLLClassifier(fpr=0.25), ROLLClassifier(fpr=0.25, cv=2), ROLLClassifier(tpr=0.75, cv=2)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("units", [1, [1e-3, 1, 1e3, 30]])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_with_no_roll_term_it_is_logistic_regression(C, units, weights):
    ours = ROLLClassifier(roll_weight=0, C=C).fit(X * units, Y, weights)
    theirs = logistic_regression(X * units, Y, C, 1.0 if weights is None else weights)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-4)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, rel=1e-5)


@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("units", [1, [1e-3, 1, 1e3, 30]])
def test_and_with_a_rate_the_mean_of_the_folds_regressions(C, units):
    ours = ROLLClassifier(fpr=0.05, roll_weight=0, C=C, cv=[(FIRST, LAST), (LAST, FIRST)]).fit(X * units, Y)
    theirs = [logistic_regression(X[rows] * units, Y[rows], C).coef_ for rows in (FIRST, LAST)]
    assert_allclose(ours.coef_, np.mean(theirs, axis=0), rtol=1e-4)


@pytest.mark.parametrize("rates", RATES)
@pytest.mark.parametrize("weights", [np.ones(600), WEIGHTS])
def test_it_minimises_the_loss_plus_the_penalty(rates, weights):
    model = ROLLClassifier(C=0.1, cv=[(FIRST, LAST)], **rates).fit(X, Y, weights)
    x, y, weights = (each[FIRST] if rates else each for each in (X, Y, weights))

    def objective(point):
        penalty = point[:-1] @ point[:-1] / (2 * 0.1 * weights.sum())
        scores = x @ point[:-1] + point[-1]
        return rollref.roll_with_logits(scores, y, roll_weight=4, sample_weight=weights, **rates).loss + penalty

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
    plain, other = ROLLClassifier(fpr=0.05).fit(x, Y), ROLLClassifier(fpr=0.05, pos_label="spam").fit(kind(x), names)
    assert_near(other.decision_function(kind(x)), plain.decision_function(x), rel=1e-5)
    assert_array_equal(other.predict(kind(x)) == "spam", plain.predict(x))


def test_a_sparse_matrix_stays_sparse():
    rows, width = np.arange(20_000), 200_000  # 32 GB if it were filled in
    y = rows % 2
    x = sparse.csr_array((np.ones(rows.size), (rows, 2 * (rows % 50) + y)), shape=(rows.size, width))
    assert_array_equal(ROLLClassifier().fit(x, y).predict(x), y)


@pytest.mark.parametrize("rates", RATES)
@pytest.mark.parametrize("far", [-2147483648, -1e20, -3e38])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_one_far_cell_that_agrees_with_its_label_changes_no_weight(rates, far, kind):
    for seed in range(10 if far > -1e10 and not rates else 1):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1000, 3))
        y, near = rng.random(1000) < expit(x @ [1.9, 1, -1]), x.copy()
        x[y.argmin(), 0], near[y.argmin(), 0] = far, -30
        found, wanted = (ROLLClassifier(**rates).fit(kind(each), y) for each in (x, near))
        assert_allclose(found.coef_, wanted.coef_, rtol=1e-3)
        assert found.intercept_ == pytest.approx(wanted.intercept_, abs=0.02)
    assert ROLLClassifier(roll_weight=0).fit(kind(x), y).coef_[0, 0] == pytest.approx(1.9, abs=0.3)


def test_it_reaches_the_minimum_that_is_downhill_from_logistic_regression_and_not_that_from_zero():
    x, y = split("glass1", [0.99], np.random.default_rng(0))[0]
    rows = np.arange(y.size)
    model = ROLLClassifier(fpr=0.05, cv=[(rows[::2], rows[1::2])]).fit(x, y)
    x, y, start = np.c_[x[::2], np.ones(y[::2].size)], y[::2], logistic_regression(x[::2], y[::2], 1)

    def objective(point):
        result, weights = rollref.roll_with_logits(x @ point, y, fpr=0.05, roll_weight=4), np.r_[point[:-1], 0]
        return result.loss + weights @ weights / (2 * y.size), result.grad @ x + weights / y.size

    wanted = minimize(objective, np.r_[start.coef_[0], start.intercept_], jac=True, method="L-BFGS-B", tol=1e-12).x
    assert_near(model.coef_[0], wanted[:-1], rel=1e-3)


def test_repeated_entries_of_a_csr_matrix_add_up_and_stay_as_they_are():
    terms = np.random.default_rng(0).integers(0, 6, (600, 8)) + 2 * Y[:, None]
    counts = sparse.csr_matrix((np.ones(terms.size), terms.ravel(), np.arange(601) * 8))
    found, wanted = (ROLLClassifier(fpr=0.05).fit(x, Y) for x in (counts, counts.toarray()))
    assert_near(found.decision_function(counts), wanted.decision_function(counts), rel=1e-4)
    assert counts.nnz == terms.size


@pytest.mark.parametrize("rates", RATES[:2])
def test_float32_gives_float64s_model_without_two_float64_copies(rates):
    x, y = data(6000, 200)
    wanted = ROLLClassifier(**rates).fit(np.float64(x := np.float32(x)), y)
    tracemalloc.start()
    found = ROLLClassifier(**rates).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_near(found.decision_function(x), wanted.decision_function(x), rel=1e-4)
    assert peak < 2.3 * x.nbytes


def test_the_weights_unit_affects_only_the_penalty_and_a_weight_of_zero_drops_its_row():
    plain, kept = ROLLClassifier(fpr=0.05).fit(X, Y, WEIGHTS), WEIGHTS > 0
    scaled, dropped = ROLLClassifier(fpr=0.05, C=1e6), ROLLClassifier(fpr=0.05)
    for other in scaled.fit(X, Y, 1e-6 * WEIGHTS), dropped.fit(X[kept], Y[kept], WEIGHTS[kept]):
        assert_near(other.decision_function(X), plain.decision_function(X), rel=1e-6)


@pytest.mark.parametrize("rates", RATES[1:])
@pytest.mark.parametrize("labels", [("Bad", "Good"), (1, 2)])
def test_the_first_label_may_be_the_positive_one(rates, labels):
    plain, named = ROLLClassifier(**rates).fit(X, Y), ROLLClassifier(**rates, pos_label=labels[0])
    assert_array_equal(named.fit(X, np.where(Y, *labels)).predict(X) == labels[0], plain.predict(X))
    assert_array_equal(named.decision_function(X), -plain.decision_function(X))


def test_it_is_deterministic_survives_pickling_and_has_no_probabilities():
    first, second = (ROLLClassifier(fpr=0.05).fit(X, Y) for _ in range(2))
    assert_array_equal(pickle.loads(pickle.dumps(first)).decision_function(X), second.decision_function(X))
    assert not hasattr(first, "predict_proba")


@pytest.mark.parametrize(
    ("rates", "scorer"), [(RATES[1], tpr_at_fpr_scorer(0.05, "yes")), (RATES[2], fpr_at_tpr_scorer(0.9, "yes"))]
)
def test_in_a_pipeline_in_a_grid_search(rates, scorer):
    pipeline = make_pipeline(StandardScaler(), ROLLClassifier(cv=2, pos_label="yes", **rates))
    search = GridSearchCV(pipeline, {"rollclassifier__C": [0.01, 1]}, scoring=scorer, cv=3, error_score="raise")
    search = pickle.loads(pickle.dumps(search.fit(X, np.where(Y, "yes", "no"))))
    assert search.best_score_ == pytest.approx(ndtr(1.5 - 1.645) if "fpr" in rates else -ndtr(1.282 - 1.5), abs=0.1)


def test_one_yes_no_column_for_each_class_has_each_classs_rate():
    columns = np.eye(3, dtype=int)[np.arange(6000) % 3]
    x = np.random.default_rng(0).normal(size=(6000, 3)) + columns
    flagged = MultiOutputClassifier(ROLLClassifier(fpr=0.05)).fit(x[:3000], columns[:3000]).predict(x[3000:])
    assert_allclose(np.average(flagged, 0, 1 - columns[3000:]), 0.05, atol=0.02)


def test_groups_reach_a_given_splitter_and_are_routed_without_further_set_up():
    seen, groups = [], np.arange(600) // 10

    class Watched(GroupKFold):
        def split(self, X, y, groups):
            seen.append(groups)
            return super().split(X, y, groups)

    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ROLLClassifier(fpr=0.1, cv=Watched(2)))
        GridSearchCV(pipeline, {}, scoring=tpr_at_fpr_scorer(0.1), cv=GroupKFold(3)).fit(X, Y, groups=groups)
    assert [len(set(each)) for each in seen] == [40, 40, 40, 60]


def test_the_counts_take_a_rate_as_written_and_every_threshold():
    y, scores = np.arange(20) < 10, np.r_[np.arange(10), np.arange(10)]  # the ROC's corners lie on one line
    assert tpr_at_fpr(y, scores, fpr=1 - 0.9) == tpr_at_fpr(y, scores, fpr=0.19) == 0.1
    assert fpr_at_tpr(y, scores, tpr=0.1 + 0.2) == fpr_at_tpr(y, scores, tpr=0.21) == 0.3


@pytest.mark.parametrize("unit", [1, 0.1, 1e307])
def test_the_counts_take_a_weight_as_copies(unit):
    copies, names = np.arange(600).repeat(WEIGHTS), np.where(Y, "Bad", "Good")
    for count, rate in (tpr_at_fpr, {"fpr": 0.1}), (fpr_at_tpr, {"tpr": 0.8}):
        found = count(names, X[:, 0], pos_label="Bad", sample_weight=unit * WEIGHTS, **rate)
        assert found == pytest.approx(count(Y[copies], X[copies, 0], **rate), rel=1e-12)
        with pytest.raises(ValueError, match="give pos_label"):
            count(names, X[:, 0], **rate)


@pytest.mark.parametrize("pos_label", [None, 1])
def test_a_scorer_is_right_beside_one_that_takes_the_other_class_as_positive(pos_label):
    scoring = {"theirs": "average_precision", "ours": tpr_at_fpr_scorer(0.05, pos_label)}
    found = cross_validate(LogisticRegression(), X, Y + 1, scoring=scoring, cv=[(FIRST, LAST)], return_estimator=True)
    scores = found["estimator"][0].decision_function(X[LAST])
    wanted = tpr_at_fpr(~Y[LAST], -scores, fpr=0.05) if pos_label else tpr_at_fpr(Y[LAST], scores, fpr=0.05)
    assert found["test_ours"][0] == wanted > 0.3


@pytest.mark.parametrize("wanted", [True, False])
def test_a_scorer_takes_routed_weights_also_after_pickling(wanted):
    scorer = tpr_at_fpr_scorer(0.2) if wanted else tpr_at_fpr_scorer(0.2).set_score_request(sample_weight=False)
    with config_context(enable_metadata_routing=True):
        options = {"cv": [(FIRST, LAST)], "params": {"sample_weight": WEIGHTS}, "return_estimator": True}
        model = ROLLClassifier().set_fit_request(sample_weight=True)
        found = cross_validate(model, X, Y, scoring=pickle.loads(pickle.dumps(scorer)), **options)
    scores = found["estimator"][0].decision_function(X[LAST])
    plain, weighted = (tpr_at_fpr(Y[LAST], scores, fpr=0.2, sample_weight=each) for each in (None, WEIGHTS[LAST]))
    assert plain != weighted and found["test_score"][0] == (weighted if wanted else plain)


def test_the_scorers_count_and_take_any_classifier():
    x, y = np.r_[np.arange(100), np.arange(50) + 60.5][:, None], np.repeat(["a", "b"], [100, 50])
    model = LogisticRegression().fit(x, y)
    assert tpr_at_fpr_scorer(0.29, "b")(model, x, y) == 40 / 50  # those above 70
    assert fpr_at_tpr_scorer(0.9, "b")(model, x, y) == -34 / 100  # those above 65.5
    assert tpr_at_fpr_scorer(0.01, "b")(RandomForestClassifier(5, bootstrap=False).fit(x, y), x, y) == 1
    with pytest.raises(ValueError, match="exactly two classes"):
        tpr_at_fpr_scorer(0.1, "b")(model, x[:100], y[:100])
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
        ({}, {"sample_weight": -np.ones(600)}, "not negative"),
        ({}, {"sample_weight": np.ones(599)}, r"shape \(600,\)"),
        ({}, {"sample_weight": Y}, "zero for all the samples of one class"),
        ({"fpr": 0.1}, {"groups": np.arange(599)}, "inconsistent numbers of samples"),
        ({"fpr": 0.1}, {"groups": Y}, "only one class to train on"),
        ({"fpr": 0.1}, {"y": np.where(Y, "Bad", "Good")}, "'Bad' and 'Good' is positive; give pos_label"),
        ({"fpr": 0.1, "pos_label": 2}, {}, "pos_label is 2, but the labels are False and True"),
        ({"fpr": 0.1, "cv": [(FIRST, LAST + 1)]}, {}, "list of splits does inside a search.*groups"),
        ({"fpr": 0.1, "cv": [(FIRST, FIRST)]}, {}, "the folds of cv have 0"),
        ({}, {"y": np.arange(600) % 3}, "3 classes.*yes/no column"),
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
