import copy
import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from samples import FAMILIES, assert_near, differences, join, loss, normal
from scipy import integrate, stats
from scipy.special import expit, logit

import rollref
from examples.logistic_family import LOGISTIC, Logistic
from rollref import KDE, Beta, Custom, conformance, exact, plots, properties
from rollref._families.custom_fit import CustomFit

BATCH = normal(30, 12)


def altered(**methods):
    return Custom(type("Altered", (Logistic,), methods))


class Sigmoids:
    """The built-in KDE, with none of the optional methods."""

    def __init__(self, scores, h=0.2):
        self.kernels = stats.logistic(scores, h)

    def cdf(self, t):
        return self.kernels.cdf(t[:, None]).mean(axis=1)

    def pdf(self, t):
        return self.kernels.pdf(t[:, None]).mean(axis=1)

    def cdf_gradient(self, t):
        return -(found := self.kernels.pdf(t[:, None])) / found.shape[1]


@pytest.mark.parametrize("family", [LOGISTIC, altered(ppf=None), altered(ppf=None, sf=None), altered(sf=None)])
def test_a_logistic_family_matches_its_closed_form_and_differences(family):
    scores, labels = BATCH
    (m0, b0), (m1, b1) = ((s.mean(), s.std() * 3**0.5 / np.pi) for s in (scores[:30], scores[30:]))

    def missed(fpr):
        return expit((m0 - b0 * logit(fpr) - m1) / b1)

    for objective, wanted in (
        (("aoc",), missed(np.arange(1, 100) / 100).sum() / 100),
        (("tpr_at_fpr", 0.05), missed(0.05)),
        (("fpr_at_tpr", [0.9, 0.6]), expit((m0 - m1 + b1 * logit([0.9, 0.6])) / b0).mean()),
    ):
        result = loss(*BATCH, *objective, family=family)
        assert result.loss == pytest.approx(wanted, rel=1e-12)
        assert_near(
            result.grad,
            differences(lambda s, o=objective: loss(s, labels, *o, family=LOGISTIC).loss, scores, 1e-5),
            rel=1e-7,
        )
    assert rollref.exact_aoc(*BATCH, family=family) == pytest.approx(
        integrate.quad(missed, 0, 1, epsabs=1e-13)[0], rel=1e-10
    )


def test_with_sf_a_tiny_rate_keeps_its_digits():
    result = loss(*BATCH, "tpr_at_fpr", 1e-40, family=LOGISTIC)
    assert result.fits[0].fitted.sf(result.thresholds) == pytest.approx(1e-40, rel=1e-11, abs=0)
    with pytest.raises(ValueError, match="needs an sf"):
        loss(*BATCH, "tpr_at_fpr", 1e-40, family=altered(sf=None, ppf=None))


@pytest.mark.parametrize("batch", [BATCH, join([-3, -2.9, 2.9, 3.1], [0, 0.3]), normal(8, 5, gap=9)])
def test_a_custom_kde_is_the_built_in_one(batch):
    ours, theirs = (loss(*batch, family=family) for family in (KDE(0.2), Custom(Sigmoids)))
    assert_allclose(theirs.loss, ours.loss, rtol=1e-8)
    assert_near(theirs.grad, ours.grad, rel=1e-7)
    assert_allclose(*(rollref.exact_aoc(*batch, family=family) for family in (KDE(0.2), Custom(Sigmoids))), rtol=1e-10)


