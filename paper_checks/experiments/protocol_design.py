"""The design of the runs under the thesis's own protocol, fixed before they ran. Only their running time was piloted.

As its public code does: thirds for training, validation and test; three ReLU layers as wide as the input, with dropout
0.1; batches of 256; RMSprop at 1e-3, halved every 50 epochs; widening from 32, halved every 20 epochs; early stopping
on the validation loss; and label noise that flips 5, 10 or 20% of the training and validation labels.

We depart from it in that the split is shuffled and stratified, and the noise flips that share of each class. These are
our own choices, where we do not know the thesis's: features are standardised; a run has at most 200 epochs, and stops
after 60 with no better validation loss; that loss is taken without widening, so that epochs can be compared; the best
epoch's weights are scored; and the rivals weigh the classes equally. Nothing is tuned. The ROLL arms have the
thesis's "isj", except that "ROLLLoss" is that module with its defaults, and so has no scheduler.

Each of the seven sources gets six seeds, and those of glass go round its six data sets. A seed fixes the split, the
flipped labels, the first weights, the dropout and the batches, so arms are paired.

A comparison is scored on its ROLL objective's own test metric: AUC for the AOC loss, and TPR at FPR 0.05 for the TPR
loss. Differences are averaged within a source. The interval is Student's 95% across the sources, with Holm's
correction over all of `COMPARISONS`.
"""

from typing import NamedTuple

from .rivals import RIVALS

SEEDS = range(5000, 5006)
CUTS = 1 / 3, 2 / 3
LAYERS, DROPOUT, BATCH_SIZE = 3, 0.1, 256
LEARNING_RATE, HALVED_EVERY = 1e-3, 50
EPOCHS, PATIENCE = 200, 60
FPR = 0.05
NOISES = 0.05, 0.1, 0.2

AOC, POINT = "AOC", "TPR"
UNDER_NOISE = "cross-entropy", "sigmoid"  # the rivals that also meet the noise


class Arm(NamedTuple):
    objective: str  # ROLL's, or a key of RIVALS
    noise: float = 0.0
    scheduled: bool = True
    gradient: str = "frozen"
    module: bool = False  # ROLLLoss

    def __str__(self) -> str:
        words = [self.objective, "ROLLLoss"] if self.module else [self.objective]
        if self.gradient != "frozen":
            words.append(self.gradient)
        if not self.scheduled:
            words.append("no scheduler")
        if self.noise:
            words.append(f"{self.noise:.0%} noise")
        return ", ".join(words)


class Comparison(NamedTuple):
    """The first arm's test metric less the second's, so a positive difference favours the first."""

    first: Arm
    second: Arm


def _comparisons(objective: str) -> list[Comparison]:
    thesis = Arm(objective)
    return [
        *(Comparison(thesis, Arm(rival)) for rival in RIVALS),
        *(Comparison(Arm(objective, noise), Arm(rival, noise)) for rival in UNDER_NOISE for noise in NOISES),
        Comparison(thesis._replace(module=True), thesis),
        Comparison(thesis, thesis._replace(scheduled=False)),
        Comparison(thesis, thesis._replace(gradient="adaptive")),
    ]


COMPARISONS = [*_comparisons(AOC), *_comparisons(POINT)]
ARMS = sorted({arm for comparison in COMPARISONS for arm in comparison})
