"""Backends and cases that the kit's tests share."""

import hashlib

import numpy as np
from samples import loss

from rollref import conformance
from rollref.conformance._cases.suite import STORED

CASES = {case.id: case for case in conformance.cases(STORED) if "several-roots" not in case.tags}  # those of version 1


def digest(cases):
    found = hashlib.sha256()
    for case in cases:
        found.update(repr((case.id, case.objective, case.rate, case.family)).encode())
        found.update((case.scores + 0.0).astype("<f8").tobytes() + case.labels.astype("u1").tobytes())
    return found.hexdigest()[:16]


def ours(case):
    result = loss(case.scores, case.labels, case.objective, case.rate, family=case.family)
    return result.loss, result.grad, result.thresholds


def scaled(factor):
    return lambda case: (case.expected["loss"], factor * np.array(case.expected["grad"]))


doubled = scaled(2)


def decline(case):
    raise NotImplementedError
