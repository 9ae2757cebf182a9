"""The design of the experiment on real data, fixed before it ran on these seeds. Its main factor is the model's size.

Ten public data sets of 4,200 to 20,000 rows are each split into a half for training, a quarter for validation and a
quarter for the test. Classes are split apart, repeated rows stay in one part, and features are standardised. Each model
is trained for the TPR at FPR 0.01, and at 0.05. A seed fixes the split, the first weights and the batches, so arms are
paired. Six of the sets were used before, and four were added because ROLL did not win on them. The defaults of
`roll_with_logits` and `ROLLClassifier` were chosen after exploratory runs on these ten sets and six others.

An arm has some candidates. The one with the best target metric on the validation data is scored on the test data.

- A network has one hidden layer of 4 ReLUs, or two of 32. It takes `STEPS` steps of Adam on shuffled batches of 512,
  and its candidates are the weights along the way. Every arm has 100. "ROLL" is `roll_with_logits` with its defaults.
  "tuned cross-entropy" is five runs with 20 candidates each, which differ in the positives' weight.
- The linear model is fitted to convergence, with C = 1. "ROLL" is `ROLLClassifier` with its defaults, and has a single
  candidate. "tuned ROLL" has nine, of its weight and bandwidth, and "tuned cross-entropy" has nine class weights.

"plain cross-entropy" weights every sample alike. "top negatives" is ROLL's arm with another second term: the pairwise
sigmoid loss on the negatives in the top share FPR. It has the same weight, and the temperature that S9 equates with
the same bandwidth. That term is 1/2 for constant scores, and more wherever the TPR is low, so at `ROLLClassifier`'s
weight of 4 it can shrink a linear model to nothing. The pilot showed that, so this model also has it at weight 1.

The larger network is also trained by ROLL alone, through `rollref.roll_loss`, for FPR 0.01:

- "alone" is the default, whose bandwidths are frozen.
- "adaptive" has the adaptive gradient.
- "scheduled" widens from 32, as the thesis does, and halves after each tenth of the run, so that it is 1 from halfway.
- "standardised" divides the scores by their own standard deviation, and differentiates that. With and without the
  schedule, it shows whether the schedule's effect depends on the scores' scale.

`grid_pilot` chose each arm's learning rate and each model's window of class weights, by the mean validation metric
over the ten sets, on other seeds. The rate 0.3 was tried only where 0.1 had been best. Four times the steps raised the
tuned rival's mean by 0.004 with 4 hidden units, and lowered it with 2 x 32. The pilot used no test data, but we saw its
validation figures before we fixed this design. The running time decided the number of seeds.

Each of `COMPARISONS` gives a paired difference in the test TPR for each data set and FPR, with Student's 95% interval
over the seeds. Holm's correction is over all of a comparison's differences. One that is not clear is "small" if its
interval lies within 0.02, and else "not resolved". The mean over the ten sets has an interval too, as has its cost in
AUC. These cover the split and the training, and not the choice of data sets.

The main contrasts are those with tuned cross-entropy. For each model, we advise:

1. ROLL, if the mean gain's interval lies above 0 at both FPRs, and clear wins outnumber clear losses.
2. Cross-entropy, if that interval lies above 0 at neither FPR.
3. Otherwise, to try both.

For the linear model, that advice names the untuned `ROLLClassifier` only if it too meets the first rule. We credit a
gain to ROLL itself, and not to any loss that looks at the top, only if the first rule also holds against top negatives,
at each weight that was tried.
"""

from itertools import product
from typing import NamedTuple

SEEDS = range(9000, 9016)
CUTS = 1 / 2, 3 / 4
FPRS = 0.01, 0.05
MODELS = LINEAR, SMALL, LARGE = "linear", "4 hidden units", "2 x 32"
WIDTHS = {SMALL: (4,), LARGE: (32, 32)}
STEPS = {SMALL: 1000, LARGE: 1000}
BATCH_SIZE, LOOKS = 512, 100

ROLL, TUNED_ROLL = "ROLL", "tuned ROLL"
TOP, LIGHT_TOP = "top negatives", "top negatives at weight 1"
TUNED, PLAIN = "tuned cross-entropy", "plain cross-entropy"
ALONE, ADAPTIVE, SCHEDULED = "alone", "adaptive", "scheduled"
STANDARDISED, BOTH = "standardised", "standardised and scheduled"
THESIS_SETTINGS = ALONE, ADAPTIVE, SCHEDULED, STANDARDISED, BOTH

# A positive's weight, over a negative's, is WEIGHT_STEP to each of these powers.
WEIGHT_STEP = 4.0
WEIGHT_POWERS = {LINEAR: range(-4, 5), SMALL: range(-2, 3), LARGE: range(-4, 1)}
LINEAR_GRID = list(product((4.0, 1.0, 16.0), (0.5, 0.25, 1.0)))  # of roll_weight and bandwidth, the defaults first

LEARNING_RATES = 0.001, 0.003, 0.01, 0.03, 0.1, 0.3


class Arm(NamedTuple):
    model: str
    loss: str

    @property
    def fprs(self) -> tuple[float, ...]:
        return FPRS[:1] if self.loss in THESIS_SETTINGS else FPRS


LEARNING_RATE = {
    Arm(SMALL, ROLL): 0.3,
    **{Arm(SMALL, loss): 0.1 for loss in (TUNED, PLAIN)},
    **{Arm(LARGE, loss): 0.03 for loss in (ROLL, TUNED, PLAIN, ALONE, ADAPTIVE, STANDARDISED)},
    Arm(SMALL, TOP): 0.01,
    Arm(LARGE, TOP): 0.01,
    Arm(LARGE, SCHEDULED): 0.003,
    Arm(LARGE, BOTH): 0.01,
}


class Comparison(NamedTuple):
    """The first loss's test metric less the second's, so a positive difference favours the first."""

    model: str
    first: str
    second: str

    @property
    def arms(self) -> tuple[Arm, Arm]:
        return Arm(self.model, self.first), Arm(self.model, self.second)


MAIN = [Comparison(LINEAR, TUNED_ROLL, TUNED), Comparison(SMALL, ROLL, TUNED), Comparison(LARGE, ROLL, TUNED)]
COMPARISONS = [
    *MAIN,
    Comparison(LINEAR, ROLL, TUNED),
    *(Comparison(model, ROLL, rival) for rival in (TOP, PLAIN) for model in MODELS),
    Comparison(LINEAR, ROLL, LIGHT_TOP),
    Comparison(LARGE, ALONE, TUNED),
    Comparison(LARGE, ALONE, ROLL),
    Comparison(LARGE, ADAPTIVE, ALONE),
    Comparison(LARGE, SCHEDULED, ALONE),
    Comparison(LARGE, BOTH, STANDARDISED),
]
ARMS = list(dict.fromkeys(arm for comparison in COMPARISONS for arm in comparison.arms))
