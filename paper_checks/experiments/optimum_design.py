"""The design of the experiment with a known optimum, fixed before it ran on these seeds.

A linear scorer is trained for the TPR at an FPR. Its regret is the most that a linear scorer can have of that TPR, less
its own true value. A fifth of the 3,000 samples are positive. There are four kinds of problem:

- "trap": one problem with a poor local optimum. It was chosen after a look, because cross-entropy fails on it.
- "random": two clusters of positives. The larger has a weight of 0.55 to 0.85 and lies 2 to 4 from the negatives. The
  other lies 2 to 6 from them, at an angle of 30 to 180 degrees to the first. All four are uniform.
- "hard negatives": one cluster of positives, 2 to 3 away. 8% of the negatives lie 0 to 1 beyond it and 1.5 to 3 aside.
- "control": one cluster, 1 to 3 away. Cross-entropy is well specified there, and should win or tie.

Every arm takes its width from ISJ. ROLL uses the two bandwidths, and a rival divides the scores by the temperature that
S9 equates with them, sqrt(h0^2 + h1^2). A width either follows the scores, or stays fixed at its value for the starting
scores. It is multiplied by a widening that starts at 32, as in the thesis, and falls to 1 in five equal factors over
the first half of the run. So all arms have the same starting temperature, but for those that sweep the starting
widening. ROLL's arms use the thesis's plain loss, with no rescue.

ROLL's gradient is frozen or adaptive; or frozen plus one part of the `correction` that makes it adaptive; or adaptive
with each entry of the wrong sign set to 0.

A seed fixes the problem, the training data, as much validation data and the starts, so arms are paired. A run takes 200
steps of Adam on the whole sample, and its last weights are scored. The untuned run starts from a random unit vector, at
a learning rate of 0.05 with balanced classes. Two arms are also tuned, which keeps the best on the validation data of
five runs: a grid of four from that start, and the untuned settings from the unit vector along the difference of the
class means. The grid is of the learning rate for ROLL, and of the positives' weight for cross-entropy. `grid_pilot`
chose both, on other seeds.

Conclusions rest on `CONTRASTS` alone: paired differences in regret, with Student's 95% intervals and Holm's correction
over all of them. One that is not clear is "small" if its interval lies within 0.02, and else "not resolved". All
other tables are exploratory.
"""

from typing import NamedTuple

SEEDS = range(7000, 7064)
SAMPLES, STEPS = 3000, 200
LEARNING_RATE, RATE_STEP, WEIGHT_STEP, GRID_POINTS = 0.05, 4.0, 8.0, 4
WIDEN, NARROWINGS = 32, 5
STARTING_WIDENS = 1, 4, 16, 32, 64, 256
ROLL, TOP, ENTROPY = "ROLL", "top negatives", "cross-entropy"
FROZEN, ADAPTIVE, RATIO, WIDTH, ZEROED = "frozen", "adaptive", "frozen + ratio", "frozen + width", "wrong signs zeroed"


class Arm(NamedTuple):
    loss: str
    following: bool = True
    widen: int = WIDEN  # at the start
    gradient: str = FROZEN

    def __str__(self) -> str:
        words = [self.loss]
        if not self.following:
            words.append("fixed width")
        if self.gradient != FROZEN:
            words.append(self.gradient)
        if self.widen != WIDEN:
            words.append(f"widen {self.widen}")
        return ", ".join(words)


THESIS, FIXED, TOP_NEGATIVES = Arm(ROLL), Arm(ROLL, following=False), Arm(TOP)
CROSS_ENTROPY = Arm(ENTROPY, following=False)  # its scores must be free to grow against its temperature
GRADIENTS = {name: Arm(ROLL, gradient=name) for name in (ADAPTIVE, RATIO, WIDTH, ZEROED)}
SWEEP = {widen: Arm(ROLL, widen=widen) for widen in STARTING_WIDENS}
MAIN_ARMS = [THESIS, *GRADIENTS.values(), FIXED, TOP_NEGATIVES, CROSS_ENTROPY]

# Each tuned arm's grid, as the lowest of its four powers of the step. Power 0 is the untuned setting.
LOWEST_POWER = {THESIS: 0, CROSS_ENTROPY: -3}


class Setting(NamedTuple):
    kind: str
    fpr: float = 0.05

    def __str__(self) -> str:
        return f"{self.kind}, FPR {self.fpr}"


SETTINGS = TRAP, RANDOM, HARD, CONTROL = (
    Setting("trap"),
    Setting("random"),
    Setting("hard negatives", 0.01),
    Setting("control"),
)
CELLS = [(setting, arm) for setting in SETTINGS for arm in dict.fromkeys([*MAIN_ARMS, *SWEEP.values()])]


class Contrast(NamedTuple):
    """The first arm's regret less the second's, so a negative difference favours the first."""

    question: str
    setting: Setting
    first: Arm
    second: Arm
    spread: float = 0.16  # the standard deviation of one seed's difference; by default the most that earlier runs had
    tuned: bool = False


CONTRASTS = [
    Contrast("adaptive, against frozen", TRAP, GRADIENTS[ADAPTIVE], THESIS),
    Contrast("the ratio's part, added to frozen", TRAP, GRADIENTS[RATIO], THESIS),
    Contrast("the ratio's part, added to frozen", RANDOM, GRADIENTS[RATIO], THESIS),
    Contrast("the width's part, added to frozen", TRAP, GRADIENTS[WIDTH], THESIS),
    Contrast("adaptive, against frozen with the ratio's part", TRAP, GRADIENTS[ADAPTIVE], GRADIENTS[RATIO]),
    Contrast("a fixed width, against a following one", TRAP, FIXED, THESIS),
    Contrast("widening from 32, against none", TRAP, THESIS, SWEEP[1]),
    Contrast("widening from 256, against 32", TRAP, SWEEP[256], THESIS),
    Contrast("widening from 256, against 32", RANDOM, SWEEP[256], THESIS),
    Contrast("widening from 256, against 32", HARD, SWEEP[256], THESIS),
    Contrast("ROLL against top negatives", TRAP, THESIS, TOP_NEGATIVES),
    Contrast("ROLL against top negatives", HARD, THESIS, TOP_NEGATIVES),
    Contrast("ROLL against cross-entropy", TRAP, THESIS, CROSS_ENTROPY, 0.045, tuned=True),
    Contrast("ROLL against cross-entropy", HARD, THESIS, CROSS_ENTROPY, 0.045, tuned=True),
    Contrast("ROLL against cross-entropy", CONTROL, THESIS, CROSS_ENTROPY, 0.0032, tuned=True),
]