def test_the_tools_take_it():
    result = loss(*BATCH, family=LOGISTIC)
    assert [finding.holds for finding in properties.verify(*BATCH, family=LOGISTIC, fpr=0.02)] == [
        True,
        False,
        True,
        True,
    ]
    conformance.assert_matches(*BATCH, result.loss, result.grad.astype(np.float32), family=LOGISTIC)
    with pytest.raises(AssertionError, match="constant factor 2 "):
        conformance.assert_matches(*BATCH, result.loss, 2 * result.grad, family=LOGISTIC)
    upper, _ = plots.roll_principle(*BATCH, family=LOGISTIC, axes=Figure().subplots(2))
    x, y = upper.lines[0].get_data()
    assert_allclose(y, result.fits[0].fitted.pdf(x))
    plots.roc_aoc(*BATCH, family=LOGISTIC, ax=Figure().subplots())
    plots.gradient_locality(*BATCH, family=LOGISTIC, axes=Figure().subplots(2))
    assert pickle.loads(pickle.dumps(result)).fits[1].isf(0.3) == result.fits[1].isf(0.3)
    with pytest.raises(ValueError, match="exact knows"):
        exact.loss_and_grad(*BATCH, family=LOGISTIC)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"pdf": None}, "no method pdf"),
        ({"cdf_gradient": 3}, "no method cdf_gradient"),
        (
            {"cdf_gradient": lambda f, t: Logistic.cdf_gradient(f, t).T},
            r"cdf_gradient returned shape \(30, 99\).*\(99, 30\)",
        ),
        ({"cdf": lambda f, t: 0.5}, r"cdf returned shape \(\)"),
        ({"pdf": lambda f, t: t * np.nan}, "pdf returned NaN"),
        ({"cdf_gradient": lambda f, t: Logistic.cdf_gradient(f, t) * np.nan}, "cdf_gradient returned NaN"),
        ({"pdf": lambda f, t: -Logistic.pdf(f, t)}, "pdf is -.*impossible"),
        ({"pdf": lambda f, t: None}, "custom fit's pdf"),
        ({"ppf": lambda f, q: Logistic.ppf(f, 1 - q)}, "ppf is not the inverse"),
        ({"sf": Logistic.cdf}, "sf is not 1 - cdf"),
        ({"cdf": lambda f, t: Logistic.cdf(f, t) / 2, "sf": None, "ppf": None}, "does not rise from 0 to 1"),
    ],
)
def test_a_faulty_fit_is_named(methods, message):
    with pytest.raises(ValueError, match=message):
        loss(*BATCH, family=altered(**methods))


def test_a_density_that_is_not_the_cdfs_is_refused_by_the_exact_aoc():
    with pytest.raises(ValueError, match="does not integrate"):
        rollref.exact_aoc(*BATCH, family=altered(pdf=lambda f, t: 1.001 * Logistic.pdf(f, t)))


@pytest.mark.parametrize("batch", [normal(9, 5), normal(300, 90)])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda g: 1.001 * g,
        lambda g: g[:, ::-1],
        lambda g: 0 * g,
        lambda g: g * (np.arange(g.shape[1]) != 3),
        lambda g: g.mean(axis=1, keepdims=True) + 0 * g,  # the scale's part is left out, which keeps the balance
    ],
)
def test_a_wrong_cdf_gradient_is_caught(batch, spoil):
    family = altered(cdf_gradient=lambda fit, t: spoil(Logistic.cdf_gradient(fit, t)))
    assert not properties.gradient_is_derivative(*batch, family=family, fpr=0.1).ok


