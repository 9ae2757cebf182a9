"""Which cases are made, and that released ones never change."""

import hashlib
import json

import numpy as np
import pytest
from backends import CASES, digest, ours
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_near

from rollref import KDE, Gaussian, conformance
from rollref.conformance._judging.reference import reference
from tools import make_cases


@pytest.fixture(scope="module")
def generated():
    return [case for case in conformance.cases() if "generated" in case.tags]


def test_the_cases_cover_the_ground_and_are_exact_in_float32():
    assert len(CASES) >= 150
    kinds = {(type(c.family), getattr(c.family, "gradient", None), c.objective) for c in CASES.values()}
    assert len(kinds) == 4 * 3
    tags = [tag for case in CASES.values() for tag in case.tags]
    assert set(tags) >= {
        "smooth",
        "ties",
        "gap",
        "far-tail",
        "saturated",
        "tiny-class",
        "real-scores",
        "bandwidth-rule",
    }
    assert tags.count("pinned") > len(CASES) / 2
    for case in CASES.values():
        inputs = np.r_[case.scores, case.rate or 0, case.family.bandwidth if "pinned" in case.tags else 0]
        assert_array_equal(inputs.astype(np.float32), inputs)


def test_version_1_keeps_its_inputs():
    """Users' stored results answer these very inputs. Changing or adding one needs a new version: see the docs."""
    inputs = [(c.id, c.scores.tolist(), c.labels.tolist(), c.objective, c.rate, repr(c.family)) for c in CASES.values()]
    assert hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16] == "b7d3715d2ee58921"


def test_version_2_keeps_its_inputs(generated):
    declared = conformance.cases(
        families=["pinned", KDE(0.5), Gaussian()], several_rates=True, seed=7, dtype="bfloat16"
    )
    generated, declared = (
        [case for case in each if "sizes-crossed" not in case.tags] for each in (generated, declared)
    )
    assert (digest(generated), digest(declared)) == ("399ba8d9d9aa9a35", "191fdc530a95641f")


def test_generated_cases_keep_what_older_backends_rely_on(generated):
    for case in generated:
        given = isinstance(getattr(case.family, "bandwidth", None), tuple | float)
        assert given == ("pinned" in case.tags)
        assert not given or (len(case.family.bandwidth), case.family.widen) == (2, 1)
        assert case.rate is None if case.objective == "aoc" else type(case.rate) is float
        assert getattr(case.family, "gradient", "frozen") == "frozen" or case.family.bandwidth == "silverman"
        inputs = np.r_[case.scores, case.rate or 0, case.family.bandwidth if given else 0]
        assert_array_equal(inputs.astype(np.float32), inputs)
    large = [case for case in generated if case.scores.size > 6500 and "sizes-crossed" not in case.tags]
    assert len(large) < 20
    assert all(case.rate for case in large)
    assert np.max([np.bincount(case.labels) for case in large], axis=0).min() > 65536


@pytest.mark.exhaustive
def test_the_stored_cases_are_what_the_generator_makes():
    planned = list(make_cases.plan())
    stored = conformance.cases(generated=False)
    assert [(entry["id"], entry["scores"]) for entry in planned] == [(c.id, c.scores.tolist()) for c in stored]
    for entry in [entry for entry in planned if entry["rate"] and len(entry["scores"]) < 30][::7]:
        assert_allclose(
            make_cases.with_answer(entry)["expected"]["grad"], CASES[entry["id"]].expected["grad"], rtol=1e-8
        )


def test_rollref_and_the_kits_reference_match_the_stored_values():
    for case in conformance.cases(generated=False):
        rel = 1e-6 if "isj" in case.id or "kdepy" in case.id else 1e-11
        for value, grad in ours(case)[:2], reference(case).right_answer:
            assert_allclose(value, case.expected["loss"], rtol=rel, err_msg=case.id)
            assert_near(grad, case.expected["grad"], rel=rel)


def test_a_declaration_is_all_that_is_asked_and_may_not_be_declined():
    family, seen = KDE("silverman", widen=2), []

    def backend(case):
        seen.append(case)
        if "all-equal" in case.tags:
            raise NotImplementedError("too hard")
        return ours(case)

    report = conformance.check(
        backend, families=[family], objectives=["fpr_at_tpr"], several_rates=True, max_scores=200
    )
    assert {(case.family, case.objective) for case in seen} == {(family, "fpr_at_tpr")}
    assert {type(case.rate) for case in seen} == {float, tuple}
    assert {case.id.split("/")[1] for case in seen} > {
        id_.split("/")[1] for id_, case in CASES.items() if case.scores.size <= 200
    }
    assert "declared this family" in report.messages[report.failed[0]]
    assert report.needs == ["all scores equal"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": [KDE]}, "instances"),
        ({"families": []}, "empty"),
        ({"objectives": ["auc"]}, "each of objectives"),
        ({"seed": 0.5}, "seed"),
        ({"max_scores": 1}, "max_scores"),
        ({"generated": "no"}, "generated"),
        ({"several_rates": "yes"}, "several_rates"),
    ],
)
def test_a_bad_declaration_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        conformance.check(ours, **options)


def test_max_scores_leaves_out_the_larger_batches_and_says_so(generated):
    sizes = []

    def backend(case):
        sizes.append(case.scores.size)
        return case.expected

    report = conformance.check(backend, max_scores=20)
    assert max(sizes) <= 20
    assert {*report.passed, *report.skipped} == {c.id for c in [*CASES.values(), *generated] if c.scores.size <= 20}
    assert "large batches, since max_scores is 20" in report.untested


def test_the_stored_cases_alone():
    assert digest(conformance.cases(generated=False)[:221]) == digest(CASES.values())


def test_version_3_keeps_its_inputs():
    assert digest(conformance.cases(generated=False)[221:]) == "041434ef0e7e14e5"
