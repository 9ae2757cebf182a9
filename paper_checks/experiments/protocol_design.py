"""The design of the experiment on real data, fixed before it ran on these seeds.

**Data.** There are two groups of public data sets, which are reported apart. The ten *bundled* ones chose the defaults
of `roll_with_logits` and `ROLLClassifier`. The fourteen *further* ones, in `further_tasks`, had no part in that. We had
seen exploratory runs of release 0.7.0's classifier on them, which changed no default. Each set is split, class by
class, into a half for training, a quarter for validation and a quarter for the test. A seed fixes the split, the first
weights and the batches, so arms are paired. In a bundled set, repeated rows stay in one part.

**Targets.** An arm is trained for a target and judged on it: the TPR at FPR 0.01 or 0.05, 1 - FPR at TPR 0.95, or the
AUC. An arm has some candidates, and the best on the validation data is scored on the test data.

**The linear model**, on both groups, is fitted to convergence.

- "ROLL" is `ROLLClassifier` with its defaults. It has one candidate, and so makes no use of the validation data.
- "tuned cross-entropy" is logistic regression, with every pair of `PENALTIES` and class weights as its candidates.
- "tuned ROLL" has the same `PENALTIES`, at the three rates.
- "averaged cross-entropy" is "ROLL" with `roll_weight=0`. At a rate, the two differ in the ROLL term alone.
- "the better of both" is whichever of "ROLL" and "tuned cross-entropy" did better on the validation data.

**Boosted trees**, on both groups, are scikit-learn's `HistGradientBoostingClassifier` with its defaults.

**A network**, on the bundled sets, has one hidden layer of 4 ReLUs, or two of 32. It takes `STEPS` steps of Adam on
batches of 512, and its candidates are the weights along the way. Every arm has 100. "ROLL" is `roll_with_logits` with
its defaults. "tuned cross-entropy" is five runs with 20 candidates each, which differ in the positives' weight.

The larger network is also trained with no cross-entropy, on stratified batches, for FPR 0.01 and for the AUC:

- "thesis" is the thesis's method: `tpr_at_fpr_loss` or `aoc_loss` under `KDE("isj")`, with no rescue.
- "thesis, scheduled" adds its schedule. That widens from 32, and halves after each tenth of the run.
- "thesis, standardised" is ours. It divides the scores by their standard deviation and differentiates that, where the
  thesis holds it constant. It is run with and without the schedule.
- "thesis, adaptive" has the adaptive gradient, which the thesis argues against. It is run for FPR 0.01.
- "ROLLLoss" is `roll_loss` with its defaults, and so with our rule for the bandwidth and our rescue, for FPR 0.01.

`grid_pilot` chose each network's learning rate and window of class weights, by the mean validation metric over the
bundled sets, on other seeds. The windows, and the smaller network's rates, were chosen for the two FPRs alone. Four
times the steps raised the tuned rival's mean by 0.004 with 4 hidden units, and lowered it with 2 x 32. The running time
decided the number of seeds.

**Analysis.** Each of `COMPARISONS` gives, for each target and data set, the mean over the seeds of a paired difference.
The data set is the unit: for each group we give the mean of those with Student's 95% interval over the sets, their
median, and their range. A mean is a *gain* or a *loss* if its interval excludes 0, and otherwise *not resolved*. These
intervals are not corrected for their number.

The seeds split the same rows again and again, so a single set's interval has Nadeau and Bengio's correction for that
overlap. Its difference is *clear* if it then survives Holm's correction over one comparison's targets and sets in a
group.

**Advice.** For a linear model we go by the further sets, and for a network by the bundled ones. For each target:

1. If "ROLL" has a gain over "tuned cross-entropy", we advise ROLL.
2. If it has a loss, we advise cross-entropy.
3. Otherwise we say that no gain was shown. We advise trying both only for a linear model, and only if "the better of
   both" has no loss against "tuned cross-entropy".

We say that a richer model gains more than ROLL does only for a group and a target at which it has a gain over linear
ROLL.
"""

from typing import NamedTuple

SEEDS = range(12_000, 12_008)
CUTS = 1 / 2, 3 / 4
TEST_OVER_REST = 1 / 3  # the test part's size over that of the parts that chose the model
GROUPS = BUNDLED, FURTHER = "bundled", "further"