@pytest.mark.parametrize("family", [*FAMILIES.values(), LOGISTIC, Beta(), KDE("kdepy")], ids=str)
@pytest.mark.parametrize("size", [8, 200])
def test_a_right_gradient_is_the_derivative(family, size):
    scores, labels = normal(size, size // 2)
    assert properties.gradient_is_derivative(expit(scores), labels, family=family, tpr=0.8).holds


def test_where_differences_cannot_tell_nothing_is_claimed():
    ties = properties.gradient_is_derivative(BATCH[0].round(), BATCH[1], family=FAMILIES["isj-adaptive"])
    flat = properties.gradient_is_derivative(*join([90, 91], [0, 1]), family=KDE(1.0))
    assert (ties.holds, ties.ok, flat.holds, flat.ok) == (None, True, None, True)


def test_balance_is_promised_by_measured_invariance_and_not_by_the_gradient():
    wrong = altered(cdf_gradient=lambda fit, t: Logistic.cdf_gradient(fit, t) * fit.dmean.size / 30)
    assert not properties.gradient_balance(*BATCH, family=wrong).ok
    stretched = properties.gradient_balance(*BATCH, family=Custom(lambda scores: Sigmoids(2 * scores)))
    assert not stretched.promised


class UnitNormal:
    """An estimator in scikit-learn's manner."""

    def fit(self, scores):
        self.n, self.mean = scores.size, scores.mean()
        return self

    def cdf(self, t):
        return stats.norm.cdf(t - self.mean)

    def pdf(self, t):
        return stats.norm.pdf(t - self.mean)

    def cdf_gradient(self, t):
        return np.outer(self.pdf(t), np.full(self.n, -1 / self.n))


def wrapped(fitted):
    return SimpleNamespace(cdf=fitted.cdf, pdf=fitted.pdf, cdf_gradient=fitted.cdf_gradient)


def test_two_classes_never_share_a_fit():
    batch, estimator = join([-1, 0, 1], [2, 3, 4]), UnitNormal()
    for shared in estimator.fit, lambda scores: wrapped(estimator.fit(scores)):
        with pytest.raises(ValueError, match=r"returns self.*deepcopy"):
            loss(*batch, family=Custom(shared))
    wanted = stats.norm.cdf(stats.norm.isf(np.arange(1, 100) / 100) - 3).sum() / 100
    own = Custom(lambda scores: copy.deepcopy(estimator).fit(scores))
    assert loss(*batch, family=own).loss == pytest.approx(wanted, rel=1e-12)


class WithAnAtom(Logistic):
    """30% of the mass lies at 0.25."""

    ppf = sf = None

    def cdf(self, t):
        return 0.7 * super().cdf(t) + 0.3 * (t >= 0.25)

    def pdf(self, t):
        return 0.7 * stats.logistic.pdf(t, self.mean, self.scale)


def test_a_rate_inside_a_jump_is_refused_and_one_outside_is_met():
    family = Custom(WithAnAtom)
    for objective in ("tpr_at_fpr", 0.4), ("fpr_at_tpr", 0.65), ("aoc",):
        with pytest.raises(ValueError, match=r"cdf jumps by 0\.3 at 0\.25"):
            loss(*BATCH, *objective, family=family)
    result = loss(*BATCH, "tpr_at_fpr", 0.05, family=family)
    assert result.fits[0].sf(result.thresholds) == pytest.approx(0.05, rel=1e-12)
    assert result.fits[0].ppf(0.6) == pytest.approx(0.25)  # a quantile may well be the atom


@pytest.mark.parametrize("half_gap", np.arange(2, 12))
def test_in_a_gap_the_loss_is_right_or_there_is_a_warning(half_gap):
    batch = join([-half_gap - 0.3, -half_gap, half_gap, half_gap + 0.1], [0, 0.3])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = loss(*batch, "tpr_at_fpr", 0.5, family=Custom(Sigmoids)).loss
    if caught:
        assert half_gap > 3
        assert "cannot locate the threshold" in str(caught[0].message)
        assert caught[0].filename.endswith("samples.py")  # the caller's
    else:
        assert found == pytest.approx(loss(*batch, "tpr_at_fpr", 0.5, family=KDE(0.2)).loss, rel=1e-7)


@pytest.mark.parametrize("objective", [("aoc",), ("tpr_at_fpr", 0.05), ("fpr_at_tpr", 0.9)])
@pytest.mark.parametrize(
    "pdf",
    [
        lambda f, t: 1.001 * Logistic.pdf(f, t),
        lambda f, t: Logistic.pdf(f, t + 0.01),
        lambda f, t: stats.norm.pdf(t, f.mean, f.scale),
    ],
)
def test_a_pdf_that_is_not_the_cdfs_slope_is_refused(pdf, objective):
    with pytest.raises(ValueError, match="not the derivative of its cdf"):
        loss(*BATCH, *objective, family=altered(pdf=pdf))


def test_a_fit_in_float32_is_not_mistaken_for_one():
    family = altered(cdf=lambda f, t: np.float32(Logistic.cdf(f, np.float32(t))), sf=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert loss(*BATCH, family=family).loss == pytest.approx(loss(*BATCH, family=LOGISTIC).loss, rel=1e-5)


@pytest.mark.parametrize("reorder", [lambda s: s.sort() or s, np.sort, lambda s: -np.sort(-s)])
@pytest.mark.parametrize("kind", [Sigmoids, Logistic])
def test_a_fit_that_reorders_its_scores_is_refused(kind, reorder):
    with pytest.raises(ValueError, match="in the order of the scores"):
        loss(*BATCH, family=Custom(lambda scores: kind(reorder(scores))))


class Boxes(Sigmoids):
    def __init__(self, scores):
        self.scores = scores

    def cdf(self, t):
        return np.clip(t[:, None] - self.scores + 0.5, 0, 1).mean(axis=1)

    def pdf(self, t):
        return -self.cdf_gradient(t).sum(axis=1)

    def cdf_gradient(self, t):
        return (np.abs(t[:, None] - self.scores) < 0.5) / -self.scores.size


def test_a_box_kernel_has_the_triangles_closed_form():
    scores, labels = normal(140, 60)
    lead = np.subtract.outer(scores[:140], scores[140:])
    result, triangle = loss(scores, labels, "exact_aoc", family=Custom(Boxes)), stats.triang(0.5, -1, 2)
    assert result.loss == pytest.approx(triangle.cdf(lead).mean(), rel=1e-9)
    slopes = triangle.pdf(lead) / lead.size
    assert_near(result.grad, np.r_[slopes.sum(axis=1), -slopes.sum(axis=0)], rel=1e-8)


@pytest.mark.parametrize("positives", [[7.99, 8.01], [19.9, 20.1], [20, 40]])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_tiny_exact_aoc_keeps_its_far_tail(positives, mirrored):
    def fit(scores):
        own = stats.norm(scores.mean(), scores.std())
        return SimpleNamespace(cdf=own.cdf, pdf=own.pdf, cdf_gradient=own.pdf)

    scores, labels = join([-1, 1], positives)
    found = rollref.exact_aoc(*((-scores, 1 - labels) if mirrored else (scores, labels)), family=Custom(fit))
    assert found == pytest.approx(stats.norm.sf(np.mean(positives) / np.hypot(1, np.std(positives))), rel=1e-9, abs=0)


class ByMoments:
    """A SciPy distribution made from a class's mean and variance. Its cdf_gradient goes through those two."""

    def __init__(self, make, scores):
        self.make, self.scores, own = make, scores, make(scores.mean(), scores.var())
        self.cdf, self.sf, self.pdf, self.ppf = own.cdf, own.sf, own.pdf, own.ppf

    def cdf_gradient(self, t):
        at, s = np.array([self.scores.mean(), self.scores.var()]), self.scores
        by_moment = differences(lambda factors: self.make(*at * factors).cdf(t), np.ones(2), 1e-6).T / at
        return by_moment @ [np.ones(s.size), 2 * (s - s.mean())] / s.size


def gamma(mean, variance):
    return stats.gamma(mean**2 / variance, scale=variance / mean)


def beta(mean, variance):
    return stats.beta(*np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1))


@pytest.mark.filterwarnings("ignore:the custom fit's cdf is flat")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("make", "transform"),
    [(gamma, lambda z: np.exp(1.5 * z)), (beta, lambda z: expit(2 * z - 4)), (beta, lambda z: expit(z + 1))],
)
def test_a_density_with_a_pole_is_taken_and_a_wrong_one_is_not(make, transform, seed):
    z, labels = normal(900, 100, gap=2, seed=seed)
    scores, family = transform(z), Custom(lambda s: ByMoments(make, s))
    negatives, positives = (make(s.mean(), s.var()) for s in (scores[:900], scores[900:]))
    wanted = positives.cdf(negatives.isf(np.arange(1, 100) / 100)).sum() / 100
    assert loss(scores, labels, family=family).loss == pytest.approx(wanted, rel=1e-9)
    wanted = negatives.sf(positives.isf(0.99))
    assert loss(scores, labels, "fpr_at_tpr", 0.99, family=family).loss == pytest.approx(wanted, rel=1e-9)

    def wrong(s):
        fit = ByMoments(make, s)
        return SimpleNamespace(**vars(fit) | {"pdf": lambda t: 1.001 * fit.pdf(t)}, cdf_gradient=fit.cdf_gradient)

    with pytest.raises(ValueError, match="not the derivative of its cdf"):
        loss(scores, labels, family=Custom(wrong))


