"""The design of the experiment on real data, fixed before it ran on these seeds.

Six public data sets of 4,600 to 20,000 rows are each split into a half for training, a quarter for validation and a
quarter for the test. Classes are split apart, repeated rows stay in one part, and features are standardised. A network
with two hidden layers of 32 ReLUs is trained for the TPR at FPR 0.01, or for the AUC. It takes 1,000 steps of Adam on
stratified batches of 512. Every 25 steps the target metric is taken on the validation data, and the best step's
weights are scored on the test data. A seed fixes the split, the first weights and the batches, so arms are paired.

Four arms are settings of `ROLLLoss`. They run through `rollref.roll_loss`, which is the same loss without PyTorch.

- "ROLLLoss" is the default.
- "scheduled" widens from 32, as the thesis does, and halves after each tenth of the run, so that it is 1 from halfway.
- "adaptive" has the adaptive gradient.
- "standardised" divides the scores by their own standard deviation, and differentiates that.

The rivals are cross-entropy, plain and with the two classes weighted alike, and the pairwise sigmoid loss on the top
negatives. Those are the highest 1% for the TPR, and all for the AUC. Its temperature is the one that S9 equates with
the default's bandwidths on the same batch. The default and both cross-entropies also run with 10% of each class's
training and validation labels flipped.

All arms have the same steps, the same stopping and the same choice of four learning rates. `grid_pilot` chose one for
each arm and metric, by the mean validation metric over the six sets, on other seeds. It used no test data, but
we saw its validation figures before we fixed the number of seeds, which the running time decided.

Each of `COMPARISONS` gives a paired difference for each data set and metric, with Student's 95% interval over the
seeds. That covers the split and the training, and not the drawing of the data set itself. Holm's correction is over a
comparison's twelve differences. One that is not clear is "small" if its interval lies within 0.02 of a TPR or 0.005 of
an AUC, and else "not resolved".

What would change the advice, counting clear differences only:

1. The training guide's first recipe is for the TPR. It takes the setting with the most wins less losses against the
   default, if that is at least 2. Otherwise it is the default.
2. `ROLLLoss`'s default changes to a setting that beats it on at least three sets in one metric, and loses to it on none
   in either. The schedule cannot be a default, since it needs the run's length.
3. For each metric, we recommend ROLL if the recipe beats weighted cross-entropy on at least three sets and loses on
   none. If it wins no more often than it loses, we say that cross-entropy is as good. Otherwise we say to try both.
"""

from typing import NamedTuple

SEEDS = range(8000, 8016)
CUTS = 1 / 2, 3 / 4
WIDTHS, BATCH_SIZE = (32, 32), 512
STEPS, VALIDATED_EVERY = 1000, 25
LEARNING_RATES = 0.003, 0.01, 0.03, 0.1
FPR, NOISE = 0.01, 0.1

METRICS = TPR, AUC = f"TPR at FPR {FPR}", "AUC"
USEFUL = {TPR: 0.02, AUC: 0.005}
SETTINGS = DEFAULT, SCHEDULED, ADAPTIVE, STANDARDISED = "ROLLLoss", "scheduled", "adaptive", "standardised"
RIVALS = WEIGHTED, PLAIN, TOP = "weighted cross-entropy", "plain cross-entropy", "top negatives"

# For the TPR, and for the AUC.
LEARNING_RATE = {
    DEFAULT: (0.01, 0.03),
    SCHEDULED: (0.003, 0.003),
    ADAPTIVE: (0.01, 0.03),
    STANDARDISED: (0.01, 0.03),
    WEIGHTED: (0.03, 0.03),
    PLAIN: (0.03, 0.03),
    TOP: (0.03, 0.03),
}


class Arm(NamedTuple):
    loss: str
    noise: float = 0.0

    def __str__(self) -> str:
        return f"{self.loss}, {self.noise:.0%} noise" if self.noise else self.loss


class Comparison(NamedTuple):
    """The first arm's test metric less the second's, so a positive difference favours the first."""

    first: Arm
    second: Arm


COMPARISONS = [
    *(Comparison(Arm(setting), Arm(WEIGHTED)) for setting in SETTINGS),
    *(Comparison(Arm(setting), Arm(DEFAULT)) for setting in SETTINGS[1:]),
    *(Comparison(Arm(DEFAULT), Arm(rival)) for rival in (PLAIN, TOP)),
    *(Comparison(Arm(DEFAULT, NOISE), Arm(rival, NOISE)) for rival in (WEIGHTED, PLAIN)),
]
ARMS = list(dict.fromkeys(arm for comparison in COMPARISONS for arm in comparison))
