"""The design of the experiment with a known optimum, fixed before it ran. Only its running time was piloted.

A linear scorer is trained for the TPR at an FPR, or for the AUC. Its regret is the most that a linear scorer can have
of that metric, less its own true value. A fifth of the samples are positive. There are five kinds of problem:

- "pilot": one problem that was chosen after a look, because cross-entropy fails on it.
- "random": two clusters of positives. The larger has a weight of 0.55 to 0.85 and lies 2 to 4 from the negatives. The
  other lies 2 to 6 from them, at an angle of 30 to 180 degrees to the first. All four are uniform.
- "correlated": a random problem, turned at random, whose features i and j then get the correlation 0.8^|i - j|.
- "hard negatives": one cluster of positives, 2 to 3 away. 8% of the negatives lie 0 to 1 beyond it and 1.5 to 3 aside.
- "control": one cluster, 1 to 3 away. Cross-entropy is well specified there, and should win or tie.

A seed fixes the problem, the training data, as much validation data, the starts and the batches, so arms are paired. A
run takes 200 steps of Adam, and its last weights are scored. The scheduler widens by 32, halved every 20 steps.

Every arm gets eight runs: four from a random unit vector, and four from the unit vector along the difference of the
class means. It keeps the one whose sample metric on the validation data is best, and of equals the first. For
cross-entropy the four differ in the positives' weight, and for every other arm in the learning rate, which for a rival
also sets how sharp its loss becomes. Under the AUC, the loss on the top negatives takes 5% of them.

The results are the paired differences in tuned regret listed in `COMPARISONS`, with Student's 95% intervals over seeds
and Holm's correction within each question. The scheduler and freezing are compared from the random start alone, where
local optima matter. We also report each arm's regret, tuned, by start and untuned, and how much of the adaptive
gradient has the wrong sign.

One arm was added after those results were seen, and has a question of its own: the sigmoid loss with its class weight
tuned, as cross-entropy's is, in place of its learning rate.
"""

from typing import Any, NamedTuple

from rollref import KDE, Beta, Gaussian

from .rivals import RIVALS

SEEDS = range(4000, 4016)
STEPS = 200
LEARNING_RATES = 0.05, 0.2, 0.0125, 0.003
POSITIVE_WEIGHTS = 1.0, 8.0, 1 / 8, 1 / 64  # times the weight that balances the classes
STARTS = "random", "means"
TOP_SHARE = 0.05


class Arm(NamedTuple):
    name: str
    family: Any = None  # None for a rival, whose name starts with its key in RIVALS
    scheduled: bool = False
    rescue: bool = False  # the rule of ROLLLoss
    exact: bool = False  # the AOC as an integral


RIVAL_ARMS = CROSS_ENTROPY, SIGMOID, *_ = tuple(map(Arm, RIVALS))
WEIGHTED_SIGMOID = Arm("sigmoid, weight tuned")
FROZEN, ADAPTIVE = Arm("frozen", KDE("isj")), Arm("adaptive", KDE("isj", gradient="adaptive"))
SCHEDULED, ADAPTIVE_SCHEDULED = (Arm(f"{arm.name}, scheduler", arm.family, True) for arm in (FROZEN, ADAPTIVE))
ROLL_LOSS = Arm("ROLLLoss", KDE("auto"), rescue=True)
MAIN_ARMS = *RIVAL_ARMS, FROZEN, SCHEDULED, ADAPTIVE, ADAPTIVE_SCHEDULED, ROLL_LOSS
FAMILIES = Arm("Gaussian", Gaussian()), Arm("Beta", Beta(logits=True))
LOGISTIC_RULE, EXACT = Arm("isj-logistic", KDE("isj-logistic")), Arm("exact AOC", KDE("isj"), exact=True)


class Setting(NamedTuple):
    kind: str
    fpr: float | None = 0.05  # None for the AUC, which ROLL trains by its AOC loss
    samples: int = 3000
    batch_size: int | None = None  # None is the whole sample

    def __str__(self) -> str:
        words = [self.kind, f"FPR {self.fpr}" if self.fpr else "AUC"]
        if self.samples != Setting._field_defaults["samples"]:
            words.append(f"n = {self.samples:,}")
        if self.batch_size:
            words.append(f"batch {self.batch_size}")
        return ", ".join(words)


RANDOM, HARD, RANDOM_AUC = Setting("random"), Setting("hard negatives"), Setting("random", None)
WHOLE_SAMPLE = (
    Setting("pilot"),
    RANDOM,
    RANDOM._replace(samples=300),
    Setting("correlated"),
    Setting("control"),
    HARD,
    HARD._replace(fpr=0.01),
    RANDOM._replace(fpr=0.01),
    RANDOM_AUC,
    HARD._replace(fpr=None),
)
WITH_ADAPTIVE = WHOLE_SAMPLE[0], RANDOM, HARD, RANDOM_AUC  # it costs twice as much
IN_BATCHES = tuple(setting._replace(batch_size=size) for setting in (RANDOM, HARD) for size in (64, 8))


class Comparison(NamedTuple):
    """The first arm's regret less the second's, so a negative difference favours the first."""

    question: str
    first: tuple[Setting, Arm]
    second: tuple[Setting, Arm]
    starts: tuple[str, ...] = STARTS


def _within(question: str, settings: Any, pairs: Any, starts: tuple[str, ...] = STARTS) -> list[Comparison]:
    return [Comparison(question, (setting, a), (setting, b), starts) for a, b in pairs for setting in settings]


COMPARISONS = [
    *_within("rivals", WHOLE_SAMPLE, [(SCHEDULED, rival) for rival in RIVAL_ARMS]),
    *_within("afterwards", WHOLE_SAMPLE, [(SCHEDULED, WEIGHTED_SIGMOID)]),
    *_within("default", WHOLE_SAMPLE, [(ROLL_LOSS, SCHEDULED), (ROLL_LOSS, SIGMOID)]),
    *_within("scheduler", WHOLE_SAMPLE, [(SCHEDULED, FROZEN)], STARTS[:1]),
    *_within("scheduler", WITH_ADAPTIVE, [(ADAPTIVE_SCHEDULED, ADAPTIVE)], STARTS[:1]),
    *_within("freezing", WITH_ADAPTIVE, [(FROZEN, ADAPTIVE), (SCHEDULED, ADAPTIVE_SCHEDULED)], STARTS[:1]),
    *_within("family", [RANDOM, RANDOM_AUC], [(arm, FROZEN) for arm in FAMILIES]),
    *_within("rule", [RANDOM, RANDOM_AUC], [(LOGISTIC_RULE, FROZEN)]),
    *_within("quadrature", [RANDOM_AUC], [(EXACT, FROZEN)]),
    *(Comparison("batch", (each, SCHEDULED), (each._replace(batch_size=None), SCHEDULED)) for each in IN_BATCHES),
    *_within("batch", IN_BATCHES, [(SCHEDULED, SIGMOID)]),
]
_COMPARED = {cell for comparison in COMPARISONS for cell in (comparison.first, comparison.second)}
CELLS = [
    (setting, arm)
    for setting in WHOLE_SAMPLE + IN_BATCHES
    for arm in (*MAIN_ARMS, WEIGHTED_SIGMOID, *FAMILIES, LOGISTIC_RULE, EXACT)
    if (setting, arm) in _COMPARED
]
