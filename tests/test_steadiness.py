"""Threads, processes, odd installs, extreme scores and the limits."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import FAMILIES, ROOT, assert_near, loss, normal, on_one_fit, python, thinned

import rollref
from rollref import KDE, Beta, conformance, equations, exact, plots, properties

EVERY = [*FAMILIES.values(), KDE("kdepy"), KDE("isj-logistic", gradient="adaptive"), KDE(solver="bisection")]


def gradients(seed):
    return np.array([loss(*normal(2100, 60, seed=seed), family=family).grad for family in FAMILIES.values()])


def test_threads_agree():
    wanted = [gradients(seed) for seed in range(4)]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(gradients, [0, 1, 2, 3] * 10)), wanted * 10)


@pytest.mark.filterwarnings("ignore:.*fork")  # other tests' frameworks leave threads in this process
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
@pytest.mark.exhaustive
def test_workers_agree(method):
    wanted = [gradients(seed) for seed in range(3)]
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert_array_equal(list(pool.map(gradients, range(3), timeout=300)), wanted)


@pytest.mark.parametrize("family", EVERY)
def test_families_and_results_pickle(family):
    result = loss(*normal(50, 20), family=family)
    same_family, copy = pickle.loads(pickle.dumps((family, result)))
    assert same_family == family
    assert_array_equal(
        [copy.loss, *copy.grad, copy.fits[1].isf(0.3)], [result.loss, *result.grad, result.fits[1].isf(0.3)]
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forking_while_another_thread_compiles():
    code = """
import os, signal, threading
from numba.core.compiler_lock import global_compiler_lock
from rollref import aoc_loss
held, forked = threading.Event(), threading.Event()
def compiling():
    with global_compiler_lock:
        held.set()
        forked.wait(1)
threading.Thread(target=compiling).start()
held.wait()
if not os.fork():
    signal.alarm(120)
    os._exit(round(aoc_loss([0, 1, 0, 1], [0, 0, 1, 1]).loss, 6) != 0.495)
forked.set()
assert os.wait()[1] == 0
"""
    run = python("-c", code)
    assert run.returncode == 0, run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
def test_ctrl_c_stays_a_keyboard_interrupt():
    code = """
import signal, numpy as np, rollref
scores, labels = np.random.default_rng(0).normal(size=3000), np.arange(3000) % 2
signal.signal(signal.SIGALRM, signal.default_int_handler)
for family in rollref.KDE(), rollref.KDE(gradient="adaptive"), rollref.Beta(logits=True):
    rollref.aoc_loss(scores, labels, family=family)
    for k in range(100):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-3 + 37e-6 * k)
            for _ in range(1000):
                rollref.aoc_loss(scores, labels, family=family)
        except KeyboardInterrupt:
            pass