class Standardised:
    """A SciPy distribution, shifted and scaled to a class's mean and standard deviation."""

    def __init__(self, base, scores):
        self.base, self.z = base, (scores - scores.mean()) / scores.std()
        self.mean, self.std = scores.mean(), scores.std()

    def x(self, t):
        return (t - self.mean) / self.std * self.base.std() + self.base.mean()

    def cdf(self, t):
        return self.base.cdf(self.x(t))

    def sf(self, t):
        return self.base.sf(self.x(t))

    def pdf(self, t):
        return self.base.pdf(self.x(t)) * self.base.std() / self.std

    def ppf(self, q):
        return (self.base.ppf(q) - self.base.mean()) / self.base.std() * self.std + self.mean

    def cdf_gradient(self, t):
        return -self.pdf(t)[:, None] * (1 + np.outer((t - self.mean) / self.std, self.z)) / self.z.size


def test_one_bad_point_at_an_edge_is_no_evidence():
    scores, labels = normal(200, 60, gap=1, seed=4)
    (edge0, scale0), (edge1, scale1) = ((s.mean() - s.std(), s.std()) for s in (scores[:200], scores[200:]))
    wanted = np.exp(-(edge1 - edge0) / scale0) * scale0 / (scale0 + scale1)  # P(negative > positive)
    family = Custom(lambda s: Standardised(stats.expon(), s))
    assert loss(scores, labels, "exact_aoc", family=family).loss == pytest.approx(wanted, rel=1e-8)


