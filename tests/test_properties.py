import dataclasses

import numpy as np
import pytest
from samples import FAMILIES, join, normal

import rollref
from rollref import KDE, Beta, Gaussian, properties


@pytest.mark.parametrize(
    ("batch", "family", "promised", "holds"),
    [
        (normal(60, 20), KDE("silverman"), "1111", [True] * 4),
        (normal(60, 20), KDE((0.2, 0.4)), "1111", [True] * 4),
        (normal(60, 20, gap=4), KDE(), "1101", [True, True, False, True]),
        (join([-1, 0, 2], [3]), KDE("silverman"), "1101", [True, True, False, True]),
        (join([-1, 1], [2, 4]), Gaussian(), "1011", [True, False, True, True]),
        (join([0.1, 0.3], [0.4, 0.8]), Beta(), "0001", [False, False, None, True]),
    ],
)
def test_findings_say_what_is_promised_and_what_holds(batch, family, promised, holds):
    findings = properties.verify(*batch, family=family, fpr=0.05)
    assert "".join(str(int(finding.promised)) for finding in findings) == promised
    assert [finding.holds for finding in findings] == holds
    assert all(finding.ok and ("not promised" in str(finding)) != finding.promised for finding in findings)


@pytest.mark.parametrize("name", [name for name in FAMILIES if "beta" not in name])
@pytest.mark.parametrize(
    "alter", [lambda s: s + 1e10, lambda s: s * 1e-100, lambda s: s * 1e100, lambda s: np.r_[1e12, s[1:]], np.sign]
)
def test_no_false_alarm_on_awkward_scores(name, alter):
    scores, labels = normal(60, 20, gap=0.5)
    assert all(finding.ok for finding in properties.verify(alter(scores), labels, family=FAMILIES[name], tpr=0.9))


def test_each_check_can_fail(cli, monkeypatch):
    real = properties.evaluate

    def broken(*arguments, **options):
        result = real(*arguments, **options)
        return dataclasses.replace(result, loss=result.loss + 0.02 * result.grad.any(), grad=result.grad + 1e-4)

    monkeypatch.setattr(properties, "evaluate", broken)
    status, out, _ = cli("verify", "--example", "--bandwidth", "silverman")
    assert (status, out.count("FAILS")) == (1, 4)


def test_a_gradient_that_cancels_to_nothing_is_balanced():
    batch, family = join([0.1] * 3, [-1.0] * 10), KDE(gradient="adaptive")
    assert np.abs(rollref.aoc_loss(*batch, family=family).grad).max() < 1e-15
    assert properties.gradient_balance(*batch, family=family).holds


@pytest.mark.parametrize("family", [KDE("silverman"), KDE(), Gaussian(), Beta(logits=True)], ids=str)
@pytest.mark.parametrize("spoilt", [slice(None), 3])
def test_nan_fails_every_check_promised_or_not(monkeypatch, family, spoilt):
    real = properties.evaluate

    def broken(*arguments, **options):
        if (result := real(*arguments, **options)).grad.size:
            result.grad[spoilt] = np.nan
        return result

    monkeypatch.setattr(properties, "evaluate", broken)
    batch = normal(8, 6)
    findings = [*properties.verify(*batch, family=family), properties.gradient_is_derivative(*batch, family=family)]
    assert [finding.ok for finding in findings] == [False] * 5
