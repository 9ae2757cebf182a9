"""`ROLLClassifier.predict` is on average at the rate asked, or on its safe side. The true rates here are exact."""

from itertools import product

import numpy as np
import pytest
from samples import thinned
from scipy.special import expit, ndtr
from scipy.stats import sem

sklearn = pytest.importorskip("sklearn")
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit  # noqa: E402

from rollref.sklearn import ROLLClassifier, tpr_at_fpr_scorer  # noqa: E402

APART = 1.5
ASKED = [("fpr", 0.05), ("tpr", 0.9)]


def normal(rows, features, seed, to_a_group=1):
    """Unit normals, a third of them positive and `APART` along the diagonal. A group's rows are correlated by 0.8."""
    rng, y = np.random.default_rng(seed), np.arange(rows) // to_a_group % 3 == 0
    x = rng.normal(size=(rows, features))
    if to_a_group > 1:
        x = 0.2**0.5 * x + 0.8**0.5 * rng.normal(size=(rows // to_a_group, features)).repeat(to_a_group, axis=0)
    return x + APART / features**0.5 * y[:, None], y


def error_rate(weights, intercept, name):
    """The true FPR of a line, or for "tpr" 1 less its true TPR."""
    if name == "fpr":
        return ndtr(intercept / np.linalg.norm(weights))
    return ndtr(-(APART / weights.size**0.5 * weights.sum() + intercept) / np.linalg.norm(weights))


def errors_of(models, name, unit=1):
    return [error_rate(unit * model.coef_[0], model.intercept_[0], name) for model in models]


def assert_kept(errors, name, rate, least=0.7):
    """Not unsafe by more than the noise, and no less than that share of the error rate that was asked."""
    asked = rate if name == "fpr" else 1 - rate
    assert least * asked < np.mean(errors) < asked + 2 * sem(errors)


SHAPES = [(400, 4, 60), (600, 40, 30), (300, 600, 15), (2400, 40, 30), (600, 200, 30), (300, 300, 30), (2000, 20, 60)]


@pytest.mark.parametrize(("name", "rate"), ASKED)
@pytest.mark.parametrize(("rows", "features", "seeds"), [*SHAPES[:3], *thinned([SHAPES[0], *SHAPES[3:]], 9)[1:]])
def test_from_a_hundred_rows_to_a_feature_to_two_features_to_a_row(rows, features, seeds, name, rate):
    models = (ROLLClassifier(**{name: rate}).fit(*normal(rows, features, seed)) for seed in range(seeds))
    assert_kept(errors_of(models, name), name, rate, least=0.75 if rows >= 60 * features else 0.5)


@pytest.mark.parametrize(("rows", "features", "seeds"), thinned([(600, 200, 12), (2400, 800, 6)], 2))
def test_three_rows_to_a_feature_at_a_low_rate(rows, features, seeds):
    models = (ROLLClassifier(fpr=0.01).fit(*normal(rows, features, seed)) for seed in range(seeds))
    assert 0.003 < np.mean(errors_of(models, "fpr")) < 0.01


@pytest.mark.parametrize(("name", "rate"), ASKED)
def test_where_the_training_scores_own_threshold_is_optimistic(name, rate):
    x, y = normal(600, 200, 0)
    model, asked = ROLLClassifier(**{name: rate}).fit(x, y), 0.05 if name == "fpr" else 0.1
    own = np.quantile(x[y == (name == "tpr")] @ model.coef_[0], 1 - rate)
    assert errors_of([model], name)[0] < 1.5 * asked < error_rate(model.coef_[0], -own, name)


@pytest.mark.parametrize("unit", [1e-3, 1e-7, 1e-30])
def test_features_in_tiny_units(unit):
    samples = [normal(601, 4, seed) for seed in range(20)]
    models = [ROLLClassifier(fpr=0.05).fit(unit * x, y) for x, y in samples]
    assert_kept(errors_of(models, "fpr", unit), "fpr", 0.05)
    assert np.mean(errors_of(models, "tpr", unit)) == pytest.approx(ndtr(1.645 - APART), abs=0.04)


@pytest.mark.parametrize("cv", [ShuffleSplit(1, test_size=0.3, random_state=0), TimeSeriesSplit(3)])
def test_a_feature_that_is_mostly_zero(cv):
    """It is exponential in 5% of the negatives, which is just the rate asked, and in 60% of the positives."""
    fprs = []
    for seed in range(60):
        rng, y = np.random.default_rng(seed), np.arange(400) % 4 == 0
        x = (rng.random(400) < np.where(y, 0.6, 0.05)) * rng.exponential(1 + y)
        model = ROLLClassifier(fpr=0.05, cv=cv).fit(x[:, None], y)
        threshold = -model.intercept_[0] / model.coef_[0, 0]
        fprs.append(0.05 * np.exp(-threshold) if threshold >= 0 < model.coef_[0, 0] else 1)
    assert np.mean(fprs) > 0.02 and max(fprs) <= 0.05


@pytest.mark.parametrize(("name", "rate"), [("tpr", 0.8), ("fpr", 0.2)])
def test_yes_no_features_whose_weights_are_then_used_in_float32(name, rate):
    patterns = np.array(list(product((0, 1), repeat=3)))
    for seed in range(10):
        rng, y = np.random.default_rng(seed), np.arange(900) % 3 == 0
        model = ROLLClassifier(**{name: rate}).fit(x := rng.random((900, 3)) < np.where(y, 0.5, 0.2)[:, None], y)
        in_float32 = np.float32(patterns) @ np.float32(model.coef_[0]) + np.float32(model.intercept_[0]) > 0
        assert in_float32.tolist() == model.predict(patterns).tolist()
        assert model.predict(x[y]).mean() >= rate if name == "tpr" else model.predict(x[~y]).mean() <= rate
        scores = model.decision_function(patterns)
        assert scores[scores > 0].min() == pytest.approx(-scores[scores < 0].max(), rel=1e-9)


def test_scores_that_tie_with_the_threshold_fall_on_the_safe_side():
    y = np.arange(600) % 2
    x = (np.arange(600) // 2 % 5 < np.where(y, 4, 1))[:, None] * 0.3  # the only FPRs are 0, 0.2 and 1
    for table in x, 0 * x:
        assert ROLLClassifier(fpr=0.1).fit(table, y).predict(table[y == 0]).mean() == 0
        assert ROLLClassifier(tpr=0.9).fit(table, y).predict(table[y == 1]).mean() == 1


@pytest.mark.parametrize(("rate", "wanted"), [(0.1, 18.005), (0.125, 17.505), (0.07, 18.605)])
def test_the_threshold_is_weibulls_quantile_of_the_held_out_scores(rate, wanted):
    """The kth highest of the 19 held-out negatives, 1 to 19, has k/20 above it. Positives lie a hundredth apart."""
    x = np.r_[np.linspace(-9, 0, 100), np.arange(1000, 2000) / 100, np.arange(1, 20)][:, None]
    y, rows = np.repeat([0, 1, 0], [100, 1000, 19]), np.arange(1119)
    model = ROLLClassifier(fpr=rate, cv=[(rows[:-19], rows[-19:])]).fit(x, y)
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(wanted, rel=1e-9)


def test_and_never_looser_than_the_training_rows_own():
    x, y, rows = (
        np.r_[np.arange(100), np.arange(100) + 50, -np.arange(20)][:, None],
        np.arange(220) // 100 == 1,
        np.arange(220),
    )
    model = ROLLClassifier(fpr=0.1, cv=[(rows[:200], rows[200:])]).fit(x, y)
    assert model.predict(x[~y]).sum() == 12


@pytest.mark.parametrize("cv", [None, 2])
def test_rows_that_are_sorted_are_shuffled_into_the_folds(cv):
    errors = []
    for seed in range(15):
        x, y = normal(600, 4, seed)
        order = np.argsort(x.sum(axis=1))
        model = ROLLClassifier(fpr=0.05, cv=cv).fit(x[order], y[order])
        errors.append([errors_of([model], name)[0] for name in ("fpr", "tpr")])
    assert_kept(np.transpose(errors)[0], "fpr", 0.05)
    assert np.mean(errors, axis=0)[1] == pytest.approx(ndtr(1.645 - APART), abs=0.05)
    assert model.coef_.sum() == pytest.approx(ROLLClassifier(fpr=0.05, cv=cv).fit(x, y).coef_.sum(), rel=0.1)


@pytest.mark.parametrize("cv", [None, 3])
def test_ten_rows_to_a_group_in_a_grouped_search(cv):
    search = GridSearchCV(ROLLClassifier(fpr=0.05, cv=cv), {}, scoring=tpr_at_fpr_scorer(0.05), cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        groups = np.char.add("patient ", (np.arange(900) // 10).astype(str))
        models = [search.fit(*normal(900, 30, seed, 10), groups=groups).best_estimator_ for seed in range(12)]
    assert_kept(errors_of(models, "fpr"), "fpr", 0.05, least=0.5)


@pytest.mark.parametrize(("name", "rate"), ASKED)
def test_weights_undo_a_thinning_that_favours_the_hard_rows(name, rate):
    weighted, unweighted = [], []
    for seed in range(25):
        x, y = normal(3000, 4, seed)
        chance = 0.1 + 0.9 * expit(np.where(y, -2, 2) * (x.sum(axis=1) - APART))
        kept = np.random.default_rng(100 + seed).random(3000) < chance
        weighted.append(ROLLClassifier(**{name: rate}).fit(x[kept], y[kept], 1 / chance[kept]))
        unweighted.append(ROLLClassifier(**{name: rate}).fit(x[kept], y[kept]))
    assert_kept(errors_of(weighted, name), name, rate)
    misses = np.abs(np.subtract([errors_of(weighted, name), errors_of(unweighted, name)], min(rate, 1 - rate)))
    assert misses[1].mean() > 3 * misses[0].mean()


@pytest.mark.exhaustive
def test_weights_that_come_in_lumps():
    weights = np.random.default_rng(1000).lognormal(0, 1.5, (300, 300))
    models = (ROLLClassifier(fpr=0.05, cv=2).fit(*normal(300, 2, seed), weights[seed]) for seed in range(300))
    assert_kept(errors_of(models, "fpr"), "fpr", 0.05, least=0.6)