def test_nor_is_one_beside_a_pole():
    scores = np.exp(normal(200, 0)[0])
    fit = CustomFit(lambda s: Standardised(stats.gamma(0.5), s), scores, np.arange(200))
    pole = fit.fitted.ppf(0)
    points = pole + np.geomspace(2e-15, 1e-6, 20_000)  # rounding makes a few of these look wrong
    fit.require_density(points)
    fit.fitted.pdf = lambda t, right=fit.fitted.pdf: 1.01 * right(t)
    with pytest.raises(ValueError, match="not the derivative of its cdf"):
        fit.require_density(points)


def test_a_pdf_that_is_wrong_in_one_tail_alone_is_refused():
    family = altered(pdf=lambda f, t: Logistic.pdf(f, t) * np.where(Logistic.cdf(f, t) > 0.9, 2, 1))
    with pytest.raises(ValueError, match="not the derivative of its cdf"):
        loss(*BATCH, "tpr_at_fpr", 0.01, family=family)


class SingleSigmoids:
    """The built-in KDE in float32."""

    def __init__(self, scores, h):
        self.scores, self.h = np.float32(scores), np.float32(h)

    def cdf(self, t):
        return expit((np.float32(t)[:, None] - self.scores) / self.h).mean(axis=1)

    def pdf(self, t):
        return -self.cdf_gradient(t).sum(axis=1)

    def cdf_gradient(self, t):
        z = (np.float32(t)[:, None] - self.scores) / self.h
        return -expit(z) * expit(-z) / self.h / self.scores.size


@pytest.mark.parametrize("objective", [("aoc",), ("tpr_at_fpr", 0.05), ("fpr_at_tpr", 0.9)])
@pytest.mark.parametrize("offset", [0, 100, -1000])
@pytest.mark.parametrize("h", [0.1, 0.5])
def test_a_float32_kde_is_taken_at_an_offset(objective, offset, h):
    scores, labels = normal(200, 50)
    found = loss(scores + offset, labels, *objective, family=Custom(lambda s: SingleSigmoids(s, h)))
    wanted = loss(scores, labels, *objective, family=KDE(h))
    assert found.loss == pytest.approx(wanted.loss, rel=1e-3)
    assert_near(found.grad, wanted.grad, rel=1e-2)
