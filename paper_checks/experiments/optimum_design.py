"""The design of the experiment with a known optimum, fixed before it ran on these seeds.

A linear scorer is trained for the TPR at an FPR, or for the AUC. Its regret is the most that a linear scorer can have
of that metric, less its own true value. A fifth of the 3,000 samples are positive. There are four kinds of problem:

- "pilot": one problem that was chosen after a look, because cross-entropy fails on it.
- "random": two clusters of positives. The larger has a weight of 0.55 to 0.85 and lies 2 to 4 from the negatives. The
  other lies 2 to 6 from them, at an angle of 30 to 180 degrees to the first. All four are uniform.
- "hard negatives": one cluster of positives, 2 to 3 away. 8% of the negatives lie 0 to 1 beyond it and 1.5 to 3 aside.
- "control": one cluster, 1 to 3 away. Cross-entropy is well specified there, and should win or tie.

The factors are the loss (ROLL, or the pairwise sigmoid loss on the top negatives), its width (fixed, or following the
scores), the thesis's schedule (on or off), and for ROLL the gradient (frozen or adaptive, which differ only if the
width follows the scores). A fixed width is a temperature of 1, and for ROLL the bandwidths that S9 equates with that.
A following width is ISJ for ROLL, and the thesis's other rule, 1.06 std n^(-1/5) of the batch, for the rival.

A seed fixes the problem, the training data, as much validation data and the starts, so arms are paired. A run takes 200
steps of Adam on the whole sample, and its last weights are scored. The untuned run starts from a random unit vector, at
a learning rate of 0.05 with balanced classes. Tuning keeps the best on the validation data of five runs: a grid of four
from that start, and the untuned settings from the unit vector along the difference of the class means. The grid is of
the positives' weight for cross-entropy and the weighted sigmoid loss, and else of the learning rate. `grid_pilot` chose
each arm's, on other seeds.

Conclusions rest on `CONTRASTS` alone: paired differences in regret, with Student's 95% intervals and Holm's correction
over all of them. One that is not clear is "small" if its interval lies within 0.02, and else "not resolved". All
other tables are exploratory. They include each factor's main effect, and how often a grid's edge wins.
"""

from typing import NamedTuple

SEEDS = range(6000, 6064)
SAMPLES, STEPS = 3000, 200
LEARNING_RATE, RATE_STEP, WEIGHT_STEP, GRID_POINTS = 0.05, 4.0, 8.0, 4
ROLL, TOP, MODULE = "ROLL", "top negatives", "ROLLLoss"


class Arm(NamedTuple):
    loss: str  # ROLL, MODULE or a key of RIVALS
    following: bool = False
    scheduled: bool = False
    gradient: str = "frozen"
    tunes_weight: bool = False

    def __str__(self) -> str:
        if self.loss not in (ROLL, TOP):
            return "weighted sigmoid" if self == WEIGHTED_SIGMOID else self.loss
        words = [self.loss, "following" if self.following else "fixed"]
        return ", ".join(words + ["schedule"] * self.scheduled + ["adaptive"] * (self.gradient == "adaptive"))


THESIS, ALIKE = Arm(ROLL, following=True, scheduled=True), Arm(TOP, following=True, scheduled=True)
CROSSED = [Arm(loss, wide, on) for loss in (ROLL, TOP) for wide in (False, True) for on in (False, True)]
ADAPTIVE = [THESIS._replace(scheduled=on, gradient="adaptive") for on in (False, True)]
ROLL_LOSS = Arm(MODULE)  # with the default rule, its rescue, and the schedule of docs/training.md
CROSS_ENTROPY, WEIGHTED_SIGMOID = Arm("cross-entropy", tunes_weight=True), Arm("sigmoid", tunes_weight=True)
MAIN_ARMS = [*CROSSED, *ADAPTIVE, ROLL_LOSS, CROSS_ENTROPY, WEIGHTED_SIGMOID]
PLAIN_RIVALS = [Arm("sigmoid"), Arm("pairwise logistic"), Arm("pairwise sigmoid")]

# Each arm's grid, as the lowest of its four powers of the step. Power 0 is the untuned setting.
LOWEST_POWER = {
    "ROLL, fixed": -2,
    "ROLL, fixed, schedule": -3,
    "ROLL, following": -3,
    "ROLL, following, schedule": 0,
    "top negatives, fixed": 0,
    "top negatives, fixed, schedule": 0,
    "top negatives, following": -2,
    "top negatives, following, schedule": -2,
    "ROLL, following, adaptive": -3,
    "ROLL, following, schedule, adaptive": 0,
    "ROLLLoss": -1,
    "cross-entropy": -3,
    "weighted sigmoid": -3,
    "sigmoid": -3,
    "pairwise logistic": -3,
    "pairwise sigmoid": -2,
}


class Setting(NamedTuple):
    kind: str
    fpr: float | None = 0.05  # None for the AUC, which ROLL trains by its AOC loss

    def __str__(self) -> str:
        return f"{self.kind}, {f'FPR {self.fpr}' if self.fpr else 'AUC'}"


SETTINGS = PILOT, RANDOM, HARD, CONTROL = (
    Setting("pilot"),
    Setting("random"),
    Setting("hard negatives", 0.01),
    Setting("control"),
)
RANDOM_AUC = Setting("random", None)
CELLS = [
    *((setting, arm) for setting in SETTINGS for arm in MAIN_ARMS),
    *((HARD, arm) for arm in PLAIN_RIVALS),
    *((RANDOM_AUC, arm) for arm in (THESIS, CROSS_ENTROPY, *PLAIN_RIVALS[1:])),
]


class Contrast(NamedTuple):
    """The first arm's regret less the second's, so a negative difference favours the first."""

    question: str
    setting: Setting
    first: Arm
    second: Arm
    spread: float  # the standard deviation that earlier runs lead us to expect of one seed's difference
    tuned: bool = False


# Untuned, a difference comes from runs that end in a worse optimum. The most that we have seen stands in where no
# earlier run had the pair.
_UNTUNED_SPREAD = 0.16
CONTRASTS = [
    Contrast("freezing, under the schedule", PILOT, THESIS, ADAPTIVE[1], _UNTUNED_SPREAD),
    Contrast("freezing, without it", PILOT, THESIS._replace(scheduled=False), ADAPTIVE[0], _UNTUNED_SPREAD),
    Contrast("ROLL's schedule", PILOT, THESIS, THESIS._replace(scheduled=False), 0.15),
    Contrast("ROLL's following width", PILOT, THESIS, THESIS._replace(following=False), _UNTUNED_SPREAD),
    Contrast("ROLL's following width", HARD, THESIS, THESIS._replace(following=False), _UNTUNED_SPREAD),
    Contrast("the rival's following width", HARD, ALIKE, ALIKE._replace(following=False), _UNTUNED_SPREAD),
    Contrast("ROLL against top negatives", PILOT, THESIS, ALIKE, 0.12),
    Contrast("ROLL against top negatives", HARD, THESIS, ALIKE, _UNTUNED_SPREAD),
    Contrast("ROLL against top negatives", HARD, THESIS, ALIKE, 0.012, tuned=True),
    Contrast("ROLL against weighted sigmoid", HARD, THESIS, WEIGHTED_SIGMOID, 0.042, tuned=True),
    Contrast("ROLL against cross-entropy", PILOT, THESIS, CROSS_ENTROPY, 0.045, tuned=True),
    Contrast("ROLL against cross-entropy", CONTROL, THESIS, CROSS_ENTROPY, 0.0032, tuned=True),
]
