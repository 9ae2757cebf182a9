"""The training study's design, fixed before it ran. Only its running time was piloted.

Every arm trains the same network on every data set and seed. A seed fixes the split, the flipped labels, the first
weights and the batches, so arms are paired. Nothing is tuned, there is no scheduler or early stopping, and the last
weights are scored. A batch that a family refuses is skipped and counted.

A comparison is a sum of arms with signs. It is scored on its objective's own test metric (primary) and on test AUC.
Differences are averaged over seeds, then over a source's data sets, then over the seven sources.

- The primary interval is Student's 95% across the sources, and speaks of data like these.
- The secondary one is Student's 95% across seeds, and speaks only of these twelve data sets.

We report a difference when the primary interval of the primary metric excludes 0, and say whether it survives Holm's
correction at 5% over all the comparisons. Otherwise the answer is that we can see none.

For each adaptive arm we also record, per batch, the share of the gradient's absolute mass that has the wrong sign and
the share of its entries that do, averaged over the batches of a run and then as above.
"""

from typing import Any, NamedTuple

from rollref import KDE, Beta, Gaussian

SEEDS = range(1000, 1020)
STEPS, BATCH_SIZE, LEARNING_RATE = 200, 128, 0.01
FPR = 0.05
NOISE = 0.1  # this share of each class's training labels is flipped; test labels stay as they are

AOC, POINT, EXACT, CROSS_ENTROPY = "AOC", "TPR", "exact AOC", "cross-entropy"
FAMILIES: dict[str, Any] = {
    "ISJ": KDE("isj"),
    "ISJ adaptive": KDE("isj", gradient="adaptive"),
    "Silverman": KDE("silverman"),
    "Silverman adaptive": KDE("silverman", gradient="adaptive"),
    "isj-logistic": KDE("isj-logistic"),
    "Gaussian": Gaussian(),
    "Beta": Beta(logits=True),
}


class Arm(NamedTuple):
    objective: str
    family: str = ""
    noisy: bool = False

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.objective, self.family, "noisy" if self.noisy else "")))


class Comparison(NamedTuple):
    question: str
    name: str
    objective: str  # whose own metric is primary: AUC for the AOC, and TPR at `FPR` for the point loss
    plus: tuple[Arm, ...]
    minus: tuple[Arm, ...]


def _comparisons(objective: str) -> list[Comparison]:
    def pair(question: str, name: str, first: Arm, second: Arm) -> Comparison:
        return Comparison(question, name, objective, (first,), (second,))

    arm = {name: Arm(objective, name) for name in FAMILIES}
    kde, entropy = arm["ISJ"], Arm(CROSS_ENTROPY)
    noisy_kde, noisy_entropy = kde._replace(noisy=True), entropy._replace(noisy=True)
    quadrature = [pair("quadrature", "exact - 99 points", Arm(EXACT, "ISJ"), kde)] if objective == AOC else []
    return [
        pair("freeze", "adaptive - frozen, ISJ", arm["ISJ adaptive"], kde),
        pair("freeze", "adaptive - frozen, Silverman", arm["Silverman adaptive"], arm["Silverman"]),
        *quadrature,
        pair("rule", "isj-logistic - isj", arm["isj-logistic"], kde),
        pair("family", "Gaussian - KDE", arm["Gaussian"], kde),
        pair("family", "Beta - KDE", arm["Beta"], kde),
        pair("family", "cross-entropy - KDE", entropy, kde),
        pair("noise", "cross-entropy - KDE, noisy", noisy_entropy, noisy_kde),
        Comparison("noise", "the same, noisy - clean", objective, (noisy_entropy, kde), (noisy_kde, entropy)),
    ]


COMPARISONS = [*_comparisons(AOC), *_comparisons(POINT)]
ARMS = sorted({arm for comparison in COMPARISONS for arm in comparison.plus + comparison.minus})