"""
    run = python("-c", code)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("name", FAMILIES)
def test_numpy_set_to_raise_changes_nothing(name):
    (scores, labels), options = normal(12, 8), {"family": FAMILIES[name]}
    scores[[0, -1]] = -300, 200
    wanted = loss(scores, labels, **options)
    with np.errstate(all="raise"):
        assert_array_equal(loss(scores, labels, **options).grad, wanted.grad)
        assert loss(scores, labels, "exact_aoc", **options).loss >= wanted.fits[0].cdf(-1e9)
        assert all(finding.ok for finding in properties.verify(scores, labels, **options))
        if name != "auto":
            conformance.assert_matches(scores, labels, wanted.loss, wanted.grad, **options)
        plots.gradient_locality(scores, labels, axes=Figure().subplots(2), **options)
        assert equations.loss_and_grad(scores, labels, family=KDE(0.1))[0] > 0


def test_a_result_pickles_even_if_its_rule_does_not():
    result = loss(*normal(5, 5), family=KDE(lambda scores: 0.5))
    assert pickle.loads(pickle.dumps(result)).bandwidths == result.bandwidths


def test_the_kernels_run_uncompiled(tmp_path):
    code = f"import numpy, test_steadiness; numpy.save({str(tmp_path / 'found')!r}, test_steadiness.gradients(0))"
    strict = "import matplotlib.figure, warnings; warnings.simplefilter('error'); "  # an old Matplotlib's import warns
    run = python("-c", strict + code, NUMBA_DISABLE_JIT="1", PYTHONPATH=str(ROOT / "tests"))
    assert run.returncode == 0, run.stderr
    assert_near(np.load(tmp_path / "found.npy"), gradients(0), rel=1e-10)


@pytest.mark.parametrize("family", [f for f in EVERY if f not in (FAMILIES["pinned"], FAMILIES["beta-logits"])])
@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1e-290, 0), (1e290, 0), (1, 1e10)])
def test_extreme_scales_give_the_ordinary_answer(family, scale, offset):
    scores, labels = normal(60, 20)
    scores = np.round(scores * 2**16) / 2**16
    plain, extreme = loss(scores, labels, family=family), loss(scores * scale + offset, labels, family=family)
    assert_allclose(extreme.loss, plain.loss, rtol=1e-9)
    assert_near(extreme.grad * scale, plain.grad, rel=1e-9)
    areas = [rollref.exact_aoc(s, labels, family=family) for s in (scores, scores * scale + offset)]
    assert_allclose(*areas, rtol=1e-9)


AWKWARD = {
    "tiny": lambda s: s * 1e-100,
    "huge": lambda s: s * 1e100,
    "offset": lambda s: s + 1e10,
    "constant": lambda s: 0 * s + 0.3,
    "two-valued": lambda s: np.where(s > 0.1, 0.75, 0.25),
    "half zeros": lambda s: np.maximum(s, 0),
    "negative outlier": lambda s: np.r_[1e12, s[1:]],
    "positive outlier": lambda s: np.r_[s[:-1], 1e12],
}


@pytest.mark.parametrize("family", [*EVERY, Beta()], ids=str)
@pytest.mark.parametrize("name", thinned(AWKWARD, 2))
def test_awkward_scores_give_the_twins_answer_or_a_clear_error(family, name):
    scores, labels = normal(8, 6, gap=0.2)
    scores, rate = AWKWARD[name](scores), [0.125, 0.3]
    try:
        result = loss(scores, labels, "tpr_at_fpr", rate, family=family)
    except ValueError as error:
        assert isinstance(family, Beta) or (name == "constant" and not isinstance(family, KDE))
        assert "use " in str(error)
        return
    opaque = getattr(family, "bandwidth", None) in ("auto", "isj", "kdepy", "isj-logistic")
    twin = KDE(result.bandwidths) if opaque else family
    value, grad, _ = exact.loss_and_grad(scores, labels, "tpr_at_fpr", rate, family=twin, digits=200)
    assert_allclose(result.loss, value, rtol=1e-10)
    if not (opaque and family.gradient == "adaptive"):
        assert_allclose(result.grad, grad, rtol=0, atol=1e-10 * np.abs(grad).max() + 1e-170)
    whole = loss(scores, labels, family=family)
    assert np.isfinite([*result.grad, *whole.grad, *whole.thresholds]).all()
    assert -1e-12 <= rollref.exact_aoc(scores, labels, family=on_one_fit(family, whole)) - whole.loss <= 0.01 + 1e-12


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_limits_refuse_before_allocating():
    code = """
import resource, numpy as np, pytest
from rollref import aoc_loss, stratified_batches, tpr_at_fpr_loss
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000,) * 2)
many = np.broadcast_to(np.int8(1), 10**8 + 1)
for call in (
    lambda: aoc_loss(many, many),
    lambda: aoc_loss(range(10**12), range(10**12)),
    lambda: stratified_batches(many, 8),
    lambda: tpr_at_fpr_loss([0, 1], [0, 1], np.full(10**4 + 1, 0.5)),
    lambda: tpr_at_fpr_loss([0, 1], [0, 1], np.broadcast_to(0.5, 10**10)),
):
    with pytest.raises(ValueError, match="beyond the limit"):
        call()
"""
    run = python("-c", code)
    assert run.returncode == 0, run.stderr
