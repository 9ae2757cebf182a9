"""Run by test_jax.py. With one core, JAX has one worker thread, for which a callback must not wait."""

import faulthandler
import os

import jax
import numpy as np

import rollref.jax

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
faulthandler.dump_traceback_later(200, exit=True)
for n in 25_600, 10**6:
    labels = np.arange(n) % 10 == 0
    scores = np.float32(np.random.default_rng(0).normal(size=n) + labels)
    found = jax.jit(jax.grad(lambda s, y: rollref.jax.aoc_loss(2 * s, y)))(scores, labels)
    np.testing.assert_allclose(found, 2 * rollref.aoc_loss(2 * scores, labels).grad, rtol=1e-6, atol=1e-30)