class Target(NamedTuple):
    """The rate that is held fixed, or neither for the AUC."""

    fpr: float | None = None
    tpr: float | None = None

    def __str__(self) -> str:
        return f"FPR {self.fpr}" if self.fpr else f"TPR {self.tpr}" if self.tpr else "AUC"


TARGETS = LOW_FPR, HIGHER_FPR, HIGH_TPR, AUC = Target(0.01), Target(0.05), Target(tpr=0.95), Target()

LINEAR, SMALL, LARGE, TREES = MODELS = "linear", "4 hidden units", "2 x 32", "boosted trees"
WIDTHS = {SMALL: (4,), LARGE: (32, 32)}
STEPS = {SMALL: 1000, LARGE: 1000}
BATCH_SIZE, LOOKS = 512, 100

ROLL, TUNED_ROLL, BETTER = "ROLL", "tuned ROLL", "the better of both"
TUNED, PLAIN, AVERAGED = "tuned cross-entropy", "plain cross-entropy", "averaged cross-entropy"
THESIS, SCHEDULED, ADAPTIVE = "thesis", "thesis, scheduled", "thesis, adaptive"
STANDARDISED, BOTH, ALONE = "thesis, standardised", "thesis, standardised and scheduled", "ROLLLoss"
WITHOUT_CROSS_ENTROPY = THESIS, SCHEDULED, STANDARDISED, BOTH, ADAPTIVE, ALONE

# A positive's weight, over a negative's, is WEIGHT_STEP to each of these powers.
WEIGHT_STEP = 4.0
WEIGHT_POWERS = {LINEAR: range(-4, 5), SMALL: range(-2, 3), LARGE: range(-4, 1), TREES: range(1)}
PENALTIES = 1.0, 0.03, 30.0  # values of C, the default first

LEARNING_RATES = 0.001, 0.003, 0.01, 0.03, 0.1, 0.3


class Arm(NamedTuple):
    model: str
    loss: str

    @property
    def targets(self) -> tuple[Target, ...]:
        if self.loss in (ADAPTIVE, ALONE):
            return (LOW_FPR,)
        if self.loss in WITHOUT_CROSS_ENTROPY:
            return LOW_FPR, AUC
        return TARGETS[:3] if self.loss in (TUNED_ROLL, AVERAGED) else TARGETS

    @property
    def groups(self) -> tuple[str, ...]:
        return (BUNDLED,) if self.model in WIDTHS else GROUPS


LEARNING_RATE = {
    Arm(SMALL, ROLL): 0.3,
    Arm(SMALL, TUNED): 0.1,
    Arm(LARGE, ROLL): 0.01,
    **{Arm(LARGE, loss): 0.03 for loss in (TUNED, THESIS, STANDARDISED, ALONE)},
    **{Arm(LARGE, loss): 0.1 for loss in (SCHEDULED, ADAPTIVE)},
    Arm(LARGE, BOTH): 0.003,
}


class Comparison(NamedTuple):
    """The first arm's test metric less the second's, so a positive difference favours the first."""

    first: Arm
    second: Arm

    @property
    def targets(self) -> list[Target]:
        return [target for target in self.first.targets if target in self.second.targets]

    @property
    def groups(self) -> list[str]:
        return [group for group in self.first.groups if group in self.second.groups]


def within(model: str, first: str, second: str) -> Comparison:
    return Comparison(Arm(model, first), Arm(model, second))


MAIN = [within(model, ROLL, TUNED) for model in (LINEAR, SMALL, LARGE)]
COMPARISONS = [
    *MAIN,
    within(LINEAR, TUNED_ROLL, TUNED),
    within(LINEAR, BETTER, TUNED),
    within(LINEAR, ROLL, AVERAGED),
    Comparison(Arm(TREES, PLAIN), Arm(LINEAR, ROLL)),
    Comparison(Arm(LARGE, TUNED), Arm(LINEAR, ROLL)),
    *(within(LARGE, loss, TUNED) for loss in WITHOUT_CROSS_ENTROPY),
    within(LARGE, THESIS, ROLL),
    within(LARGE, ALONE, ROLL),
    within(LARGE, SCHEDULED, THESIS),
    within(LARGE, BOTH, STANDARDISED),
]
ARMS = [arm for arm in dict.fromkeys(arm for pair in COMPARISONS for arm in pair) if arm.loss != BETTER]  # that are run
