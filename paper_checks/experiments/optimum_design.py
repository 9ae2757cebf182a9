"""The design of the experiment with a known optimum, fixed before it ran. Only its running time was piloted here.

A linear scorer is trained for the TPR at FPR 0.05 on one of the `problems`. Its regret is the best TPR that a linear
scorer can have, less its own true TPR. There are three kinds of problem:

- "pilot": one problem that an earlier pilot chose after a look, because cross-entropy fails on it.
- "random": two clusters of positives. The larger has a weight of 0.55 to 0.85 and lies 2 to 4 from the negatives. The
  other lies 2 to 6 from them, at an angle of 30 to 180 degrees to the first. All four are uniform.
- "control": one cluster, 1 to 3 away. Cross-entropy is well specified there, and should win or tie.

A seed fixes the problem, the training data, as much validation data, the first weights (a random unit vector) and the
batches, so arms are paired. A run takes 200 steps of Adam, and its last weights are scored. The scheduler widens by
32, halved every 20 steps. ROLL is the TPR loss under the default KDE.

Every main arm gets four runs from the same start, and keeps the one whose sample TPR on the validation data is best.
For cross-entropy they differ in the positives' weight, and for ROLL in the learning rate. Ties go to the first, which
is also reported as the untuned result.

The primary results are the paired differences in tuned regret listed in `COMPARISONS`, with Student's 95% intervals
over seeds and Holm's correction over all of them. We also report each arm's distribution of regrets, and on the random
problems the gain over cross-entropy by the angle between the clusters, in the three ranges `ANGLES`.

The scheduler's mechanism is studied untuned, with 3,000 samples, on the pilot and the random problems.

- If it cures a slow start, as the thesis suggests, then runs without it stall early, and five times the steps help.
- If it smooths away local optima, then runs without it end in a worse basin, more steps do not help, and it adds
  nothing to a run that starts at the optimum.
- If width alone helps, then never narrowing does as well.

A run has stalled if after 40 steps it has closed less than a tenth of its first regret. It is in a worse basin if the
true TPR rises from its last direction to a peak that is more than 0.01 below the best.
"""

from typing import NamedTuple

STEPS, LEARNING_RATE = 200, 0.05
LEARNING_RATES = (LEARNING_RATE, 0.2, 0.0125, 0.003)
POSITIVE_WEIGHTS = (4.0, 32.0, 0.5, 1 / 16)  # the first balances the classes
EARLY_STEPS, STALL, WORSE_PEAK = 40, 0.1, 0.01
ANGLES = (30, 80, 130, 180)


class Arm(NamedTuple):
    name: str
    gradient: str | None  # KDE's; None for cross-entropy
    widening: str = "none"  # or "scheduled", or "always" at the scheduler's first factor
    steps: int = STEPS
    from_optimum: bool = False


CROSS_ENTROPY = Arm("cross-entropy", None)
FROZEN, SCHEDULED = Arm("frozen", "frozen"), Arm("frozen, scheduler", "frozen", "scheduled")
ADAPTIVE, ADAPTIVE_SCHEDULED = Arm("adaptive", "adaptive"), Arm("adaptive, scheduler", "adaptive", "scheduled")
MAIN_ARMS = CROSS_ENTROPY, FROZEN, SCHEDULED, ADAPTIVE, ADAPTIVE_SCHEDULED
MECHANISM_ARMS = (
    Arm("frozen, five times the steps", "frozen", steps=5 * STEPS),
    Arm("frozen, always wide", "frozen", "always"),
    Arm("frozen, from the optimum", "frozen", from_optimum=True),
    Arm("frozen, scheduler, from the optimum", "frozen", "scheduled", from_optimum=True),
    Arm("adaptive, always wide", "adaptive", "always"),
)


class Setting(NamedTuple):
    kind: str
    samples: int
    batch_size: int | None  # None is the whole sample
    seeds: range
    arms: tuple[Arm, ...] = MAIN_ARMS

    def __str__(self) -> str:
        size = f"{self.kind}, n = {self.samples:,}"
        return f"{size}, batch {self.batch_size}" if self.batch_size else size


_SEEDS, _FEWER_SEEDS = range(2000, 2060), range(2000, 2040)
PILOT, RANDOM = Setting("pilot", 3000, None, _FEWER_SEEDS), Setting("random", 3000, None, _SEEDS)
WHOLE_SAMPLE = (
    PILOT,
    RANDOM,
    RANDOM._replace(samples=300),
    Setting("control", 3000, None, _FEWER_SEEDS),
    Setting("control", 300, None, _FEWER_SEEDS),
)
IN_BATCHES = tuple(RANDOM._replace(batch_size=size, arms=MAIN_ARMS[:3]) for size in (256, 64, 16, 8))
SETTINGS = WHOLE_SAMPLE + IN_BATCHES


class Comparison(NamedTuple):
    """The first run's regret less the second's, so a negative difference favours the first."""

    question: str
    first: tuple[Setting, Arm]
    second: tuple[Setting, Arm]


_PAIRS = (
    ("cross-entropy", SCHEDULED, CROSS_ENTROPY),
    ("cross-entropy", FROZEN, CROSS_ENTROPY),
    ("scheduler", SCHEDULED, FROZEN),
    ("scheduler", ADAPTIVE_SCHEDULED, ADAPTIVE),
    ("freezing", FROZEN, ADAPTIVE),
    ("freezing", SCHEDULED, ADAPTIVE_SCHEDULED),
)
COMPARISONS = [
    *(Comparison(question, (setting, a), (setting, b)) for question, a, b in _PAIRS for setting in WHOLE_SAMPLE),
    *(Comparison("batch", (setting, SCHEDULED), (RANDOM, SCHEDULED)) for setting in IN_BATCHES),
    *(Comparison("batch", (setting, SCHEDULED), (setting, CROSS_ENTROPY)) for setting in IN_BATCHES),
]
